"""Does "unknown" hold on populations that the system has never heard?

    python benchmarks/held_out.py [--in-sample] [PLOT]

Every figure comes from ``decide``, with a system that was trained, projections and calibration alike, without the
fold that holds the tested population; recipes/populations.py says which that is. With --in-sample the shipped
calibration judges the same held-out observations. The first run trains four systems, and takes about 45 minutes
of one core.
"""

import argparse
import csv
import sys
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from common import DATA, WORK, table
from matplotlib.figure import Figure

from voxfuse.backend.projection import unit
from voxfuse.backend.rates import IDENTIFY_RATE, VERIFY_RATE
from voxfuse.experts.neural import embedding_of
from voxfuse.frontend import analyse, read
from voxfuse.identity.checks import SLIP_RATE
from voxfuse.jobs import Job
from voxfuse.metrics.detection import cllr, eer
from voxfuse.parallel import Processes
from voxfuse.pipeline import References, System, decide
from voxfuse.training.trials import draws, probes_and_templates

sys.path.append(str(Path(__file__).parents[1] / "recipes"))
from populations import FOLDS, fold_of
from shipped_system import Recipe
from stages import digest_of

RECIPE = Recipe(DATA, WORK, Job(Processes()))
MODELS = {"with the model": RECIPE.model, "built in": None}
PROTOCOLS = {"clean": "readers", "phone": "readers", "noisy-phone": "readers", "calls": "calls", "languages": None}
PROTOCOLS |= {"one-room": None, "households": "commands", "words": "words", "words-987": "words", "words-2500": "words"}
GROUPS = {"libri": "audiobooks", "readers": "audiobooks", "calls": "real calls", "commands": "commands"}
GROUPS |= {"an4": "one studio", "ocean": "learners and children", "lone words": "lone digits", "words": "pass-phrases"}
SIZES = {"1": 1, "2 to 4": 4, "5 to 20": 20, "30 to 200": 200}
ANSWER = [("known", bool), ("right", bool), ("named", bool), ("probability", float), ("seconds", float)]
"""Of a probe: whether its speaker is enrolled, whether the best candidate is right, and the decision."""


@dataclass(frozen=True)
class Gallery:
    """One gallery of a protocol and one phrase.

    ``templates`` is by speaker, and ``probes`` has each one's speaker and observation, or None for no speech.
    ``cosines`` has the model's plain cosines, of shape (probes, speakers).
    """

    fold: int
    templates: dict
    probes: list
    cosines: np.ndarray

    @property
    def is_target(self):
        return np.array([speaker for speaker, _ in self.probes])[:, None] == np.array(list(self.templates))


def answer(decision, speaker, seconds):
    return (
        speaker in decision.names,
        decision.names[0] == speaker,
        decision.speaker is not None,
        decision.probabilities[0],
        seconds,
    )


def rates(answers):
    """The share of the enrolled who are named, and that of the strangers."""
    found = np.array(answers, ANSWER)
    known, strangers = found[found["known"]], found[~found["known"]]
    of_strangers = f" / {100 * strangers['named'].mean():.1f}" if len(strangers) else ""
    return f"{100 * (known['named'] & known['right']).mean():.0f}{of_strangers}" if len(known) else ""


def rows_of(path):
    with path.open(newline="") as file:
        return [row | {"path": path.parent / row["path"]} for row in csv.DictReader(file)]


def galleries_of(protocol):
    folder, folds = DATA / "protocols" / protocol, fold_of(DATA)

    def observe():
        grouped = defaultdict(lambda: ([], []))
        for side, file in enumerate(("enroll.csv", "test.csv")):
            for row in rows_of(folder / file):
                grouped[row.get("gallery", ""), row.get("phrase")][side].append(row)
        return [observed_gallery(folds[PROTOCOLS[protocol] or name], *own) for (name, _), own in grouped.items()]

    return RECIPE.observed_by_experts(protocol, digest_of([folder]), observe)


