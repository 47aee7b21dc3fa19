"""Initial factors. Each method gives W as per-row state, and H transposed."""

from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from fewdims.linalg import decompose
from fewdims.matrix import Matrix, blocks, materialized, row_numbers
from fewdims.matrix.devices import cast, namespace, numpy_dtype, to_device, to_host
from fewdims.typing import Block

from .factors import FLOAT64
from .validation import NonNegativeData, column_sums

Init: TypeAlias = Literal["rotated", "nndsvd", "nndsvda", "nndsvdar", "random", "counts"]
Factors: TypeAlias = tuple[np.ndarray, np.ndarray]

_SVD_TOLERANCE = 1e-4
_NEGLIGIBLE = 1e-6
# Multiplicative updates are slow to undo a bold start, so components start alike, by this much to 1.
_EVENNESS = 5
# Enough to separate two components that would start alike.
_JITTER = 0.1
# The share of its mean that is added to a rotated component: zeros lead to worse minima.
_FILL = 0.3
_ROTATION_STEPS, _ROTATION_TOLERANCE = 10, 1e-4
# Rotated axes whose sizes differ by more than this have closed in on a few outlying rows.
_UNEVEN = 3


def initial_factors(data: NonNegativeData, k: int, init: Init, seed: int) -> Factors:
    """W and Hᵀ by the named method."""
    match init:
        case "rotated":
            return _from_rotated_svd(data.matrix, k, seed)
        case "counts":
            return _for_counts(data.matrix, k, seed)
        case "random":
            return _at_random(data.matrix, k, seed)
        case _:
            return _nndsvd(data, k, init, seed)


