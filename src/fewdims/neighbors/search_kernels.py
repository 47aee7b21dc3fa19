"""The compiled exact search. Float32 tiles give lower bounds, and only what they leave in is measured."""

from typing import TypeAlias

import numpy as np

from fewdims.kernels.buffers import aligned, ceil_div, read_only, round_up
from fewdims.kernels.compiler import exact_inline
from fewdims.kernels.simd import (
    REGISTER_BYTES,
    bits_at_most,
    inline,
    jit,
    lanes,
    load,
    lowest,
    lowest_bit,
    minimum,
    splat,
    store,
    subroutine,
    tile,
    total,
    where_less,
)
from fewdims.typing import Block, IntArray

from .exact import Found, TagPair
from .targets import Packed, Tags, Targets

_TILE_ROWS, _TILE_VECTORS = 8 if REGISTER_BYTES == 64 else 4, 3
_PANEL = _TILE_VECTORS * REGISTER_BYTES // 4
_add_tile = tile(_TILE_ROWS, _TILE_VECTORS)

# A chunk of panels stays in cache while a group of rows is compared with it.
_CHUNK_CELLS, _MOST_PANELS, _GROUP_ROWS = 2**15, 16, 256
_EPS = float(np.finfo(np.float32).eps)
_FAR, _UNDERFLOW = 1e36, 1e-30
_BISECTIONS = 20
_GOLDEN = 0.6180339887
_NO_GROUPS, _NO_SIZES = read_only(np.empty(0, np.int32)), read_only(np.empty(0))


# Rows or targets: the points; which rows to search from, or what to call each target; and the groups and
# inverse sizes of their tags, which are empty without tags.
_Side: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
# The fields of `Packed`, the origin and the scale.
_Layout: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]


