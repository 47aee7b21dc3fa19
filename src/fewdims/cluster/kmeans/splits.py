"""2-means within every cluster at once, from its farthest row and that row's mirror image."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from fewdims.matrix import blocks, select_backend
from fewdims.typing import Block

from .assignment.protocol import Assigned, Assigner, Backend, Bounds
from .iteration import Iteration, paired_distances
from .lloyd import Clustering
from .sampling import Sample

# Splitting takes at most so many iterations, and stops once one raises the gain by less than this factor.
_MOST_ITERATIONS, _SETTLED = 4, 1.05


@dataclass(frozen=True)
class Splits:
    """Cluster j split into halves 2j and 2j + 1."""

    halves: Callable[[int], np.ndarray]  # the two centres of a cluster's halves
    sizes: np.ndarray
    squares: np.ndarray  # the squared distance between a cluster's halves

    @property
    def gains(self) -> np.ndarray:
        """The inertia that each split saves."""
        first, second = self.sizes[::2], self.sizes[1::2]
        return self.squares * first * (second / (first + second))


def split(sample: Sample, found: Clustering, backend: Backend, needed_gain: float) -> Splits:
    """Split every cluster, but give up early if none will save ``needed_gain``."""
    iterations = select_backend(
        sample.rows, dense=partial(_of_dense_rows, backend=backend), csr=partial(_of_csr)
    )
    total_gain = 0.0
    for n_left, splits in zip(reversed(range(_MOST_ITERATIONS)), iterations(sample, found), strict=False):
        # Too little, even if each further iteration doubled it.
        is_hopeless = splits.gains.max() * 2**n_left < needed_gain
        if is_hopeless or splits.gains.sum() <= _SETTLED * total_gain:
            break
        total_gain = splits.gains.sum()
    return splits


def _of_dense_rows(sample: Sample, found: Clustering, backend: Backend) -> Iterator[Splits]:
    halves = sample.dense_rows(_farthest_rows(found)).repeat(2, axis=0)
    halves[1::2] = 2 * found.centres - halves[1::2]
    points, assigner = sample.points, _HalvesAssigner(backend, halves)
    iteration = Iteration(points.matrix, points.weights, backend, halves, assigner, (found.labels,))
    while True:
        halves = iteration.means().astype(halves.dtype, copy=False)
        pairs = halves.reshape(len(found.centres), 2, -1)
        yield Splits(pairs.__getitem__, iteration.sizes, paired_distances(halves[::2], halves[1::2]) ** 2)
        if not iteration.assign(halves):
            return


class _HalvesAssigner:
    """Gives each row the nearer half of its cluster. The cluster's label travels as the row's bounds."""

    def __init__(self, backend: Backend, halves: np.ndarray) -> None:
        self.backend, self.residuals = backend, backend.residuals(halves)

    def moved(self, centres: np.ndarray, shifts: np.ndarray) -> Assigner:
        return _HalvesAssigner(self.backend, centres)

    def __call__(self, block: Block, labels: np.ndarray | None, bounds: Bounds) -> Assigned:
        assert bounds is not None
        first = 2 * bounds[0]
        return Assigned(
            first + (self.residuals(block, first + 1) < self.residuals(block, first)), bounds, 0.0
        )


def _of_csr(sample: Sample, found: Clustering) -> Iterator[Splits]:
    """Each cluster gets a copy of the columns that it uses, so one vector holds a point for every cluster."""
    labels, weights, (n_clusters, n_columns) = found.labels, sample.weights, found.centres.shape
    rows, columns, bounds = _block_diagonal(
        blocks.to_csr(sample.rows, np.dtype(np.float64)), labels, n_clusters
    )
    widths = np.diff(bounds)

    def by_cluster(values: np.ndarray) -> np.ndarray:
        sums = np.zeros(len(widths))
        sums[widths > 0] = np.add.reduceat(values, bounds[:-1][widths > 0])
        return sums

    def halves(first: np.ndarray, second: np.ndarray, cluster: int) -> np.ndarray:
        pair, own = np.zeros((2, n_columns), found.centres.dtype), slice(*bounds[cluster : cluster + 2])
        pair[:, columns[own]] = first[own], second[own]
        return pair

    totals, sums, was_second = rows.T @ weights, np.zeros(len(columns)), np.zeros(len(labels), bool)
    middle = totals / found.sizes.repeat(widths)
    across = middle - rows[_farthest_rows(found)].sum(axis=0)
    while True:
        is_second = rows @ across > by_cluster(middle * across)[labels]
        sizes = np.bincount(2 * labels + is_second, weights, 2 * n_clusters)
        shares = 1 / np.where(sizes > 0, sizes, np.inf)
        moved = np.flatnonzero(is_second != was_second)
        sums += rows[moved].T @ np.where(is_second, weights, -weights)[moved]
        was_second = is_second
        first, second = (totals - sums) * shares[::2].repeat(widths), sums * shares[1::2].repeat(widths)
        middle, across = (first + second) / 2, second - first
        yield Splits(partial(halves, first, second), sizes, by_cluster(across * across))


def _block_diagonal(
    rows: csr_array, labels: np.ndarray, n_clusters: int
) -> tuple[csr_array, np.ndarray, np.ndarray]:
    """The rows in their clusters' own columns; the former index of those; and where each cluster's start."""
    n_columns = rows.shape[1]
    cells = (labels * np.intp(n_columns)).repeat(np.diff(rows.indptr))
    cells += rows.indices
    is_used = np.zeros(n_clusters * n_columns, bool)
    is_used[cells] = True
    used, renumbered = np.flatnonzero(is_used), np.empty(len(is_used), rows.indices.dtype)
    renumbered[used] = np.arange(len(used))
    diagonal = csr_array((rows.data, renumbered.take(cells), rows.indptr), (len(labels), len(used)))
    bounds = used.searchsorted(np.arange(n_clusters + 1) * n_columns)
    return diagonal, used - (np.arange(n_clusters) * n_columns).repeat(np.diff(bounds)), bounds


def _farthest_rows(found: Clustering) -> np.ndarray:
    peaks, farthest = np.zeros(len(found.centres)), np.zeros(len(found.centres), np.intp)
    np.maximum.at(peaks, found.labels, found.squares)
    rows = np.flatnonzero(found.squares == peaks[found.labels])
    farthest[found.labels[rows]] = rows
    return farthest
