"""Does "unknown" hold on populations that the system has never heard?

    python benchmarks/held_out.py [--in-sample] [PLOT]

Every figure comes from a system that was trained, projections and calibration alike, without the fold that holds
the tested population; recipes/populations.py says which that is. With --in-sample the shipped calibration judges
the same held-out scores. The first run trains four systems, and takes about 40 minutes of one core.
"""

import argparse
import csv
import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from common import DATA, MODEL, WORK, table
from matplotlib.figure import Figure

from voxfuse import Recognizer
from voxfuse.backend.calibration import Normalised
from voxfuse.backend.phrase import says_phrase
from voxfuse.backend.rates import probabilities
from voxfuse.frontend import analyse, read
from voxfuse.identity.checks import SLIP_RATE
from voxfuse.jobs import Job
from voxfuse.metrics.detection import cllr, eer
from voxfuse.parallel import Local
from voxfuse.pipeline import System
from voxfuse.training.calibrate import trials_in
from voxfuse.training.populations import ObservedHalf
from voxfuse.training.trials import Labels, galleries, scored

sys.path.append(str(Path(__file__).parents[1] / "recipes"))
from populations import FOLDS, fold_of
from shipped_system import Recipe

RECIPE = Recipe(DATA, WORK, Job(Local()))
PANELS = {"with the model": ("supervector", "neural"), "built in": ("supervector",)}
PROTOCOLS = {"clean": "readers", "phone": "readers", "noisy-phone": "readers", "calls": "calls", "languages": None}
PROTOCOLS |= {"one-room": None, "households": "commands", "words": "words", "words-987": "words", "words-2500": "words"}
GROUPS = {"libri": "audiobooks", "readers": "audiobooks", "calls": "real calls", "commands": "commands"}
GROUPS |= {"an4": "one studio", "ocean": "learners and children", "lone words": "lone digits", "words": "pass-phrases"}


@dataclass(frozen=True)
class Answers:
    """For each probe: whether its speaker is enrolled, whether the best candidate is right, and the decision."""

    known: np.ndarray
    right: np.ndarray
    named: np.ndarray
    probability: np.ndarray
    seconds: np.ndarray

    def rates(self, rows=slice(None)):
        known, right, named = self.known[rows], self.right[rows], self.named[rows]
        strangers = f" / {100 * named[~known].mean():.1f}" if (~known).any() else ""
        return f"{100 * (named & right)[known].mean():.0f}{strangers}" if known.any() else ""


