"""Steps for a CSR block. Distances come from products, so their cost goes with the entries."""

from functools import partial

import numpy as np
from scipy.sparse import coo_array

from fewdims.matrix import Block, blocks
from fewdims.matrix.sparse import row_range, shifted
from fewdims.neighbors.distances import spans

from .afresh import Afresh, sizes

_PART_CELLS = 2**23
_SAMPLE_ROWS = 16
# A distance under this share of the squared lengths is only rounding.
_NOISE = 1e-14


def nearest(block: Block, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    labels = _labels(block, centres)
    return labels, own_squares(block, centres, labels)


def own_squares(block: Block, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    block, centres = _near_origin(block, centres)
    counts, lengths = np.diff(block.indptr), np.vecdot(centres, centres)[labels]
    terms = centres[np.repeat(labels, counts), block.indices] * -2
    terms += block.data
    terms *= block.data
    squares = lengths + np.bincount(np.repeat(np.arange(len(labels)), counts), terms, len(labels))
    return np.where(squares < _NOISE * lengths, 0, squares)


def tally(block: Block, weights: np.ndarray | None, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    (k, n_columns), counts = centres.shape, np.diff(block.indptr)
    values = (
        block.data.astype(np.float64, copy=False)
        if weights is None
        else block.data * np.repeat(weights, counts)
    )
    found = coo_array((values, (np.repeat(labels, counts), block.indices)), (k, n_columns + 2)).toarray()
    found[:, -2:] = sizes(labels, weights, k)
    for sums, centre in zip(found, centres, strict=True):
        sums[:-2] -= sums[-2] * centre
    return found


def _labels(block: Block, centres: np.ndarray) -> np.ndarray:
    block, centres = _near_origin(block, centres)
    halves = np.vecdot(centres, centres) / 2
    parts = (
        row_range(block, rows.start, rows.stop) for rows in spans(block.shape[0], len(centres), _PART_CELLS)
    )
    labels = [(halves - blocks.times(part, None, centres.T)).argmin(axis=1) for part in parts]
    return np.concatenate(labels, dtype=np.int32)


def _near_origin(block: Block, centres: np.ndarray) -> tuple[Block, np.ndarray]:
    """Shift the rows and the centres in the full columns, which alone can have a large mean."""
    sample = block[:: -(-block.shape[0] // _SAMPLE_ROWS)]
    full = np.bincount(sample.indices, minlength=block.shape[1]) == sample.shape[0]
    centres = centres.astype(np.float64, copy=False)
    if not full.any():
        return block, centres
    origin = np.where(full, centres[0], 0)
    return shifted(block, origin), centres - origin


Rounds = partial(Afresh, _labels, tally)
