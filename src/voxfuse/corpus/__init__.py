"""Read lists of recordings: folders, CSV files, Kaldi directories, TIMIT trees and trial lists."""

from voxfuse.corpus.entry import Entry, check_files, clean_name, clean_phrase
from voxfuse.corpus.sources import Corpus, read_corpus
from voxfuse.corpus.trials import Trial, read_trials
from voxfuse.corpus.turn import Turn

__all__ = [
    "Corpus",
    "Entry",
    "Trial",
    "Turn",
    "check_files",
    "clean_name",
    "clean_phrase",
    "read_corpus",
    "read_trials",
]
