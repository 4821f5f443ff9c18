"""What the benchmarks share. They read VOXFUSE_TEST_DATA, and cache their work in VOXFUSE_BENCH or ./.bench."""

import os
import subprocess
import sys
import threading
import time
import wave
from pathlib import Path

import numpy as np
import psutil

from voxfuse import Recognizer
from voxfuse.audio import RATE
from voxfuse.corpus.rttm import read_rttm
from voxfuse.files import written_whole
from voxfuse.frontend import read

DATA = Path(os.environ.get("VOXFUSE_TEST_DATA") or sys.exit("Set VOXFUSE_TEST_DATA to the test corpora.")).resolve()
WORK = Path(os.environ.get("VOXFUSE_BENCH", ".bench")).resolve()
MODEL = DATA / "models" / "campplus.onnx"
MODELS = {"with the model": MODEL, "built in": "none"}
VOXFUSE = [sys.executable, "-m", "voxfuse"]
PEERS = [os.environ.get("PEER_PYTHON", sys.executable), Path(__file__).with_name("peers.py")]
WORK.mkdir(exist_ok=True)
_GLANCE_SECONDS = 0.2  # between looks at memory, which take CPU time from what is measured

# Commands start from compiled bytecode, as after pip's install, even where this environment keeps none.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.setdefault("PYTHONPYCACHEPREFIX", os.fspath(WORK / "bytecode"))


def table(header, rows):
    """Print Markdown, as the docs hold it."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def labelled(rttm):
    """The start, the end and the speaker of each turn in an RTTM file."""
    return [(turn.start, turn.end, turn.speaker) for turns in read_rttm(rttm).values() for turn in turns]


def gallery_of(protocol, model):
    """The path of a gallery that holds a protocol's speakers."""
    path = WORK / f"{protocol}-{Path(model).stem}.db"
    with Recognizer(path, model=model) as voices:
        if failed := [
            done for done in voices.enroll_many(DATA / "protocols" / protocol / "enroll.csv") if done.message
        ]:
            sys.exit(failed[0].message)
    return path


def memory_of(pid):
    """With its helper processes. Libraries that they share are counted for each."""
    try:
        process = psutil.Process(pid)
        return sum(own.memory_info().rss for own in (process, *process.children()))
    except psutil.NoSuchProcess:
        return 0


def measured(*commands):
    """Run commands side by side. Returns the wall seconds, and their peak memory together in MB."""
    began, readings, ended = time.perf_counter(), [0], threading.Event()
    running = [subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) for command in commands]

    def watch():
        while not ended.wait(_GLANCE_SECONDS):
            readings.append(sum(memory_of(process.pid) for process in running))

    threading.Thread(target=watch, daemon=True).start()
    statuses = [process.wait() for process in running]
    ended.set()
    if any(statuses):
        sys.exit(f"This failed: {commands}")
    return time.perf_counter() - began, max(readings) / 1e6


def joined(clips):
    """Recordings end to end, as samples at 16 kHz."""
    return np.concatenate([read(clip).resampled(RATE).samples for clip in clips])


def write_wav(path, samples):
    """Save samples at 16 kHz as a 16-bit file, and return its path."""
    with written_whole(path) as draft, wave.open(os.fspath(draft), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2"))
    return path
