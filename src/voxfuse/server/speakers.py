"""The routes that read and change the gallery."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Body, Query, Response, UploadFile
from fastapi.responses import JSONResponse

from voxfuse.demo import enroll_demo_voices
from voxfuse.errors import UsageError
from voxfuse.gallery import RecordingInfo, SpeakerInfo
from voxfuse.recognizer import Enrolment
from voxfuse.server.service import Clipper, Name, Served

router = APIRouter(tags=["Speakers"])


@dataclass(frozen=True)
class Page:
    speakers: list[SpeakerInfo]
    total: int
    offset: int
    limit: int


@router.get("/speakers")
def list_speakers(
    service: Served,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Page:
    """List the speakers in order of name."""
    speakers = service.voices.speakers
    return Page(speakers.list(offset=offset, limit=limit), speakers.count(), offset, limit)


@router.post("/speakers/{name}/recordings", status_code=201, response_model=Enrolment)
async def enroll(
    service: Served,
    name: Name,
    file: UploadFile,
    clip: Clipper,
    phrase: str | None = None,
    session: str | None = None,
    force: bool = False,
    voice_at: Annotated[float | None, Query(ge=0, description="Enrol only whoever speaks at this time.")] = None,
) -> Response:
    """Add a recording, and the speaker if they are new. One that is there already gives 200."""
    voices, audio = service.voices, clip(file)
    if voice_at is None:
        (done,) = await service.work(voices.enroll, name, audio, phrase=phrase, session=session, force=force)
    elif phrase is None:
        timeline = await service.long_work(voices.timeline, audio)
        voice = timeline.voice_at(voice_at)
        (done,) = await service.work(voices.enroll_voice, name, audio, timeline, voice, session=session, force=force)
    else:
        raise UsageError("A pass-phrase needs takes of its own. Drop phrase or voice_at.")
    return JSONResponse(done.to_json(), 201 if done.status == "added" else 200)


@router.get("/speakers/{name}/recordings")
def list_recordings(service: Served, name: Name) -> list[RecordingInfo]:
    """List a speaker's recordings."""
    return service.voices.speakers.recordings(name)


@router.get(
    "/speakers/{name}/recordings/{recording}", response_class=Response, responses={200: {"content": {"audio/wav": {}}}}
)
def fetch_recording(service: Served, name: Name, recording: int) -> Response:
    """Fetch a recording exactly as it was enrolled."""
    return Response(service.voices.speakers.export(name, recording), media_type="audio/wav")


@router.delete("/speakers/{name}/recordings/{recording}", status_code=204)
def remove_recording(service: Served, name: Name, recording: int) -> None:
    """Erase one recording. A speaker goes with their last one."""
    service.voices.speakers.remove(name, recording=recording)


@router.patch("/speakers/{name}", status_code=204)
def rename(service: Served, name: Name, new_name: Annotated[str, Body(embed=True, alias="name")]) -> None:
    """Rename a speaker."""
    service.voices.speakers.rename(name, new_name)


@router.delete("/speakers/{name}", status_code=204)
def remove(service: Served, name: Name) -> None:
    """Erase a speaker for good."""
    service.voices.speakers.remove(name)


@router.post("/demo", status_code=204)
async def add_demo_voices(service: Served) -> None:
    """Enrol the three voices that ship with voxfuse."""
    await service.work(enroll_demo_voices, service.voices)
