"""From rows, batches or a covariance matrix to a decomposition, and the number of its components to keep."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from fewdims.linalg import Decomposition, Triangle, decompose
from fewdims.linalg.rank import Rank, kaiser_rank, rank_and_summary, rank_of_triangle
from fewdims.matrix import Matrix, MissingValueError, Moments, mask_weightless_rows, pool, require_finite
from fewdims.messages import Message, Parameter

from ..missing.incomplete import IncompleteTable
from ..missing.observed import sample_has_missing, summarize_columns
from ..robust import find_outliers, inlier_weights
from .minka import most_likely_rank

Rule: TypeAlias = Literal["auto", "cv", "mle"]
Names: TypeAlias = Sequence[object] | None


@dataclass(frozen=True)
class Settings:
    """``size`` is a number of components or an explained variance ratio. A ``rule`` may choose fewer."""

    size: int | float
    rule: Rule | None
    center: bool
    scale: bool
    tol: float | None
    route: str | None
    seed: int


@dataclass(frozen=True)
class Solution:
    """The decomposition may hold more components than are kept."""

    decomposition: Decomposition
    n_components: int
    rank: Rank | None = None
    n_missing: int = 0
    shrinkage: np.ndarray | None = None  # see `IncompleteFit`
    outliers: np.ndarray | None = None


def solve_rows(matrix: Matrix, settings: Settings, weights: np.ndarray | None, names: Names) -> Solution:
    """For rows that may have missing values."""
    if not sample_has_missing(mask_weightless_rows(matrix, weights)):
        with suppress(MissingValueError):
            return solve_complete(matrix, settings, weights, names)
    with pool.serial_blas():
        return _solve_incomplete(_incomplete_table(matrix, settings, weights, names), settings)


def solve_robustly(matrix: Matrix, settings: Settings, weights: np.ndarray | None, names: Names) -> Solution:
    """`solve_rows` without the outlying rows."""
    if weights is not None:
        advice = "$robust takes no sample_weight. Drop or repeat the rows instead."
        raise ValueError(Message(advice, robust=Parameter("robust", True)))
    outliers = find_outliers(matrix, settings.seed, names)
    weights = inlier_weights(matrix, outliers) if len(outliers) else None
    return replace(solve_rows(matrix, settings, weights, names), outliers=outliers)


def solve_complete(matrix: Matrix, settings: Settings, weights: np.ndarray | None, names: Names) -> Solution:
    """NaN raises `MissingValueError`."""
    rank: Rank | None = None
    summary: Moments | None = None
    if settings.rule == "auto":
        rank, summary = rank_and_summary(matrix, weights, names)
    elif settings.rule == "cv":
        require_finite(mask_weightless_rows(matrix, weights), names)
        with pool.serial_blas():
            rank = _incomplete_table(matrix, settings, weights, names).cross_validated_rank()
    found = decompose(
        matrix,
        rank.n_components if rank else settings.size,
        centre=settings.center,
        scale=settings.scale,
        weights=weights,
        tol=settings.tol,
        route=settings.route,
        seed=settings.seed,
        names=names,
        summary=summary,
    )
    return _solution(found, settings, rank)


def solve_triangle(rows: Triangle, settings: Settings, dtype: np.dtype, limit: int) -> Solution:
    """For rows that are known only by a factor of their scatter, and have ``limit`` components at most."""
    if settings.rule == "cv":
        advice = "$cv needs all the rows at once. Call fit with them, or use $auto."
        cv, auto = Parameter("n_components", "cv"), Parameter("n_components", "auto")
        raise ValueError(Message(advice, cv=cv, auto=auto))
    scale = settings.scale and rows.count > 1
    found = rows.decompose(int(settings.size), dtype, centre=settings.center, scale=scale).top(limit)
    return _solution(found, settings, rank_of_triangle(rows, dtype) if settings.rule == "auto" else None)


def solve_covariance(covariance: np.ndarray, settings: Settings, n_samples: int | None) -> Solution:
    """Without ``n_samples`` the decomposition is that of two rows, so that its values are deviations."""
    if settings.rule == "mle" and n_samples is None:
        advice = "$mle needs the number of samples behind the matrix. Give $count."
        raise ValueError(Message(advice, mle=Parameter("n_components", "mle"), count=Parameter("n_samples")))
    size, stds, count = len(covariance), np.sqrt(covariance.diagonal()), n_samples or 2
    values, vectors = np.linalg.eigh(covariance / stds / stds[:, None])
    factor = np.sqrt(np.maximum(values, 0) * (count - 1))[:, None] * vectors.T * stds
    rows = Triangle(float(count), np.zeros(size), np.zeros(size), factor)
    rank = kaiser_rank(values[::-1]) if settings.rule == "auto" and n_samples is None else None
    if rank:
        settings = replace(settings, size=rank.n_components, rule=None)
    solution = solve_triangle(rows, settings, np.dtype(np.float64), size)
    how = replace(solution.decomposition.diagnostics, route="direct", reason="the covariances were given")
    return replace(
        solution, decomposition=replace(solution.decomposition, diagnostics=how), rank=rank or solution.rank
    )


def _solution(found: Decomposition, settings: Settings, rank: Rank | None) -> Solution:
    if rank:
        k = rank.n_components
    elif settings.rule == "mle":
        k = most_likely_rank(found)
    else:
        k = settings.size if isinstance(settings.size, int) else found.count_for(settings.size)
    return Solution(found, min(k, len(found.values)), rank)


def _incomplete_table(
    matrix: Matrix, settings: Settings, weights: np.ndarray | None, names: Names
) -> IncompleteTable:
    summary = summarize_columns(matrix, weights, names)
    return IncompleteTable(summary, settings.scale, settings.tol, settings.seed)


def _solve_incomplete(table: IncompleteTable, settings: Settings) -> Solution:
    rank = None
    if isinstance(settings.size, float):
        fit, k = table.fit_ratio(settings.size)
    else:
        k = settings.size
        if settings.rule == "mle":
            spectrum = table.whole_spectrum()
            k = most_likely_rank(spectrum) if spectrum else 1
        elif settings.rule is not None:
            rank = table.rank_above_noise() if settings.rule == "auto" else table.cross_validated_rank()
            k = rank.n_components
        fit = table.fit(k)
    return Solution(fit.decomposition, k, rank, table.summary.n_missing, fit.shrinkage)
