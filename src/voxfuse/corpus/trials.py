"""Verification trial lists, in Kaldi's form and VoxCeleb's."""

from dataclasses import dataclass
from pathlib import Path

from voxfuse.corpus.kaldi import lines_of
from voxfuse.errors import CorpusError

_KALDI = {"target": True, "nontarget": False}


@dataclass(frozen=True)
class Trial:
    enrol: str
    test: str
    target: bool
    origin: str


def read_trials(path: Path) -> list[Trial]:
    """Lines of ``enrol test target|nontarget``, or of ``1|0 enrol test``."""
    trials = []
    for origin, line in lines_of(path):
        fields = line.split()
        if len(fields) == 3 and fields[2].lower() in _KALDI:
            trials.append(Trial(fields[0], fields[1], _KALDI[fields[2].lower()], origin))
        elif len(fields) == 3 and fields[0] in ("0", "1"):
            trials.append(Trial(fields[1], fields[2], fields[0] == "1", origin))
        else:
            raise CorpusError(f"{origin} is no trial. Write 'enrol test target|nontarget' or '1|0 enrol test'.")
    if not trials:
        raise CorpusError(f"{path} holds no trials. Check the file.")
    return trials
