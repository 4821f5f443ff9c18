"""Where work runs, and who hears of it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from voxfuse.parallel import Executor, Progress, tracked
from voxfuse.parallel.base import Item, Output


@dataclass(frozen=True)
class Runner:
    """A ``Recognizer``'s arguments of these names."""

    executor: Executor
    progress: Progress | None
    notify: Callable[[str], None]

    def map(self, task: str, function: Callable[[Item], Output], items: Sequence[Item]) -> Iterator[Output]:
        """Yield ``function(item)`` in order, each as a step of ``task``."""
        return tracked(self.executor.map(function, items), task, len(items), self.progress)
