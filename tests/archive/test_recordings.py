"""A recording is known by its sound, and keeps its own transcript."""

import os
import stat
from itertools import permutations

import numpy as np
import pytest
from episodes import at_level, cast, codes, episode, subtitles, words_of
from support import clip, heard, takes_of, wav

from voxfuse.audio import RATE, Recording
from voxfuse.audio.encode import encoded
from voxfuse.audio.sound import Sound
from voxfuse.errors import UsageError
from voxfuse.frontend import read

EDITS = {
    "softer": lambda audio: wav(audio.samples * 0.05),
    "faded in": lambda audio: wav(audio.samples * np.linspace(0.1, 1, len(audio.samples))),
    "stereo": lambda audio: wav(audio.samples, audio.samples),
    "MP3": lambda audio: encoded(audio, "mp3", "libmp3lame", bit_rate=32_000),
    "AAC with its delay": lambda audio: encoded(audio, "adts", "aac", bit_rate=32_000),
    "a telephone line": lambda audio: encoded(audio.resampled(8000), "wav", "pcm_mulaw"),
}


def is_same(first, second):
    first, second = Sound.of(Recording(first)), Sound.of(Recording(second))
    return second.matches(first.envelope(), first.seconds)


@pytest.mark.parametrize("edit", EDITS)
def test_the_same_sound_edited_or_encoded_is_the_same_recording(archive, show, listened, edit):
    archive.name("voice-1", "allison")
    before, edited = cast(archive), EDITS[edit](read(show / "first.wav"))
    (show / "copy.bin").write_bytes(edited)
    (copy,) = archive.add(show / "copy.bin")
    assert (copy.status, copy.recording, codes(copy.notices)) == ("already_archived", 1, ["duplicate"])
    (show / "first.wav").write_bytes(edited)
    assert [(done.status, done.recording) for done in archive.add(show / "first.wav")] == [("already_archived", 1)]
    assert (cast(archive), listened, archive.list()[0].has_audio) == (before, [], True)
    assert archive.sample("voice-2")


def test_other_sounds_of_one_length_are_not_the_same():
    greeting, one, other = heard("en-1", "en-2", "en-3").samples, heard("it-1").cut(0, 2), heard("it-2").cut(0, 2)
    assert not is_same(wav(np.r_[greeting, one.samples]), wav(np.r_[greeting, other.samples]))
    assert not is_same(wav(one.samples), wav(other.samples))
    assert not is_same(*(take.cut(0, 1.6) for take in takes_of("fr-3", 5)[::4]))
    assert not is_same(wav(np.zeros(RATE)), wav(np.zeros(RATE)))
    assert [is_same(wav(np.ones(length) / 2), wav(np.ones(length) / 2)) for length in (1, 30)] == [False] * 2


LAYOUTS = {
    "mono": lambda left, right: [left + right],
    "stereo": lambda *sides: sides,
    "swapped": lambda *sides: sides[::-1],
}


@pytest.mark.parametrize(("old", "new"), list(permutations(LAYOUTS, 2)))
def test_decisions_follow_a_call_into_another_layout_of_channels(voices, archive, show, old, new):
    olga, carlo = heard("ru-1", "ru-2").cut(0, 8).samples, heard("it-5", "it-6").cut(0, 8).samples
    sides = np.r_[olga, 0 * carlo], np.r_[0 * olga, carlo]
    archive.remove("second.wav")
    (call := show / "call.wav").write_bytes(wav(*LAYOUTS[old](*sides)))
    first, second = (voice.speaker for voice in archive.add(call)[0].speakers)
    archive.erase(first)
    archive.name(second, "Carlo")
    call.write_bytes(wav(*LAYOUTS[new](*sides)))
    assert [(done.status, done.recording) for done in archive.add(call)] == [("already_archived", 4)]
    assert voices.identify(archive.sample("Carlo")).speaker == "Carlo"
    archive.add(call, again=True)
    assert (cast(archive)[-1], archive.find(like=clip("ru-3"))) == (["unknown-1", "Carlo"], [])
    assert archive.erase(second).speakers == ["Carlo"]


def test_copies_are_listened_to_again_once(archive, show, listened):
    for name in ("copy 1.wav", "copy 2.wav"):
        (show / name).write_bytes((show / "first.wav").read_bytes())
    assert [done.status for done in archive.add(show, again=True)].count("changed") == len(listened) == 3
    assert codes(archive.add(show / "second.wav", speakers=5)[0].notices) == ["not_again"]


