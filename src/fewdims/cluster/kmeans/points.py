"""The rows to be clustered, in the form that every other file here assumes."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fewdims.cluster.directions import unit_rows
from fewdims.matrix import Block, InMemory, Matrix, blocks, moments, require_finite
from fewdims.matrix.checks import fits_in_memory
from fewdims.matrix.devices import namespace, to_host

from .steps import SMALL_TABLE, small, steps_for

# Distances within these factors of 1 can be squared and summed.
_SAFE_IN_FLOAT32, _SAFE_IN_FLOAT64 = 1e9, 1e100
_CANCELLED = 1e-8


@dataclass(frozen=True)
class Space:
    """Where distances are measured: on rows of unit length, or in a ``unit`` that keeps squares in range."""

    cosine: bool
    dtype: np.dtype
    unit: float = 1.0

    def rows(self, matrix: Matrix) -> Matrix:
        if self.cosine:
            return matrix.map(unit_rows)
        if self.unit == 1:
            return matrix
        return matrix.map(blocks.affine, np.full(matrix.shape[1], 1 / self.unit), None, self.dtype)

    def centres(self, centres: np.ndarray) -> np.ndarray:
        centres = np.ascontiguousarray(centres if self.unit == 1 else centres / self.unit, self.dtype)
        return centres if centres.flags.carray else centres.copy()

    def distances(self, squares: Any, filled: Any) -> Any:
        """It may overwrite ``squares``. ``filled`` is 0 for a row of zeros, whose cosines are 0; else 1."""
        if self.cosine:
            return (squares + (1 - filled)) / 2
        squares **= 0.5
        return squares if self.unit == 1 else squares * self.unit

    def inertia(self, squares: Any) -> Any:
        """Squared distances as the user counts them. Between unit vectors, they are twice 1 − cos."""
        with np.errstate(over="ignore"):
            return squares * (0.5 if self.cosine else self.unit) * self.unit


@dataclass(frozen=True)
class Points:
    """Finite rows in their space, with their weights (or None) and the mean variance of their columns."""

    matrix: Matrix
    weights: Any
    space: Space
    variance: float


def prepare(matrix: Matrix, weights: Any, cosine: bool, names: Any = None) -> Points:
    space = Space(cosine, blocks.float_dtype(matrix.dtype))
    rows = _at_hand(space.rows(matrix), matrix)
    if cosine:
        weights = _without_blank_rows(matrix, weights)
    if 1 / _SAFE_IN_FLOAT32 < math.sqrt(variance := _variance(rows, weights)) < _SAFE_IN_FLOAT32:
        return Points(rows, weights, space, variance)
    require_finite(matrix, names)
    peak = rows.sweep(lambda block, _: (None, blocks.peaks(block).max()), merge=max)[1]
    safe = 1 / _SAFE_IN_FLOAT64 < peak < _SAFE_IN_FLOAT64
    unit = 1.0 if safe else 2.0 ** max(math.frexp(peak)[1] - 1, -1000)
    rows = Space(False, np.dtype(np.float64), unit).rows(rows)
    return Points(rows, weights, Space(cosine, np.dtype(np.float64), unit), _variance(rows, weights))


def _at_hand(rows: Matrix, source: Matrix) -> Matrix:
    """Rounds read scattered rows, so one copy of resident ones by rows soon pays for itself."""
    if not (rows.traits.resident and rows.traits.host):
        return rows
    if rows.traits.sparse and math.prod(rows.shape) < SMALL_TABLE:  # SciPy's cost for each call would rule.
        return InMemory(rows.collect().toarray())
    first = rows.example()
    ready = rows is source and isinstance(rows, InMemory) and (issparse(first) or first.flags.c_contiguous)
    if ready or not fits_in_memory(3 * rows.traits.stored * rows.dtype.itemsize):
        return rows
    if isinstance(rows, InMemory) and rows.traits.stored < SMALL_TABLE:
        return InMemory(np.ascontiguousarray(rows.collect()))
    return InMemory(rows.map(lambda block: block).collect())


def _variance(rows: Matrix, weights: Any) -> float:
    if weights is None and isinstance(rows, InMemory) and steps_for(rows, 1) is small:
        with np.errstate(all="ignore"):
            block = rows.collect().astype(np.float64, copy=False)
            sums, squares = np.ones(len(block)).dot(block), float(np.vdot(block, block))
            if (scatter := squares - float(sums.dot(sums)) / len(block)) > _CANCELLED * squares:
                return scatter / block.size
    summary = moments(rows, weights, full=False)
    return float(summary.squares.sum() / summary.count / rows.shape[1])


def _without_blank_rows(matrix: Matrix, weights: Any) -> Any:
    """A row of zeros has no direction, so it must not pull on any centre."""
    weights, (blank, left) = matrix.sweep(weigh_directions, state=weights)
    if not left:
        raise ValueError("Every row that has weight is all zeros, so there is no direction to cluster by.")
    if blank:
        warnings.warn(
            f"{blank:,} of {matrix.shape[0]:,} rows are all zeros and have no direction. "
            "They get a label, but it means nothing, and they move no centre.",
            stacklevel=4,
        )
    return weights


def weigh_directions(block: Block, weights: Any) -> tuple[np.ndarray, tuple[int, int]]:
    """A step that takes the weight off rows of zeros, and counts them and the rows that still have weight."""
    if issparse(block):
        filled = np.diff(np.r_[0, np.cumsum(block.data != 0)][block.indptr]) > 0
    else:
        filled = to_host(namespace(block).any(block != 0, axis=1))
    weights = filled * (1.0 if weights is None else weights)
    return weights, (int(np.count_nonzero(~filled)), int(np.count_nonzero(weights)))
