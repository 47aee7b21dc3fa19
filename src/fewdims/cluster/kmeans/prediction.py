"""New rows against fitted centres."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewdims import neighbors
from fewdims.cluster.directions import nonzero_rows
from fewdims.matrix import Matrix, blocks, require_finite
from fewdims.matrix.checks import collect_finite
from fewdims.matrix.devices import cast, to_device
from fewdims.typing import Block, FloatArray, IntArray

from .lloyd import nearest_centres, nearest_labels
from .points import Space, weigh_directions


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
        return collect_finite(
            self.space.rows(matrix).map(_distances, targets, self.space, dtype), matrix, self.names
        )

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
