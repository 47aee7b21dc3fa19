"""The recall of exact search at many sizes, from one pass over the corpus."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewdims.base import Projector
from fewdims.kernels.buffers import spans
from fewdims.matrix import Matrix
from fewdims.messages import Message, Parameter
from fewdims.typing import FloatArray

from .search import NESTED_SEARCH, Results, merged_similarities
from .vectors import Queries, searchable

# A tile of rows × queries stays in cache.
_TILE_CELLS = 2**18
# Portable seconds for a pair of a row and a query: for each column, and for each size.
_PRODUCT_SECONDS, _SIZE_SECONDS = 1e-11, 4e-10


@dataclass(frozen=True)
class Recalls:
    """``found`` is the fraction of each query's true neighbours, by reduction, size and query."""

    found: FloatArray
    n_searched: int


def measure_recall(
    corpus: Matrix,
    queries: Queries,
    reductions: Sequence[Projector],
    sizes: Sequence[int],
    k: int,
    cosine: bool,
) -> Recalls:
    """Search the whole corpus on the first ``sizes`` outputs of each reduction, and at its full size.

    A query never finds a copy of itself. A result counts if it is truly as near as the k-th true neighbour,
    so it does not matter which of several tied rows a search returns.
    """
    n_queries, dtype = len(queries.rows), queries.rows.dtype
    pair_seconds = len(reductions) * (sizes[-1] * _PRODUCT_SECONDS + len(sizes) * _SIZE_SECONDS)
    backend = NESTED_SEARCH.choose(dtype.name, corpus.shape[0] * n_queries * pair_seconds)
    searches = [backend(_reduced(queries.rows, reduction), sizes, cosine) for reduction in reductions]
    # A thread keeps its results from block to block, so that few rows are good enough to enter them.
    by_thread: dict[int, list[Results]] = defaultdict(
        lambda: [Results(count, n_queries, k, dtype) for count in [1] + [len(sizes)] * len(reductions)]
    )

    def step(block: np.ndarray, _: None) -> tuple[None, int]:
        n_searched, (exact, *reduced) = 0, by_thread[threading.get_ident()]
        for part in spans(len(block), n_queries, _TILE_CELLS):
            rows = searchable(block[part], cosine)
            true = queries.similarities(rows)
            true[queries.are_copies(true)] = -np.inf
            exact.offer([true], true)
            for search, reduction, results in zip(searches, reductions, reduced, strict=True):
                search.improve(results, _reduced(rows, reduction), true)
            n_searched += len(rows)
        return None, n_searched

    n_searched = corpus.sweep(step)[1]
    exact, *reduced = map(merged_similarities, zip(*by_thread.values(), strict=True))
    kth = exact[0, :, -1]
    if not np.isfinite(kth).all():
        advice = "There are too few rows for $k, once zeros and copies of a query are left out."
        raise ValueError(Message(advice, k=Parameter("n_neighbors", k)))
    is_neighbor = np.array(reduced) >= (kth - queries.rounding(kth))[:, None]
    return Recalls(is_neighbor.mean(axis=-1), n_searched)


def _reduced(rows: FloatArray, reduction: Projector) -> FloatArray:
    return (rows if reduction.mean is None else rows - reduction.mean) @ reduction.weights
