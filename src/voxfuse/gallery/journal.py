"""Keep the journal of a killed transaction from being played into another file.

SQLite rolls back whatever journal it finds into whatever file has the gallery's name, which ruins a backup that was
moved there after a crash. So while a transaction runs, a note beside the journal gives the stamps that the gallery's
history can end in: the one before it, and its own. A whole file that ends in another is not the journal's.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

SUFFIXES = _JOURNAL, _NOTE = "-journal", "-stamps"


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
    with suppress(OSError, ValueError, sqlite3.Error):  # a file that is half written is the journal's own
        text = note.read_text()
        if journal.exists() and _is_whole_and_other(file, json.loads(text)) and note.read_text() == text:
            journal.unlink()
            note.unlink()


def last_stamp(connection: sqlite3.Connection) -> int | None:
    """That of the last commit. Format 1 has none."""
    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'history'").fetchall():
        return None
    return connection.execute("SELECT stamp, max(commit_number) FROM history").fetchall()[0][0]


def _is_whole_and_other(file: Path, stamps: list[int | None]) -> bool:
    with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as as_it_stands:
        if last_stamp(as_it_stands) in stamps:
            return False
        return as_it_stands.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
