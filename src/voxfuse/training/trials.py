"""A population's trials: every probe against every template, and the galleries that are drawn from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from voxfuse.backend.tail import LARGEST_GALLERY
from voxfuse.experts.subband import MIN_TAKES
from voxfuse.pipeline import Observation, System, Template
from voxfuse.pipeline.manifest import Panel
from voxfuse.training.populations import ObservedHalf

_SIZES = (1, 1, 1, 1, 2, 2, 3, 3, 4, 5, 6, 8, 12, 20, 30, 60, LARGEST_GALLERY)
_STRANGERS, _KNOWN = 24, 8  # probes that meet each gallery

Numbered = list[tuple[int, Any]]
"""Observations or templates, each after the number of its half."""


@dataclass(frozen=True, eq=False)
class Labels:
    """One side of a population's trials. Each array has a row for each probe, or for each template.

    Parameters
    ----------
    speaker, phrase : np.ndarray of str
        The phrase is empty for free speech.
    half : np.ndarray of int
        A probe is never compared with a template of its own half.
    other_session : np.ndarray of bool
        Whether the speaker's other half was recorded on another occasion.
    quality : np.ndarray, shape (rows, 3)
    """

    speaker: np.ndarray
    phrase: np.ndarray
    half: np.ndarray
    other_session: np.ndarray
    quality: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Labels":
        return Labels(*(array[rows] for array in vars(self).values()))

    @classmethod
    def of(cls, halves: Sequence[ObservedHalf], items: Numbered) -> Self:
        """The labels of observations or templates."""
        rows = [
            (halves[n].speaker, halves[n].phrase or "", n, halves[n].other_session, own.quality) for n, own in items
        ]
        return cls(*map(np.array, zip(*rows, strict=True)))


@dataclass(frozen=True, eq=False)
class Scored:
    """A population's trials.

    Parameters
    ----------
    probes, references : Labels
    scores : dict
        By expert, shape (probes, references, streams).
    likeness : dict
        By expert, shape (references, references, streams).
    """

    probes: Labels
    references: Labels
    scores: dict[str, np.ndarray]
    likeness: dict[str, np.ndarray]

    @property
    def same_speaker(self) -> np.ndarray:
        """Shape (probes, references)."""
        return self.probes.speaker[:, None] == self.references.speaker

    @property
    def is_target(self) -> np.ndarray:
        """Which trials are of one speaker in different halves, and of the same words if any."""
        same_phrase = self.probes.phrase[:, None] == self.references.phrase
        return self.same_speaker & same_phrase & (self.probes.half[:, None] != self.references.half)

    def of(self, panel: Panel) -> tuple[np.ndarray, np.ndarray]:
        """The scores and the likeness of a panel's streams."""
        return np.dstack([self.scores[name] for name in panel]), np.dstack([self.likeness[name] for name in panel])

    def part(self, probes: np.ndarray, references: np.ndarray) -> "Scored":
        """Just some of the probes and references."""
        scores = {name: own[np.ix_(probes, references)] for name, own in self.scores.items()}
        likeness = {name: own[np.ix_(references, references)] for name, own in self.likeness.items()}
        return Scored(self.probes[probes], self.references[references], scores, likeness)

    def with_phrases(self, wanted: bool) -> "Scored":
        """Just the takes of pass-phrases, or just the free speech."""
        return self.part((self.probes.phrase != "") == wanted, (self.references.phrase != "") == wanted)

    def relabelled(self, expert: str) -> "Scored":
        """With one label for two that are plainly one person, as when a volunteer has opened two accounts.

        Two labels are joined if they score higher than nine in ten trials of one speaker do, and a quarter
        higher than the typical one. Left apart, they would raise every threshold.
        """
        scores, target = self.scores[expert][..., 0], self.is_target
        if not target.any():
            return self
        limit = max(np.nanquantile(scores[target], 0.9), 1.25 * np.nanmedian(scores[target]))
        probes, references = self.probes.speaker.copy(), self.references.speaker.copy()
        for probe, reference in zip(*np.nonzero((scores > limit) & ~self.same_speaker), strict=True):
            old, new = probes[probe], references[reference]
            probes[probes == old], references[references == old] = new, new
        return replace(
            self, probes=replace(self.probes, speaker=probes), references=replace(self.references, speaker=references)
        )


def probes_and_templates(system: System, halves: Sequence[ObservedHalf]) -> tuple[Numbered, Numbered]:
    """The two sides of a population's trials. Each half is enrolled from all its recordings, and from the fewest."""
    templates: Numbered = []
    for n, half in enumerate(halves):
        for count in sorted({len(half.enrolled), min(len(half.enrolled), MIN_TAKES if half.phrase else 1)} - {0}):
            templates.append((n, system.enrol(half.enrolled[:count], phrase=bool(half.phrase))))
    return [(n, probe) for n, half in enumerate(halves) for probe in half.probes], templates


def score_population(system: System, halves: Sequence[ObservedHalf]) -> Scored | None:
    """Every probe against every template. None if there is no speech."""
    probes, templates = probes_and_templates(system, halves)
    if not (templates and probes):
        return None
    enrolled, probed = Labels.of(halves, templates), Labels.of(halves, probes)
    return scored(system, [own for _, own in probes], probed, [own for _, own in templates], enrolled)


def scored(
    system: System, probes: Sequence[Observation], probed: Labels, templates: Sequence[Template], enrolled: Labels
) -> Scored:
    """Score each probe against the templates of its own words, and against its own speaker's other phrases."""
    shape = len(probes), len(templates)
    scores = {name: np.full((*shape, len(own.streams)), np.nan, np.float32) for name, own in system.experts.items()}
    for row, probe in enumerate(probes):
        places = np.flatnonzero((enrolled.phrase == probed.phrase[row]) | (enrolled.speaker == probed.speaker[row]))
        for name, own in system.score(probe, [templates[n] for n in places.tolist()]).items():
            scores[name][row, places] = own
    return Scored(probed, enrolled, scores, system.compare(templates, templates))


def galleries(population: Scored, rng: np.random.Generator, least: int = 0) -> Iterator[Scored]:
    """The trials of each gallery that ``draws`` gives."""
    return (population.part(*drawn) for drawn in draws(population, rng, least))


def draws(population: Scored, rng: np.random.Generator, least: int = 0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Draw galleries of 1 to 200 speakers: the rows of the probes, most of them strangers, and those of the templates.

    A speaker gets any one of their templates, so one may be far better enrolled than the rest. Larger
    populations give more galleries, but not in proportion, and each gives at ``least`` so many.
    """
    probes, references = population.probes, population.references
    for _ in range(max(least, round(len(probes.speaker) ** 0.75))):
        phrase = rng.choice(references.phrase)
        shuffled = rng.permutation(np.flatnonzero(references.phrase == phrase))
        one_each = rng.permutation(shuffled[np.unique(references.speaker[shuffled], return_index=True)[1]])
        size = int(rng.choice(_SIZES))
        while size > max(1, min(len(one_each), len(set(probes.speaker)) - 2)):
            size //= 2
        chosen = one_each[:size]
        known, usable = np.isin(probes.speaker, references.speaker[chosen]), probes.phrase == phrase
        usable &= ~np.isin(probes.half, references.half[chosen])
        strangers, enrolled = (rng.permutation(np.flatnonzero(usable & (known == side))) for side in (False, True))
        if len(met := np.r_[strangers[:_STRANGERS], enrolled[:_KNOWN]]):
            yield met, chosen
