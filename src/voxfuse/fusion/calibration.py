"""Turn the experts' scores into a log-likelihood ratio, with weights that follow quality."""

from dataclasses import dataclass

import numpy as np

from voxfuse.audio import Quality
from voxfuse.fusion.tail import Tail, fit_tail
from voxfuse.models.logistic import fit_llr

TERMS = ("constant", "noise", "short probe", "short enrolment", "one side narrowband", "both narrowband")


def summary_of(quality: Quality) -> np.ndarray:
    """What the fusion needs to know of one side: seconds of speech, SNR, and whether it is wideband."""
    return np.array([quality.speech_seconds, quality.snr_db, quality.wideband], np.float32)


def pooled_summary(summaries: np.ndarray) -> np.ndarray:
    """The summary of several recordings together."""
    seconds, snr, wideband = summaries.astype(np.float64).T
    return np.array([seconds.sum(), np.average(snr, weights=seconds + 1e-6), wideband.max()], np.float32)


def quality_terms(probe: np.ndarray, enrolled: np.ndarray) -> np.ndarray:
    """The ``TERMS`` of each trial. Each levels off, so that nothing is extrapolated far past the training."""
    seconds, snr, wideband = enrolled.T
    columns = (
        1.0,
        np.clip((28 - np.minimum(snr, probe[1])) / 20, 0, 1.25),
        np.clip(probe[0], 0.4, 15) ** -0.5 - 0.7,
        np.clip(seconds, 1, 25) ** -0.5 - 0.3,
        1 - wideband * probe[2],
        (1 - wideband) * (1 - probe[2]),
    )
    return np.column_stack(np.broadcast_arrays(*columns))


@dataclass(frozen=True, eq=False)
class Calibration:
    """LLR = sum of weight x score, plus an offset. The weights and the offset are linear in the quality terms.

    ``weights`` has a row for each stream and a last row for the offset, and a column for each leading term.
    """

    weights: np.ndarray
    tail: Tail

    def stream_weights(self, terms: np.ndarray) -> np.ndarray:
        """Shape (trials, streams + 1)."""
        return terms[:, : self.weights.shape[1]] @ self.weights.T

    def llr(self, scores: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """A stream that abstains with NaN adds nothing."""
        return (self.stream_weights(terms) * _with_offset(scores)).sum(1)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"weights": self.weights, **vars(self.tail)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Calibration":
        return cls(arrays["weights"], Tail(arrays["location"], arrays["log_scale"], arrays["quantiles"]))


def fit_calibration(
    scores: np.ndarray, terms: np.ndarray, target: np.ndarray, weights: np.ndarray, *, start: Calibration | None = None
) -> Calibration:
    """Logistic regression on trials of speakers that the experts never heard. It stays near a ``start``."""
    features = (_with_offset(scores)[:, :, None] * terms[:, None]).reshape(len(scores), -1)
    ridge, towards = (0.1 / target.sum() + 3e-5, None) if start is None else (1 / target.sum(), start.weights.ravel())
    found = fit_llr(features, target, weights=weights, prior=0.2, ridge=ridge, towards=towards)
    tail = fit_tail((features @ found)[~target], terms[~target], weights[~target], start=start.tail if start else None)
    return Calibration(found.reshape(-1, terms.shape[1]), tail)


def _with_offset(scores: np.ndarray) -> np.ndarray:
    return np.column_stack([np.where(np.isnan(scores), 0, scores), np.ones(len(scores))])
