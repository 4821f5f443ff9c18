"""Format 2 kept no envelopes, by which a recording is known in another file. Each is learnt when it first matters."""

from collections.abc import Iterable

from voxfuse.audio import Clip, Recording
from voxfuse.audio.sound import Sound
from voxfuse.errors import AudioError
from voxfuse.gallery import Gallery
from voxfuse.gallery.sources import Source
from voxfuse.workflows.runner import Runner


def learn_envelopes(gallery: Gallery, recordings: Iterable[int | None], runner: Runner) -> None:
    """Take the envelopes of those of these recordings that have none, and whose audio is there."""
    lacking = gallery.recordings.among(gallery.sources.without_envelopes(recordings))
    present = [(recording, audio) for recording in lacking if (audio := gallery.recordings.audio(recording))]
    sounds = runner.map("Updating the archive", _sound_of, [audio for _, audio in present]) if present else []
    for (recording, _), sound in zip(present, sounds, strict=True):
        with gallery.changing():
            if sound and gallery.recordings.get(recording.id) == recording and gallery.recordings.audio(recording):
                gallery.sources.note(Source.at(recording.location, sound), recording.id)


def _sound_of(audio: Clip) -> Sound | None:
    try:
        return Sound.of(Recording(audio))
    except AudioError:
        return None
