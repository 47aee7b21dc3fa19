"""First centres, picked among the rows of a sample."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import issparse
from scipy.spatial.distance import cdist

from fewdims import neighbors
from fewdims.matrix import Block, blocks, pool, progress

from .points import Points

_POOL_CELLS = 2**22
_TINY, _THREADED_PRODUCTS = 2**12, 2**22


def random_rows(sample: Points, k: int, rng: np.random.Generator) -> np.ndarray:
    """Distinct rows, with chances in proportion to their weights."""
    keys = rng.exponential(size=sample.matrix.shape[0])
    with np.errstate(divide="ignore"):
        order = np.argsort(keys if sample.weights is None else keys / sample.weights)
    return _as_centres(sample, np.resize(order, k))


def plus_plus(sample: Points, k: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: of a few rows drawn by squared distance, keep the one that helps most.

    One matrix product serves the candidates of many steps. They are drawn ahead, and each is then accepted
    with the ratio of its present chance to its chance when drawn, which gives the very same distribution.
    """
    rows = sample.matrix.collect()
    weights = np.ones(rows.shape[0]) if sample.weights is None else sample.weights / sample.weights.max()
    measure, trials = _ruler(rows), 2 + int(np.log(k))
    most = max(_POOL_CELLS // max(rows.shape), trials)
    chosen = [_drawn(weights, 1, rng)[0]]
    closest, narrow = measure(np.array(chosen))[0], weights.astype(rows.dtype)
    while len(chosen) < k and (costs := closest * weights).any():
        progress.report("k-means seeds", len(chosen), k)
        drawn = _drawn(costs, min(most, 2 * trials * min(len(chosen) + 2, k - len(chosen))), rng)
        squares, bars, used = measure(drawn), closest[drawn] * rng.random(len(drawn)), 0
        while len(chosen) < k:
            accepted = used + (closest[drawn[used:]] > bars[used:]).nonzero()[0][:trials]
            if len(accepted) < (trials if used else 1):
                break
            outcomes = np.minimum(squares[accepted], closest)
            best = (outcomes @ narrow).argmin()
            chosen.append(drawn[accepted[best]])
            closest, used = outcomes[best], accepted[-1] + 1
    return _as_centres(sample, np.array(chosen + chosen[:1] * (k - len(chosen))))


def _drawn(costs: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    running = costs.cumsum()
    return running.searchsorted((1 - rng.random(count)) * running[-1])


def _ruler(rows: Block) -> Callable[[np.ndarray], np.ndarray]:
    """A function that gives the squared distances from the rows of some numbers to all rows."""
    if not issparse(rows) and rows.size <= _TINY:
        return lambda numbers: cdist(rows[numbers], rows, "sqeuclidean")
    targets = None if issparse(rows) else neighbors.Targets(rows)

    def measure(numbers: np.ndarray) -> np.ndarray:
        if targets is None:
            return neighbors.squared_distances(rows, neighbors.Targets(rows[numbers].toarray())).T
        return neighbors.squared_distances(rows[numbers], targets)

    def on_the_pool(numbers: np.ndarray) -> np.ndarray:
        count = 1 if len(numbers) * rows.size < _THREADED_PRODUCTS else min(pool.cpus(), len(numbers))
        return np.ascontiguousarray(np.concatenate(pool.each(measure, np.array_split(numbers, count))))

    return on_the_pool


def _as_centres(sample: Points, numbers: np.ndarray) -> np.ndarray:
    return blocks.to_dense(sample.matrix.collect()[numbers])
