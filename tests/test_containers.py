"""Time is the player's time, and all the sound is heard."""

import contextlib
import io
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from media import muxed, time_of
from support import heard, pcm, sphere, wav

from voxfuse.audio import Audio, Clip, Recording, Segment, read
from voxfuse.audio.clock import Clock, Stamped
from voxfuse.audio.encode import encoded, flac_bytes, write_playable
from voxfuse.audio.stream import decode_stream
from voxfuse.errors import AudioError, LimitError
from voxfuse.frontend import hear

VOICE, OTHER = heard("en-5").cut(0, 3.072), heard("it-5").cut(0, 3.072)
TIMED = [("matroska", "libopus"), ("matroska", "pcm_s16le"), ("matroska", "aac"), ("mpegts", "mp2"), ("mp4", "aac")]


def about(seconds):
    return pytest.approx(seconds, abs=0.08)


@pytest.mark.parametrize(("container", "codec"), [*TIMED, ("flv", "aac")])
@pytest.mark.parametrize("start", [0.7, 21])
def test_sound_that_starts_after_the_picture(container, codec, start):
    data = muxed(container, codec, [(start, VOICE)], picture_seconds=25)
    assert time_of(VOICE, read(data)) == about(start)
    assert time_of(VOICE, read(Clip(data, start - 0.5, start + 2))) == about(0.5)
    assert not Recording(data).notices


@pytest.mark.parametrize(("container", "codec"), [*TIMED, ("flv", "aac"), ("webm", "libopus")])
def test_a_gap_is_silence_and_spans_agree_with_the_whole(container, codec):
    data = muxed(container, codec, [(0, VOICE), (20, OTHER)])
    recording = Recording(data)
    at = time_of(OTHER, recording.channel(1))
    assert at - time_of(VOICE, recording.channel(1)) == about(20)
    assert time_of(OTHER, read(Clip(data, 18, 22))) == about(at - 18)
    assert time_of(OTHER, recording.joined(1, [Segment(8, 9), Segment(19, 22)])) == about(at - 18)
    np.testing.assert_array_equal(read(Clip(data, 12, 13)).samples, np.zeros(recording.rate))
    assert not recording.notices


@pytest.mark.parametrize(("container", "codec"), [("flac", "flac"), ("ogg", "libopus"), ("webm", "libopus")])
def test_a_damaged_stretch_shifts_nothing_and_is_reported(container, codec):
    before = heard("fr-1", "fr-2", "fr-3")
    data = bytearray(encoded(Audio(np.r_[before.samples, OTHER.samples], 16_000), container, codec))
    data[len(data) // 4 : len(data) // 2] = bytes(len(data) // 2 - len(data) // 4)
    recording = Recording(data)
    assert time_of(OTHER, recording.channel(1)) == about(before.seconds)
    assert [notice.code for notice in recording.notices] == ["cut_off"]


def test_a_gap_of_hours_takes_no_memory():
    tracemalloc.start()
    recording = Recording(muxed("webm", "libopus", [(0, VOICE), (40_000, OTHER)], [(0, OTHER)]))
    lengths = [len(piece.samples) for piece in recording.pieces(1, 30)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
    assert sum(lengths) / 16_000 == about(40_000 + OTHER.seconds)
    assert hear(recording)[0].utterance.quality.speech_seconds > 4
    with pytest.raises(LimitError, match="12 hours"):
        Recording(muxed("webm", "libopus", [(0, VOICE), (10**6, OTHER)]))


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        ([0, 0.52, 0.97, None, 2], [0, 0.5, 1, 1.5, 2]),
        ([0, 0.5, 7, 7.5], [0, 0.5, 7, 7.5]),
        ([0, 0.5, 900, 1.5, 2], [0, 0.5, 1, 1.5, 2]),
        ([0, 0.5, 1, 0, 0.5, 3, 3.5], [0, 0.5, 1, 1.5, 2, 4.5, 5]),
        ([0, 0, 0, 0], [0, 0.5, 1, 1.5]),
        ([0, 0.4, 0.7, 1.2], [0, 0.5, 0.7, 1.2]),
        ([0, 5000, 5000.5], [0, 0.5, 1]),
    ],
    ids=["jitter", "gap", "stray", "restart", "stuck", "drift", "leap"],
)
def test_the_clock(stamps, times):
    placed = Clock(0, longest_gap=3600).placed(Stamped(stamp, 0.5, None) for stamp in stamps)
    assert [time for time, _, _ in placed] == pytest.approx(times)


def test_tracks_are_further_channels_at_any_rate_and_time():
    data = muxed("matroska", "flac", [(0, VOICE)], [(9, OTHER)], rates=[8000, 44_100])
    recording = Recording(data)
    assert (recording.channels, recording.rate, recording.notices) == (2, 44_100, [])
    assert [(side.channel, side.utterance.quality.wideband) for side in hear(recording)] == [(1, False), (2, True)]
    assert time_of(VOICE, recording.channel(1)) == about(0)
    assert time_of(OTHER, read(Clip(data, start=8, channel=2))) == about(1)


