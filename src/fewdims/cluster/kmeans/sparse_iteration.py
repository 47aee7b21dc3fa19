"""Lloyd's iterations on sparse rows in memory, without a pass over the centres.

The dense centres of sparse rows can outweigh the rows. So a centre is held as its cluster's sum and a scale,
and only the rows that moved update the sums and their norms.
"""

import numpy as np

from fewdims.matrix import as_matrix, blocks
from fewdims.matrix.protocol import LARGE_BLOCK_CELLS
from fewdims.typing import Block

from .assignment.csr import CsrBackend, Steps, new_table, without_noise
from .iteration import moved_entries, paired_distances, weighted

# A squared norm that has fallen to this share of its peak has lost too many digits.
_STALE = 1e-6
_LEAST_NORM, _MOST_NORM = 1e-200, 1e200


class SparseIteration:
    """As `Iteration`. The sums lag a step behind the labels, for as long as they stand for the centres."""

    reference = None
    shifts: np.ndarray
    _given: np.ndarray | None  # the centres, unless they are the sums times the scales

    @np.errstate(over="ignore")
    def __init__(
        self, rows: Block, weights: np.ndarray | None, backend: CsrBackend, centres: np.ndarray
    ) -> None:
        rows = blocks.to_csr(rows, np.dtype(np.float64))
        self.matrix, self.weights, self.backend = as_matrix(rows), weights, backend
        self._sums = _Sums(rows, weights, backend.steps, len(centres))
        self._dtype, self._row_squares = centres.dtype, blocks.row_squares(rows)
        self.labels = np.zeros(rows.shape[0], np.int32)
        self._assign_given(centres)

    @property
    def centres(self) -> np.ndarray:
        if self._given is not None:
            return self._given
        return self._sums.times(self._scales).astype(self._dtype, copy=False)

    def assign(self, centres: np.ndarray) -> int:
        """It measures ``shifts`` only after `means`."""
        if self._given is not None:
            self.shifts = paired_distances(centres, self._given)
        return self._assign_given(centres)

    @np.errstate(all="ignore")
    def advance(self, cosine: bool) -> int | None:
        """`assign` the means, or their directions. Give None instead if a sum is 0 or out of range."""
        sums, last_labels, last_norms = self._sums, self._sums.labels, self._centre_norms
        sums.follow(self.labels)
        if not sums.are_in_range():
            if self._given is None:
                sums.follow(last_labels)
            return None
        scales = sums.norms**-0.5 if cosine else 1 / self.sizes
        norms = sums.norms * scales * scales
        # The rows' scores add up to the product of each new sum with the last centre.
        products = self._by_cluster(self._scores) + self.sizes * last_norms / 2
        self.shifts, self._given = np.sqrt(np.abs(norms - 2 * scales * products + last_norms)), None
        return self._reassign(sums.table, scales, norms)

    def means(self) -> np.ndarray:
        centres = self._given = self.centres
        self._sums.follow(self.labels)
        is_empty = self.counts == 0
        means = self._sums.times(1 / np.where(is_empty, 1, self.sizes))
        means[is_empty] = centres[is_empty]
        return means

    def finish(self) -> None:
        """Break ties as `predict` will, which rounds otherwise."""
        self._assign_given(np.ascontiguousarray(self.centres))

    @np.errstate(over="ignore", invalid="ignore")
    def residuals(self) -> tuple[np.ndarray, np.ndarray]:
        squares = without_noise(self._row_squares - 2 * self._scores, self._centre_norms[self.labels])
        return squares, self._by_cluster(squares)

    def _by_cluster(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.labels, weighted(values, self.weights), len(self.sizes))

    def _assign_given(self, centres: np.ndarray) -> int:
        self._given = centres
        packed = self.backend.assigner(centres)
        return self._reassign(packed.table, np.ones(len(centres)), packed.norms)

    @np.errstate(over="ignore", invalid="ignore")
    def _reassign(self, table: np.ndarray, scales: np.ndarray, norms: np.ndarray) -> int:
        step = _best, self.backend.steps, table, scales, norms / 2
        labels, self._scores = self.matrix.sweep(*step, cells=LARGE_BLOCK_CELLS)[0]
        has_weight = slice(None) if self.weights is None else self.weights > 0
        n_moved = int(np.count_nonzero((labels != self.labels)[has_weight]))
        self.labels, self._scales, self._centre_norms = labels, scales, norms
        self.sizes = np.bincount(labels, self.weights, len(norms)).astype(np.float64)
        self.counts = np.bincount(labels[has_weight], minlength=len(norms))
        return n_moved


def _best(
    block: Block, _: None, steps: Steps, table: np.ndarray, scales: np.ndarray, offsets: np.ndarray
) -> tuple[tuple[np.ndarray, np.ndarray], None]:
    return steps.best(block, table, scales, offsets), None


class _Sums:
    """The weighted sum of the rows of each cluster, as the columns of a table, and their squared norms."""

    def __init__(self, rows: Block, weights: np.ndarray | None, steps: Steps, n_clusters: int) -> None:
        self.rows, self.weights, self.steps = rows, weights, steps
        self.table = new_table(rows.shape[1], n_clusters)
        self.labels = np.empty(0, np.int32)
        self.norms = self._peaks = np.zeros(n_clusters)

    @np.errstate(over="ignore", invalid="ignore")
    def follow(self, labels: np.ndarray) -> None:
        """Become the sums under these labels."""
        n_clusters = len(self.norms)
        if len(self.labels):
            entries = moved_entries(labels, self.labels, self.weights)[0]
            self.norms = self.norms + self.steps.add(self.rows, self.table, entries)[:n_clusters]
            self._peaks = np.maximum(self._peaks, self.norms)
        if not self.are_in_range() or (self.norms < _STALE * self._peaks).any():
            self.table[:] = 0
            entries = moved_entries(labels, None, self.weights)[0]
            self.norms = self._peaks = self.steps.add(self.rows, self.table, entries)[:n_clusters]
        self.labels = labels

    def are_in_range(self) -> bool:
        return bool(((self.norms > _LEAST_NORM) & (self.norms < _MOST_NORM)).all())

    def times(self, scales: np.ndarray) -> np.ndarray:
        return (self.table[:, : len(scales)] * scales).T
