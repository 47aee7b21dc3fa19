"""Hierarchical alternating least squares (HALS): coordinate descent on each row of a factor.

Either factor solves ``min ½ xᵀGx − bᵀx`` over x ≥ 0 for each of its rows, where G is the other factor's Gram
matrix and b the row's product with it.
"""

from typing import Protocol, TypeAlias

import numpy as np

from fewdims.matrix import blocks
from fewdims.matrix.devices import cast, namespace, numpy_dtype, to_device, to_host
from fewdims.typing import Block

from . import least_squares
from .factors import Iterates, inner
from .least_squares import Splitting

# A component whose sum of squares is below this is empty. Its weights stay as they are, and may revive it.
EMPTY = 1e-30
SWEEPS = 2

# Of an extrapolated factor: its Gram matrix, its sum, and its inner product with the products b.
Totals: TypeAlias = tuple[np.ndarray, float, float]


class HalsBackend(Protocol):
    """The steps of Frobenius loss. Factors are padded with zeros to a multiple of ``lanes`` columns."""

    lanes: int

    def times(self, block: Block, components: np.ndarray) -> np.ndarray:
        """X · Hᵀ, in the factor's dtype."""

    def transposed_times(self, block: Block, weights: np.ndarray) -> np.ndarray:
        """Xᵀ · W, in the factor's dtype."""

    def update(
        self, products: np.ndarray, factor: Iterates, gram: np.ndarray, l1: float, momentum: float
    ) -> Totals:
        """Descend from the extrapolated factor, and extrapolate again. ``gram`` is k × k, without padding."""

    def least_squares(self, splitting: Splitting, targets: np.ndarray) -> np.ndarray:
        """The exact non-negative solution for each row of float64 ``targets``."""


class PortableHals:
    """`HalsBackend` in the array API."""

    lanes = 1

    def times(self, block: Block, components: np.ndarray) -> np.ndarray:
        return cast(blocks.times(block, None, components), components.dtype)

    def transposed_times(self, block: Block, weights: np.ndarray) -> np.ndarray:
        return cast(blocks.transposed_times(block, None, weights), numpy_dtype(weights))

    def update(
        self, products: np.ndarray, factor: Iterates, gram: np.ndarray, l1: float, momentum: float
    ) -> Totals:
        xp, k = namespace(products), len(gram)
        value, extrapolated = factor
        diagonal = gram.diagonal()[:, None] + EMPTY
        couplings = gram / diagonal
        np.fill_diagonal(couplings, 0)
        couplings = to_device(products, couplings)
        # Each row of these transposes is one coordinate.
        coordinates = _transposed(extrapolated[:, :k])
        targets = _transposed(products[:, :k] - l1) / to_device(products, diagonal)
        zero = xp.zeros_like(couplings[0, 0])
        for j in np.flatnonzero(gram.diagonal() > EMPTY).tolist() * SWEEPS:
            coordinates[j, :] = xp.maximum(targets[j, :] - couplings[j, :] @ coordinates, zero)
        before = xp.asarray(value, copy=True)
        value[:, :k] = coordinates.T
        extrapolated[...] = xp.maximum(value + momentum * (value - before), zero)
        own_gram = to_host(extrapolated.T @ extrapolated).astype(np.float64)
        return own_gram, float(xp.sum(extrapolated)), inner(extrapolated, products)

    def least_squares(self, splitting: Splitting, targets: np.ndarray) -> np.ndarray:
        return least_squares.solve(splitting, targets[:, : len(splitting.scales)])


def _transposed(array: np.ndarray) -> np.ndarray:
    """A copy of the transpose, in C order."""
    xp = namespace(array)
    return xp.reshape(xp.reshape(array.T, (-1,), copy=True), array.shape[::-1])
