"""From dense rows to the centres. Float32 products give lower bounds on the squared distances.

Where those cannot tell which centre is nearest, differences decide.
"""

from typing import Any

import numpy as np

from fewdims.kernels.simd import (
    REGISTER_BYTES,
    converted,
    fma,
    inline,
    lanes,
    load,
    maximum,
    minimum,
    prefetch,
    splat,
    store,
    total,
    where_less,
)
from fewdims.kernels.simd.rows import transpose
from fewdims.neighbors.kernels import squared_gap

# The centres; −2 · (centres − origin) · unit in float32; the squared lengths of half that; origin; unit.
Centres = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Any]

# The rough copy is padded to a multiple of these, in centres and in columns.
AT_ONCE, STRIP = 4, 16
# The rows that are measured together fill two registers.
BATCH = REGISTER_BYTES // 2
_LANES, _RUN, _LINE_BYTES = BATCH // 2, 8, 64
_U1, _U2, _U3 = np.arange(1, AT_ONCE, dtype=np.uint64)  # Signed places would be checked for wrapping.
_EPS = float(np.finfo(np.float32).eps)
_ZERO, _ONE, _TWO, _UNDERFLOW, _FAR = np.array([0, 1, 2, 1e-30, 1e36], np.float32)


@inline
def _error(rows: np.ndarray) -> np.float32:
    """All that rounding can do to a squared distance, as a share of the two squared lengths."""
    return np.float32((rows.shape[1] + 16) * _EPS)


@inline
def _shift(rows: np.ndarray, i: int, origin: np.ndarray, unit: Any, out: np.ndarray, place: int) -> None:
    """For a row at least a run long. Its last run overlaps the one before."""
    for t in range(0, len(origin), _RUN):
        at = min(t, len(origin) - _RUN)
        gaps = converted(load(rows, i * len(origin) + at, _RUN), origin) - load(origin, at, _RUN)
        store(out, place * out.shape[1] + at, converted(gaps * unit, out))


@inline
def transpose_all(source: np.ndarray, height: int, width: int, out: np.ndarray) -> None:
    step, out_step = source.shape[1], out.shape[1]
    for i in range(0, height, _LANES):
        for j in range(0, width, _LANES):
            transpose(source, i * step + j, step, out, j * out_step + i, out_step)


@inline
def stand_up(
    rows: np.ndarray, numbers: np.ndarray, centres: Centres, buffer: np.ndarray, columns: np.ndarray
) -> None:
    """Put a batch of rows side by side in ``columns``, in the frame of the centres."""
    origin, unit = centres[3:]
    if len(origin) < _RUN:
        for t in range(np.uint64(len(origin))):
            for place in range(np.uint64(len(numbers))):
                columns[t, place] = (rows[np.uint64(numbers[place]), t] - origin[t]) * unit
    else:
        for place in range(np.uint64(len(numbers))):
            _shift(rows, numbers[place], origin, unit, buffer, np.int64(place))
        transpose_all(buffer, BATCH, len(origin), columns)


@inline
def _rank(score: Any, j: int, two: tuple, scores: np.ndarray) -> tuple:
    label, least, second = two
    store(scores, j * BATCH, score)
    second = minimum(maximum(score, least), second)
    return where_less(score, least, np.int32(j), label), minimum(score, least), second


