"""Switch a gallery's model, and fit its system to the user's own audio."""

from collections.abc import Iterable
from dataclasses import replace

from voxfuse.audio import RATE
from voxfuse.corpus import Corpus, Entry, check_files, read_corpus
from voxfuse.errors import Notice, TrainingError
from voxfuse.frontend import read
from voxfuse.gallery import Gallery, audio_hash, failures
from voxfuse.gallery.cache import give_up_caches
from voxfuse.gallery.settings import ADAPTATION, SYSTEM, name_mark
from voxfuse.gallery.sources import file_hash
from voxfuse.jobs import Job
from voxfuse.pipeline import System, pack_system
from voxfuse.training.adapt import MAX_SPEAKERS, Adaptation, adapt_system, calibrate_model
from voxfuse.training.populations import LONGEST_RECORDING, recurring_first
from voxfuse.workflows.matcher import Matcher
from voxfuse.workflows.runner import Runner
from voxfuse.workflows.setup import Setup, recorded_model
from voxfuse.workflows.strangers import StrangerAdaptation, learn_strangers


def use_model(gallery: Gallery, setup: Setup, runner: Runner) -> None:
    """Switch to the model of a setup. The gallery keeps its trained system, and its adaptation if the model stays."""
    epoch, setup = gallery.clock.now().epoch, replace(setup, trained=gallery.settings.get(SYSTEM))
    if (recorded := recorded_model(gallery)) and recorded.is_model(setup.model):
        setup = replace(setup, adapted=gallery.settings.get(ADAPTATION))
    elif gallery.settings.get(ADAPTATION):
        cause = "The adaptation was fitted to the old model, so it is dropped."
        runner.notify(Notice(cause, "Adapt again.", "adaptation_dropped"))
    if notice := setup.notice():
        runner.notify(notice)
    _switch(Matcher(gallery, setup, runner), epoch=epoch if setup.adapted else None)


def adapt(matcher: Matcher, source: Corpus | None) -> Adaptation:
    """Refit the calibration to labelled audio, or else to the gallery's own, and keep it if it is better."""
    gallery, setup, runner = matcher.gallery, matcher.setup, matcher.runner
    epoch = gallery.clock.now().epoch
    entries, marks = _own_entries(gallery) if source is None else _corpus_entries(source, runner)
    job, base = Job(runner.executor, runner.progress), replace(setup, adapted=None).system
    if setup.model and not base.model:
        trained, report = calibrate_model(base, setup.model, entries, job)
    else:
        trained, report = adapt_system(base, entries, job)
    if not report.improved:
        return report
    strangers = matcher.system.strangers
    if strangers and System(trained, setup.model).fingerprint == matcher.system.fingerprint:
        trained, marks = replace(trained, strangers=strangers), [*marks, *gallery.settings.marks()]
    elif strangers:
        runner.notify(Notice("The strangers were heard by the old experts, so they are dropped.", "Give them again."))
    _switch(Matcher(gallery, replace(setup, adapted=pack_system(trained)), runner), marks, epoch)
    return report


def adapt_to_strangers(matcher: Matcher, source: Corpus) -> StrangerAdaptation:
    """Keep a cohort of the people in these recordings, and fit the thresholds to them."""
    gallery, runner = matcher.gallery, matcher.runner
    epoch = gallery.clock.now().epoch
    trained, marks, report = learn_strangers(matcher, read_corpus(source, notify=runner.notify))
    adapted = Matcher(gallery, replace(matcher.setup, adapted=pack_system(trained)), runner)
    _switch(adapted, [*marks, *gallery.settings.marks()], epoch)
    return report


def undo_adaptation(matcher: Matcher) -> None:
    """Go back to the unadapted system."""
    if matcher.setup.adapted is None:
        raise TrainingError("The gallery is not adapted, so there is nothing to undo.")
    _switch(Matcher(matcher.gallery, replace(matcher.setup, adapted=None), matcher.runner))


def _switch(new: Matcher, marks: Iterable[str] = (), epoch: int | None = None) -> None:
    """Make a matcher's setup the gallery's, once its templates are ready and if the ``epoch`` has lasted."""
    gallery = new.gallery
    new.enrolled.refresh()
    with gallery.changing():
        if epoch not in (None, gallery.clock.now().epoch):
            raise failures.changed_meanwhile("Something was removed or switched")
        new.setup.record_in(gallery)
        if new.setup.adapted != gallery.settings.get(ADAPTATION):
            gallery.settings.set_adaptation(new.setup.adapted, marks)
        give_up_caches(gallery.database, but=new.system.fingerprint)


def _own_entries(gallery: Gallery) -> tuple[list[Entry], list[str]]:
    """Speakers go by their ids. A recording with no session counts as of the day on which it was enrolled."""
    people = sorted(gallery.people.changed_since(0, "enrolled"))
    found = {person: [info for info in gallery.enrolments.of(person) if not info.phrase] for person in people}
    sessions = {person: {info.session or info.enrolled[:10] for info in own} for person, own in found.items()}
    entries, marks = [], []
    for person in sorted(found, key=lambda person: len(sessions[person]) < 2)[:MAX_SPEAKERS]:
        for info in found[person]:
            if stored := gallery.enrolments.audio(info.id):
                start = stored.decoded().cut(0, LONGEST_RECORDING).resampled(RATE)
                entries.append(Entry(start, f"{person:012}", session=info.session or info.enrolled[:10]))
                marks.append(info.hash)
    return entries, marks


def _corpus_entries(source: Corpus, runner: Runner) -> tuple[list[Entry], list[str]]:
    entries = [entry for entry in read_corpus(source, labelled=True, notify=runner.notify) if not entry.phrase]
    check_files(entries)
    used = set(recurring_first(entries)[:MAX_SPEAKERS])
    entries = [entry for entry in entries if entry.speaker in used]
    hashes = [own for entry in entries for own in (audio_hash(read(entry.audio)), file_hash(entry.clip)) if own]
    return entries, [*map(name_mark, used), *hashes]
