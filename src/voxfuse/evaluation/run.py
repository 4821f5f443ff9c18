"""Score a plan with the product's system, through the one decision that identify and verify make."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from voxfuse.augment.conditions import Degradation
from voxfuse.corpus import Entry
from voxfuse.errors import CorpusError, Notice, UsageError, VoxfuseError
from voxfuse.evaluation.cache import CLEAN, Cache, Stimulus, stimuli_of
from voxfuse.evaluation.cosine import cosines
from voxfuse.evaluation.outcome import NOBODY, RATES, Answers, Outcome, lacks_strangers, picked_answers
from voxfuse.evaluation.plan import Plan
from voxfuse.parallel import Executor, Local, Progress, tracked
from voxfuse.pipeline import Observation, References, System, decide
from voxfuse.pipeline.arrays import NamedArrays, to_arrays
from voxfuse.recognizer import Recognizer
from voxfuse.runtime.embedder import Device
from voxfuse.workflows.probe import probes_of
from voxfuse.workflows.setup import SetupLoader

_BY_COSINE = "voxfuse has no calibration for this neural model, so it is scored by the cosine of its embeddings."
_KEPT_REFERENCES = 64  # each keeps how alike its speakers are, which is costly to work out
_log = logging.getLogger("voxfuse")


def run_product(
    plan: Plan,
    cache: Path,
    *,
    expert: str | None = None,
    degradation: Degradation = CLEAN,
    rates: Sequence[float] = RATES,
    model: str | os.PathLike[str] | None = None,
    system: str | os.PathLike[str] | None = None,
    device: Device = "cpu",
    executor: Executor | None = None,
    progress: Progress | None = None,
    notify: Callable[[str], None] = _log.warning,
) -> dict[str, Outcome]:
    """Score and decide every pair of a plan.

    Parameters
    ----------
    plan : Plan
    cache : Path
        The folder for a gallery of the references, never the user's, and for what was heard in the probes.
    expert : str, optional
        The one expert to ask. By default the fusion, and beside it each expert alone.
    degradation : Degradation
        Of the probes.
    rates : sequence of float
        The false accept rates to decide at.
    model, system, device, executor, progress, notify
        As for a `Recognizer`.

    Returns
    -------
    dict of str to Outcome
        By expert, after "fusion". A neural model that the system was not trained for is scored by cosine.
    """
    plan.check_audio()
    setup = SetupLoader(model, system, device, progress, notify).for_new_gallery()
    experts, store, executor = setup.system, Cache(cache), executor or Local()
    recognizer = partial(Recognizer, system=system, device=device, executor=executor, progress=progress)
    uncalibrated = None if experts.model else setup.model
    outcomes = {}
    if not (uncalibrated and expert == "neural"):
        panels = _panels(plan, experts, expert)
        stimuli = stimuli_of(plan, plan.probes, degradation)
        heard = store.arrays(experts.fingerprint, stimuli, partial(_observed, experts, executor, progress))
        enrolled = [(own.identity, own.entry.speaker) for own in stimuli_of(plan, plan.enrol)]
        gallery = store.path((experts.fingerprint, setup.trained, enrolled), ".db")
        with recognizer(gallery, model=setup.reference if experts.model else "none", notify=notify) as voices:
            judge = _Judge(plan, voices, panels, rates, notify)
            for number, arrays in enumerate(tracked(heard, "Scoring", len(plan.probes), progress)):
                if arrays:
                    judge.hear(number, experts.observation_from(arrays))
        outcomes = judge.outcomes
    if uncalibrated and expert in (None, "neural"):
        notify(Notice(_BY_COSINE if expert else f"{_BY_COSINE} It takes no part in the fusion."))
        with recognizer(":memory:", model=setup.reference, notify=lambda _: None) as voices:
            scores = cosines(plan, voices, store, uncalibrated.signature.tolist(), degradation, notify)
        outcomes["neural"] = Outcome(scores, "cosine", picked_answers(plan, scores, rates))
    if any(np.isnan(outcome.scores).all() for outcome in outcomes.values()):
        raise CorpusError("No pair has speech on both sides.", "Check the files.")
    return outcomes


def _panels(plan: Plan, system: System, expert: str | None) -> dict[str, list[str] | None]:
    """The experts that vote in each outcome, where None is all."""
    phrases = any(probe.phrase for probe in plan.probes)
    voters = [name for name, own in system.experts.items() if phrases or not own.needs_phrase]
    if expert and expert not in voters:
        raise UsageError(f"The {expert} expert has no say here.", "It needs its model, or lists with a phrase column.")
    return {expert: [expert]} if expert else {"fusion": None, **{name: [name] for name in voters}}


class _Judge:
    """Enrols a plan's references under their numbers, and fills ``outcomes`` as it hears the probes."""

    def __init__(
        self,
        plan: Plan,
        voices: Recognizer,
        panels: dict[str, list[str] | None],
        rates: Sequence[float],
        notify: Callable[[str], None],
    ) -> None:
        self._plan, self._voices, self._panels = plan, voices, panels
        name_of = {speaker: _name(number) for number, speaker in enumerate(plan.speakers)}
        entries = [replace(entry, speaker=name_of[str(entry.speaker)]) for entry in plan.enrol]
        self._enrol(entries, notify)
        self._present = {info.name for info in voices.speakers.list()}
        self._references = lru_cache(_KEPT_REFERENCES)(self._load_references)
        probe_of = plan.pairs[:, 0]
        self._rows = np.split(np.argsort(probe_of, kind="stable"), np.cumsum(np.bincount(probe_of))[:-1])
        self.outcomes = {
            title: Outcome(np.full(len(probe_of), np.nan), "llr", {rate: self._no_answers() for rate in rates})
            for title in panels
        }

    def hear(self, number: int, observation: Observation) -> None:
        """Decide on one probe's pairs, with every panel and at every rate."""
        plan = self._plan
        name_in = {row: _name(plan.pairs[row, 1]) for row in self._rows[number]}
        if not (enrolled := self._present.intersection(name_in.values())):
            return
        asked = frozenset(enrolled), plan.probes[number].phrase
        references = self._references(*asked)
        rows = [row for row, name in name_in.items() if name in references.candidates]
        others = None
        if lacks_strangers(plan) and references.candidates.keys() - {own := _name(plan.truth[number])}:
            others = self._references(*asked, without=own)
        for title, only in self._panels.items():
            outcome, system = self.outcomes[title], self._voices.system
            decide_among = partial(decide, system, observation, rate=RATES[0], only=only)
            decision, as_stranger = decide_among(references), decide_among(others) if others else None
            place_of = {name: place for place, name in enumerate(decision.names)}
            places = [place_of[name_in[row]] for row in rows]
            outcome.scores[rows] = decision.llr[places]
            for rate, answers in outcome.answers.items():
                answers.verified[rows] = decision.at(rate, claimed=True).accepted[places]
                if answers.identified is not None:
                    answers.identified[number] = int(decision.at(rate).speaker or NOBODY)
                if answers.named_as_stranger is not None and as_stranger:
                    answers.named_as_stranger[number] = bool(as_stranger.at(rate).speaker)

    def _load_references(self, names: frozenset[str], phrase: str | None, without: str = "") -> References:
        """These candidates in their gallery, as it would be if the speaker ``without`` had never enrolled."""
        found = self._voices.references(sorted(names - {without}), phrase=phrase)
        population = {name: template for name, template in found.population.items() if name != without}
        return References(found.candidates, population if self._plan.one_gallery else {})

    def _enrol(self, entries: Sequence[Entry], notify: Callable[[str], None]) -> None:
        for enrolled in self._voices.enroll_many(entries, force=True):
            if enrolled.error:
                notify(f"Not enrolled: {enrolled.error.cause}")

    def _no_answers(self) -> Answers:
        plan = self._plan
        return Answers(
            np.zeros(len(plan.pairs), bool),
            np.full(len(plan.probes), NOBODY) if plan.listed is None else None,
            np.zeros(len(plan.probes), bool) if lacks_strangers(plan) else None,
        )


def _name(reference: int) -> str:
    """A trial list's id need not be a name that a gallery takes, but its number is."""
    return f"{reference:09}"


def _observed(
    system: System, executor: Executor, progress: Progress | None, stimuli: Sequence[Stimulus]
) -> Iterator[NamedArrays]:
    return tracked(executor.map(partial(_observe, system), stimuli), "Listening", len(stimuli), progress)


def _observe(system: System, stimulus: Stimulus) -> NamedArrays:
    try:
        (probe,) = probes_of(system, stimulus.audio(), phrase=bool(stimulus.entry.phrase), one=True)
    except VoxfuseError as error:
        raise stimulus.refusal(error) from error
    return to_arrays(probe.observation)
