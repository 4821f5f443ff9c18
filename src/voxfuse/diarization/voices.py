"""What diarization finds: voices with their turns, and no names."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

from voxfuse.audio import Segment
from voxfuse.corpus import Turn
from voxfuse.diarization.pooling import clear_spans
from voxfuse.diarization.turns import Timeline
from voxfuse.pipeline import Observation


@dataclass(frozen=True, eq=False)
class FoundVoice:
    """One voice of a recording.

    Attributes
    ----------
    channel : int
        The channel that it is on, counted from 1.
    turns : list of Segment
        In order, in seconds of the source.
    clear_spans : list of Segment
        Where it speaks alone, longest first.
    observation : Observation or None
        Of those spans. None if they hold too little speech, or have not been observed.
    """

    channel: int
    turns: list[Segment]
    clear_spans: list[Segment] = field(default_factory=list)
    observation: Observation | None = None


class Label(NamedTuple):
    """What a voice is called, whether that is an enrolled name, and the LLR for it."""

    speaker: str
    known: bool = False
    llr: float | None = None


@dataclass(frozen=True, eq=False)
class Diarization:
    """Who spoke when, without names.

    Attributes
    ----------
    file : str
        What results call the recording.
    seconds : float
        Where it ends.
    voices : list of FoundVoice
        In the order in which they first speak. Their turns may overlap.
    notices : list of str
    """

    file: str
    seconds: float
    voices: list[FoundVoice]
    notices: list[str]

    def timeline(self, labels: Sequence[Label]) -> Timeline:
        """The turns under a label for each voice. Voices with one label are one speaker."""
        turns, llrs = [], defaultdict[str, list[float]](list)
        for voice, label in zip(self.voices, labels, strict=True):
            turns += [Turn(start, end, label.speaker, voice.channel) for start, end in voice.turns]
            if label.known:
                llrs[label.speaker] += [] if label.llr is None else [label.llr]
        known = {name: max(own, default=None) for name, own in llrs.items()}
        return Timeline.of(self.file, self.seconds, turns, known, self.notices)


def with_clear_spans(voices: Sequence[FoundVoice]) -> list[FoundVoice]:
    """The voices of one recording, each with the spans in which no other is heard on its channel."""
    clear: dict[FoundVoice, list[Segment]] = {}
    for channel in {voice.channel for voice in voices}:
        together = [voice for voice in voices if voice.channel == channel]
        clear |= zip(together, clear_spans([voice.turns for voice in together]), strict=True)
    return [replace(voice, clear_spans=sorted(clear[voice], key=lambda span: -span.seconds)) for voice in voices]


def stranger_labels(taken: Callable[[str], bool]) -> Iterator[Label]:
    """``unknown-1``, ``unknown-2`` and so on without end, passing over labels that are ``taken``."""
    return (Label(label) for number in count(1) if not taken(label := f"unknown-{number}"))
