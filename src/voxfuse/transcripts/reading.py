"""Open a transcript whatever its kind, and find the one that lies beside a recording."""

import json
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from voxfuse.errors import UsageError
from voxfuse.transcripts.lines import Transcript, unreadable
from voxfuse.transcripts.subtitles import parse_cues
from voxfuse.transcripts.whisper import not_utf8, parse_json

MAX_BYTES = 100_000_000
"""The largest transcript. The fullest JSON of whisper.cpp takes about 4 MB an hour."""

TranscriptInput = str | os.PathLike[str] | Mapping[str, Any] | Transcript

_JSON_START = re.compile(r"\s*(\{|\[\s*[{\]])")
_EXTENSIONS = (".json", ".vtt", ".srt")  # the likeliest to have word times first
_ALSO_WRITTEN = (".txt", ".tsv")
_LANGUAGE = re.compile(r"\.[a-z]{2,3}(-[a-z]{2,4})?")


def read_transcript(source: TranscriptInput) -> Transcript:
    """Read SRT, WebVTT, or the JSON of Whisper, WhisperX or whisper.cpp. The content tells which it is.

    Parameters
    ----------
    source : path, dict or Transcript
        A file, or what Whisper's or WhisperX's ``transcribe`` returned.

    Returns
    -------
    Transcript

    Examples
    --------
    >>> read_transcript("episode.srt").lines[0].text
    'Welcome back.'
    """
    if isinstance(source, Transcript):
        return source
    if isinstance(source, Mapping):
        return _spoken(parse_json(source, "The transcript"))
    if not isinstance(source, str | os.PathLike):
        raise UsageError("That is not a transcript.", "Give its path, or the dictionary that Whisper returned.")
    try:
        with Path(source).open("rb") as file:
            return parse_transcript(file.read(MAX_BYTES + 1), os.fspath(source))
    except OSError as error:
        raise unreadable(f"Cannot read {os.fspath(source)}: {error.strerror}.", "Check the path.") from error


def parse_transcript(data: bytes, name: str) -> Transcript:
    """As ``read_transcript``, for the bytes of a file that messages call ``name``."""
    if len(data) > MAX_BYTES:
        raise unreadable(f"{name} is larger than a transcript may be, {MAX_BYTES // 10**6} MB.", "Check the file.")
    try:
        text = data.decode(json.detect_encoding(data), "surrogateescape")  # whisper.cpp cuts characters apart
        if not _JSON_START.match(text):
            text.encode()
            return _spoken(Transcript(name, tuple(parse_cues(text, name))))
    except UnicodeError as error:
        raise not_utf8(name) from error
    try:
        document = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise unreadable(f"{name}, line {error.lineno}: the JSON is broken or cut off ({error.msg}).") from error
    except (ValueError, RecursionError) as error:
        raise unreadable(f"{name} is JSON that no transcript would be.") from error
    return _spoken(parse_json(document, name))


class Neighbours:
    """Finds the transcripts that lie beside recordings. It lists each folder once."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, list[tuple[bool, int, Path]]]] = {}

    def of(self, recording: Path) -> list[Path]:
        """For ``a.mp3``, the files such as ``a.json``, ``a.mp3.srt`` and ``a.en.vtt``, the most promising first."""
        if recording.suffix.lower() in (*_EXTENSIONS, *_ALSO_WRITTEN):
            return []
        if recording.parent not in self._folders:
            self._folders[recording.parent] = _by_stem(recording.parent)
        stems = self._folders[recording.parent]
        found = {*stems.get(_folded(recording.name), ()), *stems.get(_folded(recording.stem), ())}
        return list(dict.fromkeys(path for *_, path in sorted(found)))


def language_of(transcript: Path, recording: Path) -> str | None:
    """The language in the name of a recording's neighbour, such as "en" for ``a.en.vtt``."""
    stem = _folded(transcript.stem)
    return None if stem in (_folded(recording.name), _folded(recording.stem)) else Path(stem).suffix[1:]


def _by_stem(folder: Path) -> dict[str, list[tuple[bool, int, Path]]]:
    """Whether a language was taken off to give the stem, the rank of the extension, and the file."""
    try:
        paths = list(folder.iterdir())
    except OSError:
        return {}
    others = [path for path in paths if path.suffix.lower() not in (*_EXTENSIONS, *_ALSO_WRITTEN)]
    taken, stems = {_folded(name) for path in others for name in (path.name, path.stem)}, defaultdict(list)
    for path in paths:
        if (extension := path.suffix.lower()) in _EXTENSIONS and path.is_file():
            stem, rank = Path(_folded(path.stem)), _EXTENSIONS.index(extension)
            stems[stem.name].append((False, rank, path))
            if _LANGUAGE.fullmatch(stem.suffix) and stem.name not in taken:
                stems[stem.stem].append((True, rank, path))
    return stems


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _spoken(transcript: Transcript) -> Transcript:
    return replace(transcript, lines=tuple(line for line in transcript.lines if line.text))
