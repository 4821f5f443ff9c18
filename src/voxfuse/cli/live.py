"""Who speaks when: timeline, listen, and the service."""

import io
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from voxfuse.cli import options as opt
from voxfuse.cli.output import notice, say, say_json, show_table
from voxfuse.errors import UsageError

if TYPE_CHECKING:
    from voxfuse.timeline import Event, Timeline


@click.command()
@click.argument("file")
@click.option("--format", "form", type=click.Choice(["table", "rttm", "json", "vtt"]), default="table")
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@click.option("--speakers", type=click.IntRange(1), metavar="N", help="How many people speak, if you know.")
@click.option("--plot", type=click.Path(dir_okay=False, path_type=Path), help="Draw it as a PNG, SVG or PDF file.")
@click.option("--enroll", "naming", multiple=True, metavar="VOICE=NAME", help="Enrol a voice, as in unknown-1=ada.")
@opt.force
@opt.rate(0.02)
@opt.clip
@opt.gallery
@opt.model
@opt.jobs
def timeline(file: str, form: str, plot: Path | None, naming: tuple[str, ...], rate: float, **options: Any) -> None:
    """Say who spoke when in a call or a meeting."""
    from dataclasses import replace

    if not all("=" in pair for pair in naming):
        raise UsageError("Write --enroll as VOICE=NAME, such as unknown-1=ada.")
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UsageError("The picture's name must end in .png, .svg or .pdf.")
    clip = opt.clip_of(file, options)
    if file == "-" and naming:  # it is read twice
        clip = replace(clip, source=io.BytesIO(sys.stdin.buffer.read()))
    with opt.recognizer(options) as voices:
        found = voices.timeline(clip, speakers=options["speakers"], false_accept_rate=rate)
        for voice, _, name in (pair.partition("=") for pair in naming):
            (enrolled,) = voices.enroll_voice(name, clip, found, voice, force=options["force"])
            for text in (
                f"Enrolled {voice} as {name}, from {enrolled.speech_seconds:.1f} s of speech.",
                *enrolled.notices,
            ):
                notice(text)
    for text in found.notices:
        notice(f"{found.file}: {text}")
    if options["as_json"] or form == "json":
        say_json(found.to_json())
    elif form == "table":
        _show_timeline(found)
    else:
        click.echo(found.to_rttm() if form == "rttm" else found.to_vtt(), nl=False)
    if plot:
        found.plot(plot)


def _show_timeline(found: "Timeline") -> None:
    from voxfuse.timeline.turns import clock_time

    if not found.turns:
        say("No speech.")
        return
    columns = 3 + (len({turn.channel for turn in found.turns}) > 1)
    turns = [[clock_time(t.start)[:-2], clock_time(t.end)[:-2], t.speaker, t.channel][:columns] for t in found.turns]
    show_table(["From", "To", "Speaker", "Channel"][:columns], turns)
    total = sum(voice.talk_seconds for voice in found.speakers)
    rows = [
        [
            v.speaker,
            f"{v.talk_seconds:.1f} s",
            f"{v.talk_seconds / total:.0%}",
            "" if v.llr is None else f"{v.llr:+.1f}",
        ]
        for v in found.speakers
    ]
    say()
    show_table(["Speaker", "Talk time", "Share", "LLR"], rows)


@click.command()
@click.argument("source", required=False, type=click.Choice(["-"]), metavar="[-]")
@click.option("--rate", "sample_rate", default=16_000, metavar="HZ", help="The sample rate of standard input.")
@opt.rate(0.02)
@opt.as_json
@opt.gallery
@opt.model
def listen(source: str | None, sample_rate: int, rate: float, as_json: bool, **options: Any) -> None:
    """Say who is speaking, live.

    It listens to the microphone, or to 16-bit mono PCM that is piped to standard input.
    """
    blocks: Any = iter(lambda: os.read(sys.stdin.fileno(), 1 << 16), b"")
    if source is None and sys.stdin.isatty():
        from voxfuse.cli.microphone import RATE, microphone_blocks

        blocks, sample_rate = microphone_blocks(), RATE
        notice("Listening. Press Ctrl+C to stop.")
    with opt.recognizer(options) as voices:
        listener = voices.stream(sample_rate, false_accept_rate=rate)
        with suppress(KeyboardInterrupt):
            for block in blocks:
                _show_events(listener.feed(block), as_json)
        _show_events(listener.finish(), as_json)


def _show_events(events: list["Event"], as_json: bool) -> None:
    for event in events:
        if as_json:
            say_json(event.to_json())
        elif event.type == "speaker":
            say(f"{event.time:8.1f} s  " + (f"{event.speaker} (LLR {event.llr:+.1f})" if event.speaker else "unknown"))
        else:
            say(f"{event.time:8.1f} s  {event.type.replace('_', ' ')}")


@click.command()
@click.option("--host", default="127.0.0.1", help="The address to listen on. Any but loopback needs an API key.")
@click.option("--port", default=8000, type=click.IntRange(0, 65535), metavar="N")
@click.option(
    "--api-key", envvar="VOXFUSE_API_KEY", show_envvar=True, metavar="KEY", help="A key that may do everything."
)
@click.option(
    "--identify-key",
    envvar="VOXFUSE_IDENTIFY_KEY",
    show_envvar=True,
    metavar="KEY",
    help="A key that may only recognise.",
)
@click.option("--max-megabytes", default=200, type=click.IntRange(1), metavar="N", help="The largest upload.")
@click.option("--max-seconds", default=7200, type=click.IntRange(1), metavar="N", help="The longest recording.")
@click.option(
    "--queue", default=64, type=click.IntRange(1), metavar="N", help="Requests that may wait before others get 503."
)
@opt.gallery
@opt.model
@opt.system
@opt.jobs
def serve(host: str, port: int, **options: Any) -> None:
    """Run the HTTP service and its web page."""
    try:
        from voxfuse.server import Settings, run
    except ImportError as error:
        raise UsageError("The service needs FastAPI. Install voxfuse with its 'server' extra.") from error
    names = ("api_key", "identify_key", "max_megabytes", "max_seconds", "queue", "jobs")
    settings = Settings(host, port, *(options[name] for name in names))
    with opt.recognizer(options | {"jobs": 1}) as voices:  # the service gives each request one core
        run(voices, settings, notice)


COMMANDS = [timeline, listen, serve]
