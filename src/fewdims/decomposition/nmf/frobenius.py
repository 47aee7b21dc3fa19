"""Frobenius loss, ½‖X − WH‖², minimised by HALS."""

import numpy as np
from scipy.sparse import csr_array

from fewdims.kernels.buffers import round_up
from fewdims.kernels.switch import Job
from fewdims.matrix import Matrix, blocks, select_backend
from fewdims.matrix.devices import cast, to_host
from fewdims.typing import Block

from . import least_squares
from .factors import (
    FLOAT64,
    Iterates,
    Penalty,
    Regularization,
    WeightSolver,
    WithParts,
    block_cells,
    inner,
    iterates,
    least_width,
    merge_for,
    padded,
    row_iterates,
    update_in_parallel,
)
from .hals import HalsBackend, PortableHals, Totals

_NEARLY_EXACT = 1e-6
# Portable time for each entry of a factor, over a typical fit and in one least-squares solve.
_FIT_SECONDS, _SOLVE_SECONDS = 4e-7, 1.5e-7
# Its overhead in a solve, however few the rows are.
_LEAST_SECONDS = 2e-4


def _compiled() -> HalsBackend:
    from .hals_kernels import CompiledHals

    return CompiledHals()


def _example(backend: HalsBackend, dtype: str) -> list[np.ndarray]:
    random, k = np.random.default_rng(0), 11
    width = round_up(k, backend.lanes)
    components, rows = random.random((k, 40)) ** 4, random.random((150, 40))
    gram, products = components @ components.T, rows @ components.T
    factor = iterates(random.random((150, k)), width, dtype)
    own_gram, *sums = backend.update(padded(products, width, dtype), factor, gram.astype(dtype), 0.1, 0.5)
    results = [factor[0][:, :k], factor[1][:, :k], own_gram[:k, :k], np.array(sums)]
    block = csr_array((rows * (rows > 0.7)).astype(dtype))
    results.append(backend.times(block, padded(components.T, width, dtype))[:, :k])
    results.append(backend.transposed_times(block, factor[0])[:, :k])
    if dtype == "float64":
        results.append(backend.least_squares(least_squares.split(gram), padded(products, width, dtype)))
    return results


HALS: Job[HalsBackend] = Job("hals", PortableHals(), _compiled, _example, ("float32", "float64"))


def _backend(matrix: Matrix, dtype: np.dtype, seconds: float) -> HalsBackend:
    on_host = HALS.choose(dtype.name, seconds)
    return select_backend(matrix, dense=on_host, csr=on_host, device=PortableHals())


class FrobeniusSolver:
    """A `Solver` that works in the dtype of ``matrix``."""

    def __init__(
        self, matrix: Matrix, weights: np.ndarray, components: np.ndarray, regularization: Regularization
    ) -> None:
        self.matrix, self.regularization, self.k = matrix, regularization, components.shape[1]
        self.backend = _backend(matrix, matrix.dtype, _FIT_SECONDS * sum(matrix.shape) * self.k)
        width = round_up(least_width(matrix, self.k), self.backend.lanes)
        self.weights = row_iterates(matrix, weights, self.k, width, matrix.dtype)
        self.components = iterates(components, width, matrix.dtype)
        self.components_gram = _gram(self.components[1])
        self.data_size: float = matrix.sweep(lambda block, _: (None, _half_squares(block)))[1]

    def step(self, momentum: float) -> float:
        on_weights, on_components = self.regularization.weights, self.regularization.components
        self.weights, totals = self.matrix.sweep(
            _update_rows,
            self.backend,
            self.components[1],
            self._ridged(self.components_gram, on_weights),
            on_weights.l1,
            momentum,
            state=self.weights,
            merge=merge_for(self.matrix),
            cells=block_cells(self.matrix),
        )
        products, (weights_gram, weights_sum, _) = totals
        gram = self._ridged(weights_gram, on_components)
        self.components_gram, components_sum, overlap = update_in_parallel(
            lambda rows, factor: self.backend.update(rows, factor, gram, on_components.l1, momentum),
            products,
            self.components,
        )
        loss = self.data_size - overlap + inner(weights_gram, self.components_gram) / 2
        loss += on_weights(weights_sum, weights_gram.trace())
        return float(loss + on_components(components_sum, self.components_gram.trace()))

    def progress_scale(self, loss: float) -> float:
        """The loss, or what the factors explain where that is less."""
        explained = abs(self.data_size - loss)
        return max(min(loss, explained), _NEARLY_EXACT * self.data_size)

    def _ridged(self, gram: np.ndarray, penalty: Penalty) -> np.ndarray:
        return (gram[: self.k, : self.k] + penalty.l2 * np.eye(self.k)).astype(self.matrix.dtype)


def _update_rows(
    block: Block,
    weights: Iterates,
    backend: HalsBackend,
    components: np.ndarray,
    gram: np.ndarray,
    l1: float,
    momentum: float,
) -> tuple[Iterates, WithParts[Totals]]:
    """Update a block's rows of W, and return its share of XᵀW."""
    totals = backend.update(backend.times(block, components), weights, gram, l1, momentum)
    return weights, ([backend.transposed_times(block, weights[1])], totals)


def weight_solver(matrix: Matrix, components: np.ndarray, penalty: Penalty) -> WeightSolver:
    """Non-negative least squares for the blocks of ``matrix``, given float64 Hᵀ."""
    k = components.shape[1]
    backend = _backend(matrix, FLOAT64, _LEAST_SECONDS + _SOLVE_SECONDS * matrix.shape[0] * k)
    splitting = least_squares.split(_gram(components) + penalty.l2 * np.eye(k))
    if (width := round_up(least_width(matrix, k), backend.lanes)) > k:
        components = padded(components, width, FLOAT64)
    return lambda block: backend.least_squares(splitting, blocks.times(block, None, components) - penalty.l1)


def block_loss(block: Block, weights: np.ndarray, components: np.ndarray) -> float:
    """½‖X − WH‖² of a block, given float64 W and Hᵀ."""
    overlap = inner(weights, blocks.times(block, None, components))
    return _half_squares(block) - overlap + inner(_gram(weights), _gram(components)) / 2


def _half_squares(block: Block) -> float:
    values = cast(blocks.stored_values(block), FLOAT64)
    return inner(values, values) / 2


def _gram(factor: np.ndarray) -> np.ndarray:
    return to_host(factor.T @ factor).astype(np.float64, copy=False)
