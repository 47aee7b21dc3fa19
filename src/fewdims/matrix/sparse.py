"""CSR blocks: cutting and shifting them, and their products by SciPy, for small or complex ones."""

import numpy as np
from scipy.sparse import csr_array

from . import dense
from .devices import adjoint
from .protocol import BLOCK_CELLS, Block

# Above this share of stored cells, BLAS beats SciPy's product of two sparse matrices.
_DENSE_ENOUGH = 0.04


def row_range(rows: Block, start: int, stop: int) -> Block:
    """``rows[start:stop]`` as a read-only view; SciPy's slices and constructor would copy."""
    first, last = rows.indptr[start], rows.indptr[stop]
    view = csr_array((stop - start, rows.shape[1]), dtype=rows.dtype)
    view.indptr, view.indices, view.data = (
        rows.indptr[start : stop + 1] - first,
        rows.indices[first:last],
        rows.data[first:last],
    )
    view.indices.flags.writeable = view.data.flags.writeable = False
    view.has_canonical_format = True  # There are no repeats, and this keeps SciPy from sorting in place.
    return view


def shifted(block: Block, origin: np.ndarray | None) -> Block:
    """``block − origin``, which fills the columns where ``origin`` is not zero."""
    if origin is None or not origin.any():
        return block
    return block - csr_array(np.ones((block.shape[0], 1))) @ csr_array(origin[None, :])


def gram(block: Block, origin: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    if block.shape[0] * block.shape[1] < min(block.nnz / _DENSE_ENOUGH, BLOCK_CELLS):
        return dense.gram(block.toarray(), origin, weights)
    block = _widened(block, origin)
    weighted = _weigh(block, weights)
    return (adjoint(block) @ weighted).toarray(), weighted.sum(axis=0)


def squares(block: Block, origin: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    block = _widened(block, origin)
    weighted = block.data if weights is None else block.data * np.repeat(weights, np.diff(block.indptr))
    totals = np.zeros((2, block.shape[1]), block.dtype)
    np.add.at(totals[0], block.indices, block.data.conj() * weighted)
    np.add.at(totals[1], block.indices, weighted)
    return totals[0].real, totals[1]


def times(
    block: Block,
    origin: np.ndarray | None,
    right: np.ndarray,
    shift: np.ndarray | None = None,
    out: np.ndarray | None = None,
) -> np.ndarray:
    product = _widened(block, origin) @ right
    return (
        product if shift is None and out is None else np.add(product, 0 if shift is None else shift, out=out)
    )


def transposed_times(block: Block, origin: np.ndarray | None, left: np.ndarray) -> np.ndarray:
    return adjoint(_widened(block, origin)) @ left


def normal(
    block: Block, origin: np.ndarray | None, weights: np.ndarray | None, right: np.ndarray
) -> np.ndarray:
    block = _widened(block, origin)
    return adjoint(block) @ _weigh(block @ right, weights)


def _widened(block: Block, origin: np.ndarray | None) -> Block:
    dtype = np.promote_types(block.dtype, np.float64)
    return shifted(block if block.dtype == dtype else block.astype(dtype), origin)


def _weigh(block: Block, weights: np.ndarray | None) -> Block:
    return block if weights is None else block * weights[:, None]
