"""How well a network knows the speakers of the training corpora whom it does not hear."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from distil.conditions import Conditions
from distil.lessons import VOICE_SAMPLES, whole_fbank
from distil.sound import centred, cut, random_starts
from distil.speech import Speech
from voxfuse.metrics.detection import eer

_PROBE_FRAMES, _PROBES = 200, 3


class Exam:
    """A clean 4 s of each stretch meets 2 s of the others of its population, clean and in random conditions."""

    def __init__(self, speech: Speech, conditions: Conditions) -> None:
        torch.manual_seed(0)
        rows = speech.rows("test")
        voices, wideband = speech.crops(rows, VOICE_SAMPLES).transpose(0, 1), speech.wideband[rows, None]
        self._references = whole_fbank(voices[:, 0], wideband[:, 0])
        starts = [random_starts(self._references, _PROBE_FRAMES) for _ in range(_PROBES)]
        self._probes = {
            "clean": torch.cat([centred(cut(self._references, own, _PROBE_FRAMES)) for own in starts]),
            "degraded": torch.cat([conditions.heard(voices, wideband, own, _PROBE_FRAMES) for own in starts]),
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
