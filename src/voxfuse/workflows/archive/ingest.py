"""Add files to the archive: listen to each sound once, and store it in a transaction of its own."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from voxfuse.audio import AudioInput, Recording
from voxfuse.audio.sound import Sound
from voxfuse.audio.source import name_of
from voxfuse.diarization import Diarization, Segmenter
from voxfuse.errors import AudioError, Notice, UsageError, VoxfuseError
from voxfuse.gallery import Gallery, StoredRecording, failures
from voxfuse.gallery.sources import Source
from voxfuse.identity.carry import have_the_same_turns
from voxfuse.parallel import Progress, tracked, usable_cores
from voxfuse.transcripts import Neighbours, Transcript
from voxfuse.workflows.archive.analysis import Analyser, Analysis, Continuation, Request, earlier_voices, people_in
from voxfuse.workflows.archive.attach import take_transcript
from voxfuse.workflows.archive.files import File, add_recording, clips_of, file_of, meet_again
from voxfuse.workflows.archive.linking import Link, catch_up, link
from voxfuse.workflows.archive.listing import timeline_of
from voxfuse.workflows.archive.results import Addition, Status
from voxfuse.workflows.matcher import Matcher


@dataclass(frozen=True)
class Options:
    """Those of ``Archive.add``."""

    rate: float
    transcript: Transcript | None = None
    speakers: int | None = None
    again: bool = False


class Ingest:
    """One call of ``Archive.add``.

    Parameters
    ----------
    gallery : Gallery
    options : Options
    load : callable
        Gives the matcher and the segmenter. It is called only if a file must be listened to.
    update_guesses : callable
        Called after each file is stored.
    progress : callable, optional
    """

    def __init__(
        self,
        gallery: Gallery,
        options: Options,
        load: Callable[[], tuple[Matcher, Segmenter]],
        update_guesses: Callable[[], None],
        progress: Progress | None = None,
    ) -> None:
        self._gallery, self._options, self._progress = gallery, options, progress
        self._load, self._update_guesses, self._neighbours = load, update_guesses, Neighbours()
        self._last_removal = gallery.recordings.last_removal() if gallery.exists() else 0

    def add(self, recordings: AudioInput | Iterable[AudioInput]) -> Iterator[Addition]:
        """Yield a result for each file: first for those that need no listening, then for the rest."""
        clips, refused = clips_of(recordings, self._neighbours)
        if self._options.transcript and len(clips) > 1:
            raise UsageError("A transcript belongs to one recording.", "Put each one beside its own recording.")
        yield from (Addition(name, "error", error=error) for name, error in refused)
        waiting = []
        for clip in tracked(clips, "Checking", len(clips), self._progress):
            try:
                outcome = self._check(file := file_of(self._gallery, clip))
            except (AudioError, UsageError) as error:
                outcome = Addition(name_of(clip), "error", error=error)
            if isinstance(outcome, Request):
                waiting.append((file, outcome))
            else:
                yield outcome
        if waiting:
            yield from self._listen_to(waiting)

    def store(self, matcher: Matcher, file: File, request: Request, analysis: Analysis) -> Addition | Request:
        """Store an analysis. If it is not the one that the archive needs by now, this gives the request for that."""
        gallery, found = self._gallery, analysis.found
        source = Source(file.location.hash, file.location.bytes, analysis.sound)
        matcher.create_gallery()
        _learn_envelopes(gallery, analysis.sound.seconds)
        while True:
            state = _state_of(gallery)
            same = gallery.recordings.get(gallery.sources.recording_of(source)) or _edited(gallery, file, analysis)
            was_removed = request.recording or gallery.recordings.removed_since(
                self._last_removal, analysis.sound.seconds
            )
            if same is None and was_removed:
                error = failures.changed_meanwhile("It, or a recording just as long, was removed from the archive")
                return Addition(name_of(file.clip), "error", error=error)
            needed = self._request_for(file, same, analysis.sides)
            if needed and (found is None or needed[1:] != request[1:]):
                return needed
            voiceprints = [voice.observation for voice in found.voices] if found else []
            links = link(matcher, voiceprints, analysis.continued, self._options.rate) if needed else []
            with gallery.changing():
                if _state_of(gallery) != state:  # another program has added, corrected or erased something
                    continue
                status: Status = "added"
                if same:
                    recording, (status, notices) = same.id, meet_again(gallery, same, file)
                else:
                    recording, notices = add_recording(gallery, file)
                gallery.sources.note(source, recording)
                if needed and found:
                    notices += _store_voices(matcher, recording, found, analysis.continued, links)
                    notices += _more_voices_than_asked(gallery, recording, self._options.speakers)
                    status = "changed" if same else "added"
                addition = self._with_transcript(file, Addition(name_of(file.clip), status, recording, notices=notices))
            return self._completed(addition)

    def _check(self, file: File) -> Addition | Request:
        """Deal with a file whose bytes are known, unless it is to be listened to again."""
        gallery = self._gallery
        if not gallery.exists():
            return Request(file.clip)
        with gallery.changing():
            same = gallery.recordings.get(gallery.sources.recording_of(Source(file.location.hash, file.location.bytes)))
            if same is None or self._options.again:
                return self._request_for(file, same, None) or Request(file.clip)
            if same.location.hash != file.location.hash and not gallery.recordings.audio(same):
                return Request(file.clip)  # a copy that takes the recording's place, and may have other sides
            status, notices = meet_again(gallery, same, file)
            addition = self._with_transcript(file, Addition(name_of(file.clip), status, same.id, notices=notices))
        return self._completed(addition)

    def _request_for(self, file: File, same: StoredRecording | None, sides: Sequence[int] | None) -> Request | None:
        """What to listen to for a file that is new, or the ``same`` as a recording. None if the archive is right."""
        if same is None:
            return Request(file.clip)
        samples, audio = self._gallery.samples.in_recordings([same.id]), self._gallery.recordings.audio(same)
        has_other_sides = sides is not None and not audio and any(sample.channel not in sides for sample in samples)
        return Request(audio or file.clip, same.id, samples) if self._options.again or has_other_sides else None

    def _listen_to(self, waiting: list[tuple[File, Request]]) -> Iterator[Addition]:
        """With a file for each core, each gets a core. Fewer take turns, and each is shared out."""
        (matcher, segmenter), lengths = self._load(), []
        if self._gallery.exists():
            catch_up(matcher)
            lengths = self._gallery.sources.lengths()
        runner, analyse = matcher.runner, Analyser(matcher.system, segmenter, self._options.speakers, lengths)
        while waiting:
            requests, later = [request for _, request in waiting], []
            if len(requests) >= max(2, usable_cores()):
                if runner.progress:
                    runner.progress("Listening", 0, len(requests))
                analyses = runner.map("Listening", analyse, requests)
            else:
                analyses = (analyse(request, runner.executor, runner.progress) for request in requests)
            for (file, request), analysis in zip(waiting, analyses, strict=True):
                if isinstance(analysis, VoxfuseError):
                    yield Addition(name_of(file.clip), "error", error=analysis)
                elif isinstance(outcome := self.store(matcher, file, request, analysis), Request):
                    later.append((file, outcome))
                else:
                    yield outcome
            waiting, analyse = later, replace(analyse, lengths=())

    def _with_transcript(self, file: File, addition: Addition) -> Addition:
        recording = self._gallery.recordings.find(addition.recording or 0)
        given, path = self._options.transcript, file.location.path
        name, notices = take_transcript(self._gallery, recording, given, path, self._neighbours)
        return replace(addition, new_transcript=name, notices=[*addition.notices, *notices])

    def _completed(self, addition: Addition) -> Addition:
        """Name the voices of a recording that is stored, and add who they are."""
        self._update_guesses()
        if not (recording := self._gallery.recordings.get(addition.recording)):
            return addition
        speakers, words = (
            timeline_of(self._gallery, recording).speakers,
            self._gallery.transcripts.provenance(recording.id),
        )
        return replace(addition, seconds=recording.seconds, speakers=speakers, has_transcript=words is not None)


def _state_of(gallery: Gallery) -> tuple[int, int, int]:
    """Changes with anything that the linking of a recording depends on."""
    return gallery.clock.now().epoch, gallery.people.latest("archived"), gallery.recordings.count()


def _learn_envelopes(gallery: Gallery, seconds: float) -> None:
    """Format 2 kept none. Those of the recordings that a sound of this length could be are taken from their audio."""
    for recording in gallery.recordings.among(gallery.sources.unheard_as_long_as(seconds)):
        with suppress(AudioError):
            if audio := gallery.recordings.audio(recording):
                source = Source(recording.location.hash, recording.location.bytes, Sound.of(Recording(audio)))
                with gallery.changing():
                    if gallery.recordings.get(recording.id):
                        gallery.sources.note(source, recording.id)


def _edited(gallery: Gallery, file: File, analysis: Analysis) -> StoredRecording | None:
    """A recording with no envelope that was edited in place is known by its length and its turns."""
    there = gallery.recordings.at(file.location.path)
    if there and analysis.found and there.id in gallery.sources.unheard_as_long_as(analysis.sound.seconds):
        earlier = earlier_voices(gallery.samples.in_recordings([there.id]), analysis.sides)
        return there if have_the_same_turns(analysis.found.voices, list(earlier.values())) else None
    return None


def _store_voices(
    matcher: Matcher,
    recording: int,
    found: Diarization,
    continued: Sequence[Continuation | None],
    links: Sequence[Link],
) -> list[str]:
    """Store a recording's voices in place of any that it had. Returns what listening to it had to remark."""
    gallery, people = matcher.gallery, matcher.gallery.people
    before, observed = gallery.samples.in_recordings([recording]), {}
    for voice, old, (root, maybe) in zip(found.voices, continued, links, strict=True):
        if old:
            person, decided = old.person, old.decided
        else:
            person, decided = (people.voices([root])[0] if root else people.create()).id, []
        sample = gallery.samples.add_turns(recording, person, voice, decided)
        observed[sample] = [voice.observation] if voice.observation else []
        for other, llr in maybe if person else ():
            gallery.pairs.suggest(person or 0, other, llr)
    gallery.samples.delete(before)
    gallery.recordings.describe(recording, found.seconds, found.notices)
    roots = {sample.root for sample in [*before, *gallery.samples.get(observed)] if sample.root}
    people.touch(roots, ["archived"])
    matcher.maker("archived").note_new(observed, roots)
    if transcript := gallery.transcripts.get(recording):
        gallery.transcripts.share_out(recording, transcript)
    return found.notices


def _more_voices_than_asked(gallery: Gallery, recording: int, speakers: int | None) -> list[str]:
    samples = gallery.samples.in_recordings([recording])
    people = people_in(samples)
    if not speakers or people <= speakers or not any(sample.decided_spans for sample in samples):
        return []
    cause = (
        f"It keeps {people} voices and not {speakers}, since what you named, merged, detached or erased in it holds."
    )
    return [Notice(cause, "If two are one person, merge them.", "decisions_kept")]
