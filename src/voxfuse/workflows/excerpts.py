"""Cut a voice's clear speech out of the archived recordings."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from voxfuse.audio import Audio, Clip, Recording, Segment
from voxfuse.gallery import Gallery, Sample, StoredRecording
from voxfuse.gallery.sources import Origin, Source

_MOST_SPANS = 30  # since each is a seek in the file
_LEAST_CLEAR_SHARE = 0.25  # a recording with less than this share of the best one's excerpt adds only doubt


class Excerpt(NamedTuple):
    """Some ``spans`` of an archived sample, in the order in which they are spoken, and the file that they are in."""

    sample: Sample
    recording: StoredRecording
    file: Clip
    spans: list[Segment]

    @property
    def origin(self) -> Origin:
        """Where it is cut from."""
        return Origin(Source.at(self.recording.location), self.sample.channel, self.spans)

    def audio(self) -> Audio:
        """The spans end to end."""
        file, channel = self.file, self.sample.channel
        clips = (Clip(file.source, start, end, channel, file.format, name=file.name) for start, end in self.spans)
        parts = [Recording(clip).channel(channel) for clip in clips]
        return Audio(np.concatenate([part.samples for part in parts]), parts[0].rate)


def excerpt_of(gallery: Gallery, sample: Sample, seconds: float) -> Excerpt | None:
    """Up to so many seconds of a sample's longest clear spans. None if its audio is gone."""
    recording = gallery.recordings.get(sample.recording)
    if not recording or not (file := gallery.recordings.audio(recording)):
        return None
    spans = []
    for start, end in sample.clear_spans[:_MOST_SPANS]:
        if seconds > 0.01:
            spans.append(Segment(start, min(end, start + seconds)))
        seconds -= end - start
    return Excerpt(sample, recording, file, sorted(spans))


def clearest(gallery: Gallery, samples: Sequence[Sample], count: int, seconds: float) -> Iterator[Excerpt]:
    """An excerpt from each of the first ``count`` of these samples' recordings whose audio is still there."""
    used: set[int | None] = set()
    least = 0.01
    for sample in samples:
        if len(used) == count or sample.speech_seconds < least:
            return
        if sample.recording not in used and (excerpt := excerpt_of(gallery, sample, seconds)):
            used.add(sample.recording)
            least = max(least, _LEAST_CLEAR_SHARE * min(seconds, sample.speech_seconds))
            yield excerpt
