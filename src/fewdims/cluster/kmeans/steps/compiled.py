"""Steps for a large NumPy block, by compiled loops that skip what bounds rule out."""

import math
from functools import partial
from typing import Any

import numpy as np

from fewdims import neighbors
from fewdims.matrix import Matrix
from fewdims.matrix.blocks import float_dtype
from fewdims.matrix.checks import fits_in_memory
from fewdims.matrix.protocol import LARGE_BLOCK_CELLS
from fewdims.neighbors.compiled import fixed

from . import bound_kernels, centre_kernels, row_kernels
from .measure_kernels import STRIP, Centres

# From this many columns on, a bound for each centre spares more than it costs; later, if they are few.
WIDE = 128
# Lower bounds take no more memory than this beyond the size of resident data.
BOUND_BYTES = 2**27
_BLOCK_PRODUCTS = 2**34
_NO_WEIGHTS, _NO_TALLY = fixed(np.empty(0)), np.empty((0, 0))


class Rounds:
    """Keeps bounds for each row between rounds, and a tally that only rows which change cluster touch."""

    def __init__(self, matrix: Matrix, weights: Any) -> None:
        self.matrix, self.weights = matrix, weights
        self.labels: Any = None

    def _start(self, centres: np.ndarray) -> None:
        k, n_columns = centres.shape
        self.bounds: list[Any] = [None, None]
        self.frame, self.tally, self.heaviest = _frame(centres), np.zeros((k, n_columns + 2)), np.zeros(k)
        self.n_groups = _group_count(self.matrix, k)
        self.drifts = np.zeros(k + self.n_groups + STRIP)

    def assign(self, centres: np.ndarray) -> int:
        k, centres = len(centres), np.ascontiguousarray(centres)
        if self.labels is None:
            self._start(centres)
        else:
            centre_kernels.follow(self.about, centres, self.tally, self.drifts, -(-k // self.n_groups))
        (_, self.labels, *self.bounds), (changes, moved) = self.matrix.sweep(
            _assign,
            centre_kernels.with_rough_copy(centres, *self.frame),
            (self.drifts * self.frame[1]).astype(np.float32),
            state=(self.weights, self.labels, *self.bounds),
            cells=min(LARGE_BLOCK_CELLS, _BLOCK_PRODUCTS // k),
        )
        self.about: np.ndarray = centres
        if centre_kernels.add_changes(self.tally, changes, centres, self.drifts, self.heaviest):
            self.labels = None
            self.assign(centres)
        return moved

    def halve(self, halves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        state = self.weights, self.labels
        return self.matrix.sweep(_halve, halves, state=state, cells=LARGE_BLOCK_CELLS)[1], halves


def _group_count(matrix: Matrix, k: int) -> int:
    if matrix.shape[1] < WIDE * (3 if k <= bound_kernels.FEW_CENTRES else 1):
        return 1
    bytes_each = 4 * matrix.shape[0]
    room = BOUND_BYTES + matrix.traits.resident * matrix.traits.stored * matrix.dtype.itemsize
    most = max(min(room // bytes_each, k), 1)
    while most > 1 and not fits_in_memory(2 * most * bytes_each):
        most //= 2
    return -(-k // -(-k // most))


def _frame(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An origin amid the centres, and a power of two that brings their offsets from it near 1."""
    targets = neighbors.Targets(centres)
    reach = np.sort(np.abs(targets.shifted).max(axis=1))[len(centres) // 2]
    return targets.origin, np.array([2.0 ** -math.frexp(reach)[1]], centres.dtype)


def _assign(block: np.ndarray, state: Any, centres: Centres, drifts: np.ndarray) -> tuple[Any, Any]:
    (weights, *kept), k = state, len(centres[0])
    known = _unknown(len(block), len(drifts) - k - STRIP) if kept[0] is None else tuple(kept)
    changes = np.zeros((k, block.shape[1] + 2))
    moved = _run(block, weights, centres, drifts, known, changes)
    return (weights, *known), (changes, moved)


def labeller(centres: np.ndarray) -> Any:
    centres = np.ascontiguousarray(centres)
    return partial(_label, centre_kernels.with_rough_copy(centres, *_frame(centres)))


def _label(centres: Centres, block: np.ndarray) -> tuple[np.ndarray, float]:
    state, drifts = _unknown(len(block), 1), np.zeros(len(centres[0]) + 1, np.float32)
    _run(block, None, centres, drifts, state, _NO_TALLY)
    return state[0], state[1].max()


def _run(
    block: np.ndarray, weights: Any, centres: Centres, drifts: np.ndarray, state: Any, tally: Any
) -> int:
    k = len(centres[0])
    job = _rows(block), _weights(weights), centres, (drifts[:k], drifts[k:]), state, tally
    return bound_kernels.assign(job, *bound_kernels.scratch(k, state[2].shape[1], centres[1].shape[1]))


def own_squares(block: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    squares = np.empty(len(block))
    row_kernels.own_squares(_rows(block), centres, labels, squares)
    return squares


def _halve(block: np.ndarray, state: Any, halves: np.ndarray) -> tuple[None, np.ndarray]:
    found = np.zeros((len(halves), halves.shape[1] + 2))
    row_kernels.add_halves(_rows(block), _weights(state[0]), halves, 2 * state[1], found)
    return None, found


def _unknown(n_rows: int, n_groups: int) -> bound_kernels.State:
    """Labels and bounds that rule nothing out."""
    upper, lower = np.zeros(n_rows, np.float32), np.zeros((n_rows, n_groups), np.float32)
    return np.full(n_rows, -1, np.int32), upper, lower


def _rows(block: np.ndarray) -> np.ndarray:
    """Bytes stay as they are; each other dtype would cost a compilation."""
    return fixed(block, block.dtype if block.dtype == np.uint8 else float_dtype(block.dtype))


def _weights(weights: Any) -> np.ndarray:
    return _NO_WEIGHTS if weights is None else fixed(weights, np.float64)
