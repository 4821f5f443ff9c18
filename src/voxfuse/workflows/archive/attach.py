"""Give an archived recording its transcript: the one that a user chose, or else the one that lies beside it."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

from voxfuse.errors import CorpusError, Notice
from voxfuse.gallery import Gallery, StoredRecording
from voxfuse.gallery.transcripts import Provenance
from voxfuse.transcripts import Neighbours, Transcript, check_fit, read_transcript
from voxfuse.transcripts.reading import language_of
from voxfuse.workflows.archive.export import exported_in, hash_of_file
from voxfuse.workflows.archive.listing import timeline_of

_TO_CHOOSE = "To use it, give it as this recording's transcript."
_WORDS_IN_A_NAME = 6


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
    beside = _beside(gallery, recording, neighbours.of(file), notices) if file and not (is_a_copy and kept) else {}
    unmet = [path for path, digest in beside.items() if recording.id not in gallery.transcripts.met_beside(digest)]
    gallery.transcripts.note_met(recording.id, filter(None, beside.values()))
    candidates: Iterator[tuple[Path | Transcript, Provenance]] = iter(())
    if given:
        candidates = iter([(given, Provenance(hashlib.sha256(json.dumps(given.to_json()).encode()).hexdigest(), True))])
    elif kept and kept.is_chosen:
        cause = "{} is left out, since you chose the transcript that the recording has."
        notices += [Notice(cause.format(path.name), _TO_CHOOSE, "transcript_left_out") for path in unmet]
    elif file:
        candidates = _in_one_language(file, beside, kept, notices)
    for candidate, provenance in candidates:
        if provenance == kept:
            break
        try:
            transcript = read_transcript(candidate)
            _refuse_bare_turns(gallery, recording, transcript)
            notices += [*transcript.notices, *check_fit(transcript, timeline_of(gallery, recording))]
        except CorpusError as error:
            notices.append(Notice(f"{error.cause} It is left out.", error.next_step, error.code))
        else:
            gallery.transcripts.put(recording.id, transcript, provenance)
            return Path(transcript.name).name, notices
    return None, notices


def _beside(gallery: Gallery, recording: StoredRecording, paths: list[Path], notices: list[str]) -> dict[Path, str]:
    """The hashes of these files, but for exports and for those that were seen beside another recording."""
    found, exports = {}, exported_in(paths[0].parent) if paths else set()
    for path in paths:
        met = gallery.transcripts.met_beside(digest := hash_of_file(path))
        if met and recording.id not in met:
            cause = f"{path.name} is left out, since it lay beside another recording, number {met[0]}."
            notices.append(Notice(cause, _TO_CHOOSE, "transcript_left_out"))
        elif digest not in exports:
            found[path] = digest
    return found


def _in_one_language(
    file: Path, beside: dict[Path, str], kept: Provenance | None, notices: list[str]
) -> Iterator[tuple[Path, Provenance]]:
    """The files in order, until all that are left name their languages and those differ."""
    tagged = {path: language for path in beside if (language := language_of(path, file))}
    for path, digest in beside.items():
        if path in tagged and len(set(tagged.values())) > 1:
            if not kept or kept.hash not in beside.values():
                names = ", ".join(own.name for own in tagged)
                cause = f"Transcripts in several languages lie beside it, so none is taken: {names}."
                step = "Give the one in the spoken language as this recording's transcript."
                notices.append(Notice(cause, step, "several_transcripts"))
            return
        yield path, Provenance(digest, False)


def _refuse_bare_turns(gallery: Gallery, recording: StoredRecording, transcript: Transcript) -> None:
    """A timeline that was saved as subtitles has a cue for each turn, whose text is only a name."""
    samples, lines = gallery.samples.in_recordings([recording.id]), transcript.lines
    starts, texts = {round(span.start, 2) for sample in samples for span in sample.spans}, {line.text for line in lines}
    are_names = len(texts) <= len(samples) and all(len(text.split()) <= _WORDS_IN_A_NAME for text in texts)
    if lines and are_names and all(round(line.start, 2) in starts and not line.words for line in lines):
        raise CorpusError(
            f"{Path(transcript.name).name} holds this recording's turns, and no words.", code="bare_turns"
        )
