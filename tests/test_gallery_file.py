"""The gallery's file in trouble: replaced, locked, read-only, or on a full disk."""

import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from support import clip, opened, store_audio

from voxfuse import Recognizer
from voxfuse.audio import Audio
from voxfuse.cli import voxfuse
from voxfuse.errors import EmptyGalleryError, GalleryError, NotEnrolledError
from voxfuse.gallery import waiting
from voxfuse.gallery.check import problems
from voxfuse.gallery.settings import name_mark

DATA = Path(__file__).parent / "data"


def names(voices):
    return [info.name for info in voices.speakers.list()]


def candidates(voices, probe):
    return [candidate.speaker for candidate in voices.identify(clip(probe)).candidates]


@pytest.mark.parametrize("restore", [os.replace, shutil.copyfile], ids=["moved", "copied over"])
def test_a_restored_backup_is_noticed_even_with_the_same_clock(voices, gallery, tmp_path, restore):
    """Both copies give their fourth speaker the same id and revision."""
    other = tmp_path / "other.db"
    voices.gallery.backup(other)
    with Recognizer(other) as restored:
        restored.speakers.rename("june", "juno")
        restored.enroll("maria", clip("es-1"), force=True)
        expected = restored.identify(clip("ru-2"))
    voices.speakers.rename("june", "julia")
    voices.enroll("olga", clip("ru-1"))
    assert candidates(voices, "ru-2")[0] == "olga"
    with opened(other) as first, opened(gallery) as second:
        assert first.clock.now() == second.clock.now()

    restore(other, gallery)
    assert voices.identify(clip("ru-2")) == expected
    assert names(voices) == ["allison", "carlo", "juno", "maria"]
    with Recognizer(gallery) as another:
        another.speakers.remove("juno")
    assert "juno" not in candidates(voices, "fr-5")
    with pytest.raises(NotEnrolledError):
        voices.speakers.export("juno", 5)


def test_work_on_one_file_is_not_cached_in_its_replacement(gallery, tmp_path):
    with opened(gallery) as store, Recognizer(gallery) as another:
        another.gallery.backup(tmp_path / "older.db")
        another.speakers.rename("june", "juno")
        assert store.exists()
        cache = store.cache("some system", "enrolled")
        another.speakers.rename("juno", "julia")
        cache.put_observations(1, {"a": np.ones(1)})  # another's commit is no replacement
        (tmp_path / "older.db").replace(gallery)
        with pytest.raises(GalleryError, match="replaced"):
            cache.put_observations(1, {"a": np.ones(1)})


def test_a_deleted_gallery_is_gone_and_can_be_made_again(voices, gallery):
    assert candidates(voices, "fr-5")[0] == "june"
    gallery.unlink()
    assert names(voices) == []
    with pytest.raises(EmptyGalleryError):
        voices.identify(clip("fr-5"))
    assert not gallery.exists()
    voices.enroll("olga", clip("ru-1"))
    assert candidates(voices, "fr-5") == ["olga"]
    assert os.name != "posix" or gallery.stat().st_mode & 0o777 == 0o600


