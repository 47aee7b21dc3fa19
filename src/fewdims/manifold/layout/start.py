"""Where the points of a map start, and where new rows go."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from fewdims.linalg import orient
from fewdims.linalg.lanczos import has_room, lanczos
from fewdims.linalg.symmetric import operator_of
from fewdims.matrix import InMemory, pool, progress
from fewdims.neighbors import Neighbors
from fewdims.typing import Block, FloatArray

from .affinities import conditional_probabilities

# A start lies within ±1, but for outliers, which are drawn in to this.
_FARTHEST, _BULK = 1.5, 0.99
_JITTER = 1e-4
_SPECTRAL_RESIDUAL, _SPECTRAL_STEPS = 1e-4, 150
_LEAST_ISLAND, _ISLAND_SHRINKAGE = 30, 0.5

PLACING_NEIGHBORS, _PLACING_PERPLEXITY, _PLACING_ITERATIONS = 15, 5.0, 10
# Some metrics round. A row is a copy of its nearest if that lies within this fraction of the next one.
_COPY_DISTANCE = 1e-6


def pca_start(rows: Block, n_components: int) -> FloatArray:
    """The principal component scores. There are fewer if the rows have fewer."""
    from fewdims.decomposition import PCA

    with pool.same_rounding():
        return np.asarray(
            PCA(min(n_components, *rows.shape)).set_output(transform="default").fit_transform(rows)
        )


def spectral_start(
    graph: csr_array, n_components: int, seed: int, overview: Callable[[], FloatArray] | None
) -> FloatArray:
    """The Laplacian eigenmap of a symmetric graph.

    That would shrink each island (connected component) to a point. So each gets an eigenmap of its own, at
    the position and size that it has in ``overview()``, or without that at a random position.
    """
    n_islands, island = connected_components(graph, connection="strong")
    if n_islands == 1:
        return _eigenmap(graph, n_components, seed)
    if overview is None:
        rng = np.random.default_rng(seed)
        start = rng.uniform(-1, 1, (n_islands, n_components))[island]
        start += rng.normal(scale=0.1 / n_islands, size=start.shape)
    else:
        start = overview().astype(np.float64)
        start = np.pad(start, ((0, 0), (0, n_components - start.shape[1])))
    order = island.argsort(stable=True)
    graph, sizes = graph[order][:, order], np.bincount(island)
    for stop, size in zip(sizes.cumsum(), sizes, strict=True):
        if size >= _LEAST_ISLAND + n_components:
            part = slice(stop - size, stop)
            local, centre = _eigenmap(graph[part, part], n_components, seed), start[order[part]].mean(axis=0)
            radius = np.linalg.norm(start[order[part]] - centre) / np.linalg.norm(local)
            start[order[part]] = centre + _ISLAND_SHRINKAGE * radius * local
    return start


def _eigenmap(graph: csr_array, n_components: int, seed: int) -> FloatArray:
    """Of a connected graph, and only as accurate as a start needs."""
    size, roots = graph.shape[0], np.sqrt(graph.sum(axis=1, dtype=np.float64))
    values = graph.data / (roots.repeat(np.diff(graph.indptr)) * roots[graph.indices])
    normalized = csr_array((values, graph.indices, graph.indptr), graph.shape)
    trivial = roots[:, None] / np.linalg.norm(roots)
    progress.report("spectral start", 0)
    with pool.same_rounding(), progress.watching(None):
        if has_room(size - 1, n_components):
            vectors = lanczos(
                operator_of(InMemory(normalized)),
                size,
                n_components,
                lambda values: np.full(len(values), _SPECTRAL_RESIDUAL),
                dtype=trivial.dtype,
                seed=seed,
                max_steps=_SPECTRAL_STEPS,
                locked=trivial,
            ).vectors
        else:
            deflated = normalized.toarray() - 3 * trivial * trivial.T
            vectors = np.linalg.eigh(deflated)[1][:, :0:-1][:, :n_components]
    return vectors * orient(vectors) / roots[:, None]


def normalized_start(start: FloatArray, n_components: int, rng: np.random.Generator) -> FloatArray:
    """A start scaled to about ±1, with a little noise to part equal points and to fill missing axes."""
    centred = start - np.median(start, axis=0)
    reach = np.quantile(np.abs(centred).max(axis=1), _BULK) or 1.0
    points = rng.normal(scale=_JITTER, size=(len(start), n_components))
    points[:, : start.shape[1]] += np.clip(centred / reach, -_FARTHEST, _FARTHEST)
    return points


def place(neighbors: Neighbors, points: FloatArray) -> FloatArray:
    """New rows on a finished map, each where the attraction of its neighbours balances.

    The attraction fades with distance, so a row whose neighbours lie in two clusters joins one of them, and
    does not land in between. A copy of a training row gets that row's position.
    """
    weights = conditional_probabilities(neighbors.distances, _PLACING_PERPLEXITY)
    around = points.T.take(neighbors.indices, axis=1)  # axes × rows × neighbours

    def squares_to(positions: FloatArray) -> FloatArray:
        return np.square(around - positions[:, :, None]).sum(axis=0)

    # The loss Σ w·log(1 + s) has a minimum in each cluster. Start from the neighbour where it is least.
    losses = [np.vecdot(weights, np.log1p(squares_to(around[:, :, j]))) for j in range(around.shape[2])]
    positions = around[:, np.arange(len(weights)), np.argmin(losses, axis=0)]
    for _ in range(_PLACING_ITERATIONS):
        pulls = weights / (1 + squares_to(positions))
        positions = np.vecdot(around, pulls) / pulls.sum(axis=1)
    is_copy = neighbors.distances[:, 0] <= _COPY_DISTANCE * neighbors.distances[:, :2][:, -1]
    return np.where(is_copy, around[:, :, 0], positions).T
