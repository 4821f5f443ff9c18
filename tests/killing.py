"""Run voxfuse in another process, and kill that at a chosen moment."""

import subprocess
import sys

KILLED_AT = """
import signal, sqlite3
from voxfuse.gallery import database
connect, seen = sqlite3.connect, []
def trace(statement):
    seen.extend([1] * statement.lstrip().startswith(sys.argv[1]))
    if len(seen) == int(sys.argv[2]):
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
def traced(*args, **options):
    connection = connect(*args, **options)
    connection.execute("PRAGMA cache_size = 1")  # so that half-done work reaches the file
    connection.set_trace_callback(trace)
    return connection
sqlite3.connect = traced
"""


def python(code, *arguments):
    command = [sys.executable, "-c", f"import os, sys\nfrom voxfuse import Recognizer\n{code}", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def killed_at(statement, code, *arguments, nth=1):
    """Run code until just before its nth SQL statement that begins so. Its arguments are ``sys.argv[3:]``."""
    process = python(KILLED_AT + code, statement, nth, *arguments)
    assert (process.communicate()[1], process.returncode != 0) == ("", True)
