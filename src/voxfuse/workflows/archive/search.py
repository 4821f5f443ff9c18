"""Find the archive's voices by an example."""

from voxfuse.audio import AudioInput
from voxfuse.errors import AudioError
from voxfuse.pipeline import decide
from voxfuse.workflows.archive.linking import passing
from voxfuse.workflows.archive.upkeep import catch_up
from voxfuse.workflows.matcher import Matcher
from voxfuse.workflows.probe import probes_of


def voices_like(matcher: Matcher, audio: AudioInput, rate: float) -> list[int]:
    """The best voice that a recording passes for, its namesakes, and those that it passes for and that may be it."""
    gallery, (probe,) = matcher.gallery, probes_of(matcher.system, audio, one=True)
    if probe.observation is None:
        step = "Give some seconds of the person's talk."
        raise AudioError(f"{probe.undecided.file} holds no speech.", step, code="no_speech")
    for notice in probe.undecided.notices:
        matcher.runner.notify(notice)
    if not gallery.exists():
        return []
    catch_up(matcher)
    references = matcher.archived.for_probe(probe.observation)
    passed = passing(decide(matcher.system, probe.observation, references, rate)) if references else {}
    shown = gallery.people.shown(passed)
    if not (ranked := [root for root in passed if root in shown]):
        return []
    best, *others = ranked

    def may_be_it(other: int) -> bool:
        are_two = gallery.pairs.are_apart(best, [other]) or gallery.samples.share_a_recording([best], [other])
        return not shown[other].name and not are_two

    return [*gallery.people.bearers(shown[best].id), *filter(may_be_it, others)]
