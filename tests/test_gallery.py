import io
import os

import numpy as np
import pytest
from killing import killed_at, python
from support import clip, heard, opened, sql, write_list

from voxfuse import Clip, Recognizer
from voxfuse.errors import GalleryError, NotEnrolledError, UsageError
from voxfuse.frontend import read
from voxfuse.gallery import database
from voxfuse.gallery.settings import name_mark


def test_it_stores_just_the_enrolled_span_without_loss_and_for_its_owner_alone(home, tmp_path):
    with Recognizer() as voices:
        (added,) = voices.enroll("carlo", Clip(clip("it-1"), 1, 3))
        np.testing.assert_array_equal(
            read(voices.speakers.export("carlo", added.recording)).samples, read(clip("it-1")).cut(1, 3).samples
        )
        voices.gallery.backup(tmp_path / "copy.db")
        with pytest.raises(UsageError, match="exists"):
            voices.gallery.backup(home)
    with Recognizer(tmp_path / "copy.db") as copy:
        assert copy.identify(clip("it-5")).speaker == "carlo"
    assert os.name != "posix" or {path.stat().st_mode & 0o777 for path in (home, tmp_path / "copy.db")} == {0o600}


def test_removal_leaves_no_byte(voices, gallery):
    voices.speakers.rename("june", "Former-Name-Of-June")
    voices.speakers.rename("Former-Name-Of-June", "Secret-Name-Of-June")
    own = "(SELECT id FROM samples WHERE person = 2)"
    blobs = sql(
        gallery,
        f"""SELECT samples FROM audio WHERE sample IN {own}
        UNION SELECT arrays FROM observations WHERE sample IN {own}
        UNION SELECT arrays FROM templates WHERE person = 2 UNION SELECT vector FROM embeddings WHERE person = 2""",
    )
    traces = [b"Name-Of-June", b"fr-1.opus", *(blob[len(blob) // 2 :][:24] for (blob,) in blobs)]
    assert sum(trace in gallery.read_bytes() for trace in traces) >= len(traces) - 1  # one may span two pages
    with Recognizer() as running:
        assert running.identify(clip("fr-5")).speaker == "Secret-Name-Of-June"
        voices.speakers.remove("Secret-Name-Of-June")
        assert {c.speaker for c in running.identify(clip("fr-5")).candidates} == {"allison", "carlo"}
    assert list(gallery.parent.iterdir()) == [gallery]
    assert not [trace for trace in traces if trace in gallery.read_bytes()]


def test_an_adaptation_goes_with_a_voice_that_shaped_it(gallery):
    with opened(gallery) as store, Recognizer(notify=(notices := []).append) as voices:
        store.settings.set_adaptation(b"fitted-on-june", [name_mark("june")])
        voices.speakers.rename("june", "juno")
        assert [voices.speakers.remove(name).adaptation for name in ("carlo", "juno")] == [False, True]
    assert [notice.code for notice in notices] == ["adaptation_dropped"]
    assert b"fitted-on-june" not in gallery.read_bytes()


def test_outdated_caches_are_rebuilt_from_the_audio(gallery):
    with Recognizer() as voices:
        before = voices.identify(clip("fr-5"))
    for table in ("observations", "templates", "embeddings"):
        sql(gallery, f"UPDATE {table} SET fingerprint = 'older'")
    with Recognizer() as voices:
        assert voices.identify(clip("fr-5")) == before


def test_check_finds_changed_audio(voices, gallery):
    assert voices.gallery.check() == []
    sql(gallery, "UPDATE audio SET samples = zeroblob(length(samples)) WHERE sample = 5")
    assert voices.gallery.check() == ["Recording 5 of 'june' does not match its hash."]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(b"my notes " * 200), "not a voxfuse gallery"),
        (lambda path: path.write_bytes(b"\n"), "not a voxfuse gallery"),
        (lambda path: sql(path, "PRAGMA application_id = 0"), "not a voxfuse gallery"),
        (lambda path: sql(path, "PRAGMA user_version = 99"), "newer voxfuse"),
        (lambda path: path.write_bytes(path.read_bytes()[:300_000]), "damaged"),
    ],
)
def test_a_foreign_newer_or_damaged_file_is_left_untouched(gallery, spoil, cause):
    spoil(gallery)
    before = gallery.read_bytes()
    with Recognizer() as voices, pytest.raises(GalleryError, match=cause):
        voices.enroll("ada", clip("ru-1"))
    assert gallery.read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE templates SET arrays = zeroblob(length(arrays))",
        "UPDATE settings SET value = x'7b'",
        "INSERT INTO people (id, root, name, enrolled_revision) VALUES (9, 9, 'bare', 1)",
    ],
)
def test_damage_that_sqlite_cannot_see_is_an_error_and_fails_the_check(gallery, voxfuse, damage):
    sql(gallery, damage)
    assert "damaged" in voxfuse("verify", "june", clip("fr-5"), status=2).err
    assert "damaged" in voxfuse("gallery", "check", status=2).err


