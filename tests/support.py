"""Builders of test data."""

import io
import sqlite3
import subprocess
import wave
from contextlib import closing
from functools import cache
from pathlib import Path

import av
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from voxfuse.audio import RATE, Audio
from voxfuse.corpus import Entry
from voxfuse.demo import FOLDER
from voxfuse.frontend import read
from voxfuse.gallery import Gallery, StoredAudio
from voxfuse.gallery.sources import Origin


def clip(name):
    """The path of a demo clip: en is allison, fr june, it carlo, es allison too, and ru a stranger."""
    return FOLDER / f"{name}.opus"


@cache
def heard(*names):
    """Demo clips end to end, at 16 kHz."""
    return Audio(np.concatenate([read(clip(name)).resampled(RATE).normalised().samples / 2 for name in names]), RATE)


def pcm(audio):
    return (audio.samples * 32767).astype("<i2")


def wav(*channels, rate=RATE):
    """A 16-bit WAV file, written without the product's help."""
    file, length = io.BytesIO(), min(map(len, channels))
    with wave.open(file, "wb") as out:
        out.setparams((len(channels), 2, rate, 0, "NONE", ""))
        out.writeframes((np.column_stack([c[:length] for c in channels]) * 32767).astype("<i2").tobytes())
    return file.getvalue()


def sphere(audio):
    fields = f"sample_count -i {len(audio.samples)}\nsample_n_bytes -i 2\nchannel_count -i 1\n"
    fields += f"sample_byte_format -s2 01\nsample_rate -i {audio.rate}\nsample_coding -s3 pcm\n"
    return f"NIST_1A\n   1024\n{fields}end_head\n".encode().ljust(1024) + pcm(audio).tobytes()


def silent_flac(hours):
    """A file of a few kilobytes for each hour, whose header does not give its length."""

    class Pipe:
        def __init__(self):
            self.parts = []

        def write(self, data):
            self.parts.append(bytes(data))

    pipe = Pipe()
    with av.open(pipe, "w", format="flac") as output:
        stream = output.add_stream("flac", rate=4000, layout="mono", options={"frame_size": "32768"})
        frame = av.AudioFrame.from_ndarray(np.zeros((1, int(4000 * 3600 * hours)), np.int16), "s16", "mono")
        frame.sample_rate = 4000
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return b"".join(pipe.parts)


def takes_of(name, count, *, start=0.2, seconds=1.2):
    """Stand-ins for takes of a phrase: one stretch of a clip at slightly different speeds, in faint noise."""
    word, rng = heard(name).cut(start, start + seconds).samples, np.random.default_rng(0)
    takes = [np.pad(Audio(word, RATE + 150 * (n - count // 2)).resampled(RATE).samples, 4000) for n in range(count)]
    return [Audio(take + rng.normal(0, 1e-3, len(take)), RATE) for take in takes]


def tiny_model(path, *, input_name="x", seed=0):
    """An ONNX speaker model: a random projection of each frame, rectified and averaged."""
    weights = np.random.default_rng(seed).standard_normal((80, 64)).astype(np.float32)
    nodes = [
        helper.make_node("MatMul", [input_name, "weights"], ["hidden"]),
        helper.make_node("Abs", ["hidden"], ["sizes"]),
        helper.make_node("ReduceMean", ["sizes"], ["means"], axes=[1], keepdims=0),
        helper.make_node("ReduceMean", ["means"], ["level"], axes=[1]),
        helper.make_node("Sub", ["means", "level"], ["embedding"]),
    ]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(input_name, TensorProto.FLOAT, ["N", "T", 80])],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["N", 64])],
        [numpy_helper.from_array(weights, "weights")],
    )
    path.write_bytes(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8).SerializeToString()
    )
    return path


def released(path, commit="a5581e7"):
    """The bytes of a file of a release, by default 0.1.0, from git's history."""
    try:
        command = ["git", "show", f"{commit}:{path}"]
        return subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs a git clone that holds the releases")


def store_audio(gallery, name, audio, *, phrase=None, file="x", speech_seconds=1):
    """Enrol any samples without listening to them. Returns the id, or None if the speaker has them already."""
    stored = audio if isinstance(audio, StoredAudio) else StoredAudio.of(audio)
    with gallery.changing():
        person = gallery.people.named(name) or gallery.people.create(name)
        sample = gallery.enrolments.add(person.id, Entry(file, name, phrase), stored, speech_seconds, Origin())
        gallery.people.touch([person.id], ["enrolled"])
    return sample


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def opened(path):
    """The gallery at a path, made if it is missing, for a ``with`` block."""
    gallery = Gallery(path)
    gallery.create()
    return closing(gallery)


def write_list(path, header, rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [header.split(","), *rows]), "utf-8")
    return path
