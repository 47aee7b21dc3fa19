"""The correlation matrix that factor analysis works on, from rows or from a covariance matrix."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.linalg import lapack

from fewdims.linalg import top_eigenpairs
from fewdims.linalg.ranges import in_units, summarise_in_range
from fewdims.linalg.rank import correlations_among
from fewdims.matrix import (
    InMemory,
    Matrix,
    MissingValueError,
    blocks,
    moments,
    require_memory,
    rereads_freely,
)

from ..missing.observed import sample_has_missing, summarize_columns
from .pairwise import pairwise_correlations
from .polychoric import polychoric_correlations

# Up to this many columns, the whole matrix is cheap however few the rows are.
_NARROW = 256
# A column of which the others leave less than this fraction unexplained is a sum of them.
_SINGULAR = 1e-11
# After its first steps, subspace iteration goes on only while each cuts its residual by this factor.
_FREE_SUBSPACE_STEPS, _MAX_SUBSPACE_STEPS, _MIN_GAP = 3, 30, 3
_EIGEN_TOL = 1e-9
# As in psych, tests count every row. Where a typical pair has less than this fraction of them, they do not.
_NEARLY_COMPLETE = 0.9


@dataclass(frozen=True)
class Inverse:
    matrix: np.ndarray
    log_determinant: float  # of the correlations themselves


@dataclass(frozen=True)
class Correlations:
    """The matrix R over the ``varying`` columns. For wide data ``values`` is a root F, with FFᵀ = R."""

    values: np.ndarray
    mean: np.ndarray
    std: np.ndarray  # dividing by the count, as maximum likelihood does
    varying: np.ndarray
    n_samples: int | None
    # The complete, continuous rows that would give correlations as precise as these.
    effective_n: float | None
    n_missing: int = 0
    is_root: bool = False

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def max_rank(self) -> int:
        return self.values.shape[1]

    def among(self, columns: np.ndarray) -> np.ndarray:
        """The correlations of a few of the varying columns."""
        rows = self.values[columns]
        return rows @ rows.T if self.is_root else rows[:, columns]

    def eigenvalues(self) -> np.ndarray:
        """All that need not be zero, descending."""
        return np.linalg.eigvalsh(self.small_square)[::-1]

    @cached_property
    def small_square(self) -> np.ndarray:
        """R, or FᵀF, which has the same eigenvalues but for zeros."""
        return self.values.T @ self.values if self.is_root else self.values

    def top_eigenpairs(self, weights: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to ``k`` eigenpairs of R with its rows and columns times ``weights``."""
        k = min(k, self.max_rank)
        if not k:
            return np.empty(0), np.empty((self.size, 0))
        if not self.is_root:
            weighted = self.values * weights
            weighted *= weights[:, None]
            return top_eigenpairs(weighted, k, _EIGEN_TOL)
        root = InMemory(self.values)
        gram = root.sweep(_weighted_gram, state=weights**2)[1]
        values, left = top_eigenpairs(gram, k)
        return values, self.values @ (left / np.sqrt(np.where(values > 0, values, np.inf))) * weights[:, None]

    def refine_eigenpairs(
        self, weights: np.ndarray, guess: np.ndarray, tol: float
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """`top_eigenpairs` by subspace iteration from a guess, or None unless a wide gap follows them."""
        weights, previous = weights[:, None], np.inf
        for iteration in range(_MAX_SUBSPACE_STEPS):
            weighted = guess * weights
            products = self.values @ (self.values.T @ weighted if self.is_root else weighted) * weights
            negated, turn, failed = lapack.dsygv(-guess.T @ products, guess.T @ guess)
            if failed or negated[-1] >= 0:
                break
            values, vectors = -negated, guess @ turn
            guess = products @ (turn / values)
            residual = np.abs((guess - vectors) * np.sqrt(values)).max()
            if residual <= tol:
                return values, guess
            if iteration >= _FREE_SUBSPACE_STEPS and not residual < previous / _MIN_GAP:
                break
            previous = residual
        return None

    @cached_property
    def inverse(self) -> Inverse | None:
        """None if some column is a sum of others, as it must be where there are too few rows."""
        if self.is_root or (self.n_samples or np.inf) <= self.size:
            return None
        root, failed = lapack.dpotrf(self.values, lower=True)
        if failed or root.diagonal().min() ** 2 < _SINGULAR:
            return None
        lower = lapack.dpotri(root, lower=True)[0]
        return Inverse(lower + np.tril(lower, -1).T, 2 * float(np.log(root.diagonal()).sum()))


def from_rows(
    matrix: Matrix, names: Sequence[object] | None, *, polychoric: bool, allow_root: bool
) -> Correlations:
    """Pearson or polychoric correlations. With missing values, each pair uses the rows that have both."""
    found = None
    if not sample_has_missing(matrix):
        with suppress(MissingValueError):
            found = _of_complete_rows(matrix, names, allow_root and not polychoric)
    if found is None:
        found = _of_incomplete_rows(matrix, names)
    if not found.size:
        raise ValueError("Every column is constant, so there are no correlations to explain.")
    if polychoric:
        values, efficiency = polychoric_correlations(matrix, found.varying, found.values, names)
        found = replace(found, values=values, effective_n=efficiency * (found.effective_n or 0))
    return _smoothed(found) if polychoric or found.n_missing else found


def from_covariance(covariance: np.ndarray, n_samples: int | None) -> Correlations:
    std, size = np.sqrt(covariance.diagonal()), len(covariance)
    values = covariance / std / std[:, None]
    return _smoothed(Correlations(values, np.zeros(size), std, np.ones(size, bool), n_samples, n_samples))


def _of_complete_rows(matrix: Matrix, names: Sequence[object] | None, allow_root: bool) -> Correlations:
    n_rows, n_columns = matrix.shape
    is_root = allow_root and n_columns > max(n_rows, _NARROW) and rereads_freely(matrix)
    _require_room(n_columns, 32 * n_rows if is_root else 48 * n_columns)
    summary, unit = summarise_in_range(
        matrix, partial(moments, full=not is_root), lambda found: found, by_column=True, names=names
    )
    varying, norms = ~summary.constant(matrix.dtype), np.sqrt(summary.squares)
    if is_root:
        values = blocks.to_dense(in_units(matrix, unit).collect()).T[varying].astype(np.float64, copy=False)
        values -= summary.origin[varying, None]
        values -= summary.offset[varying, None]
        values *= 1 / norms[varying, None]
    else:
        values = correlations_among(summary, varying)
    std = norms * varying / n_rows**0.5 * unit
    return Correlations(values, summary.mean * unit, std, varying, n_rows, n_rows, is_root=is_root)


def _of_incomplete_rows(matrix: Matrix, names: Sequence[object] | None) -> Correlations:
    summary = summarize_columns(matrix, None, names)
    _require_room(matrix.shape[1], 120 * matrix.shape[1])
    data, scaling = summary.standardize(scale=True)
    values, pair_count = pairwise_correlations(data)
    n_rows = int(summary.weights.sum())
    n_samples = n_rows if pair_count >= _NEARLY_COMPLETE * n_rows else round(pair_count)
    std = summary.std * np.sqrt((summary.counts - 1) / summary.counts)
    return Correlations(values, summary.mean, std, scaling.varying, n_samples, pair_count, summary.n_missing)


def _smoothed(correlations: Correlations) -> Correlations:
    """Correlations that were estimated pair by pair need not be those of any data. This makes them so."""
    if not lapack.dpotrf(correlations.values + 1e-9 * np.eye(correlations.size))[1]:
        return correlations
    values, vectors = np.linalg.eigh(correlations.values)
    warnings.warn(
        f"The correlation matrix has a negative eigenvalue ({values[0]:.2g}), so it was smoothed, and the "
        "tests of fit are approximate.",
        stacklevel=5,
    )
    # An eigenvalue under the size of the most negative one is all error. Raising it only to 0 would pass
    # that error off as an exact identity among the columns.
    smoothed = (vectors * np.maximum(values, -values[0])) @ vectors.T
    factor = smoothed.diagonal() ** -0.5
    return replace(correlations, values=smoothed * factor * factor[:, None])


def _require_room(n_columns: int, bytes_per_column: int) -> None:
    advice = "Use fewer columns, or PCA instead."
    require_memory(n_columns * bytes_per_column, f"Correlating {n_columns:,} columns", advice)


def _weighted_gram(block: np.ndarray, weights: np.ndarray) -> tuple[None, np.ndarray]:
    return None, blocks.gram(block, np.zeros(block.shape[1]), weights)[0]
