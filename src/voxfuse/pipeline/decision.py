"""The one decision. Every interface, the timeline, live audio, enrolment and the evaluation call ``decide``."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Generic, Self, TypeVar

import numpy as np

from voxfuse.backend.calibration import Calibration, Normalised
from voxfuse.backend.phrase import says_phrase
from voxfuse.backend.quality import quality_terms
from voxfuse.backend.rates import probabilities
from voxfuse.backend.strangers import MAX_COHORT, Likeness, Trials
from voxfuse.errors import ModelError
from voxfuse.pipeline.manifest import Panel
from voxfuse.pipeline.system import System
from voxfuse.pipeline.types import Observation, Template

Key = TypeVar("Key", bound=Hashable)
"""What stands for a person, such as a name. It is passed through, and has no say in any answer."""


@dataclass(frozen=True, eq=False)
class _Prepared:
    """The candidates' templates, then those of the rest of the cohort, and how alike they all are."""

    templates: list[Template]
    quality: np.ndarray
    likeness: Likeness


@dataclass(frozen=True, eq=False)
class References(Generic[Key]):
    """Whom a probe is compared with. Use one for many probes, as it keeps what it works out.

    Parameters
    ----------
    candidates : dict
        The template of everyone who could be named. There must be at least one. Of two that tie, the earlier wins.
    population : dict
        Templates of people from the same gallery or recording, who show what a stranger there would score.
        A candidate who is among them has the same key in both. The cohort takes as many as it has room for, from
        the front, so give them in the order of ``identity.cohort``.
    speakers : int, optional
        Among how many people the false accept rate is shared, if the candidates are a shortlist of them.
    """

    candidates: Mapping[Key, Template]
    population: Mapping[Key, Template] = field(default_factory=dict)
    speakers: int = 0
    _prepared: dict[Calibration, _Prepared] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "speakers", max(self.speakers, len(self.candidates)))


