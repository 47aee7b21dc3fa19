"""Robust PCA: find the rows that lie far from the subspace of the others, so that a fit can leave them out.

The start is the rows nearest the columns' medians. Concentration steps (Rousseeuw and Van Driessen, 1999)
then refit the rows that lie nearest the last fit. Large data takes these steps on a sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from fewdims.base import Projector
from fewdims.linalg import decompose
from fewdims.linalg.rank import choose_rank
from fewdims.matrix import (
    Matrix,
    MissingValueError,
    as_matrix,
    blocks,
    n_stored,
    pool,
    require_finite,
    row_numbers,
    sample_rows,
)
from fewdims.matrix.devices import to_host
from fewdims.matrix.hashing import hashed_uniform
from fewdims.messages import Column, Message
from fewdims.typing import Block, BoolArray, FloatArray, IntArray

from .missing.incomplete import IncompleteTable
from .missing.observed import summarize_columns
from .monitoring import (
    Limits,
    Subspace,
    impute,
    leverage_corrected,
    observed_distances,
    outlier_scores,
)

# The share of the rows that each concentration step fits.
_SUPPORT = 0.75
# The steps end once every column keeps this share of the noise that it had at the step before.
_SETTLED = 0.9
_FEWEST_STEPS, _MOST_STEPS = 3, 12
# Among fewer rows, a far one cannot be told from a wide spread.
_FEWEST_ROWS = 12
_MOST_SAMPLED, _FEWEST_SAMPLED, _SAMPLE_CELLS = 3000, 200, 2**20
# The upper quartile of a regular column's absolute deviations is under this many times their median.
_MOST_QUARTILE_RATIO = 3
# Another column's spread is this many times its mean step from the median.
_IRREGULAR_STEPS = 5
_LEAST_NOISE = 0.05
_DIRECTIONS = 100
_ROWS_PER_COMPONENT = 5
_RATE = 0.01
_EM_TOL = 1e-2


@dataclass(frozen=True)
class RobustFit:
    """The subspace of the bulk of the rows, and the limits past which a row is an outlier."""

    subspace: Subspace
    limits: Limits | None  # None if every row is kept

    def outliers(self, matrix: Matrix, names: Sequence[object] | None = None) -> IntArray:
        """The numbers of the outlying rows, from one pass."""
        subspace, limits = self.subspace, self.limits
        if limits is None:
            return np.empty(0, np.intp)

        def step(block: Block, numbers: IntArray) -> tuple[None, list[IntArray]]:
            scores = to_host(outlier_scores(observed_distances(block, subspace), limits))
            return None, [numbers[scores > 1]]

        try:
            return np.concatenate(matrix.sweep(step, state=row_numbers(matrix))[1])
        except MissingValueError:
            raise
        except ValueError:
            require_finite(matrix, names)
            raise


def find_outliers(matrix: Matrix, seed: int = 0, names: Sequence[object] | None = None) -> IntArray:
    """The numbers of the rows that a robust fit leaves out. They do not depend on the columns' units."""
    return fit_robustly(matrix, seed, names).outliers(matrix, names)


def inlier_weights(matrix: Matrix, outliers: IntArray) -> FloatArray:
    """0 for these rows and 1 for the others. On a cluster the weights are lazy."""
    return (~np.isin(row_numbers(matrix), outliers)).astype(np.float64)


def fit_robustly(
    matrix: Matrix,
    seed: int = 0,
    names: Sequence[object] | None = None,
    *,
    support: float = _SUPPORT,
    rate: float = _RATE,
) -> RobustFit:
    """Fit the share ``support`` of a sample of the rows, which may have missing values.

    A continuous tail of ordinary rows is followed until well under the share ``rate`` lies beyond the limits.
    """
    affordable = _SAMPLE_CELLS * matrix.shape[0] // max(n_stored(matrix), 1)
    sample = sample_rows(matrix, min(max(affordable, _FEWEST_SAMPLED), _MOST_SAMPLED), seed)[0]
    if np.isinf(blocks.stored_values(sample)).any():
        require_finite(matrix, names)
    start, regular = _coordinatewise_start(sample, names)
    if sample.shape[0] < _FEWEST_ROWS or not start.factor.any():
        return RobustFit(start, None)
    with pool.serial_blas():
        subspace, yardstick, excesses = _concentrate(sample, start, regular, support, seed)
    # Where most rows are one and the same, there is no spread to measure the others by.
    if support == 1 or not subspace.variances.any():
        return RobustFit(subspace, None)
    measured = np.sort(excesses[~np.isnan(excesses[:, 0])], axis=0)
    cutoffs = [_cutoff(column, support, min(rate, _RATE)) for column in measured.T]
    return RobustFit(subspace, yardstick.limits_at(np.array(cutoffs)))


