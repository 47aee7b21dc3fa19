"""Control limits for SPE and T², which together let through all but a given share of new normal rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, fdtri

from fewdims.typing import FloatArray

from .subspace import Subspace

# With this many rows expected past a limit, their empirical distribution serves. Heavy tails and a few
# faulty rows then cannot mislead it, as they do the moments.
_FEWEST_EXCEEDANCES = 5
# Before moments are taken, values are winsorised at this multiple of this quantile.
_WINSOR_MULTIPLE, _WINSOR_QUANTILE = 10, 0.95
_TINY = float(np.finfo(np.float64).tiny)


class Limits(NamedTuple):
    spe: float
    t2: float


@dataclass(frozen=True)
class Residuals:
    """The variances of the components that a subspace leaves out, for the textbook limit of the SPE."""

    total: float
    squares: float  # the sum of their squares, as far as they are known
    wide: bool  # whether there are too few rows to span the columns


@dataclass(frozen=True)
class _ScaledChiSquare:
    """The multiple of a χ² distribution that has this mean and variance (Box, 1954)."""

    mean: float
    variance: float

    @classmethod
    def fit(cls, sample: FloatArray) -> "_ScaledChiSquare":
        ceiling = _WINSOR_MULTIPLE * np.quantile(sample, _WINSOR_QUANTILE, method="lower")
        sample = np.minimum(sample, ceiling) if ceiling > 0 else sample
        return cls(float(sample.mean()), float(sample.var(ddof=1)))

    def limit(self, rate: float) -> float:
        if not (self.mean > 0 and self.variance > 0):
            return self.mean
        return float(self.variance / (2 * self.mean) * chdtri(2 * self.mean**2 / self.variance, rate))

    def rate(self, limit: float) -> float:
        if not (self.mean > 0 and self.variance > 0):
            return 0.0
        return float(chdtrc(2 * self.mean**2 / self.variance, 2 * self.mean * limit / self.variance))


def validated_limits(
    held_out: FloatArray, subspace: Subspace, n_rows: float, rate: float, residuals: Residuals | None = None
) -> Limits:
    """Limits from the SPE and T² of held-out rows, never tighter than the textbook's for ``n_rows`` rows.

    Each gets half of the rate. If the textbook limit keeps one from spending its half, the other gets more.
    """
    spe, t2 = np.ascontiguousarray(held_out.T)
    k = int(np.count_nonzero(subspace.variances))
    only_t2_varies = spe.max() <= subspace.rounding
    half = rate if only_t2_varies else rate / (1 + (1 - rate) ** 0.5)
    spe_floor = max(subspace.rounding, _TINY)
    if residuals is not None and residuals.total > 1e-12 * subspace.variances.sum():
        spe_floor = max(spe_floor, _box_limit(residuals, n_rows - 1 - k, half))
    t2_floor = max(_f_limit(n_rows, k, half), _TINY)

    def rate_left_by(sample: FloatArray, floor: float) -> float:
        spent = min(half, max(_ScaledChiSquare.fit(sample).rate(floor), float(np.mean(sample > floor))))
        return max((rate - spent) / (1 - spent), half)

    return Limits(
        max(_upper_limit(spe, rate_left_by(t2, t2_floor)), spe_floor),
        max(_upper_limit(t2, rate_left_by(spe, spe_floor)), t2_floor),
    )


def leverage_corrected(fitted: FloatArray, n_rows: float) -> FloatArray:
    """Fitted rows' statistics, with the SPE about as it would be had each row been left out of the fit."""
    leverages = np.minimum(1 / n_rows + fitted[:, 1] / (n_rows - 1), 0.9)
    return np.column_stack([fitted[:, 0] / (1 - leverages) ** 2, fitted[:, 1]])


def _upper_limit(sample: FloatArray, rate: float) -> float:
    """The value that this share of new ones will pass."""
    if rate * len(sample) >= _FEWEST_EXCEEDANCES:
        return float(np.quantile(sample, 1 - rate, method="weibull"))
    return _ScaledChiSquare.fit(sample).limit(rate)


def _f_limit(n_rows: float, k: int, rate: float) -> float:
    """T² of a new row from the normal distribution that gave ``n_rows`` others (Tracy and others, 1992)."""
    if not 0 < k < n_rows:
        return 0.0
    return float(k * (n_rows**2 - 1) / (n_rows * (n_rows - k)) * fdtri(k, n_rows - k, 1 - rate))


def _box_limit(residuals: Residuals, degrees_of_freedom: float, rate: float) -> float:
    """Box's limit of the SPE. More columns than rows would inflate it by chance, which is taken off."""
    squares = residuals.squares
    if residuals.wide:
        squares -= residuals.total**2 / max(degrees_of_freedom, 1)
    return _ScaledChiSquare(residuals.total, 2 * squares).limit(rate)
