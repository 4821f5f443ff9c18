"""A gallery: its tables, and the transaction in which a user's action changes them."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from voxfuse.errors import EmptyGalleryError, GalleryError, Notice
from voxfuse.gallery import drafts, failures
from voxfuse.gallery.cache import Cache, expire_caches, give_up_caches
from voxfuse.gallery.clock import Clock
from voxfuse.gallery.database import Database
from voxfuse.gallery.enrolments import Enrolments
from voxfuse.gallery.former_labels import FormerLabels
from voxfuse.gallery.journal import beside
from voxfuse.gallery.pairs import Pairs
from voxfuse.gallery.people import KINDS, Kind, People
from voxfuse.gallery.recordings import Recordings, StoredRecording
from voxfuse.gallery.samples import Sample, Samples
from voxfuse.gallery.scrub import scrub
from voxfuse.gallery.settings import ADAPTATION_DROPPED, Settings, name_mark
from voxfuse.gallery.sources import Sources
from voxfuse.gallery.transcripts import Transcripts
from voxfuse.gallery.uploads import Uploads
from voxfuse.gallery.waiting import Waiter

TRACES_LEFT = Notice(
    "Traces of what was erased are still in the gallery's file, which could not be rewritten.",
    "Free twice its size on the disk. They go when it is next opened.",
    "traces_left",
)


class Gallery:
    """The gallery that is at a path now, or with no path a gallery in memory. Threads may share it.

    It need not exist yet. Until it does, reading it is an ``EmptyGalleryError``.

    Parameters
    ----------
    path : Path or None
    waiter : Waiter, optional
        What waits while another program has the file locked, and gives the gallery's notices.
    """

    def __init__(self, path: Path | None, waiter: Waiter | None = None) -> None:
        self.database = database = Database(path, waiter)
        self.clock, self.settings, self.uploads = Clock(database), Settings(database), Uploads(database)
        self.people, self.pairs, self.former_labels = People(database), Pairs(database), FormerLabels(database)
        self.samples, self.enrolments, self.sources = Samples(database), Enrolments(database), Sources(database)
        self.recordings, self.transcripts = Recordings(database, self.uploads), Transcripts(database)
        self._tidied: int | None = None
        self._to_tell: list[str] = []

    def close(self) -> None:
        """Let go of the file for good."""
        self.database.close()

    def exists(self) -> bool:
        """Whether there is a gallery at the path now. One that is seen for the first time is tidied."""
        try:
            with self.database.held():
                if self._tidied != self.database.replacements:
                    self._tidied = self.database.replacements
                    self.tidy()
        except EmptyGalleryError:
            return False
        return True

    def create(self) -> None:
        """Make the gallery, if there is none. Uploads that an earlier one left are not this one's to delete."""
        if self.exists():
            return
        if self.database.file and any(self.uploads.folder.glob("*")):
            aside = self.uploads.folder.rename(dated(self.uploads.folder, "left"))
            cause = f"The uploads of an earlier gallery at this place are now in the folder {aside.name} beside it."
            self.database.waiter.notify(Notice(cause, "Delete it if they are not needed.", "uploads_left"))
        with self.database.held(create=True):
            pass

    def cache(self, fingerprint: str, kind: Kind) -> Cache:
        """What the system with this fingerprint has computed from the samples of a kind."""
        return Cache(self.database, fingerprint, kind)

    def reading(self) -> AbstractContextManager[None]:
        """Make several reads see one state."""
        return self.database.transaction(write=False)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """A user's action: all of it or nothing, and after it no byte of what it erased."""
        with self.database.held():
            self._to_tell = []
            with self.database.transaction():
                before = self.clock.erasures()
                yield
                has_erased = self.clock.erasures() > before
            for notice in self._to_tell:
                self.database.waiter.notify(notice)
            if has_erased:
                self._finish_erasing()

    def erase(self, samples: Sequence[Sample], recording: StoredRecording | None = None) -> None:
        """While ``changing``, erase enrolled audio, all but the spans of archived turns, and all of a ``recording``.

        Whoever has no samples left goes too, and so does an adaptation that any of it shaped.
        """
        if not samples and not recording:
            return
        with self.database.pragma("secure_delete", "FAST"):  # or each freed page would first be copied to the journal
            if self.shaped_the_adaptation(samples):
                self.settings.set_adaptation(None)
                give_up_caches(self.database)
                self._to_tell.append(ADAPTATION_DROPPED)
            self.samples.delete(sample for sample in samples if sample.kind == "enrolled")
            self.samples.empty([sample for sample in samples if sample.kind == "archived"])
            self.former_labels.forget(sample.root for sample in samples)
            if recording:
                self.recordings.delete(recording)
            self.people.touch({sample.root for sample in samples}, {sample.kind for sample in samples})
            self.sources.drop_unused()
        self.clock.next_epoch()
        self.clock.note_erasure()

    def shaped_the_adaptation(self, samples: Sequence[Sample]) -> bool:
        """Whether it was fitted on these samples' audio or recordings, or on a speaker who has no other audio."""
        marks = [info.hash for info in self.enrolments.get(sample.id for sample in samples)]
        marks += self.sources.hashes(sample.recording for sample in samples if sample.kind == "archived")
        gone = self.people.under(root for kind in KINDS for root in self.samples.left_without(samples, kind))
        return self.settings.is_adapted_on([*marks, *(name_mark(person.name) for person in gone if person.name)])

    def tidy(self, in_use: str | None = None) -> None:
        """Finish what a crash left, and expire caches but those ``in_use``. A locked or read-only file is left be."""
        try:
            with self.database.held(wait=False):
                if in_use:
                    expire_caches(self.database, in_use)
                self._clear_away()
        except GalleryError as error:
            if failures.may_lack_room(error) and not in_use:
                with suppress(GalleryError):
                    if self.clock.erasures():
                        self.database.waiter.notify(TRACES_LEFT)

    def _clear_away(self) -> None:
        if self.database.file:
            drafts.delete_abandoned(self.database.file.resolve())
        self.uploads.sweep()
        scrub(self.database)

    def _finish_erasing(self) -> None:
        try:
            with self.database.held():
                self._clear_away()
        except GalleryError as error:
            step = TRACES_LEFT.next_step if failures.may_lack_room(error) else "They go when it is next opened."
            cause = f"The change is made. {TRACES_LEFT.cause} {error.cause}"
            raise GalleryError(cause, step, code=TRACES_LEFT.code, path=error.path) from error


def dated(path: Path, why: str) -> Path:
    """A name beside a file or a folder, under which it can be set aside."""
    return beside(path, f".{why}-{datetime.now():%Y%m%d-%H%M%S-%f}")
