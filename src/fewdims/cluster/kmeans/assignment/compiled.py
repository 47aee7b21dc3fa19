"""The assignment step for dense NumPy rows, by kernels that skip the distances which bounds rule out."""

import math
from functools import partial

import numpy as np

from fewdims import neighbors
from fewdims.kernels.buffers import ceil_div, read_only
from fewdims.matrix import Matrix, n_stored, rereads_freely
from fewdims.matrix.checks import fits_in_memory
from fewdims.typing import Block

from . import bound_kernels, distance_kernels, row_kernels
from .bound_kernels import Drift, RowBounds
from .distance_kernels import STRIP, Centres
from .protocol import Assigned, Assigner, Bounds, Entries, Residuals

# From this many columns on, a bound for each centre spares more than it costs; later, if centres are few.
_WIDE = 128
# Lower bounds take no more memory than this beyond the size of resident data.
BOUND_BYTES = 2**27


class CompiledBackend:
    def assigner(self, centres: np.ndarray, iterated: Matrix | None = None) -> Assigner:
        n_clusters = len(centres)
        n_groups = 1 if iterated is None else _count_groups(iterated, n_clusters)
        origin = neighbors.Targets(centres).origin
        # A power of two that brings the centres' offsets near 1 keeps float32 squares in range.
        spread = np.sort(np.abs(centres - origin).max(axis=1))[n_clusters // 2]
        unit = centres.dtype.type(2.0 ** -math.frexp(spread)[1])
        return BoundedAssigner(_packed(centres, origin, unit), np.zeros(n_clusters), np.zeros(n_groups))

    def residuals(self, centres: np.ndarray) -> Residuals:
        return partial(_residuals, np.ascontiguousarray(centres))

    def reference(self, centres: np.ndarray) -> np.ndarray | None:
        return centres.astype(np.float64)

    def sums(self, block: Block, entries: Entries, reference: np.ndarray | None, n_clusters: int) -> Block:
        sums = np.zeros((n_clusters, block.shape[1]))
        dtype = np.dtype(np.float32 if block.dtype == np.float32 else np.float64)
        row_kernels.add_entries(
            _rows(block, dtype),
            entries,
            _fixed(np.zeros_like(sums) if reference is None else reference, sums.dtype),
            sums,
        )
        return sums


class BoundedAssigner:
    """The centres, and how far each of them and each group has drifted since the first iteration."""

    def __init__(self, centres: Centres, centre_drift: np.ndarray, group_drift: np.ndarray) -> None:
        self.centres, self.centre_drift, self.group_drift = centres, centre_drift, group_drift
        padded = np.zeros(len(group_drift) + STRIP, np.float32)
        padded[: len(group_drift)] = group_drift * centres.unit
        self.drift = Drift((centre_drift * centres.unit).astype(np.float32), padded)

    def moved(self, centres: np.ndarray, shifts: np.ndarray) -> Assigner:
        group_size = ceil_div(len(centres), len(self.group_drift))
        group_shifts = np.maximum.reduceat(shifts, np.arange(0, len(centres), group_size))
        packed = _packed(centres, self.centres.origin, self.centres.unit)
        return BoundedAssigner(packed, self.centre_drift + shifts, self.group_drift + group_shifts)

    def __call__(self, block: Block, labels: np.ndarray | None, bounds: Bounds) -> Assigned:
        n_rows, n_groups = block.shape[0], len(self.group_drift)
        is_first = bounds is None
        if bounds is None:  # These rule nothing out.
            bounds = np.zeros(n_rows, np.float32), np.zeros((n_rows, n_groups), np.float32)
        labels = np.zeros(n_rows, np.int32) if labels is None else labels
        rows, scratch = (
            _rows(block, self.centres.exact.dtype),
            bound_kernels.scratch_for(self.centres, n_groups),
        )
        bound_kernels.assign(rows, self.centres, self.drift, RowBounds(labels, *bounds), scratch)
        return Assigned(labels, bounds, float(bounds[0].max()) if is_first else 0.0)


def _count_groups(matrix: Matrix, n_clusters: int) -> int:
    """How many lower bounds each row keeps."""
    n_rows, n_columns = matrix.shape
    if n_columns < (3 * _WIDE if n_clusters <= bound_kernels.FEW_CENTRES else _WIDE):
        return 1
    resident_bytes = n_stored(matrix) * matrix.dtype.itemsize if rereads_freely(matrix) else 0
    group_bytes = 4 * n_rows
    n_groups = max(min((BOUND_BYTES + resident_bytes) // group_bytes, n_clusters), 1)
    while n_groups > 1 and not fits_in_memory(2 * n_groups * group_bytes):
        n_groups //= 2
    group_size = ceil_div(n_clusters, n_groups)
    return ceil_div(n_clusters, group_size)


def _packed(centres: np.ndarray, origin: np.ndarray, unit: np.floating) -> Centres:
    """Copies are writable, as they would be after unpickling, so the kernel has one signature."""
    exact, origin = np.array(centres, order="C"), origin.copy()
    scaled, norms = distance_kernels.pack(exact, origin, unit)
    return Centres(exact, scaled, norms, origin, unit)


def _residuals(centres: np.ndarray, block: Block, labels: np.ndarray) -> np.ndarray:
    squares = np.empty(block.shape[0])
    rows, labels = _rows(block, centres.dtype), _fixed(labels, np.dtype(np.int32))
    row_kernels.residuals(rows, _fixed(centres, centres.dtype), labels, squares)
    return squares


def _rows(block: Block, dtype: np.dtype) -> np.ndarray:
    """Rows in the centres' dtype. Bytes stay as they are; each other dtype would cost a compilation."""
    keeps_bytes = block.dtype == np.uint8 and dtype == np.float64
    return _fixed(np.asarray(block), block.dtype if keeps_bytes else dtype)


def _fixed(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    array = np.ascontiguousarray(array, dtype)
    return read_only(array if array.flags.aligned else array.copy())
