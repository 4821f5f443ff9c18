"""Match several voices with several people."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from voxfuse.audio import Segment
from voxfuse.diarization.spans import total_seconds, union, within

_AT_ONCE_SECONDS = 1.0  # two voices that talk together for longer are two people
_SHARE_OF_BEST_LLR = 0.5  # that a second voice needs for the same name


class Claim(NamedTuple):
    """That a voice is a person, both by their numbers, and how strong the evidence is."""

    voice: int
    person: int
    strength: float


Constraint = Callable[[Claim, Sequence[Claim]], bool]
"""Whether a claim may be granted, given those that have been granted on the same person, the strongest first."""


def one_voice_each(claim: Claim, granted: Sequence[Claim]) -> bool:
    """No two voices are one person."""
    return not granted


def one_person_on_two_microphones(turns: Sequence[Sequence[Segment]]) -> Constraint:
    """A further voice is the same person if its LLR is comparable and the two do not talk at once.

    Otherwise it is a stranger who sounds like them. ``turns`` has those of each voice.
    """

    def allows(claim: Claim, granted: Sequence[Claim]) -> bool:
        talk = union(turn for other in granted for turn in turns[other.voice])
        is_comparable = not granted or claim.strength >= _SHARE_OF_BEST_LLR * granted[0].strength
        return is_comparable and total_seconds(within(turns[claim.voice], talk)) <= _AT_ONCE_SECONDS

    return allows


def assign(
    claims: Iterable[Claim], allows: Constraint = one_voice_each, *, settled: Iterable[Claim] = ()
) -> dict[int, Claim]:
    """Grant the strongest claims first, and at most one for each voice.

    Parameters
    ----------
    claims : iterable of Claim
        Of two that are equally strong, the earlier goes first.
    allows : callable
        The cannot-link constraint.
    settled : iterable of Claim
        The must-link constraint: these are granted beforehand, whatever ``allows`` would say.

    Returns
    -------
    dict
        By voice, its claim that was granted.

    Examples
    --------
    >>> assign([Claim(0, 7, 2.0), Claim(1, 7, 5.0), Claim(0, 8, 1.0)])
    {1: Claim(voice=1, person=7, strength=5.0), 0: Claim(voice=0, person=8, strength=1.0)}
    """
    by_voice, by_person = {claim.voice: claim for claim in settled}, defaultdict(list)
    for claim in by_voice.values():
        by_person[claim.person].append(claim)
    for claim in sorted(claims, key=lambda claim: -claim.strength):
        if claim.voice not in by_voice and allows(claim, by_person[claim.person]):
            by_voice[claim.voice] = claim
            by_person[claim.person].append(claim)
    return by_voice
