"""The forces on the points of a map. Each point sums its own, so threads cannot change the result.

Points are float32 rows. With s the squared distance between two of them, their similarity is 1/(1 + a·sᵇ):
UMAP fits a and b, and t-SNE has a = b = 1. A force is a sum of coefficients times the steps yᵢ − yⱼ.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy.sparse import random_array

from fewdims.kernels.switch import Job, reproducible
from fewdims.matrix import pool
from fewdims.neighbors import spans
from fewdims.typing import FloatArray, IntArray

from .edges import BLOCK_POINTS, JaggedGraph, jagged
from .guards import LEAST_SQUARE, MOST_FORCE, SOFTENING

# The portable backend's time for one pair of points.
_PAIR_SECONDS = 1e-8
_TASK_PAIRS = 2**17


class Forces(Protocol):
    """Methods that take ``blocks`` fill the rows of ``out`` for those blocks of points, and no others."""

    def attract(
        self, graph: JaggedGraph, points: FloatArray, a: float, b: float, blocks: slice, out: FloatArray
    ) -> None:
        """The coefficient is w·sᵇ⁻¹/(1 + a·sᵇ), over a point's edges."""

    def repel_sample(
        self, columns: FloatArray, shifts: IntArray, a: float, b: float, blocks: slice, out: FloatArray
    ) -> None:
        """The coefficient is 2b/(s·(1 + a·sᵇ)), over points i + shift for the block's row of ``shifts``.

        ``columns`` is the `wrapped_columns` of the points.
        """

    def repel_all(self, columns: FloatArray, blocks: slice, out: FloatArray) -> None:
        """The coefficient is 1/(1 + s)², over all points. A further column gets the sum of 1/(1 + s)."""

    def spread(self, positions: FloatArray, grid: FloatArray) -> None:
        """Add a cubic B-spline for each point to a 2-D grid. Positions count nodes, from 1 to side − 3."""

    def slopes(self, positions: FloatArray, grid: FloatArray, out: FloatArray) -> None:
        """The gradient, at each position, of the cubic spline whose coefficients are the grid."""


def choose_forces(n_pairs: int) -> Forces:
    """The backend for so many pairs in all. Rounding reshapes a map, so the first run takes the same one."""
    with reproducible(n_pairs * _PAIR_SECONDS):
        return FORCES.choose("float32", n_pairs * _PAIR_SECONDS)


def wrapped_columns(points: FloatArray) -> FloatArray:
    """The coordinates as rows, with the start repeated at the end, so that a block can begin anywhere."""
    start = points.take(np.arange(BLOCK_POINTS), axis=0, mode="wrap")
    return np.ascontiguousarray(np.concatenate([points, start]).T)


