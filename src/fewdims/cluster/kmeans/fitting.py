"""k-means from start to end. Seeds and swaps work on a bounded sample, and Lloyd's rounds on all the rows."""

import numpy as np

from . import choice, sampling, seeding
from .lloyd import Clustering, Stopping, lloyd
from .points import Points
from .swaps import polish

_SAMPLE_ROWS, _ROWS_A_CLUSTER = 4096, 32
_SAMPLE_CELLS = 2**24
# Up to this many times a sample's rows, drawing one costs more than it saves.
_SAMPLES_WORTH = 2.5


def from_seeds(points: Points, k: int, stopping: Stopping, rng: np.random.Generator) -> Clustering:
    """Greedy k-means++, then Lloyd's rounds and swaps."""
    count = _sample_size(points, k)
    traits, (n_rows, n_columns) = points.matrix.traits, points.matrix.shape
    # Where dense centres outweigh sparse rows, a round on a sample would be no quicker.
    if n_rows <= _SAMPLES_WORTH * count or (traits.resident and traits.stored <= 2 * k * n_columns):
        sample = sampling.whole(points)
    else:
        rough = seeding.plus_plus(sampling.draw(points, max(count // 4, 2 * k), rng), k, rng)
        sample = sampling.draw(points, count, rng, rough)
    found = polish(sample, seeding.plus_plus(sample, k, rng), stopping)
    return found if sample.matrix is points.matrix else lloyd(points, found.centres, stopping)


def from_random_rows(points: Points, k: int, stopping: Stopping, rng: np.random.Generator) -> Clustering:
    sample = _even_sample(points, _sample_size(points, k), rng)
    return lloyd(points, seeding.random_rows(sample, k, rng), stopping)


def choose_count(points: Points, rng: np.random.Generator) -> choice.ClusterChoice:
    return choice.choose(_even_sample(points, min(choice.SAMPLE_ROWS, _sample_size(points, 16)), rng), rng)


def _even_sample(points: Points, count: int, rng: np.random.Generator) -> Points:
    return sampling.whole(points) if points.matrix.shape[0] <= count else sampling.draw(points, count, rng)


def _sample_size(points: Points, k: int) -> int:
    room = np.inf if points.matrix.traits.sparse else _SAMPLE_CELLS // points.matrix.shape[1]
    return int(max(min(_SAMPLE_ROWS + _ROWS_A_CLUSTER * k, room), 8 * k + 64))
