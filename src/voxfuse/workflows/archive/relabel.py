"""What users decide of people: what they are called, which are one, and which are two.

Call each of these while the gallery is ``changing``. A decision marks the turns that it is about, so that it outlasts
listening to them again.
"""

from collections.abc import Sequence
from typing import NamedTuple

from voxfuse.errors import Notice, UsageError
from voxfuse.gallery import Gallery, Person, RecordingKey, Sample
from voxfuse.gallery.names import number_in
from voxfuse.gallery.people import KINDS
from voxfuse.gallery.settings import name_mark
from voxfuse.workflows.archive.listing import turns_called, voices_called


class Outcome(NamedTuple):
    """The voice that results from a change, and notices."""

    voice: Person
    notices: list[str]


def rename(gallery: Gallery, person: Person, name: str) -> None:
    """Give someone who has a name another, which nobody else may have."""
    gallery.people.rename(person, name)
    gallery.settings.pass_mark(name_mark(person.speaker), name_mark(name))


def confirm(gallery: Gallery, voices: Sequence[Person], name: str) -> list[str]:
    """Say that these voices are the person of this name. What was enrolled from them follows. Returns notices."""
    people, samples = gallery.people, gallery.samples
    turns = samples.of(_ids(voices), "archived")
    enrolled, named = samples.enrolled_from(turns), people.named(name)
    samples.decide(turns)
    emptied = [people[root] for root in samples.left_without([*turns, *enrolled], *KINDS) if people[root].name]
    if named is None and emptied:  # all that they have is this voice, so it is their name that was wrong
        rename(gallery, named := emptied[0], name)
    named = named or people.create(name)
    joining = [voice for voice in voices if voice.root != named.id]
    notices = _if_they_talk_together(gallery, joining, named)
    misnamed = [sample for sample in enrolled if sample.root != named.id]
    for other in people.get({sample.root for sample in misnamed}).values():
        notices.append(
            Notice(f"What was enrolled from this voice as {other.name} is now {name}'s.", code="audio_moved")
        )
    samples.give(misnamed, named.id)
    for voice in joining:
        people.move(voice, named)
    people.touch({named.id, *(sample.root for sample in misnamed)})
    gallery.pairs.forget_within(named.id)
    return notices


def merge_voices(gallery: Gallery, first: str, second: str) -> Outcome:
    """Make one of two voices. The named or else the older one stays."""
    people = gallery.people
    one, other = voices_called(gallery, first), voices_called(gallery, second)
    names = {voice: people.shown_as(voice.id).name for voice in (*one, *other)}
    kept, *going = sorted(names, key=lambda voice: (not voice.merged_into, not names[voice], voice.label))
    if not going:
        raise UsageError(f"{first} and {second} are one voice already.", "Give two different voices.")
    if len(both := sorted(set(filter(None, names.values())))) > 1:
        step = "If they are one person, merge the enrolled speakers, or give one voice the other's name."
        raise UsageError(f"One voice is {both[0]!r} and the other is {both[1]!r}.", step, code="two_names")
    notices = _if_they_talk_together(gallery, going, kept)
    gallery.samples.decide(gallery.samples.of(_ids([kept, *going]), "archived"))
    if kept.guess:
        people.move(kept, people[kept.guess])
    for voice in going:
        people.move(voice, kept)
    gallery.pairs.forget_within(people[kept.id].root)
    return Outcome(kept, notices)


def merge_speakers(gallery: Gallery, gone: Person, kept: Person) -> list[str]:
    """Give one speaker all that another has, but for recordings that they have already. Returns notices."""
    if gone == kept:
        raise UsageError(f"{gone.name!r} cannot be merged with themselves.", "Give two different names.")
    notices = _if_they_talk_together(gallery, [gone], kept)
    for info in gallery.enrolments.of(gone.id):
        audio = gallery.enrolments.audio(info.id)
        if audio and (same := gallery.enrolments.duplicate(kept.id, info.phrase, audio)):
            gallery.settings.pass_mark(info.hash, same)
            gallery.samples.delete(gallery.samples.get([info.id]))
    gallery.settings.pass_mark(name_mark(gone.speaker), name_mark(kept.speaker))
    gallery.people.move(gone, kept)
    gallery.pairs.forget_within(kept.id)
    return notices


def unmerge_voice(gallery: Gallery, called: str) -> Outcome:
    """As ``unmerge``, for the voice with a label."""
    voices = voices_called(gallery, called)
    return unmerge(gallery, gallery.people.labelled(number_in(called) or 0) or gallery.people.shown_as(voices[0].id))


