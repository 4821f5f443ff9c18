"""sherpa-onnx and Resemblyzer as their own examples use them: mean embeddings and cosines.

    peers.py sherpa-onnx|resemblyzer MODEL LIST OUT [THREADS PART PARTS]

writes the embeddings of a list's files to OUT. It needs no voxfuse, so that it can run in an environment
of its own, named by PEER_PYTHON: pip install sherpa-onnx resemblyzer soundfile soxr 'setuptools<80' 'torch<2.9'
"""

import csv
import os
import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr


def sherpa(model, threads):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import sherpa_onnx

    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=model, num_threads=threads)
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)

    def embed(samples, rate):
        stream = extractor.create_stream()
        stream.accept_waveform(rate, samples)
        stream.input_finished()
        return extractor.compute(stream)

    return embed


def resemblyzer(model, threads):
    import torch
    from resemblyzer import VoiceEncoder, preprocess_wav

    torch.set_num_threads(threads)
    encoder = VoiceEncoder("cpu", verbose=False)
    return lambda samples, rate: encoder.embed_utterance(preprocess_wav(soxr.resample(samples, rate, 16_000)))


if __name__ == "__main__":
    peer, model, listed, out = sys.argv[1:5]
    threads, part, parts = map(int, sys.argv[5:] or (2, 0, 1))
    embed = {"sherpa-onnx": sherpa, "resemblyzer": resemblyzer}[peer](model, threads)
    rows = list(csv.DictReader(Path(listed).read_text().splitlines()))[part::parts]
    np.save(out, [embed(*soundfile.read(Path(listed).parent / row["path"], dtype="float32")) for row in rows])
