"""Add files to the archive: listen to each sound once, and store it in a transaction of its own."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from voxfuse.audio import AudioInput
from voxfuse.audio.source import name_of
from voxfuse.diarization import Segmenter
from voxfuse.errors import AudioError, Notice, UsageError, VoxfuseError
from voxfuse.gallery import Gallery, StoredRecording, failures
from voxfuse.gallery.sources import Source
from voxfuse.identity.carry import have_the_same_turns
from voxfuse.parallel import tracked, usable_cores
from voxfuse.transcripts import Neighbours, Transcript
from voxfuse.workflows.archive.analysis import Analyser, Analysis, Request, earlier_voices, people_in
from voxfuse.workflows.archive.attach import TranscriptChoice
from voxfuse.workflows.archive.files import File, add_recording, clips_of, file_of, meet_again
from voxfuse.workflows.archive.linking import Link, link
from voxfuse.workflows.archive.listing import timeline_of
from voxfuse.workflows.archive.results import Addition
from voxfuse.workflows.archive.sides import follow_sides
from voxfuse.workflows.archive.storing import store_voices
from voxfuse.workflows.archive.upkeep import catch_up, learn_envelopes
from voxfuse.workflows.matcher import Matcher
from voxfuse.workflows.runner import Runner

_NOT_AGAIN = Notice("It is archived already, so the number of speakers is not used.", "Listen again.", "not_again")


@dataclass(frozen=True)
class Options:
    """Those of ``Archive.add``."""

    rate: float
    transcript: Transcript | None = None
    speakers: int | None = None
    again: bool = False


@dataclass(frozen=True, eq=False)
class Pending:
    """A file that waits for an analysis, and what has become of it so far if it is an archived recording."""

    file: File
    request: Request
    so_far: Addition | None = None


class Ingest:
    """One call of ``Archive.add``.

    Parameters
    ----------
    gallery : Gallery
    options : Options
    runner : Runner
    load : callable
        Gives the matcher and the segmenter. It is called only if a file must be listened to.
    update_guesses : callable
        Called after each file is stored.
    """

    def __init__(
        self,
        gallery: Gallery,
        options: Options,
        runner: Runner,
        load: Callable[[], tuple[Matcher, Segmenter]],
        update_guesses: Callable[[], None],
    ) -> None:
        self._gallery, self._options, self._runner = gallery, options, runner
        self._load, self._update_guesses, self._neighbours = load, update_guesses, Neighbours()
        self._last_removal = gallery.recordings.last_removal() if gallery.exists() else 0
        self._met: set[int] = set()

    def add(self, recordings: AudioInput | Iterable[AudioInput]) -> Iterator[Addition]:
        """Yield a result for each file: first for those that need no listening, then for the rest."""
        clips, refused = clips_of(recordings, self._neighbours)
        if self._options.transcript and len(clips) > 1:
            raise UsageError("A transcript belongs to one recording.", "Put each one beside its own recording.")
        yield from (Addition(name, "error", error=error) for name, error in refused)
        waiting = []
        for clip in tracked(clips, "Checking", len(clips), self._runner.progress):
            try:
                outcome = self._by_its_bytes(file_of(self._gallery, clip))
            except (AudioError, UsageError) as error:
                outcome = Addition(name_of(clip), "error", error=error)
            if isinstance(outcome, Pending):
                waiting.append(outcome)
            else:
                yield outcome
        if waiting:
            yield from self._listen_to(waiting)
        if self._met:
            learn_envelopes(self._gallery, self._met, self._runner)

    def store(self, matcher: Matcher, pending: Pending, analysis: Analysis) -> Addition | Pending:
        """Store an analysis, or say which other one the archive needs by now."""
        gallery, file = self._gallery, pending.file
        matcher.create_gallery()
        if not pending.so_far and file.has_changed():
            return _failed(file, "The file was changed")
        while True:
            state = _state_of(gallery)
            same = None if pending.so_far else self._by_its_sound(file, analysis)
            if not same and (instead := self._if_overtaken(pending, analysis)):
                return instead
            links = [] if same else link(matcher, analysis, self._options.rate)
            with gallery.changing():
                if _state_of(gallery) != state:
                    continue
                addition = self._meet(same, file, analysis) if same else self._keep(matcher, pending, analysis, links)
            return self._after_meeting(file, addition)

    def _by_its_sound(self, file: File, analysis: Analysis) -> StoredRecording | None:
        """The recording that a file is. One with no envelope that was edited in place is known by its turns."""
        gallery, as_long = self._gallery, self._gallery.sources.as_long_as(analysis.sound.seconds)
        learn_envelopes(gallery, as_long, self._runner)
        if same := gallery.recordings.get(gallery.sources.recording_of(Source.at(file.location, analysis.sound))):
            return same
        there = gallery.recordings.at(file.location.path)
        if not (there and analysis.found and there.id in gallery.sources.without_envelopes(as_long)):
            return None
        earlier = earlier_voices(gallery.samples.in_recordings([there.id]))
        return there if have_the_same_turns(analysis.voices, list(earlier.values())) else None

    def _if_overtaken(self, pending: Pending, analysis: Analysis) -> Addition | Pending | None:
        """If the voices of an analysis cannot be stored by now, the error, or the request to make instead."""
        gallery, file, request = self._gallery, pending.file, pending.request
        if not pending.so_far:
            if gallery.recordings.removed_since(self._last_removal, analysis.sound.seconds):
                return _failed(file, "It, or a recording just as long, was removed from the archive")
            return None if analysis.found else pending
        if (recording := gallery.recordings.get(pending.so_far.recording)) is None:
            return _failed(file, "It was removed from the archive")
        if gallery.recordings.audio(recording) != request.clip:
            return _failed(file, "The file was changed")
        samples = gallery.samples.in_recordings([recording.id])  # which differ if it was corrected
        return None if samples == request.samples else replace(pending, request=Request(request.clip, samples))

    def _keep(self, matcher: Matcher, pending: Pending, analysis: Analysis, links: list[Link]) -> Addition:
        """Within a transaction, store the voices of a new recording, or of one that was listened to again."""
        if (so_far := pending.so_far) and so_far.recording:
            notices = store_voices(matcher, so_far.recording, analysis, links) + self._if_more_voices(so_far.recording)
            return replace(so_far, status="changed", notices=[*so_far.notices, *notices])
        recording, notices = add_recording(self._gallery, file := pending.file)
        self._gallery.sources.note(Source.at(file.location, analysis.sound), recording)
        notices += store_voices(matcher, recording, analysis, links)
        self._met.add(recording)
        return self._with_transcript(file, Addition(name_of(file.clip), "added", recording), notices)

    def _by_its_bytes(self, file: File) -> Addition | Pending:
        """Deal with a file that is known without decoding it."""
        gallery = self._gallery
        if not gallery.exists() or not gallery.sources.recording_of(Source.at(file.location)):
            return Pending(file, Request(file.clip))
        with gallery.changing():
            same = gallery.recordings.get(gallery.sources.recording_of(Source.at(file.location)))
            if not same or (same.location.hash != file.location.hash and not gallery.recordings.audio(same)):
                return Pending(file, Request(file.clip))  # a copy that takes a recording's place may have other sides
            addition = self._meet(same, file, None)
        return self._after_meeting(file, addition)

    def _meet(self, same: StoredRecording, file: File, analysis: Analysis | None) -> Addition:
        if analysis:
            self._gallery.sources.note(Source.at(file.location, analysis.sound), same.id)
        status, notices = meet_again(self._gallery, same, file)
        if analysis and analysis.sides and self._gallery.recordings.find(same.id).location.hash != same.location.hash:
            follow_sides(self._gallery, same.id, analysis.sides)
        return self._with_transcript(file, Addition(name_of(file.clip), status, same.id), notices)

    def _after_meeting(self, file: File, addition: Addition) -> Addition | Pending:
        """An archived recording is done with, unless it is to be listened to again. That is done once."""
        gallery, options = self._gallery, self._options
        recording = gallery.recordings.get(addition.recording)
        if recording and recording.id not in self._met:
            self._met.add(recording.id)
            samples = gallery.samples.in_recordings([recording.id])
            if options.again and (audio := gallery.recordings.audio(recording)):
                return Pending(file, Request(audio, samples), addition)
            if options.speakers not in (None, people_in(samples)):
                addition.notices.append(_NOT_AGAIN)
        return self._completed(addition)

    def _listen_to(self, waiting: list[Pending]) -> Iterator[Addition]:
        """With a file for each core, each gets a core. Fewer take turns, and each is shared out."""
        (matcher, segmenter), runner, lengths = self._load(), self._runner, []
        if self._gallery.exists():
            catch_up(matcher)
            lengths = self._gallery.sources.lengths()
        analyse = Analyser(matcher.system, segmenter, self._options.speakers, lengths)
        while waiting:
            requests, later = [pending.request for pending in waiting], []
            if len(requests) >= max(2, usable_cores()):
                if runner.progress:
                    runner.progress("Listening", 0, len(requests))
                analyses = runner.map("Listening", analyse, requests)
            else:
                analyses = (analyse(request, runner.executor, runner.progress) for request in requests)
            for pending, analysis in zip(waiting, analyses, strict=True):
                if isinstance(analysis, VoxfuseError):
                    yield Addition(name_of(pending.file.clip), "error", error=analysis)
                elif isinstance(outcome := self.store(matcher, pending, analysis), Pending):
                    later.append(outcome)
                else:
                    yield outcome
            waiting, analyse = later, replace(analyse, lengths=())

    def _with_transcript(self, file: File, addition: Addition, notices: list[str]) -> Addition:
        recording, given = self._gallery.recordings.find(addition.recording or 0), self._options.transcript
        choice = TranscriptChoice(self._gallery, recording, file.location.path, self._neighbours)
        name = choice.take(given) if given else choice.take_beside()
        return replace(addition, new_transcript=name, notices=[*notices, *choice.notices])

    def _if_more_voices(self, recording: int) -> list[str]:
        samples, asked = self._gallery.samples.in_recordings([recording]), self._options.speakers
        if not asked or (people := people_in(samples)) <= asked or not any(own.decided_spans for own in samples):
            return []
        cause = f"It keeps {people} voices and not {asked}, since what you named, merged, detached or erased holds."
        return [Notice(cause, "If two are one person, merge them.", "decisions_kept")]

    def _completed(self, addition: Addition) -> Addition:
        """Name the voices of a recording that is stored, and add who they are."""
        self._update_guesses()
        if not (recording := self._gallery.recordings.get(addition.recording)):
            return addition
        speakers = timeline_of(self._gallery, recording).speakers
        has_transcript = self._gallery.transcripts.provenance(recording.id) is not None
        return replace(addition, seconds=recording.seconds, speakers=speakers, has_transcript=has_transcript)


def _state_of(gallery: Gallery) -> tuple[int, int, int]:
    """Changes when another program adds, corrects or erases anything that the linking of a recording depends on."""
    return gallery.clock.now().epoch, gallery.people.latest("archived"), gallery.recordings.count()


def _failed(file: File, what: str) -> Addition:
    return Addition(name_of(file.clip), "error", error=failures.changed_meanwhile(what))
