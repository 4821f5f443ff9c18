"""Go back to archived audio for what a new model or an upgrade lacks, when that first matters."""

from collections.abc import Iterable

from voxfuse.audio.sound import whole_sound
from voxfuse.errors import Notice
from voxfuse.gallery import Gallery
from voxfuse.gallery.sources import Source
from voxfuse.workflows.matcher import Matcher
from voxfuse.workflows.runner import Runner


def catch_up(matcher: Matcher) -> None:
    """After a change of model, observe the archive's samples again, and say if the audio of any is gone."""
    gallery, cache = matcher.gallery, matcher.maker("archived").cache
    matcher.archived.refresh()
    unobserved = gallery.samples.get(cache.unobserved())
    recordings = gallery.recordings.among({sample.recording for sample in unobserved})
    back = {recording.id for recording in recordings if gallery.recordings.audio(recording)}
    if back:
        with gallery.changing():
            roots = {sample.root for sample in unobserved if sample.recording in back}
            gallery.people.touch(roots, ["archived"])
    if gone := len(recordings) - len(back):
        cause = f"The model has changed, and the audio of {gone} of the archive's recordings is gone."
        step = "Their labels stay, but their voices cannot be compared until the files are added again."
        matcher.runner.notify(Notice(cause, step, "voiceprints_outdated"))


def learn_envelopes(gallery: Gallery, recordings: Iterable[int | None], runner: Runner) -> None:
    """Format 2 kept no envelopes. Take those that these recordings lack, where their audio is there."""
    lacking = gallery.recordings.among(gallery.sources.without_envelopes(recordings))
    present = [(recording, audio) for recording in lacking if (audio := gallery.recordings.audio(recording))]
    sounds = runner.map("Updating the archive", whole_sound, [audio for _, audio in present]) if present else []
    for (recording, _), sound in zip(present, sounds, strict=True):
        with gallery.changing():
            if sound and gallery.recordings.get(recording.id) == recording and gallery.recordings.audio(recording):
                gallery.sources.note(Source.at(recording.location, sound), recording.id)
