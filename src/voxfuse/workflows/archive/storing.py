"""Put the voices of an analysis into the archive."""

from collections.abc import Sequence

from voxfuse.workflows.archive.analysis import Analysis
from voxfuse.workflows.archive.linking import Link
from voxfuse.workflows.matcher import Matcher


def store_voices(matcher: Matcher, recording: int, analysis: Analysis, links: Sequence[Link]) -> list[str]:
    """Within a transaction, store a recording's voices in place of any that it had. Returns the analysis's notices."""
    gallery, notices = matcher.gallery, analysis.found.notices if analysis.found else []
    before, observed = gallery.samples.in_recordings([recording]), {}
    for voice, old, (linked, maybe) in zip(analysis.voices, analysis.continued, links, strict=True):
        person = linked if linked or old else gallery.people.create().id
        sample = gallery.samples.add_turns(recording, person, voice, old.decided if old else [])
        observed[sample] = [voice.observation] if voice.observation else []
        for other, llr in maybe:
            gallery.pairs.suggest(person or 0, other, llr)
    gallery.samples.delete(before)
    gallery.recordings.describe(recording, round(analysis.sound.seconds, 2), notices)
    roots = {sample.root for sample in [*before, *gallery.samples.get(observed)] if sample.root}
    gallery.people.touch(roots, ["archived"])
    matcher.maker("archived").note_new(observed, roots)
    if transcript := gallery.transcripts.get(recording):
        gallery.transcripts.share_out(recording, transcript)
    return [*notices]
