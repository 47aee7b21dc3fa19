"""The kernel that assigns dense rows, and skips what the triangle inequality rules out.

A row has an upper bound on the distance to its own centre, and a lower bound for each group of the others:
one group (Hamerly, 2010), or up to one for each centre (Elkan, 2003). Bounds are stored net of the centres'
drift so far, so further drift does not rewrite them.
"""

import threading
from typing import NamedTuple

import numpy as np

from fewdims.kernels.buffers import aligned, ceil_div, round_up
from fewdims.kernels.simd import bits_at_most, inline, jit, load, lowest_bit, sqrt, store

from .distance_kernels import (
    BATCH,
    LABEL,
    LEAST,
    NORM,
    SECOND,
    STRIP,
    Centres,
    Ranking,
    gather_batch,
    lower_bound,
    nearest_exactly,
    score_batch,
    score_row,
    transpose_all,
    upper_bound,
)

# With no more centres than this, gathering a batch of long rows takes longer than it saves.
FEW_CENTRES = 16
_CHUNK = 512
# Bounds are this much looser than computed, which covers the rounding of their drift.
_LOOSER, _ZERO = np.float32(1 + 1e-4), np.float32(0)
# Further lines of a batch's results: the upper bound squared, that bound, and the lower bound.
_UPPER_SQUARED, _UPPER, _LOWER = range(NORM + 1, NORM + 4)

_kept = threading.local()


class RowBounds(NamedTuple):
    labels: np.ndarray
    upper: np.ndarray
    lower: np.ndarray  # rows × groups


class Drift(NamedTuple):
    centres: np.ndarray
    groups: np.ndarray  # with a strip of padding


class Scratch(NamedTuple):
    batch_rows: np.ndarray
    batch_columns: np.ndarray
    scores_by_centre: np.ndarray
    scores_by_row: np.ndarray
    results: np.ndarray
    all_centres: np.ndarray
    group_of: np.ndarray
    margins: np.ndarray
    queue: np.ndarray  # rows to score against every centre
    listed: np.ndarray  # rows to score against their candidates only
    starts: np.ndarray  # where each listed row's candidates start
    candidates: np.ndarray
    near_groups: np.ndarray


def scratch_for(centres: Centres, n_groups: int) -> Scratch:
    """This thread's buffers, which it keeps from one iteration to the next."""
    sizes = *centres.exact.shape, n_groups
    if getattr(_kept, "sizes", None) != sizes:
        _kept.scratch, _kept.sizes = _new_scratch(*sizes), sizes
    return _kept.scratch


def _new_scratch(n_clusters: int, n_columns: int, n_groups: int) -> Scratch:
    width = round_up(n_columns, STRIP)
    padded, all_centres = round_up(n_clusters, BATCH), np.arange(n_clusters, dtype=np.uint32)
    rows, scores = aligned((2, BATCH, width), np.float32), aligned((2, BATCH, padded), np.float32)
    queue, listed, starts, near_groups = np.zeros((4, max(_CHUNK + BATCH, n_clusters)), np.int64)
    return Scratch(
        batch_rows=rows[0],
        batch_columns=rows[1].reshape(width, BATCH),
        scores_by_centre=scores[0].reshape(padded, BATCH),
        scores_by_row=scores[1],
        results=np.empty((_LOWER + 1, BATCH), np.float32),
        all_centres=all_centres,
        group_of=all_centres // ceil_div(n_clusters, n_groups),
        margins=np.empty(_CHUNK, np.float32),
        queue=queue,
        listed=listed,
        starts=starts,
        candidates=np.empty(_CHUNK * n_clusters if n_groups > 1 else 0, np.uint32),
        near_groups=near_groups,
    )


