"""How many components stand above the noise.

Each column is divided by its own noise, which makes the answer free of units. Pure noise then has a known
spectrum (Marchenko and Pastur), and the components that rise above its edge are counted.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fewdims.matrix import Matrix, Moments, blocks, moments, require_memory

from .decompose import decompose
from .identities import free_columns
from .ranges import in_units, peaks_of, summarise_in_range, units
from .symmetric import top_eigenpairs
from .triangle import Triangle

# (weights of the columns, k) -> the top eigenvalues of their correlations so weighted, and axes as rows.
Solver = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]

# Above this side a whole spectrum costs seconds, and only the top of it is searched.
_LARGE = 1500
# The spectra of images and text fade without end. More than this are kept only if a clear gap follows them.
_MAX_COUNT, _CLEAR_GAP = 100, 2
# A count needs no more digits than this.
_TOL = 1e-5
# Real noise has heavier tails than normal noise, and so reaches past the edge.
_MARGIN = 1.3
_FIRST_SEARCH = 20
_MAX_ROUNDS = 8
# A column that the others give this much better than noise would is their total, or a copy.
_IDENTITY_GAP = 20
# A sparse column needs about this many entries before its noise looks normal.
_FEW_ENTRIES = 10
# What each method asks of a component, in the singular and the plural.
_CRITERIA = {
    "threshold": ("stands above the noise", "stand above the noise"),
    "cv": ("lowers the cross-validation error", "lower the cross-validation error"),
    "kaiser": ("has an eigenvalue over 1 (Kaiser's rule)", "have eigenvalues over 1 (Kaiser's rule)"),
}


@dataclass(frozen=True)
class Rank:
    """A number of components, with the evidence for it. ``str()`` gives a sentence.

    Attributes
    ----------
    n_components : int
        At least 1.
    method : {"threshold", "cv", "kaiser"}
    spectrum : ndarray
        Explained variance ratios, descending, on past the kept components. For "threshold" they are
        those of the columns divided by their noise, so they differ from ``explained_variance_ratio_``.
    above_noise : bool
        False if not even the first component stands out.
    threshold : float or None
        Except for "cv", the ratio in ``spectrum`` that a component had to exceed.
    errors : ndarray or None
        For "cv", the root mean square error on held-out cells with 0, 1, 2… components.
    noise : ndarray or None
        For "threshold", the standard deviation of each column's noise, in its own units. It errs on the high
        side.
    capped : bool
        Whether the count stopped at its limit, so that there may be more.
    """

    n_components: int
    method: str
    spectrum: np.ndarray
    above_noise: bool
    threshold: float | None = None
    errors: np.ndarray | None = None
    noise: np.ndarray | None = None
    capped: bool = False

    def __str__(self) -> str:
        if not self.above_noise:
            return f"No component {_CRITERIA[self.method][0]}; one is kept."
        if self.n_components == 1:
            return f"1 component {_CRITERIA[self.method][0]}."
        finding = f"{self.n_components:,} components {_CRITERIA[self.method][1]}"
        return f"At least {finding}, and the count stops there." if self.capped else f"{finding}."


def kaiser_rank(eigenvalues: np.ndarray) -> Rank:
    """Kaiser's rule, for a correlation matrix whose sample size is unknown. The values descend."""
    k, size = int(np.count_nonzero(eigenvalues > 1 + 1e-9)), len(eigenvalues)
    return Rank(max(k, 1), "kaiser", np.maximum(eigenvalues, 0) / size, k > 0, 1 / size)


def choose_rank(
    matrix: Matrix, weights: np.ndarray | None = None, names: Sequence[object] | None = None
) -> Rank:
    """Count the components of the centred matrix. NaN or infinity raises, with its place."""
    return rank_and_summary(matrix, weights, names)[0]


