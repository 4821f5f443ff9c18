"""Measure the range of each channel inside CAM++, from which voxfuse makes its 8-bit graph.

    python recipes/campplus_ranges.py DATA MODEL OUT

DATA is the folder of test data, of which only the training corpora are read. MODEL is an export of the default
model's checkpoint. OUT becomes src/voxfuse/data/campplus-ranges.safetensors.
"""

import argparse
import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper
from safetensors.numpy import save_file

from voxfuse.audio import Audio
from voxfuse.augment.conditions import in_condition
from voxfuse.frontend import analyse, read
from voxfuse.runtime.campplus import read_campplus
from voxfuse.runtime.graph import model_inputs, rewritten, subgraph
from voxfuse.runtime.preparation import load, prepare
from voxfuse.runtime.session import open_session, run

CLIPS = {"background": 120, "volunteers": 120, "commands": 60}
CONDITIONS = (None, None, None, "studio", "room", "noisy", "phone", "noisy-phone", "hum")
COVERED = 0.997
"""The share of the clips in which a channel never leaves its range. The rest have a few values clipped."""
HEADROOM = 2
"""How much wider the ranges in the dense blocks are made. An unusual voice or microphone drives those layers far
past what other clips do, and clipping there costs much more than the lost bit."""


def speech(data: Path, rng: np.random.Generator) -> Iterator[Audio]:
    """Words and sentences of up to 6 s, as they are and degraded, some with their pauses."""
    for corpus, count in CLIPS.items():
        folder = data / "corpora" / corpus
        with (folder / "manifest.csv").open(encoding="utf-8") as manifest:
            paths = [row["path"] for row in csv.DictReader(manifest)]
        for path in rng.choice(paths, count, replace=False):
            utterance = analyse(read(folder / path).cut(0, rng.uniform(1.5, 6)))
            if not utterance.has_speech:
                continue
            if condition := CONDITIONS[rng.integers(len(CONDITIONS))]:
                utterance = in_condition(utterance, condition, rng)
            yield utterance.audio if rng.random() < 0.2 else utterance.speech


def measure(path: Path, clips: Iterator[Audio]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The model's signature, and each activation's low, high and mean values: shape (3, channels)."""
    source, _ = load(path)
    model, graph = prepare(source, path), rewritten(source)
    names = read_campplus(onnx.load_from_string(model.trunk).graph).activations()
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
    watched = subgraph(graph, graph.graph.node, model_inputs(graph), outputs)
    session, rows = open_session(path, graph=watched.SerializeToString()), []
    for clip in clips:
        tensors = run(session, model.spec.batch(model.spec.features(clip)), path)
        channels = [tensor.reshape(tensor.shape[1], -1) for tensor in tensors]
        rows.append([(values.min(1), values.max(1), values.mean(1)) for values in channels])
    headrooms = [HEADROOM if tensor.ndim == 3 else 1 for tensor in tensors]  # the head has an axis of frequency too
    columns = (np.stack(column, axis=1) for column in zip(*rows, strict=True))
    return model.signature, list(map(summarised, columns, headrooms))


def summarised(values: np.ndarray, headroom: float) -> np.ndarray:
    """One range from those of all the clips, which have the shape (3, clips, channels)."""
    lows, highs, means = values
    low, high, mean = np.quantile(lows, 1 - COVERED, axis=0), np.quantile(highs, COVERED, axis=0), means.mean(axis=0)
    return np.array([mean + headroom * (low - mean), mean + headroom * (high - mean), mean], np.float16)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "model", "out"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    signature, measured = measure(arguments.model, speech(arguments.data, np.random.default_rng(0)))
    ranges = {f"{position:03}": values for position, values in enumerate(measured)}
    save_file(ranges | {"signature": signature}, arguments.out)


if __name__ == "__main__":
    main()
