"""Speaker recognition by fusion. Start with :class:`Recognizer`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from voxfuse.errors import VoxfuseError

if TYPE_CHECKING:
    from voxfuse.audio import Clip
    from voxfuse.recognizer import Recognizer, Result

__all__ = ["Clip", "Recognizer", "Result", "VoxfuseError"]

_HOMES = {"Clip": "voxfuse.audio", "Recognizer": "voxfuse.recognizer", "Result": "voxfuse.recognizer"}


def __getattr__(name: str) -> Any:
    """Load NumPy and the decoders on first use, so that ``voxfuse --help`` is instant."""
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'voxfuse' has no attribute {name!r}")
