"""Decode one sound track with PyAV, a block at a time and on the player's clock."""

import math
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard

from voxfuse.audio.blocks import BLOCK_SAMPLES, Block
from voxfuse.audio.clock import Clock, Stamped
from voxfuse.audio.formats import Headerless
from voxfuse.audio.parts import TAGS
from voxfuse.errors import AudioError

# Playlists and scripts (HLS, concat, DASH) would make FFmpeg open other files and addresses.
_SAFE = {
    "protocol_whitelist": "none",
    "format_whitelist": "wav,w64,flac,ogg,mp3,aac,mov,matroska,aiff,caf,au,nistsphere,amr,asf,avi,flv,mxf,loas,dts,"
    "mpeg,mpegts,ac3,eac3,wv,ape,tta,voc,sox,ircam,dss,mulaw,alaw,gsm,g722,s16le",
}
# Tags are never used, and need not be UTF-8. PyAV 19 lets them pass unasked, and no longer has the argument.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
BROADCAST = ("mpegts", "mpeg")
"""Formats whose timestamps may start again anywhere, so that seeking by them is not safe."""
_LONGEST_BROADCAST_GAP_SECONDS = 3600.0
_SAME_START_SECONDS = 0.1
_SETTLING_SECONDS = 5.0  # for a decoder, after a jump
_FRAMING_BYTES = 512  # the most that a container puts between two packets

Frame = av.AudioFrame | None


def open_container(
    file: Any, name: str, headerless: Headerless | None = None, options: Mapping[str, str] | None = None
) -> InputContainer:
    """Open a nameless file object, in such a way that FFmpeg can open nothing else. ``options`` are FFmpeg's."""
    settings = _SAFE | dict(options or {})
    if headerless and headerless.demuxer != "g722":
        settings["sample_rate"] = str(headerless.rate)
    try:
        demuxer = headerless.demuxer if headerless else None
        return av.open(file, "r", format=demuxer, container_options=settings, **_ANY_TAGS)
    except (av.FFmpegError, OSError, ValueError) as error:
        raise not_audio(name) from error


def not_audio(name: str) -> AudioError:
    """The error for a file that FFmpeg makes nothing of."""
    return AudioError(
        f"{name} is not audio that can be read, or its header is damaged.",
        "Save it as WAV or FLAC; for headerless telephone audio, name its format.",
        code="not_audio",
    )


