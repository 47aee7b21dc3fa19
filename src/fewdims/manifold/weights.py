"""How each row is rebuilt from its neighbours, solved for many rows at a time."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.sparse import csr_array, issparse, vstack

from fewdims.matrix import Block, pool
from fewdims.matrix.blocks import COMPILED_CELLS
from fewdims.neighbors import spans

from .graph import Neighbourhoods

_CACHED_CELLS, _LONG = 2**17, 48
# Sparse steps are multiplied all with all, and only the diagonal blocks are used.
_SPARSE_STEPS = 128
# Eigenvalues under this share of the largest are rounding.
_NULL = 1e-13
_STEADY = 1e-6  # Under this reg, Woodbury's identity can cancel.
_TINY = float(np.finfo(float).tiny)


def barycentres(own: Block, rows: Block, around: Neighbourhoods, reg: float) -> np.ndarray:
    """Weights that sum to 1 and best rebuild ``own[around.rows]`` from their neighbours among ``rows``."""
    (count, k), n_columns = around.neighbours.shape, rows.shape[1]
    if issparse(rows) or around.shrink is not None or 2 * n_columns > k or reg < _STEADY or count < k:
        return _of_grams(lambda grams: _solve(grams, reg), own, rows, around)

    def by_columns(part: slice) -> np.ndarray:
        """Woodbury's identity leaves an equation for each column, in place of one for each neighbour."""
        steps = _steps(own[around.rows[part]], rows, around.neighbours[part])
        steady, traces = _steadied(steps.mT.copy() @ steps, reg)
        weights = 1 - (steps @ np.linalg.solve(steady, (np.ones(k) @ steps)[:, :, None] / traces))[:, :, 0]
        return weights / weights.sum(axis=1, keepdims=True)

    return np.concatenate(pool.each(by_columns, spans(count, k * n_columns, _CACHED_CELLS // 4)))


def standard_residuals(rows: Block, groups: Sequence[Neighbourhoods], reg: float) -> csr_array:
    """I − W (Roweis and Saul, 2000)."""
    parts = [
        _residuals(around.rows, around.neighbours, barycentres(rows, rows, around, reg), rows.shape[0])
        for around in groups
    ]
    if len(parts) == 1:
        return parts[0]
    return vstack(parts, "csr")[np.argsort(np.concatenate([around.rows for around in groups]))]


def modified_residuals(
    rows: Block, groups: Sequence[Neighbourhoods], reg: float, n_components: int
) -> csr_array:
    """Like I − W, with a row for each of several nearly best weight vectors (Zhang and Wang, 2007)."""
    grams = [_of_grams(lambda batch: batch, rows, rows, around) for around in groups]
    spectra = [_spectra(batch) for batch in grams]
    # For each number s of flat directions, their variance over that of the others.
    ratios = [_flatness(values) for values, _ in spectra]
    usual = np.median(np.concatenate([_at(ratio, n_components) for ratio in ratios]))
    parts = []
    for around, batch, (_, vectors), ratio in zip(groups, grams, spectra, ratios, strict=True):
        counts = np.maximum(((ratio < usual) | (ratio == 0)).sum(axis=1), 1)
        used = np.arange(batch.shape[1]) < counts[:, None]
        weights = _spread_weights(vectors.mT * used[:, :, None], used, _solve(batch, reg))[used]
        owner = np.nonzero(used)[0]
        parts.append(_residuals(around.rows[owner], around.neighbours[owner], weights, rows.shape[0]))
    return vstack(parts, "csr")


def _of_grams(
    use: Callable[[np.ndarray], np.ndarray], own: Block, rows: Block, around: Neighbourhoods
) -> np.ndarray:
    """``use`` on batches of the Gram matrices of the steps from each row to its neighbours."""
    count, k = around.neighbours.shape

    def work(part: slice) -> np.ndarray:
        grams = form(own[around.rows[part]], rows, around.neighbours[part])
        if around.shrink is not None:
            grams *= around.shrink[part, :, None] * around.shrink[part, None, :]
        return use(grams)

    form, parts = _grams, spans(count, k * max(rows.shape[1], k), _CACHED_CELLS)
    if issparse(rows):
        form, parts = _sparse_grams, spans(count, k, _SPARSE_STEPS)
    elif rows.shape[1] >= _LONG and count * rows.shape[1] >= COMPILED_CELLS:
        form, parts = _compiled_grams, spans(count, max(rows.shape[1], k * k), 2 * _CACHED_CELLS)
    return np.concatenate(pool.each(work, parts))


def _steps(centres: np.ndarray, rows: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    steps = rows.take(neighbours, axis=0)
    steps -= centres[:, None, :]
    return steps


def _grams(centres: np.ndarray, rows: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    return (steps := _steps(centres, rows, neighbours)) @ steps.mT


def _sparse_grams(centres: Block, rows: Block, neighbours: np.ndarray) -> np.ndarray:
    count, k = neighbours.shape
    steps = rows[neighbours.ravel()] - centres[np.arange(count).repeat(k)]
    return np.einsum("iaib->iab", (steps @ steps.T).toarray().reshape(count, k, count, k)).copy()


def _compiled_grams(centres: np.ndarray, rows: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    from fewdims.neighbors.compiled import fixed

    from . import kernels

    return kernels.grams(fixed(centres), fixed(rows), fixed(neighbours, np.intp))


def _steadied(grams: np.ndarray, reg: float) -> tuple[np.ndarray, np.ndarray]:
    """Each over its trace, with ``reg`` added to its diagonal; and those traces."""
    traces = np.maximum(grams.trace(0, 1, 2), _TINY)[:, None, None]
    steady = np.divide(grams, traces, order="C")
    steady.reshape(len(grams), -1)[:, :: grams.shape[1] + 1] += max(reg, _NULL)
    return steady, traces


def _solve(grams: np.ndarray, reg: float) -> np.ndarray:
    weights = np.linalg.solve(_steadied(grams, reg)[0], np.ones(grams.shape[1]))
    return weights / weights.sum(axis=1, keepdims=True)


def _spectra(grams: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ascending eigenvalues, with rounding set to 0, and eigenvectors."""
    batches = [grams[part] for part in spans(len(grams), grams[0].size, _CACHED_CELLS // 8)]
    values, vectors = map(np.concatenate, zip(*pool.each(np.linalg.eigh, batches), strict=True))
    return np.where(values > _NULL * values[:, -1:], values, 0), vectors


def _flatness(values: np.ndarray) -> np.ndarray:
    """Column s holds the sum of the s + 1 least values over the sum of the rest."""
    low = np.cumsum(values, axis=1)
    return low[:, :-1] / np.maximum(low[:, -1:] - low[:, :-1], _TINY)


def _at(ratio: np.ndarray, n_components: int) -> np.ndarray:
    """The flatness of all but the ``n_components`` greatest values."""
    return ratio[:, -n_components] if n_components <= ratio.shape[1] else np.zeros(len(ratio))


def _spread_weights(flat: np.ndarray, used: np.ndarray, best: np.ndarray) -> np.ndarray:
    """Reflect each row's flat directions so that their sums are equal, and top each up to 1 with ``best``."""
    sums = flat.sum(axis=2)
    even = np.sqrt((sums**2).sum(axis=1) / used.sum(axis=1))[:, None]
    normal = even * used - sums
    length = np.linalg.norm(normal, axis=1, keepdims=True)
    normal /= np.where(length > 1e-12, length, np.inf)
    flat -= 2 * normal[:, :, None] * (normal[:, None, :] @ flat)
    flat += ((1 - even) * best)[:, None, :]
    return flat


def _residuals(owners: np.ndarray, neighbours: np.ndarray, weights: np.ndarray, n_rows: int) -> csr_array:
    """A row for each weight vector: 1 at its owner, less the weights."""
    count, k = weights.shape
    values, columns = np.column_stack([np.ones(count), -weights]), np.column_stack([owners, neighbours])
    return csr_array((values.ravel(), columns.ravel(), (k + 1) * np.arange(count + 1)), (count, n_rows))
