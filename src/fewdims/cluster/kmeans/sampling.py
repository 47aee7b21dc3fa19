"""A bounded sample on the host that stands for all the rows, wherever they live."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse, vstack

from fewdims.matrix import Block, InMemory, row_numbers, take_rows

from .lloyd import assign, weighted
from .points import Points

_GOLDEN = 0.6180339887498949


def whole(points: Points) -> Points:
    """All the rows, on the host."""
    matrix = points.matrix
    weights = None if points.weights is None else np.asarray(points.weights)
    if isinstance(matrix, InMemory) and matrix.traits.host and matrix.dtype == points.space.dtype:
        return points if weights is None else replace(points, weights=weights)
    return _as_points(points, take_rows(matrix, np.arange(matrix.shape[0])), weights)


def draw(points: Points, count: int, rng: np.random.Generator, centres: np.ndarray | None = None) -> Points:
    """About ``count`` rows, each weighted by the inverse of its chance, so that sums keep their size.

    Heavy rows have a better chance, and so have those far from ``centres``: a small, distant cluster then
    shows in the sample, where an even draw would miss it.
    """
    matrix, weights = points.matrix, points.weights
    squares, inertia = (None, 0.0) if centres is None else assign(matrix, centres, weights)[1:]
    filled = matrix.shape[0] if weights is None else int((weights > 0).sum())
    mass = filled if weights is None else float(weights.sum())
    shares = np.array([1 / filled, 1 / mass, 2 / inertia if inertia else 0]) * count / (4 if inertia else 2)
    _, parts = matrix.sweep(_draw, shares, rng.random(), state=(row_numbers(matrix), weights, squares))
    rows, kept = zip(*parts, strict=True)
    joined = vstack(rows, "csr") if issparse(rows[0]) else np.concatenate(rows)
    return _as_points(points, joined, np.concatenate(kept))


def _draw(block: Block, state: Any, shares: np.ndarray, phase: float) -> tuple[None, list[Any]]:
    numbers, weights, squares = state
    even = shares[0] if weights is None else shares[0] * (weights > 0)
    chance = even + weighted(shares[1] + (0 if squares is None else shares[2] * squares), weights)
    # Multiples of the golden ratio fill the unit interval evenly, and do not depend on where blocks are cut.
    turns = numbers * _GOLDEN + phase
    places = np.flatnonzero(turns - np.floor(turns) < chance)
    kept = 1 / np.minimum(np.broadcast_to(chance, numbers.shape)[places], 1)
    return None, [(take_rows(InMemory(block), places), kept if weights is None else kept * weights[places])]


def _as_points(points: Points, rows: Block, weights: np.ndarray | None) -> Points:
    return replace(points, matrix=InMemory(rows.astype(points.space.dtype, copy=False)), weights=weights)
