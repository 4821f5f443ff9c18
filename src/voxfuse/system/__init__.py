"""A trained set of experts with their fusion: score, save, load, train, adapt."""

from voxfuse.system.storage import pack_system, shipped_arrays, unpack_system
from voxfuse.system.system import Scores, System, Verdicts

__all__ = ["Scores", "System", "Verdicts", "pack_system", "shipped_arrays", "unpack_system"]
