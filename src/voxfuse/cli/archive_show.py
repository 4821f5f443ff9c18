"""How the archive's commands print."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from voxfuse.cli.output import complain, counted, notice, plain, report, say, say_json, show_table, worded

if TYPE_CHECKING:
    from voxfuse.recognizer import Addition, ArchivedRecording, ArchivedTurn, ArchivedVoice

_STATUSES = {
    "added": "added",
    "changed": "listened to again",
    "moved": "moved",
    "already_archived": "already archived",
    "error": "failed",
    "new_transcript": "given a new transcript",
}
_MOST_LAID_OUT_ROWS = 200
_LINES_PER_WRITE = 1000


def summary(counts: Counter[str]) -> None:
    """How many files had each status, and how many of those that were there got a new transcript."""
    listed = ", ".join(f"{counts[status]} {words}" for status, words in _STATUSES.items() if counts[status])
    notice(f"{listed}." + (" See who speaks with: voxfuse archive voices" if counts["added"] else ""))


def voices(found: Sequence["ArchivedVoice"]) -> None:
    """The table of voices."""
    rows = [[", ".join(v.labels), v.name or "", v.recordings, _length(v.talk_seconds), _maybe(v)] for v in found]
    _show_columns(["Voice", "Name", "Recordings", "Talk time", "May be"], rows)
    if any(voice.maybe for voice in found):
        notice("If two are one person: voxfuse archive merge VOICE VOICE")


def recordings(found: Sequence["ArchivedRecording"]) -> None:
    """The table of recordings."""
    rows = [
        [
            recording.id,
            recording.file + ("" if recording.has_audio else " (missing)"),
            _length(recording.seconds),
            "yes" if recording.has_transcript else "",
            ", ".join(recording.speakers),
        ]
        for recording in found
    ]
    _show_columns(["Id", "File", "Length", "Transcript", "Speakers"], rows)


def addition(done: "Addition", as_json: bool) -> None:
    """What became of a file. One for which nothing has changed gets no line of text."""
    if as_json:
        say_json(done.to_json() | {"notices": [worded(text) for text in done.notices]})
    elif done.status not in ("already_archived", "error") or done.new_transcript:
        heard = ", ".join(voice.speaker for voice in done.speakers) or "no speech"
        words = f", with the transcript {done.new_transcript}" if done.new_transcript else ""
        say(f"{done.file}: {_STATUSES[done.status]}{words}; {heard}")
    if done.error:
        complain(done.error)
    for text in done.notices:
        notice(text, about=done.file)


def voice(changed: "ArchivedVoice", as_json: bool, text: str) -> None:
    """A voice that has just been changed."""
    for remark in changed.notices:
        notice(remark)
    report(as_json, changed.to_json(), f"{text}, heard in {counted(changed.recordings, 'recording')}.")


def turns(found: Sequence["ArchivedTurn"]) -> None:
    """Turns under the names of their files."""
    for (_, file), own in groupby(found, attrgetter("recording", "file")):
        rows = [f"  {_length(t.start)}-{_length(t.end)}  {t.speaker}{': ' + t.text if t.text else ''}" for t in own]
        _say_rows([file, *rows])


def _show_columns(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """A table, which for a large archive is plain: laying out thousands of rows takes seconds."""
    if len(rows) <= _MOST_LAID_OUT_ROWS:
        show_table(header, rows)
        return
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    _say_rows(["   ".join(map(str.ljust, row, widths)).rstrip() for row in cells])


def _say_rows(rows: Sequence[str]) -> None:
    print("\n".join(row if row.isprintable() else plain(row) for row in rows))


def all_as_json(results: Sequence[Any]) -> None:
    """A line for each of many results."""
    for result in results:
        say_json(result.to_json())


def turns_as_json(found: Sequence["ArchivedTurn"]) -> None:
    """As ``all_as_json``, but encoding many at once, which halves the time. No string holds a bare quotation mark."""
    for at in range(0, len(found), _LINES_PER_WRITE):
        listed = json.dumps([turn.to_json() for turn in found[at : at + _LINES_PER_WRITE]], check_circular=False)
        print(listed[1:-1].replace('}, {"recording": ', '}\n{"recording": '))


def _maybe(voice: "ArchivedVoice") -> str:
    return ", ".join(suggestion.speaker for suggestion in voice.maybe)


def _length(seconds: float) -> str:
    return _on_a_clock(int(seconds + 0.5))


@cache
def _on_a_clock(whole: int) -> str:
    return f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"
