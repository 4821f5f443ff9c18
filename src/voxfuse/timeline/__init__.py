"""Who spoke when, in recordings and in live audio. Naming a voice is left to the caller."""

from voxfuse.timeline.diarize import has_several_voices, make_timeline, speech_of
from voxfuse.timeline.live import Event, Listener
from voxfuse.timeline.turns import Timeline, Turn, Voice

__all__ = ["Event", "Listener", "Timeline", "Turn", "Voice", "has_several_voices", "make_timeline", "speech_of"]
