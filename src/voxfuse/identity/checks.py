"""What a recording must pass to be enrolled: each check by itself, and then that it is the voice of its name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from voxfuse.audio import RATE, Audio
from voxfuse.backend.rates import VERIFY_RATE
from voxfuse.diarization import observe_checked
from voxfuse.errors import EnrolmentError
from voxfuse.experts.subband import MAX_SECONDS
from voxfuse.frontend import Utterance
from voxfuse.frontend.utterance import as_speech
from voxfuse.pipeline import Observation, References, System, Template, decide

SHORT_SECONDS = 3.0
CLEARLY_RATE = 0.001
"""The false accept rate at which a voice is said to be somebody's who is enrolled already."""
SLIP_RATE = 0.05
"""The share of other people's recordings that may pass the check."""
_ANCHORS = 12
_POOLED_SECONDS = 30.0


@dataclass(frozen=True, eq=False)
class Take:
    """The speech in a ``file`` that is to be enrolled, perhaps as a take of a pass-phrase."""

    system: System
    file: str
    utterance: Utterance
    is_phrase: bool
    is_forced: bool

    @cached_property
    def observed(self) -> tuple[Observation, bool]:
        """Its observation, and whether it holds several voices."""
        return observe_checked(self.system, self.utterance, phrase=self.is_phrase)


def _has_speech(take: Take) -> None:
    if not take.utterance.has_speech:
        step = "Record some seconds of talk, close to the microphone."
        raise EnrolmentError(f"{take.file} holds no speech.", step, code="no_speech")


def _is_short_if_a_phrase(take: Take) -> None:
    if take.is_phrase and take.utterance.quality.speech_seconds > MAX_SECONDS:
        raise EnrolmentError(f"{take.file} is too long for a pass-phrase.", f"Keep a take under {MAX_SECONDS:g} s.")


def _has_one_voice(take: Take) -> None:
    if take.observed[1] and not take.is_forced:
        step = "Enrol one of them from its timeline, or force it."
        raise EnrolmentError(f"{take.file} holds several voices.", step, code="several_voices")


CHECKS: list[Callable[[Take], None]] = [_has_speech, _is_short_if_a_phrase, _has_one_voice]
"""Each raises an ``EnrolmentError`` to refuse a recording. They run in this order."""


@dataclass(frozen=True, eq=False)
class Offered:
    """A recording that is to be enrolled: its observations, and its ``speech`` if that is short."""

    hash: str
    observations: list[Observation]
    speech: Audio | None


def other_voices(
    system: System, offered: Sequence[Offered], enrolled: Template | None, population: Mapping[Any, Template]
) -> list[Offered]:
    """Find the recordings that are more likely someone else's than this speaker's.

    One is refused if the evidence is against it, and it scores as 19 strangers in 20 do. The chance of a slip is
    shared among the recordings, so one of many needs more evidence against it than one alone. Short ones give
    little each, and are judged together too.

    Parameters
    ----------
    system : System
    offered : sequence of Offered
    enrolled : Template or None
        The speaker as enrolled. For a new speaker, the voice of most of the recordings stands in.
    population : dict
        Other speakers of the gallery.

    Returns
    -------
    list of Offered
        All of them, if the speaker is new and no voice has the majority.
    """

    def against(template: Template, observations: Sequence[Observation]) -> list[bool]:
        references = References({"": template}, population)
        decisions = [decide(system, own, references, SLIP_RATE) for own in observations]
        return [own.llr[0] < min(own.stranger_llr[0], 0) - np.log(len(observations)) for own in decisions]

    own = [item.observations[0] for item in offered]
    if enrolled is None:
        if len(offered) < 2 or len(majority := _majority(system, offered, population)) == len(offered):
            return []
        unlike = against(system.enrol([item.observations for item in majority]), own)
        refused = [item for item, other in zip(offered, unlike, strict=True) if other and item not in majority]
        return list(offered) if 2 * len(refused) >= len(offered) else refused
    refused = [item for item, other in zip(offered, against(enrolled, own), strict=True) if other]
    short = [item for item in offered if item.speech and item not in refused]
    if len(short) > 1 and against(enrolled, [system.observe(as_speech(_joined(short)))])[0]:
        refused += short
    return refused


def _majority(system: System, offered: Sequence[Offered], population: Mapping[Any, Template]) -> list[Offered]:
    """The recordings that agree with the one that most agree with, whatever their order."""
    anchors = sorted(offered, key=lambda item: item.hash)[:_ANCHORS]
    references = References({item.hash: system.enrol([item.observations]) for item in anchors}, population)
    agreeing: dict[str, list[Offered]] = {name: [] for name in references.candidates}
    for item in offered:
        decision = decide(system, item.observations[0], references, VERIFY_RATE)
        for name, llr in zip(decision.names, decision.llr, strict=True):
            if llr > 0 or name == item.hash:
                agreeing[name].append(item)
    return max(agreeing.values(), key=len)


def _joined(offered: Sequence[Offered]) -> Audio:
    parts = [item.speech.samples for item in sorted(offered, key=lambda item: item.hash) if item.speech]
    return Audio(np.concatenate(parts), RATE).cut(0, _POOLED_SECONDS)
