"""The singular values and axes of a matrix, centred and scaled or not: what SVD, PCA and the models call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fewdims.matrix import Matrix, Moments, blocks, require_finite, require_memory
from fewdims.matrix.devices import adjoint

from . import routes
from .axes import orient
from .diagnostics import Diagnostics, Spectrum
from .planner import Plan, choose_route
from .problem import Problem, Request, unit_deviation
from .promise import Promise

_FIRST_GUESS = 16


@dataclass(frozen=True)
class Decomposition:
    """The top of the SVD of √weights · (X − mean) / scale, in double precision on the host."""

    values: np.ndarray  # descending
    axes: np.ndarray  # a row each
    total: float  # the norm of all the values, kept or not
    count: float  # rows, or the sum of their weights
    mean: np.ndarray  # of the columns, whether or not it was subtracted
    spread: np.ndarray  # the norm of each centred column
    scale: np.ndarray | None
    diagnostics: Diagnostics
    left: np.ndarray | None = None  # the left vectors as columns, where they came free
    misfit: np.ndarray | None = None  # the norm that the axes leave of each column, where cells were missing

    @cached_property
    def shares(self) -> np.ndarray:
        return (self.values / (self.total or 1)) ** 2

    @cached_property
    def _squared_axes(self) -> np.ndarray:
        return self.axes**2

    def top(self, k: int) -> "Decomposition":
        if k >= len(self.values):
            return self
        left = None if self.left is None else self.left[:, :k]
        return replace(self, values=self.values[:k], axes=self.axes[:k], left=left)

    def left_over(self) -> np.ndarray:
        """The norm of what the axes leave of each centred and scaled column."""
        if self.misfit is not None:
            return self.misfit
        unit = self.total or 1
        whole = (self.spread / unit / (1 if self.scale is None else self.scale)) ** 2
        return np.sqrt(np.maximum(whole - self.shares @ self._squared_axes, 0)) * unit

    def is_null(self, dtype: np.dtype) -> np.ndarray:
        """Which values are only rounding: of the solver, or of input of this dtype along that axis."""
        eps, scale = np.finfo(dtype).eps, 1 if self.scale is None else self.scale
        sizes = np.hypot(self.spread, np.sqrt(self.count) * self.mean) / scale
        unit = sizes.max() or 1
        of_input = eps * unit * np.sqrt(self._squared_axes @ (sizes / unit) ** 2)
        of_solver = max(1e-13, 8 * eps * self.diagnostics.measured) * self.values[0]
        return self.values <= np.maximum(of_input, of_solver)

    def count_for(self, share: float) -> int:
        """The fewest components that hold more than this share of the total, or one more than were found."""
        return int(np.searchsorted(np.cumsum(self.shares), share, side="right")) + 1 if self.total else 1

    def in_units(self, unit: np.ndarray) -> "Decomposition":
        """The result for the original columns, given this one for columns divided by ``unit``."""
        found = replace(self, mean=self.mean * unit, spread=self.spread * unit)
        if self.scale is None:
            return replace(found, values=self.values * unit[0], total=self.total * unit[0])
        return replace(found, scale=np.where(self.spread > 0, self.scale * unit, 1))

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
        tie = 1e-8 if np.finfo(blocks.float_dtype(dtype)).bits > 32 else 1e-5
        signs = orient(spectrum.vectors, tie)
        return cls(
            spectrum.values,
            adjoint(spectrum.vectors * signs),
            float(np.sqrt(total)),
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
    names: Sequence[Any] | None = None,
    summary: Moments | None = None,
) -> Decomposition:
    """Find ``k`` components, or enough to hold a share ``k`` of the total, and any that come free.

    ``route`` overrules the planner where it can work. ``names`` are the columns', for messages.
    ``summary`` is the weighted rows' full moments, if they are at hand.
    """
    request = Request(centre, scale, weights, Promise.of(matrix.dtype, tol), route, seed)
    k = k if isinstance(k, float) else int(k)
    first = k if isinstance(k, int) else min(_FIRST_GUESS, *matrix.shape)
    if (plan := choose_route(matrix.shape, matrix.dtype, matrix.traits, first, route)).route == "direct":
        return _directly(matrix, request, plan, names)
    problem = Problem(matrix, request, first, summary)
    if _is_in_range(problem):
        return _solve(problem, k, first, matrix.dtype)
    unit, wide = units_of(matrix, scale, names), np.result_type(blocks.float_dtype(matrix.dtype), np.float64)
    problem = Problem(matrix.map(blocks.affine, 1 / unit, None, wide), request, first)
    return _solve(problem, k, first, matrix.dtype).in_units(unit)


def units_of(matrix: Matrix, by_column: bool, names: Sequence[Any] | None) -> np.ndarray:
    """The `units` of a matrix, from one pass. NaN or infinity raises, with its place."""
    with np.errstate(invalid="ignore"):
        _, peaks = matrix.sweep(lambda block, _: (None, blocks.peaks(block)), merge=np.maximum)
    if not np.isfinite(peaks).all():
        require_finite(matrix, names)
    return units(peaks, by_column)


def units(peaks: np.ndarray, by_column: bool) -> np.ndarray:
    """Powers of two that bring columns with these largest magnitudes near 1, without rounding."""
    exponents = np.frexp(peaks if by_column else np.full_like(peaks, peaks.max()))[1]
    return np.ldexp(1.0, np.clip(exponents, -1000, 1000))


def _directly(matrix: Matrix, request: Request, plan: Plan, names: Sequence[Any] | None) -> Decomposition:
    """LAPACK on a dense copy in double precision."""
    require_memory(plan.n_bytes, "The direct route", "Let the planner choose.")
    rows = blocks.to_dense(matrix.collect()).astype(np.result_type(matrix.dtype, np.float64), order="F")
    peaks, unit, weights = np.abs(rows).max(axis=0), None, request.weights
    if not 1e-100 < peaks.min(where=peaks > 0, initial=1) <= peaks.max(initial=1) < 1e100:
        require_finite(matrix, names)
        rows /= (unit := units(peaks, request.scale))
    origin = rows[0 if weights is None else weights.argmax()].copy()
    centred, shares = rows - origin, np.ones(len(rows)) if weights is None else weights
    count = float(shares.sum())
    centred -= (offset := shares @ centred / count)
    summary = Moments(count, origin, offset, shares @ np.abs(centred) ** 2)
    rows = centred if request.centre else rows
    if request.scale:
        rows *= unit_deviation(summary, matrix.dtype)[1]
    if weights is not None:
        rows *= np.sqrt(weights)[:, None]
    spectrum = routes.direct(rows)
    how = Diagnostics("direct", plan.reason, 1, spectrum.residual, measured=False)
    total = spectrum.values @ spectrum.values
    found = Decomposition.of(spectrum, total, summary, matrix.dtype, request.scale, how)
    return found if unit is None else found.in_units(unit)


def _solve(problem: Problem, wanted: int | float, k: int, dtype: np.dtype) -> Decomposition:
    most = min(problem.matrix.shape)
    while True:
        spectrum, diagnostics = problem.solve(k)
        found = Decomposition.of(
            spectrum, problem.total, problem.summary, dtype, problem.request.scale, diagnostics
        )
        if (
            isinstance(wanted, int)
            or found.count_for(wanted) <= len(found.values)
            or len(found.values) == most
        ):
            return found
        # Later components are no larger than the last one found, which bounds how many are missing.
        missing = (wanted - found.shares.sum()) / max(found.shares[-1], 1e-300)
        k = int(min(most, max(2 * k, k + 2 * missing)))
        k = most if diagnostics.route == "gram" and 8 * k > most else k


def _is_in_range(problem: Problem) -> bool:
    """Whether the data is finite, and its squares neither overflow nor underflow in the products to come."""
    low, high = (1e-12, 1e12) if problem.single else (1e-25, 1e25)
    summary = problem.summary
    sizes = np.maximum(np.abs(summary.mean), np.sqrt(summary.squares / summary.count))
    smallest = sizes[sizes > 0].min(initial=1) if problem.request.scale else sizes.max()
    return bool(smallest > low and sizes.max() < high)
