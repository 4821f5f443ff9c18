"""A gallery's settings, and its adaptation with the marks of the voices that shaped it."""

import hashlib
from collections.abc import Iterable

from voxfuse.errors import Notice
from voxfuse.gallery.clock import Clock
from voxfuse.gallery.database import AMONG, Database

MODEL, SYSTEM, ADAPTATION, FALSE_ACCEPT_RATE = "model", "system", "adaptation", "false-accept-rate"
ADAPTATION_DROPPED = Notice(
    "The adaptation was fitted on this voice, so it goes too.", "Adapt again.", "adaptation_dropped"
)


def name_mark(name: str) -> str:
    """Stands for a speaker of a labelled corpus in the list of what an adaptation was fitted on."""
    return hashlib.sha256(name.encode()).hexdigest()


class Settings:
    """The tables of settings."""

    def __init__(self, database: Database) -> None:
        self._db, self._clock = database, Clock(database)

    def get(self, key: str) -> bytes | None:
        """A setting's value, or None."""
        return self._db.value("SELECT value FROM settings WHERE key = ?", key)

    def set(self, key: str, value: bytes | None) -> None:
        """Store a setting, or with None delete it. Any of them may change who is recognised in the archive."""
        with self._db.transaction():
            self._db.rows("DELETE FROM settings WHERE key = ?", key)
            if value is not None:
                self._db.rows("INSERT INTO settings VALUES (?, ?)", key, value)
            self._clock.next_epoch()
            self._clock.note_guessed(0)

    def rate(self) -> float | None:
        """The false accept rate that was set for the gallery, if any."""
        return float(stored) if (stored := self.get(FALSE_ACCEPT_RATE)) else None

    def set_adaptation(self, value: bytes | None, marks: Iterable[str] = ()) -> None:
        """Store an adaptation with its marks: the name marks, audio hashes and file hashes of what shaped it."""
        with self._db.transaction():
            if self._db.value("SELECT 1 FROM settings WHERE key = ?", ADAPTATION):
                self._clock.note_erasure()
            self.set(ADAPTATION, value)
            self._db.rows("DELETE FROM adapted_on")
            self._db.many("INSERT OR IGNORE INTO adapted_on VALUES (?)", ([mark] for mark in marks))

    def marks(self) -> list[str]:
        """Those that were stored with the adaptation."""
        return self._db.column("SELECT mark FROM adapted_on")

    def is_adapted_on(self, marks: Iterable[str]) -> bool:
        """Whether anything with one of these marks shaped the adaptation."""
        return bool(self._db.value(f"SELECT 1 FROM adapted_on WHERE mark {AMONG} LIMIT 1", [*marks]))

    def pass_mark(self, old: str, new: str) -> None:
        """Note that what had one mark goes by another too."""
        self._db.rows("INSERT OR IGNORE INTO adapted_on SELECT ? FROM adapted_on WHERE mark = ?", new, old)