@inline
def _filter_by_one_bound(
    top: int, stop: int, drift: Drift, bounds: RowBounds, scratch: Scratch, n_queued: np.int64
) -> np.int64:
    """Queue the rows whose bounds overlap. Bit masks do it several times faster than a test for each row."""
    labels, upper, lower = bounds.labels[top:stop], bounds.upper[top:stop], bounds.lower[top:stop]
    margins, fall, n_in_strips = scratch.margins, drift.groups[0] * _LOOSER, len(labels) // STRIP * STRIP
    for i in range(np.uint64(len(labels))):
        margins[i] = drift.centres[np.uint32(labels[i])]
    for at in range(0, n_in_strips, STRIP):
        radius = (load(upper, at, STRIP) + load(margins, at, STRIP) * _LOOSER) * _LOOSER
        store(margins, at, load(lower, at, STRIP) - fall - radius)
    for place in range(n_in_strips, len(labels)):
        margins[place] = lower[place, 0] - fall - (upper[place] + margins[place] * _LOOSER) * _LOOSER
    for place in range(len(labels), _CHUNK):
        margins[place] = 1
    for first in range(0, _CHUNK, 64):
        bits = bits_at_most(load(margins, first, 64), 0)
        while bits:
            scratch.queue[np.uint64(n_queued)] = top + first + lowest_bit(bits)
            bits, n_queued = bits & (bits - 1), n_queued + 1
    return n_queued


@inline
def _groups_within(lower: np.ndarray, i: int, first: int, drift: np.ndarray, radius: float) -> int:
    """A bit for each group of a strip that may hold a centre this near to row ``i``."""
    at, count, bits = i * lower.shape[1] + first, min(STRIP, lower.shape[1] - first), 0
    if at + STRIP <= lower.size:
        current = load(lower, at, STRIP) - load(drift, first, STRIP) * _LOOSER
        return bits_at_most(current, radius) & ((1 << count) - 1)
    for lane in range(count):
        bits |= int(not lower[i, first + lane] - drift[first + lane] * _LOOSER > radius) << lane
    return bits


@inline
def _filter_by_groups(
    top: int, stop: int, drift: Drift, bounds: RowBounds, scratch: Scratch, n_queued: np.int64
) -> tuple[int, np.int64]:
    """List the rows that may move, each with the centres of its own group and of the groups near enough.

    A row with many such candidates is queued instead. Give the lengths of the list and the queue.
    """
    n_clusters, n_groups, near_groups = len(scratch.group_of), bounds.lower.shape[1], scratch.near_groups
    size, n_listed, n_candidates = (n_clusters + n_groups - 1) // n_groups, 0, 0
    scratch.starts[0] = 0
    for i in range(top, stop):
        n_near, label = 0, np.uint64(bounds.labels[i])
        radius = (bounds.upper[i] + drift.centres[label] * _LOOSER) * _LOOSER
        for first in range(0, n_groups, STRIP):
            bits = _groups_within(bounds.lower, i, first, drift.groups, radius)
            while bits:
                near_groups[np.uint64(n_near)] = first + lowest_bit(bits)
                bits, n_near = bits & (bits - 1), n_near + 1
        if not n_near:
            continue
        if n_clusters > FEW_CENTRES and 3 * (n_near + 1) * size > n_clusters:
            scratch.queue[n_queued] = i
            n_queued += 1
            continue
        own_group = np.int64(scratch.group_of[label])
        for place in range(-1, n_near):  # The row's own group comes first, and only once.
            group = own_group if place < 0 else near_groups[np.uint64(place)]
            if place < 0 or group != own_group:
                for j in range(group * size, min((group + 1) * size, n_clusters)):
                    scratch.candidates[np.uint64(n_candidates)] = j
                    n_candidates += 1
        scratch.listed[n_listed], scratch.starts[n_listed + 1] = i, n_candidates
        n_listed += 1
    return n_listed, n_queued


@inline
def _renew_lower(
    lower: np.ndarray, squares: np.ndarray, candidates: np.ndarray, group_of: np.ndarray, drift: np.ndarray
) -> None:
    if len(lower) == len(candidates) == len(group_of):
        for each in range(np.uint64(len(lower))):
            lower[each] = np.sqrt(max(squares[each], _ZERO)) + drift[each]
        return
    for j in candidates:
        lower[group_of[j]] = np.inf
    for j in candidates:
        group = group_of[j]
        lower[group] = min(lower[group], np.sqrt(max(squares[j], _ZERO)) + drift[group])


