"""Work on helper processes, since threads take turns at running Python."""

import os
import pickle
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, Self

from voxfuse.parallel.backlog import Backlog, Task
from voxfuse.parallel.base import Item, Output, in_order
from voxfuse.parallel.blas import one_blas_thread
from voxfuse.parallel.cores import usable_cores
from voxfuse.parallel.helper import Helper, HelperDiedError, Outcome, outcome_of

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_GLANCE_SECONDS = 0.05  # between looks at whether a helper is wanted, and free


class Processes:
    """Threads at first, of which all but one hand over to helper processes once the work proves long.

    So short work pays for no helper, and none is ever waited for. Helpers stay for later calls of ``map`` until
    ``close``, the end of a ``with`` block or the end of this process. Each takes about 150 MB.

    Parameters
    ----------
    jobs : int, optional
        How many items are worked on at once. By default, one for each usable core.

    Examples
    --------
    >>> with Processes(2) as executor:
    ...     list(executor.map(abs, [-1, 2, -3]))
    [1, 2, 3]
    """

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs = jobs or usable_cores()
        self._posts = [_Post() for _ in range(self.jobs - 1)]
        weakref.finalize(self, _dismiss, self._posts)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the helpers."""
        _dismiss(self._posts)

    def start(self, *modules: str) -> None:
        """Start the helpers now, for work that is known to be long. They import the modules meanwhile."""
        for post in self._posts:
            threading.Thread(target=post.warm_up, args=[modules], daemon=True).start()

    def map(self, function: Callable[[Item], Output], items: Iterable[Item]) -> Iterator[Output]:
        """Yield ``function(item)`` in the order of the items. What cannot be pickled stays on threads."""
        total = len(items) if isinstance(items, Sized) else None
        if self.jobs == 1 or total in (0, 1):
            yield from map(function, items)
            return
        backlog, pickled = Backlog(total, self.jobs), cache(lambda: pickle.dumps(function))
        with one_blas_thread(), ThreadPoolExecutor(self.jobs) as threads, closing(backlog):
            threads.submit(_work_here, function, backlog, threading.Event())
            for post in self._posts:
                relieved = threading.Event()
                threads.submit(_work_here, function, backlog, relieved)
                threading.Thread(target=post.relieve, args=[function, pickled, backlog, relieved], daemon=True).start()
            items_ahead = 4 if total is None else 16  # for each job. A stream's items may be large.
            yield from in_order(backlog.put, items, items_ahead * self.jobs)


def _work_here(function: Callable[[Any], Any], backlog: Backlog, relieved: threading.Event) -> None:
    while not relieved.is_set() and (tasks := backlog.take()):
        _run_here(function, tasks)


def _run_here(function: Callable[[Any], Any], tasks: Sequence[Task]) -> None:
    for task in tasks:
        try:
            task.future.set_result(function(task.item))
        except BaseException as error:  # whatever it is, the caller must hear of it
            task.future.set_exception(error)


class _Post:
    """The place of one helper, which serves one ``map`` at a time and is hired when it is first wanted."""

    def __init__(self) -> None:
        self._helper: Helper | None = None
        self._busy, self._hiring = threading.Lock(), threading.Lock()

    def warm_up(self, modules: Sequence[str]) -> None:
        with self._busy, suppress(Exception):  # it is only a head start
            self._hired().call(_import_all, modules)

    def relieve(
        self, function: Callable[[Any], Any], pickled: Callable[[], bytes], backlog: Backlog, relieved: threading.Event
    ) -> None:
        """Take over from a thread when the helper has loaded the function. If it cannot, the thread goes on."""
        while not ((self._helper or backlog.is_long()) and self._busy.acquire(blocking=False)):
            if backlog.closed.wait(_GLANCE_SECONDS):
                return
        try:
            helper = self._hired()
            helper.call(_load, pickled(), Path.cwd())
        except Exception:  # pickling fails in many ways
            return
        else:
            relieved.set()
            while tasks := backlog.take(batch=True):
                _run_there(helper, function, tasks)
        finally:
            self._busy.release()

    def dismiss(self) -> None:
        with self._hiring:
            helper, self._helper = self._helper, None
        if helper:
            helper.close()

    def _hired(self) -> Helper:
        with self._hiring:
            if not (self._helper and self._helper.is_alive):
                self._helper = Helper(_ONE_THREAD)
            return self._helper


def _dismiss(posts: Sequence[_Post]) -> None:
    for post in posts:
        post.dismiss()


def _run_there(helper: Helper, function: Callable[[Any], Any], tasks: Sequence[Task]) -> None:
    try:
        outcomes = helper.call(_apply, [task.item for task in tasks])
    except HelperDiedError as error:  # what killed the helper is not tried here, where it would kill everything
        outcomes = [(None, error)] * len(tasks)
    except Exception:  # an item or a result that cannot be pickled
        return _run_here(function, tasks)
    for task, outcome in zip(tasks, outcomes, strict=True):
        task.settle(outcome)


# What follows runs in the helper.

_function: Callable[[Any], Any]


def _import_all(modules: Sequence[str]) -> None:
    for module in modules:
        import_module(module)


def _load(pickled: bytes, working_folder: Path) -> None:
    global _function
    os.chdir(working_folder)
    _function = _unpickled(pickled)


@lru_cache(maxsize=1)
def _unpickled(pickled: bytes) -> Any:
    """Calls of ``map`` often follow each other with one function, whose weights are then set up once."""
    return pickle.loads(pickled)


def _apply(items: Sequence[Any]) -> list[Outcome]:
    return [outcome_of(_function, item) for item in items]
