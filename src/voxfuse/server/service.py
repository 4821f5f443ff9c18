"""What the routes share: the recognizer, the threads that score, and the figures."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

from fastapi import Depends, Path, Query, UploadFile
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from starlette.requests import HTTPConnection

from voxfuse.audio import Clip
from voxfuse.parallel import usable_cores
from voxfuse.recognizer import Recognizer
from voxfuse.server.settings import Settings

Output = TypeVar("Output")


class Service:
    def __init__(self, voices: Recognizer, settings: Settings) -> None:
        self.voices, self.settings, self.jobs = voices, settings, settings.jobs or usable_cores()
        self.threads = ThreadPoolExecutor(self.jobs)
        self._long_jobs = asyncio.Semaphore(max(1, self.jobs - 1))
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.requests = Histogram(
            "voxfuse_request_seconds", "Time to answer", ["route", "status"], registry=self.registry
        )
        self.decisions = Counter("voxfuse_decisions", "Answers given", ["decision"], registry=self.registry)

    async def work(self, function: Callable[..., Output], *args: Any, **options: Any) -> Output:
        """Run off the event loop. The guard bounds how many calls wait here."""
        return await asyncio.get_running_loop().run_in_executor(self.threads, partial(function, *args, **options))

    async def long_work(self, function: Callable[..., Output], *args: Any, **options: Any) -> Output:
        """As ``work``, but leaving a thread free for short requests."""
        async with self._long_jobs:
            return await self.work(function, *args, **options)


async def _service(connection: HTTPConnection) -> Service:
    return connection.app.state.service


async def _name(name: Annotated[str, Path(description="The speaker's name, percent-encoded.")]) -> str:
    return unquote(name, errors="surrogateescape")


Served = Annotated[Service, Depends(_service)]
Name = Annotated[str, Depends(_name)]


async def _clipper(
    service: Served,
    channel: Annotated[int | None, Query(ge=1, description="Use this channel alone.")] = None,
    start: Annotated[float | None, Query(ge=0, description="Seconds to skip.")] = None,
    end: Annotated[float | None, Query(gt=0, description="The time at which to stop.")] = None,
    input_format: Annotated[str | None, Query(description="For headerless audio, such as ulaw.")] = None,
) -> Callable[[UploadFile], Clip]:
    def clip(upload: UploadFile) -> Clip:
        return Clip(
            upload.file, start, end, channel, input_format, service.settings.max_seconds, upload.filename or "upload"
        )

    return clip


Clipper = Annotated[Callable[[UploadFile], Clip], Depends(_clipper)]
