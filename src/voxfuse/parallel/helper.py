"""A process that applies one function to the items that it is sent.

Each has pipes of its own, so either side sees at once that the other has died. The pools of the standard
library share theirs, and wait for ever on a worker that is killed as it starts or as it answers.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any, cast

from threadpoolctl import threadpool_limits

from voxfuse.errors import UsageError

_START = "import sys; sys.path[:] = sys.argv[1:]; from voxfuse.parallel.helper import serve; serve()"


class Helper:
    """It has a session of its own, so Ctrl-C reaches only the parent, which then closes it."""

    def __init__(self, pickled_function: bytes) -> None:
        command, pipe = [sys.executable, "-c", _START, *map(str, sys.path)], subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
        self._items, self._answers = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        self._writer, self._reader = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._submitted = self._received = 0  # each is counted by one thread
        self._writer.submit(_send, self._items, pickled_function)

    @property
    def backlog(self) -> int:
        return self._submitted - self._received

    def submit(self, item: Any) -> Future[Any]:
        self._writer.submit(_send, self._items, pickle.dumps(item))
        self._submitted += 1
        return self._reader.submit(self._receive)

    def close(self) -> None:
        self._process.kill()
        self._writer.shutdown()
        self._reader.shutdown()
        with suppress(OSError), self._process:  # closes the pipes, though one may hold bytes that were never read
            self._process.wait()

    def _receive(self) -> Any:
        try:
            output, error = pickle.load(self._answers)
        except (EOFError, pickle.UnpicklingError) as cause:
            raise UsageError("A helper process died, perhaps for lack of memory. Try fewer --jobs.") from cause
        self._received += 1
        if error:
            raise error
        return output


def _send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(message)
    pipe.flush()


def serve() -> None:
    """Answer until the parent goes. The work gets other standard streams, so that it cannot disturb the pipes."""
    items, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for stream in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    with suppress(EOFError, pickle.UnpicklingError, BrokenPipeError, KeyboardInterrupt):
        function = pickle.load(items)
        threadpool_limits(1)
        while True:
            _send(answers, pickle.dumps(_outcome(function, pickle.load(items))))
    os._exit(0)


def _outcome(function: Callable[[Any], Any], item: Any) -> tuple[Any, Exception | None]:
    try:
        return function(item), None
    except Exception as error:
        return None, error
