"""Products of a large CSR block, by the compiled loops. They always work in float64."""

from itertools import accumulate

import numpy as np
from scipy.sparse import csr_array

from fewdims.kernels.simd import aligned, round_up

from . import blocks, pool
from . import sparse_kernels as kernels
from .protocol import BLOCK_CELLS, Block, add
from .sparse import shifted

# Above this share of stored cells, dense tiles beat scattered pairs.
DENSE_ENOUGH = 0.15


def rows_of(block: Block) -> kernels.Rows:
    """The arrays of a CSR block as kernels take them: read-only, with unsigned indices."""
    index = np.dtype(f"u{block.indices.itemsize}")
    starts, columns, values = block.indptr.view(index), block.indices.view(index), block.data.view()
    starts.flags.writeable = columns.flags.writeable = values.flags.writeable = False
    return starts, columns, values


def has_repeats(block: Block) -> bool:
    return kernels.has_repeats(rows_of(block), block.shape[1])


def gram(block: Block, origin: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    n_rows, n_columns = block.shape
    if block.nnz > DENSE_ENOUGH * n_rows * n_columns:
        return _gram_of_dense_parts(block, origin, weights)
    block, half = shifted(block, origin), np.zeros((n_columns, n_columns))
    kernels.add_half_gram(rows_of(block), _plain(weights), half)
    return half + half.T, squares(block, None, weights)[1]


def squares(
    block: Block, origin: np.ndarray | None, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    out = np.zeros((block.shape[1], 2))
    kernels.column_sums(rows_of(shifted(block, origin)), _plain(weights), out)
    return out[:, 0], out[:, 1]


def times(
    block: Block,
    origin: np.ndarray | None,
    right: np.ndarray,
    shift: np.ndarray | None = None,
    out: np.ndarray | None = None,
) -> np.ndarray:
    k = right.shape[1]
    operand = _padded(right) if k < kernels.GROUP else np.require(right, np.float64, ["C", "A", "W"])
    shifts = np.zeros(operand.shape[1])
    shifts[:k] = 0 if shift is None else shift
    fits = out is not None and out.dtype == np.float64 and k >= kernels.GROUP
    product = out if fits and out is not None else np.empty((block.shape[0], len(shifts)))
    kernels.multiply(rows_of(shifted(block, origin)), operand, shifts, product)
    if out is None or fits:
        return product[:, :k]
    out[:] = product[:, :k]
    return out


def transposed_times(block: Block, origin: np.ndarray | None, left: np.ndarray) -> np.ndarray:
    padded = _padded(left)
    out = aligned((block.shape[1], padded.shape[1]), np.float64)
    kernels.multiply_transposed(rows_of(shifted(block, origin)), padded, out)
    return out[:, : left.shape[1]]


def normal(
    block: Block, origin: np.ndarray | None, weights: np.ndarray | None, right: np.ndarray
) -> np.ndarray:
    padded = _padded(right)
    out = np.empty_like(padded)
    kernels.multiply_normal(rows_of(shifted(block, origin)), _plain(weights), padded, out)
    return out[:, : right.shape[1]]


def transpose(cuts: list[tuple[slice, Block]]) -> Block:
    """The CSR transpose of these stacked blocks, each of which a thread writes into place."""
    n_rows, n_columns, stored = cuts[-1][0].stop, cuts[0][1].shape[1], sum(block.nnz for _, block in cuts)
    index = np.int32 if max(stored, n_rows) < 2**31 else np.int64
    parts, counts = [rows_of(block) for _, block in cuts], np.zeros((len(cuts), n_columns), index)
    pool.fold(lambda i: kernels.count_columns(parts[i], counts[i]), len(cuts))
    out = csr_array((n_columns, n_rows), dtype=cuts[0][1].dtype)
    out.indptr = np.concatenate([[0], counts.sum(axis=0).cumsum()]).astype(index)
    out.indices, out.data = np.empty(stored, index), np.empty(stored, out.dtype)
    places = list(accumulate(counts[:-1], initial=out.indptr[:-1].copy()))
    pool.fold(
        lambda i: kernels.scatter_columns(parts[i], cuts[i][0].start, places[i], out.indices, out.data),
        len(cuts),
    )
    out.has_canonical_format = True
    return out


def _gram_of_dense_parts(
    block: Block, origin: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    n_rows, n_columns = block.shape
    height, total = max(4 * BLOCK_CELLS // n_columns, n_columns), (np.zeros(1), np.zeros(1))
    for start in range(0, n_rows, height):
        rows = slice(start, start + height)
        total = add(
            total, blocks.gram(block[rows].toarray(), origin, None if weights is None else weights[rows])
        )
    return total


def _plain(weights: np.ndarray | None) -> np.ndarray:
    return np.empty(0) if weights is None else np.array(weights, np.float64)


def _padded(operand: np.ndarray) -> np.ndarray:
    height, width = operand.shape
    if width % kernels.GROUP == 0 and operand.dtype == np.float64 and operand.flags.carray:
        return operand
    padded = aligned((height, round_up(width, kernels.GROUP)), np.float64)
    padded[:, :width] = operand
    return padded
