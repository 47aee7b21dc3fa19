"""EASE (Steck, 2019): a ridge regression of each popular item on the others, from one matrix inverse."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from fewdims.kernels.buffers import spans
from fewdims.matrix import blocks, pool
from fewdims.neighbors.distances import SPARSE_PRODUCT

from .descent import transposed
from .head_product import choose_product, is_nearly_dense
from .inverse import regularized_inverse

# The weights are a square matrix, so they are kept for the most popular items alone.
_MAX_ITEMS, _MAX_ITEMS_PER_USER = 6_000, 1.5
# A small log supports only so many weights.
_MIN_ENTRIES_PER_ITEM, _ALWAYS_ITEMS = 12, 300
# The most pairs of interactions that the Gram matrix may sum.
_MAX_PAIRS, _SECONDS_PER_PAIR = 2e8, 5e-9
# The share of an item's penalty that is proportional to its popularity.
_FREQUENCY_SHARE = 0.3


@dataclass(frozen=True)
class EASE:
    """The scores of the items ``head`` are a user's strengths for them times ``weights``."""

    head: np.ndarray
    weights: np.ndarray

    def adder(self, history: csr_array, weight: float) -> Callable[[np.ndarray, slice], None]:
        """Adds ``weight`` times the head's scores to a block, for some of the users with these strengths."""
        inputs = history[:, self.head] * np.float32(weight)
        weights = np.ascontiguousarray(self.weights, np.float32)
        add_product = choose_product(inputs)

        def add(block: np.ndarray, rows: slice) -> None:
            add_product(block, self.head, blocks.slice_rows(inputs, rows.start, rows.stop), weights)

        return add

    def pair_scores(self, history: csr_array, columns: np.ndarray) -> np.ndarray:
        """The score of one item for each row of strengths, or 0 for an item outside the head."""
        inputs = history[:, self.head].tocoo()
        places = self.head.searchsorted(columns).clip(max=len(self.head) - 1)
        terms = inputs.data * self.weights[inputs.col, places[inputs.row]]
        return np.bincount(inputs.row, terms, len(columns)) * (self.head[places] == columns)


class EASEFit:
    """The Gram matrix of the most popular items, which any penalty can use."""

    def __init__(self, strengths: csr_array) -> None:
        by_popularity = np.argsort(-np.bincount(strengths.indices), kind="stable")
        supported = min(int(_MAX_ITEMS_PER_USER * strengths.shape[0]), strengths.nnz // _MIN_ENTRIES_PER_ITEM)
        size = min(len(by_popularity), _MAX_ITEMS, max(supported, _ALWAYS_ITEMS))
        while True:
            self.head = np.sort(by_popularity[:size])
            rows = strengths[:, self.head]
            n_pairs = np.sum(np.diff(rows.indptr).astype(np.float64) ** 2)
            if n_pairs <= _MAX_PAIRS or size <= 2:
                break
            size = max(int(size * min(_MAX_PAIRS / n_pairs, 0.7)), 2)
        with pool.serial_blas():
            self.gram = _gram(rows, n_pairs)
        squares = self.gram.diagonal()
        self.penalty_units = (1 - _FREQUENCY_SHARE) * squares.mean() + _FREQUENCY_SHARE * squares

    def keep_most_popular(self, size: int) -> None:
        """Shrink the head. Its items keep their penalties, so one that suits them will suit the whole."""
        kept = np.sort(np.argsort(-self.gram.diagonal(), kind="stable")[:size])
        self.head, self.penalty_units = self.head[kept], self.penalty_units[kept]
        self.gram = self.gram[np.ix_(kept, kept)]

    def run(self, relative_penalty: float) -> EASE:
        """The penalty is given in units of the mean of the Gram matrix's diagonal."""
        weights = regularized_inverse(self.gram, relative_penalty * self.penalty_units)
        weights *= -1 / weights.diagonal()
        np.fill_diagonal(weights, 0)
        return EASE(self.head, weights)


def _gram(rows: csr_array, n_pairs: float) -> np.ndarray:
    """A few sparse columns at a time, so that no matrix of float64 as large as the result is made."""
    size = rows.shape[1]
    if is_nearly_dense(rows):
        return blocks.gram(rows, np.zeros(size, np.float32))[0].astype(np.float32)
    rows, gram = rows.astype(np.float64), np.empty((size, size), np.float32)
    columns, multiply = transposed(rows), SPARSE_PRODUCT.choose("float64", n_pairs * _SECONDS_PER_PAIR)

    def work(part: slice) -> None:
        gram[part] = multiply(blocks.slice_rows(columns, part.start, part.stop), rows)

    pool.each(work, spans(size, size, 2**18))
    return gram