def joined(parts):
    return Answers(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def judged(system, voters, gallery, rate=0.02, claimed=False):
    """A gallery's LLRs and answers. A probe without speech has LLRs of 0, and no name."""
    spoken, heard = bool(gallery.references.phrase[0]), ~np.isnan(gallery.probes.quality[:, 0])
    panel = (*voters, "subband") if spoken else voters
    calibration, rows = system.calibrations[panel], np.arange(len(heard))
    normalised = Normalised.of(trials_in(gallery, panel, calibration.standardiser), calibration.by_population)
    llr = np.where(heard[:, None], normalised.llr(calibration.fusion), 0)
    best, size = (np.zeros_like(rows), 1) if claimed else (llr.argmax(1), llr.shape[1])
    named = heard & (
        llr[rows, best] >= calibration.tail.threshold(normalised.tail_terms[rows, best], size, rate).clip(0)
    )
    if spoken:
        snr_db = np.minimum(gallery.probes.quality[:, 1], gallery.references.quality[best, 1])
        named &= says_phrase(system.phrase_check, gallery.scores["subband"][rows, best], snr_db)
    same, chances = gallery.same_speaker, np.array([probabilities(own, llr.shape[1]).max() for own in llr])
    known = same[:, 0] if claimed else same.any(1)
    return llr, Answers(known, heard & same[rows, best], named, chances, gallery.probes.quality[:, 0])


def score_protocols():
    """Each protocol's galleries after their folds, with the model's plain cosine as a further expert."""
    folds, found = fold_of(DATA), defaultdict(list)
    systems = [System(own, RECIPE.model()) for own in RECIPE.experts()]
    for name, population in PROTOCOLS.items():
        enrolled, probes = (rows_of(DATA / "protocols" / name / file) for file in ("enroll.csv", "test.csv"))
        for gallery in sorted({row.get("gallery", "") for row in enrolled}):
            own = ([row for row in rows if row.get("gallery", "") == gallery] for rows in (enrolled, probes))
            fold = folds[population or gallery]
            found[name].append((fold, score_gallery(systems[fold], *own)))
    return found


def rows_of(path):
    with path.open(newline="") as file:
        return [row | {"path": path.parent / row["path"]} for row in csv.DictReader(file)]


def score_gallery(system, enrolled, probes):
    recordings, sums, halves = defaultdict(list), defaultdict(float), []
    with Recognizer(":memory:", model=MODEL) as voices:
        for row in enrolled:
            key, utterance = (row["speaker"], row.get("phrase")), analyse(read(row["path"]))
            if utterance.has_speech:
                recordings[key].append(system.observe_for_enrolment(utterance, phrase=bool(key[1])))
                sums[key] += voices.embed(row["path"]).embedding * utterance.quality.speech_seconds**0.5
        embeddings = [own.embedding for own in voices.embed_many(row["path"] for row in probes)]
    templates = [system.enrol(own, phrase=bool(phrase)) for (_, phrase), own in recordings.items()]
    silent, observations = replace(templates[0], quality=(np.nan,) * 3, by_expert={}), []
    for row in probes:
        utterance = analyse(read(row["path"]))
        observations.append(system.observe(utterance, phrase="phrase" in row) if utterance.has_speech else silent)
    for speaker, phrase in [*recordings, *((row["speaker"], row.get("phrase")) for row in probes)]:
        halves.append(ObservedHalf(speaker, phrase, True, [], []))
    probed = Labels.of(halves, list(enumerate(observations, len(templates))))
    trials = scored(system, observations, probed, templates, Labels.of(halves, list(enumerate(templates))))
    means = np.array([total / np.linalg.norm(total) for total in sums.values()])
    trials.scores["plain"] = np.array([means[:, 0] * np.nan if own is None else means @ own for own in embeddings])[
        ..., None
    ]
    return trials


def by_phrase(gallery):
    for phrase in sorted(set(gallery.references.phrase)):
        yield gallery.part(gallery.probes.phrase == phrase, gallery.references.phrase == phrase)


def protocol_table(systems):
    rows, protocols = [], RECIPE.cached("protocols", score_protocols)
    for name in PROTOCOLS:
        parts = [(fold, part) for fold, gallery in protocols[name] for part in by_phrase(gallery)]
        target, row = np.concatenate([part.same_speaker.ravel() for _, part in parts]), [f"`{name}`"]
        for voters in PANELS.values():
            llrs, answers = zip(*(judged(systems[fold], voters, part) for fold, part in parts), strict=True)
            llr, found = np.concatenate([own.ravel() for own in llrs]), joined(answers)
            top1, split = 100 * found.right[found.known].mean(), (llr[target], llr[~target])
            row += [found.rates(), f"{top1:.1f} / {100 * eer(*split):.1f} / {cllr(*split):.2f}"]
        cosines = [np.nan_to_num(part.scores["plain"][..., 0]) for _, part in parts]
        right = np.concatenate(
            [
                p.same_speaker[np.arange(len(c)), c.argmax(1)] & c.any(1)
                for c, (_, p) in zip(cosines, parts, strict=True)
            ]
        )
        flat = np.concatenate([own.ravel() for own in cosines])
        rows.append([*row, f"{100 * right[found.known].mean():.1f} / {100 * eer(flat[target], flat[~target]):.1f}"])
    header = [f"{title}: {what}" for title in PANELS for what in ("named / strangers named", "top-1 / EER / Cllr")]
    table(["Protocol", *header, "Plain cosine: top-1 / EER"], rows)


def population_table(systems, title, voters):
    """Prints the rates in drawn galleries, and returns the answers in those of 2 to 30."""
    found, rng, languages = defaultdict(lambda: defaultdict(list)), np.random.default_rng(7), "one language"
    for name, environment, fold, population in RECIPE.trials():
        group = found[f"simulated {environment}" if environment else GROUPS.get(name, languages)]
        for gallery in galleries(population, rng):
            size = len(gallery.references.speaker)
            column = "1" if size == 1 else "2 to 4" if size < 5 else "5 to 20" if size <= 20 else "30 to 200"
            group[column].append(judged(systems[fold], voters, gallery)[1])
            group["verify (1%)"].append(judged(systems[fold], voters, gallery, 0.01, claimed=True)[1])
    sizes, rows = ("1", "2 to 4", "5 to 20", "30 to 200"), []
    for group, columns in sorted(found.items()):
        everything = joined([own for size in sizes for own in columns[size]])
        cells = [joined(columns[column]).rates() if columns[column] else "" for column in (*sizes, "verify (1%)")]
        rows.append([group, *cells, everything.rates(everything.seconds > 8)])
    together = {c: [own for columns in found.values() for own in columns[c]] for c in (*sizes, "verify (1%)")}
    everything = joined([own for size in sizes for own in together[size]])
    rows.append(
        ["**all**", *(joined(own).rates() for own in together.values()), everything.rates(everything.seconds > 8)]
    )
    table([f"Named / strangers named, {title}", *sizes, "verify (1%)", "over 8 s"], rows)
    return everything


def enrolment_table(systems):
    """Each 2 s probe of `clean` is offered under each name, with the other speakers in the gallery."""
    rows, ((fold, gallery),) = [], RECIPE.cached("protocols", score_protocols)["clean"]
    gallery = gallery.part(~np.isnan(gallery.probes.quality[:, 0]), np.arange(len(gallery.references.speaker)))
    for title, voters in PANELS.items():
        calibration = systems[fold].calibrations[voters]
        normalised = Normalised.of(trials_in(gallery, voters, calibration.standardiser), calibration.by_population)
        least = np.minimum(calibration.tail.threshold(normalised.tail_terms, 1, SLIP_RATE), 0)
        refused, own = normalised.llr(calibration.fusion) < least, gallery.same_speaker
        rows.append([title, f"{100 * refused[~own].mean():.1f}", f"{100 * refused[own].mean():.1f}"])
    table(["% refused at enrolment", "Other readers", "The reader, from another chapter"], rows)


def draw_reliability(answers, path):
    """As a probability assumes, strangers weigh as much in all as enrolled speakers do."""
    figure = Figure(figsize=(4.6, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], ":", color="#888")
    for title, found in answers.items():
        weights = np.where(found.known, 1 / found.known.sum(), 1 / (~found.known).sum())
        bins = np.minimum(found.probability * 10, 9).astype(int)
        mass, claimed, right = (np.bincount(bins, weights * values) for values in (1, found.probability, found.right))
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
    fitted = [RECIPE.system(FOLDS if args.in_sample else fold) for fold in range(FOLDS)]
    protocol_table(fitted)
    enrolment_table(fitted)
    draw_reliability({title: population_table(fitted, title, voters) for title, voters in PANELS.items()}, args.plot)