def rank_and_summary(
    matrix: Matrix, weights: np.ndarray | None, names: Sequence[object] | None
) -> tuple[Rank, Moments | None]:
    """`choose_rank`, with the summary that it took if that can spare `decompose` its pass."""
    n_rows, n_columns = matrix.shape
    full = n_columns <= min(_LARGE, max(2 * n_rows, 200))
    summarise = partial(moments, weights=weights, full=full)
    summary, unit = summarise_in_range(matrix, summarise, lambda found: found, by_column=True, names=names)
    if full:
        return rank_of_summary(summary, matrix.dtype, unit), summary if (unit == 1).all() else None
    return _rank_by_passes(in_units(matrix, unit), weights, summary, unit), None


def rank_of_summary(summary: Moments, dtype: np.dtype, unit: float | np.ndarray = 1.0) -> Rank:
    """`choose_rank` from a full summary of rows of this dtype, whose columns were divided by ``unit``."""
    live = ~summary.constant(dtype)
    correlations, count = correlations_among(summary, live), summary.count
    size, null = len(correlations), _rounding_fraction(summary, dtype, live)

    def solve(factor: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        values, vectors = top_eigenpairs(correlations * factor * factor[:, None], k, _TOL)
        return values, vectors.T

    if size < 2 or count < 3:
        found = _NoiseSpectrum(np.ones(1), 1.0, np.ones(size))
    elif count >= 2 * size + 10:
        found = _by_regression(correlations, count, null)
    else:
        found = _by_deflation(solve, np.ones(size), count, null, size)
    return found.as_rank(summary, live, unit)


def correlations_among(summary: Moments, live: np.ndarray) -> np.ndarray:
    """The correlation matrix of the columns that a mask picks."""
    scatter = summary.scatter if live.all() else summary.scatter[np.ix_(live, live)]
    factor = scatter.diagonal() ** -0.5
    return scatter * factor * factor[:, None]


def rank_of_triangle(rows: Triangle, dtype: np.dtype) -> Rank:
    """`choose_rank` for rows that came in batches."""
    size = rows.factor.shape[1]
    require_memory(32 * size**2, f"Choosing a rank for batches of {size:,} columns", "Give a number instead.")
    unit = units(np.maximum(np.abs(rows.factor).max(axis=0), np.abs(rows.origin)), by_column=True)
    factor = rows.factor / unit
    summary = Moments(rows.count, rows.origin / unit, rows.offset / unit, factor.T @ factor)
    return rank_of_summary(summary, dtype, unit)


def noise_threshold(n_rows: float, n_columns: float) -> float:
    """The variance that a component must exceed, where the noise in each cell has variance 1."""
    root = np.sqrt(n_rows) + np.sqrt(n_columns)
    # The 99.5% point of the largest eigenvalue (Tracy and Widom; Johnstone, 2001).
    chance = root**2 + 2.5 * root * (n_rows**-0.5 + n_columns**-0.5) ** (1 / 3)
    return float(max(chance, _MARGIN * root**2) / n_rows)


@dataclass(frozen=True)
class _NoiseSpectrum:
    """Eigenvalues and their threshold, with each standardised column divided by the root of its noise."""

    values: np.ndarray
    threshold: float
    noise: np.ndarray
    total: float = 1.0
    most: int | None = None

    def as_rank(self, summary: Moments, live: np.ndarray, unit: float | np.ndarray) -> Rank:
        k = int(np.count_nonzero(self.values[: self.most] > self.threshold))
        noise = np.zeros(len(live))
        noise[live] = np.sqrt(self.noise * summary.squares[live] / max(summary.count - 1, 1))
        shares, threshold = np.maximum(self.values, 0) / self.total, float(self.threshold / self.total)
        capped = k >= _MAX_COUNT and not bool(self.values[k - 1] > _CLEAR_GAP * self.values[k])
        kept = _MAX_COUNT if capped else max(k, 1)
        return Rank(kept, "threshold", shares, k > 0, threshold, noise=noise * unit, capped=capped)


def _by_regression(correlations: np.ndarray, count: float, null: float) -> _NoiseSpectrum:
    """A column's noise is at most what the other columns leave unexplained (Guttman, 1954)."""
    size = len(correlations)
    values = np.linalg.eigvalsh(correlations)[::-1]
    n_free = int(np.count_nonzero(values > null * size))
    if 4 * n_free <= 3 * size:
        return _NoiseSpectrum(values, null * size, np.zeros(size), size)
    n_free -= _near_identities(values[:n_free])
    free, precisions = free_columns(correlations, n_free)
    noise = np.zeros(size)
    noise[free] = (count - 1) / (count - n_free) / precisions
    factor = noise[free] ** -0.5
    values = np.linalg.eigvalsh(correlations[free][:, free] * factor * factor[:, None])[::-1]
    return _NoiseSpectrum(values, noise_threshold(count - 1, n_free), noise, values.sum())


def _near_identities(values: np.ndarray) -> int:
    """How many trailing eigenvalues lie far under the rest, and are too few to be the noise itself."""
    counts = np.arange(1, len(values))
    gaps = values[-counts - 1] > _IDENTITY_GAP * values[-counts]
    return int(counts[gaps & (counts * (counts + 3) < len(values))].max(initial=0))


def _by_deflation(
    solve: Solver, column_weights: np.ndarray, count: float, null: float, most: int
) -> _NoiseSpectrum:
    """Take all as noise at first; then only what the components found so far leave, until no more appear."""
    size, noise, k = len(column_weights), np.ones(len(column_weights)), 0
    side = int(min(count - 1, size))
    most = min(most, side - 1)
    searched = min(_FIRST_SEARCH, most + 1)
    threshold = noise_threshold(count - 1, column_weights.sum())
    for _ in range(_MAX_ROUNDS):
        variances = column_weights / noise
        values, axes = solve(np.sqrt(variances), searched)
        while len(values) <= most and values[-1] > threshold:
            searched = min(5 * searched + 1, most + 1)
            values, axes = solve(np.sqrt(variances), searched)
        found = _NoiseSpectrum(values[:side], threshold, noise, variances.sum(), most)
        before, k = k, int(np.sum(values[:most] > threshold))
        if k in (0, most) or k >= _MAX_COUNT:
            break
        squares = axes[:k] ** 2
        left = (1 - values[:k] @ squares / variances) * (count - 1) / (count - 1 - k)
        # The components took some of the noise with them.
        noise = np.clip(left / np.maximum(1 - squares.sum(axis=0), 0.1), null, 1)
        searched = min(max(searched, 2 * k), most + 1)
        if k == before and np.mean(np.abs(np.log(noise / found.noise))) < 0.1:
            break
    return found


def _rank_by_passes(matrix: Matrix, weights: np.ndarray | None, summary: Moments, unit: np.ndarray) -> Rank:
    live = ~summary.constant(matrix.dtype)
    if live.sum() < 2 or summary.count < 3:
        return _NoiseSpectrum(np.ones(1), 1.0, np.ones(live.sum())).as_rank(summary, live, unit)
    squares, column_weights, most = summary.squares[live], np.ones(live.sum()), min(matrix.shape) - 1
    if min(matrix.shape) > _LARGE:
        most = _MAX_COUNT
        # A column whose variance lies in a few entries, as in most sparse data, counts for less.
        departures = (peaks_of(matrix) - np.abs(summary.mean))[live]
        column_weights = squares / np.maximum(_FEW_ENTRIES * departures**2, squares)

    def solve(factor: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        spread = np.zeros(len(live))
        spread[live] = factor / np.sqrt(squares)
        scaled = matrix.map(blocks.affine, spread, None, np.dtype(np.float64))
        found = decompose(scaled, k, centre=True, weights=weights, tol=_TOL)
        return found.values**2, found.axes[:, live]

    null = _rounding_fraction(summary, matrix.dtype, live)
    return _by_deflation(solve, column_weights, summary.count, null, most).as_rank(summary, live, unit)


def _rounding_fraction(summary: Moments, dtype: np.dtype, live: np.ndarray) -> float:
    """The fraction of a column's variance that may be rounding, of the input or of the sums."""
    sizes = 1 + summary.count * summary.mean[live] ** 2 / summary.squares[live]
    rounding = float(np.finfo(blocks.float_dtype(dtype)).eps)
    return max(1e-13, rounding**2 * float(sizes.sum()) / max(len(sizes), 1))
