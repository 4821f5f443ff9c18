"""Make clean audio worse in known ways: noise, a room, a telephone line. The generator is the seed."""

from typing import Any, Literal

import av
import numpy as np

from voxfuse.audio.signal import Audio
from voxfuse.errors import AudioError, UsageError

PHONE_RATE = 8000
Codec = Literal["g711", "g726"]
_CODECS = {"g711": ("pcm_mulaw", 8), "g726": ("g726", 3)}  # FFmpeg's name, and the bits in a sample


def add_noise(audio: Audio, noise: Audio, *, snr_db: float, rng: np.random.Generator) -> Audio:
    """Add a random stretch of ``noise``, looped if it is short. The ratio is of whole-signal powers."""
    source = noise.resampled(audio.rate).samples
    if not source.any():
        raise AudioError("The noise is silent, so it cannot be mixed at a ratio.", "Use another recording.")
    start = rng.integers(max(len(source) - len(audio.samples), 0) + 1)
    stretch = np.resize(source[start:], len(audio.samples))
    gain = _rms(audio.samples) / max(_rms(stretch), 1e-12) * 10 ** (-snr_db / 20)
    return Audio(audio.samples + gain * stretch, audio.rate)


def white_noise(like: Audio, *, rng: np.random.Generator) -> Audio:
    """Gaussian noise with the length and rate of ``like``."""
    return Audio(rng.standard_normal(len(like.samples), np.float32), like.rate)


def narrowband_noise(like: Audio, *, centre_hz: float, rng: np.random.Generator, width_hz: float = 365.0) -> Audio:
    """Gaussian noise through a sixth-order Butterworth band-pass (Higgins, Damper and Dodd, section 3)."""
    low, high = centre_hz - width_hz / 2, centre_hz + width_hz / 2
    if not 0 < low < high < like.rate / 2:
        raise UsageError(
            f"Noise at {centre_hz:g} Hz does not fit {like.rate} Hz audio.",
            f"Choose a centre between {width_hz / 2:g} and {(like.rate - width_hz) / 2:g} Hz.",
        )
    noise = white_noise(like, rng=rng)
    # The digital filter's gain in closed form. Its phase does not matter to Gaussian noise.
    at, low, high = (np.tan(np.pi * hz / like.rate) for hz in (_frequencies(noise) + 1e-6, low, high))
    return _filtered(noise, (1 + ((at**2 - low * high) / (at * (high - low))) ** 6) ** -0.5)


def ambient_noise(like: Audio, *, rng: np.random.Generator) -> Audio:
    """Noise of a random colour whose level drifts: a stand-in for streets, fans and weather."""
    noise = white_noise(like, rng=rng)
    hz = _frequencies(noise)
    slope_db = rng.uniform(-7, 0) * np.log2(np.maximum(hz, 100) / 100)
    samples = _filtered(noise, _gain(slope_db + _colour_db(hz, 5.0, rng))).samples
    knots = rng.normal(0, rng.uniform(0, 4), int(like.seconds * 3) + 2)
    drift_db = np.interp(np.linspace(0, len(knots) - 1, len(samples)), np.arange(len(knots)), knots)
    return Audio(samples * _gain(drift_db), like.rate)


def room(audio: Audio, *, rng: np.random.Generator, response: Audio | None = None) -> Audio:
    """Reverberate with a measured impulse response, or with a random room of RT60 0.1 to 0.6 s."""
    if response is None:
        rt60 = rng.uniform(0.1, 0.6)
        time = np.arange(int(rt60 * audio.rate)) / audio.rate
        taps = rng.standard_normal(len(time)) * 10 ** (-3 * time / rt60) * (time > 0.002)
        taps *= 10 ** (-rng.uniform(0, 15) / 20) / np.linalg.norm(taps)
        taps[0] = 1
    else:
        taps = response.resampled(audio.rate).samples
        taps = taps[np.abs(taps).argmax() :]
    size = _fft_size(len(audio.samples) + len(taps))
    wet = np.fft.irfft(np.fft.rfft(audio.samples, size) * np.fft.rfft(taps, size))[: len(audio.samples)]
    return Audio(wet * _rms(audio.samples) / max(_rms(wet), 1e-12), audio.rate)


def room_response(
    rate: int, *, rng: np.random.Generator, seat: np.random.Generator | None = None, small: bool = False
) -> Audio:
    """A made-up impulse response: the direct sound, early reflections, and a tail whose treble dies first.

    Parameters
    ----------
    rate : int
    rng : Generator
        It picks the room: an RT60 of 0.2 to 0.9 s (half that if ``small``), its colour, and how far away people sit.
    seat : Generator, optional
        It picks the reflections, which differ from seat to seat. By default ``rng`` does.
    """
    rt60, treble = rng.uniform(0.2, 0.9) / (2 if small else 1), rng.uniform(0.4, 0.9)
    direct_db = rng.uniform(8, 18) if small else rng.uniform(-3, 12)
    time = np.arange(int(0.7 * rt60 * rate)) / rate
    hz = _frequencies(Audio(time, rate))
    colour, low, seat = _gain(_colour_db(hz, 3.0, rng)), 1 / (1 + (hz / 1500) ** 2), seat or rng
    sparse = seat.random(len(time)) < np.minimum(1, 0.01 + (time / 0.06) ** 2)
    echoes = Audio(seat.standard_normal(len(time)) * sparse / np.sqrt(np.minimum(1, 0.1 + (time / 0.06) ** 2)), rate)
    tail = sum(
        _filtered(echoes, colour * band).samples * 10 ** (-3 * time / decay)
        for band, decay in ((low, rt60), (1 - low, treble * rt60))
    ) * (time > 0.002)
    taps = tail * 10 ** (-(direct_db + seat.normal(0, 1)) / 20) / np.linalg.norm(tail)
    taps[0] = 1
    return Audio(taps, rate)


