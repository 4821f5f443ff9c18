"""Arrays computed from the samples' audio, keyed by the fingerprint of whatever computed them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from voxfuse.errors import GalleryError
from voxfuse.gallery.clock import Clock
from voxfuse.gallery.database import AMONG, Database
from voxfuse.gallery.packing import Arrays, pack, unpack
from voxfuse.gallery.people import UNDER, Kind, People
from voxfuse.identity.index import quantised

KEPT_DAYS = 7
"""How long a cache outlives its last use. Two systems that share a gallery must not keep deleting each other's."""


class Cache:
    """One fingerprint's observations of the samples of a kind, and the templates and embeddings made from them.

    Writing for a sample or a person that has changed or gone in the meantime does nothing. Once the gallery's
    file has been replaced, ids stand for other voices, and every method fails.
    """

    def __init__(self, database: Database, fingerprint: str, kind: Kind) -> None:
        self._db, self._fingerprint, self._kind, self._replacements = database, fingerprint, kind, database.replacements

    def unobserved(self, people: Iterable[int] | None = None) -> list[int]:
        """The samples of these people, or of anyone, that have no observations yet."""
        whose, values = ("IS NOT NULL", []) if people is None else (UNDER, [[*people]])
        query = f"""SELECT id FROM samples WHERE person {whose} AND kind = ?
            AND NOT EXISTS (SELECT 1 FROM observations WHERE sample = id AND fingerprint = ?) ORDER BY id"""
        with self._same_file():
            return self._db.column(query, *values, self._kind, self._fingerprint)

    def observations(self, sample: int) -> Arrays | None:
        """A sample's, if they are cached. They are empty if it has too little speech."""
        query = "SELECT arrays FROM observations WHERE sample = ? AND fingerprint = ?"
        with self._same_file():
            found = self._db.value(query, sample, self._fingerprint)
        return None if found is None else unpack(found)

    def templates(self, people: Iterable[int], phrase: str | None = None) -> dict[int, Arrays]:
        """By id, the templates of those people who have one for a phrase, or for free speech."""
        query = f"SELECT person, arrays FROM templates WHERE person {AMONG} AND (kind, fingerprint, phrase) = (?, ?, ?)"
        with self._same_file():
            rows = self._db.rows(query, [*people], self._kind, self._fingerprint, phrase or "")
        return {person: unpack(arrays) for person, arrays in rows}

    def changed_since(self, revision: int, limit: int) -> list[tuple[int, int, bytes | None]]:
        """The next people to have changed: id, revision, and ``quantised`` embedding if it is cached.

        That is empty for someone with no template.
        """
        query = f"""SELECT id, {self._kind}_revision, vector FROM people
            LEFT JOIN embeddings ON person = id AND kind = ? AND fingerprint = ?
            WHERE {self._kind}_revision > ? ORDER BY 2 LIMIT ?"""
        with self._same_file():
            return self._db.rows(query, self._kind, self._fingerprint, revision, limit)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Make several writes one commit."""
        with self._same_file(), self._db.transaction(cache=True):
            self._db.rows("REPLACE INTO caches VALUES (?, date())", self._fingerprint)
            yield

    def put_observations(self, sample: int, arrays: Arrays) -> None:
        """Cache a sample's observations."""
        query = "REPLACE INTO observations SELECT id, ?, ? FROM samples WHERE id = ? AND person IS NOT NULL"
        with self.writing():
            self._db.rows(query, self._fingerprint, pack(arrays), sample)

    def put_templates(
        self, person: int, revision: int, templates: Mapping[str | None, Arrays], embedding: np.ndarray | None
    ) -> None:
        """Cache someone's template for each phrase, and their embedding, as of their ``revision``."""
        key, vector = (person, self._kind, self._fingerprint), b"" if embedding is None else quantised(embedding)
        with self.writing():
            if People(self._db).revision(person, self._kind) != revision:
                return
            for phrase, arrays in templates.items():
                self._db.rows("REPLACE INTO templates VALUES (?, ?, ?, ?, ?)", *key, phrase or "", pack(arrays))
            self._db.rows("REPLACE INTO embeddings VALUES (?, ?, ?, ?)", *key, vector)

    @contextmanager
    def _same_file(self) -> Iterator[None]:
        with self._db.held():
            if self._db.replacements != self._replacements:
                cause = "The gallery was replaced in the meantime."
                raise GalleryError(cause, "Run this again.", code="gallery_replaced", path=self._db.path)
            yield


def expire_caches(database: Database, in_use: str) -> None:
    """Note that a fingerprint is in use today, and give up the caches that have long not been."""
    unused = f"used_on < date('now', '-{KEPT_DAYS} days')"
    if database.value(f"SELECT 1 FROM caches WHERE {unused} OR (fingerprint = ? AND used_on < date())", in_use):
        with database.transaction():
            database.rows("UPDATE caches SET used_on = date() WHERE fingerprint = ?", in_use)
            if database.rows(f"DELETE FROM caches WHERE {unused} RETURNING 1"):
                Clock(database).note_erasure()


def give_up_caches(database: Database, *, but: str | None = None) -> None:
    """Within a transaction, leave all caches, or all ``but`` one fingerprint's, for the next scrub to delete."""
    if database.rows("DELETE FROM caches WHERE fingerprint IS NOT ? RETURNING 1", but):
        Clock(database).note_erasure()


def delete_given_up(database: Database) -> None:
    """Delete the caches that were given up.

    An archived sample keeps its last observations until it has new ones. Its audio may be gone, and the gallery may
    go back to the model that made them.
    """
    listed = "IN (SELECT fingerprint FROM caches)"
    is_spare = f"""(sample IN (SELECT sample FROM enrolments)
        OR EXISTS (SELECT 1 FROM observations AS new WHERE sample = observations.sample AND fingerprint {listed}))"""
    with database.transaction():
        for table, choice in (("templates", "true"), ("embeddings", "true"), ("observations", is_spare)):
            database.rows(f"DELETE FROM {table} WHERE fingerprint NOT {listed} AND {choice}")
