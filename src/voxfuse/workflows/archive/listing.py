"""Answer from the archive's tables. Nothing here writes, listens, or needs a model."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from voxfuse.audio import Clip
from voxfuse.audio.source import name_of
from voxfuse.corpus import clean_name
from voxfuse.diarization import Diarization, FoundVoice, Label, Timeline, stranger_labels
from voxfuse.errors import NotEnrolledError
from voxfuse.gallery import Gallery, Person, Sample, StoredRecording
from voxfuse.gallery.names import number_in
from voxfuse.transcripts import Transcript, with_transcript
from voxfuse.workflows.archive.results import ArchivedRecording, ArchivedTurn, ArchivedVoice, Suggestion

_SUGGESTIONS = 3


def voices_called(gallery: Gallery, text: str) -> list[Person]:
    """The voice that a label leads to, or the voices that bear a name. There must be one."""
    people, called = gallery.people, clean_name(text)
    if (number := number_in(called)) and (labelled := people.labelled(number)):
        return [people.voice_of(labelled)]
    if not number and (named := people.named(called)) and (voices := people.voices(people.bearers(named.id))):
        return voices
    hint = "".join(f" There is {name!r}." for name in people.names_like(called)[:1])
    raise NotEnrolledError(
        f"The archive has no voice {text!r}.{hint}", "Check the list of voices.", code="no_such_voice"
    )


def turns_called(gallery: Gallery, text: str) -> list[Sample]:
    """The samples of ``voices_called``, those with most clear speech first."""
    return gallery.samples.of([voice.id for voice in voices_called(gallery, text)], "archived")


def timeline_of(gallery: Gallery, recording: StoredRecording) -> Timeline:
    """A recording's timeline, without its transcript."""
    with gallery.reading():
        samples = gallery.samples.in_recordings([recording.id])
        labels = _labels(samples, gallery.people.shown({sample.root for sample in samples}))
    voices = [FoundVoice(sample.channel, sample.spans) for sample in samples]
    return Diarization(recording.title, recording.seconds, voices, recording.notices).timeline(labels)


def transcribed(gallery: Gallery, recording: StoredRecording) -> Timeline:
    """A recording's timeline, with its transcript if it has one."""
    timeline, transcript = timeline_of(gallery, recording), gallery.transcripts.get(recording.id)
    return with_transcript(timeline, transcript, check=False) if transcript else timeline


def recalled(gallery: Gallery, clip: Clip, transcript: Transcript | None) -> Timeline | None:
    """The timeline of a clip of an archived recording. None for audio or a part that the archive knows nothing of."""
    if not gallery.exists() or not (recording := gallery.recordings.with_content(clip)):
        return None
    if clip.is_whole and not transcript:
        return replace(transcribed(gallery, recording), file=name_of(clip))
    whole = timeline_of(gallery, recording)
    start, end = clip.start or 0.0, min(whole.seconds, math.inf if clip.end is None else clip.end)
    if not 0 <= start < end or clip.channel not in {None, *(turn.channel for turn in whole.turns)}:
        return None
    turns = [
        replace(turn, start=max(start, turn.start), end=min(end, turn.end))
        for turn in whole.turns
        if turn.start < end and start < turn.end and clip.channel in (None, turn.channel)
    ]
    known = {voice.speaker: voice.llr for voice in whole.speakers if voice.known}
    part = Timeline.of(name_of(clip), end, turns, known, whole.notices)
    return with_transcript(part, transcript, check=clip.is_whole) if transcript else part


