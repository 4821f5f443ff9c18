"""Listen to recordings, check them, and store them under a name."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from voxfuse.audio import Recording, Segment
from voxfuse.audio.sound import whole_sound
from voxfuse.audio.source import name_of
from voxfuse.corpus import Entry, clean_name, clean_phrase
from voxfuse.errors import EnrolmentError, Notice, UsageError, VoxfuseError
from voxfuse.experts.subband import MIN_TAKES
from voxfuse.frontend import one_side
from voxfuse.gallery import Gallery, Person, RecordingInfo, StoredAudio
from voxfuse.gallery.names import check_new_name
from voxfuse.gallery.samples import TRACE_SECONDS
from voxfuse.gallery.sources import Origin
from voxfuse.identity.checks import CHECKS, CLEARLY_RATE, SHORT_SECONDS, Offered, Take, other_voices
from voxfuse.parallel.blas import one_blas_thread
from voxfuse.pipeline import Observation, System
from voxfuse.pipeline.arrays import to_arrays
from voxfuse.workflows.matcher import Matcher
from voxfuse.workflows.results import Enrolment
from voxfuse.workflows.sample_files import origin_in
from voxfuse.workflows.strangers import forget_stranger

ENOUGH_SECONDS = 15.0
_BATCH_BYTES = 200e6  # of one speaker's recordings that are held in memory and stored together


class Offer(NamedTuple):
    """An entry to enrol. Its ``origin`` is given if it was cut out of a recording."""

    entry: Entry
    origin: Origin | None = None


@dataclass(frozen=True, eq=False)
class Prepared(Offered):
    """A recording that was listened to. It has no observations if the speaker has it already."""

    entry: Entry
    origin: Origin
    audio: StoredAudio
    speech_seconds: float
    notices: list[str]


@dataclass(frozen=True, eq=False)
class Refused:
    """A recording that is not stored."""

    entry: Entry
    error: VoxfuseError


@dataclass(frozen=True, eq=False)
class Batch:
    """One speaker's recordings, checked and ready to be stored together, and the notices about the speaker."""

    name: str
    items: list[Prepared | Refused]
    notices: list[str]


@one_blas_thread()  # the products are small, and further threads would only spin
def enrol_together(
    matcher: Matcher, offers: Sequence[Offer], first: Callable[[], None] = lambda: None
) -> list[Enrolment]:
    """Store all of one speaker's recordings, or raise and store none. ``first`` runs in the same transaction."""
    if not offers:
        raise UsageError("There is nothing to enrol.", "Give at least one recording.")
    (batch,) = batches(matcher, offers)
    _raise_any(item.error for item in batch.items if isinstance(item, Refused))
    _make_ready(matcher, batch)
    with matcher.gallery.changing():
        first()
        results = store(matcher, batch)
        _raise_any(result.error for result in results)
    return results


def enrol_each(matcher: Matcher, entries: Sequence[Entry]) -> Iterator[Enrolment]:
    """Store what can be stored, a batch at a time, and give error results for the rest."""
    for batch in batches(matcher, [Offer(entry) for entry in entries], _BATCH_BYTES):
        if not _fresh(batch.items):
            yield from _results(matcher.gallery, batch, {})
            continue
        _make_ready(matcher, batch)
        with matcher.gallery.changing():
            results = store(matcher, batch)
        yield from results


def batches(matcher: Matcher, offers: Sequence[Offer], most_bytes: float = np.inf) -> Iterator[Batch]:
    """Listen on every core, and check each speaker's recordings against the gallery as it is when their turn comes."""
    grouped, work = defaultdict(list), []
    for entry, origin in offers:
        name = clean_name(entry.speaker or "")
        grouped[name].append(Offer(replace(entry, speaker=name, phrase=clean_phrase(entry.phrase)), origin))
    for name, own in grouped.items():
        known = frozenset((info.hash, info.phrase) for info in _recordings(matcher.gallery, name))
        work += [(offer, known) for offer in own]
    prepared = matcher.runner.map("Enrolling", partial(_prepare, matcher.system), work)
    for name, own in grouped.items():
        for items in _within(islice(prepared, len(own)), most_bytes):
            items = _without_other_voices(matcher, name, items)
            yield Batch(name, items, _namesakes(matcher, name, items))


