"""Ward's nearest-neighbour chain on a float32 Gram matrix, which picks candidates for exact measurement.

The products of a union's centroid are a weighted mean of its parts' products, so their errors do not grow.
As in `chain_kernels`, a row replays the merges that it has missed when it is next read.
"""

import math
from typing import NamedTuple

import numpy as np

from fewdims.kernels.buffers import round_up
from fewdims.kernels.simd import bits_at_most, inline, jit, lanes, load, lowest_bit, store
from fewdims.matrix import pool
from fewdims.neighbors import Edges, Targets, spans, symmetric_matrix
from fewdims.neighbors.distinct import largest

from .chain_kernels import argmin

_EPS, _UNDERFLOW = float(np.finfo(np.float32).eps), 1e-30
# Values are scaled to this power of two, which keeps their products far from both ends of float32.
_EXPONENT = 24
# Costs within this share of each other tie, for all that a float64 matrix could tell.
_TIE = 1e-9
# Measuring more candidates than this for each search costs more than float32 saves.
_MOST_MEASURED = 16


class _Clusters(NamedTuple):
    centroids: np.ndarray
    sizes: np.ndarray
    inverse_sizes: np.ndarray  # float32
    errors: np.ndarray  # each one's part of the error of a squared distance
    least_norms: np.ndarray  # float32: the squared norms less the errors; infinite once a cluster is gone


def ward_by_gram(rows: np.ndarray, sizes: np.ndarray) -> Edges | None:
    (n_rows, n_columns), origin = rows.shape, Targets(rows).origin
    scale = 2.0 ** (_EXPONENT - math.frexp(largest(rows))[1])
    centroids, rounded, norms = np.empty(rows.shape), np.empty(rows.shape, np.float32), np.empty(n_rows)

    def shift(part: slice) -> None:
        shifted = np.subtract(rows[part], origin, out=centroids[part])
        shifted *= scale
        rounded[part], norms[part] = shifted, np.vecdot(shifted, shifted)

    def multiply(out: np.ndarray, stripe: slice) -> None:
        np.matmul(rounded[stripe], rounded[: stripe.stop].T, out=out[stripe, : stripe.stop])

    pool.each(shift, spans(n_rows, n_columns, 2**16))
    gram = symmetric_matrix(n_rows, multiply, np.float32)
    errors = (n_columns + 64) * _EPS * norms + _UNDERFLOW
    clusters = _Clusters(
        centroids, sizes.copy(), (1 / sizes).astype("f4"), errors, (norms - errors).astype("f4")
    )
    ends, costs = np.empty((n_rows - 1, 2), np.uint32), np.empty(n_rows - 1)
    if not _chain(gram, clusters, ends, costs, np.full(round_up(n_rows, 64), np.inf, np.float32)):
        return None
    in_order = np.sort(costs)
    gaps = np.diff(in_order)
    if ((gaps > 0) & (gaps < 1e-3 * _TIE * in_order[1:])).any():  # Rounding would order these merges.
        return None
    return Edges(ends.astype(np.intp), np.sqrt(2 * costs) / scale)


@inline
def _cost(clusters: _Clusters, a: int, b: int) -> float:
    first, second, square = clusters.centroids[a], clusters.centroids[b], 0.0
    for t in range(np.uint64(len(first))):
        square += (first[t] - second[t]) ** 2
    return square / (1 / clusters.sizes[a] + 1 / clusters.sizes[b])


@inline
def _nearest(clusters: _Clusters, a: int, products: np.ndarray, lower: np.ndarray) -> tuple[int, int]:
    """The cluster that is cheapest to merge with, or −1 in a tie, and how many were measured."""
    norms, inverses, lane = clusters.least_norms, clusters.inverse_sizes, lanes(lower)
    norm, inverse, n_in_vectors = norms[a], inverses[a], len(norms) - len(norms) % lane
    for j in range(0, n_in_vectors, lane):
        store(lower, j, (load(norms, j) + norm - load(products, j) * 2.0) / (load(inverses, j) + inverse))
    for j in range(n_in_vectors, len(norms)):
        lower[j] = (norms[j] + norm - 2 * products[j]) / (inverses[j] + inverse)
    lower[a] = np.inf
    nearest = argmin(lower)
    upper = lower[nearest] + 2 * (clusters.errors[a] + clusters.errors[nearest]) / (
        inverse + inverses[nearest]
    )
    lower[nearest], least, second, n_measured = np.inf, np.inf, np.inf, 0
    for first in range(0, len(lower), 64):
        bits = bits_at_most(load(lower, first, 64), upper)
        while bits:
            if not n_measured:
                least = _cost(clusters, a, nearest)
            j = first + lowest_bit(bits)
            cost = _cost(clusters, a, j)
            nearest = j if cost < least else nearest
            least, second = min(cost, least), min(max(cost, least), second)
            bits, n_measured = bits & (bits - 1), n_measured + 1
    return (-1 if n_measured and second <= least * (1 + _TIE) else nearest), n_measured


@inline
def _replay(row: np.ndarray, ends: np.ndarray, shares: np.ndarray, start: int, stop: int) -> None:
    if stop - start > len(row) // 64:
        argmin(row)  # That brings the row into the cache.
    for t in range(np.uint64(start), np.uint64(stop)):
        row[ends[t, 0]] += shares[t] * (row[ends[t, 1]] - row[ends[t, 0]])


@inline
def _merge(clusters: _Clusters, gram: np.ndarray, a: int, b: int) -> float:
    """Merge b into a, and give b's share of the union."""
    centroids, sizes, inverse_sizes, errors, least_norms = clusters
    sizes[a] += sizes[b]
    share, norm, kept, gone = sizes[b] / sizes[a], 0.0, centroids[a], centroids[b]
    for t in range(np.uint64(len(kept))):
        kept[t] += share * (gone[t] - kept[t])
        norm += kept[t] * kept[t]
    row, other = gram[a], gram[b]
    for j in range(np.uint64(len(row))):
        row[j] += np.float32(share) * (other[j] - row[j])
    errors[a] += share * (errors[b] - errors[a])
    inverse_sizes[a], least_norms[a], least_norms[b] = 1 / sizes[a], norm - errors[a], np.inf
    return share


@jit
def _chain(
    gram: np.ndarray, clusters: _Clusters, ends: np.ndarray, costs: np.ndarray, lower: np.ndarray
) -> bool:
    n = len(gram)
    stack, n_replayed, shares = np.zeros(n + 1, np.int64), np.zeros(n, np.int64), np.empty(n, np.float32)
    depth, allowance = 0, 4 * n
    for step in range(n - 1):
        if not depth:
            stack[0], depth = 0, 1
        while True:
            tip = stack[depth - 1]
            _replay(gram[tip], ends, shares, n_replayed[tip], step)
            n_replayed[tip] = step
            nearest, n_measured = _nearest(clusters, tip, gram[tip], lower)
            allowance += _MOST_MEASURED - n_measured
            if nearest < 0 or allowance < 0 or depth > n:
                return False
            if depth > 1 and nearest == stack[depth - 2]:
                break
            stack[depth] = nearest
            depth += 1
        depth -= 2
        _replay(gram[nearest], ends, shares, n_replayed[nearest], step)
        a, b = min(tip, nearest), max(tip, nearest)
        ends[step, 0], ends[step, 1], costs[step] = a, b, _cost(clusters, a, b)
        shares[step], n_replayed[a] = _merge(clusters, gram, a, b), step + 1
    return True
