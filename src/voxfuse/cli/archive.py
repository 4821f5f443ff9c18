"""The same people across many recordings."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from voxfuse.cli import archive_show as show
from voxfuse.cli import erasing
from voxfuse.cli import options as opt
from voxfuse.cli.output import counted, finish, notice, report, say
from voxfuse.errors import NotEnrolledError, UsageError

if TYPE_CHECKING:
    from voxfuse.recognizer import Erasure, Recognizer

_EMPTY = "The archive is empty. Add recordings with: voxfuse archive add FOLDER"


@click.group()
def archive() -> None:
    """Find the same people across many recordings, and name them once."""


@archive.command()
@click.argument("files", nargs=-1, required=True, metavar="FOLDER|FILE...")
@click.option("--transcript", metavar="FILE", help="For one recording, to keep. By default, the one beside each.")
@click.option("--speakers", type=click.IntRange(1), metavar="N", help="How many people speak in each, if you know.")
@click.option("--again", is_flag=True, help="Listen also to what is archived. Labels and corrections are kept.")
@click.option(
    "--input-format", metavar="NAME", help="For headerless audio: ulaw, alaw, gsm, g722, sln, sln16 or sln48."
)
@click.option(
    "--false-accept-rate",
    "rate",
    type=float,
    metavar="P",
    help="The chance, for each file, that someone new gets another's label. By default the gallery's, or 0.02.",
)
@opt.as_json
@opt.gallery
@opt.model
@opt.segmenter
@opt.bulk
def add(files: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Listen to recordings once, and keep their timelines.

    What is archived already is skipped, also if it has moved, changed in level or been encoded again.
    The audio is not copied.
    """
    clips = [opt.clip_of(file, {"start": None, "end": None, "channel": None} | options) for file in files]
    counts: Counter[str] = Counter()
    with opt.recognizer(options) as voices:
        for done in voices.archive.add_each(
            clips,
            transcript=options["transcript"],
            speakers=options["speakers"],
            false_accept_rate=options["rate"],
            again=options["again"],
        ):
            counts[done.status] += 1
            counts["new_transcript"] += bool(done.new_transcript and done.status != "added")
            show.addition(done, as_json)
    if not as_json:
        show.summary(counts)
    finish(2 if counts["error"] else 0)


@archive.command("voices")
@opt.as_json
@opt.gallery
@opt.model
def list_voices(as_json: bool, **options: Any) -> None:
    """List everyone who is heard, with their recordings and talk time."""
    with opt.recognizer(options) as voices:
        found, recordings = voices.archive.voices(), voices.archive.count()
    if not found:
        notice("The archive has no voices." if recordings else _EMPTY)
    elif as_json:
        show.all_as_json(found)
    else:
        show.voices(found)


@archive.command()
@click.argument("voice")
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path), metavar="OUT.wav")
@click.option("--seconds", type=float, default=10.0, help="The most to save.")
@opt.as_json
@opt.gallery
@opt.model
def sample(voice: str, out: Path, seconds: float, as_json: bool, **options: Any) -> None:
    """Save some clear seconds of a voice, to hear who it is.

    OUT may be new, or hold an earlier sample. No other file is overwritten.
    """
    from voxfuse.files import written_whole
    from voxfuse.workflows.sample_files import is_sample

    with opt.recognizer(options) as voices:
        data = voices.archive.sample(voice, seconds=seconds)
    with written_whole(out, private=True, overwrite=is_sample(out)) as draft:
        draft.write_bytes(data)
    report(as_json, {"voice": voice, "file": str(out)}, f"Wrote {out}.")


@archive.command()
@click.argument("voice")
@click.argument("name")
@click.option("--force", is_flag=True, help="Go on though NAME is enrolled with a clearly different voice.")
@opt.as_json
@opt.gallery
@opt.model
def name(voice: str, name: str, force: bool, as_json: bool, **options: Any) -> None:
    """Name a voice in every recording, past and future, and enrol it."""
    with opt.recognizer(options) as voices:
        named = voices.archive.name(voice, name, force=force)
    show.voice(named, as_json, f"{voice} is {named.speaker}")


@archive.command()
@click.argument("voice")
@click.argument("other", metavar="VOICE")
@opt.as_json
@opt.gallery
@opt.model
def merge(voice: str, other: str, as_json: bool, **options: Any) -> None:
    """Say that two voices are one person."""
    with opt.recognizer(options) as voices:
        merged = voices.archive.merge(voice, other)
    show.voice(merged, as_json, f"Both are now {merged.speaker}")


@archive.command()
@click.argument("label")
@opt.as_json
@opt.gallery
@opt.model
def unmerge(label: str, as_json: bool, **options: Any) -> None:
    """Undo the merge, or the naming, by which LABEL came to lead to someone else."""
    with opt.recognizer(options) as voices:
        parted = voices.archive.unmerge(label)
    show.voice(parted, as_json, f"{label} is a voice of its own again")


