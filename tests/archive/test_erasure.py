"""What is erased is gone, whatever route it came by, and does not come back. What will go is said beforehand."""

import io
import shutil

import pytest
from episodes import EPISODES, at_level, cast, codes, episode, subtitles, switch_model, voiceprints, words_of
from killing import killed_at
from support import clip, sql, wav

from voxfuse import Clip, Recognizer
from voxfuse.errors import EnrolmentError, GalleryError, NotEnrolledError
from voxfuse.frontend import read
from voxfuse.pipeline import System
from voxfuse.transcripts import written
from voxfuse.workflows import enroll
from voxfuse.workflows.archive import analysis


def enrolled(voices):
    return {info.name: [own.source for own in voices.speakers.recordings(info.name)] for info in voices.speakers.list()}


def meanwhile(monkeypatch, module, name, action):
    """Have another program do something the first time that a function is called."""
    function, pending = getattr(module, name), [action]

    def interrupted(*arguments, **options):
        while pending:
            with Recognizer(segmenter="none") as other:
                pending.pop()(other)
        return function(*arguments, **options)

    monkeypatch.setattr(module, name, interrupted)


def test_removing_a_speaker_leaves_no_byte_of_them(voices, archive, home):
    theirs = voiceprints(home, "label = 3")
    voices.enroll("Carlo Flora", [clip("it-4"), clip("it-5"), clip("it-6")])
    assert theirs and all(stretch in home.read_bytes() for stretch in theirs)
    voices.speakers.remove("Carlo Flora")
    assert not any(stretch in home.read_bytes() for stretch in [*theirs, b"Flora"])
    assert cast(archive)[1] == ["unknown-1", "voice-1"]


def test_removing_a_recording_leaves_no_byte_of_it(voices, archive, home, show):
    archive.name("voice-3", "Carlo Flora")
    archive.name("voice-1", "allison")
    theirs = voiceprints(home, "recording = 2")
    archive.remove(show / "second.wav")
    assert not any(stretch in home.read_bytes() for stretch in [*theirs, b"second.wav", b"Flora"])
    assert ([speaker.name for speaker in voices.speakers.list()], voices.gallery.check()) == (["allison"], [])
    assert archive.add(show / "second.wav")[0].speakers[0].speaker == "voice-4"  # a label never passes on


def test_an_erased_stranger_does_not_come_back(voices, archive, home, show, monkeypatch):
    theirs = voiceprints(home, "label = 2")
    archive.erase("voice-2")
    assert not any(stretch in home.read_bytes() for stretch in theirs)
    switch_model(monkeypatch, voices)
    archive.add(show / "first.wav", again=True)
    assert archive.find(like=clip("fr-5")) == []
    assert (len(voiceprints(home, "fingerprint LIKE 'another%'")), cast(archive)[0]) == (4, ["voice-1", "unknown-2"])
    assert sql(home, "SELECT count(DISTINCT sample) FROM observations") == [(4,)]  # under either model


def sample_of(file):
    """A sample of the first voice in a file, from an archive of its own."""
    with Recognizer(":memory:", segmenter="none") as other:
        other.archive.add(file, speakers=2)
        return other.archive.sample("voice-1")


ROUTES = {
    "its timeline": lambda voices, file: voices.enroll_voice(
        "Bob", file, found := voices.timeline(file), found.voice_at(3)
    ),
    "a span": lambda voices, file: voices.enroll("Bob", Clip(file, 1, 7)),
    "a span of its bytes": lambda voices, file: voices.enroll("Bob", Clip(io.BytesIO(file.read_bytes()), 1, 7)),
    "a softer copy": lambda voices, file: voices.enroll_voice(
        "Bob", copy := at_level(file, 0.5), found := voices.timeline(copy), found.voice_at(3)
    ),
    "a span of a softer copy": lambda voices, file: voices.enroll("Bob", Clip(at_level(file, 0.5), 1, 7)),
    "a sample": lambda voices, file: voices.enroll("Bob", sample_of(file)),
    "all of it": lambda voices, file: voices.enroll("Bob", file, force=True),
}


@pytest.mark.parametrize("erasure", ["erase", "remove"])
@pytest.mark.parametrize("is_archived_first", [True, False])
@pytest.mark.parametrize("route", ROUTES)
def test_what_was_enrolled_from_a_recording_goes_with_it(home, show, route, is_archived_first, erasure):
    file = show / "second.wav"
    with Recognizer(segmenter="none") as voices:
        if is_archived_first:
            voices.archive.add(file)
        ROUTES[route](voices, file)
        voices.archive.add(file)
        ((audio,),) = sql(home, "SELECT samples FROM audio")
        done = voices.archive.erase("voice-1") if erasure == "erase" else voices.archive.remove(file)
        assert (done.speakers, enrolled(voices), voices.gallery.check()) == (["Bob"], {}, [])
    assert not any(trace in home.read_bytes() for trace in (b"Bob", audio[1000:1024], audio[2000:2024]))


