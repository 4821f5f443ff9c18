"""The expert that listens through a pretrained neural network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Self

import numpy as np

from voxfuse.audio import RATE, Audio, Segment
from voxfuse.backend.projection import Projection, ProjectionConfig
from voxfuse.errors import ModelError, TrainingError
from voxfuse.experts.background import Background
from voxfuse.experts.vectors import VectorExpert, Vectors, fit_projections
from voxfuse.frontend import Quality, Utterance
from voxfuse.frontend.utterance import LEVEL
from voxfuse.runtime.embedder import Embedder
from voxfuse.runtime.hub import locate

_CHUNK_SECONDS, _MOST_CHUNKS = 6.0, 8
FILL_DB = -50
"""The level of the hiss that narrowband speech gets, against that of the speech."""


@dataclass(frozen=True)
class NeuralConfig:
    """The neural expert's settings.

    Parameters
    ----------
    model : str, optional
        The file or hub reference of a further model. By default the expert is for the gallery's own model.
    projection : ProjectionConfig
        The embeddings are good as they come, so the channel is only gently compensated.
    copies : int
        Augmented copies of each enrolled recording.
    """

    model: str | None = None
    projection: ProjectionConfig = ProjectionConfig(nuisance_directions=60, strength=0.6, voice_directions=0)
    copies: int = 4


@dataclass(frozen=True, eq=False)
class NeuralWeights:
    """A projection, and the signature of the model that it was learnt for."""

    projection: Projection
    signature: np.ndarray


def embedding_of(utterance: Utterance, model: Embedder) -> np.ndarray:
    """The model's own unit-length embedding of an utterance's speech."""
    return model.embed_audio(_sampled(_heard(utterance)))


def _heard(utterance: Utterance) -> Audio:
    """The speech. The models never heard an empty band, so narrowband speech gets a faint hiss."""
    speech = utterance.speech
    return (
        speech if utterance.quality.wideband else Audio(speech.samples + np.resize(_hiss(), len(speech.samples)), RATE)
    )


def _sampled(speech: Audio) -> Audio:
    """All of the speech or, where more would cost time and add no accuracy, chunks that are spread over it."""
    if speech.seconds <= _MOST_CHUNKS * _CHUNK_SECONDS:
        return speech
    starts = np.linspace(0, speech.seconds - _CHUNK_SECONDS, _MOST_CHUNKS)
    return speech.joined(Segment(start, start + _CHUNK_SECONDS) for start in starts)


@cache
def _hiss() -> np.ndarray:
    return np.random.default_rng(0).normal(0, LEVEL * 10 ** (FILL_DB / 20), 6 * RATE).astype(np.float32)


class NeuralExpert(VectorExpert[NeuralConfig, NeuralWeights]):
    """Compares the embeddings of one ONNX speaker model."""

    config_type, weights_type = NeuralConfig, NeuralWeights
    streams = ("neural",)

    def __init__(self, config: NeuralConfig, weights: NeuralWeights, model: Embedder) -> None:
        super().__init__(config, weights)
        self.model, self.copies, self.version = model, config.copies, f"1 {model.version}"

    @classmethod
    def load(cls, config: NeuralConfig, weights: NeuralWeights, model: Embedder | None) -> Self | None:
        model = _model_for(config, model)
        if model and model.computes(weights.signature):
            return cls(config, weights, model)
        if model and config.model:
            raise ModelError("This is not the model that the system was trained on.", "Restore it.", path=model.path)
        return None

    @classmethod
    def fit(cls, config: NeuralConfig, background: Background) -> NeuralWeights | None:
        if not (model := _model_for(config, background.model)):
            return None
        found = background.crops(
            f"Running {model.path.name} ({model.version})", partial(_raw, model), versions=2, recordings=4000
        )
        if not (projections := fit_projections(found, config.projection, background.job.seed)):
            raise TrainingError("No recording holds enough speech to train on.", "Give longer ones.")
        return NeuralWeights(projections["neural"], model.signature)

    @property
    def projections(self) -> Mapping[str, Projection]:
        return {"neural": self.weights.projection}

    def raw_vectors(self, utterance: Utterance) -> dict[str, np.ndarray]:
        return _raw(self.model, utterance)[0]

    def extract_windows(self, utterance: Utterance, windows: Sequence[Segment]) -> tuple[Vectors, np.ndarray]:
        whole, parts = self.model.embed_spans(_heard(utterance), windows)
        return self.projected({"neural": whole}, utterance), self.embeddings({"neural": parts}, utterance)


def _model_for(config: NeuralConfig, gallery_model: Embedder | None) -> Embedder | None:
    if config.model is None:
        return gallery_model
    return Embedder(locate(config.model), gallery_model.device if gallery_model else "cpu")


def _raw(model: Embedder, utterance: Utterance) -> tuple[dict[str, np.ndarray], Quality]:
    return {"neural": embedding_of(utterance, model)}, utterance.quality
