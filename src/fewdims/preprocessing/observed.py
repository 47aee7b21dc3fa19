"""Column statistics of the cells that are not missing, and missing values replaced by constants."""

from dataclasses import dataclass

import numpy as np

from fewdims.matrix import Matrix, blocks, mask_weightless_rows, moments, select_backend
from fewdims.matrix.devices import cast, namespace, to_device, to_host
from fewdims.typing import Block, BoolArray, FloatArray


@dataclass(frozen=True)
class ObservedMoments:
    """For each column. An empty column has mean 0, and infinity shows as a variance that is not finite."""

    count: FloatArray
    mean: FloatArray
    variance: FloatArray  # dividing by count − 1
    constant: BoolArray


def observed_moments(matrix: Matrix, weights: np.ndarray | None = None) -> ObservedMoments:
    """One pass over complete data, and three if there are missing values. Weights count as repeated rows."""
    matrix = mask_weightless_rows(matrix, weights)
    summary = moments(matrix, weights, full=False)
    count = np.full(matrix.shape[1], summary.count)
    if np.isnan(summary.mean).any():
        count, sums = matrix.sweep(_counts_and_sums, state=weights)[1]
        # A cell at its column's mean adds nothing to the sum of squares.
        summary = moments(matrix.map(filled_with, sums / np.where(count > 0, count, 1)), weights, full=False)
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
def _counts_and_sums(block: Block, weights: np.ndarray | None) -> tuple[None, tuple[FloatArray, FloatArray]]:
    cells, zeros = blocks.stored_values(block), np.zeros(block.shape[1])
    missing = blocks.with_values(block, cast(namespace(cells).isnan(cells), zeros.dtype))
    absent = blocks.squares(missing, zeros, weights)[1]
    total = block.shape[0] if weights is None else to_host(weights).sum()
    counts = np.where(np.isclose(absent, total, rtol=1e-12, atol=0), 0, total - absent)
    return None, (counts, blocks.squares(filled_with(block, zeros), zeros, weights)[1])