def test_changes_in_the_middle_of_a_call_are_seen(voices, gallery):
    voices._session.matcher().enrolled.refresh()
    sql(gallery, "DELETE FROM templates WHERE person = 2")  # as between another process's two transactions
    assert voices.identify(clip("fr-5")).speaker == "june"

    class Slow(io.BytesIO):
        def read(self, *size):
            if voices.speakers.count() == 3:
                voices.speakers.remove("june")
            return super().read(*size)

    with pytest.raises(NotEnrolledError):
        voices.verify("june", Slow(clip("fr-5").read_bytes()))


def test_a_full_disk_loses_nothing(voices):
    """SQLite's cap on pages fails a write exactly as a full disk does."""
    voices._session.gallery.database.rows("PRAGMA max_page_count = 1")
    with pytest.raises(GalleryError, match="disk is full"):
        voices.enroll("ada", clip("ru-1"))
    assert (voices.speakers.count(), voices.gallery.check()) == (3, [])


def test_a_write_that_the_system_refuses_loses_nothing(gallery):
    pytest.importorskip("resource", reason="it needs a limit on file size")
    code = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, [int(sys.argv[1])] * 2)\n"
    _, error = python(
        code + "Recognizer().enroll('ada', sys.argv[2])", gallery.stat().st_size + 100_000, clip("ru-1")
    ).communicate()
    assert "free disk space" in error
    with Recognizer() as voices:
        assert (voices.speakers.count(), voices.gallery.check()) == (3, [])


@pytest.mark.parametrize(
    ("statement", "nth", "left"),
    [
        ("CREATE TABLE audio", 1, []),
        ("INSERT INTO audio", 2, []),
        ("REPLACE INTO embeddings", 1, []),
        ("REPLACE INTO embeddings", 2, ["a"]),
        ("INSERT INTO audio", 4, ["a"]),
    ],
)
def test_killed_while_enrolling_it_has_no_half_and_a_rerun_finishes(tmp_path, statement, nth, left):
    listed = write_list(
        tmp_path / "list.csv",
        "path,speaker",
        [(clip(c), n) for c, n in [("it-1", "a"), ("it-2", "a"), ("fr-1", "b"), ("fr-2", "b")]],
    )
    killed_at(statement, "list(Recognizer().enroll_many(sys.argv[3]))", listed, nth=nth)
    with Recognizer() as voices:
        assert [(info.name, info.recordings) for info in voices.speakers.list()] == [(name, 2) for name in left]
        assert [done.status for done in voices.enroll_many(listed)].count("added") == 4 - 2 * len(left)
        assert (voices.identify(clip("it-5")).speaker, voices.gallery.check()) == ("a", [])


@pytest.mark.parametrize(
    ("action", "statement", "speakers"),
    [
        ("Recognizer().speakers.remove('june')", "UPDATE clock SET epoch", 3),
        ("Recognizer().speakers.remove('june')", "VACUUM", 2),
        ("Recognizer().gallery.use_model('none')", "DELETE FROM caches", 3),
        ("database.MIGRATIONS.append('DROP TABLE audio; SELECT 2'); Recognizer().speakers.list()", "SELECT 2", 3),
    ],
)
def test_killed_while_removing_switching_or_migrating(gallery, action, statement, speakers):
    killed_at(statement, action)
    with Recognizer() as voices:
        assert (voices.speakers.count(), voices.gallery.check()) == (speakers, [])
        assert voices.identify(clip("it-5")).speaker == "carlo"
    assert (b"june" in gallery.read_bytes()) == (speakers == 3)


def test_a_later_migration_runs_once(gallery, monkeypatch):
    monkeypatch.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, "ALTER TABLE people ADD note"])
    for _ in range(2):
        with opened(gallery):
            pass
    assert sql(gallery, "SELECT count(*), max(note) FROM people") == [(3, None)]


def test_processes_share_a_new_gallery():
    code = "v = Recognizer()\nfor path in sys.argv[2:]: v.enroll(sys.argv[1], path); print(v.identify(path).speaker)"
    with Recognizer() as running:
        processes = {name: python(code, name, *(clip(f"{name}-{n}") for n in (1, 2, 3))) for name in ("en", "fr", "it")}
        for name, process in processes.items():
            assert process.communicate() == (f"{name}\n" * 3, "")
        assert running.identify(heard("fr-5")).speaker == "fr"
        running.enroll("ru", clip("ru-1"))
        assert running.identify(heard("ru-2")).speaker == "ru"
