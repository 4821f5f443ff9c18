"""Voice activity detection (VAD): find the spans of a recording that hold speech, with a small trained network.

The network is a stack of dilated convolutions over the telephone band, so it hears a call and a studio
recording alike. ``recipes/speech_detector.py`` makes its weights.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from safetensors.numpy import load

from voxfuse.audio.signal import RATE, Audio, Segment
from voxfuse.features.spectrum import Spectrum, mel_filters, power_spectrum

Weights = dict[str, np.ndarray]


@dataclass(frozen=True)
class VadConfig:
    """The detector's settings. Those down to ``dilations`` are the ones that its weights were trained with."""

    hop_seconds: float = 0.02
    frame_seconds: float = 0.032
    mel_bands: int = 40
    low_hz: float = 90.0
    high_hz: float = 3700.0
    peak_reach_frames: int = 25
    """Levels are taken against the loudest frame within this distance."""
    dilations: tuple[int, ...] = (1, 2, 4, 12, 6, 1)
    """For each layer, the distance in frames between the three frames that it combines."""
    speech_log_odds: float = -0.5
    """A span goes on while its frames are above this."""
    sure_log_odds: float = 0.8
    """A span is kept if its frames average more than this over some ``sure_seconds``."""
    sure_seconds: float = 0.14
    max_gap_seconds: float = 0.1
    """Spans this close are one span."""
    faint_evidence: float = 2.0
    """Log odds times seconds. A clear word has more. With less, a span is faint, and its surroundings decide."""
    surroundings_seconds: float = 2.0
    other_sound_seconds: float = 1.0
    other_sound_db: float = -6.0
    """A faint span belongs to another sound if that is about as loud, for so long, within its surroundings."""


CONFIG = VadConfig()
HOP = CONFIG.hop_seconds


def find_speech(audio: Audio) -> list[Segment]:
    """Find the spans that hold speech.

    Parameters
    ----------
    audio : Audio
        One channel, at any rate and gain.

    Returns
    -------
    list of Segment
        The spans in order, in seconds. Empty if nobody speaks.

    Examples
    --------
    >>> find_speech(Audio(np.zeros(16000), 16000))
    []
    """
    return segments_of(speech_odds(frame_spectrum(audio.resampled(RATE).normalised())))


def frame_spectrum(audio: Audio) -> Spectrum:
    """The spectrum of 16 kHz ``audio``, shape (frames, 257), in which frame ``n`` is centred on the ``n``-th hop."""
    overhang = round((CONFIG.frame_seconds - HOP) / 2 * RATE)
    padded = Audio(np.pad(audio.samples, overhang), RATE)
    return power_spectrum(padded, frame=CONFIG.frame_seconds, hop=HOP, pre_emphasis=0, window=np.hanning)


def speech_odds(spectrum: Spectrum) -> np.ndarray:
    """The shipped detector's log odds of speech for each frame of a `frame_spectrum`, shape (frames,)."""
    return without_other_sounds(network_odds(spectrum), frame_levels(spectrum))


def network_odds(spectrum: Spectrum) -> np.ndarray:
    """As `speech_odds`, from the network alone. It hears about half a second on either side of a frame."""
    return log_odds(detector_features(spectrum), _weights())


def frame_levels(spectrum: Spectrum) -> np.ndarray:
    """Each frame's power in the telephone band, above rumble, shape (frames,)."""
    low, high = np.searchsorted(spectrum.hz, [250.0, CONFIG.high_hz])
    return spectrum.power[:, low:high].sum(1)


def without_other_sounds(odds: np.ndarray, levels: np.ndarray, config: VadConfig = CONFIG) -> np.ndarray:
    """Take back the faint spans that are moments of a longer sound, such as a gasp between a baby's cries.

    Parameters
    ----------
    odds, levels : np.ndarray, shape (frames,)
        From `network_odds` and `frame_levels`.
    config : VadConfig

    Returns
    -------
    np.ndarray, shape (frames,)
        The log odds, which in those spans are those of the sound around them.
    """
    spans = [slice(round(start / HOP), round(end / HOP)) for start, end in segments_of(odds, config)]
    is_speech, revised = np.zeros(len(odds), bool), odds.copy()
    for span in spans:
        is_speech[span] = True
    reach, loudest = round(config.surroundings_seconds / HOP), round(config.sure_seconds / HOP)
    for span in spans:
        around = slice(max(0, span.start - reach), span.stop + reach)
        if odds[around][is_speech[around]].sum() * HOP >= config.faint_evidence:
            continue
        about_as_loud = levels[around] > np.sort(levels[span])[-loudest:].mean() * 10 ** (config.other_sound_db / 10)
        other_sound = about_as_loud & ~is_speech[around]
        if other_sound.sum() * HOP >= config.other_sound_seconds:
            revised[span] = min(np.median(odds[around][other_sound]), config.speech_log_odds)
    return revised