def observed_gallery(fold, enrolled, probes):
    system, phrase, each = RECIPE.experts[fold], "phrase" in probes[0], RECIPE.job.executor.map
    recordings, sums = defaultdict(list), defaultdict(float)
    for row, (observed, vector) in zip(enrolled, each(partial(heard, system, True), enrolled), strict=True):
        if observed:
            recordings[row["speaker"]].append(observed)
            sums[row["speaker"]] += vector * observed[0].quality.speech_seconds ** 0.5
    observations, vectors = zip(*each(partial(heard, system, False), probes), strict=True)
    cosines = np.array(vectors) @ unit(np.array(list(sums.values()))).T
    templates = {speaker: system.enrol(own, phrase=phrase) for speaker, own in recordings.items()}
    speakers = [row["speaker"] for row in probes]
    return Gallery(fold, templates, list(zip(speakers, observations, strict=True)), cosines)


def heard(system, for_enrolment, row):
    """What the system observes of a recording, or None, and the plain embedding of the model."""
    utterance, observe = analyse(read(row["path"])), system.observe_for_enrolment if for_enrolment else system.observe
    if not utterance.has_speech:
        return None, np.zeros(system.model.spec.size)
    return observe(utterance, phrase="phrase" in row), embedding_of(utterance, system.model)


def decided(system, gallery):
    """The LLRs, of shape (probes, speakers), and the answers. A probe without speech has LLRs of 0, and no name."""
    references, llrs, answers = References(gallery.templates, gallery.templates), [], []
    for speaker, probe in gallery.probes:
        if probe is None:
            llrs.append([0] * len(gallery.templates))
            answers.append((speaker in gallery.templates, False, False, 0, 0))
            continue
        decision = decide(system, probe, references, IDENTIFY_RATE)
        llrs.append([decision.llr[decision.names.index(name)] for name in gallery.templates])
        answers.append(answer(decision, speaker, probe.quality.speech_seconds))
    return np.array(llrs), answers


def ranking(scores, galleries):
    """Top-1 and EER in %, and the scores of targets and of the rest."""
    targets = [own.is_target for own in galleries]
    right = [
        (np.take_along_axis(t, s.argmax(1)[:, None], 1)[:, 0] & s.any(1))[t.any(1)]
        for s, t in zip(scores, targets, strict=True)
    ]
    flat, target = (np.concatenate([own.ravel() for own in arrays]) for arrays in (scores, targets))
    split = flat[target], flat[~target]
    return f"{100 * np.concatenate(right).mean():.1f} / {100 * eer(*split):.1f}", split


def protocol_table(systems):
    rows = []
    for name in PROTOCOLS:
        row, galleries = [f"`{name}`"], galleries_of(name)
        for by_fold in systems.values():
            llrs, answers = zip(*(decided(by_fold[own.fold], own) for own in galleries), strict=True)
            fused, split = ranking(llrs, galleries)
            row += [rates([one for own in answers for one in own]), f"{fused} / {cllr(*split):.2f}"]
        rows.append([*row, ranking([own.cosines for own in galleries], galleries)[0]])
    header = [f"{title}: {what}" for title in systems for what in ("named / strangers named", "top-1 / EER / Cllr")]
    table(["Protocol", *header, "Plain cosine: top-1 / EER"], rows)


def drawn_answers(task):
    """For each system, the answers in a population's drawn galleries, by the column of the table."""
    systems, scored, halves, seed = task
    probes, templates = probes_and_templates(systems[0], halves)
    found = [defaultdict(list) for _ in systems]
    for met, chosen in draws(scored, np.random.default_rng([7, seed])):
        enrolled = {scored.references.speaker[n]: templates[n][1] for n in chosen}
        references, claimed = References(enrolled, enrolled), next(iter(enrolled))
        column = next(name for name, most in SIZES.items() if len(chosen) <= most)
        for row in met:
            speaker, probe = scored.probes.speaker[row], probes[row][1]
            for system, own in zip(systems, found, strict=True):
                decision, seconds = decide(system, probe, references, IDENTIFY_RATE), probe.quality.speech_seconds
                own[column].append(answer(decision, speaker, seconds))
                passes = decision.at(VERIFY_RATE, claimed=True).accepted[decision.names.index(claimed)]
                own["verify (1%)"].append((speaker == claimed, speaker == claimed, passes, 0, seconds))
    return found


