"""Turn whatever the user has into checked samples."""

import io
import math
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import soxr

from voxfuse.audio import source as limits
from voxfuse.audio.channels import distinct_channels, envelope
from voxfuse.audio.container import Container
from voxfuse.audio.signal import RATE, Audio, Segment
from voxfuse.audio.source import HEADERLESS, AudioInput, as_clip, name_of
from voxfuse.errors import AudioError, LimitError, UsageError

_KEEP_SAMPLES = 8_000_000  # a recording up to this size is decoded once; a longer one, each time
_HEADERS = (b"RIFF", b"RF64", b"fLaC", b"OggS", b".snd", b"FORM", b"NIST", b"ID3", b"\x1aE\xdf\xa3")


class Recording:
    """A checked span of a source. It can be read many times, and holds little of itself in memory."""

    rate: int
    channels: int

    def __init__(self, audio: AudioInput) -> None:
        self._clip, self.name = as_clip(audio), name_of(audio)
        given: Any = self._clip.source
        self.cut_off = False
        self._check_options()
        self._source: Any = self._seekable(given) if hasattr(given, "read") else given
        self._kept: list[np.ndarray] | None = None
        self._length = 0
        kept, envelopes = [], []
        for block in self._blocks():
            self._length += len(block)
            self._check_length(self.seconds)
            if not np.isfinite(block).all():
                raise AudioError(f"{self.name} holds NaN or infinite samples. Repair or export it again.")
            if self._length * self.channels <= _KEEP_SAMPLES:
                kept.append(block)
            if self.channels > 1 and not self._clip.channel:
                envelopes.append(envelope(block, self.rate))
        if not self._length and (self.cut_off or self._clip.start):
            cause = f"ends before {self._clip.start:g} s" if self._clip.start else "is cut off before its audio"
            raise AudioError(f"{self.name} {cause}. Check the file and the times given.")
        if self._length * self.channels <= _KEEP_SAMPLES:
            self._kept = kept
        self.sides = distinct_channels(np.concatenate(envelopes)) if envelopes else [1]
        """One channel number, counted from 1, for each different sound in the recording."""
        if self._clip.channel is not None:
            self.choose(self._clip.channel)

    def choose(self, channel: int) -> None:
        """Make this channel the only side."""
        if not 1 <= channel <= self.channels:
            raise AudioError(f"{self.name} has no channel {channel}. Choose from 1 to {self.channels}.")
        self.sides = [channel]

    @property
    def start(self) -> float:
        """Where the span begins in its source, in seconds."""
        return self._clip.start or 0.0

    @property
    def seconds(self) -> float:
        return self._length / self.rate

    @property
    def notices(self) -> list[str]:
        return [f"The file is cut off or damaged; {self.seconds:.1f} s of it could be read."] * self.cut_off

    def require_whole(self) -> None:
        """Fail if it is too long to hold in memory."""
        if self._length > limits.MAX_WHOLE_SAMPLES:
            raise LimitError(
                f"{self.name} is too long to take whole: at {self.rate} Hz the limit is "
                f"{limits.MAX_WHOLE_SAMPLES / self.rate / 60:.0f} minutes. Give a start and an end."
            )

    def channel(self, number: int) -> Audio:
        """One channel, whole, at its own rate."""
        self.require_whole()
        parts = [np.ascontiguousarray(block[:, number - 1]) for block in self._blocks()]
        return Audio(np.concatenate([np.zeros(0, np.float32), *parts]), self.rate)

    def joined(self, number: int, spans: Sequence[Segment]) -> Audio:
        """Spans of one channel, which must be in order, end to end at its own rate and up to the size limit."""
        bounds = np.round(np.reshape(spans, (-1, 2)) * self.rate).astype(int)
        parts, position, kept = [np.zeros(0, np.float32)], 0, 0
        for block in self._blocks():
            for start, end in (bounds - position)[(bounds[:, 1] > position) & (bounds[:, 0] < position + len(block))]:
                parts.append(block[max(0, start) : end, number - 1][: limits.MAX_WHOLE_SAMPLES - kept].copy())
                kept += len(parts[-1])
            position += len(block)
        return Audio(np.concatenate(parts), self.rate)

    def pieces(self, number: int, seconds: float) -> Iterator[Audio]:
        """One channel at 16 kHz, in pieces of ``seconds``. The last is up to half as long again."""
        stream = soxr.ResampleStream(self.rate, RATE, 1)
        size, held = round(seconds * RATE), np.zeros(0, np.float32)
        for block in self._blocks():
            held = np.concatenate([held, stream.resample_chunk(np.ascontiguousarray(block[:, number - 1]))])
            while len(held) >= 1.5 * size:
                yield Audio(held[:size], RATE)
                held = held[size:]
        yield Audio(np.concatenate([held, stream.resample_chunk(held[:0], last=True)]), RATE)

    def _blocks(self) -> Iterator[np.ndarray]:
        if self._kept is not None:
            yield from self._kept
            return
        start, end = self.start, self._clip.end
        for position, block in self._decode(start):
            last = None if end is None else round(end * self.rate) - position
            if last is not None and last <= 0:
                return
            yield block[max(0, round(start * self.rate) - position) : last]

    def _decode(self, start: float) -> Iterator[tuple[int, np.ndarray]]:
        if isinstance(self._source, Audio | tuple):
            samples, rate = _as_columns(self._source)
            self._accept(rate, samples.shape[1])
            for at in range(0, len(samples), 1 << 18):
                yield at, as_float(samples[at : at + (1 << 18)])
            return
        with self._open() as file, closing(Container(file, self.name, self._headerless(file))) as container:
            self._accept(container.rate, container.channels)
            self._check_length(min(container.stated_seconds, self._clip.end or math.inf) - start)
            yield from container.blocks(start)
            self.cut_off = container.cut_off

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        if isinstance(self._source, bytes | bytearray | memoryview):
            yield io.BytesIO(self._source)
        elif hasattr(self._source, "read"):
            yield self._source
        elif isinstance(self._source, str | os.PathLike):
            try:
                file = Path(self._source).open("rb")  # noqa: SIM115
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", error)
                raise AudioError(f"Cannot open {self.name}: {cause}. Check the path.") from error
            with file:
                seekable = self._seekable(file)
                if seekable is not file:  # a pipe can be read only once
                    self._source = seekable
                yield seekable
        else:
            raise UsageError("Give audio as a path, bytes, a binary file object, or (samples, rate).")

    def _seekable(self, file: IO[bytes]) -> IO[bytes]:
        if isinstance(file, io.TextIOBase):
            raise UsageError(f"{self.name} is open as text. Open it with mode 'rb'.")
        if hasattr(file, "seekable") and file.seekable():
            return file
        copy = tempfile.SpooledTemporaryFile(64 << 20)  # noqa: SIM115
        weakref.finalize(self, copy.close)
        shutil.copyfileobj(file, copy)
        return copy

    def _headerless(self, file: IO[bytes]) -> str | None:
        """The named format, or the extension's, unless the file shows a header after all."""
        name = self._clip.format or Path(self.name).suffix.lower().lstrip(".")
        file.seek(0)
        head = file.read(8)
        return name if name in HEADERLESS and not head.startswith(_HEADERS) and head[4:] != b"ftyp" else None

    def _check_options(self) -> None:
        start, end = self.start, self._clip.end
        if not 0 <= start < 1e7 or (end is not None and not start < end < 1e7):
            raise UsageError(f"The span of {self.name} must start at 0 s or later, and end after it starts.")
        if self._clip.format not in (None, *HEADERLESS):
            raise UsageError(f"Unknown input format {self._clip.format!r}. Use {', '.join(HEADERLESS)}.")

    def _accept(self, rate: int, channels: int) -> None:
        if not limits.MIN_RATE <= rate <= limits.MAX_RATE:
            raise LimitError(
                f"{self.name} has a rate of {rate} Hz. Resample it to between "
                f"{limits.MIN_RATE} and {limits.MAX_RATE} Hz."
            )
        if channels > limits.MAX_CHANNELS:
            raise LimitError(f"{self.name} has {channels} channels. Export {limits.MAX_CHANNELS} or fewer.")
        self.rate, self.channels = rate, channels

    def _check_length(self, seconds: float) -> None:
        longest = self._clip.max_seconds
        if seconds > longest:
            limit = f"{longest / 3600:g} hours" if longest >= 7200 else f"{longest:g} seconds"
            raise LimitError(f"{self.name} is longer than the limit of {limit}. Split it into parts.")


def _as_columns(source: Audio | tuple[Any, ...]) -> tuple[np.ndarray, int]:
    if isinstance(source, Audio):
        return source.samples[:, None], source.rate
    samples = np.asarray(source[0] if len(source) == 2 else None)
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "fiu" or np.ndim(source[1]):
        raise UsageError("Give an array as (samples, rate), with one or two dimensions of numbers.")
    if samples.ndim == 1:
        samples = samples[:, None]
    return samples.T if 0 < samples.shape[0] < samples.shape[1] else samples, int(source[1])


def as_float(samples: np.ndarray) -> np.ndarray:
    """Samples of any number type as float32, with full scale at 1."""
    if samples.dtype.kind == "f":
        return samples.astype(np.float32)
    half = 2.0 ** (8 * samples.itemsize - 1)
    return (samples / half - (samples.dtype.kind == "u")).astype(np.float32)
