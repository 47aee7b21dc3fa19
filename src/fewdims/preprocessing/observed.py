"""Column statistics of the cells that are not missing, and missing values replaced by constants."""

from dataclasses import dataclass

import numpy as np

from fewdims.matrix import Matrix, blocks, moments, select_backend
from fewdims.matrix.devices import namespace, to_device, to_host
from fewdims.typing import Block, BoolArray, FloatArray


@dataclass(frozen=True)
class ObservedMoments:
    """For each column. An empty column has mean 0, and infinity shows as a variance that is not finite."""

    count: FloatArray
    mean: FloatArray
    variance: FloatArray  # dividing by count − 1
    constant: BoolArray


def observed_moments(matrix: Matrix) -> ObservedMoments:
    """One pass over complete data, and three if there are missing values."""
    summary = moments(matrix, full=False)
    count = np.full(matrix.shape[1], summary.count)
    if np.isnan(summary.mean).any():
        n_missing, sums = matrix.sweep(lambda block, _: (None, _missing_and_sums(block)))[1]
        count -= n_missing
        # A cell at its column's mean adds nothing to the sum of squares.
        summary = moments(matrix.map(filled_with, sums / np.maximum(count, 1)), full=False)
    variance = summary.squares / np.maximum(count - 1, 1)
    return ObservedMoments(count, summary.mean, variance, summary.constant(matrix.dtype))


def filled_with(block: Block, values: FloatArray) -> Block:
    """The block with each NaN replaced by the value for its column."""
    cells = blocks.stored_values(block)
    xp = namespace(cells)
    if not xp.isdtype(cells.dtype, "real floating") or not xp.any(missing := xp.isnan(cells)):
        return block
    for_cells = select_backend(block, dense=_for_dense_cells, csr=_for_csr_entries)(block, values)
    return blocks.with_values(block, xp.where(missing, xp.astype(for_cells, cells.dtype), cells))


def _for_dense_cells(block: Block, values: FloatArray) -> FloatArray:
    return to_device(block, values)


def _for_csr_entries(block: Block, values: FloatArray) -> FloatArray:
    return values[blocks.to_csr(block, block.dtype).indices]


@np.errstate(all="ignore")
def _missing_and_sums(block: Block) -> tuple[FloatArray, FloatArray]:
    cells = to_host(blocks.stored_values(block))
    missing = np.isnan(cells)
    n_missing = blocks.with_values(block, missing.astype(np.float64)).sum(axis=0)
    return n_missing, blocks.with_values(block, np.where(missing, 0, cells).astype(np.float64)).sum(axis=0)
