"""Give an archived recording its transcript: the one that a user chose, or else the one that lies beside it."""

import hashlib
import json
from collections.abc import Iterator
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


def take_transcript(
    gallery: Gallery, recording: StoredRecording, given: Transcript | None, file: Path | None, neighbours: Neighbours
) -> tuple[str | None, list[str]]:
    """Within a transaction, keep the transcript that is ``given``, or the best that lies beside a recording's file.

    Returns
    -------
    name : str or None
        Of the transcript that was taken, or None if nothing has changed.
    notices : list of str
        Also of those that were left out.
    """
    notices: list[str] = []
    kept = gallery.transcripts.provenance(recording.id)
    is_a_copy = file != recording.location.path
    paths = neighbours.of(file) if file and not (is_a_copy and kept) else []
    beside, unmet = _its_own(gallery, recording, paths, notices)
    candidates: list[tuple[Path | Transcript, Provenance]] = []
    if given:
        place = next((as_stored(path.name) for path in paths if path == settled(Path(given.name))), None)
        candidates = [
            (given, Provenance(hashlib.sha256(json.dumps(given.to_json()).encode()).hexdigest(), True, place))
        ]
    elif kept and kept.is_chosen:
        edited = [path for path in unmet if as_stored(path.name) == kept.file]
        candidates = [(path, kept._replace(hash=beside[path])) for path in edited]
        notices += [_left_out(path, "you chose another transcript") for path in unmet if path not in edited]
    elif file:
        candidates = [(path, Provenance(beside[path])) for path in beside]
    for candidate, provenance in _until_languages_differ(candidates, file, kept, notices):
        if provenance == kept:
            break
        try:
            transcript, timeline = read_transcript(candidate), timeline_of(gallery, recording)
            if not provenance.is_chosen and isinstance(candidate, Path) and reads_as_an_export(candidate, timeline):
                notices += [_left_out(candidate, "voxfuse wrote it")] * (candidate in unmet)
                continue
            if not provenance.is_chosen:
                _refuse_bare_turns(transcript, timeline)
            notices += [*transcript.notices, *check_fit(transcript, timeline)]
        except CorpusError as error:
            notices.append(Notice(f"{error.cause} It is left out.", error.next_step, error.code))
        else:
            gallery.transcripts.put(recording.id, transcript, provenance)
            return Path(transcript.name).name, notices
    return None, notices


def _its_own(
    gallery: Gallery, recording: StoredRecording, paths: list[Path], notices: list[str]
) -> tuple[dict[Path, str], list[Path]]:
    """The hashes of the files that are neither exports nor another recording's, and which of them are new."""
    own, unmet, exports = {}, [], exported_in(paths[0].parent) if paths else set()
    for path in paths:
        if (digest := hash_of_file(path)) in exports:
            continue
        met = gallery.transcripts.met_beside(digest)
        is_own = met.get(recording.id, not any(met.values()))
        if digest:
            gallery.transcripts.note_met(recording.id, digest, is_own)
        if is_own:
            own[path] = digest
            unmet += [path] * (recording.id not in met)
        else:
            notices.append(_left_out(path, "it lay beside another recording before"))
    return own, unmet


def _until_languages_differ(
    candidates: list[tuple[Path | Transcript, Provenance]],
    file: Path | None,
    kept: Provenance | None,
    notices: list[str],
) -> Iterator[tuple[Path | Transcript, Provenance]]:
    """The candidates in order, until all that are left name their languages and those differ."""
    paths = [path for path, _ in candidates if isinstance(path, Path)]
    tagged = {path: language for path in paths if file and (language := language_of(path, file))}
    for candidate, provenance in candidates:
        if isinstance(candidate, Path) and candidate in tagged and len(set(tagged.values())) > 1:
            if all(own != kept for _, own in candidates):
                names = ", ".join(path.name for path in tagged)
                cause = f"Transcripts in several languages lie beside it, so none is taken: {names}."
                step = "Give the one in the spoken language as this recording's transcript."
                notices.append(Notice(cause, step, "several_transcripts"))
            return
        yield candidate, provenance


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
