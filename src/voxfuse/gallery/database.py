"""One SQLite connection that follows a path: opening, migrating and transactions."""

import json
import os
import secrets
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from voxfuse.errors import GalleryError, Notice, UsageError
from voxfuse.gallery import failures, journal
from voxfuse.gallery.formats import APPLICATION_ID, FUNCTIONS, MIGRATIONS, statements
from voxfuse.gallery.waiting import Waiter, primary_code

AMONG = "IN (SELECT value FROM json_each(?))"
"""Tests a column against a list or a set, which may be longer than SQLite's limit on parameters."""

_PRAGMAS = (
    "secure_delete = ON",
    "synchronous = EXTRA",  # FULL does not flush the deletion of the journal, and that is the commit
    "fullfsync = ON",  # on macOS, a plain flush stops at the drive's cache
    "temp_store = MEMORY",
)
_HISTORY_COMMITS = 10_000  # a reader that is further behind takes the file for another, and reads it all again
_BACKUP_STEP_PAGES = 4096
_MOST_ROWS = 2**62


class _FileState(NamedTuple):
    identity: tuple[int, int]
    size: int
    times: tuple[int, int]


class Database:
    """The file that is at a path now, which is opened when it is first needed. Threads may share it.

    The rollback journal is used because, unlike WAL, it outlives no change. Each commit leaves a random stamp in
    the file's history. A file that lacks the last stamp seen is another one, or an older copy.

    Parameters
    ----------
    path : Path or None
        None for a database in memory.
    waiter : Waiter, optional
        It also tells of an upgrade.
    upgrade : bool
        Whether an older format is brought up to date.

    Attributes
    ----------
    replacements : int
        How often the file was found to be another. Ids that were read before that mean nothing after it.
    """

    _connection: sqlite3.Connection

    def __init__(self, path: Path | None, waiter: Waiter | None = None, *, upgrade: bool = True) -> None:
        self.path, self.replacements = path, 0
        self.file = path.absolute() if path else None
        self.waiter, self._lock, self._upgrades = waiter or Waiter(), threading.RLock(), upgrade
        self._is_held = self._is_connected = self._is_closed = self._is_copy = self._is_writing = False
        self._may_wait = True
        self._state: _FileState | None = None
        self._last_commit: tuple[int, int] | None = None

    def close(self) -> None:
        """Let go of the file for good."""
        with self._lock:
            self.disconnect()
            self._is_closed = True

    def disconnect(self) -> None:
        """Let go of the file until it is next needed."""
        with self._lock:
            if self._is_connected:
                self._connection.close()
            self._is_connected = self._is_copy = False

    @contextmanager
    def held(self, *, create: bool = False, wait: bool = True) -> Iterator[None]:
        """Keep other threads out and the connection as it is.

        Without ``create`` a missing file is an error. Unless told to ``wait``, so is a locked one.
        """
        with self._lock:
            was_held, could_wait = self._is_held, self._may_wait
            try:
                self._is_held = True
                if not was_held:
                    self._follow_path(create)
                self._may_wait = could_wait and wait
                yield
            except (sqlite3.Error, OSError) as error:
                raise failures.explained(error, self.path) from error
            finally:
                self._is_held, self._may_wait = was_held, could_wait

    def rows(self, query: str, *values: object) -> list[Any]:
        """Run a statement, and give all its rows as tuples. A list or a set among the values is for ``AMONG``."""
        with self.held():
            return self._run(query, [json.dumps([*own]) if isinstance(own, list | set) else own for own in values])

    def column(self, query: str, *values: object) -> list[Any]:
        """The first column of each row."""
        return [row[0] for row in self.rows(query, *values)]

    def value(self, query: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(query, *values)
        return rows[0][0] if rows else None

    def many(self, query: str, rows: Iterable[Sequence[object]]) -> None:
        """Run a statement that writes, once for each row of values."""
        with self.transaction():
            self._connection.executemany(query, rows)

    @contextmanager
    def transaction(self, *, write: bool = True, cache: bool = False) -> Iterator[None]:
        """All or nothing. An inner transaction joins the outer one.

        Parameters
        ----------
        write : bool
            False for several reads that must see one state.
        cache : bool
            Whether all that it writes can be computed again. A read-only gallery then takes it in memory.
        """
        with self.held(), ExitStack() as note:
            if self._connection.in_transaction:
                with self.held(wait=self._is_writing or not write):  # a reader that waits to write deadlocks
                    yield
                return
            try:
                self._begin(write, cache)
                changes, stamp = self._connection.total_changes, secrets.randbits(63)
                if write and not self._is_copy:
                    note.enter_context(journal.noted(self.file, [journal.last_stamp(self._connection), stamp]))
                yield
                self._commit(stamp if cache or self._connection.total_changes != changes else None)
            finally:
                self._connection.rollback()
                if self._is_copy:
                    self._run("PRAGMA query_only = ON")

    @contextmanager
    def pragma(self, name: str, meanwhile: str) -> Iterator[None]:
        """Change a setting of the connection for the length of a block."""
        with self.held():
            before = self.value(f"PRAGMA {name}")
            self._run(f"PRAGMA {name} = {meanwhile}")
            try:
                yield
            finally:
                self._run(f"PRAGMA {name} = {before}")

    def vacuum(self) -> None:
        """Rewrite the file. That takes a temporary copy and a journal, each up to its size."""
        with self.pragma("temp_store", "FILE"), ExitStack() as note:
            self._run("BEGIN IMMEDIATE")  # so that the note does not replace that of a transaction under way
            try:
                note.enter_context(journal.noted(self.file, [journal.last_stamp(self._connection)]))
            finally:
                self._connection.rollback()
            self._run("VACUUM")

    def copy_to(self, other: sqlite3.Connection) -> None:
        """Fill another database with one state of this one, while others go on using it."""
        with self.transaction(write=False):
            self._run("SELECT count(*) FROM sqlite_master")  # waits for the lock that the copying needs
            self._connection.backup(other, pages=_BACKUP_STEP_PAGES, progress=lambda *_: None)  # steps let Ctrl-C in

    def _run(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        def attempt() -> list[Any]:
            return self._connection.execute(query, values).fetchall()

        return self.waiter.retry(attempt) if self._may_wait else attempt()

    def _begin(self, write: bool, cache: bool) -> None:
        self._is_writing = write
        if cache and self._is_copy:
            self._run("PRAGMA query_only = OFF")
        try:
            self._run("BEGIN IMMEDIATE" if write else "BEGIN")
            if cache:  # only a write shows whether the file and its folder take one
                self._run(f"PRAGMA application_id = {APPLICATION_ID}")
        except sqlite3.OperationalError as error:
            if not cache or primary_code(error) not in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
                raise
            self._connection.rollback()
            self._move_to_memory()
            self._begin(write, cache)

    def _commit(self, stamp: int | None) -> None:
        if stamp is None:
            self._run("COMMIT")
            return
        (stamped,) = self._run("INSERT INTO history VALUES (NULL, ?) RETURNING commit_number, stamp", [stamp])
        self._run("DELETE FROM history WHERE commit_number <= ?", [stamped[0] - _HISTORY_COMMITS])
        self._run("COMMIT")
        self._last_commit, state = stamped, _state_of(self.file)
        if state and self._state and state.identity == self._state.identity and not self._is_copy:
            self._state = state

    def _move_to_memory(self) -> None:
        copy, checks_keys = connect(None), self.value("PRAGMA foreign_keys")
        self.copy_to(copy)
        self._connection.close()
        self._connection, self._is_copy = copy, True
        self._configure(checks_keys)

    def _follow_path(self, create: bool) -> None:
        """Connect anew if anyone else has touched the file: SQLite would not notice that it was swapped."""
        if self._is_closed:
            raise GalleryError("The gallery was closed in the meantime.", "Run this again.")
        state = _state_of(self.file)
        if self._is_connected and state == self._state:
            return
        self.disconnect()
        if not create and not (state and state.size):
            raise failures.missing(self.path)
        if self.file and state and state.size:
            journal.discard_if_foreign(self.file)
        elif self.file:
            _make_private_file(self.file)
        self._state = _state_of(self.file)
        self._connection, self._is_connected = connect(self.file), True
        try:
            self._prepare(create)
        except BaseException:
            self.disconnect()
            raise

    def _prepare(self, create: bool) -> None:
        seen, version = self._last_commit, self._version()
        if version == 0 and not create:
            raise failures.missing(self.path)
        self._configure(checks_keys=True)
        if not self._upgrades:
            return
        if version < len(MIGRATIONS):
            self._migrate()
        if seen and not self._run("SELECT 1 FROM history WHERE (commit_number, stamp) = (?, ?)", seen):
            self.replacements += 1
        (self._last_commit,) = self._run("SELECT max(commit_number), stamp FROM history")

    def _configure(self, checks_keys: bool) -> None:
        for pragma in (*_PRAGMAS, f"foreign_keys = {checks_keys:d}"):
            self._run(f"PRAGMA {pragma}")

    def _migrate(self) -> None:
        with self.pragma("foreign_keys", "OFF"), self.transaction(cache=True):
            for name, function in FUNCTIONS.items():
                self._connection.create_function(name, -1, function)
            version = self.value("PRAGMA user_version")  # another program may have been quicker
            for script in MIGRATIONS[version:]:
                for statement in statements(script):
                    self._run(statement)
            self._run(f"PRAGMA user_version = {len(MIGRATIONS)}")
        if 0 < version < len(MIGRATIONS) and not self._is_copy:
            cause = f"The gallery was upgraded from format {version} to {len(MIGRATIONS)}. An older voxfuse refuses it."
            self.waiter.notify(Notice(cause, code="gallery_upgraded"))

    def _version(self) -> int:
        with self.transaction(write=False):
            tables = self.value("SELECT count(*) FROM sqlite_master")
            owner, version = self.value("PRAGMA application_id"), self.value("PRAGMA user_version")
        is_stray_byte = self._state is not None and self._state.size == 1  # SQLite takes that for an empty database
        if owner != APPLICATION_ID and (owner or version or tables or is_stray_byte):
            raise failures.foreign(self.path)
        if version > len(MIGRATIONS):
            cause = "The gallery was written by a newer voxfuse."
            raise GalleryError(cause, "Upgrade voxfuse to open it.", code="gallery_too_new", path=self.path)
        return version


def connect(file: Path | None) -> sqlite3.Connection:
    """By a plain path, since SQLite refuses the URI of a Windows share."""
    address = file.absolute() if file else ":memory:"
    return sqlite3.connect(address, timeout=0, isolation_level=None, check_same_thread=False)


def paging(offset: int, limit: int | None) -> str:
    """The end of a query that skips ``offset`` rows and gives at most ``limit``, as a user asks."""
    counts = offset, _MOST_ROWS if limit is None else limit
    if wrong := [count for count in counts if not isinstance(count, Integral) or count < 0]:
        raise UsageError(f"{wrong[0]!r} cannot be an offset or a limit.", "Give a whole number, 0 or more.")
    skipped, most = (min(int(count), _MOST_ROWS) for count in counts)
    return f"LIMIT {most} OFFSET {skipped}"


def _make_private_file(file: Path) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        os.close(os.open(file, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    if not file.stat().st_size:
        file.chmod(0o600)


def _state_of(file: Path | None) -> _FileState | None:
    if file is None:
        return None
    try:
        found = file.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return _FileState((found.st_dev, found.st_ino), found.st_size, (found.st_mtime_ns, found.st_ctime_ns))
