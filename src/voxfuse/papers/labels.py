"""Speaker labels, for the closed-set estimators."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from voxfuse.errors import TrainingError


def encode_speakers(labels: Sequence[Any], recordings: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels, and each recording's place among them."""
    classes, speakers = np.unique(labels, return_inverse=True)
    if len(speakers) != recordings or len(classes) < 2:
        raise TrainingError("Give one label for each recording, and recordings of at least two speakers.")
    return classes, speakers


def folds_by_take(speakers: np.ndarray, most: int) -> list[np.ndarray]:
    """Masks that each hold out some of every speaker's recordings, and together hold out all."""
    folds = min(most, np.bincount(speakers).min())
    if folds < 2:
        raise TrainingError("Trained fusion holds recordings out. Give at least two for each speaker.")
    take = np.empty(len(speakers), int)
    take[np.argsort(speakers, kind="stable")] = np.arange(len(speakers))
    return [take % folds == fold for fold in range(folds)]
