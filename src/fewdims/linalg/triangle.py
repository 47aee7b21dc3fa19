"""A mergeable triangular factor of centred rows, for data that cannot be read twice.

Unlike a scatter matrix, it keeps singular values far below the largest.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from fewdims.matrix import (
    Matrix,
    Moments,
    blocks,
    mask_weightless_rows,
    moments,
    require_finite,
    require_memory,
)
from fewdims.matrix.devices import to_host
from fewdims.matrix.protocol import BLOCK_CELLS
from fewdims.typing import Block

from . import routes
from .decompose import Decomposition
from .diagnostics import Diagnostics
from .problem import unit_deviation
from .promise import WELL_CONDITIONED
from .ranges import units

_WORTH_A_TRY = 48


@dataclass(frozen=True)
class Triangle:
    """``factorᵀ · factor`` is the scatter of the rows about ``origin + offset``. ``a + b`` merges."""

    count: float
    origin: np.ndarray
    offset: np.ndarray
    factor: np.ndarray

    @classmethod
    def of(
        cls, matrix: Matrix, weights: np.ndarray | None = None, names: Iterable[object] | None = None
    ) -> "Triangle":
        n_rows, n_columns = matrix.shape
        advice = "Use fit, which needs no such factor."
        require_memory(48 * min(n_rows, n_columns) * n_columns, "The factor of these rows", advice)
        matrix = mask_weightless_rows(matrix, weights)
        if n_rows >= 2 * n_columns:
            summary = moments(matrix, weights)
            if (factor := _cholesky(summary.scatter)) is not None:
                return cls(summary.count, summary.origin, summary.offset, factor)
        require_finite(matrix, names)
        return matrix.sweep(lambda block, rows: (None, _of_block(block, rows)), state=weights)[1]

    def __add__(self, other: "Triangle") -> "Triangle":
        if not (self.count and other.count):
            return self if self.count else other
        count = self.count + other.count
        gap = (other.origin - self.origin) + (other.offset - self.offset)
        between = gap * np.sqrt(self.count * other.count / count)
        factor = _triangular(np.concatenate([self.factor, other.factor, between[None]]))
        return Triangle(count, self.origin, self.offset + gap * (other.count / count), factor)

    def decompose(self, k: int, dtype: np.dtype, *, centre: bool, scale: bool) -> Decomposition:
        """Every component that the rows so far have, and null ones up to ``k``."""
        peaks = np.maximum(np.abs(self.factor).max(axis=0, initial=0), np.abs(self.origin))
        unit = np.ones(len(peaks)) if peaks.min() > 1e-25 and peaks.max() < 1e25 else units(peaks, scale)
        factor = self.factor / unit
        summary = Moments(self.count, self.origin / unit, self.offset / unit, (factor * factor).sum(axis=0))
        rows = factor if centre else np.vstack([factor, np.sqrt(self.count) * summary.mean])
        if scale:
            rows = rows * unit_deviation(summary, dtype)[1]
        spectrum = routes.axes_only(np.pad(rows, [(0, k - len(rows)), (0, 0)]) if k > len(rows) else rows)
        how = Diagnostics("triangle", "the rows came in batches", 1, spectrum.residual, measured=False)
        total = spectrum.values @ spectrum.values
        return Decomposition.of(spectrum, total, summary, dtype, scale, how).in_units(unit)


def _triangular(rows: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        factor = _cholesky(rows.T @ rows) if len(rows) > rows.shape[1] >= _WORTH_A_TRY else None
    return np.asarray(np.linalg.qr(rows, mode="r")) if factor is None else factor


def _cholesky(scatter: np.ndarray) -> np.ndarray | None:
    """The factor, where it is as good as QR's: no column is nearly a mix of others, whatever their units."""
    norms = np.sqrt(np.abs(scatter.diagonal()))
    if not 1e-100 < norms.min() <= norms.max() < 1e100:
        return None
    factor, failed = lapack.dpotrf(scatter / norms / norms[:, None])
    return None if failed or lapack.dpocon(factor, 1)[0] < WELL_CONDITIONED else factor * norms


def _of_block(block: Block, weights: np.ndarray | None) -> Triangle:
    """A few rows at a time, since they are made dense."""
    n_rows, n_columns = block.shape
    weights = np.ones(n_rows) if weights is None else to_host(weights)
    height = max(BLOCK_CELLS // n_columns, 4 * n_columns)
    total = Triangle(0.0, np.zeros(n_columns), np.zeros(n_columns), np.empty((0, n_columns)))
    for start in range(0, n_rows, height):
        part = slice(start, min(start + height, n_rows))
        if count := float(weights[part].sum()):
            rows = blocks.to_dense(blocks.slice_rows(block, part.start, part.stop)).astype(np.float64)
            origin = rows[np.argmax(weights[part])].copy()
            rows -= origin
            offset = weights[part] @ rows / count
            rows -= offset
            rows *= np.sqrt(weights[part])[:, None]
            total += Triangle(count, origin, offset, _triangular(rows))
    return total
