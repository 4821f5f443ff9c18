"""Tell the user of a gallery that began without the default model, once, when that model can be had.

What was asked and told is noted beside the models, as empty files, since reading a gallery never changes it.
"""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from voxfuse.errors import Notice
from voxfuse.runtime.hub import DEFAULT_MODEL, can_be_downloaded, is_downloaded, is_offline, model_cache

_SECONDS_BETWEEN_QUESTIONS = 24 * 3600
_COST = "It names more people, often twice as many from a few seconds of speech"
_CAN_BE_HAD = Notice(
    f"The neural model could not be had when this gallery was made, and now it can. {_COST}.",
    "Switch to the default model.",
    "model_available",
)


def fallback_notice(reason: str) -> Notice:
    """Why a gallery has no model, and what that costs."""
    cause = f"The built-in experts work alone, without the neural model: {reason}. {_COST}."
    return Notice(cause, "Switch to the default model later, or to a local ONNX file.", "model_fallback")


def note_question() -> None:
    """Remember that the hub has just been asked for the model, if it may be asked at all."""
    with suppress(OSError):
        if not is_offline():
            _touch(_asked())


def offer_of_model(gallery: Path) -> Notice | None:
    """The notice for this gallery if it is due. The hub is asked at most once a day, and nothing is downloaded."""
    told = model_cache() / f"offered-{hashlib.sha256(os.fsencode(gallery.absolute())).hexdigest()[:12]}"
    with suppress(OSError):  # a cache that cannot be written could not hold the model either
        if not told.exists() and (is_downloaded(DEFAULT_MODEL) or _hub_has_model()):
            _touch(told)
            return _CAN_BE_HAD
    return None


def _hub_has_model() -> bool:
    if is_offline() or (_asked().exists() and time.time() - _asked().stat().st_mtime < _SECONDS_BETWEEN_QUESTIONS):
        return False
    _touch(_asked())
    return can_be_downloaded(DEFAULT_MODEL)


def _asked() -> Path:
    return model_cache() / "hub-asked"


def _touch(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
