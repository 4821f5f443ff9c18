"""Identification metrics, from a score for each probe (row) and enrolled speaker (column).

``truth`` holds each probe's column, or -1 for a stranger. NaN is no score, and never a right answer.
"""

import numpy as np


def top_n(scores: np.ndarray, truth: np.ndarray, n: int = 1) -> float:
    """The share of known probes whose speaker is among the best ``n``. Ties count against it."""
    known = truth >= 0
    own = scores[known, truth[known]]
    return float(np.mean(~np.isnan(own) & ((scores[known] >= own[:, None]).sum(1) <= n)))


def open_set_rates(answers: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """How decisions fare, where ``answers`` holds the named column or -1 for "unknown"."""
    known, rates = truth >= 0, {}
    if known.any():
        rates["named"] = float(np.mean((answers == truth)[known]))
        rates["misnamed"] = float(np.mean(((answers != truth) & (answers >= 0))[known]))
    if not known.all():
        rates["strangers_named"] = float(np.mean(answers[~known] >= 0))
    return rates