@archive.command()
@click.argument("file")
@click.argument("voice")
@opt.as_json
@opt.gallery
@opt.model
def detach(file: str, voice: str, as_json: bool, **options: Any) -> None:
    """Say that VOICE is someone else in this recording."""
    with opt.recognizer(options) as voices:
        other = voices.archive.detach(file, voice)
    show.voice(other, as_json, f"The voice in {file} is now {other.speaker}")


@archive.command()
@click.argument("voice", required=False, metavar="[NAME|VOICE]")
@click.option("--like", metavar="FILE", help="Find whoever speaks in this recording.")
@opt.rate(0.02)
@opt.clip
@opt.as_json
@opt.gallery
@opt.model
def find(voice: str | None, like: str | None, rate: float | None, as_json: bool, **options: Any) -> None:
    """List every turn of someone, with its file, its time and what was said.

    The status is 1 if there is none.
    """
    if (voice is None) == (like is None):
        raise UsageError("Give a name or a label, or --like FILE.")
    if not like and any(options[key] is not None for key in ("start", "end", "channel", "input_format")):
        raise UsageError("--start, --end, --channel and --input-format choose a part of --like FILE.", "Drop them.")
    with opt.recognizer(options) as voices:
        turns = voices.archive.find(voice, like=opt.clip_of(like, options) if like else None, false_accept_rate=rate)
    if not turns:
        notice("That voice is not heard in the archive.")
        finish(1)
    if as_json:
        show.turns_as_json(turns)
    else:
        show.turns(turns)


@archive.command("list")
@opt.as_json
@opt.gallery
@opt.model
def list_recordings(as_json: bool, **options: Any) -> None:
    """List the archived recordings."""
    with opt.recognizer(options) as voices:
        found = voices.archive.list()
    if not found:
        notice(_EMPTY)
    elif as_json:
        show.all_as_json(found)
    else:
        show.recordings(found)


@archive.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--format", "form", type=click.Choice(["srt", "vtt", "txt", "json", "rttm"]), default="srt")
@click.option("--overwrite", is_flag=True, help="Replace the files of an earlier export.")
@opt.as_json
@opt.gallery
@opt.model
def export(folder: Path, form: str, overwrite: bool, as_json: bool, **options: Any) -> None:
    """Write every recording's transcript, with names, into a folder."""
    with opt.recognizer(options) as voices:
        if not voices.archive.count():
            raise UsageError(_EMPTY)
        paths = voices.archive.export(folder, format=form, overwrite=overwrite)
        wordless = sum(not recording.has_transcript for recording in voices.archive.list())
    if wordless and form != "rttm":
        notice(f"{counted(wordless, 'recording')} had no transcript, and for those only the turns are written.")
    report(as_json, {"files": [str(path) for path in paths]}, f"Wrote {counted(len(paths), 'file')} in {folder}.")


@archive.command()
@opt.gallery
@opt.model
def update(**options: Any) -> None:
    """Recognise the enrolled among the voices, after a change that was cut short."""
    with opt.recognizer(options) as voices:
        voices.archive.update()
    say("The archive's names are up to date.")


@archive.command()
@click.argument("file")
@erasing.options
@opt.gallery
@opt.model
def remove(file: str, **options: Any) -> None:
    """Erase all that the gallery holds of a recording. The file itself stays.

    FILE is a path or an id. Given a voice instead, this does what `erase` does. It first says what goes, and asks if
    someone would no longer be enrolled or named.
    """
    with opt.recognizer(options) as voices:
        try:
            erasing.erase(
                file, partial(voices.archive.remove, file), options, asks=_costs_a_speaker, where=" from the archive"
            )
        except NotEnrolledError:
            if not any(file in (voice.name, *voice.labels) for voice in voices.archive.voices()):
                raise
            _erase(voices, file, options)


@archive.command()
@click.argument("voice")
@erasing.options
@opt.gallery
@opt.model
def erase(voice: str, **options: Any) -> None:
    """Erase a voice's label, name and voiceprints for good.

    Its turns stay, as a stranger's. Given a name, this also erases the enrolled speaker. It first says what goes, and
    which close voices stay.
    """
    with opt.recognizer(options) as voices:
        _erase(voices, voice, options)


def _erase(voices: "Recognizer", voice: str, options: dict[str, Any]) -> None:
    erasing.erase(
        voice, partial(voices.archive.erase, voice), options, asks=_costs_a_name_or_audio, where=" from the archive"
    )


def _costs_a_speaker(erasure: "Erasure") -> bool:
    return bool(erasure.speakers or erasure.unenrolled)


def _costs_a_name_or_audio(erasure: "Erasure") -> bool:
    """All else can be had again from the recordings."""
    return bool(erasure.audio) or any(voice.name for voice in erasure.voices)


COMMANDS = [archive]
