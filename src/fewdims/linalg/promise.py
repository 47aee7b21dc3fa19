"""The accuracy promise, as numbers that the routes check themselves against."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from fewdims.messages import Message, Parameter

EPS = float(np.finfo(np.float64).eps)
# An eigenvalue of a Gram matrix may be off by this many roundoffs of the largest.
NOISE = 16
# Eigenvalues above this share of the largest keep ten digits in a Gram matrix.
WELL_CONDITIONED = 1e-5
_TIGHTEST = 1e-14


@dataclass(frozen=True)
class Promise:
    """Each σ is within ``relative·σ + absolute·σ₁``, and each axis has ‖Cv − λv‖ ≤ ``residual``·λ₁."""

    relative: float
    absolute: float
    residual: float

    @classmethod
    def of(cls, dtype: np.dtype, tol: float | None = None) -> "Promise":
        """The default for this dtype, or with ``tol`` as the residual and the rest in proportion."""
        if tol is not None and not (isinstance(tol, Real) and 0 <= tol < 1):
            raise ValueError(
                Message(f"$tol must be at least 0 and under 1; got {tol!r}.", tol=Parameter("tol"))
            )
        single = dtype.char in "efF"
        default = 1e-5 if single else 1e-9
        residual = max(tol, _TIGHTEST) if tol else default
        absolute = min(residual, 1e-5) if single else residual / 1000
        return cls(10 * residual, max(absolute, _TIGHTEST), residual)

    @property
    def allows_single(self) -> bool:
        return self.absolute >= 1e-5

    def slack(self, squares: np.ndarray, largest: float) -> np.ndarray:
        """How far each σ² may be off, given σ₁²."""
        values = np.sqrt(np.maximum(squares, 0))
        error = self.relative * values + self.absolute * np.sqrt(max(largest, 0))
        return error * np.maximum(2 * values - error, error)
