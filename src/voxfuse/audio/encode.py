"""Write audio as a file."""

import io
from typing import IO, cast

import av
import numpy as np

from voxfuse.audio.blocks import in_pieces, resampled
from voxfuse.audio.decode import Recording
from voxfuse.audio.signal import Audio

PLAYABLE_TYPE = "audio/mpeg"
"""The media type of what ``write_playable`` writes."""
_PLAYABLE_RATE = 32_000  # below this, FFmpeg 9.1 puts a wrong delay in the header, and the sound plays 22 ms late
_PLAYABLE_BIT_RATE = 48_000
_PLAYABLE_PIECE = 10 * _PLAYABLE_RATE


def as_int16(audio: Audio) -> np.ndarray | None:
    """The samples as 16-bit integers, if that loses nothing."""
    whole = (audio.samples * 32768).clip(-32768, 32767).astype("<i2")
    return whole if np.array_equal(whole / np.float32(32768), audio.samples) else None


def encoded(audio: Audio, container: str, codec: str, *, bit_rate: int | None = None) -> bytes:
    """A file of this container and codec, both by FFmpeg's names."""
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        stream = cast(av.AudioStream, output.add_stream(codec, rate=audio.rate, layout="mono"))
        if bit_rate:
            stream.codec_context.bit_rate = bit_rate
        output.mux([*stream.encode(_frame(audio)), *stream.encode(None)])
    return file.getvalue()


def wav_bytes(audio: Audio) -> bytes:
    """A WAV file that holds exactly these samples."""
    return encoded(audio, "wav", "pcm_f32le" if as_int16(audio) is None else "pcm_s16le")


def flac_bytes(audio: Audio) -> bytes | None:
    """A FLAC file, with no padding, that holds exactly these samples. None if they need more than 24 bits."""
    whole = as_int16(audio)
    if whole is None:
        steps = (audio.samples * 2**23).clip(-(2**23), 2**23 - 1).astype(np.int32)
        if not np.array_equal(steps / 2**23, audio.samples):
            return None
        whole = steps << 8
    if not len(whole):
        return None
    file, coding = io.BytesIO(), f"s{8 * whole.itemsize}"
    frame = av.AudioFrame.from_ndarray(whole[None], format=coding, layout="mono")
    frame.sample_rate = audio.rate
    with av.open(file, "w", format="flac", container_options={"metadata_header_padding": "0"}) as output:
        stream = cast(av.AudioStream, output.add_stream("flac", rate=audio.rate, layout="mono", format=coding))
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def write_playable(recording: Recording, file: IO[bytes]) -> None:
    """Write a recording, its sides mixed, as an MP3 file that every browser plays.

    The bit rate is constant (22 MB an hour), so seeking is exact. Little of the recording is in memory at a time.

    Parameters
    ----------
    recording : Recording
    file : binary file
        If it can seek, it also gets a header with the exact length.
    """
    with av.open(file, "w", format="mp3") as output:
        fastest = {"compression_level": "9"}
        stream = output.add_stream("libmp3lame", rate=_PLAYABLE_RATE, layout="mono", options=fastest)
        stream = cast(av.AudioStream, stream)
        stream.codec_context.bit_rate = _PLAYABLE_BIT_RATE
        for piece in in_pieces(resampled(recording.mixed(), recording.rate, _PLAYABLE_RATE), _PLAYABLE_PIECE):
            sound = piece.clip(-1, 1) if len(piece) else np.zeros(1)
            output.mux(stream.encode(_frame(Audio(sound, _PLAYABLE_RATE))))
        output.mux(stream.encode(None))


def _frame(audio: Audio) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(audio.samples[None], format="flt", layout="mono")
    frame.sample_rate = audio.rate
    return frame
