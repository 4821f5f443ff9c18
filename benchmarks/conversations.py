"""Timelines of the conversations in the test data.

    conversations.py [errors] [peer] [naming] [blends] [hour] [speed]

runs those parts, or all of them. Each recording gets a process of its own, whose CPU time includes its start.
"""

import resource
import shutil
import subprocess
import sys
import time
from collections import Counter, defaultdict
from itertools import chain, islice

import numpy as np
import onnx
import soundfile
from common import DATA, MODEL, MODELS, PEERS, VOXFUSE, WORK, gallery_of, labelled, measured, table

from voxfuse import Recognizer
from voxfuse.audio import RATE, Audio
from voxfuse.corpus import read_corpus
from voxfuse.diarization import observe_checked
from voxfuse.diarization.spans import total_seconds, union, within, without
from voxfuse.frontend import analyse, read
from voxfuse.metrics.diarization import diarization_errors
from voxfuse.pipeline import System
from voxfuse.runtime.embedder import Embedder
from voxfuse.runtime.hub import DEFAULT_SEGMENTER, locate

SETS = ("meeting-clips", "phone-talk", "meetings")
SETUPS = {
    "both models": (MODEL, "auto"),
    "speaker model alone": (MODEL, "none"),
    "segmenter alone": ("none", DEFAULT_SEGMENTER),
    "built in": ("none", "none"),
}
ERRORS = ["Set", "System", "DER %", "Missed", "False", "Confused", "Voices miscounted", "CPU s"]
SHERPA_METADATA = {
    "sample_rate": 16_000,
    "window_size": 160_000,
    "receptive_field_size": 991,
    "receptive_field_shift": 270,
    "num_speakers": 3,
    "powerset_max_classes": 2,
    "num_classes": 7,
}


def recordings(name):
    """Each recording of a set, with its true turns."""
    for audio in sorted((DATA / "conversations" / name).iterdir()):
        if audio.suffix in (".flac", ".opus"):
            yield audio, labelled(audio.with_suffix(".rttm"))


def talk_of(turns):
    return {who: union(turn[:2] for turn in turns if turn[2] == who) for who in {turn[2] for turn in turns}}


def timeline(audio, model, segmenter, *, gallery=WORK / "no-gallery.db"):
    options = ["--model", model, "--segmenter", segmenter, "--gallery", gallery, "--format", "rttm"]
    return [*VOXFUSE, "timeline", audio, *options]


def sherpa(audio, speakers, threads):
    """Its command. It reads the segmenter's shape from metadata, so it gets a copy that has them."""
    if not (copy := WORK / "segmenter-for-sherpa.onnx").exists():
        model = onnx.load(locate(DEFAULT_SEGMENTER))
        onnx.helper.set_model_props(model, {key: str(value) for key, value in SHERPA_METADATA.items()})
        onnx.save(model, copy)
    return [PEERS[0], PEERS[1].with_name("peer_diarization.py"), copy, MODEL, audio, speakers, threads]


