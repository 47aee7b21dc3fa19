"""Kernels for the distances from dense rows to centres.

Float32 products give lower bounds on the squared distances. Where those cannot tell which centre is nearest,
float64 differences decide.
"""

from typing import NamedTuple

import numpy as np

from fewdims.kernels.simd import (
    REGISTER_BYTES,
    Lanes,
    converted,
    fma,
    inline,
    jit,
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

from .row_kernels import squared_distance


class Centres(NamedTuple):
    """Centres, with a float32 copy in the frame ``(x − origin) · unit``, in which all bounds are kept."""

    exact: np.ndarray
    scaled: np.ndarray  # −2 times the copy, padded
    norms: np.ndarray  # the squared norms of the copy; infinite for padding
    origin: np.ndarray
    unit: np.floating


class Ranking(NamedTuple):
    """A row's two least lower bounds, the centre that has the first, and the row's own squared norm."""

    label: np.int64
    least: np.float32
    second: np.float32
    norm: np.float32


# The copy is padded to a multiple of these, in centres and in columns.
_CENTRES_AT_ONCE, STRIP = 4, 16
# The rows that are measured together fill two registers.
BATCH = REGISTER_BYTES // 2
# A batch's results have a line of BATCH values for each field of `Ranking`.
LABEL, LEAST, SECOND, NORM = range(4)

_LANES, _RUN, _LINE_BYTES = BATCH // 2, 8, 64
_U1, _U2, _U3 = np.arange(1, _CENTRES_AT_ONCE, dtype=np.uint64)  # Signed indices are checked for wrapping.
_EPS = float(np.finfo(np.float32).eps)
_ZERO, _ONE, _TWO, _UNDERFLOW, _FAR = np.array([0, 1, 2, 1e-30, 1e36], np.float32)


@jit
def pack(centres: np.ndarray, origin: np.ndarray, unit: np.floating) -> tuple[np.ndarray, np.ndarray]:
    """The fields ``scaled`` and ``norms`` of `Centres`."""
    n_clusters, n_columns = centres.shape
    height, width = n_clusters + -n_clusters % _CENTRES_AT_ONCE, n_columns + -n_columns % STRIP
    scaled, norms = np.empty((height, width), np.float32), np.empty(height, np.float32)
    for j in range(height):
        norm, n_filled = 0.0, np.uint64(n_columns if j < n_clusters else 0)
        for t in range(n_filled):
            value = np.float32((centres[j, t] - origin[t]) * unit)
            scaled[j, t] = np.float32(-2) * value
            norm += np.float64(value) ** 2
        for t in range(n_filled, np.uint64(width)):
            scaled[j, t] = 0
        norms[j] = norm if j < n_clusters else np.inf
    return scaled, norms


@inline
def _rounding(rows: np.ndarray) -> np.float32:
    """All that rounding can do to a squared distance, as a share of the two squared norms."""
    return np.float32((rows.shape[1] + 16) * _EPS)


@inline
def lower_bound(rows: np.ndarray, score: np.float32, norm: np.float32) -> np.float32:
    """A lower bound on a squared distance, from the centre's score and the row's squared norm."""
    square = score + (norm * (_ONE - _rounding(rows)) - _UNDERFLOW)
    return square if square < _FAR else _FAR


@inline
def upper_bound(rows: np.ndarray, lower: np.float32, norms: np.float32) -> np.float32:
    """An upper bound from a lower one and the sum of the two squared norms. None holds too far out."""
    return lower + _TWO * (_rounding(rows) * norms + _UNDERFLOW) if norms < _FAR / 4 else np.float32(np.inf)


@inline
def _to_frame(rows: np.ndarray, i: int, centres: Centres, out: np.ndarray, place: int | np.int64) -> None:
    """Copy a row of at least `_RUN` columns to ``out[place]``. Its last run overlaps the one before."""
    origin = centres.origin
    for t in range(0, len(origin), _RUN):
        at = min(t, len(origin) - _RUN)
        offsets = converted(load(rows, i * len(origin) + at, _RUN), origin) - load(origin, at, _RUN)
        store(out, place * out.shape[1] + at, converted(offsets * centres.unit, out))


@inline
def transpose_all(source: np.ndarray, height: int, width: int, out: np.ndarray) -> None:
    step, out_step = source.shape[1], out.shape[1]
    for i in range(0, height, _LANES):
        for j in range(0, width, _LANES):
            transpose(source, i * step + j, step, out, j * out_step + i, out_step)


@inline
def gather_batch(
    rows: np.ndarray, indices: np.ndarray, centres: Centres, buffer: np.ndarray, columns: np.ndarray
) -> None:
    """Put a batch of rows side by side in ``columns``, in the frame of the centres."""
    origin = centres.origin
    if len(origin) < _RUN:
        for t in range(np.uint64(len(origin))):
            for place in range(np.uint64(len(indices))):
                columns[t, place] = (rows[np.uint64(indices[place]), t] - origin[t]) * centres.unit
    else:
        for place in range(np.uint64(len(indices))):
            _to_frame(rows, indices[place], centres, buffer, np.int64(place))
        transpose_all(buffer, BATCH, len(origin), columns)


@inline
def _rank(
    score: Lanes, j: int, ranking: tuple[Lanes, Lanes, Lanes], scores: np.ndarray
) -> tuple[Lanes, Lanes, Lanes]:
    """Store the scores of centre ``j``, and update each lane's label, least score and second least."""
    label, least, second = ranking
    store(scores, j * BATCH, score)
    second = minimum(maximum(score, least), second)
    return where_less(score, least, np.int32(j), label), minimum(score, least), second


@inline
def score_batch(
    columns: np.ndarray,
    centres: Centres,
    scores: np.ndarray,
    results: np.ndarray,
    rows: np.ndarray,
    upcoming: np.ndarray,
) -> None:
    """Score a gathered batch against every centre, and prefetch the ``upcoming`` rows meanwhile."""
    scaled, norms, depth = centres.scaled, centres.norms, np.uint64(rows.shape[1])
    share, row_norms = _ONE - _rounding(rows), splat(columns, 0, BATCH)
    ranking = row_norms, row_norms + _FAR, row_norms + _FAR
    n_fetched, pace = 0, BATCH * _CENTRES_AT_ONCE // len(scaled) + 1
    per_line = lanes(rows) * _LINE_BYTES // REGISTER_BYTES
    n_lines = (rows.shape[1] + per_line - 1) // per_line
    n_upcoming = len(upcoming) if n_lines > 1 else 0  # The CPU fetches shorter rows by itself.
    for j in range(0, len(scaled), _CENTRES_AT_ONCE):
        for place in range(n_fetched, min(n_fetched + pace, n_upcoming)):
            at = upcoming[np.uint64(place)] * rows.shape[1]
            for line in range(n_lines):
                prefetch(rows, at + line * per_line)
        n_fetched += pace
        u = np.uint64(j)
        a = splat(columns, norms[u] * share, BATCH)
        b = splat(columns, norms[u + _U1] * share, BATCH)
        c = splat(columns, norms[u + _U2] * share, BATCH)
        d = splat(columns, norms[u + _U3] * share, BATCH)
        for t in range(depth):
            column = load(columns, np.int64(t) * BATCH, BATCH)
            a, b = fma(scaled[u, t], column, a), fma(scaled[u + _U1, t], column, b)
            c, d = fma(scaled[u + _U2, t], column, c), fma(scaled[u + _U3, t], column, d)
        ranking = _rank(b, j + 1, _rank(a, j, ranking, scores), scores)
        ranking = _rank(d, j + 3, _rank(c, j + 2, ranking, scores), scores)
    for t in range(depth):
        column = load(columns, np.int64(t) * BATCH, BATCH)
        row_norms = fma(column, column, row_norms)
    base = row_norms * share - _UNDERFLOW
    store(results, LABEL * BATCH, ranking[0])
    store(results, LEAST * BATCH, ranking[1] + base)
    store(results, SECOND * BATCH, ranking[2] + base)
    store(results, NORM * BATCH, row_norms)


@inline
def score_row(
    rows: np.ndarray,
    i: int,
    centres: Centres,
    candidates: np.ndarray,
    buffer: np.ndarray,
    squares: np.ndarray,
    upcoming: int,
) -> Ranking:
    """Put the lower bounds from one long row to some centres in ``squares``, and prefetch another row."""
    _to_frame(rows, i, centres, buffer, 0)
    scaled, width, last = centres.scaled, buffer.shape[1], len(candidates) - 1
    n_sweeps = last // _CENTRES_AT_ONCE + 1
    ahead, pace = upcoming * rows.shape[1], (STRIP + n_sweeps - 1) // n_sweeps
    norm, share = _ZERO, _ONE - _rounding(rows)
    for at in range(0, last + 1, _CENTRES_AT_ONCE):
        j0, j1 = np.int64(candidates[at]), np.int64(candidates[min(at + 1, last)])
        j2, j3 = np.int64(candidates[min(at + 2, last)]), np.int64(candidates[min(at + 3, last)])
        a = b = c = d = itself = splat(buffer, 0, STRIP)
        for t in range(0, width, STRIP):
            prefetch(rows, ahead)
            ahead += pace
            row = load(buffer, t, STRIP)
            a = fma(row, load(scaled, j0 * width + t, STRIP), a)
            b = fma(row, load(scaled, j1 * width + t, STRIP), b)
            c = fma(row, load(scaled, j2 * width + t, STRIP), c)
            d = fma(row, load(scaled, j3 * width + t, STRIP), d)
            itself = fma(row, row, itself)
        norm = np.float32(total(itself))
        for j, product in ((j0, total(a)), (j1, total(b)), (j2, total(c)), (j3, total(d))):
            squares[np.uint64(j)] = lower_bound(rows, product + centres.norms[np.uint64(j)] * share, norm)
    label, least, second = candidates[0], _FAR, _FAR
    for each in candidates:
        label = each if squares[each] < least else label
        second, least = min(second, max(squares[each], least)), min(squares[each], least)
    return Ranking(np.int64(label), least, second, norm)


@inline
def nearest_exactly(
    rows: np.ndarray, i: int, centres: Centres, candidates: np.ndarray, squares: np.ndarray, limit: np.float32
) -> tuple[np.int64, np.float32]:
    """Measure the centres that may be within ``limit``. Give the nearest, and its squared distance."""
    label, best, unit = np.int64(candidates[0]), np.inf, np.float64(centres.unit)
    for j in candidates:
        if squares[j] <= limit:
            measured = squared_distance(rows, i, centres.exact, np.int64(j))
            squares[j] = min(measured * unit * unit, _FAR)
            if measured < best or (measured == best and j < label):
                label, best = np.int64(j), measured
    return label, np.float32(best * unit * unit) + _UNDERFLOW
