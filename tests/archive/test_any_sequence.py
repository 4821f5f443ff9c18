"""Random sequences of all that users do, held against a simple model of what they decided and what they erased.

The model knows nothing of voices or labels. It speaks of parts, each of which is one person's turn in one episode,
and asks the archive who is shown there.
"""

import copy
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations, count, product
from pathlib import Path

from episodes import EPISODES, at_level, episode, subtitles, voiceprints, words_of
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from support import clip, sql

from voxfuse import Clip, Recognizer
from voxfuse.errors import EnrolmentError, NotEnrolledError, UsageError

SOUNDS = [episode(*turns) for turns in EPISODES.values()]
TIMES = (3, 16)  # within the first turn of each episode, and within the second
EPISODE, PICK = st.integers(0, len(SOUNDS) - 1), st.integers(0, 99)
PLACES = st.sampled_from(["a.wav", "b.wav", "c.wav", "upload"])


@dataclass
class Model:
    recordings: dict = field(default_factory=dict)
    """Each archived episode's id."""
    names: dict = field(default_factory=dict)
    """The name that a part was given."""
    same: set = field(default_factory=set)
    apart: set = field(default_factory=set)
    """Pairs of parts."""
    erased: set = field(default_factory=set)
    erased_names: set = field(default_factory=set)
    enrolled: dict = field(default_factory=dict)
    """The part that each enrolled recording was cut from, or None, by its id."""
    chosen: dict = field(default_factory=dict)
    """The words that an episode was given."""

    def forget(self, parts):
        self.names = {part: name for part, name in self.names.items() if part not in parts}
        self.same, self.apart = ({pair for pair in own if not pair & set(parts)} for own in (self.same, self.apart))

    def join(self, parts, name=None):
        pairs = set(map(frozenset, combinations(parts, 2)))
        self.same, self.apart = self.same | pairs, self.apart - pairs
        self.names |= dict.fromkeys(parts if name else (), name)


