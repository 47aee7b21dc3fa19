"""Steps for a large NumPy block, by compiled loops that skip what bounds rule out."""

import math
from typing import Any

import numpy as np

from fewdims import neighbors
from fewdims.matrix import Matrix
from fewdims.matrix.blocks import float_dtype
from fewdims.matrix.checks import fits_in_memory
from fewdims.matrix.protocol import LARGE_BLOCK_CELLS
from fewdims.simd import aligned, round_up

from . import narrow_kernels, row_kernels, wide_kernels

WIDE_BYTES = 384
# Lower bounds take no more memory than this beyond the size of resident data.
BOUND_BYTES = 2**27
_BLOCK_PRODUCTS = 2**34
# A running tally that has held this many times what it now holds has lost too many digits.
_WORN = 1e6
_NO_WEIGHTS, _NO_TALLY = np.empty(0), np.empty((0, 0))


class Rounds:
    """Keeps bounds for each row between rounds, and a tally that only rows which change cluster touch.

    A row has an upper bound on the distance to its own centre, and a lower one for each group of the
    others. They are stored net of how far the centres had drifted so far, so drifting does not rewrite them.
    """

    def __init__(self, matrix: Matrix, weights: Any) -> None:
        self.matrix, self.weights = matrix, weights
        self.labels: Any = None

    def _start(self, centres: np.ndarray) -> None:
        k = len(centres)
        self.bounds: list[Any] = [None, None]
        self.frame = _frame(centres) if is_wide(centres) else None
        self.tally = np.zeros((k, centres.shape[1] + 2))
        self.own_drift, self.heaviest = np.zeros(k), np.zeros(k)
        self.group_drift = np.zeros(1 if self.frame is None else _group_count(self.matrix, k))

    def assign(self, centres: np.ndarray) -> tuple[np.ndarray, int]:
        if self.labels is None:
            self._start(centres)
        else:
            self._follow(centres)
        (_, self.labels, *self.bounds), (changes, moved) = self.matrix.sweep(
            _assign,
            *self._operands(centres),
            state=(self.weights, self.labels, *self.bounds),
            cells=min(LARGE_BLOCK_CELLS, _BLOCK_PRODUCTS // len(centres)),
        )
        self.tally += changes
        self.tally[self.tally[:, -1] == 0] = 0
        self.centres, self.heaviest = centres, np.maximum(self.heaviest, self.tally[:, -2])
        if self._is_worn():
            self.labels = None
            self.assign(centres)
        return self.tally, moved

    def _operands(self, centres: np.ndarray) -> tuple[Any, tuple[np.ndarray, ...]]:
        """The centres and the drifts as a kernel takes them."""
        drifts = self.own_drift, self.group_drift
        if self.frame is None:
            return centres, tuple(drift.astype(centres.dtype) for drift in drifts)
        origin, unit = self.frame
        return _with_rough_copy(centres, origin, unit), tuple(
            (drift * unit).astype(np.float32) for drift in drifts
        )

    def _follow(self, centres: np.ndarray) -> None:
        steps = np.subtract(centres, self.centres, dtype=np.float64)
        lengths, size = np.sqrt(np.vecdot(steps, steps)), -(-len(centres) // len(self.group_drift))
        self.own_drift += lengths
        self.group_drift += np.maximum.reduceat(lengths, np.arange(0, len(centres), size))
        steps *= self.tally[:, -2:-1]
        self.tally[:, :-2] -= steps

    def _is_worn(self) -> bool:
        """Whether a far outlier or a huge weight has passed through a cluster."""
        peaks = np.abs(self.centres).max(axis=1)
        worn = self.heaviest * (self.own_drift + peaks) > _WORN * self.tally[:, -2] * peaks
        return bool(worn[self.tally[:, -1] > 0].any())


def is_wide(centres: np.ndarray) -> bool:
    return centres[0].nbytes >= WIDE_BYTES


def _group_count(matrix: Matrix, k: int) -> int:
    bytes_each = 4 * matrix.shape[0]
    room = BOUND_BYTES + matrix.traits.resident * matrix.traits.stored * matrix.dtype.itemsize
    most = max(min(room // bytes_each, k), 1)
    while most > 1 and not fits_in_memory(2 * most * bytes_each):
        most //= 2
    return -(-k // -(-k // most))


def _frame(centres: np.ndarray) -> tuple[np.ndarray, float]:
    """An origin amid the centres, and a power of two that brings their offsets from it near 1."""
    targets = neighbors.Targets(centres)
    reach = np.median(np.abs(targets.shifted).max(axis=1))
    return targets.origin, 2.0 ** -math.frexp(reach)[1]


def _with_rough_copy(centres: np.ndarray, origin: np.ndarray, unit: float) -> wide_kernels.Centres:
    k, n_columns = centres.shape
    rough = aligned((k, round_up(n_columns, wide_kernels.STRIP)), np.float32)
    with np.errstate(over="ignore"):
        np.multiply(centres - origin, unit, out=rough[:, :n_columns], casting="same_kind")
        return centres, rough, np.vecdot(rough, rough), origin, centres.dtype.type(unit)


def _assign(block: np.ndarray, state: Any, centres: Any, drift: Any) -> tuple[Any, Any]:
    weights, *kept = state
    if kept[0] is None:
        kept = _unknown(len(block), len(drift[1]), drift[1].dtype)
    changes = np.zeros((len(drift[0]), block.shape[1] + 2))
    given = _rows(block), _weights(weights), centres
    if isinstance(centres, np.ndarray):
        moved = narrow_kernels.assign(*given, drift, tuple(kept), changes)
    else:
        padded = drift[0], np.append(drift[1], np.zeros(wide_kernels.STRIP, np.float32))
        moved = wide_kernels.assign(
            *given, padded, tuple(kept), changes, wide_kernels.scratch(centres, len(drift[1]))
        )
    return (weights, *kept), (changes, moved)


def nearest(block: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if is_wide(centres):
        labels, squares = neighbors.nearest(block, neighbors.Targets(centres))
        return labels[:, 0].astype(np.int32), squares[:, 0]
    state = _unknown(len(block), 1, centres.dtype)
    drift = np.zeros(len(centres), centres.dtype), np.zeros(1, centres.dtype)
    narrow_kernels.assign(_rows(block), _weights(None), centres, drift, tuple(state), _NO_TALLY)
    return state[0], np.square(state[1], dtype=np.float64)


def own_squares(block: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    squares = np.empty(len(block))
    row_kernels.own_squares(_rows(block), centres, labels, squares)
    return squares


def tally(block: np.ndarray, weights: Any, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    found = np.zeros((len(centres), centres.shape[1] + 2))
    moves = np.column_stack([np.arange(len(block)), np.full(len(block), -1), labels])
    row_kernels.move_rows(_rows(block), _weights(weights), centres, moves, found)
    return found


def _unknown(n_rows: int, n_groups: int, dtype: np.dtype) -> list[np.ndarray]:
    """Labels and bounds that rule nothing out."""
    return [np.full(n_rows, -1, np.int32), np.zeros(n_rows, dtype), np.zeros((n_rows, n_groups), dtype)]


def _rows(block: np.ndarray) -> np.ndarray:
    """Bytes stay as they are; each other dtype would cost a compilation."""
    return _fixed(block, block.dtype if block.dtype == np.uint8 else float_dtype(block.dtype))


def _weights(weights: Any) -> np.ndarray:
    return _fixed(_NO_WEIGHTS if weights is None else weights, np.dtype(np.float64))


def _fixed(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    view = np.require(array, dtype, ["C", "A", "E"]).view()
    view.flags.writeable = False
    return view
