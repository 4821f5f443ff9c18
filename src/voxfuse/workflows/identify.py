"""Say who is speaking, or check a claim. Each asks for the ``current`` matcher, as the gallery may change meanwhile."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from voxfuse.audio import AudioInput
from voxfuse.audio.source import name_of
from voxfuse.corpus import Entry
from voxfuse.errors import AudioError, NotEnrolledError, UsageError, VoxfuseError
from voxfuse.gallery import failures
from voxfuse.pipeline import System, decide
from voxfuse.workflows.matcher import Matcher
from voxfuse.workflows.probe import Probe, of_all_sides, probes_of, result_of
from voxfuse.workflows.results import Result


@dataclass(frozen=True)
class Question:
    """What a caller wants to know: at which false accept rate, of how many candidates, and whether to explain."""

    rate: float
    top: int = 1
    explain: bool = False

    def __post_init__(self) -> None:
        if self.top < 1:
            raise UsageError("The number of candidates to list must be 1 or more.")


def identify(current: Callable[[], Matcher], audio: AudioInput, phrase: str | None, question: Question) -> Result:
    """The result of one recording."""
    matcher = current()
    matcher.require(phrase)
    probes = probes_of(matcher.system, audio, phrase=bool(phrase))
    return _identified(_still(current, matcher.system), probes, phrase, question)


def identify_each(
    current: Callable[[], Matcher], entries: Sequence[Entry], phrase: str | None, question: Question
) -> Iterator[Result]:
    """The result of each entry in order, with errors as results. Most have this ``phrase``."""
    matcher = current()
    matcher.require(phrase)
    observed = matcher.runner.map("Identifying", partial(_probes_or_error, matcher.system), entries)
    for entry, probes in zip(entries, observed, strict=True):
        try:
            if isinstance(probes, VoxfuseError):
                raise probes
            if entry.phrase != phrase:
                current().require(entry.phrase)
            result = _identified(_still(current, matcher.system), probes, entry.phrase, question)
        except (AudioError, UsageError, NotEnrolledError) as error:
            result = Result(name_of(entry.audio), "error", error=error)
        yield result


def verify(
    current: Callable[[], Matcher], name: str, audio: AudioInput, phrase: str | None, question: Question
) -> Result:
    """The result of a claim that a recording is of ``name``."""
    matcher = current()
    matcher.claimed(name, phrase)  # fail before listening, and ask again after: they may be gone
    (probe,) = probes_of(matcher.system, audio, phrase=bool(phrase), one=True)
    matcher = _still(current, matcher.system)
    references = matcher.claimed(name, phrase)
    decision = decide(matcher.system, probe.observation, references, question.rate) if probe.observation else None
    return result_of(matcher.system, probe, decision, explain=question.explain)


def _still(current: Callable[[], Matcher], observed_by: System) -> Matcher:
    """The current matcher, which must take what a system observed a moment ago."""
    if (matcher := current()).system.fingerprint != observed_by.fingerprint:
        raise failures.changed_meanwhile("The gallery's experts were switched")
    return matcher


def _identified(matcher: Matcher, probes: Iterable[Probe], phrase: str | None, question: Question) -> Result:
    results = []
    for probe in probes:
        decision = matcher.identify(probe.observation, question.rate, phrase) if probe.observation else None
        results.append(result_of(matcher.system, probe, decision, top=question.top, explain=question.explain))
    return of_all_sides(results)


def _probes_or_error(system: System, entry: Entry) -> list[Probe] | VoxfuseError:
    try:
        return probes_of(system, entry.audio, phrase=bool(entry.phrase))
    except VoxfuseError as error:
        return error
