"""95% confidence intervals."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def bootstrap(
    figures: Callable[[np.ndarray], Mapping[str, float]], groups: np.ndarray, *, rounds: int = 200, seed: int = 0
) -> dict[str, Estimate]:
    """Percentile intervals of ``figures(rows)``, drawing whole groups of rows with replacement.

    Trials of one speaker are alike, so drawing single trials would give intervals that are too narrow.
    """
    rng = np.random.default_rng(seed)
    _, group, counts = np.unique(groups, return_inverse=True, return_counts=True)
    members = np.split(np.argsort(group, kind="stable"), np.cumsum(counts)[:-1])
    draws = defaultdict(list)
    for _ in range(rounds):
        rows = np.concatenate([members[n] for n in rng.integers(len(members), size=len(members))])
        for name, value in figures(rows).items():
            draws[name].append(value)
    return {
        name: Estimate(value, *np.percentile(draws[name] or [value], [2.5, 97.5]).tolist())
        for name, value in figures(np.arange(len(groups))).items()
    }


def rate_interval(rates: np.ndarray) -> Estimate:
    """The mean of repeated measurements of a rate, with Student's interval held within 0 to 1."""
    from scipy.stats import sem, t

    mean = float(np.mean(rates))
    reach = float(t.ppf(0.975, len(rates) - 1) * sem(rates)) if len(rates) > 1 else 1.0
    return Estimate(mean, max(0.0, mean - reach), min(1.0, mean + reach))
