"""Live audio: utterances, early answers and verdicts, from Python, a pipe and the microphone."""

import itertools
import re
import sys
import tracemalloc
import types

import numpy as np
import pytest
from support import clip, heard, pcm, wav

from voxfuse import Recognizer, VoxfuseError
from voxfuse.audio import RATE, Audio
from voxfuse.cli.microphone import guided_takes, microphone_blocks
from voxfuse.frontend import find_speech
from voxfuse.frontend.live_vad import LiveVad
from voxfuse.frontend.vad import HOP
from voxfuse.workflows import matcher


def listen(voices, data, size=4000, rate=RATE):
    listener = voices.stream(rate)
    events = [event for at in range(0, len(data), size) for event in listener.feed(data[at : at + size])]
    return events + listener.finish()


def of_type(events, kind):
    return [event for event in events if event.type == kind]


def verdicts(events):
    return [event.speaker for event in of_type(events, "speech_ended")]


def with_pauses(*parts):
    return np.concatenate([np.pad(part.samples, (0, RATE)) for part in parts])


def without_pauses(audio):
    return audio.joined(find_speech(audio))


def assert_well_formed(events):
    """Every utterance begins, is answered, and ends once, with the last answer as its verdict."""
    letters = {"speech_began": "(", "speaker_changed": "c", "speaker": "s", "speech_ended": ")"}
    assert re.fullmatch(r"(\(s*c?s+\))+", "".join(letters[event.type] for event in events))
    for answer, event in itertools.pairwise(events):
        if event.type == "speech_ended":
            assert event.speaker == answer.speaker
            assert (event.llr is None) == (event.speaker is None)
            assert event.speech_seconds > 0


@pytest.fixture
def rates(monkeypatch):
    """The false accept rate of each decision that names a voice."""
    asked, decide = [], matcher.decide
    monkeypatch.setattr(matcher, "decide", lambda *args, **options: asked.append(args[3]) or decide(*args, **options))
    return asked


def test_the_live_detector_finds_what_the_offline_one_does():
    audio, vad = Audio(with_pauses(heard("fr-5"), heard("it-1").cut(0.1, 0.5)), RATE), LiveVad(kept_seconds=60)
    list(vad.feed(audio.samples))
    vad.finish()
    offline = {n for start, end in find_speech(audio) for n in range(round(start / HOP), round(end / HOP))}
    assert len(offline ^ set(vad.speech_frames(0).tolist())) < 0.05 * len(offline)


def test_each_utterance_ends_with_the_verdict_that_identify_gives(voices):
    parts = [heard(name).cut(0, 3.5) for name in ("fr-5", "ru-1", "it-5")]
    events = listen(voices, with_pauses(*parts))
    assert_well_formed(events)
    results = [voices.identify(part) for part in parts]
    assert verdicts(events) == [result.speaker for result in results] == ["june", None, "carlo"]
    assert events[-1].llr == pytest.approx(results[-1].candidates[0].llr, rel=0.2)
    assert events[-1].time == pytest.approx(2 * 4.5 + 3.5, abs=0.3)


def test_a_name_comes_while_the_speaker_still_speaks(voices):
    early = voices.stream().feed(heard("it-5").cut(0, 4).samples)
    assert [(event.type, event.speaker) for event in early] == [("speech_began", None), ("speaker", "carlo")]


def test_a_voice_that_cuts_in_ends_the_utterance(voices):
    first, second = without_pauses(heard("fr-5")), without_pauses(heard("it-5"))
    events = listen(voices, np.concatenate([first.samples, second.samples]))
    assert_well_formed(events)
    assert verdicts(events) == ["june", "carlo"]
    (change,) = of_type(events, "speaker_changed")
    assert change.time == pytest.approx(first.seconds, abs=1)


def test_the_speaker_changes_only_when_somebody_else_speaks(voices):
    words = [without_pauses(heard("it-5")).cut(at, at + 0.6) for at in range(4)]
    events = listen(voices, with_pauses(heard("fr-5").cut(0, 3), heard("it-6").cut(0, 3), *words))
    assert_well_formed(events)
    assert len(verdicts(events)) == 6
    assert [event.time for event in of_type(events, "speaker_changed")] == [pytest.approx(4, abs=0.4)]


def test_a_short_word_has_the_whole_rate_and_a_long_utterance_shares_it(voices, rates):
    listener = voices.stream(false_accept_rate=0.05)
    listener.feed(with_pauses(heard("it-1").cut(0.1, 0.5)))
    assert rates == [0.05]
    listener.feed(without_pauses(heard("it-5")).samples)
    listener.finish()
    assert len(rates) >= 4
    assert sum(rates[1:]) == pytest.approx(0.05)


def test_a_name_is_withdrawn_when_it_no_longer_holds(voices):
    speech, listener = np.resize(without_pauses(heard("it-5", "it-6")).samples, 17 * RATE), voices.stream()
    assert listener.feed(speech[: 4 * RATE])[-1].speaker == "carlo"
    voices.speakers.remove("carlo")
    assert [(event.type, event.speaker) for event in listener.feed(speech[4 * RATE :])] == [("speaker", None)]