def store(matcher: Matcher, batch: Batch) -> list[Enrolment]:
    """Within a transaction, store what was not refused, and say what became of each recording."""
    gallery, added = matcher.gallery, {}
    batch = replace(batch, items=[_unless_erased(gallery, item) for item in batch.items])
    if fresh := _fresh(batch.items):
        person = gallery.people.named(batch.name) or gallery.people.create(batch.name)
        for item in fresh:
            if sample := gallery.enrolments.add(person.id, item.entry, item.audio, item.speech_seconds, item.origin):
                added[item] = sample
        gallery.people.touch([person.id], ["enrolled"])
        matcher.maker("enrolled").note_new({sample: item.observations for item, sample in added.items()}, [person.id])
        forget_stranger(gallery, matcher.system, _longest(fresh))
    return _results(gallery, batch, added)


def _make_ready(matcher: Matcher, batch: Batch) -> None:
    """Make the gallery, and note the sound of each file that a part is enrolled of, so that its copies are known."""
    gallery, unheard = matcher.gallery, {}
    matcher.create_gallery()
    for origin in (item.origin for item in _fresh(batch.items)):
        if origin.source and origin.part and not gallery.sources.has_sound_of(origin.source):
            unheard[origin.source.hash] = origin.source, origin.part
    sounds = matcher.runner.executor.map(whole_sound, [part for _, part in unheard.values()]) if unheard else []
    for (source, _), sound in zip(unheard.values(), sounds, strict=True):
        if sound:
            with gallery.changing():
                gallery.sources.note(replace(source, sound=sound))


def _within(items: Iterator[Prepared | Refused], budget: float) -> Iterator[list[Prepared | Refused]]:
    """Groups that each end once they hold ``budget`` bytes."""
    group, held = [], 0
    for item in items:
        group.append(item)
        if isinstance(item, Prepared):
            held += len(item.audio.data) + sum(array.nbytes for array in to_arrays(item.observations).values())
        if held >= budget:
            yield group
            group, held = [], 0
    if group:
        yield group


def _prepare(system: System, item: tuple[Offer, frozenset[tuple[str, str | None]]]) -> Prepared | Refused:
    """Listen to a recording, unless its hash and phrase are among those that the speaker has."""
    (entry, origin), known = item
    try:
        if not known:
            check_new_name(str(entry.speaker))
        recording = Recording(entry.audio)
        recording.require_whole()
        side = one_side(recording)
        audio = StoredAudio.of(recording.channel(side.channel), recording.compressed())
        seconds = side.utterance.quality.speech_seconds
        if (audio.hash, entry.phrase) in known:
            return Prepared(audio.hash, [], None, entry, Origin(), audio, seconds, [])
        take = Take(system, recording.name, side.utterance, bool(entry.phrase), entry.force)
        for check in CHECKS:
            check(take)
        observations = system.observe_for_enrolment(side.utterance, phrase=take.is_phrase, observed=take.observed[0])
        speech = side.utterance.speech if seconds < SHORT_SECONDS else None
        span = Segment(recording.start, recording.start + recording.seconds)
        origin = origin or origin_in(entry.clip) or Origin.of(entry.clip, recording, side.channel, [span])
        return Prepared(audio.hash, observations, speech, entry, origin, audio, seconds, recording.notices)
    except VoxfuseError as error:
        return Refused(entry, error)


def _without_other_voices(matcher: Matcher, name: str, items: list[Prepared | Refused]) -> list[Prepared | Refused]:
    """Refuse the recordings that are not this speaker's. A forced one is exempt, and vouches for no other."""
    if not (checked := [item for item in _fresh(items) if not item.entry.force]):
        return items
    person, population = _person(matcher.gallery, name), {}
    if matcher.gallery.exists():
        population = {other: own for other, own in matcher.enrolled.population().items() if other != person}
    enrolled = person and matcher.enrolled.of([person.id])
    refused = other_voices(
        matcher.system, checked, enrolled.candidates[person] if person and enrolled else None, population
    )
    return [Refused(item.entry, _other_voice(item.entry)) if item in refused else item for item in items]


