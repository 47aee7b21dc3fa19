"""The principal components of all the rows, and of the rows outside each fold."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from fewdims.base import Projector
from fewdims.linalg import Decomposition, Diagnostics, choose_route, decompose
from fewdims.linalg.axes import graded_svd
from fewdims.linalg.diagnostics import Spectrum
from fewdims.linalg.problem import unit_deviation
from fewdims.linalg.promise import EPS, NOISE
from fewdims.linalg.ranges import in_units, summarise_in_range
from fewdims.linalg.routes import from_gram
from fewdims.matrix import InMemory, Matrix, Moments, Standardized, blocks, moments, pool, progress
from fewdims.matrix.checks import fits_in_memory
from fewdims.matrix.devices import to_host
from fewdims.matrix.protocol import all_but_one
from fewdims.matrix.transposed import Transposed

from .classifier import DOUBLE
from .joint import Joint, is_wide, joint_by_fold, merged

# A scatter matrix gives ten digits of a component whose variance is at least this share of the first's.
_CLEAR = 1e-6
# Up to here, the whole row space costs less than a few components of each fold.
_FEW_ROWS = 1000
# Up to here, a fold's components cost less than handing them to a thread.
_FEW_COLUMNS = 48


def whitener(found: Decomposition, dtype: np.dtype) -> Projector:
    """The map to scores of unit norm over the fitted rows. Null components and constant columns get 0."""
    dtype = blocks.float_dtype(dtype)
    weights = found.axes.T / np.where(found.is_null(dtype), np.inf, found.values)
    scale = 1 if found.scale is None else found.scale
    return Projector(weights * (found.varies(dtype) / scale)[:, None], found.mean)


def scores(matrix: Matrix, projector: Projector) -> Matrix:
    return projector.lazily(matrix, DOUBLE)


class Bases:
    """Up to ``most`` components for any fold. Tall data is read once, into a summary of each fold.

    ``summaries`` are in ``unit``. Where there are none, each fold costs a decomposition of its own.
    """

    def __init__(
        self, matrix: Matrix, most: int, scale: bool, *, targets: Any, folds: Any, seed: int, names: Any
    ) -> None:
        self.matrix, self.most, self.scale, self.folds = matrix, most, scale, folds
        self.seed, self.names, self.targets = seed, names, targets
        self.summaries: dict[int, Joint] = {}
        self.whole: Decomposition | None = None
        held = 1 if folds is None else int(folds.max()) + 1
        plan = choose_route(matrix, most)
        if not (is_wide(matrix) or plan.route == "lanczos") and fits_in_memory(
            8 * (5 * held + 5) * matrix.shape[1] ** 2
        ):
            self.summaries, self.unit = summarise_in_range(
                matrix,
                lambda rows: joint_by_fold(rows, targets, folds),
                lambda summaries: merged(map(_diagonal, summaries.values())).rows,
                by_column=scale,
                names=names,
            )

    def for_folds(self) -> "Bases":
        """These bases or, for wide data, those of its row space, which give the same scores.

        Scaled columns have no such short cut, since each fold scales them in its own way.
        """
        n_rows = self.matrix.shape[0]
        if self.scale or not is_wide(self.matrix) or n_rows > max(2 * self.most, _FEW_ROWS):
            return self
        rows, folds = InMemory(self._coordinates()), self.folds
        return Bases(rows, self.most, False, targets=self.targets, folds=folds, seed=self.seed, names=None)

    def outside_folds(self, count: int) -> Iterator[tuple[Projector, Joint | None]]:
        """For each fold, the whitener of the other rows, and their summary if there is one."""
        parts = [self.summaries[fold] for fold in sorted(self.summaries)]
        training = list(islice(all_but_one(parts), count)) if parts else []
        each: Any = pool.each if self.matrix.shape[1] > _FEW_COLUMNS else map
        ready = list(each(lambda joint: self._from_summary(joint.rows, self.most), training))
        for fold in range(count):
            progress.report("cross-validation", fold, count)
            found = ready[fold] if ready else self._decompose(self.most, (self.folds != fold).astype(float))
            yield whitener(found.top(self.most), self.matrix.dtype), training[fold] if training else None

    def of_all(self, k: int) -> tuple[Decomposition, Joint | None]:
        """The top ``k`` of all the rows, and their summary if that was exact enough to give them."""
        if self.summaries:
            total = merged(self.summaries.values())
            found = self._from_summary(total.rows, k, resolve=False)
            if found.values[-1] > np.sqrt(_CLEAR) * found.values[0]:
                return found, total
        return (self.whole or self._decompose(k)).top(k), None

    def _coordinates(self) -> np.ndarray:
        """The rows in their own space. Its axes are as large as the data, so they are the last resort."""
        matrix, dtype = self.matrix, blocks.float_dtype(self.matrix.dtype)
        summary, unit = summarise_in_range(
            matrix, partial(moments, full=False), lambda found: found, by_column=False, names=self.names
        )
        rows = Transposed(Standardized(in_units(matrix, unit), summary))
        with pool.blas_for(matrix.shape[0]):
            squares, left = np.linalg.eigh(rows.whole_gram[0])
        rounding = np.finfo(dtype).eps ** 2 * (summary.squares + summary.count * summary.mean**2).max()
        if squares[1] > max(_CLEAR * squares[-1], rounding):  # Centring leaves nothing of the first.
            return left[:, :0:-1] * (np.sqrt(squares[:0:-1]) * unit[0])
        self.whole = found = self._decompose(len(left) - 1)
        kept = ~found.is_null(dtype)
        if found.left is None:
            return to_host(scores(matrix, Projector(found.axes.T, found.mean)).collect()) * kept
        return found.left * (found.values * kept)

    def _decompose(self, k: int, weights: Any = None, tol: float | None = None) -> Decomposition:
        """Single precision's promise is too loose to tell a very small component from a null one."""
        options: Any = {"scale": self.scale, "seed": self.seed, "names": self.names, "tol": tol}
        found = decompose(self.matrix, k, centre=True, weights=weights, **options)
        rough = not tol and self.matrix.dtype.char in "ef" and found.values[k - 1] < 1e-4 * found.values[0]
        return self._decompose(k, weights, 1e-9) if rough else found

    def _from_summary(self, rows: Moments, k: int, resolve: bool = True) -> Decomposition:
        scatter, dtype = rows.scatter, self.matrix.dtype
        if self.scale:
            factor = unit_deviation(rows, dtype)[1]
            scatter = scatter * factor * factor[:, None]
        spectrum = _spectrum(scatter, k, resolve)
        size = len(scatter)
        how = Diagnostics(
            "gram", f"one pass gives the {size:,} × {size:,} scatter", 1, spectrum.residual, False
        )
        found = Decomposition.of(spectrum, max(np.trace(scatter), 0), rows, dtype, self.scale, how)
        return found.in_units(self.unit)


def _spectrum(scatter: np.ndarray, k: int, resolve: bool) -> Spectrum:
    """Values that are only rounding are zero. With ``resolve``, those of columns in small units are kept."""
    found, noise = from_gram(scatter, k, EPS, 0.0)
    values, vectors = np.where(found.values**2 > NOISE * noise, found.values, 0), found.vectors
    norms = np.sqrt(np.maximum(scatter.diagonal(), 0))
    uneven = norms[norms > 0].min(initial=np.inf) ** 2 < _CLEAR * norms.max() ** 2
    if resolve and uneven and values[-1] < 1e-5 * values[0]:
        values, vectors = graded_svd(scatter, NOISE**2 * EPS)
        values, vectors = values[:k], vectors[:, :k]
    return Spectrum(values, vectors, 0, found.residual)


def _diagonal(joint: Joint) -> Joint:
    return replace(joint, rows=replace(joint.rows, scatter=joint.rows.scatter.diagonal()))
