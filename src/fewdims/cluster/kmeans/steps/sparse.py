"""Steps for a CSR block. Distances come from products, so their cost goes with the entries.

Centres and tallies lie by columns here, so that an entry finds its cell of every centre in one place.
"""

from functools import partial
from typing import Any

import numpy as np

from fewdims.matrix import Block
from fewdims.matrix.blocks import COMPILED_NONZEROS
from fewdims.matrix.sparse import shifted

from .afresh import Afresh, sizes

_SAMPLE_ROWS = 16
# A distance under this share of the squared lengths is only rounding.
_NOISE = 1e-14
# A column may be offset if the first row's value there is within this share of some centre's.
_OFFSET = 2.0**-8


def labeller(centres: np.ndarray) -> Any:
    return partial(_label, *_by_columns(centres))


def _label(columns: np.ndarray, lengths: np.ndarray, block: Block) -> tuple[np.ndarray, float]:
    block, columns, lengths = _near_origin(block, columns, lengths)
    if block.nnz >= COMPILED_NONZEROS:
        return _kernels().label(_rows(block), columns, lengths / 2)
    scores = lengths / 2 - block @ columns
    return scores.argmin(axis=1).astype(np.int32), scores[:, 0].sum()


def own_squares(block: Block, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    block, columns, lengths = _near_origin(block, *_by_columns(centres))
    lengths = lengths[labels]
    if block.nnz >= COMPILED_NONZEROS:
        squares = lengths + _kernels().own_terms(_rows(block), columns, labels)
    else:
        rows = _row_of_each_entry(block)
        terms = block.data * (block.data - 2 * columns[block.indices, labels[rows]])
        squares = lengths + np.bincount(rows, terms, len(labels))
    return np.where(squares < _NOISE * lengths, 0, squares)


def tally(block: Block, weights: np.ndarray | None, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    found, each = np.zeros((block.shape[1] + 2, len(centres))), np.ones(len(labels))
    if weights is not None:
        each *= weights
    if block.nnz >= COMPILED_NONZEROS:
        _kernels().add_rows(_rows(block), each, labels, found)
    else:
        rows = _row_of_each_entry(block)
        np.add.at(found, (block.indices, labels[rows]), block.data * each[rows])
    found.T[:, -2:] = sizes(labels, weights, len(centres))
    return found.T


def _by_columns(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centres as float64 columns, and their squared lengths."""
    columns = np.require(centres.T, np.float64, ["C", "W"])
    return columns, np.einsum("ij,ij->j", columns, columns)


def _near_origin(block: Block, columns: np.ndarray, lengths: np.ndarray) -> tuple[Block, Any, Any]:
    """Shift the rows and the centres in offset columns. Only full ones can be, so none is filled in."""
    starts, places = block.indptr, block.indices
    first, values = places[: starts[1]], block.data[: starts[1], None]
    offset = set(first[(abs(columns[first] - values) < _OFFSET * abs(values)).any(axis=1)].tolist())
    for row in range(1, block.shape[0], block.shape[0] // _SAMPLE_ROWS + 1):
        offset = offset and offset.intersection(places[starts[row] : starts[row + 1]].tolist())
    if not offset:
        return block, columns, lengths
    origin = np.zeros(len(columns))
    origin[first] = values[:, 0] * np.isin(first, list(offset))
    return shifted(block, origin), *_by_columns(columns.T - origin)


def _row_of_each_entry(block: Block) -> np.ndarray:
    return np.arange(block.shape[0]).repeat(np.diff(block.indptr))


def _rows(block: Block) -> Any:
    from fewdims.matrix.sparse_compiled import rows_of

    return rows_of(block)


def _kernels() -> Any:
    from . import sparse_kernels

    return sparse_kernels


Rounds = partial(Afresh, labeller, tally)
