"""New rows against fitted centres."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewdims import neighbors
from fewdims.cluster.directions import nonzero_rows
from fewdims.matrix import Matrix, blocks, host_rows, n_stored, pool, require_finite, require_memory
from fewdims.matrix.checks import collect_finite
from fewdims.matrix.devices import cast, to_device
from fewdims.typing import Block, FloatArray, IntArray

from .lloyd import nearest_centres, nearest_labels
from .points import Space, weigh_directions

_CACHED_CELLS = 2**18


@dataclass(frozen=True)
class FittedCentres:
    """Centres in the user's units. Rows that are not finite are refused, with these column ``names``."""

    centres: FloatArray
    space: Space
    names: Sequence[object] | None

    def labels(self, matrix: Matrix) -> IntArray:
        labels, checksum = nearest_labels(self.space.rows(matrix), self._in_space(matrix))
        self._check(matrix, checksum)
        return labels

    def nearest(self, matrix: Matrix) -> tuple[IntArray, FloatArray]:
        labels, squares, inertia = nearest_centres(self.space.rows(matrix), self._in_space(matrix))
        self._check(matrix, inertia)
        has_direction = matrix.sweep(weigh_directions)[0] if self.space.cosine else 1.0
        return labels, self.space.distances(squares, has_direction)

    def inertia(self, matrix: Matrix, weights: np.ndarray | None) -> float:
        if self.space.cosine:
            weights = matrix.sweep(weigh_directions, state=weights)[0]
        inertia = nearest_centres(self.space.rows(matrix), self._in_space(matrix), weights)[2]
        self._check(matrix, inertia)
        return float(self.space.inertia(inertia))

    def distances(self, matrix: Matrix) -> FloatArray:
        targets, dtype = neighbors.Targets(self._in_space(matrix)), blocks.float_dtype(matrix.dtype)
        rows = self.space.rows(matrix)
        in_memory = host_rows(rows)
        if in_memory is None:
            return collect_finite(rows.map(_distances, targets, self.space, dtype), matrix, self.names)
        # The result may be far wider than the rows, so it is written in place, in parts that stay in cache.
        n_rows, n_clusters = rows.shape[0], len(targets)
        job = f"A result of {n_rows:,} × {n_clusters:,}"
        require_memory(n_rows * n_clusters * dtype.itemsize, job, "Ask for fewer rows.")
        out = np.empty((n_rows, n_clusters), dtype)

        def fill(part: slice) -> float:
            block = blocks.slice_rows(in_memory, part.start, part.stop)
            np.sqrt(neighbors.squared_distances(block, targets), out=out[part])
            return float(out[part, 0].max())

        width = n_clusters + n_stored(rows) // n_rows
        with np.errstate(invalid="ignore"):
            self._check(matrix, sum(pool.each(fill, neighbors.spans(n_rows, width, _CACHED_CELLS))))
        return out

    def _in_space(self, matrix: Matrix) -> np.ndarray:
        """At least as precise as these rows, which are measured in the centres' dtype."""
        dtype = np.promote_types(self.space.dtype, blocks.float_dtype(matrix.dtype))
        return self.space.centres(self.centres).astype(dtype, copy=False)

    def _check(self, matrix: Matrix, checksum: float) -> None:
        if not math.isfinite(checksum):
            require_finite(matrix, self.names)


def _distances(block: Block, targets: neighbors.Targets, space: Space, dtype: np.dtype) -> Block:
    squares = neighbors.squared_distances(block, targets)
    has_direction = to_device(squares, nonzero_rows(block).astype(dtype)[:, None]) if space.cosine else 1.0
    return cast(space.distances(squares, has_direction), dtype)
