"""Keep the journal of a killed transaction from being played into another file.

SQLite rolls back whatever journal it finds into whatever file has the gallery's name, which ruins a backup that was
moved there after a crash. So while a transaction runs, a note beside the journal gives the stamps that the gallery's
history can end in: the one before it, and its own. A whole file that ends in another is not the journal's.

Older releases left no note. Their journals mostly hold the file's header as it was, with its count of commits, and a
whole file whose count is neither that nor one more is not theirs.
"""

import json
import os
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

SUFFIXES = _JOURNAL, _NOTE = "-journal", "-stamps"
_MAGIC = bytes.fromhex("d9d505f920a163d7")
_SEGMENT = struct.Struct(">8sI8xII")  # the magic, the number of records, and the bytes of a sector and of a page
_CHANGE_COUNTER = struct.Struct(">24xI")  # from the start of the first page


def beside(file: Path, suffix: str) -> Path:
    """The path that has the gallery's name and a suffix."""
    return file.with_name(file.name + suffix)


@contextmanager
def noted(file: Path | None, stamps: list[int | None]) -> Iterator[None]:
    """Keep the note for as long as there may be a journal. Without one, as on a full disk, SQLite has its own way."""
    if file is None:
        yield
        return
    journal, note = (beside(file.resolve(), suffix) for suffix in SUFFIXES)
    text = json.dumps(stamps)
    with suppress(OSError):
        note.unlink(missing_ok=True)  # a new file can be empty after a power cut, but never out of date
        note.write_text(text)
    try:
        yield
    finally:
        with suppress(OSError):
            if not journal.exists() and note.read_text() in (text, ""):  # or else it is the next writer's by now
                note.unlink()


def discard_if_foreign(file: Path) -> None:
    """Delete a journal that was made for another file. Call this before SQLite opens the gallery."""
    journal, note = (beside(file.resolve(), suffix) for suffix in SUFFIXES)
    with suppress(OSError, ValueError, struct.error, sqlite3.Error):  # a file that is half written is the journal's own
        if not journal.exists():
            return
        if _has_other_stamp(file, note) if note.exists() else _has_other_count(file, journal, note):
            journal.unlink()
            note.unlink()


def last_stamp(connection: sqlite3.Connection) -> int | None:
    """That of the last commit. Format 1 has none."""
    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'history'").fetchall():
        return None
    return connection.execute("SELECT stamp, max(commit_number) FROM history").fetchall()[0][0]


def _has_other_stamp(file: Path, note: Path) -> bool:
    text = note.read_text()
    with _as_it_stands(file) as connection:
        is_other = last_stamp(connection) not in json.loads(text) and _is_whole(connection)
    return is_other and note.read_text() == text  # or else it is the next writer's by now


def _has_other_count(file: Path, journal: Path, note: Path) -> bool:
    before = _count_before(journal)
    if before is None or note.exists() or _count_before(journal) != before:
        return False  # a transaction of this process may be under way, and closing the file would drop its locks
    with file.open("rb") as opened:
        (count,) = _CHANGE_COUNTER.unpack(opened.read(_CHANGE_COUNTER.size))
    with _as_it_stands(file) as connection:
        is_other = count not in (before, before + 1) and _is_whole(connection)
    return is_other and _count_before(journal) == before


def _count_before(journal: Path) -> int | None:
    """The change counter that a rollback would put back. None if it would not write the first page."""
    with journal.open("rb") as opened:
        while (header := opened.read(_SEGMENT.size)).startswith(_MAGIC):
            _, records, sector_bytes, page_bytes = _SEGMENT.unpack(header)
            if sector_bytes < _SEGMENT.size:
                return None
            opened.seek(sector_bytes - _SEGMENT.size, os.SEEK_CUR)
            for _ in range(records):  # each is a page's number, the page and a checksum
                if struct.unpack(">I", opened.read(4)) == (1,):
                    return _CHANGE_COUNTER.unpack(opened.read(_CHANGE_COUNTER.size))[0]
                opened.seek(page_bytes + 4, os.SEEK_CUR)
            opened.seek(-opened.tell() % sector_bytes, os.SEEK_CUR)
    return None


def _as_it_stands(file: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True))


def _is_whole(connection: sqlite3.Connection) -> bool:
    return connection.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
