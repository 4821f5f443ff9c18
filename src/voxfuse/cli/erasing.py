"""Say what an erasure takes with it, and ask before it is done."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from voxfuse.cli import options as opt
from voxfuse.cli.output import notice, plain, report, say
from voxfuse.errors import UsageError

if TYPE_CHECKING:
    from voxfuse.recognizer import Erasure

options = opt.combined(
    click.option("--yes", is_flag=True, help="Do not ask first."),
    click.option("--dry-run", is_flag=True, help="Only say what would go."),
    opt.as_json,
)


def erase(
    what: str,
    run: Callable[..., "Erasure"],
    given: dict[str, Any],
    *,
    asks: Callable[["Erasure"], bool],
    where: str = "",
) -> None:
    """Carry out an erasure as the ``given`` options say.

    Parameters
    ----------
    what : str
        What it is of, for messages.
    run : callable
        The recognizer's method, which takes ``dry_run``.
    given : dict
    asks : callable
        Whether an erasure with these consequences needs the user's consent.
    where : str
        Ends the message that it is done.
    """
    erasure, is_dry = run(dry_run=True), given["dry_run"]
    for sentence in erasure.summary:
        (say if is_dry and not given["as_json"] else notice)(sentence)
    if not is_dry and not given["yes"] and asks(erasure):
        if not sys.stdin.isatty():
            raise UsageError(f"This erases {what} for good.", "Add --yes to go on.")
        click.confirm(plain(f"Erase {what} for good?"), abort=True, err=True)
    if not is_dry:
        erasure = run()
    text = "Nothing was erased." if is_dry else f"Removed {what}{where}."
    report(given["as_json"], {"removed": None if is_dry else what} | erasure.to_json(), text)
