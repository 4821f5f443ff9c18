"""Inspect, copy and tune the gallery."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from voxfuse.cli import options as opt
from voxfuse.cli.output import counted, finish, notice, say, say_json, show_table, worded
from voxfuse.errors import GalleryError, UsageError

if TYPE_CHECKING:
    from voxfuse.workflows.strangers import StrangerAdaptation


@click.group()
def gallery() -> None:
    """Inspect, copy and tune the gallery."""


@gallery.command()
@opt.as_json
@opt.gallery
@opt.model
def info(as_json: bool, **options: Any) -> None:
    """Show where the gallery is, what it holds, and which experts it uses."""
    with opt.recognizer(options) as voices:
        found = voices.gallery.info()
    if as_json:
        say_json(asdict(found))
        return
    say(f"Gallery: {found.path} ({found.bytes / 1e6:.1f} MB)")
    say(f"Speakers: {found.speakers}, with {found.recordings} recordings and {found.speech_seconds:.0f} s of speech")
    say(f"Experts: {', '.join(found.experts)}")
    say(f"Neural model: {found.model or 'none'}")
    say(f"System: {'your own' if found.own_system else 'as shipped'}{', adapted' if found.adapted else ''}")
    if found.strangers:
        say(f"Strangers that it was adapted to: {found.strangers}")
    say(f"False accept rate: {found.false_accept_rate or '0.02, and 0.01 for verify and compare'}")
    for text in found.notices:
        say(worded(text))


@gallery.command("set")
@click.argument("setting", type=click.Choice(["false-accept-rate"]))
@click.argument("value", metavar="P|default")
@opt.gallery
def set_setting(setting: str, value: str, **options: Any) -> None:
    """Set the gallery's default false accept rate, for every command, Python and the service."""
    rate = None if value == "default" else click.FLOAT(value)
    with opt.recognizer(options) as voices:
        voices.gallery.set_false_accept_rate(rate)
    say(f"The gallery's {setting.replace('-', ' ')} is now {rate or 'the default'}.")


@gallery.command()
@opt.gallery
def check(**options: Any) -> None:
    """Verify the file's integrity, and every recording's hash."""
    with opt.recognizer(options) as voices:
        problems = voices.gallery.check()
    for problem in problems:
        say(problem)
    if problems:
        raise GalleryError("The gallery is damaged.", "Restore a backup with: voxfuse gallery restore FILE")
    say("The gallery is sound.")


@gallery.command()
@click.argument("out", type=click.Path(dir_okay=False))
@opt.gallery
def backup(out: str, **options: Any) -> None:
    """Write the gallery and its uploads to one file, even while it is in use."""
    with opt.recognizer(options) as voices:
        voices.gallery.backup(out)
    say(f"Wrote {out}. Removing a speaker from the gallery will not remove them from this copy.")


@gallery.command()
@click.argument("file", type=click.Path(dir_okay=False))
@opt.as_json
@opt.gallery
def restore(file: str, as_json: bool, **options: Any) -> None:
    """Put a backup in the gallery's place. It is checked first, and what it replaces is kept."""
    with opt.recognizer(options) as voices:
        done = voices.gallery.restore(file)
    if as_json:
        say_json(asdict(done))
        return
    speakers, recordings = counted(done.speakers, "speaker"), counted(done.recordings, "archived recording")
    say(f"Restored {file}, with {speakers} and {recordings}.")
    if done.returned:
        say(f"These were gone, and are back: {', '.join(done.returned)}. Erase again any that you had erased.")
    if done.kept:
        say(f"What it replaced is kept as {done.kept}. Erasures do not reach that copy, so delete it when you can.")


@gallery.command("use-model")
@click.argument("reference", metavar="MODEL")
@opt.gallery
@opt.bulk
def use_model(reference: str, **options: Any) -> None:
    """Switch to MODEL (auto, none, an ONNX file or a hub reference), recomputing from the stored audio."""
    with opt.recognizer(options) as voices:
        voices.gallery.use_model(reference)
    say(f"The gallery now uses {'the built-in experts alone' if reference == 'none' else 'the model ' + reference}.")


@gallery.command()
@opt.source
@click.option("--strangers", metavar="SOURCE", help="Unlabelled recordings of people who are not enrolled.")
@click.option("--undo", is_flag=True, help="Go back to the unadapted system.")
@opt.as_json
@opt.gallery
@opt.model
@opt.bulk
def adapt(source: str | None, strangers: str | None, undo: bool, as_json: bool, **options: Any) -> None:
    """Fit the system to your own audio: the gallery's, a labelled corpus, or recordings of strangers.

    A fit to labelled audio is kept only if it lowers Cllr on held-out speakers. It also calibrates an unknown model.
    """
    if bool(source) + bool(strangers) + undo > 1:
        raise UsageError("Give one of --from, --strangers and --undo.")
    with opt.recognizer(options) as voices:
        if strangers:
            _show_strangers(voices.gallery.adapt_to_strangers(strangers), as_json)
            finish(0)
        if undo:
            voices.gallery.undo_adaptation()
            say("The adaptation is undone.")
            finish(0)
        found = voices.gallery.adapt(source)
    if as_json:
        say_json(asdict(found) | {"kept": found.improved})
        return
    rows = [
        [name, f"{100 * own.eer:.1f}", f"{own.cllr:.3f}"]
        for name, own in (("before", found.before), ("after", found.after))
    ]
    show_table(
        ["", "EER %", "Cllr"], rows, title=f"Across recording occasions, holding out each of {found.speakers} speakers"
    )
    say("Kept. To go back: voxfuse gallery adapt --undo" if found.improved else "No better, so nothing was changed.")


def _show_strangers(found: "StrangerAdaptation", as_json: bool) -> None:
    if as_json:
        say_json(asdict(found))
        return
    for file in found.enrolled:
        notice("Left out, as it sounds like someone who is enrolled.", about=file)
    say(f"Kept the voiceprints of {found.people} strangers, from {found.recordings} recordings.")
    say(f"{found.named_before} of the recordings got a name before.")
    say("To go back, and erase them: voxfuse gallery adapt --undo")


COMMANDS = [gallery]
