"""Wall time of every feature through the command line, Python and HTTP, by length of input and size of gallery.

    python benchmarks/interfaces.py [--quick]

One thing varies at a time, from 15 s and 30 speakers. Each cell is one run. A command's time is its whole process,
while Python and the service have loaded their models before.
"""

import json
import secrets
import shutil
import sqlite3
import subprocess
import sys
import time
import wave
from contextlib import closing, contextmanager
from itertools import groupby, product
from tempfile import TemporaryDirectory

import httpx
import numpy as np
from common import DATA, MODEL, VOXFUSE, WORK, gallery_of, joined, table, write_wav
from large_gallery import add_synthetic, background_templates
from websockets.sync.client import connect

from voxfuse import Recognizer
from voxfuse.audio import RATE
from voxfuse.audio.source import MAX_WHOLE_SAMPLES
from voxfuse.corpus import read_corpus
from voxfuse.files import written_whole
from voxfuse.gallery.packing import pack
from voxfuse.pipeline.arrays import to_arrays

LENGTHS = {1: "1 s", 15: "15 s", 120: "2 min", 3600: "1 h"}
USUAL_SPEAKERS, HOUR = 30, 3600
CASES = [(1, 30), (15, 30), (120, 30), (15, 1), (15, 10_000), (3600, 30)]
"""Seconds of audio, and speakers."""
FEATURES = ["identify", "verify", "compare", "embed", "timeline", "listen", "archive add", "enroll"]
"""Those that change the gallery come last."""
OF_CONVERSATIONS = {"timeline", "listen", "archive add"}
"""These are costly, so only the command line gets the hour."""
READER, REFERENCE = "1272", DATA / "inputs/same/reference.wav"
CHUNK_SAMPLES = RATE // 10


