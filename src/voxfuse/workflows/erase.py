"""Erase a speaker, a voice or a recording, or say beforehand what that would take with it.

Each erasure is a choice of samples. Who and what else goes follows from them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from voxfuse.gallery import Gallery, RecordingKey, Sample, StoredRecording
from voxfuse.gallery.names import number_in
from voxfuse.gallery.people import KINDS
from voxfuse.gallery.samples import TRACE_SECONDS
from voxfuse.workflows.archive import guesses
from voxfuse.workflows.archive.listing import turns_called
from voxfuse.workflows.archive.upkeep import learn_envelopes
from voxfuse.workflows.results import JsonResult
from voxfuse.workflows.runner import Runner

_MOST_LISTED = 12
_MAY_DIFFER = "The archive's names are out of date. Erasing updates them first, so other voices may go with a name."


@dataclass(frozen=True)
class ErasedAudio:
    """A ``speaker``'s enrolled recording, by its ``id`` and the name of its ``source``."""

    speaker: str
    id: int
    source: str


@dataclass(frozen=True)
class ErasedVoice:
    """A voice of the archive. If it has a ``name`` that is not ``confirmed``, it was only recognised as them."""

    label: str
    name: str | None
    confirmed: bool
    recordings: int


@dataclass(frozen=True)
class Erasure(JsonResult):
    """What an erasure takes, and what it leaves.

    Attributes
    ----------
    speakers : list of str
        The names that go altogether.
    unenrolled : list of str
        Those who lose all their enrolled audio, and keep their names in the archive.
    audio : list of ErasedAudio
    voices : list of ErasedVoice
        Those that lose their labels and all their voiceprints.
    staying : list of str
        The names and labels that stay, though they may be the same person. For a recording, those who are heard in it
        and stay enrolled.
    adaptation : bool
        Whether the gallery's adaptation was fitted on any of it, and goes.
    summary : list of str
        All of that in sentences.
    """

    speakers: list[str]
    unenrolled: list[str]
    audio: list[ErasedAudio]
    voices: list[ErasedVoice]
    staying: list[str]
    adaptation: bool
    summary: list[str]


class Choice(NamedTuple):
    """The samples to erase, and the recording that goes with them."""

    samples: list[Sample]
    recording: StoredRecording | None = None


def speaker(gallery: Gallery, name: str) -> Choice:
    """All of someone, with the voices that were recognised as them."""
    people = gallery.people.bearers(gallery.people.require(name).id)
    enrolled, turns = (gallery.samples.of(people, kind) for kind in KINDS)
    return _of_speech(gallery, turns, enrolled)


def enrolled_audio(gallery: Gallery, name: str, recording: int) -> Choice:
    """One enrolled recording."""
    return Choice(gallery.samples.get([gallery.enrolments.one_of(name, recording).id]))


def voice(gallery: Gallery, called: str) -> Choice:
    """The voice with a label, or all of the speaker with a name."""
    if number_in(called) is None and gallery.people.named(called):
        return speaker(gallery, called)
    return _of_speech(gallery, turns_called(gallery, called))


def recording(gallery: Gallery, key: RecordingKey) -> Choice:
    """An archived recording, and all that came from it."""
    found = gallery.recordings.find(key)
    return Choice([sample for kind in KINDS for sample in gallery.samples.in_recordings([found.id], kind)], found)


def foresee(gallery: Gallery, choose: Callable[[Gallery], Choice]) -> Erasure:
    """Say what a choice would take with it, going by the guesses as they stand."""
    with gallery.reading():
        erasure = _consequences(gallery, choose(gallery))
        return replace(erasure, summary=[*erasure.summary, _MAY_DIFFER]) if guesses.are_due(gallery) else erasure


def erase(gallery: Gallery, choose: Callable[[Gallery], Choice], runner: Runner) -> Erasure:
    """Make a choice and erase it, in one transaction."""
    with gallery.changing():
        choice = choose(gallery)
        erasure = _consequences(gallery, choice)
        gallery.erase(*choice)
    with_erased_turns = {sample.recording for sample in choice.samples if sample.kind == "archived"}
    learn_envelopes(gallery, with_erased_turns, runner)  # so that those turns are known in any copy
    return erasure


