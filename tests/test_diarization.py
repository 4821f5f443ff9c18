"""The parts of diarization, and the whole on real speech."""

import csv
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from support import heard

from voxfuse.audio import RATE, Audio, Recording, Segment
from voxfuse.diarization import DetectorSegmenter, PyannoteSegmenter, diarize, observe_checked, timbre
from voxfuse.diarization.cells import Cell, Speech
from voxfuse.diarization.cluster import cluster_voices
from voxfuse.diarization.segmenter import active_tracks
from voxfuse.diarization.spans import union, within, without
from voxfuse.frontend import analyse, read
from voxfuse.metrics.diarization import diarization_error
from voxfuse.pipeline import System
from voxfuse.runtime.embedder import Embedder
from voxfuse.runtime.hub import DEFAULT_SEGMENTER, DownloadError, locate

SPANS = st.lists(st.tuples(st.integers(0, 40), st.integers(1, 9)).map(lambda pair: (pair[0], sum(pair))))


@given(SPANS, SPANS)
def test_spans_behave_as_sets(first, second):
    def covered(spans):
        return {time for start, end in spans for time in range(start, end)}

    assert covered(without(union(first), union(second))) == covered(first) - covered(second)
    assert covered(within(union(first), union(second))) == covered(first) & covered(second)


@pytest.mark.parametrize("coherence", [0.2, 0.6])
@pytest.mark.parametrize("truth", [[0] * 90, [0] * 40 + [1] * 8 + [0] * 40, [*np.repeat([0, 1, 2, 0, 2, 1], 15)]])
def test_clustering_does_not_depend_on_the_scale_of_cosines(truth, coherence, rng):
    voices, noise = rng.standard_normal((3, 200)), rng.standard_normal((len(truth) + 2, 200))
    shared_noise = (noise[2:] + noise[1:-1] + noise[:-2]) / np.sqrt(3)
    embeddings = (np.sqrt(coherence) * voices[truth] + np.sqrt(1 - coherence) * shared_noise) / np.sqrt(200)
    cells = [Cell(0.6 * n, 0.6 * (n + 1), 0, 1.5, True) for n in range(len(truth))]
    found = cluster_voices(Speech(cells, embeddings, np.zeros((len(cells), timbre.SIZE, timbre.SIZE))))
    assert found.count == len(set(truth)) == len(set(zip(truth, found.labels, strict=True)))


def test_timbre_is_the_likelihood_under_a_gaussian(rng):
    size = timbre.SIZE - 1
    laws = [multivariate_normal(np.full(size, mean), np.eye(size) * spread) for mean, spread in ((0, 1), (1, 2))]
    labels = np.repeat([0, 1], 120)
    frames = [laws[label].rvs(500, random_state=rng) for label in labels]
    moments = np.array([np.insert(own, 0, 1, 1).T @ np.insert(own, 0, 1, 1) for own in frames])
    expected = [[law.logpdf(own).sum() + 250 * size * np.log(2 * np.pi) for law in laws] for own in frames]
    np.testing.assert_allclose(timbre.held_out_likelihoods(moments, labels), expected, rtol=0.02)


def test_tracks_go_on_across_windows_that_letter_their_speakers_differently():
    first = np.repeat([1, 2], [40, 60])  # A, then B
    second = np.repeat([1, 5, 3, 0], [50, 20, 20, 10])  # that B as A, with C, C alone, and nobody
    active = active_tracks(np.eye(7)[np.array([first, second])], np.array([0, 70]))
    spans = [np.flatnonzero(track)[[0, -1]].tolist() for track in active.T if track.any()]
    assert sorted(spans) == [[0, 39], [40, 139], [120, 159]]


class TwoAtOnce:
    def tracks(self, audio):
        return [[Segment(0, 9)], [Segment(7, audio.seconds)]]


def turns_of(found):
    """The start, the end and the number of the voice of each."""
    return sorted((*turn, number) for number, voice in enumerate(found.voices) for turn in voice.turns)


def two_who_overlap(system):
    first, second = heard("en-1", "en-2").cut(0, 9).samples, heard("it-1", "it-2").cut(0, 9).samples
    mixed = np.pad(first, (0, 7 * RATE)) + np.pad(second, (7 * RATE, 0))
    return pickle.loads(pickle.dumps(diarize(system, Recording((mixed, RATE)), TwoAtOnce())))


def test_overlap_goes_to_both_and_is_not_clear():
    found = two_who_overlap(System())
    first, second = found.voices
    assert (first.turns[0], second.turns[0].start) == ((0, 9), 7)
    assert (first.clear_spans[0], second.clear_spans[0].start) == ((0, 6.75), 9.25)


LAST_CELL = pytest.mark.xfail(strict=True, reason="the built-in experts give the last 0.6 s to the first voice")


@pytest.mark.parametrize("with_model", [True, pytest.param(False, marks=LAST_CELL)])
def test_two_who_overlap_each_have_one_whole_turn(with_model, request):
    found = two_who_overlap(request.getfixturevalue("system") if with_model else System())
    assert turns_of(found) == [(0, 9, 0), (7, 16, 1)]
    assert [voice.clear_spans for voice in found.voices] == [[(0, 6.75)], [(9.25, 16)]]


