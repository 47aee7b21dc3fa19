"""The plane of normal rows, and the two distances of any row: from it (SPE) and within it (T²)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, issparse

from fewdims.matrix import Block, Matrix, blocks
from fewdims.matrix.devices import cast, namespace, numpy_dtype, to_device
from fewdims.matrix.sparse import shifted

DOUBLE = np.dtype(np.float64)
# Sparse rows get their SPE as a difference of squares, of which this share may be rounding.
_CANCELLED = 1e-13
# A difference that is this share of its terms still has ten digits.
_CLEAR = 1e-5
# Up to here, one product with a square matrix costs less than the calls that it saves.
_FEW_COLUMNS, _LITTLE_WORK = 128, 100_000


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
    def precisions(self) -> np.ndarray:
        return 1 / np.where(self.variances > 0, self.variances, np.inf)

    @cached_property
    def has_constants(self) -> bool:
        return not self.factor.all()

    @cached_property
    def splitter(self) -> tuple[np.ndarray, np.ndarray]:
        """The map from x − mean to its residual above its whitened projection, and the sum of each half."""
        size, axes = len(self.mean), self.axes
        both = np.vstack([np.eye(size) - axes.T @ axes, axes.T * np.sqrt(self.precisions) @ axes])
        return both * self.factor, np.eye(2).repeat(size, axis=1)

    def slack(self, dtype: np.dtype) -> np.ndarray:
        """How far each constant column may be off through rounding alone; infinite for the others."""
        resolution = max(self.resolution, float(np.finfo(blocks.float_dtype(dtype)).eps))
        return np.where(self.factor == 0, 4 * resolution * np.abs(self.mean), np.inf)


@np.errstate(over="ignore", invalid="ignore")
def split_few(matrix: Matrix, plane: Plane) -> tuple[np.ndarray, np.ndarray] | None:
    """Of a few plain, finite rows, a column each: the parts of SPE above those of T², and the two sums."""
    (n_rows, size), traits = matrix.shape, matrix.traits
    few = size <= _FEW_COLUMNS and n_rows * size * size <= _LITTLE_WORK
    if not (few and traits.resident and traits.host) or traits.sparse or plane.has_constants:
        return None
    splitter, halves = plane.splitter
    parts = np.square(splitter.dot((matrix.collect() - plane.mean).T))
    sums = halves.dot(parts)
    return (parts, sums) if math.isfinite(np.vdot(sums, sums)) else None


def measure_for(block: Block) -> Callable[[Block, Plane], tuple[Block, Block]]:
    """What gives the SPE and T² of this block or its parts. Overflow, NaN or infinity gives infinite SPE."""
    return _sparse_distances if issparse(block) else _compiled_distances if _is_large(block) else _distances


def contributions(block: Block, plane: Plane, limits: np.ndarray, statistic: str | None) -> Block:
    """Each column's part in a statistic over its limit: by default whichever is the larger in that row."""
    block = block.toarray() if issparse(block) else block
    if _is_large(block):
        from . import kernels

        out, which = np.empty(block.shape), (None, "spe", "t2").index(statistic) - 1
        kernels.contributions(*_operands(block, plane), limits.reshape(2), which, out)
        return out
    xp, axes, rows = namespace(block), to_device(block, plane.axes), _standardised(block, plane)
    scores = rows @ axes.T
    off = (rows - scores @ axes) / math.sqrt(limits[0])
    within = scores * to_device(block, np.sqrt(plane.precisions / limits[1])) @ axes
    if statistic is None:
        return xp.where((xp.vecdot(off, off) >= xp.vecdot(within, within))[:, None], off, within) ** 2
    return (off if statistic == "spe" else within) ** 2


