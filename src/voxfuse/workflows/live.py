"""Name the voices that a stream brings, as early as the evidence allows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import count
from typing import Any, Literal, NamedTuple

import numpy as np
import soxr

from voxfuse.audio import RATE
from voxfuse.audio.decode import as_float
from voxfuse.audio.source import checked_rate
from voxfuse.diarization.live import CONFIG, Chunk, Update, VoiceTracker, same_voice_llr
from voxfuse.errors import AudioError, UsageError
from voxfuse.gallery import Person
from voxfuse.pipeline import Decision, Observation, System, decide
from voxfuse.workflows.matcher import Matcher


class Attempt(NamedTuple):
    """A try at naming an utterance before it has ended."""

    speech_seconds: float
    share: float
    """Of the false accept rate. The attempt that ends a trial has no more than what is left of it."""
    reviews: bool = False
    """Whether it is made even though there is an answer already, which it may then withdraw."""


EARLY_ATTEMPTS = (Attempt(0.7, 0.12), Attempt(1.5, 0.1), Attempt(3.0, 0.06, reviews=True), Attempt(7.0, 0.04))
TRIAL_SECONDS = 15.0
"""Each stretch of this much speech is a trial of its own, with the whole rate, so long talk is tried ever again."""
UNKNOWN_AFTER_SECONDS = 3.0
"""Before its end, an utterance is called a stranger's only on this much speech."""


def attempts() -> Iterator[Attempt]:
    """The attempts on one utterance, without end. Its verdict gets whatever share of the rate they have not spent.

    So all the answers of a trial together name a stranger no more often than one ``identify``.
    """
    yield from EARLY_ATTEMPTS
    for n in count(1):
        yield Attempt(n * TRIAL_SECONDS, 1.0, reviews=True)


@dataclass(frozen=True)
class Event:
    """Something that happened in a stream.

    Attributes
    ----------
    type : {"speech_began", "speaker", "speaker_changed", "speech_ended"}
        ``speaker`` is the answer so far, and ``speech_ended`` carries the verdict on the whole utterance.
    time : float
        Seconds since the stream began.
    speaker : str or None
        On an answer or a verdict, the name, or None for a stranger.
    llr : float or None
        The evidence for that name.
    speech_seconds : float or None
        On an answer or a verdict, how much of the utterance's speech had been heard.
    """

    type: Literal["speech_began", "speaker", "speaker_changed", "speech_ended"]
    time: float
    speaker: str | None = None
    llr: float | None = None
    speech_seconds: float | None = None

    def to_json(self) -> dict[str, Any]:
        """The event as a dict of plain values."""
        return asdict(self)


@dataclass(frozen=True, eq=False)
class _Answer:
    speaker: str | None
    llr: float | None
    system: System
    observation: Observation


@dataclass
class _Naming:
    """How far the naming of the utterance under way has come."""

    schedule: Iterator[Attempt] = field(default_factory=attempts)
    unspent: float = 1.0
    """The share of the false accept rate that is left for the verdict."""
    told: _Answer | None = None

    def __post_init__(self) -> None:
        self.due = next(self.schedule)