def microphone(audio: Audio, *, rng: np.random.Generator, colour_db: float = 3.0) -> Audio:
    """Colour the spectrum with a smooth random curve whose deviation is about ``colour_db``."""
    return _filtered(audio, _gain(_colour_db(_frequencies(audio), colour_db, rng)))


def studio(audio: Audio, *, rng: np.random.Generator) -> Audio:
    """Process audio as studios and noise suppressors do: take out echo and noise, level it, cut the top."""
    size, hop = 512, 128
    window = np.hanning(size + 1)[:-1].astype(np.float32)
    padded = np.pad(audio.samples, size)
    bins = np.fft.rfft(np.lib.stride_tricks.sliding_window_view(padded, size)[::hop] * window, norm="ortho")
    power = bins.real**2 + bins.imag**2 + np.float32(1e-12)
    echo = sum(np.roll(power, delay, 0) for delay in (4, 5, 6, 7)) * rng.uniform(0.02, 0.15)
    noise = np.percentile(power, 15, axis=0) * rng.uniform(0, 5)
    gain = np.sqrt(np.maximum(1 - (echo + noise) / power, 10 ** rng.uniform(-2.5, -1)))
    level = np.convolve(power.sum(1), np.hanning(min(15, len(power))), "same")[:, None]
    gain *= (level / level.mean() + 0.03) ** -rng.uniform(0, 0.3)
    gain *= np.linspace(0, audio.rate / 2, bins.shape[1]) < rng.uniform(6600, 9000)
    parts = (np.fft.irfft(bins * gain, norm="ortho") * window).reshape(len(bins), size // hop, hop)
    out = np.zeros((len(bins) + size // hop, hop))
    for n in range(size // hop):
        out[n : n + len(bins)] += parts[:, n]
    return Audio(out.ravel()[size : size + len(audio.samples)] / 1.5, audio.rate)


def telephone(audio: Audio, *, rng: np.random.Generator, codec: Codec = "g711", colour_db: float = 4.0) -> Audio:
    """Send audio down a random line: a ``handset``, and then a codec. The result is 8 kHz."""
    line = handset(audio, rng=rng, colour_db=colour_db).samples
    level = rng.uniform(0.2, 0.9) / max(float(np.abs(line).max(initial=0)), 1e-12)
    return Audio(_through_codec(line * level, *_CODECS[codec])[: len(line)], PHONE_RATE)


def handset(audio: Audio, *, rng: np.random.Generator, colour_db: float = 4.0) -> Audio:
    """Give audio a random colour, and keep only the telephone band. The result is 8 kHz."""
    audio = audio.resampled(PHONE_RATE)
    hz = _frequencies(audio)
    high_pass = (rng.uniform(120, 380) / np.maximum(hz, 1)) ** (2 * rng.integers(2, 6))
    low_pass = (hz / rng.uniform(3100, 3700)) ** (2 * rng.integers(6, 16))
    return _filtered(audio, _gain(_colour_db(hz, colour_db, rng)) / np.sqrt((1 + high_pass) * (1 + low_pass)))


def _through_codec(samples: np.ndarray, name: str, bits: int) -> np.ndarray:
    """Encode and decode telephone audio, with no container between."""
    encoder: Any = av.CodecContext.create(name, "w")
    decoder: Any = av.CodecContext.create(name, "r")
    for codec in (encoder, decoder):
        codec.sample_rate, codec.layout, codec.format, codec.bit_rate = PHONE_RATE, "mono", "s16", bits * PHONE_RATE
    decoder.options = {"bits_per_coded_sample": str(bits)}
    frame = av.AudioFrame.from_ndarray(np.round(samples[None] * 32768).astype(np.int16), format="s16", layout="mono")
    frame.sample_rate = PHONE_RATE
    sent = av.Packet(b"".join(map(bytes, [*encoder.encode(frame), *encoder.encode(None)])))
    return np.concatenate([received.to_ndarray()[0] for received in decoder.decode(sent)]) / np.float32(32768)


def _colour_db(hz: np.ndarray, deviation_db: float, rng: np.random.Generator) -> np.ndarray:
    """A smooth random curve over a mel-like axis: a tilt and a few resonances."""
    orders = np.arange(1, 9)
    weights = rng.standard_normal(len(orders)) / orders**0.7
    weights *= deviation_db * np.sqrt(2 / np.sum(orders**-1.4))
    axis = np.linspace(0, 1, 128)
    return np.interp(
        np.log1p(hz / 700) / np.log1p(hz[-1] / 700), axis, np.cos(np.pi * np.outer(axis, orders)) @ weights
    )


def _gain(db: np.ndarray) -> np.ndarray:
    return np.exp(db.astype(np.float32) * np.float32(np.log(10) / 20))


def _fft_size(length: int) -> int:
    """A size of at least ``length`` that the FFT is quick at."""
    step = 1 << max(1, length.bit_length() - 3)
    return -(-length // step) * step


def _frequencies(audio: Audio) -> np.ndarray:
    return np.fft.rfftfreq(_fft_size(len(audio.samples) + 256), 1 / audio.rate)


def _filtered(audio: Audio, gain: np.ndarray) -> Audio:
    """Apply a zero-phase filter given at ``_frequencies(audio)``."""
    spectrum = np.fft.rfft(audio.samples, 2 * (len(gain) - 1), norm="ortho") * gain.astype(np.float32)
    return Audio(np.fft.irfft(spectrum, norm="ortho")[: len(audio.samples)], audio.rate)


def _rms(samples: np.ndarray) -> float:
    return float(np.linalg.norm(samples) / np.sqrt(max(len(samples), 1)))
