"""Find a neural model from its reference: a file, or ``hf:OWNER/REPO[@REVISION]/FILE`` on the hub."""

import hashlib
import os
import re
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

from voxfuse.errors import ModelError
from voxfuse.files import written_whole
from voxfuse.parallel import Progress
from voxfuse.runtime.download import DownloadError, HubFile, download, is_served

DEFAULT_MODEL = (
    "hf:csukuangfj/speaker-embedding-models@0743f301363dec56491a490f6d6cbc9d67f9a3bf/"
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
)
DEFAULT_SEGMENTER = (
    "hf:onnx-community/pyannote-segmentation-3.0@733a93b6473d019a773298e08cefa686894b1854/onnx/model.onnx"
)
PINNED = {
    DEFAULT_MODEL: "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
    DEFAULT_SEGMENTER: "057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25",
}
"""The SHA-256 that a reference's bytes must have."""

_REFERENCE = re.compile(r"hf:([\w.-]+/[\w.-]+)(?:@([\w.-]+))?/([\w./+-]+\.onnx)")


def model_cache() -> Path:
    """The folder of downloaded and prepared models. It may not exist yet."""
    return Path(os.environ.get("VOXFUSE_CACHE") or user_cache_path("voxfuse")) / "models"


def sha256_of(path: Path) -> str:
    """A file's hash, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def lasting_reference(reference: str) -> str:
    """A form that names the same model from any working folder."""
    return reference if reference.startswith("hf:") else str(Path(reference).expanduser().absolute())


def locate(reference: str, progress: Progress | None = None) -> Path:
    """The model's file. A hub model is downloaded once, into the user's cache folder.

    Parameters
    ----------
    reference : str
        A path, or ``hf:OWNER/REPO[@REVISION]/FILE.onnx``.
    progress : callable, optional
        Told of the bytes of a download.

    Raises
    ------
    DownloadError
        If it cannot be fetched, or is not the file that is pinned for this reference.
    """
    if not reference.startswith("hf:"):
        return Path(reference).expanduser()
    file, target = _parsed(reference)
    if not target.is_file():
        _fetch(file, target, PINNED.get(reference), progress)
    return target


def is_downloaded(reference: str) -> bool:
    """Whether the cache holds the file of a hub reference."""
    return _parsed(reference)[1].is_file()


def can_be_downloaded(reference: str) -> bool:
    """Whether the hub answers for a reference. Nothing is downloaded."""
    return is_served(_parsed(reference)[0])


def _parsed(reference: str) -> tuple[HubFile, Path]:
    """The file on the hub, and its place in the cache."""
    if not (parts := _REFERENCE.fullmatch(reference)):
        raise ModelError(f"{reference!r} is no hub reference.", "Write hf:OWNER/REPO[@REVISION]/FILE.onnx.")
    file = HubFile(parts[1], parts[2] or "main", parts[3])
    return file, model_cache() / f"{hashlib.sha256(reference.encode()).hexdigest()[:12]}-{Path(file.name).name}"


def is_offline() -> bool:
    """Whether the user has forbidden asking the hub."""
    return os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "yes", "true")


def _fetch(file: HubFile, target: Path, sha256: str | None, progress: Progress | None) -> None:
    if is_offline():
        raise DownloadError("HF_HUB_OFFLINE is set")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with written_whole(target) as draft, tempfile.TemporaryDirectory(dir=target.parent) as folder:
            download(file, Path(folder).absolute(), progress).replace(draft)
            if sha256 not in (None, sha256_of(draft)):
                raise DownloadError("the hub sent other bytes than the pinned ones")
    except OSError as error:
        raise DownloadError(f"the cache folder cannot be written ({error.strerror})") from error
