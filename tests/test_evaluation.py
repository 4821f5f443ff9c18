import json
import shutil

import numpy as np
import pytest
from support import clip, write_list

from voxfuse import Recognizer
from voxfuse.errors import CorpusError
from voxfuse.evaluation import plan_corpus, plan_lists, plan_trials, run, run_product

NAMES = {"en": "<b>allison", "fr": "june", "it": "carlo", "ru": "stranger"}


def rows(languages, numbers):
    return [(clip(f"{language}-{n}"), NAMES[language], n // 3) for language in languages for n in numbers]


@pytest.fixture
def lists(tmp_path):
    return (
        write_list(tmp_path / "enrol.csv", "path,speaker,session", rows(["en", "fr", "it"], [1, 2])),
        write_list(tmp_path / "test.csv", "path,speaker,session", rows(NAMES, [3, 4])),
    )


def test_reports_agree_with_identify_and_leave_the_gallery_alone(voxfuse, lists, tmp_path, home):
    (shown,) = voxfuse("evaluate", "--enroll", lists[0], "--test", lists[1], "--out", tmp_path / "out", "--json").lines
    assert not home.parent.exists()
    assert shown == json.loads((tmp_path / "out/results.json").read_text())
    assert (list(shown["systems"]), shown["systems"]["fusion"]["top1"]["value"]) == (["fusion", "supervector"], 100)
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert (page.count("data:image/png"), "<b>" in page, "http" in page.replace("http-", "")[:900]) == (3, False, False)
    with Recognizer(":memory:") as voices:
        list(voices.enroll_many(lists[0]))
        expected = {c.speaker: c.llr for c in voices.identify(clip("en-3")).candidates}
    lines = [line.split() for line in (tmp_path / "out/scores.txt").read_text().splitlines()]
    assert {name: float(score) for name, _, score in lines[:3]} == pytest.approx(expected, abs=0.002)


def test_a_second_run_listens_to_nothing(lists, tmp_path, monkeypatch):
    first = run_product(plan_lists(*lists), tmp_path)
    monkeypatch.setattr(run, "listen", None)
    np.testing.assert_array_equal(run_product(plan_lists(*lists), tmp_path)["fusion"].scores, first["fusion"].scores)


def test_a_papers_system_on_degraded_probes(voxfuse, lists, tmp_path):
    options = ("--using", "multilevel-fusion", "--phone", "--noise", "white", "--snr", 30, "--out", tmp_path, "--json")
    (shown,) = voxfuse("evaluate", "--enroll", lists[0], "--test", lists[1], *options).lines
    assert shown["condition"] == "white noise at 30 dB, then a telephone line"
    assert set(shown["systems"]["multilevel-fusion"]) == {"top1", "top5", "eer", "min_dcf", "min_cllr"}


def test_a_corpus_is_split_by_occasion_or_says_that_it_cannot_be(tmp_path):
    listed = rows(["en", "fr"], [1, 2, 3, 4]) + rows(["ru"], [1])
    plan = plan_corpus(write_list(tmp_path / "a.csv", "path,speaker,session", listed))
    assert ({entry.session for entry in plan.enrol}, plan.truth.tolist()) == ({"0"}, [0, 0, 1, 1, -1])
    assert "no recording occasions" in plan_corpus(write_list(tmp_path / "b.csv", "path,speaker,note", listed)).note


def test_a_recording_on_both_sides_is_an_error_under_any_name(lists, tmp_path):
    test = write_list(
        tmp_path / "t.csv", "path,speaker", [(clip("it-5"), "carlo"), (shutil.copy(clip("it-1"), tmp_path), "carlo")]
    )
    with pytest.raises(CorpusError, match=r"line 3: it-1.opus is enrolled too"):
        plan_lists(lists[0], test)


def test_kaldi_and_voxceleb_trials_give_the_same_scores(tmp_path):
    pairs = [("it-1", "it-2", True), ("it-1", "fr-2", False), ("fr-1", "fr-2", True)]
    (tmp_path / "wav.scp").write_text("".join(f"{name} {clip(name)}\n" for name in ("it-1", "it-2", "fr-1", "fr-2")))
    (tmp_path / "kaldi").write_text("".join(f"{a} {b} {'target' if same else 'nontarget'}\n" for a, b, same in pairs))
    (tmp_path / "vox").write_text("".join(f"{same:d} {a}.opus {b}.opus\n" for a, b, same in pairs))
    plans = plan_trials(tmp_path / "kaldi", tmp_path), plan_trials(tmp_path / "vox", clip("it-1").parent)
    kaldi, vox = (run_product(plan, tmp_path / "cache")["fusion"] for plan in plans)
    np.testing.assert_allclose(kaldi.scores, vox.scores)
    assert kaldi.accepted.tolist() == [True, False, True]
