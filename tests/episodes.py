"""Short episodes that are made of the demo voices, and ways to look at an archive of them."""

import numpy as np
from support import heard, sql, wav

from voxfuse.frontend import read
from voxfuse.pipeline import System

EPISODES = {
    "first.wav": [("en-1", "en-2"), ("fr-1", "fr-2")],
    "second.wav": [("it-1", "it-2"), ("en-3", "en-4")],
    "third.wav": [("fr-3", "fr-4"), ("en-5", "en-6")],
}


def episode(*turns):
    return wav(np.concatenate([np.r_[heard(*names).samples, np.zeros(12_000)] for names in turns]))


def transcript_of(name):
    """Whisper's JSON of an episode, in one line whose words are the names of its clips."""
    words, at = [], 0.0
    for names in EPISODES[name]:
        for own in names:
            words.append({"word": f" {own}", "start": at + 0.5, "end": (at := at + heard(own).seconds) - 0.5})
        at += 0.75
    return {"segments": [{"start": 0, "end": at - 1, "text": "".join(w["word"] for w in words), "words": words}]}


def at_level(file, gain):
    """A WAV file of the same sound, louder or softer."""
    return wav(read(file).samples * gain)


def subtitles(text):
    """An SRT file that fits any episode."""
    return f"1\n00:00:00,500 --> 00:00:19,000\n{text}\n"


def words_of(archive, recording):
    return " ".join(line.text for line in getattr(archive.timeline(recording), "segments", []))


def codes(notices):
    return [notice.code for notice in notices]


def cast(archive):
    return [recording.speakers for recording in archive.list()]


def voiceprints(gallery, choice):
    """A telling stretch of the voiceprint of each chosen sample, short enough to lie within one page."""
    query = f"""SELECT arrays FROM observations JOIN samples ON samples.id = sample
        LEFT JOIN people ON people.id = person WHERE kind = 'archived' AND {choice}"""
    return [arrays[len(arrays) // 2 :][:24] for (arrays,) in sql(gallery, query)]


def switch_model(monkeypatch, voices):
    """Outdate every cache, as another model or an upgrade does."""
    monkeypatch.setattr(System, "fingerprint", property(lambda self: "another " + " ".join(self.experts)))
    voices.close()
