import math
import os
import pickle
import subprocess
import sys
import threading
import time
from contextlib import closing
from functools import partial
from itertools import count, islice
from pathlib import Path

import psutil
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from voxfuse.demo import FOLDER
from voxfuse.errors import UsageError
from voxfuse.parallel import Local, Processes, cores, usable_cores
from voxfuse.parallel.helper import Helper

CLIPS = [FOLDER / f"{language}-{n}.opus" for n in range(1, 7) for language in ("en", "fr", "it")] * 3
PARENT = os.getpid()


class Slow:
    """Work that is slow in the process that made it and so cannot end before a helper has joined in."""

    def __init__(self, function=abs, seconds=0.02):
        self.function, self.seconds, self.parent = function, seconds, os.getpid()

    def __call__(self, item):
        here = os.getpid() == self.parent
        time.sleep(self.seconds * here)
        return self.function(item), None if here else os.getpid()


def first_from_a_helper(results):
    return next(result for result in islice(results, 6000) if result[1])


def die_unless(parent, _):
    if os.getpid() != parent:
        os._exit(1)


def fail_on(bad, number):
    return 1 // (number - bad) and number


def halve_the_answer():
    def dump_half(message, pipe):
        pipe.write(pickle.dumps(message)[: len(message) // 2])
        pipe.flush()
        os._exit(1)

    pickle.dump = dump_half
    return bytes(10**6)


@pytest.fixture(scope="module")
def helped():
    """An executor whose helper is running."""
    with Processes(2) as executor:
        first_from_a_helper(executor.map(Slow(), count()))
        yield executor


def test_a_stream_gets_a_helper_which_later_maps_reuse(helped):
    helpers = {first_from_a_helper(helped.map(Slow(function), count()))[1] for function in (abs, str, float)}
    assert len(helpers) == 1


def test_a_few_heavy_items_get_a_helper():
    with Processes(2) as executor:
        assert first_from_a_helper(executor.map(Slow(seconds=1.5), range(40)))


def test_short_work_starts_no_helper():
    before = psutil.Process().children()
    with Processes(4) as executor:
        assert list(executor.map(abs, [-1, 2, -3])) == [1, 2, 3]
        assert psutil.Process().children() == before


def test_results_keep_their_order_and_an_error_comes_in_its_turn(helped):
    found = []
    with pytest.raises(ZeroDivisionError):
        found.extend(helped.map(Slow(partial(fail_on, 300)), range(400)))
    assert [value for value, _ in found] == list(range(300))
    assert len({helper for _, helper in found}) == 2


@pytest.mark.parametrize("kind", [Local, Processes])
def test_a_stream_is_read_only_a_little_ahead(kind):
    source = count()
    assert list(islice(kind(2).map(abs, source), 5)) == [0, 1, 2, 3, 4]
    assert next(source) < 20


def test_what_cannot_be_pickled_stays_on_threads(helped):
    assert [value for value, _ in helped.map(Slow(lambda n: -n), range(20))] == [-n for n in range(20)]
    assert list(helped.map(Slow(bool), [threading.Lock()] * 20)) == [(True, None)] * 20


def test_a_helper_follows_the_working_folder(helped, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert first_from_a_helper(helped.map(Slow(Path.absolute), (Path("a") for _ in count())))[0] == tmp_path / "a"


def test_a_helper_that_dies_is_a_clear_error_and_is_replaced():
    with Processes(2) as executor:
        with pytest.raises(UsageError, match="fewer jobs") as raised:
            first_from_a_helper(executor.map(Slow(partial(die_unless, PARENT)), count()))
        assert raised.value.code == "worker_died"
        _, helper = first_from_a_helper(executor.map(Slow(), count()))
    assert not psutil.pid_exists(helper)


@pytest.mark.parametrize("answering", [False, True])
def test_a_helper_that_is_killed_as_it_starts_or_answers_is_a_clear_error(answering):
    with closing(Helper({})) as helper:
        if not answering:
            helper._process.kill()
        with pytest.raises(UsageError, match="fewer jobs"):
            helper.call(halve_the_answer) if answering else helper.call(len, bytes(10**7))


def test_helpers_import_nothing_from_the_working_folder(tmp_path, monkeypatch):
    for name in ("signal", "pickle", "voxfuse"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path])
    with closing(Helper({})) as helper:
        assert helper.call(abs, -3) == 3


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/pod/box", {"pod/cpu.max": "50000 100000", "pod/box/cpu.max": "max 100000"}, 0.5),
        (
            "4:cpu,cpuacct:/docker/1",
            {"cpu,cpuacct/cpu.cfs_quota_us": "3000", "cpu,cpuacct/cpu.cfs_period_us": "1000"},
            3,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
        (None, {}, math.inf),
    ],
)
def test_the_quota_is_read_from_the_control_groups(tmp_path, groups, files, quota):
    listed = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (listed | {"proc/self/cgroup": groups} if groups else listed).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cores.cpu_quota(tmp_path) == quota


@pytest.mark.parametrize(("quota", "jobs"), [(0.5, 1), (2.5, 3), (math.inf, 64)])
def test_the_default_jobs_respect_the_quota(monkeypatch, quota, jobs):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(cores, "cpu_quota", lambda: quota)
    assert usable_cores() == jobs


def test_results_do_not_depend_on_the_jobs_even_with_a_pipe_among_the_files(demo_gallery):
    def identify(jobs, first, **options):
        command = [sys.executable, "-m", "voxfuse", "identify", first, *CLIPS, "--json", "--end", "1.5"]
        command += ["--gallery", demo_gallery, "--jobs", jobs]
        return subprocess.run(command, capture_output=True, check=True, **options).stdout.splitlines()

    alone = identify("1", CLIPS[0])
    assert len(alone) == len(CLIPS) + 1
    assert identify("2", CLIPS[0]) == alone
    assert identify("2", "-", input=CLIPS[0].read_bytes())[1:] == alone[1:]
    if os.name == "posix":
        with CLIPS[0].open("rb") as file:
            assert identify("2", f"/dev/fd/{file.fileno()}", pass_fds=[file.fileno()])[1:] == alone[1:]


def test_no_helper_outlives_a_killed_command(demo_gallery):
    command = [sys.executable, "-m", "voxfuse", "identify", *CLIPS * 40, "--json", "--gallery", demo_gallery]
    running = psutil.Popen([*command, "--jobs", "2"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    while running.stdout.readline() and not (helpers := running.children()):
        pass
    running.kill()
    running.communicate(timeout=120)
    assert helpers
    for _ in range(600):
        if not (helpers := [helper for helper in helpers if lives(helper)]):
            break
        time.sleep(0.1)
    assert not helpers


def lives(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("executor", [Local, Processes])
def test_maps_that_overlap_give_the_host_its_blas_threads_back(executor):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info()}

    with threadpool_limits(3):
        first, second = (executor(2).map(abs, [1, 2]) for _ in range(2))
        assert (next(first), next(second), threads()) == (1, 1, {1})
        assert (list(first), threads()) == ([2], {1})
        assert (list(second), threads()) == ([2], {3})
