"""The SQLite file that holds people, their samples, the archived recordings and caches. It knows no expert."""

from voxfuse.gallery.enrolments import RecordingInfo, SpeakerInfo
from voxfuse.gallery.people import Kind, Person
from voxfuse.gallery.recordings import RecordingKey, StoredRecording
from voxfuse.gallery.samples import Sample
from voxfuse.gallery.store import Gallery
from voxfuse.gallery.stored_audio import StoredAudio, audio_hash

__all__ = [
    "Gallery",
    "Kind",
    "Person",
    "RecordingInfo",
    "RecordingKey",
    "Sample",
    "SpeakerInfo",
    "StoredAudio",
    "StoredRecording",
    "audio_hash",
]
