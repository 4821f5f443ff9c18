"""The archive, on short episodes that are made of the demo voices."""

import io
import json
import os
import shutil
import stat
import wave
from dataclasses import replace

import numpy as np
import pytest
from episodes import cast, episode, switch_model, transcript_of
from killing import killed_at
from support import clip, heard, wav

from voxfuse import Clip, Recognizer
from voxfuse.errors import CorpusError, EnrolmentError, NotEnrolledError, UsageError

MISCOUNTED = pytest.mark.xfail(strict=True, reason="unless told that two speak, the built-in experts miscount them")
passes_only_when_told = pytest.mark.parametrize("told", [pytest.param(None, marks=MISCOUNTED), 2])


@pytest.fixture
def told():
    """These tests use the defaults."""


@passes_only_when_told
def test_a_person_who_recurs_has_one_label(archive):
    assert cast(archive) == [["voice-1", "voice-2"], ["voice-3", "voice-1"], ["voice-2", "voice-1"]]
    assert {voice.label: voice.recordings for voice in archive.voices()} == {"voice-1": 3, "voice-2": 2, "voice-3": 1}
    turns = archive.find("voice-3")
    assert {turn.recording for turn in turns} == {2}
    assert turns[0].start < 1 and abs(turns[-1].end - heard("it-1", "it-2").seconds) < 1


def test_two_voices_of_one_recording_are_never_linked(archive, show):
    left, right = (
        np.r_[heard("en-1", "en-3").samples, np.zeros(160_000)],
        np.r_[np.zeros(160_000), heard("en-5").samples],
    )
    (show / "twice.wav").write_bytes(wav(left, np.r_[right, np.zeros(160_000)]))
    (done,) = archive.add(show / "twice.wav")
    assert sorted(voice.speaker for voice in done.speakers) == ["voice-1", "voice-4"]
    assert archive.voice("voice-4").maybe[0].speaker == "voice-1"
    archive.name("voice-1", "allison")
    assert archive.voice("voice-4").name is None
    assert archive.merge("voice-4", "allison").recordings == 4
    assert cast(archive)[-1] == ["allison"]


@passes_only_when_told
def test_a_name_holds_in_the_past_and_the_future_and_enrols(voices, archive, show, told):
    named = archive.name("voice-2", "june")
    assert (named.label, named.recordings, named.confirmed) == ("voice-2", 2, True)
    assert {info.source for info in voices.speakers.recordings("june")} == {"first.wav", "third.wav"}
    assert voices.identify(clip("fr-6")).speaker == "june"
    archive.add(io.BytesIO(episode(("fr-5", "fr-6"), ("ru-1", "ru-2"))), speakers=told)
    assert cast(archive) == [["voice-1", "june"], ["voice-3", "voice-1"], ["june", "voice-1"], ["june", "voice-4"]]
    voices.speakers.rename("june", "June")
    assert archive.find("voice-2") == archive.find("June")


def test_whoever_is_enrolled_later_is_named_without_the_audio(voices, archive, show):
    shutil.rmtree(show)
    voices.enroll("carlo", [clip("it-4"), clip("it-5"), clip("it-6")])
    assert cast(archive)[1] == ["carlo", "voice-1"]
    assert not archive.voice("carlo").confirmed
    assert voices.timeline(show / "second.wav").speakers[0].llr > 0


@passes_only_when_told
def test_the_enrolled_are_named_at_once(gallery, show, told):
    with Recognizer(gallery, segmenter="none") as voices:
        done = voices.archive.add([show / "second.wav", show / "third.wav"], speakers=told)
        assert [[voice.speaker for voice in own.speakers] for own in done] == [
            ["carlo", "allison"],
            ["june", "allison"],
        ]
        assert voices.archive.detach("second.wav", "carlo").speaker == "voice-1"
        voices.enroll("carlo", clip("it-1"))
        assert cast(voices.archive)[0] == ["voice-1", "allison"]


@passes_only_when_told
def test_corrections_outlast_adding_again_and_a_change_of_model(voices, archive, show, monkeypatch):
    archive.name("voice-1", "allison")
    assert archive.detach(show / "third.wav", "allison").speaker == "voice-4"
    assert "third.wav" not in {info.source for info in voices.speakers.recordings("allison")}
    assert archive.merge("voice-3", "voice-2").label == "voice-2"
    corrected = [["allison", "voice-2"], ["voice-2", "allison"], ["voice-2", "voice-4"]]
    assert cast(archive) == corrected
    assert [done.status for done in archive.add(show, again=True)] == ["changed"] * 3
    assert cast(archive) == corrected
    (show / "second.wav").unlink()
    switch_model(monkeypatch, voices)
    voices.enroll("allison", clip("en-5"))
    assert cast(archive) == corrected
    assert archive.voice("voice-3").label == "voice-2"
    assert not archive.voice("voice-4").maybe


