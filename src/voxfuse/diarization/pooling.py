"""Gather the speech in which a voice is alone, to name it or to enrol it."""

from collections.abc import Sequence

from voxfuse.audio import Recording, Segment
from voxfuse.diarization.spans import total_seconds, union, within, without
from voxfuse.diarization.turns import Timeline
from voxfuse.errors import EnrolmentError
from voxfuse.frontend import Utterance
from voxfuse.frontend.sides import PIECE_SECONDS, Excerpts
from voxfuse.frontend.vad import find_speech

_MARGIN_SECONDS = 0.25  # beside another voice's turn, which may hold some of that voice
_POOLED_SECONDS = 30.0


def clear_spans(voices: Sequence[Sequence[Segment]]) -> list[list[Segment]]:
    """For the turns of each voice on one channel, the parts that no other voice is in or next to."""
    widened = [union((start - _MARGIN_SECONDS, end + _MARGIN_SECONDS) for start, end in own) for own in voices]
    shared, reached = [], -float("inf")
    for start, end in sorted(span for own in widened for span in own):
        if start < reached:
            shared.append((start, min(end, reached)))
        reached = max(reached, end)
    mixed = union(shared)
    return [[Segment(round(start, 2), round(end, 2)) for start, end in without(own, mixed)] for own in voices]


def pooled(recording: Recording, channel: int, voices: Sequence[Sequence[Segment]]) -> list[Utterance]:
    """An even sample of the speech within each voice's spans, which are in order and in seconds of the source."""
    pools = [Excerpts(_POOLED_SECONDS) for _ in voices]
    for number, piece in enumerate(recording.pieces(channel, PIECE_SECONDS)):
        if piece.samples.any():
            at = recording.start + number * PIECE_SECONDS
            speech = [Segment(at + start, at + end) for start, end in find_speech(piece)]
            for pool, spans in zip(pools, voices, strict=True):
                pool.add(piece.joined(Segment(start - at, end - at) for start, end in within(speech, spans)))
    return [pool.utterance() for pool in pools]


def clear_speech(timeline: Timeline, voice: str) -> tuple[int, list[Segment]]:
    """The channel on which a speaker of a timeline says most alone, and those spans."""
    timeline.require(voice)
    by_channel = {}
    for channel in sorted({turn.channel for turn in timeline.turns if turn.speaker == voice}):
        turns = [turn for turn in timeline.turns if turn.channel == channel]
        own = union((turn.start, turn.end) for turn in turns if turn.speaker == voice)
        others = union((turn.start, turn.end) for turn in turns if turn.speaker != voice)
        by_channel[channel] = clear_spans([own, others])[0]
    channel, spans = max(by_channel.items(), key=lambda item: total_seconds(item[1]))
    if not spans:
        step = "Enrol them from another recording."
        raise EnrolmentError(f"{voice} never speaks alone in {timeline.file}.", step, code="no_speech")
    return channel, spans
