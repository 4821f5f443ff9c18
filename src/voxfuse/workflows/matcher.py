"""A gallery under one system: all that it takes to compare a voice with the people in it."""

from collections.abc import Iterable

from voxfuse.backend.rates import checked_rate
from voxfuse.errors import EmptyGalleryError, NotEnrolledError
from voxfuse.experts.subband import MIN_TAKES
from voxfuse.gallery import Gallery, Kind, Person
from voxfuse.pipeline import Decision, Observation, References, decide
from voxfuse.workflows.references import ReferenceStore
from voxfuse.workflows.runner import Runner
from voxfuse.workflows.setup import Setup, recorded_model
from voxfuse.workflows.templates import TemplateMaker


class Matcher:
    """The gallery need not exist yet. Threads may share this.

    Attributes
    ----------
    enrolled, archived : ReferenceStore
        People as their enrolled audio shows them, and as their turns in the archive do.
    """

    def __init__(self, gallery: Gallery, setup: Setup, runner: Runner) -> None:
        self.gallery, self.setup, self.system, self.runner = gallery, setup, setup.system, runner
        self.enrolled = ReferenceStore(gallery, self.system, "enrolled", runner)
        self.archived = ReferenceStore(gallery, self.system, "archived", runner)

    def create_gallery(self) -> None:
        """Make the gallery if it is missing, and record in it the model that it is to use."""
        self.gallery.create()
        if recorded_model(self.gallery) is None:
            with self.gallery.changing():
                if recorded_model(self.gallery) is None:
                    self.setup.record_in(self.gallery)

    def maker(self, kind: Kind) -> TemplateMaker:
        """What fills this system's cache."""
        return TemplateMaker(self.gallery, self.system, kind, self.runner)

    def identify(self, probe: Observation, rate: float, phrase: str | None = None) -> Decision[Person] | None:
        """The decision among everyone enrolled, or None if nobody is."""
        references = self.enrolled.for_probe(probe, phrase) if self.gallery.exists() else None
        return decide(self.system, probe, references, rate) if references else None

    def require(self, phrase: str | None) -> None:
        """Fail unless there is somebody to identify, with this phrase if one is given."""
        if self.enrolled.count(phrase):
            return
        if phrase and self.enrolled.count():
            raise _phrase_not_enrolled(f"Nobody has enrolled the phrase {phrase!r}.")
        raise EmptyGalleryError("The gallery has no speakers.", "Enrol someone first.")

    def named(self, names: Iterable[str], phrase: str | None) -> References[Person]:
        """Just these speakers, or those of them who have enrolled the phrase, with the gallery's population."""
        if found := self.enrolled.of([self.gallery.enrolments.speaker(name).id for name in names], phrase):
            return found
        if phrase:
            raise _phrase_not_enrolled(f"None of these speakers has enrolled the phrase {phrase!r}.")
        raise NotEnrolledError("The speaker has just been removed.", code="no_such_speaker")

    def claimed(self, name: str, phrase: str | None) -> References[Person]:
        """One speaker, who must have enrolled the phrase if one is given."""
        if phrase:
            recordings = self.gallery.enrolments.of(self.gallery.enrolments.speaker(name).id)
            if (takes := sum(info.phrase == phrase for info in recordings)) < MIN_TAKES:
                raise _phrase_not_enrolled(f"{name!r} has {takes} of the {MIN_TAKES} takes that this phrase needs.")
        return self.named([name], phrase)


def rate_for(gallery: Gallery, given: float | None, default: float) -> float:
    """The false accept rate to use: the caller's, or the gallery's, or the default."""
    if given is None and gallery.exists():
        given = gallery.settings.rate()
    return checked_rate(default if given is None else given)


def _phrase_not_enrolled(cause: str) -> NotEnrolledError:
    return NotEnrolledError(cause, f"Enrol {MIN_TAKES} or more takes of it.", code="phrase_not_enrolled")
