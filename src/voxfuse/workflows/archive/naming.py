"""Name a voice of the archive, and enrol it from its best turns."""

from collections.abc import Sequence
from dataclasses import replace

from voxfuse.audio import Clip
from voxfuse.corpus import Entry
from voxfuse.errors import AudioError, Notice
from voxfuse.gallery import Gallery
from voxfuse.gallery.names import check_new_name
from voxfuse.workflows.archive.listing import turns_called, voices_called
from voxfuse.workflows.archive.relabel import confirm
from voxfuse.workflows.enroll import Batch, Offer, Prepared, Refused, batches, store
from voxfuse.workflows.excerpts import Excerpt, clearest
from voxfuse.workflows.matcher import Matcher

_ENROLLED_RECORDINGS = 4
_ENROLLED_SECONDS = 15.0  # from each


def name_voice(matcher: Matcher, called: str, name: str, force: bool) -> tuple[int, list[str]]:
    """Name and enrol a voice in one transaction. Returns its id, and notices.

    Its speech is checked only against an enrolment that is there.
    """
    gallery = matcher.gallery
    if not gallery.people.named(name):
        check_new_name(name)
    while True:
        enrolled = _revision_of(gallery, name)
        excerpts = [*clearest(gallery, turns_called(gallery, called), _ENROLLED_RECORDINGS, _ENROLLED_SECONDS)]
        try:
            offers = [_offer(excerpt, name, force or enrolled is None) for excerpt in excerpts]
        except AudioError:
            if all(gallery.recordings.audio(excerpt.recording) for excerpt in excerpts):
                raise
            continue
        batch = next(batches(matcher, offers), Batch(name, [], []))
        notices = _unless_enrollable(batch)
        with gallery.changing():
            voices, turns = voices_called(gallery, called), turns_called(gallery, called)
            are_there = {excerpt.sample.id for excerpt in excerpts} <= {sample.id for sample in turns}
            if not are_there or _revision_of(gallery, name) != enrolled:  # another program has changed them
                continue
            if gallery.samples.enrolled_from(turns):  # so whoever it sounds like is its own old name
                batch = replace(batch, notices=[])
            notices += confirm(gallery, voices, name)
            if new := _not_yet_enrolled(gallery, batch, excerpts):
                notices += [notice for result in store(matcher, replace(batch, items=new)) for notice in result.notices]
        return voices[0].id, notices


def _revision_of(gallery: Gallery, name: str) -> int | None:
    person = gallery.people.named(name)
    return gallery.people.revision(person.id, "enrolled") if person else None


def _offer(excerpt: Excerpt, name: str, force: bool) -> Offer:
    recording = excerpt.recording
    clip, session = Clip(excerpt.audio(), name=recording.location.name), f"archived recording {recording.id}"
    return Offer(Entry(clip, name, session=session, force=force), excerpt.origin)


def _unless_enrollable(batch: Batch) -> list[str]:
    """Raise if all of a voice is refused as someone else's. Returns a notice if nothing of it can be enrolled."""
    refusals = [item.error for item in batch.items if isinstance(item, Refused)]
    if len(refusals) < len(batch.items):
        return []
    if other_voice := [error for error in refusals if error.code == "other_voice"]:
        raise other_voice[0]
    reason = "has too little clear speech" if batch.items else "has no audio left, or no clear speech in it"
    return [
        Notice(f"The voice {reason}, so nothing was enrolled. The name holds within the archive.", code="not_enrolled")
    ]


def _not_yet_enrolled(gallery: Gallery, batch: Batch, excerpts: Sequence[Excerpt]) -> list[Prepared | Refused]:
    """The items that were not refused, of samples from which nothing is enrolled."""
    pairs = zip(batch.items, excerpts, strict=True)
    return [
        item for item, own in pairs if isinstance(item, Prepared) and not gallery.samples.enrolled_from([own.sample])
    ]
