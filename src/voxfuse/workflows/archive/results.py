"""What the archive answers. ``to_json`` gives what the command line prints."""

from dataclasses import dataclass, field
from typing import Any, Literal

from voxfuse.diarization import Turn, Voice
from voxfuse.errors import VoxfuseError
from voxfuse.workflows.results import FallibleResult, JsonResult

Status = Literal["added", "changed", "moved", "already_archived", "error"]


@dataclass(frozen=True)
class Addition(FallibleResult):
    """What became of one file.

    Attributes
    ----------
    file : str
    status : {"added", "changed", "moved", "already_archived", "error"}
        A file that has "changed" was listened to again, and keeps its id.
    recording : int or None
        Its id in the archive.
    seconds : float
    speakers : list of Voice
        As in its timeline.
    has_transcript : bool
    new_transcript : str or None
        The name of the transcript that it has just been given, whatever its status.
    notices : list of str
    """

    file: str
    status: Status
    recording: int | None = None
    seconds: float = 0.0
    speakers: list[Voice] = field(default_factory=list)
    has_transcript: bool = False
    new_transcript: str | None = None
    notices: list[str] = field(default_factory=list)
    error: VoxfuseError | None = field(default=None, compare=False)


@dataclass(frozen=True)
class ArchivedRecording(JsonResult):
    """A recording in the archive.

    Attributes
    ----------
    id : int
    file : str
        Its path, or an upload's name.
    seconds : float
    added : str
        The time, in ISO 8601.
    speakers : list of str
        Names and labels, in the order in which they first speak.
    has_transcript, uploaded, has_audio : bool
        The last is false once the file is gone from its place, or has another size.
    """

    id: int
    file: str
    seconds: float
    added: str
    speakers: list[str]
    has_transcript: bool
    uploaded: bool
    has_audio: bool


@dataclass(frozen=True)
class Suggestion:
    """Another ``speaker`` who may be the same person, and the natural log-likelihood ratio for that."""

    speaker: str
    llr: float


@dataclass(frozen=True)
class ArchivedVoice(JsonResult):
    """Someone who is heard in the archive.

    Attributes
    ----------
    speaker : str
        Their name, or else their label.
    label : str
        Such as "voice-12". It never changes, and never passes to someone else.
    labels : list of str
        That label, any others that bear the same name, and those that were merged into them.
    name : str or None
    confirmed : bool
        Whether a user gave the name. If not, it was recognised.
    recordings : int
    talk_seconds : float
    maybe : list of Suggestion
        Whom to consider merging them with, the likeliest first.
    notices : list of str
        From the change that gave this result.
    """

    speaker: str
    label: str
    labels: list[str]
    name: str | None
    confirmed: bool
    recordings: int
    talk_seconds: float
    maybe: list[Suggestion]
    notices: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ArchivedTurn(Turn):
    """A turn in the ``recording`` with this id. ``text`` is None without a transcript."""

    recording: int = 0
    file: str = ""
    text: str | None = None

    def to_json(self) -> dict[str, Any]:
        """Plain values, as the command line prints them."""
        return {"recording": self.recording, "file": self.file, **vars(self)}
