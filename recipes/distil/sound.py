"""Batches of sound on the device, of shape (..., samples): random draws, filters, and the networks' input."""

from functools import cache

import torch
from torch import Tensor

from voxfuse.audio import RATE
from voxfuse.experts.neural import FILL_DB
from voxfuse.features.kaldi_fbank import FRAME_SECONDS, HOP_SECONDS, PRE_EMPHASIS, kaldi_filters, povey
from voxfuse.frontend.utterance import LEVEL

_FRAME, HOP, _FFT = round(FRAME_SECONDS * RATE), round(HOP_SECONDS * RATE), 512


def samples_of(frames: int) -> int:
    """How many samples give so many frames of the filter bank."""
    return (frames - 1) * HOP + _FRAME


def uniform(batch: Tensor, low: float, high: float) -> Tensor:
    """A number for each row of a batch, shape (rows, 1)."""
    return torch.empty(batch.shape[-2], 1, device=batch.device).uniform_(low, high)


def chance(batch: Tensor, share: float) -> Tensor:
    """True for about this share of the rows, shape (rows, 1)."""
    return uniform(batch, 0, 1) < share


def drawn(bank: Tensor, count: int) -> Tensor:
    """Random rows of a bank."""
    return bank[torch.randint(len(bank), (count,), device=bank.device)]


def cut(batch: Tensor, starts: Tensor, length: int) -> Tensor:
    """A part of each row, which starts at its own place along the second axis."""
    return batch.unfold(1, length, 1).movedim(-1, 2)[torch.arange(len(batch), device=batch.device), starts]


def random_starts(batch: Tensor, length: int) -> Tensor:
    """For ``cut``."""
    return torch.randint(batch.shape[1] - length + 1, (len(batch),), device=batch.device)


def rms(batch: Tensor) -> Tensor:
    return torch.linalg.vector_norm(batch, dim=-1, keepdim=True) / batch.shape[-1] ** 0.5


def at_level(batch: Tensor, db: Tensor | float = 0.0) -> Tensor:
    """At so many decibels above the level of speech."""
    return batch * (LEVEL * 10 ** (db / 20) / (rms(batch) + 1e-9))


def convolved(batch: Tensor, responses: Tensor) -> Tensor:
    """Each row through its impulse response, at the same length."""
    size = -(-(batch.shape[1] + responses.shape[1]) // 8192) * 8192
    return torch.fft.irfft(torch.fft.rfft(batch, size) * torch.fft.rfft(responses, size))[:, : batch.shape[1]]


def mel_powers(batch: Tensor, narrowband: Tensor) -> Tensor:
    """As the neural expert hears speech, before the logarithm: at its level, and with hiss if it is ``narrowband``."""
    heard = at_level(batch) + torch.randn_like(batch) * (narrowband * LEVEL * 10 ** (FILL_DB / 20))
    transform, filters = _matrices(batch.device)
    return (heard.unfold(1, _FRAME, HOP).contiguous() @ transform).square_() @ filters


def centred(fbank: Tensor) -> Tensor:
    return fbank - fbank.mean(1, keepdim=True)


def centred_logarithms(powers: Tensor) -> Tensor:
    return centred(powers.clamp(min=torch.finfo(torch.float32).eps).log())


def filter_bank(batch: Tensor, narrowband: Tensor) -> Tensor:
    """What the networks take, shape (batch, frames, 80)."""
    return centred_logarithms(mel_powers(batch, narrowband))


@cache
def _matrices(device: torch.device) -> tuple[Tensor, Tensor]:
    """All that Kaldi does to a frame up to the FFT is linear, so it is one matrix. The other has the mel filters."""
    frames = torch.eye(_FRAME, dtype=torch.float64) - 1 / _FRAME
    frames = frames - PRE_EMPHASIS * torch.cat([frames[:, :1], frames[:, :-1]], 1)
    spectra = torch.fft.rfft(frames * torch.from_numpy(povey(_FRAME)), _FFT)[:, :-1]  # no filter has the last bin
    filters = torch.from_numpy(kaldi_filters(_FFT // 2 + 1, RATE, 80))[:-1]
    return torch.cat([spectra.real, spectra.imag], 1).float().to(device), filters.repeat(2, 1).to(device)
