"""The principal components of all the rows, and of the rows outside each fold."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from fewdims.base import Projector
from fewdims.linalg import Decomposition, Diagnostics, decompose
from fewdims.linalg.axes import graded_svd
from fewdims.linalg.diagnostics import Spectrum
from fewdims.linalg.problem import unit_deviation
from fewdims.linalg.promise import EPS, NOISE
from fewdims.linalg.routes import from_gram
from fewdims.matrix import InMemory, Standardized, blocks, host_rows, pool, progress
from fewdims.matrix.devices import to_host
from fewdims.matrix.transposed import Transposed
from fewdims.typing import FloatArray

from .summaries import FoldedRows, is_wide

T = TypeVar("T")

# A scatter matrix gives ten digits of a component whose variance is at least this share of the first's.
_WELL_RESOLVED = 1e-6
# Up to here, the whole row space costs less than a few components of each fold.
_FEW_ROWS = 1000
# Up to here, a fold's components cost less than handing them to a thread.
_FEW_COLUMNS = 48
_WHOLE_SPECTRUM_SHARE = 0.06


@dataclass(frozen=True)
class Whitener(Projector):
    """The map to scores of unit norm over the fitted rows."""

    mean: FloatArray = field()


def principal_components(rows: FoldedRows, k: int, fold: int | None = None) -> Decomposition:
    """At least the top ``k`` components of the rows outside a fold, or of all the used rows.

    Those of all the rows keep the accuracy promise, if need be by further passes.
    """
    if rows.has_scatter:
        found = _from_scatter(rows, k, fold)
        if fold is not None or is_well_resolved(found):
            return found
    # Single precision's promise is too loose to tell a very small component from a null one.
    summary = None if rows.has_scatter else rows.training(fold).rows
    found = decompose(
        rows.in_units, k, centre=True, scale=rows.scale, weights=rows.weights(fold), tol=1e-9, summary=summary
    )
    return found.in_units(rows.unit)


def is_well_resolved(found: Decomposition) -> bool:
    """Whether a scatter matrix has all the digits that these components need."""
    return bool(found.values[-1] > np.sqrt(_WELL_RESOLVED) * found.values[0])


def whitening(found: Decomposition, dtype: np.dtype) -> Whitener:
    """Null components and constant columns get 0."""
    dtype = blocks.float_dtype(dtype)
    weights = found.axes.T / np.where(found.is_null(dtype), np.inf, found.values)
    scale = 1 if found.scale is None else found.scale
    return Whitener(weights * (found.varies(dtype) / scale)[:, None], found.mean)


def for_each_fold(rows: FoldedRows, work: Callable[[int], T]) -> list[T]:
    """``work(fold)`` for each fold that is held out: on the pool, unless each would read a file again."""
    assert rows.folds is not None
    count = rows.folds.count
    rows.training(0)  # The threads then share these sums.
    if rows.matrix.shape[1] > _FEW_COLUMNS and (rows.has_scatter or host_rows(rows.matrix) is not None):
        return pool.each(work, range(count))
    results = []
    for fold in range(count):
        progress.report("cross-validation", fold, count)
        results.append(work(fold))
    return results


def in_row_space(rows: FoldedRows) -> FoldedRows:
    """Wide rows as their coordinates in their own span, which have the same scores; or else these rows.

    Scaled columns have no such short cut, since each fold scales them in its own way.
    """
    if rows.scale or not is_wide(rows.matrix) or rows.matrix.shape[0] > max(2 * rows.n_components, _FEW_ROWS):
        return rows
    coordinates = InMemory(_coordinates(rows))
    return FoldedRows(coordinates, rows.n_components, scale=False, targets=rows.targets, folds=rows.folds)


def _coordinates(rows: FoldedRows) -> FloatArray:
    """From the rows' Gram matrix. The axes are as large as the data, so they are the last resort."""
    matrix, summary = rows.in_units, rows.training(None).rows
    n_rows, dtype = matrix.shape[0], blocks.float_dtype(rows.matrix.dtype)
    with pool.blas_for(n_rows):
        squares, left = np.linalg.eigh(Transposed(Standardized(matrix, summary)).row_gram[0])
    # Centring leaves nothing of the smallest.
    squares, left = squares[:0:-1], left[:, :0:-1]
    rounding = np.finfo(dtype).eps ** 2 * (summary.squares + summary.count * summary.mean**2).max()
    if squares[-1] > max(_WELL_RESOLVED * squares[0], rounding):
        return left * (np.sqrt(squares) * rows.unit[0])
    found = decompose(rows.matrix, n_rows - 1, centre=True, tol=1e-9).top(n_rows - 1)
    kept = ~found.is_null(dtype)
    if found.left is not None:
        return found.left * (found.values * kept)
    return to_host(Projector(found.axes.T * kept, found.mean).lazily(rows.matrix, np.dtype(float)).collect())


def _from_scatter(rows: FoldedRows, k: int, fold: int | None) -> Decomposition:
    summary, dtype = rows.training(fold).rows, rows.matrix.dtype
    scatter = summary.scatter
    if rows.scale:
        factor = unit_deviation(summary, dtype)[1]
        scatter = scatter * factor * factor[:, None]
    spectrum, size = _spectrum(scatter, k, of_fold=fold is not None), len(scatter)
    how = Diagnostics("gram", f"one pass gives the {size:,} × {size:,} scatter", 1, spectrum.residual, False)
    found = Decomposition.of(spectrum, max(np.trace(scatter), 0), summary, dtype, rows.scale, how)
    return found.in_units(rows.unit)


def _spectrum(scatter: FloatArray, k: int, of_fold: bool) -> Spectrum:
    """Values that are only rounding are zero. A fold gets no second pass, so it resolves small units."""
    # Folds run side by side, which only NumPy's solver for the whole spectrum lets threads do.
    n_found = len(scatter) if of_fold and k >= _WHOLE_SPECTRUM_SHARE * len(scatter) else k
    found, noise = from_gram(scatter, n_found, EPS, 0.0)
    values, vectors = np.where(found.values**2 > NOISE * noise, found.values, 0), found.vectors
    squares = scatter.diagonal()
    has_mixed_units = squares[squares > 0].min(initial=np.inf) < _WELL_RESOLVED * squares.max()
    if of_fold and has_mixed_units and values[k - 1] < 1e-5 * values[0]:
        values, vectors = graded_svd(scatter, NOISE**2 * EPS)
    return Spectrum(values[:k], vectors[:, :k], 0, found.residual)
