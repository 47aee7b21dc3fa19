"""Concentration steps (Rousseeuw and Van Driessen, 1999): refit the rows that lie nearest the last fit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewdims.base import Projector
from fewdims.base.checks import empty_column_error
from fewdims.linalg import decompose
from fewdims.linalg.rank import choose_rank
from fewdims.matrix import (
    as_matrix,
    blocks,
)
from fewdims.matrix.hashing import hashed_uniform
from fewdims.typing import Block, BoolArray, FloatArray

from ..missing.incomplete import IncompleteTable
from ..missing.observed import summarize_columns
from ..monitoring import (
    Subspace,
    impute,
    leverage_corrected,
    observed_distances,
)
from .cutoffs import ExcessScale

# The steps end once every column keeps this share of the noise that it had at the step before.
_SETTLED = 0.9
_FEWEST_STEPS, _MOST_STEPS = 3, 12
# The upper quartile of a regular column's absolute deviations is under this many times their median.
_MOST_QUARTILE_RATIO = 3
# Another column's spread is this many times its mean step from the median.
_IRREGULAR_STEPS = 5
_LEAST_NOISE = 0.05
_DIRECTIONS = 100
_ROWS_PER_COMPONENT = 5
_EM_TOL = 1e-2


def coordinatewise_start(sample: Block, names: Sequence[object] | None) -> tuple[Subspace, BoolArray]:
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
        raise empty_column_error(int(empty[0]), names)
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


def concentrate(
    sample: Block, start: Subspace, regular: BoolArray, support: float, seed: int
) -> tuple[Subspace, ExcessScale, FloatArray]:
    """The last subspace, its excess scale, and each row's excess as if it had been left out of the fit."""
    subspace, k = start, 0
    noise: FloatArray = np.ones(len(regular))
    excesses = sample_distances(sample, start)
    size = int(np.ceil(support * np.count_nonzero(~np.isnan(excesses[:, 0]))))
    for step in range(1, _MOST_STEPS + 1):
        members = np.sort(np.argsort(excesses.max(axis=1), kind="stable")[:size])
        subspace = fit_rows(blocks.take(sample, members), start, start.factor / noise, k, seed)
        k = len(subspace.variances)

        statistics = sample_distances(sample, subspace)
        statistics[members] = leverage_corrected(statistics[members], size)
        if step == 1:
            statistics[:, 1] += _outlyingness(sample, subspace) ** 2
        excess_scale = ExcessScale.of(statistics, subspace)
        excesses = excess_scale.excesses(statistics)

        previous, noise = noise, _noise(subspace, start, regular, size)
        if step >= _FEWEST_STEPS and (noise > _SETTLED * previous).all():
            break
    return subspace, excess_scale, excesses


def fit_rows(rows: Block, start: Subspace, factor: FloatArray, k: int, seed: int) -> Subspace:
    """The top ``k`` components of the rows times ``factor``. With ``k`` 0, those above the noise."""
    most = max(rows.shape[0] // _ROWS_PER_COMPONENT, 1)
    scaled = as_matrix(blocks.affine(rows, factor, None, np.dtype(np.float64)))
    if not np.isnan(blocks.stored_values(rows)).any():
        k = k or min(choose_rank(scaled).n_components, most)
        components = decompose(scaled, k, centre=True, seed=seed)
    else:
        values = blocks.to_dense(scaled.collect())
        # A sparsely observed column may have no value among these rows.
        values = np.where(np.isnan(values).all(axis=0), start.mean * factor, values)
        table = IncompleteTable(summarize_columns(as_matrix(values), None, None), False, _EM_TOL, seed)
        k = k or min(table.rank_above_noise().n_components, most)
        components = table.fit(k).decomposition
    found = Subspace.of(components.top(k), scaled.dtype, unit=1.0)
    mean = np.divide(found.mean, factor, out=start.mean.copy(), where=factor > 0)
    return replace(found, mean=mean, factor=factor, constant_penalty=0, resolution=start.resolution)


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


def sample_distances(sample: Block, subspace: Subspace) -> FloatArray:
    return as_matrix(sample).map(observed_distances, subspace).collect()
