"""First centres, picked among the rows of a sample."""

import math

import numpy as np

from fewdims import neighbors
from fewdims.matrix import blocks, progress

from .points import Points
from .steps import is_large


def random_rows(sample: Points, k: int, rng: np.random.Generator) -> np.ndarray:
    """Distinct rows, with chances in proportion to their weights."""
    keys = rng.exponential(size=sample.matrix.shape[0])
    with np.errstate(divide="ignore"):
        order = np.argsort(keys if sample.weights is None else keys / sample.weights)
    return _as_centres(sample, np.resize(order, k))


def plus_plus(sample: Points, k: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: of a few rows drawn by squared distance, keep the one that helps most."""
    rows, trials = sample.matrix.collect(), 2 + int(math.log(k))
    targets = neighbors.Targets(rows, compiled=is_large(sample.matrix, k))
    weights = np.ones(rows.shape[0]) if sample.weights is None else sample.weights / sample.weights.max()
    chances = 1 - rng.random((k, trials))
    first = _drawn(weights.cumsum(), chances[0, :1])
    chosen, closest = [first[0]], neighbors.squared_distances(rows[first], targets)[0]
    narrow = weights.astype(closest.dtype, copy=False)
    while len(chosen) < k and (running := (closest * weights).cumsum())[-1]:
        progress.report("k-means seeds", len(chosen), k)
        drawn = _drawn(running, chances[len(chosen)])
        outcomes = neighbors.squared_distances(rows[drawn], targets)
        best = np.minimum(outcomes, closest, out=outcomes).dot(narrow).argmin()
        chosen.append(drawn[best])
        closest = outcomes[best]
    return _as_centres(sample, np.array(chosen + chosen[:1] * (k - len(chosen))))


def _drawn(running: np.ndarray, chances: np.ndarray) -> np.ndarray:
    return running.searchsorted(chances * running[-1])


def _as_centres(sample: Points, numbers: np.ndarray) -> np.ndarray:
    return blocks.to_dense(sample.matrix.collect()[numbers])
