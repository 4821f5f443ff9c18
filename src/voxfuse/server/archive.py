"""The routes of the archive. Clients give ids, labels and uploads, never paths, and are shown none."""

from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Annotated

from fastapi import Path, Query, Response, UploadFile
from fastapi.responses import FileResponse
from starlette.concurrency import run_in_threadpool

from voxfuse.audio import Clip
from voxfuse.gallery.names import search_key
from voxfuse.recognizer import Addition, ArchivedRecording, ArchivedTurn, ArchivedVoice
from voxfuse.server import sound
from voxfuse.server.erasing import ERASES, DryRun, erased
from voxfuse.server.replies import Reply, schema_of
from voxfuse.server.service import Clipper, Name, Rate, Served, Speakers
from voxfuse.server.strict import StrictBody, strict_router
from voxfuse.server.timelines import IN_ANY_FORMAT, Format, read_transcript, timeline_response

router = strict_router("Archive")

Id = Annotated[int, Path(ge=1, description="The recording's id.")]
Offset = Annotated[int, Query(ge=0, le=10**9)]
Limit = Annotated[int, Query(ge=1, le=10_000)]
Search = Annotated[str, Query(description="Give only those whose names hold this, regardless of case and accents.")]

_PLAYED_AS_THEY_ARE = {
    ".flac": "audio/flac",
    ".m4a": "audio/mp4",
    ".mp3": "audio/mpeg",
    ".ogg": "audio/ogg",
    ".opus": "audio/ogg",
    ".wav": "audio/wav",
}


@dataclass(frozen=True)
class _Page:
    total: int
    offset: int
    limit: int


@dataclass(frozen=True)
class Recordings(_Page):
    """Some of the archived recordings, in order of adding."""

    recordings: list[ArchivedRecording]


@dataclass(frozen=True)
class Voices(_Page):
    """Some of the archive's voices, those who talk most first."""

    voices: list[ArchivedVoice]


@dataclass(frozen=True)
class Turns(_Page):
    """Some of a person's turns, by recording and time."""

    turns: list[ArchivedTurn]


class Naming(StrictBody):
    """What a voice is to be called. `force` goes on though that name is enrolled with a clearly different voice."""

    name: str
    force: bool = False


class ChosenVoice(StrictBody):
    """A label or a name."""

    voice: str


@router.post("/archive/recordings", status_code=201, response_model=schema_of(Addition))
async def add_to_archive(
    service: Served,
    reply: Reply,
    file: UploadFile,
    transcript: UploadFile | None = None,
    speakers: Speakers = None,
    false_accept_rate: Rate = None,
    input_format: Annotated[str | None, Query(description="For headerless audio, such as ulaw.")] = None,
) -> Response:
    """Listen to a recording, and keep it with its timeline. One that is there already gives 200."""
    audio = Clip(
        file.file, format=input_format, max_seconds=service.settings.max_seconds, name=file.filename or "upload"
    )
    (done,) = await service.long_work(
        service.voices.archive.add,
        audio,
        transcript=await service.work(read_transcript, transcript),
        speakers=speakers,
        false_accept_rate=false_accept_rate,
    )
    if done.error:
        raise done.error
    return reply(done, 201 if done.status == "added" else 200)


@router.get("/archive/recordings")
def list_archive(service: Served, offset: Offset = 0, limit: Limit = 100, search: Search = "") -> Recordings:
    """List the archived recordings."""
    found = [replace(recording, file=_shown(recording.file)) for recording in service.voices.archive.list()]
    found = [recording for recording in found if _holds(search, recording.file)]
    return Recordings(len(found), offset, limit, found[offset : offset + limit])


@router.get("/archive/recordings/{recording}", **IN_ANY_FORMAT)
def archived_timeline(service: Served, reply: Reply, recording: Id, format: Format = "json") -> Response:
    """Give a recording's timeline and, if it has one, its transcript with speakers."""
    found = service.voices.archive.timeline(recording)
    return timeline_response(reply, replace(found, file=_shown(found.file)), format)


@router.get("/archive/recordings/{recording}/audio", **sound.PLAYABLE)
async def archived_audio(
    service: Served,
    recording: Id,
    start: Annotated[float | None, Query(ge=0, description="Seconds to skip.")] = None,
    end: Annotated[float | None, Query(gt=0, description="The time at which to stop.")] = None,
    convert: Annotated[bool, Query(description="Send MP3, though browsers should play the file as it is.")] = False,
) -> Response:
    """Fetch a recording to play it: the file itself where browsers play that, and otherwise MP3."""
    archive = service.voices.archive
    audio = await run_in_threadpool(archive.audio, recording)
    media_type = _PLAYED_AS_THEY_ARE.get(PurePath(audio.name or "").suffix.lower())
    if media_type and not (convert or start or end or audio.format):
        timeline = await run_in_threadpool(archive.timeline, recording)
        if not timeline.notices and all(turn.channel <= 2 for turn in timeline.turns):
            return FileResponse(str(audio.source), media_type=media_type)
    return await service.long_work(sound.playable, replace(audio, start=start, end=end))


