"""Know a recording by its sound, whatever its level, its sample rate or its codec.

Its envelope, the quick rise and fall of loudness in a few bands, outlasts all of those. Another recording has another,
even a second take of the same words. Each band's own level is taken out, and with it the timbre of any voice.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from voxfuse.audio.blocks import Block, in_pieces, resampled
from voxfuse.audio.decode import Recording
from voxfuse.audio.source import Clip
from voxfuse.errors import AudioError

SLACK_SECONDS = 0.35
"""By how much an encoder's delay and padding may change the length of a sound."""

# Envelopes are stored, so a change to these takes a migration.
_RATE, _HOP, _WINDOW = 4000, 20, 64  # every codec keeps the band below 2 kHz. A frame is 5 ms.
_BAND_EDGES = [4, 8, 13, 20, 30]  # bins, from 250 to 1875 Hz
_FINEST_STEP, _COARSEST_STEP, _POINTS = 4, 40, 200  # a short sound is traced more finely, to have so many points
_FLOOR_DB = 30  # below the loud parts. What is fainter, a codec may drop or invent.
_TREND_POINTS = 5  # a slower change of level, such as a fade or a leveller makes, does not count
_UNITS_A_DB = 4

_LAGS = range(-32, 33)  # frames by which an encoder may have shifted the sound
_LIVELY_DB = 1.5  # where it varies less than this, an envelope tells nothing
_LIVELY_SECONDS, _SAME_OVERALL = (0.8, 2.5), (0.97, 0.85)  # two takes of one word correlate by up to 0.95
_STRETCH_SECONDS, _SAME_IN_EACH_STRETCH = 2.0, 0.5  # so that a shared greeting or jingle is not enough


@dataclass(frozen=True, eq=False)
class Sound:
    """What a recording sounds like.

    Attributes
    ----------
    digest : str
        SHA-256 of its decoded samples, which new tags do not change.
    seconds : float
    power : np.ndarray, shape (frames, bands)
    """

    digest: str
    seconds: float
    power: np.ndarray

    @classmethod
    def of(cls, recording: Recording) -> Self:
        """The sound of all its sides together."""
        digest = hashlib.sha256(f"{recording.rate} {recording.seconds} {recording.sides}".encode())

        def blocks() -> Iterator[Block]:
            for block in recording.mixed():
                digest.update(block.samples.tobytes())
                yield block

        power = [_power(piece) for piece in in_pieces(resampled(blocks(), recording.rate, _RATE), 60 * _RATE)]
        return cls(digest.hexdigest(), recording.seconds, np.concatenate(power))

    def envelope(self) -> bytes:
        """What is stored of it: 20 bytes a second, and at most 1.6 kB for less than 40 s."""
        return (self._traced(*_grid(self.seconds), 0) * _UNITS_A_DB).round().clip(-127, 127).astype(np.int8).tobytes()

    def matches(self, envelope: bytes, seconds: float) -> bool:
        """Whether this is the sound, of about the same length, that had this envelope."""
        step, points = _grid(seconds)
        stored = np.frombuffer(envelope, np.int8).reshape(points, -1).astype(np.float32) / _UNITS_A_DB
        point_seconds, lively = step * _HOP / _RATE, (stored**2).mean(1) > _LIVELY_DB**2
        if not lively.any():
            return False
        traces, lengths = self._at_every_lag(step, points)
        correlations = traces @ stored.ravel() / (lengths * np.linalg.norm(stored))
        if correlations.max() < np.interp(lively.sum() * point_seconds, _LIVELY_SECONDS, _SAME_OVERALL):
            return False
        aligned = traces[correlations.argmax()].reshape(stored.shape)
        return _agree_throughout(aligned, stored, min(points, round(_STRETCH_SECONDS / point_seconds)))

    def _at_every_lag(self, step: int, points: int) -> tuple[np.ndarray, np.ndarray]:
        """Flat traces and their lengths. They are kept, since a recorder may make many files of one length."""
        if (step, points) not in self._kept:
            traces = np.array([self._traced(step, points, lag).ravel() for lag in _LAGS], np.float32)
            self._kept[step, points] = traces, np.linalg.norm(traces, axis=1) + 1e-9
        return self._kept[step, points]

    def _traced(self, step: int, points: int, lag: int) -> np.ndarray:
        """The level in dB over each ``step`` of frames, less its trend. Shape (points, bands)."""
        edges = (np.arange(points + 1) * step + lag).clip(0, len(self.power))
        level = 10 * np.log10(np.diff(self._energy[edges], axis=0) / step + self._floor)
        padded = np.pad(level, [(_TREND_POINTS // 2,) * 2, (0, 0)], "edge")
        return level - sliding_window_view(padded, _TREND_POINTS, axis=0).mean(-1)

    @cached_property
    def _energy(self) -> np.ndarray:
        return np.pad(self.power.cumsum(0, np.float64), [(1, 0), (0, 0)])

    @cached_property
    def _floor(self) -> np.ndarray:
        loud = np.einsum("fb,fb->b", self.power, self.power, dtype=np.float64) / (self._energy[-1] + 1e-20)
        return loud / 10 ** (_FLOOR_DB / 10) + 1e-20

    @cached_property
    def _kept(self) -> dict[tuple[int, int], tuple[np.ndarray, np.ndarray]]:
        return {}


def whole_sound(clip: Clip) -> Sound | None:
    """The sound of all of a clip's source, or None if that cannot be decoded within the clip's limit."""
    try:
        return Sound.of(Recording(replace(clip, start=None, end=None, channel=None)))
    except AudioError:
        return None


def _power(samples: np.ndarray) -> np.ndarray:
    frames = sliding_window_view(np.pad(samples, (0, _WINDOW)), _WINDOW)[: len(samples) : _HOP]
    spectra = np.abs(np.fft.rfft(frames * np.hanning(_WINDOW).astype(np.float32))) ** 2
    return np.add.reduceat(spectra, _BAND_EDGES, axis=1)[:, :-1]


def _grid(seconds: float) -> tuple[int, int]:
    """The frames to a point of an envelope, and the number of its points."""
    frames = int(seconds * _RATE / _HOP)
    step = min(max(frames // _POINTS, _FINEST_STEP), _COARSEST_STEP)
    return step, max(1, frames // step)


def _agree_throughout(first: np.ndarray, second: np.ndarray, points: int) -> bool:
    """Whether two traces correlate in every stretch of so many points in which either is lively."""

    def in_stretches(products: np.ndarray) -> np.ndarray:
        return sliding_window_view(products.mean(1), points).mean(1)

    own, other, shared = in_stretches(first**2), in_stretches(second**2), in_stretches(first * second)
    lively = np.maximum(own, other) > _LIVELY_DB**2
    return bool((shared > _SAME_IN_EACH_STRETCH * np.sqrt(own * other))[lively].all())
