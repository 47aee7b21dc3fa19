"""The assignment step for CSR rows. Distances come from the shared CSR product, in float64."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from fewdims.kernels.buffers import ceil_div
from fewdims.matrix import Matrix, blocks
from fewdims.neighbors import spans
from fewdims.typing import Block

from .protocol import Assigned, Assigner, Bounds, Entries, Residuals

_SAMPLE_ROWS = 16
# A squared distance under this share of the centre's squared norm is only rounding.
_NOISE = 1e-14
# If many are under this share, the rows may lie far from zero.
_CANCELLED = 2.0**-16


class CsrBackend:
    # An entry then finds its cell of every centre in one place.
    order: Literal["C", "F"] = "F"

    def assigner(self, centres: np.ndarray, iterated: Matrix | None = None) -> Assigner:
        return CsrCentres(centres)

    def residuals(self, centres: np.ndarray) -> Residuals:
        return CsrCentres(centres).residuals

    def reference(self, centres: np.ndarray) -> np.ndarray | None:
        return None  # Subtracting one would fill the rows.

    def sums(self, block: Block, entries: Entries, reference: np.ndarray | None, n_clusters: int) -> Block:
        shape = n_clusters, block.shape[0]
        clusters, rows = entries.clusters.astype(np.int32), entries.rows.astype(np.int32)
        return csr_array((entries.weights, (clusters, rows)), shape) @ block


class CsrCentres:
    """Centres as the columns of a float64 matrix, with their squared norms."""

    def __init__(self, centres: np.ndarray) -> None:
        self.columns = np.ascontiguousarray(centres.T, np.float64)
        self.norms = np.einsum("ij,ij->j", self.columns, self.columns)

    def moved(self, centres: np.ndarray, shifts: np.ndarray) -> Assigner:
        return CsrCentres(centres)

    def __call__(self, block: Block, labels: np.ndarray | None, bounds: Bounds) -> Assigned:
        labels, squares = self._measured(block, _to_nearest)
        return Assigned(labels, None, float(squares.max()))

    def residuals(self, block: Block, labels: np.ndarray) -> np.ndarray:
        return self._measured(block, partial(_to_own, labels))[1]

    def _measured(
        self, block: csr_array, measure: Callable[[csr_array, "CsrCentres"], tuple[np.ndarray, np.ndarray]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Where many distances cancel, shift the full columns, which alone can be offset, and repeat."""
        block, centres = block.astype(np.float64, copy=False), self
        labels, squares = measure(block, centres)
        n_cancelled = np.count_nonzero(squares < _CANCELLED * self.norms[labels])
        if n_cancelled * _SAMPLE_ROWS >= len(labels) and (origin := _full_columns_origin(block)).any():
            centres = CsrCentres(self.columns.T - origin)
            labels, squares = measure(blocks.shifted(block, origin), centres)
        squares[squares < _NOISE * centres.norms[labels]] = 0
        return labels, squares


def _to_nearest(block: csr_array, centres: CsrCentres) -> tuple[np.ndarray, np.ndarray]:
    labels, squares = np.empty(block.shape[0], np.int32), blocks.row_squares(block)
    for part in spans(block.shape[0], len(centres.norms)):
        rows = blocks.slice_rows(block, part.start, part.stop)
        scores = np.asarray(blocks.times(rows, None, centres.columns, -centres.norms / 2))
        labels[part] = scores.argmax(axis=1)
        squares[part] -= 2 * scores[np.arange(len(scores)), labels[part]]
    return labels, squares


def _to_own(labels: np.ndarray, block: csr_array, centres: CsrCentres) -> tuple[np.ndarray, np.ndarray]:
    values = blocks.stored_values(block)
    cells = block.indices * np.intp(len(centres.norms)) + np.repeat(labels, np.diff(block.indptr))
    terms = values * (values - 2 * centres.columns.take(cells))
    return labels, blocks.row_sums(blocks.with_values(block, terms)) + centres.norms[labels]


def _full_columns_origin(block: csr_array) -> np.ndarray:
    """The first row, with zeros in the columns where any of a few rows has one."""
    sample = block[:: ceil_div(block.shape[0], _SAMPLE_ROWS)]
    is_full = np.bincount(sample.indices, minlength=block.shape[1]) == sample.shape[0]
    return sample[:1].toarray()[0] * is_full
