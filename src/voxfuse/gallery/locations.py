"""Where an archived recording's file was last seen, and how to tell that it is still there."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Location:
    """What a recording's file is, and where.

    Attributes
    ----------
    name : str
        Without folders.
    path : Path or None
        Where the user keeps it.
    kept_as : str or None
        For an upload, its name in the folder beside the gallery.
    format : str or None
        The headerless format that it was said to have.
    bytes : int
    stamp : str
        Its times on disk. While they and its size stay, it need not be hashed again.
    hash : str
        SHA-256 of its bytes.
    """

    name: str
    path: Path | None
    kept_as: str | None
    format: str | None
    bytes: int
    stamp: str
    hash: str

    def is_untouched(self) -> bool:
        """Whether the file at its path has not been written since it was hashed."""
        return bool(self.path and self.stamp and self.stamp == stamp_of(self.path))


def settled(path: Path) -> Path:
    """The one spelling of a file's place. A link to the file keeps its own name."""
    try:
        return path.parent.resolve() / path.name
    except (OSError, RuntimeError, ValueError):
        return path.absolute()


def as_stored(name: str) -> str:
    """A file's name without the bytes that are not text."""
    return name.encode(errors="replace").decode()


def stamp_of(path: Path) -> str:
    """Changes whenever the file is written, even if its time of modification is put back."""
    status = status_of(path)
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}" if status else ""


def status_of(path: Path | None) -> os.stat_result | None:
    """None if nothing is there."""
    try:
        return path.stat() if path else None
    except (OSError, ValueError):
        return None


def hash_of_file(path: Path) -> str:
    """SHA-256 of a file's bytes, or nothing if it is no file that can be read."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""
