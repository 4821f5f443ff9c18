"""The routes that go over archived recordings again, without their being uploaded again."""

import io
import json
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from fastapi import Response, UploadFile

from voxfuse.recognizer import Addition
from voxfuse.recognizer.archive import Archive
from voxfuse.server.archive import Id
from voxfuse.server.replies import Reply, schema_of
from voxfuse.server.service import Served, Speakers
from voxfuse.server.strict import strict_router
from voxfuse.server.timelines import read_transcript

router = strict_router("Archive")


@router.post("/archive/recordings/{recording}/again", response_model=schema_of(Addition))
async def listen_again(service: Served, reply: Reply, recording: Id, speakers: Speakers = None) -> Response:
    """Make a recording's timeline anew. Labels and corrections are kept."""
    return reply(await service.long_work(_add_again, service.voices.archive, recording, speakers=speakers, again=True))


@router.post("/archive/recordings/{recording}/transcript", response_model=schema_of(Addition))
async def attach_transcript(service: Served, reply: Reply, recording: Id, file: UploadFile) -> Response:
    """Give a recording a transcript. One that is plainly another recording's is left out, with a notice."""
    transcript = await service.work(read_transcript, file)
    return reply(await service.work(_add_again, service.voices.archive, recording, transcript=transcript))


@router.get("/archive/export", response_class=Response, responses={200: {"content": {"application/zip": {}}}})
async def export_archive(service: Served, format: Literal["srt", "vtt", "txt", "json", "rttm"] = "srt") -> Response:
    """Fetch every recording's transcript, with names, in one ZIP file."""
    return Response(await service.long_work(_zipped, service.voices.archive, format), media_type="application/zip")


def _add_again(archive: Archive, recording: int, **options: Any) -> Addition:
    (done,) = archive.add(archive.audio(recording), **options)
    if done.error:
        raise done.error
    return replace(done, notices=[text for text in done.notices if getattr(text, "code", "") != "duplicate"])


def _zipped(archive: Archive, format: str) -> bytes:
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as files:
        for path in archive.export(folder, format=format):
            files.writestr(path.name, _without_folders(path) if format == "json" else path.read_bytes())
    return packed.getvalue()


def _without_folders(exported: Path) -> str:
    timeline = json.loads(exported.read_bytes())
    return json.dumps(timeline | {"file": Path(timeline["file"]).name})
