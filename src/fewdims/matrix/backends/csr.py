"""CSR blocks: views and shifts of them, and their products by SciPy."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from ..devices import adjoint
from ..protocol import BLOCK_CELLS
from .protocol import Sums

# Above this share of stored cells, BLAS beats SciPy's product of two sparse matrices.
_DENSE_ENOUGH = 0.03


def row_range(block: csr_array, start: int, stop: int) -> csr_array:
    """``block[start:stop]`` as a read-only view; SciPy's slices and constructor would copy."""
    entries = slice(block.indptr[start], block.indptr[stop])
    view = csr_array((stop - start, block.shape[1]), dtype=block.dtype)
    view.indptr = block.indptr[start : stop + 1] - entries.start
    view.indices, view.data = block.indices[entries], block.data[entries]
    view.indices.flags.writeable = view.data.flags.writeable = False
    view.has_canonical_format = True  # There are no duplicates, and this keeps SciPy from sorting in place.
    return view


def with_values(block: csr_array, values: np.ndarray) -> csr_array:
    """A block that shares this one's pattern."""
    other = row_range(block, 0, block.shape[0])
    other.data = values
    return other


def shifted(block: csr_array, origin: np.ndarray | None) -> csr_array:
    """``block − origin``, which fills the columns where ``origin`` is not zero."""
    if origin is None or not origin.any():
        return block
    return block - csr_array(np.ones((block.shape[0], 1))) @ csr_array(origin[None, :])


def gram_by_row_length(
    block: csr_array,
    origin: np.ndarray,
    weights: np.ndarray | None,
    sparse_gram: Callable[[csr_array, np.ndarray | None], np.ndarray],
    dense_enough: float,
) -> np.ndarray:
    """AᵀWA, by BLAS for rows that are ``dense_enough``, and by ``sparse_gram`` for the rest.

    A sparse row costs the square of its length, so a few long ones, such as common genes, would dominate.
    """
    block = _in_double(block, origin)
    n_columns = block.shape[1]
    is_long = np.diff(block.indptr) > dense_enough * n_columns
    if not is_long.any():
        return sparse_gram(block, weights)
    products = sparse_gram(block[~is_long], None if weights is None else weights[~is_long])
    long_rows, height = np.flatnonzero(is_long), max(4 * BLOCK_CELLS // n_columns, n_columns)
    for start in range(0, len(long_rows), height):
        rows = long_rows[start : start + height]
        part = block[rows].toarray()
        if weights is not None:
            part *= np.sqrt(weights[rows])[:, None]
        products += adjoint(part) @ part
    return products


class PortableCsr:
    """`CsrProducts` on SciPy, in double precision."""

    def gram(self, block: csr_array, origin: np.ndarray, weights: np.ndarray | None) -> Sums:
        products = gram_by_row_length(block, origin, weights, _sparse_gram, _DENSE_ENOUGH)
        return Sums(products, self.squares(block, origin, weights).totals)

    def squares(self, block: csr_array, origin: np.ndarray, weights: np.ndarray | None) -> Sums:
        block = _in_double(block, origin)
        squared = with_values(block, (block.data.conj() * block.data).real)
        weights = np.ones(block.shape[0]) if weights is None else weights
        return Sums(squared.T @ weights, block.T @ weights)

    def times(
        self,
        block: csr_array,
        origin: np.ndarray | None,
        right: np.ndarray,
        shift: np.ndarray | None,
        out: np.ndarray | None,
    ) -> np.ndarray:
        product = _in_double(block, origin) @ right
        if shift is not None:
            product += shift
        if out is None:
            return product
        out[:] = product
        return out

    def transposed_times(self, block: csr_array, origin: np.ndarray | None, left: np.ndarray) -> np.ndarray:
        return adjoint(_in_double(block, origin)) @ left

    def normal(
        self, block: csr_array, origin: np.ndarray | None, weights: np.ndarray | None, right: np.ndarray
    ) -> np.ndarray:
        block = _in_double(block, origin)
        scores = block @ right
        return adjoint(block) @ (scores if weights is None else scores * weights[:, None])

    def transpose(self, block: csr_array) -> csr_array:
        return block.T.tocsr()

    def has_duplicates(self, block: csr_array) -> bool:
        # Transposing is a counting sort, which brings duplicates together in linear time.
        return not block.T.tocsr().has_canonical_format


def _in_double(block: csr_array, origin: np.ndarray | None) -> csr_array:
    dtype = np.promote_types(block.dtype, np.float64)
    return shifted(block if block.dtype == dtype else with_values(block, block.data.astype(dtype)), origin)


def _sparse_gram(block: csr_array, weights: np.ndarray | None) -> np.ndarray:
    columns: csr_array = adjoint(block)
    if weights is not None:
        block = with_values(block, block.data * np.repeat(weights, np.diff(block.indptr)))
    return (columns.tocsr() @ block).toarray()
