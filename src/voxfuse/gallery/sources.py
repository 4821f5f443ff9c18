"""The files that speech came from, and which archived recording each is.

A recording is known by its sound, so its copies in other formats and at other levels are all sources of it. A file
that was only enrolled from is noted too, and joins its recording if that is archived later.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from voxfuse.audio import Audio, Clip, Recording, Segment
from voxfuse.audio.access import Window
from voxfuse.audio.sound import SLACK_SECONDS, Sound
from voxfuse.gallery.database import AMONG, Database
from voxfuse.gallery.locations import Location

_HASHED_BYTES = 1 << 20
_KEPT_HASHES = 64
_hashes: dict[tuple[int, ...], str] = {}  # by the file's version, since a list may enrol many spans of one long file


@dataclass(frozen=True, eq=False)
class Source:
    """The SHA-256 and the number of a file's bytes, and its sound if all of it was heard."""

    hash: str
    bytes: int
    sound: Sound | None = None

    @classmethod
    def at(cls, location: Location, sound: Sound | None = None) -> Self:
        """The source that an archived file is."""
        return cls(location.hash, location.bytes, sound)

    @classmethod
    def of(cls, clip: Clip, recording: Recording) -> Self | None:
        """The source of a clip that was decoded as ``recording``. A part of bare samples has none."""
        is_all = not (clip.start or clip.end) and not (clip.channel and recording.channels > 1)
        sound = Sound.of(recording) if is_all else None
        if (digest := file_hash(clip)) is None:
            return cls(sound.digest, 0, sound) if sound else None
        with clip.open() as content:
            return cls(digest, content.size, sound)


@dataclass(frozen=True, eq=False)
class Origin:
    """Where enrolled audio was cut from. Channel 0 is that of a mono file, which holds all the sides of any copy.

    ``part`` is the clip that was decoded, if that was too little of the source to give its sound.
    """

    source: Source | None = None
    channel: int = 0
    spans: Sequence[Segment] = ()
    part: Clip | None = None

    @classmethod
    def of(cls, clip: Clip, recording: Recording, channel: int, spans: Sequence[Segment]) -> Self:
        """Spans of a channel of a clip that was decoded as ``recording``."""
        source = Source.of(clip, recording)
        return cls(
            source, channel if recording.channels > 1 else 0, spans, clip if source and not source.sound else None
        )


class Sources:
    """The table of sources."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def recording_of(self, source: Source) -> int | None:
        """The archived recording that has a source's bytes, or else its sound."""
        if recording := self._db.value("SELECT recording FROM sources WHERE hash = ?", source.hash):
            return recording
        return next((recording for _, recording in self._like(source.sound, "recording IS NOT NULL")), None)

    def note(self, source: Source, recording: int | None = None) -> int | None:
        """Within a transaction, remember a source as one of a ``recording``, or of whichever it is. Returns that."""
        sound, recording = source.sound, recording or self.recording_of(source)
        query = """INSERT INTO sources VALUES (?, NULL, ?, ?, ?, ?) ON CONFLICT DO UPDATE
            SET (seconds, digest, envelope) = (excluded.seconds, excluded.digest, excluded.envelope)
            WHERE envelope IS NULL AND excluded.envelope IS NOT NULL"""
        heard = (sound.seconds, sound.digest, sound.envelope()) if sound else (None, None, None)
        self._db.rows(query, source.hash, source.bytes, *heard)
        if recording:
            joining = [source.hash, *(known for known, _ in self._like(sound, "recording IS NULL"))]
            for table, column in (("sources", "hash"), ("samples", "source")):
                query = f"UPDATE {table} SET recording = ? WHERE {column} {AMONG} AND +recording IS NULL"
                self._db.rows(query, recording, joining)
        return recording

    def has_sound_of(self, source: Source) -> bool:
        """Whether a source is noted with its sound."""
        return bool(self._db.value("SELECT 1 FROM sources WHERE hash = ? AND envelope IS NOT NULL", source.hash))

    def any_archived_with(self, size: int) -> bool:
        """Whether a source of any archived recording has so many bytes."""
        return bool(self._db.value("SELECT 1 FROM sources WHERE bytes = ? AND recording IS NOT NULL LIMIT 1", size))

    def hashes(self, recordings: Iterable[int | None]) -> list[str]:
        """Those of all the sources of these recordings."""
        return self._db.column(f"SELECT hash FROM sources WHERE recording {AMONG}", [*recordings])

    def lengths(self) -> list[float]:
        """Those of the archived recordings' sounds, in seconds and in order."""
        query = "SELECT DISTINCT seconds FROM sources WHERE recording IS NOT NULL AND seconds IS NOT NULL ORDER BY 1"
        return self._db.column(query)

    def as_long_as(self, seconds: float) -> list[int]:
        """The archived recordings of about this length."""
        query = "SELECT DISTINCT recording FROM sources WHERE recording IS NOT NULL AND seconds BETWEEN ? AND ?"
        return self._db.column(query, seconds - SLACK_SECONDS, seconds + SLACK_SECONDS)

    def without_envelopes(self, recordings: Iterable[int | None]) -> list[int]:
        """Those of these recordings whose envelopes are not known, as after an upgrade from format 2."""
        query = f"SELECT recording FROM sources WHERE recording {AMONG} GROUP BY 1 HAVING count(length(envelope)) = 0"
        return self._db.column(query, [*recordings])

    def drop_unused(self) -> None:
        """Forget the files that nothing came from any more."""
        unused = "NOT EXISTS (SELECT 1 FROM samples WHERE source = sources.hash)"
        self._db.rows(f"DELETE FROM sources WHERE recording IS NULL AND {unused}")

    def _like(self, sound: Sound | None, choice: str) -> Iterable[tuple[str, int | None]]:
        """The hash and the recording of each of some sources that has this sound."""
        if sound is None:
            return
        query = (
            f"SELECT hash, recording, seconds, digest, envelope FROM sources WHERE {choice} AND seconds BETWEEN ? AND ?"
        )
        as_long = self._db.rows(query, sound.seconds - SLACK_SECONDS, sound.seconds + SLACK_SECONDS)
        for known, recording, seconds, digest, envelope in as_long:
            if digest == sound.digest or (envelope and sound.matches(envelope, seconds)):
                yield known, recording


def file_hash(clip: Clip) -> str | None:
    """SHA-256 of the whole file that a clip is of, or None for bare samples."""
    if isinstance(clip.source, Audio | tuple):
        return None
    with clip.open() as content:
        if content.version is None or clip.is_whole:
            return hash_of(content)
        if len(_hashes) >= _KEPT_HASHES:
            _hashes.clear()
        digest = _hashes[content.version] = _hashes.get(content.version) or hash_of(content)
        return digest


def hash_of(content: Window) -> str:
    """SHA-256 of a file's bytes."""
    digest = hashlib.sha256()
    for offset in range(0, content.size, _HASHED_BYTES):
        digest.update(content.at(offset, _HASHED_BYTES))
    return digest.hexdigest()
