"""The folders beside a gallery in which a backup is checked before it is restored.

Each holds a small database that its maker keeps locked, so one that a killed restore left can be told and deleted.
"""

import glob
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from voxfuse.gallery.database import connect

_MARK, _LOCK = ".restoring-", ".in-use"


@contextmanager
def folder_beside(file: Path) -> Iterator[Path]:
    """A new folder for its owner alone, for the length of a block."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    scratch = tempfile.TemporaryDirectory(prefix=file.name + _MARK, dir=file.parent)
    with scratch as folder, closing(connect(Path(folder, _LOCK))) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        yield Path(folder)


def delete_abandoned(file: Path) -> None:
    """Delete the folders beside a gallery that nobody is using."""
    for folder in file.parent.glob(f"{glob.escape(file.name)}{_MARK}*"):
        with suppress(sqlite3.Error, OSError):
            with closing(connect(folder / _LOCK)) as lock:
                lock.execute("BEGIN EXCLUSIVE")
            shutil.rmtree(folder)
