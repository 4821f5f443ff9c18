"""WAV files that say they are samples, and of what.

So the next sample may replace one and never a recording, and what is enrolled from one goes with its recording.
"""

import io
import struct
import wave
from pathlib import Path

from voxfuse.audio import Audio, Clip
from voxfuse.diarization.spans import union
from voxfuse.gallery.packing import pack_spans, unpack_spans
from voxfuse.gallery.sources import Origin, Source

_MARK = b"LIST\x1c\0\0\0INFOISFT\x10\0\0\0voxfuse sample\0\0"  # a chunk that names the software
_ORIGIN = struct.Struct("<4sI32sqH")  # a chunk's id and size, the source's hash and bytes, and the channel; then spans
_ORIGIN_ID, _HEADER_BYTES, _MOST_TRAILING_BYTES = b"vxfo", 44, 4096


def sample_file(audio: Audio, origin: Origin) -> bytes:
    """A 16-bit WAV file, which every player takes."""
    file = io.BytesIO()
    with wave.open(file, "wb") as out:
        out.setparams((1, 2, audio.rate, 0, "NONE", ""))
        out.writeframes((audio.samples * 32768).round().clip(-32768, 32767).astype("<i2").tobytes())
    body = file.getvalue()[8:] + _chunk_of(origin) + _MARK
    return b"RIFF" + len(body).to_bytes(4, "little") + body


def is_sample(path: Path) -> bool:
    """Whether ``sample_file`` made this file, or it is empty."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(_MARK)))
        return file.read() in (_MARK, b"")


def origin_in(clip: Clip) -> Origin | None:
    """Where a file was cut from, if it is a sample that no other program has written anew."""
    if isinstance(clip.source, Audio | tuple):
        return None
    with clip.open() as content:
        audio_bytes = int.from_bytes(content.at(_HEADER_BYTES - 4, 4), "little")
        trailer = content.at(_HEADER_BYTES + audio_bytes, _MOST_TRAILING_BYTES)
    spans = trailer[_ORIGIN.size : -len(_MARK)]
    if not (trailer.startswith(_ORIGIN_ID) and trailer.endswith(_MARK) and spans) or len(spans) % 8:
        return None
    _, _, digest, size, channel = _ORIGIN.unpack_from(trailer)
    return Origin(Source(digest.hex(), size), channel, union(unpack_spans(spans)))


def _chunk_of(origin: Origin) -> bytes:
    if (source := origin.source) is None:
        return b""
    spans = pack_spans(origin.spans)
    size = _ORIGIN.size - 8 + len(spans)
    return _ORIGIN.pack(_ORIGIN_ID, size, bytes.fromhex(source.hash), source.bytes, origin.channel) + spans
