"""Results in words and tables."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from voxfuse.cli.output import complain, notice, percent, say, say_json, show_table

if TYPE_CHECKING:
    from voxfuse.frontend import Quality
    from voxfuse.workflows.results import Enrolment, Explanation, Result


def show_enrolments(enrolments: Iterable["Enrolment"], as_json: bool) -> bool:
    """Print each as it is stored. Returns whether any failed."""
    failed = False
    for item in enrolments:
        if as_json:
            say_json(item.to_json())
        elif item.status == "added":
            total = f"{item.total_speech_seconds:.1f} s in all"
            say(f"{item.speaker}: added {item.file}, {item.speech_seconds:.1f} s of speech ({total})")
        elif item.status == "already_enrolled":
            say(f"{item.speaker}: {item.file} is enrolled already")
        if item.error:
            complain(item.error)
        for text in item.notices:
            notice(text)
        failed |= item.status == "error"
    return failed


def show_results(results: Iterable["Result"], as_json: bool) -> bool:
    """Returns whether any is an error."""
    failed = False
    sides: list[tuple[str, Result]] = []
    try:
        for result in results:
            failed |= result.decision == "error"
            sides += _shown_at_once(result, as_json)
    finally:  # an interrupted batch still shows what it has
        if not all(side.decision == "error" for _, side in sides):
            show_table(["File", "Answer", "Speech", "Candidates (LLR, probability)"], [_row(*side) for side in sides])
        for name, side in sides:
            if side.explanation:
                show_explanation(name, side.explanation, side.quality)
    return failed


def _shown_at_once(result: "Result", as_json: bool) -> list[tuple[str, "Result"]]:
    """Print what need not wait for the table. Returns the sides that the table is to show, with their names."""
    if as_json:
        say_json(result.to_json())
    if result.error:
        complain(result.error)
    sides = [(f"{side.file}, channel {side.channel}", side) for side in result.channels] or [(result.file, result)]
    for name, side in sides:
        for text in side.notices:
            notice(text, about=name)
    return [] if as_json else sides


def answer_of(result: "Result") -> str:
    """The name, or else the decision in words."""
    return result.speaker or result.decision.replace("_", " ")


def _row(name: str, result: "Result") -> list[str]:
    candidates = ", ".join(f"{c.speaker} ({c.llr:+.1f}, {percent(c.probability)})" for c in result.candidates)
    return [name, answer_of(result), f"{result.speech_seconds:.1f} s", candidates]


def show_explanation(name: str, why: "Explanation", quality: "Quality | None") -> None:
    """Print how an LLR adds up, and the quality of both sides."""
    rows = [
        [
            e.expert,
            e.stream,
            *(
                ["abstains", "", ""]
                if e.score is None
                else [f"{e.score:+.2f}", f"{e.weight:.2f}", f"{e.score * e.weight:+.2f}"]
            ),
        ]
        for e in why.evidence
    ]
    total = why.offset + why.shift + sum((e.score or 0) * e.weight for e in why.evidence)
    rows += [
        ["offset for quality", "", "", "", f"{why.offset:+.2f}"],
        ["likeness of the gallery", "", "", "", f"{why.shift:+.2f}"],
        ["LLR", "", "", "", f"{total:+.2f}"],
    ]
    say()
    show_table(["Expert", "Stream", "Score", "Weight", "Adds"], rows, title=f"{name} against {why.speaker}")
    say(f"A match needs an LLR of {why.threshold:.2f}.")
    if quality:
        say(
            f"Recording: {quality.speech_seconds:.1f} s of speech, SNR {quality.snr_db:.0f} dB, "
            f"bandwidth {quality.bandwidth_hz:.0f} Hz, {quality.clipping:.1%} clipped."
        )
    band = "bandwidth of 7 kHz or more" if why.enrolled["wideband"] else "bandwidth under 7 kHz"
    say(f"Enrolled: {why.enrolled['speech_seconds']:.1f} s of speech, SNR {why.enrolled['snr_db']:.0f} dB, {band}.")
    if why.bands:
        bars = [
            [f"{b.low_hz:.0f}–{b.high_hz:.0f} Hz", f"{b.reliability:.2f}", "#" * round(20 * b.reliability)]
            for b in why.bands
        ]
        say()
        show_table(["Band", "Trust", ""], bars)
