"""Look after the enrolled speakers."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from voxfuse.cli import erasing
from voxfuse.cli import options as opt
from voxfuse.cli.output import counted, notice, plain, report, say, say_json, show_table
from voxfuse.files import written_whole

if TYPE_CHECKING:
    from voxfuse.gallery import SpeakerInfo

_LONGEST_TABLE = 2000  # rows; laying out more would take seconds


@click.group()
def speakers() -> None:
    """List, rename, merge and remove enrolled speakers."""


@speakers.command("list")
@click.argument("search", required=False)
@opt.as_json
@opt.gallery
def list_speakers(search: str | None, as_json: bool, **options: Any) -> None:
    """List everyone who is enrolled, or those whose names hold SEARCH."""
    with opt.recognizer(options) as voices:
        found = voices.speakers.list(search=search)
    if not found and search:
        notice(f"No enrolled name holds {search!r}.")
    elif not found:
        notice("Nobody is enrolled. Enrol someone with: voxfuse enroll NAME FILE")
    elif as_json:
        for info in found:
            say_json(asdict(info))
    else:
        rows = [[s.name, s.recordings, f"{s.speech_seconds:.1f} s", ", ".join(s.phrases)] for s in found]
        _show_rows(["Speaker", "Recordings", "Speech", "Phrases"], rows)


def _show_rows(header: list[str], rows: list[list[Any]]) -> None:
    if len(rows) <= _LONGEST_TABLE:
        show_table(header, rows)
        return
    for row in (header, *rows):
        print("\t".join(map(plain, row)))


@speakers.command()
@click.argument("name")
@opt.as_json
@opt.gallery
def show(name: str, as_json: bool, **options: Any) -> None:
    """List a speaker's recordings."""
    with opt.recognizer(options) as voices:
        found = voices.speakers.recordings(name)
    if as_json:
        say_json({"name": name, "recordings": [asdict(info) for info in found]})
    else:
        rows = [
            [r.id, r.source, f"{r.speech_seconds:.1f} s", r.phrase or "", r.session or "", r.enrolled[:10]]
            for r in found
        ]
        show_table(["Recording", "From", "Speech", "Phrase", "Session", "Enrolled"], rows)


@speakers.command()
@click.argument("name")
@click.argument("new_name")
@opt.gallery
def rename(name: str, new_name: str, **options: Any) -> None:
    """Give a speaker another name."""
    with opt.recognizer(options) as voices:
        voices.speakers.rename(name, new_name)
    say(f"Renamed {name} to {new_name}.")


@speakers.command()
@click.argument("name")
@click.argument("into")
@opt.as_json
@opt.gallery
def merge(name: str, into: str, as_json: bool, **options: Any) -> None:
    """Make one speaker of two: INTO gets all that NAME has, and NAME goes."""
    with opt.recognizer(options) as voices:
        merged = voices.speakers.merge(name, into)
    report(as_json, asdict(merged), f"Merged {name} into {into}, who now has {_holdings(merged)}.")


@speakers.command()
@click.argument("name")
@opt.as_json
@opt.gallery
def unmerge(name: str, as_json: bool, **options: Any) -> None:
    """Undo the merge in which NAME went. They get back what they brought."""
    with opt.recognizer(options) as voices:
        parted = voices.speakers.unmerge(name)
    report(as_json, asdict(parted), f"{name} is a speaker again, with {_holdings(parted)}.")


def _holdings(info: "SpeakerInfo") -> str:
    return f"{counted(info.recordings, 'recording')} and {info.speech_seconds:.1f} s of speech"


@speakers.command()
@click.argument("name")
@click.option("--recording", type=int, metavar="ID", help="Remove only this recording, as `show` numbers it.")
@erasing.options
@opt.gallery
def remove(name: str, recording: int | None, **options: Any) -> None:
    """Erase a speaker, or one of their recordings, for good.

    A speaker's voices in the archive go too. It first says what goes, and which close voices stay.
    """
    what = name if recording is None else f"recording {recording} of {name}"
    with opt.recognizer(options) as voices:
        erasing.erase(what, partial(voices.speakers.remove, name, recording=recording), options, asks=lambda _: True)


@speakers.command()
@click.argument("name")
@click.argument("recording", type=int)
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@opt.gallery
def export(name: str, recording: int, out: Path, **options: Any) -> None:
    """Save one recording as a new WAV file, exactly as it was enrolled."""
    with opt.recognizer(options) as voices:
        data = voices.speakers.export(name, recording)
    with written_whole(out, private=True, overwrite=False) as draft:
        draft.write_bytes(data)
    say(f"Wrote {out}.")


COMMANDS = [speakers]
