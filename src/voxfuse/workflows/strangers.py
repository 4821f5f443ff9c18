"""Make a cohort of people who are not enrolled, such as a family's guests or a call centre's old callers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, product

import numpy as np

from voxfuse.audio import Recording
from voxfuse.backend.rates import IDENTIFY_RATE, VERIFY_RATE
from voxfuse.backend.strangers import MAX_COHORT
from voxfuse.backend.tail import ANCHOR_RATE
from voxfuse.corpus import Entry
from voxfuse.diarization import observe_checked
from voxfuse.errors import TrainingError, VoxfuseError
from voxfuse.frontend import hear
from voxfuse.gallery import Gallery, Person, audio_hash
from voxfuse.gallery.settings import ADAPTATION
from voxfuse.gallery.sources import file_hash
from voxfuse.pipeline import (
    Observation,
    References,
    System,
    Template,
    TrainedSystem,
    decide,
    pack_system,
    unpack_system,
)
from voxfuse.training.train import free_panels
from voxfuse.workflows.matcher import Matcher

MAX_RECORDINGS = 200
"""Of a longer list, so many are taken from all over it."""
_LINKING_RATE, _LINKING_ROUNDS = 0.02, 2  # joining two strangers does less harm than counting one twice


@dataclass(frozen=True)
class StrangerAdaptation:
    """What a gallery learnt from recordings of strangers.

    Attributes
    ----------
    recordings, people : int
        How many recordings were heard, and how many voices of theirs are kept.
    named_before : int
        How many of the recordings got a name without the strangers.
    enrolled : list of str
        Files that get a name even beside the other strangers. They may be of someone enrolled, and are left out.
    """

    recordings: int
    people: int
    named_before: int
    enrolled: list[str]


@dataclass(frozen=True, eq=False)
class _Side:
    entry: Entry
    marks: list[str]
    observations: list[Observation]


@dataclass(frozen=True, eq=False)
class _Stranger:
    sides: list[_Side]
    template: Template


def learn_strangers(matcher: Matcher, entries: Sequence[Entry]) -> tuple[TrainedSystem, list[str], StrangerAdaptation]:
    """The system adapted to the people in these recordings, the marks of their audio, and a report."""
    system = without_strangers(matcher.system)
    matcher.require(None)
    sides = _listened(matcher, system, entries)
    people = _by_person(system, sides)
    enrolled = _enrolled_among(matcher, system, people)
    if not (kept := [person for person in people if person not in enrolled][:MAX_COHORT]):
        raise TrainingError("No recording holds one voice that is not enrolled.", "Give recordings of other people.")
    named_before = sum(bool(_named(matcher, system, side)) for side in sides)
    left_out = [str(side.entry.path) for person in enrolled for side in person.sides]
    report = StrangerAdaptation(len(sides), len(kept), named_before, left_out)
    marks = [mark for person in kept for side in person.sides for mark in side.marks]
    return _adapted(system, kept, matcher.enrolled.population()), marks, report


def forget_stranger(gallery: Gallery, system: System, enrolled: Observation) -> None:
    """While ``changing``, erase any stranger who is the voice just enrolled, and would count against it."""
    if not _strangers_like(system, enrolled) or not (stored := gallery.settings.get(ADAPTATION)):
        return
    current = System(unpack_system(stored), system.model)  # it may have lost strangers since the system was loaded
    if current.fingerprint == system.fingerprint and (same := _strangers_like(current, enrolled)):
        rest = [template for template in current.strangers if template not in same]
        gallery.settings.set_adaptation(pack_system(replace(current.trained, strangers=rest)), gallery.settings.marks())


def _strangers_like(system: System, voice: Observation) -> list[Template]:
    if not (strangers := {template: template for template in system.strangers}):
        return []
    decision = decide(without_strangers(system), voice, References(strangers, strangers), VERIFY_RATE)
    return list(compress(decision.names, decision.accepted))


def without_strangers(system: System) -> System:
    """The system as it is before it is given strangers."""
    return System(replace(system.trained, strangers=()), system.model)


def _listened(matcher: Matcher, system: System, entries: Sequence[Entry]) -> list[_Side]:
    chosen = [entries[n] for n in np.unique(np.linspace(0, len(entries) - 1, MAX_RECORDINGS).astype(int))]
    sides = []
    for found in matcher.runner.map("Listening to the strangers", partial(_sides, system), chosen):
        if isinstance(found, VoxfuseError):
            matcher.runner.notify(f"Left out: {found.worded()}")
        else:
            sides += found
    return sides


def _sides(system: System, entry: Entry) -> list[_Side] | VoxfuseError:
    """Each side of a recording that holds one voice."""
    try:
        recording, sides = Recording(entry.audio), []
        for side in (side for side in hear(recording) if side.utterance.has_speech):
            observed, several = observe_checked(system, side.utterance)
            if not several:
                observations = system.observe_for_enrolment(side.utterance, observed=observed)
                marks = audio_hash(recording.channel(side.channel)), file_hash(entry.clip)
                sides.append(_Side(entry, list(filter(None, marks)), observations))
    except VoxfuseError as error:
        return error
    return sides


def _by_person(system: System, sides: Sequence[_Side]) -> list[_Stranger]:
    """Group recordings by voice, so that a frequent guest counts once. Folder names need not be people's.

    Each is judged beside all the rest, so what they share links nobody. Each link makes that cohort fairer.
    """

    def person(own: list[_Side]) -> _Stranger:
        return _Stranger(own, system.enrol([side.observations for side in own]))

    people = {number: person([side]) for number, side in enumerate(sides)}
    for number in [*people] * _LINKING_ROUNDS:
        others = {key: other.template for key, other in people.items() if key != number}
        if number in people and others:
            probe = people[number].sides[0].observations[0]
            if (same := decide(system, probe, References(others, others), _LINKING_RATE).speaker) is not None:
                people[same] = person(people[same].sides + people.pop(number).sides)
    return list(people.values())


def _enrolled_among(matcher: Matcher, system: System, people: Sequence[_Stranger]) -> list[_Stranger]:
    """Who gets a name even beside the others. Only one can be each speaker: the rest are look-alikes, and stay."""
    among_themselves = _adapted(system, people, {})
    best: dict[Person, tuple[float, _Stranger]] = {}
    for person in people:
        others = [other.template for other in people if other is not person]
        judge = System(replace(among_themselves, strangers=others), system.model)
        for name, llr in filter(None, (_named(matcher, judge, side) for side in person.sides)):
            if name not in best or llr > best[name][0]:
                best[name] = llr, person
    return list(dict.fromkeys(person for _, person in best.values()))


def _named(matcher: Matcher, system: System, side: _Side) -> tuple[Person, float] | None:
    references = matcher.enrolled.for_probe(side.observations[0])
    if references is None:
        return None
    fresh = replace(references)  # what they keep was worked out for another cohort
    decision = decide(system, side.observations[0], fresh, IDENTIFY_RATE)
    return (decision.speaker, decision.llr[0]) if decision.speaker else None


def _adapted(system: System, people: Sequence[_Stranger], enrolled: Mapping[Person, Template]) -> TrainedSystem:
    """Each stranger claims to be each of the others, and each enrolled speaker, and the thresholds follow."""
    calibrations, excess = dict(system.trained.calibrations), defaultdict(list)
    for person in people if len(people) > 1 else []:
        others: dict[object, Template] = {other: other.template for other in people if other is not person}
        others |= enrolled.items()
        references = References(others, others)
        for panel, side in product(free_panels(system), person.sides):
            decision = decide(system, side.observations[0], references, ANCHOR_RATE, only=panel)
            excess[panel].append(decision.llr - decision.at(ANCHOR_RATE, claimed=True).stranger_llr)
    for panel, found in excess.items():
        tail = calibrations[panel].tail.moved(np.concatenate(found), len(people) - 1)
        calibrations[panel] = replace(calibrations[panel], tail=tail)
    return replace(system.trained, calibrations=calibrations, strangers=[person.template for person in people])
