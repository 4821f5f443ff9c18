import hashlib
import os

import pytest
from support import clip, tiny_model
from test_hub import hub as stand_in  # noqa: F401

from voxfuse import Recognizer
from voxfuse.errors import ModelError
from voxfuse.runtime import hub as hubs


@pytest.fixture
def hub(stand_in, monkeypatch):  # noqa: F811
    monkeypatch.setenv("VOXFUSE_MODEL", "auto")
    return stand_in


def test_without_the_hub_it_goes_on_and_the_gallery_says_so(hub, voxfuse):
    hub.status, notices = 403, []
    for name in ("it-1", "it-2"):
        with Recognizer(notify=notices.append) as voices:
            voices.enroll("carlo", clip(name))
            assert voices.gallery.info().experts == ["supervector", "subband"]
            assert voices.gallery.info().notices == notices
    assert (len(notices), len(hub.asked)) == (1, 1)
    assert "refused" in notices[0]
    assert "local ONNX file" in notices[0]
    assert "use-model FILE.onnx" in voxfuse("gallery", "info").out


def notices_of_a_decision():
    notices = []
    with Recognizer(notify=notices.append) as voices:
        voices.identify(clip("it-5"))
    return [notice.code for notice in notices]


def a_day_passes():
    for mark in hubs.model_cache().glob("hub-asked"):
        os.utime(mark, (0, mark.stat().st_mtime - 24 * 3600))


def test_a_gallery_that_fell_back_is_told_once_when_the_hub_has_the_model(hub, home, voxfuse):
    hub.status = 403
    assert "names more people" in voxfuse("enroll", "carlo", clip("it-1")).err
    a_day_passes()
    assert (notices_of_a_decision(), len(hub.asked)) == ([], 2)
    hub.status, before = 200, home.read_bytes()
    assert (notices_of_a_decision(), len(hub.asked)) == ([], 2)
    a_day_passes()
    assert "voxfuse gallery use-model auto" in voxfuse("identify", clip("it-5")).err
    a_day_passes()
    assert notices_of_a_decision() == []
    assert ([method for method, *_ in hub.asked], home.read_bytes()) == (["HEAD"] * 3, before)


@pytest.mark.parametrize("later", ["online", "copied into the cache"])
def test_a_gallery_that_was_made_offline_is_told_at_once(hub, monkeypatch, later):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with Recognizer() as voices:
        voices.enroll("carlo", clip("it-1"))
    assert (notices_of_a_decision(), hub.asked) == ([], [])
    monkeypatch.delenv("HF_HUB_OFFLINE")
    if later != "online":
        monkeypatch.setitem(hubs.PINNED, hubs.DEFAULT_MODEL, hashlib.sha256(hub.body).hexdigest())
        hubs.locate(hubs.DEFAULT_MODEL)
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert (notices_of_a_decision(), notices_of_a_decision()) == (["model_available"], [])


def test_whoever_chose_no_model_is_not_offered_one(hub, gallery):
    assert (notices_of_a_decision(), hub.asked) == ([], [])


def test_the_pinned_bytes_do_not_vouch_for_the_calibration(hub, tmp_path, monkeypatch):
    hub.body, notices = tiny_model(tmp_path / "tiny.onnx").read_bytes(), []
    monkeypatch.setitem(hubs.PINNED, hubs.DEFAULT_MODEL, hashlib.sha256(hub.body).hexdigest())
    with Recognizer(":memory:", notify=notices.append) as voices:
        assert "neural" not in voices.system.experts
    assert [notice.code for notice in notices] == ["uncalibrated"]


def test_only_decisions_say_that_a_model_is_uncalibrated(tmp_path):
    notices = []
    with Recognizer(":memory:", model=tiny_model(tmp_path / "tiny.onnx"), notify=notices.append) as voices:
        voices.embed(clip("it-1"))
        assert not notices
        for _ in range(2):
            voices.compare(clip("it-1"), clip("it-2"))
    assert [notice.code for notice in notices] == ["uncalibrated"]


def test_the_pinned_model_is_fetched_once(hub, campplus, monkeypatch):
    hub.body, steps = campplus.read_bytes(), []
    monkeypatch.setitem(hubs.PINNED, hubs.DEFAULT_MODEL, hashlib.sha256(hub.body).hexdigest())
    for gallery in (None, None, ":memory:"):
        with Recognizer(gallery, progress=lambda *step: steps.append(step)) as voices:
            voices.enroll("carlo", clip("it-1"))
            assert "neural" in voices.gallery.info().experts
    (path,) = [path for method, path, _ in hub.asked if method == "GET"]
    assert path.startswith("/csukuangfj/speaker-embedding-models/resolve/0743f30")
    assert ("Downloading the model", len(hub.body), len(hub.body)) in steps


def test_a_named_model_that_cannot_be_fetched_is_an_error(hub):
    hub.status = 404
    with Recognizer(model="hf:someone/models/a.onnx") as voices, pytest.raises(ModelError, match="404"):
        voices.enroll("carlo", clip("it-1"))


def test_an_unknown_model_takes_no_part_and_is_never_swapped_silently(voices, hub, tmp_path):
    before, notices = voices.identify(clip("fr-5")), []
    hub.body = tiny_model(tmp_path / "tiny.onnx").read_bytes()
    with Recognizer(model=tmp_path / "tiny.onnx") as other, pytest.raises(ModelError, match="use_model"):
        other.identify(clip("fr-5"))
    voices.gallery.use_model("hf:someone/models/tiny.onnx")
    with Recognizer(model=tmp_path / "tiny.onnx", notify=notices.append) as same:
        assert same.identify(clip("fr-5")) == before
    assert notices[0].code == "uncalibrated"
    with Recognizer(model="none") as other, pytest.raises(ModelError, match="use_model"):
        other.identify(clip("fr-5"))


def test_switching_recomputes_and_an_interruption_leaves_the_old_state(gallery, campplus):
    def interrupt(task, done, total):
        if done == 3:
            raise KeyboardInterrupt

    with Recognizer(model="auto") as running:
        before = running.identify(clip("fr-5"))
        with Recognizer(progress=interrupt) as voices, pytest.raises(KeyboardInterrupt):
            voices.gallery.use_model(campplus)
        assert running.identify(clip("fr-5")) == before
        with Recognizer() as voices:
            voices.gallery.use_model(campplus)
        after = running.identify(clip("fr-5"), explain=True)
        assert after.speaker == "june"
        assert "neural" in {item.expert for item in after.explanation.evidence}
        assert running.identify(clip("ru-1")).decision == "unknown"
