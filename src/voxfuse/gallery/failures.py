"""What can go wrong with a gallery's file, in users' terms."""

import errno
import sqlite3
from pathlib import Path

from voxfuse.errors import ChangedMeanwhileError, EmptyGalleryError, GalleryError
from voxfuse.gallery.waiting import primary_code

_NOT_A_GALLERY = ("This is not a voxfuse gallery.", "Name another file.", "not_a_gallery")
_DAMAGED = ("The gallery is damaged.", "Restore it from a backup.", "gallery_damaged")
_BY_SQLITE_CODE = {
    sqlite3.SQLITE_NOTADB: _NOT_A_GALLERY,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_FULL: ("The disk is full.", "Free some space and try again.", "disk_full"),
    sqlite3.SQLITE_BUSY: ("Another program has locked the gallery.", "Close it and try again.", "gallery_locked"),
    sqlite3.SQLITE_READONLY: (
        "The gallery is read-only.",
        "Allow writing to the file and its folder, or work on a copy.",
        "gallery_read_only",
    ),
}


def explained(error: sqlite3.Error | OSError, path: Path | None) -> GalleryError:
    """The error to raise for one of SQLite's or the system's."""
    code = sqlite3.SQLITE_FULL if getattr(error, "errno", 0) == errno.ENOSPC else primary_code(error)
    if code in _BY_SQLITE_CODE:
        return _error(*_BY_SQLITE_CODE[code], path)
    cause = f"The file cannot be used ({getattr(error, 'strerror', None) or error})."
    return GalleryError(cause, "Check the path, its permissions and the free disk space.", path=path)


def missing(path: Path | None) -> EmptyGalleryError:
    """The file does not exist, or is empty."""
    return EmptyGalleryError("There is no gallery yet.", "Enrol someone first.", path=path)


def foreign(path: Path | None) -> GalleryError:
    """The file is something else."""
    return _error(*_NOT_A_GALLERY, path)


def damaged(path: Path | None = None) -> GalleryError:
    """Something in the file fails its checksum, or is gone."""
    return _error(*_DAMAGED, path)


def changed_meanwhile(what: str) -> GalleryError:
    """What some work began from is no longer there when its result is to be stored."""
    return ChangedMeanwhileError(f"{what} in the meantime.", "Run this again.")


def may_lack_room(error: GalleryError) -> bool:
    """Whether a full disk could be the cause. A quota or a limit on file size shows as a plain I/O error."""
    return error.code in ("disk_full", GalleryError.code)


def _error(cause: str, next_step: str, code: str, path: Path | None) -> GalleryError:
    return GalleryError(cause, next_step, code=code, path=path)
