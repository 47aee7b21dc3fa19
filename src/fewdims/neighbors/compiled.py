"""Hands NumPy blocks to the kernels that search and measure."""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from fewdims.kernels.simd import REGISTER_BYTES, aligned, round_up
from fewdims.matrix import pool
from fewdims.matrix.blocks import float_dtype

from . import gap_kernels, kernels
from .distances import FEW_ROWS, spans

if TYPE_CHECKING:
    from .targets import Tags, Targets

_WIDTH = kernels.VECTORS * REGISTER_BYTES // 4
_CHUNK_CELLS = 2**15
_MOST_PANELS = 16
_GROUP_ROWS = 128
# Packing long targets would take longer than measuring a few rows against them as they lie.
_LONG_BYTES = 1024
_THREADED_CELLS = 2**19


def pack(points: np.ndarray, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Float32 panels of the points, their squared lengths, the order to visit chunks in, and their unit."""
    n_points, n_columns = points.shape
    n_panels = -(-n_points // _WIDTH)
    n_chunks = -(-n_panels // min(max(_CHUNK_CELLS // (n_columns * _WIDTH), 1), _MOST_PANELS))
    n_panels = round_up(n_panels, n_chunks)
    panels = aligned((n_panels, n_columns, _WIDTH), np.float32)
    norms = aligned((n_panels * _WIDTH,), np.float32)
    reach = max(float(points.max()) - float(origin.min()), float(origin.max()) - float(points.min()))
    # Lengths then lie far from both ends of float32's range, even beside a large offset.
    unit = 2.0 ** min(max(24 - math.frexp(reach)[1], -500), 500)
    kernels.pack(fixed(points), origin.astype(np.float64), unit, panels, norms)
    # Sorted targets would improve on the best so far in chunk after chunk.
    return panels, norms, np.argsort(np.arange(n_chunks) * 0.6180339887 % 1), unit


def nearest(
    block: np.ndarray, targets: "Targets", k: int, tags: "tuple[Tags, Tags] | None"
) -> tuple[np.ndarray, np.ndarray]:
    panels, norms, order, unit = targets.packed
    n_rows, n_columns = block.shape
    own_group, own_share = _sides(tags and tags[0], n_rows, n_rows, -1, 1.0)
    group, share = _sides(tags and tags[1], len(targets), len(norms), -2, 0.0)
    others = fixed(targets.points), group, share, share.astype(np.float32)
    buffer = aligned((min(_GROUP_ROWS, round_up(n_rows, kernels.ROWS)), n_columns), np.float32)
    scores = aligned((kernels.ROWS + 1, len(norms) // len(order)), np.float32)
    numbers, squares = np.zeros((n_rows, k), np.intp), np.full((n_rows, k), np.inf)
    for rows in spans(n_rows, 1, max(2**20 // n_columns, _GROUP_ROWS)):
        part = fixed(block[rows], float_dtype(block.dtype))
        kernels.search(
            (part, own_group[rows], own_share[rows]),
            others,
            (panels, norms, order, targets.origin.astype(np.float64), unit),
            (buffer, scores),
            numbers[rows],
            squares[rows],
        )
    return numbers, squares


def as_panels(points: np.ndarray) -> np.ndarray:
    width, (n_points, n_columns) = gap_kernels.PANEL_BYTES // points.itemsize, points.shape
    whole, rest = divmod(n_points, width)
    panels = aligned((whole + bool(rest), n_columns, width), points.dtype)
    panels[:whole] = points[: whole * width].reshape(whole, width, n_columns).mT
    panels[whole:, :, :rest] = points[whole * width :].T
    return panels


def squared_distances(block: np.ndarray, targets: "Targets") -> np.ndarray:
    points, count = targets.points, len(targets)
    rows, out = fixed(block, points.dtype), np.empty((len(block), count), points.dtype)
    if len(rows) > FEW_ROWS or points[0].nbytes < _LONG_BYTES:
        gap_kernels.across(gap_kernels.SQUARES)(out, rows, targets.panels, count)
    else:
        points, n_parts = fixed(points), 1 if points.size < _THREADED_CELLS else pool.cpus()
        edges = [count * part // n_parts for part in range(n_parts + 1)]
        pool.fold(lambda part: gap_kernels.along(out, rows, points, *edges[part : part + 2]), n_parts)
    return out


def _sides(tags: "Tags | None", count: int, padded: int, group: int, share: float) -> tuple[np.ndarray, ...]:
    """Each point's group, and its share of the divisor."""
    groups, shares = np.full(padded, group, np.int32), np.full(padded, share)
    if tags is not None:
        groups[:count] = tags.group
        shares[:count] = share if tags.sizes is None else 1 / tags.sizes
    return groups, shares


def fixed(array: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """Contiguous, aligned and read-only. Numba would compile once more for each other kind of array."""
    array = np.ascontiguousarray(array, dtype)
    view = array.view() if array.flags.aligned else array.copy()
    view.setflags(write=False)
    return view
