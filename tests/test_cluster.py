"""A real scheduler and two worker processes on loopback."""

import json
import subprocess
import sys
import time

import numpy as np
import pytest
from distributed import Client
from support import clip, write_list

from voxfuse import Recognizer
from voxfuse.errors import UsageError
from voxfuse.models.gmm import train_gmm
from voxfuse.parallel import open_executor

CLIPS = [clip(f"{language}-{n}") for n in range(1, 7) for language in ("en", "fr", "it")]


@pytest.fixture
def cluster(tmp_path):
    def dask(*arguments):
        quiet = [
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            "--scheduler-file",
            file,
        ]
        return subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *quiet], stderr=subprocess.DEVNULL, cwd=tmp_path
        )

    file = tmp_path / "scheduler.json"
    processes = [dask("scheduler", "--port", "0"), *(dask("worker", "--nthreads", "1", "--no-nanny") for _ in range(2))]
    try:
        while not file.exists() and processes[0].poll() is None:
            time.sleep(0.1)
        with Client(scheduler_file=file) as client:
            client.wait_for_workers(2, timeout=120)
        yield json.loads(file.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_results_equal_the_local_ones_though_a_worker_is_killed(cluster, voxfuse, tmp_path, rng):
    address, workers = cluster
    listed = write_list(tmp_path / "list.csv", "path,speaker", [(path, path.stem[:2]) for path in CLIPS[:6]])
    voxfuse("enroll", "--from", listed, "--scheduler", address)
    frames, probes = [rng.standard_normal((500, 3)) for _ in range(4)], [*CLIPS, clip("missing")] * 3
    with Recognizer(":memory:") as local, open_executor(scheduler=address) as executor:
        list(local.enroll_many(listed))
        np.testing.assert_array_equal(
            train_gmm(frames, 4, iterations=2, executor=executor).means, train_gmm(frames, 4, iterations=2).means
        )
        with Recognizer(executor=executor) as remote:
            results = []
            for result in remote.identify_many(probes):
                results.append(result)
                if len(results) == len(probes) // 2:
                    workers[0].kill()
        assert results == list(local.identify_many(probes))


def test_an_address_that_is_no_scheduler():
    with pytest.raises(UsageError, match="Check the address"), open_executor(scheduler="nonsense://x"):
        pass
