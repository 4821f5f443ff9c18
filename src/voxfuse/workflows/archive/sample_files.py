"""WAV files that say they are samples, so that the next sample may replace one and never a recording."""

import io
import wave
from pathlib import Path

from voxfuse.audio import Audio

_MARK = b"LIST\x1c\0\0\0INFOISFT\x10\0\0\0voxfuse sample\0\0"  # a chunk that names the software


def sample_file(audio: Audio) -> bytes:
    """A 16-bit WAV file, which every player takes."""
    file = io.BytesIO()
    with wave.open(file, "wb") as out:
        out.setparams((1, 2, audio.rate, 0, "NONE", ""))
        out.writeframes((audio.samples * 32768).round().clip(-32768, 32767).astype("<i2").tobytes())
    body = file.getvalue()[8:] + _MARK
    return b"RIFF" + len(body).to_bytes(4, "little") + body


def is_sample(path: Path) -> bool:
    """Whether ``sample_file`` made this file, or it is empty."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(_MARK)))
        return file.read() in (_MARK, b"")