@router.get("/archive/recordings/{recording}/waveform")
async def archived_waveform(service: Served, recording: Id) -> sound.Waveform:
    """Give the outline of a recording's sound."""
    return await service.work(sound.waveform, await run_in_threadpool(service.voices.archive.audio, recording))


@router.delete("/archive/recordings/{recording}", **ERASES)
async def remove_from_archive(service: Served, recording: Id, dry_run: DryRun = False) -> Response:
    """Erase a recording's turns, transcript and voiceprints, what was enrolled from it, and a kept upload."""
    return await erased(service.voices.archive.remove, recording, dry_run=dry_run)


@router.post("/archive/recordings/{recording}/detach", response_model=ArchivedVoice)
async def detach_voice(service: Served, reply: Reply, recording: Id, body: ChosenVoice) -> Response:
    """Say that a voice is someone else in this recording, and give that someone."""
    async with service.changing(body.voice):
        return reply(await run_in_threadpool(service.voices.archive.detach, recording, body.voice))


@router.get("/archive/voices")
def list_voices(service: Served, offset: Offset = 0, limit: Limit = 100, search: Search = "") -> Voices:
    """List everyone who is heard."""
    found = [voice for voice in service.voices.archive.voices() if _holds(search, voice.speaker, *voice.labels)]
    return Voices(len(found), offset, limit, found[offset : offset + limit])


@router.get("/archive/voices/{name}")
def show_voice(service: Served, name: Name) -> ArchivedVoice:
    """Give one voice, by its label or its name."""
    return service.voices.archive.voice(name)


@router.get("/archive/voices/{name}/sample", response_class=Response, responses={200: {"content": {"audio/wav": {}}}})
async def sample_voice(service: Served, name: Name, seconds: float = 10.0) -> Response:
    """Fetch up to 60 seconds in which a voice speaks alone."""
    return Response(await service.work(service.voices.archive.sample, name, seconds=seconds), media_type="audio/wav")


@router.get("/archive/voices/{name}/turns")
def find_voice(service: Served, name: Name, offset: Offset = 0, limit: Limit = 1000) -> Turns:
    """List a voice's turns in all recordings."""
    return _page_of(service.voices.archive.find(name), offset, limit)


@router.post("/archive/search")
async def find_like(
    service: Served,
    file: UploadFile,
    clip: Clipper,
    false_accept_rate: Rate = None,
    offset: Offset = 0,
    limit: Limit = 1000,
) -> Turns:
    """List the turns of whoever speaks in a recording. There are none if the archive lacks them."""
    found = await service.work(service.voices.archive.find, like=clip(file), false_accept_rate=false_accept_rate)
    return _page_of(found, offset, limit)


@router.patch("/archive/voices/{name}", response_model=ArchivedVoice)
async def name_voice(service: Served, reply: Reply, name: Name, body: Naming) -> Response:
    """Name a voice in every recording, past and future, and enrol it."""
    async with service.changing(name, body.name):
        return reply(await run_in_threadpool(service.voices.archive.name, name, body.name, force=body.force))


@router.post("/archive/voices/{name}/merge", response_model=ArchivedVoice)
async def merge_voices(service: Served, reply: Reply, name: Name, body: ChosenVoice) -> Response:
    """Say that two voices are one person."""
    async with service.changing(name, body.voice):
        return reply(await run_in_threadpool(service.voices.archive.merge, name, body.voice))


@router.post("/archive/voices/{name}/unmerge", response_model=ArchivedVoice)
async def unmerge_voice(service: Served, reply: Reply, name: Name) -> Response:
    """Undo the merge, or the naming, by which this label came to lead to someone else."""
    async with service.changing(name):
        return reply(await run_in_threadpool(service.voices.archive.unmerge, name))


@router.delete("/archive/voices/{name}", **ERASES)
async def erase_voice(service: Served, name: Name, dry_run: DryRun = False) -> Response:
    """Erase a voice's label, name and voiceprints. Given a name, this also erases the enrolled speaker."""
    async with service.changing(name):
        return await erased(service.voices.archive.erase, name, dry_run=dry_run)


def _page_of(turns: list[ArchivedTurn], offset: int, limit: int) -> Turns:
    page = [replace(turn, file=_shown(turn.file)) for turn in turns[offset : offset + limit]]
    return Turns(len(turns), offset, limit, page)


def _shown(file: str) -> str:
    return PurePath(file).name.encode(errors="replace").decode()


def _holds(search: str, *texts: str) -> bool:
    return not search or any(search_key(search.strip()) in search_key(text) for text in texts)
