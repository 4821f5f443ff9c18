"""Errors and notices. Each has a code, a cause, and a next step that an interface may word for itself."""

import os
from collections.abc import Mapping
from typing import Any, Self

NextSteps = Mapping[str, str]
"""An interface's own wording of the next step, by code."""

PYTHON_STEPS: NextSteps = {
    "empty_gallery": "Enrol someone with Recognizer.enroll().",
    "two_sides": "Choose one with Clip(audio, channel=N).",
    "several_voices": "Enrol one of them with Recognizer.enroll_voice(), or pass force=True.",
    "other_voice": "Check the recordings, or pass force=True.",
    "erased_voice": "If it is to be known again, pass force=True.",
    "other_model": "Switch with Recognizer.gallery.use_model().",
    "gallery_model_missing": "Restore it, or switch with Recognizer.gallery.use_model().",
}


class VoxfuseError(Exception):
    """The root of all voxfuse errors.

    Parameters
    ----------
    cause : str
        What went wrong, in a sentence. It names no flag, and no file but those that the caller gave as input.
    next_step : str
        What to do, in words that hold in every interface.
    code : str, optional
        A stable name for the kind of error, where the class's own is too broad.
    path : path, optional
        The gallery, model or other file of this machine that is at fault. The service keeps it from clients.

    Examples
    --------
    >>> error = AudioError("a.wav is empty.", "Record it again.")
    >>> error.code, str(error)
    ('bad_audio', 'a.wav is empty. Record it again.')
    """

    code = "error"

    def __init__(
        self, cause: str, next_step: str = "", *, code: str | None = None, path: str | os.PathLike[str] | None = None
    ) -> None:
        super().__init__(cause)
        self.cause, self.next_step, self.path = cause, next_step, path
        self.code = code or self.code

    def __str__(self) -> str:
        return self.worded(PYTHON_STEPS)

    def worded(self, steps: NextSteps | None = None, *, with_path: bool = True) -> str:
        """The message on one line, with the next step from ``steps`` if that has this code."""
        place = f"{os.fspath(self.path)}: " if self.path and with_path else ""
        return f"{place}{self.cause} {(steps or {}).get(self.code, self.next_step)}".rstrip()


class Notice(str):
    """A remark that stops nothing. It is text, and has a code, a cause and a next step as an error does."""

    cause: str
    next_step: str
    code: str

    def __new__(cls, cause: str, next_step: str = "", code: str = "") -> Self:
        notice = super().__new__(cls, f"{cause} {next_step}".rstrip())
        notice.cause, notice.next_step, notice.code = cause, next_step, code
        return notice

    def __reduce__(self) -> tuple[Any, ...]:
        return Notice, (self.cause, self.next_step, self.code)

    def worded(self, steps: NextSteps) -> str:
        """The text, with the next step from ``steps`` if that has this code."""
        return f"{self.cause} {steps.get(self.code, self.next_step)}".rstrip()


class UsageError(VoxfuseError, ValueError):
    """An option, name or argument has a value that cannot be used."""

    code = "bad_option"


class AudioError(VoxfuseError):
    """The input is missing, is not audio, or holds samples that are not numbers."""

    code = "bad_audio"


class LimitError(AudioError):
    """The audio is past a documented limit."""

    code = "over_limit"


class TwoSidesError(AudioError):
    """The channels hold different sides of a call, so one must be chosen."""

    code = "two_sides"


class CorpusError(VoxfuseError):
    """A list, folder, trial file or transcript cannot be used as it stands."""

    code = "bad_list"


class GalleryError(VoxfuseError):
    """The gallery file is damaged, foreign, too new, or cannot be written."""

    code = "gallery_unusable"


class EmptyGalleryError(GalleryError):
    """The gallery is missing or has no speakers."""

    code = "empty_gallery"


class ChangedMeanwhileError(GalleryError):
    """What some work began from was removed or changed before its result could be stored."""

    code = "changed_meanwhile"


class NotEnrolledError(VoxfuseError):
    """No such speaker, recording, voice or phrase is in the gallery."""

    code = "not_enrolled"


class EnrolmentError(VoxfuseError):
    """A recording was refused: it has no speech, several voices, or somebody else's voice."""

    code = "enrolment_refused"


class ModelError(VoxfuseError):
    """A neural model or a trained system cannot be fetched, loaded or run."""

    code = "bad_model"


class TrainingError(VoxfuseError):
    """There is too little data, or the wrong kind, to train or adapt."""

    code = "cannot_train"
