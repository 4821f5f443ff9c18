"""The one type for a span of somebody's speech."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Turn:
    """A speaker's turn, in seconds of the file, on a channel that counts from 1."""

    start: float
    end: float
    speaker: str
    channel: int = 1
