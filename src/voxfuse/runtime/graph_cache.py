"""Keep prepared models on disk, as preparing one takes seconds. Each is a ZIP file, whose checksums guard it."""

import json
import zipfile
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np

from voxfuse.files import written_whole
from voxfuse.runtime.hub import model_cache, sha256_of
from voxfuse.runtime.network import PreparedModel
from voxfuse.runtime.session import require_file, unloadable
from voxfuse.runtime.spec import ModelSpec

RANGES = Path(__file__).parent.parent / "data" / "campplus-ranges.safetensors"
"""The ranges of the default model's activations, which ``recipes/campplus_ranges.py`` measures."""
_RECIPE = 3  # raise it with any change to what ``preparation.prepare`` makes


def prepared_model(path: Path, *, quantise: bool) -> PreparedModel:
    """The model at ``path``, from the cache if that has a whole copy, and else prepared now and stored there."""
    require_file(path)
    variant = _digest(RANGES)[:8] if quantise else "float"
    cached = model_cache() / f"prepared-{_RECIPE}-{_digest(path)}-{variant}.zip"
    with suppress(OSError, zipfile.BadZipFile, EOFError, KeyError, ValueError, NotImplementedError):
        return _read(cached)
    from voxfuse.runtime.preparation import load, prepare

    source, is_one_file = load(path)
    model = prepare(source, path, RANGES if quantise else None)
    if is_one_file:  # the digest says nothing of weights in other files
        with suppress(OSError):
            _write(model, cached)
    return model


def _digest(path: Path) -> str:
    try:
        return sha256_of(path)
    except OSError as error:
        raise unloadable(path) from error


def _read(cached: Path) -> PreparedModel:
    with zipfile.ZipFile(cached) as archive:
        facts = json.loads(archive.read("model.json"))
        spec, signature = ModelSpec(**facts.pop("spec")), np.array(facts.pop("signature"), np.float32)
        return PreparedModel(spec, signature, archive.read("trunk.onnx"), archive.read("head.onnx"), **facts)


def _write(model: PreparedModel, cached: Path) -> None:
    facts = {
        "spec": asdict(model.spec),
        "signature": model.signature.tolist(),
        "time_axis": model.time_axis,
        "precision": model.precision,
    }
    members = {"model.json": json.dumps(facts).encode(), "trunk.onnx": model.trunk, "head.onnx": model.head}
    cached.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(cached) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
