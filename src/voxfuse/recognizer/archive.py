"""``Recognizer.archive``: the same people across many recordings, named once."""

import builtins
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from voxfuse.audio import AudioInput, Clip
from voxfuse.backend.rates import IDENTIFY_RATE
from voxfuse.corpus import clean_name
from voxfuse.diarization import Segmenter, Timeline, check_speakers
from voxfuse.errors import NotEnrolledError, Notice, UsageError
from voxfuse.gallery import Gallery, RecordingKey
from voxfuse.gallery.names import number_in
from voxfuse.recognizer.session import Session
from voxfuse.transcripts import TranscriptInput, read_transcript
from voxfuse.workflows import erase
from voxfuse.workflows.archive import guesses, listing, relabel
from voxfuse.workflows.archive.export import export
from voxfuse.workflows.archive.ingest import Ingest, Options
from voxfuse.workflows.archive.listing import voices_called
from voxfuse.workflows.archive.naming import name_voice
from voxfuse.workflows.archive.results import Addition, ArchivedRecording, ArchivedTurn, ArchivedVoice
from voxfuse.workflows.archive.search import voices_like
from voxfuse.workflows.erase import Erasure
from voxfuse.workflows.excerpts import clearest
from voxfuse.workflows.matcher import Matcher, rate_for
from voxfuse.workflows.sample_files import sample_file
from voxfuse.workflows.segmenters import SegmenterLoader

MAX_SAMPLE_SECONDS = 60
_OUT_OF_DATE = Notice(
    "The archive's names may be out of date, as a change is under way or was cut short.",
    "Bring them up to date with Recognizer.archive.update().",
    "names_out_of_date",
)


