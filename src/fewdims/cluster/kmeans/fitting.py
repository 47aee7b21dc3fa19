"""k-means from start to end. Seeds, swaps and restarts work on a sample, and then Lloyd on all rows."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fewdims.cluster.directions import unit_rows
from fewdims.matrix import as_matrix, blocks, n_stored

from . import sampling, seeding
from .hartigan import refine
from .lloyd import Clustering, Stopping, lloyd, start
from .points import Points
from .sampling import Sample
from .swaps import local_search

Init: TypeAlias = Literal["k-means++", "random"] | np.ndarray | Callable[..., ArrayLike]

_SAMPLE_ROWS, _ROWS_PER_CLUSTER, _SAMPLE_CELLS = 4096, 32, 2**24
# Up to this many times a sample's rows, drawing one costs more than it saves.
_WORTH_SAMPLING = 2.5
# Restarts share this much work, in multiplications of one iteration. A row counts as this many more cells.
_RESTART_WORK, _ROW_CELLS, _MOST_STARTS = 2**20, 16, 12
_N_REFINED, _RANDOM_STARTS = 3, 10


def best_run(
    points: Points,
    k: int,
    known: Sequence[np.ndarray] = (),
    *,
    init: Init,
    n_init: int | Literal["auto"],
    stopping: Stopping,
    seed: int,
) -> Clustering:
    """The best of the runs that `KMeans` asks for. A callable ``init`` has been given its X already."""
    if not (isinstance(init, str) or callable(init)):
        return from_centres(points, _checked_centres(init, k, points), stopping)

    def run(number: int) -> Clustering:
        if callable(init):
            given = init(k, random_state=np.random.RandomState((seed, number)))
            return from_centres(points, _checked_centres(given, k, points), stopping)
        rng = np.random.default_rng((seed, number))
        if init == "random":
            return _from_random_rows(points, k, stopping, rng)
        return _from_seeds(points, k, stopping, rng, n_init == "auto", () if number else known)

    usual_runs = 1 if init == "k-means++" else _RANDOM_STARTS
    n_runs = usual_runs if n_init == "auto" else int(n_init)
    return min(map(run, range(n_runs)), key=lambda found: found.inertia)


def _checked_centres(given: ArrayLike, k: int, points: Points) -> np.ndarray:
    centres, n_columns = blocks.to_dense(as_matrix(given).collect()), points.matrix.shape[1]
    if centres.shape != (k, n_columns) or not np.isfinite(centres).all():
        raise ValueError(
            f"init must be {k} centres of {n_columns} finite numbers, to match n_clusters "
            f"and the features of X; got shape {centres.shape}."
        )
    return points.space.centres(blocks.to_dense(unit_rows(centres)) if points.space.cosine else centres)


def _from_seeds(
    points: Points,
    k: int,
    stopping: Stopping,
    rng: np.random.Generator,
    restart: bool,
    known: Sequence[np.ndarray],
) -> Clustering:
    """Greedy k-means++, then Lloyd's algorithm and swaps.

    With ``restart`` it starts as often as is cheap. ``known`` are centres to start from as well.
    """
    sample = _weighted_sample(points, k, rng)
    n_starts = cheap_starts(sample, k) if restart else 1
    starts = [*known, *(seeding.plus_plus(sample, k, rng) for _ in range(n_starts))]
    best = best_of(sample, starts, stopping)
    return best if sample.points is points else from_centres(points, best.centres, stopping)


def _from_random_rows(points: Points, k: int, stopping: Stopping, rng: np.random.Generator) -> Clustering:
    sample = uniform_sample(points, sample_size(points, k), rng)
    return from_centres(points, seeding.random_rows(sample, k, rng), stopping)


def from_centres(points: Points, centres: np.ndarray, stopping: Stopping) -> Clustering:
    return lloyd(points, start(points, centres, stopping), stopping)


def best_of(sample: Sample, starts: Sequence[np.ndarray], stopping: Stopping) -> Clustering:
    """Search from each start, refine the best few optima, and keep the one with the lowest inertia."""
    optima = _distinct_optima([local_search(sample, centres, stopping) for centres in starts])
    return _distinct_optima([refine(sample, found, stopping) for found in optima[:_N_REFINED]])[0]


def _distinct_optima(found: list[Clustering]) -> list[Clustering]:
    """Lowest inertia first. Of equal optima the earliest stays, whatever rounding says."""
    kept: list[Clustering] = []
    for each in found:
        if not any(math.isclose(each.inertia, other.inertia, rel_tol=1e-6) for other in kept):
            kept.append(each)
    return sorted(kept, key=lambda each: each.inertia)


def cheap_starts(sample: Sample, k: int) -> int:
    """How many starts take no more than a few hundredths of a second."""
    matrix = sample.points.matrix
    work = k * (n_stored(matrix) + _ROW_CELLS * matrix.shape[0] + matrix.shape[1])
    return min(max(_RESTART_WORK // work, 1), _MOST_STARTS)


def uniform_sample(points: Points, count: int, rng: np.random.Generator) -> Sample:
    return sampling.whole(points) if points.n_weighted <= count else sampling.draw(points, count, rng)


def sample_size(points: Points, k: int) -> int:
    cells_per_row = max(n_stored(points.matrix) // points.matrix.shape[0], 1)
    return max(min(_SAMPLE_ROWS + _ROWS_PER_CLUSTER * k, _SAMPLE_CELLS // cells_per_row), 8 * k + 64)


def _weighted_sample(points: Points, k: int, rng: np.random.Generator) -> Sample:
    n_rows, n_columns = points.matrix.shape
    # The centres of sparse rows would fit the noise of a sample that had fewer entries than they have cells.
    count = max(sample_size(points, k), 2 * k * n_columns * n_rows // max(n_stored(points.matrix), 1))
    if points.n_weighted <= _WORTH_SAMPLING * count:
        return sampling.whole(points)
    rough_centres = seeding.plus_plus(sampling.draw(points, max(count // 4, 2 * k), rng), k, rng)
    return sampling.draw(points, count, rng, rough_centres)
