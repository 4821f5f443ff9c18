"""Timelines through the recognizer and the command line."""

import json

import numpy as np
import pytest
from pyannote.database.util import load_rttm
from support import heard, tiny_model, wav

from voxfuse import Clip, Recognizer
from voxfuse.audio import Recording, Segment
from voxfuse.diarization import Timeline, Turn, Voice, clear_speech
from voxfuse.errors import CorpusError, EnrolmentError, ModelError, UsageError
from voxfuse.identity.assign import Claim, assign, one_person_on_two_microphones
from voxfuse.metrics.diarization import diarization_error
from voxfuse.runtime.hub import DownloadError
from voxfuse.workflows import segmenters
from voxfuse.workflows.timeline import _joined

CLIPS = ("en-5", "it-5", "fr-5", "it-6", "en-6", "fr-6")
MEETING = heard(*CLIPS)
ENDS = np.cumsum([0, *(heard(name).seconds for name in CLIPS)])
TRUTH = [(ENDS[n], ENDS[n + 1], name[:2]) for n, name in enumerate(CLIPS)]


def labels(timeline):
    return [voice.speaker for voice in timeline.speakers]


def rttm(path, turns, file="meeting", channel=1):
    with path.open("a", encoding="utf-8") as out:
        out.writelines(f"SPEAKER {file} {channel} {a} {b - a} <NA> <NA> {who} <NA> <NA>\n" for a, b, who in turns)
    return path


def test_turns_are_named_and_a_stranger_can_be_enrolled(voices):
    voices.speakers.remove("carlo")
    found = voices.timeline(MEETING)
    assert [turn.speaker for turn in found.turns] == ["allison", "unknown-1", "june", "unknown-1", "allison", "june"]
    assert diarization_error(TRUTH, [(turn.start, turn.end, turn.speaker) for turn in found.turns]) < 0.08
    voices.enroll_voice("carlo", MEETING, found, "unknown-1")
    assert voices.identify(heard("it-1")).speaker == "carlo"


def test_naming_one_voice_after_another_names_those_voices(voxfuse, tmp_path):
    (file := tmp_path / "meeting.wav").write_bytes(wav(MEETING.samples))
    table = voxfuse("timeline", file, "--enroll", "unknown-1=first").out
    assert ("first" in table, "unknown-1" in table, "unknown-3" in table) == (True, False, True)
    (found,) = voxfuse("timeline", file, "--enroll", "unknown-2=Zoë", "--json").lines
    named = [(voice["speaker"], voice["known"]) for voice in found["speakers"]]
    assert named == [("first", True), ("Zoë", True), ("unknown-3", False)]
    with Recognizer() as voices:
        assert [voices.identify(heard(name)).speaker for name in ("en-1", "it-1")] == ["first", "Zoë"]
        with pytest.raises(UsageError, match="Choose one of: first, Zoë, unknown-3"):
            voices.enroll_voice("other", file, voices.timeline(file), "unknown-1")


def test_a_number_is_reserved_only_by_enrolling_that_stranger_from_that_sound(voices):
    for name in ("carlo", "june"):
        voices.speakers.remove(name)
    found = voices.timeline(MEETING)
    assert labels(found) == ["allison", "unknown-1", "unknown-2"]
    voices.enroll_voice("allison", MEETING, found, "allison")
    voices.enroll_voice("carlo", MEETING, found, "unknown-1")
    assert labels(voices.timeline(MEETING)) == ["allison", "carlo", "unknown-2"]
    assert labels(voices.timeline(heard("it-1", "it-2", "fr-1", "fr-2"))) == ["carlo", "unknown-1"]


