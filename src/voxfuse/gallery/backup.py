"""Copy a gallery with its uploads into one file, and put such a file back."""

import os
import shutil
import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

from voxfuse.errors import GalleryError, UsageError
from voxfuse.files import written_whole
from voxfuse.gallery import check, drafts, failures, journal, uploads
from voxfuse.gallery.database import Database, connect
from voxfuse.gallery.journal import beside
from voxfuse.gallery.store import Gallery, dated
from voxfuse.gallery.uploads import Uploads

_RECORDINGS_TABLE = {2: "archive_files", 3: "recordings"}  # by format
_CONTENTS = """SELECT coalesce(name, 'voice-' || label), 0 FROM people UNION SELECT name, id FROM recordings"""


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
        The names, labels and archived files that are in the backup and were gone, perhaps erased.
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
    real, waiter = file.resolve(), gallery.database.waiter
    try:
        with drafts.folder_beside(real) as folder, closing(Gallery(folder / real.name, waiter)) as draft:
            _copy_if_sound(backup, draft, gallery.uploads)
            returned = _succeed(draft, gallery)
            counts = draft.enrolments.count(), draft.recordings.count()
            draft.close()
            kept = _swap(draft, gallery, real)
    except OSError as error:
        raise failures.explained(error, file) from error
    gallery.exists()  # which sweeps away the uploads that it no longer lists
    return Restoration(os.fspath(kept) if kept else None, *counts, returned)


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


def _copy_if_sound(backup: Path, draft: Gallery, current: Uploads) -> None:
    """An older backup carries no uploads. They may lie beside it, or still be the ``current`` gallery's."""
    try:
        with closing(Database(backup, draft.database.waiter, upgrade=False)) as source:
            _copy(source, Path(draft.database.path or ""), [Uploads(source), current])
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
    """Make the draft ready to follow the gallery, and return what it brings back.

    Ids and labels that the gallery gave out since the backup must not pass to anyone else. A gallery that is missing,
    damaged or older cannot tell them.
    """
    labels, sequences, contents = 0, [], None
    with (
        suppress(GalleryError),
        closing(Database(gallery.database.path, gallery.database.waiter, upgrade=False)) as old,
    ):
        labels, sequences = old.value("SELECT labels FROM clock"), old.rows("SELECT name, seq FROM sqlite_sequence")
        contents = set(old.rows(_CONTENTS))
    with draft.changing():
        draft.database.rows("UPDATE clock SET labels = max(labels, ?)", labels)
        for table, last in sequences:
            own = draft.database.value("DELETE FROM sqlite_sequence WHERE name = ? RETURNING seq", table)
            draft.database.rows("INSERT INTO sqlite_sequence VALUES (?, ?)", table, max(last, own or 0))
        with draft.database.pragma("secure_delete", "FAST"):
            if draft.database.rows("DELETE FROM carried_uploads RETURNING 1"):
                draft.clock.note_erasure()
    return [] if contents is None else [row[0] for row in draft.database.rows(_CONTENTS) if row not in contents]


def _swap(draft: Gallery, gallery: Gallery, file: Path) -> Path | None:
    """Put a draft in the place of the gallery's ``file``, and return where that is kept. No kill can leave neither."""
    kept = dated(file, "replaced") if file.exists() else None
    gallery.database.disconnect()
    with ExitStack() as lock:
        try:
            old = lock.enter_context(closing(Database(file, gallery.database.waiter, upgrade=False)))
            lock.enter_context(old.transaction())
        except GalleryError as error:  # one that is missing or broken has no writer to wait for
            if error.code == "gallery_locked":
                raise
        if kept:
            _link(file, kept)
            _link_all(gallery.uploads.folder, beside(kept, uploads.SUFFIX))
        _link_all(draft.uploads.folder, gallery.uploads.folder)
        for leftover in (beside(file, suffix) for suffix in journal.SUFFIXES):
            leftover.unlink(missing_ok=True)
        if os.name == "nt":  # where a file that is open cannot be replaced
            lock.close()
        Path(draft.database.path or "").replace(file)
    return kept


def _link_all(folder: Path, other: Path) -> None:
    for file in filter(Path.is_file, folder.glob("*")):
        other.mkdir(mode=0o700, exist_ok=True)
        (other / file.name).unlink(missing_ok=True)
        _link(file, other / file.name)


def _link(file: Path, other: Path) -> None:
    try:
        other.hardlink_to(file)
    except OSError:  # not every file system has links
        shutil.copy(file, other)
