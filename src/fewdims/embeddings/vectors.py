"""Embeddings as a search compares them, and their split into queries and rows to fit."""

import numpy as np

from fewdims.kernels.buffers import spans
from fewdims.matrix import blocks, pool
from fewdims.neighbors import Targets
from fewdims.neighbors.distinct import fingerprints
from fewdims.typing import BoolArray, FloatArray

# The rounding of an inner product of embeddings stays under this many times eps · ‖x‖ · ‖y‖.
_ROUNDING = 32
# At most one distinct row in this many is held out as a query.
_ROWS_A_QUERY = 5


class OutOfRangeError(ValueError):
    """A row is not finite, or its squared length is not a normal number of its dtype."""


@np.errstate(all="ignore")
def lengths(rows: FloatArray) -> FloatArray:
    """The Euclidean length of each row, as a column."""
    squares, limits = np.vecdot(rows, rows), np.finfo(rows.dtype)
    if not (squares < limits.max / 16).all() or rows[squares < limits.tiny / limits.eps].any():
        raise OutOfRangeError(
            f"Some rows are too large or too small to square in {rows.dtype}. Multiply them by a constant."
        )
    return np.sqrt(squares)[:, None]


def as_floats(block: np.ndarray) -> FloatArray:
    return block.astype(blocks.float_dtype(block.dtype), copy=False)


def searchable(block: np.ndarray, cosine: bool) -> FloatArray:
    """The rows that are not all zeros, at unit length for a cosine search."""
    rows = as_floats(block)
    sizes = lengths(rows)
    if not sizes.all():
        rows, sizes = rows[sizes[:, 0] > 0], sizes[sizes[:, 0] > 0]
    return rows / sizes if cosine else rows


def distinct_rows(rows: FloatArray) -> FloatArray:
    """The first of each set of equal rows."""
    _, firsts = np.unique(fingerprints(rows), return_index=True)
    return rows if len(firsts) == len(rows) else rows[np.sort(firsts)]


def pick_queries(rows: FloatArray, count: int, seed: int) -> FloatArray:
    """Up to ``count`` random rows, leaving most of them for the fit."""
    count = min(count, max(len(rows) // _ROWS_A_QUERY, 1))
    return rows[np.random.default_rng(seed).choice(len(rows), count, replace=False)]


class Queries:
    """The queries at their full size. For rows of unit length, the nearest also have the highest cosine."""

    def __init__(self, rows: FloatArray, corpus_sample: FloatArray) -> None:
        self.rows = rows
        # Products are taken about the median, so that a large mean costs no digits.
        self._origin = Targets(corpus_sample).origin
        self._shifted = rows - self._origin
        self._squares = np.vecdot(self._shifted, self._shifted)
        self._eps = np.finfo(rows.dtype).eps

    def similarities(self, rows: FloatArray) -> FloatArray:
        """Minus half the squared distance of each of these rows from each query: rows × queries."""
        shifted = rows - self._origin
        products = shifted @ self._shifted.T
        products -= np.vecdot(shifted, shifted)[:, None] / 2
        products -= self._squares / 2
        return products

    def rounding(self, similarities: FloatArray | float) -> FloatArray:
        """For each query, how far rounding may have moved a similarity of this size."""
        of_products = _ROUNDING * self._eps * (self._squares - similarities)
        return of_products + (4 * self._eps) ** 2 * self._origin.dot(self._origin)

    def are_copies(self, similarities: FloatArray) -> BoolArray:
        """Which pairs of a row and a query are equal to within rounding."""
        return similarities >= -self.rounding(0)

    def held_out_of(self, rows: FloatArray) -> FloatArray:
        """The rows that are no copy of any query."""

        def is_copy(part: slice) -> BoolArray:
            return np.asarray(self.are_copies(self.similarities(rows[part])).any(axis=1))

        return rows[~np.concatenate(pool.each(is_copy, spans(len(rows), len(self.rows), 2**19)))]