def run(command):
    """The turns that a command prints, and its CPU seconds."""
    before, printed = resource.getrusage(resource.RUSAGE_CHILDREN), WORK / f"turns-{'-'.join(sys.argv[1:])}.rttm"
    printed.write_bytes(subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return labelled(printed), seconds


def scored(name, title, commands):
    """A row of ``ERRORS``. Finding or missing someone who speaks for under 3 s is no miscount."""
    parts, miscounted, cpu_seconds = np.zeros(4), 0, 0
    for (_, truth), command in zip(recordings(name), commands, strict=True):
        found, seconds = run(command)
        own, talk, voices = diarization_errors(truth, found), talk_of(truth), len(talk_of(found))
        parts += own.speech, own.missed, own.false_alarm, own.confusion
        miscounted += max(sum(total_seconds(spans) >= 3 for spans in talk.values()) - voices, voices - len(talk), 0)
        cpu_seconds += seconds
    shares = 100 * parts[1:] / parts[0]
    return [name, title, *(f"{share:.1f}" for share in (shares.sum(), *shares)), miscounted, f"{cpu_seconds:.0f}"]


def errors():
    rows = (
        scored(name, title, [timeline(audio, *setup) for audio, _ in recordings(name)])
        for name in SETS
        for title, setup in SETUPS.items()
    )
    table(ERRORS, rows)


def peer():
    """It is told how many people speak. In the clips some say only a word, so there it also gets to count them."""

    def told(name):
        commands = [sherpa(audio, len(talk_of(truth)), 1) for audio, truth in recordings(name)]
        return scored(name, "sherpa-onnx, told the count", commands)

    counting = [sherpa(audio, 0, 1) for audio, _ in recordings(SETS[0])]
    table(ERRORS, chain([scored(SETS[0], "sherpa-onnx", counting)], map(told, SETS)))


def naming():
    """With each third of the gallery removed in turn, so that every reader is once a stranger."""

    def row(title, model):
        seconds = Counter()
        for third in range(3):
            with Recognizer(shutil.copy(gallery_of("clean", model), WORK / "two-thirds.db"), model=model) as voices:
                names = sorted(info.name for info in voices.speakers.list())
                for name in names[third::3]:
                    voices.speakers.remove(name)
                enrolled = set(names) - set(names[third::3])
                for audio, truth in recordings("meetings"):
                    found = [(turn.start, turn.end, turn.speaker) for turn in voices.timeline(audio).turns]
                    seconds += named_seconds(talk_of(truth), talk_of(found), enrolled)
        return [title, *(f"{100 * seconds[kind, 'named'] / seconds[kind]:.1f}" for kind in ("enrolled", "strangers"))]

    header = ["meetings", "% of enrolled talk with its name", "% of strangers' talk with a name"]
    table(header, (row(title, model) for title, model in MODELS.items()))


def named_seconds(truth, found, enrolled):
    """A stranger's talk counts as named where it has the name of someone who is not speaking just then."""
    seconds = Counter()
    wrong = union(span for name in enrolled & found.keys() for span in without(found[name], truth.get(name, [])))
    for who, spans in truth.items():
        kind, named = ("enrolled", found.get(who, [])) if who in enrolled else ("strangers", wrong)
        seconds[kind] += total_seconds(spans)
        seconds[kind, "named"] += total_seconds(within(spans, named))
    return seconds


def blends():
    """The check for several voices, on 10 to 15 s of one person and on blends of two from one corpus."""
    clips = [own for corpus in ("readers", "calls", "volunteers") for own in islice(monologues(corpus), 30)]
    mixed = []
    for number, (first, second) in enumerate(zip(clips[::2], clips[1::2], strict=False)):
        halves = [first[: 6 * RATE], second[: 6 * RATE]]
        in_turns = [own[at * RATE : (at + 3) * RATE] for at in (0, 3, 6) for own in (first, second)]
        a_guest = [first[: 5 * RATE], second[: 5 * RATE], first[5 * RATE :]]
        mixed.append(np.concatenate((halves, in_turns, a_guest)[number % 3]))
    alone, together = ([analyse(Audio(samples, RATE)) for samples in own] for own in (clips, mixed))

    def timed(function, system, utterances):
        began = time.process_time()
        return [function(system, utterance) for utterance in utterances], time.process_time() - began

    def row(title, system):
        checked, seconds = timed(observe_checked, system, alone)
        plain_seconds = timed(System.observe, system, alone)[1]
        caught = sum(observe_checked(system, utterance)[1] for utterance in together)
        flagged = f"{sum(several for _, several in checked)} of {len(alone)}"
        return [
            title,
            f"{caught} of {len(together)}",
            flagged,
            f"{1000 * (seconds - plain_seconds) / len(alone):.0f} on {1000 * plain_seconds / len(alone):.0f}",
        ]

    systems = {"with the model": System(None, Embedder(MODEL)), "built in": System()}
    header = ["Several voices", "Blends caught", "Single voices flagged", "CPU ms added"]
    table(header, (row(*own) for own in systems.items()))


def monologues(corpus):
    """Up to 15 s of each speaker who has 10 s in one session."""
    sessions = defaultdict(lambda: defaultdict(list))
    for entry in read_corpus(DATA / "corpora" / corpus):
        sessions[entry.speaker][entry.session].append(entry.audio)
    for own in sessions.values():
        samples = np.concatenate([read(audio).resampled(RATE).samples for audio in max(own.values(), key=len)[:8]])
        if len(samples) > 10 * RATE:
            yield 0.05 * samples[: 15 * RATE] / samples.std()


def hour():
    """The meetings end to end, again and again."""
    if not (audio := WORK / "hour.flac").exists():
        samples = np.concatenate([read(path).resampled(RATE).samples for path, _ in recordings("meetings")])
        soundfile.write(audio, np.resize(samples, 3600 * RATE), RATE)
    seconds, megabytes = measured(timeline(audio, MODEL, "auto", gallery=gallery_of("clean", MODEL)))
    table(["One hour, both models", "Seconds", "Peak MB"], [["`clean` gallery", f"{seconds:.0f}", f"{megabytes:.0f}"]])


def speed():
    """Wall time on two threads: the least of three runs, taken in turns."""
    audio, truth = next(recordings("meetings"))
    commands = {
        "voxfuse": [*timeline(audio, MODEL, "auto"), "--jobs", 2],
        "voxfuse, naming": [*timeline(audio, MODEL, "auto", gallery=gallery_of("clean", MODEL)), "--jobs", 2],
        "sherpa-onnx": sherpa(audio, len(talk_of(truth)), 2),
    }
    least = np.min([[measured(command)[0] for command in commands.values()] for _ in range(3)], axis=0)
    rows = [[title, f"{own:.1f}", f"{least[-1] / own:.1f}"] for title, own in zip(commands, least, strict=True)]
    table(["3 minutes", "Seconds", "Times sherpa-onnx"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (errors, peer, naming, blends, hour, speed)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
