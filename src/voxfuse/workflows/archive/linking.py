"""Decide which of the archive's people the new voices of a recording are."""

from collections.abc import Sequence, Set
from itertools import islice
from typing import NamedTuple

from voxfuse.gallery import Gallery, Person
from voxfuse.identity.assign import Claim, assign
from voxfuse.pipeline import Decision, Observation, References, decide
from voxfuse.workflows.archive.analysis import Analysis
from voxfuse.workflows.archive.guesses import Match, recognise
from voxfuse.workflows.matcher import Matcher

_SUGGESTIONS = 2


class Link(NamedTuple):
    """Whose a voice is, or None for someone new or erased, and the LLRs of others that it may be."""

    person: int | None = None
    maybe: Sequence[tuple[int, float]] = ()


def link(matcher: Matcher, analysis: Analysis, rate: float) -> list[Link]:
    """Link each voice of a recording. In case of doubt it is someone new, and no two become one person.

    Parameters
    ----------
    matcher : Matcher
    analysis : Analysis
        A voice that continues an earlier one stays whose it was.
    rate : float
        The chance that any of those who are new to the archive gets an old voice's label. They share it, since a wrong
        link also spoils the template by which later recordings are linked.
    """
    earlier, voiceprints = analysis.continued, [voice.observation for voice in analysis.voices]
    gallery = matcher.gallery
    probes = {voice: own for voice, own in enumerate(voiceprints) if own and not earlier[voice]}
    passed, resembled, claims = dict[int, dict[int, float]](), dict[int, dict[int, float]](), []
    settled = [Claim(voice, old.root, 0) for voice, old in enumerate(earlier) if old and old.root]
    taken = {claim.person for claim in settled}  # their templates may hold this very speech, from the earlier analysis
    for voice, probe in probes.items():
        if references := _without(matcher.archived.for_probe(probe), taken):
            decision = decide(matcher.system, probe, references, rate / len(probes))
            passed[voice], resembled[voice] = passing(decision), passing(decision.at(rate, claimed=True))
        best = next(iter(passed.get(voice, {}).items()), None)
        if claimed := _claimed(gallery, best, recognise(matcher, probe, rate)):
            claims.append(Claim(voice, *claimed))
    roots = {voice: claim.person for voice, claim in assign(claims, settled=settled).items()}

    def others(voice: int) -> dict[int, float]:
        if voice not in roots:
            return resembled.get(voice, {})
        return {  # two who have talked with each other are two people
            other: llr
            for other, llr in passed.get(voice, {}).items()
            if other not in roots.values() and not gallery.samples.share_a_recording([roots[voice]], [other])
        }

    people = {voice: old.person for voice, old in enumerate(earlier) if old}
    people |= {voice: _closest_voice(matcher, roots[voice], probes[voice]) for voice in probes if voice in roots}
    return [Link(people.get(voice), [*islice(others(voice).items(), _SUGGESTIONS)]) for voice in range(len(earlier))]


def passing(decision: Decision[Person]) -> dict[int, float]:
    """The LLR of each candidate that passes, by id and best first."""
    rows = zip(decision.names, decision.llr.round(3).tolist(), decision.accepted, strict=True)
    return {person.id: llr for person, llr, accepted in rows if accepted}


def _closest_voice(matcher: Matcher, root: int, probe: Observation) -> int | None:
    """Of the voices that were merged into a root, the one that new turns stay with if a merge is undone."""
    clearest = {sample.person: sample for sample in reversed(matcher.gallery.samples.of([root], "archived"))}
    cache, system = matcher.maker("archived").cache, matcher.system

    def closeness(person: int | None) -> float:
        arrays = cache.observations(clearest[person].id) if len(clearest) > 1 else None
        return float(system.embedding(probe) @ system.embedding(system.observations_from(arrays)[0])) if arrays else -1

    return max(clearest, key=closeness, default=None)


def _without(references: References[Person] | None, people: Set[int]) -> References[Person] | None:
    if references is None or not people:
        return references
    candidates, population = (
        {person: own[person] for person in own if person.id not in people}
        for own in (references.candidates, references.population)
    )
    return References(candidates, population, references.speakers) if candidates else None


def _claimed(gallery: Gallery, best: tuple[int, float] | None, match: Match | None) -> tuple[int, float] | None:
    """The one root that a voice may join, and the LLR: the ``best`` in the archive, or that of its enrolled match."""
    if match is None or not match.passes:
        return best
    bearers = gallery.people.bearers(match.person.id)
    has_name = best is not None and any(person.name for person in gallery.people.shown([best[0]]).values())
    if best and (best[0] in bearers or gallery.pairs.are_apart(best[0], bearers) or (has_name and best[1] > match.llr)):
        return best
    if voices := gallery.people.voices(bearers):
        return voices[0].root, match.llr
    return None if has_name else best
