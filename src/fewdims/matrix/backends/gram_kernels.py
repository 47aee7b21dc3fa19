"""Compiled Gram matrices of a dense block: in floats, or in 16-bit integers, exact or rounded."""

import numpy as np

from fewdims.kernels.buffers import ceil_div
from fewdims.kernels.simd import REGISTER_BYTES, inline, jit, lanes, load, store, subroutine, tile

from .row_kernels import TILE_ROWS, TILE_VECTORS, Buffer, Prefetch, Strided, shift_rows

# Without a fused multiply-add, each integer product needs a register of its own.
PAIR_ROWS = 8 if REGISTER_BYTES == 64 else 3
# Two panels this deep stay in the first-level cache, and float32 sums stay short.
DEPTH = 128
# That many pairs of such values keep a sum of products under 2³¹.
LARGEST_INTEGER = 2047
# The largest norm of a column's chunk that keeps its sums under 2³¹ after rounding, and the largest value.
_LARGEST_NORM, _LARGEST_VALUE = 46_300, 32_760
# After this many rows with no zeros to skip, the rest are not worth a look.
_FULL_RUN = 12

_ceil_div = inline(ceil_div)
_wide_tile = tile(TILE_ROWS, TILE_VECTORS)
_double_tile = tile(TILE_ROWS, 2)
_pair_tile = tile(PAIR_ROWS, TILE_VECTORS)


@inline
def _pack(rows: np.ndarray, row: int, panels: np.ndarray, depth: int) -> None:
    """Deal one row out to ``panels[:, depth]``."""
    n_panels, n_depths, width = panels.shape
    for panel in range(n_panels):
        for vector in range(TILE_VECTORS):
            at = vector * lanes(panels)
            values = load(rows, row * n_panels * width + panel * width + at)
            store(panels, (panel * n_depths + depth) * width + at, values)


