"""The top eigenpairs of several covariance matrices at once: descending values, and vectors as rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fewdims.matrix import pool

# Up to here, all the eigenvectors cost little more than a few.
_FEW_COLUMNS = 80
# Stacks smaller than this are done before a thread could wake.
_TINY_CELLS = 4_000
# A pair may miss this share of the first variance that is left out, and so still less of SPE's spread.
_MISSED = 3e-3
_MOST_ROUNDS, _HIGHEST_DEGREE = 20, 6
# A filter may favour the first vector over the last by this many digits.
_DIGITS = 12


def on_pool(work: Callable[..., Any], *stacks: np.ndarray) -> list[np.ndarray]:
    """The stacks that ``work`` gives for these, with a part of them on each thread."""
    if len(stacks[0]) == 1 or stacks[0].size < _TINY_CELLS:
        return list(work(*stacks))
    parts = zip(*(np.array_split(stack, min(pool.cpus(), len(stack))) for stack in stacks), strict=True)
    return [np.concatenate(found) for found in zip(*pool.each(lambda part: work(*part), parts), strict=True)]


def exact_tops(covariances: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = (part[..., : -k - 1 : -1] for part in on_pool(np.linalg.eigh, covariances))
    return values, np.ascontiguousarray(vectors.mT)


def repays_iterating(size: int, k: int) -> bool:
    return size > max(_FEW_COLUMNS, 4 * _width(k))


def close_tops(
    apply: Callable[[np.ndarray], np.ndarray], count: int, size: int, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """By subspace iteration with a Chebyshev filter (Rutishauser, 1970). ``apply`` takes a stack of columns.

    The start is random. The plane of all the rows would be nearer, but it has seen the held-out ones, and
    whatever was left of it would make the limits too tight.
    """
    start = np.random.default_rng(0).standard_normal((size, _width(k)))
    basis = apply(np.broadcast_to(start, (count, *start.shape)))
    for turn in range(_MOST_ROUNDS + 1):
        (basis,) = on_pool(lambda part: np.linalg.qr(part)[:1], basis)
        values, basis, image, misses = on_pool(_ritz, basis, apply(basis))
        top, last = values[:, :1], np.maximum(values[:, -1:], 1e-16 * values[:, :1] + 1e-300)
        allowed = _MISSED * values[:, :k] * np.abs(values[:, k, None]) + (1e-13 * top) ** 2
        if turn == _MOST_ROUNDS or (turn and (misses[:, :k] <= allowed).all()):
            break
        degree = min(3 + turn // 2, _HIGHEST_DEGREE, int(_DIGITS / np.log10(4 + 4 * (top / last).max())))
        # Chebyshev's recurrence damps the spectrum from 0 to the last value.
        stretch = 4 / last[:, None]
        before, basis = basis, image * (stretch / 2) - basis
        for _ in range(degree - 1):
            before, basis = basis, apply(basis) * stretch - 2 * basis - before
    return values[:, :k], np.ascontiguousarray(basis[..., :k].mT)


def _width(k: int) -> int:
    return k + 4 + k // 5


def _ritz(basis: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, ...]:
    """Values, vectors, their images, and their squared residuals."""
    negated, rotation = np.linalg.eigh(-(basis.mT @ image))
    basis, image = basis @ rotation, image @ rotation
    residuals = image + basis * negated[:, None]
    return -negated, basis, image, np.einsum("fij,fij->fj", residuals, residuals)