@passes_only_when_told
def test_after_a_change_of_model_strangers_are_still_linked(voices, archive, monkeypatch, listened, told):
    switch_model(monkeypatch, voices)
    (done,) = archive.add(Clip(episode(("fr-5", "fr-6"), ("ru-1", "ru-2")), name="new.wav"), speakers=told)
    assert [voice.speaker for voice in done.speakers] == ["voice-2", "voice-4"]
    assert listened == ["new.wav"]


def test_with_the_model_a_name_that_is_clearly_anothers_needs_force(voices, archive, campplus):
    archive.name("voice-2", "june")
    voices.gallery.use_model(campplus)
    with pytest.raises(EnrolmentError, match="june"):
        archive.name("voice-3", "june")
    assert cast(archive)[:2] == [["voice-1", "june"], ["voice-3", "voice-1"]]
    assert archive.name("voice-3", "june", force=True).labels == ["voice-2", "voice-3"]


@passes_only_when_told
def test_a_voice_can_be_named_when_its_audio_is_gone(voices, archive, show, told):
    shutil.rmtree(show)
    assert archive.name("voice-2", "june").notices[0].code == "not_enrolled"
    (done,) = archive.add(episode(("fr-5", "fr-6"), ("ru-1", "ru-2")), speakers=told)
    assert done.speakers[0].speaker == "june"
    with pytest.raises(NotEnrolledError, match="moved, changed or deleted"):
        archive.sample("voice-1")


def test_naming_again_leaves_no_enrolment_under_the_wrong_name(voices, archive):
    archive.name("voice-3", "Karlo")
    archive.name("voice-3", "Carlo")
    assert [speaker.name for speaker in voices.speakers.list()] == ["Carlo"]
    with pytest.raises(UsageError, match="label"):
        archive.name("voice-2", "voice-1")


def test_it_skips_what_it_has_and_knows_moved_copied_and_retagged_files(archive, show, listened):
    before = cast(archive)
    (show / "first.wav").rename(show / "pilot.wav")
    shutil.copy(show / "second.wav", show / "second copy.wav")
    with (show / "third.wav").open("ab") as file:
        file.write(b"LIST\4\0\0\0INFO")
    assert [(done.status, done.recording) for done in archive.add(show)] == [
        ("moved", 1),
        ("already_archived", 2),
        ("already_archived", 2),
        ("already_archived", 3),
    ]
    assert (listened, cast(archive), archive.list()[0].file) == ([], before, str(show / "pilot.wav"))


def test_files_that_swap_names_keep_their_timelines(archive, show, listened):
    for old, new in (("first", "spare"), ("second", "first"), ("spare", "second")):
        (show / f"{old}.wav").rename(show / f"{new}.wav")
    assert [done.status for done in archive.add(show)] == ["moved", "moved", "already_archived"]
    assert (archive.timeline(show / "first.wav").speakers[0].speaker, listened) == ("voice-3", [])


def test_a_bad_file_stops_nothing(home, show):
    (show / "broken.wav").write_bytes(b"This is not audio.")
    with Recognizer(home, segmenter="none") as voices:
        done = voices.archive.add([Clip(show / "first.wav", start=1), show / "missing.wav", show])
    assert [own.status for own in done] == ["error"] * 3 + ["added"] * 3
    assert "missing.wav" in done[1].message and "broken.wav" in done[2].message


def test_a_kill_loses_only_the_recording_in_hand(home, show):
    adding = "Recognizer(segmenter='none').archive.add(sys.argv[3:], speakers=2)"
    killed_at("INSERT INTO samples", adding, show / "first.wav", show / "second.wav", nth=4)
    with Recognizer(home, segmenter="none") as voices:
        assert voices.gallery.check() == []
        assert [done.status for done in voices.archive.add(show)] == ["already_archived", "added", "added"]
        assert cast(voices.archive)[1] == ["voice-3", "voice-1"]


def test_timeline_answers_from_the_archive(voices, show):
    for audio in (show / "second.wav", (show / "second.wav").read_bytes()):
        assert [voice.speaker for voice in voices.timeline(audio).speakers] == ["voice-3", "voice-1"]
    part = voices.timeline(Clip(show / "second.wav", start=1, end=3))
    assert [(turn.start, turn.end, turn.speaker) for turn in part.turns] == [(1, 3, "voice-3")]
    shutil.copy(clip("ru-1"), show / "second.wav")
    assert voices.timeline(show / "second.wav").speakers[0].speaker == "unknown-1"


