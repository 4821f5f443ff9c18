"""The counters by which a running reader learns what others did."""

from typing import NamedTuple

from voxfuse.gallery.database import Database


class Time(NamedTuple):
    """The revision rises with every change to a person. When the epoch changes, all must be read again."""

    epoch: int
    revision: int


class Clock:
    """The one row of counters. Change it only within a transaction."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def now(self) -> Time:
        """The epoch changes when someone is deleted or merged, a setting changes, or the file is replaced."""
        with self._db.held():
            ((epoch, revision),) = self._db.rows("SELECT epoch, revision FROM clock")
            return Time(self._db.replacements << 32 | epoch, revision)

    def next_revision(self) -> int:
        """Begin a revision, and give it."""
        return self._db.value("UPDATE clock SET revision = revision + 1 RETURNING revision")

    def next_epoch(self) -> None:
        """Make every reader start over."""
        self._db.rows("UPDATE clock SET epoch = epoch + 1")

    def next_label(self) -> int:
        """A number that no label has had."""
        return self._db.value("UPDATE clock SET labels = labels + 1 RETURNING labels")

    def note_erasure(self) -> None:
        """Note that the file holds traces of something, until it is next scrubbed."""
        self._db.rows("UPDATE clock SET needs_scrub = needs_scrub + 1")

    def erasures(self) -> int:
        """How many erasures have left traces."""
        return self._db.value("SELECT needs_scrub FROM clock")

    def guessed(self) -> int:
        """The revision as of which the archive's voices were compared with the enrolled."""
        return self._db.value("SELECT guessed FROM clock")

    def note_guessed(self, revision: int) -> None:
        """Set ``guessed``. With 0, all voices are compared again."""
        self._db.rows("UPDATE clock SET guessed = ?", revision)
