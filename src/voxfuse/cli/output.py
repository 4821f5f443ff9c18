"""Print safely: results to standard output, and the rest to standard error."""

import json
import sys
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from voxfuse.cli.next_steps import STEPS
from voxfuse.errors import Notice, VoxfuseError

_QUIET_SECONDS = 0.5
_REORDERING = {"LRO", "RLO", "LRE", "RLE", "PDF", "LRI", "RLI", "FSI", "PDI"}


def plain(text: object) -> str:
    """Text in which no character can steer the terminal."""
    return "".join(ascii(character)[1:-1] if _steers(character) else character for character in str(text))


def _steers(character: str) -> bool:
    return (
        unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
        or unicodedata.bidirectional(character) in _REORDERING
    )


def say(text: str = "") -> None:
    """Print a line of the result."""
    print(plain(text), flush=True)


def notice(text: str, *, about: str = "") -> None:
    """Print a remark, after the name of the file that it is ``about``."""
    print(plain(f"{about}: {worded(text)}" if about else worded(text)), file=sys.stderr, flush=True)


def worded(text: str) -> str:
    """A notice with the command line's own next step."""
    return text.worded(STEPS) if isinstance(text, Notice) else text


def complain(error: VoxfuseError) -> None:
    """Print an error, with the command line's own next step."""
    notice(f"Error: {error.worded(STEPS)}")


def say_json(value: Any) -> None:
    """Print one line of JSON."""
    print(json.dumps(value, allow_nan=False), flush=True)


def report(as_json: bool, value: dict[str, Any], text: str) -> None:
    """What was done, as JSON or as text."""
    if as_json:
        say_json(value)
    else:
        say(text)


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, title: str | None = None) -> None:
    """Print a table, in which every cell stays text."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    if title:
        say(title)
    table = Table(
        *(Column(Text(plain(name)), overflow="fold") for name in header),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        show_edge=False,
    )
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def counted(count: int, noun: str) -> str:
    """Such as "1 file" or "2 files"."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def percent(probability: float) -> str:
    """A chance that never rounds to certainty."""
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else f"{probability:.0%}"


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None] | None]:
    """A bar on a terminal's standard error, which appears only once the work has lasted a moment."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty())
    task, began = bar.add_task(""), time.monotonic()

    def update(name: str, done: int, total: int) -> None:
        bar.update(task, description=plain(name).replace("[", "("), completed=done, total=total or None)
        if done == total:
            bar.stop()
        elif time.monotonic() - began > _QUIET_SECONDS:
            bar.start()

    try:
        yield update
    finally:
        bar.stop()


def finish(status: int) -> None:
    """End the command with this exit status."""
    click.get_current_context().exit(status)
