"""Work on threads of this process."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from voxfuse.parallel.base import Item, Output, in_order
from voxfuse.parallel.blas import one_blas_thread
from voxfuse.parallel.cores import usable_cores


@dataclass(frozen=True)
class Local:
    """One thread per job. BLAS is held to one thread meanwhile, so that nothing fights for cores.

    Parameters
    ----------
    jobs : int, optional
        How many items are worked on at once. By default, one for each usable core.

    Examples
    --------
    >>> list(Local(2).map(abs, [-1, 2, -3]))
    [1, 2, 3]
    """

    jobs: int | None = None

    def map(self, function: Callable[[Item], Output], items: Iterable[Item]) -> Iterator[Output]:
        """Yield ``function(item)`` in the order of the items."""
        jobs = self.jobs or usable_cores()
        if jobs == 1:
            yield from map(function, items)
            return
        with one_blas_thread(), ThreadPoolExecutor(jobs) as pool:
            yield from in_order(lambda item: pool.submit(function, item), items, 4 * jobs)