def _of_speech(gallery: Gallery, turns: Sequence[Sample], enrolled: Sequence[Sample] = ()) -> Choice:
    """These samples, and any other enrolled audio that holds more than a trace of the turns."""
    holding = gallery.samples.enrolled_from(turns, or_over=TRACE_SECONDS)
    return Choice(list(dict.fromkeys([*enrolled, *turns, *holding])))


def _consequences(gallery: Gallery, choice: Choice) -> Erasure:
    samples, people = choice.samples, gallery.people
    roots = people.get({sample.root for sample in samples})
    gone, unenrolled = gallery.samples.left_without(samples, *KINDS), gallery.samples.left_without(samples, "enrolled")
    owners = {sample.id: roots[sample.root].speaker for sample in samples if sample.root}
    if choice.recording:
        staying = _still_enrolled(gallery, samples, unenrolled)
    else:
        staying = _close_and_staying(gallery, samples, gone)
    erasure = Erasure(
        [roots[root].speaker for root in gone if roots[root].name],
        [roots[root].speaker for root in unenrolled if root not in gone],
        [ErasedAudio(owners[info.id], info.id, info.source) for info in gallery.enrolments.get(owners)],
        _voices_that_go(gallery, samples),
        staying,
        gallery.shaped_the_adaptation(samples),
        [],
    )
    return replace(erasure, summary=_sentences(erasure, choice.recording))


def _voices_that_go(gallery: Gallery, samples: Sequence[Sample]) -> list[ErasedVoice]:
    found, going = [], set(samples)
    for own in gallery.people.voices({sample.root for sample in samples if sample.root}):
        turns = gallery.samples.of([own.id], "archived")
        if going.issuperset(turns):
            name, recordings = gallery.people.shown_as(own.id).name, len({sample.recording for sample in turns})
            found.append(ErasedVoice(own.speaker, name, own.merged_into is not None, recordings))
    return found


def _close_and_staying(gallery: Gallery, samples: Sequence[Sample], gone: Sequence[int]) -> list[str]:
    """Whoever was recognised or suggested as one of those who go, or is whom they were recognised as."""
    people, going = gallery.people, {sample.root for sample in samples if sample.kind == "archived" and sample.root}
    close = [other for root in {*going, *gone} for other in people.bearers(people.shown_as(root).id)]
    close += [other for _, other, _ in gallery.pairs.suggestions({*going, *gone})]
    return [people[other].speaker for other in dict.fromkeys(close) if other not in gone]


def _still_enrolled(gallery: Gallery, samples: Sequence[Sample], unenrolled: Sequence[int]) -> list[str]:
    """Those who are named in a recording, and are enrolled from audio that is not known to come from it."""
    shown = gallery.people.shown({sample.root for sample in samples}).values()
    enrolled = [person for person in shown if gallery.people.revision(person.id, "enrolled")]
    return [person.speaker for person in dict.fromkeys(enrolled) if person.id not in unenrolled]


def _sentences(erasure: Erasure, recording: StoredRecording | None) -> list[str]:
    def described(voice: ErasedVoice) -> str:
        guess = f", only recognised as {voice.name}" if voice.name and not voice.confirmed else ""
        return f"{voice.label} (in {voice.recordings} recording{'s' * (voice.recordings > 1)}{guess})"

    close = "These stay, though they may be the same person"
    lists = {
        "Archived recording that goes": [recording.location.name] if recording else [],
        "People who go altogether": erasure.speakers,
        "Enrolled audio that goes": [f"{audio.source} ({audio.speaker})" for audio in erasure.audio],
        "Archived voices that go": [described(voice) for voice in sorted(erasure.voices, key=lambda v: v.confirmed)],
        "No longer enrolled, but still named in the archive": erasure.unenrolled,
        "Heard in it, and still enrolled from other audio" if recording else close: erasure.staying,
    }
    sentences = [f"{title}: {_listed(items)}." for title, items in lists.items() if items]
    if erasure.adaptation:
        sentences.append("The gallery's adaptation was fitted on this, and goes too.")
    return sentences


def _listed(items: Sequence[str]) -> str:
    more = f" and {len(items) - _MOST_LISTED} more" if len(items) > _MOST_LISTED else ""
    return ", ".join(items[:_MOST_LISTED]) + more
