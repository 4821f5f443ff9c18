"""A gallery of a million: the 30 speakers of `clean`, among synthetic ones that have no audio.

A synthetic speaker's embedding is a blend of three background recordings' embeddings. Templates for all would take
tens of gigabytes, so only those whom this run reads get one, made from a background recording.

    python benchmarks/large_gallery.py [SPEAKERS]
"""

import multiprocessing
import shutil
import sqlite3
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing

import numpy as np
import psutil
from common import DATA, MODELS, WORK, gallery_of, table

from voxfuse import Recognizer
from voxfuse.corpus import read_corpus
from voxfuse.demo import FOLDER
from voxfuse.frontend import analyse, read
from voxfuse.gallery import Gallery
from voxfuse.gallery.names import sort_key
from voxfuse.gallery.packing import pack
from voxfuse.identity.cohort import SHORTLIST
from voxfuse.identity.index import SearchIndex, quantised
from voxfuse.pipeline.arrays import to_arrays
from voxfuse.workflows.templates import TemplateMaker

SOURCES = 150  # background recordings
PROBES = 20
NEWCOMERS = [FOLDER / f"{name}.opus" for name in ("it-1", "fr-1", "ru-1")]


def background_templates(system):
    entries = read_corpus(DATA / "corpora/background/manifest.csv")
    chosen = np.random.default_rng(0).choice(len(entries), SOURCES, replace=False)
    utterances = (analyse(read(entries[row].clip).cut(0, 3)) for row in chosen)
    return [system.enrol([[system.observe(utterance)]]) for utterance in utterances if utterance.has_speech]


def add_synthetic(path, fingerprint, sources, count):
    rng = np.random.default_rng(0)
    with closing(sqlite3.connect(path)) as db, db:
        first, revision = db.execute("SELECT max(id) + 1, max(enrolled_revision) FROM people").fetchone()
        for ids in np.array_split(np.arange(first, count + 1), 100):
            shares = rng.uniform(0.5, 1, (3, len(ids), 1)).astype(np.float32)
            blends = (shares * sources[rng.integers(len(sources), size=(3, len(ids)))]).sum(0)
            blends /= np.linalg.norm(blends, axis=1, keepdims=True)
            named = [(speaker, f"synthetic-{speaker}") for speaker in ids.tolist()]
            speakers = [(speaker, name, revision + speaker, sort_key(name), name) for speaker, name in named]
            columns = "id, root, name, enrolled_revision, sort_key, search_key"
            db.executemany(f"INSERT INTO people ({columns}) VALUES (?1, ?1, ?2, ?3, ?4, ?5)", speakers)
            rows = zip(ids.tolist(), map(quantised, blends), strict=True)
            db.executemany(f"INSERT INTO embeddings VALUES (?, 'enrolled', '{fingerprint}', ?)", rows)
        columns = "kind, person, channel, seconds, speech_seconds"
        db.execute(f"INSERT INTO samples ({columns}) SELECT 'enrolled', id, 1, 3, 3 FROM people WHERE id >= ?", [first])
        db.execute(
            "INSERT INTO enrolments SELECT id, '', '', NULL, '', '', 0, NULL FROM samples WHERE person >= ?", [first]
        )
        db.execute("UPDATE clock SET revision = ?", [revision + count])


def add_templates(path, model, templates, probes, count):
    """Rehearse on the gallery, and give a template to each synthetic speaker for whom one is wanted."""
    packed, rebuild = [pack(to_arrays(template)) for template in templates], TemplateMaker.rebuild

    def supply(maker, speakers):
        rebuild(maker, [speaker for speaker in speakers if speaker > count])  # the newcomers are real
        synthetic = [speaker for speaker in speakers if speaker <= count]
        rows = [(speaker, maker._system.fingerprint, packed[speaker % len(packed)]) for speaker in synthetic]
        with closing(sqlite3.connect(path)) as db, db:
            db.executemany("INSERT INTO templates VALUES (?, 'enrolled', ?, '', ?)", rows)

    TemplateMaker.rebuild = supply
    try:
        with Recognizer(path, model=model) as voices:
            for number, clip in enumerate(NEWCOMERS):
                voices.enroll(f"rehearsal-{number}", clip)
            for probe in probes:
                voices.identify(probe.clip)
    finally:
        TemplateMaker.rebuild = rebuild