class Track:
    """One pass over the sound track with this ``index`` among the streams of an open container."""

    def __init__(self, container: InputContainer, index: int) -> None:
        self._container, self._stream = container, container.streams[index]
        for other in container.streams:
            if other.index != index:
                other.discard = Discard.all
        self._tick = float(self._stream.time_base or 0)
        own, first = (self._stream.start_time or 0) * self._tick, (container.start_time or 0) / av.time_base
        self._origin = own if abs(own - first) < _SAME_START_SECONDS else first
        self._is_broadcast = container.format.name in BROADCAST
        self.clock = Clock(self._origin, _LONGEST_BROADCAST_GAP_SECONDS if self._is_broadcast else math.inf)
        self._failed = self._has_gap = self._skipped_bytes = False
        self._packets = self._demuxed()

    @property
    def damaged(self) -> bool:
        """Whether sound was lost so far. A gap alone is no damage, unless the file has bytes that could fill it."""
        kind = self._container.format.name if len(self._container.streams) == 1 else None
        cannot_be_a_pause = kind == "flac" or (kind in ("ogg", "matroska,webm") and self._skipped_bytes)
        return self._failed or (self._has_gap and cannot_be_a_pause)

    def seek(self, seconds: float) -> bool:
        """Go to some way before this time, where that saves work. If this fails, the track must be opened again."""
        if seconds <= _SETTLING_SECONDS or self._is_broadcast or not self._tick:
            return True
        try:
            self._container.seek(int((seconds - _SETTLING_SECONDS + self._origin) / self._tick), stream=self._stream)
        except av.FFmpegError:
            return False
        packet = next(self._packets, None)
        if packet is None or packet.pts is None or packet.pts * self._tick - self._origin > seconds:
            return False
        self.clock.set(packet.pts * self._tick)
        self._packets = chain([packet], self._packets)
        return True

    def blocks(
        self, rate: int, channels: int, start: float = 0.0, end: float = math.inf, size: int = BLOCK_SAMPLES
    ) -> Iterator[Block]:
        """The sound from ``start`` seconds or earlier to ``end`` or later, in blocks of about ``size`` samples."""
        run = None
        for time, jumped, frame in self.clock.placed(self._frames(start)):
            self._has_gap |= jumped and time > start
            if run and (jumped or frame is None or not run.takes(frame) or time >= end):
                yield from run.blocks(last=True)
                run = None
            if time >= end:
                yield Block(math.ceil(end * rate), np.zeros((0, channels), np.float32))
                return
            if frame is not None:
                run = run or _Run(frame, round(time * rate), rate, channels)
                if run.add(frame) >= size:
                    yield from run.blocks()
        if run:
            yield from run.blocks(last=True)

    def _frames(self, start: float) -> Iterator[Stamped[Frame]]:
        """Decoded frames. What lies well before ``start`` is only counted."""
        is_early = start > _SETTLING_SECONDS
        for packet in self._packets:
            if is_early and packet.duration:
                stamp, seconds = self._seconds(packet.pts), packet.duration * self._tick
                if is_early := self.clock.expected(stamp) + seconds < start - 2 * _SETTLING_SECONDS:
                    yield Stamped(stamp, seconds, None)
                    continue
            try:
                frames = self._stream.decode(packet)  # type: ignore[attr-defined, unused-ignore]
            except av.FFmpegError:
                self._failed |= self.clock.now + 1 >= start and not bytes(packet).lstrip(b"\0").startswith(TAGS)
                continue
            for frame in frames:
                yield Stamped(self._seconds(frame.pts), frame.samples / frame.sample_rate, frame)

    def _seconds(self, ticks: int | None) -> float | None:
        return None if ticks is None else ticks * self._tick

    def _demuxed(self) -> Iterator[av.Packet]:
        place, explained = None, 0
        try:
            for packet in self._container.demux(self._stream):
                if (at := packet.pos) is not None and at != place:
                    self._skipped_bytes |= place is not None and at - explained > _FRAMING_BYTES
                    place = explained = at
                explained += packet.size
                yield packet
        except av.FFmpegError:
            self._failed = True
        except IndexError:  # PyAV's answer, at the end of a file, to a stream that began after it was opened
            return


class _Run:
    """Frames of one form with no gap between them. They are converted in bulk, since small ones are slow."""

    def __init__(self, first: av.AudioFrame, position: int, rate: int, channels: int) -> None:
        self._form, self._position, self._channels = self._form_of(first), position, channels
        layout = first.layout if first.layout.nb_channels == channels else f"{channels}c"
        # For one channel the two formats are the same, and most decoders give the planar one.
        self._converter = av.AudioResampler("fltp" if channels == 1 else "flt", layout, rate)
        self._queue = av.AudioFifo()

    @staticmethod
    def _form_of(frame: av.AudioFrame) -> tuple[Any, ...]:
        return frame.format.name, frame.layout, frame.sample_rate

    def takes(self, frame: av.AudioFrame) -> bool:
        return self._form_of(frame) == self._form

    def add(self, frame: av.AudioFrame) -> int:
        """Queue a frame, and count the samples that wait."""
        frame.pts = None
        self._queue.write(frame)
        return self._queue.samples

    def blocks(self, *, last: bool = False) -> Iterator[Block]:
        converted = self._converter.resample(joined) if (joined := self._queue.read()) else []
        if last:
            converted += self._converter.resample(None)
        for frame in converted:
            yield Block(self._position, frame.to_ndarray().reshape(-1, self._channels))
            self._position += frame.samples
