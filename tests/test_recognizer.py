import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import clip, heard, pcm, takes_of, wav

from voxfuse import Clip, Recognizer
from voxfuse.audio import Audio
from voxfuse.augment.conditions import Degradation
from voxfuse.corpus import Entry
from voxfuse.errors import EmptyGalleryError, EnrolmentError, NotEnrolledError, TwoSidesError
from voxfuse.frontend import analyse
from voxfuse.identity import cohort


def llrs(result):
    return {candidate.speaker: candidate.llr for candidate in result.candidates}


@pytest.fixture(scope="module")
def reader(demo_gallery):
    with Recognizer(demo_gallery, model="none") as recognizer:
        yield recognizer


@pytest.mark.parametrize(("name", "speaker"), [("en-6", "allison"), ("fr-6", "june"), ("it-6", "carlo")])
def test_names_the_enrolled(reader, name, speaker, rng):
    assert reader.identify(clip(name)).speaker == speaker
    assert reader.identify(Degradation(phone=True).apply(heard(name), rng)).candidates[0].speaker == speaker


def test_a_stranger_is_unknown_but_gets_candidates(voices):
    voices.speakers.remove("carlo")
    result = voices.identify(clip("it-5"))
    assert (result.decision, result.speaker, len(result.candidates)) == ("unknown", None, 2)
    assert max(candidate.probability for candidate in result.candidates) < 0.5


def test_no_speech_is_never_a_name_or_nan(reader, rng):
    for samples in (np.zeros(0), np.zeros(16000), rng.standard_normal(32000) / 10, heard("en-5").samples[8000:8300]):
        result = reader.identify((samples, 16000))
        assert (result.decision, result.speaker, result.candidates) == ("no_speech", None, [])
        json.dumps(result.to_json(), allow_nan=False)


def test_verify_and_a_gallery_of_one():
    with Recognizer(":memory:") as voices:
        (added,) = voices.enroll("Zoë 李", clip("fr-1"))
        assert "More speech" in added.notices[0]
        assert voices.identify(clip("fr-5")).speaker == "Zoë 李"
        assert voices.verify(" Zoe\u0308 李", clip("fr-5")).decision == "match"
        assert voices.verify("Zoë 李", clip("it-5")).decision == "unknown"
        with pytest.raises(NotEnrolledError):
            voices.verify("nobody", clip("fr-5"))


def test_compare_needs_no_gallery_and_has_no_order(home):
    with Recognizer() as voices:
        same = voices.compare(clip("it-1"), clip("it-2"))
        assert (same.decision, same.llr) == ("match", voices.compare(clip("it-2"), clip("it-1")).llr)
        assert voices.compare(clip("it-1"), clip("fr-1")).decision == "unknown"
        assert voices.compare(clip("it-1"), (np.zeros(8000), 8000)).decision == "no_speech"
    assert not home.parent.exists()


def test_a_missing_gallery_or_a_refused_enrolment_creates_nothing(home):
    with Recognizer() as voices:
        with pytest.raises(EmptyGalleryError, match=r"Recognizer\.enroll"):
            voices.identify(clip("en-1"))
        with pytest.raises(EnrolmentError, match="no speech"):
            voices.enroll("ada", [clip("en-1"), (np.zeros(16000), 16000)])
    assert not home.parent.exists()


def test_enrolling_twice_changes_nothing(voices, gallery):
    before = gallery.read_bytes()
    assert [done.status for done in voices.enroll("june", [clip("fr-1"), clip("fr-2").read_bytes()])] == [
        "already_enrolled"
    ] * 2
    assert gallery.read_bytes() == before


def test_a_blend_of_voices_needs_force(voices):
    blend = heard("en-5", "it-5", "en-6", "it-6")
    with pytest.raises(EnrolmentError, match="several voices"):
        voices.enroll("both", blend)
    assert voices.enroll("both", blend, force=True)[0].status == "added"


def test_several_voices_are_pointed_out(reader):
    assert "timeline" in reader.identify(heard("en-5", "it-5", "en-6", "it-6")).notices[0]
    assert reader.identify(heard("it-3", "it-4", "it-5", "it-6")).notices == []


def test_the_sides_of_a_call(reader):
    call = wav(np.pad(heard("fr-5").samples[:32000], (0, 48000)), heard("it-5").samples)
    result = reader.identify(call)
    assert [(side.channel, side.speaker) for side in result.channels] == [(1, "june"), (2, "carlo")]
    assert result.speaker == "carlo"
    with pytest.raises(TwoSidesError):
        reader.verify("june", call)
    assert reader.verify("june", Clip(call, channel=1)).decision == "match"
    assert reader.compare(Clip(call, channel=2), Clip(clip("it-1"), channel=2)).decision == "match"