def segments_of(odds: np.ndarray, config: VadConfig = CONFIG) -> list[Segment]:
    """Turn log odds into spans: runs of likely speech, joined over short gaps, of which some part is beyond doubt.

    Parameters
    ----------
    odds : np.ndarray, shape (frames,)
        As `speech_odds` gives them.
    config : VadConfig
        The thresholds and lengths.

    Returns
    -------
    list of Segment
        The spans in order, in seconds from the first frame.
    """
    runs: list[list[int]] = []
    edges = np.flatnonzero(np.diff(np.r_[0, odds > config.speech_log_odds, 0]))
    for start, end in edges.reshape(-1, 2).tolist():
        if runs and (start - runs[-1][1]) * HOP <= config.max_gap_seconds:
            runs[-1][1] = end
        else:
            runs.append([start, end])
    return [
        Segment(round(start * HOP, 2), round(end * HOP, 2)) for start, end in runs if _is_sure(odds[start:end], config)
    ]


def detector_features(spectrum: Spectrum) -> np.ndarray:
    """What the network hears of a `frame_spectrum`. Gain changes none of it.

    Returns
    -------
    np.ndarray, shape (frames, mel_bands + 2)
        Log mel energies against the local peak, then voicing and pitch, each scaled to a spread of about 1.
    """
    filters = mel_filters(spectrum.power.shape[1], RATE, CONFIG.mel_bands, CONFIG.low_hz, CONFIG.high_hz)
    mel = spectrum.power @ filters
    level = np.pad(mel.sum(1), CONFIG.peak_reach_frames)
    peak = np.lib.stride_tricks.sliding_window_view(level, 2 * CONFIG.peak_reach_frames + 1).max(1)
    relative = np.log(mel / (peak[:, None] + np.float32(1e-25)) + np.float32(1e-7))
    voicing, log_period = _periodicity(spectrum)
    return np.column_stack([relative / 4 + 2.5, 5 * voicing - 1.5, 4 * log_period * voicing]).astype(np.float32)


def log_odds(features: np.ndarray, weights: Weights) -> np.ndarray:
    """Run the network with ``weights`` on `detector_features`: (..., frames, n) to log odds (..., frames)."""
    hidden = features
    for n, distance in enumerate(CONFIG.dilations):
        layer = np.maximum(with_neighbours(hidden, distance) @ weights[f"w{n}"] + weights[f"b{n}"], 0)
        hidden = hidden + layer if n else layer
    return hidden @ weights["w"] + weights["b"]


def with_neighbours(frames: np.ndarray, distance: int) -> np.ndarray:
    """Each frame beside those ``distance`` before and after it: (..., frames, n) to (..., frames, 3n)."""
    size = frames.shape[-1]
    out = np.zeros((*frames.shape[:-1], 3 * size), np.float32)
    out[..., distance:, :size] = frames[..., :-distance, :]
    out[..., size : 2 * size] = frames
    out[..., :-distance, 2 * size :] = frames[..., distance:, :]
    return out


def _periodicity(spectrum: Spectrum) -> tuple[np.ndarray, np.ndarray]:
    """The height of each frame's autocorrelation peak from 67 to 800 Hz, and the log of its lag against 178 Hz."""
    shortest, usual, longest = 10, 45, 120  # lags, in samples at 8 kHz
    magnitude = np.sqrt(spectrum.power[:, :129])  # up to 4 kHz
    magnitude[:, :3] = 0  # without rumble and hum
    lags = np.fft.irfft(magnitude)
    periodic = lags[:, shortest:longest] / (lags[:, :1] + np.float32(1e-20))
    return periodic.max(1), np.log((periodic.argmax(1) + shortest) / usual)


def _is_sure(odds: np.ndarray, config: VadConfig) -> bool:
    frames = round(config.sure_seconds / HOP)
    return len(odds) >= frames and np.convolve(odds, np.ones(frames), "valid").max() > config.sure_log_odds * frames


@cache
def _weights() -> Weights:
    return load((files("voxfuse") / "data" / "speech-detector.safetensors").read_bytes())
