"""Listen to one file for the archive. This touches no gallery, so it may run on another machine."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from voxfuse.audio import Clip, Recording, Segment
from voxfuse.audio.sound import SLACK_SECONDS, Sound
from voxfuse.diarization import Diarization, FoundVoice, Segmenter, diarize, observed
from voxfuse.diarization.spans import union, within
from voxfuse.errors import AudioError, UsageError, VoxfuseError
from voxfuse.gallery import Sample
from voxfuse.identity.carry import Earlier, carry_over
from voxfuse.parallel import Executor, Progress
from voxfuse.pipeline import System
from voxfuse.workflows.archive.sides import Sides


class Request(NamedTuple):
    """A file to listen to. If it is an archived recording, these are the samples that it has."""

    clip: Clip
    samples: Sequence[Sample] | None = None


class Continuation(NamedTuple):
    """Whose a voice was before, or None if it was erased, and where a user said so."""

    person: int | None
    root: int | None
    decided: list[Segment]


@dataclass(frozen=True, eq=False)
class Analysis:
    """A file's sound, and either its sides or else who speaks in it when and what each of those voices was before."""

    sound: Sound
    sides: Sides | None
    found: Diarization | None = None
    continued: list[Continuation | None] = field(default_factory=list)

    @property
    def voices(self) -> list[FoundVoice]:
        """Those that were found."""
        return self.found.voices if self.found else []


@dataclass(frozen=True, eq=False)
class Analyser:
    """How to listen. Of a new file that has one of the archived ``lengths``, only the sound is taken at first."""

    system: System
    segmenter: Segmenter
    speakers: int | None
    lengths: Sequence[float] = ()

    def __call__(
        self, request: Request, executor: Executor | None = None, progress: Progress | None = None
    ) -> Analysis | VoxfuseError:
        """The analysis, or what is wrong with the file."""
        try:
            recording = Recording(request.clip)
            sound = Sound.of(recording)
            if request.samples is None and self._may_be_archived(sound):
                return Analysis(sound, Sides.of(recording))
            found = diarize(
                self.system, recording, self.segmenter, speakers=self.speakers, executor=executor, progress=progress
            )
            found, continued = self._carried_over(found, request.samples or [])
            return Analysis(sound, None, observed(self.system, recording, found, executor), continued)
        except (AudioError, UsageError) as error:
            return error

    def _may_be_archived(self, sound: Sound) -> bool:
        nearest = bisect_left(self.lengths, sound.seconds - SLACK_SECONDS)
        return nearest < len(self.lengths) and self.lengths[nearest] <= sound.seconds + SLACK_SECONDS

    def _carried_over(
        self, found: Diarization, samples: Sequence[Sample]
    ) -> tuple[Diarization, list[Continuation | None]]:
        """Erased voices get no clear spans, so nothing of them is observed."""
        earlier = earlier_voices(samples)
        owners, may_split = list(earlier), (self.speakers or 0) > people_in(samples)
        voices, continued = [], list[Continuation | None]()
        for voice, number in carry_over(found.voices, list(earlier.values()), may_split=may_split):
            if number is None:
                continued.append(None)
            elif (owner := owners[number]).person is None:
                voice = replace(voice, clear_spans=[])
                continued.append(Continuation(None, None, voice.turns))
            else:
                continued.append(Continuation(owner.person, owner.root, within(voice.turns, earlier[owner].decided)))
            voices.append(voice)
        return replace(found, voices=voices), continued


def people_in(samples: Sequence[Sample]) -> int:
    """How many people a recording with these samples has. Each erased voice counts as one."""
    return len({sample.root or -sample.id for sample in samples})


def earlier_voices(samples: Sequence[Sample]) -> dict[Sample, Earlier]:
    """Each voice's samples as one, by the first of them."""
    grouped = defaultdict(list)
    for sample in samples:
        grouped[sample.person or -sample.id, sample.channel].append(sample)
    return {
        own[0]: Earlier(
            channel,
            union(span for sample in own for span in sample.spans),
            union(span for sample in own for span in sample.decided_spans),
            is_erased=own[0].person is None,
        )
        for (_, channel), own in grouped.items()
    }