def recordings_of(gallery: Gallery, offset: int, limit: int | None) -> list[ArchivedRecording]:
    """What users see of a page of the recordings."""
    with gallery.reading():
        recordings = gallery.recordings.page(offset, limit)
        samples = gallery.samples.in_recordings(recording.id for recording in recordings)
        shown, by_recording = gallery.people.shown({sample.root for sample in samples}), _by_recording(samples)
        with_words = {recording.id for recording in recordings if gallery.transcripts.provenance(recording.id)}
    return [
        ArchivedRecording(
            recording.id,
            recording.title,
            recording.seconds,
            recording.added,
            list(dict.fromkeys(label.speaker for label in _labels(by_recording[recording.id], shown))),
            recording.id in with_words,
            recording.location.kept_as is not None,
            gallery.recordings.seems_present(recording),
        )
        for recording in recordings
    ]


def people_of(gallery: Gallery, voice: int | None = None) -> list[ArchivedVoice]:
    """Everyone who is heard, most talk first, or just the owner of one voice."""
    with gallery.reading():
        heard = gallery.people.changed_since(0, "archived")
        roots = heard if voice is None else gallery.people.bearers(gallery.people.shown_as(voice).id)
        samples, suggestions = gallery.samples.of(roots, "archived"), gallery.pairs.suggestions(roots)
        shown = gallery.people.shown({*roots, *{other for _, other, _ in suggestions}.intersection(heard)})
        labelled = {person.id: person for person in gallery.people.under(roots) if person.label}
    turns, labels, maybe = defaultdict(list), defaultdict(list), defaultdict(dict)  # type: ignore[var-annotated]
    for sample in samples:
        turns[shown[sample.root or 0]].append(sample)
    for person in sorted(labelled.values(), key=lambda person: person.merged_into in labelled):
        labels[shown[person.root]].append(person.speaker)
    for root, other, llr in suggestions:
        are_both_named = other in shown and all(shown[own].id == own and shown[own].name for own in (root, other))
        if other in shown and shown[other] != shown[root] and not are_both_named:
            maybe[shown[root]].setdefault(shown[other].speaker, llr)
    found = [
        ArchivedVoice(
            person.speaker,
            labels[person][0],
            labels[person],
            person.name,
            bool(person.name) and any(sample.root == person.id for sample in own),
            len({sample.recording for sample in own}),
            round(sum(sample.seconds for sample in own), 2),
            [Suggestion(*pair) for pair in maybe[person].items()][:_SUGGESTIONS],
        )
        for person, own in turns.items()
    ]
    return sorted(found, key=lambda own: (-own.talk_seconds, number_in(own.label)))


def turns_of(gallery: Gallery, voices: Iterable[int]) -> list[ArchivedTurn]:
    """Every turn of these voices, by recording and time."""
    found = []
    with gallery.reading():
        samples = gallery.samples.of(voices, "archived")
        shown, by_recording = gallery.people.shown({sample.root for sample in samples}), _by_recording(samples)
        for recording in gallery.recordings.among(by_recording):
            title, own = recording.title, []
            for sample in by_recording[recording.id]:
                spans, speaker = sample.spans, shown[sample.root or 0].speaker
                said: Sequence[str | None] = gallery.transcripts.said(sample.id) or [None] * len(spans)
                own += [
                    ArchivedTurn(start, end, speaker, sample.channel, recording.id, title, text)
                    for (start, end), text in zip(spans, said, strict=True)
                ]
            found += sorted(own, key=lambda turn: turn.start) if len(by_recording[recording.id]) > 1 else own
    return found


def _by_recording(samples: Iterable[Sample]) -> dict[int | None, list[Sample]]:
    grouped = defaultdict(list)
    for sample in samples:
        grouped[sample.recording].append(sample)
    return grouped


def _labels(samples: Sequence[Sample], shown: Mapping[int, Person]) -> list[Label]:
    """What each voice of one recording is called. An erased one is a stranger, as in any timeline."""
    people = (shown.get(sample.root or 0) for sample in samples)
    own = [Label(person.speaker, person.name is not None, person.llr) if person else None for person in people]
    strangers = stranger_labels({label.speaker for label in own if label}.__contains__)
    return [label or stranger for label, stranger in zip(own, strangers, strict=False)]
