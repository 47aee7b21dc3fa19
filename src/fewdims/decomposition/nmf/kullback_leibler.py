"""Kullback-Leibler loss, Σ x · log(x / y) − x + y where Y = WH, minimised by multiplicative updates."""

import math

import numpy as np
from scipy.sparse import csr_array

from fewdims.kernels.buffers import round_up
from fewdims.kernels.switch import Job
from fewdims.matrix import Matrix, blocks, n_stored, select_backend
from fewdims.matrix.devices import cast, to_device
from fewdims.typing import Block

from .factors import (
    FLOAT64,
    Iterates,
    Penalty,
    Regularization,
    WeightSolver,
    WithParts,
    block_cells,
    iterates,
    least_width,
    merge_for,
    padded,
    reciprocal,
    row_iterates,
    update_in_parallel,
    working_dtype,
)
from .multiplicative import (
    FLOOR,
    TINY,
    MultiplicativeBackend,
    PortableMultiplicative,
    Totals,
    UpdateRule,
    factor_totals,
    fitted_values,
    log_likelihood,
)
from .validation import column_sums

_NEARLY_EXACT = 1e-4
# Portable time for each stored value and component, over a typical fit and in folding in.
_FIT_SECONDS, _FOLD_IN_SECONDS = 2e-7, 5e-8
# Its overhead in folding in, however few the rows are.
_LEAST_SECONDS = 2e-3
# Kernels are compiled for each number of components, rounded up to a multiple of this.
WIDTH_STEP = 8


def _compiled() -> MultiplicativeBackend:
    from .multiplicative_kernels import CompiledMultiplicative

    return CompiledMultiplicative()


def _example(backend: MultiplicativeBackend, variant: str) -> list[np.ndarray]:
    dtype, _, size = variant.partition("x")
    random, k = np.random.default_rng(0), int(size) - 1
    width = round_up(k, backend.lanes)
    block = csr_array(random.poisson(0.5, (70, 300)).astype(dtype))
    weights = iterates(random.random((70, k)), width, dtype)
    components = padded(random.random((300, k)) ** 8, width, dtype)
    costs = _costs(factor_totals(components)[0][:k], Penalty(), width, np.dtype(dtype))
    folded = backend.fold_in(block, weights[0], components, costs, 0.5)
    rule = UpdateRule(costs, 0.5, 1e-7, 0.5)
    gains, (likelihood, (sums, squares)) = backend.update_rows(block, weights, components, rule)
    own = iterates(components, width, dtype)
    backend.update(gains, own, rule)
    # A row may be folded in for one step more or less, so only its loss is sure to agree.
    folded_loss = block_loss(block, folded.astype(float), components.astype(float))
    scalars = np.array([[likelihood], [squares], [folded_loss]], np.float32)
    return [weights[1][:, :k], own[1][:, :k], sums[:k], *scalars]


MULTIPLICATIVE: Job[MultiplicativeBackend] = Job(
    "multiplicative", PortableMultiplicative(), _compiled, _example, ("float32x16", "float32x24")
)


def _host_backend(matrix: Matrix, k: int, dtype: np.dtype, seconds: float) -> MultiplicativeBackend:
    return MULTIPLICATIVE.choose(f"{dtype}x{round_up(least_width(matrix, k), WIDTH_STEP)}", seconds)