def unmerge(gallery: Gallery, person: Person) -> Outcome:
    """Undo the merge of someone into another, or the naming of a voice. They get back what they brought."""
    if person.merged_into is None and person.guess is None:
        merged = [own.speaker for own in gallery.people.under([person.id]) if own.merged_into == person.id]
        step = f"Give one that was merged into it: {', '.join(merged)}." if merged else "There is nothing to undo."
        raise UsageError(f"{person.speaker} was not merged into anyone.", step, code="not_merged")
    turns = gallery.samples.of([person.id], "archived")
    if person.label and not turns:
        cause = f"It is no longer known which turns {person.speaker} brought."
        raise UsageError(cause, "Detach the voice in each recording where it is someone else.", code="not_merged")
    former = gallery.people[person.guess or person.root]
    return _part(gallery, person, turns if person.label else [], former)


def detach(gallery: Gallery, key: RecordingKey, called: str) -> Outcome:
    """Say that a voice is someone else in one recording."""
    people, recording, voices = gallery.people, gallery.recordings.find(key), voices_called(gallery, called)
    if not (here := [sample for sample in turns_called(gallery, called) if sample.recording == recording.id]):
        raise UsageError(f"{called} is not heard in {recording.location.name}.", "See the recording's timeline.")
    if merged := _merged_here(gallery, here, called):
        outcome = unmerge(gallery, merged)
        outcome.notices.append(Notice(f"This undoes the merge of {merged}, wherever it is heard.", code="unmerged"))
        return outcome
    leaving, shown = people[here[0].person or 0], people.shown_as(voices[0].id)
    is_all_of_it = set(gallery.samples.of([leaving.id], "archived")) == set(here)
    if is_all_of_it and len(here) > 1:  # one voice that was heard as two, and parts again
        here, is_all_of_it = here[1:], False
    if is_all_of_it and leaving == shown:
        raise UsageError(f"{called} is heard in no other recording, and has no name.", "There is nothing to undo.")
    if not is_all_of_it:
        leaving = people.create()
    return _part(gallery, leaving, here, shown)


def _part(gallery: Gallery, person: Person, turns: Sequence[Sample], former: Person) -> Outcome:
    """Make someone a root who has these turns, and is not the ``former`` person.

    If a user had said that they were, what was enrolled from the turns as that person goes.
    """
    people, samples = gallery.people, gallery.samples
    roots, confirmed = people.bearers(former.id), [sample for sample in turns if sample.root == former.id]
    enrolled = [sample for sample in samples.enrolled_from(confirmed) if sample.root == former.id]
    notices = [_erased(gallery, enrolled, former)] if enrolled else []
    gallery.erase(enrolled)
    samples.give(set(turns) - set(samples.of([person.id], "archived")), person.id)
    people.move(person, None)
    people.touch(roots)
    others = [own for own in (*people.get([former.id]).values(), *people.voices(roots)) if own.root != person.id]
    gallery.pairs.set_apart(person.id, _ids(others))
    samples.decide([*turns, *samples.of(_ids(others), "archived")])
    return Outcome(person, notices)


def _erased(gallery: Gallery, enrolled: Sequence[Sample], former: Person) -> str:
    cause = f"What was enrolled from it as {former} is erased."
    if gallery.samples.left_without(enrolled, "enrolled"):
        return Notice(f"{cause} That was all, so {former} is no longer enrolled.", code="unenrolled")
    return Notice(cause, code="audio_erased")


def _merged_here(gallery: Gallery, here: Sequence[Sample], called: str) -> Person | None:
    """If several voices of one recording were merged, the one to take out again: that ``called``, or the last."""
    people = gallery.people
    if len(owners := people.get({sample.person for sample in here})) < 2:
        return None
    merged = [owner for owner in owners.values() if owner.merged_into]
    in_a_voice = [owner for owner in merged if people.voice_of(owner) != owner]
    asked = [owner for owner in in_a_voice if owner.label == number_in(called)]
    return next(reversed(asked or in_a_voice or merged), None)


def _if_they_talk_together(gallery: Gallery, going: Sequence[Person], kept: Person) -> list[str]:
    together = [own for own in going if gallery.samples.share_a_recording([own.id], [kept.id])]
    return [
        Notice(
            f"{own} and {kept} both speak in one recording, so they may be two people.",
            f"If they are, unmerge {own}.",
            "talk_together",
        )
        for own in together
    ]


def _ids(people: Sequence[Person]) -> list[int]:
    return [person.id for person in people]
