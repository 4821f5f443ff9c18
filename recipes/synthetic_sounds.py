"""Made-up sounds that are not speech, to widen what the speech detector learns to reject."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.signal import istft, lfilter, stft

from voxfuse.audio import Audio
from voxfuse.augment import degrade

RATE = 8000


def _voice_of(hz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A harmonic tone that follows the pitch curve ``hz``."""
    phase = (2 * np.pi * np.cumsum(hz) / RATE % (2 * np.pi)).astype(np.float32)
    count = int(min(rng.choice([1, 3, 8, 24]), max(1, 3900 / hz.max())))
    orders = np.arange(1, count + 1, dtype=np.float32)
    gains = orders ** -rng.uniform(0, 2) * 10 ** rng.normal(0, 0.3, count)
    return gains.astype(np.float32) @ np.sin(orders[:, None] * phase)


def _envelope(length: int, rng: np.random.Generator) -> np.ndarray:
    time = np.arange(length) / RATE
    edge = 10 ** rng.uniform(-2.5, -1)
    return np.minimum(1, np.minimum(time, time[::-1]) / edge) * np.exp(-time * rng.choice([0, 2, 6, 15]))


def wander(length: int, octaves: float, knots: int, rng: np.random.Generator) -> np.ndarray:
    """A factor that wanders around 1, with a deviation of ``octaves``."""
    return 2 ** np.interp(np.linspace(0, knots - 1, length), np.arange(knots), rng.normal(0, octaves, knots))