def _distances(block: Block, plane: Plane) -> tuple[Block, Block]:
    xp, axes, rows = namespace(block), to_device(block, plane.axes), _standardised(block, plane)
    scores = rows @ axes.T
    squares, norms = scores * scores, xp.vecdot(rows, rows)
    spe, t2 = norms - xp.vecdot(scores, scores), squares @ to_device(block, plane.precisions)
    # Pythagoras takes half of the time, and serves unless the difference cancels or overflows.
    if xp.count_nonzero(spe > _CLEAR * norms) == spe.shape[0]:
        return spe, t2
    rows -= scores @ axes
    return _nan_to_infinity(xp.vecdot(rows, rows)), _nan_to_infinity(t2)


def _standardised(block: Block, plane: Plane) -> Block:
    rows = cast(block, DOUBLE) - to_device(block, plane.mean)
    if plane.has_constants:
        moved = abs(rows) > to_device(block, plane.slack(numpy_dtype(block)))
        return rows * to_device(block, plane.factor) + cast(moved, DOUBLE) * plane.count**0.5
    rows *= to_device(block, plane.factor)
    return rows


def _compiled_distances(block: np.ndarray, plane: Plane) -> tuple[np.ndarray, np.ndarray]:
    from . import kernels

    out = np.empty((2, len(block)))
    kernels.distances(*_operands(block, plane), out)
    return out[0], out[1]


def _operands(block: np.ndarray, plane: Plane) -> tuple[np.ndarray, tuple, tuple]:
    """The kernels check no bounds. Copying the plane into place does, as it may be from a damaged file."""
    from fewdims.kernels.simd import aligned, round_up

    from .kernels import HEIGHT, STRIP

    k, n_columns = len(plane.axes), block.shape[1]
    columns, axes = np.empty((3, n_columns)), np.zeros((round_up(k, HEIGHT), round_up(n_columns, HEIGHT)))
    precisions = np.zeros(len(axes))
    columns[:] = plane.mean, plane.factor, plane.slack(block.dtype)
    axes[:k, :n_columns], precisions[:k] = plane.axes, plane.precisions
    rows = block.astype(blocks.float_dtype(block.dtype), copy=False).view()
    rows.flags.writeable = False  # Numba would compile again for rows that can be written to.
    strip = tuple(aligned((height, STRIP), DOUBLE) for height in (axes.shape[1], len(axes), 3))
    return rows, (columns, axes, precisions, plane.count**0.5, _CLEAR), strip


def _sparse_distances(block: Block, plane: Plane) -> tuple[np.ndarray, np.ndarray]:
    slack = plane.slack(block.dtype)
    # Only a nearly full column can lie far from zero, so subtracting its mean adds few entries.
    far = (plane.factor == 0) | (np.abs(plane.mean) * plane.factor > 4 * np.sqrt(plane.variances[0]))
    rows = shifted(block.astype(DOUBLE, copy=False), plane.mean * far)
    centre = plane.mean * ~far * plane.factor
    cells = rows.data * plane.factor.take(rows.indices)
    squares = cells * (cells - (2 * centre).take(rows.indices))
    if plane.has_constants:
        squares += (np.abs(rows.data) > slack.take(rows.indices)) * plane.count
    norms = csr_array((squares, rows.indices, rows.indptr), rows.shape).sum(axis=1) + centre @ centre
    weights = np.ascontiguousarray(plane.axes.T * plane.factor[:, None])
    scores = (blocks.times(rows, None, weights) - plane.axes @ centre) ** 2
    spe = np.maximum(norms - scores @ np.ones(len(plane.axes)) - _CANCELLED * (norms + centre @ centre), 0)
    return _nan_to_infinity(spe), _nan_to_infinity(scores @ plane.precisions)


def _nan_to_infinity(values: Block) -> Block:
    """A finite reading so huge that ∞ − ∞ came of it must raise an alarm."""
    xp = namespace(values)
    return xp.where(xp.isnan(values), xp.full_like(values, xp.inf), values)


def _is_large(block: Block) -> bool:
    return isinstance(block, np.ndarray) and block.size >= blocks.COMPILED_CELLS and block.itemsize <= 8
