"""Find the nearest of up to millions of embeddings, by an exact scan of their 8-bit codes."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import compress

import numpy as np

_COMPILED_FROM_ROWS = 100_000  # below this, loading the compiler takes longer than the scans that it would speed up
_PROBE_PEAK = 2047  # times 127, it can be summed over 8,000 dimensions in 32 bits


def quantised(embedding: np.ndarray) -> bytes:
    """An embedding, shape (size,), as a float32 scale followed by a signed byte for each dimension."""
    scale = np.abs(embedding).max() / 127 or 1.0
    return np.array(scale, "<f4").tobytes() + np.round(embedding / scale).astype(np.int8).tobytes()


class SearchIndex:
    """Embeddings by id. An id is a row of one matrix, so ids should be small and leave few gaps.

    Examples
    --------
    >>> index = SearchIndex()
    >>> index.put([1, 2], [quantised(np.array([1.0, 0.0])), quantised(np.array([0.6, 0.8]))])
    >>> index.nearest(np.array([0.0, 1.0]), 1)
    array([2])
    """

    def __init__(self) -> None:
        self._codes = np.zeros((0, 0), np.int8)
        self._scales = np.zeros(0, np.float32)  # 0 for an id that is not in use
        self._rows = 0

    def ids(self) -> np.ndarray:
        """The ids in use, in rising order."""
        return np.flatnonzero(self._scales[: self._rows])

    def put(self, ids: Sequence[int], embeddings: Sequence[bytes], *, room_for: int = 0) -> None:
        """Add or replace ``quantised`` embeddings. An empty one drops its id. ``room_for`` is the highest to expect."""
        if not all(embeddings):
            self._scales[[own for own in ids if own < self._rows]] = 0
            ids, embeddings = list(compress(ids, embeddings)), list(filter(None, embeddings))
        if not ids:
            return
        size = len(embeddings[0]) - 4
        records = np.frombuffer(b"".join(embeddings), [("scale", "<f4"), ("codes", np.int8, (size,))])
        rows = max(self._rows, max(ids) + 1)
        if rows > len(self._codes):
            self._grow(max(rows, room_for) * 5 // 4, size)
        self._codes[list(ids)], self._scales[list(ids)], self._rows = records["codes"], records["scale"], rows

    def nearest(self, probe: np.ndarray, count: int, among: np.ndarray | None = None) -> np.ndarray:
        """The ids whose embeddings have the greatest inner products with a probe's.

        Parameters
        ----------
        probe : np.ndarray, shape (size,)
        count : int
        among : np.ndarray, shape (ids,), optional
            The ids to choose from. By default, all.

        Returns
        -------
        np.ndarray
            At most ``count`` ids, in rising order.
        """
        ids = self.ids() if among is None else among
        if len(ids) <= count:
            return np.sort(ids)
        whole = np.round(probe * (_PROBE_PEAK / (np.abs(probe).max() or 1.0))).astype(np.int16)
        if len(ids) >= _COMPILED_FROM_ROWS:
            products = _compiled_products()(self._codes, ids, whole)
        else:
            products = np.einsum("rd,d->r", self._codes[ids], whole.astype(np.float32))
        closeness = products * self._scales[ids]
        return np.sort(ids[np.argpartition(closeness, -count)[-count:]])

    def _grow(self, rows: int, size: int) -> None:
        """Spare rows make the next speaker cheap, and take no memory until they are written."""
        codes, scales = np.zeros((rows, size), np.int8), np.zeros(rows, np.float32)
        if self._rows:
            codes[: self._rows], scales[: self._rows] = self._codes[: self._rows], self._scales[: self._rows]
        self._codes, self._scales = codes, scales


def _products(codes: np.ndarray, rows: np.ndarray, probe: np.ndarray) -> np.ndarray:
    products = np.empty(len(rows), np.float32)
    for place, row in enumerate(rows):
        total = np.int32(0)
        for column in range(len(probe)):
            total = np.int32(total + np.int32(codes[row, column]) * np.int32(probe[column]))  # narrow, to vectorise
        products[place] = total
    return products


@cache
def _compiled_products() -> Callable[..., np.ndarray]:
    from voxfuse.models.compiled import compiled

    return compiled(_products)
