"""Initial centres, picked among the rows of a sample."""

import math

import numpy as np

from fewdims.matrix import progress

from .lloyd import nearest_centres
from .sampling import Sample

# After the first few, seeds come in batches of this share of those so far, which seldom compete for rows.
_ONE_BY_ONE, _BATCH_SHARE, _BATCH_CELLS = 32, 0.15, 2**21


def random_rows(sample: Sample, k: int, rng: np.random.Generator) -> np.ndarray:
    """Distinct rows, with chances in proportion to their weights."""
    order = np.argsort(rng.exponential(size=len(sample.weights)) / sample.weights)
    return sample.dense_rows(np.resize(order, k))


def plus_plus(sample: Sample, k: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: of a few rows drawn by squared distance, keep the one that lowers the inertia most.

    In a batch, a row is dropped if those before it took half of its gain.
    """
    rows, n_trials = sample.rows, 2 + int(math.log(k))
    weights = (sample.weights / sample.weights.max()).astype(rows.dtype)
    largest_batch = max(_BATCH_CELLS // max(rows.shape), 1)
    chosen = _draw(weights.cumsum(dtype=np.float64), 1, rng).tolist()
    closest = sample.squares_from(np.array(chosen))[0]
    while len(chosen) < k:
        progress.report("k-means seeds", len(chosen), k)
        cumulative = (closest * weights).cumsum(dtype=np.float64)
        if not cumulative[-1]:  # Every row is a seed already.
            break
        batch = 1
        if len(chosen) >= _ONE_BY_ONE:
            batch = min(int(_BATCH_SHARE * len(chosen)), k - len(chosen), largest_batch)
        drawn = _draw(cumulative, batch * n_trials, rng)
        if batch > 1:
            drawn = _by_gain(sample, drawn, closest)[:batch]
        outcomes = np.minimum(sample.squares_from(drawn), closest)
        inertias = outcomes @ weights
        best, *others = inertias.argsort(stable=True)[:batch].tolist()
        chosen.append(drawn[best])
        closest, inertia = outcomes[best], inertias[best]
        for other in others:
            together = np.minimum(outcomes[other], closest)
            lowered = together @ weights
            if 2 * (inertia - lowered) > max(cumulative[-1] - inertias[other], 0):
                chosen.append(drawn[other])
                closest, inertia = together, lowered
    return sample.dense_rows(np.array(chosen + chosen[:1] * (k - len(chosen))))


def _by_gain(sample: Sample, drawn: np.ndarray, closest: np.ndarray) -> np.ndarray:
    """The drawn rows in order of what each would save the rows nearest to it, which one pass tells."""
    drawn = np.unique(drawn)
    labels, squares, _ = nearest_centres(sample.points.matrix, sample.dense_rows(drawn))
    gains = np.bincount(labels, sample.weights * np.maximum(closest - squares, 0), len(drawn))
    return drawn[np.argsort(-gains, stable=True)]


def _draw(cumulative: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return cumulative.searchsorted((1 - rng.random(count)) * cumulative[-1])
