"""The recordings that the speech detector learns from, with their speech marked, and those that it never hears."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from scipy.ndimage import binary_closing, binary_dilation, label, uniform_filter1d
from synthetic_sounds import RATE

from voxfuse.audio import Audio, Recording
from voxfuse.frontend.vad import HOP, frame_spectrum

UNHEARD_SOUNDS = ("baby-cry", "chainsaw", "clock-tick", "rain", "rooster", "reno")
"""Kinds of sound, as their files' names begin, that are kept for the test."""
UNHEARD_ROOM = "surrey-c"
FIRST_UNHEARD_COMMAND_SPEAKER = "c060"
UNSURE = 0.5
"""The label of a frame that may be speech or not. It teaches nothing."""


@dataclass(frozen=True)
class Speech:
    """Samples at 8 kHz, and for each hop 1 (speech), 0 or `UNSURE`. The marks are model-labelled."""

    samples: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class Material:
    sentences: list[Speech]
    commands: list[Speech]
    digits: list[Speech]
    sounds: list[list[np.ndarray]]
    """The recordings of each kind of sound."""
    rooms: list[Audio]


def is_unheard_sound(path: Path) -> bool:
    return path.name.startswith(UNHEARD_SOUNDS)


def is_unheard_command(path: Path) -> bool:
    return path.parent.name >= FIRST_UNHEARD_COMMAND_SPEAKER


def gather(data: Path, music: Path, segmenter: Path) -> Material:
    """Read and label all that may be trained on."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    teacher = onnxruntime.InferenceSession(segmenter, options)
    corpora = data / "corpora"
    sentences = sorted(corpora.glob("background/*/*.opus"))[::2] + _volunteers(data)
    commands = [path for path in sorted(corpora.glob("commands/*/*.opus")) if not is_unheard_command(path)]
    digits = [path for word in ("three", "five", "zero") for path in sorted(corpora.glob(f"words/*/{word}_*.flac"))]
    kinds: dict[str, list[np.ndarray]] = {}
    for path in sorted(corpora.glob("noise/events/*.opus")) + sorted(music.glob("*.wav")):
        if not is_unheard_sound(path):
            kinds.setdefault(path.stem.split("_")[0], []).append(_read(path).resampled(RATE).samples)
    rooms = [path for path in sorted(corpora.glob("rooms/*.flac")) if not path.name.startswith(UNHEARD_ROOM)]
    return Material(
        [_sentence(_read(path).cut(0, 6), teacher) for path in sentences],
        [word for path in commands if (word := _word(_read(path)))],
        [word for path in digits[::2] if (word := _word(_read(path)))],
        list(kinds.values()),
        [_read(path).resampled(RATE) for path in rooms],
    )


def _volunteers(data: Path) -> list[Path]:
    """The sentences of all volunteers but those of the `one-room` protocol."""

    def rows(path: str) -> list[dict[str, str]]:
        return list(csv.DictReader((data / path).read_text("utf-8").splitlines()))

    tested = {row["speaker"] for name in ("enroll", "test") for row in rows(f"protocols/one-room/{name}.csv")}
    everyone = rows("corpora/volunteers/manifest.csv")
    return [data / "corpora/volunteers" / row["path"] for row in everyone if row["speaker"] not in tested]


def _read(path: Path) -> Audio:
    return Recording(path).channel(1).resampled(16_000).normalised()


def _level_db(audio: Audio) -> np.ndarray:
    spectrum = frame_spectrum(audio)
    power = spectrum.power[:, (spectrum.hz > 200) & (spectrum.hz < 3700)].sum(1)
    return 10 * np.log10(np.maximum(power, 1e-8 * power.max() + 1e-12))


def _marked(audio: Audio, speech: np.ndarray, doubtful: np.ndarray) -> Speech:
    """Bridge the stops within ``speech``, widen it by two frames, and leave its very edges unsure."""
    speech = binary_dilation(speech | binary_closing(speech, np.ones(6)), iterations=2)
    unsure = doubtful | binary_dilation(speech)
    return Speech(audio.resampled(RATE).samples, np.where(speech, 1, UNSURE * unsure))


def _sentence(audio: Audio, teacher: onnxruntime.InferenceSession) -> Speech:
    """Speech is where the segmentation model hears somebody, less the pauses between words that it bridges."""
    level = _level_db(audio)
    log_nobody = teacher.run(None, {"input_values": audio.samples[None, None]})[0][0, :, 0]
    teacher_times = (495 + 270 * np.arange(len(log_nobody))) / audio.rate
    somebody = np.interp((np.arange(len(level)) + 0.5) * HOP, teacher_times, 1 - np.exp(log_nobody))
    floor, peak = np.percentile(level, [5, 97])
    loud = level > max(floor + 0.25 * (peak - floor), peak - 35)
    return _marked(audio, loud & (somebody > 0.5), loud & (somebody > 0.2))


def _word(audio: Audio) -> Speech | None:
    """A lone word is the loudest burst. The segmentation model is no guide here: it blurs so short a clip."""
    level = _level_db(audio)
    sustained = uniform_filter1d(level, 5)
    recorded = level > level.max() - 75  # short takes are padded with zeros
    floor, peak = np.percentile(level[recorded], 15), sustained.max()
    loud = level > max(floor + 0.3 * (peak - floor), peak - 30)
    bursts, _ = label(loud | binary_closing(loud, np.ones(6)))
    word = loud & (bursts == bursts[sustained.argmax()])
    if peak - floor < 7 or word.sum() * HOP < 0.08:  # some takes hold only noise, or the first instant of the word
        return None
    return _marked(audio, word, loud)
