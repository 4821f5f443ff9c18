"""The training loop. Each lesson has its own seed, so a run that resumes gives what an unbroken one would."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import cycle, islice
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from distil.conditions import Conditions
from distil.lessons import Lesson, Lessons
from distil.student import Shape, Student
from distil.teacher import SIZE

_FRAMES = (200, 120, 160, 72, 200, 120, 300, 120)  # that the student hears, step by step
_BATCHES_AHEAD = 128  # so that the student has work while a lesson is made


@dataclass(frozen=True)
class Plan:
    """How the student is trained.

    Parameters
    ----------
    lessons, batches, batch : int
        There are so many lessons, each of so many batches of so many new voices.
    hearings : int
        How often the student hears each voice.
    speeds, reshaped : float
        How far new voices are from the real ones: see ``Lessons.make``.
    contrast, temperature : float
        The weight of telling a lesson's voices apart as the teacher does, and how sharply that is judged.
    rate, decay : float
        The highest learning rate, and the decay of the weights.
    """

    lessons: int = 72
    batches: int = 16
    batch: int = 128
    hearings: int = 4
    speeds: float = 0.22
    reshaped: float = 0.6
    contrast: float = 0.1
    temperature: float = 0.06
    rate: float = 3e-3
    decay: float = 0.05
    seed: int = 0
    shape: Shape = Shape()

    @property
    def steps(self) -> int:
        """In a lesson."""
        return self.batches * self.hearings


class Batch(NamedTuple):
    """What the student hears of some voices, and their targets beside those of the whole lesson."""

    fbank: Tensor
    wideband: Tensor
    targets: Tensor
    all_targets: Tensor


def batches_of(lesson: Lesson, conditions: Conditions, plan: Plan) -> Iterator[Batch]:
    order = torch.cat([torch.randperm(len(lesson.targets), device=lesson.targets.device) for _ in range(plan.hearings)])
    for rows, frames in zip(order.split(plan.batch), cycle(_FRAMES)):
        fbank = conditions.heard(lesson.voices[:, rows], lesson.wideband[rows], frames)
        yield Batch(fbank, lesson.wideband[rows], lesson.targets[rows], lesson.targets)


def _ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """The same batches, made on a thread of their own."""
    thread = ThreadPoolExecutor(1)
    try:
        waiting = deque(thread.submit(next, batches, None) for _ in range(_BATCHES_AHEAD))
        while batch := waiting.popleft().result():
            waiting.append(thread.submit(next, batches, None))
            yield batch
    finally:
        thread.shutdown(cancel_futures=True)


class Learner:
    """A student that starts from random weights, with all that its training must remember."""

    def __init__(self, plan: Plan, device: torch.device) -> None:
        torch.manual_seed(plan.seed)
        self.plan, self.lessons_done = plan, 0
        self.student = Student(plan.shape).to(device, memory_format=torch.channels_last)
        # The teacher places real calls apart from wideband voices. This takes up the difference, and is not exported.
        self._to_narrowband = nn.Linear(SIZE, SIZE, bias=False, device=device)
        nn.init.eye_(self._to_narrowband.weight)
        self._modules = nn.ModuleList([self.student, self._to_narrowband])
        matrices = {own for own in self.student.parameters() if own.ndim == 2 and min(own.shape) > SIZE}
        self._optimisers = [
            torch.optim.Muon(
                [own for own in self.student.parameters() if own in matrices],
                weight_decay=plan.decay,
                adjust_lr_fn="match_rms_adamw",
            ),
            torch.optim.AdamW(
                [own for own in self._modules.parameters() if own not in matrices], betas=(0.9, 0.98), fused=True
            ),
        ]

    def state_dict(self) -> dict:
        optimisers = [own.state_dict() for own in self._optimisers]
        return {"lessons_done": self.lessons_done, "weights": self._modules.state_dict(), "optimisers": optimisers}

    def load_state_dict(self, state: dict) -> None:
        self.lessons_done = state["lessons_done"]
        self._modules.load_state_dict(state["weights"])
        for optimiser, own in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(own)

    def train(self, lessons: Lessons, conditions: Conditions) -> Iterator[float]:
        """Take the lessons that are left, and yield the mean loss of each. Another thread prepares the batches."""
        batches = _ahead(self._batches(lessons, conditions, self.lessons_done))
        while self.lessons_done < self.plan.lessons:
            yield self.take(islice(batches, self.plan.steps))

    def take(self, batches: Iterable[Batch]) -> float:
        """Learn from the batches of one lesson, and return the mean loss."""
        losses = []
        self.student.train()
        for step, batch in enumerate(batches):
            with torch.autocast(batch.fbank.device.type, torch.bfloat16):
                embeddings = self.student(batch.fbank)
            loss = self._loss(embeddings.float(), batch)
            self._descend(loss, (self.lessons_done + (step + 0.5) / self.plan.steps) / self.plan.lessons)
            losses.append(loss.detach())
        self.lessons_done += 1
        return torch.stack(losses).mean().item()

    def _batches(self, lessons: Lessons, conditions: Conditions, first: int) -> Iterator[Batch]:
        plan = self.plan
        for number in range(first, plan.lessons):
            torch.manual_seed(plan.seed * 1_000_000 + number + 1)
            yield from batches_of(
                lessons.make(plan.batches, speeds=plan.speeds, reshaped=plan.reshaped), conditions, plan
            )

    def _loss(self, embeddings: Tensor, batch: Batch) -> Tensor:
        own = functional.normalize(torch.where(batch.wideband, embeddings, self._to_narrowband(embeddings)))
        sharpened = batch.all_targets.T / self.plan.temperature
        contrast = functional.cross_entropy(own @ sharpened, (batch.targets @ sharpened).softmax(1))
        return 1 - (own * batch.targets).sum(1).mean() + self.plan.contrast * contrast

    def _descend(self, loss: Tensor, progress: float) -> None:
        """The rate rises for the first 3% of the training, and then falls in a straight line."""
        loss.backward()
        nn.utils.clip_grad_norm_(self._modules.parameters(), 1.0)
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = self.plan.rate * min(progress / 0.03, 1 - progress)
            optimiser.step()
            optimiser.zero_grad()
