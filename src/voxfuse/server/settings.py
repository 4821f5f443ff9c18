"""How the service runs."""

from dataclasses import dataclass, field
from ipaddress import ip_address

from voxfuse.errors import UsageError


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000
    api_key: str | None = field(default=None, repr=False)
    identify_key: str | None = field(default=None, repr=False)
    max_megabytes: int = 200
    max_seconds: int = 7200
    queue: int = 64
    jobs: int | None = None

    def __post_init__(self) -> None:
        if not self.api_key and not is_loopback(self.host):
            raise UsageError(f"On {self.host!r} others could reach the gallery. Set an API key in VOXFUSE_API_KEY.")
        if self.identify_key and self.api_key in (None, "", self.identify_key):
            raise UsageError("An identify key needs a different, full API key beside it. Set VOXFUSE_API_KEY.")
