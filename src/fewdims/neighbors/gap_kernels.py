"""Distances straight from the differences, which never cancel. Each kernel is compiled for its metric."""

from functools import cache
from typing import Any

import numpy as np

from fewdims.kernels.simd import REGISTER_BYTES, fma, inline, jit, lanes, load, maximum, splat, store

SQUARES, MANHATTAN, CHEBYSHEV = range(3)
# A panel holds as many points side by side as fill two registers.
PANEL_BYTES = 2 * REGISTER_BYTES
_CACHED_CELLS = 2**14


@inline
def _with_gap(metric: int, running: Any, gap: Any) -> Any:
    """A vector of distances, with one more column counted."""
    if metric == SQUARES:
        return fma(gap, gap, running)
    size = maximum(gap, gap * np.float32(-1))
    return running + size if metric == MANHATTAN else maximum(size, running)


@inline
def from_member(metric: int, panels: np.ndarray, member: int, count: int, out: np.ndarray) -> None:
    """From one of the points in panels to the first ``count``. ``out`` needs room for whole panels."""
    lane, depth, width = lanes(panels), panels.shape[1], 2 * lanes(panels)
    point = panels[member // width, :, member % width]
    for first in range(0, count, width):
        low = high = splat(panels, 0)
        for t in range(np.uint64(depth)):
            at = first * depth + np.int64(t) * width
            low = _with_gap(metric, low, load(panels, at) - point[t])
            high = _with_gap(metric, high, load(panels, at + lane) - point[t])
        store(out, first, low)
        store(out, first + lane, high)


@jit
def member_of(panels: np.ndarray, number: int) -> np.ndarray:
    return panels[number // panels.shape[2], :, number % panels.shape[2]]


@inline
def _put(out: np.ndarray, i: int, first: int, stop: int, pair: tuple, spare: np.ndarray) -> None:
    lane = lanes(out)
    if first + 2 * lane <= stop:
        store(out, i * out.shape[1] + first, pair[0])
        store(out, i * out.shape[1] + first + lane, pair[1])
        return
    store(spare, 0, pair[0])
    store(spare, lane, pair[1])
    for j in range(np.uint64(stop - first)):
        out[i, np.uint64(first) + j] = spare[j]


@cache
def across(metric: int) -> Any:
    """Fills ``out[:, :stop]`` with the distances from ``rows`` to points in panels."""

    def to_panels(out: np.ndarray, rows: np.ndarray, panels: np.ndarray, stop: int) -> None:
        lane, last, depth = lanes(out), len(rows) - 1, rows.shape[1]
        spare, zero = np.empty(2 * lane, out.dtype), splat(out, 0)
        run = 2 * lane * (_CACHED_CELLS // (2 * lane * depth) + 1)
        for start in range(0, stop, run):
            for i in range(0, len(rows), 4):
                j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
                w, x, y, z = rows[i], rows[j], rows[k], rows[m]
                for first in range(start, min(start + run, stop), 2 * lane):
                    a = b = c = d = e = f = g = h = zero
                    for t in range(np.uint64(depth)):
                        at = first * depth + np.int64(t) * 2 * lane
                        low, high = load(panels, at), load(panels, at + lane)
                        a, b = _with_gap(metric, a, low - w[t]), _with_gap(metric, b, high - w[t])
                        c, d = _with_gap(metric, c, low - x[t]), _with_gap(metric, d, high - x[t])
                        e, f = _with_gap(metric, e, low - y[t]), _with_gap(metric, f, high - y[t])
                        g, h = _with_gap(metric, g, low - z[t]), _with_gap(metric, h, high - z[t])
                    _put(out, i, first, stop, (a, b), spare)
                    _put(out, j, first, stop, (c, d), spare)
                    _put(out, k, first, stop, (e, f), spare)
                    _put(out, m, first, stop, (g, h), spare)

    return jit(to_panels)


@jit
def along(out: np.ndarray, rows: np.ndarray, points: np.ndarray, start: int, stop: int) -> None:
    """Fills ``out[:, start:stop]`` with squared distances from a few long rows, reading each point once."""
    last = len(rows) - 1
    for place in range(start, stop):
        point = points[place]
        for i in range(0, len(rows), 4):
            j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            a = b = c = d = out.dtype.type(0)
            for t in range(np.uint64(len(point))):
                a += (rows[i, t] - point[t]) * (rows[i, t] - point[t])
                b += (rows[j, t] - point[t]) * (rows[j, t] - point[t])
                c += (rows[k, t] - point[t]) * (rows[k, t] - point[t])
                d += (rows[m, t] - point[t]) * (rows[m, t] - point[t])
            out[i, place], out[j, place], out[k, place], out[m, place] = a, b, c, d
