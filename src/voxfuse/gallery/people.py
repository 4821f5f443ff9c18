"""Everyone whom a gallery knows, enrolled or only heard. Everything else refers to them by id.

A person has a name or a label. To say that two are one, or that a voice has a name, merges one into the other. Each
keeps its own samples, so that a merge can be undone. Whoever is merged into nobody is a root, and stands for all who
are under it. Change any of this only within a transaction.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import product
from typing import Literal

from voxfuse.errors import NotEnrolledError, UsageError
from voxfuse.gallery import failures
from voxfuse.gallery.clock import Clock
from voxfuse.gallery.database import AMONG, Database
from voxfuse.gallery.names import caseless, check_new_name, label_of, search_key, sort_key

Kind = Literal["enrolled", "archived"]
"""Of a sample: audio that was enrolled, or someone's turns in an archived recording."""
KINDS: tuple[Kind, Kind] = ("enrolled", "archived")

UNDER = """IN (WITH RECURSIVE under (id) AS (
    SELECT value FROM json_each(?) UNION SELECT people.id FROM people JOIN under ON merged_into = under.id
) SELECT id FROM under)"""
"""Tests a column against a list of people, and all who were merged into them."""


@dataclass(frozen=True)
class Person:
    """A person's row. Two are equal if they are of one person.

    Attributes
    ----------
    id : int
        It never passes to someone else, and neither does the number in a ``label``.
    guess, llr
        For a root without a name, the enrolled person that it was recognised as, and the evidence.
    """

    id: int
    name: str | None = field(compare=False)
    label: int | None = field(compare=False)
    merged_into: int | None = field(compare=False)
    root: int = field(compare=False)
    guess: int | None = field(compare=False)
    llr: float | None = field(compare=False)

    @property
    def speaker(self) -> str:
        """Their name, or else their label."""
        return self.name or label_of(self.label or 0)

    def __str__(self) -> str:
        return self.speaker


