"""Galleries that releases wrote open whole. Never make these files again: they stand for what users stored."""

import json
import shutil
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path

import pytest
from episodes import EPISODES, at_level, cast, episode, subtitles, transcript_of, words_of
from support import clip, opened, sql

from voxfuse import Recognizer
from voxfuse.errors import UsageError

DATA = Path(__file__).parent / "data"
FIVE_EPISODES = EPISODES | {
    "fourth.wav": [("ru-1", "ru-2"), ("it-3", "it-4")],
    "fifth.wav": [("ru-3", "ru-4"), ("fr-5", "fr-6")],
}
CORRECTED = [["voice-1", "June"], ["Carlo", "voice-1"], ["June", "unknown-2"], ["Olga", "Carlo"], ["voice-7", "June"]]


def listed(voices):
    return [(s.name, s.recordings, s.phrases) for s in voices.speakers.list()]


@pytest.mark.parametrize("name", ["format-1.db", "format-2.db", "format-2-archive.db"])
def test_all_that_was_enrolled_is_kept_and_the_layout_is_a_new_gallery_s(tmp_path, name):
    path = Path(shutil.copy(DATA / name, tmp_path))
    recordings = """SELECT name, recordings.id, hash, nullif(phrase, ''), session, source, enrolled, seconds,
        speech_seconds FROM recordings JOIN speakers ON speakers.id = speaker"""
    before = [sql(path, query) for query in (recordings, "SELECT * FROM audio", "SELECT * FROM settings")]
    ids = sql(path, "SELECT id, name FROM speakers ORDER BY id")
    with Recognizer(path) as voices, opened(tmp_path / "new.db"):
        assert voices.gallery.check() == []
        found = [
            (s.name, *asdict(own).values())
            for s in voices.speakers.list()
            for own in voices.speakers.recordings(s.name)
        ]
    assert sorted(found) == sorted(before[0])
    assert sql(path, "SELECT id, name FROM people WHERE enrolled_revision IS NOT NULL ORDER BY id") == ids
    assert [sql(path, query) for query in ("SELECT * FROM audio", "SELECT * FROM settings")] == before[1:]
    layouts = [sql(own, "SELECT name, sql FROM sqlite_master ORDER BY name") for own in (path, tmp_path / "new.db")]
    old, new = ([(table, (text or "").split()) for table, text in layout] for layout in layouts)
    assert old == new, "a released migration was changed"


def test_the_first_format_identifies_and_sheds_its_caches(tmp_path):
    path = Path(shutil.copy(DATA / "format-1.db", tmp_path))
    ((old_fingerprint,),) = sql(path, "SELECT DISTINCT fingerprint FROM observations")
    with Recognizer(path) as voices:
        assert listed(voices) == [("carlo", 2, ("ciao",)), ("Zoë", 1, ())]
        assert voices.speakers.count(search="zoe") == 1
        assert voices.identify(clip("fr-5"), false_accept_rate=0.05).speaker == "Zoë"  # from 5 s of narrowband speech
    assert old_fingerprint.encode() not in path.read_bytes()


def test_the_second_format_identifies(tmp_path):
    path = Path(shutil.copy(DATA / "format-2.db", tmp_path))
    assert sorted(sql(path, "SELECT DISTINCT encoding FROM audio")) == [("deflated-<f4",), ("file",), ("flac",)]
    with Recognizer(path) as voices:
        assert listed(voices) == [("carlo", 3, ("ciao",)), ("Zoë", 1, ())]
        assert (voices.gallery.info().false_accept_rate, voices.identify(clip("fr-5")).speaker) == (0.01, "Zoë")
        assert [done.status for done in voices.enroll("Zoë", clip("fr-1"))] == ["already_enrolled"]
        assert [(file.file, file.speakers) for file in voices.archive.list()] == [
            ("/tmp/meeting.wav", ["carlo", "voice-2"])
        ]


@pytest.fixture
def upgraded(tmp_path):
    """An archive of five episodes with every kind of correction, whose files are gone.

    In it voice-6 was merged into voice-3, voice-5 was erased, and voice-7 was detached from Olga, who was enrolled from
    a timeline. June was named and enrolled, and Carlo only named. The second transcript was chosen.
    """
    with Recognizer(shutil.copy(DATA / "format-2-archive.db", tmp_path), segmenter="none") as voices:
        yield voices


@pytest.fixture
def show(tmp_path):
    (folder := tmp_path / "show").mkdir()
    for name, turns in FIVE_EPISODES.items():
        (folder / name).write_bytes(episode(*turns))
    return folder


def lying_in(folder, gallery):
    """Make it as if the archive had been made of files in this folder."""
    sql(gallery, f"UPDATE recordings SET path = CAST('{folder.resolve()}/' || name AS BLOB)")


def test_an_archive_of_the_second_format_answers_as_it_did(upgraded):
    archive, then = upgraded.archive, json.loads((DATA / "format-2-archive.json").read_text())
    then["voices"][1]["labels"].append("voice-6")  # the labels that were merged in are now shown
    now = {
        "list": [recording.to_json() for recording in archive.list()],
        "voices": [voice.to_json() for voice in archive.voices()],
        "timelines": [archive.timeline(number).to_json() for number in range(1, 6)],
    }
    assert json.loads(json.dumps(now)) == {key: then[key] for key in now}
    assert (archive.voice("voice-6").speaker, archive.find("June")[0].text) == ("Carlo", "fr-1 fr-2")
    assert archive.find(like=clip("it-5")) == archive.find("Carlo")  # from its voiceprints alone
    with pytest.raises(UsageError, match="no longer known"):
        archive.unmerge("voice-6")


def test_its_corrections_outlast_edits_and_listening_again(upgraded, show):
    archive = upgraded.archive
    assert cast(archive) == CORRECTED
    lying_in(show, upgraded.path)
    for file in show.iterdir():
        file.write_bytes(at_level(file, 0.7))
    (show / "second.srt").write_text(subtitles("Beside it"))
    assert {done.status for done in archive.add(show, speakers=2)} == {"already_archived"}
    for speakers in (1, 2):
        archive.add(show, speakers=speakers, again=True)
    assert cast(archive) == CORRECTED
    assert (archive.count(), words_of(archive, 2)) == (5, transcript_of("second.wav")["segments"][0]["text"].strip())


@pytest.mark.parametrize("by", ["adding it again", "an erasure"])
def test_its_recordings_come_to_be_known_in_other_files(upgraded, show, by):
    (file := show / "second.wav").write_bytes(audio := episode(*EPISODES["second.wav"]))
    upgraded.archive.count()
    lying_in(show, upgraded.path)
    for table, column in (("recordings", "id"), ("sources", "recording")):  # decoders differ in the last bits
        sql(upgraded.path, f"UPDATE {table} SET hash = '{sha256(audio).hexdigest()}' WHERE {column} = 2")
    upgraded.archive.add(file) if by == "adding it again" else upgraded.archive.erase("Carlo")
    file.unlink()
    assert [(done.status, done.recording) for done in upgraded.archive.add(at_level(audio, 0.5))] == [("moved", 2)]


@pytest.mark.parametrize(("recording", "gone"), [(1, "June"), (4, "Olga")])
def test_what_was_enrolled_from_it_still_goes_with_a_recording(upgraded, recording, gone):
    assert [audio.speaker for audio in upgraded.archive.remove(recording).audio] == [gone]