def _coordinatewise_start(sample: Block, names: Sequence[object] | None) -> tuple[Subspace, BoolArray]:
    """A subspace of no components, from each column's median and spread, and which columns are regular.

    A flag, a count or a sparse column mostly stays at its median, and its other values are rare but not
    wrong. Such a column is not regular, and gets so wide a spread that only gross errors stand out in it.
    """
    n_rows, n_columns = sample.shape
    values, one_group = blocks.stored_values(sample), np.zeros(n_rows, np.intp)
    n_steps = blocks.group_sums(blocks.with_values(sample, values != 0), one_group, 1)[0]
    steps = blocks.group_sums(blocks.with_values(sample, np.abs(values, dtype=float)), one_group, 1)[0]

    # The other columns have median 0, so sparse rows need not be filled in to learn that.
    filled = np.flatnonzero((2 * n_steps >= n_rows) | np.isnan(steps))
    columns = np.array(blocks.to_dense(blocks.take(sample, filled, axis=1)).T, np.float64, order="C")
    if len(empty := filled[np.isnan(columns).all(axis=1)]):
        column = Column(int(empty[0]), None if names is None else names[empty[0]])
        raise MissingValueError(Message("There are no values to fit in $column. Drop it.", column=column))
    medians, mads, quartiles = np.zeros((3, n_columns))
    medians[filled] = _row_quantiles(columns, [0.5])[0]
    departures = np.abs(columns - medians[filled, None])
    mads[filled], quartiles[filled] = _row_quantiles(departures, [0.5, 0.75])
    steps[filled], n_steps[filled] = np.nansum(departures, axis=1), np.sum(departures > 0, axis=1)

    regular = quartiles < _MOST_QUARTILE_RATIO * mads
    spreads = np.where(regular, quartiles, _IRREGULAR_STEPS * steps / np.maximum(n_steps, 1))
    resolution = float(np.finfo(blocks.float_dtype(sample.dtype)).eps)
    varies = spreads > _IRREGULAR_STEPS * resolution * np.abs(medians)
    factor = varies / np.where(varies, spreads, 1)
    variances = np.where(regular, 1, _IRREGULAR_STEPS**-2.0) * varies
    start = Subspace(medians, factor, np.zeros((1, n_columns)), np.zeros(1), variances, 0, resolution)
    return start, regular & varies


def _row_quantiles(rows: FloatArray, shares: list[float]) -> FloatArray:
    """Of the values that are not NaN. ``np.nanquantile`` would loop over the rows in Python."""
    places = np.outer(shares, np.count_nonzero(~np.isnan(rows), axis=1) - 1).astype(np.intp)
    return np.sort(rows, axis=1)[np.arange(len(rows)), places]


@dataclass(frozen=True)
class _Yardstick:
    """Puts SPE and T² on one logarithmic scale: 0 at their limits, and about −1 at their medians."""

    limits: FloatArray
    widths: FloatArray

    @classmethod
    def of(cls, statistics: FloatArray, subspace: Subspace) -> "_Yardstick":
        """The cube root of a χ² is nearly normal (Wilson and Hilferty), so its median and MAD set a limit."""
        roots = np.cbrt(statistics[~np.isnan(statistics[:, 0])].clip(max=1e300))
        medians = np.median(roots, axis=0)
        deviations = np.median(np.abs(roots - medians), axis=0) / ndtri(0.75)
        limits = np.maximum(
            (medians + ndtri(1 - _RATE / 2) * deviations) ** 3, [max(subspace.rounding, 1e-20), 1]
        )
        widths = np.log(limits / np.maximum(medians**3, limits / np.e))
        # Few rows give only a rough MAD and a rough correction for leverage.
        return cls(limits, np.maximum(widths, 0.2) + 10 / len(roots))

    def excesses(self, statistics: FloatArray) -> FloatArray:
        with np.errstate(divide="ignore", over="ignore"):
            return np.log(statistics / self.limits) / self.widths

    def limits_at(self, excesses: FloatArray) -> Limits:
        return Limits(*(self.limits * np.exp(excesses * self.widths)).tolist())


def _concentrate(
    sample: Block, start: Subspace, regular: BoolArray, support: float, seed: int
) -> tuple[Subspace, _Yardstick, FloatArray]:
    """The last subspace, its yardstick, and each row's excess as if it had been left out of the fit."""
    subspace, k = start, 0
    noise: FloatArray = np.ones(len(regular))
    excesses = _distances(sample, start)
    size = int(np.ceil(support * np.count_nonzero(~np.isnan(excesses[:, 0]))))
    for step in range(1, _MOST_STEPS + 1):
        factor = start.factor / noise
        members = np.sort(np.argsort(excesses.max(axis=1), kind="stable")[:size])
        found = _fit_members(blocks.take(sample, members), start, factor, k, seed)
        k = len(found.variances)
        mean = np.divide(found.mean, factor, out=start.mean.copy(), where=factor > 0)
        subspace = replace(
            found, mean=mean, factor=factor * found.factor, constant_penalty=0, resolution=start.resolution
        )

        statistics = _distances(sample, subspace)
        statistics[members] = leverage_corrected(statistics[members], size)
        if step == 1:
            statistics[:, 1] += _outlyingness(sample, subspace) ** 2
        yardstick = _Yardstick.of(statistics, subspace)
        excesses = yardstick.excesses(statistics)

        previous, noise = noise, _noise(subspace, start, regular, size)
        if step >= _FEWEST_STEPS and (noise > _SETTLED * previous).all():
            break
    return subspace, yardstick, excesses