class Archiving(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.show, self.path = self.root / "show", self.root / "voices" / "gallery.db"
        self.show.mkdir()
        self.voices = Recognizer(self.path, segmenter="none", notify=lambda _: None)
        self.archive, self.model, self.backups, self.numbers = self.voices.archive, Model(), [], count(100)

    def teardown(self):
        self.voices.close()
        shutil.rmtree(self.root)

    def shown(self):
        """Who is shown at each part."""
        timelines = {number: self.archive.timeline(own) for number, own in self.model.recordings.items()}
        return {(number, time): own.voice_at(time) for number, own in timelines.items() for time in TIMES}

    def pick(self, choice):
        """A part that is not erased, who is shown there, and all their parts."""
        shown = {part: who for part, who in self.shown().items() if part not in self.model.erased}
        part = sorted(shown)[choice % len(shown)]
        return part, shown[part], [other for other in shown if shown[other] == shown[part]]

    def has_voices(self):
        return len(self.model.erased) < len(TIMES) * len(self.model.recordings)

    def new_name(self):
        return f"Secret-{next(self.numbers)}"

    def audio(self, number):
        with suppress(NotEnrolledError):
            return self.archive.audio(self.model.recordings[number])

    def enrolments(self):
        speakers = self.voices.speakers
        return {own.id: (info.name, own) for info in speakers.list() for own in speakers.recordings(info.name)}

    def assert_gone(self, traces):
        left = b"".join(file.read_bytes() for file in self.path.parent.rglob("*") if file.is_file())
        assert not [trace for trace in traces if trace in left]

    def erasing(self, parts, erase):
        """The dry run must be what then happens, and no byte may stay of these parts or of what came from them."""
        ids = [own for own, part in self.model.enrolled.items() if part in parts]
        audio = sql(self.path, f"SELECT samples FROM audio WHERE sample IN ({', '.join(map(str, ids))})")
        foreseen, before = erase(dry_run=True), voiceprints(self.path, "true")
        assert erase() == foreseen
        assert not set(ids) & set(self.enrolments())
        self.assert_gone([*(data[999:1023] for (data,) in audio), *set(before) - set(voiceprints(self.path, "true"))])
        self.model.forget(parts)
        self.model.erased_names |= set(foreseen.speakers)
        return foreseen

    @initialize(
        speakers=st.sampled_from([2, None]), spans=st.lists(PICK, min_size=1, max_size=3), named=PICK, detached=PICK
    )
    def fill(self, speakers, spans, named, detached):
        """Begin with something to lose."""
        for number, place in enumerate(["a.wav", "b.wav", "upload"]):
            self.add(number, place, 1, speakers)
        self.back_up()
        for choice in spans:
            self.enrol_a_span(choice)
        self.name(named, None)
        self.detach(detached)

    @rule(number=EPISODE, place=PLACES, gain=st.sampled_from([1, 0.7, 0.3]), speakers=st.sampled_from([2, 1, None]))
    def add(self, number, place, gain, speakers):
        """This also edits a file, copies it, and records over another."""
        audio = SOUNDS[number] if gain == 1 else at_level(SOUNDS[number], gain)
        if place != "upload":
            (self.show / place).write_bytes(audio)
        (done,) = self.archive.add(audio if place == "upload" else self.show / place, speakers=speakers)
        assert (done.status == "added") == (number not in self.model.recordings), done
        assert self.model.recordings.setdefault(number, done.recording) == done.recording

    @rule(counts=st.lists(st.sampled_from([1, 2, None, 3]), min_size=1, max_size=2))
    def listen_again(self, counts):
        for speakers, number in product(counts, self.model.recordings):
            if not (audio := self.audio(number)):
                continue
            shown = self.shown()
            if (speakers or 0) > 1 and shown[number, TIMES[0]] == shown[number, TIMES[1]]:
                self.model.forget([(number, time) for time in TIMES])  # the user takes back that they are one
            assert self.archive.add(audio, speakers=speakers, again=True)[0].status == "changed"

    @rule(number=EPISODE)
    def choose_a_transcript(self, number):
        if number in self.model.recordings and (audio := self.audio(number)):
            (file := self.root / "chosen.srt").write_text(subtitles(words := f"Words {next(self.numbers)}"))
            self.archive.add(audio, transcript=file)
            self.model.chosen[number] = words

    @rule(name=st.sampled_from(["en-3", "fr-5", "it-5"]))
    def enrol(self, name):
        with suppress(EnrolmentError):
            (done,) = self.voices.enroll(self.new_name(), clip(name))
            self.model.enrolled[done.recording] = None

    @precondition(has_voices)
    @rule(choice=PICK)
    def enrol_a_span(self, choice):
        (number, time), _, _ = self.pick(choice)
        if audio := self.audio(number):
            (done,) = self.voices.enroll(self.new_name(), Clip(audio.source, time - 2, time + 2), force=True)
            self.model.enrolled[done.recording] = number, time

    @precondition(has_voices)
    @rule(choice=PICK, other=st.none() | PICK)
    def name(self, choice, other):
        """With a new name, or with that of someone else in the archive."""
        (_, who, parts), before = self.pick(choice), self.enrolments()
        _, name, theirs = (None, "", []) if other is None else self.pick(other)
        if not name.startswith("Secret"):
            name, theirs = self.new_name(), []
        self.archive.name(who, name, force=True)
        self.model.join([*parts, *(part for part in theirs if self.model.names.get(part) == name)], name)
        self.model.apart -= {frozenset([part, other]) for part in parts for other in theirs}
        for own, (_, info) in self.enrolments().items():
            cut = [part for part in parts if info.session == f"archived recording {self.model.recordings[part[0]]}"]
            if own not in before and len(cut) == 1:
                self.model.enrolled[own] = cut[0]

    @precondition(has_voices)
    @rule(first=PICK, second=PICK, undo=st.booleans())
    def merge(self, first, second, undo):
        (_, one, ones), (_, other, others) = self.pick(first), self.pick(second)
        names = [who for who in (one, other) if who.startswith("Secret")]
        if one == other:
            return
        if len(names) == 2:
            self.voices.speakers.merge(one, other)
            self.model.names = {part: other if name == one else name for part, name in self.model.names.items()}
            self.model.apart -= {frozenset([own, theirs]) for own in ones for theirs in others}
            return
        kept = self.archive.merge(one, other).speaker
        self.model.join([*ones, *others], *names)
        if undo and not names:
            self.archive.unmerge(other if kept == one else one)
            self.model.forget([*ones, *others])
            assert self.shown()[ones[0]] != self.shown()[others[0]]

    @precondition(has_voices)
    @rule(choice=PICK)
    def detach(self, choice):
        part, who, parts = self.pick(choice)
        here = [own for own in parts if own[0] == part[0]]
        try:
            self.archive.detach(self.model.recordings[part[0]], who)
        except UsageError:
            assert here == parts and not who.startswith("Secret")
            return
        self.model.forget(parts if len(here) > 1 else here)  # for two in one recording, a merge is undone everywhere
        if len(here) == 1:
            assert self.shown()[part] != who
            self.model.apart |= {frozenset([part, other]) for other in parts if other != part}

    @precondition(has_voices)
    @rule(choice=PICK)
    def erase(self, choice):
        _, who, parts = self.pick(choice)
        self.erasing(parts, lambda **options: self.archive.erase(who, **options))
        self.model.erased |= set(parts)
        self.model.erased_names |= {who} if who.startswith("Secret") else set()

    @rule(choice=PICK)
    def remove_an_enrolled_recording(self, choice):
        if enrolments := list(self.enrolments().values()):
            name, info = enrolments[choice % len(enrolments)]
            self.voices.speakers.remove(name, recording=info.id)

    @rule(number=EPISODE)
    def remove(self, number):
        if recording := self.model.recordings.get(number):
            parts = [(number, time) for time in TIMES]
            self.erasing(parts, lambda **options: self.archive.remove(recording, **options))
            del self.model.recordings[number]
            self.model.chosen.pop(number, None)
            self.model.erased -= set(parts)

    @rule(format=st.sampled_from(["srt", "vtt", "json"]))
    def export_beside_the_recordings_and_add_them(self, format):
        self.archive.export(self.show, format=format, overwrite=True)
        for recording in self.archive.list():
            if recording.has_audio and not recording.uploaded:
                assert self.archive.add(recording.file)[0].status == "already_archived"

    @rule()
    def back_up(self):
        self.voices.gallery.backup(file := self.root / f"backup-{next(self.numbers)}.db")
        self.backups.append((file, copy.deepcopy(self.model)))

    @rule(choice=PICK, by_hand=st.booleans())
    def restore(self, choice, by_hand):
        file, model = self.backups[choice % len(self.backups)]
        if by_hand:
            shutil.copy(file, self.path)
        else:
            Path(kept := self.voices.gallery.restore(file).kept).unlink()
            shutil.rmtree(f"{kept}.uploads", ignore_errors=True)
        self.model = copy.deepcopy(model)

    @precondition(has_voices)
    @rule(
        action=st.sampled_from(["add", "name", "merge", "detach", "erase", "remove"]),
        choice=PICK,
        moment=st.integers(0, 12) | st.none(),
        then_restore=st.booleans(),
    )
    def kill(self, action, choice, moment, then_restore):
        """A kill leaves the files as they are at some statement. So they are copied at one, and put back afterwards."""
        before, at_the_kill, statements = copy.deepcopy(self.model), self.root / "killed", count()
        database = self.voices._session.gallery.database
        shown = self.shown(), self.enrolments()

        def trace(statement):
            is_commit = statement.startswith("DELETE FROM history")
            is_write = statement.lstrip().startswith(("INSERT", "UPDATE", "DELETE", "REPLACE", "VACUUM"))
            is_due = is_commit if moment is None else is_write and next(statements) == moment
            if is_due and not at_the_kill.exists():
                shutil.copytree(self.path.parent, at_the_kill)

        database.rows("PRAGMA cache_size = 1")  # so that half-done work reaches the file
        database._connection.set_trace_callback(trace)
        number = choice % len(SOUNDS)
        arguments = {
            "add": (number, "upload", 1, 2),
            "name": (choice, None),
            "merge": (choice, choice + 1, False),
            "remove": [number],
        }
        getattr(self, action)(*arguments.get(action, [choice]))
        self.voices.close()
        if not at_the_kill.exists():
            return
        shutil.rmtree(self.path.parent)
        at_the_kill.rename(self.path.parent)
        if then_restore:
            self.restore(choice, by_hand=True)
            return
        after, self.model = self.model, before
        is_undone = self.archive.count() == len(before.recordings) and (self.shown(), self.enrolments()) == shown
        self.model = before if is_undone else after
        self.archive.update()

    @invariant()
    def what_was_decided_holds(self):
        model, shown = self.model, self.shown()
        assert {own.id for own in self.archive.list()} == set(model.recordings.values())
        assert {part: shown[part] for part in model.names} == model.names
        assert all(len({shown[part] for part in pair}) == 1 for pair in model.same)
        assert all(len({shown[part] for part in pair}) == 2 for pair in model.apart)
        assert {n: words_of(self.archive, own) for n, own in model.recordings.items()} == {
            n: model.chosen.get(n, "") for n in model.recordings
        }

    @invariant()
    def nothing_erased_can_be_found(self):
        model, shown = self.model, self.shown()
        assert {part for part, who in shown.items() if who.startswith("unknown-")} == model.erased
        found = [turn for voice in self.archive.voices() for turn in self.archive.find(voice.speaker)]
        for number, time in model.erased:
            assert not [
                turn for turn in found if turn.recording == model.recordings[number] and turn.start < time < turn.end
            ]
        self.assert_gone(name.encode() for name in model.erased_names)
        uploads = [own for own in self.archive.list() if own.uploaded]
        assert len(list(self.path.parent.glob("*.uploads/*"))) == len(uploads) == sum(own.has_audio for own in uploads)
        assert self.voices.gallery.check() == []


Archiving.TestCase.settings = settings(max_examples=25, stateful_step_count=25)
TestArchiving = Archiving.TestCase