def population_tables(systems):
    """Prints the rates in drawn galleries, and returns all the answers to `identify` by the systems' titles."""
    tasks = (
        ([own[trials.fold] for own in systems.values()], trials.scored, RECIPE.halves(trials.population), seed)
        for seed, trials in enumerate(RECIPE.trials)
    )
    found = {title: defaultdict(lambda: defaultdict(list)) for title in systems}
    for trials, by_system in zip(RECIPE.trials, RECIPE.job.executor.map(drawn_answers, tasks), strict=True):
        population = trials.population
        group = GROUPS.get(population.name, "one language")
        group = f"simulated {population.environment.kind}" if population.environment else group
        for title, columns in zip(systems, by_system, strict=True):
            for column, answers in columns.items():
                found[title][group][column] += answers
                found[title]["~all"][column] += answers
    for title, groups in found.items():
        rows = []
        for group, columns in sorted(groups.items()):
            every = [one for size in SIZES for one in columns[size]]
            cells = [
                *(columns[column] for column in (*SIZES, "verify (1%)")),
                [one for one in every if one[-1] > 8],
                every,
            ]
            rows.append([group.replace("~all", "**all**"), *map(rates, cells)])
        table([f"Named / strangers named, {title}", *SIZES, "verify (1%)", "over 8 s", "all"], rows)
    return {
        title: np.array([one for size in SIZES for one in own["~all"][size]], ANSWER) for title, own in found.items()
    }


def enrolment_table(systems):
    """Each 2 s probe of `clean` is offered under each name, with the other speakers in the gallery."""
    rows, (gallery,) = [], galleries_of("clean")
    references = References(gallery.templates, gallery.templates)
    for title, by_fold in systems.items():
        refused = {False: [], True: []}
        for speaker, probe in (own for own in gallery.probes if own[1]):
            decision = decide(by_fold[gallery.fold], probe, references, SLIP_RATE).at(SLIP_RATE, claimed=True)
            for name, llr, least in zip(decision.names, decision.llr, decision.stranger_llr, strict=True):
                refused[name == speaker].append(llr < min(least, 0))
        rows.append([title, *(f"{100 * np.mean(own):.1f}" for own in refused.values())])
    table(["% refused at enrolment", "Other readers", "The reader, from another chapter"], rows)


def draw_reliability(answers, path):
    """As a probability assumes, strangers weigh as much in all as enrolled speakers do."""
    figure = Figure(figsize=(4.6, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], ":", color="#888")
    for title, found in answers.items():
        weights = np.where(found["known"], 1 / found["known"].sum(), 1 / (~found["known"]).sum())
        bins = np.minimum(found["probability"] * 10, 9).astype(int)
        mass, claimed, right = (np.bincount(bins, weights * own) for own in (1, found["probability"], found["right"]))
        axes.plot(claimed / mass, right / mass, "o-", label=title)
        print(f"{title}: of the answers at 90% or more, {100 * right[9] / mass[9]:.1f}% are right")
    axes.set(xlabel="Probability given to the best candidate", ylabel="Share that was right", xlim=(0, 1), ylim=(0, 1))
    axes.legend()
    if path:
        figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--in-sample", action="store_true")
    parser.add_argument("plot", nargs="?")
    args = parser.parse_args()
    trained = [RECIPE.system(FOLDS if args.in_sample else fold) for fold in range(FOLDS)]
    fitted = {title: [System(own, model) for own in trained] for title, model in MODELS.items()}
    protocol_table(fitted)
    enrolment_table(fitted)
    draw_reliability(population_tables(fitted), args.plot)
