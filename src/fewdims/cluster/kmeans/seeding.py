"""First centres, picked among the rows of a sample."""

import math

import numpy as np

from fewdims import neighbors
from fewdims.matrix import blocks, progress

from .lloyd import assign
from .points import Points
from .steps import is_large

# After the first few, seeds come in batches of this share of those so far, which seldom compete for rows.
_ONE_BY_ONE, _BATCH_SHARE, _BATCH_CELLS = 32, 0.15, 2**21


def random_rows(sample: Points, k: int, rng: np.random.Generator) -> np.ndarray:
    """Distinct rows, with chances in proportion to their weights."""
    keys = rng.exponential(size=sample.matrix.shape[0])
    with np.errstate(divide="ignore"):
        order = np.argsort(keys if sample.weights is None else keys / sample.weights)
    return _as_centres(sample, np.resize(order, k))


def plus_plus(sample: Points, k: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: of a few rows drawn by squared distance, keep the one that helps most.

    In a batch, a row is dropped if those before it took half of its gain.
    """
    rows, trials = sample.matrix.collect(), 2 + int(math.log(k))
    targets = neighbors.Targets(rows, compiled=is_large(sample.matrix, k))
    weights = np.ones(len(targets)) if sample.weights is None else sample.weights / sample.weights.max()
    chosen = _drawn(weights.cumsum(), trials, rng)[:1].tolist()
    closest = neighbors.squared_distances(rows[chosen], targets)[0]
    narrow, most = weights.astype(closest.dtype, copy=False), max(_BATCH_CELLS // max(rows.shape), 1)
    while (done := len(chosen)) < k and (running := (closest * weights).cumsum())[-1]:
        progress.report("k-means seeds", done, k)
        count = 1 if done < _ONE_BY_ONE else min(int(_BATCH_SHARE * done), k - done, most)
        drawn = _drawn(running, count * trials, rng)
        if count > 1:
            drawn = _most_useful(sample, drawn, closest, weights)[:count]
        outcomes = neighbors.squared_distances(rows[drawn], targets)
        left = np.minimum(outcomes, closest, out=outcomes).dot(narrow)
        best, *others = left.argsort(stable=True)[:count].tolist()
        chosen.append(drawn[best])
        closest, before = outcomes[best], left[best]
        for place in others:
            joined = np.minimum(outcomes[place], closest)
            if 2 * (before - (after := joined.dot(narrow))) > max(running[-1] - left[place], 0):
                chosen.append(drawn[place])
                closest, before = joined, after
    return _as_centres(sample, np.array(chosen + chosen[:1] * (k - len(chosen))))


def _most_useful(sample: Points, drawn: np.ndarray, closest: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """In order of what each would save the rows that it is nearest to, which one pass tells for them all."""
    drawn = np.unique(drawn)
    labels, squares, _ = assign(sample.matrix, _as_centres(sample, drawn))
    gains = np.bincount(labels, weights * np.maximum(closest - squares, 0), len(drawn))
    return drawn[np.argsort(-gains, stable=True)]


def _drawn(running: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return running.searchsorted((1 - rng.random(count)) * running[-1])


def _as_centres(sample: Points, numbers: np.ndarray) -> np.ndarray:
    return blocks.to_dense(sample.matrix.collect()[numbers])
