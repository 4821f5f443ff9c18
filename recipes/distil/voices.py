"""New voices from real ones. The teacher says what each sounds like, so they need no labels."""

import torch
from torch import Tensor

from distil.sound import at_level, uniform
from distil.speech import Speech

_SIZE, _HOP = 512, 128
_ENVELOPE_TERMS = 26  # of the cepstrum: fewer than the period of a child's voice has samples
_WARP_KNOTS = 6


def new_voices(speech: Speech, rows: Tensor, length: int, speed: float, reshaped: float) -> Tensor:
    """Crops at a ``speed`` that moves pitch and formants alike, and a share of them with ``reshaped`` formants.

    The shape is (2, rows, length), as ``Speech.crops`` gives it.
    """
    read = round(length * speed / 512) * 512
    voices = torch.fft.irfft(torch.fft.rfft(speech.crops(rows, read)), length)
    if count := round(reshaped * len(rows)):
        voices[:, :count] = _reshaped(voices[:, :count], speed)
    return at_level(voices) + at_level(torch.randn_like(voices[0]), uniform(voices, -75, -55))


def _reshaped(voices: Tensor, speed: float) -> Tensor:
    """Warp the spectral envelope and leave the pitch. On average, that takes back half of what the speed moved."""
    window = torch.hann_window(_SIZE, device=voices.device)
    spectra = torch.stft(voices.flatten(0, 1), _SIZE, _HOP, window=window, return_complex=True).unflatten(0, (2, -1))
    bins = torch.arange(_SIZE // 2 + 1, device=voices.device)
    cosines = torch.cos(torch.pi * bins[:, None] * bins[:_ENVELOPE_TERMS] / bins[-1])
    log_magnitudes = (spectra[0].real.square() + spectra[0].imag.square() + 1e-6).log() / 2
    cepstra = (cosines * 2 / len(bins)).T @ log_magnitudes

    knots = 0.03 * torch.randn(voices.shape[1], 1, _WARP_KNOTS, device=voices.device)
    stretch = torch.nn.functional.interpolate(knots, len(bins), mode="linear", align_corners=True)[:, 0]
    sources = (bins * speed**0.5 * (stretch + uniform(voices, -0.09, 0.09)).exp()).clamp(max=bins[-1])
    warped = torch.cos(torch.pi * sources[..., None] * bins[:_ENVELOPE_TERMS] / bins[-1])
    gains = ((warped - cosines) @ cepstra).clamp(-2.5, 2.5).exp()
    return torch.istft((spectra * gains).flatten(0, 1), _SIZE, _HOP, window=window, length=voices.shape[2]).view_as(
        voices
    )