@subroutine
def _add_gram(panels: np.ndarray, depth: int, n_columns: int, gram: np.ndarray, prefetch: Prefetch) -> None:
    """Add the tiles on and above the diagonal. ``gram[q, i]`` is row ``i`` of column panel ``q``."""
    n_panels, n_depths, lane = panels.shape[0], panels.shape[1], lanes(panels)
    width, (cells, fetched, pace) = TILE_VECTORS * lane, prefetch
    for right in range(n_panels):
        for row in range(0, min(n_columns, (right + 1) * width), TILE_ROWS):
            # Two registers will do past the diagonal's first, and in a last panel that is part empty.
            skipped = lane if row >= right * width + lane else 0
            c = ((right * gram.shape[1] + row) * width + skipped, width)
            a = (row // width * n_depths * width + row % width, 1, width)
            b = (right * n_depths * width + skipped, width)
            if skipped or n_columns < right * width + 2 * lane:
                _double_tile(gram, c, panels, a, panels, b, depth, (cells, fetched, pace))
            else:
                _wide_tile(gram, c, panels, a, panels, b, depth, (cells, fetched, pace))
            fetched += depth * pace


@jit
def _add_integer_gram(
    panels: np.ndarray, depth: int, units: np.ndarray, gram: np.ndarray, nonzero: np.ndarray
) -> None:
    """Add the upper tiles for pairs of int16, which count each column in its own unit.

    A tile skips rows of zeros, common in counts and images.
    """
    n_panels, n_depths = panels.shape[0], panels.shape[1]
    width = TILE_VECTORS * lanes(panels)
    counts = np.empty(len(nonzero), np.int64)
    for strip in range(len(nonzero)):
        panel, i = divmod(strip * PAIR_ROWS, width)
        count = 0
        for t in range(depth):
            anything = 0
            for j in range(PAIR_ROWS):
                anything |= panels[np.uint64(panel), np.uint64(t), np.uint64(i + j)]
            nonzero[strip, np.uint64(count)] = t
            count += anything != 0
            if count == t + 1 == _FULL_RUN:
                count = depth
                break
        counts[strip] = count
    for right in range(n_panels):
        b = (right * n_depths * width, width)
        for strip in range(min(len(nonzero), (right + 1) * width // PAIR_ROWS)):
            left, i = divmod(strip * PAIR_ROWS, width)
            c = ((right * gram.shape[1] + strip * PAIR_ROWS) * width, width)
            a = (left * n_depths * width + i, 1, width)
            factors = (units, strip * PAIR_ROWS, right * width)
            if counts[strip] == depth:
                _pair_tile(gram, c, panels, a, panels, b, depth, None, factors)
            elif counts[strip]:
                listed = (nonzero, strip * n_depths, counts[strip])
                _pair_tile(gram, c, panels, a, panels, b, listed, None, factors)


@jit
def unpack_gram(gram: np.ndarray, out: np.ndarray) -> None:
    size, width = len(out), gram.shape[2]
    for panel in range(len(gram)):
        for i in range(min(size, (panel + 1) * width)):
            for j in range(max(i, panel * width), min(size, (panel + 1) * width)):
                out[i, j] = out[j, i] = gram[panel, i, j - panel * width]


@jit
def float_gram(
    block: Strided,
    origin: np.ndarray,
    roots: np.ndarray,
    buffer: Buffer,
    rows: np.ndarray,
    panels: np.ndarray,
    gram: np.ndarray,
) -> None:
    """The Gram matrix of ``roots · [block − origin, 1]``. The last column gives the sums for free.

    ``rows`` is the buffer's cells as a matrix.
    """
    n_rows, n_columns, n_depths = block[1], len(origin), panels.shape[1]
    origins = origin.reshape(1, -1)
    # The next rows are fetched meanwhile, unless there are so many tiles that reading hardly counts.
    n_tiles = (len(panels) + 1) * _ceil_div(n_columns, TILE_ROWS) // 2
    pace = _ceil_div(n_columns, n_tiles) if block[2] == n_columns and n_tiles < 2 * n_columns else 0
    for chunk in range(0, n_rows, n_depths):
        depth = min(n_depths, n_rows - chunk)
        for start in range(0, depth, len(rows)):
            count = min(len(rows), depth - start)
            shift_rows(block, (chunk + start, count, 0, n_columns), origins, buffer)
            for i in range(count):
                rows[i, n_columns] = 1
                if len(roots):
                    for j in range(n_columns + 1):
                        rows[i, j] *= roots[chunk + start + i]
                _pack(rows, i, panels, start + i)
        _add_gram(panels, depth, n_columns, gram, (block[0], (chunk + depth) * block[2], pace))


@jit
def integer_gram(
    block: Strided,
    origin: np.ndarray,
    rule: np.ndarray,
    buffer: Buffer,
    rows: np.ndarray,
    panels: np.ndarray,
    gram: np.ndarray,
) -> bool:
    """The exact Gram matrix of ``[block · factor − origin, 1]``, or False if that is not small integers.

    ``rule`` holds the factor, the relative slack that its rounding needs, and the largest value allowed it.
    """
    n_rows, n_columns, n_depths = block[1], len(origin), panels.shape[1]
    factor, slack, largest = rule[0], rule[1], rule[2]
    nothing = np.zeros((1, n_columns), rows.dtype)
    pairs, units = np.zeros(rows.shape[1], np.int32), np.ones(rows.shape[1])
    nonzero = np.empty((_ceil_div(n_columns, PAIR_ROWS), n_depths), np.uint16)
    for chunk in range(0, n_rows, 2 * n_depths):
        depth = min(2 * n_depths, n_rows - chunk)
        for start in range(0, depth, len(rows)):
            count = min(len(rows), depth - start)
            shift_rows(block, (chunk + start, count, 0, n_columns), nothing, buffer)
            for i in range(0, count, 2):
                paired = np.int32(i + 1 < count)
                second, mask, faults = i + paired, np.int32(-paired << 16), np.int32(0)
                for j in range(np.uint64(n_columns)):
                    x, y = rows[i, j] * factor, rows[second, j] * factor
                    rounded_x, rounded_y = np.rint(x), np.rint(y)
                    low, high = rounded_x - origin[j], rounded_y - origin[j]
                    good = (abs(x - rounded_x) <= slack * abs(x)) & (abs(y - rounded_y) <= slack * abs(y))
                    good &= (abs(low) <= largest) & (abs(high) <= largest)
                    faults = np.int32(faults | np.int32(not good))
                    pairs[j] = (np.int32(low) & 0xFFFF) | (np.int32(high) << 16 & mask)
                if faults:
                    return False
                pairs[n_columns] = 1 | paired << 16
                _pack(pairs, 0, panels, (start + i) // 2)
        _add_integer_gram(panels, (depth + 1) // 2, units, gram, nonzero)
    return True


@subroutine
def _add_statistics(rows: np.ndarray, count: int, n_columns: int, out: np.ndarray) -> None:
    """Update the rows of ``out``: each column's sum of squares, its sum, and its largest square."""
    for i in range(0, count, 2):
        paired = i + 1 < count
        for j in range(np.uint64(n_columns)):
            x, y = np.float64(rows[i, j]), np.float64(rows[i + paired, j]) * paired
            larger = x * x if x * x > y * y else y * y
            out[0, j] += x * x + y * y
            out[1, j] += x + y
            out[2, j] = larger if larger > out[2, j] else out[2, j]


@jit
def rounded_gram(
    block: Strided,
    origin: np.ndarray,
    dither: tuple[np.ndarray, np.ndarray],
    out: np.ndarray,
    buffer: Buffer,
    rows: np.ndarray,
    panels: np.ndarray,
    gram: np.ndarray,
) -> None:
    """The Gram matrix of ``block − origin``, rounded at random to the finest step that each chunk allows.

    ``dither`` holds numbers from 0 to 1, and the place in them at which each row starts. The rows of ``out``
    get each column's exact squares, its exact sum, its sum after rounding, and its largest step.
    """
    n_rows, n_columns, n_depths = block[1], len(origin), panels.shape[1]
    origins, (uniform, starts) = origin.reshape(1, -1), dither
    pairs, steps = np.zeros(rows.shape[1], np.int32), np.zeros(rows.shape[1])
    levels, rounded_sums = np.empty_like(origin), np.empty(n_columns, np.int32)
    statistics = np.empty((3, n_columns))
    nonzero = np.empty((_ceil_div(n_columns, PAIR_ROWS), n_depths), np.uint16)
    smallest_step = np.finfo(origin.dtype).tiny
    for chunk in range(0, n_rows, 2 * n_depths):
        depth = min(2 * n_depths, n_rows - chunk)
        statistics[:] = 0
        for start in range(0, depth, len(rows)):
            count = min(len(rows), depth - start)
            shift_rows(block, (chunk + start, count, 0, n_columns), origins, buffer)
            _add_statistics(rows, count, n_columns, statistics)
        for j in range(n_columns):
            steps[j] = np.sqrt(max(statistics[0, j] / _LARGEST_NORM**2, statistics[2, j] / _LARGEST_VALUE**2))
            levels[j] = 1 / steps[j] if steps[j] > smallest_step else 0
        rounded_sums[:] = 0
        for start in range(0, depth, len(rows)):
            count = min(len(rows), depth - start)
            shift_rows(block, (chunk + start, count, 0, n_columns), origins, buffer)
            for i in range(0, count, 2):
                paired = np.int32(i + 1 < count)
                second, row = i + paired, chunk + start + i
                at_x, at_y = np.uint64(starts[row]), np.uint64(starts[row + paired])
                for j in range(np.uint64(n_columns)):
                    low = np.int32(np.floor(rows[i, j] * levels[j] + uniform[at_x + j]))
                    high = np.int32(np.floor(rows[second, j] * levels[j] + uniform[at_y + j])) * paired
                    rounded_sums[j] += low + high
                    pairs[j] = (low & 0xFFFF) | high << 16
                _pack(pairs, 0, panels, (start + i) // 2)
        _add_integer_gram(panels, (depth + 1) // 2, steps, gram, nonzero)
        for j in range(n_columns):
            out[0, j] += statistics[0, j]
            out[1, j] += statistics[1, j]
            out[2, j] += rounded_sums[j] * steps[j]
            out[3, j] = max(out[3, j], steps[j])
