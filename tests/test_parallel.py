import os
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest
from support import clip

from voxfuse.errors import UsageError
from voxfuse.parallel import Processes

CLIPS = [clip(f"{language}-{n}") for n in range(1, 7) for language in ("en", "fr", "it")] * 3


def with_process(number):
    return 100 // (number - 80), os.getpid()


def die_unless(parent, _):
    if os.getpid() != parent:
        os._exit(1)


def test_helpers_share_the_work_and_an_error_comes_in_its_turn():
    found = []
    with pytest.raises(ZeroDivisionError):
        found.extend(Processes(2).map(with_process, range(100)))
    assert [value for value, _ in found] == [100 // (n - 80) for n in range(80)]
    assert len({process for _, process in found} - {os.getpid()}) == 1


def test_a_helper_that_dies_is_a_clear_error():
    with pytest.raises(UsageError, match="fewer --jobs"):
        list(Processes(2).map(partial(die_unless, os.getpid()), range(100)))


def test_results_do_not_depend_on_the_jobs_even_with_a_pipe_among_the_files(demo_gallery):
    def identify(jobs, first, **options):
        command = [sys.executable, "-m", "voxfuse", "identify", first, *CLIPS, "--json", "--end", "1.5"]
        command += ["--gallery", demo_gallery, "--jobs", jobs]
        return subprocess.run(command, capture_output=True, check=True, **options).stdout.splitlines()

    alone = identify("1", CLIPS[0])
    assert len(alone) == len(CLIPS) + 1
    assert identify("2", CLIPS[0]) == alone
    assert identify("2", "-", input=CLIPS[0].read_bytes())[1:] == alone[1:]


def test_no_helper_outlives_a_killed_command(demo_gallery):
    command = [sys.executable, "-m", "voxfuse", "identify", *CLIPS * 4, "--json", "--gallery", demo_gallery]
    running = psutil.Popen([*command, "--jobs", "2"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    running.stdout.readline()
    helpers = running.children()
    running.kill()
    running.communicate(timeout=120)  # the helpers hold the pipe open for as long as they live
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
