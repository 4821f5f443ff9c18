"""What the benchmarks share. They read VOXFUSE_TEST_DATA, and cache their work in VOXFUSE_BENCH or ./.bench."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from voxfuse import Recognizer

DATA = Path(os.environ.get("VOXFUSE_TEST_DATA") or sys.exit("Set VOXFUSE_TEST_DATA to the test corpora.")).resolve()
WORK = Path(os.environ.get("VOXFUSE_BENCH", ".bench")).resolve()
MODEL = DATA / "models" / "campplus.onnx"
MODELS = {"with the model": MODEL, "built in": "none"}
VOXFUSE = [sys.executable, "-m", "voxfuse"]
PEERS = [os.environ.get("PEER_PYTHON", sys.executable), Path(__file__).with_name("peers.py")]
WORK.mkdir(exist_ok=True)


def table(header, rows):
    """Print Markdown, as the docs hold it."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def gallery_of(protocol, model):
    """The path of a gallery that holds a protocol's speakers."""
    path = WORK / f"{protocol}-{Path(model).stem}.db"
    with Recognizer(path, model=model) as voices:
        if failed := [
            done for done in voices.enroll_many(DATA / "protocols" / protocol / "enroll.csv") if done.message
        ]:
            sys.exit(failed[0].message)
    return path


def memory_of(process):
    """With its helper processes. Libraries that they share are counted for each."""
    try:
        return sum(own.memory_info().rss for own in (process, *process.children()))
    except psutil.NoSuchProcess:
        return 0


def measured(*commands):
    """Run commands side by side. Returns the wall seconds, and their peak memory together in MB."""
    began, peak = time.perf_counter(), 0
    running = [psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) for command in commands]
    while alive := [process for process in running if process.poll() is None]:
        peak = max(peak, sum(map(memory_of, alive)))
        time.sleep(0.02)
    if any(process.returncode for process in running):
        sys.exit(f"This failed: {commands}")
    return time.perf_counter() - began, peak / 1e6
