"""Fisher's discriminant: whiten by the within-class covariance, then find the axes of the class means.

That covariance is handled in units of the target that it is shrunk towards, which makes the target the
identity. Tall data factors it. Wide data solves with the Gram matrix of its rows instead.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack

from fewdims.linalg import orient
from fewdims.linalg.promise import EPS
from fewdims.matrix import InMemory, Matrix, Standardized, moments
from fewdims.matrix.devices import to_host
from fewdims.matrix.transposed import Transposed
from fewdims.messages import Message, Parameter
from fewdims.typing import FloatArray, IntArray

from .classifier import DecisionRule
from .summary import ClassSummary, class_centers, one_hot, subtract_centers

ShrinkageOption: TypeAlias = float | Literal["adaptive", "auto"] | None

# With fewer degrees of freedom a column than this, chance alone makes the covariance nearly singular.
_AMPLE_FREEDOM = 2
# A column that is constant within classes still needs a target variance: this share of its total.
_LEAST_TARGET = 1e-3
_ROUNDING = 1e-14
# Past this squared distance between the classes, scores about their overall mean would lose digits.
_FAR = 1e6
# The most that rounding may add to the log-odds between two neighbouring classes.
_MOST_ERROR = 0.02


@dataclass(frozen=True)
class Shrinkage:
    """How far to move the covariance towards a diagonal target."""

    asked: ShrinkageOption
    floor: float  # for the smallest eigenvalue, in the target's units
    factor: FloatArray  # takes the columns to those units; zero for constant ones
    degrees_of_freedom: int

    @classmethod
    def of(cls, asked: ShrinkageOption, tol: float, summary: ClassSummary, dtype: np.dtype) -> "Shrinkage":
        total = summary.total
        within, overall = summary.within_squares / total.count, total.squares / total.count
        rounding = (16 * EPS * np.abs(summary.origin + summary.offsets).max(axis=0)) ** 2
        if has_isotropic_target(asked):
            within, overall, rounding = within.mean(), overall.mean(), rounding.mean()
        varies = ~total.constant(dtype)
        target = np.where(within > rounding, within, _LEAST_TARGET * overall)
        factor = varies / np.sqrt(np.where(varies, target, 1))
        freedom = summary.n_rows - int(np.count_nonzero(summary.counts))
        return cls(asked, max(tol**2, 100 * _ROUNDING), factor, freedom)

    def amount(self, trace: float, squares: float) -> float:
        """Given the covariance's trace and sum of squares. The estimate is OAS (Chen and others, 2010)."""
        if not isinstance(self.asked, str):
            return float(self.asked or 0)
        size = int(np.count_nonzero(self.factor))
        if self.asked == "adaptive" and self.degrees_of_freedom >= _AMPLE_FREEDOM * size:
            return 0.0
        dispersion = (self.degrees_of_freedom + 1) * (squares - trace**2 / max(size, 1))
        return float(min((squares + trace**2) / dispersion, 1)) if dispersion > 0 else 1.0

    def applied(self, covariance: FloatArray, amount: float) -> FloatArray:
        target = 1 / np.where(self.factor > 0, self.factor, np.inf) ** 2
        return (1 - amount) * covariance + np.diag(amount * target)


def has_isotropic_target(asked: ShrinkageOption) -> bool:
    """Whether the target has one variance for all the columns, as scikit-learn's has for a number."""
    return bool(asked) and not isinstance(asked, str)


@dataclass(frozen=True)
class Whitened:
    """Some vectors in coordinates where the shrunk covariance is the identity."""

    vectors: FloatArray  # a column each
    to_columns: Callable[[FloatArray], FloatArray]  # directions there, to weights in the target's units
    shrinkage: float


@dataclass(frozen=True)
class Discriminant:
    rule: DecisionRule
    mean: FloatArray  # of the class means, weighted by the priors
    axes: FloatArray  # columns × axes, each of unit variance within classes
    between_variances: FloatArray  # along the axes
    shrinkage: float


def discriminate(
    summary: ClassSummary,
    priors: FloatArray,
    shrinkage: Shrinkage,
    whiten: Callable[[FloatArray], Whitened],
    unit: FloatArray,
) -> Discriminant:
    """The rule and the axes, for the original columns. The summary is of those divided by ``unit``."""
    present = summary.counts > 0
    # Means are taken from their median, which one far class cannot pull away from the others.
    median = np.median(summary.offsets[present], axis=0)
    whitened = whiten(((summary.offsets - median) * present[:, None] * shrinkage.factor).T)
    centered = whitened.vectors - (whitened.vectors @ priors)[:, None]
    mean = (summary.origin + priors @ summary.offsets) * unit
    means: FloatArray = centered
    center = mean
    if (centered**2).sum(axis=0).max() > _FAR:
        means, center = whitened.vectors, (summary.origin + median) * unit
        _require_resolvable(means[:, present])

    n_axes = min(len(priors) - 1, len(unit))
    directions, values, _ = np.linalg.svd(centered * np.sqrt(priors), full_matrices=False)
    values = np.where(values > 100 * _ROUNDING * values[0], values, 0)[:n_axes]
    found = whitened.to_columns(np.hstack([directions[:, :n_axes] * (values > 0), means]))
    axes, weights = found[:, :n_axes], found[:, n_axes:]
    axes = axes * orient(axes / np.maximum(np.linalg.norm(axes, axis=0), 1e-300))
    with np.errstate(divide="ignore"):
        intercepts = np.log(priors) - (means**2).sum(axis=0) / 2
    factor = (shrinkage.factor / unit)[:, None]
    rule = DecisionRule(center, weights * factor, intercepts)
    return Discriminant(rule, mean, axes * factor, values**2, whitened.shrinkage)


