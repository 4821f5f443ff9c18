"""The speech of one person: enrolled audio, or their turns in an archived recording.

Both kinds know which recording and spans they came from, so an erasure finds all that was made of some speech.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from voxfuse.audio import Segment
from voxfuse.diarization import FoundVoice
from voxfuse.diarization.spans import total_seconds, union, within
from voxfuse.gallery.database import AMONG, Database
from voxfuse.gallery.packing import pack_spans, unpack_spans
from voxfuse.gallery.people import UNDER, Kind

TRACE_SECONDS = 1.0
"""Less of a voice than this in someone else's audio is within the error of a turn's ends."""


class Sample(NamedTuple):
    """A sample's row.

    Attributes
    ----------
    person, root : int or None
        Whose it is, and who stands for them. None once it is erased, when only its spans are left.
    recording : int or None
        The archived recording that it came from, if that is archived.
    channel : int
        0 for enrolled audio from a mono file.
    seconds, speech_seconds : float
        Its length, and how much of that is speech with nobody else's over it.
    """

    id: int
    kind: Kind
    person: int | None
    root: int | None
    recording: int | None
    channel: int
    seconds: float
    speech_seconds: float
    packed_spans: bytes | None
    packed_clear_spans: bytes | None
    packed_decided_spans: bytes | None

    @property
    def spans(self) -> list[Segment]:
        """Its turns, or what was enrolled, in order and in seconds of the recording."""
        return unpack_spans(self.packed_spans)

    @property
    def clear_spans(self) -> list[Segment]:
        """Where an archived voice speaks alone, longest first."""
        return unpack_spans(self.packed_clear_spans)

    @property
    def decided_spans(self) -> list[Segment]:
        """Its turns when a user said whose they are, or erased them. Empty while that is only a guess."""
        return unpack_spans(self.packed_decided_spans)

    def seconds_in(self, others: Iterable["Sample"]) -> float:
        """How much of it lies in these other samples."""
        beside = [other for other in others if other.recording == self.recording and self.channel in (0, other.channel)]
        return total_seconds(within(self.spans, union(span for other in beside for span in other.spans)))


class Samples:
    """The table of samples. Whoever changes someone's samples tells ``People.touch``."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, samples: Iterable[int]) -> list[Sample]:
        """Those of these that exist."""
        return self._where(f"samples.id {AMONG}", [*samples])

    def of(self, people: Iterable[int], kind: Kind) -> list[Sample]:
        """Those of these people and of all who were merged into them, the ones with most speech first."""
        found = self._where(f"person {UNDER} AND kind = ?", [*people], kind)
        return sorted(found, key=lambda sample: -sample.speech_seconds)

    def in_recordings(self, recordings: Iterable[int | None], kind: Kind = "archived") -> list[Sample]:
        """Those that came from these recordings. In each, the archived ones are in the order of their first turns."""
        return self._where(f"recording {AMONG} AND kind = ?", [*recordings], kind)

    def enrolled_from(self, turns: Sequence[Sample], *, or_over: float = math.inf) -> list[Sample]:
        """The enrolled audio that is mostly of these turns ``or_over`` so many seconds, whoever it is enrolled as."""
        cut = self.in_recordings({sample.recording for sample in turns}, "enrolled")
        return [sample for sample in cut if sample.seconds_in(turns) > min(sample.speech_seconds / 2, or_over)]

    def left_without(self, samples: Sequence[Sample], *kinds: Kind) -> list[int]:
        """The roots that have these samples and no others of these kinds."""
        query = f"""SELECT root FROM people JOIN samples ON person = people.id WHERE root {AMONG} AND +kind {AMONG}
            GROUP BY root HAVING min(samples.id {AMONG}) ORDER BY root"""
        return self._db.column(query, {sample.root for sample in samples}, [*kinds], _ids(samples))

    def erased_seconds(self, recording: int | None, channel: int, spans: Sequence[Segment]) -> float:
        """How much of these spans of a recording is an erased voice's."""
        erased = self._where("recording = ? AND ? IN (0, channel) AND person IS NULL", recording, channel)
        return total_seconds(within(spans, union(span for sample in erased for span in sample.spans)))

    def share_a_recording(self, people: Iterable[int], others: Iterable[int]) -> bool:
        """Whether any of these people is heard in one recording with any of the others."""
        heard = f"SELECT recording FROM samples WHERE kind = 'archived' AND person {UNDER}"
        return bool(self._db.value(f"{heard} INTERSECT {heard} LIMIT 1", [*people], [*others]))

    def add_turns(self, recording: int, person: int | None, voice: FoundVoice, decided: Sequence[Segment] = ()) -> int:
        """Store a voice of a recording, or with no ``person`` only its spans. Returns the sample's id."""
        talk, clear = round(total_seconds(voice.turns), 2), round(total_seconds(voice.clear_spans), 2)
        spans = pack_spans(voice.turns), pack_spans(voice.clear_spans), pack_spans(decided)
        query = "INSERT INTO samples VALUES (NULL, 'archived', ?, ?, NULL, ?, ?, ?, ?, ?, ?) RETURNING id"
        return self._db.value(query, person, recording, voice.channel, talk, clear, *spans)

    def decide(self, samples: Iterable[Sample]) -> None:
        """Note that a user has said whose these turns are."""
        self._db.rows(f"UPDATE samples SET decided_spans = spans WHERE id {AMONG}", _ids(samples))

    def place(self, sample: Sample, channel: int, clear_spans: Sequence[Segment]) -> None:
        """Note where a sample lies in the file that its recording now has."""
        query = "UPDATE samples SET (channel, clear_spans) = (?, ?) WHERE id = ?"
        self._db.rows(query, channel, pack_spans(clear_spans), sample.id)

    def give(self, samples: Iterable[Sample], person: int) -> None:
        """Make these samples another person's."""
        self._db.rows(f"UPDATE samples SET person = ? WHERE id {AMONG}", person, _ids(samples))

    def empty(self, samples: Sequence[Sample]) -> None:
        """Leave only the spans of these turns, so that they are never learnt again and no other voice gets them."""
        self._db.rows(f"UPDATE samples SET person = NULL, decided_spans = spans WHERE id {AMONG}", _ids(samples))
        self._db.rows(f"DELETE FROM observations WHERE sample {AMONG}", _ids(samples))

    def delete(self, samples: Iterable[Sample]) -> None:
        """Delete samples with their audio and all that was computed from it."""
        self._db.rows(f"DELETE FROM samples WHERE id {AMONG}", _ids(samples))

    def _where(self, choice: str, *values: object) -> list[Sample]:
        query = f"""SELECT samples.id, kind, person, root, recording, channel, seconds, speech_seconds, spans,
            clear_spans, decided_spans FROM samples LEFT JOIN people ON people.id = person WHERE {choice} ORDER BY 1"""
        return list(map(Sample._make, self._db.rows(query, *values)))


def _ids(samples: Iterable[Sample]) -> list[int]:
    return [sample.id for sample in samples]
