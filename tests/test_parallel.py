import os
import pickle
import subprocess
import sys
import time
from contextlib import closing
from functools import partial

import psutil
import pytest
from support import clip

from voxfuse.errors import UsageError
from voxfuse.parallel import Processes
from voxfuse.parallel.helper import Helper

CLIPS = [clip(f"{language}-{n}") for n in range(1, 7) for language in ("en", "fr", "it")] * 3


def with_process(number):
    return 100 // (number - 80), os.getpid()


def die_unless(parent, _):
    if os.getpid() != parent:
        os._exit(1)


def halve_later_answers(_):
    def send_half(pipe, message):
        pipe.write(message[: len(message) // 2])
        pipe.flush()
        os._exit(1)

    sys.modules[Helper.__module__]._send = send_half
    return bytes(10**6)


def test_helpers_share_the_work_and_an_error_comes_in_its_turn():
    found = []
    with pytest.raises(ZeroDivisionError):
        found.extend(Processes(2).map(with_process, range(100)))
    assert [value for value, _ in found] == [100 // (n - 80) for n in range(80)]
    assert len({process for _, process in found} - {os.getpid()}) == 1


def test_a_helper_that_dies_is_a_clear_error():
    with pytest.raises(UsageError, match="fewer --jobs"):
        list(Processes(2).map(partial(die_unless, os.getpid()), range(100)))


@pytest.mark.parametrize("answering", [False, True])
def test_a_helper_that_is_killed_as_it_starts_or_answers_is_a_clear_error(answering):
    helper = Helper(pickle.dumps(halve_later_answers if answering else partial(max, bytes(10**7))))
    with closing(helper):
        if answering:
            assert helper.submit(b"").result(timeout=120) == bytes(10**6)
        else:
            helper._process.kill()
        with pytest.raises(UsageError, match="fewer --jobs"):
            helper.submit(b"").result(timeout=120)


def test_helpers_import_nothing_from_the_working_folder(tmp_path, monkeypatch):
    for name in ("signal", "pickle", "voxfuse"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path])
    assert list(Processes(3).map(abs, range(-99, 1))) == list(range(99, -1, -1))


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
    command = [sys.executable, "-m", "voxfuse", "identify", *CLIPS * 4, "--json", "--gallery", demo_gallery]
    running = psutil.Popen([*command, "--jobs", "2"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    running.stdout.readline()
    helpers = running.children()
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
