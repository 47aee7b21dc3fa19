"""The assignment step for CSR rows, in float64.

Centres are the columns of a table, so that an entry of a row finds its cell of every centre in one place.
"""

from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array, random_array

from fewdims.kernels.buffers import aligned, ceil_div, round_up
from fewdims.kernels.switch import Job
from fewdims.matrix import Matrix, blocks
from fewdims.neighbors import spans
from fewdims.typing import Block

from .protocol import LINE_CELLS, Assigned, Assigner, Bounds, Entries, Residuals

_SAMPLE_ROWS = 16
# A squared distance under this share of the centre's squared norm is only rounding.
_NOISE = 1e-14
# If many are under this share, the rows may lie far from zero.
_CANCELLED = 2.0**-16


class Steps(Protocol):
    """Operations on float64 CSR rows and a `new_table`."""

    def best(
        self, rows: Block, table: np.ndarray, scales: np.ndarray, offsets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's first best j and its score, which is ``row · table[:, j] · scales[j] − offsets[j]``."""

    def dots(self, rows: Block, table: np.ndarray, entries: Entries) -> np.ndarray:
        """The product of each entry's row with its cluster's column. Weights play no part."""

    def add(self, rows: Block, table: np.ndarray, entries: Entries) -> np.ndarray:
        """Add each entry's weighted row to its cluster's column, and give the growth of the squared norms."""


def new_table(n_columns: int, n_clusters: int) -> np.ndarray:
    """Zeros, with the clusters padded to whole cache lines."""
    return aligned((n_columns, round_up(n_clusters, LINE_CELLS)), np.float64)


def _as_table(centres: np.ndarray) -> np.ndarray:
    table = new_table(centres.shape[1], len(centres))
    table[:, : len(centres)] = centres.T
    return table


class _PortableSteps:
    def best(
        self, rows: Block, table: np.ndarray, scales: np.ndarray, offsets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        labels, best = np.empty(rows.shape[0], np.int32), np.empty(rows.shape[0])
        for part in spans(rows.shape[0], table.shape[1]):
            scores = (blocks.slice_rows(rows, part.start, part.stop) @ table)[:, : len(scales)] * scales
            scores -= offsets
            labels[part] = scores.argmax(axis=1)
            best[part] = scores[np.arange(len(scores)), labels[part]]
        return labels, best

    def dots(self, rows: Block, table: np.ndarray, entries: Entries) -> np.ndarray:
        return _by_cell(rows, table, entries) @ table.ravel()

    def add(self, rows: Block, table: np.ndarray, entries: Entries) -> np.ndarray:
        moved, cells = _by_cell(rows, table, entries), table.ravel()
        before = moved @ cells
        np.add.at(cells, moved.indices, moved.data * entries.weights.repeat(np.diff(moved.indptr)))
        return np.bincount(entries.clusters, entries.weights * (before + moved @ cells), table.shape[1])


def _by_cell(rows: Block, table: np.ndarray, entries: Entries) -> csr_array:
    """The entries' rows, with a column for each cell of the table."""
    picked = csr_array(rows[entries.rows])
    cells = picked.indices * np.intp(table.shape[1]) + entries.clusters.repeat(np.diff(picked.indptr))
    return csr_array((picked.data, cells, picked.indptr), (picked.shape[0], table.size))


def _compiled() -> Steps:
    from .csr_kernels import CompiledSteps

    return CompiledSteps()


def _example(steps: Steps, variant: str) -> list[np.ndarray]:
    rng, table = np.random.default_rng(0), new_table(30, 11)
    rows = random_array((40, 30), density=0.2, format="csr", rng=rng)
    entries = Entries(np.arange(40), rng.integers(11, size=40, dtype=np.int32), rng.normal(size=40))
    growth = steps.add(rows, table, entries)
    return [growth, steps.dots(rows, table, entries), *steps.best(rows, table, *rng.random((2, 11)))]


CSR_STEPS: Job[Steps] = Job("kmeans_csr", _PortableSteps(), _compiled, _example)


class CsrBackend:
    def __init__(self, steps: Steps) -> None:
        self.steps = steps

    def assigner(self, centres: np.ndarray, iterated: Matrix | None = None) -> "CsrCentres":
        return CsrCentres(self.steps, centres)

    def residuals(self, centres: np.ndarray) -> Residuals:
        return CsrCentres(self.steps, centres).residuals

    def reference(self, centres: np.ndarray) -> np.ndarray | None:
        return None  # Subtracting one would fill the rows.

    def sums(self, block: Block, entries: Entries, reference: np.ndarray | None, n_clusters: int) -> Block:
        shape = n_clusters, block.shape[0]
        clusters, rows = entries.clusters.astype(np.int32), entries.rows.astype(np.int32)
        return csr_array((entries.weights, (clusters, rows)), shape) @ block


class CsrCentres:
    """Centres with their squared norms."""

    def __init__(self, steps: Steps, centres: np.ndarray) -> None:
        self.steps, self.centres = steps, centres
        self.norms = np.einsum("ij,ij->i", centres, centres, dtype=np.float64)

    @cached_property
    def table(self) -> np.ndarray:
        return _as_table(self.centres)

    def moved(self, centres: np.ndarray, shifts: np.ndarray) -> Assigner:
        return CsrCentres(self.steps, centres)

    def __call__(self, block: Block, labels: np.ndarray | None, bounds: Bounds) -> Assigned:
        """The ``bounds`` that it keeps are only the rows' squared norms."""
        rows = blocks.to_csr(block, np.dtype(np.float64))
        (row_squares,) = bounds or (blocks.row_squares(rows),)
        labels, squares = self._nearest(rows, row_squares)
        if (shifted := self._without_offset(rows, labels, squares)) is not None:
            rows, centres = shifted
            labels, squares = centres._nearest(rows, blocks.row_squares(rows))
        return Assigned(labels, (row_squares,), float(squares.max()))

    def residuals(self, block: Block, labels: np.ndarray) -> np.ndarray:
        rows, centres = blocks.to_csr(block, np.dtype(np.float64)), self
        squares = self._to_own(rows, labels)
        if (shifted := self._without_offset(rows, labels, squares)) is not None:
            rows, centres = shifted
            squares = centres._to_own(rows, labels)
        return without_noise(squares, centres.norms[labels])

    def _to_own(self, rows: csr_array, labels: np.ndarray) -> np.ndarray:
        own = Entries(np.arange(len(labels)), labels.astype(np.int32), np.ones(len(labels)))
        products = self.steps.dots(*self._operands(rows), own)
        return blocks.row_squares(rows) - 2 * products + self.norms[labels]

    def _nearest(self, rows: csr_array, row_squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels, scores = self.steps.best(*self._operands(rows), np.ones(len(self.norms)), self.norms / 2)
        return labels, row_squares - 2 * scores

    def _operands(self, rows: csr_array) -> tuple[csr_array, np.ndarray]:
        """The rows and the table. A few rows get a table of only the cells that they meet."""
        if not 0 < 4 * rows.nnz < rows.shape[1]:
            return rows, self.table
        narrow = csr_array((rows.data, np.arange(rows.nnz), rows.indptr), (rows.shape[0], rows.nnz))
        return narrow, _as_table(self.centres[:, rows.indices])

    def _without_offset(
        self, rows: csr_array, labels: np.ndarray, squares: np.ndarray
    ) -> "tuple[csr_array, CsrCentres] | None":
        """If many distances cancel, the rows and centres with their full columns shifted towards zero."""
        if np.count_nonzero(squares < _CANCELLED * self.norms[labels]) * _SAMPLE_ROWS < len(labels):
            return None
        origin = _full_columns_origin(_few_rows(rows))
        if not origin.any():
            return None
        return blocks.shifted(rows, origin), CsrCentres(self.steps, self.centres - origin)


def without_noise(squares: np.ndarray, centre_norms: np.ndarray) -> np.ndarray:
    """Squared distances from products, with 0 for those that are only rounding."""
    return np.where(squares < _NOISE * centre_norms, 0, squares)


@np.errstate(over="ignore")
def has_offset(rows: Block) -> bool:
    """Whether the rows lie so far from zero that the distances between them cancel."""
    sample = _few_rows(csr_array(rows, dtype=np.float64))
    origin = _full_columns_origin(sample)
    spread = np.median(blocks.row_squares(blocks.shifted(sample, origin)))
    return bool(spread < _CANCELLED**0.5 * (origin @ origin))


def _few_rows(rows: csr_array) -> csr_array:
    return rows[np.arange(0, rows.shape[0], ceil_div(rows.shape[0], _SAMPLE_ROWS))]


def _full_columns_origin(sample: csr_array) -> np.ndarray:
    """The median of each column in which no row has a zero, and 0 for the others."""
    full = np.flatnonzero(np.bincount(sample.indices) == sample.shape[0])
    origin = np.zeros(sample.shape[1])
    origin[full] = np.sort(sample[:, full].toarray(), axis=0)[sample.shape[0] // 2]
    return origin
