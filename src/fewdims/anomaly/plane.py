"""The plane of normal rows, and the two distances of any row: from it (SPE) and within it (T²)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, issparse

from fewdims.matrix import Block, blocks
from fewdims.matrix.devices import beside, cast, namespace, numpy_dtype
from fewdims.matrix.sparse import row_range, shifted

DOUBLE = np.dtype(np.float64)
# The temporaries of this many cells stay in cache.
_PIECE_CELLS = 2**16
# Sparse rows get their SPE as a difference of squares, of which this share may be rounding.
_CANCELLED = 1e-13
# A difference that is this share of its terms still has ten digits.
_CLEAR = 1e-5


@dataclass(frozen=True)
class Plane:
    """Axes through the standardised rows z = (x − mean) · factor.

    A column that never varied has no deviation to be scaled by, and gets factor 0. When it does move, it adds
    ``count`` to the SPE, as it would have if that one row had been among the fitted ones.
    """

    mean: np.ndarray
    factor: np.ndarray
    axes: np.ndarray  # a row each
    variances: np.ndarray  # along the axes; 0 for an axis that is only rounding, and is itself all zeros
    count: float
    resolution: float  # of the fitted rows' dtype

    @cached_property
    def weights(self) -> np.ndarray:
        """From centred rows to their coordinates in the plane."""
        return np.ascontiguousarray(self.axes.T * self.factor[:, None])

    @cached_property
    def sums(self) -> np.ndarray:
        """From the squares of those coordinates to their sum, and to T²."""
        return np.column_stack([np.ones(len(self.axes)), self.precisions])

    @cached_property
    def precisions(self) -> np.ndarray:
        return 1 / np.where(self.variances > 0, self.variances, np.inf)


def distances(block: Block, plane: Plane) -> Block:
    """SPE and T² as two columns. NaN or infinity in a row shows in the first."""
    with np.errstate(over="ignore", invalid="ignore"):
        return _sparse_distances(block, plane) if issparse(block) else _by_pieces(_distances, block, plane)


def contributions(block: Block, plane: Plane, limits: np.ndarray, statistic: str | None) -> Block:
    """Each column's part in a statistic over its limit: by default whichever is the larger in that row."""

    def of_piece(piece: Block, plane: Plane) -> Block:
        xp = namespace(piece)
        scores, residuals = _split(piece, plane)
        whitened = scores @ beside(piece, plane.axes * np.sqrt(plane.precisions)[:, None])
        spe, t2 = residuals**2 / float(limits[0]), whitened**2 / float(limits[1])
        if statistic is None:
            return xp.where(xp.sum(spe, axis=1, keepdims=True) >= xp.sum(t2, axis=1, keepdims=True), spe, t2)
        return spe if statistic == "spe" else t2

    with np.errstate(over="ignore", invalid="ignore"):
        return _by_pieces(of_piece, block, plane)


def rows_between(block: Block, start: int, stop: int) -> Block:
    return row_range(block, start, stop) if issparse(block) else block[start:stop, :]


def _by_pieces(measure: Callable[[Block, Plane], Block], block: Block, plane: Plane) -> Block:
    n_rows, n_columns = block.shape
    height = max(_PIECE_CELLS // n_columns, 16) if issparse(block) or namespace(block) is np else n_rows
    pieces = (rows_between(block, top, min(top + height, n_rows)) for top in range(0, n_rows, height))
    parts = [measure(piece.toarray() if issparse(piece) else piece, plane) for piece in pieces]
    return namespace(parts[0]).concat(parts)


def _distances(piece: Block, plane: Plane) -> Block:
    xp = namespace(piece)
    if plane.factor.all():
        # Pythagoras takes half of the time, and serves unless the difference cancels or overflows.
        rows = cast(piece, DOUBLE) - beside(piece, plane.mean)
        scores = rows @ beside(piece, plane.weights)
        rows *= rows
        norms = rows @ beside(piece, plane.factor**2)
        both = (scores * scores) @ beside(piece, plane.sums)
        both[:, 0] = norms - both[:, 0]
        if xp.all(both[:, 0] > _CLEAR * norms):
            return both
    scores, residuals = _split(piece, plane)
    return xp.stack([xp.vecdot(residuals, residuals), scores**2 @ beside(piece, plane.precisions)], axis=1)


def _split(piece: Block, plane: Plane) -> tuple[Block, Block]:
    """The coordinates of dense rows in the plane, and what is left of them."""
    xp, axes = namespace(piece), beside(piece, plane.axes)
    rows = cast(piece, DOUBLE) - beside(piece, plane.mean)
    moved = None if plane.factor.all() else xp.abs(rows) > beside(piece, _slack(plane, numpy_dtype(piece)))
    rows *= beside(piece, plane.factor)
    scores = rows @ axes.T
    rows -= scores @ axes
    return scores, rows if moved is None else rows + cast(moved, DOUBLE) * plane.count**0.5


def _sparse_distances(block: Block, plane: Plane) -> np.ndarray:
    slack = _slack(plane, block.dtype)
    # Only a nearly full column can lie far from zero, so subtracting its mean adds few entries.
    far = (plane.factor == 0) | (np.abs(plane.mean) * plane.factor > 4 * np.sqrt(plane.variances[0]))
    rows, centre = shifted(block.astype(DOUBLE), plane.mean * far), plane.mean * ~far * plane.factor
    cells = rows.data * plane.factor[rows.indices]
    moved = np.abs(rows.data) > slack[rows.indices]
    squares = cells * (cells - 2 * centre[rows.indices]) + moved * plane.count
    norms = csr_array((squares, rows.indices, rows.indptr), rows.shape).sum(axis=1) + centre @ centre
    scores = (blocks.times(rows, None, plane.weights) - plane.axes @ centre) ** 2
    spe = np.maximum(norms - scores.sum(axis=1) - _CANCELLED * (norms + centre @ centre), 0)
    spe[np.isinf(norms)] = np.inf
    return np.column_stack([spe, scores @ plane.precisions])


def _slack(plane: Plane, dtype: np.dtype) -> np.ndarray:
    """How far each constant column may be off through rounding alone; infinite for the others."""
    resolution = max(plane.resolution, float(np.finfo(blocks.float_dtype(dtype)).eps))
    return np.where(plane.factor == 0, 4 * resolution * np.abs(plane.mean), np.inf)
