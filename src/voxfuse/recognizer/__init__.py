"""The public facade over the workflows, behind the library, the command line and the service alike."""

from voxfuse.recognizer.core import Recognizer
from voxfuse.workflows.archive.results import Addition, ArchivedRecording, ArchivedTurn, ArchivedVoice, Suggestion
from voxfuse.workflows.erase import Erasure
from voxfuse.workflows.results import Candidate, Comparison, Embedding, Enrolment, Result

__all__ = [
    "Addition",
    "ArchivedRecording",
    "ArchivedTurn",
    "ArchivedVoice",
    "Candidate",
    "Comparison",
    "Embedding",
    "Enrolment",
    "Erasure",
    "Recognizer",
    "Result",
    "Suggestion",
]
