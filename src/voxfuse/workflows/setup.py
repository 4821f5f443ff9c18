"""Which experts a gallery uses: chosen once, recorded in it, and never changed silently."""

import json
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from voxfuse.errors import GalleryError, ModelError, Notice
from voxfuse.gallery import Gallery
from voxfuse.gallery.settings import ADAPTATION, MODEL, SYSTEM
from voxfuse.parallel import Progress
from voxfuse.pipeline import System, unpack_system
from voxfuse.runtime.embedder import Device, Embedder
from voxfuse.runtime.hub import DEFAULT_MODEL, DownloadError, lasting_reference, locate
from voxfuse.workflows.fallback import fallback_notice, note_question


@dataclass(frozen=True)
class Setup:
    """A neural model or none, and the trained system: an adapted one, the user's own, or the shipped one."""

    reference: str | None
    model: Embedder | None
    trained: bytes | None = None
    adapted: bytes | None = None
    fell_back: str | None = None
    """Why the default model could not be had when the gallery was made."""

    @cached_property
    def system(self) -> System:
        """The model takes part only if the system was trained for what it computes."""
        stored = self.adapted or self.trained
        return System(unpack_system(stored) if stored else None, self.model)

    def notice(self) -> Notice | None:
        """Why this setup's system works without a model, unless none was wanted."""
        if self.fell_back:
            return fallback_notice(self.fell_back)
        if self.model and not self.system.model:
            cause = "voxfuse has no calibration for this neural model, so it takes no part in decisions."
            return Notice(cause, "Adapt the gallery on a labelled corpus to calibrate it.", "uncalibrated")
        return None

    def record_in(self, gallery: Gallery) -> None:
        """Within a transaction, make this the gallery's setup."""
        signature = self.model.signature.tolist() if self.model else None
        record = {"reference": self.reference, "signature": signature, "fell_back": self.fell_back}
        gallery.settings.set(MODEL, json.dumps(record).encode())
        gallery.settings.set(SYSTEM, self.trained)


@dataclass(frozen=True, eq=False)
class RecordedModel:
    """What a gallery knows of its neural model."""

    reference: str | None
    signature: np.ndarray
    fell_back: str | None

    def is_model(self, model: Embedder | None) -> bool:
        """Whether this is the recorded model, in any export, or no model where none is recorded."""
        return model.was_recorded_as(self.signature) if model else self.reference is None


class SetupLoader:
    """Turns the user's options, and what a gallery records, into a setup. The arguments are a ``Recognizer``'s."""

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        system: str | os.PathLike[str] | None = None,
        device: Device = "cpu",
        progress: Progress | None = None,
        notify: Callable[[str], None] = logging.getLogger("voxfuse").warning,  # noqa: B008
    ) -> None:
        self.model = os.fspath(model or os.environ.get("VOXFUSE_MODEL") or "auto")
        self.system, self.device, self.progress, self.notify = system, device, progress, notify
        self._loaded: Embedder | None = None

    def for_new_gallery(self) -> Setup:
        """The model that was asked for. Where that is the default and cannot be had, none."""
        try:
            return Setup(*self.load(self.model), self._system_file())
        except DownloadError as error:
            if self.model != "auto":
                raise
            note_question()
            self.notify(fallback_notice(error.reason))
            return Setup(None, None, self._system_file(), fell_back=error.reason)

    def recorded_in(self, gallery: Gallery) -> Setup:
        """The gallery's own setup. Options that differ from it are an error."""
        if (recorded := recorded_model(gallery)) is None:
            return self.for_new_gallery()
        trained = gallery.settings.get(SYSTEM)
        if self.system is not None and self._system_file() != trained:
            cause = "The gallery was made with another trained system."
            raise ModelError(cause, "Give a system for a new gallery only.", code="other_system")
        _, model = self._load_recorded(recorded) if self.model == "auto" else self.load(self.model)
        if not recorded.is_model(model):
            made_with = f"the model {Path(recorded.reference).name}" if recorded.reference else "no neural model"
            cause = f"The gallery was made with {made_with}, and {model.path.name if model else 'none'} differs."
            raise ModelError(cause, "Switch the gallery's model first.", code="other_model")
        return Setup(recorded.reference, model, trained, gallery.settings.get(ADAPTATION), recorded.fell_back)

    def load(self, model: str) -> tuple[str | None, Embedder | None]:
        """The lasting reference and the model for ``auto``, ``none``, a file or a hub reference."""
        if model == "none":
            return None, None
        reference = lasting_reference(DEFAULT_MODEL if model == "auto" else model)
        path = locate(reference, self.progress).absolute()
        if self._loaded is None or self._loaded.path != path:
            self._loaded = Embedder(path, self.device)
        return reference, self._loaded

    def _load_recorded(self, recorded: RecordedModel) -> tuple[str | None, Embedder | None]:
        try:
            return self.load(recorded.reference or "none")
        except ModelError as error:
            if error.code == "no_cuda":
                raise
            cause, step = f"The gallery's model cannot be used. {error.cause}", "Restore it, or switch the model."
            raise ModelError(cause, step, code="gallery_model_missing", path=error.path) from error

    def _system_file(self) -> bytes | None:
        if self.system is None:
            return None
        try:
            data = Path(self.system).read_bytes()
        except OSError as error:
            cause = f"The trained system cannot be read: {error.strerror}."
            raise ModelError(cause, "Check the path.", path=self.system) from error
        unpack_system(data, self.system)
        return data


def recorded_model(gallery: Gallery) -> RecordedModel | None:
    """The gallery's record of its model, or None if it has not chosen yet."""
    if (stored := gallery.settings.get(MODEL)) is None:
        return None
    try:
        record = json.loads(stored)
        return RecordedModel(record["reference"], np.array(record["signature"] or []), record.get("fell_back"))
    except (ValueError, KeyError) as error:
        raise GalleryError("The gallery's record of its model is damaged.", "Restore it from a backup.") from error