def test_a_file_is_decoded_whole_once_for_all_its_spans_and_only_within_its_limit(home, show, monkeypatch):
    sounds, whole_sound = [], enroll.whole_sound
    monkeypatch.setattr(enroll, "whole_sound", lambda part: sounds.append(whole_sound(part)) or sounds[-1])
    with Recognizer() as voices:
        voices.enroll("Carlo", [Clip(show / "second.wav", 0, 4), Clip(show / "second.wav", 4, 8)])
        voices.enroll("Allison", Clip(show / "second.wav", 11, 18))
        assert voices.enroll("June", Clip(show / "third.wav", 1, 7, max_seconds=8))[0].status == "added"
    assert [sound is not None for sound in sounds] == [True, False]


@pytest.mark.parametrize("lost", [1, 8, 30, 200])
def test_a_sample_whose_origin_is_damaged_is_enrolled_as_any_file(voices, archive, lost):
    sample = archive.sample("voice-3")
    begins = sample.rindex(b"vxfo")
    assert voices.enroll("Carlo", sample[: begins + 4] + sample[begins + 4 + lost :])[0].status == "added"
    assert archive.remove("second.wav", dry_run=True).audio == []


def test_erasing_a_voice_leaves_what_was_enrolled_of_the_other(voices, archive, show):
    voices.enroll("allison", Clip(show / "second.wav", 10.5, 20))
    assert (archive.erase("voice-3").audio, enrolled(voices)) == ([], {"allison": ["second.wav"]})


def test_erased_speech_is_enrolled_only_by_force(voices, archive, show):
    archive.erase("voice-3")
    timeline = voices.timeline(file := show / "second.wav")
    for attempt in (
        lambda: voices.enroll_voice("Bob", file, timeline, "unknown-1"),
        lambda: voices.enroll("Bob", Clip(file, 1, 7)),
        lambda: voices.enroll("Bob", Clip(at_level(file, 0.5), 1, 7)),
        lambda: voices.enroll("Bob", sample_of(file)),
    ):
        with pytest.raises(EnrolmentError, match="that was erased"):
            attempt()
    (forced,) = voices.enroll("Bob", Clip(file, 1, 7), force=True)
    assert (forced.status, forced.notices[0].code, archive.erase("Bob").speakers) == (
        "added",
        "erased_voice_forced",
        ["Bob"],
    )


def test_an_adaptation_to_a_stranger_goes_with_their_voice(voices, archive, home, tmp_path):
    (guests := tmp_path / "guests").mkdir()
    voices.enroll("carlo", clip("it-5"))
    (done,) = archive.add(shutil.copy(clip("ru-1"), guests))
    assert voices.gallery.adapt_to_strangers(guests).people == 1
    assert (archive.erase(done.speakers[0].speaker).adaptation, voices.gallery.info().strangers) == (True, 0)


@pytest.mark.parametrize("statement", ["INSERT INTO people", "INSERT INTO audio", "REPLACE INTO embeddings"])
def test_a_kill_while_naming_leaves_nothing_of_it(voices, archive, statement):
    killed_at(statement, "Recognizer().archive.name('voice-2', 'June')")
    assert (enrolled(voices), archive.voice("voice-2").name, voices.gallery.check()) == ({}, None, [])


def test_a_recording_that_is_removed_while_a_voice_is_named_is_not_enrolled(voices, archive, monkeypatch):
    meanwhile(monkeypatch, enroll, "_namesakes", lambda other: other.archive.remove(1))
    archive.name("voice-2", "June")
    assert enrolled(voices) == {"June": ["third.wav"]}


def test_a_voice_that_is_erased_while_it_is_named_is_not_enrolled(voices, archive, monkeypatch):
    meanwhile(monkeypatch, enroll, "_namesakes", lambda other: other.archive.erase("voice-2"))
    with pytest.raises(NotEnrolledError):
        archive.name("voice-2", "June")
    assert enrolled(voices) == {}


def test_a_recording_that_is_removed_while_a_voice_of_its_timeline_is_enrolled(voices, show, monkeypatch):
    meanwhile(monkeypatch, enroll, "_namesakes", lambda other: other.archive.remove(2))
    with pytest.raises(GalleryError, match="removed from the archive"):
        ROUTES["its timeline"](voices, show / "second.wav")
    assert enrolled(voices) == {}