@inline
def _assign_row(
    rows: np.ndarray,
    centres: Centres,
    drift: Drift,
    bounds: RowBounds,
    i: int,
    ranking: Ranking,
    candidates: np.ndarray,
    squares: np.ndarray,
    group_of: np.ndarray,
) -> None:
    """Label a row and renew its bounds, from lower bounds on its ``squares`` to whole groups of centres."""
    label = ranking.label
    upper = upper_bound(rows, ranking.least, ranking.norm + centres.norms[label])
    if not upper < ranking.second:
        label, upper = nearest_exactly(rows, i, centres, candidates, squares, upper)
    squares[label] = np.inf
    _renew_lower(bounds.lower[i], squares, candidates, group_of, drift.groups)
    bounds.labels[np.uint64(i)] = label
    bounds.upper[np.uint64(i)] = np.sqrt(upper) - drift.centres[np.uint64(label)]


@inline
def _assign_batch(
    rows: np.ndarray,
    centres: Centres,
    drift: Drift,
    bounds: RowBounds,
    scratch: Scratch,
    indices: np.ndarray,
    upcoming: np.ndarray,
) -> None:
    results, by_row, all_centres = scratch.results, scratch.scores_by_row, scratch.all_centres
    gather_batch(rows, indices, centres, scratch.batch_rows, scratch.batch_columns)
    score_batch(scratch.batch_columns, centres, scratch.scores_by_centre, results, rows, upcoming)
    for place in range(np.uint64(BATCH)):
        norms = results[NORM, place] + centres.norms[np.uint32(results[LABEL, place])]
        results[_UPPER_SQUARED, place] = upper_bound(rows, results[LEAST, place], norms)
    store(results, _UPPER * BATCH, sqrt(load(results, _UPPER_SQUARED * BATCH, BATCH)))
    store(results, _LOWER * BATCH, sqrt(load(results, SECOND * BATCH, BATCH)) + drift.groups[0])
    is_transposed = False
    for place in range(np.uint64(len(indices))):
        i, label = indices[place], np.int64(results[LABEL, place])
        if bounds.lower.shape[1] == 1 and results[_UPPER_SQUARED, place] < results[SECOND, place]:
            bounds.labels[np.uint64(i)] = label
            bounds.upper[np.uint64(i)] = results[_UPPER, place] - drift.centres[np.uint64(label)]
            bounds.lower[np.uint64(i), 0] = results[_LOWER, place]
            continue
        if not is_transposed:
            transpose_all(scratch.scores_by_centre, len(all_centres), BATCH, by_row)
            is_transposed = True
        ranking = Ranking(label, results[LEAST, place], results[SECOND, place], results[NORM, place])
        for j in range(np.uint64(len(all_centres))):
            by_row[place, j] = lower_bound(rows, by_row[place, j], ranking.norm)
        _assign_row(rows, centres, drift, bounds, i, ranking, all_centres, by_row[place], scratch.group_of)


@jit
def assign(rows: np.ndarray, centres: Centres, drift: Drift, bounds: RowBounds, scratch: Scratch) -> None:
    """Bring the labels and bounds up to date, in place."""
    queue, listed, starts, n_queued = scratch.queue, scratch.listed, scratch.starts, np.int64(0)
    squares = scratch.scores_by_row[0]
    for top in range(0, len(rows), _CHUNK):
        stop, n_listed = min(top + _CHUNK, len(rows)), 0
        if bounds.lower.shape[1] == 1:
            n_queued = _filter_by_one_bound(top, stop, drift, bounds, scratch, n_queued)
        else:
            n_listed, n_queued = _filter_by_groups(top, stop, drift, bounds, scratch, n_queued)
        for turn in range(n_listed):
            i, candidates = listed[turn], scratch.candidates[starts[turn] : starts[turn + 1]]
            upcoming = listed[min(turn + 2, n_listed - 1)]
            ranking = score_row(rows, i, centres, candidates, scratch.batch_rows, squares, upcoming)
            _assign_row(rows, centres, drift, bounds, i, ranking, candidates, squares, scratch.group_of)
        # A partial batch waits for the next chunk.
        n_ready = n_queued if stop == len(rows) else n_queued - n_queued % BATCH
        for first in range(0, n_ready, BATCH):
            last = min(first + BATCH, int(n_ready))
            following = queue[last : min(last + BATCH, int(n_queued))]
            _assign_batch(rows, centres, drift, bounds, scratch, queue[first:last], following)
        n_queued -= n_ready
        for place in range(n_queued):
            queue[place] = queue[n_ready + place]