@passes_only_when_told
def test_a_transcript_beside_a_recording_gives_what_was_said(voices, archive, show, tmp_path):
    (show / "first.json").write_text(json.dumps(transcript_of("first.wav")))
    (show / "third.srt").write_text("1\n00:10:00,000 --> 00:10:05,000\nFrom a longer episode\n")
    first, _, third = archive.add(sorted(show.iterdir()))
    assert (first.has_transcript, third.has_transcript, third.notices[0].code) == (True, False, "other_transcript")
    (show / "first.json").unlink()
    said = [turn.text for turn in archive.find("voice-2")]
    assert (" ".join(filter(None, said)), said[-1]) == ("fr-1 fr-2", None)
    assert voices.timeline(show / "first.wav").to_txt() == "voice-1: en-1 en-2\n\nvoice-2: fr-1 fr-2\n"
    with pytest.raises(CorpusError, match="another recording"):
        voices.timeline(show / "third.wav", transcript=show / "third.srt")
    assert "[voice-2]: fr-1 fr-2" in archive.export(tmp_path / "named")[0].read_text()
    with pytest.raises(UsageError, match="exists already"):
        archive.export(tmp_path / "named")
    with pytest.raises(UsageError, match="own transcript"):
        archive.export(show, overwrite=True)


def test_a_sample_finds_its_voice_and_a_stranger_finds_nobody(archive):
    sample = archive.sample("voice-2", seconds=5)
    with wave.open(io.BytesIO(sample)) as file:
        assert file.getnframes() / file.getframerate() == pytest.approx(5, abs=0.02)
    assert archive.find(like=sample) == archive.find("voice-2")
    assert archive.find(like=clip("ru-3")) == []


@passes_only_when_told
def test_an_upload_is_kept_for_its_owner_alone_until_it_is_removed(archive, home, told):
    (done,) = archive.add(Clip(episode(("fr-5", "fr-6"), ("ru-1", "ru-2")), name="../../up/load.wav"), speakers=told)
    (kept,) = (home.parent / "gallery.db.uploads").iterdir()
    if os.name == "posix":
        assert [stat.S_IMODE(path.stat().st_mode) for path in (kept, kept.parent)] == [0o600, 0o700]
    assert replace(archive.list()[-1], added="").to_json() | {"seconds": 0} == {
        "id": 4,
        "file": "load.wav",
        "seconds": 0,
        "added": "",
        "speakers": ["voice-2", "voice-4"],
        "has_transcript": False,
        "uploaded": True,
        "has_audio": True,
    }
    assert archive.sample("voice-4")
    archive.remove(done.recording)
    assert not kept.exists()


@passes_only_when_told
def test_the_command_line_from_a_folder_to_named_transcripts(archive, voxfuse, show, tmp_path):
    (show / "first.json").write_text(json.dumps(transcript_of("first.wav")))
    (show / "broken.wav").write_bytes(b"This is not audio.")
    added = voxfuse("archive", "add", show, "--segmenter", "none", "--json", status=2)
    assert [line["has_transcript"] for line in added.lines] == [True, False, False, False]
    assert voxfuse("archive", "voices").out.split()[8:10] == ["voice-1", "3"]
    for _ in range(2):
        voxfuse("archive", "sample", "voice-2", tmp_path / "who.wav")
    assert "exists already" in voxfuse("archive", "sample", "voice-2", show / "first.wav", status=2).err
    assert voxfuse("archive", "name", "voice-2", "June").out == "voice-2 is June, heard in 2 recordings.\n"
    assert voxfuse("archive", "find", "June", "--json").lines == [turn.to_json() for turn in archive.find("June")]
    assert "June: fr-1" in voxfuse("archive", "find", "June").out
    assert "<v June>fr-1 fr-2" in voxfuse("timeline", show / "first.wav", "--format", "vtt").out
    assert "--yes" in voxfuse("archive", "remove", "June", status=2).err


def test_a_missing_gallery_answers_as_an_empty_archive_and_is_not_made(home, tmp_path):
    with Recognizer() as voices:
        own = voices.archive
        assert (own.count(), own.list(), own.voices(), own.export(tmp_path / "out")) == (0, [], [], [])
        assert (own.find(like=clip("en-1")), voices.speakers.list(), voices.speakers.count()) == ([], [], 0)
        of_a_voice = own.voice, own.find, own.sample, own.unmerge, own.erase
        for attempt in (*of_a_voice, lambda voice: own.name(voice, "ada"), lambda voice: own.merge(voice, "voice-2")):
            with pytest.raises(NotEnrolledError, match="no voice 'voice-1'"):
                attempt("voice-1")
        for attempt in (own.timeline, own.audio, own.remove, lambda recording: own.detach(recording, "voice-1")):
            with pytest.raises(NotEnrolledError, match="Recording 1 is not in the archive"):
                attempt(1)
    assert not home.parent.exists()


def test_the_archive_and_the_speakers_are_paged_alike(gallery):
    with Recognizer() as voices:
        for listed in (voices.archive.list, voices.speakers.list):
            assert listed(offset=10**30) == listed(limit=0) == []
            for wrong in ({"offset": -1}, {"limit": -1}, {"offset": 1.5}, {"limit": "2"}):
                with pytest.raises(UsageError, match="cannot be an offset or a limit"):
                    listed(**wrong)
