"""Backing up and restoring, by command and by hand."""

import os
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest
from episodes import EPISODES, codes, episode
from killing import killed_at, python
from support import clip, sql

from voxfuse import Clip, Recognizer
from voxfuse.errors import GalleryError, UsageError
from voxfuse.gallery import backup

DATA = Path(__file__).parent / "data"
AT_ITS_COMMIT = "DELETE FROM history"
ENROL = "Recognizer().enroll('olga', sys.argv[3:])"


def names(voices):
    return [info.name for info in voices.speakers.list()]


def uploads(gallery):
    return len(list(Path(f"{gallery}.uploads").glob("*")))


@pytest.mark.parametrize("put_back", [os.replace, shutil.copyfile], ids=["moved", "copied over"])
@pytest.mark.parametrize("kind", ["older", "just made", "a plain copy", "format-1.db", "format-2.db"])
def test_a_killed_transaction_s_journal_is_not_played_into_a_backup(voices, gallery, tmp_path, kind, put_back):
    copy = tmp_path / "copy.db"
    if kind.endswith(".db"):
        shutil.copy(DATA / kind, copy)
    elif kind == "a plain copy":
        shutil.copy(gallery, copy)
    elif kind == "older":
        voices.gallery.backup(copy)
    voices.speakers.remove("june")
    if kind == "just made":
        voices.gallery.backup(copy)
    with Recognizer(shutil.copy(copy, tmp_path / "untouched.db")) as untouched:
        expected = untouched.speakers.list()
    killed_at(AT_ITS_COMMIT, ENROL, clip("ru-1"), clip("ru-2"))
    assert Path(f"{gallery}-journal").stat().st_size
    put_back(copy, gallery)
    assert (voices.speakers.list(), voices.gallery.check()) == (expected, [])
    assert list(gallery.parent.iterdir()) == [gallery]


def test_the_journal_of_a_commit_that_wrote_everything_is_still_rolled_back(voices, gallery):
    """The last step of a commit is the deletion of its journal. A second name for that keeps it as it then was."""
    database, journal, note = voices._session.gallery.database, Path(f"{gallery}-journal"), Path(f"{gallery}-stamps")
    with database.transaction():
        database.rows("UPDATE people SET name = 'juno' WHERE name = 'june'")
        os.link(journal, kept := gallery.with_name("kept"))
        stamps = note.read_text()
    voices.close()
    assert b"juno" in gallery.read_bytes()
    kept.rename(journal)
    note.write_text(stamps)
    assert (names(voices), voices.gallery.check()) == (["allison", "carlo", "june"], [])


def crashed_as_an_older_release(gallery, moment):
    """Leave a gallery of format 2 and a journal with no note, as they are at a moment of a large transaction."""
    gallery.parent.mkdir()
    shutil.copy(DATA / "format-2.db", gallery)
    for name in ("carla", "karla", "Carlo F"):
        sql(gallery, f"UPDATE speakers SET name = '{name}' WHERE name != 'Zoë'")
    journal, kept = Path(f"{gallery}-journal"), gallery.with_name("kept")
    with closing(sqlite3.connect(gallery)) as writer, writer:
        writer.execute("UPDATE speakers SET name = 'never confirmed' WHERE name != 'Zoë'")
        writer.execute("INSERT INTO settings VALUES ('more than the cache holds', zeroblob(5000000))")
        halfway = gallery.read_bytes(), journal.read_bytes()
        os.link(journal, kept)
    kept.rename(journal)
    if moment == "halfway":
        gallery.write_bytes(halfway[0])
        journal.write_bytes(halfway[1])


@pytest.mark.parametrize("moment", ["halfway", "all written"])
@pytest.mark.parametrize("put_back", [None, "format-1.db", "format-2.db", "format-2-archive.db"])
def test_an_older_release_s_journal_is_played_only_into_its_own_file(home, tmp_path, moment, put_back):
    crashed_as_an_older_release(home, moment)
    expected = ["Carlo F", "Zoë"]
    if put_back:
        shutil.copyfile(DATA / put_back, home)
        with Recognizer(shutil.copy(DATA / put_back, tmp_path / "untouched.db")) as untouched:
            expected = names(untouched)
    with Recognizer() as voices:
        assert (names(voices), voices.gallery.check()) == (expected, [])
    assert not Path(f"{home}-journal").exists()


@pytest.mark.parametrize("by", ["restore", "hand"])
def test_a_backup_holds_the_uploads_and_a_restore_leaves_no_others(voices, gallery, tmp_path, by):
    first, second = (episode(*EPISODES[name]) for name in ("first.wav", "second.wav"))
    voices.archive.add(first)
    voices.gallery.backup(copy := tmp_path / "elsewhere" / "copy.db")
    assert list(copy.parent.iterdir()) == [copy]
    voices.archive.remove(1)
    voices.archive.add(second)
    if by == "restore":
        voices.gallery.restore(copy)
    else:
        shutil.copy(copy, gallery)
    assert (voices.archive.count(), uploads(gallery), voices.gallery.check()) == (1, 1, [])
    assert voices.archive.audio(1).source.read_bytes() == first
    voices.archive.remove(1)
    assert (uploads(gallery), first[50_000:50_024] in gallery.read_bytes()) == (0, False)


