"""The training loop. A run that resumes gives what an unbroken one would."""

from collections.abc import Iterable, Iterator
from itertools import islice

import torch
from torch import Tensor, nn

from distil.batches import Batch, batches_from
from distil.conditions import Conditions
from distil.lessons import Lessons
from distil.loss import Loss
from distil.plan import Plan
from distil.student import Student


class Learner:
    """A student that starts from random weights, with all that its training must remember."""

    def __init__(self, plan: Plan, device: torch.device) -> None:
        torch.manual_seed(plan.seed)
        self.plan, self.lessons_done = plan, 0
        self.student = Student(plan.shape).to(device, memory_format=torch.channels_last)
        self._loss = Loss(plan).to(device)
        self._modules = nn.ModuleList([self.student, self._loss])
        matrices, others = [], []
        for own in self._modules.parameters():
            (matrices if own.ndim == 2 and len(own) > plan.shape.heads else others).append(own)
        self._optimisers = [
            torch.optim.Muon(
                matrices, weight_decay=plan.decay, momentum=0.9, ns_steps=4, adjust_lr_fn="match_rms_adamw"
            ),
            torch.optim.AdamW(others, betas=(0.9, 0.98), fused=True),
        ]

    def state_dict(self) -> dict:
        optimisers = [own.state_dict() for own in self._optimisers]
        return {"lessons_done": self.lessons_done, "weights": self._modules.state_dict(), "optimisers": optimisers}

    def load_state_dict(self, state: dict) -> None:
        self.lessons_done = state["lessons_done"]
        self._modules.load_state_dict(state["weights"])
        for optimiser, own in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(own)

    def train(self, lessons: Lessons, conditions: Conditions) -> Iterator[list[float]]:
        """Take the lessons that are left, and yield what ``take`` returns for each."""
        batches = batches_from(self.lessons_done, lessons, conditions, self.plan)
        while self.lessons_done < self.plan.lessons:
            yield self.take(islice(batches, self.plan.steps))

    def take(self, batches: Iterable[Batch]) -> list[float]:
        """Learn from the batches of one lesson, and return the means of what ``Loss`` gives."""
        losses = []
        self.student.train()
        for step, batch in enumerate(batches):
            progress = (self.lessons_done + (step + 0.5) / self.plan.steps) / self.plan.lessons
            with torch.autocast(batch.fbank.device.type, torch.bfloat16):
                layers = self.student.layers(batch.fbank)
                terms = self._loss(layers, self.student.pool(layers[-1]), batch, progress)
            self._descend(terms[0], self.plan.rate_at(progress))
            losses.append(terms.detach())
        self.lessons_done += 1
        return torch.stack(losses).mean(0).tolist()

    def _descend(self, loss: Tensor, rate: float) -> None:
        loss.backward()
        nn.utils.clip_grad_norm_(self._modules.parameters(), 1.0)
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
