"""How the shipped system's corpora fall into populations. The held-out benchmark uses the same ones."""

import csv
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from voxfuse.augment.environments import Environment
from voxfuse.corpus import Entry, read_corpus
from voxfuse.training.populations import Population

FOLDS = 3
TRAINING_WORDS = ("three", "five", "zero")
_KINDS = ("room", "line", "room", "studio", "line")
_LARGE = {"libri": 200, "call": 100}
UNHEARD_LANGUAGES = ("dv", "fi", "hi", "hu", "kab", "lg", "lv", "rm-sursilv", "ro", "ta", "vi")


def populations(data: Path) -> list[Population]:
    """All that the calibration learns from. The background's calls are left out, as two can be one person."""
    recorded = background_populations(data) + calibration_populations(data)
    heard_elsewhere = [own for number, population in enumerate(recorded) for own in simulated(population, number)]
    return [own for own in recorded + heard_elsewhere if own.name != "call"]


def fold_of(data: Path) -> dict[str, int]:
    """By population. The largest are dealt first, and readers and callers go with the background that is like them."""
    ranked = sorted(background_populations(data), key=lambda own: -len({entry.speaker for entry in own.entries}))
    folds = {own.name: number % FOLDS for number, own in enumerate(ranked)}
    return folds | {"readers": folds["libri"], "calls": folds["call"], "words": 2, "lone words": 2}


def language_of(data: Path) -> dict[str, str]:
    """By volunteer."""
    with (data / "corpora/volunteers/manifest.csv").open(newline="") as file:
        return {row["speaker"]: row["language"] for row in csv.DictReader(file)}


def unheard_speakers(data: Path) -> set[str]:
    """Whom the distilled network is not trained on: eleven languages, the commands, and every second learner."""
    learners = sorted({e.speaker for e in read_corpus(data / "corpora/background") if e.speaker.startswith("ocean-")})
    volunteers = {speaker for speaker, language in language_of(data).items() if language in UNHEARD_LANGUAGES}
    return {*learners[::2], *volunteers, *(entry.speaker for entry in read_corpus(data / "corpora/commands"))}


def background_populations(data: Path) -> list[Population]:
    """Audiobooks, learners (children among them), a studio, a telephone service, commands, and thirty languages."""
    grouped = defaultdict(list)
    for entry in read_corpus(data / "corpora/background"):
        grouped[entry.speaker.split("-")[0]].append(entry)
    found = [
        Population(name, own, enrolled=_LARGE.get(name, 40), recordings=3, augmented=1) for name, own in grouped.items()
    ]
    found.append(Population("commands", read_corpus(data / "corpora/commands"), augmented=0))
    languages = language_of(data)
    grouped = defaultdict(list)
    for entry in read_corpus(data / "corpora/volunteers"):
        grouped[languages[entry.speaker]].append(entry)
    return found + [Population(name, own, enrolled=12, recordings=4, augmented=1) for name, own in grouped.items()]


def calibration_populations(data: Path) -> list[Population]:
    """Readers and callers on several occasions, and digits: as pass-phrases, and as free speech."""
    readers, calls, words = (read_corpus(data / "corpora" / name) for name in ("readers", "calls", "words"))
    lone = [replace(entry, phrase=None) for entry in words if entry.path.stem[-2:] <= "02"]
    return [
        Population("readers", readers, recordings=10),
        Population("calls", calls, recordings=10),
        Population("words", words),
        Population("lone words", lone, augmented=1),
    ]


def simulated(population: Population, number: int) -> list[Population]:
    """The same people in a simulated room, studio or line. Large populations are heard in several."""
    speakers = len({entry.speaker for entry in population.entries})
    if speakers < 20 or population.entries[0].phrase or population.name in ("call", "calls", "lone words"):
        return []
    count = 5 if population.name == "readers" else 3 if speakers >= 100 or population.name == "an4" else 1
    environments = [Environment(_KINDS[(number + n) % len(_KINDS)], 10 * number + n) for n in range(count)]
    small = {"enrolled": 16 if population.name == "readers" else 10, "probed": 40, "augmented": 0}
    recordings = 6 if population.name == "commands" else 3
    return [
        replace(population, environment=environment, recordings=recordings, **small) for environment in environments
    ]


def takes(data: Path) -> list[Entry]:
    """What the pass-phrase expert trains on."""
    return [entry for entry in read_corpus(data / "corpora/words") if entry.phrase in TRAINING_WORDS]
