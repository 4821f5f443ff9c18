"""Compare two recordings with no gallery."""

from dataclasses import replace

from voxfuse.audio import AudioInput, Recording
from voxfuse.audio.source import as_clip
from voxfuse.errors import Notice
from voxfuse.frontend import one_side
from voxfuse.pipeline import References, System, decide
from voxfuse.workflows.probe import probe_of, result_of
from voxfuse.workflows.results import Comparison


def compare(system: System, first: AudioInput, second: AudioInput, rate: float, explain: bool) -> Comparison:
    """The better recording is enrolled and the other is the probe, so their order does not matter."""
    recordings = _opened(first), _opened(second)
    sides = [one_side(recording) for recording in recordings]
    probes = [probe_of(system, *pair) for pair in zip(recordings, sides, strict=True)]
    qualities = [side.utterance.quality for side in sides]
    files, seconds = (
        (recordings[0].name, recordings[1].name),
        (qualities[0].speech_seconds, qualities[1].speech_seconds),
    )
    notices = [_about(probe.undecided.file, text) for probe in probes for text in probe.undecided.notices]
    worse, better = sorted((0, 1), key=lambda n: (qualities[n].wideband, seconds[n], qualities[n].snr_db))
    probe, reference = probes[worse].observation, probes[better].observation
    if probe is None or reference is None:
        return Comparison(files, "no_speech", None, None, seconds, notices)
    template = system.enrol([system.observe_for_enrolment(sides[better].utterance, observed=reference)])
    decision = decide(system, probe, References({files[better]: template}), rate)
    result = result_of(system, probes[worse], decision, explain=explain)
    (best,) = result.candidates
    return Comparison(files, result.decision, best.llr, best.probability, seconds, notices, result.explanation)


def _opened(audio: AudioInput) -> Recording:
    """One choice of channel serves both recordings, so it does not apply to a mono one."""
    recording, channel = Recording(replace(as_clip(audio), channel=None)), as_clip(audio).channel
    if channel and recording.channels > 1:
        recording.choose(channel)
    return recording


def _about(file: str, text: str) -> str:
    return Notice(f"{file}: {text.cause}", text.next_step, text.code) if isinstance(text, Notice) else f"{file}: {text}"
