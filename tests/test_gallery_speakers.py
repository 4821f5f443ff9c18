"""Names, merging, and the stored audio."""

import json
import sqlite3

import numpy as np
import pytest
from click.testing import CliRunner
from support import clip, heard, opened, store_audio, takes_of

from voxfuse import Recognizer
from voxfuse.audio import Audio, Recording
from voxfuse.cli import voxfuse
from voxfuse.errors import GalleryError, NotEnrolledError, UsageError
from voxfuse.gallery import StoredAudio, stored_audio
from voxfuse.gallery.check import problems
from voxfuse.gallery.settings import name_mark
from voxfuse.pipeline import System


@pytest.fixture
def store(home):
    with opened(home) as gallery:
        yield gallery


def tone(level):
    return Audio(np.full(9, level), 8000)


def listed(voices, **options):
    return [info.name for info in voices.speakers.list(**options)]


def test_names_are_listed_and_found_as_people_expect(store):
    in_order = ["100%", "ben", "caller 9", "Caller 10", "Émile", "Emily", "Łukasz", "Øyvind", "Weiß", "Zoe", "Ольга"]
    with store.changing():
        for name in sorted(in_order):
            store_audio(store, name, tone(0.5))
    with Recognizer() as voices:
        assert (listed(voices), listed(voices, offset=2, limit=2)) == (in_order, in_order[2:4])
        for search, found in {"EMIL": in_order[4:6], "weiss": ["Weiß"], "%": ["100%"], "оль": ["Ольга"]}.items():
            assert (listed(voices, search=search), voices.speakers.count(search=search)) == (found, len(found))
        voices.speakers.rename("Zoe", "Álvaro")
        assert (listed(voices)[1], listed(voices, search="zo")) == ("Álvaro", [])
        with pytest.raises(UsageError):
            voices.speakers.list(limit=-1)


def test_names_that_differ_only_in_case(store):
    for name in ("Weiß", "WEISS", "ÉMILE", "Emile", "ΟΔΥΣΣΕΥΣ"):
        store_audio(store, name, tone(0.5))
    asked = ("weiss", "Weiß", "émile", "οδυσσευς", "ada")
    assert [store.people.names_like(name) for name in asked] == [
        ["WEISS", "Weiß"],
        ["WEISS"],
        ["ÉMILE"],
        ["ΟΔΥΣΣΕΥΣ"],
        [],
    ]


def test_merged_speakers_are_as_if_enrolled_under_one_name(voices):
    first, *others = takes_of("ru-3", 3)
    with Recognizer(":memory:") as together:
        together.enroll("olga", [clip("ru-1"), clip("ru-2")], force=True)
        together.enroll("olga", [first, *others], phrase="privet", force=True)
        expected = together.references(["olga"], phrase="privet").candidates["olga"], together.speakers.list()[0]
    voices.enroll("olga", clip("ru-1"))
    voices.enroll("olga", first, phrase="privet", force=True)
    voices.enroll("Olga", [clip("ru-1"), clip("ru-2")], force=True)
    voices.enroll("Olga", others, phrase="privet", force=True)
    voices.identify(clip("ru-4"))

    done = CliRunner().invoke(voxfuse, ["speakers", "merge", "Olga", "olga", "--json"])
    assert json.loads(done.stdout)["recordings"] == 5
    assert (voices.speakers.list(search="olga"), voices.gallery.check()) == ([expected[1]], [])
    merged, system = voices.references(["olga"], phrase="privet").candidates["olga"], voices.system
    np.testing.assert_array_equal(system.embedding(merged), system.embedding(expected[0]))
    result = voices.identify(clip("ru-4"), top=9)
    assert (result.speaker, len(result.candidates)) == ("olga", 4)


def test_the_adaptation_follows_a_merge(store):
    for name, level in (("Ada", 0.5), ("ada", 0.25)):
        store_audio(store, name, tone(level))
    store.settings.set_adaptation(b"fitted", [name_mark("Ada")])
    with Recognizer() as voices:
        voices.speakers.merge("Ada", "ada")
        assert voices.speakers.remove("ada").adaptation


def test_a_merge_is_whole_or_not_at_all(store):
    for name, level in (("a", 0.5), ("a", 0.25), ("b", 0.25)):
        store_audio(store, name, tone(level))
    before = store.enrolments.speakers()
    store.database.rows("CREATE TRIGGER trap BEFORE UPDATE OF root ON people BEGIN SELECT raise(FAIL, 'no'); END")
    for pair, error in ((("a", "b"), GalleryError), (("a", "a"), UsageError), (("a", "c"), NotEnrolledError)):
        with Recognizer() as voices, pytest.raises(error):
            voices.speakers.merge(*pair)
        assert store.enrolments.speakers() == before


