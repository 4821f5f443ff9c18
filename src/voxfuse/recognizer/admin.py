"""``Recognizer.gallery``: inspect, copy and tune a gallery."""

import os
from dataclasses import dataclass
from pathlib import Path

from voxfuse.backend.rates import checked_rate
from voxfuse.corpus import Corpus
from voxfuse.gallery.backup import Restoration, back_up, restore
from voxfuse.gallery.check import problems
from voxfuse.gallery.settings import FALSE_ACCEPT_RATE
from voxfuse.recognizer.session import Session
from voxfuse.training.adapt import Adaptation
from voxfuse.workflows import adapt
from voxfuse.workflows.setup import Setup, recorded_model
from voxfuse.workflows.strangers import StrangerAdaptation


@dataclass(frozen=True)
class GalleryInfo:
    """What a gallery holds, and how it decides.

    Attributes
    ----------
    model : str or None
        The neural model's file or hub reference.
    experts : list of str
        Those that take part.
    own_system, adapted : bool
        Whether it was made with a trained system of the user's, and whether it is adapted.
    false_accept_rate : float or None
        Its default for every decision, if one was set.
    strangers : int
        How many people who are not enrolled it was adapted to.
    notices : list of str
        Why it has no neural expert, if it was meant to have one.
    """

    path: str
    speakers: int
    recordings: int
    speech_seconds: float
    bytes: int
    model: str | None
    experts: list[str]
    own_system: bool
    adapted: bool
    false_accept_rate: float | None
    strangers: int
    notices: list[str]


class GalleryAdmin:
    """The gallery as a whole: its file, its model, its settings and its adaptation."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def info(self) -> GalleryInfo:
        """Where the gallery is, what it holds, and which experts it uses."""
        gallery, path, setup = self._session.existing(), self._session.path, self._session.setup()
        recordings, seconds = gallery.enrolments.totals()
        return GalleryInfo(
            str(path or ":memory:"),
            gallery.enrolments.count(),
            recordings,
            round(seconds, 1),
            path.stat().st_size if path else 0,
            setup.reference,
            list(setup.system.experts),
            setup.trained is not None,
            setup.adapted is not None,
            gallery.settings.rate(),
            len(setup.system.strangers),
            [notice] if (notice := setup.notice()) else [],
        )

    def set_false_accept_rate(self, rate: float | None) -> None:
        """Set the gallery's default false accept rate, for every kind of decision and every interface.

        Parameters
        ----------
        rate : float or None
            The chance that a stranger gets a name. None goes back to 0.02, and 0.01 for verify and compare.

        Examples
        --------
        >>> voices.gallery.set_false_accept_rate(0.005)
        """
        stored = None if rate is None else repr(float(checked_rate(rate))).encode()
        with self._session.changing() as gallery:
            gallery.settings.set(FALSE_ACCEPT_RATE, stored)

    def check(self) -> list[str]:
        """The problems in the file's structure and in its recordings' hashes. A sound gallery has none."""
        recorded_model(gallery := self._session.existing())
        return problems(gallery)

    def backup(self, target: str | os.PathLike[str]) -> None:
        """Write the gallery and its uploads to one new file, readable by its owner alone, while others go on using it.

        A gallery of an older format is not upgraded by this, and the copy has that format too.
        """
        back_up(self._session.gallery, Path(target))

    def restore(self, backup: str | os.PathLike[str]) -> Restoration:
        """Put a copy of a backup in the gallery's place, if it is sound. What was there is kept beside it.

        Examples
        --------
        >>> voices.gallery.restore("copy.db").kept
        '/home/ada/team.db.replaced-20270102-093000-000000'
        """
        return restore(self._session.gallery, Path(backup))

    def stop_waiting(self) -> None:
        """For shutting down: from now on, calls in any thread fail soon if another program has the gallery locked."""
        self._session.gallery.database.waiter.cancel()

    def use_model(self, model: str | os.PathLike[str]) -> None:
        """Switch the neural model, and recompute from the stored audio. Until that is done, the old state holds.

        Parameters
        ----------
        model : str or path
            "auto", "none", an ONNX file or a hub reference.

        Examples
        --------
        >>> voices.gallery.use_model("none")
        """
        session = self._session
        adapt.use_model(session.existing(), Setup(*session.loader.load(os.fspath(model))), session.runner)
        session.loader.model = "auto"
        session.update_guesses()

    def adapt(self, source: Corpus | None = None) -> Adaptation:
        """Refit the calibration to your own labelled audio. This also calibrates a model that voxfuse does not know.

        Parameters
        ----------
        source : path, or an iterable of Entry, optional
            Eight or more speakers with two or more sessions each. By default, the gallery's own recordings.

        Returns
        -------
        Adaptation
            Figures on held-out speakers. The change is kept only if it ``improved`` them.

        Examples
        --------
        >>> voices.gallery.adapt("labelled-calls.csv").improved
        True
        """
        report = adapt.adapt(self._session.matcher_of_existing(), source)
        self._session.update_guesses()
        return report

    def adapt_to_strangers(self, source: Corpus) -> StrangerAdaptation:
        """Learn what strangers sound like here. It works for a gallery of any size, and helps a small one most.

        The thresholds of free speech are fitted to them. The gallery keeps a voiceprint of up to 64, with no
        names or audio, in place of any earlier ones.

        Parameters
        ----------
        source : path, or an iterable of Entry
            Unlabelled recordings of people who are not enrolled, from the same rooms or lines.

        Returns
        -------
        StrangerAdaptation

        Examples
        --------
        >>> voices.gallery.adapt_to_strangers("guests/").people
        6
        """
        report = adapt.adapt_to_strangers(self._session.matcher_of_existing(), source)
        self._session.update_guesses()
        return report

    def undo_adaptation(self) -> None:
        """Go back to the unadapted system, and erase the voiceprints of any strangers."""
        adapt.undo_adaptation(self._session.matcher())
        self._session.update_guesses()