def test_no_gallery_a_hint_one_voice_and_none(home):
    with Recognizer() as voices:
        assert labels(voices.timeline(MEETING)) == ["unknown-1", "unknown-2", "unknown-3"]
        assert [len(voices.timeline(MEETING, speakers=hint).speakers) for hint in (1, 2, 6)] == [1, 2, 3]
        assert voices.timeline(Clip(MEETING, start=12)).turns[0].start == pytest.approx(12, abs=0.5)
        assert len(voices.timeline(heard(*(f"it-{n}" for n in range(1, 7)))).speakers) == 1
        assert len(voices.timeline(heard("it-1").cut(0.2, 0.9)).speakers) == 1
        assert voices.timeline((np.zeros(50_000), 8000)).turns == []
        assert voices.timeline((np.zeros(0), 8000)).turns == []
    assert not home.parent.exists()


def test_a_stranger_never_gets_a_label_that_an_earlier_release_let_someone_be_called(voices):
    voices.speakers.remove("carlo")
    voices._session.gallery.database.rows("UPDATE people SET name = 'unknown-1' WHERE name = 'june'")
    assert [(v.speaker, v.known) for v in voices.timeline(heard("it-5", "it-6")).speakers] == [("unknown-2", False)]


def test_sides_are_handled_apart(voices, tmp_path):
    call = wav(heard("fr-5", "fr-6").samples, heard("it-5", "it-6").samples)
    assert {(turn.channel, turn.speaker) for turn in voices.timeline(call).turns} == {(1, "june"), (2, "carlo")}
    for channel in (1, 2):
        rttm(tmp_path / "call.rttm", [(0, 8, "someone")], channel=channel)
    found = voices.timeline(call, turns=tmp_path / "call.rttm")
    assert [(turn.channel, turn.speaker) for turn in found.turns] == [(1, "june"), (2, "carlo")]


def test_turns_of_a_mixed_down_call_are_heard_on_their_own_sides(voices, tmp_path):
    june, carlo = heard("fr-5").cut(0, 4).samples, heard("it-5").cut(0, 4).samples
    call = wav(np.r_[june, 0 * carlo], np.r_[0 * june, carlo])
    found = voices.timeline(call, turns=rttm(tmp_path / "call.rttm", [(0, 4, "A"), (4, 8, "B")]))
    assert found.turns == [Turn(0, 4, "june", 1), Turn(4, 8, "carlo", 2)]


def test_another_tools_speakers_are_named_and_its_turns_kept(voices, tmp_path):
    voices.speakers.remove("carlo")
    (file := tmp_path / "my meeting.wav").write_bytes(wav(MEETING.samples))
    turns = rttm(rttm(tmp_path / "all.rttm", [(0, 9, "x")], "other"), TRUTH, "my_meeting")
    found = voices.timeline(file, turns=turns)
    assert [(v.speaker, v.known) for v in found.speakers] == [("allison", True), ("it", False), ("june", True)]
    np.testing.assert_allclose([turn.start for turn in found.turns], ENDS[:-1], atol=1e-3)
    assert voices.timeline(Clip(file, start=1, end=3), turns=turns).turns[0].start == 1
    # A label is no evidence, so a stranger whom the other tool calls by an enrolled name does not keep it.
    assert labels(voices.timeline(file, turns=rttm(tmp_path / "a.rttm", [(*TRUTH[1][:2], "june")]))) == ["unknown-1"]
    with pytest.raises(CorpusError, match="several recordings"):
        voices.timeline(MEETING, turns=turns)
    for others in (rttm(tmp_path / "ms.rttm", [(1500, 4000, "a")]), rttm(tmp_path / "empty.rttm", [])):
        with pytest.raises(CorpusError, match="No turn"):
            voices.timeline(MEETING, turns=others)


def test_turns_under_two_spellings_of_a_recording_s_id_are_all_taken(voices, tmp_path):
    (file := tmp_path / "meeting.wav").write_bytes(wav(MEETING.samples))
    turns = rttm(rttm(tmp_path / "all.rttm", TRUTH[:2], "meeting"), TRUTH[2:], "meeting.wav")
    assert len(voices.timeline(file, turns=turns).turns) == len(TRUTH)


