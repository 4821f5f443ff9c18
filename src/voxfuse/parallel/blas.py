"""Hold BLAS to one thread while jobs run, so that nothing fights for cores."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

_lock = threading.RLock()  # a generator that is collected may leave its block in the middle of another's entry
_limit, _holders = ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so of blocks that overlap the first sets it and the last lifts it."""
    global _holders
    with _lock:
        _holders += 1
        if _holders == 1:
            _limit.enter_context(threadpool_limits(1))
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _limit.close()
