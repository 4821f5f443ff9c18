"""The diarization error rate (DER) of timelines, against a reference RTTM file beside each recording."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxfuse.corpus import Entry, check_files, read_corpus
from voxfuse.corpus.rttm import read_rttm, turns_of
from voxfuse.errors import CorpusError
from voxfuse.evaluation.report import Report, Table, counted, with_interval
from voxfuse.metrics.diarization import Errors, Labelled, diarization_errors
from voxfuse.metrics.intervals import bootstrap
from voxfuse.recognizer import Recognizer

_TITLES = {"der": "DER %", "missed": "Missed %", "false_alarm": "False alarm %", "confusion": "Confusion %"}


@dataclass(frozen=True)
class Conversation:
    """A recording, and its true turns in seconds."""

    entry: Entry
    turns: list[Labelled]


def reference_path(recording: Path) -> Path:
    """Where a recording's RTTM file is, or would be."""
    places = [recording.with_suffix(".rttm"), recording.with_suffix(".RTTM"), Path(f"{recording}.rttm")]
    return next((path for path in places if path.is_file()), places[0])


def recordings_in(source: Path, *, notify: Callable[[str], None]) -> list[Entry]:
    """A corpus, or one recording that has an RTTM file. A scan's notice does not count those files as skipped."""
    if source.is_file() and source.suffix.lower() not in (".csv", ".tsv", ".txt") and reference_path(source).is_file():
        if source.suffix.lower() == ".rttm":
            raise CorpusError(f"{source} is a reference.", "Give the recording beside it, or their folder.")
        return [Entry(source, origin=str(source))]
    notices: list[str] = []
    entries = read_corpus(source, notify=notices.append)
    if notices and are_conversations(entries):
        used = {reference_path(entry.path) for entry in entries}
        unused = (path for path in sorted(source.rglob("[!.]*.rttm")) if path not in used)
        notices = [f"{path} is not scored, since no recording lies beside it." for path in unused]
    for text in notices:
        notify(text)
    return entries


def are_conversations(entries: Sequence[Entry]) -> bool:
    """Whether all have an RTTM file, or some have and the corpus is not one of labelled speakers."""
    referenced = [reference_path(entry.path).is_file() for entry in entries]
    return all(referenced) or (any(referenced) and any(entry.speaker is None for entry in entries))


def read_conversations(entries: Sequence[Entry]) -> list[Conversation]:
    """Each recording with the turns of its RTTM file, cut to the span that its row names."""
    check_files(entries)
    conversations = []
    for entry in entries:
        if not (path := reference_path(entry.path)).is_file():
            raise CorpusError(f"{entry.path} has no {path.name} beside it.", "Add it, or leave the recording out.")
        first, last = entry.clip.start or 0, entry.clip.end or math.inf
        turns = [(max(start, first), min(end, last), who) for start, end, who in _turns_of(entry, path)]
        conversations.append(Conversation(entry, [turn for turn in turns if turn[1] > turn[0]]))
    if not any(conversation.turns for conversation in conversations):
        raise CorpusError("The RTTM files hold no speech.", "Check that they have SPEAKER lines.")
    return conversations


def _turns_of(entry: Entry, path: Path) -> list[Labelled]:
    """One file may list several recordings, or both sides of a call of which the row names one."""
    by_recording = read_rttm(path)
    ids = {entry.path.stem, entry.path.name, "_".join(entry.path.stem.split()), entry.key}
    if not (turns := turns_of(by_recording, ids.__contains__)) and by_recording:
        cause = f"{path} lists several recordings, and none is {entry.path.stem}."
        raise CorpusError(cause, "Keep only this recording's lines.")
    if entry.clip.channel and len({turn.channel for turn in turns}) > 1:
        turns = [turn for turn in turns if turn.channel == entry.clip.channel]
    return [(turn.start, turn.end, turn.speaker) for turn in turns]


def report_on_timelines(
    conversations: Sequence[Conversation], voices: Recognizer, *, collar: float, notify: Callable[[str], None]
) -> Report:
    """Make each recording's timeline, and report the DER with its three parts.

    Parameters
    ----------
    conversations : sequence of Conversation
    voices : Recognizer
        With an empty gallery.
    collar : float
        The seconds on each side of a true boundary that are not scored.
    notify : callable
        Told of the timelines' notices.

    Returns
    -------
    Report
    """
    errors, recordings = [], []
    for conversation in conversations:
        timeline = voices.timeline(conversation.entry.clip)
        for text in timeline.notices:
            notify(f"{timeline.file}: {text}")
        found = [(turn.start, turn.end, turn.speaker) for turn in timeline.turns]
        errors.append(diarization_errors(conversation.turns, found, collar=collar))
        recordings.append(
            {
                "file": conversation.entry.label,
                "speech_seconds": errors[-1].speech,
                **_figures(errors[-1]),
                "voices_found": len(timeline.speakers),
                "voices": len({who for *_, who in conversation.turns}),
            }
        )
    pooled = bootstrap(lambda rows: _figures(sum((errors[n] for n in rows), Errors())), np.arange(len(errors)))
    several = len(errors) > 1
    notes = [f"Of the reference's speaker time, with overlap, but not {collar:g} s on each side of a true boundary."]
    if several:
        notes.append("Brackets give 95% intervals, from drawing the recordings again.")
    cells = [with_interval(pooled[name]) if several else f"{pooled[name].value:.1f}" for name in _TITLES]
    rows = [
        [str(own["file"]), *(f"{own[name]:.1f}" for name in _TITLES), f"{own['voices_found']} of {own['voices']}"]
        for own in recordings
    ]
    return Report(
        {
            "collar": collar,
            "diarization": {name: own._asdict() if several else {"value": own.value} for name, own in pooled.items()},
            "recordings": recordings,
        },
        [
            Table(f"Timelines of {counted(len(errors), 'recording')}", list(_TITLES.values()), [cells], notes),
            Table("Each recording", ["Recording", *_TITLES.values(), "Voices found"], rows),
        ],
    )


def _figures(errors: Errors) -> dict[str, float]:
    """In %. Where the reference has no speech, whatever was found is all a false alarm."""
    whole = errors.speech or errors.false_alarm or 1
    parts = {name: 100 * getattr(errors, name) / whole for name in ("missed", "false_alarm", "confusion")}
    return {"der": 100 * errors.rate, **parts}
