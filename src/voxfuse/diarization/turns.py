"""A timeline, and the formats in which it is written."""

import html
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from voxfuse.corpus import Turn
from voxfuse.diarization.spans import total_seconds, union
from voxfuse.errors import UsageError
from voxfuse.files import written_whole


@dataclass(frozen=True)
class Voice:
    """One speaker of a timeline.

    Attributes
    ----------
    speaker : str
        An enrolled name, or ``unknown-N`` for a stranger. Strangers count from 1 in order of appearance.
    known : bool
        Whether that is an enrolled name.
    talk_seconds : float
        The time that their turns cover.
    llr : float or None
        The evidence for the name, as a natural log-likelihood ratio.
    """

    speaker: str
    known: bool
    talk_seconds: float
    llr: float | None = None


@dataclass(frozen=True)
class Timeline:
    """Who spoke when.

    Attributes
    ----------
    file : str
    seconds : float
        Where the recording ends.
    speakers : list of Voice
        In the order in which they first speak.
    turns : list of Turn
        In the order of their starts. Where people talk at once, their turns overlap.
    notices : list of str

    Examples
    --------
    >>> timeline = voices.timeline("meeting.wav")
    >>> [(turn.start, turn.speaker) for turn in timeline.turns]
    [(0.31, 'ada'), (4.9, 'unknown-1')]
    """

    file: str
    seconds: float
    speakers: list[Voice]
    turns: list[Turn]
    notices: list[str]

    @classmethod
    def of(
        cls, file: str, seconds: float, turns: Iterable[Turn], known: Mapping[str, float | None], notices: Sequence[str]
    ) -> Self:
        """Join each speaker's turns where they touch, and add up the talk. ``known`` has the enrolled names' LLRs."""
        spans, talk = defaultdict(list), defaultdict(list)
        for turn in turns:
            spans[turn.speaker, turn.channel].append((turn.start, turn.end))
        joined = [Turn(*span, speaker, channel) for (speaker, channel), own in spans.items() for span in union(own)]
        joined.sort(key=lambda turn: (turn.start, turn.channel, turn.end))
        for turn in joined:
            talk[turn.speaker].append((turn.start, turn.end))
        speakers = [
            Voice(speaker, speaker in known, round(total_seconds(union(own)), 2), known.get(speaker))
            for speaker, own in talk.items()
        ]
        return cls(file, seconds, speakers, joined, list(notices))

    def require(self, voice: str) -> None:
        """Raise a ``UsageError`` unless one of the speakers has this label."""
        if voice not in (labels := [own.speaker for own in self.speakers]):
            step = f"Choose one of: {', '.join(labels)}." if labels else "Give a recording that holds speech."
            raise UsageError(f"The timeline has no voice called {voice!r}.", step)

    def named(self, voice: str, name: str) -> Self:
        """This timeline with one ``voice``, such as "unknown-1", under the enrolled ``name``."""
        turns = [replace(turn, speaker=name) if turn.speaker == voice else turn for turn in self.turns]
        known = {name: None} | {own.speaker: own.llr for own in self.speakers if own.known}
        return self.of(self.file, self.seconds, turns, known, self.notices)

    def to_json(self) -> dict[str, Any]:
        """The attributes, as ``json.dumps`` takes them."""
        return asdict(self)

    def voice_at(self, time: float) -> str:
        """Whose turn it is at a time in seconds. Where several speak, the one whose turn is centred nearest to it."""
        if not (turns := [turn for turn in self.turns if turn.start <= time <= turn.end]):
            raise UsageError(f"Nobody speaks at {time:g} s.", "Give a time within a turn.")
        return min(turns, key=lambda turn: abs((turn.start + turn.end) / 2 - time)).speaker

    def to_rttm(self) -> str:
        """The text of an RTTM file. Its fields end at white space, so that becomes ``_`` in names."""
        file = as_field(Path(self.file).stem)
        labels: dict[str, str] = {}
        for voice in self.speakers:
            label = as_field(voice.speaker)
            while label in labels.values():
                label += "_"
            labels[voice.speaker] = label
        return "".join(
            f"SPEAKER {file} {t.channel} {t.start:.3f} {t.end - t.start:.3f} <NA> <NA> {labels[t.speaker]} <NA> <NA>\n"
            for t in self.turns
        )

    def to_vtt(self) -> str:
        """The text of a WebVTT file, with a cue of the speaker's name for each turn."""
        cues = ["WEBVTT\n"]
        for turn in self.turns:
            name = html.escape(_printable(turn.speaker), quote=False)
            cues.append(f"{clock_time(turn.start)} --> {clock_time(turn.end)}\n<v {name}>{name}\n")
        return "\n".join(cues)

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw a row of bars for each speaker. The file's extension chooses the format."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(10, 1.2 + 0.45 * max(1, len(self.speakers))), layout="constrained")
        axes = figure.subplots()
        for row, voice in enumerate(self.speakers):
            spans = [(t.start, t.end - t.start) for t in self.turns if t.speaker == voice.speaker]
            axes.broken_barh(spans, (row - 0.35, 0.7), color=f"C{row % 7}" if voice.known else "#999")
        labels = [f"{_printable(voice.speaker)[:40]} ({voice.talk_seconds:.0f} s)" for voice in self.speakers]
        axes.set_yticks(range(len(labels)), labels, parse_math=False)
        axes.set(xlim=(0, max(self.seconds, 1)), xlabel="Seconds")
        axes.set_title(_printable(Path(self.file).name), parse_math=False)
        axes.invert_yaxis()
        with written_whole(Path(path)) as draft:
            figure.savefig(draft, dpi=110, format=draft.suffix[1:] or "png")


def clock_time(seconds: float) -> str:
    """A time as HH:MM:SS.mmm."""
    minutes, thousandths = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{thousandths / 1000:06.3f}"


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def as_field(text: str) -> str:
    """Text as one field of RTTM, with ``_`` for white space."""
    return "_".join(_printable(text).split()) or "_"