def cpu_seconds(work, *arguments, **options):
    began = time.process_time()
    work(*arguments, **options)
    return time.process_time() - began


def measure(path, model, probes):
    """It runs in a process of its own, so that the memory is the recognizer's alone."""

    def median_ms(work, cases):
        return f"{1000 * np.median([cpu_seconds(work, *case) for case in cases]):.0f} ms"

    with Recognizer(path, model=model) as voices:
        speakers = voices.speakers
        opening = cpu_seconds(lambda: (voices.warm_up(), voices.identify(probes[0].clip)))
        return {
            "Opening, with the first probe": f"{opening:.1f} s",
            "One probe of 2 s, from file to answer": median_ms(voices.identify, [[probe.clip] for probe in probes[1:]]),
            "Enrolling one more": median_ms(voices.enroll, [(f"new-{clip.stem}", clip) for clip in NEWCOMERS]),
            "Counting": median_ms(speakers.count, [()] * 3),
            "Listing the last 50": median_ms(lambda n: speakers.list(offset=max(0, n - 50)), [[speakers.count()]] * 3),
            "Searching all names": median_ms(lambda text: speakers.list(search=text), [["new"]] * 3),
            "Memory": f"{psutil.Process().memory_info().rss / 1e9:.2f} GB",
        }


def shortlisted(path, system, known):
    """How often the right speaker is on the shortlist, and on one three times as long."""
    index, found = SearchIndex(), []
    with closing(Gallery(path)) as gallery:
        ids, _, embeddings = zip(*gallery.cache(system.fingerprint, "enrolled").changed_since(0, -1), strict=True)
        index.put(ids, embeddings)
        for entry in known[::3]:
            probe, speaker = system.embed(analyse(read(entry.clip))), gallery.people.require(entry.speaker).id
            found.append([speaker in index.nearest(probe, count) for count in (SHORTLIST, 3 * SHORTLIST)])
    usual, longer = np.sum(found, axis=0)
    return f"{usual} ({longer}) of {len(found)}"


def figures(model, count, known):
    path, probes, recall = WORK / "large.db", known[:: len(known) // PROBES][: PROBES + 1], "all"
    try:
        shutil.copy(gallery_of("clean", model), path)
        if count > 30:
            with Recognizer(path, model=model) as voices:
                system = voices.system
            templates = background_templates(system)
            add_synthetic(path, system.fingerprint, np.array([system.embedding(own) for own in templates]), count)
            add_templates(path, model, templates, probes, count)
            recall = shortlisted(path, system, known)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
            measured = apart.submit(measure, path, model, probes).result()
        return measured | {f"Right speaker on the shortlist (on one of {3 * SHORTLIST})": recall}
    finally:
        path.unlink(missing_ok=True)


if __name__ == "__main__":
    enrolled = {entry.speaker for entry in read_corpus(DATA / "protocols/clean/enroll.csv")}
    known = [entry for entry in read_corpus(DATA / "protocols/clean/test.csv") if entry.speaker in enrolled]
    large = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    columns = {
        f"{count:,}, {title}": figures(model, count, known) for title, model in MODELS.items() for count in (30, large)
    }
    rows = next(iter(columns.values()))
    table(["Speakers", *columns], ([row, *(column[row] for column in columns.values())] for row in rows))
    sizes = [f"{gallery_of('clean', model).stat().st_size / 1e6:.1f} MB" for model in MODELS.values()]
    table(["", *MODELS], [["The file of `clean`", *sizes]])
