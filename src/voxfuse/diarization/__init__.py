"""Who spoke when, in recordings and in live audio. Naming a voice is left to the caller."""

from voxfuse.corpus import Turn
from voxfuse.diarization.diarize import check_speakers, diarize, from_turns, observed
from voxfuse.diarization.pooling import clear_speech
from voxfuse.diarization.segmenter import DetectorSegmenter, PyannoteSegmenter, Segmenter
from voxfuse.diarization.several import observe_checked
from voxfuse.diarization.turns import Timeline, Voice
from voxfuse.diarization.voices import Diarization, FoundVoice, Label, stranger_labels, with_clear_spans

__all__ = [
    "DetectorSegmenter",
    "Diarization",
    "FoundVoice",
    "Label",
    "PyannoteSegmenter",
    "Segmenter",
    "Timeline",
    "Turn",
    "Voice",
    "check_speakers",
    "clear_speech",
    "diarize",
    "from_turns",
    "observe_checked",
    "observed",
    "stranger_labels",
    "with_clear_spans",
]
