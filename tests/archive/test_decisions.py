"""What a user has said of people holds, and can be taken back."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from episodes import EPISODES, cast, codes, episode
from killing import killed_at
from support import clip

from voxfuse import Clip, Recognizer
from voxfuse.errors import UsageError
from voxfuse.pipeline import System
from voxfuse.workflows import enroll

AT_FIRST = [["voice-1", "voice-2"], ["voice-3", "voice-1"], ["voice-2", "voice-1"]]


def test_removing_the_only_enrolled_recording_leaves_the_archive_as_it_is(voices, archive):
    archive.name("voice-3", "Carlo")
    (guessed,) = voices.enroll("June", episode(("fr-5", "fr-6")))
    assert cast(archive)[0] == ["voice-1", "June"]
    done = voices.speakers.remove("Carlo", recording=voices.speakers.recordings("Carlo")[0].id)
    voices.speakers.remove("June", recording=guessed.recording)
    assert (done.unenrolled, voices.speakers.list()) == (["Carlo"], [])
    assert cast(archive) == [["voice-1", "voice-2"], ["Carlo", "voice-1"], ["voice-2", "voice-1"]]
    assert archive.find(like=clip("it-5")) == archive.find("Carlo")
    voices.speakers.rename("Carlo", "Carlo F")
    voices.enroll("June", episode(("fr-5", "fr-6")))
    assert cast(archive)[:2] == [["voice-1", "June"], ["Carlo F", "voice-1"]]


def test_decisions_outlast_listening_for_one_speaker(archive, show):
    archive.name("voice-1", "allison")
    archive.detach("third.wav", "allison")
    archive.merge("voice-3", "voice-2")
    decided, turns = cast(archive), [archive.timeline(number).turns for number in (1, 2, 3)]
    assert [codes(done.notices) for done in archive.add(show, speakers=1, again=True)] == [["decisions_kept"]] * 3
    assert cast(archive) == decided
    archive.add(show, again=True)
    assert cast(archive) == decided == [["allison", "voice-2"], ["voice-2", "allison"], ["voice-2", "voice-4"]]
    archive.add(show, speakers=2, again=True)
    assert [archive.timeline(number).turns for number in (1, 2, 3)] == turns
    assert archive.unmerge("voice-3").recordings == 1


def test_a_name_stays_with_its_own_speech_when_a_voice_grows_and_shrinks_again(archive, show):
    archive.name("voice-3", "Carlo")
    archive.add(show / "second.wav", speakers=1, again=True)
    assert cast(archive)[1] == ["Carlo"]
    archive.add(show / "second.wav", again=True)
    assert cast(archive)[1] == ["Carlo", "voice-1"]


@pytest.mark.parametrize("files", [["second.wav"], ["first.wav", "third.wav"], [*EPISODES]])
def test_labels_come_back_with_their_turns_after_listening_for_one_speaker(voices, archive, show, files):
    paths = [show / name for name in files]
    assert [len(done.speakers) for done in archive.add(paths, speakers=1, again=True)] == [1] * len(files)
    assert voices.gallery.check() == []
    archive.add(paths, speakers=2, again=True)
    assert (cast(archive), voices.gallery.check()) == (AT_FIRST, [])


def test_a_label_that_is_heard_nowhere_else_comes_back_too(home):
    with Recognizer(segmenter="none") as voices:
        voices.archive.add(audio := episode(*EPISODES["second.wav"]), speakers=2)
        voices.archive.add(audio, speakers=1, again=True)
        assert len(voices.archive.voices()) == 1
        voices.archive.add(audio, speakers=2, again=True)
        assert cast(voices.archive) == [["voice-1", "voice-2"]]


def test_a_label_that_was_erased_meanwhile_does_not_come_back(archive, show):
    (done,) = archive.add(show / "first.wav", speakers=1, again=True)
    (lost,) = set(AT_FIRST[0]) - {done.speakers[0].speaker}
    archive.erase(lost)
    archive.add(show / "first.wav", speakers=2, again=True)
    assert set(cast(archive)[0]) == {done.speakers[0].speaker, "voice-4"}


def test_a_label_that_was_recognised_as_someone_since_erased_does_not_come_back(home):
    with Recognizer(segmenter="none") as voices:
        voices.archive.add(audio := episode(*EPISODES["second.wav"]), speakers=2)
        for label in ("voice-1", "voice-2"):
            voices.enroll(f"heard as {label}", voices.archive.sample(label), force=True)
        voices.archive.add(audio, speakers=1, again=True)
        (kept,) = voices.archive.voices()
        (lost,) = {"voice-1", "voice-2"} - {kept.label}
        voices.speakers.remove(f"heard as {lost}")
        voices.archive.add(audio, speakers=2, again=True)
        assert {voice.label for voice in voices.archive.voices()} == {kept.label, "voice-3"}


def test_a_named_voice_is_split_only_by_asking_for_more_speakers(home):
    with Recognizer(segmenter="none") as voices:
        voices.archive.add(audio := episode(*EPISODES["second.wav"]), speakers=1)
        voices.archive.name("voice-1", "Carlo")
        assert [voice.speaker for voice in voices.archive.add(audio, again=True)[0].speakers] == ["Carlo"]
        assert [voice.speaker for voice in voices.archive.add(audio, speakers=2, again=True)[0].speakers] == [
            "Carlo",
            "voice-2",
        ]


def test_enrolling_an_archived_voice_from_its_timeline_names_it(voices, archive, show):
    voices.enroll_voice("Bob", show / "first.wav", voices.timeline(show / "first.wav"), "voice-2")
    assert (archive.voice("voice-2").speaker, archive.voice("Bob").confirmed) == ("Bob", True)


@pytest.mark.parametrize("name", ["voice-1", "voice-99", "unknown-2", "Voice-3", " UNKNOWN-1 "])
def test_no_name_may_look_like_a_label(voices, archive, show, name):
    archive.name("voice-2", "june")
    attempts = [
        lambda: voices.speakers.rename("june", name),
        lambda: archive.name("voice-3", name),
        lambda: archive.name("june", name),
        lambda: voices.enroll(name, clip("ru-1")),
        lambda: voices.enroll_voice(name, show / "second.wav", voices.timeline(show / "second.wav"), "voice-3"),
    ]
    for attempt in attempts:
        with pytest.raises(UsageError, match="reads as a label"):
            attempt()
    assert [voice.speaker for voice in archive.voices()] == ["voice-1", "june", "voice-3"]


@pytest.mark.parametrize("names", [("Ada", "Bob"), ("Ada", "Ada")])
def test_two_calls_at_once_enrol_a_voice_once(voices, archive, monkeypatch, names):
    both_have_listened, namesakes, waited = threading.Barrier(2), enroll._namesakes, threading.local()

    def in_step(*arguments):
        if not hasattr(waited, "once"):
            waited.once = both_have_listened.wait(60)
        return namesakes(*arguments)

    def name(own):
        with Recognizer() as other:
            other.archive.name("voice-2", own)

    monkeypatch.setattr(enroll, "_namesakes", in_step)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(name, names))
    assert [(info.name, info.recordings) for info in voices.speakers.list()] == [(archive.voice("voice-2").name, 2)]


@pytest.mark.parametrize(
    "undo",
    [
        lambda archive: archive.unmerge("voice-2"),
        lambda archive: archive.detach("first.wav", "voice-1"),
        lambda archive: archive.detach("third.wav", "voice-2"),
    ],
    ids=["unmerge", "detach", "detach by the label that went"],
)
def test_merging_two_who_talk_together_warns_and_can_be_undone(archive, show, undo):
    merged = archive.merge("voice-1", "voice-2")
    assert (codes(merged.notices), merged.labels) == (["talk_together"], ["voice-1", "voice-2"])
    archive.add(show, speakers=1, again=True)
    assert cast(archive) == [["voice-1"], ["voice-3", "voice-1"], ["voice-1"]]
    assert (undo(archive).label, cast(archive)) == ("voice-2", AT_FIRST)


def test_naming_and_merging_speakers_warn_of_two_who_talk_together(voices, archive, notices):
    archive.name("voice-1", "allison")
    assert "talk_together" in codes(archive.name("voice-3", "allison", force=True).notices)
    assert (archive.unmerge("voice-3").name, len(voices.speakers.recordings("allison"))) == (None, 3)
    archive.name("voice-2", "june")
    voices.speakers.merge("june", "allison")
    assert (codes(notices), cast(archive)[0]) == (["talk_together"], ["allison"])
    voices.speakers.unmerge("june")
    assert cast(archive) == [["allison", "june"], ["voice-3", "allison"], ["june", "allison"]]


@pytest.mark.parametrize("wrongly", ["merged", "named", "merged as speakers"])
def test_what_was_linked_after_a_wrong_merge_stays_with_its_own_voice(voices, archive, wrongly):
    archive.name("voice-3", "Carlo")
    if wrongly == "merged as speakers":
        archive.name("voice-2", "June")
        voices.speakers.merge("June", "Carlo")
    else:
        archive.merge("voice-2", "Carlo") if wrongly == "merged" else archive.name("voice-2", "Carlo", force=True)
    for names in (("it-5", "it-6"), ("fr-5", "fr-6")):
        assert archive.add(episode(names), false_accept_rate=0.3)[0].speakers[0].speaker == "Carlo"
    june = (
        voices.speakers.unmerge("June").name if wrongly == "merged as speakers" else archive.unmerge("voice-2").speaker
    )
    assert cast(archive)[3:] == [["Carlo"], [june]]


def test_undoing_a_merge_says_nothing_of_a_guess(voices, archive):
    archive.merge("voice-3", "voice-2")
    voices.enroll("Carlo", [clip("it-4"), clip("it-5"), clip("it-6")])
    voices._session.gallery.people.set_guess(2, voices._session.gallery.people.named("Carlo").id, 1)
    assert archive.unmerge("voice-3").speaker == "Carlo"


def test_rejecting_a_guess_leaves_the_enrolment_alone(voices, archive, show):
    voices.enroll("Carlo", Clip(show / "second.wav", 1, 7))
    assert (archive.detach("second.wav", "Carlo").speaker, voices.speakers.count()) == ("voice-3", 1)


def test_only_what_was_merged_can_be_unmerged(archive, voxfuse):
    assert not archive.merge("voice-3", "voice-2").notices
    assert "merged into it: voice-3" in voxfuse("archive", "unmerge", "voice-2", status=2).err
    assert (
        voxfuse("archive", "unmerge", "voice-3").out == "voice-3 is a voice of its own again, heard in 1 recording.\n"
    )
    assert (cast(archive), archive.voice("voice-3").maybe) == (AT_FIRST, [])


def test_a_rejected_name_stays_rejected_when_it_is_spelt_anew(voices, archive):
    archive.name("voice-1", "Alison")
    archive.detach("second.wav", "Alison")
    archive.name("Alison", "Allison")
    assert cast(archive) == [["Allison", "voice-2"], ["voice-3", "voice-4"], ["voice-2", "Allison"]]


def test_reading_the_archive_neither_writes_nor_runs_a_model(
    voices, archive, home, show, tmp_path, monkeypatch, notices
):
    killed_at("UPDATE clock SET guessed", "Recognizer().enroll('carlo', sys.argv[3:])", clip("it-5"), clip("it-6"))
    assert voices.speakers.count() == 1
    before = home.read_bytes()
    with monkeypatch.context() as meanwhile, Recognizer(notify=notices.append) as reader:
        meanwhile.setattr(System, "__init__", lambda *_: pytest.fail("a system was loaded"))
        own = reader.archive
        answers = own.voices(), own.list(), own.find("voice-3"), own.voice("voice-3"), own.timeline(1)
        assert all([*answers, own.sample("voice-3"), own.export(tmp_path / "out"), reader.timeline(show / "first.wav")])
    assert (home.read_bytes() == before, set(codes(notices))) == (True, {"names_out_of_date"})
    archive.update()
    assert cast(archive)[1] == ["carlo", "voice-1"]
