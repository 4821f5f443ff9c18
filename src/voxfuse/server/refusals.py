"""Errors as the service sends them: a status, a code, the cause, and a next step in the words of HTTP."""

import logging
from collections.abc import Mapping
from typing import Any

from fastapi.exceptions import RequestValidationError, WebSocketRequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from voxfuse import errors
from voxfuse.errors import NextSteps, VoxfuseError

_log = logging.getLogger("voxfuse")

STEPS: NextSteps = {
    "empty_gallery": "Enrol someone with POST /v1/speakers/{name}/recordings.",
    "no_such_speaker": "See GET /v1/speakers.",
    "no_such_recording": "See GET /v1/speakers/{name}/recordings.",
    "not_archived": "See GET /v1/archive/recordings.",
    "name_taken": "Choose another name, or join the two with POST /v1/speakers/{name}/merge.",
    "phrase_not_enrolled": "Enrol three or more takes with the option phrase.",
    "not_audio": "Send WAV or FLAC; for headerless telephone audio, give the option input_format.",
    "two_sides": "Choose one with the option channel.",
    "several_voices": "Enrol one of them with the option voice_at, or give force=true.",
    "other_voice": "Check the recordings, or give force=true.",
    "erased_voice": "If it is to be known again, give force=true.",
}
_OPERATORS_STEP = "Tell whoever runs the service: its log has the details."
_STATUSES: dict[type[VoxfuseError], int] = {
    errors.NotEnrolledError: 404,
    errors.EmptyGalleryError: 404,
    errors.ChangedMeanwhileError: 409,
    errors.LimitError: 413,
    errors.GalleryError: 503,
    errors.ModelError: 503,
    VoxfuseError: 422,
}
_ROUTING = {
    404: ("Nothing is at this address.", "no_such_route"),
    405: ("This address does not take that method.", "wrong_method"),
}


class Refusal(VoxfuseError):
    """An error that only the service has, with its own HTTP status and headers."""

    def __init__(
        self, status: int, code: str, cause: str, next_step: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(cause, next_step, code=code)
        self.status, self.headers = status, headers


def status_of(error: VoxfuseError) -> int:
    """The HTTP status that goes with an error."""
    if isinstance(error, Refusal):
        return error.status
    return next(status for kind, status in _STATUSES.items() if isinstance(error, kind))


def describe(error: VoxfuseError) -> dict[str, str]:
    """An error's ``code``, ``cause`` and ``message``. What concerns the service's own files goes to its log."""
    steps = STEPS
    if status_of(error) == 503 and not isinstance(error, Refusal):
        _log.error(error.worded())
        steps = {error.code: _OPERATORS_STEP}
    fields = {"code": error.code, "cause": error.cause, "message": error.worded(steps, with_path=False)}
    return {name: text.encode(errors="replace").decode() for name, text in fields.items()}


def error_response(error: Exception, **extras: Any) -> JSONResponse:
    """The reply to any error, with ``extras`` as further keys."""
    known = as_voxfuse_error(error)
    body = {"decision": "error", **describe(known), **extras}
    return JSONResponse(body, status_of(known), getattr(known, "headers", None))


def as_voxfuse_error(error: Exception) -> VoxfuseError:
    """The framework's errors, and unforeseen ones, in the form of our own."""
    if isinstance(error, VoxfuseError):
        return error
    if isinstance(error, RequestValidationError | WebSocketRequestValidationError):
        problems = "; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
        return errors.UsageError(f"{problems}.", "See /docs for what this request takes.")
    if isinstance(error, HTTPException):
        cause, code = _ROUTING.get(error.status_code, (f"{error.detail.rstrip('.')}.", "bad_request"))
        return Refusal(error.status_code, code, cause, "See /docs.", error.headers)
    return Refusal(500, "internal_error", "The service failed unexpectedly.", _OPERATORS_STEP)
