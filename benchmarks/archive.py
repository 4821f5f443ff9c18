"""The archive: linking across meetings, the speakers of words, and 1,000 hours of synthetic rows.

Arguments choose among "linking", "strangers", "words" and "size". By default it measures all.
"""

import hashlib
import json
import os
import pickle
import resource
import shutil
import subprocess
import sys
import time
from collections import Counter, defaultdict
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from common import DATA, MODELS, VOXFUSE, WORK, labelled, table
from scipy.optimize import linear_sum_assignment

import voxfuse.diarization
from voxfuse import Clip, Recognizer
from voxfuse.audio import RATE, Audio, Recording, Segment
from voxfuse.audio.sound import Sound
from voxfuse.backend.rates import IDENTIFY_RATE
from voxfuse.corpus import read_corpus
from voxfuse.diarization import Diarization, FoundVoice, Label, Timeline, Turn, diarize, observed
from voxfuse.diarization.spans import total_seconds
from voxfuse.errors import CorpusError
from voxfuse.frontend import analyse, read
from voxfuse.gallery.locations import Location
from voxfuse.gallery.transcripts import Provenance
from voxfuse.metrics.diarization import Errors, diarization_errors
from voxfuse.pipeline.arrays import to_arrays
from voxfuse.transcripts import check_fit, read_transcript, with_transcript
from voxfuse.workflows.archive.analysis import Analysis, Request
from voxfuse.workflows.archive.files import file_of
from voxfuse.workflows.archive.ingest import Ingest, Options, Pending

MEETINGS = sorted((DATA / "conversations" / "meetings").glob("*.opus"))
CALLS = sorted((DATA / "conversations" / "phone-talk").glob("*.flac"))
SEGMENTERS = {"with the model": "auto", "built in": "none"}
ORDERS, HOURS, TURNS_AN_HOUR, WORDS_A_TURN = 40, 1000, 400, 22


def recognizer(gallery, setup):
    return Recognizer(gallery, model=MODELS[setup], segmenter=SEGMENTERS[setup])


def diarized(voices, path):
    """Cached until the experts or the code of diarization change."""
    code = b"".join(file.read_bytes() for file in sorted(Path(voxfuse.diarization.__file__).parent.glob("*.py")))
    cached = WORK / f"{path.stem}-{voices.system.fingerprint}-{hashlib.sha256(code).hexdigest()[:8]}.pickle"
    if not cached.exists():
        (matcher, segmenter), recording = voices.archive._load(), Recording(path)
        cached.write_bytes(
            pickle.dumps(observed(matcher.system, recording, diarize(matcher.system, recording, segmenter)))
        )
    return pickle.loads(cached.read_bytes())


def store(voices, clip, name, found):
    """What ``archive add`` does with a file after it has listened to it."""
    session, sound = voices._session, Sound(name, found.seconds, np.zeros((1, 4)))
    ingest = Ingest(
        session.gallery, Options(IDENTIFY_RATE), session.runner, voices.archive._load, session.update_guesses
    )
    analysis = Analysis(sound, None, found, [None] * len(found.voices))
    return ingest.store(session.matcher(), Pending(file_of(session.gallery, clip), Request(clip)), analysis)


def archived(setup, paths):
    """The timelines after ``archive add`` of these files into an empty gallery, with the listening cached."""
    with recognizer(":memory:", setup) as voices:
        for path in paths:
            store(voices, Clip(path), path.name, diarized(voices, path))
        return {path: voices.archive.timeline(path) for path in sorted(paths)}, voices.archive.voices()


def linking_errors(timelines):
    """DER with a mapping for each file and with one for all, and how many labels two people of 20 s share."""
    per_file, true, found = Errors(), [], []
    for number, (path, timeline) in enumerate(timelines.items()):
        own = labelled(path.with_suffix(".rttm"))
        heard = [(turn.start, turn.end, turn.speaker) for turn in timeline.turns]
        per_file += diarization_errors(own, heard)
        true += [(start + 1000 * number, end + 1000 * number, who) for start, end, who in own]
        found += [(start + 1000 * number, end + 1000 * number, who) for start, end, who in heard]
    return per_file.rate, diarization_errors(true, found).rate, shared_labels(true, found)


