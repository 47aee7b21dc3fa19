"""Rows of unit norm. Half the squared distance of two is their cosine distance, and does not cancel."""

import numpy as np
from scipy.sparse import csr_array

from fewdims.matrix import blocks, select_backend
from fewdims.matrix.devices import cast, namespace, numpy_dtype, to_host
from fewdims.typing import Block, BoolArray


@np.errstate(invalid="ignore")
def unit_rows(block: Block) -> Block:
    """Each row over its Euclidean norm, which may be too large or small to square. Rows of zeros stay so."""
    return select_backend(block, dense=_unit_dense_rows, csr=_unit_csr_rows)(block)


def nonzero_rows(block: Block) -> BoolArray:
    """Which rows have a direction, on the host."""
    is_nonzero = cast(blocks.stored_values(block) != 0, np.dtype(np.float32))
    return to_host(blocks.row_sums(blocks.with_values(block, is_nonzero))) > 0


def _unit_dense_rows(block: Block) -> Block:
    xp, rows = namespace(block), cast(block, blocks.float_dtype(numpy_dtype(block)))
    peaks = xp.max(xp.abs(rows), axis=1, keepdims=True)
    rows = rows / xp.where(peaks == 0, xp.ones_like(peaks), peaks)
    return rows / xp.sqrt(xp.clip(xp.vecdot(rows, rows), min=1.0))[:, None]


def _unit_csr_rows(block: Block) -> Block:
    rows = csr_array(block, dtype=blocks.float_dtype(block.dtype), copy=True)
    n_entries = np.diff(rows.indptr)
    norms = np.abs(np.hypot.reduceat(rows.data, rows.indptr[:-1][n_entries > 0]))
    rows.data /= np.repeat(np.where(norms == 0, 1, norms), n_entries[n_entries > 0])
    return rows