def whiten_tall(covariance: FloatArray, shrinkage: Shrinkage, vectors: FloatArray) -> Whitened:
    factor = shrinkage.factor
    scaled = covariance * factor
    scaled *= factor[:, None]
    amount = shrinkage.amount(scaled.trace(), float(np.vdot(scaled, scaled)))
    np.fill_diagonal(scaled, np.where(factor > 0, scaled.diagonal(), 1))
    if amount < shrinkage.floor and not _eigenvalues_exceed(scaled, shrinkage.floor):
        amount = shrinkage.floor
    # SciPy's own wrappers would take a fifth of a small fit.
    root, failed = lapack.dpotrf(_blend(scaled, 1 - amount, amount), lower=True, overwrite_a=True)
    if failed:
        problem = "The within-class covariance is not positive definite. Try $option."
        raise ValueError(Message(problem, option=Parameter("shrinkage", "auto")))
    return Whitened(
        lapack.dtrtrs(root, vectors, lower=True)[0],
        lambda directions: lapack.dtrtrs(root, directions, lower=True, trans=1)[0],
        amount,
    )


def whiten_wide(
    matrix: Matrix, codes: IntArray, summary: ClassSummary, shrinkage: Shrinkage, vectors: FloatArray
) -> Whitened:
    """The inverse covariance comes from the rows' Gram matrix (Woodbury), on the span of the vectors."""
    total, n_rows = summary.total, len(codes)
    if summary.separated.any():
        matrix = InMemory(subtract_centers(matrix.collect(), codes, class_centers(summary)))
        total = moments(matrix, full=False)
    rows = Standardized(matrix, total, shrinkage.factor)
    columns = Transposed(rows)
    averaging = one_hot(codes, len(summary.counts)).T / np.maximum(summary.counts, 1)[:, None]

    def within_classes(per_row: FloatArray) -> FloatArray:
        return per_row - (averaging @ per_row)[codes]

    gram = within_classes(within_classes(columns.row_gram[0]).T)
    amount = max(shrinkage.amount(np.trace(gram) / n_rows, np.vdot(gram, gram) / n_rows**2), shrinkage.floor)
    share = (1 - amount) / n_rows
    root = cho_factor(_blend(gram, share, amount), overwrite_a=True, check_finite=False)

    basis, coordinates = np.linalg.qr(vectors)
    scores = within_classes(to_host(rows.scores(basis, np.dtype(np.float64)).collect()))
    mixes = within_classes(cho_solve(root, scores, check_finite=False))
    solved = (basis - share * columns.times(mixes)) / amount
    squares, rotation = np.linalg.eigh(basis.T @ solved)
    lengths = np.sqrt(np.where(squares > _ROUNDING * squares[-1], squares, 0))
    weights = solved @ (rotation / np.where(lengths > 0, lengths, np.inf))
    return Whitened((rotation * lengths).T @ coordinates, weights.__matmul__, amount)


def _require_resolvable(means: FloatArray) -> None:
    """Refuse neighbouring classes that lie so far from the rest that rounding would decide between them."""
    errors = EPS * (means**2).sum(axis=0)
    for far in np.flatnonzero(errors > _MOST_ERROR):
        squares = np.delete(((means - means[:, far, None]) ** 2).sum(axis=0), far)
        if errors[far] > _MOST_ERROR * squares.min():
            raise ValueError(
                f"Some classes lie {(errors[far] / EPS) ** 0.5:.0e} standard deviations from the others, too "
                "far to tell them from each other. Check the units, or fit each group of classes apart."
            )


def _eigenvalues_exceed(symmetric: FloatArray, floor: float) -> bool:
    return not lapack.dpotrf(_blend(symmetric.copy(), 1, -floor), lower=True, overwrite_a=True)[1]


def _blend(symmetric: FloatArray, share: float, ridge: float) -> FloatArray:
    """``share · symmetric + ridge · I``, in place, and in the order that LAPACK need not copy."""
    symmetric *= share
    symmetric.flat[:: len(symmetric) + 1] += ridge
    return symmetric if symmetric.flags.f_contiguous else symmetric.T