def test_a_voice_without_a_name_is_tried_again_after_15_s(voices):
    voices.speakers.remove("carlo")
    speech, listener = without_pauses(heard("it-4", "it-5", "it-6")).samples, voices.stream()
    assert [event.speaker for event in listener.feed(np.resize(speech, 18 * RATE))] == [None, None]
    voices.enroll("carlo", [clip("it-1"), clip("it-2")])
    assert [(event.type, event.speaker) for event in listener.feed(np.resize(speech, 15 * RATE))] == [
        ("speaker", "carlo")
    ]


def test_memory_stays_flat(voices):
    speech, listener, held = np.resize(without_pauses(heard("it-5")).samples, 21 * RATE), voices.stream(), []
    listener.feed(speech)
    tracemalloc.start()
    for _ in range(2):
        listener.feed(speech)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < speech.nbytes / 4


def test_neither_the_size_nor_the_type_of_the_chunks_changes_anything(voices):
    samples = pcm(Audio(with_pauses(heard("fr-5").cut(0, 2), heard("it-5").cut(0, 2)), RATE).resampled(44100))
    expected = listen(voices, samples, 10**7, 44100)
    assert len(verdicts(expected)) == 2
    for data in (bytearray(samples), memoryview(samples.tobytes()), memoryview(samples), samples[:, None]):
        assert listen(voices, data, 777, 44100.0) == expected


@pytest.mark.parametrize("chunk", ["text", None, np.zeros((9, 2)), np.array(["a"]), np.array([np.nan])], ids=repr)
def test_a_bad_chunk_is_refused_and_loses_nothing(voices, chunk):
    listener = voices.stream()
    listener.feed(heard("it-5").cut(0, 3).samples)
    with pytest.raises(VoxfuseError):
        listener.feed(chunk)
    assert verdicts(listener.finish()) == ["carlo"]


@pytest.mark.parametrize("rate", [0, 1e9, float("nan"), "16000", None])
def test_a_bad_rate_is_refused(voices, rate):
    with pytest.raises(VoxfuseError):
        voices.stream(rate)


@pytest.mark.parametrize("seconds", [0, 0.01, 3])
def test_silence_gives_no_events_and_a_finished_stream_takes_no_more(voices, seconds):
    listener = voices.stream()
    assert listener.feed(np.zeros(round(seconds * RATE))) + listener.finish() + listener.finish() == []
    with pytest.raises(VoxfuseError, match="finished"):
        listener.feed(b"")


def test_without_a_gallery_everybody_is_a_stranger(home):
    with Recognizer(home) as voices:
        assert verdicts(listen(voices, heard("it-5").cut(0, 2).samples)) == [None]


@pytest.mark.parametrize("form", ["raw", "wav", "opus"])
def test_listen_obeys_the_header_of_what_is_piped(gallery, voxfuse, form):
    voice = heard("it-5")
    data = {
        "raw": pcm(voice.resampled(8000)).tobytes(),
        "wav": wav(*[voice.resampled(48_000).samples] * 2, rate=48_000),
        "opus": clip("it-5").read_bytes(),
    }[form]
    last = voxfuse("listen", "--rate", 8000, "--json", stdin=data).lines[-1]
    assert (last["type"], last["speaker"]) == ("speech_ended", "carlo")
    assert last["time"] == pytest.approx(voice.seconds, abs=0.4)


def plug_in(monkeypatch, sound):
    """A microphone that works only at the rate of ``sound``, and plays it over and over."""

    class Stream:
        def __init__(self, samplerate=None, **_):
            if samplerate not in (None, sound.rate):
                raise OSError("Invalid sample rate")
            self.samplerate, self._at = float(sound.rate), 0

        def __enter__(self):
            return self

        def __exit__(self, *error): ...

        def read(self, size):
            self._at += size
            return sound.samples.take(np.arange(self._at - size, self._at), mode="wrap")[:, None], False

    monkeypatch.setitem(sys.modules, "sounddevice", types.SimpleNamespace(InputStream=Stream, PortAudioError=OSError))


def test_the_microphone_opens_at_its_own_rate(monkeypatch):
    plug_in(monkeypatch, heard("it-1").resampled(44_100))
    block = next(microphone_blocks())
    assert (block.rate, block.seconds) == (44_100, pytest.approx(0.1))


@pytest.mark.parametrize(("phrase", "count", "seconds"), [(None, 1, 15.2), ("ciao", 5, 1.5)])
def test_the_microphone_stops_when_there_is_enough(monkeypatch, phrase, count, seconds):
    sound = Audio(np.pad(heard("it-1").samples[:24_000], (0, 24_000)), RATE) if phrase else heard("it-1", "it-2")
    plug_in(monkeypatch, sound.resampled(48_000))
    takes = guided_takes(phrase)
    assert len(takes) == count
    for take in takes:
        assert sum(segment.seconds for segment in find_speech(take)) == pytest.approx(seconds, abs=0.5)