def shared_labels(true, found):
    """How many labels stand for two people who each talk for 20 s in all, by each recording's own best mapping."""
    talk, together, owners = Counter(), defaultdict(Counter), defaultdict(set)
    for start, end, person in true:
        talk[person] += end - start
        for first, last, label in found:
            if first < end and start < last:
                together[start // 1000][person, label] += min(end, last) - max(start, first)
    for seconds in together.values():
        mapped = {label: person for person, label in best_mapping(seconds)}
        for (person, label), _ in seconds.most_common():  # a label that is left over goes to whoever it holds most
            mapped.setdefault(label, person)
        for label, person in mapped.items():
            owners[label].add(person)
    return sum(sum(talk[person] >= 20 for person in people) > 1 for people in owners.values())


def best_mapping(together):
    """The one-to-one pairs of a person and a label that have the most together."""
    people, labels = ([*dict.fromkeys(side)] for side in zip(*together, strict=True))
    rows, columns = linear_sum_assignment([[together[a, b] for b in labels] for a in people], maximize=True)
    pairs = [(people[row], labels[column]) for row, column in zip(rows, columns, strict=True)]
    return [pair for pair in pairs if together[pair]]


def linking():
    rng, rows = np.random.default_rng(0), []
    orders = [MEETINGS, MEETINGS[::-1], *(list(rng.permutation(MEETINGS)) for _ in range(ORDERS - 2))]
    for setup in MODELS:
        runs = [archived(setup, order) for order in orders]
        per_file, overall, shared = np.array([linking_errors(timelines) for timelines, _ in runs]).T
        gap, labels = 100 * (overall - per_file), [len(voices) for _, voices in runs]
        rows.append(
            [
                setup,
                f"{100 * per_file.mean():.1f}",
                f"{100 * overall.mean():.1f}",
                f"{gap.mean():.1f}",
                f"{gap.max():.1f}",
                f"{min(labels)} to {max(labels)}",
                f"{(shared > 0).sum()} of {len(orders)}",
            ]
        )
    header = ["Per-file DER %", "DER % under one mapping", "Mean gap", "Worst gap", "Labels for 12 people"]
    table(["", *header, "Orders in which two people share a label"], rows)


def sessions(voices, corpus):
    """Each session of a corpus as a recording of one voice, from up to 20 s: its speaker, and its diarization."""
    cached = WORK / f"{corpus}-sessions-{voices.system.fingerprint}.pickle"
    if not cached.exists():
        paths, found = defaultdict(list), []
        for entry in read_corpus(DATA / "corpora" / corpus / "manifest.csv"):
            paths[entry.speaker, entry.session].append(entry.path)
        for (speaker, _), own in paths.items():
            samples = np.concatenate([read(path).resampled(RATE).samples for path in own[:5]])
            speech = analyse(Audio(samples[: 20 * RATE], RATE))
            voice = FoundVoice(1, [Segment(0, 1)], [Segment(0, 1)], voices.system.observe(speech))
            found.append((speaker, Diarization("", 1.0, [voice], [])))
        cached.write_bytes(pickle.dumps(found))
    return pickle.loads(cached.read_bytes())


def strangers():
    rows = []
    for setup, corpus in product(MODELS, ["readers", "calls"]):
        counts, rng = Counter(), np.random.default_rng(0)
        for _ in range(2):
            with recognizer(":memory:", setup) as voices:
                found, owners, seen = sessions(voices, corpus), {}, set()
                for number in rng.permutation(len(found)).tolist():
                    speaker, diarization = found[number]
                    label = store(voices, Clip(str(number).encode()), str(number), diarization).speakers[0].speaker
                    outcome = "apart" if label not in owners else "linked" if speaker in owners[label] else "wrong"
                    counts[speaker in seen, outcome] += 1
                    owners.setdefault(label, set()).add(speaker)
                    seen.add(speaker)
        new, back = (sum(count for (again, _), count in counts.items() if again == kind) for kind in (False, True))
        shares = [counts[False, "wrong"] / new, counts[True, "linked"] / back, counts[True, "wrong"] / back]
        rows.append([setup, corpus, f"{new // 2} + {back // 2}", *(f"{100 * share:.1f}" for share in shares)])
    header = ["First + later sessions", "% of new people given an old label", "% of later sessions linked"]
    table(["", "Corpus", *header, "% linked wrongly"], rows)


def as_whisper(words, *, timed=True):
    """Lines of 12 words, or cut at pauses of 0.5 s if they have no word times. They know nothing of the speakers."""
    lines = [[]]
    for word in words:
        if len(lines[-1]) == 12 or (not timed and lines[-1] and word["start"] - lines[-1][-1]["end"] >= 0.5):
            lines.append([])
        lines[-1].append({"word": " " + word["word"], "start": word["start"], "end": word["end"]})
    return {
        "segments": [
            {"start": own[0]["start"], "end": own[-1]["end"], "text": "".join(word["word"] for word in own)}
            | ({"words": own} if timed else {})
            for own in lines
        ]
    }


def timeline_of(path, setup):
    if setup not in MODELS:
        turns = [Turn(*turn) for turn in labelled(path.with_suffix(".rttm"))]
        return Timeline.of(path.name, Recording(path).seconds, turns, {}, [])
    with recognizer(":memory:", setup) as voices:
        found = diarized(voices, path)
    return found.timeline([Label(str(number)) for number in range(len(found.voices))])


def words():
    rows = []
    for setup in [*MODELS, "with the true turns"]:
        right, total, rng, remarks = Counter(), 0, np.random.default_rng(0), Counter()
        for path in CALLS:
            timeline = timeline_of(path, setup)
            true = json.loads(path.with_suffix(".words.json").read_text())
            shifts = rng.normal(0, 0.15, len(true))
            loose = [w | {"start": w["start"] + s, "end": w["end"] + s} for w, s in zip(true, shifts, strict=True)]
            total += len(true)
            for other in CALLS:
                remarks[other == path] += gets_a_message(timeline, other)
            for kind, given in enumerate([as_whisper(true), as_whisper(loose), as_whisper(true, timed=False)]):
                lines = with_transcript(timeline, read_transcript(given)).segments
                speakers = [line.speaker for line in lines for _ in line.text.split()]
                together = Counter(zip([word["speaker"] for word in true], speakers, strict=True))
                right[kind] += sum(together[pair] for pair in best_mapping(together) if pair[1] is not None)
        rows.append(
            [
                setup,
                total,
                *(f"{100 * right[kind] / total:.1f}" for kind in range(3)),
                f"{remarks[True]} of 3",
                f"{remarks[False]} of 6",
            ]
        )
    header = ["Words", "% right with word times", "With times off by 0.15 s", "Without word times"]
    table(["", *header, "Own transcripts doubted", "Other calls' doubted"], rows)


def gets_a_message(timeline, call):
    try:
        transcript = read_transcript(as_whisper(json.loads(call.with_suffix(".words.json").read_text())))
        return bool(check_fit(transcript, timeline))
    except CorpusError:
        return True


def synthetic_voiceprint(system, model, person):
    """A real voiceprint with the signs of its vectors flipped at random, in the same way for the same person."""
    arrays = to_arrays(model)
    for name, array in arrays.items():
        if array.size > 32:
            arrays[name] = array * np.random.default_rng(person).choice([-1, 1], array.shape).astype(array.dtype)
    return system.observation_from(arrays)


def synthetic_transcript(turns, rng):
    """Words of a Zipf distribution over random spellings, with times and scores."""
    spellings = ["".join(rng.choice(list("etaoinshrdlucmfw"), 2 + int(np.log(rank)))) for rank in range(1, 5000)]
    segments = []
    for start, end in turns:
        edges = np.sort(rng.uniform(start, end, (WORDS_A_TURN, 2)), axis=None).reshape(-1, 2).round(2).tolist()
        ranks = rng.zipf(1.2, WORDS_A_TURN) % len(spellings)
        own = [
            {"word": spellings[rank], "start": first, "end": last, "score": rng.random()}
            for rank, (first, last) in zip(ranks, edges, strict=True)
        ]
        segments.append({"start": start, "end": end, "words": own})
    return read_transcript({"segments": segments})


def fill(voices):
    """SYNTHETIC rows: episodes of an hour with a host, one of five co-hosts, two new guests and a transcript."""
    matcher, rng = voices._session.matcher(), np.random.default_rng(0)
    matcher.create_gallery()
    gallery, observations = matcher.gallery, {}
    model = max(diarized(voices, MEETINGS[1]).voices, key=lambda own: total_seconds(own.turns)).observation
    turns = [Segment(at, at + 8.5) for at in np.arange(TURNS_AN_HOUR) * 3600 / TURNS_AN_HOUR]
    with gallery.changing():
        host, *co_hosts = (gallery.people.create().id for _ in range(6))
        for number in range(HOURS):
            path, digest = Path(f"/synthetic/episode-{number}.mp3"), f"{number:064x}"
            recording = gallery.recordings.add(Location(path.name, path, None, None, 60_000_000 + number, "", digest))
            gallery.recordings.describe(recording, 3600, [])
            source = digest, recording, 60_000_000 + number, 3600, digest, rng.bytes(20 * 3600)
            gallery.database.rows("INSERT INTO sources VALUES (?, ?, ?, ?, ?, ?)", *source)
            for seat, person in enumerate(
                [host, co_hosts[number % 5], *(gallery.people.create().id for _ in range(2))]
            ):
                sample = gallery.samples.add_turns(recording, person, FoundVoice(1, turns[seat::4], turns[seat::4]))
                observations[sample] = [synthetic_voiceprint(voices.system, model, person)]
        gallery.transcripts.put(1, synthetic_transcript(turns, rng), Provenance("synthetic", False))
        gallery.database.rows("""INSERT INTO transcripts SELECT id, transcripts.hash, lines, chosen, NULL
            FROM recordings, transcripts WHERE id > 1""")
        gallery.database.rows("""INSERT INTO said SELECT id, texts
            FROM samples JOIN said ON sample = (id - 1) % 4 + 1 WHERE id > 4""")
        gallery.people.touch(everyone := range(1, gallery.people.highest_id() + 1))
        matcher.maker("archived").note_new(observations, everyone)


def run(command):
    """With compiled bytecode at hand, as an installed package has it."""
    compiled = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(WORK / "bytecode")}
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True, env=compiled)


