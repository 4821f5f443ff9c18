"""One SQLite connection: opening, migrating, transactions, and errors in users' terms."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from voxfuse.errors import EmptyGalleryError, GalleryError
from voxfuse.gallery.schema import APPLICATION_ID, MIGRATIONS

_PATIENCE = 600.0  # seconds to wait for another process, which may be rewriting a large file


class Database:
    """Threads may share it. The rollback journal is used because, unlike WAL, it outlives no change."""

    def __init__(self, path: Path | None, *, create: bool) -> None:
        self.path = path
        self._lock = threading.RLock()
        with self._explained():
            self._connection = _connect(path, create)
        try:
            self._prepare(create)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._lock, self._explained():
            return self._connection.execute(query, values).fetchall()

    def value(self, query: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(query, *values)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """All or nothing. An inner transaction joins the outer one."""
        with self._lock, self._explained():
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield
                self._connection.commit()
            finally:
                self._connection.rollback()

    def scrub(self) -> None:
        """Finish a deletion by rewriting the file.

        SQLite zeroes deleted rows, but not the copies that it left when it once moved them between pages.
        """
        epoch = self.value("SELECT epoch FROM clock WHERE needs_scrub")
        if epoch is not None:
            self.rows("VACUUM")
            self.rows("UPDATE clock SET needs_scrub = 0 WHERE epoch = ?", epoch)

    def backup(self, target: Path) -> None:
        if target.exists():
            raise GalleryError(f"{target} exists already. Choose another name, or delete it first.")
        partial = target.with_name(target.name + ".partial")
        try:
            with self._lock, self._explained(target):
                partial.unlink(missing_ok=True)
                with closing(_connect(partial, create=True)) as copy:
                    self._connection.backup(copy)
                partial.replace(target)
        finally:
            with suppress(OSError):
                partial.unlink()

    def _prepare(self, create: bool) -> None:
        if self._version() == 0 and not create:
            raise _missing(self.path)
        for pragma in ("foreign_keys = ON", "secure_delete = ON", "synchronous = FULL"):
            self.rows(f"PRAGMA {pragma}")
        if self._version() < len(MIGRATIONS):
            with self.transaction():
                for script in MIGRATIONS[self._version() :]:
                    for statement in script.split(";"):
                        self.rows(statement)
                self.rows(f"PRAGMA application_id = {APPLICATION_ID}")
                self.rows(f"PRAGMA user_version = {len(MIGRATIONS)}")
        with suppress(GalleryError):  # a full or read-only disk must not keep anyone from reading
            self.scrub()

    def _version(self) -> int:
        with self.transaction(write=False):
            owner, version = self.value("PRAGMA application_id"), self.value("PRAGMA user_version")
            tables = self.value("SELECT count(*) FROM sqlite_master")
        if owner != APPLICATION_ID and (owner or version or tables or self._holds_stray_byte()):
            raise GalleryError(f"{self.path} is not a voxfuse gallery. Name another file with --gallery.")
        if version > len(MIGRATIONS):
            raise GalleryError(f"{self.path} was written by a newer voxfuse. Upgrade voxfuse to open it.")
        return version

    def _holds_stray_byte(self) -> bool:
        """SQLite takes a file of one byte for an empty database."""
        return self.path is not None and self.path.stat().st_size == 1

    @contextmanager
    def _explained(self, path: Path | None = None) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            advice = {
                sqlite3.SQLITE_NOTADB: "is not a voxfuse gallery. Name another file with --gallery.",
                sqlite3.SQLITE_CORRUPT: "is damaged. Restore it from a backup.",
                sqlite3.SQLITE_FULL: "cannot grow, because the disk is full. Free some space and try again.",
                sqlite3.SQLITE_BUSY: "is held by another program. Close that program and try again.",
            }.get(code, f"cannot be used ({error}). Check the path, its permissions and the free disk space.")
            raise GalleryError(f"{path or self.path} {advice}") from error


def _connect(path: Path | None, create: bool) -> sqlite3.Connection:
    if path and not path.exists():
        if not create:
            raise _missing(path)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    elif path and create and not path.stat().st_size:
        path.chmod(0o600)
    address = f"{path.absolute().as_uri()}?mode=rw" if path else ":memory:"
    return sqlite3.connect(address, _PATIENCE, uri=True, isolation_level=None, check_same_thread=False)


def _missing(path: Path | None) -> EmptyGalleryError:
    return EmptyGalleryError(f"There is no gallery at {path}. Enrol someone with: voxfuse enroll NAME FILE")