def test_a_recording_that_is_removed_while_it_is_analysed_stays_away(archive, show, monkeypatch):
    meanwhile(monkeypatch, analysis, "diarize", lambda other: other.archive.remove(2))
    (done,) = archive.add(show / "second.wav", again=True)
    assert (done.error.code, archive.count()) == ("changed_meanwhile", 2)

    meanwhile(
        monkeypatch, analysis, "diarize", lambda other: other.archive.remove(other.archive.add(show)[-1].recording)
    )
    (done,) = archive.add(show / "second.wav")
    assert (done.error.code, archive.count()) == ("changed_meanwhile", 2)
    assert archive.add(show / "second.wav")[0].status == "added"


@pytest.mark.parametrize("is_archived", [True, False])
def test_a_file_that_is_recorded_over_while_it_waits_is_not_stored(archive, show, monkeypatch, is_archived):
    file = show / ("first.wav" if is_archived else "new.wav")
    if not is_archived:
        file.write_bytes(episode(("ru-1", "ru-2")))
    before = cast(archive)
    meanwhile(monkeypatch, analysis, "Recording", lambda _: file.write_bytes(episode(("ru-3",), ("it-5",))))
    assert (archive.add(file, again=True)[0].error.code, cast(archive)) == ("changed_meanwhile", before)


def test_a_voice_that_is_erased_while_its_recording_is_analysed_stays_away(archive, show, monkeypatch):
    meanwhile(monkeypatch, analysis, "diarize", lambda other: other.archive.erase("voice-3"))
    archive.add(show / "second.wav", again=True)
    assert (cast(archive)[1], archive.find(like=clip("it-5"))) == (["unknown-1", "voice-1"], [])


@pytest.mark.parametrize("speakers", [None, 1, 4])
def test_an_erased_voice_outlasts_an_edit_of_level_and_any_number_of_speakers(archive, home, show, speakers):
    archive.erase("voice-3")
    (file := show / "second.wav").write_bytes(at_level(file, 0.7))
    assert [(done.status, done.recording) for done in archive.add(file)] == [("already_archived", 2)]
    archive.add(file, speakers=speakers, again=True)
    assert (cast(archive)[1], len(voiceprints(home, "recording = 2"))) == (["unknown-1", "voice-1"], 1)
    assert archive.find(like=clip("it-5")) == []


def test_all_the_voices_within_an_erased_one_stay_erased(home):
    with Recognizer(segmenter="none") as voices:
        voices.archive.add(audio := episode(*EPISODES["second.wav"]), speakers=1)
        voices.archive.erase("voice-1")
        voices.archive.add(audio, speakers=2, again=True)
        assert (cast(voices.archive), voices.archive.voices(), voiceprints(home, "true")) == ([["unknown-1"]], [], [])


@pytest.mark.parametrize("format", ["srt", "vtt", "json"])
@pytest.mark.parametrize("by", ["export", "timeline"])
def test_an_export_beside_the_recordings_is_not_read_back(archive, home, show, format, by):
    archive.add(show / "first.wav", transcript={"segments": [{"start": 0.5, "end": 19, "text": "Hello"}]})
    archive.name("voice-3", "Carlo Flora")
    if by == "export":
        archive.export(show, format=format)
    elif format != "json":
        (show / f"second.{format}").write_text(written(archive.timeline(2), format))
    assert [done.new_transcript for done in archive.add(show)] == [None] * 3
    archive.erase("Carlo Flora")
    assert ([words_of(archive, n) for n in (1, 2, 3)], b"Flora" in home.read_bytes()) == (["Hello", "", ""], False)


@pytest.mark.parametrize("format", ["srt", "vtt", "json"])
def test_an_export_that_has_lost_its_list_is_not_read_back(archive, show, tmp_path, format):
    (show / "first.en.srt").write_text(subtitles("In Cambridge"))
    archive.add(show)
    for number, name in enumerate(["Allison", "June", "Carlo Flora"], 1):
        archive.name(f"voice-{number}", name)
    for export in archive.export(tmp_path / "named", format=format):
        (show / export.name).write_bytes(export.read_bytes().replace(b"\n", b"\r\n"))
    (show / "first.en.srt").write_text(subtitles("In a town"))
    archive.remove("second.wav")
    archive.add(show, speakers=1)
    assert [words_of(archive, name) for name in EPISODES] == ["In a town", "", ""]


def test_a_user_s_words_take_the_place_of_an_export(archive, show):
    archive.export(show)
    (show / "second.srt").write_text(subtitles("Buongiorno"))
    assert [done.new_transcript for done in archive.add(show)] == [None, "second.srt", None]


