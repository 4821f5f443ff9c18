"""RTTM, the format in which diarization tools write who spoke when."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from voxfuse.corpus.table import read_text, seconds
from voxfuse.corpus.turn import Turn
from voxfuse.errors import CorpusError

_OTHER_TYPES = {
    *("SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH", "FILLER"),
    *("EDIT", "IP", "SU", "CB", "A/P", "SPKR-INFO"),
}
_FORM = "Write each turn as: SPEAKER file 1 start duration <NA> <NA> name <NA> <NA>"
_MAX_SECONDS = 1e7


def read_rttm(path: str | os.PathLike[str]) -> dict[str, list[Turn]]:
    """Read the turns of an RTTM file.

    Parameters
    ----------
    path : path
        UTF-8 text. Comments, and NIST's other types of line, are passed over.

    Returns
    -------
    dict
        By the id of each recording, its turns in the file's order, without those of no length. A channel of 0 or
        ``<NA>`` is read as 1.

    Examples
    --------
    >>> read_rttm("meeting.rttm")["meeting"][0]
    Turn(start=0.5, end=4.25, speaker='ada', channel=1)
    """
    turns: dict[str, list[Turn]] = {}
    for number, line in enumerate(read_text(Path(path)).split("\n"), 1):
        fields = line.lstrip("\ufeff").split()  # files that were joined keep each one's byte order mark
        if not fields or fields[0].startswith((";", "#")) or fields[0].upper() in _OTHER_TYPES:
            continue
        file, turn = _turn(fields, f"{path}, line {number}")
        if turn.end > turn.start:
            turns.setdefault(file, []).append(turn)
    return turns


def turns_of(by_recording: Mapping[str, Sequence[Turn]], is_its_id: Callable[[str], bool]) -> list[Turn]:
    """One recording's turns. If the file lists only one, they are taken whatever its id."""
    return [turn for file, own in by_recording.items() if len(by_recording) == 1 or is_its_id(file) for turn in own]


def _turn(fields: list[str], origin: str) -> tuple[str, Turn]:
    """Tools write names and file ids with spaces in them, so the fields are found from the two ``<NA>``."""
    blanks = (n for n in range(5, len(fields) - 2) if fields[n].upper() == fields[n + 1].upper() == "<NA>")
    at = next(blanks, 5)
    name = fields[at + 2 :]
    if fields[0].upper() != "SPEAKER" or not name or name[0].upper() == "<NA>":
        raise CorpusError(f"{origin} is not a turn of a named speaker in RTTM.", _FORM)
    for _ in ("lookahead", "confidence"):
        if len(name) > 1 and _is_value(name[-1]):
            name.pop()
    if any(word.upper() == "<NA>" for word in name):
        raise CorpusError(f"{origin} has too many fields.", _FORM)
    channel, start, duration = fields[at - 3 : at]
    begins, lasts = seconds(start, origin) or 0.0, seconds(duration, origin) or 0.0
    if begins + lasts > _MAX_SECONDS:
        raise CorpusError(f"{origin} ends after {begins + lasts:g} s.", "Write the times in seconds.")
    file = " ".join(fields[1 : at - 3])
    return file, Turn(begins, round(begins + lasts, 6), " ".join(name), _channel(channel, origin))


def _is_value(field: str) -> bool:
    return field.upper() == "<NA>" or field.replace(".", "", 1).isdecimal()


def _channel(field: str, origin: str) -> int:
    if named := {"<NA>": 1, "A": 1, "B": 2}.get(field.upper()):
        return named
    if not (field.isdecimal() and len(field) <= 3):
        raise CorpusError(f"{origin}: {field!r} is not a channel.", _FORM)
    return max(1, int(field))
