"""The state that Lloyd's algorithm carries from one iteration to the next."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fewdims.matrix import Matrix, blocks
from fewdims.matrix.devices import to_host
from fewdims.matrix.protocol import LARGE_BLOCK_CELLS
from fewdims.typing import Block

from .assignment.protocol import Assigner, Backend, Bounds, Entries, Residuals

_State: TypeAlias = tuple[np.ndarray | None, np.ndarray, Bounds]  # weights, labels and bounds

# A running sum that has held this many times what it now holds has lost too many digits.
_STALE = 1e6
# Blocks are kept under this many multiplications, so that an interrupt is noticed.
_BLOCK_PRODUCTS = 2**34


@dataclass(frozen=True)
class _Changes:
    """What the rows that moved add to each cluster."""

    sums: Block
    weights: np.ndarray
    counts: np.ndarray
    n_moved: int

    def __add__(self, other: "_Changes") -> "_Changes":
        return _Changes(
            self.sums + other.sums,
            self.weights + other.weights,
            self.counts + other.counts,
            self.n_moved + other.n_moved,
        )


class Iteration:
    """Each row's label and each cluster's running sum. Only rows that change cluster touch the sums.

    Attributes
    ----------
    centres : ndarray
        Those that the rows were last assigned to.
    labels : ndarray
        It lives with the rows, as `weights` does. The next call of `assign` may overwrite it.
    sizes, counts : ndarray
        The weight in each cluster, and how many of its rows have weight.
    shifts : ndarray
        How far each centre moved in the last call of `assign`.
    """

    centres: np.ndarray
    labels: np.ndarray
    shifts: np.ndarray

    def __init__(
        self,
        matrix: Matrix,
        weights: np.ndarray | None,
        backend: Backend,
        centres: np.ndarray,
        assigner: Assigner | None = None,
        bounds: Bounds = None,
    ) -> None:
        """Assign the rows to their nearest ``centres``, or as ``assigner`` does from these ``bounds``."""
        self.matrix, self.weights, self.backend = matrix, weights, backend
        self.centres = centres
        self._assigner = assigner or backend.assigner(self.centres, matrix)
        self._custom_start = None if assigner is None else bounds
        self._start()

    def _start(self) -> None:
        n_clusters = len(self.centres)
        self.reference = self.backend.reference(self.centres)
        self._sums = np.zeros(self.centres.shape)
        self.sizes, self.counts = np.zeros(n_clusters), np.zeros(n_clusters, np.int64)
        self._peak_sizes, self._travel = np.zeros(n_clusters), np.zeros(n_clusters)
        self._sweep(None, self._custom_start)

    def assign(self, centres: np.ndarray) -> int:
        """Reassign the rows to centres that have moved, and count those that changed cluster."""
        self.shifts = paired_distances(centres, self.centres)
        self.centres, self._assigner = centres, self._assigner.moved(centres, self.shifts)
        self._travel += self.shifts
        n_moved = self._sweep(self.labels, self._bounds)
        if self._is_stale():
            if self._custom_start is None:
                self._assigner = self.backend.assigner(centres, self.matrix)
            self._start()
        return n_moved

    def means(self) -> np.ndarray:
        """The mean of each cluster, in float64. An empty cluster keeps its centre."""
        is_empty = self.counts == 0
        means = self._sums * (1 / np.where(is_empty, 1, self.sizes))[:, None]
        if self.reference is not None:
            means += self.reference
        if is_empty.any():
            means[is_empty] = self.centres[is_empty]
        return means

    def residuals(self) -> tuple[np.ndarray, np.ndarray]:
        """`measure` of the present labels and centres."""
        return measure(self.matrix, self.weights, self.labels, self.backend, self.centres)

    @np.errstate(over="ignore", invalid="ignore")  # A far centre, or a row without weight, may overflow.
    def _sweep(self, labels: np.ndarray | None, bounds: Bounds) -> int:
        n_clusters = len(self.centres)
        state, changes = self.matrix.sweep(
            _reassign,
            self._assigner,
            self.backend,
            self.reference,
            n_clusters,
            state=(self.weights, labels, bounds),
            cells=min(LARGE_BLOCK_CELLS, _BLOCK_PRODUCTS // n_clusters),
        )
        _, self.labels, self._bounds = state
        blocks.add_into(self._sums, changes.sums)
        self.sizes += changes.weights
        self.counts += changes.counts
        if not self.counts.all():  # What is left in an empty cluster is rounding.
            self._sums[self.counts == 0] = self.sizes[self.counts == 0] = 0
        np.maximum(self._peak_sizes, self.sizes, out=self._peak_sizes)
        return changes.n_moved

    def _is_stale(self) -> bool:
        """Whether a far outlier or a huge weight has passed through a cluster and left rounding errors."""
        norms = row_norms(self.centres)
        peaks = self._peak_sizes * (self._travel + norms)
        return bool(((peaks > _STALE * self.sizes * norms) & (self.counts > 0)).any())


@np.errstate(over="ignore", invalid="ignore")
def measure(
    matrix: Matrix, weights: np.ndarray | None, labels: np.ndarray, backend: Backend, centres: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's squared distance to its own centre, and their weighted sum in each cluster."""
    residuals = backend.residuals(centres)
    return matrix.sweep(_measure, residuals, len(centres), state=(weights, labels), cells=LARGE_BLOCK_CELLS)


