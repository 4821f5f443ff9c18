"""Recognise the enrolled among the archive's voices, from voiceprints alone.

A guess is a cache. Whatever changes the enrolled or the archive brings the guesses up to date afterwards, so that
reading the archive never has to.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from voxfuse.backend.rates import IDENTIFY_RATE
from voxfuse.gallery import Gallery, Person
from voxfuse.gallery.names import number_in
from voxfuse.identity.assign import Claim, assign
from voxfuse.identity.cohort import SHORTLIST
from voxfuse.parallel import tracked
from voxfuse.pipeline import Observation, decide
from voxfuse.workflows.matcher import Matcher, rate_for

_VOTING_SAMPLES = 5


class Match(NamedTuple):
    """An enrolled person whom a voiceprint would pass for as a claim, and whether it does among everybody."""

    person: Person
    llr: float
    passes: bool


def recognise(matcher: Matcher, voiceprint: Observation, rate: float, voice: int | None = None) -> Match | None:
    """Who a voiceprint of this ``voice`` is, or is close to.

    Someone who was enrolled from the archive shares its studio or its lines with the strangers in it. For them,
    those strangers join the population, which in a small gallery could not show that.
    """
    if not (decision := matcher.identify(voiceprint, rate)):
        return None
    best = decision.speaker
    if best and any(sample.recording for sample in matcher.gallery.samples.of([best.id], "enrolled")):
        heard = matcher.archived.population().items()
        strangers = {person: own for person, own in heard if person.label and person.id != voice}
        references = replace(decision.references, population={**decision.references.population, **strangers})
        decision = decide(matcher.system, voiceprint, references, rate)
    best, llr = decision.names[0], round(float(decision.llr[0]), 3)
    if number_in(best.speaker):  # an earlier release allowed such a name, under which two would be shown as one
        return None
    is_close = decision.speaker or decision.at(rate, claimed=True).speaker
    return Match(best, llr, decision.speaker is not None) if is_close else None


def are_due(gallery: Gallery) -> bool:
    """Whether anything has changed since the guesses were made."""
    latest = gallery.people.latest("enrolled"), gallery.people.latest("archived")
    return all(latest) and max(latest) > gallery.clock.guessed()


def update(matcher: Matcher) -> None:
    """Guess again for the voices that have changed, and for those near anyone who was enrolled or changed."""
    gallery = matcher.gallery
    while are_due(gallery):
        began, rate = gallery.clock.now(), rate_for(gallery, None, IDENTIFY_RATE)
        voices, maker = _due(matcher), matcher.maker("archived")
        matches = {}
        for voice in tracked(voices, "Naming voices", len(voices), matcher.runner.progress):
            if voiceprints := maker.voiceprints(voice, _VOTING_SAMPLES):
                matches[voice] = _by_vote([recognise(matcher, own, rate, voice) for own in voiceprints], voiceprints)
        with gallery.changing():
            if gallery.clock.now().epoch == began.epoch:  # or else someone that they are about may be gone
                _store(gallery, matches)
                gallery.clock.note_guessed(began.revision)
                return


def _due(matcher: Matcher) -> list[int]:
    """The roots without a name whose guesses may have changed."""
    people, since = matcher.gallery.people, matcher.gallery.clock.guessed()
    heard, due = matcher.archived.count(), set(people.changed_since(since, "archived"))
    enrolled = people.changed_since(since, "enrolled", heard)
    if len(enrolled) * SHORTLIST >= heard:
        due.update(people.changed_since(0, "archived"))
    elif references := matcher.enrolled.of(enrolled):
        for person, template in references.candidates.items():
            due.update(matcher.archived.near(template), people.bearers(person.id))
    return [person.id for person in people.get(due).values() if person.label]


def _by_vote(matches: Sequence[Match | None], voiceprints: Sequence[Observation]) -> Match | None:
    """Whom at least half of a voice's speech is recognised as, so that one odd recording names no others.

    Failing that, the closest match, as one that does not pass.
    """
    seconds, found = [own.quality.speech_seconds for own in voiceprints], [match for match in matches if match]
    votes: dict[Person, float] = defaultdict(float)
    for match, weight in zip(matches, seconds, strict=True):
        if match and match.passes:
            votes[match.person] += weight
    winner = max(votes, key=votes.__getitem__, default=None)
    if winner and 2 * votes[winner] >= sum(seconds):
        return Match(winner, max(match.llr for match in found if match.passes and match.person == winner), True)
    return max(found, key=lambda match: match.llr)._replace(passes=False) if found else None


def _store(gallery: Gallery, matches: dict[int, Match | None]) -> None:
    """Two voices of one recording never get one name. The better match has it, and a merge is suggested."""
    people, pairs = gallery.people, gallery.pairs

    def allows(claim: Claim, granted: Sequence[Claim]) -> bool:
        bearers = [*people.bearers(claim.person), *(other.voice for other in granted)]
        rivals = [bearer for bearer in bearers if gallery.samples.share_a_recording([claim.voice], [bearer])]
        for rival in rivals[:1]:
            pairs.suggest(claim.voice, rival, claim.strength)
        return not rivals and not pairs.are_apart(claim.voice, bearers)

    claims = []
    for voice, match in matches.items():
        people.set_guess(voice, None, None)
        if match and match.passes:
            claims.append(Claim(voice, match.person.id, match.llr))
        elif match:
            pairs.suggest(voice, match.person.id, match.llr)
    for claim in assign(claims, allows).values():
        people.set_guess(*claim)
