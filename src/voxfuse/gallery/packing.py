"""Arrays, spans and JSON as the bytes that a gallery keeps. Damage to them is a ``GalleryError``."""

import json
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from voxfuse.audio import Segment
from voxfuse.gallery import failures

Arrays = dict[str, np.ndarray]


def pack(arrays: Arrays) -> bytes:
    """Safetensors, then their CRC-32."""
    data = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    return data + zlib.crc32(data).to_bytes(4)


def unpack(stored: bytes) -> Arrays:
    """The inverse of ``pack``."""
    if not is_whole(stored):
        raise failures.damaged()
    return load(stored[:-4])


def is_whole(stored: bytes) -> bool:
    """Whether what ``pack`` made still has its checksum."""
    return zlib.crc32(memoryview(stored)[:-4]).to_bytes(4) == stored[-4:]


def pack_spans(spans: Sequence[Segment]) -> bytes:
    """In milliseconds."""
    return np.round(np.reshape(spans, -1) * 1000).astype("<u4").tobytes()


def unpack_spans(stored: bytes | None) -> list[Segment]:
    """The inverse of ``pack_spans``."""
    if stored and len(stored) % 8:
        raise failures.damaged()
    return list(map(Segment._make, (np.frombuffer(stored or b"", "<u4").reshape(-1, 2) / 1000).tolist()))


def pack_json(value: object) -> bytes:
    """Deflated."""
    return zlib.compress(json.dumps(value, separators=(",", ":")).encode())


def unpack_json(stored: bytes | None) -> Any:
    """The inverse of ``pack_json``, and None for None."""
    try:
        return None if stored is None else json.loads(zlib.decompress(stored))
    except zlib.error as error:
        raise failures.damaged() from error
