"""The archived recordings' transcripts, and what was said in each turn."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from voxfuse.corpus import Turn
from voxfuse.gallery.database import Database
from voxfuse.gallery.packing import pack_json, unpack_json
from voxfuse.gallery.samples import Samples
from voxfuse.transcripts import Transcript, read_transcript, said_in_turns


class Provenance(NamedTuple):
    """The hash of what a transcript was read from, whether a user chose it, and then its name if it lies beside."""

    hash: str
    is_chosen: bool = False
    file: str | None = None


class Transcripts:
    """The tables of transcripts. Change them only within a transaction."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, recording: int) -> Transcript | None:
        """A recording's transcript."""
        stored = unpack_json(self._db.value("SELECT lines FROM transcripts WHERE recording = ?", recording))
        return read_transcript(stored) if stored else None

    def provenance(self, recording: int) -> Provenance | None:
        """Where a recording's transcript came from, or None if it has none."""
        rows = self._db.rows("SELECT hash, chosen, file FROM transcripts WHERE recording = ?", recording)
        return Provenance(*rows[0]) if rows else None

    def said(self, sample: int) -> Sequence[str] | None:
        """The words of each of a sample's turns, if its recording has a transcript."""
        return unpack_json(self._db.value("SELECT texts FROM said WHERE sample = ?", sample))

    def put(self, recording: int, transcript: Transcript, provenance: Provenance) -> None:
        """Store a recording's transcript in place of any other."""
        query = "REPLACE INTO transcripts (recording, lines, hash, chosen, file) VALUES (?, ?, ?, ?, ?)"
        self._db.rows(query, recording, pack_json(transcript.to_json()), *provenance)
        self.share_out(recording, transcript)

    def share_out(self, recording: int, transcript: Transcript) -> None:
        """Store with each turn its words, so that a search need not work them out."""
        samples, said = Samples(self._db).in_recordings([recording]), defaultdict(list)
        turns = [Turn(start, end, str(sample.id)) for sample in samples for start, end in sample.spans]
        for turn, text in zip(turns, said_in_turns(transcript.lines, turns), strict=True):
            said[int(turn.speaker)].append(text)
        self._db.many("REPLACE INTO said VALUES (?, ?)", [(sample, pack_json(own)) for sample, own in said.items()])

    def met_beside(self, digest: str) -> dict[int, bool]:
        """The recordings beside which a file with this hash has been seen, and whether it is taken for each one's."""
        return dict(self._db.rows("SELECT recording, is_own FROM transcripts_met WHERE hash = ?", digest))

    def note_met(self, recording: int, digest: str, is_own: bool) -> None:
        """Note that a file with this hash lay beside a recording."""
        self._db.rows("INSERT OR IGNORE INTO transcripts_met VALUES (?, ?, ?)", recording, digest, is_own)
