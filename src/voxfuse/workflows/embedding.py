"""Voices as vectors, for users who keep their own index."""

from dataclasses import dataclass
from pathlib import Path

from voxfuse.audio import AudioInput, Recording
from voxfuse.audio.source import name_of
from voxfuse.errors import AudioError, VoxfuseError
from voxfuse.experts.neural import embedding_of
from voxfuse.frontend import one_side
from voxfuse.pipeline import System
from voxfuse.runtime.embedder import Embedder
from voxfuse.workflows.results import Embedding
from voxfuse.workflows.setup import Setup


@dataclass(frozen=True)
class EmbeddingMaker:
    """A neural model's own vectors, which no calibration or adaptation changes, or else the built-in ones."""

    name: str
    source: Embedder | System

    @classmethod
    def of(cls, setup: Setup) -> "EmbeddingMaker":
        """The maker for a setup. A local model goes by its file's name."""
        if setup.model and setup.reference:
            return cls(
                setup.reference if setup.reference.startswith("hf:") else Path(setup.reference).name, setup.model
            )
        return cls(f"built-in-{setup.system.quick.fingerprint[:8]}", setup.system)

    def __call__(self, audio: AudioInput) -> Embedding:
        """The embedding of a recording's one voice, or an error result."""
        try:
            recording = Recording(audio)
            utterance = one_side(recording).utterance
            if not utterance.has_speech:
                raise AudioError(f"{recording.name} holds no speech.", "Give a recording of a voice.", code="no_speech")
            source = self.source
            vector = source.embed(utterance) if isinstance(source, System) else embedding_of(utterance, source)
        except VoxfuseError as error:
            return Embedding(name_of(audio), None, self.name, error=error)
        return Embedding(recording.name, vector, self.name, utterance.quality.speech_seconds, recording.notices)
