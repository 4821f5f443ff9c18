"""The archived recordings, and the way from what users type to one of them and to its audio."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from datetime import UTC, datetime
from numbers import Integral
from pathlib import Path

from voxfuse.audio import Audio, Clip
from voxfuse.audio.sound import SLACK_SECONDS
from voxfuse.errors import AudioError, NotEnrolledError, Notice, UsageError
from voxfuse.gallery.database import AMONG, Database, paging
from voxfuse.gallery.locations import Location, as_stored, settled, status_of
from voxfuse.gallery.sources import Source, Sources, hash_of
from voxfuse.gallery.uploads import Uploads

RecordingKey = int | str | os.PathLike[str]
"""A recording's id, its path, or its file's name if no other has that."""

_KEPT_REMOVALS = 1000


@dataclass(frozen=True)
class StoredRecording:
    """A recording's row."""

    id: int
    location: Location
    seconds: float
    added: str
    notices: list[str]

    @property
    def title(self) -> str:
        """What results call it: its path, or else its file's name."""
        return os.fspath(self.location.path or self.location.name)


class Recordings:
    """The table of recordings. Change it only within a transaction."""

    def __init__(self, database: Database, uploads: Uploads) -> None:
        self._db, self._uploads, self._sources = database, uploads, Sources(database)

    def count(self) -> int:
        """The number of recordings."""
        return self._db.value("SELECT count(*) FROM recordings")

    def page(self, offset: int = 0, limit: int | None = None) -> list[StoredRecording]:
        """The recordings in order of adding."""
        return self._select(f"ORDER BY id {paging(offset, limit)}")

    def among(self, recordings: Iterable[int | None]) -> list[StoredRecording]:
        """Those of these that exist, in order of adding."""
        return self._select(f"WHERE id {AMONG} ORDER BY id", [*recordings])

    def get(self, recording: int | None) -> StoredRecording | None:
        """The one with this id, if it exists."""
        return next(iter(self.among([recording])), None)

    def at(self, path: Path | None) -> StoredRecording | None:
        """The one that was last seen at a ``settled`` path."""
        return next(iter(self._select("WHERE path = ?", path and os.fsencode(path))), None)

    def find(self, key: RecordingKey) -> StoredRecording:
        """The recording that a user means."""
        found = self.among([int(key)]) if isinstance(key, Integral) else self._called(Path(key))  # type: ignore[arg-type]
        if len(found) > 1:
            ids = ", ".join(str(recording.id) for recording in found)
            raise UsageError(f"Several recordings are called {key}.", f"Give the path, or one of the ids {ids}.")
        if not found:
            what = f"Recording {key}" if isinstance(key, Integral) else key
            raise NotEnrolledError(
                f"{what} is not in the archive.", "Check the list of recordings.", code="not_archived"
            )
        return found[0]

    def with_content(self, clip: Clip) -> StoredRecording | None:
        """The recording that is known to have these bytes or, for a path that leads nowhere, the one that was there."""
        if isinstance(clip.source, Audio | tuple):
            return None
        if isinstance(clip.source, str | os.PathLike):
            there = self.at(settled(Path(clip.source)))
            if there and (there.location.is_untouched() or not Path(clip.source).exists()):
                return there
        if not self._db.value("SELECT 1 FROM recordings LIMIT 1"):
            return None
        with clip.open() as content:
            if not self._sources.any_archived_with(content.size):
                return None
            return self.get(self._sources.recording_of(Source(hash_of(content), content.size)))

    def seems_present(self, recording: StoredRecording) -> bool:
        """Whether a file of the right size is in its place. This reads none of it."""
        status = status_of(self._place_of(recording))
        return status is not None and status.st_size == recording.location.bytes

    def audio(self, recording: StoredRecording) -> Clip | None:
        """Its audio, if that is in its place and unchanged. Errors about it will name no folder."""
        path, location = self._place_of(recording), recording.location
        if path is None or not self.seems_present(recording):
            return None
        clip = Clip(path, format=location.format, name=location.name)
        if location.kept_as or location.is_untouched():
            return clip
        try:
            with clip.open() as content:
                return clip if hash_of(content) == location.hash else None
        except AudioError:
            return None

    def add(self, location: Location) -> int:
        """Store a new recording, which ``describe`` completes. Returns its id."""
        query = "INSERT INTO recordings VALUES (NULL, '', NULL, NULL, NULL, 0, '', ?, 0, ?, '[]') RETURNING id"
        recording = self._db.value(query, location.hash, datetime.now(UTC).isoformat(timespec="seconds"))
        self.move(recording, location)
        return recording

    def describe(self, recording: int, seconds: float, notices: Sequence[str]) -> None:
        """Store what listening to a recording showed of it."""
        parts = [(n.cause, n.next_step, n.code) if isinstance(n, Notice) else (n, "", "") for n in notices]
        query = "UPDATE recordings SET (seconds, notices) = (?, ?) WHERE id = ?"
        self._db.rows(query, seconds, json.dumps(parts), recording)

    def move(self, recording: int, location: Location) -> None:
        """Note where a recording is now. Any other that was at that path has no place until it turns up again."""
        path = os.fsencode(location.path) if location.path else None
        self._db.rows("UPDATE recordings SET path = NULL WHERE path = ?", path)
        query = """UPDATE recordings SET (name, path, kept_as, format, bytes, stamp, hash) = (?, ?, ?, ?, ?, ?, ?)
            WHERE id = ?"""
        self._db.rows(query, location.name, path, *astuple(location)[2:], recording)

    def delete(self, recording: StoredRecording) -> None:
        """Delete a recording and all that hangs on it. Its length stays, lest work under way bring it back."""
        self._db.rows("DELETE FROM recordings WHERE id = ?", recording.id)
        removal = self._db.value("INSERT INTO removals VALUES (NULL, ?) RETURNING id", recording.seconds)
        self._db.rows("DELETE FROM removals WHERE id <= ?", removal - _KEPT_REMOVALS)

    def last_removal(self) -> int:
        """The number of the last removal, or 0."""
        return self._db.value("SELECT max(id) FROM removals") or 0

    def removed_since(self, removal: int, seconds: float) -> bool:
        """Whether a recording of about this length was removed after a ``last_removal``."""
        query = "SELECT 1 FROM removals WHERE id > ? AND abs(seconds - ?) <= ?"
        return bool(self._db.value(query, removal, seconds, SLACK_SECONDS))

    def _place_of(self, recording: StoredRecording) -> Path | None:
        kept_as = recording.location.kept_as
        return self._uploads.path_of(kept_as) if kept_as else recording.location.path

    def _called(self, path: Path) -> list[StoredRecording]:
        if found := (path.is_file() and self.with_content(Clip(path))) or self.at(settled(path)):
            return [found]
        if path.is_file():
            return []
        text = os.fspath(path)
        named = self._select("WHERE name = ?", as_stored(text))
        return named or self.among([int(text)] if text.isdecimal() and len(text) < 18 else [])

    def _select(self, choice: str, *values: object) -> list[StoredRecording]:
        return [
            StoredRecording(
                recording,
                Location(name, Path(os.fsdecode(path)) if path else None, *facts),
                seconds,
                added,
                [Notice(*parts) for parts in json.loads(notices)],
            )
            for recording, name, path, *facts, seconds, added, notices in self._db.rows(
                f"SELECT * FROM recordings {choice}", *values
            )
        ]
