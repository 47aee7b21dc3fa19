"""The products of a thin block with a basis, or any dense matrix. Both hold their vectors as rows."""

from collections.abc import Iterator
from functools import reduce
from typing import Protocol

import numpy as np

from fewdims.kernels.buffers import runs_of
from fewdims.kernels.switch import Job
from fewdims.matrix.devices import adjoint

# Up to this many multiply-adds, OpenBLAS may not copy its operands, which halves a thin product's time.
_SMALL_PRODUCT, _SHORTEST_RUN = 900_000, 512
_SECONDS_A_PRODUCT = 1e-10


class Projection(Protocol):
    """``basis`` and ``block`` are C-contiguous, and each thread takes its own ``columns`` of them."""

    def inner_products(self, basis: np.ndarray, block: np.ndarray, columns: slice) -> np.ndarray:
        """basis · blockᴴ."""

    def subtract(
        self, basis: np.ndarray, block: np.ndarray, columns: slice, coefficients: np.ndarray
    ) -> None:
        """block −= coefficientsᴴ · basis."""


class PortableProjection:
    def inner_products(self, basis: np.ndarray, block: np.ndarray, columns: slice) -> np.ndarray:
        runs = _small_runs(basis, block, columns)
        return reduce(np.add, (basis[:, run] @ adjoint(block[:, run]) for run in runs))

    def subtract(
        self, basis: np.ndarray, block: np.ndarray, columns: slice, coefficients: np.ndarray
    ) -> None:
        mix = np.ascontiguousarray(adjoint(coefficients))
        for run in _small_runs(basis, block, columns):
            block[:, run] -= mix @ basis[:, run]


def _small_runs(basis: np.ndarray, block: np.ndarray, columns: slice) -> Iterator[slice]:
    return runs_of(columns, max(_SMALL_PRODUCT // max(len(basis) * len(block), 1), _SHORTEST_RUN))


def _compiled() -> Projection:
    from .projection_kernels import CompiledProjection

    return CompiledProjection()


def _example(projection: Projection, variant: str) -> list[np.ndarray]:
    random = np.random.default_rng(0)
    basis, block, columns = (
        random.standard_normal((7, 2100)),
        random.standard_normal((8, 2100)),
        slice(3, 2100),
    )
    coefficients = projection.inner_products(basis, block, columns)
    projection.subtract(basis, block, columns, coefficients)
    return [coefficients, block]


_PORTABLE: Projection = PortableProjection()
PROJECTION = Job("krylov_projection", _PORTABLE, _compiled, _example)


def projection_for(basis: np.ndarray, block: np.ndarray) -> Projection:
    """Only real blocks of four or eight are too thin for BLAS."""
    if basis.dtype != np.float64 or len(block) not in (4, 8):
        return _PORTABLE
    return PROJECTION.choose("float64", 2 * basis.size * len(block) * _SECONDS_A_PRODUCT)
