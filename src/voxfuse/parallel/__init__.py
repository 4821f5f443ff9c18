"""The one seam through which bulk work runs: on this machine's cores, or on a Dask cluster."""

import os
import pickle
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from threadpoolctl import threadpool_limits

from voxfuse.errors import UsageError

Item = TypeVar("Item")
Output = TypeVar("Output")

Progress = Callable[[str, int, int], None]
"""Told of long work as it goes: what is being done, the steps done, and the steps in all."""

_ITEMS_PER_PROCESS = 24  # about as many as one core gets through while a helper process starts
_BACKLOG = 4  # items that wait for each helper


class Executor(Protocol):
    def map(self, function: Callable[[Item], Output], items: Iterable[Item]) -> Iterator[Output]:
        """Yield ``function(item)`` in the order of the items, reading only a few of them ahead.

        The function and the items must be picklable, and must not touch a gallery: they may run on
        another machine.
        """


def usable_cores() -> int:
    """The cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _in_order(submit: Callable[[Any], Any], items: Iterable[Any], ahead: int) -> Iterator[Any]:
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@dataclass(frozen=True)
class Local:
    """One thread per job. BLAS is held to one thread meanwhile, so that nothing fights for cores."""

    jobs: int | None = None

    def map(self, function: Callable[[Item], Output], items: Iterable[Item]) -> Iterator[Output]:
        jobs = self.jobs or usable_cores()
        if jobs == 1:
            yield from map(function, items)
            return
        with threadpool_limits(1), ThreadPoolExecutor(jobs) as pool:
            yield from _in_order(lambda item: pool.submit(function, item), items, 4 * jobs)


@dataclass(frozen=True)
class Processes:
    """This process, and a helper process for each further job, since threads take turns at running Python.

    Short lists and streams stay on threads.
    """

    jobs: int | None = None

    def map(self, function: Callable[[Item], Output], items: Iterable[Item]) -> Iterator[Output]:
        jobs = self.jobs or usable_cores()
        if jobs == 1 or not isinstance(items, Sized) or len(items) < _ITEMS_PER_PROCESS * jobs:
            yield from Local(jobs).map(function, items)
            return
        from voxfuse.parallel.helper import Helper

        def submit(item: Item) -> Future[Output]:
            helper = min(helpers, key=lambda helper: helper.backlog)
            return helper.submit(item) if helper.backlog < _BACKLOG else _done_here(function, item)

        pickled = pickle.dumps(function)
        with ExitStack() as stack, threadpool_limits(1):
            helpers = [stack.enter_context(closing(Helper(pickled))) for _ in range(jobs - 1)]
            yield from _in_order(submit, items, _ITEMS_PER_PROCESS * jobs)


def _done_here(function: Callable[[Item], Output], item: Item) -> Future[Output]:
    future: Future[Output] = Future()
    try:
        future.set_result(function(item))
    except Exception as error:  # it is raised in its turn, after the results before it
        future.set_exception(error)
    return future


@dataclass(frozen=True)
class Cluster:
    """Dask Distributed. The scheduler runs a job again if its worker dies."""

    client: Any

    def map(self, function: Callable[[Item], Output], items: Iterable[Item]) -> Iterator[Output]:
        # The function may carry megabytes of trained weights. As a task of its own it travels once to
        # each worker and, unlike scattered data, it is made again when a worker dies.
        shared = self.client.submit(pickle.loads, pickle.dumps(function), pure=False)
        ahead = 8 * max(2, sum(self.client.nthreads().values()))
        yield from _in_order(
            lambda item: self.client.submit(_call, shared, pickle.dumps(item), pure=False), items, ahead
        )


def _call(function: Callable[[Any], Any], pickled_item: bytes) -> Any:
    return function(pickle.loads(pickled_item))  # Dask would take bare items apart, looking for tasks


def tracked(items: Iterable[Item], task: str, total: int, progress: Progress | None) -> Iterator[Item]:
    """Pass the items through, telling ``progress`` of each."""
    for done, item in enumerate(items, 1):
        if progress:
            progress(task, done, total)
        yield item


@contextmanager
def open_executor(
    *, jobs: int | None = None, scheduler: str | None = None, processes: bool = False
) -> Iterator[Executor]:
    """Local threads or ``processes``, or the Dask cluster at ``scheduler``."""
    if jobs is not None and jobs < 1:
        raise UsageError("The number of jobs must be 1 or more.")
    if scheduler is None:
        yield Processes(jobs) if processes else Local(jobs)
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise UsageError("A cluster needs Dask. Install voxfuse with its 'cluster' extra.") from error
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"No Dask scheduler answers at {scheduler}. Check the address.") from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            client.wait_for_workers(1, timeout=30)
        except TimeoutError as error:
            raise UsageError(f"The cluster has no workers. Start one with: dask worker {scheduler}") from error
        yield Cluster(client)
