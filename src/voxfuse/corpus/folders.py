"""Corpora whose labels lie in folder and file names."""

import os
import re
from pathlib import Path

from voxfuse.audio.source import HEADERLESS
from voxfuse.corpus.entry import Entry, clean_name
from voxfuse.errors import CorpusError

_EXTENSIONS = {
    *HEADERLESS,
    *"3gp 3gpp aac ac3 aif aifc aiff amr ape au avi caf flac flv m4a m4b m4v mka mkv mov mp2 mp3 mp4".split(),  # noqa: SIM905
    *"mpeg mpg oga ogg opus rf64 sph spx w64 wav wave weba webm wma wmv wv".split(),  # noqa: SIM905
}
_TIMIT = re.compile(r"(?:^|/)dr[1-8]/([fm][a-z]{3}\d)/s[aix]\d+\.(?:wav|sph|flac)$")
_SPOKEN_DIGIT = re.compile(r"(\d)_([^_]+)_(\d+)")
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def read_folder(folder: Path) -> list[Entry]:
    """A TIMIT tree, spoken digits named DIGIT_SPEAKER_TAKE, or a subfolder for each speaker."""
    paths = _audio_files(folder)
    timit = {path: _TIMIT.search(path.absolute().as_posix().lower()) for path in paths}
    if any(timit.values()):
        return [Entry(path, found[1], origin=str(folder)) for path, found in timit.items() if found]
    digits = [(found, path) for path in paths if (found := _SPOKEN_DIGIT.fullmatch(path.stem))]
    if len(digits) == len(paths) and all(_in_digit_layout(path, found[2], folder) for found, path in digits):
        digits.sort(key=lambda item: (item[0][2], item[0][1], int(item[0][3])))
        return [Entry(path, found[2], _DIGITS[int(found[1])], origin=str(folder)) for found, path in digits]
    entries = []
    for path in paths:
        *folders, _ = path.relative_to(folder).parts
        speaker = clean_name(folders[0]) if folders else None
        entries.append(Entry(path, speaker, session="/".join(folders[1:]) or None, origin=str(folder)))
    return entries


def _in_digit_layout(path: Path, speaker: str, root: Path) -> bool:
    """AudioMNIST has a folder per speaker and FSDD has one for all. In other trees the folder is the name."""
    return path.parent == root or path.parent.name in (speaker, "recordings")


def _unreadable(error: OSError) -> None:
    raise CorpusError(f"Cannot read {error.filename}: {error.strerror}. Check its permissions.") from error


def _audio_files(folder: Path) -> list[Path]:
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=_unreadable, followlinks=True):
        real = Path(parent).resolve()
        visible = [] if real in seen else [name for name in names if not name.startswith(".")]
        folders[:] = [] if real in seen else sorted(f for f in folders if f[0] != "." and f != "__MACOSX")
        seen.add(real)
        found += [Path(parent, name) for name in visible if Path(name).suffix[1:].lower() in _EXTENSIONS]
    return sorted(found)
