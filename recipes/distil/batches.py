"""What the student hears at each step. Each lesson has its own seed, so a run can resume at any lesson."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, repeat
from typing import NamedTuple

import torch
from torch import Tensor

from distil.conditions import Conditions
from distil.lessons import Lesson, Lessons
from distil.plan import Plan, between
from distil.sound import centred, cut, random_starts
from distil.student import STEP
from voxfuse.parallel.base import in_order

_FRAMES = (200, 120, 160, 72, 200, 120, 300, 120)  # that the student hears, step by step


class Batch(NamedTuple):
    """A part of some voices, with the targets for that part and for the whole, and those of the whole lesson."""

    fbank: Tensor
    wideband: Tensor
    stages: Tensor
    embeddings: Tensor
    all_embeddings: Tensor


def batches_from(first: int, lessons: Lessons, conditions: Conditions, plan: Plan) -> Iterator[Batch]:
    """Those of the lessons from ``first`` on. A thread keeps ahead, so that there is work while a lesson is made."""
    batches, thread = _of_lessons(first, lessons, conditions, plan), ThreadPoolExecutor(1)
    try:
        left = (plan.lessons - first) * plan.steps
        yield from in_order(partial(thread.submit, next), repeat(batches, left), 2 * plan.steps)
    finally:
        thread.shutdown(cancel_futures=True)


def batch_of(lesson: Lesson, rows: Tensor, frames: int, conditions: Conditions, degraded: float) -> Batch:
    """So many frames of these voices, of which the first share is ``degraded``."""
    stages, some = lesson.stages[rows], rows[: round(degraded * len(rows))]
    starts = random_starts(stages, frames // STEP)
    fbank = centred(cut(lesson.fbank[rows], STEP * starts, frames).float())
    fbank[: len(some)] = conditions.heard(lesson.sound[some], lesson.wideband[some], STEP * starts[: len(some)], frames)
    stages = cut(stages, starts, frames // STEP)
    return Batch(fbank, lesson.wideband[rows], stages, lesson.embeddings[rows], lesson.embeddings)


def _of_lessons(first: int, lessons: Lessons, conditions: Conditions, plan: Plan) -> Iterator[Batch]:
    for number in range(first, plan.lessons):
        torch.manual_seed(plan.seed * 1_000_000 + number + 1)
        lesson = lessons.make(plan.batches, speeds=plan.speeds, reshaped=plan.reshaped)
        orders = [torch.randperm(len(lesson.sound), device=lesson.sound.device) for _ in range(plan.hearings)]
        for rows, frames in zip(torch.cat(orders).split(plan.batch), cycle(_FRAMES)):
            yield batch_of(lesson, rows, frames, conditions, between(plan.degraded, number / plan.lessons))
