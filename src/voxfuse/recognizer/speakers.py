"""``Recognizer.speakers``: list, rename, merge and erase the enrolled."""

from functools import partial

from voxfuse.audio.encode import wav_bytes
from voxfuse.corpus import clean_name
from voxfuse.corpus.entry import as_text
from voxfuse.errors import NotEnrolledError, UsageError
from voxfuse.gallery import RecordingInfo, SpeakerInfo
from voxfuse.recognizer.session import Session
from voxfuse.workflows import erase
from voxfuse.workflows.archive import relabel


class Speakers:
    """The enrolled speakers. None of this needs the neural model."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def count(self, *, search: str | None = None) -> int:
        """Count the speakers.

        Parameters
        ----------
        search : str, optional
            As for ``list``.

        Examples
        --------
        >>> voices.speakers.count()
        3
        """
        return self._session.existing_or_empty().enrolments.count(_search_text(search))

    def recordings(self, name: str) -> list[RecordingInfo]:
        """List the recordings of the speaker ``name``, in order of enrolment.

        Examples
        --------
        >>> [(info.id, info.source) for info in voices.speakers.recordings("ada")]
        [(1, 'ada-1.wav'), (2, 'ada-2.m4a')]
        """
        gallery = self._session.existing()
        with gallery.reading():
            return gallery.enrolments.of(gallery.enrolments.speaker(clean_name(name)).id)

    def export(self, name: str, recording: int) -> bytes:
        """Give one recording as it was enrolled.

        Parameters
        ----------
        name : str
        recording : int
            An id from ``recordings``.

        Returns
        -------
        bytes
            A mono WAV file at the recording's own rate.

        Examples
        --------
        >>> Path("ada.wav").write_bytes(voices.speakers.export("ada", 1))
        """
        gallery = self._session.existing()
        with gallery.reading():
            stored = gallery.enrolments.audio(gallery.enrolments.one_of(clean_name(name), recording).id)
        if stored is None:
            raise NotEnrolledError(f"Recording {recording} has just been removed.", code="no_such_recording")
        return wav_bytes(stored.decoded())

    def rename(self, old: str, new: str) -> None:
        """Give the speaker ``old`` the name ``new``, which nobody else may have.

        Examples
        --------
        >>> voices.speakers.rename("ada", "Ada Lovelace")
        """
        gallery = self._session.existing()
        with gallery.changing():
            relabel.rename(gallery, gallery.people.require(clean_name(old)), clean_name(new))

    def merge(self, name: str, into: str) -> SpeakerInfo:
        """Make one speaker of two names that are one person's.

        Parameters
        ----------
        name : str
            The name that goes.
        into : str
            The name that stays. It gets all the recordings, pass-phrases and archived turns, and keeps a recording
            that both had only once.

        Returns
        -------
        SpeakerInfo
            The merged speaker.

        Examples
        --------
        >>> voices.speakers.merge("Ada", "ada").recordings
        3
        """
        with self._session.changing() as gallery:
            gone, kept = (gallery.people.require(clean_name(own)) for own in (name, into))
            notices, merged = relabel.merge_speakers(gallery, gone, kept), gallery.enrolments.summary(kept)
        for notice in notices:
            self._session.runner.notify(notice)
        return merged

    def unmerge(self, name: str) -> SpeakerInfo:
        """Undo the merge in which ``name`` went. They get back what they brought, but for a recording that both had.

        Examples
        --------
        >>> voices.speakers.unmerge("Ada").recordings
        1
        """
        with self._session.changing() as gallery:
            if (person := gallery.people.formerly_named(clean_name(name))) is None:
                cause = f"Nobody called {name!r} was merged into anyone, or nothing of theirs is left."
                raise UsageError(cause, "Give the name that went in the merge.", code="not_merged")
            relabel.unmerge(gallery, person)
            return gallery.enrolments.summary(person)

    def remove(self, name: str, *, recording: int | None = None, dry_run: bool = False) -> erase.Erasure:
        """Erase a speaker, and the archived voices that bear their name, so that no byte of them stays in the file.

        Parameters
        ----------
        name : str
        recording : int, optional
            Erase only the enrolled recording with this id. Without any, they are no longer enrolled, and their voices
            stay in the archive.
        dry_run : bool
            Whether only to say what would go.

        Returns
        -------
        Erasure

        Examples
        --------
        >>> [voice.label for voice in voices.speakers.remove("ada", dry_run=True).voices]
        ['voice-1']
        """
        choose = erase.speaker if recording is None else partial(erase.enrolled_audio, recording=recording)
        return self._session.erase(self._session.existing(), partial(choose, name=clean_name(name)), dry_run=dry_run)

    def list(self, *, offset: int = 0, limit: int | None = None, search: str | None = None) -> list[SpeakerInfo]:
        """List the speakers by name, regardless of case and accents, and with numbers in their order.

        Parameters
        ----------
        offset, limit : int, optional
            How many to skip, and the most to give.
        search : str, optional
            Give only those whose names hold this text, regardless of case and accents.

        Returns
        -------
        list of SpeakerInfo

        Examples
        --------
        >>> [info.name for info in voices.speakers.list(search="emil")]
        ['Émile', 'Emily']
        """
        return self._session.existing_or_empty().enrolments.speakers(_search_text(search), offset, limit)


def _search_text(search: str | None) -> str:
    return "" if search is None else as_text(search, "search").encode(errors="replace").decode().strip()