def block_tasks(graph: JaggedGraph, n_pairs: int) -> list[slice]:
    """Runs of blocks for the pool, enough to even out its threads, if there are so many pairs to do."""
    n_tasks = min(n_pairs // _TASK_PAIRS + 1, 4 * pool.cpus())
    return list(spans(graph.n_blocks, 1, graph.n_blocks // n_tasks + 1))


class PortableForces:
    def attract(
        self, graph: JaggedGraph, points: FloatArray, a: float, b: float, blocks: slice, out: FloatArray
    ) -> None:
        rows = rows_of(blocks, len(points))
        edges = slice(*graph.diagonal_starts[graph.block_starts[[blocks.start, blocks.stop]]])
        heads = graph.heads[edges]
        steps = points.T.take(heads, axis=1) - points.T.take(graph.tails[edges], axis=1)
        squares = np.square(steps).sum(axis=0) + LEAST_SQUARE
        powers = squares**b
        steps *= graph.weights[edges] * powers / (squares * (1 + a * powers))
        for axis, along_axis in enumerate(steps):
            out[rows, axis] = np.bincount(heads - rows.start, along_axis, rows.stop - rows.start)

    def repel_sample(
        self, columns: FloatArray, shifts: IntArray, a: float, b: float, blocks: slice, out: FloatArray
    ) -> None:
        for block in range(blocks.start, blocks.stop):
            rows = rows_of(slice(block, block + 1), len(out))
            others = (shifts[block, :, None] + np.arange(rows.start, rows.stop)) % len(out)
            steps = columns[:, None, rows] - columns.take(others, axis=1)
            squares = np.square(steps).sum(axis=0) + LEAST_SQUARE
            steps *= 2 * b / ((squares + SOFTENING) * (1 + a * squares**b))
            out[rows] = steps.clip(-MOST_FORCE, MOST_FORCE).sum(axis=1).T

    def repel_all(self, columns: FloatArray, blocks: slice, out: FloatArray) -> None:
        for block in range(blocks.start, blocks.stop):
            rows = rows_of(slice(block, block + 1), len(out))
            steps = columns[:, rows, None] - columns[:, None, : len(out)]
            similarities = 1 / (1 + np.square(steps).sum(axis=0))
            out[rows, :-1] = np.vecdot(steps, np.square(similarities)).T
            out[rows, -1] = similarities.sum(axis=1)

    def spread(self, positions: FloatArray, grid: FloatArray) -> None:
        nodes, (x, y), _ = _splines(positions, grid.shape[1])
        grid += np.bincount(nodes.ravel(), (x[:, None] * y).ravel(), grid.size).reshape(grid.shape)

    def slopes(self, positions: FloatArray, grid: FloatArray, out: FloatArray) -> None:
        nodes, (x, y), (x_slopes, y_slopes) = _splines(positions, grid.shape[1])
        values = grid.take(nodes)
        out[:, 0] = np.einsum("abn,an,bn->n", values, x_slopes, y)
        out[:, 1] = np.einsum("abn,an,bn->n", values, x, y_slopes)


def rows_of(blocks: slice, n_points: int) -> slice:
    return slice(blocks.start * BLOCK_POINTS, min(blocks.stop * BLOCK_POINTS, n_points))


def _splines(positions: FloatArray, width: int) -> tuple[IntArray, FloatArray, FloatArray]:
    """The 4 × 4 nodes round each position, and for each axis the four splines' values and slopes there."""
    t, below = np.modf(positions.T)
    x, y = below.astype(np.intp)[:, None] + np.arange(-1, 3)[:, None]
    u = 1 - t
    values = np.stack([u**3, 4 - 3 * t * t * (1 + u), 4 - 3 * u * u * (1 + t), t**3], axis=1) / 6
    slopes = np.stack([-u * u, t * (3 * t - 4), u * (4 - 3 * u), t * t], axis=1) / 2
    return x[:, None] * width + y, values, slopes


def _compiled() -> Forces:
    from .force_kernels import CompiledForces

    return CompiledForces()


def _example(forces: Forces, variant: str) -> Sequence[np.ndarray]:
    rng, n_points = np.random.default_rng(0), BLOCK_POINTS + 37
    graph = jagged(random_array((n_points, n_points), density=0.03, format="csr", rng=rng))
    points, blocks = rng.uniform(1, 9, (n_points, 2)).astype(np.float32), slice(0, graph.n_blocks)
    results = [np.zeros((n_points, width), np.float32) for width in (2, 2, 2, 3, 2)]
    forces.attract(graph, points, 1.0, 1.0, blocks, results[0])
    forces.attract(graph, points, 1.6, 0.9, blocks, results[1])
    shifts = rng.integers(n_points, size=(graph.n_blocks, 5))
    forces.repel_sample(wrapped_columns(points), shifts, 1.6, 0.9, blocks, results[2])
    forces.repel_all(wrapped_columns(points), blocks, results[3])
    grid = np.zeros((12, 13), np.float32)
    forces.spread(points, grid)
    forces.slopes(points, grid, results[4])
    return [*results, grid]


FORCES: Job[Forces] = Job("map_forces", PortableForces(), _compiled, _example, ("float32",))
