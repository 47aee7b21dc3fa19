"""The top of a spectrum from the Gram matrix of randomly rounded rows, checked against the promise.

With A the rows and Δ their rounding errors, that matrix is off by E = AᵀΔ + ΔᵀA + ΔᵀΔ. The cells of Δ are
independent, have mean zero and lie within a known step, whatever the data, and that bounds E.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewdims.matrix import Operand, pool

from .diagnostics import Spectrum
from .planner import correction_width
from .promise import EPS, NOISE, Promise
from .symmetric import top_of_gram

# Each bound allows for this many standard deviations of its random part.
_DEVIATIONS = 5
# The rounding itself leaves larger residuals than this share of each value.
_ROUGH_TOLERANCE = 1e-7


@dataclass(frozen=True)
class RoundedGram:
    """The Gram matrix of ``count`` rounded rows."""

    matrix: np.ndarray
    count: float
    deviation: np.ndarray  # a bound on the standard deviation of the errors in each column
    rounding: float  # the unit roundoff of the floats that were rounded

    def product_errors(self, vectors: np.ndarray, norms: np.ndarray, largest: float) -> np.ndarray:
        """A bound on ‖Ev‖ for each column v, given each ‖Av‖ and A's largest singular value."""
        of_rows = math.sqrt(max(self.matrix.trace(), 0)) + _DEVIATIONS * largest
        first_order = self._column_error * norms + of_rows * self._deviations_along(vectors)
        return first_order + self.count * np.linalg.norm(self.deviation[:, None] ** 2 * vectors, axis=0)

    def value_errors(self, vectors: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """How far each eigenvalue may have moved, even among close ones."""
        along = self._deviations_along(vectors)
        shift = self._column_error + (math.sqrt(len(vectors)) + _DEVIATIONS) * along
        return 2 * np.sqrt(np.maximum(squares, 0)) * shift + self.count * along**2

    @cached_property
    def _column_error(self) -> float:
        """A bound on ‖Δᵀu‖ for a unit vector u."""
        return float(np.linalg.norm(self.deviation) + _DEVIATIONS * self.deviation.max())

    def _deviations_along(self, vectors: np.ndarray) -> np.ndarray:
        """The standard deviation of a cell of Δv."""
        return np.sqrt(self.deviation**2 @ vectors**2)


def from_rounded_gram(
    gram: RoundedGram, operand: Operand, k: int, promise: Promise, dtype: np.dtype
) -> tuple[Spectrum, bool]:
    """The top ``k`` values, and whether they keep the promise. A pass in ``dtype`` may correct them."""
    size, width = len(gram.matrix), correction_width(k)
    may_correct = 4 * width <= size
    squares, vectors = top_of_gram(gram.matrix, width if may_correct else k, _ROUGH_TOLERANCE)
    values = np.sqrt(np.maximum(squares, 0))
    residuals = gram.product_errors(vectors, values, values[0]) + _ROUGH_TOLERANCE * squares
    errors = gram.value_errors(vectors, squares)
    rough = _checked(gram, squares[:k], vectors[:, :k], residuals[:k], errors[:k], promise, passes=0)
    if rough[1] or not may_correct:
        return rough
    with pool.serial_blas():
        return _corrected(gram, vectors, operand, squares[-1] + errors[-1], k, promise, dtype)


def _corrected(
    gram: RoundedGram,
    basis: np.ndarray,
    operand: Operand,
    ceiling: float,
    k: int,
    promise: Promise,
    dtype: np.dtype,
) -> tuple[Spectrum, bool]:
    """Make the Gram matrix exact on the span of ``basis``, and solve again.

    E then acts only on the small part of each vector that lies outside that span. No eigenvalue out there is
    above ``ceiling``.
    """
    missing = operand.normal(basis, dtype) - gram.matrix @ basis
    half = (missing - basis @ (basis.T @ missing) / 2) @ basis.T
    solver_tolerance = promise.residual / 100
    squares, vectors = top_of_gram(gram.matrix + half + half.T, k, solver_tolerance)
    outside = vectors - basis @ (basis.T @ vectors)
    lengths = np.linalg.norm(outside, axis=0)
    residuals = gram.product_errors(outside, math.sqrt(max(ceiling, 0)) * lengths, math.sqrt(max(ceiling, 0)))
    gaps = squares - ceiling
    with np.errstate(all="ignore"):
        errors = np.where(gaps > 0, residuals * (lengths + residuals / gaps), np.inf)
    of_solver = solver_tolerance * squares + NOISE * EPS * operand.hidden
    return _checked(gram, squares, vectors, residuals + of_solver, errors + of_solver, promise, passes=1)


def _checked(
    gram: RoundedGram,
    squares: np.ndarray,
    vectors: np.ndarray,
    residuals: np.ndarray,
    errors: np.ndarray,
    promise: Promise,
    passes: int,
) -> tuple[Spectrum, bool]:
    """Add the rounding of floats to these bounds, as `from_gram` does, and compare them with the promise."""
    largest = squares[0] or 1
    errors = errors + NOISE * (EPS * largest + gram.rounding * (gram.matrix.diagonal() @ vectors**2))
    residual = residuals.max() / largest + NOISE * (EPS * math.sqrt(len(vectors)) + gram.rounding / 4)
    is_kept = residual <= promise.residual and bool((errors <= promise.slack(squares, largest)).all())
    remark = "it was summed in 16 bits" + (", and a second pass corrected it" if passes else "")
    return Spectrum(np.sqrt(np.maximum(squares, 0)), vectors, passes, residual, remark=remark), is_kept
