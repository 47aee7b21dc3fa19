"""A round on dense rows, which skips what bounds rule out.

A row has an upper bound on the distance to its own centre, and a lower one for each group of the others:
one group (Hamerly, 2010), or up to one for each centre (Elkan, 2003). They are stored net of how far the
centres had drifted so far, so drifting does not rewrite them.
"""

from typing import Any

import numpy as np

from fewdims.kernels.simd import aligned, bits_at_most, inline, jit, load, lowest_bit, round_up, sqrt, store

from .measure_kernels import (
    BATCH,
    STRIP,
    as_bound,
    at_most,
    decide,
    stand_up,
    to_all,
    to_some,
    transpose_all,
)
from .row_kernels import book

State = tuple[np.ndarray, np.ndarray, np.ndarray]  # labels (−1 at first), upper bounds and lower bounds
Drift = tuple[np.ndarray, np.ndarray]  # of each centre, and of each group with a strip of padding

_CHUNK = 512
# With no more centres than this, laying out a batch of long rows takes longer than it saves.
FEW_CENTRES = 16
# Bounds are this much looser than computed, which covers the rounding of their drift.
_LOOSER, _ZERO = np.float32(1 + 1e-4), np.float32(0)


@inline
def _list_by_one_bound(
    top: int, stop: int, drift: Drift, state: State, room: np.ndarray, queue: np.ndarray, count: int
) -> int:
    """Queue the rows whose bounds overlap. Bit masks do it several times faster than a test for each row."""
    labels, upper, lower = state[0][top:stop], state[1][top:stop], state[2][top:stop]
    own_drift, fall = drift[0], drift[1][0] * _LOOSER
    for i in range(np.uint64(len(labels))):
        room[i] = own_drift[np.uint32(max(labels[i], 0))]
    for at in range(0, len(labels) - len(labels) % STRIP, STRIP):
        reach = (load(upper, at, STRIP) + load(room, at, STRIP) * _LOOSER) * _LOOSER
        store(room, at, load(lower, at, STRIP) - fall - reach)
    for place in range(len(labels) - len(labels) % STRIP, len(labels)):
        room[place] = lower[place, 0] - fall - (upper[place] + room[place] * _LOOSER) * _LOOSER
    for place in range(stop - top, _CHUNK):
        room[place] = 1
    for first in range(0, _CHUNK, 64):
        bits = bits_at_most(load(room, first, 64), 0)
        while bits:
            queue[np.uint64(count)] = top + first + lowest_bit(bits)
            bits, count = bits & (bits - 1), count + 1
    return count


@inline
def _within_reach(lower: np.ndarray, i: int, first: int, drift: np.ndarray, reach: float) -> int:
    """A bit for each group of a strip that may hold a centre this near to row ``i``."""
    at, count, bits = i * lower.shape[1] + first, min(STRIP, lower.shape[1] - first), 0
    if at + STRIP <= lower.size:
        bounds = load(lower, at, STRIP) - load(drift, first, STRIP) * _LOOSER
        return bits_at_most(bounds, reach) & ((1 << count) - 1)
    for lane in range(count):
        bits |= int(not lower[i, first + lane] - drift[first + lane] * _LOOSER > reach) << lane
    return bits


