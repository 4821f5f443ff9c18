"""Voices that the teacher has labelled. The student hears each a few times, in other conditions, and never again."""

from typing import NamedTuple

import torch
from torch import Tensor

from distil.sound import filter_bank, samples_of
from distil.speech import Speech
from distil.targets import Targets, in_steps
from distil.teacher import SEGMENT_FRAMES, Taught, Teacher
from distil.voices import new_voices

VOICE_FRAMES = 2 * SEGMENT_FRAMES
VOICE_SAMPLES = 64_512  # those frames and a filter's delay, in a number that is quick for the FFT
_SURVEYED_STEPS = 4  # of each stretch, for the statistics of the teacher's stages
_SAME_VOICE = 0.6  # the cosine above which the teacher's embeddings count as one person's
_SLOWEST_CODED = 0.87  # below this speed, a coded copy has lost part of the telephone band


class Lesson(NamedTuple):
    """Voices, and what the student should give for each.

    Attributes
    ----------
    sound : Tensor, shape (voices, 2, samples)
        As it was recorded, and through a codec.
    fbank : Tensor, shape (voices, frames, 80)
        What the teacher heard.
    wideband : Tensor, shape (voices, 1)
    embeddings : Tensor, shape (voices, 192)
    stages : Tensor, shape (voices, steps, channels)
    """

    sound: Tensor
    fbank: Tensor
    wideband: Tensor
    embeddings: Tensor
    stages: Tensor


class Lessons:
    """Makes lessons from the training speech, in batches of ``batch`` voices."""

    def __init__(self, speech: Speech, teacher: Teacher, batch: int) -> None:
        self._speech, self._teacher, self._batch, self._rows = speech, teacher, batch, speech.rows("train")
        sample, wideband = self._survey(), speech.wideband[self._rows]
        self._targets = Targets(sample, wideband)
        centred = self._targets.embeddings(sample, wideband)
        # Most recordings have no label, and a few people made many. Those of the same voice share their turns.
        recordings_of_voice = torch.cat([(own @ centred.T > _SAME_VOICE).sum(1) for own in centred.split(batch)])
        self._shares = speech.length[self._rows].sqrt() / recordings_of_voice**0.7

    def make(self, batches: int, *, speeds: float, reshaped: float) -> Lesson:
        """New voices. The logarithms of their speeds lie within ``speeds`` of 0, and a share is ``reshaped``."""
        spread = 2 * (torch.arange(batches) + torch.rand(batches)) / batches - 1
        parts = [self._at_speed(speed, reshaped) for speed in (speeds * spread).exp().tolist()]
        return Lesson(*map(torch.cat, zip(*parts, strict=True)))

    def _at_speed(self, speed: float, reshaped: float) -> Lesson:
        rows = self._rows[torch.multinomial(self._shares, self._batch, replacement=True)]
        voices, wideband = new_voices(self._speech, rows, VOICE_SAMPLES, speed, reshaped), self._speech.wideband[rows]
        if speed < _SLOWEST_CODED:
            voices[1] = voices[0]
        fbank = whole_fbank(voices[0], wideband)
        taught = in_steps(self._teacher(fbank))
        targets = self._targets.embeddings(taught, wideband), self._targets.stages(taught, wideband)
        return Lesson(voices.half().transpose(0, 1), fbank.half(), wideband[:, None], *targets)

    def _survey(self) -> Taught:
        """What the teacher says of a part of each training stretch."""
        speech, parts = self._speech, []
        for rows in self._rows.split(self._batch):
            taught = in_steps(self._teacher(whole_fbank(speech.crops(rows, VOICE_SAMPLES)[0], speech.wideband[rows])))
            steps = torch.randperm(taught.stages.shape[1])[:_SURVEYED_STEPS]
            parts.append((taught.embeddings, taught.stages[:, steps]))
        return Taught(*map(torch.cat, zip(*parts, strict=True)))


def whole_fbank(sound: Tensor, wideband: Tensor) -> Tensor:
    """The filter bank of whole voices, as the teacher hears them."""
    return filter_bank(sound[:, : samples_of(VOICE_FRAMES)], ~wideband[:, None])
