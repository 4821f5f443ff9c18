"""Carry what was known and decided of a recording's voices over to a new analysis of it, by their spans of time."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from voxfuse.audio import Segment
from voxfuse.diarization import FoundVoice, with_clear_spans
from voxfuse.diarization.spans import total_seconds, union, within, without
from voxfuse.identity.assign import Claim, assign

_SLIVER_SECONDS = 0.3  # less than this of a turn is the edge of what was cut out of it
_EDGE_SECONDS, _SAME_EDGES, _TELLING_EDGES = 0.2, 0.75, 4


class Earlier(NamedTuple):
    """A voice of the earlier analysis. ``decided`` is where a user said who it is, or erased it, if they did."""

    channel: int
    turns: list[Segment]
    decided: list[Segment]
    is_erased: bool

    @property
    def spans(self) -> list[Segment]:
        """What it is known by."""
        return self.decided or self.turns


def carry_over(
    found: Sequence[FoundVoice], earlier: Sequence[Earlier], *, may_split: bool
) -> list[tuple[FoundVoice, int | None]]:
    """Fit the new voices to the earlier ones.

    A new voice continues the earlier one whose time it mostly shares. A decided voice that none continues keeps its
    spans, which the new voices give up. So does an erased one, always.

    Parameters
    ----------
    found : sequence of FoundVoice
    earlier : sequence of Earlier
    may_split : bool
        Whether a user has asked for more voices than there were. Only then is a second voice within decided spans
        somebody else.

    Returns
    -------
    list
        In the order in which they first speak: each voice, and the number of the earlier one that it is, or None.
    """
    erased = [number for number, old in enumerate(earlier) if old.is_erased]
    erased_in = [_mostly_in(voice, earlier, erased) for voice in found]
    voices = [_without(voice, earlier, erased) for voice in found]

    def allows(claim: Claim, granted: Sequence[Claim]) -> bool:
        lies_within = 2 * claim.strength > total_seconds(voices[claim.voice].turns)
        return not granted or (bool(earlier[claim.person].decided) and lies_within and not may_split)

    claims = [claim for n, voice in enumerate(voices) for claim in _claims(n, voice, earlier, erased_in[n] is not None)]
    heirs = {voice: claim.person for voice, claim in assign(claims, allows).items()}
    unclaimed = [number for number, old in enumerate(earlier) if old.decided and number not in heirs.values()]
    kept = {number: earlier[number].spans for number in unclaimed}
    fitted = []
    for number, voice in enumerate(voices):
        if number not in heirs and (whose := erased_in[number]) is not None:  # more of a voice that was erased
            kept[whose] = union([*kept[whose], *_without(voice, earlier, set(unclaimed) - {whose}).turns])
        elif (rest := _without(voice, earlier, unclaimed)).turns:
            fitted.append((rest, heirs.get(number)))
    fitted += [(FoundVoice(earlier[number].channel, spans), number) for number, spans in kept.items()]
    fitted.sort(key=lambda pair: pair[0].turns[0])
    return list(zip(with_clear_spans([voice for voice, _ in fitted]), (old for _, old in fitted), strict=True))


def have_the_same_turns(found: Sequence[FoundVoice], earlier: Sequence[Earlier]) -> bool:
    """Whether talk starts, stops and changes hands at the same times in two analyses, as only in one recording."""
    new, old = (np.ravel([turn for voice in voices for turn in voice.turns]) for voices in (found, earlier))
    if min(len(new), len(old)) < _TELLING_EDGES:
        return False
    meet = np.abs(new[:, None] - old) <= _EDGE_SECONDS
    return bool(min(meet.any(0).mean(), meet.any(1).mean()) > _SAME_EDGES)


def _claims(number: int, voice: FoundVoice, earlier: Sequence[Earlier], is_mostly_erased: bool) -> Iterable[Claim]:
    """What is left of a voice that is mostly erased must hold most of another to be that other."""
    for old_number, old in enumerate(earlier):
        old_seconds = total_seconds(old.spans)
        needed = old_seconds if is_mostly_erased else min(old_seconds, total_seconds(voice.turns))
        if not old.is_erased and 2 * (shared := _shared_seconds(voice, old)) > needed:
            yield Claim(number, old_number, shared)


def _mostly_in(voice: FoundVoice, earlier: Sequence[Earlier], among: Sequence[int]) -> int | None:
    """If these earlier voices together have most of a voice's time to themselves, the one that has most of it."""
    if 2 * total_seconds(_without(voice, earlier, among).turns) >= total_seconds(voice.turns):
        return None
    return max(among, key=lambda number: _shared_seconds(voice, earlier[number]))


def _without(voice: FoundVoice, earlier: Sequence[Earlier], taken: Iterable[int]) -> FoundVoice:
    """A voice without the time that some earlier voices had to themselves."""
    chosen, beside = set(taken), [(n, old) for n, old in enumerate(earlier) if old.channel == voice.channel]
    theirs = union(span for number, old in beside if number in chosen for span in old.spans)
    others = union(span for number, old in beside if number not in chosen for span in old.spans)
    left, whole = without(voice.turns, without(theirs, others)), set(voice.turns)
    return replace(voice, turns=[turn for turn in left if turn in whole or turn.seconds >= _SLIVER_SECONDS])


def _shared_seconds(voice: FoundVoice, old: Earlier) -> float:
    return total_seconds(within(voice.turns, old.spans)) if old.channel == voice.channel else 0.0