@inline
def to_all(
    columns: np.ndarray,
    centres: Centres,
    scores: np.ndarray,
    found: np.ndarray,
    rows: np.ndarray,
    coming: Any,
) -> None:
    """Score a batch against every centre, while the ``coming`` rows are fetched. `as_bound` reads a score.

    ``found`` gets the centre of each row's least bound, that bound, the next, and the row's squared length.
    """
    rough, lengths, depth, share = centres[1], centres[2], np.uint64(rows.shape[1]), _ONE - _error(rows)
    own = splat(columns, 0, BATCH)
    two = own, own + _FAR, own + _FAR
    fetched, pace = 0, BATCH * AT_ONCE // len(rough) + 1
    per_line = lanes(rows) * _LINE_BYTES // REGISTER_BYTES
    n_lines = -(-rows.shape[1] // per_line)
    n_coming = len(coming) if n_lines > 1 else 0  # The CPU fetches shorter rows by itself.
    for j in range(0, len(rough), AT_ONCE):
        for place in range(fetched, min(fetched + pace, n_coming)):
            at = coming[np.uint64(place)] * rows.shape[1]
            for line in range(n_lines):
                prefetch(rows, at + line * per_line)
        fetched += pace
        u = np.uint64(j)
        a, b = splat(columns, lengths[u] * share, BATCH), splat(columns, lengths[u + _U1] * share, BATCH)
        c = splat(columns, lengths[u + _U2] * share, BATCH)
        d = splat(columns, lengths[u + _U3] * share, BATCH)
        for t in range(depth):
            column = load(columns, np.int64(t) * BATCH, BATCH)
            a, b = fma(rough[u, t], column, a), fma(rough[u + _U1, t], column, b)
            c, d = fma(rough[u + _U2, t], column, c), fma(rough[u + _U3, t], column, d)
        two = _rank(b, j + 1, _rank(a, j, two, scores), scores)
        two = _rank(d, j + 3, _rank(c, j + 2, two, scores), scores)
    for t in range(depth):
        column = load(columns, np.int64(t) * BATCH, BATCH)
        own = fma(column, column, own)
    base = own * share - _UNDERFLOW
    for line, values in enumerate((two[0], two[1] + base, two[2] + base, own)):
        store(found, line * BATCH, values)


@inline
def as_bound(rows: np.ndarray, score: np.float32, length: np.float32) -> np.float32:
    """A lower bound on a squared distance, from its score and the row's squared length."""
    square = score + (length * (_ONE - _error(rows)) - _UNDERFLOW)
    return square if square < _FAR else _FAR


@inline
def to_some(
    rows: np.ndarray,
    i: int,
    centres: Centres,
    members: np.ndarray,
    buffer: np.ndarray,
    squares: Any,
    coming: int,
) -> tuple:
    """Bounds from one long row to these centres, and what `to_all` would have found for it."""
    _, rough, lengths, origin, unit = centres
    _shift(rows, i, origin, unit, buffer, 0)
    width, last, ahead = buffer.shape[1], len(members) - 1, coming * rows.shape[1]
    pace, own, share = -(-STRIP // (last // AT_ONCE + 1)), _ZERO, _ONE - _error(rows)
    for at in range(0, last + 1, AT_ONCE):
        j0, j1 = np.int64(members[at]), np.int64(members[min(at + 1, last)])
        j2, j3 = np.int64(members[min(at + 2, last)]), np.int64(members[min(at + 3, last)])
        a = b = c = d = itself = splat(buffer, 0, STRIP)
        for t in range(0, width, STRIP):
            prefetch(rows, ahead)
            ahead += pace
            row = load(buffer, t, STRIP)
            a = fma(row, load(rough, j0 * width + t, STRIP), a)
            b = fma(row, load(rough, j1 * width + t, STRIP), b)
            c = fma(row, load(rough, j2 * width + t, STRIP), c)
            d = fma(row, load(rough, j3 * width + t, STRIP), d)
            itself = fma(row, row, itself)
        own = total(itself)
        for j, product in ((j0, total(a)), (j1, total(b)), (j2, total(c)), (j3, total(d))):
            squares[np.uint64(j)] = as_bound(rows, product + lengths[np.uint64(j)] * share, own)
    label, least, second = members[0], _FAR, _FAR
    for each in members:
        label = each if squares[each] < least else label
        second, least = min(second, max(squares[each], least)), min(squares[each], least)
    return np.int64(label), least, second, own


@inline
def at_most(rows: np.ndarray, least: np.float32, lengths: np.float32) -> np.float32:
    """An upper bound from a lower one and the sum of the two squared lengths. None holds too far out."""
    return least + _TWO * (_error(rows) * lengths + _UNDERFLOW) if lengths < _FAR / 4 else np.float32(np.inf)


@inline
def decide(
    rows: np.ndarray, i: int, centres: Centres, members: np.ndarray, squares: np.ndarray, most: np.float32
) -> tuple[np.int64, np.float32]:
    """Measure the centres that may be within ``most``. Give the nearest, and its squared distance."""
    label, best, unit = np.int64(members[0]), np.inf, np.float64(centres[4])
    for j in members:
        if squares[j] <= most:
            measured = squared_gap(rows, i, centres[0], np.int64(j))
            squares[j] = min(measured * unit * unit, _FAR)
            if measured < best or (measured == best and j < label):
                label, best = np.int64(j), measured
    return label, np.float32(best * unit * unit) + _UNDERFLOW