class Listener:
    """Says who speaks in one channel of live audio. `Recognizer.stream` makes one.

    The events depend on the audio alone, however it is cut into chunks, and memory stays flat.
    """

    def __init__(self, current: Callable[[], Matcher], rate: float, false_accept_rate: float) -> None:
        self._current, self._rate, self._false_accept_rate = current, checked_rate(rate), false_accept_rate
        self._system = current().system
        self._tracker = VoiceTracker(self._system)
        self._resampler = soxr.ResampleStream(self._rate, RATE, 1)
        self._odd_byte, self._waiting, self._finished = b"", np.zeros(0, np.float32), False
        self._naming = _Naming()
        self._previous: _Answer | None = None  # the verdict before this utterance, until a change from it is told

    def feed(self, chunk: np.ndarray | bytes | bytearray | memoryview) -> list[Event]:
        """Take the next samples.

        Parameters
        ----------
        chunk : np.ndarray of shape (samples,), or bytes-like
            Any number of samples. Bytes are 16-bit little-endian PCM, and may end in the middle of a sample.

        Returns
        -------
        list of Event
            The events that these samples settle, in order.
        """
        if self._finished:
            raise UsageError("The stream has been finished.", "Start a new one.")
        self._waiting, size = np.concatenate([self._waiting, self._samples_of(chunk)]), self._rate // 10
        events: list[Event] = []
        while len(self._waiting) >= size:  # the resampler gets blocks of one size, whatever the chunks were
            block, self._waiting = self._waiting[:size], self._waiting[size:]
            events += self._events_of(self._tracker.feed(self._resampler.resample_chunk(block)))
        return events

    def finish(self) -> list[Event]:
        """End the stream, and return its last events, with the verdict on any utterance that is under way."""
        if self._finished:
            return []
        self._finished = True
        rest = self._resampler.resample_chunk(self._waiting, last=True)
        return [*self._events_of(self._tracker.feed(rest)), *self._events_of(self._tracker.finish())]

    def _samples_of(self, chunk: object) -> np.ndarray:
        if isinstance(chunk, memoryview) and chunk.itemsize > 1:
            chunk = np.asarray(chunk)
        if isinstance(chunk, bytes | bytearray | memoryview):
            data = self._odd_byte + bytes(chunk)
            whole = len(data) // 2
            chunk, self._odd_byte = np.frombuffer(data, "<i2", whole), data[2 * whole :]
        if not isinstance(chunk, np.ndarray) or chunk.dtype.kind not in "fiu" or chunk.shape[1:] not in ((), (1,)):
            raise UsageError("This is not one channel of samples.", "Feed a flat array of numbers, or 16-bit bytes.")
        samples = as_float(chunk.ravel())
        if not np.isfinite(samples).all():
            raise AudioError("The stream holds NaN or infinite samples.", "Check its source.")
        return samples

    def _events_of(self, updates: Iterable[Update | Chunk]) -> Iterator[Event]:
        for update in updates:
            if isinstance(update, Chunk):
                if self._is_somebody_else(update):
                    self._tracker.interrupt()
            elif update.stage == "began":
                self._naming = _Naming()
                yield Event("speech_began", update.span.start)
            elif update.stage == "ended":
                yield from self._verdict(update)
            elif update.speech_seconds >= self._naming.due.speech_seconds:
                yield from self._attempt(update)

    def _is_somebody_else(self, chunk: Chunk) -> bool:
        """Whether the gallery knows a chunk by another name than that of its utterance."""
        told = self._naming.told
        if not told or not told.speaker:
            return False
        matcher = self._current()
        if matcher.system.fingerprint != self._system.fingerprint:  # the gallery's experts were switched meanwhile
            return False
        references = matcher.enrolled.for_probe(chunk.observation)
        decision = references and decide(matcher.system.quick, chunk.observation, references, self._false_accept_rate)
        return bool(decision and decision.speaker and decision.speaker.name != told.speaker)

    def _attempt(self, update: Update) -> Iterator[Event]:
        """Give a name that passes at this attempt's share. Withdraw one that would not pass as the verdict."""
        naming = self._naming
        attempt, naming.due = naming.due, next(naming.schedule)
        if naming.told and not attempt.reviews:
            return
        share = min(attempt.share, naming.unspent)
        naming.unspent = 1.0 if share == naming.unspent else naming.unspent - share
        system, observation, decision = self._decide(update, share)
        if decision and decision.speaker:
            yield from self._tell(update, _answer(system, observation, decision))
        elif update.speech_seconds >= UNKNOWN_AFTER_SECONDS:
            likely = decision and attempt.share < 1 and decision.at(self._false_accept_rate * naming.unspent).speaker
            if not likely or (naming.told and naming.told.speaker != str(likely)):
                yield from self._tell(update, _answer(system, observation, None))

    def _verdict(self, update: Update) -> Iterator[Event]:
        verdict = _answer(*self._decide(update, self._naming.unspent))
        yield from self._tell(update, verdict)
        yield Event("speech_ended", update.span.end, verdict.speaker, verdict.llr, update.speech_seconds)
        self._previous = verdict

    def _decide(self, update: Update, share: float) -> tuple[System, Observation, Decision[Person] | None]:
        matcher = self._current()
        observation = matcher.system.observe(update.utterance())
        return matcher.system, observation, matcher.identify(observation, self._false_accept_rate * share)

    def _tell(self, update: Update, answer: _Answer) -> Iterator[Event]:
        """Tell an answer if it is news, and before it that the speaker has changed, if that is so."""
        told, self._naming.told = self._naming.told, answer
        changed = self._previous is not None and _are_two_people(self._previous, answer)
        if changed:
            self._previous = None
            yield Event("speaker_changed", update.span.start)
        if changed or told is None or told.speaker != answer.speaker:
            yield Event("speaker", update.span.end, answer.speaker, answer.llr, update.speech_seconds)


def _answer(system: System, observation: Observation, decision: Decision[Person] | None) -> _Answer:
    if decision and decision.speaker:
        return _Answer(decision.speaker.name, round(float(decision.llr[0]), 3), system, observation)
    return _Answer(None, None, system, observation)


def _are_two_people(earlier: _Answer, later: _Answer) -> bool:
    """Two names settle it. A missing name does not, since a short word of an enrolled speaker may get none."""
    if earlier.speaker and later.speaker:
        return earlier.speaker != later.speaker
    if earlier.system.fingerprint != later.system.fingerprint:
        return False
    return same_voice_llr(later.system, later.observation, [earlier.observation]) < CONFIG.change_llr
