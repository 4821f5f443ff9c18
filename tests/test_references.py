"""Whom a probe is compared with: the search index, the shortlist and the cohort."""

import numpy as np
import pytest
from support import clip, heard, opened, store_audio

from voxfuse import Recognizer
from voxfuse.audio import Audio
from voxfuse.frontend import analyse
from voxfuse.identity import cohort, index
from voxfuse.identity.index import SearchIndex, quantised
from voxfuse.parallel import Local
from voxfuse.pipeline import System
from voxfuse.workflows import references
from voxfuse.workflows.matcher import Matcher
from voxfuse.workflows.runner import Runner
from voxfuse.workflows.setup import Setup


@pytest.mark.parametrize("compiled_from", [0, 10**9], ids=["compiled", "numpy"])
def test_the_index_finds_what_a_float_search_finds(rng, monkeypatch, compiled_from):
    monkeypatch.setattr(index, "_COMPILED_FROM_ROWS", compiled_from)
    vectors, found = rng.normal(size=(2000, 192)) * rng.uniform(0.5, 1, (2000, 1)), SearchIndex()
    ids = 1 + 2 * rng.permutation(2000)
    found.put([int(ids[0])], [quantised(-vectors[0])])
    for part in np.array_split(np.argsort(ids), 7):
        found.put(ids[part].tolist(), [quantised(vector) for vector in vectors[part]])
    probe = vectors[0] + rng.normal(size=192)
    ranked = ids[np.argsort(-vectors @ probe)]
    assert found.nearest(probe, 1).tolist() == [ids[0]]
    assert set(ranked[:45]) < set(found.nearest(probe, 50)) < set(ranked[:55])
    assert found.nearest(probe, 2, ranked[[-1, 900, 300, 1500]]).tolist() == sorted(ranked[[300, 900]])


def test_an_empty_embedding_leaves_the_index():
    found, one = SearchIndex(), quantised(np.ones(3))
    found.put([1, 2, 9], [one, one, b""])
    found.put([1, 3], [b"", one])
    assert found.ids().tolist() == [2, 3]


@pytest.fixture(scope="module")
def observed():
    system = System()
    return {name: system.observe(analyse(heard(name).cut(0.2, 1.4)), phrase=True) for name in ("fr-3", "it-3")}


@pytest.fixture
def matcher(home):
    with opened(home) as gallery:
        yield Matcher(gallery, Setup(None, None), Runner(Local(), None, print))


@pytest.fixture
def enrol(matcher):
    """Stores speakers with a given observation, and tells no reference store, as another process would."""

    def add(name, observation, phrase=None, levels=(0.5,)):
        gallery = matcher.gallery
        with gallery.changing():
            samples = [store_audio(gallery, name, Audio(np.full(9, level), 8000), phrase=phrase) for level in levels]
            matcher.maker("enrolled").note_new({own: [observation] for own in samples}, [gallery.people.named(name).id])

    return add


def names(templates):
    return {person.name for person in templates}


def test_a_speaker_is_stored_in_one_commit_and_identifying_writes_nothing(voices):
    database, last_commit = voices._session.gallery.database, "SELECT max(commit_number) FROM history"
    voices.warm_up()
    before = database.value(last_commit)
    for own in ([clip("ru-1"), clip("ru-2")], [clip("ru-3")]):
        voices.enroll("olga", own)
    assert (voices.identify(clip("ru-4")).speaker, database.value(last_commit)) == ("olga", before + 2)


def test_with_a_phrase_only_those_who_enrolled_it_count(matcher, enrol, observed, monkeypatch):
    reader, probe = matcher.enrolled, observed["fr-3"]
    enrol("same voice, no phrase", probe)
    enrol("same voice, two takes", probe, "ciao", [0.1, 0.2])
    enrol("same voice, other phrase", probe, "salut", [0.1, 0.2, 0.3])
    assert reader.for_probe(probe, "ciao") is None
    for name in ("carlo", "carla"):
        enrol(name, observed["it-3"], "ciao", [0.1, 0.2, 0.3])
    found = reader.for_probe(probe, "ciao")
    assert (names(found.candidates), names(found.population), found.speakers) == (*[{"carlo", "carla"}] * 2, 2)
    for size in ("SMALL_GALLERY", "SHORTLIST"):
        monkeypatch.setattr(cohort, size, 1)
    shortlisted = reader.for_probe(probe, "ciao")
    assert names(shortlisted.candidates) < {"carlo", "carla"} and shortlisted.speakers == 2
    assert names(matcher.named(["carlo", "same voice, no phrase"], "ciao").candidates) == {"carlo"}

    enrol("same voice, two takes", probe, "ciao", [0.3])
    assert names(reader.for_probe(probe, "ciao").candidates) == {"same voice, two takes"}
    assert [reader.for_probe(probe, phrase).speakers for phrase in ("ciao", None)] == [3, 5]


def test_an_unchanged_gallery_gives_the_same_objects(matcher, enrol, observed, monkeypatch):
    reader, probes = matcher.enrolled, list(observed.values())
    for number in range(12):
        enrol(f"{number}", probes[number % 2])
    first = reader.for_probe(probes[0])
    assert reader.for_probe(probes[1]) is first
    assert matcher.claimed("3", None).population is first.population

    for name, value in {"SMALL_GALLERY": 6, "SHORTLIST": 5, "MAX_COHORT": 4}.items():
        monkeypatch.setattr(cohort, name, value)
    for name, value in {"_KEPT_TEMPLATES": 6, "_PEOPLE_PER_READ": 5}.items():
        monkeypatch.setattr(references, name, value)
    with Recognizer() as voices:
        voices.speakers.remove("11")
    french, italian = (reader.for_probe(probe) for probe in probes)
    assert french.population is italian.population
    assert (len(french.population), french.speakers, names(italian.candidates)) == (4, 11, set("13579"))


def test_the_cohort_is_a_fair_sample_that_seldom_changes():
    sample = np.array(cohort.cohort(np.arange(1, 100_001)))
    assert np.histogram(sample, 4, (0, 100_000))[0].min() >= 8 and np.bincount(sample % 4).min() >= 8
    assert len(set(sample) - set(cohort.cohort(np.arange(1, 101_001)))) <= 3


def test_no_answer_depends_on_a_name(matcher, enrol):
    """More are enrolled than the cohort holds, and the first in the alphabet all have one voice."""
    for number in range(80):
        piece = heard(("fr-1", "it-1", "en-1")[number // 30]).cut(at := 0.1 * (number % 30), at + 1.5)
        enrol(f"speaker {number:02}", matcher.system.observe(analyse(piece)))

    def evidence(voices):
        result = voices.identify(clip("ru-1"), top=80, explain=True)
        return [candidate.llr for candidate in result.candidates], result.explanation.threshold

    with Recognizer() as voices:
        before = evidence(voices)
        for number in range(80):
            voices.speakers.rename(f"speaker {number:02}", f"caller {79 - number:02}")
        assert evidence(voices) == before
