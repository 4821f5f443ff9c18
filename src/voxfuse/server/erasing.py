"""What the routes that erase share."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Query, Response
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool

from voxfuse.recognizer import Erasure

DryRun = Annotated[bool, Query(description="Erase nothing, and answer 200 with what would go and what would stay.")]
ERASES: dict[str, Any] = {"status_code": 204, "responses": {200: {"model": Erasure}}}
"""What the API's docs say of a route that answers with ``erased``."""


async def erased(erase: Callable[..., Erasure], *what: Any, dry_run: bool, **options: Any) -> Response:
    """Call one of the recognizer's methods that erase."""
    erasure = await run_in_threadpool(erase, *what, dry_run=dry_run, **options)
    return JSONResponse(erasure.to_json()) if dry_run else Response(status_code=204)
