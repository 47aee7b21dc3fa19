"""Assignment for long rows: a lower bound for each centre (Elkan, 2003), or for each group of centres.

Float32 products give the bounds. Where they cannot tell which centre is nearest, differences decide.
"""

from typing import Any

import numpy as np

from fewdims.neighbors.kernels import squared_gap
from fewdims.simd import aligned, bits_at_most, fma, inline, jit, load, lowest_bit, prefetch, splat, total

from .row_kernels import MARGIN, move_rows

# The centres; then (centres − origin) · unit in float32, and their squared lengths; the origin; the unit.
Centres = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Any]

# Rough rows and centres are padded with zeros to a multiple of this.
STRIP = 16
_CHUNK = 128
# More cells of centres than this leave the cache between rows.
_CACHED_CELLS = 2**14
_EPS = float(np.finfo(np.float32).eps)
_LOOSER = np.float32(1 + MARGIN)
_UNDERFLOW, _FAR = np.float32(1e-30), np.float32(1e36)


@inline
def _within_reach(lower: np.ndarray, i: int, first: int, drift: np.ndarray, reach: float) -> int:
    """A bit for each group of a strip that may hold a centre this near to row ``i``."""
    at, count, bits = i * lower.shape[1] + first, min(STRIP, lower.shape[1] - first), 0
    if at + STRIP <= lower.size:
        bounds = load(lower, at, STRIP) - load(drift, first, STRIP) * _LOOSER
        return bits_at_most(bounds, reach) & ((1 << count) - 1)
    for lane in range(count):
        bits |= int(lower[i, first + lane] - drift[first + lane] * _LOOSER <= reach) << lane
    return bits


