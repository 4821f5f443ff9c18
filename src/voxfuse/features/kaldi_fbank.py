"""Kaldi's log mel filter bank with no dither, which is what neural speaker models take.

kaldi-native-fbank gives the same numbers, but takes five times as long and stops every other thread meanwhile.
"""

from functools import cache

import numpy as np

from voxfuse.audio import Audio
from voxfuse.features.spectrum import Window, frames_of, mel_spaced, power_of

FRAME_SECONDS, HOP_SECONDS = 0.025, 0.010
PRE_EMPHASIS = 0.97


def povey(size: int) -> np.ndarray:
    """Kaldi's default window, of ``size`` samples: a Hann window to the power of 0.85."""
    return np.hanning(size) ** 0.85


def kaldi_fbank(audio: Audio, window: Window, bins: int = 80) -> np.ndarray:
    """Log mel energies of frames of 25 ms every 10 ms, from 20 Hz to half of the audio's rate.

    Parameters
    ----------
    audio : Audio
        At the rate and scale that the model was trained on.
    window : callable
        Gives the window for a number of samples.
    bins : int
        The number of mel filters.

    Returns
    -------
    np.ndarray, shape (frames, bins)
        Natural logarithms, in float32.
    """
    # Kaldi centres each frame and then emphasises it. Both are linear, so the audio is emphasised only once here.
    plain = frames_of(audio, frame=FRAME_SECONDS, hop=HOP_SECONDS)
    emphasised = frames_of(audio, frame=FRAME_SECONDS, hop=HOP_SECONDS, pre_emphasis=PRE_EMPHASIS)
    means, kept = np.einsum("tk->t", plain) / plain.shape[1], np.float32(1 - PRE_EMPHASIS)
    frames = emphasised - kept * means[:, None]
    frames[:, 0] = kept * (plain[:, 0] - means)  # a frame's first sample is its own past
    power = power_of(frames, window)
    return np.log(np.maximum(power @ kaldi_filters(power.shape[1], audio.rate, bins), np.finfo(np.float32).eps))


@cache
def kaldi_filters(fft_bins: int, rate: int, count: int) -> np.ndarray:
    """Shape (fft_bins, count). Unlike HTK's, these triangles are straight on the mel scale."""
    mels = np.log1p(np.linspace(0, rate / 2, fft_bins) / 700)
    edges = np.log1p(mel_spaced(20, rate / 2, count + 2) / 700)
    return np.stack([np.interp(mels, edges[n : n + 3], [0, 1, 0]) for n in range(count)], 1).astype(np.float32)
