import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyannote.database.util import load_rttm

from voxfuse.corpus.rttm import read_rttm
from voxfuse.diarization import Timeline, Turn
from voxfuse.errors import CorpusError


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("rttm") / "turns.rttm"

    def read(text):
        path.write_bytes(text.encode())
        return read_rttm(path)

    read.path = path
    return read


@pytest.mark.parametrize(
    "text",
    [
        "SPEAKER call 1 0.50 2.25 <NA> <NA> 7 <NA> <NA>",
        "\ufeff;; by hand\r\n\r\nSPEAKER\tcall\t1\t0,5\t2,25\t<NA>\t<NA>\t7\t<NA>\t<NA>\r\n",
        "SPKR-INFO call 1 <NA> <NA> <NA> unknown 7 <NA>\nspeaker  call  0  .5  2.25 <NA> <NA> 7 0.9",
        "SPEAKER call A 5e-1 2.25 <NA> <NA> 7\nSPEAKER call 1 9 0 <NA> <NA> 8 <NA> <NA>",
    ],
)
def test_the_ways_of_writing_one_turn(read, text):
    assert read(text) == {"call": [Turn(0.5, 2.75, "7", 1)]}


def test_spaces_in_ids_and_names(read):
    text = "SPEAKER my call 2 1 0.5 1 <NA> <NA> Speaker 2 <NA> <NA>"
    assert read(text) == {"my call 2": [Turn(0.5, 1.5, "Speaker 2", 1)]}


@pytest.mark.parametrize(
    "line",
    [
        "0.5 2.75 ada",
        "SPEAKER call 1 0.5 2 <NA> <NA> <NA> <NA> <NA>",
        "SPEAKER call 1 0.5 -2 <NA> <NA> ada <NA> <NA>",
        "SPEAKER call 1 nan 2 <NA> <NA> ada <NA> <NA>",
        "SPEAKER call 0.5 2 <NA> <NA> ada <NA> <NA>",
        "SPEAKER call 1 0.5 2 <NA> <NA> ada <NA> <NA>SPEAKER call 1 3 2 <NA> <NA> bob <NA> <NA>",
    ],
)
def test_a_bad_line_is_named(read, line):
    with pytest.raises(CorpusError, match="line 2"):
        read(f";;\n{line}")


@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(1, 10**4), st.text("aë7 _", min_size=1)), min_size=1))
def test_what_is_written_is_read_as_pyannote_reads_it(read, spans):
    turns = [Turn(start / 100, (start + length) / 100, f"x{name}") for start, length, name in spans]
    found = read(Timeline.of("a b.wav", 1e4, turns, {}, []).to_rttm())["a_b"]
    oracle = load_rttm(read.path)["a_b"].itertracks(yield_label=True)
    assert sorted((t.start, t.end, t.speaker) for t in found) == sorted(
        (s.start, round(s.end, 6), who) for s, _, who in oracle
    )


@given(st.lists(st.sampled_from(["SPEAKER", "<NA>", "1", "0.5", "-1", "1e999", "²", "٣", "a", ";;", "\n", "\0"])))
def test_any_text_gives_turns_or_a_clear_error(read, words):
    try:
        for turns in read("SPEAKER a " + " ".join(words)).values():
            assert all(0 <= turn.start < turn.end and turn.speaker for turn in turns)
    except CorpusError as error:
        assert "line" in error.cause
