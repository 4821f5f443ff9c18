"""Write audio as a file."""

import io
from typing import cast

import av
import numpy as np

from voxfuse.audio.signal import Audio


def as_int16(audio: Audio) -> np.ndarray | None:
    """The samples as 16-bit integers, if that loses nothing."""
    whole = (audio.samples * 32768).clip(-32768, 32767).astype("<i2")
    return whole if np.array_equal(whole / np.float32(32768), audio.samples) else None


def encoded(audio: Audio, container: str, codec: str, *, bit_rate: int | None = None) -> bytes:
    """A file of this container and codec, both by FFmpeg's names."""
    frame = av.AudioFrame.from_ndarray(audio.samples[None], format="flt", layout="mono")
    frame.sample_rate = audio.rate
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        stream = cast(av.AudioStream, output.add_stream(codec, rate=audio.rate, layout="mono"))
        if bit_rate:
            stream.bit_rate = bit_rate
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def wav_bytes(audio: Audio) -> bytes:
    """A WAV file that holds exactly these samples."""
    return encoded(audio, "wav", "pcm_f32le" if as_int16(audio) is None else "pcm_s16le")
