"""Mix the speech detector's examples: speech or another sound, through a random room, noise and line."""

import numpy as np
from scipy.ndimage import binary_dilation
from speech_material import Material, Speech
from synthetic_sounds import RATE, any_sound, cries, knocks, motors, steady, texture, wander

from voxfuse.audio import Audio
from voxfuse.augment import degrade
from voxfuse.frontend.vad import HOP, detector_features, frame_spectrum

FRAMES = 100
STEP = round(HOP * RATE)
LENGTH = FRAMES * STEP


def example(material: Material, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The features (frames, n) and the labels (frames,) of two random seconds."""
    if rng.random() < 0.58:
        audio, labels = _speech(material, rng)
    else:
        audio, labels = _sound(material, rng), np.zeros(FRAMES)
    return _features(_degraded(audio, material, rng)), labels.astype(np.float16)


def hard_example(material: Material, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """As `example`, of sounds that are made to resemble speech. Some have speech over them."""
    audio, labels = _decoy(material, rng), np.zeros(FRAMES)
    if rng.random() < 0.35:
        audio = degrade.add_noise(audio, _decoy(material, rng), snr_db=rng.uniform(0, 20), rng=rng)
    if rng.random() < 0.25:
        speech, labels = _speech(material, rng)
        audio = degrade.add_noise(speech, audio, snr_db=rng.uniform(5, 30), rng=rng)
    if rng.random() < 0.3:
        audio = degrade.room(audio, rng=rng, response=_one_of([None, *material.rooms], rng))
    if rng.random() < 0.6:
        audio = degrade.add_noise(audio, Audio(steady(LENGTH, rng), RATE), snr_db=rng.uniform(5, 45), rng=rng)
    return _features(degrade.microphone(audio, rng=rng, colour_db=rng.uniform(1, 8))), labels.astype(np.float16)


def _features(audio: Audio) -> np.ndarray:
    return detector_features(frame_spectrum(audio.resampled(16_000).normalised())).astype(np.float16)


def _one_of(things: list, rng: np.random.Generator):
    return things[rng.integers(len(things))]


def _played(samples: np.ndarray, speed: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A random part at ``speed``, padded to an example's length, and the hop of ``samples`` behind each frame."""
    needed = int(LENGTH * speed) + 2
    start = rng.integers(max(1, len(samples) - needed))
    part = Audio(samples[start : start + needed], int(RATE * speed)).resampled(RATE).samples[:LENGTH]
    before = rng.integers(LENGTH - len(part) + 1)
    sources = (start + ((np.arange(FRAMES) + 0.5) * STEP - before) * speed) // STEP
    return np.pad(part, (before, LENGTH - len(part) - before)), sources


def _speech(material: Material, rng: np.random.Generator) -> tuple[Audio, np.ndarray]:
    kind = rng.choice(["sentence", "syllables", "command", "digit"], p=[0.42, 0.23, 0.28, 0.07])
    speech: Speech = _one_of(
        {"command": material.commands, "digit": material.digits}.get(kind, material.sentences), rng
    )
    samples, sources = _played(speech.samples, 2 ** rng.uniform(-0.2, 0.2), rng)
    labels = np.interp(sources, np.arange(len(speech.labels)), speech.labels, left=0, right=0)
    if kind == "syllables" and (labels == 1).any():  # a word's length, since real lone words are few
        level = samples.reshape(FRAMES, STEP).std(1) * (labels == 1)
        distance = np.abs(np.arange(FRAMES) - rng.choice(np.flatnonzero(level >= 0.4 * level.max())))
        reach = rng.integers(4, 16)
        fade = np.interp(np.arange(LENGTH) / STEP - 0.5, np.arange(FRAMES), np.clip((reach + 1 - distance) / 2, 0, 1))
        samples, labels = samples * fade, labels * (distance <= reach + 1)
    return Audio(samples, RATE), labels


def _sound(material: Material, rng: np.random.Generator) -> Audio:
    kind = rng.choice(["made up", "recorded", "crowd", "chatter"], p=[0.5, 0.39, 0.07, 0.04])
    if kind == "made up":
        return any_sound(LENGTH, rng)
    if kind == "crowd":
        return _crowd(material, rng)
    if kind == "chatter":  # talk played far too fast has the pitch and the throat of a small animal
        return Audio(_played(_one_of(material.sentences, rng).samples, rng.uniform(2.6, 4), rng)[0], RATE)
    samples, _ = _played(_one_of(_one_of(material.sounds, rng), rng), 2 ** rng.uniform(-0.5, 0.6), rng)
    return Audio(samples[:: rng.choice([1, 1, -1])], RATE)


def _crowd(material: Material, rng: np.random.Generator) -> Audio:
    """The murmur of a full room, in which no one voice can be followed."""
    murmur = np.zeros(LENGTH)
    for _ in range(rng.integers(8, 25)):
        voice = _one_of(material.sentences, rng).samples
        murmur += np.resize(np.roll(voice, rng.integers(len(voice))), LENGTH) / voice.std() * rng.uniform(0.5, 1)
    return degrade.room(Audio(murmur, RATE), rng=rng, response=_one_of(material.rooms, rng))


def _decoy(material: Material, rng: np.random.Generator) -> Audio:
    """A sound that is not speech, often given the bending pitch or the rhythm of speech."""
    kinds = {"recorded": 0.28, "made up": 0.27, "crowd": 0.1, "pauses": 0.13, "texture": 0.1, "animal": 0.12}
    kind = rng.choice(list(kinds), p=list(kinds.values()))
    if kind == "recorded":
        samples, _ = _played(_one_of(_one_of(material.sounds, rng), rng), 2 ** rng.uniform(-1.2, 1), rng)
    elif kind == "made up":
        samples = _one_of([cries, cries, motors, motors, knocks], rng)(LENGTH, rng)
    elif kind == "crowd":
        return _crowd(material, rng)
    elif kind == "pauses":
        samples = _pauses(_one_of(material.sentences, rng), rng)
    elif kind == "texture":
        samples = texture(LENGTH, rng)
    else:
        samples = _animal(_one_of(material.sentences, rng), rng)
    if kind != "pauses" and rng.random() < 0.5:
        bent = np.cumsum(wander(LENGTH, rng.uniform(0.05, 0.3), rng.integers(4, 16), rng))
        samples = np.interp(bent, np.arange(LENGTH), samples, period=LENGTH)
    if rng.random() < 0.35:
        samples = samples * wander(LENGTH, rng.uniform(0.7, 2.5), rng.integers(6, 24), rng)
    return Audio(samples + 1e-6 * rng.standard_normal(LENGTH), RATE)


def _pauses(speech: Speech, rng: np.random.Generator) -> np.ndarray:
    """What a microphone picked up while nobody spoke: the room, clicks and breath."""
    quiet = ~binary_dilation(speech.labels > 0, iterations=4)
    kept = np.resize(speech.samples, (len(quiet), STEP))[quiet]
    return np.resize(kept, LENGTH) if len(kept) >= 15 else texture(LENGTH, rng)


def _animal(speech: Speech, rng: np.random.Generator) -> np.ndarray:
    """Talk played so slowly that it growls, or so fast that it yelps."""
    speed = rng.uniform(0.25, 0.42) if rng.random() < 0.4 else rng.uniform(2.1, 3)
    return _played(speech.samples, speed, rng)[0]


def _degraded(audio: Audio, material: Material, rng: np.random.Generator) -> Audio:
    if rng.random() < 0.35:
        audio = degrade.room(audio, rng=rng, response=_one_of(material.rooms, rng) if rng.random() < 0.6 else None)
    if rng.random() < 0.3 and (other := _sound(material, rng)).samples.any():
        audio = degrade.add_noise(audio, other, snr_db=rng.uniform(2, 25), rng=rng)
    if rng.random() < 0.55:
        audio = degrade.add_noise(audio, Audio(steady(LENGTH, rng), RATE), snr_db=rng.uniform(-7, 35), rng=rng)
    if rng.random() < 0.08:
        audio = Audio(audio.normalised().samples.clip(-0.25, 0.25), RATE)
    if rng.random() < 0.25:
        return degrade.telephone(audio, rng=rng)
    return degrade.microphone(audio, rng=rng, colour_db=rng.uniform(1, 6))