def _measure(
    block: Block, state: tuple[np.ndarray | None, np.ndarray], residuals: Residuals, n_clusters: int
) -> tuple[np.ndarray, np.ndarray]:
    weights, labels = state
    squares = residuals(block, labels)
    return squares, np.bincount(to_host(labels), weighted(squares, weights), n_clusters)


def weighted(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Their product. A row without weight gives 0 even if its value has overflowed."""
    return values if weights is None else np.where(weights > 0, values, 0) * weights


def row_norms(points: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", points, points, dtype=np.float64))


def paired_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """From each point to the other of the same index."""
    return row_norms(np.subtract(points, others, dtype=np.float64))


def _reassign(
    block: Block,
    state: tuple[np.ndarray | None, np.ndarray | None, Bounds],
    assigner: Assigner,
    backend: Backend,
    reference: np.ndarray | None,
    n_clusters: int,
) -> tuple[_State, _Changes]:
    weights, labels, bounds = state
    previous = None if labels is None else to_host(labels).copy()
    labels, bounds, _ = assigner(block, labels, bounds)
    entries, n_moved = moved_entries(to_host(labels), previous, weights)
    changes = _Changes(
        backend.sums(block, entries, reference, n_clusters),
        np.bincount(entries.clusters, entries.weights, n_clusters),
        np.bincount(entries.clusters, np.sign(entries.weights), n_clusters).astype(np.int64),
        n_moved,
    )
    return (weights, labels, bounds), changes


def moved_entries(
    labels: np.ndarray, previous: np.ndarray | None, weights: np.ndarray | None
) -> tuple[Entries, int]:
    """Each weighted row that moved enters its new cluster and leaves its old one. Also give their number."""
    if previous is None and weights is None:
        return Entries(np.arange(len(labels)), labels, np.ones(len(labels))), len(labels)
    rows = np.arange(len(labels)) if previous is None else (labels != previous).nonzero()[0]
    if weights is not None:
        rows = rows[weights[rows] > 0]
    entering = np.ones(len(rows)) if weights is None else weights[rows]
    if previous is None:
        return Entries(rows, labels[rows], entering), len(rows)
    # A row's two entries are adjacent, so that it is read from memory once.
    clusters, signed = np.empty(2 * len(rows), np.int32), entering.repeat(2)
    clusters[::2], clusters[1::2] = labels[rows], previous[rows]
    signed[1::2] *= -1
    return Entries(rows.repeat(2), clusters, signed), len(rows)
