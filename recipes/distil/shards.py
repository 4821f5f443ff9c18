"""The training speech as a few compact files, which can be copied to the machine that has the GPU."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from populations import unheard_speakers
from safetensors import safe_open
from safetensors.numpy import save

from voxfuse.audio import RATE, Audio, Recording
from voxfuse.audio.encode import encoded
from voxfuse.augment.degrade import PHONE_RATE
from voxfuse.corpus import read_corpus
from voxfuse.errors import AudioError
from voxfuse.files import written_whole
from voxfuse.frontend import analyse, read
from voxfuse.jobs import Job

_SOURCES_IN_A_SHARD = 250
_BIT_RATE = 28_000
_LEAST_SECONDS = 0.8
_MOST_SECONDS, _MOST_BULK_SECONDS = 30.0, 6.0  # the bulk corpora have many recordings of each of their few voices
_LINE_CODECS = (
    ("wav", "g723_1", 6300),
    ("wav", "g726", 16_000),
    ("wav", "g726", 24_000),
    ("ogg", "libopus", 7000),
    ("ogg", "libopus", 10_000),
)


@dataclass(frozen=True)
class Source:
    """A recording. Its ``use`` is "train", "test" or "noise", and its speaker is empty if that is not known."""

    path: Path
    use: str
    speaker: str = ""
    seconds: float = _MOST_SECONDS


@dataclass(frozen=True)
class Stretch:
    """What a shard holds of a source: ``length`` samples at 16 kHz, without the pauses."""

    use: str
    speaker: str
    wideband: bool
    length: int


def sources(data: Path, bulk: Sequence[Path]) -> list[Source]:
    """The labelled corpora, the sound events, and every MP3 and FLAC file in the ``bulk`` folders."""
    unheard = unheard_speakers(data)
    found = [
        Source(entry.path, "test" if entry.speaker in unheard else "train", entry.speaker)
        for corpus in ("background", "volunteers")
        for entry in read_corpus(data / "corpora" / corpus)
    ]
    found += [Source(path, "noise") for path in sorted((data / "corpora/noise/events").glob("*.opus"))]
    files = sorted(path for folder in bulk for path in folder.rglob("*") if path.suffix in (".mp3", ".flac"))
    return found + [Source(path, "train", seconds=_MOST_BULK_SECONDS) for path in files]


def write_shards(found: Sequence[Source], folder: Path, job: Job) -> None:
    """Fill a new folder with shards."""
    folder.mkdir(mode=0o700, parents=True)
    groups = [found[start : start + _SOURCES_IN_A_SHARD] for start in range(0, len(found), _SOURCES_IN_A_SHARD)]
    for number, shard in enumerate(job.each("Packing speech", _shard, groups)):
        with written_whole(folder / f"{number:04}.safetensors", private=True) as draft:
            draft.write_bytes(shard)


def with_coded_copy(shard: Path, rng: np.random.Generator) -> tuple[list[Stretch], np.ndarray]:
    """A shard's stretches, and their samples end to end in two rows: as recorded, and each minute through a codec."""
    with safe_open(shard, "np") as file:
        stretches = [Stretch(**own) for own in json.loads(file.metadata()["clips"])]
        samples = _decoded(file.get_tensor("opus").tobytes(), sum(own.length for own in stretches))
    coded = []
    for minute in np.array_split(samples, len(samples) // (60 * RATE) + 1):
        container, codec, bit_rate = _LINE_CODECS[rng.integers(len(_LINE_CODECS))]
        narrow = Audio(minute.clip(-1, 1), RATE).resampled(PHONE_RATE)
        coded.append(_decoded(encoded(narrow, container, codec, bit_rate=bit_rate), len(minute)))
    return stretches, np.stack([samples, np.concatenate(coded)], dtype=np.float16)


def _decoded(file: bytes, length: int) -> np.ndarray:
    """So many samples, though a codec adds or drops a few at the end."""
    return np.resize(np.concatenate([piece.samples for piece in Recording(file).pieces(1, 60)]), length)


def _shard(group: Sequence[Source], _: np.random.Generator) -> bytes:
    clips, parts = zip(*_clips(group), strict=True)
    opus = encoded(Audio(np.concatenate(parts).clip(-1, 1), RATE), "ogg", "libopus", bit_rate=_BIT_RATE)
    return save({"opus": np.frombuffer(opus, np.uint8)}, {"clips": json.dumps([asdict(clip) for clip in clips])})


def _clips(group: Sequence[Source]) -> Iterator[tuple[Stretch, np.ndarray]]:
    for source in group:
        try:
            utterance = analyse(read(source.path))
        except AudioError:  # a bulk corpus has a few broken files
            continue
        audio = utterance.audio if source.use == "noise" else utterance.speech.cut(0, source.seconds)
        if audio.seconds >= _LEAST_SECONDS:
            yield (
                Stretch(source.use, source.speaker, bool(utterance.quality.wideband), len(audio.samples)),
                audio.samples,
            )
