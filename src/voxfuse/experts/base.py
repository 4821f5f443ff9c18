"""What every expert does."""

import hashlib
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from voxfuse.audio import Utterance

Arrays = dict[str, np.ndarray]
"""Named arrays: the form of every observation, template and set of trained weights."""


class Expert(Protocol):
    """An immutable, already trained judge of voices."""

    @property
    def name(self) -> str: ...

    @property
    def streams(self) -> tuple[str, ...]:
        """The names of the scores that it gives for each speaker."""

    @property
    def fingerprint(self) -> str:
        """Changes with the settings, the weights and the algorithm, and so outdates cached arrays."""

    def extract(self, utterance: Utterance) -> Arrays | None:
        """Observe an utterance, or abstain."""

    def enrol(self, observations: Sequence[Arrays]) -> Arrays | None:
        """Make one speaker's template, whatever the order of the observations, or abstain."""

    def score(self, observation: Arrays, templates: Sequence[Arrays]) -> np.ndarray:
        """Scores of shape (templates, streams), higher for the same voice. NaN abstains."""


def fingerprint_of(settings: str, arrays: Arrays) -> str:
    """A short hash of a description of the algorithm and of its trained arrays."""
    digest = hashlib.sha256(settings.encode())
    for name in sorted(arrays):
        digest.update(name.encode())
        digest.update(np.ascontiguousarray(arrays[name]).data)
    return digest.hexdigest()[:16]
