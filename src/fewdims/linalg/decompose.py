"""The singular values and axes of a matrix, centred and scaled or not: what SVD, PCA and the models call."""

import math
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewdims.matrix import InMemory, Matrix, Moments, blas_threads_for, mask_weightless_rows, materialized
from fewdims.matrix.devices import adjoint

from .axes import orient
from .diagnostics import Diagnostics, Spectrum
from .direct import DirectProblem
from .planner import direct_plan, is_cheaper_loaded
from .problem import Problem, Request, unit_deviation
from .promise import Promise
from .ranges import summarise_in_range

_FIRST_GUESS = 16


@dataclass(frozen=True)
class Decomposition:
    """The top of the SVD of √weights · (X − mean) / scale, in double precision on the host."""

    values: np.ndarray  # descending
    axes: np.ndarray  # a row each
    total: float  # the norm of all the values, kept or not
    count: float  # rows, or the sum of their weights
    mean: np.ndarray  # of the columns, whether or not it was subtracted
    column_norms: np.ndarray  # of the centred columns
    scale: np.ndarray | None
    diagnostics: Diagnostics
    left: np.ndarray | None = None  # the left vectors as columns, where they came free
    observed_residual_norms: np.ndarray | None = None  # `residual_norms`, where cells were missing

    @property
    def explained_variance_ratio(self) -> np.ndarray:
        return (self.values / (self.total or 1)) ** 2

    @cached_property
    def _squared_axes(self) -> np.ndarray:
        return self.axes**2

    def top(self, k: int) -> "Decomposition":
        if k >= len(self.values):
            return self
        left = None if self.left is None else self.left[:, :k]
        rest = self.total, self.count, self.mean, self.column_norms, self.scale, self.diagnostics
        return Decomposition(self.values[:k], self.axes[:k], *rest, left, self.observed_residual_norms)

    def residual_norms(self) -> np.ndarray:
        """The norm of what the axes leave of each centred and scaled column."""
        if self.observed_residual_norms is not None:
            return self.observed_residual_norms
        unit = self.total or 1
        whole = (self.column_norms / unit / (1 if self.scale is None else self.scale)) ** 2
        return np.sqrt(np.maximum(whole - self.explained_variance_ratio @ self._squared_axes, 0)) * unit

    def varies(self, dtype: np.dtype) -> np.ndarray:
        """Which columns vary by more than the rounding of floats of this dtype."""
        return self.column_norms > np.finfo(dtype).eps * np.sqrt(self.count) * np.abs(self.mean)

    def is_null(self, dtype: np.dtype) -> np.ndarray:
        """Which values are only rounding: of the solver, or of input of this dtype along that axis."""
        eps, scale = np.finfo(dtype).eps, 1 if self.scale is None else self.scale
        sizes = np.hypot(self.column_norms, math.sqrt(self.count) * self.mean) / scale
        unit = sizes.max() or 1
        # In a wide table, the rounding of many columns piles up along a few axes.
        piled = max(1, 0.4 * (1 + math.sqrt(len(sizes) / (self.count or 1))))
        of_input = piled * eps * unit * np.sqrt(self._squared_axes @ (sizes / unit) ** 2)
        of_solver = max(1e-13, 8 * eps * self.diagnostics.measured) * self.values[:1]
        return self.values <= np.maximum(of_input, of_solver)

    def count_for(self, ratio: float) -> int:
        """The fewest components to exceed this explained variance ratio, or one more than were found."""
        cumulative = np.cumsum(self.explained_variance_ratio)
        return int(np.searchsorted(cumulative, ratio, side="right")) + 1 if self.total else 1

    def in_units(self, unit: np.ndarray) -> "Decomposition":
        """The result for the original columns, given this one for columns divided by ``unit``."""
        if (unit == 1).all():
            return self
        found = replace(self, mean=self.mean * unit, column_norms=self.column_norms * unit)
        if self.scale is None:
            return replace(found, values=self.values * unit[0], total=self.total * unit[0])
        return replace(found, scale=np.where(self.column_norms > 0, self.scale * unit, 1))

    @classmethod
    def of(
        cls,
        spectrum: Spectrum,
        total: float,
        summary: Moments,
        dtype: np.dtype,
        scale: bool,
        how: Diagnostics,
    ) -> "Decomposition":
        """Apply the sign rule, and keep what estimators need of the summary."""
        tie = 1e-5 if dtype.char in "efF" else 1e-8
        signs = orient(spectrum.vectors, tie)
        return cls(
            spectrum.values,
            adjoint(spectrum.vectors * signs),
            math.sqrt(total),
            summary.count,
            summary.mean,
            np.sqrt(summary.squares),
            unit_deviation(summary, dtype)[0] if scale else None,
            how,
            None if spectrum.left is None else spectrum.left * signs,
        )


def decompose(
    matrix: Matrix,
    k: int | float,
    *,
    centre: bool = False,
    scale: bool = False,
    weights: np.ndarray | None = None,
    tol: float | None = None,
    route: str | None = None,
    seed: int = 0,
    names: Iterable[object] | None = None,
    summary: Moments | None = None,
    both_sides: bool = False,
) -> Decomposition:
    """Find ``k`` components, or enough to explain a ratio ``k`` of the variance, and any that come free.

    ``route`` overrules the planner where it can work. ``names`` are the columns', for messages.
    ``summary`` is the weighted rows' full moments, if they are at hand. ``both_sides`` tells the planner
    that the caller will want the left vectors too.
    """
    k = k if isinstance(k, float) else int(k)
    promise = Promise.of(matrix.dtype, tol)
    request = Request(centre, scale, weights, matrix.dtype, promise, route, seed, isinstance(k, float))
    first = k if isinstance(k, int) else min(_FIRST_GUESS, *matrix.shape)
    masked = mask_weightless_rows(matrix, weights)
    if masked is not matrix:
        matrix = materialized(masked)
    if summary is None and is_cheaper_loaded(matrix, first, route):
        matrix = InMemory(matrix.collect())
    direct = direct_plan(matrix, route, first if both_sides else 0)

    def begin(rows: Matrix) -> Problem | DirectProblem:
        if direct:
            return DirectProblem(rows, request, direct, both_sides)
        return Problem(rows, request, first, summary if rows is matrix else None)

    # Iterations square the squares, and do so in single precision for such data.
    widest = 1e12 if matrix.dtype == np.float32 and not direct else 1e25
    with nullcontext() if direct else blas_threads_for(matrix, min(matrix.shape)):
        problem, unit = summarise_in_range(
            matrix, begin, lambda begun: begun.summary, by_column=scale, names=names, widest=widest
        )
        found = _solve(problem, k, first, min(matrix.shape))
    return found.in_units(unit)


def _solve(problem: Problem | DirectProblem, wanted: int | float, k: int, most: int) -> Decomposition:
    request = problem.request
    while True:
        spectrum, how = problem.solve(k)
        found = Decomposition.of(spectrum, problem.total, problem.summary, request.dtype, request.scale, how)
        if isinstance(wanted, int) or len(found.values) >= min(found.count_for(wanted), most):
            return found
        # Later components are no larger than the last one found, which bounds how many are missing.
        ratios = found.explained_variance_ratio
        missing = (wanted - ratios.sum()) / max(ratios[-1], 1e-300)
        k = int(min(most, max(2 * k, k + 2 * missing)))
        k = most if how.route == "gram" and 8 * k > most else k
