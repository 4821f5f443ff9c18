"""Options that several commands share."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from voxfuse.cli.output import notice, progress_bar
from voxfuse.errors import UsageError

if TYPE_CHECKING:
    from voxfuse import Clip, Recognizer
    from voxfuse.corpus import Entry

Decorator = Callable[[Any], Any]

_MANY_FILES = 30  # of a few seconds each, which is a second of work


def combined(*decorators: Decorator) -> Decorator:
    """Several options as one."""

    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


gallery = click.option(
    "--gallery", metavar="FILE", help="The gallery. By default $VOXFUSE_GALLERY, or one in your data folder."
)
model = combined(
    click.option(
        "--model",
        metavar="MODEL",
        help="auto, none, an ONNX file, or hf:OWNER/REPO/FILE. By default $VOXFUSE_MODEL, or auto.",
    ),
    click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", help="Where the neural model runs."),
)
segmenter = click.option(
    "--segmenter",
    metavar="MODEL",
    help="The model that finds turns: auto, none or an ONNX file. By default $VOXFUSE_SEGMENTER, or auto.",
)
system = click.option("--system", metavar="FILE", help="Use the output of `voxfuse train`, not the shipped system.")
jobs = click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Cores to use. By default, all that are allowed."
)
bulk = combined(jobs, click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."))
source = click.option("--from", "source", metavar="SOURCE", help="A folder, CSV list, Kaldi directory or TIMIT tree.")
phrase = click.option("--phrase", metavar="TEXT", help="The pass-phrase that is spoken.")
explain = click.option("--explain", is_flag=True, help="Show each expert's evidence and weight.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each result.")
force = click.option("--force", is_flag=True, help="Enrol even what sounds like another voice, or several.")
clip = combined(
    click.option("--channel", type=click.IntRange(1), metavar="N", help="Use this channel alone, counting from 1."),
    click.option("--start", type=float, metavar="SECONDS", help="Skip what comes before this time."),
    click.option("--end", type=float, metavar="SECONDS", help="Skip what comes after this time."),
    click.option(
        "--input-format", metavar="NAME", help="For headerless audio, its usual extension: ulaw, alaw, gsm, sln16."
    ),
)


def rate(default: float) -> Decorator:
    text = f"The chance that a stranger gets a name. By default the gallery's setting, or {default}."
    return click.option("--false-accept-rate", "rate", type=float, metavar="P", help=text)


def clip_of(file: str, options: dict[str, Any]) -> "Clip":
    """The audio that a FILE argument and the ``clip`` options name. ``-`` is standard input."""
    from voxfuse import Clip

    return Clip(
        sys.stdin.buffer if file == "-" else file,
        *(options[name] for name in ("start", "end", "channel", "input_format")),
    )


def recordings(files: Sequence[str], source: str | None, options: dict[str, Any]) -> list["Entry"]:
    """What FILES or ``--from`` name."""
    from voxfuse.corpus import Entry, read_corpus

    if bool(files) == bool(source):
        raise UsageError("Give FILES, or --from SOURCE.")
    if source:
        return [narrowed(entry, options) for entry in read_corpus(source, notify=notice)]
    return [Entry(clip_of(file, options)) for file in files]


def are_many(files: Sequence[str], source: str | None) -> bool:
    """Whether FILES or ``--from`` promise enough work for helper processes."""
    return bool(source) or len(files) >= _MANY_FILES


def narrowed(entry: "Entry", options: dict[str, Any]) -> "Entry":
    """A list's row, with the ``clip`` options wherever the list is silent."""
    if options["input_format"]:
        raise UsageError("In a list, headerless files go by their extension. Drop --input-format.")
    given = {name: options[name] for name in ("start", "end", "channel") if getattr(entry.clip, name) is None}
    return replace(entry, audio=replace(entry.clip, **given))


@contextmanager
def settings_of(options: dict[str, Any], *, many: bool = False) -> Iterator[dict[str, Any]]:
    """A recognizer's keyword arguments from a command's options, with its executor and progress bar open.

    For ``many`` recordings the helper processes start at once, on cores that would idle while this one loads.
    """
    from voxfuse.parallel import Processes, open_executor

    apart = options.get("device") != "cuda"  # other processes cannot share this one's GPU
    where = open_executor(jobs=options.get("jobs"), scheduler=options.get("scheduler"), processes=apart)
    with where as executor, progress_bar() as bar:
        if many and isinstance(executor, Processes):
            executor.start("voxfuse.recognizer")
        yield {
            "model": _either("model", options),
            "system": options.get("system"),
            "device": options.get("device", "cpu"),
            "executor": executor,
            "progress": bar,
            "notify": notice,
        }


@contextmanager
def recognizer(options: dict[str, Any], *, many: bool = False, **overrides: Any) -> Iterator["Recognizer"]:
    """The recognizer that a command's options describe, perhaps for ``many`` recordings."""
    with settings_of(options, many=many) as settings:
        from voxfuse import Recognizer  # only now, so that the helpers load it at the same time

        gallery, segmenter = _either("gallery", options), options.get("segmenter")
        with Recognizer(gallery, segmenter=segmenter, **settings | overrides) as voices:
            yield voices


def _either(name: str, options: dict[str, Any]) -> str | None:
    """An option that may stand before the command or after it."""
    return options.get(name) or click.get_current_context().find_root().params.get(name)
