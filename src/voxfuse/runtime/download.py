"""Download a file from the Hugging Face hub with ``huggingface_hub``, in a helper process.

That library takes its settings from the environment when it is imported, and retries for minutes. In a process
of its own it has no telemetry whatever the caller's program has imported, and it can be stopped at a deadline.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from voxfuse.errors import ModelError
from voxfuse.parallel import Progress
from voxfuse.parallel.helper import Helper, HelperDiedError

PATIENCE_SECONDS = 7.0
"""How long the hub may take over its first answer. Once it has answered, the file gets three times as long to begin."""
_SLOWEST_BYTES_PER_SECOND = 20_000  # a hub that only trickles counts as unreachable
_UNREACHABLE = "the hub cannot be reached"
_ENVIRONMENT = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_XET": "1",  # plain HTTP, which goes through proxies and writes the file in order
}


class HubFile(NamedTuple):
    """A file in a repository of models, such as ``("owner/name", "main", "onnx/model.onnx")``."""

    repository: str
    revision: str
    name: str


class DownloadError(ModelError):
    """A model could not be fetched. ``reason`` says why in a clause, such as "the hub cannot be reached"."""

    code = "download_failed"

    def __init__(self, reason: str) -> None:
        super().__init__(f"The model could not be downloaded, because {reason}.", "Try again, or give an ONNX file.")
        self.reason = reason

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return DownloadError, (self.reason,)


def download(file: HubFile, folder: Path, progress: Progress | None = None) -> Path:
    """Fetch a file into an empty folder, and return its path there.

    Raises
    ------
    DownloadError
        If the hub refuses, cannot be reached or is too slow.
    """
    with _helper() as call:
        size = call(_ask_size, file).result(PATIENCE_SECONDS)
        fetched = call(_fetch, file, folder)
        _watch(fetched, folder, lambda done: progress("Downloading the model", done, size) if progress else None)
        return fetched.result()


def is_served(file: HubFile) -> bool:
    """Whether the hub answers for a file. Nothing is downloaded."""
    try:
        with _helper() as call:
            return call(_ask_size, file).result(PATIENCE_SECONDS) > 0
    except DownloadError:
        return False


@contextmanager
def _helper() -> Iterator[Callable[..., Future]]:
    """A way to start a function in a process that has the hub's library loaded."""
    with ThreadPoolExecutor(1) as thread, closing(Helper(_ENVIRONMENT)) as helper, _explained():
        helper.call(_import_library)  # the time of which is not the hub's fault
        yield lambda *call: thread.submit(helper.call, *call)


def _watch(fetched: Future[Path], folder: Path, tell: Callable[[int], None]) -> None:
    """Tell of the bytes that have come until the download ends, or give it up as too slow."""
    began, received = time.monotonic(), 0
    while not wait([fetched], timeout=0.1).done:
        with suppress(OSError):  # a file was renamed meanwhile
            received = max([received, *(path.stat().st_size for path in folder.rglob("*") if path.is_file())])
        tell(received)
        if time.monotonic() - began > 3 * PATIENCE_SECONDS + received / _SLOWEST_BYTES_PER_SECOND:
            raise DownloadError("the hub is too slow or too busy")
    tell(fetched.result().stat().st_size)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise DownloadError(_UNREACHABLE) from error
    except HelperDiedError as error:
        raise DownloadError("the process that fetched it died") from error


# What follows runs in the helper.


def _import_library() -> None:
    with _as_download_error():
        from huggingface_hub import constants, file_download  # noqa: F401

    constants.DOWNLOAD_CHUNK_SIZE = 1 << 16  # so that the file's size shows the progress


def _ask_size(file: HubFile) -> int:
    """One request that is not retried, so that a machine without a network knows at once."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError

    with _as_download_error():
        try:
            return get_hf_file_metadata(hf_hub_url(file.repository, file.name, revision=file.revision)).size or 0
        except HfHubHTTPError as error:
            if error.response.status_code == 429 or error.response.is_server_error:
                return 0  # it is only busy, and the download will try again
            raise


def _fetch(file: HubFile, folder: Path) -> Path:
    from huggingface_hub import hf_hub_download

    with _as_download_error():
        return Path(hf_hub_download(file.repository, file.name, revision=file.revision, local_dir=folder))


@contextmanager
def _as_download_error() -> Iterator[None]:
    """The errors of the library, of its HTTP client and of proxies share no class."""
    try:
        yield
    except Exception as error:
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        if response is not None:
            reason = f"the hub refused, with status {response.status_code}"
        elif isinstance(error, ImportError):
            reason = f"a package is missing ({str(error).rstrip('.')})"
        elif isinstance(error, OSError) and error.strerror:
            reason = f"it cannot be saved ({error.strerror})"
        else:
            reason = _UNREACHABLE
        raise DownloadError(reason) from error
