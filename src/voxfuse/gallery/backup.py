"""Copy a gallery with its uploads into one file, and put such a file back."""

import os
import shutil
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from voxfuse.errors import GalleryError, UsageError
from voxfuse.files import written_whole
from voxfuse.gallery import check, failures, journal, uploads
from voxfuse.gallery.database import Database, connect
from voxfuse.gallery.journal import beside
from voxfuse.gallery.store import RESTORING, Gallery, dated
from voxfuse.gallery.uploads import Uploads

_RECORDINGS_TABLE = {2: "archive_files", 3: "recordings"}  # by format
_SPEAKERS = "SELECT name FROM people WHERE enrolled_revision IS NOT NULL"


@dataclass(frozen=True)
class Restoration:
    """What a restore did.

    Attributes
    ----------
    kept : str or None
        The file that now holds the gallery that was replaced, if there was one.
    speakers, recordings : int
        How many are enrolled and archived now.
    returned : list of str
        The speakers who are in the backup and were no longer enrolled. Any who were erased since are back.
    """

    kept: str | None
    speakers: int
    recordings: int
    returned: list[str]


def back_up(gallery: Gallery, target: Path) -> None:
    """Write a consistent copy in the gallery's own format, which only its owner can read, or nothing."""
    if gallery.database.path is None:
        _copy(gallery.database, target, [gallery.uploads])
        return
    with closing(Database(gallery.database.path, gallery.database.waiter, upgrade=False)) as as_it_is:
        _copy(as_it_is, target, [gallery.uploads])


def restore(gallery: Gallery, backup: Path) -> Restoration:
    """Check a backup, set the gallery aside, and put a copy of the backup in its place."""
    if (file := gallery.database.file) is None:
        raise UsageError("A gallery in memory cannot be restored.", "Open a copy of the backup instead.")
    if not backup.is_file() or not backup.stat().st_size:
        raise UsageError(f"{backup} is missing or empty.", "Give a file that a backup wrote.")
    folder, real = beside(file, RESTORING), file.resolve()
    shutil.rmtree(folder, ignore_errors=True)
    try:
        with closing(Database(backup, gallery.database.waiter, upgrade=False)) as source:
            _copy(source, folder / file.name, [Uploads(source), gallery.uploads])
        with closing(Gallery(folder / file.name, gallery.database.waiter)) as draft:
            _require_sound(draft, backup)
            returned = _succeed(draft, gallery)
            counts = draft.enrolments.count(), draft.recordings.count()
        gallery.database.disconnect()
        kept = dated(real, "replaced")
        for suffix in ("", *journal.SUFFIXES):
            _move(beside(real, suffix), beside(kept, suffix))
        _move(gallery.uploads.folder, beside(kept, uploads.SUFFIX))
        _move(draft.uploads.folder, gallery.uploads.folder)
        _move(folder / file.name, real)
    except OSError as error:
        raise failures.explained(error, file) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    return Restoration(os.fspath(kept) if kept.exists() else None, *counts, returned)


def _copy(database: Database, target: Path, folders: Sequence[Uploads]) -> None:
    database.value("PRAGMA user_version")  # a fault of the source is told as such, before anything is made
    try:
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with written_whole(target, private=True, overwrite=False) as draft, closing(connect(draft)) as copy:
            copy.execute("PRAGMA journal_mode = OFF")
            database.copy_to(copy)
            if table := _RECORDINGS_TABLE.get(copy.execute("PRAGMA user_version").fetchone()[0]):
                _carry(copy, table, folders)
                copy.execute("INSERT INTO history VALUES (NULL, random())")  # so that no journal is taken for its own
            if copy.execute("SELECT needs_scrub FROM clock").fetchone()[0]:
                copy.execute("VACUUM")
    except (sqlite3.Error, OSError) as error:
        raise failures.explained(error, target if isinstance(error, OSError) else database.path) from error


def _carry(copy: sqlite3.Connection, table: str, folders: Sequence[Uploads]) -> None:
    """Put each upload that a copy lists into it, from the first folder that has it."""
    copy.execute(
        f"""CREATE TABLE IF NOT EXISTS carried_uploads (
            recording INTEGER NOT NULL REFERENCES {table} ON DELETE CASCADE,
            part BLOB NOT NULL
        )"""
    )
    query = f"""SELECT id, kept_as FROM {table}
        WHERE kept_as IS NOT NULL AND id NOT IN (SELECT recording FROM carried_uploads)"""
    for recording, kept_as in copy.execute(query).fetchall():
        places = [path for folder in folders if (path := folder.path_of(kept_as)) and path.is_file()]
        for path in places[:1]:
            with path.open("rb") as file:
                while part := file.read(uploads.PART_BYTES):
                    copy.execute("INSERT INTO carried_uploads VALUES (?, ?)", (recording, part))


def _require_sound(draft: Gallery, backup: Path) -> None:
    try:
        draft.uploads.sweep()
        found = check.problems(draft)
    except GalleryError as error:
        if error.code != "gallery_damaged":
            raise
        found = ["Its structure is broken."]
    if found:
        cause = f"The backup is damaged, so nothing was changed. {found[0]}"
        raise GalleryError(cause, "Restore another one.", code="backup_damaged", path=backup)


def _succeed(draft: Gallery, gallery: Gallery) -> list[str]:
    """Make the draft ready to follow the gallery, and return the names that it brings back.

    Ids and labels that the gallery gave out since the backup must not pass to anyone else. A gallery that is missing,
    damaged or older cannot tell them.
    """
    labels, sequences, enrolled = 0, [], None
    with (
        suppress(GalleryError),
        closing(Database(gallery.database.path, gallery.database.waiter, upgrade=False)) as old,
    ):
        labels, sequences = old.value("SELECT labels FROM clock"), old.rows("SELECT name, seq FROM sqlite_sequence")
        enrolled = set(old.column(_SPEAKERS))
    with draft.changing():
        draft.database.rows("UPDATE clock SET labels = max(labels, ?)", labels)
        for table, last in sequences:
            own = draft.database.value("DELETE FROM sqlite_sequence WHERE name = ? RETURNING seq", table)
            draft.database.rows("INSERT INTO sqlite_sequence VALUES (?, ?)", table, max(last, own or 0))
        with draft.database.pragma("secure_delete", "FAST"):
            if draft.database.rows("DELETE FROM carried_uploads RETURNING 1"):
                draft.clock.note_erasure()
    return [] if enrolled is None else sorted(set(draft.database.column(_SPEAKERS)) - enrolled)


def _move(old: Path, new: Path) -> None:
    if old.exists():
        shutil.move(old, new)
