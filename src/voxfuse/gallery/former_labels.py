"""The labels that lost their turns in a recording when it was listened to again, so that they can get them back."""

from collections.abc import Iterable

from voxfuse.diarization import FoundVoice
from voxfuse.diarization.spans import total_seconds, within
from voxfuse.gallery.database import AMONG, Database
from voxfuse.gallery.packing import unpack_spans
from voxfuse.gallery.people import UNDER


class FormerLabels:
    """Only labels and spans, with no voice in them. Change them only within a transaction."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def note(self, samples: Iterable[int]) -> None:
        """Remember the labels of these archived samples, which are about to be deleted."""
        query = f"""REPLACE INTO former_labels SELECT recording, own.label, channel, spans, coalesce(top.guess, top.id)
            FROM samples JOIN people AS own ON own.id = person JOIN people AS top ON top.id = own.root
            WHERE samples.id {AMONG} AND own.label IS NOT NULL"""
        self._db.rows(query, [*samples])

    def of(self, recording: int, voice: FoundVoice) -> int | None:
        """The oldest label that had most of a voice's turns, and little else in that recording."""
        query = "SELECT label, spans FROM former_labels WHERE recording = ? AND channel = ? ORDER BY label"
        for label, packed in self._db.rows(query, recording, voice.channel):
            spans = unpack_spans(packed)
            if 2 * total_seconds(within(voice.turns, spans)) > max(total_seconds(voice.turns), total_seconds(spans)):
                return label
        return None

    def forget(self, roots: Iterable[int | None]) -> None:
        """Keep the labels under these roots, and those that were recognised as them, from coming back."""
        query = f"""WITH going AS (SELECT id, label FROM people WHERE id {UNDER})
            DELETE FROM former_labels WHERE label IN (SELECT label FROM going) OR shown_as IN (SELECT id FROM going)"""
        self._db.rows(query, [*roots])
