"""Rooms, noises, microphones and lines for whole batches.

None of the measured rooms or ambient noises is used, and neither is GSM, so that they stay a fair test.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from distil.sound import (
    HOP,
    at_level,
    centred_logarithms,
    chance,
    convolved,
    cut,
    drawn,
    mel_powers,
    random_starts,
    rms,
    samples_of,
    uniform,
)
from distil.speech import Speech
from voxfuse.audio import RATE, Audio
from voxfuse.augment import degrade

_FILTER_TAPS, _ROOM_TAPS = 512, 10_240
_SETTLING = 4000  # samples that are cut from the start, in which a room has not yet built up its echo


class Conditions:
    """Banks of ``count`` made-up responses and noises, and the sound events of the speech's shards."""

    def __init__(self, speech: Speech, count: int, rng: np.random.Generator) -> None:
        def bank(make, length: int, count: int = count) -> Tensor:
            rows = (make().resampled(RATE).samples[:length] for _ in range(count))
            padded = np.array([np.pad(row, (0, length - len(row))) for row in rows], np.float32)
            return torch.from_numpy(padded).to(speech.samples.device)

        click, silence = Audio(np.eye(1, _FILTER_TAPS, _FILTER_TAPS // 2)[0], RATE), Audio(np.zeros(5 * RATE), RATE)
        self._speech, self._events = speech, speech.rows("noise")
        self._rooms = bank(lambda: degrade.room_response(RATE, rng=rng, small=rng.random() < 0.3), _ROOM_TAPS)
        self._microphones = bank(lambda: _microphone(click, rng), _FILTER_TAPS)
        self._handsets = bank(lambda: _handset(click, rng), _FILTER_TAPS)
        self._noises = bank(lambda: _noise(silence, rng), len(silence.samples), count // 4)

    def heard(self, voices: Tensor, wideband: Tensor, starts: Tensor, frames: int) -> Tensor:
        """The filter bank of each voice in random conditions, for so many frames from its own start, and in step.

        ``voices`` has the shape (rows, 2, samples), as a lesson has them, and ``wideband`` (rows, 1).
        """
        count, on_line = len(voices), chance(wideband, 0.5) & wideband
        narrowband = on_line | ~wideband
        sound = torch.where(on_line & chance(wideband, 0.6), voices[:, 1], voices[:, 0])
        sound = functional.pad(sound, (_SETTLING - _FILTER_TAPS // 2, 0))  # the last filter delays it by the rest
        sound = cut(sound, starts * HOP, samples_of(frames) + _SETTLING).float()

        rooms = drawn(self._rooms, count)
        in_a_room = uniform(sound, 0, 1) < torch.where(narrowband, 0.2, 0.65)
        rooms[:, 1:] *= in_a_room * 10 ** (uniform(sound, -5, 4) / 20)
        sound = at_level(convolved(sound, rooms))
        sound = sound + chance(sound, 0.6) * at_level(self._noise(sound), -uniform(sound, 3, 33))
        peak = rms(sound) * uniform(sound, 1.5, 5)
        sound = torch.where(chance(sound, 0.05), sound.clamp(-peak, peak), sound)
        filters = torch.where(narrowband, drawn(self._handsets, count), drawn(self._microphones, count))

        powers = mel_powers(convolved(sound, filters)[:, _SETTLING:], narrowband)
        few = round(0.12 * count)  # the rows are in random order
        powers[:few] = _suppressed(powers[:few])
        return centred_logarithms(powers)

    def _noise(self, sound: Tensor) -> Tensor:
        """Ambient noise, and for some rows also a sound event or the babble of the others."""
        count, length = sound.shape
        events = self._speech.crops(drawn(self._events, count), length)[0]
        babble = sum(sound.roll(rows, 0) for rows in range(1, 6))
        other = at_level(torch.where(chance(sound, 0.5), events, babble), uniform(sound, -5, 15))
        ambient = drawn(self._noises, count)
        return at_level(cut(ambient, random_starts(ambient, length), length)) + chance(sound, 0.4) * other


def _suppressed(powers: Tensor) -> Tensor:
    """As a noise suppressor leaves them: each band's quiet frames are turned down."""
    rows = powers[..., 0]
    noise = powers.unfold(1, 8, 8).mean(3).amin(1, keepdim=True) * uniform(rows, 0.5, 4)[..., None]
    return powers * torch.maximum(1 - noise / (powers + 1e-12), 10 ** uniform(rows, -2, -0.7)[..., None])


def _microphone(click: Audio, rng: np.random.Generator) -> Audio:
    """One in five has lost its top, as lossy files have."""
    coloured = degrade.microphone(click, rng=rng, colour_db=rng.uniform(0, 7))
    return coloured.resampled(int(rng.choice([11_025, 12_000, 14_000]))) if rng.random() < 0.2 else coloured


def _handset(click: Audio, rng: np.random.Generator) -> Audio:
    """One in five passes all that 8 kHz can hold, as a recorder does."""
    if rng.random() < 0.2:
        return degrade.microphone(click, rng=rng).resampled(degrade.PHONE_RATE)
    return degrade.handset(click, rng=rng, colour_db=rng.uniform(1, 7))


def _noise(like: Audio, rng: np.random.Generator) -> Audio:
    if rng.random() < 0.1:
        return degrade.narrowband_noise(like, centre_hz=rng.uniform(200, 3500), rng=rng)
    return degrade.ambient_noise(like, rng=rng)
