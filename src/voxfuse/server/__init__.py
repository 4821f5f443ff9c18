"""The HTTP service and its web page: parse, call the recognizer, answer."""

from voxfuse.server.app import create_app, run
from voxfuse.server.settings import Settings

__all__ = ["Settings", "create_app", "run"]
