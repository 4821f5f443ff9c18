"""Trained systems as files: today's format, and format 1."""

import json

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load, save
from support import clip, released

from voxfuse import Recognizer
from voxfuse.errors import ModelError
from voxfuse.gallery import Gallery
from voxfuse.pipeline import pack_system, shipped_system, unpack_system


@pytest.fixture(scope="module")
def format_1():
    """The arrays of the system that 0.1.0 shipped."""
    return load(released("src/voxfuse/data/system.safetensors"))


def llr(voices, name):
    result = voices.identify(clip(name))
    return result.speaker, result.candidates[0].llr


def test_the_file_lists_its_experts_and_is_read_back_whole(tmp_path):
    data = pack_system(shipped_system())
    assert pack_system(unpack_system(data)) == data
    (tmp_path / "system").write_bytes(data)
    with safe_open(tmp_path / "system", "numpy") as file:
        experts = {own["name"]: own for own in json.loads(file.metadata()["manifest"])["experts"]}
    assert experts["supervector"]["config"]["components"]["mfcc"] == 128
    assert experts["neural"]["model"]["sample_rate"] == 16000


def test_a_newer_or_incomplete_file_is_refused():
    arrays = load(pack_system(shipped_system()))
    with pytest.raises(ModelError, match="newer voxfuse"):
        unpack_system(save(arrays | {"voxfuse-format": np.array([3])}))
    with pytest.raises(ModelError, match="not a trained system"):
        unpack_system(save(arrays))


@pytest.mark.parametrize("with_model", [False, True])
def test_a_system_of_format_1_makes_a_gallery(format_1, with_model, request, tmp_path):
    (tmp_path / "old").write_bytes(save(format_1))
    model = request.getfixturevalue("campplus") if with_model else "none"
    with Recognizer(system=tmp_path / "old", model=model) as voices:
        for name in ("en", "fr", "it"):
            voices.enroll(name, [clip(f"{name}-{n}") for n in (1, 2, 3)])
        assert ("neural" in voices.gallery.info().experts) == with_model
        assert [voices.identify(clip(name)).speaker for name in ("fr-5", "it-5", "ru-1")] == ["fr", "it", None]
        kept = voices.system.experts["supervector"].weights
    np.testing.assert_array_equal(kept.projections["pitch"].directions, format_1["supervector/pitch/space/directions"])


def test_a_system_of_format_1_without_a_wideband_stream_still_names(format_1, tmp_path):
    (tmp_path / "old").write_bytes(save({name: own for name, own in format_1.items() if "/wideband/" not in name}))
    with Recognizer(system=tmp_path / "old") as voices:
        for name in ("en", "fr", "it"):
            voices.enroll(name, [clip(f"{name}-{n}") for n in (1, 2, 3)])
        assert [voices.identify(clip(name)).speaker for name in ("fr-5", "it-5", "ru-1")] == ["fr", "it", None]


def test_an_adaptation_of_format_1_keeps_its_centring_and_its_trust(format_1, gallery, rng):
    def adapted(arrays):
        store = Gallery(gallery)
        store.settings.set_adaptation(save(arrays))
        store.close()
        with Recognizer() as voices:
            assert voices.gallery.info().adapted
            return llr(voices, "it-5")

    centres = format_1["supervector/mfcc/space/centres"]
    shifts = {"supervector/mfcc/space/shifts": rng.normal(0, 0.01, centres.shape).astype(np.float32)}
    doubted = {"fusion/supervector/weights": format_1["fusion/supervector/weights"] / 2}
    (name, plain), (_, shifted), (_, halved) = (adapted(format_1 | change) for change in ({}, shifts, doubted))
    assert name == "carlo"
    assert abs(shifted - plain) > 0.05
    assert halved == pytest.approx(plain / 2, abs=0.05)