def test_top_changes_nothing_but_the_list_and_the_rate_moves_the_threshold(reader):
    one, three = (reader.identify(clip("en-5"), top=top) for top in (1, 3))
    assert (one.speaker, one.candidates) == (three.speaker, three.candidates[:1])
    strict = reader.identify(clip("en-5"), false_accept_rate=1e-9)
    assert (one.decision, strict.decision, strict.candidates) == ("match", "unknown", three.candidates)


@pytest.mark.parametrize("rate", [8000, 12000])
def test_the_evidence_adds_up_and_the_wideband_stream_needs_its_band(reader, rate):
    result = reader.identify(heard("it-5").resampled(rate).resampled(44100), explain=True)
    why = result.explanation
    assert why.offset + why.shift + sum((e.score or 0) * e.weight for e in why.evidence) == pytest.approx(
        result.candidates[0].llr, abs=0.01
    )
    assert [e.stream for e in why.evidence if e.score is None] == ["wideband"]


def test_a_shortlist_finds_the_same_speaker(reader, monkeypatch):
    for size in ("SMALL_GALLERY", "SHORTLIST"):
        monkeypatch.setattr(cohort, size, 1)
    references = reader._session.matcher().enrolled.for_probe(reader.system.observe(analyse(heard("fr-5"))))
    assert ([person.name for person in references.candidates], references.speakers) == (["june"], 3)


def test_one_recording_may_stand_for_many(reader):
    assert [result.speaker for result in reader.identify_many(str(clip("it-5")))] == ["carlo"]


def test_int16_and_float_agree(reader):
    whole = pcm(heard("en-5"))
    assert reader.identify((whole, 16000)) == reader.identify((whole / 32768, 16000))


@settings(max_examples=8)
@given(st.floats(-60, 20))
def test_gain_changes_nothing(reader, gain_db):
    audio = heard("fr-6")
    scaled = Audio(audio.samples * 10 ** (gain_db / 20), audio.rate)
    assert llrs(reader.identify(scaled)) == pytest.approx(llrs(reader.identify(audio)), abs=0.02)


@settings(max_examples=3)
@given(st.permutations([f"{language}-{n}" for language in ("en", "fr", "it") for n in (1, 2, 3, 4)]))
def test_enrolment_order_changes_nothing(reader, order):
    with Recognizer(":memory:", model="none") as voices:
        for name in order:
            voices.enroll({"en": "allison", "fr": "june", "it": "carlo"}[name[:2]], clip(name))
        assert voices.identify(clip("it-5")) == reader.identify(clip("it-5"))


@settings(max_examples=4)
@given(st.lists(st.sampled_from(["en-5", "fr-6", "ru-1", "missing"]), min_size=1, max_size=4))
def test_a_result_does_not_depend_on_its_batch(reader, names):
    for name, result in zip(names, reader.identify_many(map(clip, names)), strict=True):
        assert result.decision == "error" if name == "missing" else result == reader.identify(clip(name))


class TestPassPhrases:
    @pytest.fixture
    def voices(self):
        with Recognizer(":memory:") as voices:
            voices.enroll("carlo", takes_of("it-1", 4)[1:], phrase="Apriti, Sesamo!")
            yield voices

    def test_the_right_voice_must_say_the_right_words(self, voices):
        assert voices.verify("carlo", takes_of("it-1", 4)[0], phrase="apriti sesamo").decision == "match"
        for wrong in (takes_of("it-2", 1)[0], heard("it-5"), takes_of("fr-1", 1)[0]):
            assert voices.verify("carlo", wrong, phrase="apriti sesamo").decision == "unknown"

    @pytest.mark.parametrize("hz", [987, 2500])
    def test_the_noisy_band_is_trusted_least(self, voices, hz, rng):
        noisy = Degradation(hz, 5).apply(takes_of("it-1", 4)[0], rng)
        result = voices.identify(noisy, phrase="apriti sesamo", explain=True)
        least = min(result.explanation.bands, key=lambda band: band.reliability)
        assert result.speaker == "carlo"
        assert least.low_hz - 200 < hz < least.high_hz + 200

    def test_a_phrase_must_be_enrolled_with_three_takes(self, voices):
        assert "2 of the 3 takes" in voices.enroll("june", takes_of("fr-1", 2), phrase="bonjour")[-1].notices[0]
        with pytest.raises(NotEnrolledError, match="Nobody has enrolled"):
            voices.identify(clip("fr-5"), phrase="bonjour")
        rows = [Entry(clip("fr-5"), phrase="bonjour"), Entry(clip("fr-5"))]
        assert [result.decision == "error" for result in voices.identify_many(rows)] == [True, False]
        with pytest.raises(NotEnrolledError, match="0 of the 3"):
            voices.verify("june", clip("fr-5"), phrase="apriti sesamo")