@dataclass(frozen=True, eq=False)
class Decision(Generic[Key]):
    """The evidence on each candidate, best first, and the answer at a false accept rate.

    Attributes
    ----------
    names : list
        The candidates' keys.
    llr : np.ndarray, shape (candidates,)
        The natural log of how much likelier the probe is from each than from a stranger of their population.
    right_phrase : np.ndarray, shape (candidates,)
        False where the words are not the enrolled pass-phrase.
    panel : tuple of str
        The experts that voted.
    """

    names: list[Key]
    llr: np.ndarray
    right_phrase: np.ndarray
    panel: Panel
    references: References[Key]
    speakers: int
    rate: float
    _calibration: Calibration
    _trials: Trials
    _normalised: Normalised

    def at(self, rate: float, *, claimed: bool = False) -> Self:
        """The same evidence at another false accept rate. If ``claimed``, each candidate is judged as by verify."""
        return replace(self, rate=rate, speakers=1 if claimed else self.speakers)

    @cached_property
    def stranger_llr(self) -> np.ndarray:
        """For each candidate, the LLR that strangers exceed at the false accept rate."""
        return self._calibration.tail.threshold(self._normalised.tail_terms, self.speakers, self.rate)

    @property
    def threshold(self) -> np.ndarray:
        """The LLR that each candidate needs. However generous the rate, evidence against someone never names them."""
        return np.maximum(self.stranger_llr, 0)

    @property
    def accepted(self) -> np.ndarray:
        """Whether each candidate passes."""
        return (self.llr >= self.threshold) & self.right_phrase

    @property
    def speaker(self) -> Key | None:
        """The best candidate if they pass, and None for a stranger."""
        return self.names[0] if self.accepted[0] else None

    @property
    def probabilities(self) -> np.ndarray:
        """Each candidate's posterior, where a stranger is as likely beforehand as all the speakers together."""
        return probabilities(self.llr, self.speakers)

    def parts(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The best candidate's LLR, taken apart.

        Returns
        -------
        scores, weights : np.ndarray, shape (streams,)
            Each of the panel's streams adds their product, or abstains with NaN. The scores are in spreads
            above the mean of strangers in general.
        shift : float
            What is added because strangers of this population score higher or lower than that.
        """
        scores, normalised = self._trials.scores[0], self._normalised
        weights = normalised.slopes(self._calibration.fusion)[0]
        return (
            scores,
            weights,
            float(weights @ (normalised.scores * np.exp(normalised.log_spread))[0] - np.nansum(weights * scores)),
        )


def decide(
    system: System, probe: Observation, references: References[Key], rate: float, *, only: Collection[str] | None = None
) -> Decision[Key]:
    """Score a probe against references, and say who it is.

    Parameters
    ----------
    system : System
        The system that made the observation and the templates.
    probe : Observation
    references : References
    rate : float
        The chance that a stranger from the references' population is given any of the names.
    only : collection of str, optional
        The experts that may vote. By default, all.

    Returns
    -------
    Decision

    Examples
    --------
    >>> decide(voices.system, voices.system.observe(utterance), voices.references(["ada", "bob"]), 0.02).speaker
    'ada'
    """
    enrolled = {name for template in references.candidates.values() for name in template.by_expert}
    heard = [name for name in system.experts if name in probe.by_expert and name in enrolled]
    panel = _calibrated(system, [name for name in heard if only is None or name in only])
    calibration, names = system.trained.calibrations[panel], list(references.candidates)
    prepared = _prepared(system, panel, references)
    scores = system.score(probe, prepared.templates, heard)

    terms = quality_terms([probe.quality], prepared.quality)
    trials = calibration.standardiser.trials(np.hstack([scores[n] for n in panel])[None], terms, prepared.likeness)[0]
    llr = Normalised.of(trials, calibration.by_population).llr(calibration.fusion)
    order = np.argsort(-llr[: len(names)], kind="stable")

    right_phrase, snr_db = np.ones(len(order), bool), np.minimum(probe.quality.snr_db, prepared.quality[order, 1])
    for name in heard:
        if system.experts[name].needs_phrase and system.trained.phrase_check is not None:
            right_phrase = says_phrase(system.trained.phrase_check, scores[name][order], snr_db)
    ranked, trials = [names[n] for n in order], trials[order]
    normalised = Normalised.of(trials, calibration.by_population)
    return Decision(
        ranked, llr[order], right_phrase, panel, references, references.speakers, rate, calibration, trials, normalised
    )


def _calibrated(system: System, voters: list[str]) -> Panel:
    """The largest calibrated panel of these experts. One that hears the pass-phrase goes first."""
    panels = [panel for panel in system.trained.calibrations if set(panel) <= set(voters)]
    if not panels:
        raise ModelError(f"The system has no calibration for {' with '.join(voters) or 'this'}.", "Train it again.")
    return max(panels, key=lambda panel: (any(system.experts[name].needs_phrase for name in panel), len(panel)))


def _prepared(system: System, panel: Panel, references: References) -> _Prepared:
    calibration = system.trained.calibrations[panel]
    if calibration not in references._prepared:
        names, population = list(references.candidates), references.population
        if any(system.experts[name].needs_phrase for name in panel):
            strangers = []  # they never said the phrase
        else:
            strangers = system.strangers[: max(MAX_COHORT // 2, MAX_COHORT - len(population))]
        known = dict(islice(population.items(), MAX_COHORT - len(strangers)))
        rest = [template for name, template in known.items() if name not in references.candidates] + strangers
        templates = [references.candidates[name] for name in names] + rest
        cohort = np.array(
            [n for n, name in enumerate(names) if name in known] + [*range(len(names), len(templates))], int
        )
        compared = system.compare(templates, [templates[n] for n in cohort], panel)
        quality = np.array([template.quality for template in templates], np.float32)
        likeness = calibration.standardiser.likeness_of(np.dstack([compared[n] for n in panel]), quality, cohort)
        references._prepared[calibration] = _Prepared(templates, quality, likeness)
    return references._prepared[calibration]
