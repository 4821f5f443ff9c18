"""Observe the sides of a recording, and put a decision on one into a result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from voxfuse.audio import AudioInput, Recording
from voxfuse.diarization import observe_checked
from voxfuse.errors import Notice
from voxfuse.frontend import Side, hear, one_side
from voxfuse.pipeline import Decision, Observation, System
from voxfuse.workflows.results import Candidate, Evidence, Explanation, Result

SEVERAL_VOICES = Notice("It holds several voices.", "A timeline shows who speaks when.", "see_timeline")
OTHER_WORDS = "The words are not the enrolled pass-phrase."


@dataclass(frozen=True, eq=False)
class Probe:
    """One side of a recording: its observation if it has speech, and its result as far as that is known."""

    observation: Observation | None
    undecided: Result


def probes_of(system: System, audio: AudioInput, *, phrase: bool = False, one: bool = False) -> list[Probe]:
    """A probe for each side of a recording. With ``one``, two sides are an error."""
    recording = Recording(audio)
    sides = [one_side(recording)] if one else hear(recording)
    return [probe_of(system, recording, side, phrase=phrase) for side in sides]


def probe_of(system: System, recording: Recording, side: Side, *, phrase: bool = False) -> Probe:
    """The probe of one side."""
    utterance, notices = side.utterance, [*recording.notices]
    observation, several = observe_checked(system, utterance, phrase=phrase) if utterance.has_speech else (None, False)
    if several:
        notices.append(SEVERAL_VOICES)
    result = Result(
        recording.name,
        "unknown" if observation else "no_speech",
        speech_seconds=utterance.quality.speech_seconds,
        quality=utterance.quality,
        channel=side.channel,
        notices=notices,
        several_voices=several,
    )
    return Probe(observation, result)


def result_of(
    system: System, probe: Probe, decision: Decision[Any] | None, *, top: int = 1, explain: bool = False
) -> Result:
    """A probe's result, with the ``top`` candidates of its decision. Their keys as text are their names."""
    if decision is None or probe.observation is None:
        return probe.undecided
    ranked = zip(decision.names[:top], decision.llr, decision.probabilities.round(6).tolist(), strict=False)
    notices = [*probe.undecided.notices]
    if not decision.right_phrase[0] and decision.llr[0] > 0:
        notices.append(OTHER_WORDS)
    return replace(
        probe.undecided,
        decision="match" if decision.speaker else "unknown",
        speaker=str(decision.speaker) if decision.speaker else None,
        candidates=[Candidate(str(name), _short(llr), probability) for name, llr, probability in ranked],
        notices=notices,
        explanation=_explanation(system, probe.observation, decision) if explain else None,
    )


def of_all_sides(results: Sequence[Result]) -> Result:
    """One result for a recording: that of the side with most speech, holding the others."""
    if len(results) == 1:
        return results[0]
    return replace(max(results, key=lambda result: result.speech_seconds), channels=list(results))


def _explanation(system: System, observation: Observation, decision: Decision[Any]) -> Explanation:
    (scores, weights, shift), name = decision.parts(), decision.names[0]
    evidence = [
        Evidence(expert, stream, None, 0)
        if np.isnan(score)
        else Evidence(expert, stream, _short(score), _short(weight))
        for (expert, stream), score, weight in zip(system.trained.streams(decision.panel), scores, weights, strict=True)
    ]
    offset = decision.llr[0] - shift - sum((item.score or 0) * item.weight for item in evidence)
    bands = [band for own in decision.panel for band in system.experts[own].explain(observation.by_expert[own])]
    enrolled = {key: _short(value) for key, value in decision.references.candidates[name].quality._asdict().items()}
    return Explanation(
        str(name), evidence, _short(offset), _short(shift), _short(decision.threshold[0]), enrolled, bands
    )


def _short(value: float) -> float:
    return round(float(value), 3)
