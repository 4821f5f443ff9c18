"""One row of a corpus, and the rules for its labels."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from voxfuse.audio import Clip
from voxfuse.errors import CorpusError, UsageError

MAX_NAME_LENGTH = 200


@dataclass(frozen=True)
class Entry:
    """A recording, or a span of one, with whatever labels its list gives."""

    path: Path
    speaker: str | None = None
    phrase: str | None = None
    session: str | None = None
    """The occasion of the recording: a call, a chapter, a day."""
    start: float | None = None
    end: float | None = None
    channel: int | None = None
    key: str = field(default="", compare=False)
    """The list's own id for the row, where it has one."""
    origin: str = field(default="", compare=False)
    """The list and line, for messages."""

    @property
    def clip(self) -> Clip:
        return Clip(self.path, self.start, self.end, self.channel)

    @property
    def label(self) -> str:
        """An id without spaces, as score files need."""
        span = f"@{self.start or 0:g}-{self.end or ''}" if self.start or self.end else ""
        return "_".join((self.key or f"{self.path}{span}").split())


def clean_name(name: str, *, kind: str = "name") -> str:
    """The one spelling of names that differ only by Unicode form or outer spaces."""
    cleaned = unicodedata.normalize("NFC", name).strip()
    if not 1 <= len(cleaned) <= MAX_NAME_LENGTH:
        raise UsageError(f"A {kind} must have 1 to {MAX_NAME_LENGTH} characters. Choose another.")
    if any(character == "\0" or unicodedata.category(character) == "Cs" for character in cleaned):
        raise UsageError(f"The {kind} {cleaned!r} holds bytes that are not text. Type it again in UTF-8.")
    return cleaned


def clean_phrase(phrase: str | None) -> str | None:
    """The one spelling of a pass-phrase. Case, spacing and punctuation are not spoken, so they are dropped."""
    if phrase is None:
        return None
    spoken = "".join(" " if unicodedata.category(c)[0] == "P" else c for c in phrase.casefold() if c not in "'’")
    return clean_name(" ".join(spoken.split()), kind="phrase")


def check_files(entries: Iterable[Entry]) -> None:
    """Name the missing files, with their lines, before any long work starts."""
    missing = [entry for entry in entries if not entry.path.is_file()]
    if missing:
        more = f" So are {len(missing) - 1} more." if len(missing) > 1 else ""
        raise CorpusError(f"{missing[0].origin}: {missing[0].path} is missing.{more} Paths are relative to the list.")
