"""The regions that hold the normal rows, fitted to a sample, and the rows that lie outside them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fewdims.base.checks import locating_infinity, refuse_infinity
from fewdims.matrix import (
    Matrix,
    blocks,
    n_stored,
    pool,
    row_numbers,
    sample_rows,
)
from fewdims.matrix.devices import to_host
from fewdims.typing import Block, FloatArray, IntArray

from ..monitoring import (
    Limits,
    Monitor,
    Subspace,
    impute,
    observed_distances,
    outlier_scores,
    validated_limits,
)
from .concentration import concentrate, coordinatewise_start, fit_rows, sample_distances
from .cutoffs import RATE, tail_cutoff

# The share of the rows that each concentration step fits.
_SUPPORT = 0.75
# Among fewer rows, a far one cannot be told from a wide spread.
_FEWEST_ROWS = 12
# Drift is allowed for once more than this share of the rows would be left out, if
# consecutive rows resemble each other.
_NEGLIGIBLE_SHARE, _LEAST_AUTOCORRELATION, _RUNS = 0.01, 0.1, 10
# More rows than this share, if they lie together, are taken for normal.
_MOST_FAULTY_SHARE = 0.11
_MOST_SAMPLED, _FEWEST_SAMPLED, _SAMPLE_CELLS = 3000, 200, 2**20


@dataclass(frozen=True)
class RobustFit:
    """The subspace of the bulk of the rows, and regions that between them hold all the normal rows."""

    subspace: Subspace
    regions: tuple[Monitor, ...] = ()  # none if every row is kept

    def outliers(self, matrix: Matrix, names: Sequence[object] | None = None) -> IntArray:
        """The numbers of the rows that lie in no region, from one pass."""
        if not self.regions:
            return np.empty(0, np.intp)

        def step(block: Block, numbers: IntArray) -> tuple[None, list[IntArray]]:
            return None, [numbers[_outside(block, self.regions)]]

        with locating_infinity(matrix, names):
            return np.concatenate(matrix.sweep(step, state=row_numbers(matrix))[1])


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
    rate: float = RATE,
) -> RobustFit:
    """Fit the share ``support`` of a sample of the rows, which may have missing values.

    A continuous tail of ordinary rows is followed until well under the share ``rate`` lies beyond the limits.
    """
    affordable = _SAMPLE_CELLS * matrix.shape[0] // max(n_stored(matrix), 1)
    sample = sample_rows(matrix, min(max(affordable, _FEWEST_SAMPLED), _MOST_SAMPLED), seed)[0]
    if np.isinf(blocks.stored_values(sample)).any():
        refuse_infinity(matrix, names)
    with pool.serial_blas():
        bulk = _fit_mode(sample, names, support, rate, seed)
        if not bulk.regions:
            return bulk
        return replace(bulk, regions=bulk.regions + _second_mode(sample, bulk.regions[0], rate, seed))


def _fit_mode(
    sample: Block, names: Sequence[object] | None, support: float, rate: float, seed: int
) -> RobustFit:
    start, regular = coordinatewise_start(sample, names)
    if sample.shape[0] < _FEWEST_ROWS or not start.factor.any():
        return RobustFit(start)
    subspace, excess_scale, excesses = concentrate(sample, start, regular, support, seed)
    # Where most rows are one and the same, there is no spread to measure the others by.
    if support == 1 or not subspace.variances.any():
        return RobustFit(subspace)
    measured = np.sort(excesses[~np.isnan(excesses[:, 0])], axis=0)
    cutoffs = np.array([tail_cutoff(column, support, min(rate, RATE)) for column in measured.T])
    regions = [Monitor(subspace, excess_scale.limits_at(cutoffs))]
    kept = np.flatnonzero((excesses <= cutoffs).all(axis=1))
    drifts = _autocorrelations(np.exp(excesses[kept] / 3)).max() > _LEAST_AUTOCORRELATION
    if drifts and len(kept) < (1 - _NEGLIGIBLE_SHARE) * len(measured):
        regions.append(_allowing_for_drift(blocks.take(sample, kept), subspace, seed))
    return RobustFit(subspace, tuple(regions))


def _allowing_for_drift(kept: Block, bulk: Subspace, seed: int) -> Monitor:
    """A fit of the kept rows, with limits from runs of them that are held out in turn.

    A slowly drifting series strays farther from a fit than the rows within that fit suggest.
    """
    fit = partial(fit_rows, start=bulk, factor=bulk.factor, k=len(bulk.variances), seed=seed)
    numbers, subspace = np.arange(kept.shape[0]), fit(kept)
    runs = np.array_split(numbers, _RUNS)
    fits = (fit(blocks.take(kept, np.delete(numbers, run))) for run in runs)
    held_out = np.vstack(
        [sample_distances(blocks.take(kept, run), f) for run, f in zip(runs, fits, strict=True)]
    )
    limits = validated_limits(held_out, subspace, len(numbers), RATE)
    # Rows that resemble their neighbours are few independent ones, whose limits are rough: up to double them.
    widened = (1 + _autocorrelations(np.cbrt(held_out))) * limits
    return Monitor(subspace, Limits(*widened.tolist()))


def _autocorrelations(series: FloatArray) -> FloatArray:
    """Of each column at lag 1, or 0 where that is negative."""
    centered = series - series.mean(axis=0)
    products, squares = (centered[1:] * centered[:-1]).sum(axis=0), (centered**2).sum(axis=0)
    return np.maximum(products, 0) / np.where(squares > 0, squares, 1)


def _second_mode(sample: Block, bulk: Monitor, rate: float, seed: int) -> tuple[Monitor, ...]:
    """The regions of any rows that lie together, apart from the bulk, and are too many to be faults."""
    n_rows = sample.shape[0]
    most_faults = _MOST_FAULTY_SHARE * n_rows + 0.4 * np.sqrt(n_rows)
    places = _outside(sample, [bulk])
    if len(places) <= most_faults:
        return ()
    # If a mode lies in the bulk's own subspace, the rows off that subspace are faults beside it.
    in_subspace = places[sample_distances(sample, bulk.subspace)[places, 0] <= bulk.limits.spe]
    if len(in_subspace) > most_faults:
        places = in_subspace
    rest = impute(blocks.take(sample, places), bulk.subspace, at_random=True)
    found = _fit_mode(rest, None, 0.5, rate, seed)
    # Scattered faults surround the bulk: their centre is far nearer to it than to themselves.
    around = replace(bulk.subspace, mean=found.subspace.mean, loadings=0 * bulk.subspace.loadings)
    separation = sample_distances(bulk.subspace.mean[None], around)[0, 0]
    is_apart = separation > np.nanmedian(sample_distances(rest, around)[:, 0]) / 2
    n_members = len(places) - len(_outside(rest, found.regions))
    return found.regions if is_apart and n_members > most_faults else ()


def _outside(block: Block, regions: Sequence[Monitor]) -> IntArray:
    """The places of the rows that pass a limit of every region."""
    places = np.arange(block.shape[0])
    for region in regions:
        if len(places):
            rows = block if len(places) == block.shape[0] else blocks.take(block, places)
            scores = outlier_scores(observed_distances(rows, region.subspace), region.limits)
            places = places[to_host(scores) > 1]
    return places
