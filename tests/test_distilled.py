"""The small network that ships."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
from support import heard

import voxfuse
from voxfuse.runtime.embedder import Embedder
from voxfuse.runtime.network import Network

NETWORK = Path(voxfuse.__file__).parent / "data" / "distilled.onnx"


def test_it_is_a_small_onnx_file_that_other_programs_can_run():
    network, audio = Embedder(NETWORK), heard("it-1").cut(0, 3)
    fbank = network.spec.batch(network.spec.features(audio))
    plain, _ = onnxruntime.InferenceSession(NETWORK).run(None, {"fbank": fbank})
    assert network.embed_audio(audio) @ plain[0] / np.linalg.norm(plain) > 0.9999
    assert NETWORK.stat().st_size < 8_000_000


def test_windows_are_pooled_from_one_pass_and_keep_their_own_voices(monkeypatch):
    network, first, second = Embedder(NETWORK), heard("it-1").cut(0, 2.8), heard("fr-1").cut(0, 2.8)
    alone, passes, frames = np.array([network.embed_audio(own) for own in (first, second)]), [], Network.frames
    monkeypatch.setattr(Network, "frames", lambda *given: passes.append(1) or frames(*given))
    both = replace(first, samples=np.r_[first.samples, second.samples])
    cosines = network.embed_spans(both, [(0, 2.8), (2.8, 5.6)])[1] @ alone.T
    assert len(passes) == 1
    assert cosines.diagonal().min() > 0.6 > cosines[[0, 1], [1, 0]].max()