def test_a_merge_of_speakers_can_be_undone(voices, voxfuse):
    before, answer = voices.speakers.list(), voices.identify(clip("fr-5"))
    voices.speakers.merge("june", "carlo")
    voices.speakers.merge("carlo", "allison")
    assert "june is a speaker again, with 4 recordings" in voxfuse("speakers", "unmerge", "june").out
    voices.enroll("carlo", clip("ru-1"))
    with pytest.raises(UsageError, match="Rename them first"):
        voices.speakers.unmerge("carlo")
    voices.speakers.remove("carlo")
    voices.speakers.unmerge("carlo")
    assert (voices.speakers.list(), voices.identify(clip("fr-5"))) == (before, answer)
    with pytest.raises(UsageError, match="Nobody called"):
        voices.speakers.unmerge("carlo")


@pytest.mark.parametrize(
    ("bits", "rate", "length", "most_bytes_per_sample"),
    [
        (16, 16000, None, 1.5),
        (16, 11025, None, 1.5),
        (16, 8000, 5, 30),
        (24, 48000, None, 2.5),
        (None, 8000, None, 3.6),
    ],
)
def test_samples_are_kept_exactly_and_small(store, bits, rate, length, most_bytes_per_sample):
    samples = heard("fr-1").samples[:length]
    audio = Audio(np.round(samples * 2 ** (bits - 1)) / 2 ** (bits - 1) if bits else samples, rate)
    kept = store.enrolments.audio(store_audio(store, "ada", audio))
    np.testing.assert_array_equal(kept.decoded().samples, audio.samples)
    assert (kept.decoded().rate, problems(store)) == (rate, [])
    assert len(kept.data) <= most_bytes_per_sample * len(samples)


def test_a_compressed_file_outlasts_a_change_of_decoder(store, monkeypatch):
    recording = Recording(clip("fr-1"))
    audio, file = recording.channel(1), recording.compressed()
    first = store_audio(store, "ada", StoredAudio.of(audio, file))
    assert len(store.enrolments.audio(first).data) <= clip("fr-1").stat().st_size
    np.testing.assert_array_equal(store.enrolments.audio(first).decoded().samples, audio.samples)

    later = Audio(np.nextafter(audio.samples, np.float32(1)), audio.rate)
    monkeypatch.setattr(stored_audio, "_read", lambda _: later)
    assert problems(store) == []
    assert store_audio(store, "ada", StoredAudio.of(later, file)) is None
    assert store_audio(store, "ada", Audio(later.samples[::-1], later.rate))  # as long and as loud, but another
    store_audio(store, "Ada", later)
    with Recognizer() as voices:
        assert voices.speakers.merge("Ada", "ada").recordings == 2
    store.database.rows("UPDATE audio SET samples = substr(samples, 1, 5000) WHERE sample = ?", first)
    assert problems(store) == [f"Recording {first} of 'ada' does not match its hash."]


def test_the_cache_of_a_system_out_of_use_goes_after_a_week(gallery):
    with opened(gallery) as store:
        for fingerprint, days in (("old", 8), ("recent", 6)):
            store.cache(fingerprint, "enrolled").put_observations(1, {f"made by the {fingerprint} system": np.ones(9)})
            query = "UPDATE caches SET used_on = date('now', ?) WHERE fingerprint = ?"
            store.database.rows(query, f"-{days} days", fingerprint)
        store.database.rows("UPDATE caches SET used_on = '2001-01-01' WHERE fingerprint = ?", System().fingerprint)
    updated = []
    with Recognizer(progress=lambda *step: updated.append(step)) as voices:
        assert (voices.identify(clip("fr-5")).speaker, updated) == ("june", [])
    assert [f"by the {age} system".encode() in gallery.read_bytes() for age in ("old", "recent")] == [False, True]


def test_a_large_gallery_is_never_scanned_to_find_one_name(store):
    """Counted in steps of SQLite's machine, which do not depend on this computer."""
    rows = ([number, *[f"{number}"] * 3] for number in range(1, 5000))
    query = (
        "INSERT INTO people (id, root, enrolled_revision, name, sort_key, search_key) VALUES (?1, ?1, 0, ?2, ?3, ?4)"
    )
    store.database.many(query, rows)
    connection: sqlite3.Connection = store.database._connection
    steps = []
    connection.set_progress_handler(lambda: steps.append(1), 100)
    store_audio(store, "Ada", tone(0.5))
    assert store.people.names_like("ada") == ["Ada"]
    assert (len(store.cache("any", "enrolled").changed_since(0, 9)), store.enrolments.speakers(limit=1)) == (1, [])
    assert len(steps) < 20
