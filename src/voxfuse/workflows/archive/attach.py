"""Give an archived recording its transcript: the one that a user chose, or else the one that lies beside it."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from voxfuse.diarization import Timeline
from voxfuse.errors import CorpusError, Notice
from voxfuse.gallery import Gallery, StoredRecording
from voxfuse.gallery.locations import as_stored, hash_of_file, settled
from voxfuse.gallery.transcripts import Provenance
from voxfuse.transcripts import Neighbours, Transcript, check_fit, read_transcript
from voxfuse.transcripts.reading import language_of
from voxfuse.workflows.archive.export import exported_in, reads_as_an_export
from voxfuse.workflows.archive.listing import timeline_of

_WORDS_IN_A_NAME, _FEW_VOICES = 6, 12


class TranscriptChoice:
    """Within a transaction, the choice of a transcript for a recording that was met as ``file``.

    Its methods return the name of the transcript that was taken, or None if nothing has changed.

    Attributes
    ----------
    notices : list of str
        Also of the transcripts that were left out.
    """

    def __init__(self, gallery: Gallery, recording: StoredRecording, file: Path | None, neighbours: Neighbours) -> None:
        self._gallery, self._recording, self._file = gallery, recording, file
        self._kept, self.notices = gallery.transcripts.provenance(recording.id), list[str]()
        self._hashes: dict[Path, str] = {}  # of the files beside it that could be its own, the most promising first
        self._new: set[Path] = set()
        is_a_copy = file != recording.location.path
        if file and not (is_a_copy and self._kept):
            self._look_at(neighbours.of(file))

    def take(self, given: Transcript) -> str | None:
        """Keep the transcript that a user gives."""
        if (path := settled(Path(given.name))) in self._hashes:
            provenance = Provenance(self._hashes[path], True, as_stored(path.name))
        else:
            provenance = Provenance(hashlib.sha256(json.dumps(given.to_json()).encode()).hexdigest(), True)
        return self._first_that_fits([(given, provenance)])

    def take_beside(self) -> str | None:
        """Keep the best that lies beside the file or, if a user has chosen, only their edits of that one."""
        if not (kept := self._kept) or not kept.is_chosen:
            return self._first_that_fits(self._unless_ambiguous())
        chosen = [path for path in self._hashes if as_stored(path.name) == kept.file]
        self.notices += [_left_out(path, "you chose another transcript") for path in sorted(self._new - {*chosen})]
        return self._first_that_fits((path, kept._replace(hash=self._hashes[path])) for path in chosen)

    def _look_at(self, paths: Sequence[Path]) -> None:
        """A file belongs to the recording beside which it was first seen."""
        transcripts, recording = self._gallery.transcripts, self._recording.id
        exports = exported_in(paths[0].parent) if paths else set()
        for path in paths:
            if (digest := hash_of_file(path)) in exports:
                continue
            met = transcripts.met_beside(digest)
            is_own = met.get(recording, not any(met.values()))
            if digest:
                transcripts.note_met(recording, digest, is_own)
            if not is_own:
                self.notices.append(_left_out(path, "it lay beside another recording before"))
                continue
            self._hashes[path] = digest
            if recording not in met:
                self._new.add(path)

    def _unless_ambiguous(self) -> Iterator[tuple[Path, Provenance]]:
        """The files in order, until all that are left name their languages and those differ."""
        tagged = {path: tag for path in self._hashes if self._file and (tag := language_of(path, self._file))}
        for path, digest in self._hashes.items():
            if path in tagged and len(set(tagged.values())) > 1:
                if not self._kept or self._kept.hash not in self._hashes.values():
                    names = ", ".join(own.name for own in tagged)
                    cause = f"Transcripts in several languages lie beside it, so none is taken: {names}."
                    step = "Give the one in the spoken language as this recording's transcript."
                    self.notices.append(Notice(cause, step, "several_transcripts"))
                return
            yield path, Provenance(digest)

    def _first_that_fits(self, candidates: Iterable[tuple[Path | Transcript, Provenance]]) -> str | None:
        for candidate, provenance in candidates:
            if provenance == self._kept:
                return None
            try:
                transcript, timeline = read_transcript(candidate), timeline_of(self._gallery, self._recording)
                if isinstance(candidate, Path) and not provenance.is_chosen:
                    if reads_as_an_export(candidate, timeline):
                        self.notices += [_left_out(candidate, "voxfuse wrote it")] if candidate in self._new else []
                        continue
                    _refuse_bare_turns(transcript, timeline)
                self.notices += [*transcript.notices, *check_fit(transcript, timeline)]
            except CorpusError as error:
                self.notices.append(Notice(f"{error.cause} It is left out.", error.next_step, error.code))
            else:
                self._gallery.transcripts.put(self._recording.id, transcript, provenance)
                return Path(transcript.name).name
        return None


def _refuse_bare_turns(transcript: Transcript, timeline: Timeline) -> None:
    """A timeline that was saved as subtitles has a cue for each turn, whose text is only a name.

    So its few texts keep recurring. One that is too short to show that has its cues where the turns are.
    """
    lines, texts = transcript.lines, {line.text for line in transcript.lines}
    if not lines or any(line.words or len(line.text.split()) > _WORDS_IN_A_NAME for line in lines):
        return
    edges = {time for turn in timeline.turns for time in (turn.start, turn.end)} - {0, timeline.seconds}
    at_turns = sum(line.start in edges or line.end in edges for line in lines)
    if 2 * len(texts) <= len(lines) or (2 * at_turns >= len(lines) and len(texts) <= _FEW_VOICES):
        raise CorpusError(f"{Path(transcript.name).name} holds who speaks when, and no words.", code="bare_turns")


def _left_out(path: Path, reason: str) -> Notice:
    step = "To use it, give it as this recording's transcript."
    return Notice(f"{path.name} is left out, since {reason}.", step, "transcript_left_out")