class CompiledSearch:
    """For dense targets and NumPy rows."""

    def nearest(self, block: Block, targets: Targets, k: int, tags: TagPair | None) -> Found:
        n_rows = block.shape[0]
        found = np.zeros((n_rows, k), np.intp), np.full((n_rows, k), np.inf)
        self.improve(block, np.arange(n_rows), targets, np.arange(len(targets)), found, tags)
        return found

    def improve(
        self,
        block: Block,
        rows: IntArray,
        targets: Targets,
        labels: IntArray,
        found: Found,
        tags: TagPair | None = None,
    ) -> None:
        targets = targets.as_precise_as(block.dtype)
        origin = targets.origin.astype(np.float64)
        packed = targets.packed = targets.packed or _packed(targets, origin)
        own = _side(block, targets.points.dtype, rows, tags[0] if tags else None)
        other = _side(targets.points, targets.points.dtype, labels, tags[1] if tags else None)
        shifted = np.zeros((min(_GROUP_ROWS, round_up(len(rows), _TILE_ROWS)), len(origin)), np.float32)
        scores = aligned((_TILE_ROWS, len(packed.norms) // len(packed.chunk_order)), np.float32)
        layout = packed.panels, packed.norms, packed.chunk_order, origin, targets.scale
        _search(own, other, layout, shifted, scores, *found)


def _side(points: Block, dtype: np.dtype, numbers: IntArray, tags: Tags | None) -> _Side:
    if tags is None:
        return _input(points, dtype), _input(numbers, np.intp), _NO_GROUPS, _NO_SIZES
    group, inverse_sizes = _input(tags.group, np.int32), _input(tags.inverse_sizes(), np.float64)
    return _input(points, dtype), _input(numbers, np.intp), group, inverse_sizes


def _input(array: np.ndarray, dtype: np.dtype | type) -> np.ndarray:
    contiguous = np.ascontiguousarray(array, dtype)
    return read_only(contiguous if contiguous.flags.aligned else contiguous.copy())


def _packed(targets: Targets, origin: np.ndarray) -> Packed:
    n_panels, n_columns = ceil_div(len(targets), _PANEL), len(origin)
    n_chunks = ceil_div(n_panels, min(max(_CHUNK_CELLS // (n_columns * _PANEL), 1), _MOST_PANELS))
    n_panels = round_up(n_panels, n_chunks)
    panels = aligned((n_panels, n_columns, _PANEL), np.float32)
    norms = aligned((n_panels * _PANEL,), np.float32)
    _pack(_input(targets.points, targets.points.dtype), origin, targets.scale, panels, norms)
    # In their own order, sorted targets would improve on the best so far in chunk after chunk.
    return Packed(panels, norms, np.argsort(np.arange(n_chunks) * _GOLDEN % 1))


@inline
def _shift(point: np.ndarray, origin: np.ndarray, scale: float, out: np.ndarray) -> float:
    """Shift and scale a point into ``out``, and give its squared norm less all that rounding can add."""
    norm = 0.0
    for t in range(np.uint64(len(origin))):
        value = (point[t] - origin[t]) * scale
        out[t] = value
        norm += value * value
    return norm * (1 - (len(origin) + 8) * _EPS) - _UNDERFLOW


@jit
def _pack(
    points: np.ndarray, origin: np.ndarray, scale: float, panels: np.ndarray, norms: np.ndarray
) -> None:
    row = np.empty(len(origin), np.float32)
    for j in range(len(points)):
        norms[j] = _shift(points[j], origin, scale, row)
        for t in range(len(origin)):
            panels[j // _PANEL, t, j % _PANEL] = np.float32(-2) * row[t]
    for j in range(len(points), len(norms)):
        norms[j] = np.inf


def _sum_of_squares(first: np.ndarray, second: np.ndarray) -> float:
    square = 0.0
    for t in range(np.uint64(len(first))):
        step = np.float64(first[t]) - np.float64(second[t])
        square += step * step
    return square


# With tags, rounding breaks the ties of a dendrogram, so it must be that of the portable search.
_squared_distance, _in_order = inline(_sum_of_squares), exact_inline(_sum_of_squares)


@inline
def _insert(indices: np.ndarray, squares: np.ndarray, index: int, square: float) -> None:
    """Into a sorted list, if it belongs there."""
    place, one = np.uint64(len(indices) - 1), np.uint64(1)
    if (square, index) < (squares[place], indices[place]):
        while place and square <= squares[place - one]:
            if square == squares[place - one] and index > indices[place - one]:
                break
            indices[place], squares[place] = indices[place - one], squares[place - one]
            place -= one
        indices[place], squares[place] = index, square


@inline
def _least(scores: np.ndarray) -> float:
    a = b = c = splat(scores, np.inf)
    for j in range(0, len(scores), _PANEL):
        a, b = minimum(load(scores, j), a), minimum(load(scores, j + lanes(scores)), b)
        c = minimum(load(scores, j + 2 * lanes(scores)), c)
    return lowest(minimum(a, minimum(b, c)))


@inline
def _count_under(scores: np.ndarray, limit: float) -> float:
    counts = zero = splat(scores, 0)
    limits = splat(scores, limit)
    for j in range(0, len(scores), lanes(scores)):
        counts = counts + where_less(load(scores, j), limits, 1, zero)
    return total(counts)


@subroutine
def _kth_least_bound(scores: np.ndarray, offset: float, high: float, k: int) -> float:
    """By bisection, a value up to ``high`` that ``k`` of ``scores + offset``, and few more, lie under."""
    if _count_under(scores, high - offset) <= k + k // 2 + 1:
        return high
    low = _UNDERFLOW + offset * _EPS
    for _ in range(_BISECTIONS):
        middle = np.sqrt(low * high)
        count = _count_under(scores, middle - offset)
        if count < k:
            low = middle
            continue
        high = middle
        if count <= k + k // 4:
            break
    return high


@subroutine
def _apply_tags(
    scores: np.ndarray, offset: float, own: _Side, i: int, group: np.ndarray, terms: np.ndarray
) -> None:
    own_group, own_term = own[2][i], own[3][i]
    for j in range(0, len(scores), lanes(scores)):
        store(scores, j, (load(scores, j) + offset) / (load(terms, j) + own_term))
    for j in range(np.uint64(min(len(scores), len(group)))):
        scores[j] = np.float32(np.inf) if group[j] == own_group else scores[j]


@jit
def _search(
    own: _Side,
    other: _Side,
    layout: _Layout,
    shifted: np.ndarray,
    scores: np.ndarray,
    indices: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Merge the targets into sorted lists of neighbours. `exact._candidates` derives the bounds."""
    block, rows, _, own_terms = own
    points, labels, groups, terms = other
    panels, norms, chunk_order, origin, scale = layout
    depth, chunk_size, k, tagged = len(origin), scores.shape[1], indices.shape[1], len(terms) > 0
    error, to_scores = min((depth + 8) * _EPS, 0.2), scale * scale * (1 + 16 * _EPS)
    offsets, most_term = np.empty(len(shifted)), terms.max() if tagged else 0.0
    padded_terms = np.ones(len(norms) if tagged else 0, np.float32)
    for j in range(len(terms)):
        padded_terms[j] = terms[j]
    for top in range(0, len(rows), len(shifted)):
        height = min(len(shifted), len(rows) - top)
        for r in range(height):
            offsets[r] = _shift(block[rows[top + r]], origin, scale, shifted[r])
            if not offsets[r] < _FAR:  # Too far out for float32: every target is measured.
                offsets[r] = -_FAR
                for t in range(depth):
                    shifted[r, t] = 0
        for chunk in chunk_order:
            first = chunk * chunk_size
            for strip in range(0, height, _TILE_ROWS):
                for j in range(0, chunk_size, lanes(scores)):
                    for r in range(_TILE_ROWS):
                        store(scores, r * chunk_size + j, load(norms, first + j))
                for j in range(0, chunk_size, _PANEL):
                    left, right = (strip * depth, depth, 1), ((first + j) * depth, _PANEL)
                    _add_tile(scores, (j, chunk_size), shifted, left, panels, right, depth)
                for r in range(min(_TILE_ROWS, height - strip)):
                    i, row, offset = rows[top + strip + r], scores[r], offsets[strip + r]
                    is_far, slack = offset == -_FAR, 8 * error * abs(offset) + 8 * _UNDERFLOW
                    bound = min(squares[i, k - 1] * to_scores + _UNDERFLOW, _FAR)
                    least = _least(row)
                    if least > bound * (own_terms[i] + most_term if tagged else 1.0) - offset:
                        continue
                    if tagged:
                        _apply_tags(row, offset, own, i, groups[first:], padded_terms[first:])
                        offset, slack, least = 0.0, slack / own_terms[i], _least(row)
                    if not is_far:
                        kth = least + offset if k == 1 else _kth_least_bound(row, offset, bound, k)
                        bound = min(bound, (kth + slack) / (1 - 4 * error))
                    for j in range(0, chunk_size, lanes(scores)):
                        bits = bits_at_most(load(row, j), bound - offset)
                        while bits:
                            target = first + j + lowest_bit(bits)
                            bits &= bits - 1
                            if tagged:
                                square = _in_order(block[i], points[target]) / (own_terms[i] + terms[target])
                            else:
                                square = _squared_distance(block[i], points[target])
                            _insert(indices[i], squares[i], labels[target], square)
