"""EASE (Steck, 2019): a ridge regression of each popular item on the others, from one matrix inverse."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from fewdims.matrix import blocks, pool

from .inverse import regularized_inverse
from .products import choose_products

# The weights are a square matrix, so they are kept for the most popular items alone.
_MAX_ITEMS, _MAX_ITEMS_PER_USER = 6_000, 1.5
# A small log supports only so many weights.
_MIN_ENTRIES_PER_ITEM, _ALWAYS_ITEMS = 12, 300
# The most pairs of interactions that the Gram matrix may sum.
_MAX_PAIRS = 2e8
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
        products = choose_products(inputs.nnz * len(weights) / 8)

        def add(block: np.ndarray, rows: slice) -> None:
            products.add_product(block, self.head, blocks.slice_rows(inputs, rows.start, rows.stop), weights)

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
            self.gram = choose_products(n_pairs).gram(rows)

    def run(self, relative_penalty: float) -> EASE:
        """The penalty is given in units of the mean of the Gram matrix's diagonal."""
        squares = self.gram.diagonal()
        penalties = relative_penalty * ((1 - _FREQUENCY_SHARE) * squares.mean() + _FREQUENCY_SHARE * squares)
        weights = regularized_inverse(self.gram, penalties)
        weights *= -1 / weights.diagonal()
        np.fill_diagonal(weights, 0)
        return EASE(self.head, weights)
