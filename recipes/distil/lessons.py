"""Voices that the teacher has labelled. The student hears each a few times, in other conditions, and never again."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from distil.sound import centred_logarithms, mel_powers, samples_of
from distil.speech import Speech
from distil.teacher import SEGMENT_FRAMES, Teacher
from distil.voices import new_voices

_LENGTH = 64_512  # of a voice: at least two of the teacher's segments, and quick for the FFT
_SAME_VOICE = 0.6  # the cosine above which the teacher's embeddings count as one person's
_SLOWEST_CODED = 0.87  # below this speed, a coded copy has lost part of the telephone band


@dataclass(frozen=True, eq=False)
class Lesson:
    """Voices of shape (2, voices, samples), whether each is wideband (voices, 1), and its target (voices, 192)."""

    voices: Tensor
    wideband: Tensor
    targets: Tensor


class Lessons:
    """Makes lessons from the training speech, in batches of ``batch`` voices."""

    def __init__(self, speech: Speech, teacher: Teacher, batch: int) -> None:
        self._speech, self._teacher, self._batch, self._rows = speech, teacher, batch, speech.rows("train")
        embeddings, wideband = self.embeddings_of(self._rows), speech.wideband[self._rows]
        self._centres = torch.stack(
            [embeddings[wideband == own].sum(0) / (wideband == own).sum().clamp(min=1) for own in (False, True)]
        )
        centred = self.centred(embeddings, wideband)
        # Most recordings have no label, and a few people made many. Those of the same voice share their turns.
        recordings_of_voice = torch.cat([(own @ centred.T > _SAME_VOICE).sum(1) for own in centred.split(batch)])
        self._shares = speech.length[self._rows].sqrt() / recordings_of_voice**0.7

    def make(self, batches: int, *, speeds: float, reshaped: float) -> Lesson:
        """New voices. The logarithms of their speeds lie within ``speeds`` of 0, and a share is ``reshaped``."""
        parts = []
        for speed in (speeds * (2 * (torch.arange(batches) + torch.rand(batches)) / batches - 1)).exp().tolist():
            rows = self._rows[torch.multinomial(self._shares, self._batch, replacement=True)]
            voices, wideband = new_voices(self._speech, rows, _LENGTH, speed, reshaped), self._speech.wideband[rows]
            if speed < _SLOWEST_CODED:
                voices[1] = voices[0]
            parts.append(
                (voices.half(), wideband[:, None], self.centred(self._embedded(voices[0], wideband), wideband))
            )
        voices, wideband, targets = zip(*parts, strict=True)
        return Lesson(torch.cat(voices, 1), torch.cat(wideband), torch.cat(targets))

    def embeddings_of(self, rows: Tensor) -> Tensor:
        """The teacher's embeddings of a part of each of these stretches."""
        speech = self._speech
        return torch.cat(
            [self._embedded(speech.crops(own, _LENGTH)[0], speech.wideband[own]) for own in rows.split(self._batch)]
        )

    def centred(self, embeddings: Tensor, wideband: Tensor) -> Tensor:
        """Without what all the voices of that band have in common."""
        return functional.normalize(embeddings - self._centres[wideband.long()])

    def _embedded(self, sound: Tensor, wideband: Tensor) -> Tensor:
        powers = mel_powers(sound[:, : samples_of(2 * SEGMENT_FRAMES)], ~wideband[:, None])
        return self._teacher(centred_logarithms(powers))
