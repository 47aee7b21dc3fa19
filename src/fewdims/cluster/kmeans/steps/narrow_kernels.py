"""Assignment for short rows: one lower bound a row (Hamerly, 2010), and vectors that run across rows."""

import numpy as np

from fewdims.simd import (
    REGISTER_BYTES,
    bits_at_most,
    fma,
    inline,
    jit,
    load,
    lowest_bit,
    maximum,
    minimum,
    splat,
    store,
    where_less,
)

from .row_kernels import MARGIN, move_rows

# Rows measured at once: four registers of float32.
BATCH = REGISTER_BYTES
_CHUNK = 1024


@inline
def _two_nearest(columns: np.ndarray, centres: np.ndarray, found: np.ndarray) -> None:
    """For the rows that stand in ``columns``: the nearest centre, its distance, and that of the next."""
    label, best = splat(found, 0, BATCH), splat(found, np.inf, BATCH)
    second = splat(found, np.finfo(found.dtype).max, BATCH)  # An infinite bound would never fall.
    for j in range(np.uint64(len(centres))):
        square = splat(found, 0, BATCH)
        for t in range(np.uint64(len(columns))):
            gap = load(columns, np.int64(t) * BATCH, BATCH) - centres[j, t]
            square = fma(gap, gap, square)
        label = where_less(square, best, np.int32(j), label)
        second = minimum(maximum(square, best), second)
        best = minimum(square, best)
    store(found, 0, label)
    store(found, BATCH, best)
    store(found, 2 * BATCH, second)
    for place in range(BATCH, 3 * BATCH):
        found[place] = np.sqrt(found[place])


@inline
def _list_doubtful(
    top: int,
    labels: np.ndarray,
    upper: np.ndarray,
    lower: np.ndarray,
    reach: np.ndarray,
    room: np.ndarray,
    out: np.ndarray,
) -> np.uint64:
    """List the rows whose bounds overlap. Bit masks do it several times faster than a test for each row."""
    for i in range(np.uint64(len(labels))):
        room[i] = lower[i] - upper[i] - reach[np.uint64(labels[i] + 1)]
    for i in range(len(labels), _CHUNK):
        room[i] = 1
    count = np.uint64(0)
    for first in range(0, _CHUNK, 64):
        bits = bits_at_most(load(room, first, 64), 0)
        while bits:
            out[count] = top + first + lowest_bit(bits)
            bits &= bits - 1
            count += np.uint64(1)
    return count


@jit
def assign(
    rows: np.ndarray, weights: np.ndarray, centres: np.ndarray, drift: tuple, state: tuple, tally: np.ndarray
) -> int:
    """Bring ``state`` and ``tally`` (unless it is empty) up to date, and count the rows that moved."""
    labels, upper, lower = state[0], state[1], state[2].reshape(-1)
    own_drift, any_drift = drift[0], drift[1][0]
    columns, found = np.zeros((rows.shape[1], BATCH), centres.dtype), np.empty(3 * BATCH, centres.dtype)
    doubtful, moves = np.empty(_CHUNK, np.uint64), np.empty((_CHUNK, 3), np.int64)
    reach, room = np.empty(len(centres) + 1, centres.dtype), np.empty(_CHUNK, centres.dtype)
    for j in range(len(reach)):
        reach[j] = (own_drift[j - 1] + any_drift) * (1 + 2 * MARGIN) if j else np.inf
    moved = 0
    for top in range(0, len(rows), _CHUNK):
        part = slice(top, min(top + _CHUNK, len(rows)))
        count, n_moves = _list_doubtful(top, labels[part], upper[part], lower[part], reach, room, doubtful), 0
        for first in range(np.uint64(0), count, np.uint64(BATCH)):
            size = min(np.uint64(BATCH), count - first)
            for place in range(size):
                i = doubtful[first + place]
                for t in range(np.uint64(rows.shape[1])):
                    columns[t, place] = rows[i, t]
            _two_nearest(columns, centres, found)
            for place in range(size):
                i, label = doubtful[first + place], np.int32(found[place])
                upper[i] = found[np.uint64(BATCH) + place] - own_drift[np.uint64(label)]
                lower[i] = found[np.uint64(2 * BATCH) + place] * np.float32(1 - MARGIN) + any_drift
                if label != labels[i]:
                    moves[n_moves, 0], moves[n_moves, 1], moves[n_moves, 2] = i, labels[i], label
                    labels[i], n_moves = label, n_moves + 1
        if len(tally):
            move_rows(rows, weights, centres, moves[:n_moves], tally)
        moved += n_moves
    return moved
