"""Starting factors. Each gives W as per-row state, and H transposed."""

from typing import Any

import numpy as np
from scipy import special
from scipy.sparse import issparse

from fewdims.linalg import decompose
from fewdims.matrix import Block, InMemory, Matrix, blocks, row_numbers
from fewdims.matrix.devices import cast, namespace, numpy_dtype, to_device, to_host
from fewdims.matrix.protocol import BLOCK_CELLS

from .layout import with_values
from .survey import Survey, column_sums

STARTS = ("rotated", "nndsvd", "nndsvda", "nndsvdar", "random", "counts")

_SVD_TOLERANCE = 1e-4
_NEGLIGIBLE = 1e-6
# Multiplicative updates are slow to undo a bold start.
_EVENNESS = 5
# Enough to part two components that would start alike.
_JITTER = 0.1
_FILL = 0.3  # of its mean, added to a rotated part: zeros lead to worse minima
_TURNS, _STILL, _UNEVEN = 10, 1e-4, 3


def start(data: Survey, k: int, init: str, seed: int) -> tuple[Any, np.ndarray]:
    plain = {"rotated": _from_rotation, "counts": _for_counts, "random": _at_random}.get(init)
    return plain(data.matrix, k, seed) if plain else _from_svd(data, k, init, seed)


def noise(numbers: np.ndarray, k: int, seed: int) -> np.ndarray:
    """``k`` half-normal values for each numbered row, the same however the rows are cut into blocks."""
    stream = np.random.PCG64(seed).advance(int(numbers[0]) * k)
    return -special.ndtri((1 - np.random.Generator(stream).random((len(numbers), k))) / 2)


def _at_random(matrix: Matrix, k: int, seed: int) -> tuple[Any, np.ndarray]:
    n_rows, n_columns = matrix.shape
    size = np.sqrt(column_sums(matrix).mean() / n_rows / k)

    def step(block: Block, numbers: np.ndarray) -> tuple[Any, None]:
        return to_device(block, size * noise(numbers, k, seed)), None

    weights = matrix.sweep(step, state=row_numbers(matrix))[0]
    return weights, size * noise(np.arange(n_columns) + n_rows, k, seed)


