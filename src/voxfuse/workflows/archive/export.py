"""Write the archive's named transcripts into a folder.

A hidden file in the folder lists the hashes of what was exported there. By it, wherever the folder has moved, an
export is told from a user's own transcript: only an export is ever replaced. One that has lost that list is
still known by its form, so that none is read back.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from voxfuse.diarization import Timeline
from voxfuse.errors import Notice, UsageError
from voxfuse.files import written_whole
from voxfuse.gallery import Gallery, StoredRecording
from voxfuse.gallery.locations import hash_of_file
from voxfuse.parallel import tracked
from voxfuse.transcripts import FORMATS, written
from voxfuse.workflows.archive.listing import transcribed
from voxfuse.workflows.runner import Runner

_LIST = ".voxfuse-exports"
_NOTE = "NOTE Exported by voxfuse"
_OUR_FORMS = re.compile(rf'{_NOTE}|\A\{{"file": .*"speakers": \[|(\[|<v )(voice|unknown)-\d+(\]: |>)')
_TELLING_CHARACTERS = 1 << 16


def export(gallery: Gallery, folder: Path, format: str, overwrite: bool, runner: Runner) -> list[Path]:
    """Write a file for each recording, called after it. Recordings of one name are told apart by their ids."""
    if format not in (*FORMATS, "json"):
        raise UsageError(f"There is no format {format!r}.", f"Choose from {', '.join(FORMATS)} and json.")
    recordings = gallery.recordings.page()
    targets, exported = [folder / f"{stem}.{format}" for stem in _stems(recordings)], exported_in(folder)
    existing = [target for target in targets if os.path.lexists(target)]
    if own := next((target for target in existing if hash_of_file(target) not in exported), None):
        cause = f"{own} is not as an export left it, so it may be your own transcript."
        raise UsageError(cause, "Choose another folder, or move it away.", code="own_transcript")
    if existing and not overwrite:
        raise UsageError(f"{existing[0]} exists already.", "Choose another folder, or overwrite it.", code="exported")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for recording, target in tracked(zip(recordings, targets, strict=True), "Writing", len(targets), runner.progress):
        timeline = transcribed(gallery, recording)
        text = json.dumps(timeline.to_json()) if format == "json" else written(timeline, format)
        text = text.replace("WEBVTT\n", f"WEBVTT\n\n{_NOTE}\n", 1) if format == "vtt" else text
        with written_whole(target, private=True) as draft:
            draft.write_text(text, "utf-8", "backslashreplace")
            if (digest := hash_of_file(draft)) not in exported:
                (folder / _LIST).touch(0o600)
                with (folder / _LIST).open("a") as listed:
                    print(digest, file=listed)
    others = set(folder.glob(f"*.{format}")) - set(targets)
    if left := ", ".join(sorted(path.name for path in others if hash_of_file(path) in exported)):
        cause = f"The folder still holds earlier exports, which may have names or words that are gone: {left}."
        runner.notify(Notice(cause, "Delete them if they are not needed.", "exports_left"))
    return targets


def exported_in(folder: Path) -> set[str]:
    """The hashes of the files that were exported into a folder."""
    try:
        return set((folder / _LIST).read_text("ascii", "replace").split())
    except OSError:
        return set()


def reads_as_an_export(path: Path, timeline: Timeline) -> bool:
    """Whether a transcript is in the form that voxfuse writes for this recording, even if no list has it."""
    with path.open(encoding="utf-8", errors="replace") as file:
        text = file.read(_TELLING_CHARACTERS)
    tags = [f"\n[{voice.speaker}]: " for voice in timeline.speakers]
    return bool(_OUR_FORMS.search(text)) or any(tag in text for tag in tags)


def _stems(recordings: Sequence[StoredRecording]) -> list[str]:
    """An upload's name is a client's text, so only what is safe in any file system is kept."""
    stems = [
        "".join(c if c.isprintable() and c not in '/\\:*?"<>|' else "_" for c in Path(own.location.name).stem).lstrip(
            "."
        )
        for own in recordings
    ]
    stems = [stem.encode()[:200].decode(errors="ignore") or "recording" for stem in stems]
    while shared := {stem for stem, count in Counter(map(str.casefold, stems)).items() if count > 1}:
        stems = [f"{s}-{own.id}" if s.casefold() in shared else s for s, own in zip(stems, recordings, strict=True)]
    return stems
