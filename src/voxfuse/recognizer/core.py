"""The recognizer."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from platformdirs import user_data_path

from voxfuse.audio import AudioInput
from voxfuse.audio.source import as_many
from voxfuse.backend.rates import IDENTIFY_RATE, VERIFY_RATE
from voxfuse.corpus import Corpus, Entry, clean_name, clean_phrase, read_corpus
from voxfuse.errors import GalleryError, ModelError
from voxfuse.parallel import Executor, Local, Progress
from voxfuse.pipeline import References, System
from voxfuse.recognizer.admin import GalleryAdmin
from voxfuse.recognizer.archive import Archive
from voxfuse.recognizer.conversations import ConversationMethods
from voxfuse.recognizer.session import Session
from voxfuse.recognizer.speakers import Speakers
from voxfuse.runtime.embedder import Device
from voxfuse.workflows.compare import compare
from voxfuse.workflows.embedding import EmbeddingMaker
from voxfuse.workflows.enroll import Offer, enrol_each, enrol_together
from voxfuse.workflows.identify import Question, identify, identify_each, verify
from voxfuse.workflows.matcher import rate_for
from voxfuse.workflows.results import Comparison, Embedding, Enrolment, Result
from voxfuse.workflows.runner import Runner
from voxfuse.workflows.segmenters import SegmenterLoader
from voxfuse.workflows.setup import Setup, SetupLoader

_log = logging.getLogger("voxfuse")

Recordings = AudioInput | Iterable[AudioInput | Entry]


class Recognizer(ConversationMethods):
    """Enrols speakers into a gallery, and tells who is speaking. Threads and processes may share a gallery.

    Audio may be a path, bytes, a binary file, ``(samples, rate)``, or a ``Clip`` of any of those.

    Parameters
    ----------
    gallery : path or ":memory:", optional
        The first enrolment creates it. By default ``VOXFUSE_GALLERY``, or a file in the user's data folder.
    model : str or path, optional
        "auto", "none", an ONNX file or a hub reference. By default ``VOXFUSE_MODEL``, or "auto".
    segmenter : str or path, optional
        The same, for the model that finds turns in timelines. By default ``VOXFUSE_SEGMENTER``, or "auto".
    system : path, optional
        A trained system, for a new gallery.
    device : {"cpu", "cuda"}
        Where the neural model runs.
    executor : Executor, optional
        Where bulk work runs. By default, on a thread for each core.
    progress : callable, optional
        Called with ``(task, done, total)`` during long work.
    notify : callable
        Called with each notice that belongs to no one result. By default they go to the ``voxfuse`` logger.

    Attributes
    ----------
    speakers : Speakers
    gallery : GalleryAdmin
    archive : Archive
    path : Path or None
        The gallery's file, which need not exist yet.

    Examples
    --------
    >>> with Recognizer("team.db") as voices:
    ...     voices.enroll("ada", ["ada-1.wav", "ada-2.m4a"])
    ...     voices.identify("call.wav").speaker
    'ada'
    """

    def __init__(
        self,
        gallery: str | os.PathLike[str] | None = None,
        *,
        model: str | os.PathLike[str] | None = None,
        segmenter: str | os.PathLike[str] | None = None,
        system: str | os.PathLike[str] | None = None,
        device: Device = "cpu",
        executor: Executor | None = None,
        progress: Progress | None = None,
        notify: Callable[[str], None] = _log.warning,
    ) -> None:
        default = os.environ.get("VOXFUSE_GALLERY") or user_data_path("voxfuse") / "gallery.db"
        self.path = None if gallery == ":memory:" else Path(gallery or default).expanduser()
        loader = SetupLoader(model, system, device, progress, notify)
        self._session = session = Session(self.path, loader, Runner(executor or Local(), progress, notify))
        self._segmenters = SegmenterLoader(segmenter, loader)
        self.speakers, self.gallery = Speakers(session), GalleryAdmin(session)
        self.archive = Archive(session, self._segmenters)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the gallery's file."""
        self._session.close()

    def enroll(
        self,
        name: str,
        recordings: AudioInput | Iterable[AudioInput],
        *,
        phrase: str | None = None,
        session: str | None = None,
        force: bool = False,
    ) -> list[Enrolment]:
        """Add one recording or several to a speaker. If any is refused, this raises and stores none.

        Parameters
        ----------
        name : str
        recordings : audio, or an iterable of audio
        phrase : str, optional
            The pass-phrase, if each recording is a take of one.
        session : str, optional
            The occasion of the recordings, such as a call or a day.
        force : bool
            Whether to store them even if they sound like another voice, or several.

        Returns
        -------
        list of Enrolment
            One for each recording.

        Examples
        --------
        >>> voices.enroll("ada", ["ada-1.wav", "ada-2.m4a"])[-1].total_speech_seconds
        16.4
        """
        offers = [Offer(Entry(audio, name, phrase, session, force)) for audio in as_many(recordings)]
        enrolled = enrol_together(self._session.matcher(), offers)
        self._session.update_guesses()
        return enrolled

    def enroll_many(self, source: Corpus, *, force: bool = False) -> Iterator[Enrolment]:
        """Enrol a labelled corpus, a speaker at a time, as the result is iterated.

        Parameters
        ----------
        source : path, or an iterable of Entry
            A folder, a CSV list, a Kaldi directory or a TIMIT tree.
        force : bool
            As for ``enroll``.

        Yields
        ------
        Enrolment
            One for each recording. A bad one gets an error result, and the rest go on.

        Examples
        --------
        >>> refused = [done.file for done in voices.enroll_many("voices/") if done.status == "error"]
        """
        entries = read_corpus(source, labelled=True, notify=self._session.runner.notify)
        return self._enrolled([replace(entry, force=entry.force or force) for entry in entries])

    def identify(
        self,
        audio: AudioInput,
        *,
        top: int = 3,
        phrase: str | None = None,
        false_accept_rate: float | None = None,
        explain: bool = False,
    ) -> Result:
        """Say who is speaking, or "unknown".

        Parameters
        ----------
        audio : audio
        top : int
            How many candidates to list. It changes no answer.
        phrase : str, optional
            The pass-phrase that is spoken. Only someone who enrolled it, and says it, can be named.
        false_accept_rate : float, optional
            The chance that a stranger gets a name. By default the gallery's setting, or 0.02.
        explain : bool
            Whether to give each expert's evidence.

        Returns
        -------
        Result

        Examples
        --------
        >>> result = voices.identify("call.wav")
        >>> result.decision, result.speaker, result.candidates[0].llr
        ('match', 'ada', 7.1)
        """
        question = Question(rate_for(self._session.gallery, false_accept_rate, IDENTIFY_RATE), top, explain)
        return identify(self._session.matcher_of_existing, audio, clean_phrase(phrase), question)

    def identify_many(
        self,
        recordings: Recordings,
        *,
        top: int = 3,
        phrase: str | None = None,
        false_accept_rate: float | None = None,
        explain: bool = False,
    ) -> Iterator[Result]:
        """Identify many recordings, on every core. The other parameters are those of ``identify``.

        Parameters
        ----------
        recordings : iterable of audio or of Entry
            An entry's own phrase goes before ``phrase``.

        Yields
        ------
        Result
            One for each recording, in order. A bad one gets an error result, and the rest go on.

        Examples
        --------
        >>> [result.speaker for result in voices.identify_many(["call.wav", "other.wav"])]
        ['ada', None]
        """
        phrase, rate = clean_phrase(phrase), rate_for(self._session.gallery, false_accept_rate, IDENTIFY_RATE)
        entries = [replace(entry, phrase=clean_phrase(entry.phrase) or phrase) for entry in _entries(recordings)]
        yield from identify_each(self._session.matcher_of_existing, entries, phrase, Question(rate, top, explain))

    def verify(
        self,
        name: str,
        audio: AudioInput,
        *,
        phrase: str | None = None,
        false_accept_rate: float | None = None,
        explain: bool = False,
    ) -> Result:
        """Check that a recording is of ``name``. The other parameters are those of ``identify``.

        Parameters
        ----------
        name : str
            The claimed speaker.
        false_accept_rate : float, optional
            The chance that someone else is accepted. By default the gallery's setting, or 0.01.

        Returns
        -------
        Result
            The decision "match" accepts.

        Examples
        --------
        >>> voices.verify("ada", "take-4.wav", phrase="open sesame").decision
        'match'
        """
        question = Question(rate_for(self._session.gallery, false_accept_rate, VERIFY_RATE), explain=explain)
        return verify(self._session.matcher_of_existing, clean_name(name), audio, clean_phrase(phrase), question)

    def compare(
        self, first: AudioInput, second: AudioInput, *, false_accept_rate: float | None = None, explain: bool = False
    ) -> Comparison:
        """Say whether two recordings hold one voice. It needs no gallery, and their order does not matter.

        Parameters
        ----------
        first, second : audio
        false_accept_rate, explain
            As for ``verify``.

        Returns
        -------
        Comparison

        Examples
        --------
        >>> voices.compare("ada-1.wav", "call.wav").decision
        'match'
        """
        try:
            rate = rate_for(self._session.gallery, false_accept_rate, VERIFY_RATE)
        except GalleryError:
            rate = VERIFY_RATE
        self._session.announce(setup := self._setup_without_gallery())
        return compare(setup.system, first, second, rate, explain)

    def embed(self, audio: AudioInput) -> Embedding:
        """Give a recording's voice as a vector. It needs no gallery, and no calibration for the model.

        Parameters
        ----------
        audio : audio
            One voice. Audio without speech is an error.

        Returns
        -------
        Embedding
            Its ``embedding`` has unit length, and its ``model`` says what made it.

        Examples
        --------
        >>> voices.embed("ada-1.wav").embedding @ voices.embed("call.wav").embedding
        0.81
        """
        found = EmbeddingMaker.of(self._setup_without_gallery())(audio)
        if found.error:
            raise found.error
        return found

    def embed_many(self, recordings: Recordings) -> Iterator[Embedding]:
        """As ``embed`` for each of an iterable of recordings, in order and on every core, with errors as results."""
        clips = [entry.clip for entry in _entries(recordings)]
        return self._session.runner.map("Embedding", EmbeddingMaker.of(self._setup_without_gallery()), clips)

    @property
    def system(self) -> System:
        """The experts and the calibration that decide for this gallery now."""
        return self._session.matcher().system

    def references(self, names: Iterable[str], *, phrase: str | None = None) -> References[str]:
        """These speakers' templates under ``system``, with the gallery as their population, for ``pipeline.decide``."""
        matcher = self._session.matcher_of_existing()
        matcher.require(phrase)
        found = matcher.named(names, phrase)
        candidates, population = ({p.speaker: own[p] for p in own} for own in (found.candidates, found.population))
        return References(candidates, population)

    def warm_up(self) -> None:
        """Load the model and the enrolled speakers now, so that the first answer does not wait for them."""
        matcher = self._session.matcher()
        if matcher.gallery.exists():
            matcher.enrolled.refresh()
            self._session.update_guesses()

    def _enrolled(self, entries: list[Entry]) -> Iterator[Enrolment]:
        """The archive's guesses follow once, after the last of the results that are asked for."""
        with suppress(GeneratorExit):
            yield from enrol_each(self._session.matcher(), entries)
        self._session.update_guesses()

    def _setup_without_gallery(self) -> Setup:
        """The gallery's setup, unless it is unusable or does not fit the options, which is beside the point here."""
        try:
            return self._session.setup()
        except (GalleryError, ModelError):
            return self._session.loader.for_new_gallery()


def _entries(recordings: Any) -> list[Entry]:
    return [given if isinstance(given, Entry) else Entry(given) for given in as_many(recordings)]