@pytest.mark.parametrize(
    ("clips", "several"),
    [("fr-5 it-5 fr-6 it-6", True), ("en-1 it-1", True), ("it-1 it-2 it-3 it-4", False), ("fr-1 fr-2 fr-3", False)],
)
def test_several_voices_are_noticed(clips, several):
    assert observe_checked(System(), analyse(heard(*clips.split())))[1] == several


@pytest.fixture(scope="module")
def segmenter(shared):
    try:
        return PyannoteSegmenter(locate(DEFAULT_SEGMENTER))
    except DownloadError as error:
        pytest.skip(f"the segmenter cannot be downloaded: {error.reason}")


@pytest.fixture(scope="module")
def system(campplus):
    return System(None, Embedder(campplus))


@pytest.fixture(scope="module")
def chapters(shared):
    """Each reader's chapters, as functions that give so many seconds of one."""

    def chapter(paths):
        def first(seconds):
            parts, left = [], iter(paths)
            while sum(map(len, parts)) < seconds * RATE and (path := next(left, None)):
                parts.append(read(folder / path).resampled(RATE).samples)
            samples = np.concatenate(parts)[: seconds * RATE]
            return 0.05 * samples / samples.std()

        return first

    folder, readers = shared / "corpora" / "readers", {}
    for row in csv.DictReader((folder / "manifest.csv").read_text().splitlines()):
        readers.setdefault(row["speaker"], {}).setdefault(row["session"], []).append(row["path"])
    return {name: [*map(chapter, sorted(own.values(), key=len, reverse=True))] for name, own in readers.items()}


def diarized(system, segmenter, *parts):
    return diarize(system, Recording((np.concatenate(parts), RATE)), segmenter)


def test_one_reader_costs_one_pass_and_a_blend_is_noticed(system, chapters, monkeypatch):
    man, woman = chapters["1272"][0], chapters["1462"][0]
    assert observe_checked(system, analyse(Audio(np.r_[man(8), woman(4)], RATE)))[1]
    monkeypatch.setattr(System, "embed_windows", lambda *_: pytest.fail("a second pass"))
    assert not observe_checked(system, analyse(Audio(man(15), RATE)))[1]


def test_a_man_and_then_a_woman_built_in(shared):
    found = diarize(System(), Recording(shared / "inputs/traps/gap.webm"), DetectorSegmenter())
    assert [(round(start), round(end), voice) for start, end, voice in turns_of(found)] == [(0, 5, 0), (10, 15, 1)]


def test_someone_who_says_one_sentence_and_talks_over_another(system, segmenter, chapters):
    host, guest = chapters["1272"][0](16), chapters["1462"][0](4)
    mixed = np.r_[host[: 8 * RATE], np.zeros(2 * RATE), host[8 * RATE :]] + np.pad(guest, (6 * RATE, 8 * RATE))
    found = diarized(system, pickle.loads(pickle.dumps(segmenter)), mixed)
    assert len(found.voices) == 2
    assert {voice for start, end, voice in turns_of(found) if start < 7.5 < end} == {0, 1}


def test_a_new_chapter_is_no_new_voice(system, segmenter, chapters):
    assert len(diarized(system, segmenter, *(chapter(15) for chapter in chapters["2277"][:2])).voices) == 1


def test_noise_before_a_talk_is_nobody(system, segmenter, chapters, shared):
    noises = [read(path).resampled(RATE).samples for path in sorted(shared.glob("corpora/noise/ambient/*.opus"))]
    talk = chapters["1272"][0](8), chapters["1462"][0](8)
    for setup in ((system, segmenter), (System(), DetectorSegmenter())):
        found = diarized(*setup, *noises, *talk)
        assert len(found.voices) == 2
        assert found.voices[0].turns[0].start > found.seconds - 17


def test_music_under_speech_is_nobody(system, segmenter, chapters, rng):
    time = np.arange(RATE // 2) / RATE
    chords = 220 * 2 ** ((rng.integers(0, 12, (48, 1)) + np.array([0, 4, 7, 12, 19])) / 12)
    music = (np.sin(2 * np.pi * chords[..., None] * time).sum(1) * np.exp(-3 * time)).ravel()
    talk = np.r_[np.zeros(4 * RATE), chapters["1272"][0](8), np.zeros(4 * RATE), chapters["1462"][0](8)]
    assert len(diarized(system, segmenter, talk + 0.015 * music / music.std()).voices) == 2


def test_sixteen_speakers(system, segmenter, chapters):
    parts = [own[0](6) for own in list(chapters.values())[:16]]
    found, ends = diarized(system, segmenter, *parts), np.cumsum([0, *map(len, parts)]) / RATE
    assert len(found.voices) == 16
    truth = [(ends[n], ends[n + 1], n) for n in range(16)]
    assert diarization_error(truth, turns_of(found)) < 0.1
