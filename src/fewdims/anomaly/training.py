"""The subspace of the normal rows, with control limits from blocked cross-validation.

Each fold is a run of consecutive rows, since a reading resembles its neighbours in time, and would look too
familiar to a subspace that was fitted to them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from fewdims.decomposition.monitoring import Monitor, Residuals, Subspace, distances, impute, validated_limits
from fewdims.decomposition.robust import fit_robustly
from fewdims.linalg import Decomposition, decompose
from fewdims.linalg.rank import Rank, choose_rank, rank_of_summary
from fewdims.matrix import (
    Matrix,
    MissingValueError,
    blocks,
    materialized,
    row_numbers,
)
from fewdims.matrix.devices import to_host
from fewdims.matrix.hashing import hashed_uniform
from fewdims.model_selection.components import for_each_fold, principal_components
from fewdims.model_selection.folds import consecutive_folds, fold_parts
from fewdims.model_selection.summaries import FoldedRows
from fewdims.typing import Block, FloatArray, IntArray

FEWEST_ROWS = 4
_FOLDS = 10
# Held-out statistics are kept for a sample in which this many alarms are expected, but no larger than this.
_EXPECTED_ALARMS, _MOST_HELD_OUT = 500, 200_000
# What the planner is told to expect, where the count is not known yet.
_LIKELY_COMPONENTS = 20
_MOST_FOR_WHOLE_SPECTRUM = 1500


@dataclass(frozen=True)
class Trained:
    monitor: Monitor
    components: Decomposition
    rank: Rank | None
    outliers: IntArray


def train(
    matrix: Matrix,
    n_components: int | float | Literal["auto"],
    *,
    scale: bool,
    rate: float,
    robust: bool,
    seed: int,
    names: Sequence[object] | None,
) -> Trained:
    """Leave out the outliers if ``robust``, complete any missing values, and fit the rest."""
    start = fit_robustly(matrix, seed, names, rate=rate) if robust else None
    expected = n_components if isinstance(n_components, int) else min(_LIKELY_COMPONENTS, *matrix.shape)

    outliers = start.outliers(matrix, names) if start else np.empty(0, np.intp)
    read = partial(FoldedRows, n_components=expected, scale=scale, names=names)
    try:
        rows = read(matrix, folds=consecutive_folds(matrix, _FOLDS, outliers))
    except MissingValueError:
        subspace = (start or fit_robustly(matrix, seed, names, support=1)).subspace
        empty = np.concatenate(matrix.sweep(_empty_rows, state=row_numbers(matrix))[1])
        if (n_filled := matrix.shape[0] - len(empty)) < FEWEST_ROWS:
            raise ValueError(f"Only {n_filled} rows have a value, and limits need {FEWEST_ROWS}.") from None
        folds = consecutive_folds(matrix, _FOLDS, np.union1d(outliers, empty))
        rows = read(materialized(matrix.map(impute, subspace, True)), folds=folds)
    return _fit(rows, n_components, rate, outliers)


def _empty_rows(block: Block, numbers: IntArray) -> tuple[None, list[IntArray]]:
    """The numbers of the rows that have no value at all."""
    n_missing = blocks.row_sums(blocks.with_values(block, np.isnan(to_host(blocks.stored_values(block)))))
    return None, [numbers[n_missing == block.shape[1]]]


def _fit(
    rows: FoldedRows, n_components: int | float | Literal["auto"], rate: float, outliers: IntArray
) -> Trained:
    dtype = rows.matrix.dtype
    k, rank = _count(rows, n_components)
    found = principal_components(rows, k)
    if not (k := int(np.count_nonzero(Subspace.of(found.top(k), dtype).variances))):
        raise ValueError("Every column is constant, so the rows show nothing of what is normal.")
    subspace = Subspace.of(found.top(k), dtype)
    held_out = held_out_statistics(
        rows, k, subspace.unit, min(_EXPECTED_ALARMS / min(rate, 0.01), _MOST_HELD_OUT)
    )
    limits = validated_limits(held_out, subspace, found.count, rate, _residuals(rows, found, subspace))
    return Trained(Monitor(subspace, limits), found.top(k), rank, outliers)


def held_out_statistics(rows: FoldedRows, k: int, unit: float, most: float) -> FloatArray:
    """The SPE and T² of each used row, or of an even sample of ``most``, by the other folds' subspace."""
    assert rows.folds is not None

    def subspace_without(fold: int) -> Subspace:
        count = min(k, int(rows.training(fold).rows.count) - 1)
        return Subspace.of(principal_components(rows, count, fold).top(count), rows.matrix.dtype, unit)

    subspaces = for_each_fold(rows, subspace_without)
    n_rows = rows.matrix.shape[0]
    # One row from each stretch, since a fixed stride could fall in step with a cycle in the data.
    stretches = np.arange(int(min(most, n_rows)))
    sampled = ((stretches + hashed_uniform(stretches)) * (n_rows / len(stretches))).astype(np.intp)

    def step(block: Block, state: tuple[IntArray, IntArray]) -> tuple[None, list[FloatArray]]:
        assignment, numbers = state
        if len(sampled) < n_rows:
            places = sampled[slice(*np.searchsorted(sampled, [numbers[0], numbers[-1] + 1]))] - numbers[0]
            block, assignment = blocks.take(block, places), assignment[places]
        parts = fold_parts(block, assignment)
        return None, [to_host(distances(part, subspaces[fold])) for fold, _, part in parts]

    return np.concatenate(rows.matrix.sweep(step, state=(rows.folds.assignment, row_numbers(rows.matrix)))[1])


def _count(rows: FoldedRows, wanted: int | float | Literal["auto"]) -> tuple[int, Rank | None]:
    """The number of components, and the evidence if it was chosen here."""
    summary, weights = rows.training(None).rows, rows.weights(None)
    if wanted == "auto":
        if rows.has_scatter and len(rows.unit) <= _MOST_FOR_WHOLE_SPECTRUM:
            rank = rank_of_summary(summary, rows.matrix.dtype, rows.unit)
        else:
            rank = choose_rank(rows.matrix, weights)
        return rank.n_components, rank
    if not isinstance(wanted, int):
        found = decompose(
            rows.in_units, wanted, centre=True, scale=rows.scale, weights=weights, summary=summary
        )
        wanted = min(found.count_for(wanted), len(found.values))
    return min(wanted, int(summary.count) - 2), None


def _residuals(rows: FoldedRows, found: Decomposition, subspace: Subspace) -> Residuals:
    summary = rows.training(None).rows
    if rows.has_scatter:
        factor = subspace.factor * rows.unit / np.sqrt(summary.count - 1)
        covariance = summary.scatter * factor * factor[:, None]
        covariance -= subspace.loadings.T * subspace.variances @ subspace.loadings
        squares = float(np.vdot(covariance, covariance))
    else:
        rest = (found.values[len(subspace.variances) :] / subspace.unit) ** 2 / (summary.count - 1)
        squares = float(rest @ rest)
    wide = summary.count - 1 < np.count_nonzero(summary.squares)
    return Residuals(float(subspace.residual_variances.sum()), squares, bool(wide))