class Archive:
    """The timelines that a gallery keeps, in which a person who recurs has one label, such as "voice-12".

    A ``voice`` is given by its label or its name. A ``recording`` is given by its id, its path or its file's name.

    Examples
    --------
    >>> voices.archive.add("episodes/")
    >>> voices.archive.name(voices.archive.voices()[0].label, "ada")
    >>> print(voices.archive.timeline("episodes/1.mp3").to_srt())
    """

    def __init__(self, session: Session, segmenters: SegmenterLoader) -> None:
        self._session, self._segmenters = session, segmenters

    def add(
        self,
        recordings: AudioInput | Iterable[AudioInput],
        *,
        transcript: TranscriptInput | None = None,
        speakers: int | None = None,
        false_accept_rate: float | None = None,
        again: bool = False,
    ) -> list[Addition]:
        """Listen to recordings once, on every core, and keep their timelines. Those that it has are skipped.

        Parameters
        ----------
        recordings : folder, file, or an iterable of those
            The archive points at a path. It copies bytes and open files into a folder beside the gallery.
        transcript : path or dict, optional
            For one recording, which keeps it from then on. By default, the transcript that lies beside each.
        speakers : int, optional
            How many people speak in each, if that is known.
        false_accept_rate : float, optional
            The chance, for each recording, that someone new gets another's label. By default the gallery's, or 0.02.
        again : bool
            Whether to listen also to those that it has. Labels and corrections are carried over.

        Returns
        -------
        list of Addition
            One for each file. A bad one gets an error result, and the rest go on.

        Examples
        --------
        >>> [done.status for done in voices.archive.add("episodes/")]
        ['already_archived', 'added']
        """
        given = self.add_each(
            recordings, transcript=transcript, speakers=speakers, false_accept_rate=false_accept_rate, again=again
        )
        return list(given)

    def add_each(
        self,
        recordings: AudioInput | Iterable[AudioInput],
        *,
        transcript: TranscriptInput | None = None,
        speakers: int | None = None,
        false_accept_rate: float | None = None,
        again: bool = False,
    ) -> Iterator[Addition]:
        """As ``add``, a file at a time as the result is iterated."""
        check_speakers(speakers)
        session, words = self._session, None if transcript is None else read_transcript(transcript)
        options = Options(rate_for(session.gallery, false_accept_rate, IDENTIFY_RATE), words, speakers, again)
        return Ingest(session.gallery, options, session.runner, self._load, session.update_guesses).add(recordings)

    def update(self) -> None:
        """Recognise the enrolled among the voices. Every change does this by itself, unless it is cut short."""
        if self._session.gallery.exists() and guesses.are_due(self._session.gallery):
            guesses.update(self._session.matcher())

    def count(self) -> int:
        """The number of recordings."""
        return self._session.existing_or_empty().recordings.count()

    def voices(self) -> list[ArchivedVoice]:
        """List everyone who is heard, those who talk most first.

        Examples
        --------
        >>> [(voice.speaker, voice.recordings) for voice in voices.archive.voices()]
        [('ada', 12), ('voice-2', 1)]
        """
        return listing.people_of(self._to_read())

    def voice(self, voice: str) -> ArchivedVoice:
        """Give one of ``voices``."""
        gallery = self._session.existing_or_empty()
        with gallery.reading():
            return listing.people_of(gallery, voices_called(gallery, voice)[0].id)[0]

    def find(
        self, voice: str | None = None, *, like: AudioInput | None = None, false_accept_rate: float | None = None
    ) -> list[ArchivedTurn]:
        """Give every turn of someone, by recording and time.

        Parameters
        ----------
        voice : str, optional
        like : audio, optional
            In place of ``voice``, a recording of the person alone.
        false_accept_rate : float, optional
            The chance that ``like`` finds someone though its speaker is not in the archive.

        Returns
        -------
        list of ArchivedTurn

        Examples
        --------
        >>> [(turn.file, turn.start, turn.text) for turn in voices.archive.find("ada")]
        [('/shows/1.mp3', 0.31, 'Welcome back.')]
        """
        if (voice is None) == (like is None):
            raise UsageError("Say whom to find.", "Give a name or a label, or else a recording of them.")
        if like is not None:
            rate = rate_for(self._session.gallery, false_accept_rate, IDENTIFY_RATE)
            found = voices_like(self._session.matcher(), like, rate)
            return listing.turns_of(self._session.existing_or_empty(), found)
        name, gallery = clean_name(voice or ""), self._to_read()
        if not number_in(name) and (named := gallery.people.named(name)):  # who may be enrolled, and never heard
            return listing.turns_of(gallery, gallery.people.bearers(named.id))
        return listing.turns_of(gallery, [own.id for own in voices_called(gallery, name)])

    def sample(self, voice: str, *, seconds: float = 10.0) -> bytes:
        """Give up to so many ``seconds`` in which a voice speaks alone, as a WAV file.

        Examples
        --------
        >>> Path("who.wav").write_bytes(voices.archive.sample("voice-2"))
        """
        if not 0.1 <= seconds <= MAX_SAMPLE_SECONDS:
            raise UsageError(
                f"A sample lasts from 0.1 to {MAX_SAMPLE_SECONDS} seconds.", "Choose a length within that."
            )
        gallery = self._session.existing_or_empty()
        turns = listing.turns_called(gallery, voice)
        for excerpt in clearest(gallery, turns, 1, seconds):
            return sample_file(excerpt.audio(), excerpt.origin)
        if not any(sample.speech_seconds for sample in turns):
            raise UsageError(f"{voice} never speaks alone.", "Find their turns, and listen there.")
        raise _audio_gone(voice)

    def timeline(self, recording: RecordingKey) -> Timeline:
        """Give a recording's timeline. If it has a transcript, this is a ``Transcribed``, which has ``segments``.

        Examples
        --------
        >>> voices.archive.timeline("episodes/1.mp3").segments[0].speaker
        'ada'
        """
        gallery = self._session.existing_or_empty()
        return listing.transcribed(gallery, gallery.recordings.find(recording))

    def audio(self, recording: RecordingKey) -> Clip:
        """Give a recording's audio, whose ``source`` is a path, after checking that the file is what was archived."""
        recordings = self._session.existing_or_empty().recordings
        if (clip := recordings.audio(found := recordings.find(recording))) is None:
            raise _audio_gone(found.location.name)
        return clip

    def export(
        self, folder: str | os.PathLike[str], *, format: str = "srt", overwrite: bool = False
    ) -> builtins.list[Path]:
        """Write every recording's timeline, with its words if it has a transcript, and return the files.

        Parameters
        ----------
        folder : path
        format : {"srt", "vtt", "txt", "json", "rttm"}
        overwrite : bool
            Whether to replace the files of an earlier export. No other file is ever replaced.

        Examples
        --------
        >>> voices.archive.export("named/", format="vtt")
        [PosixPath('named/1.vtt'), PosixPath('named/2.vtt')]
        """
        return export(self._to_read(), Path(folder), format, overwrite, self._session.runner)

    def name(self, voice: str, name: str, *, force: bool = False) -> ArchivedVoice:
        """Name a voice in every recording, past and future, and enrol it from its best turns in several.

        Parameters
        ----------
        voice, name : str
        force : bool
            Whether to go on though that name is enrolled with a clearly different voice.

        Examples
        --------
        >>> voices.archive.name("voice-2", "grace").recordings
        3
        """
        gallery = self._session.existing_or_empty()
        voices_called(gallery, voice)  # a wrong label must fail before any model is fetched
        named, notices = name_voice(self._session.matcher(), voice, clean_name(name), force)
        self._session.update_guesses()
        return replace(listing.people_of(gallery, named)[0], notices=notices)

    def merge(self, voice: str, other: str) -> ArchivedVoice:
        """Make one of two voices. The named or else the older label stays, and the other still leads to it.

        If the two speak in one recording, the result has a notice of that.

        Examples
        --------
        >>> voices.archive.merge("voice-7", "voice-2").label
        'voice-2'
        """
        return self._relabelled(partial(relabel.merge_voices, first=voice, second=other))

    def unmerge(self, label: str) -> ArchivedVoice:
        """Undo the merge or the naming by which a label came to lead to someone else. It gets back what it brought.

        Examples
        --------
        >>> voices.archive.unmerge("voice-7").label
        'voice-7'
        """
        return self._relabelled(partial(relabel.unmerge_voice, called=clean_name(label)))

    def detach(self, recording: RecordingKey, voice: str) -> ArchivedVoice:
        """Say that this voice, in this recording, is someone else. Returns that someone.

        Examples
        --------
        >>> voices.archive.detach("episodes/3.mp3", "ada").speaker
        'voice-9'
        """
        return self._relabelled(partial(relabel.detach, key=recording, called=voice))

    def remove(self, recording: RecordingKey, *, dry_run: bool = False) -> Erasure:
        """Erase a recording's name, turns, transcript and voiceprints, what was enrolled from it, and a kept upload.

        A ``dry_run`` only says what would go.

        Examples
        --------
        >>> voices.archive.remove("episodes/3.mp3").speakers
        ['grace']
        """
        choose = partial(erase.recording, key=recording)
        return self._session.erase(self._session.existing_or_empty(), choose, dry_run=dry_run)

    def erase(self, voice: str, *, dry_run: bool = False) -> Erasure:
        """Erase a voice's label, name and voiceprints. Its turns stay, as a stranger's in each recording.

        By its label, what was enrolled from the voice goes too. By its name, the speaker's whole enrolment does. A
        ``dry_run`` only says what would go.

        Examples
        --------
        >>> voices.archive.erase("voice-2").staying
        ['voice-9']
        """
        choose = partial(erase.voice, called=clean_name(voice))
        return self._session.erase(self._session.existing_or_empty(), choose, dry_run=dry_run)

    def list(self, *, offset: int = 0, limit: int | None = None) -> builtins.list[ArchivedRecording]:
        """List the recordings in order of adding, skipping ``offset`` of them and giving at most ``limit``.

        Examples
        --------
        >>> [recording.file for recording in voices.archive.list() if not recording.has_audio]
        ['/shows/old.mp3']
        """
        return listing.recordings_of(self._to_read(), offset, limit)

    def _load(self) -> tuple[Matcher, Segmenter]:
        matcher = self._session.matcher()
        return matcher, self._segmenters.beside(matcher.setup)

    def _to_read(self) -> Gallery:
        """The gallery, after a notice if its guesses lag behind."""
        if guesses.are_due(gallery := self._session.existing_or_empty()):
            self._session.runner.notify(_OUT_OF_DATE)
        return gallery

    def _relabelled(self, change: Callable[[Gallery], relabel.Outcome]) -> ArchivedVoice:
        gallery = self._session.existing_or_empty()
        with gallery.changing():
            voice, notices = change(gallery)
        self._session.update_guesses()
        return replace(listing.people_of(gallery, voice.id)[0], notices=notices)


def _audio_gone(what: str) -> NotEnrolledError:
    step = "Add the files to the archive again, from where they are now."
    return NotEnrolledError(f"The audio of {what} has been moved, changed or deleted.", step, code="audio_gone")
