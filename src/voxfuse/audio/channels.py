"""Tell which channels carry different sounds. Nothing is mixed, so phase and delay cannot cancel a voice."""

import numpy as np

_HOP = 0.02
_SAME = 0.4  # the correlation at which two channels rise and fall together
_DELAY, _ECHO = 3, 12  # hops
_OWN_SECONDS = 1.0


def envelope(block: np.ndarray, rate: int) -> np.ndarray:
    """The level of each channel in each hop: from (samples, channels) to (hops, channels)."""
    hop = round(_HOP * rate)
    return np.ascontiguousarray(block[: len(block) // hop * hop].T).reshape(block.shape[1], -1, hop).std(2).T


def distinct_channels(levels: np.ndarray) -> list[int]:
    """One channel, counted from 1, for each sound in a whole recording's envelope. The liveliest stands for it."""
    if len(levels) <= 2 * _ECHO:
        return [int(levels.sum(0).argmax()) + 1]
    chosen: list[int] = []
    for n in np.argsort(-np.diff(levels, axis=0).std(0), kind="stable").tolist():
        if not any(_repeats(levels[:, n].astype(float), levels[:, m].astype(float)) for m in chosen):
            chosen.append(n)
    return sorted(n + 1 for n in chosen)


def _repeats(level: np.ndarray, other: np.ndarray) -> bool:
    """Whether a channel holds only what ``other`` does. A side of a call has its own speech beside the echo."""
    change, others = np.diff(level), np.diff(other)
    together = np.correlate(np.pad(change, _DELAY), others).max()
    if together < _SAME * np.linalg.norm(change) * np.linalg.norm(others):
        return False
    nearby = np.lib.stride_tricks.sliding_window_view(np.pad(other, _ECHO), 2 * _ECHO + 1).max(1)
    explained = 3 * nearby * together / (others @ others + 1e-30)
    audible = max(0.1 * level.max(), 4 * np.percentile(level, 10))
    return _HOP * np.sum(level > np.maximum(explained, audible)) < _OWN_SECONDS