def column_shares(matrix: Matrix, sums: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Nearly even shares of each column among k components, tilted by the singular vectors of the counts.

    The SVD is of their roots, with common columns damped: raw counts would give it to a few long rows.
    """
    shares = np.random.default_rng(seed).uniform(_EVENNESS, _EVENNESS + _JITTER, (len(sums), k))
    # Means are taken as products, which are several times faster.
    row_mean, column_mean = np.full(k, 1 / k), np.full(len(sums), 1 / len(sums))
    if k <= min(matrix.shape):
        roots = materialized(matrix.map(_damped_roots, (sums + sums.mean()) ** -0.25), 4)
        axes, values, _ = _singular_vectors(roots, k, seed)
        tilts = np.maximum(_rotated(axes, values, power=2)[0], 0)
        sizes = sums / (np.einsum("ij,ij->i", tilts, tilts) + _NEGLIGIBLE**2) @ tilts**2
        if sizes.max() > _UNEVEN * sizes.min():
            tilts = np.maximum(axes * _dominant_signs(axes), 0)
        tilts += 0.01 / np.sqrt(len(sums))  # A column that is in no singular vector stays even.
        tilts /= column_mean @ tilts
        tilts /= (tilts @ row_mean)[:, None]
        shares += tilts
    shares /= k * (shares @ row_mean)[:, None]
    return shares


def _half_normal(numbers: np.ndarray, k: int, seed: int) -> np.ndarray:
    """``k`` random values for each numbered row, the same however the rows are cut into blocks."""
    stream = np.random.PCG64(seed).advance(int(numbers[0]) * k)
    return -special.ndtri((1 - np.random.Generator(stream).random((len(numbers), k))) / 2)


def _at_random(matrix: Matrix, k: int, seed: int) -> Factors:
    n_rows, n_columns = matrix.shape
    size = np.sqrt(column_sums(matrix).mean() / n_rows / k)

    def step(block: Block, numbers: np.ndarray) -> tuple[np.ndarray, None]:
        return to_device(block, size * _half_normal(numbers, k, seed)), None

    weights = matrix.sweep(step, state=row_numbers(matrix))[0]
    return weights, size * _half_normal(np.arange(n_columns) + n_rows, k, seed)


def _singular_vectors(matrix: Matrix, k: int, seed: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The top right singular vectors as columns, with zeros for null ones; their values; the mean of X."""
    found = decompose(matrix, k, tol=_SVD_TOLERANCE, seed=seed).top(k)
    is_nonzero = found.values > _NEGLIGIBLE * found.values[0]
    return (
        np.multiply(found.axes.T, is_nonzero, order="C"),
        found.values * is_nonzero,
        float(found.mean.mean()),
    )


def _dominant_signs(axes: np.ndarray) -> np.ndarray:
    """For each column, the sign of the entries that hold most of its sum of squares."""
    return np.sign(np.einsum("ij,ij->j", axes, np.abs(axes)) + _NEGLIGIBLE)


def _rotated(axes: np.ndarray, values: np.ndarray, power: int) -> tuple[np.ndarray, np.ndarray]:
    """Axes rotated to maximise a ``power`` of their positive entries, and the norms of the data along them.

    Each then points at one component. A singular vector contrasts several, which starts a fit near a saddle.
    """
    k, heaviest = len(values), _heaviest_rows(axes)
    rotation = np.diag(_dominant_signs(heaviest))
    for _ in range(_ROTATION_STEPS):
        gradient = heaviest.T @ np.maximum(heaviest @ cast(rotation, heaviest.dtype), 0) ** (power - 1)
        # A trace of the last rotation keeps null axes where they are.
        left, _, right = np.linalg.svd(gradient + _NEGLIGIBLE * abs(gradient).max() * cast(rotation, FLOAT64))
        before, rotation = rotation, left @ right
        if np.vdot(before, rotation) > k - _ROTATION_TOLERANCE:
            break
    norms = np.sqrt(values**2 @ rotation**2)
    order = np.argsort(-norms.astype(np.float32), kind="stable")
    return axes @ rotation[:, order], norms[order]


def _heaviest_rows(axes: np.ndarray) -> np.ndarray:
    """The rows that decide a rotation. They fade out towards the cut, so that no tie there matters."""
    count = max(1000, 10 * axes.shape[1])
    if len(axes) < 2 * count:
        return axes
    sizes = np.einsum("ij,ij->i", axes, axes)
    cut = 0.9 * np.partition(sizes, -count)[-count]
    return (axes[sizes > cut] * (1 - cut / sizes[sizes > cut, None])).astype(np.float32)


def _scores(block: Block, axes: np.ndarray) -> np.ndarray:
    return blocks.times(block, None, cast(axes, blocks.float_dtype(numpy_dtype(block))))


def _from_rotated_svd(matrix: Matrix, k: int, seed: int) -> Factors:
    axes, values, _ = _singular_vectors(matrix, k, seed)
    axes, norms = _rotated(axes, values, power=3)
    is_null = norms <= _NEGLIGIBLE * norms[0]
    if is_null.any():  # There may be more components than the rank.
        axes[:, is_null] = _half_normal(np.arange(len(axes)), int(is_null.sum()), seed) / np.sqrt(len(axes))
        norms[is_null] = _JITTER * norms[~is_null][-1]
    roots = np.sqrt(norms)
    scoring, components = axes / (roots * (1 + _FILL)), np.maximum(axes, 0) * roots
    components += np.full(len(components), _FILL / len(components)) @ components

    def step(block: Block, _: None) -> tuple[np.ndarray, None]:
        scores = _scores(block, scoring)
        return scores * cast(scores > 0, numpy_dtype(scores)), None

    return matrix.sweep(step)[0], components


def _for_counts(matrix: Matrix, k: int, seed: int) -> Factors:
    sums = column_sums(matrix)
    size = np.sqrt(sums.sum() / k)  # The sum of each component, and of its weights.
    even = np.full((len(sums), 1), 1 / (k * size))

    def step(block: Block, _: None) -> tuple[np.ndarray, None]:
        return blocks.times(block, None, even) * to_device(block, np.ones(k)), None

    return matrix.sweep(step)[0], column_shares(matrix, sums, k, seed) * (sums / size)[:, None]


def _damped_roots(block: Block, damping: np.ndarray) -> Block:
    values = cast(blocks.stored_values(block), FLOAT64)
    return blocks.affine(blocks.with_values(block, namespace(values).sqrt(values)), damping, None, FLOAT64)


def _nndsvd(data: NonNegativeData, k: int, init: Init, seed: int) -> Factors:
    """The larger non-negative half of each singular pair (Boutsidis and Gallopoulos, 2008)."""
    matrix = data.matrix
    axes, _, mean = _singular_vectors(matrix, k, seed)

    def project(block: Block, _: None) -> tuple[np.ndarray, np.ndarray]:
        scores = _scores(block, axes)
        return scores, _signed_squares(scores)

    scores, squares = matrix.sweep(project)
    left, right = np.sqrt(squares), np.sqrt(_signed_squares(axes))
    half = np.argmax(left * right, axis=0)
    left, right, signs = np.choose(half, left), np.choose(half, right), 1 - 2 * half
    balance = np.sqrt(np.divide(right, left, out=np.ones(k), where=left * right > 0))
    # Factors scale as the root of the data, so the mean alone would tie the start to its units.
    root = float(np.sqrt(data.peak))
    fill = {"nndsvd": 0, "nndsvda": 1, "nndsvdar": 0.01}[init] * mean / root

    def filled(factor: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        filler = fill * _half_normal(numbers, k, seed) if init == "nndsvdar" else np.full(k, fill)
        return namespace(factor).where(factor > _NEGLIGIBLE * root, factor, to_device(factor, filler))

    def finish(block: Block, state: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, None]:
        rows, numbers = state
        return filled(cast(rows, FLOAT64) * to_device(rows, signs * balance), numbers), None

    weights = matrix.sweep(finish, state=(scores, row_numbers(matrix)))[0]
    return weights, filled(axes * (signs / balance), np.arange(len(axes)) + matrix.shape[0])


def _signed_squares(vectors: np.ndarray) -> np.ndarray:
    """The squared norms of the positive and of the negative entries of each column."""
    xp = namespace(vectors)
    ones, signed = xp.ones_like(vectors[:, 0]), vectors * xp.abs(vectors)
    net, whole = (to_host(ones @ squares).astype(np.float64) for squares in (signed, xp.abs(signed)))
    return np.array([whole + net, whole - net]).clip(0) / 2
