"""What is known of two people: that a user said they are two, or evidence that they may be one."""

from collections.abc import Iterable

from voxfuse.gallery.database import AMONG, Database
from voxfuse.gallery.people import UNDER


class Pairs:
    """Each pair stands in both orders, and holds for whoever its two are merged into."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def set_apart(self, person: int, others: Iterable[int]) -> None:
        """Note that a user says that someone is none of these others."""
        rows = [pair for other in others for pair in ((person, other), (other, person))]
        self._db.many("REPLACE INTO pairs VALUES (?, ?, 1, NULL)", rows)

    def are_apart(self, person: int, others: Iterable[int]) -> bool:
        """Whether a user has said that someone is not one of these others."""
        query = f"SELECT 1 FROM pairs WHERE apart AND person {UNDER} AND +other {UNDER} LIMIT 1"
        return bool(self._db.value(query, [person], [*others]))

    def forget_within(self, root: int) -> None:
        """Drop what was said of two who are now one."""
        self._db.rows(f"DELETE FROM pairs WHERE apart AND person {UNDER} AND +other {UNDER}", [root], [root])

    def suggest(self, person: int, other: int, llr: float) -> None:
        """Note evidence that two are one. It counts for nothing once they are set apart."""
        query = "INSERT INTO pairs VALUES (?, ?, 0, ?) ON CONFLICT DO UPDATE SET llr = max(llr, excluded.llr)"
        self._db.many(query, [(person, other, llr), (other, person, llr)])

    def suggestions(self, roots: Iterable[int]) -> list[tuple[int, int, float]]:
        """Each of these roots, another root that it may be, and the LLR for that. The likeliest come first."""
        query = f"""SELECT own.root, others.root, max(pairs.llr) AS best FROM people AS own
            JOIN pairs ON person = own.id JOIN people AS others ON others.id = other
            WHERE own.root {AMONG} AND others.root != own.root
            GROUP BY own.root, others.root HAVING NOT max(apart) ORDER BY best DESC"""
        return self._db.rows(query, [*roots])
