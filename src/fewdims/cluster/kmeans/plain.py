"""The steps of k-means as array expressions: for small, sparse and device blocks.

A *tally* has a row for each cluster: Σ w·(x − centre) over its rows, then Σ w, then how many have weight.
Summing differences from the centre keeps a large offset from costing digits.
"""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.spatial.distance import cdist

from fewdims import neighbors
from fewdims.matrix import Block, Matrix, blocks
from fewdims.matrix.devices import beside, cast, namespace, to_host
from fewdims.matrix.protocol import LARGE_BLOCK_CELLS
from fewdims.matrix.sparse import row_range, shifted
from fewdims.neighbors.distances import spans

_PART_CELLS = 2**24
_SAMPLE_ROWS = 16
# A sparse row's distance under this share of the squared lengths is only rounding.
_NOISE = 1e-14


class Rounds:
    """Assigns every row afresh in each round."""

    def __init__(self, matrix: Matrix, weights: Any) -> None:
        self.matrix, self.weights, self.labels = matrix, weights, None

    def assign(self, centres: np.ndarray) -> tuple[np.ndarray, int]:
        """The tally of these centres, and how many rows have changed cluster."""
        state = self.weights, self.labels
        (_, self.labels), found = self.matrix.sweep(_assign, centres, state=state, cells=LARGE_BLOCK_CELLS)
        return found


def _assign(block: Block, state: tuple[Any, Any], centres: np.ndarray) -> tuple[Any, Any]:
    weights, before = state
    labels = _labels(block, centres)
    moved = (
        block.shape[0]
        if before is None
        else namespace(labels).count_nonzero(labels != beside(labels, before))
    )
    return (weights, labels), (tally(block, weights, centres, labels), int(moved))


def nearest(block: Block, centres: np.ndarray) -> tuple[Any, Any]:
    """The nearest centre of each row, the first in a tie, and the squared distance to it."""
    labels = _labels(block, centres)
    return labels, own_squares(block, centres, labels)


def own_squares(block: Block, centres: np.ndarray, labels: Any) -> Any:
    """The squared distance from each row to the centre that its label names."""
    if issparse(block):
        block, centres = _near_origin(block, centres)
        rows = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
        values, lengths = block.data.astype(np.float64), np.vecdot(centres, centres)[labels]
        terms = values * (values - 2 * centres[labels[rows], block.indices])
        squares = lengths + np.bincount(rows, terms, len(labels))
        return np.where(squares < _NOISE * lengths, 0, squares)
    xp = namespace(block)
    gaps = (_gaps(part, centres, labels[rows]) for rows, part in _parts(block, centres))
    return _joined([xp.vecdot(part, part) for part in gaps])


def tally(block: Block, weights: Any, centres: np.ndarray, labels: Any) -> np.ndarray:
    found, numbers = np.zeros((len(centres), centres.shape[1] + 2)), beside(block, np.arange(len(centres)))
    on_host = to_host(labels)
    found[:, -2] = np.bincount(on_host, weights, len(centres))
    found[:, -1] = found[:, -2] if weights is None else np.bincount(on_host, weights > 0, len(centres))
    if issparse(block):
        block, centres = _near_origin(block, centres)
        found[:, :-2] -= found[:, -2:-1] * centres
    for rows, part in _parts(block, centres):
        members = cast(beside(block, labels[rows])[:, None] == numbers, centres.dtype)
        if weights is not None:
            members = members * beside(block, weights[rows].astype(centres.dtype))[:, None]
        if issparse(block):
            found[:, :-2] += blocks.transposed_times(part, None, members).T
        else:
            found[:, :-2] += to_host(members.T @ _gaps(part, centres, labels[rows]))
    return found


def _labels(block: Block, centres: np.ndarray) -> Any:
    if isinstance(block, np.ndarray):
        return cdist(block, centres, "sqeuclidean").argmin(axis=1).astype(np.int32)
    if issparse(block):
        block, centres = _near_origin(block, centres)
        halves = np.vecdot(centres, centres) / 2
        scores = (halves - blocks.times(part, None, centres.T) for _, part in _parts(block, centres))
        return _joined([part.argmin(axis=1).astype(np.int32) for part in scores])
    return cast(neighbors.nearest(block, neighbors.Targets(centres))[0][:, 0], np.dtype(np.int32))


def _gaps(block: Block, centres: np.ndarray, labels: Any) -> Block:
    if isinstance(block, np.ndarray):
        return block - centres.take(labels, axis=0)
    return cast(block, centres.dtype) - namespace(block).take(
        beside(block, centres), beside(block, labels), axis=0
    )


def _near_origin(block: Block, centres: np.ndarray) -> tuple[Block, np.ndarray]:
    """Shift sparse rows and their centres in the full columns, which alone can have a large mean."""
    sample = block[:: -(-block.shape[0] // _SAMPLE_ROWS)]
    full = np.bincount(sample.indices, minlength=block.shape[1]) == sample.shape[0]
    centres = centres.astype(np.float64, copy=False)
    if not full.any():
        return block, centres
    origin = np.where(full, centres[0], 0)
    return shifted(block, origin), centres - origin


def _parts(block: Block, centres: np.ndarray) -> list[tuple[slice, Block]]:
    """Few enough rows at a time that their distances to all centres take little memory."""
    sparse = issparse(block)
    cuts = list(spans(block.shape[0], len(centres) + (0 if sparse else block.shape[1]), _PART_CELLS))
    if len(cuts) == 1:
        return [(cuts[0], block)]
    return [(rows, row_range(block, rows.start, rows.stop) if sparse else block[rows, :]) for rows in cuts]


def _joined(parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else namespace(parts[0]).concat(parts)
