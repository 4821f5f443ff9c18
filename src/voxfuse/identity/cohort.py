"""Whom a probe is compared with. Both choices go by ids and voices, so no answer depends on a name."""

import numpy as np

from voxfuse.backend.strangers import MAX_COHORT
from voxfuse.identity.index import SearchIndex

SMALL_GALLERY = 300
"""Up to this many people, all are candidates."""
SHORTLIST = 100
"""Among more, only this many are scored by every expert."""


def cohort(ids: np.ndarray) -> list[int]:
    """The people who stand for all these, in an order of which every beginning is a fair sample too.

    They are those whose ids have the lowest hashes, which favours no stretch of enrolment and seldom changes.
    """
    hashes = ids.astype(np.uint64)
    for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):  # odd, so no two ids collide
        hashes *= np.uint64(multiplier)
        hashes ^= hashes >> np.uint64(31)
    lowest = np.argpartition(hashes, MAX_COHORT)[:MAX_COHORT] if len(ids) > MAX_COHORT else np.arange(len(ids))
    return ids[lowest[hashes[lowest].argsort()]].tolist()


def shortlist(index: SearchIndex, embedding: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Those of these people who could be the voice with this embedding. For a few, it is ``ids`` itself."""
    return ids if len(ids) <= SMALL_GALLERY else index.nearest(embedding, SHORTLIST, ids)