class People:
    """The table of people."""

    def __init__(self, database: Database) -> None:
        self._db, self._clock = database, Clock(database)

    def __getitem__(self, person: int) -> Person:
        if not (found := self._where("id = ?", person)):
            raise failures.changed_meanwhile("The person was erased")
        return found[0]

    def get(self, people: Iterable[int | None]) -> dict[int, Person]:
        """Those of these who exist, by id."""
        return {person.id: person for person in self._where(f"id {AMONG}", [*people])}

    def named(self, name: str) -> Person | None:
        """Whoever goes by a name now."""
        return next(iter(self._where("name = ? AND merged_into IS NULL", name)), None)

    def formerly_named(self, name: str) -> Person | None:
        """The last who had this name until they were merged into another."""
        return max(self._where("name = ? AND merged_into IS NOT NULL", name), key=lambda one: one.id, default=None)

    def labelled(self, number: int) -> Person | None:
        """Whoever was given this label."""
        return next(iter(self._where("label = ?", number)), None)

    def require(self, name: str) -> Person:
        """Whoever has a name that somebody must have."""
        if (person := self.named(name)) is None:
            raise self.not_enrolled(name)
        return person

    def not_enrolled(self, name: str) -> NotEnrolledError:
        """The error for a name that is not enrolled."""
        hint = "".join(f" There is {other!r}." for other in self.names_like(name)[:1])
        cause = f"Nobody called {name!r} is enrolled.{hint}"
        return NotEnrolledError(cause, "Check the list of speakers.", code="no_such_speaker")

    def names_like(self, name: str) -> list[str]:
        """The other enrolled names that differ from this one only in letter case."""
        query = "SELECT name FROM people WHERE sort_key = ? AND enrolled_revision IS NOT NULL ORDER BY name"
        near = self._db.column(query, sort_key(name))
        return [other for other in near if other != name and caseless(other) == caseless(name)]

    def under(self, people: Iterable[int]) -> list[Person]:
        """These people, and all who were merged into them."""
        return self._where(f"id {UNDER}", [*people])

    def voice_of(self, person: Person) -> Person:
        """The voice that a label leads to: the last of those without a name that it was merged into."""
        while person.merged_into and (above := self[person.merged_into]).label:
            person = above
        return person

    def shown(self, people: Iterable[int | None]) -> dict[int, Person]:
        """Whom each of these is taken for: their root, or else whom that was recognised as, with the ``llr`` of it."""
        row = "shown.id, shown.name, shown.label, NULL, shown.id, NULL, iif(top.guess, top.llr, NULL)"
        query = f"""SELECT own.id, {row} FROM people AS own JOIN people AS top ON top.id = own.root
            JOIN people AS shown ON shown.id = coalesce(top.guess, top.id) WHERE own.id {AMONG} ORDER BY 1"""
        return {person: Person(*shown) for person, *shown in self._db.rows(query, [*people])}

    def shown_as(self, person: int) -> Person:
        """Whom someone is taken for, who must still be there."""
        return self.shown([person]).get(person) or self[person]  # which then raises

    def bearers(self, person: int) -> list[int]:
        """The roots that are shown as a root: itself, and those who were recognised as it."""
        return [person, *self._db.column("SELECT id FROM people WHERE guess = ? ORDER BY id", person)]

    def voices(self, roots: Iterable[int]) -> list[Person]:
        """The voices under these roots, oldest first, each with any that were merged into it."""
        everyone = {person.id: person for person in self.under(roots)}
        is_voice = {person.id for person in everyone.values() if person.label}
        return [person for person in everyone.values() if person.label and person.merged_into not in is_voice]

    def revision(self, root: int, kind: Kind) -> int | None:
        """When someone's samples of a kind last changed, or None if they have none."""
        return self._db.value(f"SELECT {kind}_revision FROM people WHERE id = ?", root)

    def latest(self, kind: Kind) -> int:
        """When anyone's samples of a kind last changed, or 0 if there are none."""
        return self._db.value(f"SELECT max({kind}_revision) FROM people WHERE {kind}_revision IS NOT NULL") or 0

    def changed_since(self, revision: int, kind: Kind, limit: int = -1) -> list[int]:
        """The roots whose samples of a kind changed after a revision."""
        return self._db.column(f"SELECT id FROM people WHERE {kind}_revision > ? LIMIT ?", revision, limit)

    def highest_id(self) -> int:
        """The highest id of anyone, or 0."""
        return self._db.value("SELECT max(id) FROM people") or 0

    def create(self, name: str | None = None, *, label: int | None = None) -> Person:
        """Make a person with a name, a former ``label``, or a new one. Give them a sample in the same transaction."""
        if name:
            check_new_name(name)
        label = None if name else label or self._clock.next_label()
        row = (name, sort_key(name), search_key(name), None) if name else (None, None, None, label)
        query = "INSERT INTO people (name, sort_key, search_key, label, root) VALUES (?, ?, ?, ?, 0) RETURNING id"
        person = self._db.value(query, *row)
        self._db.rows("UPDATE people SET root = id WHERE id = ?", person)
        return self[person]

    def rename(self, person: Person, name: str) -> None:
        """Give a root a name that nobody else has."""
        check_new_name(name)
        self._require_free(name, person, "Choose another name, or merge the two.")
        query = "UPDATE people SET (name, sort_key, search_key) = (?, ?, ?) WHERE id = ?"
        self._db.rows(query, name, sort_key(name), search_key(name), person.id)
        self._clock.next_revision()

    def move(self, person: Person, into: Person | None) -> None:
        """Merge someone into another, out of whoever they were in. With None they are a root again."""
        if into is None and person.name:
            self._require_free(person.name, person, "Rename them first.")
        was, root = self[person.id].root, self[into.id].root if into else person.id
        query = "UPDATE people SET (merged_into, guess, llr) = (?, NULL, NULL) WHERE id = ?"
        self._db.rows(query, into and into.id, person.id)
        self._db.rows(f"UPDATE people SET root = ? WHERE id {UNDER}", root, [person.id])
        self._db.rows("UPDATE people SET guess = ? WHERE guess = ?", root, person.id)
        self.touch([person.id, was, root])
        self._clock.next_epoch()

    def set_guess(self, root: int, guess: int | None, llr: float | None) -> None:
        """Note whom a root without a name is recognised as."""
        self._db.rows("UPDATE people SET (guess, llr) = (?, ?) WHERE id = ?", guess, llr, root)

    def touch(self, roots: Iterable[int | None], kinds: Collection[Kind] = KINDS) -> None:
        """Note that the samples under these roots changed. A name or a voice that has none left is deleted."""
        everyone = self.under(present := self.get(roots))
        for root, kind in product(present, kinds):
            self._outdate(root, kind)
        has_samples = f"SELECT 1 FROM samples WHERE person {UNDER} LIMIT 1"
        standing = [person.id for person in everyone if person.name or self.voice_of(person) == person]
        if empty := [person for person in standing if not self._db.value(has_samples, [person])]:
            self._db.rows(f"DELETE FROM people WHERE id {AMONG}", empty)
            self._clock.next_epoch()

    def _outdate(self, root: int, kind: Kind) -> None:
        query = "SELECT 1 FROM people JOIN samples ON person = people.id WHERE root = ? AND kind = ? LIMIT 1"
        revision = self._clock.next_revision() if self._db.value(query, root, kind) else None
        if revision is None and self.revision(root, kind) is not None:
            self._clock.next_epoch()
        self._db.rows(f"UPDATE people SET {kind}_revision = ? WHERE id = ?", revision, root)
        for table in ("templates", "embeddings"):
            self._db.rows(f"DELETE FROM {table} WHERE person = ? AND kind = ?", root, kind)
        if revision is None and kind == "enrolled":
            self._db.rows("UPDATE people SET (guess, llr) = (NULL, NULL) WHERE guess = ?", root)

    def _require_free(self, name: str, person: Person, next_step: str) -> None:
        if self.named(name) not in (None, person):
            raise UsageError(f"Someone else is called {name!r} already.", next_step, code="name_taken")

    def _where(self, choice: str, *values: object) -> list[Person]:
        query = f"SELECT id, name, label, merged_into, root, guess, llr FROM people WHERE {choice} ORDER BY id"
        return [Person(*row) for row in self._db.rows(query, *values)]
