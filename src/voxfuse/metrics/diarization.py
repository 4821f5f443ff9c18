"""The diarization error rate, by NIST's conventions."""

from collections.abc import Sequence

import numpy as np

Labelled = tuple[float, float, str]
"""A turn's start and end in seconds, and its speaker."""


def diarization_error(reference: Sequence[Labelled], found: Sequence[Labelled], *, collar: float = 0.25) -> float:
    """Missed, false and confused speaker time over reference time, under the best mapping of the labels.

    ``collar`` seconds on each side of a reference boundary are not scored. Overlapping speech is.
    """
    from scipy.optimize import linear_sum_assignment

    bounds = np.array([time for turn in reference for time in turn[:2]])
    edges = np.unique([*bounds, *(bounds - collar), *(bounds + collar), *(t for turn in found for t in turn[:2])])
    middles, weights = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    for bound in bounds:
        weights[slice(*np.searchsorted(middles, [bound - collar, bound + collar]))] = 0
    truth, guess = _activity(reference, middles), _activity(found, middles)
    shared = (truth * weights) @ guess.T
    right = shared[linear_sum_assignment(shared, maximize=True)].sum()
    return float((np.maximum(truth.sum(0), guess.sum(0)) @ weights - right) / (truth.sum(0) @ weights))


def _activity(turns: Sequence[Labelled], times: np.ndarray) -> np.ndarray:
    rows = {name: row for row, name in enumerate({turn[2] for turn in turns})}
    active = np.zeros((len(rows), len(times)))
    for start, end, name in turns:
        active[rows[name], slice(*np.searchsorted(times, [start, end]))] = 1
    return active
