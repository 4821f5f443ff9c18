"""The shards' speech in the memory of the device, beside a copy that went through real telephone codecs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from distil.shards import with_coded_copy
from voxfuse.jobs import Job


@dataclass(frozen=True, eq=False)
class Speech:
    """Stretches of speech, or of noise.

    Attributes
    ----------
    samples : Tensor, shape (2, samples)
        All the stretches end to end: as they were recorded, and through a codec.
    start, length, wideband : Tensor, shape (stretches,)
    use, speaker : np.ndarray of str, shape (stretches,)
    """

    samples: Tensor
    start: Tensor
    length: Tensor
    wideband: Tensor
    use: np.ndarray
    speaker: np.ndarray

    @classmethod
    def load(cls, shards: Sequence[Path], device: torch.device, job: Job) -> "Speech":
        stretches, parts = [], []
        for own, samples in job.each("Decoding speech", with_coded_copy, shards):
            stretches += own
            parts.append(torch.from_numpy(samples).to(device))
        use, speaker, wideband, length = map(np.array, zip(*(vars(own).values() for own in stretches), strict=True))
        places = (torch.tensor(own, device=device) for own in (length.cumsum() - length, length, wideband))
        return cls(torch.cat(parts, 1), *places, use, speaker)

    def rows(self, use: str) -> Tensor:
        """The stretches that have this use."""
        return torch.tensor(np.flatnonzero(self.use == use), device=self.samples.device)

    def crops(self, rows: Tensor, length: int) -> Tensor:
        """A random part of each stretch, shape (2, rows, length). A stretch that is too short is repeated."""
        spare = (self.length[rows] - length).where(self.length[rows] > length, self.length[rows])
        places = (torch.rand_like(spare, dtype=torch.float) * spare).long()[:, None] + torch.arange(
            length, device=rows.device
        )
        return self.samples[:, self.start[rows, None] + places % self.length[rows, None]].float()
