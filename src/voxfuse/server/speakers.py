"""The routes that list, rename, merge and erase the enrolled."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Query, Response
from starlette.concurrency import run_in_threadpool

from voxfuse.gallery import RecordingInfo, SpeakerInfo
from voxfuse.server.erasing import ERASES, DryRun, erased
from voxfuse.server.service import Name, Served
from voxfuse.server.strict import StrictBody, strict_router

router = strict_router("Speakers")


@dataclass(frozen=True)
class Page:
    """Some of the speakers. `total` counts all who match the search."""

    speakers: list[SpeakerInfo]
    total: int
    offset: int
    limit: int


class NewName(StrictBody):
    """What a speaker is to be called."""

    name: str


class Into(StrictBody):
    """The speaker whose name stays."""

    into: str


@router.get("/speakers")
def list_speakers(
    service: Served,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    search: Annotated[str | None, Query(description="Text that the names hold, in any case and accents.")] = None,
) -> Page:
    """List the speakers in order of name."""
    speakers = service.voices.speakers
    return Page(speakers.list(offset=offset, limit=limit, search=search), speakers.count(search=search), offset, limit)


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


@router.delete("/speakers/{name}/recordings/{recording}", **ERASES)
async def remove_recording(service: Served, name: Name, recording: int, dry_run: DryRun = False) -> Response:
    """Erase one recording. With their last one a speaker is no longer enrolled, but stays in the archive."""
    async with service.changing(name):
        return await erased(service.voices.speakers.remove, name, recording=recording, dry_run=dry_run)


@router.patch("/speakers/{name}", status_code=204)
async def rename(service: Served, name: Name, body: NewName) -> None:
    """Rename a speaker."""
    async with service.changing(name, body.name):
        await run_in_threadpool(service.voices.speakers.rename, name, body.name)


@router.post("/speakers/{name}/merge")
async def merge(service: Served, name: Name, body: Into) -> SpeakerInfo:
    """Move a speaker's recordings to another, for one person who was enrolled twice. The first name goes."""
    async with service.changing(name, body.into):
        return await run_in_threadpool(service.voices.speakers.merge, name, body.into)


@router.post("/speakers/{name}/unmerge")
async def unmerge(service: Served, name: Name) -> SpeakerInfo:
    """Undo the merge in which this name went."""
    async with service.changing(name):
        return await run_in_threadpool(service.voices.speakers.unmerge, name)


@router.delete("/speakers/{name}", **ERASES)
async def remove(service: Served, name: Name, dry_run: DryRun = False) -> Response:
    """Erase a speaker for good, with the archived voices that bear their name."""
    async with service.changing(name):
        return await erased(service.voices.speakers.remove, name, dry_run=dry_run)
