"""What the observed cells of a row say about its scores, under probabilistic PCA.

A row is ``loadings · z + offset + noise`` with z standard normal. Rows come standardised, with 0 for a
missing cell. Each needs a small symmetric matrix of its own: its lower triangle is packed into a column.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from fewdims.matrix.blocks import COMPILED_CELLS

# An observed zero is stored as this, so that one array holds both the values and the pattern.
_NOT_QUITE_ZERO = 1e-60
_PART_CELLS = 2**16
# For a small block, and below this many multiplications, NumPy is done before Numba could be imported.
_COMPILED_WORK = 2**22


def marked(rows: np.ndarray) -> np.ndarray:
    """Turn NaN into 0, and 0 into next to nothing, in place."""
    rows += _NOT_QUITE_ZERO
    return zeroed(rows)


def zeroed(rows: np.ndarray) -> np.ndarray:
    """Turn NaN into 0, in place. Scattered gaps make a masked write several times slower than this."""
    negative = np.fmin(rows, 0)
    np.fmax(rows, 0, out=rows)
    rows += negative
    return rows


@dataclass(frozen=True)
class Latent:
    """The model. ``coefficients`` has a row for each column of the data: its loadings, then its offset."""

    coefficients: np.ndarray
    noise: float

    @property
    def loadings(self) -> np.ndarray:
        return self.coefficients[:, :-1]

    @cached_property
    def _products(self) -> np.ndarray:
        first, second = triangle(self.coefficients.shape[1])
        columns = np.ascontiguousarray(self.coefficients.T)
        return columns[first] * (columns[second] / self.noise)

    def predict(self, rows: np.ndarray, n_rows: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The expected value of every cell before its noise, and the log-likelihood of each row."""
        values, likelihoods = np.empty(rows.shape), np.empty(len(rows))
        for part in self.parts(len(rows)):
            seen = (rows[part] != 0).astype(np.float64)
            moments, misfit = self.expect(rows[part], seen, n_rows or len(rows))
            np.matmul(moments[-self.coefficients.shape[1] :].T, self.coefficients.T, out=values[part])
            likelihoods[part] = -0.5 * (misfit + seen.sum(axis=1) * np.log(2 * np.pi * self.noise))
        return values, likelihoods

    def parts(self, n_rows: int) -> Iterator[slice]:
        """Runs of rows whose temporaries stay in cache."""
        height = max(256, _PART_CELLS // max(self._products.shape) // 32 * 32)
        return (slice(start, start + height) for start in range(0, n_rows, height))

    def expect(self, rows: np.ndarray, seen: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """E[uuᵀ] for u = (z, 1), packed, and each row's misfit: the log-determinant plus the distance.

        ``seen`` is 1 for an observed cell. ``n_rows`` is the size of the whole job.
        """
        size = self.coefficients.shape[1]
        packed = self._products @ seen.T
        along = self.coefficients.T @ rows.T / self.noise
        packed[-1] += np.einsum("ij,ij->i", rows, rows) / self.noise - 2 * along[-1]
        packed[-size:-1] = along[:-1] - packed[-size:-1]
        if n_rows * size**3 < _COMPILED_WORK and n_rows * rows.shape[1] < COMPILED_CELLS // 4:
            return packed, _condition(packed, size)
        from .posterior_kernels import condition

        return packed, condition(packed, size)

    def expect_complete(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For rows with no gap: the means of u, the covariance that they share, and the misfits."""
        scaled, centred = self.loadings / self.noise, rows - self.coefficients[:, -1]
        precision = self.loadings.T @ scaled + np.eye(scaled.shape[1])
        covariance, along = np.linalg.inv(precision), centred @ scaled
        scores = along @ covariance
        distances = np.einsum("ij,ij->i", centred, centred) / self.noise - np.sum(along * scores, axis=1)
        means = np.column_stack([scores, np.ones(len(rows))])
        return means, np.pad(covariance, (0, 1)), distances + np.linalg.slogdet(precision)[1]


@cache
def triangle(size: int) -> tuple[np.ndarray, ...]:
    """The row and the column of each packed entry."""
    return np.tril_indices(size)


@cache
def _places(size: int) -> np.ndarray:
    places = np.empty((size, size), np.intp)
    places[triangle(size)] = places.T[triangle(size)] = np.arange(size * (size + 1) // 2)
    return places


def unpacked(packed: np.ndarray, size: int) -> np.ndarray:
    """The symmetric matrices, stacked along the first axis."""
    return packed.T[..., _places(size)]


def _condition(packed: np.ndarray, size: int) -> np.ndarray:
    """Overwrite ``[[P, b], [bᵀ, r]]`` with the moments of z, whose precision is I + P; return the misfits.

    Sweeping each pivot (Goodnight, 1979) leaves minus the inverse, the solution and the residual.
    """
    places, (first, second) = _places(size), triangle(size)
    packed[places.diagonal()[:-1]] += 1
    misfit = np.zeros(packed.shape[1])
    for pivot in range(size - 1):
        column = packed[places[pivot]]
        ratio = column / column[pivot]
        packed -= ratio[first] * column[second]
        ratio[pivot] = -1 / column[pivot]
        packed[places[pivot]] = ratio
        misfit += np.log(column[pivot])
    misfit += packed[-1]
    means = packed[-size:]
    packed[:-size] = means[first[:-size]] * means[second[:-size]] - packed[:-size]
    packed[-1] = 1
    return misfit
