"""Decode, resample, find speech, measure quality, degrade."""

from voxfuse.audio.decode import Recording
from voxfuse.audio.quality import Quality
from voxfuse.audio.sides import Side, hear, one_side, read
from voxfuse.audio.signal import RATE, Audio, Segment
from voxfuse.audio.source import AudioInput, Clip
from voxfuse.audio.speech import find_speech
from voxfuse.audio.utterance import Utterance, analyse

__all__ = [
    "RATE",
    "Audio",
    "AudioInput",
    "Clip",
    "Quality",
    "Recording",
    "Segment",
    "Side",
    "Utterance",
    "analyse",
    "find_speech",
    "hear",
    "one_side",
    "read",
]
