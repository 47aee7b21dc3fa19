"""The weights of the edges: UMAP's fuzzy memberships and t-SNE's probabilities."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from fewdims.matrix import pool
from fewdims.neighbors import Neighbors, spans
from fewdims.typing import FloatArray

# The bisection finds log₂ of a precision, relative to the row's mean excess, within ±60 and to 1e-5.
_OCTAVES, _BISECTIONS = 60, 23
_CACHED_CELLS = 2**16
# The excess of an absent neighbour: its weight is 0 at any precision, and no product overflows.
_ABSENT = 2.0**67


def memberships(distances: FloatArray, local_connectivity: float = 1.0) -> FloatArray:
    """exp(−(d − ρ)/σ), where ρ is the distance to the nearest neighbour and σ makes a row sum to log₂ k.

    As in umap-learn, k counts the row itself.
    """
    counts = np.isfinite(distances).sum(axis=1)
    rank = np.minimum(local_connectivity, counts)
    below, above = (
        _distance_at(distances, whole.astype(np.intp)) for whole in (np.floor(rank), np.ceil(rank))
    )
    rho = below + (rank % 1) * (above - below)
    return _calibrated(np.maximum(distances - rho[:, None], 0), _total, np.log2(counts + 1))


def fuzzy_union(neighbors: Neighbors, local_connectivity: float, mix_ratio: float) -> csr_array:
    """UMAP's symmetric graph: ``mix_ratio`` of the union of both directions, the rest their intersection."""
    directed = neighbors.to_csr(memberships(neighbors.distances, local_connectivity))
    directed.sort_indices()
    reverse = directed.T.tocsr()
    graph = mix_ratio * (directed + reverse) + (1 - 2 * mix_ratio) * (directed * reverse)
    graph.eliminate_zeros()
    return graph


def conditional_probabilities(distances: FloatArray, perplexity: float) -> FloatArray:
    """A Gaussian over each row's neighbours, as wide as gives it this perplexity."""
    excess = np.square(distances) - np.square(distances[:, :1])
    weights = _calibrated(excess, _entropy, np.full(len(distances), np.log(perplexity)))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def joint_probabilities(neighbors: Neighbors, perplexity: float) -> csr_array:
    """t-SNE's symmetric P, which sums to 1."""
    directed = neighbors.to_csr(conditional_probabilities(neighbors.distances, perplexity))
    # Transposing sorts the indices, in linear time.
    reverse = directed.T.tocsr()
    joint = reverse + reverse.T.tocsr()
    joint.data /= 2 * joint.shape[0]
    return joint


def _distance_at(distances: FloatArray, rank: np.ndarray) -> FloatArray:
    """The distance of each row's neighbour of this rank, counted from 1, or 0 for rank 0."""
    return np.where(rank > 0, distances[np.arange(len(rank)), rank - 1], 0)


def _total(weights: FloatArray, exponents: FloatArray) -> FloatArray:
    return weights @ np.ones(weights.shape[1], weights.dtype)


def _entropy(weights: FloatArray, exponents: FloatArray) -> FloatArray:
    total = _total(weights, exponents)
    return np.log(total) - np.vecdot(weights, exponents) / total


def _calibrated(
    excess: FloatArray, statistic: Callable[[FloatArray, FloatArray], FloatArray], goal: FloatArray
) -> FloatArray:
    """exp(−precision · excess) in float32, with each row's precision such that ``statistic`` is its goal."""

    def calibrate(part: slice) -> FloatArray:
        present = np.isfinite(excess[part])
        mean = np.mean(excess[part], axis=1, keepdims=True, where=present)
        relative = np.where(present, excess[part] / np.where(mean > 0, mean, 1), _ABSENT).astype(np.float32)
        octave, step = np.zeros(len(relative), np.float32), _OCTAVES / 2
        for _ in range(_BISECTIONS):
            exponents = relative * -np.exp2(octave)[:, None]
            weights = np.exp(exponents)
            octave += np.where(statistic(weights, exponents) > goal[part], step, -step)
            step /= 2
        return weights

    return np.concatenate(pool.each(calibrate, spans(len(excess), excess.shape[1], _CACHED_CELLS)))
