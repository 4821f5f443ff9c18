"""Make people's templates from their samples, and cache them in the gallery."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeVar

from voxfuse.audio import Recording
from voxfuse.errors import AudioError
from voxfuse.experts.subband import MIN_TAKES
from voxfuse.frontend import analyse, one_side
from voxfuse.frontend.sides import HEARD_SECONDS
from voxfuse.frontend.utterance import as_speech
from voxfuse.gallery import Gallery, Kind, StoredAudio
from voxfuse.parallel import tracked
from voxfuse.pipeline import Observation, System, Template
from voxfuse.pipeline.arrays import NamedArrays, to_arrays
from voxfuse.workflows.excerpts import Excerpt, excerpt_of
from voxfuse.workflows.runner import Runner

Item = TypeVar("Item")

_WRITES_PER_COMMIT = 32
_ARCHIVED_SAMPLES_PER_TEMPLATE = 8
_EXCERPT_SECONDS = 30.0


class _Enrolled(NamedTuple):
    audio: StoredAudio
    is_phrase: bool


class TemplateMaker:
    """Fills one system's cache of the samples of a kind. It never listens while it holds the gallery's lock."""

    def __init__(self, gallery: Gallery, system: System, kind: Kind, runner: Runner) -> None:
        self.cache = gallery.cache(system.fingerprint, kind)
        self._gallery, self._system, self._kind, self._runner = gallery, system, kind, runner

    def note_new(self, observed: dict[int, list[Observation]], roots: Iterable[int]) -> None:
        """Within the transaction that stores some samples, cache their observations and their people's templates."""
        for sample, observations in observed.items():
            self.cache.put_observations(sample, to_arrays(observations))
        for root in roots:
            if not self.cache.unobserved([root]):
                self._remake(root)

    def rebuild(self, roots: Sequence[int]) -> None:
        """Cache these people's templates, after any observations that they lack."""
        missing = self.cache.unobserved(roots)
        work = ((sample, self._audio_of(sample)) for sample in missing)
        observed = self._runner.executor.map(partial(_observed, self._system), work) if missing else []
        for batch in _in_batches(tracked(observed, "Updating the gallery", len(missing), self._runner.progress)):
            with self.cache.writing():
                for sample, arrays in batch:
                    if arrays is not None:
                        self.cache.put_observations(sample, arrays)
        for people in _in_batches(roots):
            with self.cache.writing():
                for root in people:
                    self._remake(root)

    def voiceprints(self, root: int, most: int) -> list[Observation]:
        """The observations of someone's archived samples, those with most clear speech first."""
        cached = (self.cache.observations(sample.id) for sample in self._gallery.samples.of([root], "archived"))
        return [self._system.observations_from(arrays)[0] for arrays in islice(filter(None, cached), most)]

    def _audio_of(self, sample: int) -> _Enrolled | Excerpt | None:
        """None if it has been removed, or its file is gone."""
        if self._kind == "archived":
            found = self._gallery.samples.get([sample])
            return excerpt_of(self._gallery, found[0], _EXCERPT_SECONDS) if found else None
        infos, audio = self._gallery.enrolments.get([sample]), self._gallery.enrolments.audio(sample)
        return _Enrolled(audio, bool(infos[0].phrase)) if infos and audio else None

    def _remake(self, root: int) -> None:
        templates = self._of_enrolled(root) if self._kind == "enrolled" else self._of_archived(root)
        if templates is not None and (revision := self._gallery.people.revision(root, self._kind)):
            embedding = self._system.embedding(templates[None]) if templates else None
            self.cache.put_templates(root, revision, {key: to_arrays(own) for key, own in templates.items()}, embedding)

    def _of_archived(self, root: int) -> dict[str | None, Template]:
        voiceprints = self.voiceprints(root, _ARCHIVED_SAMPLES_PER_TEMPLATE)
        return {None: self._system.enrol([[own] for own in voiceprints])} if voiceprints else {}

    def _of_enrolled(self, root: int) -> dict[str | None, Template] | None:
        """For free speech and for each phrase, whatever the order of enrolment. None unless all is observed."""
        everything, by_phrase = [], defaultdict(list)
        for info in sorted(self._gallery.enrolments.of(root), key=lambda info: (info.hash, info.phrase or "")):
            if not (arrays := self.cache.observations(info.id)):
                return None
            everything.append(self._system.observations_from(arrays))
            by_phrase[info.phrase].append(everything[-1])
        if not everything:
            return None
        templates: dict[str | None, Template] = {None: self._system.enrol(everything)}
        for phrase, takes in by_phrase.items():
            if phrase and len(takes) >= MIN_TAKES:
                templates[phrase] = self._system.enrol(takes, phrase=True)
        return templates


def _in_batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, _WRITES_PER_COMMIT)):
        yield batch


def _observed(system: System, item: tuple[int, _Enrolled | Excerpt | None]) -> tuple[int, NamedArrays | None]:
    sample, speech = item
    if isinstance(speech, _Enrolled):
        audio = speech.audio.decoded()
        utterance = one_side(Recording(audio)).utterance
        if not utterance.has_speech:  # it was accepted once, and a newer detector must not lose it
            utterance = as_speech(audio.cut(0, HEARD_SECONDS))
        return sample, to_arrays(system.observe_for_enrolment(utterance, phrase=speech.is_phrase))
    if speech is None:
        return sample, None
    try:
        clear = analyse(speech.audio()) if speech.spans else None
    except AudioError:  # its file went just now, and is tried again when it is back
        return sample, None
    return sample, to_arrays([system.observe(clear)] if clear and clear.has_speech else [])
