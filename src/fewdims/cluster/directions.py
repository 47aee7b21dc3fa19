"""Rows of length 1. Half the squared distance of two is their cosine distance, and does not cancel."""

import numpy as np
from scipy.sparse import csr_array, issparse

from fewdims.matrix import Block, blocks
from fewdims.matrix.devices import cast, namespace, numpy_dtype


def unit_rows(block: Block) -> Block:
    """Each row over its length. Rows of zeros stay so."""
    with np.errstate(invalid="ignore"):
        if issparse(block):
            sizes = np.diff(block.indptr)
            lengths = np.abs(np.hypot.reduceat(block.data[: block.nnz], block.indptr[:-1][sizes > 0]))
            data = block.data[: block.nnz] / np.repeat(np.where(lengths == 0, 1, lengths), sizes[sizes > 0])
            return csr_array((data, block.indices[: block.nnz].copy(), block.indptr.copy()), block.shape)
        xp, rows = namespace(block), cast(block, blocks.float_dtype(numpy_dtype(block)))
        peaks = xp.max(xp.abs(rows), axis=1, keepdims=True)
        rows = rows / xp.where(peaks == 0, xp.ones_like(peaks), peaks)
        return rows / xp.sqrt(xp.clip(xp.sum(rows * rows, axis=1), min=1.0))[:, None]
