"""The singular values and axes of a matrix, centred and scaled or not: what SVD, PCA and the models call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewdims.matrix import Matrix, Moments, blocks, require_finite
from fewdims.matrix.devices import adjoint

from .axes import orient
from .diagnostics import Diagnostics, Spectrum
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

    @property
    def shares(self) -> np.ndarray:
        return (self.values / (self.total or 1)) ** 2

    def top(self, k: int) -> "Decomposition":
        if k >= len(self.values):
            return self
        left = None if self.left is None else self.left[:, :k]
        return replace(self, values=self.values[:k], axes=self.axes[:k], left=left)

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
) -> Decomposition:
    """Find ``k`` components, or enough to hold a share ``k`` of the total, and any that come free.

    ``route`` overrules the planner where it can work. ``names`` are the columns', for messages.
    """
    request = Request(centre, scale, weights, Promise.of(matrix.dtype, tol), route, seed)
    first = k if isinstance(k, int) else min(_FIRST_GUESS, *matrix.shape)
    problem = Problem(matrix, request, first)
    if _is_in_range(problem):
        return _solve(problem, k, first, matrix.dtype)
    with np.errstate(invalid="ignore"):
        _, peaks = matrix.sweep(lambda block, _: (None, blocks.peaks(block)), merge=np.maximum)
    if not np.isfinite(peaks).all():
        require_finite(matrix, names)
    unit, wide = units(peaks, scale), np.result_type(blocks.float_dtype(matrix.dtype), np.float64)
    problem = Problem(matrix.map(blocks.affine, 1 / unit, None, wide), request, first)
    return _solve(problem, k, first, matrix.dtype).in_units(unit)


def units(peaks: np.ndarray, by_column: bool) -> np.ndarray:
    """Powers of two that bring columns with these largest magnitudes near 1, without rounding."""
    exponents = np.frexp(peaks if by_column else np.full_like(peaks, peaks.max()))[1]
    return np.ldexp(1.0, np.clip(exponents, -1000, 1000))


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
