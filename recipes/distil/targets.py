"""What the student should give, from what the teacher says."""

import torch
from torch import Tensor
from torch.nn import functional

from distil.teacher import STAGES, Taught

_LEAST_DEVIATION = 0.1  # of a stage's mean deviation, so that a channel that seldom fires is not blown up
_LEAST_VARIANCE = 0.05  # likewise for a direction


def in_steps(taught: Taught) -> Taught:
    """At the student's rate, which is half the teacher's."""
    return Taught(taught.embeddings, (taught.stages[:, 0::2] + taught.stages[:, 1::2]) / 2)


class Targets:
    """Takes away what all the voices of a band have in common, and whitens each stage.

    Both are learnt from a ``sample`` of voices, of which ``wideband`` has the shape (voices,).
    """

    def __init__(self, sample: Taught, wideband: Tensor) -> None:
        self._centres = _by_band(sample.embeddings, wideband)
        self._means = _by_band(sample.stages.mean(1), wideband)[:, None]
        centred = (sample.stages - self._means[wideband.long()]).flatten(0, 1)
        self._whiteners = [_whitener(own).bfloat16() for own in centred.split(STAGES, 1)]

    def embeddings(self, taught: Taught, wideband: Tensor) -> Tensor:
        return functional.normalize(taught.embeddings - self._centres[wideband.long()])

    def stages(self, taught: Taught, wideband: Tensor) -> Tensor:
        centred = (taught.stages - self._means[wideband.long()]).bfloat16().split(STAGES, 2)
        return torch.cat([own @ whitener for own, whitener in zip(centred, self._whiteners, strict=True)], 2)


def _by_band(rows: Tensor, wideband: Tensor) -> Tensor:
    """The means of the narrowband rows and of the wideband ones."""
    return torch.stack([rows[wideband == own].sum(0) / (wideband == own).sum().clamp(min=1) for own in (False, True)])


def _whitener(rows: Tensor) -> Tensor:
    deviations = rows.std(0)
    deviations += _LEAST_DEVIATION * deviations.mean()
    variances, directions = torch.linalg.eigh((rows / deviations).T.cov())
    return directions / deviations[:, None] / (variances + _LEAST_VARIANCE).sqrt()
