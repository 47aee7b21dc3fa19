"""What the observed cells of a row say about its scores, under probabilistic PCA.

A row is ``loadings · z + offset + noise`` with z standard normal, and u is (z, 1). Rows come standardised,
with 0 for a missing cell. Each needs a small symmetric matrix of its own, whose lower triangle is packed.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from .gaps import COMPILED_GAPPY_CELLS

# For a small block, and below this many multiplications, NumPy is done before Numba could be imported.
_COMPILED_WORK = 2**22


class Expected(NamedTuple):
    means: np.ndarray  # of u, for each row
    misfits: np.ndarray  # the log-determinant plus the distance
    # Given weights: Σ uuᵀ packed, over all rows and over each column's observed ones, and each column's Σ xu.
    sums: tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Latent:
    """The model. ``coefficients`` has a row for each column of the data: its loadings, then its offset."""

    coefficients: np.ndarray
    noise: float

    @property
    def loadings(self) -> np.ndarray:
        return self.coefficients[:, :-1]

    def is_large_job(self, n_rows: int) -> bool:
        n_columns, size = self.coefficients.shape
        return n_rows * size**3 >= _COMPILED_WORK or n_rows * n_columns >= COMPILED_GAPPY_CELLS

    def predict(self, rows: np.ndarray, n_rows: int = 0) -> np.ndarray:
        """The expected value of every cell before its noise. The rows may be a part of ``n_rows``."""
        return self.expect(rows, self.is_large_job(n_rows or len(rows))).means.dot(self.coefficients.T)

    def expect(self, rows: np.ndarray, compiled: bool, weights: np.ndarray | None = None) -> Expected:
        if compiled:
            return Expected(*self._compiled.expect(rows, weights))
        size, seen = self.coefficients.shape[1], (rows != 0).astype(np.float64)
        packed, along = self._products.dot(seen.T), self.coefficients.T.dot(rows.T) / self.noise
        packed[-1] += np.vecdot(rows, rows) / self.noise - 2 * along[-1]
        packed[-size:-1] = along[:-1] - packed[-size:-1]
        misfits = _condition(packed, size)
        means = packed[-size:]
        if weights is None:
            return Expected(means.T, misfits, ())
        first, second = triangle(size - 1)
        packed[:-size] = means.take(first, 0) * means.take(second, 0) - packed[:-size]
        moments = (packed * weights).T
        sums = packed.dot(weights), seen.T.dot(moments), rows.T.dot(moments[:, -size:])
        return Expected(means.T, misfits, sums)

    def __getstate__(self) -> dict[str, Any]:
        """Without the tables, which are large and laid out for this CPU."""
        return {"coefficients": self.coefficients, "noise": self.noise}

    @cached_property
    def _products(self) -> np.ndarray:
        first, second = triangle(self.coefficients.shape[1])
        return self.coefficients.T.take(first, 0) * (self.coefficients.T / self.noise).take(second, 0)

    @cached_property
    def _compiled(self) -> Any:
        from .posterior_kernels import Tables

        return Tables(np.ascontiguousarray(self.coefficients), self.noise)


def solve_packed(systems: np.ndarray, targets: np.ndarray, compiled: bool) -> np.ndarray:
    """A positive definite system for each row."""
    if compiled:
        from .posterior_kernels import solve

        return solve(systems, targets)
    return np.linalg.solve(systems.take(places(targets.shape[1]), 1), targets[..., None])[..., 0]


@cache
def triangle(size: int) -> tuple[np.ndarray, ...]:
    """The row and the column of each packed entry."""
    return np.tril_indices(size)


@cache
def places(size: int) -> np.ndarray:
    """Where each entry of the square is packed."""
    found = np.empty((size, size), np.intp)
    found[triangle(size)] = found.T[triangle(size)] = np.arange(size * (size + 1) // 2)
    return found


def _condition(packed: np.ndarray, size: int) -> np.ndarray:
    """Overwrite each column ``[[P, b], [bᵀ, r]]``, where z's precision is I + P, and return the misfits.

    Sweeping each pivot (Goodnight, 1979) leaves minus the covariance, the mean and the distance.
    """
    (first, second), pivots = triangle(size), np.empty((size - 1, packed.shape[1]))
    for pivot, entries in enumerate(places(size)[:-1]):
        column = packed.take(entries, 0)
        np.add(column[pivot], 1.0, out=pivots[pivot])
        column[pivot] = -1.0
        ratio = column / pivots[pivot]
        packed -= ratio.take(first, 0) * column.take(second, 0)
        packed[entries] = ratio
    misfits = np.log(pivots).sum(axis=0) + packed[-1]
    packed[-1] = 1
    return misfits
