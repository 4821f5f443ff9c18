"""Record from the default microphone."""

from collections.abc import Generator, Iterator
from contextlib import closing

import numpy as np

from voxfuse.audio import Audio
from voxfuse.cli.output import notice
from voxfuse.errors import AudioError, UsageError
from voxfuse.experts.subband import MIN_TAKES
from voxfuse.frontend import find_speech
from voxfuse.workflows.enroll import ENOUGH_SECONDS

PATIENCE_SECONDS = 90.0
"""How long a take may go on without enough speech."""
PHRASE_PAUSE_SECONDS = 0.7
"""The pause that ends a take of a pass-phrase."""


def microphone_blocks(block_seconds: float = 0.1) -> Generator[Audio, None, None]:
    """One channel of the default microphone, without end. It runs at its own rate, since many refuse any other."""
    try:
        import sounddevice
    except (ImportError, OSError) as error:
        raise UsageError(
            "The microphone needs voxfuse's 'mic' extra, and on Linux PortAudio.", "Install them."
        ) from error
    try:
        with sounddevice.InputStream(channels=1, dtype="float32", latency=1.0) as stream:
            rate = round(stream.samplerate)
            while True:
                samples, _ = stream.read(round(block_seconds * rate))
                yield Audio(samples[:, 0].copy(), rate)
    except sounddevice.PortAudioError as error:
        raise AudioError(f"The microphone cannot be used ({error}).", "Check that one is connected.") from error


def guided_takes(phrase: str | None) -> list[Audio]:
    """Prompt for, and record, enough free speech or enough takes of a pass-``phrase``."""
    with closing(microphone_blocks(0.5)) as blocks:
        if not phrase:
            notice(f"Speak as you normally do, until there are {ENOUGH_SECONDS:g} s of speech.")
            return [_record(blocks, one_phrase=False)]
        takes = []
        for number in range(1, MIN_TAKES + 3):
            notice(f"Take {number} of {MIN_TAKES + 2}: say {phrase!r}, then pause.")
            takes.append(_record(blocks, one_phrase=True))
        return takes


def _record(blocks: Iterator[Audio], *, one_phrase: bool) -> Audio:
    audio, told = next(blocks), 0
    while audio.seconds < PATIENCE_SECONDS:
        audio = Audio(np.concatenate([audio.samples, next(blocks).samples]), audio.rate)
        segments = find_speech(audio)
        seconds = sum(segment.seconds for segment in segments)
        paused = bool(segments) and audio.seconds - segments[-1].end > PHRASE_PAUSE_SECONDS
        if seconds >= ENOUGH_SECONDS or (one_phrase and paused):
            return audio
        if not one_phrase and seconds >= told + 3:
            told = int(seconds)
            notice(f"  {told} of {ENOUGH_SECONDS:g} s")
    raise AudioError(f"Too little speech was heard in {PATIENCE_SECONDS:g} s.", "Check the microphone's level.")
