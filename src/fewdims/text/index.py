"""The unit vectors nearest to a query, by cosine and exactly: a rough scan, then a close look at the few."""

from functools import cached_property

import numpy as np

# Reading fewer cells than this takes about as long as handing the job to threads.
_COMPILED_CELLS = 1 << 23
# Packing costs as much as this many plain scans, so a one-off search never waits for it.
_PLAIN_SCANS = 1
_ROUNDING = 1e-5
_STRETCH = 512


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Rows of length 1. Zero rows stay zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return rows / np.where(lengths > 0, lengths, 1)[:, None]


class Index:
    """Searches float32 rows of length 1. Rows of zeros match nothing."""

    def __init__(self, vectors: np.ndarray) -> None:
        self.vectors, self.scans = vectors, 0
        self._room: np.ndarray | None = None  # an array that starts with the vectors

    def extended(self, added: np.ndarray) -> "Index":
        """An index with more rows. It takes over the spare room, so that many small additions stay cheap."""
        size, room, self._room = len(self.vectors) + len(added), self._room, None
        if room is None or len(room) < size:
            room = np.empty((size + size // 4, added.shape[1]), added.dtype)
            room[: len(self.vectors)] = self.vectors
        room[len(self.vectors) : size] = added
        index = Index(room[:size])
        index._room = room
        return index

    def nearest(
        self, query: np.ndarray, top: int, without: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The positions and cosines of the ``top`` best rows, best first. Ties go to the earlier row."""
        if not query.any():
            return np.empty(0, int), np.empty(0, np.float32)
        rough, error = self._scan(query)
        rough[self._blank] = -np.inf
        if without is not None:
            rough[without] = -np.inf
        candidates = (rough > _reached_by(rough, top) - 2 * error).nonzero()[0]
        scores = np.einsum("ij,j->i", self.vectors.take(candidates, 0), query)
        best = (-scores).argsort(kind="stable")[:top]
        return candidates[best], scores[best].clip(-1, 1)

    def _scan(self, query: np.ndarray) -> tuple[np.ndarray, float]:
        """Every row's cosine, and how far off any can be."""
        self.scans += 1
        if self.vectors.size < _COMPILED_CELLS or self.scans <= _PLAIN_SCANS:
            return self.vectors @ query, _ROUNDING
        from . import index_kernels

        rough, error = index_kernels.scan(self._packed, query)
        return rough[: len(self.vectors)], error + _ROUNDING

    @cached_property
    def _blank(self) -> np.ndarray:
        suspects = np.flatnonzero(self.vectors[:, 0] == 0)
        return suspects[~self.vectors[suspects].any(axis=1)]

    @cached_property
    def _packed(self) -> np.ndarray:
        from . import index_kernels

        return index_kernels.pack(self.vectors)


def _reached_by(scores: np.ndarray, top: int) -> float:
    """A level that at least ``top`` scores reach. The best of each stretch is enough to find one."""
    if (stretch := min(_STRETCH, len(scores) // (4 * top))) > 1:
        scores = np.maximum.reduceat(scores, np.arange(0, len(scores), stretch))
    return float(np.partition(scores, -top)[-top]) if top < len(scores) else -np.inf