@inline
def _list_by_groups(
    top: int,
    stop: int,
    drift: Drift,
    state: State,
    lists: tuple,
    group_of: Any,
    queue: np.ndarray,
    queued: int,
) -> tuple[int, int]:
    """List the rows that may have to move, each with its own group of centres and those within its reach.

    A row that needs many is queued instead, to be measured against all. Give the lengths of list and queue.
    """
    (labels, upper, lower), (doubtful, starts, groups, members) = state, lists
    k, n_groups, count, listed = len(group_of), lower.shape[1], 0, 0
    size, starts[0] = -(-k // n_groups), 0
    for i in range(top, stop):
        found, own = 0, np.uint64(max(labels[i], 0))
        reach = (upper[i] + drift[0][own] * _LOOSER) * _LOOSER
        for first in range(0, n_groups, STRIP):
            bits = _within_reach(lower, i, first, drift[1], reach)
            while bits:
                groups[np.uint64(found)] = first + lowest_bit(bits)
                bits, found = bits & (bits - 1), found + 1
        if found and k > FEW_CENTRES and 3 * (found + 1) * size > k:
            queue[queued], queued = i, queued + 1
        elif found:
            home = np.int64(group_of[own])  # Listed first, and only once.
            for place in range(-1, found):
                first = size * (home if place < 0 else groups[np.uint64(place)])
                for j in range(first, min(first + size, k) if place < 0 or first != size * home else 0):
                    members[np.uint64(listed)], listed = j, listed + 1
            doubtful[count], starts[count + 1], count = i, listed, count + 1
    return count, queued


@inline
def _renew(
    lower: np.ndarray, squares: np.ndarray, members: np.ndarray, group_of: np.ndarray, drift: np.ndarray
) -> None:
    if len(lower) == len(members) == len(group_of):
        for each in range(np.uint64(len(lower))):
            lower[each] = np.sqrt(max(squares[each], _ZERO)) + drift[each]
        return
    for j in members:
        lower[group_of[j]] = np.inf
    for j in members:
        group = group_of[j]
        lower[group] = min(lower[group], np.sqrt(max(squares[j], _ZERO)) + drift[group])


@inline
def _settle(job: tuple, i: int, label: int, reach: np.float32) -> int:
    """Give a row its label and its upper bound, and say whether it moved."""
    rows, weights, centres, drift, (labels, upper, _), tally = job
    row, new = np.uint64(i), np.uint64(label)
    before, labels[row], upper[row] = labels[row], label, reach - drift[0][new]
    if label == before:
        return 0
    for side in range(before < 0, 2 if len(tally) else 0):
        book(rows, row, weights, centres[0], new if side else np.uint64(before), 2.0 * side - 1, tally)
    return 1


@inline
def _settle_among(job: tuple, i: int, found: tuple, members: np.ndarray, squares: Any, group_of: Any) -> int:
    """The same from the bounds on a row's ``squares`` to whole groups of centres, whose bounds it renews."""
    (rows, _, centres, drift, state, _), (label, least, second, length) = job, found
    most = at_most(rows, least, length + centres[2][label])
    if not most < second:
        label, most = decide(rows, i, centres, members, squares, most)
    squares[label] = np.inf
    _renew(state[2][i], squares, members, group_of, drift[1])
    return _settle(job, i, label, np.sqrt(most))


@inline
def _settle_batch(job: tuple, numbers: np.ndarray, coming: np.ndarray, work: tuple) -> int:
    rows, _, centres, drift, (_, _, lower), _ = job
    buffer, columns, by_centre, by_row, found, everyone, group_of = work
    stand_up(rows, numbers, centres, buffer, columns)
    to_all(columns, centres, by_centre, found, rows, coming)
    moved, turned = 0, False
    for place in range(np.uint64(BATCH)):
        lengths = found[3, place] + centres[2][np.uint32(found[0, place])]
        found[4, place] = at_most(rows, found[1, place], lengths)
    store(found, 5 * BATCH, sqrt(load(found, 4 * BATCH, BATCH)))
    store(found, 6 * BATCH, sqrt(load(found, 2 * BATCH, BATCH)) + drift[1][0])
    for place in range(np.uint64(len(numbers))):
        i, label, least, second = numbers[place], np.int64(found[0, place]), found[1, place], found[2, place]
        if lower.shape[1] == 1 and found[4, place] < second:
            lower[np.uint64(i), 0] = found[6, place]
            moved += _settle(job, i, label, found[5, place])
            continue
        if not turned:
            transpose_all(by_centre, len(everyone), BATCH, by_row)
            turned = True
        for j in range(np.uint64(len(everyone))):
            by_row[place, j] = as_bound(rows, by_row[place, j], found[3, place])
        best = label, least, second, found[3, place]
        moved += _settle_among(job, i, best, everyone, by_row[place], group_of)
    return moved


@jit
def assign(job: tuple, work: tuple, queue: np.ndarray, room: np.ndarray, lists: tuple | None) -> int:
    """Bring the state and the tally (unless it is empty) up to date, and count the rows that moved.

    ``job`` is the rows, their weights, `Centres`, `Drift`, `State` and the tally. The rest is `scratch`.
    """
    (rows, _, centres, drift, state, _), moved, queued = job, 0, np.int64(0)
    for top in range(0, len(rows), _CHUNK):
        stop = min(top + _CHUNK, len(rows))
        if lists is None:
            queued = _list_by_one_bound(top, stop, drift, state, room, queue, queued)
        else:
            count, queued = _list_by_groups(top, stop, drift, state, lists, work[-1], queue, queued)
            doubtful, starts, _, members = lists
            for turn in range(count):
                i, chosen, squares = doubtful[turn], members[starts[turn] : starts[turn + 1]], work[3][0]
                coming = doubtful[min(turn + 2, count - 1)]
                found = to_some(rows, i, centres, chosen, work[0], squares, coming)
                moved += _settle_among(job, i, found, chosen, squares, work[-1])
        ready = queued if stop == len(rows) else queued - queued % BATCH
        for first in range(0, ready, BATCH):
            last = min(first + BATCH, ready)
            moved += _settle_batch(job, queue[first:last], queue[last : min(last + BATCH, queued)], work)
        queued -= ready
        for place in range(queued):
            queue[place] = queue[ready + place]
    return moved


def scratch(k: int, n_groups: int, width: int) -> tuple:
    """With one group there are no lists, and the code for them is not compiled."""
    padded, everyone = round_up(k, BATCH), np.arange(k, dtype=np.uint32)
    rows, scores = aligned((2, BATCH, width), np.float32), aligned((2, BATCH, padded), np.float32)
    buffers = rows[0], rows[1].reshape(width, BATCH), scores[0].reshape(padded, BATCH), scores[1]
    work = *buffers, np.empty((7, BATCH), np.float32), everyone, everyone // -(-k // n_groups)
    queue, doubtful, starts, groups = np.zeros((4, max(_CHUNK + BATCH, k)), np.int64)
    lists = None if n_groups == 1 else (doubtful, starts, groups, np.empty(_CHUNK * k, np.uint32))
    return work, queue, np.empty(_CHUNK, np.float32), lists
