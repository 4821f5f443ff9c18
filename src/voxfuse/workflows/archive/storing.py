"""Put the voices of an analysis into the archive."""

from collections.abc import Sequence

from voxfuse.diarization import FoundVoice
from voxfuse.gallery import Gallery
from voxfuse.workflows.archive.analysis import Analysis
from voxfuse.workflows.archive.linking import Link
from voxfuse.workflows.matcher import Matcher


def store_voices(matcher: Matcher, recording: int, analysis: Analysis, links: Sequence[Link]) -> list[str]:
    """Within a transaction, store a recording's voices in place of any that it had. Returns the analysis's notices."""
    gallery, notices = matcher.gallery, analysis.found.notices if analysis.found else []
    before, observed = gallery.samples.in_recordings([recording]), {}
    heard = {person.root for person in gallery.people.get(link.person for link in links).values()}
    for voice, old, (linked, maybe) in zip(analysis.voices, analysis.continued, links, strict=True):
        person = linked if old else _former(gallery, recording, voice, heard) or linked or gallery.people.create().id
        sample = gallery.samples.add_turns(recording, person, voice, old.decided if old else [])
        observed[sample] = [voice.observation] if voice.observation else []
        for other, llr in maybe:
            gallery.pairs.suggest(person or 0, other, llr)
    continued = {old.person for old in analysis.continued if old}
    gallery.former_labels.note(sample.id for sample in before if sample.person not in continued)
    gallery.samples.delete(before)
    gallery.recordings.describe(recording, round(analysis.sound.seconds, 2), notices)
    roots = {sample.root for sample in [*before, *gallery.samples.get(observed)] if sample.root}
    gallery.people.touch(roots, ["archived"])
    matcher.maker("archived").note_new(observed, roots)
    if transcript := gallery.transcripts.get(recording):
        gallery.transcripts.share_out(recording, transcript)
    return [*notices]


def _former(gallery: Gallery, recording: int, voice: FoundVoice, heard: set[int]) -> int | None:
    """Whose these turns were in an earlier analysis, unless that root is ``heard`` already. It is from then on."""
    if (label := gallery.former_labels.of(recording, voice)) is None:
        return None
    person = gallery.people.labelled(label) or gallery.people.create(label=label)
    if person.root in heard:
        return None
    heard.add(person.root)
    return person.id