def recording(seconds, *, conversation):
    """A WAV file of one reader, or of meetings, which repeats where they are too short."""
    path = WORK / f"{'meeting' if conversation else 'reader'}-{seconds}.wav"
    if path.exists():
        return path
    if conversation:
        clips = sorted((DATA / "conversations/meetings").glob("*.opus"))[: 1 + seconds // 170]
    else:
        clips = [entry.clip for entry in read_corpus(DATA / "corpora/readers") if entry.speaker == READER]
    return write_wav(path, np.resize(joined(clips)[5 * RATE :], seconds * RATE))


def gallery(speakers):
    """The reader alone, the 30 speakers of `clean`, or those among synthetic ones."""
    if speakers == USUAL_SPEAKERS:
        return gallery_of("clean", MODEL)
    if not (path := WORK / f"speakers-{speakers}.db").exists():
        with written_whole(path) as draft:
            enrol_reader(draft) if speakers == 1 else fill(shutil.copy(gallery(USUAL_SPEAKERS), draft), speakers)
    return path


def enrol_reader(path):
    clips = [entry.clip for entry in read_corpus(DATA / "protocols/clean/enroll.csv") if entry.speaker == READER]
    with Recognizer(path, model=MODEL) as voices:
        voices.enroll(READER, clips)


def fill(path, speakers):
    """Add synthetic speakers, each with the template of some background recording."""
    with Recognizer(path) as voices:
        system = voices.system
    templates = background_templates(system)
    add_synthetic(path, system.fingerprint, np.array([system.embedding(own) for own in templates]), speakers)
    packed = [pack(to_arrays(template)) for template in templates]
    rows = ((n, system.fingerprint, packed[n % len(packed)]) for n in range(USUAL_SPEAKERS + 1, speakers + 1))
    with closing(sqlite3.connect(path)) as db, db:
        db.executemany("INSERT INTO templates VALUES (?, 'enrolled', ?, '', ?)", rows)


def chunks_of(path):
    with wave.open(str(path)) as file:
        yield from iter(lambda: file.readframes(CHUNK_SAMPLES), b"")


# Each interface opens a gallery, and gives a function that puts a file through a feature.


@contextmanager
def command_line(path):
    def use(feature, file):
        before = {"verify": [READER], "compare": [REFERENCE], "enroll": [file.stem]}.get(feature, [])
        arguments = [] if feature == "listen" else [*before, file]
        with file.open("rb") as piped:
            command = [*VOXFUSE, *feature.split(), *arguments, "--json", "--gallery", path]
            done = subprocess.run(command, stdin=piped, capture_output=True, text=True, check=False)
        if done.returncode and not (feature == "verify" and done.returncode == 1):  # a rejection is an answer
            sys.exit(done.stderr)

    yield use


@contextmanager
def python(path):
    def listen(file):
        listener = voices.stream(RATE)
        for chunk in chunks_of(file):
            listener.feed(chunk)
        listener.finish()

    def archive(file):
        if error := voices.archive.add(file)[0].error:
            raise error

    with Recognizer(path) as voices:
        calls = {
            "identify": voices.identify,
            "verify": lambda file: voices.verify(READER, file),
            "compare": lambda file: voices.compare(REFERENCE, file),
            "embed": voices.embed,
            "timeline": voices.timeline,
            "listen": listen,
            "archive add": archive,
            "enroll": lambda file: voices.enroll(file.stem, file),
        }
        yield lambda feature, file: calls[feature](file)


@contextmanager
def http(path):
    def listen(file):
        stream = f"{address.replace('http', 'ws', 1).rstrip('/')}/v1/stream?rate={RATE}"
        with connect(stream, additional_headers=headers, max_queue=None, compression=None, proxy=None) as socket:
            for chunk in chunks_of(file):
                socket.send(chunk)
            socket.send("end")
            if errors := [event for event in socket if json.loads(event)["type"] == "error"]:
                sys.exit(errors[0])

    def use(feature, file):
        if feature == "listen":
            return listen(file)
        routes = {
            "verify": f"speakers/{READER}/verify",
            "archive add": "archive/recordings",
            "enroll": f"speakers/{file.stem}/recordings",
        }
        files = [("file", own.read_bytes()) for own in ([REFERENCE, file] if feature == "compare" else [file])]
        return client.post(f"/v1/{routes.get(feature, feature)}", files=files).raise_for_status()

    headers = {"X-API-Key": secrets.token_hex()}
    command = [*VOXFUSE, "serve", "--port", "0", "--gallery", path, "--api-key", headers["X-API-Key"]]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(line for line in server.stderr if line.startswith("voxfuse is at")).split()[-1]
            with httpx.Client(base_url=address, headers=headers, timeout=600, trust_env=False) as client:
                yield use
        finally:
            server.terminate()


INTERFACES = {"Command": command_line, "Python": python, "HTTP": http}


def cell(use, interface, feature, seconds):
    if seconds == HOUR and feature in OF_CONVERSATIONS and interface != "Command":
        return "not run"
    if feature == "enroll" and seconds * RATE > MAX_WHOLE_SAMPLES:
        return "over the limit"
    file, began = recording(seconds, conversation=feature in OF_CONVERSATIONS), time.perf_counter()
    use(feature, file)
    taken = time.perf_counter() - began
    return f"{taken:.0f}" if taken >= 10 else f"{taken:.1f}" if taken >= 1 else f"{taken:.2f}"


def cells(cases):
    """The seconds of each feature, interface and case. Each interface gets a fresh copy of each gallery."""
    found = {}
    for speakers, own in groupby(cases, key=lambda case: case[1]):
        lengths, original = [seconds for seconds, _ in own], gallery(speakers)
        for interface, opened in INTERFACES.items():
            with TemporaryDirectory(dir=WORK) as folder, opened(shutil.copy(original, folder)) as use:
                for feature in ("identify", "timeline"):  # loads the models
                    use(feature, REFERENCE)
                for feature, seconds in product(FEATURES, lengths):
                    key = feature, interface, seconds, speakers
                    found[key] = cell(use, interface, feature, seconds)
                    print(*key, found[key], file=sys.stderr)
    return found


if __name__ == "__main__":
    cases = CASES[:1] if "--quick" in sys.argv else CASES
    found = cells(cases)
    titles = [
        LENGTHS[seconds] if speakers == USUAL_SPEAKERS else f"{LENGTHS[seconds]}, gallery of {speakers:,}"
        for seconds, speakers in cases
    ]
    rows = (
        [f"`{feature}`", interface, *(found[feature, interface, *case] for case in cases)]
        for feature, interface in product(FEATURES, INTERFACES)
    )
    table(["Seconds for", "Through", *titles], rows)