def _other_voice(entry: Entry) -> EnrolmentError:
    cause = f"{name_of(entry.audio)} does not sound like the other recordings of {entry.speaker!r}."
    return EnrolmentError(cause, "Check them, or force it.", code="other_voice")


def _unless_erased(gallery: Gallery, item: Prepared | Refused) -> Prepared | Refused:
    """Refuse speech that was erased from the archive. If it is forced, it gets a notice."""
    if isinstance(item, Refused) or item.origin.source is None:
        return item
    recording = gallery.sources.recording_of(item.origin.source)
    erased = gallery.samples.erased_seconds(recording, item.origin.channel, item.origin.spans)
    if erased <= min(TRACE_SECONDS, item.speech_seconds / 2):
        return item
    cause = f"{name_of(item.entry.audio)} holds a voice that was erased from this gallery."
    if item.entry.force:
        notice = Notice(
            f"{cause} It is enrolled, and its turns in the archive stay erased.", code="erased_voice_forced"
        )
        return replace(item, notices=[*item.notices, notice])
    return Refused(item.entry, EnrolmentError(cause, "If it is to be known again, force it.", code="erased_voice"))


def _namesakes(matcher: Matcher, name: str, items: Sequence[Prepared | Refused]) -> list[str]:
    """Notices of anyone else who is enrolled with this voice, or with this name in other letter case."""
    if not (fresh := _fresh(items)) or not (decision := matcher.identify(_longest(fresh), CLEARLY_RATE)):
        return []
    causes = [f"{other!r} is enrolled too, beside {name!r}." for other in matcher.gallery.people.names_like(name)]
    causes += [
        f"{name!r} sounds like {other!r}, who is enrolled already. Under two names, a voice may get neither."
        for other in sorted({person.speaker for person in compress(decision.names, decision.accepted)} - {name})
    ]
    return [Notice(cause, "If they are one person, merge them.", "same_person") for cause in causes]


def _results(gallery: Gallery, batch: Batch, added: dict[Prepared, int]) -> list[Enrolment]:
    name, recordings, results = batch.name, _recordings(gallery, batch.name), []
    total = round(sum(info.speech_seconds for info in recordings), 2)
    for done in batch.items:
        file = name_of(done.entry.audio)
        if isinstance(done, Refused):
            results.append(Enrolment(file, name, "error", 0, total, error=done.error))
        elif done in added:
            results.append(Enrolment(file, name, "added", done.speech_seconds, total, added[done], [*done.notices]))
        else:
            results.append(Enrolment(file, name, "already_enrolled", done.speech_seconds, total))
    results[-1].notices.extend([*batch.notices, *_advice(name, recordings)])
    return results


def _advice(name: str, recordings: Sequence[RecordingInfo]) -> list[str]:
    takes = Counter(info.phrase for info in recordings)
    advice = [
        f"The phrase {phrase!r} has {count} of the {MIN_TAKES} takes that it needs."
        for phrase, count in takes.items()
        if phrase and count < MIN_TAKES
    ]
    if takes[None] and sum(info.speech_seconds for info in recordings) < ENOUGH_SECONDS:
        advice.append(f"More speech of {name} would help: aim for {ENOUGH_SECONDS:g} s, best from several days.")
    return advice


def _longest(fresh: Sequence[Prepared]) -> Observation:
    return max(fresh, key=lambda item: (item.speech_seconds, item.hash)).observations[0]


def _fresh(items: Sequence[Prepared | Refused]) -> list[Prepared]:
    return [item for item in items if isinstance(item, Prepared) and item.observations]


def _person(gallery: Gallery, name: str) -> Person | None:
    return gallery.people.named(name) if gallery.exists() else None


def _recordings(gallery: Gallery, name: str) -> list[RecordingInfo]:
    return gallery.enrolments.of(person.id) if (person := _person(gallery, name)) else []


def _raise_any(errors: Iterable[VoxfuseError | None]) -> None:
    for error in filter(None, errors):
        raise error