def test_a_silent_first_track_is_passed_over():
    assert Recording(muxed("mp4", "aac", [(0, Audio(0 * VOICE.samples, 16_000))], [(0, OTHER)])).sides == [2]


@pytest.mark.parametrize(
    ("container", "codec"),
    [
        *(("wav", "pcm_s16le"), ("wav", "pcm_mulaw"), ("aiff", "pcm_s16be"), ("flac", "flac")),
        *(("ogg", "libopus"), ("mp3", "libmp3lame"), ("mpegts", "mp2"), ("webm", "libopus")),
    ],
)
def test_files_that_were_joined_end_to_end(container, codec):
    long = Audio(np.tile(VOICE.samples, 5), 16_000)
    data = encoded(long, container, codec) + encoded(OTHER, container, codec)
    at = time_of(OTHER, read(data))
    assert at == pytest.approx(long.seconds, abs=0.25)
    assert time_of(OTHER, read(Clip(data, at - 0.1))) == about(0.1)
    assert not Recording(data).notices


def test_joined_files_of_other_rates_and_layouts():
    data = wav(VOICE.resampled(8000).samples, rate=8000) + wav(OTHER.samples, OTHER.samples)
    assert read(data).seconds == VOICE.seconds + OTHER.seconds
    np.testing.assert_allclose(read(Clip(data, VOICE.seconds)).samples, OTHER.samples, atol=1e-4)


@pytest.mark.parametrize("stated", [0, 2, 16_000, 0xFFFFFFFF])
def test_a_stale_wav_header(stated):
    data = bytearray(wav(VOICE.samples))
    data[4:8], data[40:44] = struct.pack("<I", min(stated + 36, 0xFFFFFFFF)), struct.pack("<I", stated)
    np.testing.assert_array_equal(read(data).samples, pcm(VOICE) / np.float32(32768))
    assert read(data + wav(OTHER.samples)).seconds == VOICE.seconds + OTHER.seconds
    assert not Recording(data).notices


def test_a_stale_aiff_header():
    data = encoded(VOICE.cut(0, 1), "aiff", "pcm_s16be") + pcm(OTHER).astype(">i2").tobytes()
    assert read(data).seconds == 1 + OTHER.seconds


@pytest.mark.parametrize(
    "tail", [b"LIST" + struct.pack("<I", 9001) + b"x" * 9001, b"ID3\4" + b"x" * 9000, b"TAG".ljust(128), bytes(100)]
)
def test_what_follows_the_sound_is_not_heard(tail):
    recording = Recording(wav(VOICE.samples) + tail)
    assert (recording.seconds, recording.notices) == (VOICE.seconds, [])


def test_gsm_whose_length_counts_its_padding_is_intact():
    form = struct.pack("<HHIIHHHH", 0x31, 1, 8000, 1625, 65, 0, 2, 320)
    body = b"WAVEfmt " + struct.pack("<I", 20) + form + b"data" + struct.pack("<I", 25 * 65 + 1) + bytes(25 * 65 + 1)
    recording = Recording(b"RIFF" + struct.pack("<I", len(body)) + body)
    assert (recording.seconds, recording.notices) == (1, [])


def test_shorten_sphere_names_its_cause():
    with pytest.raises(AudioError, match=r"Shorten.*sph2pipe"):
        read(sphere(VOICE).replace(b"-s3 pcm", b"-s27 ulaw,embedded-shorten-v2.00"))


@pytest.mark.parametrize(
    ("name", "container", "codec", "rate", "assumed"),
    [
        ("ul", "mulaw", "pcm_mulaw", 8000, False),
        ("al", "alaw", "pcm_alaw", 8000, False),
        ("sln32", "s16le", "pcm_s16le", 32_000, False),
        ("raw", "s16le", "pcm_s16le", 8000, True),
        ("pcm", "mulaw", "pcm_mulaw", 8000, True),
        ("pcm", "s16le", "pcm_s16le", 8000, True),
    ],
)
def test_the_extensions_of_asterisk(tmp_path, name, container, codec, rate, assumed):
    (path := tmp_path / f"call.{name}").write_bytes(encoded(VOICE.resampled(rate), container, codec))
    np.testing.assert_allclose(read(path).samples, VOICE.resampled(rate).samples, atol=0.02)
    assert [notice.code for notice in Recording(path).notices] == ["assumed_format"] * assumed


@pytest.mark.parametrize(
    ("container", "codec"),
    [("ogg", "libopus"), ("webm", "libopus"), ("mp3", "libmp3lame"), ("mp4", "aac"), ("flac", "flac")],
)
def test_the_compressed_sound_comes_without_tags(container, codec):
    data = muxed(container, codec, [(0, VOICE)], title="Ada Lovelace")
    kept = Recording(data).compressed()
    assert b"Lovelace" in data
    assert b"Lovelace" not in kept
    np.testing.assert_array_equal(read(kept).samples, read(data).samples)


