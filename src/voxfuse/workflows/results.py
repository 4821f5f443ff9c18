"""What a recognizer answers. ``to_json`` gives what the command line prints and the service sends."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from voxfuse.errors import VoxfuseError
from voxfuse.experts.base import Band
from voxfuse.frontend import Quality

Answer = Literal["match", "unknown", "no_speech", "error"]


class JsonResult:
    """A dataclass that is an answer."""

    def to_json(self) -> dict[str, Any]:
        """Plain values, as the command line prints them."""
        return asdict(self, dict_factory=_without_empty_extras)  # type: ignore[call-overload]


class FallibleResult(JsonResult):
    """An answer that may be an error."""

    error: VoxfuseError | None

    @property
    def message(self) -> str | None:
        """What went wrong and what to do next, if this is an error."""
        return self.error.worded() if self.error else None

    def to_json(self) -> dict[str, Any]:
        """Plain values, as the command line prints them. An error gives a ``message`` and a ``code``."""
        return super().to_json() | ({"message": self.message, "code": self.error.code} if self.error else {})


def _without_empty_extras(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    extras = ("explanation", "channels", "bands")
    return {name: value for name, value in fields if name != "error" and (name not in extras or value)}


@dataclass(frozen=True)
class Candidate:
    """An enrolled speaker, and the evidence that a recording is of them."""

    speaker: str
    llr: float
    """The natural log of how much likelier the recording is if it is this speaker than if it is a stranger."""
    probability: float
    """Of being this speaker, where a stranger was as likely beforehand as all the candidates together."""


@dataclass(frozen=True)
class Evidence:
    """One score of one expert. It adds ``score * weight`` to the LLR, or abstains with no score."""

    expert: str
    stream: str
    score: float | None
    weight: float


@dataclass(frozen=True)
class Explanation:
    """Why the best candidate has its LLR: the evidence, the offset and the shift add up to it."""

    speaker: str
    evidence: list[Evidence]
    offset: float
    shift: float
    """Below 0 where the gallery shows that strangers of its population would score high too."""
    threshold: float
    """The LLR that a match needed."""
    enrolled: dict[str, float]
    """The seconds of speech, the SNR and whether it is wideband, of the enrolled side."""
    bands: list[Band]
    """With a pass-phrase, how far each band was trusted."""


@dataclass(frozen=True)
class Result(FallibleResult):
    """Who is speaking in one recording.

    Attributes
    ----------
    decision : {"match", "unknown", "no_speech", "error"}
    speaker : str or None
        The name, if the decision is "match".
    candidates : list of Candidate
        The best first, even when none is named.
    several_voices : bool
        Whether two or more people speak on this channel. A timeline tells them apart.
    """

    file: str
    decision: Answer
    speaker: str | None = None
    speech_seconds: float = 0.0
    candidates: list[Candidate] = field(default_factory=list)
    quality: Quality | None = None
    channel: int | None = None
    notices: list[str] = field(default_factory=list)
    error: VoxfuseError | None = field(default=None, compare=False)
    explanation: Explanation | None = None
    channels: list["Result"] = field(default_factory=list)
    """For a two-sided call, the result of each side. The rest then describes the side with more speech."""
    several_voices: bool = False


@dataclass(frozen=True)
class Comparison(JsonResult):
    """``match`` means one voice, and ``unknown`` that the evidence does not show that."""

    files: tuple[str, str]
    decision: Answer
    llr: float | None
    probability: float | None
    speech_seconds: tuple[float, float]
    notices: list[str]
    explanation: Explanation | None = None


@dataclass(frozen=True)
class Enrolment(FallibleResult):
    """What became of one recording."""

    file: str
    speaker: str
    status: Literal["added", "already_enrolled", "error"]
    speech_seconds: float = 0.0
    total_speech_seconds: float = 0.0
    """All that is enrolled of this speaker."""
    recording: int | None = None
    notices: list[str] = field(default_factory=list)
    error: VoxfuseError | None = field(default=None, compare=False)


@dataclass(frozen=True, eq=False)
class Embedding(FallibleResult):
    """A voice as a vector. Compare vectors only if one ``model`` made them.

    Attributes
    ----------
    embedding : np.ndarray, shape (size,)
        Of unit length, so that a dot product is a cosine. None after an error.
    model : str
        The model's hub reference or file name, or "built-in" and a hash of the trained weights.
    """

    file: str
    embedding: np.ndarray | None
    model: str
    speech_seconds: float = 0.0
    notices: list[str] = field(default_factory=list)
    error: VoxfuseError | None = None

    def to_json(self) -> dict[str, Any]:
        """Plain values, as the command line prints them."""
        return super().to_json() | {"embedding": None if self.embedding is None else self.embedding.tolist()}
