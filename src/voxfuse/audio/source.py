"""The ways in which audio can be handed over, and the limits on it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import IO, Any

import numpy as np

from voxfuse.audio.signal import Audio

MAX_HOURS = 12
MAX_CHANNELS = 16
MIN_RATE, MAX_RATE = 4000, 384_000
MAX_WHOLE_SAMPLES = 30 * 60 * 48_000
"""The most that is held in memory at once, as it is for enrolment: 30 minutes at 48 kHz."""

HEADERLESS = {
    "ulaw": ("mulaw", 8000),
    "alaw": ("alaw", 8000),
    "gsm": ("gsm", 8000),
    "g722": ("g722", None),
    "sln": ("s16le", 8000),
    "sln16": ("s16le", 16_000),
    "sln48": ("s16le", 48_000),
}
"""Telephony formats that only their extension identifies, with FFmpeg's name and the sample rate."""

Source = str | os.PathLike[str] | bytes | IO[bytes] | tuple[np.ndarray, int] | Audio


@dataclass(frozen=True)
class Clip:
    """A source, and which part of it to use: a span in seconds, and a channel counted from 1."""

    source: Source
    start: float | None = None
    end: float | None = None
    channel: int | None = None
    format: str | None = None
    """One of ``HEADERLESS``, for audio that has neither a header nor an extension."""
    max_seconds: float = MAX_HOURS * 3600
    """Decoding stops with an error past this length."""
    name: str | None = None
    """What to call it, where the source is no path."""


AudioInput = Source | Clip


def as_clip(audio: AudioInput) -> Clip:
    return audio if isinstance(audio, Clip) else Clip(audio)


def as_many(audio: AudioInput | Iterable[AudioInput]) -> list[AudioInput]:
    """One recording or several, as a list."""
    given: Any = audio
    is_pair = isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], Real)
    is_one = is_pair or hasattr(given, "read") or isinstance(given, str | bytes | np.ndarray)
    return list(given) if isinstance(given, Iterable) and not is_one else [given]


def name_of(audio: AudioInput) -> str:
    """What to call the input in results and messages."""
    clip = as_clip(audio)
    source = clip.name or clip.source
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else "<audio>"