@pytest.mark.parametrize(("container", "codec"), [("wav", "pcm_s16le"), ("flac", "flac"), ("mp4", "aac")])
def test_a_tag_that_is_not_utf_8_does_no_harm(container, codec):
    data = muxed(container, codec, [(0, VOICE)], title="Renee")
    assert b"Renee" in data
    np.testing.assert_array_equal(read(data.replace(b"Renee", "Renée".encode("latin-1"))).samples, read(data).samples)


def test_the_compressed_sound_holds_nothing_else():
    data = encoded(VOICE, "flac", "flac")
    for more in (Clip(data, 1), Clip(data, end=2.99), data[:-9000], data + data, wav(VOICE.samples), VOICE):
        assert Recording(more).compressed() is None
    assert Recording(Clip(muxed("mp4", "aac", [(0, VOICE)], [(0, OTHER)]), channel=1)).compressed() is None
    assert Recording(muxed("mp4", "aac", [(-2, VOICE)])).compressed() is None  # trimmed by an edit list
    film = muxed("mp4", "aac", [(0, VOICE)], picture_seconds=3)
    assert b"mp4v" in film
    assert b"mp4v" not in Recording(film).compressed()


@pytest.mark.parametrize("bits", [16, 24])
def test_flac_loses_nothing_or_is_refused(bits):
    steps = np.float32(2 ** (bits - 1))
    audio = Audio(np.r_[np.round(VOICE.samples[:999] * steps), -steps, steps - 1] / steps, 44_100)
    np.testing.assert_array_equal(read(flac_bytes(audio)).samples, audio.samples)
    assert len(flac_bytes(audio)) < 4000
    assert flac_bytes(Audio(audio.samples / 3, 44_100)) is None


def test_a_playable_copy_has_every_side_on_the_same_clock():
    write_playable(Recording(muxed("matroska", "flac", [(0, VOICE)], [(12, OTHER)])), file := io.BytesIO())
    played = Audio(1.4 * read(file).samples, read(file).rate)
    assert (time_of(VOICE, played), time_of(OTHER, played)) == pytest.approx((0, 12), abs=0.01)


class Trickle:
    """A pipe that gives a few bytes at a time."""

    def __init__(self, data, then=None):
        self.file, self.then = io.BytesIO(data), then

    def read(self, count):
        if not (data := self.file.read(min(count, 333))) and self.then:
            raise self.then
        return data


@pytest.mark.parametrize(
    ("container", "codec"),
    [("wav", "pcm_f32le"), ("flac", "flac"), ("ogg", "libopus"), ("webm", "libopus"), ("adts", "aac"), ("mp2", "mp2")],
)
def test_a_stream_obeys_its_header_and_is_heard_as_it_arrives(container, codec):
    data = encoded(heard("en-1", "it-1").resampled(48_000), container, codec)
    blocks = decode_stream(pipe := Trickle(data), rate=8000)
    first = next(blocks)
    assert first.rate == 48_000
    assert pipe.file.tell() < len(data) / 3
    np.testing.assert_allclose(np.concatenate([block.samples for block in (first, *blocks)]), read(data).samples)


@pytest.mark.parametrize("start", [b"", b"\xff\xfb\x90\x00", b"G@"])
def test_a_stream_without_a_header(start):
    data = start + pcm(VOICE).tobytes()
    blocks = list(decode_stream(Trickle(data), rate=22_050.0))
    assert blocks[0].rate == 22_050
    np.testing.assert_array_equal(np.concatenate([b.samples for b in blocks]) * 32768, np.frombuffer(data, "<i2"))


def test_a_stream_in_opposite_phase_under_a_stale_header_until_ctrl_c():
    data, blocks = bytearray(wav(VOICE.samples, -VOICE.samples)), []
    data[40:44] = struct.pack("<I", 400)
    with pytest.raises(KeyboardInterrupt):
        blocks.extend(decode_stream(Trickle(data, then=KeyboardInterrupt())))
    assert np.abs(np.concatenate([block.samples for block in blocks])) == pytest.approx(np.abs(VOICE.samples), abs=1e-4)


SMALL = [
    encoded(VOICE.cut(1, 1.2), *form)
    for form in (("wav", "pcm_s16le"), ("aiff", "pcm_s16be"), ("ogg", "libopus"), ("webm", "libopus"), ("flac", "flac"))
]


@settings(max_examples=300)
@given(
    st.sampled_from(SMALL), st.integers(0, 200), st.binary(max_size=6), st.none() | st.integers(0, 300), st.booleans()
)
def test_a_mangled_file_is_read_or_gets_our_error(data, at, noise, cut, twice):
    mangled = (data[:at] + noise + data[at + len(noise) :])[:cut] + data * twice
    with contextlib.suppress(AudioError):
        recording = Recording(Clip(mangled, max_seconds=60))
        assert recording.channel(1).seconds == recording.seconds
