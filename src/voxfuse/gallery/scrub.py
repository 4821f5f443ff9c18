"""Finish an erasure, so that no byte of it stays in the file.

Deleting rows is not enough: SQLite leaves copies of them wherever it once moved them between pages. Its VACUUM writes
the file anew from the rows that are left.
"""

import errno
import shutil

from voxfuse.gallery.cache import delete_given_up
from voxfuse.gallery.clock import Clock
from voxfuse.gallery.database import Database


def scrub(database: Database) -> None:
    """Clear the file of what was erased, if that is still to do. It takes room for two copies of the file."""
    with database.held():
        if not (erasures := Clock(database).erasures()):
            return
        if database.file and shutil.disk_usage(database.file.parent).free < 2 * database.file.stat().st_size:
            raise OSError(errno.ENOSPC, "No room to rewrite the gallery")
        with database.pragma("secure_delete", "FAST"):
            delete_given_up(database)
        if database.file:
            database.vacuum()
        with database.transaction():
            database.rows("UPDATE clock SET needs_scrub = 0 WHERE needs_scrub = ?", erasures)
