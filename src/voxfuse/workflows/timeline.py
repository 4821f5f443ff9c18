"""Name the voices that diarization finds, and enrol one of them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from voxfuse.audio import Audio, Clip, Recording, Segment
from voxfuse.corpus import Entry, clean_name
from voxfuse.diarization import Diarization, FoundVoice, Label, Timeline, clear_speech, observed, stranger_labels
from voxfuse.diarization.spans import total_seconds
from voxfuse.gallery import Gallery, Person, RecordingInfo, audio_hash, failures
from voxfuse.gallery.names import number_in
from voxfuse.gallery.sources import Origin
from voxfuse.identity.assign import Claim, assign, one_person_on_two_microphones
from voxfuse.workflows.archive.relabel import confirm
from voxfuse.workflows.enroll import Offer, enrol_together
from voxfuse.workflows.matcher import Matcher
from voxfuse.workflows.results import Enrolment

_STRANGER_MARK = re.compile(r" \(unknown-\d+\)$")  # ends the source of a recording that was enrolled from a stranger


def named_timeline(
    matcher: Matcher, recording: Recording, found: Diarization, rate: float, called: Sequence[str] = ()
) -> Timeline:
    """Give each voice its name, or else its label as a stranger: what it is ``called`` already, or ``unknown-N``."""
    gallery, voices = matcher.gallery if matcher.gallery.exists() else None, range(len(found.voices))
    recognised = _recognised(matcher, recording, found, rate) if gallery else {}

    def is_enrolled(label: str) -> bool:
        return bool(gallery and gallery.people.named(label))

    labels = {voice: Label(label) for voice, label in enumerate(called) if not is_enrolled(label)}
    labels |= {voice: Label(person.speaker, True, round(llr, 3)) for voice, (person, llr) in recognised.items()}
    reserved = _once_strangers(gallery, recording, found, recognised) if gallery and len(labels) < len(voices) else []
    numbered = [voice for voice in voices if voice not in labels or voice in reserved]
    spare = stranger_labels(lambda label: label in called or is_enrolled(label))
    labels = dict(zip(numbered, spare, strict=False)) | labels
    return found.timeline([labels[voice] for voice in voices])


def enrol_voice(matcher: Matcher, entry: Entry, timeline: Timeline, voice: str) -> list[Enrolment]:
    """Enrol one voice of an entry's recording. If that is a voice of the archive without a name, this names it."""
    gallery, recording = matcher.gallery, Recording(entry.clip)
    channel, spans = clear_speech(timeline, voice)
    origin = Origin.of(entry.clip, recording, channel, spans)
    archived = gallery.sources.recording_of(origin.source) if origin.source and gallery.exists() else None

    def name_it() -> None:
        if archived and not gallery.recordings.get(archived):
            raise failures.changed_meanwhile("The recording was removed from the archive")
        person = gallery.people.labelled(number_in(voice) or 0)
        is_here = person and any(sample.root == person.root for sample in gallery.samples.in_recordings([archived]))
        if person and is_here and gallery.people[person.root].label:
            confirm(gallery, [gallery.people[person.root]], clean_name(entry.speaker or ""))

    marked = f"{timeline.file} ({voice})"
    source = marked if _STRANGER_MARK.search(marked) else timeline.file
    speech = Clip(_joined(recording, channel, spans), name=source)
    enrolled = enrol_together(matcher, [Offer(replace(entry, audio=speech), origin)], name_it)
    return [replace(own, file=timeline.file) for own in enrolled]


def _recognised(
    matcher: Matcher, recording: Recording, found: Diarization, rate: float
) -> dict[int, tuple[Person, float]]:
    """The enrolled person and the LLR of each voice that has one."""
    people, claims = {}, []
    for number, voice in enumerate(observed(matcher.system, recording, found, matcher.runner.executor).voices):
        decision = matcher.identify(voice.observation, rate) if voice.observation else None
        if decision and decision.speaker:
            people[number] = decision.speaker
            claims.append(Claim(number, decision.speaker.id, float(decision.llr[0])))
    granted = assign(claims, one_person_on_two_microphones([voice.turns for voice in found.voices]))
    return {voice: (people[voice], claim.strength) for voice, claim in granted.items()}


def _once_strangers(
    gallery: Gallery, recording: Recording, found: Diarization, recognised: dict[int, tuple[Person, float]]
) -> list[int]:
    """The voices that were strangers until they were enrolled from this very sound. Their numbers stay reserved."""
    reserved = []
    for person in {person for person, _ in recognised.values()}:
        stored = gallery.enrolments.of(person.id)
        marked = [info for info in stored if _STRANGER_MARK.search(info.source)]
        own = [voice for voice, (other, _) in recognised.items() if other == person]
        enrolled = [voice for voice in own if _is_among(marked, recording, found.voices[voice])]
        # Where the speaker has no other recordings, any further voice with their name owes it to these.
        reserved += own if enrolled and len(enrolled) == len(stored) else enrolled
    return reserved


def _is_among(stored: Sequence[RecordingInfo], recording: Recording, voice: FoundVoice) -> bool:
    """Whether the voice's clear speech is one of these recordings. It is decoded only if one is as long."""
    hashes = [info.hash for info in stored if abs(info.seconds - total_seconds(voice.clear_spans)) < 0.1]
    return bool(hashes) and audio_hash(_joined(recording, voice.channel, sorted(voice.clear_spans))) in hashes


def _joined(recording: Recording, channel: int, spans: Sequence[Segment]) -> Audio:
    """Spans in seconds of the source, end to end."""
    return recording.joined(channel, [Segment(start - recording.start, end - recording.start) for start, end in spans])
