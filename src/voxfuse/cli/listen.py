"""Who is speaking, live."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from voxfuse.cli import options as opt
from voxfuse.cli.output import notice, say, say_json

if TYPE_CHECKING:
    from voxfuse.audio import Audio
    from voxfuse.workflows.live import Event


@click.command()
@click.argument("source", required=False, type=click.Choice(["-"]), metavar="[-]")
@click.option("--rate", "sample_rate", default=16_000, metavar="HZ", help="The sample rate of raw PCM that is piped.")
@opt.rate(0.02)
@opt.as_json
@opt.gallery
@opt.model
def listen(source: str | None, sample_rate: int, rate: float | None, as_json: bool, **options: Any) -> None:
    """Say who is speaking, live.

    It listens to the microphone, or to what is piped to standard input: a WAV, FLAC, Ogg, WebM or MP3 stream, or
    raw 16-bit mono PCM.
    """
    with opt.recognizer(options) as voices:
        listener = voices.stream(sample_rate, false_accept_rate=rate)  # whatever is wrong shows before any sound
        with suppress(KeyboardInterrupt):
            for number, block in enumerate(_blocks(source, sample_rate)):
                if number == 0 and block.rate != sample_rate:
                    listener = voices.stream(block.rate, false_accept_rate=rate)
                _show_events(listener.feed(block.samples), as_json)
        _show_events(listener.finish(), as_json)


def _blocks(source: str | None, sample_rate: int) -> Iterator["Audio"]:
    from voxfuse.audio.stream import decode_stream
    from voxfuse.cli.microphone import microphone_blocks

    if source is None and sys.stdin.isatty():
        notice("Listening. Press Ctrl+C to stop.")
        return microphone_blocks()
    return decode_stream(sys.stdin.buffer, rate=sample_rate)


def _show_events(events: list["Event"], as_json: bool) -> None:
    for event in events:
        if as_json:
            say_json(event.to_json())
        else:
            say(f"{event.time:8.1f} s  {_in_words(event)}")


def _in_words(event: "Event") -> str:
    who = f"{event.speaker} (LLR {event.llr:+.1f})" if event.speaker else "unknown"
    return {"speaker": who, "speech_ended": f"speech ended: {who}"}.get(event.type, event.type.replace("_", " "))


COMMANDS = [listen]
