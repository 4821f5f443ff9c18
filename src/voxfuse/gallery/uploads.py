"""The folder beside a gallery that keeps the archived recordings which have no file of their own.

The gallery is the truth, and the folder follows it. A file is put there under the gallery's lock, before the commit
that lists it. So whoever holds that lock may delete any file that is not listed.
"""

import re
import shutil
import tempfile
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from voxfuse.audio.access import Window
from voxfuse.files import written_whole
from voxfuse.gallery.database import Database
from voxfuse.gallery.journal import beside
from voxfuse.gallery.locations import hash_of_file

SUFFIX = ".uploads"
PART_BYTES = 1 << 23
_KEPT_NAME = re.compile(r"[0-9a-f]{64}")
_DRAFT_NAME = re.compile(r"\.voxfuse-.*")


class Uploads:
    """Each file is called by its hash, so no client has a say in a path."""

    def __init__(self, database: Database) -> None:
        self._db = database

    @cached_property
    def folder(self) -> Path:
        """Where they are. For a gallery in memory, it is deleted with this object."""
        if self._db.file:
            return beside(self._db.file, SUFFIX)
        self._temporary = tempfile.TemporaryDirectory(prefix="voxfuse-uploads-")
        return Path(self._temporary.name)

    def path_of(self, kept_as: str) -> Path | None:
        """Where a kept file is. None for a name that ``keep`` cannot have given."""
        return self.folder / kept_as if _KEPT_NAME.fullmatch(kept_as) else None

    def keep(self, content: Window, digest: str) -> str:
        """Within a transaction, copy a file in, and return the name that it is kept as."""
        self._write(digest, iter(lambda: content.read(PART_BYTES), b""))
        return digest

    def sweep(self) -> None:
        """Delete the files that the gallery does not list, and unpack those that only a backup's rows carry."""
        if not self._strays() and not self._carried_only():
            return
        with self._db.transaction():
            for stray in self._strays():
                if stray.is_dir():
                    shutil.rmtree(stray)
                else:
                    stray.unlink()
            for kept_as, recording in self._carried_only().items():
                parts = self._db.column("SELECT rowid FROM carried_uploads WHERE recording = ? ORDER BY 1", recording)
                query = "SELECT part FROM carried_uploads WHERE rowid = ?"
                self._write(kept_as, (self._db.value(query, part) for part in parts))

    def changed(self) -> list[int]:
        """The recordings whose kept files are there, but do not have their hashes."""
        return [own for name, own in self._listed("true").items() if hash_of_file(self.folder / name) not in (name, "")]

    def _listed(self, choice: str) -> dict[str, int]:
        rows = self._db.rows(f"SELECT kept_as, id FROM recordings WHERE kept_as IS NOT NULL AND {choice}")
        return {kept_as: recording for kept_as, recording in rows if self.path_of(kept_as)}

    def _carried_only(self) -> dict[str, int]:
        carried = self._listed("id IN (SELECT recording FROM carried_uploads)")
        return {kept_as: recording for kept_as, recording in carried.items() if not (self.folder / kept_as).exists()}

    def _strays(self) -> list[Path]:
        """Only what voxfuse could have put there."""
        files = list(self.folder.glob("*"))
        listed = self._listed("true") if files else {}
        ours = [file for file in files if _KEPT_NAME.fullmatch(file.name) or _DRAFT_NAME.fullmatch(file.name)]
        return [file for file in ours if file.name not in listed]

    def _write(self, kept_as: str, parts: Iterable[bytes]) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with written_whole(self.folder / kept_as, private=True) as draft, draft.open("wb") as file:
            file.writelines(parts)
