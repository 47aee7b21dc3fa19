"""The k-nearest-neighbour graph: the one search behind LLE, UMAP and t-SNE."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from fewdims.matrix import pool, require_memory, select_backend
from fewdims.typing import Block, FloatArray, IntArray

from .approximate import approximate_search
from .exact import Found
from .nearest import search
from .targets import Targets

# A k-d tree takes n log n time in so few columns, and repays its building once so many rows ask.
TREE_COLUMNS, _TREE_QUERIES = 6, 16
# An exact search is quick up to so many products of a row, another row and a column.
_QUICK_PRODUCTS, _QUICK_ROWS = 2.5e10, 10_000


@dataclass(frozen=True)
class Neighbors:
    """Each row's nearest rows and their distances, nearest first. An infinite distance marks no neighbour.

    ``recall`` is the fraction of the true neighbours that were found, as measured on a sample.
    """

    indices: IntArray
    distances: FloatArray
    recall: float = 1.0

    def to_csr(self, values: FloatArray, n_columns: int | None = None) -> csr_array:
        """A sparse matrix with one of ``values`` for each neighbour. It is square by default."""
        n_rows, present = len(self.indices), np.isfinite(self.distances)
        index_dtype = np.int32 if max(present.size, n_columns or 0) < 2**31 else np.int64
        indptr = np.cumulative_sum(present.sum(axis=1), include_initial=True).astype(index_dtype)
        arrays = values[present], self.indices[present].astype(index_dtype), indptr
        return csr_array(arrays, shape=(n_rows, n_columns or n_rows))


def query_neighbors(new: Block, targets: Targets, k: int) -> Neighbors:
    """The exact ``k`` nearest targets of new rows, by Euclidean distance."""
    find: Callable[[Block, Targets, int], Found] = _exact_dense
    find = select_backend(targets.points, dense=select_backend(new, dense=find, csr=search), csr=search)
    indices, squares = find(new, targets, k)
    return Neighbors(indices, np.sqrt(squares, out=squares))


def own_neighbors(rows: Block, k: int, *, exact: bool | None = None, seed: int = 0) -> Neighbors:
    """The ``k`` nearest other rows of each row, by Euclidean distance.

    With ``exact=None`` the search is exact while that is quick. Sparse rows are always searched exactly.
    """
    n_rows, n_columns = rows.shape
    require_memory(40 * n_rows * k, f"{k:,} neighbours for each of {n_rows:,} rows", "Use fewer neighbours.")
    if exact is None:
        is_quick = n_rows <= _QUICK_ROWS or n_rows**2 * max(n_columns, 32) <= _QUICK_PRODUCTS
        exact = is_quick or n_columns <= TREE_COLUMNS
    find: Callable[[Block, int], Neighbors] = _exact_own
    find = select_backend(rows, dense=find if exact else partial(_approximate_own, seed=seed), csr=find)
    return without_self(find(rows, k + 1))


def without_self(found: Neighbors) -> Neighbors:
    """Lists of neighbours within the same rows, each made one shorter by leaving its own row out."""
    n_rows, k = len(found.indices), found.indices.shape[1] - 1
    is_other = found.indices != np.arange(n_rows)[:, None]
    is_other[is_other.all(axis=1), -1] = False  # Duplicates can crowd a row out of its own list.
    shape = (n_rows, k)
    return Neighbors(
        found.indices[is_other].reshape(shape), found.distances[is_other].reshape(shape), found.recall
    )


def _exact_own(rows: Block, k: int) -> Neighbors:
    return query_neighbors(rows, Targets(rows), k)


def _approximate_own(rows: Block, k: int, seed: int) -> Neighbors:
    (indices, squares), recall = approximate_search(np.asarray(rows), k, seed)
    return Neighbors(indices, np.sqrt(squares, out=squares), recall)


def _exact_dense(new: Block, targets: Targets, k: int) -> Found:
    if new.shape[1] > TREE_COLUMNS or new.shape[0] < _TREE_QUERIES:
        return search(new, targets, k)
    from scipy.spatial import KDTree

    tree, ranks = KDTree(targets.points, balanced_tree=False), list(range(1, k + 1))
    indices, squares = np.empty((new.shape[0], k), np.intp), np.empty((new.shape[0], k))

    def query(rows: IntArray) -> None:
        distances, indices[rows] = tree.query(new[rows], ranks)
        squares[rows] = distances**2

    # Rows in the order of a tree's leaves ask for the same nodes in turn, which then stay in cache.
    order = (tree if new is targets.points else KDTree(new, 256, False, balanced_tree=False)).indices
    pool.each(query, np.array_split(order, len(order) // 2048 + 1))
    return indices, squares