def cpu_seconds(work):
    """Of this process and its children, as the least of three runs."""

    def so_far():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    runs = []
    for _ in range(3):
        began = so_far()
        work()
        runs.append(so_far() - began)
    return min(runs)


def adding_seconds(setup, full):
    """For a meeting of 3 minutes: in an empty gallery and in a copy of the full one, by turns, and warm."""
    seconds = defaultdict(list)
    for kind in ["empty", "full"] * 2:
        (gallery := WORK / "archive-copy.db").unlink(missing_ok=True)
        if kind == "full":
            shutil.copy(full, gallery)
        with recognizer(gallery, setup) as voices:
            voices.timeline(Clip(MEETINGS[1], end=10))
            began = time.process_time()
            (done,) = voices.archive.add(MEETINGS[0])
            seconds[kind].append(time.process_time() - began)
            assert done.status == "added", done.message
    gallery.unlink()
    return min(seconds["empty"]), min(seconds["full"])


def size():
    columns = {}
    for setup in MODELS:
        (gallery := WORK / "archive-synthetic.db").unlink(missing_ok=True)
        with recognizer(gallery, setup) as voices:
            fill(voices)
            column = {"Index, MB an hour": gallery.stat().st_size / 1e6 / HOURS}
            questions = {
                "voices": (voices.archive.voices, ["voices"]),
                "find, a guest": (lambda: voices.archive.find("voice-100"), ["find", "voice-100"]),
                "find, the host, as JSON": (
                    lambda: [turn.to_json() for turn in voices.archive.find("voice-1")],
                    ["find", "voice-1", "--json"],
                ),
                "find, the host": (lambda: voices.archive.find("voice-1"), ["find", "voice-1"]),
            }
            for question, (call, arguments) in questions.items():
                command = [*VOXFUSE, "archive", *arguments, "--gallery", gallery]
                column[f"{question}: s in Python"] = cpu_seconds(call)
                column[f"{question}: s as a command"] = cpu_seconds(partial(run, command))
        empty, full = adding_seconds(setup, gallery)
        columns[setup] = column | {"add: s when empty": empty, "add: s when full": full, "add: ratio": full / empty}
        gallery.unlink()
    print(f"\nSynthetic rows for {HOURS} hours. Seconds are of CPU time.")
    table(["", *columns], [[row, *(f"{own[row]:.2f}" for own in columns.values())] for row in columns[setup]])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (linking, strangers, words, size)}
    for name in sys.argv[1:] or parts:
        parts[name]()
