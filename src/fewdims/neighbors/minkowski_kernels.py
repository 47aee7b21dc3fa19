"""Manhattan and Chebyshev distances, compiled."""

from typing import NamedTuple

import numpy as np

from fewdims.kernels.buffers import read_only, round_up, spans
from fewdims.kernels.simd import REGISTER_BYTES, Lanes, inline, jit, load, maximum, splat, store
from fewdims.matrix import progress

from .spanning import Edges

# A panel holds as many points side by side as fill two registers.
_PANEL = REGISTER_BYTES // 4
_ROWS_AT_ONCE = 4
_LARGEST = 2**63 - 1
# Between runs of so many steps, an interrupt is noticed.
_STEPS_AT_ONCE = 256


class _Frontier(NamedTuple):
    """The points outside the tree come first, each with its distance to the nearest point inside."""

    indices: np.ndarray
    best: np.ndarray
    inside: np.ndarray


class CompiledPoints:
    def __init__(self, points: np.ndarray, metric: str) -> None:
        self.points, self.panels, self.is_sum = points, _as_panels(points), metric == "manhattan"

    def distances(self, rows: np.ndarray, stop: int) -> np.ndarray:
        out = np.empty((len(rows), round_up(stop, _PANEL)))
        _fill(read_only(np.ascontiguousarray(rows)), self.panels, self.is_sum, out)
        return out[:, :stop]

    def spanning_tree(self) -> Edges:
        # The points are reversed, since the tree grows from the last.
        n_points, panels = len(self.points), _as_panels(self.points[::-1])
        indices, inside = np.arange(n_points, dtype=np.int64)[::-1].copy(), np.zeros(n_points, np.int64)
        frontier = _Frontier(indices, np.full(len(panels) * _PANEL, np.inf), inside)
        for run in spans(n_points - 1, 1, _STEPS_AT_ONCE):
            _grow(panels, self.is_sum, frontier, n_points - 1 - run.start, n_points - 1 - run.stop)
            progress.report("merges", run.stop, n_points - 1)
        added = np.arange(n_points - 1)[::-1]
        return Edges(np.column_stack([inside, indices])[added], frontier.best[added])


def _as_panels(points: np.ndarray) -> np.ndarray:
    padded = np.zeros((round_up(len(points), _PANEL), points.shape[1]))
    padded[: len(points)] = points
    return padded.reshape(-1, _PANEL, points.shape[1]).mT.copy()


@inline
def _counted(is_sum: bool, running: Lanes, differences: Lanes) -> Lanes:
    sizes = maximum(differences, 0.0 - differences)
    return running + sizes if is_sum else maximum(sizes, running)


@jit
def _fill(rows: np.ndarray, panels: np.ndarray, is_sum: bool, out: np.ndarray) -> None:
    last, depth, width = len(rows) - 1, rows.shape[1], out.shape[1]
    for first in range(0, width, _PANEL):
        for i in range(0, len(rows), _ROWS_AT_ONCE):
            j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            w, x, y, z = rows[i], rows[j], rows[k], rows[m]
            a = b = c = d = splat(out, 0, _PANEL)
            for t in range(np.uint64(depth)):
                points = load(panels, first * depth + np.int64(t) * _PANEL, _PANEL)
                a, b = _counted(is_sum, a, points - w[t]), _counted(is_sum, b, points - x[t])
                c, d = _counted(is_sum, c, points - y[t]), _counted(is_sum, d, points - z[t])
            for row, distances in ((i, a), (j, b), (k, c), (m, d)):
                store(out, row * width + first, distances)


@jit
def _grow(panels: np.ndarray, is_sum: bool, frontier: _Frontier, start: int, stop: int) -> None:
    """Prim's steps, from ``start`` points outside the tree to ``stop``. The newest lies just after them."""
    indices, best, inside = frontier
    depth, fresh = panels.shape[1], np.empty(len(best))
    bits = best.view(np.int64)  # They order as the distances do, and their minimum is vectorised.
    for n_outside in range(start, stop, -1):
        newest, newest_index = panels[n_outside // _PANEL, :, n_outside % _PANEL], indices[n_outside]
        for first in range(0, n_outside, _PANEL):
            running = splat(fresh, 0, _PANEL)
            for t in range(np.uint64(depth)):
                points = load(panels, first * depth + np.int64(t) * _PANEL, _PANEL)
                running = _counted(is_sum, running, points - newest[t])
            store(fresh, first, running)
        for j in range(np.uint64(n_outside)):
            inside[j] = newest_index if fresh[j] < best[j] else inside[j]
            best[j] = fresh[j] if fresh[j] < best[j] else best[j]
        least = key = _LARGEST
        for j in range(np.uint64(n_outside)):
            least = min(least, bits[j])
        for j in range(np.uint64(n_outside)):  # The lowest index among the nearest, with its place.
            key = min(key, (indices[j] << 32) + np.int64(j) if bits[j] == least else _LARGEST)
        at, last = key & 0xFFFFFFFF, n_outside - 1
        indices[at], indices[last] = indices[last], indices[at]
        best[at], best[last] = best[last], best[at]
        inside[at], inside[last] = inside[last], inside[at]
        a, b = panels[at // _PANEL, :, at % _PANEL], panels[last // _PANEL, :, last % _PANEL]
        for t in range(depth):
            a[t], b[t] = b[t], a[t]
