"""The tiled search. Float32 products give lower bounds, and only targets that they leave in are measured."""

import numpy as np

from fewdims.kernels.simd import REGISTER_BYTES, fma, inline, jit, lanes, load, minimum, splat, store, tile
from fewdims.kernels.simd.masks import bits_at_most

ROWS = 8 if REGISTER_BYTES == 64 else 4
VECTORS = 3

_tile = tile(ROWS, VECTORS)
_EPS = float(np.finfo(np.float32).eps)
_FAR = 1e36
_UNDERFLOW = 1e-30
_SPARE_PICKS = 3


@inline
def squared_gap(first: np.ndarray, i: int, second: np.ndarray, j: int) -> float:
    square = 0.0
    for t in range(np.uint64(first.shape[1])):
        gap = np.float64(first[i, t]) - np.float64(second[j, t])
        square += gap * gap
    return square


@inline
def _shift(points: np.ndarray, i: int, origin: np.ndarray, unit: float, out: np.ndarray, at: int) -> float:
    """Put a point in a row of ``out``, and give its squared length less all that rounding can add."""
    square = 0.0
    for t in range(np.uint64(len(origin))):
        value = (points[i, t] - origin[t]) * unit
        out[at, t] = value
        square += value * value
    return square * (1 - (len(origin) + 8) * _EPS) - _UNDERFLOW


@jit
def pack(points: np.ndarray, origin: np.ndarray, unit: float, panels: np.ndarray, norms: np.ndarray) -> None:
    width, row = panels.shape[2], np.empty((1, len(origin)), np.float32)
    for j in range(len(norms)):
        norms[j] = _shift(points, j, origin, unit, row, 0) if j < len(points) else np.inf
        for t in range(len(origin) if j < len(points) else 0):
            panels[j // width, t, j % width] = np.float32(-2) * row[0, t]


@inline
def _best_contender(
    scores: np.ndarray, r: int, shares: np.ndarray, first: int, bar: float, room: float
) -> int:
    """The place in row ``r`` where ``score − bar · share`` is lowest, or −1 if none is under ``room``."""
    lane, count = lanes(scores), scores.shape[1]
    at, slope = r * count, np.float32(-bar)
    a = b = c = splat(scores, np.inf)
    for j in range(0, count, VECTORS * lane):
        a = minimum(fma(slope, load(shares, first + j), load(scores, at + j)), a)
        b = minimum(fma(slope, load(shares, first + j + lane), load(scores, at + j + lane)), b)
        c = minimum(fma(slope, load(shares, first + j + 2 * lane), load(scores, at + j + 2 * lane)), c)
    lowest = minimum(minimum(a, b), c)
    if not bits_at_most(lowest, room):
        return -1
    store(scores, ROWS * count, lowest)
    best = 0
    for j in range(1, lane):
        best = j if scores[ROWS, j] < scores[ROWS, best] else best
    least = np.float32(np.inf)
    for j in range(best, count, lane):
        margin = scores[r, j] + slope * shares[first + j]
        best, least = (j, margin) if margin < least else (best, least)
    return best


@inline
def _next_contender(
    scores: np.ndarray, r: int, shares: np.ndarray, first: int, bar: float, room: float, start: int
) -> int:
    """The same test, for the first place from ``start`` on that passes it."""
    for j in range(start, scores.shape[1]):
        if scores[r, np.uint64(j)] - bar * shares[np.uint64(first + j)] < room:
            return j
    return -1


@inline
def _insert(numbers: np.ndarray, squares: np.ndarray, number: int, square: float) -> None:
    place, one = np.uint64(len(numbers) - 1), np.uint64(1)
    if (square, number) < (squares[place], numbers[place]):
        while place and square <= squares[place - one]:
            if square == squares[place - one] and number > numbers[place - one]:
                break
            numbers[place], squares[place], place = numbers[place - one], squares[place - one], place - one
        numbers[place], squares[place] = number, square


@jit
def search(
    own: tuple, others: tuple, packed: tuple, work: tuple, numbers: np.ndarray, squares: np.ndarray
) -> None:
    """Fill the sorted lists ``numbers`` and ``squares``, which start at 0 and infinity."""
    rows, own_group, own_share = own
    points, group, share, rough_share = others
    panels, norms, order, origin, unit = packed
    buffer, scores = work
    depth, width, count = panels.shape[1], panels.shape[2], scores.shape[1]
    lengths = np.empty(len(buffer))
    for top in range(0, len(rows), len(buffer)):
        height = min(len(buffer), len(rows) - top)
        for i in range(height):
            lengths[i] = _shift(rows, top + i, origin, unit, buffer, i)
            if not lengths[i] < _FAR:  # Too far out for float32: measure every target.
                lengths[i] = -_FAR
                for t in range(depth):
                    buffer[i, t] = 0
        for chunk in order:
            first = chunk * count
            for strip in range(0, height, ROWS):
                for j in range(0, count, lanes(scores)):
                    for r in range(ROWS):
                        store(scores, r * count + j, load(norms, first + j))
                for j in range(0, count, width):
                    a, b = (strip * depth, depth, 1), ((first + j) * depth, width)
                    _tile(scores, (j, count), buffer, a, panels, b, depth)
                for r in range(min(ROWS, height - strip)):
                    i, j, picks = top + strip + r, -1, numbers.shape[1] + _SPARE_PICKS
                    while True:
                        bar = min(squares[i, -1] * unit * unit * (1 + 16 * _EPS), _FAR)
                        room = bar * own_share[i] - lengths[strip + r]
                        # Best first tightens the bar soonest. Where the bounds tell little, go in order.
                        if (picks := picks - 1) >= 0:
                            j = _best_contender(scores, r, rough_share, first, bar, room)
                        else:
                            start = j if picks < -1 else 0
                            j = _next_contender(scores, r, rough_share, first, bar, room, start)
                        if j < 0:
                            break
                        scores[r, j] = np.inf
                        if group[first + j] != own_group[i]:
                            square = squared_gap(rows, i, points, first + j)
                            square /= own_share[i] + share[first + j]
                            _insert(numbers[i], squares[i], first + j, square)
                            continue
                        for t in range(np.uint64(count)):
                            same = group[np.uint64(first) + t] == own_group[i]
                            scores[r, t] = np.float32(np.inf) if same else scores[r, t]
