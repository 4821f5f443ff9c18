"""Follow a recording into a file with other channels, as when a call is mixed down or its sides are swapped."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from voxfuse.audio import RATE, Audio, Recording, Segment
from voxfuse.diarization import FoundVoice, with_clear_spans
from voxfuse.gallery import Gallery


@dataclass(frozen=True, eq=False)
class Sides:
    """The sides of a file: for each channel, its power in each tenth of a second over its mean power."""

    power: dict[int, np.ndarray]

    @classmethod
    def of(cls, recording: Recording) -> Self:
        """A single side need not be measured."""
        if len(recording.sides) == 1:
            return cls({recording.sides[0]: np.ones(1)})
        power = {side: np.concatenate([*map(_tenths, recording.pieces(side, 60))]) for side in recording.sides}
        return cls({side: own / (own.mean() or 1) for side, own in power.items()})

    def channel_of(self, spans: Sequence[Segment], known: int) -> int:
        """The side that these spans are spoken on. That is the ``known`` one, unless another is clearly livelier."""

        def liveliness(side: int) -> float:
            within_spans = sum(self.power[side][round(10 * start) : round(10 * end)].sum() for start, end in spans)
            return float(within_spans) * (2 if side == known else 1)

        return max(self.power, key=lambda side: (liveliness(side), side == known))


def follow_sides(gallery: Gallery, recording: int, sides: Sides) -> None:
    """Within a transaction, put a recording's samples on the channels that they have in its new file."""
    turns, enrolled = (gallery.samples.in_recordings([recording], kind) for kind in ("archived", "enrolled"))
    voices = [FoundVoice(sides.channel_of(sample.spans, sample.channel), sample.spans) for sample in turns]
    for sample, voice in zip(turns, with_clear_spans(voices), strict=True):
        gallery.samples.place(sample, voice.channel, voice.clear_spans if sample.person else [])
    for sample in enrolled:
        gallery.samples.place(sample, sample.channel and sides.channel_of(sample.spans, sample.channel), [])


def _tenths(audio: Audio) -> np.ndarray:
    return np.add.reduceat(np.r_[audio.samples**2, 0], np.arange(0, max(1, len(audio.samples)), RATE // 10))
