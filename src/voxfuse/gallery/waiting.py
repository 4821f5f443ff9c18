"""Wait for a gallery that another program has locked: not in silence, and no longer than it is wanted."""

import sqlite3
import time
from collections.abc import Callable
from typing import TypeVar

from voxfuse.errors import Notice

Outcome = TypeVar("Outcome")

SILENT_SECONDS = 2.0
PATIENCE_SECONDS = 600.0  # the other program may be rewriting a large file
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.001, 0.05

WAITING = Notice("Waiting for the gallery, which another program has locked.", code="gallery_locked")


class Waiter:
    """Retries in Python, because no signal can interrupt SQLite's own waiting.

    Parameters
    ----------
    notify : callable, optional
        Told once in each wait that is long enough to notice.
    """

    def __init__(self, notify: Callable[[str], None] = lambda notice: None) -> None:
        self.notify, self._patience_seconds = notify, PATIENCE_SECONDS

    def cancel(self) -> None:
        """From now on, give up any wait that is longer than for an ordinary commit. Any thread may call this."""
        self._patience_seconds = SILENT_SECONDS

    def retry(self, attempt: Callable[[], Outcome]) -> Outcome:
        """What ``attempt`` returns once the file is free. If patience runs out first, SQLite's error is raised."""
        began, pause, told = time.monotonic(), _FIRST_PAUSE_SECONDS, False
        while True:
            try:
                return attempt()
            except sqlite3.OperationalError as error:
                waited = time.monotonic() - began
                if primary_code(error) != sqlite3.SQLITE_BUSY or waited > self._patience_seconds:
                    raise
            if waited >= SILENT_SECONDS and not told:
                self.notify(WAITING)
                told = True
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def primary_code(error: Exception) -> int:
    """SQLite's result code without its extension, or 0 for an error from elsewhere."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
