"""Tables 1 to 3 of Trabelsi and Ben Ayed, over rotations of their split of sentences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from voxfuse.corpus import Entry, check_files
from voxfuse.errors import TrainingError
from voxfuse.metrics.intervals import rate_interval
from voxfuse.papers.multilevel import (
    FUSION_RULES,
    PARTS,
    SYSTEMS,
    Classifiers,
    Frames,
    Supervectors,
    combined,
    paper_frames,
)
from voxfuse.parallel import Local, Progress, tracked

PUBLISHED = {
    1: (50.0, 42.85, 64.28),
    2: (53.57, 50.0, 75.0),
    3: (60.71, 53.57, 71.42),
    4: (57.14, 50.0, 71.42),
    5: (67.85, 60.71, 85.71),
}
FEATURE_NAMES = {1: "MFCC", 2: "RASTA-PLP", 3: "MFCC+Δ+ΔΔ", 4: "RASTA-PLP+Δ+ΔΔ", 5: "1 and 2 joined"}
_RULE = "sum"  # of svm+nb, fixed before any result was seen


@dataclass(frozen=True)
class Cell:
    """Identification rates in %, with 95% intervals: per sentence, and with both test sentences joined."""

    feature: int
    system: str
    rate: float
    low: float
    high: float
    joined_rate: float
    joined_low: float
    joined_high: float
    published: float | None


def paper_speakers(entries: Sequence[Entry]) -> list[Entry]:
    """From a TIMIT tree, 14 women and 14 men of DR1, training set first. From any other corpus, everyone."""
    dr1 = [e for e in entries if [p.lower() for p in e.path.absolute().parts[-3:-1]] == ["dr1", e.speaker]]
    if not dr1:
        return list(entries)
    ranked = sorted({("train" not in e.path.as_posix().lower().split("/"), str(e.speaker)) for e in dr1})
    chosen = {name for sex in "fm" for name in [name for _, name in ranked if name[0] == sex][:14]}
    return [entry for entry in dr1 if entry.speaker in chosen]


def run_study(entries: Sequence[Entry], *, components: int = 128, progress: Progress | None = None) -> list[Cell]:
    """Each rotation tests two sentences of every speaker, and trains everything on the rest."""
    check_files(entries)
    by_speaker: dict[str | None, list[Frames]] = defaultdict(list)
    heard = tracked(Local().map(paper_frames, [e.clip for e in entries]), "Reading", len(entries), progress)
    for entry, frames in zip(entries, heard, strict=True):
        by_speaker[entry.speaker].append(frames)
    rotations = min(5, min(map(len, by_speaker.values())) // 2)
    if rotations < 2 or len(by_speaker) < 2:
        raise TrainingError("The study needs two or more speakers with at least four sentences each.")
    rates = defaultdict(list)
    for rotation in tracked(range(rotations), "Rotating the split", rotations, progress):
        for key, pair in _rotation(list(by_speaker.values()), rotation, components):
            rates[key].append(pair)
    cells = []
    for (feature, system), pairs in rates.items():
        single, joined = ([round(100 * v, 2) for v in rate_interval(r)] for r in np.transpose(pairs))
        published = dict(zip(SYSTEMS, PUBLISHED[feature], strict=True)).get(system)
        cells.append(Cell(feature, system, single[0], single[1], single[2], joined[0], joined[1], joined[2], published))
    return cells


def _rotation(
    speakers: list[list[Frames]], rotation: int, components: int
) -> Iterator[tuple[tuple[int, str], tuple[float, float]]]:
    at, everyone = 2 * rotation, np.arange(len(speakers))
    training = [frames for own in speakers for frames in own[:at] + own[at + 2 :]]
    labels = np.repeat(everyone, [len(own) - 2 for own in speakers])
    joined = [{part: np.vstack([own[at][part], own[at + 1][part]]) for part in own[at]} for own in speakers]
    tests = [own[at] for own in speakers] + [own[at + 1] for own in speakers] + joined
    vectors = {
        part: Supervectors(part, training, components=components, relevance=16, seed=rotation).of(training + tests)
        for part in training[0]
    }
    for feature, parts in PARTS.items():
        train, test = np.split(np.hstack([vectors[part] for part in parts]), [len(training)])
        for suffix in ("", "-pooled"):
            classifiers = Classifiers(train, labels, pooled_variances=bool(suffix))
            scores, weights = classifiers.scores(test), classifiers.trained_weights()
            systems = {"svm": ("svm", _RULE)} if not suffix else {}
            systems[f"nb{suffix}"] = ("nb", _RULE)
            for rule in FUSION_RULES:
                systems[f"svm+nb{suffix}" + ("" if rule == _RULE else f" ({rule})")] = ("svm+nb", rule)
            for name, (system, rule) in systems.items():
                right = combined(scores, system, rule, weights).argmax(1).reshape(3, -1) == everyone
                yield (feature, name), (right[:2].mean(), right[2].mean())


def draw_chart(cells: Sequence[Cell], path: Path) -> None:
    figure = Figure(figsize=(9, 4.4), layout="constrained")
    axes = figure.subplots()
    for n, system in enumerate((*SYSTEMS, "nb-pooled", "svm+nb-pooled")):
        own = [cell for cell in cells if cell.system == system]
        places = [cell.feature + (n - 2) * 0.17 for cell in own]
        reach = np.transpose([(cell.rate - cell.low, cell.high - cell.rate) for cell in own])
        axes.bar(places, [cell.rate for cell in own], 0.16, yerr=reach, label=system, ecolor="#555")
        if system in SYSTEMS:
            label = "published (NTIMIT)" if not n else None
            axes.plot(places, [PUBLISHED[c.feature][n] for c in own], "kD", mfc="white", label=label)
    axes.set_xticks(list(FEATURE_NAMES), [f"{number}: {name}" for number, name in FEATURE_NAMES.items()])
    axes.set(ylim=(0, 100), ylabel="Sentences identified (%)", title="Multi-level fusion, with 95% intervals")
    figure.legend(loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(path, dpi=110)
