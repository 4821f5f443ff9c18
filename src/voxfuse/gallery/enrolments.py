"""The enrolled samples with their audio, and the people who have any: the speakers."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from voxfuse.corpus import Entry
from voxfuse.errors import NotEnrolledError
from voxfuse.gallery import failures
from voxfuse.gallery.database import AMONG, Database, paging
from voxfuse.gallery.locations import as_stored
from voxfuse.gallery.names import search_key
from voxfuse.gallery.packing import pack_spans
from voxfuse.gallery.people import UNDER, People, Person
from voxfuse.gallery.sources import Origin, Sources
from voxfuse.gallery.stored_audio import DECODER_TOLERANCE, StoredAudio

_SPEAKERS = "people WHERE enrolled_revision IS NOT NULL"
_ENROLLED = "samples JOIN enrolments ON enrolments.sample = samples.id"


@dataclass(frozen=True)
class RecordingInfo:
    """One enrolled recording.

    Attributes
    ----------
    id : int
        It never passes to another recording.
    hash : str
        SHA-256 of its rate and samples, as they were decoded at enrolment.
    phrase, session : str or None
    source : str
        The name of the file that it came from, without its folders.
    enrolled : str
        The time of enrolment, in ISO 8601.
    seconds, speech_seconds : float
        Its length, and how much of that is speech.
    """

    id: int
    hash: str
    phrase: str | None
    session: str | None
    source: str
    enrolled: str
    seconds: float
    speech_seconds: float


@dataclass(frozen=True)
class SpeakerInfo:
    """One enrolled speaker.

    Attributes
    ----------
    name : str
    recordings : int
    speech_seconds : float
        In all the recordings together.
    phrases : tuple of str
        The pass-phrases of which they have any takes.
    """

    name: str
    recordings: int
    speech_seconds: float
    phrases: tuple[str, ...]


class Enrolments:
    """The tables of enrolled audio."""

    def __init__(self, database: Database) -> None:
        self._db, self._people, self._sources = database, People(database), Sources(database)

    def speaker(self, name: str) -> Person:
        """Whoever has a name that must be enrolled."""
        person = self._people.require(name)
        if self._people.revision(person.id, "enrolled") is None:
            raise self._people.not_enrolled(name)
        return person

    def count(self, search: str = "") -> int:
        """The number of speakers whose names hold a text."""
        if not search:
            return self._db.value(f"SELECT count(*) FROM {_SPEAKERS}")
        return self._db.value(f"SELECT count(*) FROM {_SPEAKERS} AND instr(search_key, ?)", search_key(search))

    def totals(self) -> tuple[int, float]:
        """The number of recordings, and their seconds of speech."""
        return self._db.rows("SELECT count(*), total(speech_seconds) FROM samples WHERE kind = 'enrolled'")[0]

    def speakers(self, search: str = "", offset: int = 0, limit: int | None = None) -> list[SpeakerInfo]:
        """A page of the speakers whose names hold a text, in order of name."""
        page = f"instr(search_key, ?) ORDER BY sort_key, name {paging(offset, limit)}"
        return self._summaries(page, search_key(search))

    def summary(self, person: Person) -> SpeakerInfo:
        """What is enrolled of someone, which may be nothing."""
        return next(iter(self._summaries("id = ?", person.id)), SpeakerInfo(person.speaker, 0, 0.0, ()))

    def speakers_with(self, phrase: str, takes: int, *, since: int = 0) -> list[int]:
        """The ids of those with this many takes of a phrase, among those who changed after the revision ``since``."""
        changed = "AND root IN (SELECT id FROM people WHERE enrolled_revision > ?3)" if since else "AND NOT ?3"
        query = f"""SELECT root FROM {_ENROLLED} JOIN people ON people.id = person
            WHERE phrase = ?1 AND phrase != '' {changed} GROUP BY root HAVING count(*) >= ?2"""
        return self._db.column(query, phrase, takes, since)

    def of(self, person: int) -> list[RecordingInfo]:
        """A speaker's recordings, in order of enrolment."""
        return self._infos(f"person {UNDER}", [person])

    def get(self, samples: Iterable[int]) -> list[RecordingInfo]:
        """Those of these samples that are enrolled audio."""
        return self._infos(f"id {AMONG}", [*samples])

    def one_of(self, name: str, recording: int) -> RecordingInfo:
        """A recording that must be this speaker's."""
        for info in self.of(self.speaker(name).id):
            if info.id == recording:
                return info
        cause = f"{name!r} has no recording {recording}."
        raise NotEnrolledError(cause, "Check the list of their recordings.", code="no_such_recording")

    def audio(self, sample: int) -> StoredAudio | None:
        """A recording's sound as it is kept, or None if it has been removed."""
        query = f"""SELECT rate, encoding, audio.samples, checksum, hash, seconds, level
            FROM {_ENROLLED} LEFT JOIN audio ON audio.sample = id WHERE id = ?"""
        if not (rows := self._db.rows(query, sample)):
            return None
        if rows[0][0] is None:
            raise failures.damaged(self._db.path)
        return StoredAudio(*rows[0])

    def add(self, person: int, entry: Entry, audio: StoredAudio, speech_seconds: float, origin: Origin) -> int | None:
        """Within a transaction, store an entry's ``audio``. Returns its id, or None if the person has it already."""
        if self.duplicate(person, entry.phrase, audio):
            return None
        recording = self._sources.note(origin.source) if origin.source else None
        came_from = recording, origin.source and origin.source.hash, origin.channel
        query = "INSERT INTO samples VALUES (NULL, 'enrolled', ?, ?, ?, ?, ?, ?, ?, NULL, NULL) RETURNING id"
        sample = self._db.value(query, person, *came_from, audio.seconds, speech_seconds, pack_spans(origin.spans))
        file, session = as_stored(entry.path.name), as_stored(entry.session or "")
        now = datetime.now(UTC).isoformat(timespec="seconds")
        facts = audio.hash, entry.phrase or "", session or None, file, now, audio.level, audio.checksum
        self._db.rows("INSERT INTO enrolments VALUES (?, ?, ?, ?, ?, ?, ?, ?)", sample, *facts)
        self._db.rows("INSERT INTO audio VALUES (?, ?, ?, ?)", sample, audio.rate, audio.encoding, audio.data)
        return sample

    def duplicate(self, person: int, phrase: str | None, audio: StoredAudio) -> str | None:
        """The hash under which someone has this sound already, whichever decoder read it then."""
        query = f"""SELECT id, hash FROM {_ENROLLED} WHERE person {UNDER} AND +phrase = ?2 AND seconds = ?3
            AND coalesce(abs(level - ?4) <= ?5 * level, 1) ORDER BY hash != ?6"""
        alike = phrase or "", audio.seconds, audio.level, 10 * DECODER_TOLERANCE, audio.hash
        for sample, known in self._db.rows(query, [person], *alike):
            if known == audio.hash or ((other := self.audio(sample)) and other.sounds_like(audio)):
                return known
        return None

    def _infos(self, choice: str, *values: object) -> list[RecordingInfo]:
        query = f"""SELECT id, hash, nullif(phrase, ''), session, file, enrolled, seconds, speech_seconds
            FROM {_ENROLLED} WHERE {choice} ORDER BY id"""
        return [RecordingInfo(*row) for row in self._db.rows(query, *values)]

    def _summaries(self, choice: str, *values: object) -> list[SpeakerInfo]:
        query = f"""SELECT page.name, count(*), round(sum(speech_seconds), 2), json_group_array(DISTINCT phrase)
            FROM (SELECT id, name, sort_key FROM {_SPEAKERS} AND {choice}) AS page
            CROSS JOIN people ON root = page.id CROSS JOIN samples ON person = people.id
            JOIN enrolments ON sample = samples.id
            GROUP BY page.sort_key, page.name ORDER BY page.sort_key, page.name"""
        return [
            SpeakerInfo(name, count, seconds, tuple(sorted(filter(None, json.loads(phrases)))))
            for name, count, seconds, phrases in self._db.rows(query, *values)
        ]
