"""Replicates: rows that repeat one sample, and must share a fold if a held-out error is to be honest."""

import numpy as np
from scipy.sparse import coo_array

from fewdims.base import Projector
from fewdims.matrix import InMemory, Matrix, host_rows, sample_rows
from fewdims.neighbors import Targets, search
from fewdims.preprocessing.observed import filled_with, observed_moments
from fewdims.typing import FloatArray, IntArray

# Near-copies are this many times nearer to each other than to any other row.
_ISOLATION = 2.5
_MOST_COPIES = 12
# Among fewer columns, or for a smaller share of the rows, such pairs come about by chance.
_FEWEST_COLUMNS, _LEAST_SHARE = 5, 0.2
# With more rows than this for each column, a linear model cannot learn single samples.
_MOST_ROWS_PER_COLUMN, _MOST_ROWS = 100, 100_000
_SKETCH_WIDTH, _PROBES = 24, 128
_FEWEST_GROUPS = 4


def replicate_groups(
    matrix: Matrix, names: np.ndarray | None = None, classes: IntArray | None = None
) -> IntArray | None:
    """A group for each row, shared by near-copies and by rows of one name. None if there are no such rows.

    A group that is a whole one of the ``classes`` is no replicate, but a class that stands well apart.
    """
    n_rows = matrix.shape[0]
    links = _near_copies(matrix)
    if names is not None:
        _, first_rows, name_of = np.unique(names.astype(str), return_index=True, return_inverse=True)
        repeats = np.flatnonzero((first_rows[name_of] != np.arange(n_rows)) & (names != ""))
        links = np.hstack([links, [repeats, first_rows[name_of[repeats]]]])
    if not links.size:
        return None
    from scipy.sparse.csgraph import connected_components

    groups = connected_components(coo_array((np.ones(links.shape[1]), links), (n_rows, n_rows)), False)[1]
    if classes is not None:
        pairs = np.unique(np.column_stack([classes, groups]), axis=0)
        in_one_group = np.bincount(pairs[:, 0])[classes] == 1
        groups = np.where(in_one_group, n_rows + np.arange(n_rows), groups)
    return groups if _FEWEST_GROUPS <= len(np.unique(groups)) < n_rows else None


def _near_copies(matrix: Matrix) -> IntArray:
    """Pairs of rows, a column each. Only rows in host memory are searched."""
    (n_rows, n_columns), none = matrix.shape, np.empty((2, 0), np.intp)
    most_rows = min(_MOST_ROWS_PER_COLUMN * n_columns, _MOST_ROWS)
    if (
        host_rows(matrix) is None
        or n_columns < _FEWEST_COLUMNS
        or not 2 * _FEWEST_GROUPS <= n_rows <= most_rows
    ):
        return none
    points = _sketch(matrix)
    if not np.isfinite(points).all():
        return none
    targets, k = Targets(points), min(_MOST_COPIES + 1, n_rows // 2)
    probes = np.random.default_rng(0).permutation(n_rows)[:_PROBES]
    if np.mean(_copy_counts(search(points[probes], targets, k)[1]) > 1) < _LEAST_SHARE:
        return none
    neighbors, squares = search(points, targets, k)
    counts = _copy_counts(squares)
    row, rank = np.nonzero(np.arange(k) < counts[:, None])
    other = neighbors[row, rank]
    mutual = (row != other) & np.isin(other * n_rows + row, row * n_rows + other)
    return np.array([row[mutual], other[mutual]])


@np.errstate(all="ignore")
def _sketch(matrix: Matrix) -> FloatArray:
    """A random projection of the standardised rows, which keeps their distances roughly."""
    n_columns, double = matrix.shape[1], np.dtype(np.float64)
    summary = observed_moments(InMemory(sample_rows(matrix, 2 * _PROBES, 0)[0]))
    mean = np.nan_to_num(summary.mean)
    factor = np.where(summary.constant | ~(summary.variance > 0), 0, summary.variance**-0.5)
    random = np.random.default_rng(0)
    axes = np.eye(n_columns) if n_columns <= _SKETCH_WIDTH else random.normal(size=(n_columns, _SKETCH_WIDTH))
    projector = Projector(axes * factor[:, None], mean)
    points = projector.lazily(matrix).collect()
    if np.isnan(points[:, 0]).any():
        points = projector.lazily(matrix.map(filled_with, mean)).collect()
    return points.astype(double, copy=False)


def _copy_counts(squares: FloatArray) -> IntArray:
    """How many of each row's neighbours, itself included, come before the last large jump in distance."""
    jumps = squares[:, 1:] > _ISOLATION**2 * squares[:, :-1]
    return np.max(jumps * np.arange(1, squares.shape[1]), axis=1)
