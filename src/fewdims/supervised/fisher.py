"""Fisher's discriminant: whiten by the covariance within classes, then find the axes of the class means.

That covariance is handled in units of the target that it is shrunk towards, which makes the target the
identity. Tall data factors it. Wide data solves with the Gram matrix of its rows instead.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack

from fewdims.linalg import orient
from fewdims.matrix import Matrix, Standardized
from fewdims.matrix.transposed import Transposed

from .class_summary import ClassSummary
from .classifier import Rule, one_hot

# With fewer degrees of freedom a column than this, chance alone makes the covariance nearly singular.
_AMPLE = 2
# A column that is constant within classes still needs a target variance: this share of its total.
_LEAST_TARGET = 1e-3
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Shrinkage:
    """How far to move the covariance towards a diagonal target."""

    asked: float | str | None
    floor: float  # for the smallest eigenvalue, in the target's units
    factor: np.ndarray  # takes the columns to those units; zero for constant ones
    freedom: float

    @classmethod
    def of(cls, asked: float | str | None, tol: float, summary: ClassSummary, dtype: np.dtype) -> "Shrinkage":
        total, live = summary.rows, ~summary.rows.constant(dtype)
        within, least = summary.within_variances(), _LEAST_TARGET * total.squares / total.count
        target = np.maximum(within.mean(), least.mean()) if cls.is_even(asked) else np.maximum(within, least)
        factor = live / np.sqrt(np.where(live, target, 1))
        return cls(
            asked, max(tol**2, 100 * _ROUNDING), factor, total.count - np.count_nonzero(summary.counts)
        )

    @staticmethod
    def is_even(asked: float | str | None) -> bool:
        """Whether the target has one variance for all the columns, as scikit-learn's has for a number."""
        return bool(asked) and not isinstance(asked, str)

    def amount(self, trace: float, squares: float) -> float:
        """Given the covariance's trace and sum of squares. The estimate is OAS (Chen and others, 2010)."""
        size = int(np.count_nonzero(self.factor))
        if self.asked != "auto" and (self.asked is not None or self.freedom >= _AMPLE * size):
            return float(self.asked or 0)
        unevenness = (self.freedom + 1) * (squares - trace**2 / max(size, 1))
        return float(min((squares + trace**2) / unevenness, 1)) if unevenness > 0 else 1.0

    def applied(self, covariance: np.ndarray, amount: float) -> np.ndarray:
        target = 1 / np.where(self.factor > 0, self.factor, np.inf) ** 2
        return (1 - amount) * covariance + np.diag(amount * target)


@dataclass(frozen=True)
class Whitened:
    """The class means in coordinates where the shrunk covariance is the identity."""

    means: np.ndarray  # a column each
    to_columns: Callable[[np.ndarray], np.ndarray]  # directions there, to weights in the target's units
    shrinkage: float


@dataclass(frozen=True)
class Discriminant:
    rule: Rule
    axes: np.ndarray  # columns × axes, each of unit variance within classes
    ratios: np.ndarray  # each axis's variance between classes


def whiten_tall(covariance: np.ndarray, gaps: np.ndarray, shrinkage: Shrinkage) -> Whitened:
    factor = shrinkage.factor
    scaled = covariance * factor
    scaled *= factor[:, None]
    amount = shrinkage.amount(scaled.trace(), np.vdot(scaled, scaled))
    np.fill_diagonal(scaled, np.where(factor > 0, scaled.diagonal(), 1))
    if amount < shrinkage.floor and not _exceeds(scaled, shrinkage.floor):
        amount = shrinkage.floor
    # SciPy's own wrappers would take a fifth of a small fit.
    root, failed = lapack.dpotrf(_blend(scaled, 1 - amount, amount), lower=True, overwrite_a=True)
    if failed:
        raise ValueError("The covariance within classes is not positive definite. Try shrinkage.")
    return Whitened(
        lapack.dtrtrs(root, (gaps * factor).T, lower=True)[0],
        lambda directions: lapack.dtrtrs(root, directions, lower=True, trans=1)[0],
        amount,
    )


def whiten_wide(
    matrix: Matrix, codes: np.ndarray, summary: ClassSummary, priors: np.ndarray, shrinkage: Shrinkage
) -> Whitened:
    """Means and weights all lie in the row space, so each is kept as a mix of the rows (Woodbury)."""
    rows = Transposed(Standardized(matrix, summary.rows, shrinkage.factor))
    gram, n_rows = rows.whole_gram[0], len(codes)
    averages = one_hot(codes, len(priors), None) / np.maximum(summary.counts, 1)
    gaps = averages - (averages @ priors)[:, None]
    with_gaps = gram @ gaps
    gram -= (averages.T @ gram)[codes]
    gram -= (gram @ averages)[:, codes]
    amount = max(shrinkage.amount(np.trace(gram) / n_rows, np.vdot(gram, gram) / n_rows**2), shrinkage.floor)
    share, residuals = (1 - amount) / n_rows, with_gaps - (averages.T @ with_gaps)[codes]
    root = cho_factor(_blend(gram, share, amount), overwrite_a=True, check_finite=False)
    correction = cho_solve(root, residuals, check_finite=False)
    mixes = (gaps - share * (correction - (averages.T @ correction)[codes])) / amount
    squares, vectors = np.linalg.eigh(with_gaps.T @ mixes)
    lengths = np.sqrt(np.where(squares > _ROUNDING * squares[-1], np.abs(squares), 0))
    basis = mixes @ vectors / np.where(lengths > 0, lengths, np.inf)
    return Whitened((vectors * lengths).T, lambda directions: rows.times(basis @ directions), amount)


def discriminate(
    whitened: Whitened, centre: np.ndarray, priors: np.ndarray, factor: np.ndarray
) -> Discriminant:
    count = min(len(priors) - 1, len(centre))
    directions, values, _ = np.linalg.svd(whitened.means * np.sqrt(priors), full_matrices=False)
    values = np.where(values > 100 * _ROUNDING * values[0], values, 0)[:count]
    found = whitened.to_columns(np.hstack([directions[:, :count] * (values > 0), whitened.means]))
    axes, weights = found[:, :count], found[:, count:]
    axes = axes * orient(axes / np.maximum(np.sqrt(np.einsum("ij,ij->j", axes, axes)), 1e-300))
    with np.errstate(divide="ignore"):
        levels = np.log(priors) - (whitened.means**2).sum(axis=0) / 2
    return Discriminant(Rule(centre, weights * factor[:, None], levels), axes * factor[:, None], values**2)


def _exceeds(symmetric: np.ndarray, floor: float) -> bool:
    """Whether every eigenvalue does."""
    return not lapack.dpotrf(_blend(symmetric.copy(), 1, -floor), lower=True, overwrite_a=True)[1]


def _blend(symmetric: np.ndarray, share: float, ridge: float) -> np.ndarray:
    """``share · symmetric + ridge · I``, in place, and in the order that LAPACK need not copy."""
    symmetric *= share
    symmetric.flat[:: len(symmetric) + 1] += ridge
    return symmetric if symmetric.flags.f_contiguous else symmetric.T