@inline
def _list_doubtful(
    top: int, stop: int, drift: tuple, state: tuple, group_of: np.ndarray, lists: tuple
) -> int:
    """List the rows that may have to move, each with the centres to measure, and count those rows.

    The centres are whole groups, the row's own among them. A row that needs most of them gets none listed.
    """
    (labels, upper, lower), (own_drift, group_drift) = state, drift
    doubtful, starts, members, groups = lists
    k, n_groups, count, listed = len(group_of), lower.shape[1], 0, 0
    size = -(-k // n_groups)
    for i in range(np.uint64(top), np.uint64(stop)):
        found, own = k, np.uint64(max(labels[i], 0))
        if labels[i] >= 0:
            found, reach = 0, (upper[i] + own_drift[own] * _LOOSER) * _LOOSER
            for first in range(0, n_groups, STRIP):
                bits = _within_reach(lower, np.int64(i), first, group_drift, reach)
                while bits:
                    groups[np.uint64(found)] = first + lowest_bit(bits)
                    bits &= bits - 1
                    found += 1
        if found:
            doubtful[count], count = i, count + 1
            home = np.int64(group_of[own])  # Listed first, and only once.
            for place in range(-1, found if 2 * (found + 1) * size <= k else -1):
                first = size * (home if place < 0 else groups[np.uint64(place)])
                for j in range(first, min(first + size, k) if place < 0 or first != size * home else 0):
                    members[np.uint64(listed)] = j
                    listed += 1
            starts[count] = listed
    return count


@inline
def _multiply(
    buffer: np.ndarray, places: tuple, rough: np.ndarray, members: np.ndarray, dots: np.ndarray, coming: tuple
) -> None:
    """The products of some rows of ``buffer`` with these centres. The ``coming`` row is fetched meanwhile."""
    width, last = buffer.shape[1], len(members) - 1
    rows, ahead = coming[0], coming[1] * coming[0].shape[1]
    pace = -(-STRIP // (last // 4 + 1)) if places[1] - places[0] == 1 else 0
    for at in range(0, last + 1, 4):
        j0, j1 = np.int64(members[at]), np.int64(members[min(at + 1, last)])
        j2, j3 = np.int64(members[min(at + 2, last)]), np.int64(members[min(at + 3, last)])
        for place in range(places[0], places[1]):
            a = b = c = d = splat(buffer, 0, STRIP)
            for t in range(0, width, STRIP):
                prefetch(rows, ahead)
                ahead += pace
                row = load(buffer, place * width + t, STRIP)
                a = fma(row, load(rough, j0 * width + t, STRIP), a)
                b = fma(row, load(rough, j1 * width + t, STRIP), b)
                c = fma(row, load(rough, j2 * width + t, STRIP), c)
                d = fma(row, load(rough, j3 * width + t, STRIP), d)
            for j, dot in ((j0, total(a)), (j1, total(b)), (j2, total(c)), (j3, total(d))):
                dots[np.uint64(place), np.uint64(j)] = dot


@inline
def _nearest(
    rows: np.ndarray, i: int, length: float, centres: Centres, members: np.ndarray, squares: np.ndarray
) -> tuple[int, Any]:
    """Turn a row's products into lower bounds on ``squares``. Give the nearest centre, and an upper bound."""
    exact, _, lengths, _, unit = centres
    error = np.float32((rows.shape[1] + 16) * _EPS)
    label, least, second = members[0], _FAR, _FAR
    for j in members:
        square = (length + lengths[j]) * (np.float32(1) - error) - np.float32(2) * squares[j] - _UNDERFLOW
        squares[j] = square = square if square < _FAR else np.float32(0)
        label = j if square < least else label
        second, least = min(second, max(square, least)), min(square, least)
    most = least + np.float32(2) * (error * (length + lengths[label]) + _UNDERFLOW)
    if most < second and length + lengths[label] < _FAR / 4:
        return label, most
    best, most = np.inf, most if length + lengths[label] < _FAR / 4 else np.float32(np.inf)
    for j in members:
        if squares[j] <= most:
            measured = squared_gap(rows, i, exact, np.int64(j))
            squares[j] = min(measured * unit * unit, _FAR)
            if measured < best or (measured == best and j < label):
                label, best = j, measured
    return label, np.float32(best * unit * unit) + _UNDERFLOW


@inline
def _renew(
    lower: np.ndarray, squares: np.ndarray, members: np.ndarray, group_of: np.ndarray, drift: np.ndarray
) -> None:
    if len(lower) == len(members) == len(group_of):
        for each in range(np.uint64(len(lower))):
            lower[each] = np.sqrt(max(squares[each], np.float32(0))) + drift[each]
        return
    for j in members:
        lower[group_of[j]] = np.inf
    for j in members:
        group = group_of[j]
        lower[group] = min(lower[group], np.sqrt(max(squares[j], np.float32(0))) + drift[group])


@inline
def _shift(rows: np.ndarray, i: int, origin: np.ndarray, unit: Any, out: np.ndarray) -> np.float32:
    length = np.float32(0)
    for t in range(np.uint64(len(origin))):
        out[t] = value = np.float32((rows[i, t] - origin[t]) * unit)
        length += value * value
    return length


@inline
def _settle(
    rows: np.ndarray, count: int, centres: Centres, drift: tuple, state: tuple, lists: tuple, work: tuple
) -> int:
    """Find the nearest centre of each listed row, and renew its bounds. List the moves, and count them."""
    (labels, upper, lower), (doubtful, starts, members, _) = state, lists
    buffer, squares, lengths, queue, everyone, group_of, moves = work
    rough, waiting, n_moves = centres[1], 0, 0
    for turn in range(count + 1):
        first, chosen = 0, everyone
        if turn < count:
            first, waiting = waiting, waiting + 1
            queue[first] = doubtful[turn]
            lengths[first] = _shift(rows, doubtful[turn], centres[3], centres[4], buffer[first])
            if starts[turn] < starts[turn + 1]:
                chosen = members[starts[turn] : starts[turn + 1]]
            elif rough.size > _CACHED_CELLS:
                continue  # It waits for the last turn, when rows share each reading of a centre.
        if first < waiting:
            _multiply(
                buffer, (first, waiting), rough, chosen, squares, (rows, doubtful[min(turn + 2, count)])
            )
        for place in range(first, waiting):
            i = queue[place]
            label, most = _nearest(rows, i, lengths[place], centres, chosen, squares[place])
            squares[place, label], upper[i] = np.inf, np.sqrt(most) - drift[0][label]
            _renew(lower[i], squares[place], chosen, group_of, drift[1])
            if label != labels[i]:
                moves[n_moves, 0], moves[n_moves, 1], moves[n_moves, 2] = i, labels[i], label
                labels[i], n_moves = label, n_moves + 1
        waiting = first
    return n_moves


@jit
def assign(
    rows: np.ndarray,
    weights: np.ndarray,
    centres: Centres,
    drift: tuple,
    state: tuple,
    tally: np.ndarray,
    scratch: tuple,
) -> int:
    """Bring ``state`` and ``tally`` up to date, and count the rows that moved."""
    (lists, work), moved = scratch, 0
    for top in range(0, len(rows), _CHUNK):
        count = _list_doubtful(top, min(top + _CHUNK, len(rows)), drift, state, work[-2], lists)
        n_moves = _settle(rows, count, centres, drift, state, lists, work)
        move_rows(rows, weights, centres[0], work[-1][:n_moves], tally)
        moved += n_moves
    return moved


def scratch(centres: Centres, n_groups: int) -> tuple:
    """The buffers of ``_list_doubtful`` and of ``_settle``."""
    k, width = centres[1].shape
    doubtful, starts, queue = np.zeros((3, _CHUNK + 1), np.int64)
    lists = doubtful, starts, np.empty(_CHUNK * k, np.uint32), np.empty(k + 1, np.int64)
    floats = (
        aligned((_CHUNK, width), np.float32),
        np.empty((_CHUNK, k), np.float32),
        np.empty(_CHUNK, np.float32),
    )
    everyone = np.arange(k, dtype=np.uint32)
    return lists, (*floats, queue, everyone, everyone // -(-k // n_groups), np.empty((_CHUNK, 3), np.int64))