@pytest.fixture
def locker(gallery, monkeypatch):
    monkeypatch.setattr(waiting, "SILENT_SECONDS", 0.05)
    with contextlib.closing(sqlite3.connect(gallery, isolation_level=None)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        yield connection


def test_a_locked_gallery_says_so_and_goes_on_once_it_is_free(locker):
    notices = []
    with Recognizer(notify=lambda notice: (notices.append(notice), locker.rollback())) as voices:
        assert voices.speakers.count() == 3
    assert [notice.code for notice in notices] == ["gallery_locked"]


def test_closing_ends_another_threads_wait(locker):
    is_waiting = threading.Event()
    with ThreadPoolExecutor() as threads, Recognizer(notify=lambda _: is_waiting.set()) as voices:
        counted = threads.submit(voices.speakers.count)
        assert is_waiting.wait(60)
        voices.close()
        assert counted.exception(60).code == "gallery_locked"


@pytest.mark.skipif(os.name != "posix", reason="it sends SIGINT")
def test_ctrl_c_ends_the_wait(locker):
    with subprocess.Popen(
        [sys.executable, "-m", "voxfuse", "speakers", "list"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        assert "locked" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "Aborted" in process.communicate(timeout=60)[1]


@pytest.mark.parametrize("name", ["format-1.db", "format-2.db"])
def test_a_read_only_gallery_identifies_and_stays_as_it_is(tmp_path, monkeypatch, name):
    """Opening with mode=ro is what SQLite does for a file that it may not write, and it holds for root too."""
    path, connect = Path(shutil.copy(DATA / name, tmp_path)), sqlite3.connect

    def read_only(file, **options):
        return connect(f"{path.as_uri()}?mode=ro" if file == path else file, uri=True, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    with Recognizer(path) as voices:
        assert (candidates(voices, "fr-5")[0], voices.gallery.check()) == ("Zoë", [])
        for change in (lambda: voices.speakers.remove("Zoë"), lambda: voices.speakers.rename("Zoë", "zoe")):
            with pytest.raises(GalleryError, match="read-only"):
                change()
        assert names(voices) == ["carlo", "Zoë"]
    assert path.read_bytes() == (DATA / name).read_bytes()


@pytest.fixture
def crowded(tmp_path, rng):
    """A gallery whose rows have moved between pages, and the traces of a speaker who shaped its adaptation."""
    path, traces = tmp_path / "crowded.db", [b"Secret-Name", b"secret-name", b"fitted-on-her"]
    with opened(path) as store, store.changing():
        cache = store.cache("adapted", "enrolled")
        for number in range(300):
            name = "Secret-Name" if number % 30 == 0 else f"speaker {rng.integers(1000)}"
            length = rng.integers(200, 3000) * (30 if name == "Secret-Name" else 1)
            sample = store_audio(store, name, Audio(rng.normal(size=length), 8000), file=f"{name}.wav")
            cache.put_observations(sample, {"scores": np.frombuffer(b"against-her-cohort" * 200, np.uint8)})
            if name == "Secret-Name":
                data = store.enrolments.audio(sample).data
                traces += [data[at : at + 16] for at in range(40, len(data) // 2, 2000)]
        store.settings.set_adaptation(b"fitted-on-her", [name_mark("Secret-Name")])
    assert sum(trace in path.read_bytes() for trace in traces) > 0.95 * len(traces)  # a few span two pages
    return path, [*traces, b"against-her-cohort"]


def with_no_free_space(monkeypatch, path):
    journal, connect, room = Path(f"{path}-journal"), sqlite3.connect, 400_000  # her audio takes four times as much

    def on_a_full_disk(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: journal.exists() and journal.stat().st_size > room, 5)
        return connection

    monkeypatch.setattr(sqlite3, "connect", on_a_full_disk)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))


def under_a_quota(monkeypatch, path):
    """The free space of the disk does not show it, and the rewrite fails."""
    connect = sqlite3.connect

    def refusing_vacuum(file, **options):
        connection = connect(file, **options)
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0 if file == path else 10)
        return connection

    monkeypatch.setattr(sqlite3, "connect", refusing_vacuum)


@pytest.mark.parametrize("lacking_room", [with_no_free_space, under_a_quota])
def test_removal_without_room_to_rewrite_says_so_and_is_finished_later(crowded, monkeypatch, tmp_path, lacking_room):
    (path, traces), notices = crowded, []
    with monkeypatch.context() as meanwhile:
        lacking_room(meanwhile, path)
        with Recognizer(path) as voices, pytest.raises(GalleryError, match="change is made") as raised:
            voices.speakers.remove("Secret-Name")
        with Recognizer(path, notify=notices.append) as voices:
            assert voices.speakers.count(search="secret") == 0
            voices.gallery.backup(tmp_path / "copy.db")
    assert [raised.value.code, *(notice.code for notice in notices)] == ["traces_left"] * 2
    assert not [trace for trace in traces[:-1] if trace in (tmp_path / "copy.db").read_bytes()]
    with opened(path) as store:
        assert (store.enrolments.totals()[0], problems(store)) == (290, [])
    assert not [trace for trace in traces if trace in path.read_bytes()]


def test_a_commit_flushes_the_deletion_of_its_journal(gallery):
    with opened(gallery) as store:
        assert [store.database.value(f"PRAGMA {name}") for name in ("journal_mode", "synchronous")] == ["delete", 3]


def test_sqlite_gets_a_path_and_no_uri(tmp_path, monkeypatch):
    """The URI of a Windows share names its host, which SQLite refuses."""
    path, asked, connect = tmp_path / "voices #1 100%25 é.db", [], sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda file, **options: asked.append(file) or connect(file, **options))
    with opened(path):
        assert asked == list(tmp_path.iterdir()) == [path]


def test_a_backup_touches_no_other_file(gallery, tmp_path):
    source = Path(shutil.copy(gallery, tmp_path / "copy.db.partial"))
    with Recognizer(source) as voices:
        voices.gallery.backup(tmp_path / "copy.db")
    assert source.read_bytes() == gallery.read_bytes()
    with Recognizer(tmp_path / "copy.db") as copy:
        assert (len(names(copy)), copy.gallery.check()) == (3, [])


@pytest.mark.parametrize("command", [["gallery", "backup"], ["speakers", "export", "june", "5"]], ids=" ".join)
def test_a_failed_backup_or_export_leaves_no_voice(gallery, tmp_path, command):
    resource = pytest.importorskip("resource", reason="it needs a limit on file size")
    folder, limits = tmp_path / "out", resource.getrlimit(resource.RLIMIT_FSIZE)
    folder.mkdir()
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        failed = CliRunner().invoke(voxfuse, [*command, str(folder / "voice")])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert isinstance(failed.exception, GalleryError | OSError)
    assert list(folder.iterdir()) == []
    assert CliRunner().invoke(voxfuse, [*command, str(folder / "voice")]).exit_code == 0
    assert os.name != "posix" or (folder / "voice").stat().st_mode & 0o777 == 0o600