@pytest.mark.parametrize("is_as_long", [False, True])
def test_other_sound_at_an_archived_path_is_another_recording(archive, show, is_as_long):
    (show / "first.srt").write_text(subtitles("Good morning"))
    archive.add(show)
    archive.name("voice-1", "allison")
    old, new = archive.timeline(1), read(episode(("ru-1", "ru-2"), ("it-3", "it-4", "it-5")))
    (show / "first.wav").write_bytes(wav(new.cut(0, old.seconds if is_as_long else 99).samples))
    (done,) = archive.add(show / "first.wav")
    assert (done.status, done.recording, done.has_transcript) == ("added", 4, False)
    assert codes(done.notices) == ["path_reused", "transcript_left_out"]
    assert (archive.timeline(1).turns, words_of(archive, 1), archive.list()[0].has_audio) == (
        old.turns,
        "Good morning",
        False,
    )
    assert not archive.add(show / "first.wav")[0].has_transcript
    (show / "first.srt").write_text(subtitles("Dobroye utro"))
    archive.add(show)
    assert [words_of(archive, key) for key in (1, show / "first.wav")] == ["Good morning", "Dobroye utro"]


def test_old_subtitles_stay_out_when_their_recording_is_removed(archive, show):
    (show / "first.srt").write_text(subtitles("Good morning"))
    archive.add(show)
    (show / "first.wav").write_bytes(episode(("ru-1", "ru-2"), ("it-3", "it-4", "it-5")))
    archive.add(show)
    archive.remove(1)
    assert not archive.add(show / "first.wav")[0].has_transcript


def test_the_transcript_that_a_user_chose_stays(archive, show, tmp_path):
    (show / "first.srt").write_text(subtitles("Beside it"))
    (tmp_path / "mine.srt").write_text(subtitles("My own"))
    archive.add(show / "first.wav", transcript=tmp_path / "mine.srt")
    for again in (False, True):
        assert [done.new_transcript for done in archive.add(show, again=again)] == [None] * 3
    (show / "first.srt").write_text(subtitles("Beside it, edited"))
    (show / "first.wav").write_bytes(at_level(show / "first.wav", 0.5))
    assert (codes(archive.add(show / "first.wav")[0].notices), words_of(archive, 1)) == (
        ["transcript_left_out"],
        "My own",
    )
    assert "My own" in " ".join(turn.text or "" for turn in archive.find("voice-1") + archive.find("voice-2"))


def test_a_short_transcript_is_not_taken_for_a_saved_timeline(archive, show):
    (show / "first.srt").write_text(
        "1\n00:00:00,000 --> 00:00:09,000\nHello\n\n2\n00:00:11,000 --> 00:00:20,000\nBonjour\n"
    )
    assert archive.add(show / "first.wav")[0].has_transcript


def test_add_says_when_it_has_changed_a_transcript(archive, show, voxfuse):
    (show / "first.srt").write_text(subtitles("Good morning"))
    done = voxfuse("archive", "add", show)
    assert "first.wav: already archived, with the transcript first.srt" in done.out
    assert "3 already archived, 1 given a new transcript." in done.err
    assert voxfuse("archive", "add", show).out == ""


def test_of_transcripts_in_several_languages_none_is_picked(archive, show):
    for name in (
        "first.de.srt",
        "first.en.srt",
        "second.en.srt",
        "second.en.vtt",
        "third.srt",
        "third.de.srt",
        "third.en.srt",
    ):
        (show / name).write_text(("WEBVTT\n\n" if name.endswith("vtt") else "") + subtitles(name))
    first, *others = archive.add(show)
    assert (first.has_transcript, [done.new_transcript for done in others]) == (False, ["second.en.vtt", "third.srt"])
    assert "first.de.srt, first.en.srt" in first.notices[0]
    archive.add(show / "first.wav", transcript=show / "first.en.srt")
    assert (archive.add(show)[0].notices, words_of(archive, 1)) == ([], "first.en.srt")
    for words in ("Corrected", "first.en.srt"):
        (show / "first.en.srt").write_text(subtitles(words))
        assert (archive.add(show)[0].new_transcript, words_of(archive, 1)) == ("first.en.srt", words)


def test_an_export_replaces_only_exports_wherever_the_folder_has_moved(archive, show, tmp_path):
    (show / "third.srt").write_text(own := subtitles("My own"))
    moved = show.rename(tmp_path / "moved")
    with pytest.raises(UsageError, match="your own transcript"):
        archive.export(moved, overwrite=True)
    assert ((moved / "third.srt").read_text(), (moved / "first.srt").exists()) == (own, False)

    archive.export(tmp_path / "named")
    archive.name("voice-1", "allison")
    paths = archive.export((tmp_path / "named").rename(tmp_path / "renamed"), overwrite=True)
    assert "allison" in paths[0].read_text()
    if os.name == "posix":
        assert [stat.S_IMODE(path.stat().st_mode) for path in (paths[0], paths[0].parent)] == [0o600, 0o700]
    paths[1].write_text(paths[1].read_text() + "My correction\n")
    with pytest.raises(UsageError, match="your own transcript"):
        archive.export(paths[0].parent, overwrite=True)
