"""The principal components of all the rows, and of the rows outside each fold."""

from collections.abc import Callable, Iterator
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
from fewdims.matrix import InMemory, Standardized, blocks, host_rows, materialized, n_stored, pool, progress
from fewdims.matrix.devices import to_host
from fewdims.matrix.transposed import Transposed
from fewdims.typing import FloatArray

from .summaries import FoldedRows, is_wide

T = TypeVar("T")

# A scatter matrix gives ten digits of a component whose variance is at least this share of the first's.
_WELL_RESOLVED = 1e-6
# Up to here, the whole row space costs less than a few components of each fold.
_FEW_ROWS = 1000
# A row space for each fold repays while the cube of its size is under this many times the stored cells.
_CUBE_PER_CELL = 30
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


def in_row_space(rows: FoldedRows) -> Iterator[FoldedRows]:
    """Wide rows as their coordinates in their own span, which have the same scores; or else these rows.

    Each fold scales the columns in its own way, and so gets coordinates of its own.
    """
    assert rows.folds is not None
    folds, k, n_rows = rows.folds, rows.n_components, rows.matrix.shape[0]
    most_rows = (_CUBE_PER_CELL * n_stored(rows.matrix)) ** (1 / 3) if rows.scale else max(2 * k, _FEW_ROWS)
    if not is_wide(rows.matrix) or n_rows > most_rows:
        yield rows
        return
    for fold in range(folds.count) if rows.scale else [None]:
        reduced = FoldedRows(
            InMemory(_coordinates(rows, fold)),
            k,
            scale=False,
            targets=rows.targets,
            folds=folds if fold is None else folds.only(fold),
        )
        reduced.scale_targets = rows.scale
        yield reduced


def _coordinates(rows: FoldedRows, scaled_without: int | None) -> FloatArray:
    """From the rows' Gram matrix. The axes are as large as the data, so they are the last resort."""
    matrix, summary = rows.in_units, rows.training(None).rows
    n_rows, dtype = matrix.shape[0], blocks.float_dtype(rows.matrix.dtype)
    factor, unit = None, rows.unit[0]
    if scaled_without is not None:
        factor, unit = unit_deviation(rows.training(scaled_without).rows, dtype)[1], 1
    with pool.blas_for(n_rows):
        squares, left = np.linalg.eigh(Transposed(Standardized(matrix, summary, factor)).row_gram[0])
    # Centring leaves nothing of the smallest.
    squares, left = squares[:0:-1], left[:, :0:-1]
    sizes = (summary.squares + summary.count * summary.mean**2) * (1 if factor is None else factor**2)
    if squares[-1] > max(_WELL_RESOLVED * squares[0], np.finfo(dtype).eps ** 2 * sizes.max()):
        return left * (np.sqrt(squares) * unit)
    matrix = rows.matrix if factor is None else materialized(matrix.map(blocks.affine, factor, None, dtype))
    found = decompose(matrix, n_rows - 1, centre=True, tol=1e-9).top(n_rows - 1)
    kept = ~found.is_null(dtype)
    if found.left is not None:
        return found.left * (found.values * kept)
    return to_host(Projector(found.axes.T * kept, found.mean).lazily(matrix, np.dtype(float)).collect())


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
