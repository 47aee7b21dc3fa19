"""The assignment step for CSR rows. Distances come from the shared CSR product, in float64."""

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
        """The ``bounds`` that it keeps are only the rows' squared norms."""
        rows = block.astype(np.float64, copy=False)
        (row_squares,) = bounds or (blocks.row_squares(rows),)
        labels, squares = self._nearest(rows, row_squares)
        if (shifted := self._without_offset(rows, labels, squares)) is not None:
            rows, centres = shifted
            labels, squares = centres._nearest(rows, blocks.row_squares(rows))
        return Assigned(labels, (row_squares,), float(squares.max()))

    def residuals(self, block: Block, labels: np.ndarray) -> np.ndarray:
        rows, centres = block.astype(np.float64, copy=False), self
        squares = self._to_own(rows, labels)
        if (shifted := self._without_offset(rows, labels, squares)) is not None:
            rows, centres = shifted
            squares = centres._to_own(rows, labels)
        squares[squares < _NOISE * centres.norms[labels]] = 0
        return squares

    def _to_own(self, block: csr_array, labels: np.ndarray) -> np.ndarray:
        cells = block.indices * np.intp(len(self.norms))
        cells += np.repeat(labels, np.diff(block.indptr))
        terms = self.columns.take(cells)
        terms *= -2
        terms += block.data
        terms *= block.data
        return blocks.row_sums(blocks.with_values(block, terms)) + self.norms[labels]

    def _nearest(self, block: Block, row_squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels, squares = np.empty(block.shape[0], np.int32), row_squares.copy()
        for part in spans(block.shape[0], len(self.norms)):
            rows = (
                block
                if part.stop - part.start == len(labels)
                else blocks.slice_rows(block, part.start, part.stop)
            )
            scores = np.asarray(blocks.times(rows, None, self.columns, -self.norms / 2))
            labels[part] = scores.argmax(axis=1)
            squares[part] -= 2 * scores[np.arange(len(scores)), labels[part]]
        return labels, squares

    def _without_offset(
        self, block: csr_array, labels: np.ndarray, squares: np.ndarray
    ) -> "tuple[csr_array, CsrCentres] | None":
        """If many distances cancel, the rows and centres with their full columns shifted towards zero."""
        if np.count_nonzero(squares < _CANCELLED * self.norms[labels]) * _SAMPLE_ROWS < len(labels):
            return None
        origin = _full_columns_origin(block)
        if not origin.any():
            return None
        return blocks.shifted(block, origin), CsrCentres(self.columns.T - origin)


def _full_columns_origin(block: csr_array) -> np.ndarray:
    """The first row, with zeros in the columns where any of a few rows has one."""
    sample = block[:: ceil_div(block.shape[0], _SAMPLE_ROWS)]
    is_full = np.bincount(sample.indices, minlength=block.shape[1]) == sample.shape[0]
    return sample[:1].toarray()[0] * is_full
