"""The figures of an outcome, with intervals."""

from functools import partial

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from voxfuse.evaluation.plan import Plan
from voxfuse.evaluation.run import Outcome
from voxfuse.metrics import detection
from voxfuse.metrics.identification import open_set_rates, top_n
from voxfuse.metrics.intervals import Estimate, bootstrap

TITLES = {
    "top1": "Top-1 %",
    "top5": "Top-5 %",
    "eer": "EER %",
    "min_dcf": "minDCF",
    "act_dcf": "actDCF",
    "cllr": "Cllr",
    "min_cllr": "minCllr",
    "named": "Named %",
    "misnamed": "Misnamed %",
    "strangers_named": "Strangers named %",
    "false_accepts": "False accepts %",
    "misses": "Misses %",
}


def summarise(plan: Plan, outcome: Outcome, *, rounds: int = 200) -> dict[str, Estimate]:
    """The figures of ``TITLES`` that apply, with 95% intervals from drawing the probes' speakers again."""
    groups = np.array([probe.speaker for probe in plan.probes]) if plan.listed is None else _speakers_in(plan)
    return bootstrap(partial(figures, plan, outcome), groups, rounds=rounds)


def _speakers_in(plan: Plan) -> np.ndarray:
    """A trial list names no speakers, but its target trials link the recordings of each."""
    probe, speaker, target = plan.pairs.T
    names = [*(entry.key for entry in plan.probes), *plan.speakers]
    node = np.unique(names, return_inverse=True)[1]
    links = node[probe[target > 0]], node[len(plan.probes) + speaker[target > 0]]
    return connected_components(coo_array((target[target > 0], links), shape=(len(names),) * 2))[1][node[probe]]


def figures(plan: Plan, outcome: Outcome, rows: np.ndarray) -> dict[str, float]:
    """``rows`` are probes, or the pairs of a trial list. A missing score is a wrong answer, and an LLR of 0."""
    width = len(plan.speakers) if plan.listed is None else 1
    scores, target = outcome.scores.reshape(-1, width)[rows], plan.pairs[:, 2].reshape(-1, width)[rows] > 0
    if target.all() or not target.any():
        return {}
    yes, no = np.nan_to_num(scores[target]), np.nan_to_num(scores[~target])
    found = {
        "eer": detection.eer(yes, no),
        "min_dcf": detection.min_dcf(yes, no),
        "min_cllr": detection.min_cllr(yes, no),
    }
    if plan.listed is None:
        found |= {"top1": top_n(scores, plan.truth[rows]), "top5": top_n(scores, plan.truth[rows], 5)}
    if outcome.accepted is not None:
        accepted = outcome.accepted.reshape(-1, width)[rows]
        found |= {"act_dcf": detection.act_dcf(yes, no), "cllr": detection.cllr(yes, no)}
        if plan.listed is None:
            best = np.nan_to_num(scores, nan=-np.inf).argmax(1)
            found |= open_set_rates(np.where(accepted[np.arange(len(best)), best], best, -1), plan.truth[rows])
        else:
            found |= {"false_accepts": accepted[~target].mean(), "misses": 1 - accepted[target].mean()}
    return {name: float(found[name]) * (100 if "%" in title else 1) for name, title in TITLES.items() if name in found}


def table_of(summaries: dict[str, dict[str, Estimate]]) -> list[list[str]]:
    """A row for each figure and a column for each system, with no header."""
    rows = []
    for name, title in TITLES.items():
        digits = 1 if "%" in title else 3
        cells = [own.get(name) for own in summaries.values()]
        if any(cells):
            rows.append(
                [title, *(f"{c.value:.{digits}f} ({c.low:.{digits}f}–{c.high:.{digits}f})" if c else "" for c in cells)]
            )
    return rows
