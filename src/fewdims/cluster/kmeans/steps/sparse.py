"""Steps for a CSR block. Distances come from products, so their cost goes with the entries.

Centres and tallies lie by columns here, so that an entry finds its cell of every centre in one place.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fewdims.matrix import Block, Matrix
from fewdims.matrix.blocks import COMPILED_NONZEROS
from fewdims.matrix.protocol import LARGE_BLOCK_CELLS
from fewdims.matrix.sparse import shifted
from fewdims.neighbors import squared_lengths

from .afresh import Afresh, sizes

Nearest = tuple[np.ndarray, np.ndarray]  # a centre for each row, and the squared distance to it

_SAMPLE_ROWS = 16
# A distance under this share of the squared lengths is only rounding.
_NOISE = 1e-14
# If many are under this share, the rows may lie far from zero.
_CANCELLED = 2.0**-16


def labeller(centres: np.ndarray) -> Any:
    return partial(_label, *_by_columns(centres))


def _label(columns: np.ndarray, lengths: np.ndarray, block: Block) -> tuple[np.ndarray, float]:
    labels, squares = _carefully(_among_all, block, columns, lengths)
    return labels, squares.max()


def own_squares(block: Block, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return _carefully(partial(_among_own, labels, 1), block, *_by_columns(centres))[1]


class Rounds(Afresh):
    def __init__(self, matrix: Matrix, weights: Any) -> None:
        super().__init__(labeller, tally, matrix, weights)

    def halve(self, halves: np.ndarray) -> tuple[np.ndarray, None]:
        state = self.weights, self.labels
        return self.matrix.sweep(_halve, *_by_columns(halves), state=state, cells=LARGE_BLOCK_CELLS)[1], None


def _halve(block: Block, state: Any, columns: np.ndarray, lengths: np.ndarray) -> tuple[None, np.ndarray]:
    labels = _carefully(partial(_among_own, 2 * state[1], 2), block, columns, lengths)[0]
    return None, tally(block, state[0], columns.T, labels)


def tally(block: Block, weights: np.ndarray | None, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    found = np.zeros((block.shape[1] + 2, len(centres)))
    each = np.ones(len(labels)) if weights is None else np.array(weights)
    if block.nnz >= COMPILED_NONZEROS:
        kernels, rows = _compiled(block)
        kernels.add_rows(rows, each, labels, found)
    else:
        rows = np.arange(len(labels)).repeat(np.diff(block.indptr))
        np.add.at(found, (block.indices, labels[rows]), block.data * each[rows])
        found.T[:, -2:] = sizes(labels, weights, len(centres))
    return found.T


def _among_all(block: Block, columns: np.ndarray, lengths: np.ndarray) -> Nearest:
    if block.nnz >= COMPILED_NONZEROS:
        kernels, rows = _compiled(block)
        return kernels.among_all(rows, columns, lengths)
    scores = lengths - 2 * (block @ columns)
    return scores.argmin(axis=1).astype(np.int32), scores.min(axis=1) + squared_lengths(block)


def _among_own(
    first: np.ndarray, count: int, block: Block, columns: np.ndarray, lengths: np.ndarray
) -> Nearest:
    """Each row chooses among one or two centres, from its ``first`` on."""
    if block.nnz >= COMPILED_NONZEROS:
        kernels, rows = _compiled(block)
        return kernels.among_own(rows, columns, lengths, first, count)
    scores, rows = lengths - 2 * (block @ columns), np.arange(len(first))
    labels = first + (scores[rows, first + count - 1] < scores[rows, first])
    return labels, scores[rows, labels] + squared_lengths(block)


def _carefully(
    measure: Callable[..., Nearest], block: Block, columns: np.ndarray, lengths: np.ndarray
) -> Nearest:
    """Where many distances cancel, shift the full columns, which alone can be offset, and measure again."""
    labels, squares = measure(block, columns, lengths)
    many = np.count_nonzero(squares < _CANCELLED * lengths.take(labels)) * _SAMPLE_ROWS >= len(labels)
    if many and (origin := _in_full_columns(block)).any():
        columns, lengths = _by_columns(columns.T - origin)
        labels, squares = measure(shifted(block, origin), columns, lengths)
    squares[squares < _NOISE * lengths.take(labels)] = 0
    return labels, squares


def _in_full_columns(block: Block) -> np.ndarray:
    """The first row, with zeros in the columns where any of a few rows has one."""
    sample = block[:: -(-block.shape[0] // _SAMPLE_ROWS)]
    full = np.bincount(sample.indices, minlength=block.shape[1]) == sample.shape[0]
    return np.multiply(sample[:1].toarray()[0], full, dtype=np.float64)


def _by_columns(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centres as float64 columns, and their squared lengths."""
    columns = np.ascontiguousarray(centres.T, np.float64)
    return columns, np.einsum("ij,ij->j", columns, columns)


def _compiled(block: Block) -> tuple[Any, Any]:
    from fewdims.matrix.sparse_compiled import rows_of

    from . import sparse_kernels

    return sparse_kernels, rows_of(block)
