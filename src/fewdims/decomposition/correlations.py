"""The correlations between the columns that vary, and the classical tests of whether they suit factors."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special
from scipy.linalg import lapack

from fewdims.base import Projector
from fewdims.linalg import top_eigenpairs
from fewdims.linalg.ranges import in_units, summarise_in_range
from fewdims.linalg.rank import correlations_among
from fewdims.matrix import InMemory, Matrix, blocks, moments, require_memory
from fewdims.matrix.standardized import uncentred_gram

# Up to this many columns, the whole matrix is cheap however few the rows are.
_NARROW = 256
# A column of which the others leave less than this share unexplained is a sum of them.
_SINGULAR = 1e-11
# After its first rounds, a power iteration goes on only while each one cuts its residual by this factor.
_FIRST_ROUNDS, _MOST_ROUNDS, _QUICK = 3, 30, 3


@dataclass(frozen=True)
class ChiSquareTest:
    """A statistic, its degrees of freedom, and the chance of one so large if the hypothesis holds."""

    statistic: float
    dof: int
    p_value: float

    @classmethod
    def of(cls, statistic: float, dof: int) -> "ChiSquareTest | None":
        statistic = max(float(statistic), 0.0)
        return cls(statistic, dof, float(special.chdtrc(dof, statistic))) if dof > 0 else None


@dataclass(frozen=True)
class Inverse:
    matrix: np.ndarray
    log_determinant: float  # of the correlations themselves


@dataclass(frozen=True)
class Correlations:
    """``cells`` is the matrix R over the ``live`` columns or, for wide data, a root F with FFᵀ = R."""

    cells: np.ndarray
    wide: bool
    count: int
    mean: np.ndarray
    deviation: np.ndarray  # dividing by the count, as maximum likelihood does
    live: np.ndarray

    @classmethod
    def of(cls, matrix: Matrix, names: Any = None) -> "Correlations":
        count, n_columns = matrix.shape
        wide = n_columns > max(count, _NARROW) and matrix.traits.resident
        needed = n_columns * (32 * count if wide else 48 * n_columns)
        require_memory(needed, f"Correlating {n_columns:,} columns", "Use fewer columns, or PCA instead.")
        summary, unit = summarise_in_range(
            matrix, partial(moments, full=not wide), lambda found: found, by_column=True, names=names
        )
        live, norms = ~summary.constant(matrix.dtype), np.sqrt(summary.squares)
        if wide:
            cells = blocks.to_dense(in_units(matrix, unit).collect()).T[live].astype(np.float64, copy=False)
            cells -= summary.origin[live, None]
            cells -= summary.offset[live, None]
            cells *= 1 / norms[live, None]
        else:
            cells = correlations_among(summary, live)
        return cls(cells, wide, count, summary.mean * unit, norms * live / count**0.5 * unit, live)

    @property
    def size(self) -> int:
        return len(self.cells)

    @property
    def side(self) -> int:
        """That of the eigenproblems."""
        return self.cells.shape[1]

    def top(self, weights: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to ``k`` eigenpairs of R with its rows and columns times ``weights``."""
        if not (k := min(k, self.side)):
            return np.empty(0), np.empty((self.size, 0))
        if not self.wide:
            weighted = self.cells * weights
            weighted *= weights[:, None]
            if k < self.size:
                return top_eigenpairs(weighted, k)
            values, vectors, _ = lapack.dsyevd(weighted.T, overwrite_a=True)
            return values[::-1], vectors[:, ::-1].copy("F")
        values, left = top_eigenpairs(uncentred_gram(InMemory(self.cells), weights**2), k)
        left = left / np.sqrt(np.where(values > 0, values, np.inf))
        return values, Projector(left)(InMemory(self.cells)) * weights[:, None]

    def refined(self, weights: np.ndarray, near: np.ndarray, tol: float) -> tuple[Any, Any, float] | None:
        """`top` by power iteration from ``near``, and its last move. None unless a wide gap follows them."""
        weights, before = weights[:, None], np.inf
        for rounds in range(_MOST_ROUNDS):
            weighted = near * weights
            products = self.cells.dot(self.cells.T.dot(weighted) if self.wide else weighted) * weights
            negated, turn, failed = lapack.dsygv(-near.T.dot(products), near.T.dot(near))
            if failed or negated[-1] >= 0:
                break
            vectors, near = near.dot(turn), products.dot(turn / -negated)
            if (residual := float(np.abs((near - vectors) * np.sqrt(-negated)).max())) <= tol:
                return -negated, near, residual
            if rounds >= _FIRST_ROUNDS and not residual < before / _QUICK:
                break
            before = residual
        return None

    def inverse(self) -> Inverse | None:
        """None if some column is a sum of others, as it must be where there are too few rows."""
        if self.count <= self.size or not self.size:
            return None
        root, failed = lapack.dpotrf(self.cells, lower=True)
        if failed or root.diagonal().min() ** 2 < _SINGULAR:
            return None
        lower = lapack.dpotri(root, lower=True)[0]
        return Inverse(lower + np.tril(lower, -1).T, 2 * float(np.log(root.diagonal()).sum()))

    def sampling_adequacy(self, inverse: Inverse) -> tuple[float, np.ndarray]:
        """Kaiser, Meyer and Olkin's measure, overall and by column: how small partial correlations are."""
        factor, plain, partials = 1 / inverse.matrix.diagonal(), self.cells**2, inverse.matrix**2
        plain.flat[:: self.size + 1] = partials.flat[:: self.size + 1] = 0
        plain = plain.sum(axis=0)
        both = plain + factor.dot(partials) * factor
        with np.errstate(invalid="ignore"):
            return float(plain.sum() / both.sum()), plain / both

    def test(self, inverse: Inverse, n_factors: int, misfit: float) -> ChiSquareTest | None:
        """Whether so many factors suffice, with Bartlett's correction. With 0 it is his sphericity test."""
        size = self.size
        effective = self.count - 1 - (2 * size + 5) / 6 - 2 * n_factors / 3
        statistic = effective * (misfit - inverse.log_determinant - size)
        return ChiSquareTest.of(statistic, degrees_of_freedom(size, n_factors))


def degrees_of_freedom(size: int, n_factors: int) -> int:
    """Correlations less free loadings. Under zero, many solutions fit equally well."""
    rest = max(size - n_factors, 0)
    return (rest**2 - size - n_factors) // 2
