"""The gradient descents of UMAP and t-SNE. All points move at once, from the last iteration's positions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
from scipy.sparse import csr_array

from fewdims.matrix import pool, progress
from fewdims.neighbors import spans
from fewdims.typing import FloatArray

from .edges import JaggedGraph, jagged
from .forces import block_tasks, choose_forces, rows_of, wrapped_columns
from .mesh import Mesh

# Adam's decay rates, as in the batch mode of uwot.
_MEAN_DECAY, _SQUARE_DECAY, _ADAM_EPSILON = 0.5, 0.9, 1e-7
_MOST_NEGATIVE_SAMPLES = 64

EXAGGERATED_ITERATIONS = 250
_MOMENTUM, _GAIN_STEP, _GAIN_DECAY, _LEAST_GAIN, _LONGEST_STEP = 0.8, 0.2, 0.8, 0.01, 5.0
_LEAST_RADIUS, _JITTER = 1e-2, 1e-5
# Up to so many points, all pairs take less time than the mesh.
_FEW_POINTS = 1_000


@dataclass(frozen=True)
class UmapSettings:
    a: float
    b: float
    n_epochs: int
    learning_rate: float
    repulsion_strength: float
    negative_sample_rate: int
    seed: int


def optimize_umap(graph: csr_array, start: FloatArray, settings: UmapSettings) -> FloatArray:
    """Descend on the loss that umap-learn's sampling minimises in expectation, by Adam.

    Every edge pulls in every epoch, in proportion to its weight. Only the repulsion is sampled.
    """
    edges, rng = jagged(graph), np.random.default_rng(settings.seed)
    points = np.ascontiguousarray(start[edges.order], np.float32)
    a, b, n_points = settings.a, settings.b, len(points)
    # umap-learn draws this many negative samples for a point in an epoch.
    draws = settings.negative_sample_rate * graph.sum(axis=1)[edges.order]
    n_samples = int(np.clip(round(draws.mean()), 1, _MOST_NEGATIVE_SAMPLES))
    repulsion_weights = np.empty_like(points)
    repulsion_weights[:] = settings.repulsion_strength * draws[:, None] / n_samples
    n_pairs = graph.nnz + n_samples * n_points
    forces = choose_forces(settings.n_epochs * n_pairs)
    attraction, repulsion, mean, mean_square = np.zeros((4, *points.shape), np.float32)
    moved, tasks = np.empty_like(points), block_tasks(edges, n_pairs)

    def move(columns: FloatArray, shifts: np.ndarray, rate: float, blocks: slice) -> None:
        forces.attract(edges, points, a, b, blocks, attraction)
        forces.repel_sample(columns, shifts, a, b, blocks, repulsion)
        rows = rows_of(blocks, n_points)
        # An edge is listed at both of its ends, and each listing moves both.
        force = repulsion_weights[rows] * repulsion[rows] - 4 * a * b * attraction[rows]
        mean[rows] += (1 - _MEAN_DECAY) * (force - mean[rows])
        mean_square[rows] += (1 - _SQUARE_DECAY) * (force * force - mean_square[rows])
        moved[rows] = points[rows] + rate * mean[rows] / (np.sqrt(mean_square[rows]) + _ADAM_EPSILON)

    with pool.serial_blas():
        for epoch in range(1, settings.n_epochs + 1):
            shifts = rng.integers(n_points, size=(edges.n_blocks, n_samples))
            unbiasing = (1 - _SQUARE_DECAY**epoch) ** 0.5 / (1 - _MEAN_DECAY**epoch)
            rate = settings.learning_rate * (1 - (epoch - 1) / settings.n_epochs) * unbiasing
            pool.each(partial(move, wrapped_columns(points), shifts, rate), tasks)
            points, moved = moved, points
            progress.report("epochs", epoch, settings.n_epochs)
    return edges.in_original_order(points)


@dataclass(frozen=True)
class TsneSettings:
    """A ``learning_rate`` of None is n/(4 · exaggeration) in each phase."""

    early_exaggeration: float
    learning_rate: float | None
    n_iterations: int
    exact: bool
    seed: int


@dataclass(frozen=True)
class TsneLayout:
    points: FloatArray
    kl_divergence: float
    learning_rate: float


def optimize_tsne(joint: csr_array, start: FloatArray, settings: TsneSettings) -> TsneLayout:
    """Descend on the Kullback-Leibler divergence, with momentum and a gain for each coordinate."""
    edges = jagged(joint)
    points = np.ascontiguousarray(start[edges.order], np.float32)
    gradient_at = _TsneGradient(edges, points.shape, settings)
    iterations = range(settings.n_iterations)
    early, late = iterations[:EXAGGERATED_ITERATIONS], iterations[EXAGGERATED_ITERATIONS:]

    def descend(points: FloatArray, phase: range, exaggeration: float) -> float:
        rate = settings.learning_rate or len(points) / (4 * exaggeration)
        step, gains = np.zeros_like(points), np.ones_like(points)
        for iteration in phase:
            gradient = gradient_at(points, exaggeration)
            # A gain grows while its coordinate keeps its direction, and shrinks when that turns.
            keeps_direction = (step * gradient < 0).astype(np.float32)
            shrunk = np.maximum(_GAIN_DECAY * gains, _LEAST_GAIN)
            gains = shrunk + keeps_direction * (gains + _GAIN_STEP - shrunk)
            step = np.clip(_MOMENTUM * step - rate * gains * gradient, -_LONGEST_STEP, _LONGEST_STEP)
            points += step
            for along_axis in points.T:
                along_axis -= along_axis.mean()
            progress.report("iterations", iteration + 1, settings.n_iterations)
        return rate

    with pool.serial_blas():
        descend(points, early, settings.early_exaggeration)
        _reopen(points, settings.seed)
        rate = descend(points, late, 1.0)
        gradient_at(points, 1.0)
    points = edges.in_original_order(points)
    return TsneLayout(points, _kl_divergence(joint, points, gradient_at.normalizer), rate)


def _reopen(points: FloatArray, seed: int) -> None:
    """Exaggeration can shrink a small map, or an island, until float32 cannot tell its points apart."""
    radius = float(np.abs(points).max())
    if 0 < radius < _LEAST_RADIUS:
        points *= _LEAST_RADIUS / radius
    points += np.random.default_rng(seed).normal(0, _JITTER * max(radius, _LEAST_RADIUS), points.shape)


class _TsneGradient:
    """``normalizer`` is the sum of the similarities of all pairs, at the points of the last call."""

    def __init__(self, edges: JaggedGraph, shape: tuple[int, ...], settings: TsneSettings) -> None:
        (n_points, n_axes), n_edges = shape, len(edges.tails)
        all_pairs = settings.exact or n_axes != 2 or n_points <= _FEW_POINTS
        n_pairs = n_edges + n_points**2 if all_pairs else n_edges
        self.forces = choose_forces(settings.n_iterations * n_pairs)
        self.edges, self.tasks = edges, block_tasks(edges, n_pairs)
        self.mesh = None if all_pairs else Mesh(self.forces)
        self.attraction = np.zeros(shape, np.float32)
        self.repulsion = np.zeros((n_points, n_axes + 1) if all_pairs else shape, np.float32)
        self.normalizer = 0.0

    def __call__(self, points: FloatArray, exaggeration: float) -> FloatArray:
        attract = partial(self.forces.attract, self.edges, points, 1.0, 1.0, out=self.attraction)
        if self.mesh:
            # Much of the mesh runs on one thread, while the others sum the attraction.
            work: list[Callable[[], float | None]] = [partial(self.mesh.repel, points, self.repulsion)]
            work += [partial(attract, blocks) for blocks in self.tasks]
            total = cast(float, pool.each(lambda task: task(), work)[0])
        else:
            columns = wrapped_columns(points)

            def attract_and_repel(blocks: slice) -> None:
                attract(blocks)
                self.forces.repel_all(columns, blocks, self.repulsion)

            pool.each(attract_and_repel, self.tasks)
            total = float(self.repulsion[:, -1].sum(dtype=np.float64)) - len(points)
        self.normalizer = max(total, float(np.finfo(np.float32).eps))
        repulsion = self.repulsion[:, : points.shape[1]]
        return 4 * exaggeration * self.attraction - 4 / self.normalizer * repulsion


def _kl_divergence(joint: csr_array, points: FloatArray, normalizer: float) -> float:
    def of_rows(rows: slice) -> float:
        part = joint[rows]
        steps = points[rows].repeat(np.diff(part.indptr), axis=0) - points.take(part.indices, axis=0)
        ratios = part.data * (1 + np.square(steps) @ np.ones(points.shape[1], np.float32)) * normalizer
        return float(
            (part.data * np.log(np.maximum(ratios, np.finfo(np.float32).tiny))).sum(dtype=np.float64)
        )

    return sum(pool.each(of_rows, spans(len(points), joint.nnz // len(points) + 1, 2**17)))
