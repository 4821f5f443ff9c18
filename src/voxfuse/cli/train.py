"""Train a system."""

from pathlib import Path
from typing import Any

import click

from voxfuse.cli import options as opt
from voxfuse.cli.output import say


@click.command()
@click.option("--from", "source", required=True, metavar="SOURCE", help="The labelled corpus.")
@click.option(
    "--calibrate-on",
    multiple=True,
    required=True,
    metavar="SOURCE",
    help="Other speakers, on several occasions each. Repeat it for more corpora.",
)
@click.option("--phrases-from", metavar="SOURCE", help="Takes of words, to train the pass-phrase expert anew.")
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The file to write.")
@click.option("--seed", default=0, type=click.IntRange(0), metavar="N")
@opt.model
@opt.bulk
def train(
    source: str, calibrate_on: tuple[str, ...], phrases_from: str | None, out: Path, seed: int, **options: Any
) -> None:
    """Train a system on your own corpus, for use with --system."""
    from voxfuse.corpus import read_corpus
    from voxfuse.files import written_whole
    from voxfuse.jobs import Job
    from voxfuse.pipeline import pack_system
    from voxfuse.training.populations import Population
    from voxfuse.training.train import train_system
    from voxfuse.workflows.setup import SetupLoader

    background, *calibration = (read_corpus(corpus, labelled=True) for corpus in (source, *calibrate_on))
    phrases = read_corpus(phrases_from, labelled=True) if phrases_from else []
    populations = [Population(Path(name).name, own) for name, own in zip(calibrate_on, calibration, strict=True)]
    with opt.settings_of(options) as settings, written_whole(out) as draft:
        job = Job(settings.pop("executor"), settings["progress"], seed)
        model = SetupLoader(**settings).for_new_gallery().model
        draft.write_bytes(pack_system(train_system(background, populations, job, model=model, takes=phrases)))
    say(f"Wrote {out}. To start a gallery with it: voxfuse enroll --system {out} NAME FILE")


COMMANDS = [train]
