"""Manhattan and Chebyshev distances, compiled."""

import numpy as np

from fewdims.kernels.buffers import ceil_div, read_only
from fewdims.kernels.simd import REGISTER_BYTES, inline, jit, load, maximum, splat, store

# A panel holds as many points side by side as fill two registers.
_PANEL = REGISTER_BYTES // 4
_ROWS_AT_ONCE = 4


class CompiledDistances:
    def __init__(self, points: np.ndarray, metric: str) -> None:
        n_points, n_columns = points.shape
        padded = np.zeros((ceil_div(n_points, _PANEL) * _PANEL, n_columns))
        padded[:n_points] = points
        self.panels = np.ascontiguousarray(padded.reshape(-1, _PANEL, n_columns).mT)
        self.is_sum = metric == "manhattan"

    def __call__(self, rows: np.ndarray, stop: int) -> np.ndarray:
        out = np.empty((len(rows), ceil_div(stop, _PANEL) * _PANEL))
        _fill(read_only(np.ascontiguousarray(rows)), self.panels, self.is_sum, out)
        return out[:, :stop]


@inline
def _counted(is_sum: bool, running: np.ndarray, differences: np.ndarray) -> np.ndarray:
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