def leanings(matrix: Matrix, sums: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Nearly even shares of each column among k parts, tilted by the main patterns of the counts.

    The SVD is of their roots, with common columns damped: raw counts would give it to a few long rows.
    """
    shares = np.random.default_rng(seed).uniform(_EVENNESS, _EVENNESS + _JITTER, (len(sums), k))
    across, down = np.full(k, 1 / k), np.full(len(sums), 1 / len(sums))  # Products are the fastest means.
    if k <= min(matrix.shape):
        roots: Matrix = matrix.map(_damped_roots, (sums + sums.mean()) ** -0.25)
        traits = matrix.traits  # Its SVD takes many passes.
        if traits.resident and traits.host and (traits.sparse or traits.stored <= BLOCK_CELLS):
            roots = InMemory(roots.collect())
        axes, values, _ = _axes(roots, k, seed)
        halves = np.maximum(_rotated(axes, values, power=2)[0], 0)
        sizes = sums / (np.einsum("ij,ij->i", halves, halves) + _NEGLIGIBLE**2) @ halves**2
        if sizes.max() > _UNEVEN * sizes.min():  # Axes closed in on a few odd rows, which spoils topics.
            halves = np.maximum(axes * _leading_signs(axes), 0)
        halves += 0.01 / np.sqrt(len(sums))  # A column that is in no pattern stays even.
        halves /= down @ halves
        halves /= (halves @ across)[:, None]
        shares += halves
    shares /= k * (shares @ across)[:, None]
    return shares


def _axes(matrix: Matrix, k: int, seed: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The top right singular vectors as columns, with zeros for null ones; their values; the cells' mean."""
    found = decompose(matrix, k, tol=_SVD_TOLERANCE, seed=seed).top(k)
    live = found.values > _NEGLIGIBLE * found.values[0]
    return np.multiply(found.axes.T, live, order="C"), found.values * live, float(found.mean.mean())


def _leading_signs(axes: np.ndarray) -> np.ndarray:
    return np.sign(np.einsum("ij,ij->j", axes, np.abs(axes)) + _NEGLIGIBLE)


def _rotated(axes: np.ndarray, values: np.ndarray, power: int) -> tuple[np.ndarray, np.ndarray]:
    """Axes turned to raise a ``power`` of their positive entries, and the norms of the data along them.

    Each then points at one part. A singular vector contrasts several, which starts a fit near a saddle.
    """
    heavy, k = axes, len(values)
    if len(axes) >= 2 * (count := max(1000, 10 * k)):  # The heaviest columns decide.
        sizes = np.einsum("ij,ij->i", axes, axes)
        level = 0.9 * np.partition(sizes, -count)[-count]  # They fade out, so no tie at the cut matters.
        heavy = (axes[sizes > level] * (1 - level / sizes[sizes > level, None])).astype(np.float32)
    turn = np.diag(_leading_signs(heavy))
    for _ in range(_TURNS):
        slopes = heavy.T @ np.maximum(heavy @ cast(turn, heavy.dtype), 0) ** (power - 1)
        left, _, right = np.linalg.svd(slopes + _NEGLIGIBLE * abs(slopes).max() * turn.astype(np.float64))
        before, turn = turn, left @ right
        if np.vdot(before, turn) > k - _STILL:
            break
    norms = np.sqrt(values**2 @ turn**2)
    order = np.argsort(-norms.astype(np.float32), kind="stable")
    return axes @ turn[:, order], norms[order]


def _from_rotation(matrix: Matrix, k: int, seed: int) -> tuple[Any, np.ndarray]:
    axes, norms = _rotated(*_axes(matrix, k, seed)[:2], power=3)
    if (null := norms <= _NEGLIGIBLE * norms[0]).any():  # There may be more parts than the rank.
        axes[:, null] = noise(np.arange(len(axes)), int(null.sum()), seed) / np.sqrt(len(axes))
        norms[null] = _JITTER * norms[~null][-1]
    roots = np.sqrt(norms)
    scoring, parts = axes / (roots * (1 + _FILL)), np.maximum(axes, 0) * roots
    parts += np.full(len(parts), _FILL / len(parts)) @ parts

    def step(block: Block, _: None) -> tuple[Any, None]:
        scores = blocks.times(block, None, scoring.astype(blocks.float_dtype(numpy_dtype(block)), copy=False))
        return scores * cast(scores > 0, numpy_dtype(scores)), None

    return matrix.sweep(step)[0], parts


def _for_counts(matrix: Matrix, k: int, seed: int) -> tuple[Any, np.ndarray]:
    sums = column_sums(matrix)
    size = np.sqrt(sums.sum() / k)  # The sum of each part, and of its weights.
    even = np.full((len(sums), 1), 1 / (k * size))

    def step(block: Block, _: None) -> tuple[Any, None]:
        weights = blocks.times(block, None, even)
        return weights * to_device(weights, np.ones(k)), None

    return matrix.sweep(step)[0], leanings(matrix, sums, k, seed) * (sums / size)[:, None]


def _damped_roots(block: Block, damping: np.ndarray) -> Block:
    if issparse(block):
        return with_values(block, np.sqrt(block.data) * damping[block.indices])
    return namespace(block).sqrt(cast(block, damping.dtype)) * to_device(block, damping)


def _from_svd(data: Survey, k: int, init: str, seed: int) -> tuple[Any, np.ndarray]:
    """The larger non-negative half of each singular pair (Boutsidis and Gallopoulos, 2008)."""
    matrix = data.matrix
    axes, _, mean = _axes(matrix, k, seed)

    def project(block: Block, _: None) -> tuple[Any, np.ndarray]:
        scores = blocks.times(block, None, axes.astype(blocks.float_dtype(numpy_dtype(block))))
        return scores, _halves(scores)

    scores, squares = matrix.sweep(project)
    left, right = np.sqrt(squares), np.sqrt(_halves(axes))
    half = np.argmax(left * right, axis=0)
    left, right, signs = np.choose(half, left), np.choose(half, right), 1 - 2 * half
    balance = np.sqrt(np.divide(right, left, out=np.ones(k), where=left * right > 0))
    # Factors scale as the root of the data, so the mean alone would tie the start to its units.
    root = float(np.sqrt(data.peak))
    fill = {"nndsvd": 0, "nndsvda": 1, "nndsvdar": 0.01}[init] * mean / root

    def filled(factor: Any, numbers: np.ndarray) -> Any:
        blank = fill * noise(numbers, k, seed) if init == "nndsvdar" else np.full(k, fill)
        return namespace(factor).where(factor > _NEGLIGIBLE * root, factor, to_device(factor, blank))

    def finish(_: Block, state: tuple[Any, np.ndarray]) -> tuple[Any, None]:
        return filled(cast(state[0], balance.dtype) * to_device(state[0], signs * balance), state[1]), None

    weights = matrix.sweep(finish, state=(scores, row_numbers(matrix)))[0]
    return weights, filled(axes * (signs / balance), np.arange(len(axes)) + matrix.shape[0])


def _halves(vectors: Any) -> np.ndarray:
    """The squared norms of the positive and of the negative entries of each column."""
    xp = namespace(vectors)
    ones, signed = xp.ones_like(vectors[:, 0]), vectors * xp.abs(vectors)
    net, whole = (to_host(ones @ squares).astype(np.float64) for squares in (signed, xp.abs(signed)))
    return np.array([whole + net, whole - net]).clip(0) / 2