def _resonant(samples: np.ndarray, centres_hz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The sound through a body or a throat that rings at each of ``centres_hz``, at unit power."""
    for hz in centres_hz:
        radius = np.exp(-np.pi * rng.uniform(80, 500) / RATE)
        samples = lfilter([1], [1, -2 * radius * np.cos(2 * np.pi * hz / RATE), radius**2], samples)
    return samples / (samples.std() + 1e-9)


def _pulses(hz: np.ndarray, breath: float, rng: np.random.Generator) -> np.ndarray:
    """A train of pulses that follows the pitch curve ``hz``, with ``breath`` times as much noise."""
    half_phase = np.pi * (np.cumsum(hz) / RATE % 1) + 1e-6
    pulses = np.sin((2 * int(3900 / hz.max()) + 1) * half_phase) / np.sin(half_phase) - 1
    return pulses / (pulses.std() + 1e-9) + breath * rng.standard_normal(len(hz))


def music(length: int, rng: np.random.Generator) -> np.ndarray:
    """Up to four instruments that play notes of a scale to one beat."""
    out = np.zeros(length)
    beat = int(RATE * rng.uniform(0.1, 0.5))
    for _ in range(rng.integers(1, 5)):
        base, timbre, vibrato = 2 ** rng.uniform(6, 9.5), rng.integers(1 << 30), rng.choice([0, 0, 0.012])
        at = 0
        while at < length - 1:
            size = min(beat * rng.integers(1, 4), length - at)
            hz = base * 2 ** (rng.integers(12) / 12) * (1 + vibrato * np.sin(np.arange(size) * 35 / RATE))
            own = np.random.default_rng(timbre)
            out[at : at + size] += _envelope(size, own) * _voice_of(hz, own) * rng.uniform(0.3, 1)
            at += size
    return out + rng.choice([0, 1]) * knocks(length, rng)


def calls(length: int, rng: np.random.Generator) -> np.ndarray:
    """Gliding, rough tones in bursts, as from birds, squeaks and sirens."""
    out = np.zeros(length)
    base, at = 2 ** rng.uniform(8.5, 11), int(rng.integers(length // 3))
    longest = rng.choice([0.3, 0.8, 2.5])
    while at < length - 400:
        size = min(int(RATE * rng.uniform(0.07, longest)), length - at)
        glide = wander(size, 0.2, rng.integers(2, 7), rng)
        hz = base * glide * (1 + rng.choice([0, 0.05, 0.3]) * rng.standard_normal(size).clip(-2, 2))
        tone = _voice_of(np.minimum(hz, 3800), rng) + rng.choice([0, 0.1, 0.6]) * rng.standard_normal(size)
        out[at : at + size] = _envelope(size, rng) * tone
        at += size + int(RATE * rng.uniform(0.03, 1))
    return out


def cries(length: int, rng: np.random.Generator) -> np.ndarray:
    """Wails and yelps from a small throat: a pitch above that of talk, through resonances that hardly move."""
    out = np.zeros(length)
    base, at = rng.uniform(370, 750), int(rng.integers(length // 4))
    longest, breath = rng.choice([0.3, 0.8, 1.8]), rng.choice([0.03, 0.2, 0.7])
    throat = rng.uniform([700, 1400, 2800], [1500, 2800, 3800])[: rng.integers(1, 4)]
    while at < length - 400:
        size = min(int(RATE * rng.uniform(0.1, longest)), length - at)
        arch = np.sin(np.linspace(0.2, 2.95, size)) ** rng.uniform(0, 0.2)
        hz = base * arch * wander(size, 0.1, rng.integers(2, 9), rng) * wander(size, 0.02, size // 100 + 2, rng)
        source = _pulses(hz, breath, rng)
        opening = wander(size, 1.5, 4, rng)
        closed, opened = (_resonant(source, throat * rng.uniform(0.8, 1.05, len(throat)), rng) for _ in range(2))
        out[at : at + size] = _envelope(size, rng) * (closed + opening * opened) / (1 + opening)
        at += size + int(RATE * rng.uniform(0.03, 0.5))
    return out


def motors(length: int, rng: np.random.Generator) -> np.ndarray:
    """A buzz that never pauses and changes speed, in a body that does not change: engines, drills, insects."""
    hz = 2 ** rng.uniform(4.5, 8.3) * wander(length, rng.choice([0.03, 0.15, 0.4]), rng.integers(2, 9), rng)
    buzz = _pulses(np.minimum(hz, 900), rng.choice([0.1, 0.4, 1]), rng)
    return _resonant(buzz, rng.uniform(150, 3500, rng.integers(1, 4)), rng) * wander(length, 0.5, 6, rng)


def signals(length: int, rng: np.random.Generator) -> np.ndarray:
    """Ringing, busy tones, beeps, buzzers and mains hum."""
    time = np.arange(length) / RATE
    tones = sum(np.sin(2 * np.pi * hz * time) for hz in 2 ** rng.uniform(8, 11) + rng.uniform(0, 100, 2))
    if rng.random() < 0.4:
        tones = _voice_of(2 ** (rng.uniform(5.5, 9) + rng.normal(0, 0.05) * time), rng)
    return tones * (time / rng.uniform(0.15, 4) % 1 < rng.uniform(0.2, 1.2))


def knocks(length: int, rng: np.random.Generator) -> np.ndarray:
    """Bursts of resonant noise: steps, doors, typing, breath, coughs."""
    out = np.zeros(length)
    for at in rng.integers(0, length - 400, rng.integers(1, 20)):
        size = min(int(RATE * 10 ** rng.uniform(-1.7, -0.2)), length - at)
        burst = rng.standard_normal(size) * _envelope(size, rng)
        for _ in range(rng.integers(3)):
            radius = rng.uniform(0.8, 0.995)
            burst = lfilter([1], [1, -2 * radius * np.cos(rng.uniform(0.05, 2.5)), radius**2], burst)
        out[at : at + size] += burst / (np.abs(burst).max() + 1e-9) * rng.uniform(0.2, 1)
    return out


def steady(length: int, rng: np.random.Generator) -> np.ndarray:
    """Noise in a narrow band, or of any colour."""
    like = Audio(np.zeros(length), RATE)
    if rng.random() < 0.35:
        centre, width = rng.uniform(400, 3500), rng.uniform(100, 700)
        return degrade.narrowband_noise(like, centre_hz=centre, width_hz=width, rng=rng).samples
    return degrade.ambient_noise(like, rng=rng).samples


def texture(length: int, rng: np.random.Generator) -> np.ndarray:
    """Noise that swells in random patches of time and frequency: water, wind, traffic, rustling."""
    _, _, bins = stft(steady(length, rng), nperseg=256)
    patches = gaussian_filter(rng.standard_normal(bins.shape), 2 ** rng.uniform([0, 0], [3.5, 3.5]), mode="wrap")
    return istft(bins * 10 ** (patches / patches.std() * rng.uniform(2, 9) / 20), nperseg=256)[1][:length]


def any_sound(length: int, rng: np.random.Generator) -> Audio:
    """``length`` samples of one of the sounds above."""
    makers = [music, music, calls, calls, cries, cries, motors, signals, knocks, knocks, steady, steady]
    return Audio(makers[rng.integers(len(makers))](length, rng), RATE)
