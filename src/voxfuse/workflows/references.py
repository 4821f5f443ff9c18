"""People's templates under one system, kept in step with the gallery."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from voxfuse.experts.subband import MIN_TAKES
from voxfuse.gallery import Gallery, Kind, Person, failures
from voxfuse.identity.cohort import SMALL_GALLERY, cohort, shortlist
from voxfuse.identity.index import SearchIndex
from voxfuse.pipeline import Observation, References, System, Template
from voxfuse.workflows.runner import Runner
from voxfuse.workflows.templates import TemplateMaker

_KEPT_TEMPLATES = 4 * SMALL_GALLERY
_KEPT_PHRASES = 16
_PEOPLE_PER_READ = 20_000


@dataclass(eq=False)
class _Eligible:
    """Those who can be named at a revision: everybody, or those who have enrolled one phrase."""

    revision: int
    ids: np.ndarray
    population: dict[Person, Template]
    everyone: References[Person] | None = None


class ReferenceStore:
    """Gives the ``References`` of the enrolled, or of those who are heard in the archive. Threads may share it.

    Whatever is missing from the cache is rebuilt from the audio, so never use it within a transaction. While the
    gallery is unchanged it gives the very same population, and where no shortlist is needed the very same
    ``References``, which keep what is worked out from them.
    """

    _maker: TemplateMaker

    def __init__(self, gallery: Gallery, system: System, kind: Kind, runner: Runner) -> None:
        self._gallery, self._system, self._kind, self._runner = gallery, system, kind, runner
        self._lock, self._epoch, self._revision = threading.RLock(), -1, 0

    def for_probe(self, observation: Observation, phrase: str | None = None) -> References[Person] | None:
        """Whom to compare a probe with, or None if there is nobody.

        With a phrase, only those who have enough takes of it count, also for the false accept rate.
        """
        with self._lock:
            eligible = self._eligible(phrase)
            chosen = shortlist(self._index, self._system.embedding(observation), eligible.ids)
            if len(chosen) < len(eligible.ids):
                return self._among(eligible, chosen, phrase)
            eligible.everyone = eligible.everyone or self._among(eligible, chosen, phrase)
            return eligible.everyone

    def of(self, people: Iterable[int], phrase: str | None = None) -> References[Person] | None:
        """Just those of these people who can be named, with the gallery's population. None if none can."""
        with self._lock:
            eligible, ids = self._eligible(phrase), np.array(sorted(people), int)
            candidates = self._load(ids[np.isin(ids, eligible.ids)].tolist(), phrase)
            return References(candidates, eligible.population) if candidates else None

    def population(self) -> Mapping[Person, Template]:
        """The templates that stand for everybody."""
        with self._lock:
            return self._eligible(None).population

    def count(self, phrase: str | None = None) -> int:
        """How many can be named."""
        with self._lock:
            return len(self._eligible(phrase).ids)

    def near(self, template: Template) -> list[int]:
        """Those who could be the person with this template."""
        with self._lock:
            everybody = self._eligible(None).ids
            return shortlist(self._index, self._system.embedding(template), everybody).tolist()

    def refresh(self) -> None:
        """Take in what was added, changed or removed, by this process or another."""
        with self._lock:
            epoch, revision = self._gallery.clock.now()
            if epoch != self._epoch:
                self._start_over(epoch)
            if revision > self._revision:
                self._catch_up()
                self._revision = max(self._revision, revision)

    def _start_over(self, epoch: int) -> None:
        self._maker = TemplateMaker(self._gallery, self._system, self._kind, self._runner)
        self._epoch, self._revision, self._index = epoch, 0, SearchIndex()
        self._templates: dict[tuple[int, str | None], Template] = {}
        self._by_phrase: dict[str | None, _Eligible] = {}
        self._gallery.tidy(in_use=self._system.fingerprint)

    def _catch_up(self) -> None:
        attempted = None
        while changed := self._maker.cache.changed_since(self._revision, _PEOPLE_PER_READ):
            if stale := [person for person, _, embedding in changed if embedding is None]:
                if attempted == (attempted := (stale, self._gallery.clock.now())):
                    raise failures.damaged(self._gallery.database.path)
                self._maker.rebuild(stale)
                continue
            ids, revisions, embeddings = zip(*changed, strict=True)
            self._index.put(ids, embeddings, room_for=self._gallery.people.highest_id())
            outdated = set(ids)
            self._templates = {key: found for key, found in self._templates.items() if key[0] not in outdated}
            self._revision = revisions[-1]

    def _eligible(self, phrase: str | None) -> _Eligible:
        self.refresh()
        earlier = self._by_phrase.get(phrase)
        if earlier and earlier.revision == self._revision:
            return earlier
        ids = self._index.ids()
        if phrase:  # within an epoch nobody loses a take, so only those who changed need a look
            found = self._gallery.enrolments.speakers_with(phrase, MIN_TAKES, since=earlier.revision if earlier else 0)
            ids = ids[np.isin(ids, np.r_[earlier.ids, found] if earlier else found)]
        if len(self._by_phrase) >= _KEPT_PHRASES:
            self._by_phrase = {kept: own for kept, own in self._by_phrase.items() if kept is None}
        self._by_phrase[phrase] = _Eligible(self._revision, ids, self._load(cohort(ids), phrase))
        return self._by_phrase[phrase]

    def _among(self, eligible: _Eligible, chosen: np.ndarray, phrase: str | None) -> References[Person] | None:
        candidates = self._load(chosen.tolist(), phrase)
        return References(candidates, eligible.population, len(eligible.ids)) if candidates else None

    def _load(self, ids: Sequence[int], phrase: str | None) -> dict[Person, Template]:
        """Templates in this order, but for anyone who has just been removed."""
        if absent := self._read(ids, phrase):
            self._maker.rebuild(absent)
            self._read(absent, phrase)
        keys = [(person, phrase) for person in ids]
        used = {key: self._templates.pop(key) for key in keys if key in self._templates}
        spare = len(self._templates) + len(used) - _KEPT_TEMPLATES
        for least_recently_used in list(self._templates)[: max(0, spare)]:
            del self._templates[least_recently_used]
        self._templates |= used
        people = self._gallery.people.get(ids)
        return {people[person]: template for (person, _), template in used.items() if person in people}

    def _read(self, ids: Sequence[int], phrase: str | None) -> list[int]:
        """Bring templates into memory, and return the people for whom the cache has none."""
        wanted = [person for person in ids if (person, phrase) not in self._templates]
        found = self._maker.cache.templates(wanted, phrase) if wanted else {}
        for person, arrays in found.items():
            self._templates[person, phrase] = self._system.template_from(arrays)
        return [person for person in wanted if person not in found]
