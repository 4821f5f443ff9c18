"""The file's formats. The script ``n.sql`` takes a file from format ``n - 1`` to ``n``. Released ones never change."""

import hashlib
import json
import re
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from voxfuse.gallery import packing
from voxfuse.gallery.names import search_key, sort_key

APPLICATION_ID = int.from_bytes(b"VOXF")
MIGRATIONS = [Path(__file__).with_name(f"{number}.sql").read_text("utf-8") for number in (1, 2, 3)]


def statements(script: str) -> Iterator[str]:
    """A script's statements one by one, since ``executescript`` would end the transaction that they are part of."""
    statement = ""
    for part in script.split(";"):
        statement += part + ";"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    yield statement


def _as_observations(voiceprint: bytes | None) -> bytes:
    """Format 2 kept one observation of a voice, and not a list of them. Damage is left for ``check`` to find."""
    if voiceprint and not packing.is_whole(voiceprint):
        return voiceprint
    arrays = packing.unpack(voiceprint) if voiceprint else {}
    return packing.pack({f"0/{name}": array for name, array in arrays.items()})


def _was_chosen(digest: str, lines: bytes) -> bool:
    """Format 2 knew a transcript that a user gave by the hash of its JSON, and one that it found by its file's."""
    try:
        return hashlib.sha256(json.dumps(json.loads(zlib.decompress(lines))).encode()).hexdigest() == digest
    except zlib.error:
        return False


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sort_key_of": sort_key,
    "search_key_of": search_key,
    "file_in": lambda source: re.sub(r" \(unknown-\d+\)$", "", source),
    "spans_in_order": lambda spans: spans and packing.pack_spans(sorted(packing.unpack_spans(spans))),
    "as_observations": _as_observations,
    "was_chosen": _was_chosen,
}
"""What the scripts call."""
