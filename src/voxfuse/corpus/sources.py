"""Tell what kind of SOURCE a path is, and read it."""

import os
from collections.abc import Iterable
from pathlib import Path

from voxfuse.corpus.entry import Entry
from voxfuse.corpus.folders import read_folder
from voxfuse.corpus.kaldi import read_kaldi
from voxfuse.corpus.table import read_table
from voxfuse.errors import CorpusError

Corpus = str | os.PathLike[str] | Iterable[Entry]


def read_corpus(source: Corpus, *, labelled: bool = False) -> list[Entry]:
    """The rows of a CSV list, a Kaldi directory or a folder. A folder's ``manifest.csv`` speaks for it.

    With ``labelled``, every row must name its speaker.
    """
    entries = _read(Path(source)) if isinstance(source, str | os.PathLike) else list(source)
    if labelled and (bare := next((entry for entry in entries if entry.speaker is None), None)):
        raise CorpusError(
            f"{bare.origin}: {bare.path.name} has no speaker. "
            "Give it one in a 'speaker' column, or put it in a subfolder named after the speaker."
        )
    return entries


def _read(path: Path) -> list[Entry]:
    if not path.is_dir():
        entries = read_table(path)
    elif (path / "wav.scp").exists():
        entries = read_kaldi(path)
    elif (path / "manifest.csv").exists():
        entries = read_table(path / "manifest.csv")
    else:
        entries = read_folder(path)
    if not entries:
        raise CorpusError(f"{path} holds no recordings. Give a folder of audio files, or a list with rows.")
    return entries
