"""How well a network knows the speakers of the training corpora whom it does not hear."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from distil.conditions import Conditions
from distil.speech import Speech
from voxfuse.metrics.detection import eer

_REFERENCE_FRAMES, _PROBE_FRAMES, _PROBES = 400, 200, 3


class Exam:
    """A clean 4 s of each stretch meets 2 s of the others of its population, clean and in random conditions."""

    def __init__(self, speech: Speech, conditions: Conditions) -> None:
        torch.manual_seed(0)
        rows = speech.rows("test")
        voices, wideband = speech.crops(rows, 72_000), speech.wideband[rows, None]
        self._references = conditions.heard(voices, wideband, _REFERENCE_FRAMES, severity=0)
        self._probes = {
            name: torch.cat([conditions.heard(voices, wideband, _PROBE_FRAMES, severity) for _ in range(_PROBES)])
            for name, severity in (("clean", 0), ("degraded", 1))
        }
        speakers = speech.speaker[speech.use == "test"]
        populations = np.array([name.rsplit("-", 1)[0] for name in speakers])
        self._compared = np.tile((populations[:, None] == populations) & ~np.eye(len(rows), dtype=bool), (_PROBES, 1))
        self._target = np.tile(speakers[:, None] == speakers, (_PROBES, 1))[self._compared]

    @torch.no_grad()
    def error_rates(self, network: Callable[[Tensor], Tensor]) -> dict[str, float]:
        """The equal error rates, in %, of the plain cosine."""

        def embedded(fbank: Tensor) -> Tensor:
            return functional.normalize(torch.cat([network(own) for own in fbank.split(256)]))

        references, rates = embedded(self._references), {}
        for name, probes in self._probes.items():
            scores = (embedded(probes) @ references.T).cpu().numpy()[self._compared]
            rates[name] = round(100 * eer(scores[self._target], scores[~self._target]), 2)
        return rates