class KullbackLeiblerSolver:
    """A `Solver` that works in the dtype of ``matrix``. Its loss is that half way through a step."""

    def __init__(
        self, matrix: Matrix, weights: np.ndarray, components: np.ndarray, regularization: Regularization
    ) -> None:
        self.matrix, self.regularization, self.k = matrix, regularization, components.shape[1]
        # On dense rows the time goes to BLAS, which no kernel would beat.
        choose = select_backend(matrix, dense=lambda *_: PortableMultiplicative(), csr=_host_backend)
        self.backend = choose(matrix, self.k, matrix.dtype, _FIT_SECONDS * n_stored(matrix) * self.k)
        self.width = round_up(least_width(matrix, self.k), self.backend.lanes)
        self.constant: float = matrix.sweep(lambda block, _: (None, _constant_term(block)))[1]
        self.data_size = float(column_sums(matrix).sum())
        self.floor = FLOOR * float(np.sqrt(self.data_size / matrix.shape[0] / matrix.shape[1]))
        self.weights = row_iterates(matrix, weights, self.k, self.width, matrix.dtype, self.floor)
        self.components = iterates(np.maximum(components, self.floor), self.width, matrix.dtype)
        self.components_totals = factor_totals(self.components[1])

    def step(self, momentum: float) -> float:
        on_weights, on_components = self.regularization.weights, self.regularization.components
        components_sums, components_squares = self.components_totals
        self.weights, totals = self.matrix.sweep(
            _update_rows,
            self.backend,
            self.components[1],
            self._rule(components_sums, on_weights, momentum),
            state=self.weights,
            merge=merge_for(self.matrix),
            cells=block_cells(self.matrix),
        )
        gains, (likelihood, (weights_sums, weights_squares)) = totals
        rule = self._rule(weights_sums, on_components, momentum)
        self.components_totals = update_in_parallel(
            lambda rows, factor: self.backend.update(rows, factor, rule), gains, self.components
        )
        loss = self.constant - likelihood + weights_sums @ components_sums
        loss += on_weights(weights_sums.sum(), weights_squares)
        return float(loss + on_components(components_sums.sum(), components_squares))

    def progress_scale(self, loss: float) -> float:
        """The loss, with a lower bound: against its own loss, a nearly exact fit would never converge."""
        return max(loss, _NEARLY_EXACT * self.data_size)

    def _rule(self, other_sums: np.ndarray, penalty: Penalty, momentum: float) -> UpdateRule:
        costs = _costs(other_sums[: self.k], penalty, self.width, self.matrix.dtype)
        return UpdateRule(costs, float(penalty.l2), self.floor, momentum)


def _update_rows(
    block: Block, weights: Iterates, backend: MultiplicativeBackend, components: np.ndarray, rule: UpdateRule
) -> tuple[Iterates, WithParts[tuple[float, Totals]]]:
    gains, totals = backend.update_rows(block, weights, components, rule)
    return weights, ([gains], totals)


def weight_solver(matrix: Matrix, components: np.ndarray, penalty: Penalty) -> WeightSolver:
    """Folding in for the blocks of ``matrix``, given float64 Hᵀ. Columns that H never uses are ignored."""
    k = components.shape[1]
    dtype = working_dtype(matrix, k)
    on_host = _host_backend(matrix, k, dtype, _LEAST_SECONDS + _FOLD_IN_SECONDS * n_stored(matrix) * k)
    backend = select_backend(matrix, dense=on_host, csr=on_host, device=PortableMultiplicative())
    width, sums = round_up(least_width(matrix, k), backend.lanes), np.ones(len(components)) @ components
    is_used, even_weights = np.sign(components @ np.ones((k, 1))), reciprocal(k * sums)
    costs, components = _costs(sums, penalty, width, dtype), padded(components, width, dtype)

    def solve(block: Block) -> np.ndarray:
        guess = padded(blocks.times(block, None, is_used) * to_device(block, even_weights), width, dtype)
        return backend.fold_in(block, guess, components, costs, penalty.l2)[:, :k]

    return solve


def block_loss(block: Block, weights: np.ndarray, components: np.ndarray) -> float:
    """The divergence of a block from WH, given float64 W and Hᵀ."""
    values = cast(blocks.stored_values(block), FLOAT64)
    likelihood = log_likelihood(values, fitted_values(block, weights, components) + TINY)
    fitted_sum = factor_totals(weights)[0] @ factor_totals(components)[0]
    return _constant_term(block) - likelihood + float(fitted_sum)


def _constant_term(block: Block) -> float:
    """Σ x · log x − x."""
    values = cast(blocks.stored_values(block), FLOAT64)
    return log_likelihood(values, values / math.e + TINY)


def _costs(other_sums: np.ndarray, penalty: Penalty, width: int, dtype: np.dtype) -> np.ndarray:
    """What a unit of each weight adds to the loss. Padding costs too much ever to grow."""
    costs = np.full(width, np.inf, dtype)
    costs[: len(other_sums)] = other_sums + (penalty.l1 + TINY)
    return costs
