"""Arrays computed from the stored audio, keyed by the fingerprint of whatever computed them."""

import json
import zlib
from collections.abc import Mapping, Sequence

import numpy as np
from safetensors.numpy import load, save

from voxfuse.errors import GalleryError
from voxfuse.gallery.database import Database

Arrays = dict[str, np.ndarray]
TABLES = ("observations", "templates", "sketches")


class Cache:
    """One fingerprint's observations of recordings, and its templates and sketches of speakers.

    A sketch is the short vector by which a large gallery is shortlisted. Writing for a recording or a
    speaker that has changed or gone in the meantime does nothing.
    """

    def __init__(self, database: Database, fingerprint: str) -> None:
        self._db, self._fingerprint = database, fingerprint

    def has(self, recording: int) -> bool:
        query = "SELECT 1 FROM observations WHERE recording = ? AND fingerprint = ?"
        return bool(self._db.value(query, recording, self._fingerprint))

    def observation(self, recording: int) -> Arrays | None:
        query = "SELECT arrays FROM observations WHERE recording = ? AND fingerprint = ?"
        found = self._db.value(query, recording, self._fingerprint)
        return None if found is None else self._unpack(found)

    def put_observation(self, recording: int, arrays: Arrays) -> None:
        query = "INSERT OR REPLACE INTO observations SELECT id, ?, ? FROM recordings WHERE id = ?"
        self._db.rows(query, self._fingerprint, pack(arrays), recording)

    def templates(self, speakers: Sequence[int], phrase: str | None = None) -> dict[int, Arrays]:
        """The templates that these speakers have for a phrase, or for free speech."""
        rows = self._db.rows(
            """SELECT speaker, arrays FROM templates
            WHERE speaker IN (SELECT value FROM json_each(?)) AND fingerprint = ? AND phrase = ?""",
            json.dumps(speakers),
            self._fingerprint,
            phrase or "",
        )
        return {speaker: self._unpack(arrays) for speaker, arrays in rows}

    def put_templates(
        self, speaker: int, revision: int, templates: Mapping[str | None, Arrays], sketch: np.ndarray
    ) -> None:
        key = (speaker, self._fingerprint)
        with self._db.transaction():
            if self._db.value("SELECT revision FROM speakers WHERE id = ?", speaker) != revision:
                return
            for phrase, arrays in templates.items():
                self._db.rows("REPLACE INTO templates VALUES (?, ?, ?, ?)", *key, phrase or "", pack(arrays))
            self._db.rows("REPLACE INTO sketches VALUES (?, ?, ?)", *key, sketch.astype("<f2").tobytes())

    def changed_since(self, revision: int) -> list[tuple[int, str, bytes | None]]:
        """Each speaker changed after ``revision``: id, name, and sketch in float16 if it is cached."""
        return self._db.rows(
            """SELECT id, name, vector FROM speakers
            LEFT JOIN sketches ON speaker = id AND fingerprint = ? WHERE revision > ?""",
            self._fingerprint,
            revision,
        )

    def drop_others(self) -> None:
        """Delete what other fingerprints have cached."""
        with self._db.transaction():
            for table in TABLES:
                self._db.rows(f"DELETE FROM {table} WHERE fingerprint != ?", self._fingerprint)

    def damaged(self) -> int:
        """How many cached arrays, of any fingerprint, fail their checksums."""
        return sum(
            not _is_whole(stored)
            for table in TABLES[:2]
            for (row,) in self._db.rows(f"SELECT rowid FROM {table}")
            for (stored,) in self._db.rows(f"SELECT arrays FROM {table} WHERE rowid = ?", row)
        )

    def _unpack(self, stored: bytes) -> Arrays:
        if not _is_whole(stored):
            raise GalleryError(f"{self._db.path} is damaged. Restore it from a backup.")
        return load(stored[:-4])


def pack(arrays: Arrays) -> bytes:
    """Safetensors, then their CRC-32."""
    data = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    return data + zlib.crc32(data).to_bytes(4)


def _is_whole(stored: bytes) -> bool:
    return zlib.crc32(stored[:-4]).to_bytes(4) == stored[-4:]
