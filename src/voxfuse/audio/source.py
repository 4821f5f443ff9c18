"""The ways in which audio can be handed over, and the limits on it."""

import math
import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from numbers import Real
from typing import IO, Any

import numpy as np

from voxfuse.audio.access import Shared, Window, opened, portable
from voxfuse.audio.signal import Audio
from voxfuse.errors import LimitError, UsageError

MAX_HOURS = 12
MAX_CHANNELS = 16
"""In one track."""
MAX_CHANNELS_OF_ALL_TRACKS = 32
MIN_RATE, MAX_RATE = 4000, 384_000
MAX_WHOLE_SAMPLES = 30 * 60 * 48_000
"""The most that is held in memory at once, as it is for enrolment: 30 minutes at 48 kHz."""

Source = str | os.PathLike[str] | bytes | IO[bytes] | tuple[np.ndarray, int] | Audio


@dataclass(frozen=True)
class Clip:
    """A source of audio, and which part of it to use.

    Clips may share an open file between threads. A pickled clip means the same audio in any process: its path is
    made absolute, and an open file or a pipe goes as its bytes.

    Parameters
    ----------
    source : path, bytes, binary file or (samples, rate)
    start, end : float, optional
        The span, in seconds as a player shows them.
    channel : int, optional
        Counted from 1. The channels of further tracks follow those of the first.
    format : str, optional
        A headerless format by its extension, such as "ulaw" or "sln16", for a source that has no extension.
    max_seconds : float
        Decoding stops with an error past this length.
    name : str, optional
        What results and messages call it. By default, the path as given.

    Examples
    --------
    >>> Clip("call.wav", start=2, end=9, channel=2).end
    9
    """

    source: Source
    start: float | None = None
    end: float | None = None
    channel: int | None = None
    format: str | None = None
    max_seconds: float = MAX_HOURS * 3600
    name: str | None = None
    _held: list[Shared] = field(default_factory=list, init=False, repr=False, compare=False)

    @property
    def is_whole(self) -> bool:
        """Whether it is all of its source."""
        return (self.start, self.end, self.channel) == (None, None, None)

    def open(self) -> AbstractContextManager[Window]:
        """The bytes of the whole source, for a ``with`` block."""
        return opened(self.source, name_of(self), self._held)

    def __reduce__(self) -> tuple[Any, ...]:
        name = name_of(self)
        source = portable(self.source, name, self._held)
        return Clip, (source, self.start, self.end, self.channel, self.format, self.max_seconds, name)


AudioInput = Source | Clip


def as_clip(audio: AudioInput) -> Clip:
    """Any input as a clip, which is the form that can be sent to another process."""
    return audio if isinstance(audio, Clip) else Clip(audio)


def as_many(audio: AudioInput | Iterable[AudioInput]) -> list[AudioInput]:
    """One recording or several, as a list."""
    given: Any = audio
    is_pair = isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], Real)
    is_one = is_pair or hasattr(given, "read") or isinstance(given, str | bytes | bytearray | memoryview | np.ndarray)
    return list(given) if isinstance(given, Iterable) and not is_one else [given]


def name_of(audio: AudioInput) -> str:
    """What to call the input in results and messages."""
    clip = as_clip(audio)
    source = clip.name or clip.source
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else "<audio>"


def checked_rate(rate: Any, name: str = "The audio") -> int:
    """A sample rate as a whole number of Hz, if it is a number within the limits. Errors speak of ``name``."""
    if not isinstance(rate, Real) or not math.isfinite(rate):
        raise UsageError(f"{rate!r} is not a sample rate.", "Give it in Hz, such as 16000.")
    if not MIN_RATE <= float(rate) <= MAX_RATE:
        raise LimitError(f"{name} has a rate of {rate} Hz.", f"Resample it to between {MIN_RATE} and {MAX_RATE} Hz.")
    return round(float(rate))


def check_channels(channels: int, name: str) -> None:
    """Refuse a track or an array with too many channels."""
    if channels > MAX_CHANNELS:
        raise LimitError(f"{name} has {channels} channels.", f"Export {MAX_CHANNELS} or fewer.")
