"""Rows with missing values, completed from the values that they have."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from fewdims.matrix import MissingValueError, as_matrix, blocks, select_backend
from fewdims.matrix.devices import namespace
from fewdims.matrix.hashing import hashed_uniform
from fewdims.typing import Block, FloatArray

from ..missing.conditional import ConditionalModel
from ..missing.observed import Scaling
from .distances import distances
from .subspace import Subspace


def impute(block: Block, subspace: Subspace, at_random: bool = False) -> Block:
    """The block with its conditional mean for each NaN, or the block itself if it has none. Infinity raises.

    Rows that are to be fitted want ``at_random``, which adds noise of each column's residual variance:
    conditional means alone would fit too well, and so tighten the limits.
    """
    values = blocks.stored_values(block)
    xp = namespace(values)
    if xp.all(xp.isfinite(values)):
        return block
    if xp.any(xp.isinf(values)):
        raise ValueError("The data holds infinity. Drop or replace those values.")
    fill: Callable[..., Block] = select_backend(block, dense=_fill, csr=_refuse, device=_refuse)
    return fill(block, subspace, at_random)


def observed_distances(block: Block, subspace: Subspace) -> FloatArray:
    """`distances` of rows that may have missing values. A row with no value at all gets NaN."""
    found = distances(block, subspace)
    if math.isfinite(namespace(found).max(found)):
        return found
    completed = impute(block, subspace)
    if completed is block:
        return found
    found = distances(completed, subspace)
    found[np.isnan(blocks.to_dense(block)).all(axis=1)] = np.nan
    return found


def _fill(rows: np.ndarray, subspace: Subspace, at_random: bool) -> FloatArray:
    varies = subspace.factor > 0
    units = Scaling(subspace.mean, 1 / np.where(varies, subspace.factor, 1), varies)
    n_left = max(np.count_nonzero(varies) - np.count_nonzero(subspace.variances), 1)
    noise = math.sqrt(subspace.residual_variances.sum() / n_left)
    deviations, residuals = np.sqrt(subspace.variances), np.sqrt(subspace.residual_variances)
    with np.errstate(over="ignore", invalid="ignore"):
        filled = ConditionalModel.from_axes(units, subspace.loadings, deviations, noise, residuals).impute(
            as_matrix(rows), None
        )
    if at_random:
        # A row's own values seed its noise, which is then the same in every pass and on any storage.
        missing = np.isnan(rows)
        seeds = np.where(missing, 0, rows).astype(np.float64).view(np.uint64).sum(axis=1)
        row, column = np.nonzero(missing)
        draws = ndtri(hashed_uniform(seeds[row] + column.astype(np.uint64)))
        filled[row, column] += (residuals * units.unit * varies)[column] * draws
    return filled


def _refuse(block: Block, subspace: Subspace, at_random: bool) -> Block:
    raise MissingValueError(
        "Sparse and device arrays cannot have missing values (NaN). Fill them, or pass a NumPy array."
    )