@pytest.mark.parametrize("step", ["_succeed", "_swap", "_link", "_link_all"])
def test_a_killed_restore_leaves_the_gallery_and_no_draft(voices, gallery, tmp_path, step):
    voices.gallery.backup(copy := tmp_path / "copy.db")
    voices.archive.add(episode(("ru-1",)))
    code = f"from voxfuse.gallery import backup; backup.{step} = lambda *_: os._exit(9)\n"
    assert python(code + "Recognizer().gallery.restore(sys.argv[1])", copy).wait() == 9
    assert list(gallery.parent.glob("*restoring*"))
    with Recognizer() as later:
        assert (later.archive.list()[0].has_audio, list(gallery.parent.glob("*restoring*"))) == (True, [])


def test_an_erasure_during_a_restore_does_not_take_its_draft(voices, tmp_path, monkeypatch):
    voices.gallery.backup(copy := tmp_path / "copy.db")
    swap = backup._swap
    monkeypatch.setattr(backup, "_swap", lambda *given: voices.speakers.remove("june") and swap(*given))
    assert voices.gallery.restore(copy).speakers == len(names(voices)) == 3


def test_restore_names_the_voices_and_recordings_that_return(voices, tmp_path):
    voices.archive.add([Clip(episode((name,)), name=f"{name}.wav") for name in ("ru-1", "it-5")])
    voices.gallery.backup(copy := tmp_path / "copy.db")
    voices.archive.erase("voice-1")
    voices.archive.remove(2)
    assert voices.gallery.restore(copy).returned == ["it-5.wav", "voice-1", "voice-2"]


def test_restore_keeps_what_it_replaces_and_says_who_is_back(voices, gallery, tmp_path, voxfuse):
    voices.gallery.backup(copy := tmp_path / "copy.db")
    before = copy.read_bytes()
    voices.speakers.remove("june")
    (added,) = voices.archive.add(episode(("ru-1", "ru-2")))
    out = voxfuse("gallery", "restore", copy).out
    (kept,) = gallery.parent.glob("gallery.db.replaced-*[0-9]")
    assert "are back: june." in out and str(kept) in out
    assert (names(voices), voices.archive.count(), copy.read_bytes()) == (["allison", "carlo", "june"], 0, before)
    assert os.name != "posix" or stat.S_IMODE(gallery.stat().st_mode) == 0o600
    with Recognizer(kept) as replaced:
        assert (names(replaced), replaced.archive.list()[0].has_audio) == (["allison", "carlo"], True)
    (later,) = voices.archive.add(episode(("ru-3", "ru-4")))
    assert (added.speakers[0].speaker, later.speakers[0].speaker, later.recording) == ("voice-1", "voice-2", 2)


@pytest.mark.parametrize("trouble", ["killed", "garbled", "deleted"])
def test_restore_mends_a_gallery_in_any_state(voices, gallery, tmp_path, trouble):
    voices.gallery.backup(copy := tmp_path / "copy.db")
    if trouble == "killed":
        killed_at(AT_ITS_COMMIT, ENROL, clip("ru-1"))
    elif trouble == "garbled":
        gallery.write_bytes(b"garbled" * 999)
    else:
        shutil.rmtree(gallery.parent)
    done = voices.gallery.restore(copy)
    assert (done.speakers, done.kept is None, voices.gallery.check()) == (3, trouble == "deleted", [])
    assert voices.identify(clip("fr-5")).speaker == "june"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: sql(path, "UPDATE audio SET samples = zeroblob(99)"), "damaged"),
        (lambda path: sql(path, "UPDATE carried_uploads SET part = zeroblob(99)"), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:300_000]), "backup is damaged"),
        (lambda path: sql(path, "PRAGMA user_version = 99"), "newer voxfuse"),
        (lambda path: path.write_text("my notes " * 200), "not a voxfuse gallery"),
        (lambda path: path.write_text(""), "missing or empty"),
        (Path.unlink, "missing or empty"),
    ],
)
def test_a_bad_backup_changes_nothing(voices, gallery, tmp_path, spoil, cause):
    voices.archive.add(episode(("ru-1",)))
    voices.gallery.backup(copy := tmp_path / "copy.db")
    spoil(copy)
    before = gallery.read_bytes(), set(gallery.parent.rglob("*"))
    with pytest.raises((GalleryError, UsageError), match=cause) as raised:
        voices.gallery.restore(copy)
    assert "copy.db" in str(raised.value)
    assert (gallery.read_bytes(), set(gallery.parent.rglob("*"))) == before


@pytest.mark.parametrize("format", [1, 2])
def test_a_backup_never_upgrades_and_an_upgrade_says_so(home, tmp_path, format):
    home.parent.mkdir()
    shutil.copy(original := DATA / f"format-{format}.db", home)
    with Recognizer(notify=(notices := []).append) as voices:
        voices.gallery.backup(copy := tmp_path / "copy.db")
        assert (home.read_bytes(), notices) == (original.read_bytes(), [])
        assert (names(voices), codes(notices)) == (["carlo", "Zoë"], ["gallery_upgraded"])
        assert voices.gallery.restore(copy).speakers == 2
    assert sql(copy, "PRAGMA user_version") == [(format,)]


def test_a_new_gallery_does_not_delete_the_uploads_of_one_that_was_moved_away(voices, gallery):
    voices.archive.add(episode(("ru-1",)))
    gallery.rename(gallery.with_name("team.db"))
    with Recognizer(notify=(notices := []).append) as later:
        later.enroll("carlo", clip("it-1"))
    assert (codes(notices), len(list(gallery.parent.glob("gallery.db.uploads.left-*/*")))) == (["uploads_left"], 1)
