"""How often speech and other sounds give `no_speech`, or a name, against the gallery of `clean`.

    no_speech.py MUSIC

MUSIC holds the tracks of asterisk-moh-opsound-wav, which are tried in pieces of 5 s. recipes/speech_material.py
says what the speech detector heard in training, and the table keeps that apart from what it did not.
"""

import sys
from pathlib import Path

import numpy as np
from common import DATA, MODEL, gallery_of, table

from voxfuse import Clip, Recognizer
from voxfuse.audio import Recording
from voxfuse.frontend.utterance import analyse

sys.path.append(str(Path(__file__).parents[1] / "recipes"))
from speech_material import is_unheard_command, is_unheard_sound


def files(pattern):
    return sorted(DATA.glob(pattern))


def pieces(paths):
    return [Clip(path, at, at + 5) for path in paths for at in range(0, int(Recording(path).seconds) - 5, 5)]


def speech_rows():
    """The detector alone decides on `no_speech`, so these need no gallery."""
    commands = files("corpora/commands/*/*.opus")
    groups = {
        "One-word commands, unheard speakers": [path for path in commands if is_unheard_command(path)],
        "One-word commands, heard speakers": [path for path in commands if not is_unheard_command(path)],
        "Sentences in a room, unheard speakers": files("protocols/one-room/audio/*"),
        "Speech on a noisy line, unheard speakers": files("protocols/noisy-phone/audio/*"),
    }
    for title, paths in groups.items():
        missed = [not analyse(Recording(path).channel(1)).has_speech for path in paths]
        yield title, len(paths), f"{100 * np.mean(missed):.1f}"


def sound_rows(voices, music):
    events, tracks = files("corpora/noise/events/*.opus"), sorted(music.glob("*.wav"))
    groups = {
        "Ambient noises, unheard": files("corpora/noise/ambient/*.opus"),
        "Sound events, unheard kinds": [path for path in events if is_unheard_sound(path)],
        "Sound events, heard": [path for path in events if not is_unheard_sound(path)],
        "Music on hold, an unheard musician": pieces(path for path in tracks if is_unheard_sound(path)),
        "Music on hold, heard": pieces(path for path in tracks if not is_unheard_sound(path)),
    }
    for title, clips in groups.items():
        decisions = np.array([result.decision for result in voices.identify_many(clips)])
        yield title, len(clips), *(f"{100 * np.mean(decisions == kind):.1f}" for kind in ("no_speech", "match"))


if __name__ == "__main__":
    table(["Speech", "Clips", "% no speech"], speech_rows())
    with Recognizer(gallery_of("clean", MODEL)) as voices:
        table(["Other sounds", "Clips", "% no speech", "% named"], sound_rows(voices, Path(sys.argv[1])))
