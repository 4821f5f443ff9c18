"""Keep the result of a costly stage on disk, under a digest of all that it depends on."""

import hashlib
import pickle
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from voxfuse.files import written_whole
from voxfuse.runtime.hub import sha256_of

Result = TypeVar("Result")


def digest_of(paths: Iterable[Path]) -> str:
    """Changes with the name or the content of any of these files, or of any file in these folders."""
    digest = hashlib.sha256()
    for path in paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if not file.is_dir() and "__pycache__" not in file.parts:
                digest.update(file.relative_to(path.parent).as_posix().encode())
                digest.update(bytes.fromhex(sha256_of(file)))
    return digest.hexdigest()


def cached(folder: Path, name: str, inputs: Any, make: Callable[[], Result]) -> Result:
    """What ``make`` gave for these ``inputs``, which are told apart by their ``repr``. The folder holds voices."""
    path = folder / f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]}.pickle"
    if not path.exists():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with written_whole(path, private=True) as draft:
            draft.write_bytes(pickle.dumps(make()))
    return pickle.loads(path.read_bytes())
