"""Write an evaluation as JSON, a Kaldi score file, and one self-contained web page."""

import base64
import io
import json
from collections import Counter
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

import numpy as np
from jinja2 import Template
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from voxfuse.evaluation.plan import Plan
from voxfuse.evaluation.plots import draw_calibration, draw_det, draw_distributions
from voxfuse.evaluation.run import Outcome
from voxfuse.evaluation.summary import table_of
from voxfuse.metrics.intervals import Estimate

_LISTED = 10


def write_reports(
    folder: Path, plan: Plan, outcomes: dict[str, Outcome], summaries: dict[str, dict[str, Estimate]], condition: str
) -> None:
    """``results.json``, ``scores.txt`` and ``report.html``. The first outcome is the one shown in detail."""
    facts = {
        "speakers": len(plan.speakers),
        "probes": len(plan.probes),
        "trials": len(plan.pairs),
        "condition": condition,
        "note": plan.note,
    }
    systems = {name: {key: value._asdict() for key, value in own.items()} for name, own in summaries.items()}
    (folder / "results.json").write_text(json.dumps(facts | {"systems": systems}, indent=2) + "\n", "utf-8")

    main, target = next(iter(outcomes)), plan.pairs[:, 2] > 0
    filled = {name: np.nan_to_num(outcome.scores) for name, outcome in outcomes.items()}
    speakers, probes = (["_".join(name.split()) for name in plan.speakers], [probe.label for probe in plan.probes])
    with (folder / "scores.txt").open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(
            f"{speakers[s]} {probes[p]} {score:.4f}\n"
            for (p, s, _), score in zip(plan.pairs, filled[main], strict=True)
        )

    splits = {name: (scores[target], scores[~target]) for name, scores in filled.items()}
    pictures = {
        "DET curves": _picture(lambda axes: draw_det(axes, splits)),
        f"Scores of {main}": _picture(lambda axes: draw_distributions(axes, splits[main])),
    }
    if outcomes[main].accepted is not None:
        pictures["Calibration"] = _picture(lambda axes: draw_calibration(axes, splits))
    page = Template((files("voxfuse.evaluation") / "report.html").read_text("utf-8"), autoescape=True).render(
        facts,
        systems=list(summaries),
        table=table_of(summaries),
        pictures=pictures,
        lists=_errors(plan, outcomes[main]),
    )
    (folder / "report.html").write_text(page, "utf-8", errors="replace")


def _errors(plan: Plan, outcome: Outcome) -> dict[str, tuple[list[str], list[list[object]]]]:
    """Tables by title, each with its header."""
    scores, target, lists = np.nan_to_num(outcome.scores), plan.pairs[:, 2] > 0, {}
    if plan.listed is None:
        matrix = outcome.scores.reshape(len(plan.probes), -1)
        best, scored = np.nan_to_num(matrix, nan=-np.inf).argmax(1), ~np.isnan(matrix).all(1)
        mixed = Counter((t, b) for t, b in zip(plan.truth[scored], best[scored], strict=True) if t not in (b, -1))
        rows: list[list[object]] = [[plan.speakers[t], plan.speakers[b], n] for (t, b), n in mixed.most_common(_LISTED)]
        lists["Confusions"] = ["Speaker", "Ranked first instead", "Times"], rows
    order = np.argsort(scores)
    for title, worst in (("Worst misses", order[target[order]]), ("Worst false accepts", order[~target[order]][::-1])):
        shown = [(plan.probes[plan.pairs[n, 0]], plan.speakers[plan.pairs[n, 1]], scores[n]) for n in worst[:_LISTED]]
        rows = [[probe.path.name, probe.speaker or "", name, f"{score:.2f}"] for probe, name, score in shown]
        lists[title] = ["Recording", "Speaker", "Compared with", "Score"], rows
    return lists


def _picture(draw: Callable[[Axes], None]) -> str:
    figure, file = Figure(figsize=(4.2, 3.8), layout="constrained"), io.BytesIO()
    draw(figure.subplots())
    figure.savefig(file, format="png", dpi=140)
    return base64.b64encode(file.getvalue()).decode()