def _fit_members(rows: Block, start: Subspace, factor: FloatArray, k: int, seed: int) -> Subspace:
    """The top ``k`` components of the rows times ``factor``. With ``k`` 0, those above the noise."""
    most = max(rows.shape[0] // _ROWS_PER_COMPONENT, 1)
    scaled = as_matrix(blocks.affine(rows, factor, None, np.dtype(np.float64)))
    if not np.isnan(blocks.stored_values(rows)).any():
        k = k or min(choose_rank(scaled).n_components, most)
        return Subspace.of(decompose(scaled, k, centre=True, seed=seed).top(k), scaled.dtype)
    values = blocks.to_dense(scaled.collect())
    # A sparsely observed column may have no value among these rows.
    values = np.where(np.isnan(values).all(axis=0), start.mean * factor, values)
    table = IncompleteTable(summarize_columns(as_matrix(values), None, None), False, _EM_TOL, seed)
    k = k or min(table.rank_above_noise().n_components, most)
    return Subspace.of(table.fit(k).decomposition.top(k), scaled.dtype)


def _outlyingness(sample: Block, subspace: Subspace) -> FloatArray:
    """Each row's largest robust z-score along the directions of some rows' whitened scores (Stahel-Donoho).

    A tight cluster of faults gets a component of its own, and so has a modest SPE and T². This shows it.
    """
    weights = subspace.loadings.T * subspace.factor[:, None] * np.sqrt(subspace.precisions)
    with np.errstate(over="ignore", invalid="ignore"):
        scores = Projector(weights, subspace.mean).lazily(as_matrix(impute(sample, subspace))).collect()
    scores = np.clip(np.nan_to_num(scores), -1e9, 1e9)
    chosen = (hashed_uniform(np.arange(_DIRECTIONS)) * len(scores)).astype(np.intp)
    projections = scores[chosen] @ scores.T
    departures = np.abs(projections - _row_quantiles(projections, [0.5]).T)
    spreads = _row_quantiles(departures, [0.75]).T
    return (departures / np.where(spreads > 0, spreads, np.inf)).max(axis=0)


def _noise(subspace: Subspace, start: Subspace, regular: BoolArray, n_rows: int) -> FloatArray:
    """The deviation of each regular column's noise, as a share of its spread; 1 for the other columns.

    Dividing by it lets a fault in a precise column stand out from the noise of the rough ones.
    """
    # The components took some of the noise with them.
    kept = np.maximum(1 - (subspace.loadings**2).sum(axis=0), 0.25)
    deviations = np.sqrt(subspace.residual_variances / kept)
    shares = deviations * start.factor / np.where(regular, subspace.factor, 1)
    # Few rows cannot vouch for a very small noise.
    least = min(max(_LEAST_NOISE, 20 / n_rows), 1)
    return np.where(regular, np.clip(shares, least, 1), 1)


def _distances(sample: Block, subspace: Subspace) -> FloatArray:
    return as_matrix(sample).map(observed_distances, subspace).collect()


def _cutoff(excesses: FloatArray, support: float, rate: float) -> float:
    """The excess past which rows are outliers, given the sample's in ascending order.

    Ordinary rows may have a long tail, and trimming it would raise false alarms later. So the cutoff follows
    the tail for as long as that thins out steadily, and stops at a gap or before a second mode.
    """

    def count_between(low: float, high: float) -> int:
        return int(np.searchsorted(excesses, high, "right") - np.searchsorted(excesses, low, "right"))

    least = max(0.0, float(excesses[int(support * len(excesses))]))
    if not np.isfinite(least):
        return 1.0
    cutoff = least + 1
    while True:
        # A few stragglers must not lead the cutoff on to the faults.
        n_within = int(np.searchsorted(excesses, cutoff, "right"))
        n_ignored = max(int(n_within * rate / 4), min(n_within // 100, 4))
        wider = 1 + float(excesses[n_within - 1 - n_ignored])
        beyond, within = count_between(cutoff, cutoff + 2), count_between(cutoff - 1, cutoff)
        if wider <= cutoff or beyond > 0.6 * within + 2:
            break
        cutoff = wider

    # A second mode shows as a significant rise in the counts within a sliding window.
    centers = np.arange(least, cutoff + 1, 0.1)
    counts = np.array([count_between(center - 0.2, center + 0.2) for center in centers])
    lowest = np.minimum.accumulate(counts)
    rises = np.flatnonzero(counts - lowest > 2.5 * np.sqrt(counts + lowest))
    return min(cutoff, float(centers[np.argmin(counts[: rises[0]])])) if len(rises) else cutoff
