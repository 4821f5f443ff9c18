"""Choose and load what finds the turns of a timeline."""

import os

from voxfuse.diarization import DetectorSegmenter, PyannoteSegmenter, Segmenter
from voxfuse.errors import ModelError, Notice
from voxfuse.runtime.hub import DEFAULT_SEGMENTER, DownloadError, locate
from voxfuse.workflows.setup import Setup, SetupLoader


class SegmenterLoader:
    """Loads the segmenter for ``auto``, ``none``, a file or a hub reference, and keeps the one that it first got."""

    def __init__(self, option: str | os.PathLike[str] | None, models: SetupLoader) -> None:
        self._option, self._models = os.fspath(option or os.environ.get("VOXFUSE_SEGMENTER") or "auto"), models
        self._loaded: Segmenter | None = None

    def beside(self, setup: Setup) -> Segmenter:
        """The segmenter to use with a setup.

        ``auto`` is the default model. It is the built-in detector where that cannot be had, and where the user chose
        to do without a speaker model.
        """
        wants_no_model = self._models.model == "none" or not (setup.model or setup.fell_back)
        if self._option == "none" or (self._option == "auto" and wants_no_model):
            return DetectorSegmenter()
        self._loaded = self._loaded or self._load()
        return self._loaded

    def _load(self) -> Segmenter:
        try:
            path = locate(DEFAULT_SEGMENTER if self._option == "auto" else self._option, self._models.progress)
        except DownloadError as error:
            if self._option != "auto":
                raise
            cause = f"Turns are found without the segmenter, so overlapping speech goes to one speaker: {error.reason}."
            self._models.notify(Notice(cause, "Try again later, or give a local ONNX file.", "segmenter_fallback"))
            return DetectorSegmenter()
        if not path.is_file():
            raise ModelError("There is no such segmenter file.", "Check its path.", code="no_segmenter_file", path=path)
        return PyannoteSegmenter(path, self._models.device)
