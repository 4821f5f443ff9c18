"""The recognizer's methods for audio in which several people speak: timelines, and live streams."""

import os

from voxfuse.audio import AudioInput, Recording
from voxfuse.audio.source import as_clip
from voxfuse.backend.rates import IDENTIFY_RATE
from voxfuse.corpus import Entry
from voxfuse.corpus.rttm import read_rttm
from voxfuse.diarization import Timeline, check_speakers, diarize, from_turns
from voxfuse.errors import UsageError
from voxfuse.recognizer.session import Session
from voxfuse.transcripts import TranscriptInput, read_transcript, with_transcript
from voxfuse.workflows.archive.listing import recalled
from voxfuse.workflows.live import Listener
from voxfuse.workflows.matcher import rate_for
from voxfuse.workflows.results import Enrolment
from voxfuse.workflows.segmenters import SegmenterLoader
from voxfuse.workflows.timeline import enrol_voice, named_timeline


class ConversationMethods:
    """Part of ``Recognizer``."""

    _session: Session
    _segmenters: SegmenterLoader

    def timeline(
        self,
        audio: AudioInput,
        *,
        speakers: int | None = None,
        false_accept_rate: float | None = None,
        turns: str | os.PathLike[str] | None = None,
        transcript: TranscriptInput | None = None,
        use_archive: bool = True,
    ) -> Timeline:
        """Say who spoke when. It needs no gallery.

        Parameters
        ----------
        audio : audio
        speakers : int, optional
            How many people speak, if that is known. No more are found.
        false_accept_rate : float, optional
            The chance that a stranger's voice gets a name. By default the gallery's setting, or 0.02.
        turns : path, optional
            Another tool's diarization, as RTTM. Its speakers are named, and strangers keep its labels.
        transcript : path or dict, optional
            SRT, WebVTT, or Whisper's JSON. The result then has its words, with their speakers, as ``segments``.
        use_archive : bool
            Whether archived audio is answered from the archive, with the archive's labels. It never is if
            ``speakers``, ``false_accept_rate`` or ``turns`` is given.

        Returns
        -------
        Timeline

        Examples
        --------
        >>> [voice.speaker for voice in voices.timeline("meeting.wav").speakers]
        ['ada', 'unknown-1']
        """
        check_speakers(speakers)
        if turns is not None and speakers is not None:
            raise UsageError("The turns already say how many people speak.", "Give the turns or the number.")
        session, clip = self._session, as_clip(audio)
        words = None if transcript is None else read_transcript(transcript)
        given = None if turns is None else read_rttm(turns)
        may_recall = use_archive and (speakers, false_accept_rate, turns) == (None, None, None)
        if may_recall and (archived := recalled(session.gallery, clip, words)):
            return archived
        recording, rate = Recording(clip), rate_for(session.gallery, false_accept_rate, IDENTIFY_RATE)
        matcher, called = session.matcher(), list[str]()
        if given is None:
            segmenter = self._segmenters.beside(matcher.setup)
            executor, progress = session.runner.executor, session.runner.progress
            found = diarize(
                matcher.system, recording, segmenter, speakers=speakers, executor=executor, progress=progress
            )
        else:
            found, called = from_turns(recording, given)
        timeline = named_timeline(matcher, recording, found, rate, called)
        return with_transcript(timeline, words, check=clip.is_whole) if words else timeline

    def enroll_voice(
        self,
        name: str,
        audio: AudioInput,
        timeline: Timeline,
        voice: str,
        *,
        session: str | None = None,
        force: bool = False,
    ) -> list[Enrolment]:
        """Enrol one voice of a recording, from the parts of its turns in which nobody else speaks.

        Parameters
        ----------
        name : str
        audio : audio
            What the timeline was made of.
        timeline : Timeline
        voice : str
            A label of the timeline, such as "unknown-1". A voice of the archive gets the name there too.
        session, force
            As for ``enroll``.

        Returns
        -------
        list of Enrolment
            With one item.

        Examples
        --------
        >>> voices.enroll_voice("bob", "meeting.wav", voices.timeline("meeting.wav"), "unknown-1")[0].speech_seconds
        21.4
        """
        enrolled = enrol_voice(self._session.matcher(), Entry(audio, name, None, session, force), timeline, voice)
        self._session.update_guesses()
        return enrolled

    def stream(self, rate: float = 16_000, *, false_accept_rate: float | None = None) -> Listener:
        """Start to listen to live audio.

        Parameters
        ----------
        rate : float
            The audio's sample rate in Hz.
        false_accept_rate : float, optional
            The chance that a stranger's utterance of up to 15 s is given a name, early or in its verdict. By
            default, as for `identify`.

        Returns
        -------
        Listener
            Give it the audio with ``feed``, and end with ``finish``. Both return events.

        Examples
        --------
        >>> audio = read("command.wav")
        >>> listener = voices.stream(audio.rate)
        >>> events = listener.feed(audio.samples) + listener.finish()
        >>> [event.speaker for event in events if event.type == "speech_ended"]
        ['ada']
        """
        return Listener(self._session.matcher, rate, rate_for(self._session.gallery, false_accept_rate, IDENTIFY_RATE))
