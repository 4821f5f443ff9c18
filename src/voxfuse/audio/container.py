"""Decode an audio or video file with PyAV, a block at a time."""

import io
from collections.abc import Iterator
from itertools import groupby
from typing import IO

import av
import numpy as np

from voxfuse.audio.source import HEADERLESS
from voxfuse.errors import AudioError

# Playlists and scripts (HLS, concat, DASH) would make FFmpeg open other files and addresses.
_SAFE = {
    "protocol_whitelist": "none",
    "format_whitelist": "wav,w64,flac,ogg,mp3,aac,mov,matroska,aiff,caf,au,nistsphere,amr,asf,avi,flv,"
    "mpeg,mpegts,ac3,eac3,wv,ape,tta,voc,sox,ircam,mulaw,alaw,gsm,g722,s16le",
}
_BLOCK = 1 << 18
_SEEK_MARGIN = 5.0  # seconds for a decoder to settle after a jump


class Container:
    """The first sound track of a seekable file."""

    def __init__(self, file: IO[bytes], name: str, headerless: str | None) -> None:
        self._name = name
        size = file.seek(0, io.SEEK_END)
        if not size:
            raise AudioError(f"{name} is empty. Record or copy it again.")
        self.cut_off = _ends_early(file, size)
        file.seek(0)
        demuxer, rate = HEADERLESS[headerless] if headerless else (None, None)
        options = _SAFE | ({"sample_rate": str(rate)} if rate else {})
        try:
            self._container = av.open(
                _Content(file), "r", format=demuxer, container_options=options, metadata_errors="ignore"
            )
        except (av.FFmpegError, OSError, ValueError) as error:
            raise self._unreadable() from error
        if not self._container.streams.audio:
            raise AudioError(f"{name} has no sound track. Give a file with audio in it.")
        self._stream = self._container.streams.audio[0]
        if self._stream.codec_context is None:
            raise self._unreadable()
        self.rate: int = self._stream.codec_context.sample_rate
        self.channels: int = self._stream.codec_context.channels
        self.stated_seconds = float((self._stream.duration or 0) * (self._stream.time_base or 0))
        if len(self._container.streams) == 1:  # WebM states only the length of the whole file
            self.stated_seconds = self.stated_seconds or (self._container.duration or 0) / av.time_base
        if not self.rate or not self.channels:
            raise self._unreadable()

    def close(self) -> None:
        self._container.close()

    def blocks(self, start: float) -> Iterator[tuple[int, np.ndarray]]:
        """From ``start`` seconds or earlier: each block's first sample number, and (samples, channels)."""
        position, jumped = 0, self._seek(start - _SEEK_MARGIN)
        for time, frame in self._gathered():
            if jumped:
                position, jumped = round((time - self._origin) * self.rate), False
            layout = frame.layout if frame.layout.nb_channels == self.channels else f"{self.channels}c"
            # For one channel the two formats are the same, and most decoders give the planar one.
            converter = av.AudioResampler("fltp" if self.channels == 1 else "flt", layout, self.rate)
            for block in converter.resample(frame) + converter.resample(None):
                yield position, block.to_ndarray().reshape(-1, self.channels)
                position += block.samples
        if self._header_is_exact and position / self.rate < self.stated_seconds - 0.25:
            self.cut_off = True

    @property
    def _origin(self) -> float:
        return float((self._stream.start_time or 0) * (self._stream.time_base or 0))

    @property
    def _header_is_exact(self) -> bool:
        """Whether the stated length is a count, and not FFmpeg's guess from the bit rate."""
        name = self._container.format.name
        return name not in ("aac", "amr", "mpeg", "mpegts") and (name != "mp3" or self._origin > 0)

    def _seek(self, seconds: float) -> bool:
        if seconds <= 0 or not self._stream.time_base:
            return False
        try:
            self._container.seek(int((seconds + self._origin) / self._stream.time_base), stream=self._stream)
        except av.FFmpegError:
            return False
        return True

    def _gathered(self) -> Iterator[tuple[float, av.AudioFrame]]:
        """Frames of one form joined into large ones, each after its time. Small ones are slow to convert."""
        for _, frames in groupby(self._frames(), lambda frame: (frame.format.name, frame.layout, frame.sample_rate)):
            queue, time = av.AudioFifo(), 0.0
            for frame in frames:
                time = time if queue.samples else frame.time or 0.0
                frame.pts = None
                queue.write(frame)
                if queue.samples >= _BLOCK and (joined := queue.read()):
                    yield time, joined
            if joined := queue.read():
                yield time, joined

    def _frames(self) -> Iterator[av.AudioFrame]:
        try:
            for packet in self._container.demux(self._stream):
                try:
                    yield from self._stream.decode(packet)
                except av.FFmpegError:
                    self.cut_off = True
        except av.FFmpegError:
            self.cut_off = True

    def _unreadable(self) -> AudioError:
        return AudioError(
            f"{self._name} is not audio that can be read, or its header is damaged. Save it as WAV or FLAC; "
            "for headerless telephone audio, give --input-format."
        )


class _Content:
    """A file without its name, so that FFmpeg goes by the content, and with C's way of failing to seek."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.read, self.tell = file, file.read, file.tell

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError, OverflowError):
            return -1


def _ends_early(file: IO[bytes], size: int) -> bool:
    """For WAV and Ogg, where FFmpeg does not tell: whether the file stops before its stated end."""
    file.seek(0)
    head = file.read(8)
    if head[:4] == b"RIFF":
        stated = int.from_bytes(head[4:], "little")
        return size < stated < 0x7FFF0000  # recorders that cannot go back write a huge length
    if head[:4] == b"OggS":
        file.seek(max(0, size - 65_536))
        last_page = file.read().rpartition(b"OggS")[2]
        return len(last_page) < 2 or not last_page[1] & 4
    return False
