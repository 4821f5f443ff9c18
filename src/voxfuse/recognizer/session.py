"""A gallery and the system that goes with it, opened when first needed and kept current."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from voxfuse.errors import GalleryError, ModelError, Notice
from voxfuse.gallery import Gallery, failures
from voxfuse.gallery.waiting import Waiter
from voxfuse.workflows import erase
from voxfuse.workflows.archive import guesses
from voxfuse.workflows.fallback import offer_of_model
from voxfuse.workflows.matcher import Matcher
from voxfuse.workflows.runner import Runner
from voxfuse.workflows.setup import Setup, SetupLoader

_UNKNOWN_EPOCH = -1


class Session:
    """What the parts of a recognizer share: the gallery at ``path``, or in memory for None. Threads may share it."""

    def __init__(self, path: Path | None, loader: SetupLoader, runner: Runner) -> None:
        self.path, self.loader, self.runner = path, loader, runner
        self.gallery = Gallery(path, Waiter(runner.notify))
        self._lock, self._empty = threading.RLock(), Gallery(None)
        self._matcher: Matcher | None = None
        self._announced: Setup | None = None
        self._epoch: int | None = _UNKNOWN_EPOCH  # None while there is no gallery

    def close(self) -> None:
        """Close the gallery. It opens again when it is next needed. A thread that waits for its lock gives up."""
        self.gallery.database.waiter.cancel()
        with self._lock:
            self.gallery.close()
            self._empty.database.disconnect()
            self.gallery, self._epoch = Gallery(self.path, Waiter(self.runner.notify)), _UNKNOWN_EPOCH
            self._matcher = self._matcher and Matcher(self.gallery, self._matcher.setup, self.runner)

    def existing(self) -> Gallery:
        """The gallery, which must be there."""
        if not self.gallery.exists():
            raise failures.missing(self.path)
        return self.gallery

    def existing_or_empty(self) -> Gallery:
        """The gallery or, while there is none, an empty one in memory. Nothing may be added to this."""
        if self.gallery.exists():
            return self.gallery
        with self._empty.database.held(create=True):
            return self._empty

    def setup(self) -> Setup:
        """The gallery's setup or, while there is no gallery, the one that a new one would get."""
        return self._current().setup

    def matcher(self) -> Matcher:
        """The gallery under its setup, for a decision. The gallery need not exist."""
        matcher = self._current()
        self.announce(matcher.setup)
        return matcher

    def matcher_of_existing(self) -> Matcher:
        """As ``matcher``, but a missing gallery fails, and before any model is fetched."""
        self.existing()
        return self.matcher()

    def announce(self, setup: Setup) -> None:
        """Give one notice if a setup's model takes no part in decisions, or if the one that it lacks can now be had."""
        with self._lock:
            if setup != self._announced:
                self._announced = setup
                if setup.model and (notice := setup.notice()):
                    self.runner.notify(notice)
                if setup.fell_back and self.path and (notice := offer_of_model(self.path)):
                    self.runner.notify(notice)

    @contextmanager
    def changing(self) -> Iterator[Gallery]:
        """A user's action on the gallery in one transaction, after which the archive's guesses follow."""
        with self.existing().changing():
            yield self.gallery
        self.update_guesses()

    def update_guesses(self) -> None:
        """Recognise the enrolled in the archive. Without the model or room on the disk, it gives a notice instead."""
        try:
            if self.gallery.exists() and guesses.are_due(self.gallery):
                guesses.update(self.matcher())
        except (ModelError, GalleryError) as error:
            if isinstance(error, GalleryError) and not failures.may_lack_room(error):
                raise
            cause = f"The archive's names may be out of date. {error.cause}"
            self.runner.notify(Notice(cause, error.next_step, error.code))

    def erase(self, gallery: Gallery, choose: Callable[[Gallery], erase.Choice], *, dry_run: bool) -> erase.Erasure:
        """Erase a choice of samples, once it is known which voices are whose. A ``dry_run`` only reads."""
        if dry_run:
            return erase.foresee(gallery, choose)
        self.update_guesses()
        erasure = erase.erase(gallery, choose, self.runner)
        self.update_guesses()
        return erasure

    def _current(self) -> Matcher:
        with self._lock:
            epoch = self.gallery.clock.now().epoch if self.gallery.exists() else None
            if self._matcher is None or epoch != self._epoch:
                setup = self.loader.for_new_gallery() if epoch is None else self.loader.recorded_in(self.gallery)
                if self._matcher and self._matcher.setup == setup:
                    setup = self._matcher.setup  # whose system is loaded
                self._matcher, self._epoch = Matcher(self.gallery, setup, self.runner), epoch
            return self._matcher
