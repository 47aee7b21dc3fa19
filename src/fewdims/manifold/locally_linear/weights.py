"""The reconstruction weights of each row, solved for many rows at a time."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg import helmert
from scipy.sparse import csr_array, vstack

from fewdims.matrix import pool, select_backend
from fewdims.neighbors import spans
from fewdims.typing import Block, BoolArray, FloatArray, IntArray

from .graph import Neighborhoods

_CACHED_CELLS = 2**17
# Sparse steps are multiplied all with all, and only the diagonal blocks are used.
_SPARSE_STEPS = 128
# Eigenvalues under this fraction of the largest are rounding.
_NULL = 1e-13
_TINY = float(np.finfo(float).tiny)


def barycenter_weights(own: Block, rows: Block, around: Neighborhoods, reg: float) -> FloatArray:
    """Weights that sum to 1 and best reconstruct ``own[around.rows]`` from their neighbours in ``rows``."""
    return _map_grams(lambda grams: _solve(grams, reg), own, rows, around)


def standard_residuals(rows: Block, groups: Sequence[Neighborhoods], reg: float) -> csr_array:
    """I − W (Roweis and Saul, 2000)."""
    parts = [
        _residuals(around.rows, around.neighbors, barycenter_weights(rows, rows, around, reg), rows.shape[0])
        for around in groups
    ]
    return vstack(parts, "csr")[np.argsort(np.concatenate([around.rows for around in groups]))]


def modified_residuals(
    rows: Block, groups: Sequence[Neighborhoods], reg: float, n_components: int, tol: float
) -> csr_array:
    """Like I − W, with a row for each of several nearly optimal weight vectors (Zhang and Wang, 2007)."""
    grams = [_map_grams(lambda batch: batch, rows, rows, around) for around in groups]
    spectra = [_spectra(batch) for batch in grams]
    ratios = [_flatness(values) for values, _ in spectra]
    median = np.median(np.concatenate([_flatness_beyond(ratio, n_components) for ratio in ratios]))
    parts = []
    for around, batch, (_, vectors), ratio in zip(groups, grams, spectra, ratios, strict=True):
        n_flat = np.maximum(((ratio < median) | (ratio == 0)).sum(axis=1), 1)
        used = np.arange(batch.shape[1]) < n_flat[:, None]
        weights = _multiple_weights(vectors.mT * used[:, :, None], used, _solve(batch, reg), tol)[used]
        owner = np.nonzero(used)[0]
        parts.append(_residuals(around.rows[owner], around.neighbors[owner], weights, rows.shape[0]))
    return vstack(parts, "csr")


def tangent_residuals(rows: Block, groups: Sequence[Neighborhoods], n_components: int) -> csr_array:
    """A row for each pattern on a neighbourhood that is not affine in its plane (Zhang and Zha, 2004)."""

    def patterns(grams: FloatArray) -> FloatArray:
        contrasts = helmert(grams.shape[1])  # They span the patterns that sum to 0.
        return np.linalg.eigh(contrasts @ grams @ contrasts.T)[1][:, :, :-n_components].mT @ contrasts

    parts = []
    for around in groups:
        found = _map_grams(patterns, rows, rows, around)
        count, k = len(found) * found.shape[1], found.shape[2]
        columns = around.neighbors.repeat(found.shape[1], axis=0)
        parts.append(
            csr_array((found.ravel(), columns.ravel(), k * np.arange(count + 1)), (count, rows.shape[0]))
        )
    return vstack(parts, "csr")


def _map_grams(
    use: Callable[[FloatArray], FloatArray], own: Block, rows: Block, around: Neighborhoods
) -> FloatArray:
    """``use`` on batches of the Gram matrices of the steps from each row to its neighbours."""
    count, k = around.neighbors.shape
    dense = _dense_grams, _CACHED_CELLS // max(rows.shape[1], k)
    grams_of, batch_steps = select_backend(rows, dense=dense, csr=(_csr_grams, _SPARSE_STEPS))

    def work(part: slice) -> FloatArray:
        grams = grams_of(own[around.rows[part]], rows, around.neighbors[part])
        if around.shrink is not None:
            grams *= around.shrink[part, :, None] * around.shrink[part, None, :]
        return use(grams)

    return np.concatenate(pool.each(work, spans(count, k, batch_steps)))


def _dense_grams(centres: Block, rows: Block, neighbors: IntArray) -> FloatArray:
    steps = np.take(rows, neighbors, axis=0)
    steps -= centres[:, None, :]
    return steps @ steps.mT


def _csr_grams(centres: Block, rows: Block, neighbors: IntArray) -> FloatArray:
    count, k = neighbors.shape
    steps = rows[neighbors.ravel()] - centres[np.arange(count).repeat(k)]
    return np.einsum("iaib->iab", (steps @ steps.T).toarray().reshape(count, k, count, k)).copy()


def _solve(grams: FloatArray, reg: float) -> FloatArray:
    """The weights for each Gram matrix, regularised by ``reg`` times its trace."""
    k = grams.shape[1]
    traces = np.maximum(grams.trace(axis1=1, axis2=2), _TINY)
    weights = np.linalg.solve(grams / traces[:, None, None] + max(reg, _NULL) * np.eye(k), np.ones(k))
    return weights / weights.sum(axis=1, keepdims=True)


def _spectra(grams: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Ascending eigenvalues, with rounding set to 0, and eigenvectors."""
    batches = [grams[part] for part in spans(len(grams), grams[0].size, _CACHED_CELLS // 8)]
    values, vectors = map(np.concatenate, zip(*pool.each(np.linalg.eigh, batches), strict=True))
    return np.where(values > _NULL * values[:, -1:], values, 0), vectors


def _flatness(values: FloatArray) -> FloatArray:
    """Column s holds the sum of the s + 1 least eigenvalues over the sum of the rest."""
    low = np.cumsum(values, axis=1)
    return low[:, :-1] / np.maximum(low[:, -1:] - low[:, :-1], _TINY)


def _flatness_beyond(ratio: FloatArray, n_components: int) -> FloatArray:
    """The flatness of all but the ``n_components`` greatest eigenvalues."""
    return ratio[:, -n_components] if n_components <= ratio.shape[1] else np.zeros(len(ratio))


def _multiple_weights(flat: FloatArray, used: BoolArray, best: FloatArray, tol: float) -> FloatArray:
    """Reflect each row's flat directions so that their sums are equal, and top each up to 1 with ``best``."""
    sums = flat.sum(axis=2)
    equal_sum = np.sqrt((sums**2).sum(axis=1) / used.sum(axis=1))[:, None]
    householder = equal_sum * used - sums
    length = np.linalg.norm(householder, axis=1, keepdims=True)
    householder /= np.where(length > tol, length, np.inf)
    flat -= 2 * householder[:, :, None] * (householder[:, None, :] @ flat)
    flat += ((1 - equal_sum) * best)[:, None, :]
    return flat


def _residuals(owners: IntArray, neighbors: IntArray, weights: FloatArray, n_rows: int) -> csr_array:
    """A row for each weight vector: 1 at its owner, less the weights."""
    count, k = weights.shape
    values, columns = np.column_stack([np.ones(count), -weights]), np.column_stack([owners, neighbors])
    return csr_array((values.ravel(), columns.ravel(), (k + 1) * np.arange(count + 1)), (count, n_rows))
