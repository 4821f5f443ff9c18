"""Find a recording's voices and their turns, or take them from another tool."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from voxfuse.audio import Recording, Segment
from voxfuse.corpus import Turn
from voxfuse.corpus.rttm import turns_of
from voxfuse.diarization.assign import turns_by_voice
from voxfuse.diarization.cells import speech_on
from voxfuse.diarization.pooling import pooled
from voxfuse.diarization.segmenter import Segmenter
from voxfuse.diarization.spans import union, within
from voxfuse.diarization.turns import as_field
from voxfuse.diarization.voices import Diarization, FoundVoice, with_clear_spans
from voxfuse.errors import CorpusError, UsageError
from voxfuse.frontend import Utterance
from voxfuse.parallel import Executor, Local, Progress
from voxfuse.pipeline import Observation, System

MAX_SPEAKERS = 100


class _Talk(NamedTuple):
    """A voice's turns in seconds of the source, and what another tool called it."""

    turns: list[Segment]
    channel: int
    label: str = ""


def diarize(
    system: System,
    recording: Recording,
    segmenter: Segmenter,
    *,
    speakers: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Diarization:
    """Find who speaks when. Each side of a call is taken by itself.

    Parameters
    ----------
    system : System
        It embeds the windows.
    recording : Recording
    segmenter : Segmenter
    speakers : int, optional
        How many people speak. No more are found, unless more sides than that have speech.
    executor : Executor, optional
        Where the pieces of the recording are heard. By default, on this thread.
    progress : callable, optional

    Returns
    -------
    Diarization

    Examples
    --------
    >>> found = diarize(System(), Recording("meeting.wav"), DetectorSegmenter())
    >>> found.voices[0].turns[0]
    Segment(start=0.31, end=4.2)
    """
    check_speakers(speakers)
    executor = executor or Local(1)
    heard = {side: speech_on(system, recording, side, segmenter, executor, progress) for side in recording.sides}
    heard = {side: speech for side, speech in heard.items() if speech.cells}
    talks: list[_Talk] = []
    for sides_done, (side, speech) in enumerate(heard.items(), 1):
        most = speakers and max(1, speakers - len(talks) - (len(heard) - sides_done))
        for turns in turns_by_voice(speech, speakers=most):
            at = recording.start
            talks.append(_Talk([Segment(round(at + start, 2), round(at + end, 2)) for start, end in turns], side))
    return _diarization(recording, sorted(talks))


def from_turns(recording: Recording, by_recording: Mapping[str, Sequence[Turn]]) -> tuple[Diarization, list[str]]:
    """Take the voices of another tool's diarization.

    Parameters
    ----------
    recording : Recording
    by_recording : dict
        Turns by their recording's id. Of several, that is taken whose id is this one's name without its extension.

    Returns
    -------
    diarization : Diarization
    labels : list of str
        What the other tool calls each voice.
    """
    turns = _turns_of(recording, by_recording)
    whole, spans = [Segment(recording.start, recording.start + recording.seconds)], defaultdict(list)
    for turn in turns:
        spans[turn.channel, turn.speaker].append((turn.start, turn.end))
    talks = [_Talk(own, *key) for key in spans if (own := within(union(spans[key]), whole))]
    if len({turn.channel for turn in turns}) > 1 and recording.channels > 1:
        talks = [talk for talk in talks if talk.channel in recording.sides]
    else:
        talks = list(_on_their_sides(recording, talks))
    if not talks:
        raise CorpusError(f"No turn was given that lies within {recording.name}.", "Give the turns of this recording.")
    if len(talks) > MAX_SPEAKERS:
        raise CorpusError(f"The turns are of more than {MAX_SPEAKERS} speakers.", "Give a part of the recording.")
    talks.sort()
    return _diarization(recording, talks), [talk.label for talk in talks]


def observed(system: System, recording: Recording, found: Diarization, executor: Executor | None = None) -> Diarization:
    """Give each voice the observation of its clear spans, by which it can be named."""
    speech: dict[FoundVoice, Utterance] = {}
    for side in {voice.channel for voice in found.voices}:
        own = [voice for voice in found.voices if voice.channel == side]
        speech |= zip(own, pooled(recording, side, [sorted(voice.clear_spans) for voice in own]), strict=True)
    observations = (executor or Local(1)).map(partial(_observation, system), [speech[voice] for voice in found.voices])
    voices = [replace(voice, observation=own) for voice, own in zip(found.voices, observations, strict=True)]
    return replace(found, voices=voices)


def check_speakers(speakers: int | None) -> None:
    """Raise a ``UsageError`` unless this can be the number of speakers in a recording."""
    if speakers is not None and speakers not in range(1, MAX_SPEAKERS + 1):
        raise UsageError(f"The number of speakers must be from 1 to {MAX_SPEAKERS}.", "Correct it, or give none.")


def _turns_of(recording: Recording, by_recording: Mapping[str, Sequence[Turn]]) -> Sequence[Turn]:
    name = Path(recording.name)
    ids = as_field(name.stem), as_field(name.name)
    if (own := turns_of(by_recording, lambda file: as_field(file) in ids)) or not by_recording:
        return own
    cause = f"The turns are of several recordings, and none is called {name.stem!r}."
    raise CorpusError(cause, "Keep only the lines of this recording.")


def _on_their_sides(recording: Recording, talks: Sequence[_Talk]) -> Iterator[_Talk]:
    """Most tools mix a call down and write one channel, so each voice goes to the side that has most of its speech."""
    if len(recording.sides) == 1 or len(talks) > MAX_SPEAKERS:
        return (talk._replace(channel=recording.sides[0]) for talk in talks)
    heard = {side: pooled(recording, side, [talk.turns for talk in talks]) for side in recording.sides}
    seconds = [{side: own[n].quality.speech_seconds for side, own in heard.items()} for n in range(len(talks))]
    return (talk._replace(channel=max(own, key=own.__getitem__)) for talk, own in zip(talks, seconds, strict=True))


def _diarization(recording: Recording, talks: Sequence[_Talk]) -> Diarization:
    voices = with_clear_spans([FoundVoice(talk.channel, talk.turns) for talk in talks])
    return Diarization(recording.name, round(recording.start + recording.seconds, 2), voices, recording.notices)


def _observation(system: System, voice: Utterance) -> Observation | None:
    return system.observe(voice) if voice.has_speech else None