@pytest.mark.parametrize(
    ("second_turn", "second_llr", "named"), [((10, 20), 6, [0, 1]), ((5, 20), 6, [0]), ((10, 20), 2, [0])]
)
def test_two_voices_share_a_name_only_if_they_can_be_one_person(second_turn, second_llr, named):
    allows = one_person_on_two_microphones([[Segment(0, 10)], [Segment(*second_turn)]])
    assert list(assign([Claim(1, 7, second_llr), Claim(0, 7, 8)], allows)) == named


def test_overlap_and_its_edges_are_not_enrolled():
    clock = Recording((np.arange(20_000) / 20_000 * 1.0, 4000))  # each sample tells its time, in fifths of the whole
    timeline = Timeline.of("a", 5, [Turn(0, 4, "a"), Turn(1, 2, "b"), Turn(4, 5, "c")], {}, [])
    assert clear_speech(timeline, "a") == (1, [(0, 0.75), (2.25, 3.75)])
    times = 5 * _joined(clock, *clear_speech(timeline, "a")).samples
    np.testing.assert_allclose(times, np.r_[0:3000, 9000:15_000] / 4000, atol=1e-4)
    with pytest.raises(EnrolmentError, match="never speaks alone"):
        clear_speech(timeline, "b")


def test_the_segmenter_is_fetched_only_for_a_timeline_and_never_without_models(monkeypatch):
    asked, notices, speech = [], [], heard("it-1")

    def refuse(reference, _):
        asked.append(reference)
        raise DownloadError("the hub cannot be reached")

    monkeypatch.setattr(segmenters, "locate", refuse)
    for options in ({"model": "none"}, {"model": "auto", "segmenter": "none"}):
        with Recognizer(":memory:", **options) as voices:
            assert voices.timeline(speech).turns
    with Recognizer(":memory:", model="auto", notify=notices.append) as voices:  # no speaker model can be had
        voices.enroll("carlo", speech)
        assert not asked
        assert [labels(voices.timeline(speech)) for _ in range(2)] == [["carlo"]] * 2
    assert asked == [segmenters.DEFAULT_SEGMENTER]
    assert [notice.code for notice in notices].count("segmenter_fallback") == 1


def test_a_segmenter_that_was_asked_for_must_work(tmp_path, monkeypatch):
    monkeypatch.setenv("VOXFUSE_SEGMENTER", str(tmp_path / "missing.onnx"))
    for option, cause in ((None, "no such segmenter"), (tiny_model(tmp_path / "speaker.onnx"), "not a segmenter")):
        with Recognizer(segmenter=option) as voices, pytest.raises(ModelError, match=cause):
            voices.timeline(heard("it-1"))


def test_a_plot_never_overwrites_an_input(voxfuse, tmp_path):
    (audio := tmp_path / "talk.png").write_bytes(data := wav(heard("it-1").samples))
    turns = rttm(tmp_path / "turns.svg", [(0, 2, "a")])
    (link := tmp_path / "link.pdf").hardlink_to(audio)
    for plot in (link, turns):
        assert "would overwrite" in voxfuse("timeline", audio, "--turns", turns, "--plot", plot, status=2).err
    assert (audio.read_bytes(), turns.read_text()[:7]) == (data, "SPEAKER")


def test_names_cannot_break_the_formats(tmp_path):
    names = ["Ada L", "Ada_L", "<b>\n\n--> $\\x$"]
    turns = [Turn(3600 + n, 3600.5 + n, name) for n, name in enumerate(names)]
    timeline = Timeline("my call.wav", 3700, [Voice(name, True, 0.5) for name in names], turns, [])
    (tmp_path / "t.rttm").write_text(timeline.to_rttm())
    assert len(load_rttm(tmp_path / "t.rttm")["my_call"].labels()) == 3
    assert timeline.to_vtt().startswith("WEBVTT\n\n01:00:00.000 --> 01:00:00.500\n<v Ada L>Ada L\n")
    assert (timeline.to_vtt().count("-->"), "<b>" in timeline.to_vtt()) == (3, False)
    assert list(json.loads(json.dumps(timeline.to_json()))) == ["file", "seconds", "speakers", "turns", "notices"]
    timeline.plot(tmp_path / "t.png")
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")