def test_a_kill_during_an_upload_leaves_no_audio(voices, home, show):
    (show / "new.wav").write_bytes(episode(("ru-1", "ru-2")))
    killed_at("INSERT INTO samples", "Recognizer().archive.add(open(sys.argv[3], 'rb'))", show / "new.wav")
    (uploads := home.with_name("gallery.db.uploads")).joinpath(".voxfuse-draft").mkdir()
    assert len(list(uploads.iterdir())) == 2
    with Recognizer() as later:
        assert (later.archive.count(), list(uploads.iterdir())) == (3, [])


def test_a_kill_during_a_removal_keeps_the_upload_or_leaves_no_audio(archive, home):
    archive.add(episode(("ru-1", "ru-2")))
    for statement, left in (("INSERT INTO removals", 1), ("SELECT kept_as", 0)):
        killed_at(
            statement, "v = Recognizer(); v.archive.count(); seen.clear(); v.archive.remove(4)", nth=1 if left else 3
        )
        with Recognizer() as later:
            assert (later.archive.count() - 3, len(list(home.with_name("gallery.db.uploads").iterdir()))) == (
                left,
                left,
            )


def test_removing_a_speaker_says_first_which_voices_go_and_which_stay(voices, archive, home, voxfuse):
    voices.enroll("allison", [clip("en-1"), clip("en-2"), clip("en-3")])
    voices._session.gallery.pairs.suggest(1, 2, 1.0)  # Allison's voice may be June's
    before = home.read_bytes()
    erasure = voices.speakers.remove("allison", dry_run=True)
    assert (erasure.speakers, len(erasure.audio), erasure.staying) == (["allison"], 3, ["voice-2"])
    assert [(voice.label, voice.name, voice.confirmed) for voice in erasure.voices] == [("voice-1", "allison", False)]
    refused = voxfuse("speakers", "remove", "allison", status=2).err
    assert "voice-1 (in 3 recordings, only recognised as allison)" in refused and "stay, though" in refused
    assert "Nothing was erased" in voxfuse("speakers", "remove", "allison", "--dry-run").out
    assert home.read_bytes() == before
    assert voices.speakers.remove("allison") == erasure


def test_a_dry_run_neither_writes_nor_runs_a_model_and_says_if_more_may_go(voices, archive, home, monkeypatch):
    killed_at("UPDATE clock SET guessed", "Recognizer().enroll('carlo', sys.argv[3:])", clip("it-5"), clip("it-6"))
    assert voices.speakers.count() == 1
    before = home.read_bytes()
    with monkeypatch.context() as patched, Recognizer() as reader:
        patched.setattr(System, "__init__", lambda *_: pytest.fail("a system was loaded"))
        erasures = (reader.speakers.remove, "carlo"), (reader.archive.erase, "voice-3"), (reader.archive.remove, 2)
        assert all("out of date" in erase(what, dry_run=True).summary[-1] for erase, what in erasures)
    assert home.read_bytes() == before
    assert [voice.label for voice in voices.speakers.remove("carlo").voices] == ["voice-3"]
    assert "out of date" not in archive.remove(2, dry_run=True).summary[-1]


def test_removing_a_recording_asks_first_if_a_speaker_would_go(voices, archive, voxfuse, notices):
    for label, name in (("voice-3", "Carlo"), ("voice-2", "June")):
        archive.name(label, name)
    refused = voxfuse("archive", "remove", "second.wav", status=2).err
    assert "People who go altogether: Carlo." in refused and "--yes" in refused
    assert "first.wav (June)" in voxfuse("archive", "remove", "first.wav").err
    assert (enrolled(voices), codes(notices)) == ({"Carlo": ["second.wav"], "June": ["third.wav"]}, [])


def test_whoever_loses_all_their_audio_with_a_recording_is_not_enrolled_again_unasked(voices, archive, show):
    archive.name("voice-2", "June")
    voices.speakers.remove("June", recording=voices.speakers.recordings("June")[1].id)
    assert (archive.remove("first.wav").unenrolled, enrolled(voices)) == (["June"], {})
    assert (archive.name("June", "June").confirmed, enrolled(voices)) == (True, {"June": ["third.wav"]})


def test_removing_a_recording_names_those_who_stay_enrolled_from_a_cut_of_it(voices, archive):
    voices.enroll("Carlo", wav(read(archive.sample("voice-3")).samples), force=True)
    assert archive.remove("second.wav").staying == ["Carlo"]


def test_an_export_says_which_earlier_ones_it_leaves(archive, tmp_path, notices):
    archive.export(tmp_path / "named")
    archive.remove("second.wav")
    archive.export(tmp_path / "named", overwrite=True)
    assert (codes(notices), notices[0].cause.endswith(": second.srt.")) == (["exports_left"], True)
