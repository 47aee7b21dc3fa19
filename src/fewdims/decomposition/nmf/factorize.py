"""The one iteration for both losses: alternating updates with extrapolation (Ang and Gillis, 2019)."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from fewdims.linalg import warn_unconverged
from fewdims.matrix import Matrix, blocks, materialized, pool, progress, require_memory, require_row_memory
from fewdims.matrix.devices import cast
from fewdims.matrix.protocol import BLOCK_CELLS
from fewdims.messages import Message, Parameter
from fewdims.typing import Block

from . import frobenius, kullback_leibler
from .factors import (
    FLOAT32,
    FLOAT64,
    Penalty,
    Regularization,
    Solver,
    WeightSolver,
    block_cells,
    working_dtype,
)
from .initialization import Init, initial_factors
from .validation import NonNegativeData, column_sums, unit_for

# Progress is averaged over this many iterations, since momentum makes it uneven.
_WINDOW = 5
_MAX_MOMENTUM = 0.99
# What float32 can resolve of the loss, as a share of the data's size.
_FLOAT32_NOISE = 2e-7


@dataclass(frozen=True)
class Loss:
    """A beta divergence and its solvers. Scaling X by c scales it by ``c ** beta``."""

    beta: int
    solver: Callable[[Matrix, np.ndarray, np.ndarray, Regularization], Solver]
    weight_solver: Callable[[Matrix, np.ndarray, Penalty], WeightSolver]
    of_block: Callable[[Block, np.ndarray, np.ndarray], float]


FROBENIUS = Loss(2, frobenius.FrobeniusSolver, frobenius.weight_solver, frobenius.block_loss)
KULLBACK_LEIBLER = Loss(
    1, kullback_leibler.KullbackLeiblerSolver, kullback_leibler.weight_solver, kullback_leibler.block_loss
)


@dataclass(frozen=True)
class Objective:
    """A loss, and the penalties that are added to it."""

    loss: Loss
    regularization: Regularization = field(default_factory=Regularization)

    def rescaled(self, data_unit: float, components_unit: float) -> Regularization:
        """The penalties that pose the same problem for X / ``data_unit`` and H / ``components_unit``."""
        rest = data_unit ** (2 - self.loss.beta)

        def scaled(penalty: Penalty, factor_unit: float) -> Penalty:
            ratio = factor_unit / data_unit
            return Penalty(penalty.l1 * ratio / data_unit * rest, penalty.l2 * ratio * ratio * rest)

        return Regularization(
            scaled(self.regularization.weights, data_unit / components_unit),
            scaled(self.regularization.components, components_unit),
        )


@dataclass(frozen=True)
class Factorization:
    """The result of `factorize`."""

    components: np.ndarray  # H
    # W in the last iteration, up to a factor. It may be padded, or have no rows if X is zero.
    weights: np.ndarray
    n_iter: int
    data_norm: float  # ‖X‖, or √(Σ X) under Kullback-Leibler loss


def factorize(
    data: NonNegativeData,
    k: int,
    objective: Objective,
    init: Init | tuple[np.ndarray, np.ndarray],
    *,
    seed: int,
    tol: float,
    max_iter: int,
) -> Factorization:
    """Find H. ``init`` names an initialisation, or is a given W and H. `solve_weights` gives the best W."""
    n_rows, n_columns = data.matrix.shape
    job = f"Finding {k:,} components of {n_rows:,} × {n_columns:,} values"
    advice = Message("Set $count lower.", count=Parameter("n_components"))
    require_memory(8 * k * ((6 + pool.cpus()) * n_columns + 4 * k), job, advice)
    require_row_memory(data.matrix, 32 * k, job, advice)
    if not data.peak:
        return Factorization(np.zeros((k, n_columns)), np.zeros((0, k)), 0, 0.0)
    root, beta = float(np.sqrt(data.unit)), objective.loss.beta
    regularization = objective.rescaled(data.unit, root)

    def make_solver(dtype: np.dtype, weights: np.ndarray, components: np.ndarray) -> Solver:
        return objective.loss.solver(
            _as_dtype(data.matrix, dtype), weights, components[:, :k], regularization
        )

    with pool.serial_blas():
        start = (
            initial_factors(data, k, init, seed)
            if isinstance(init, str)
            else (init[0] / root, init[1].T / root)
        )
        dtype = working_dtype(data.matrix, k) if tol > _FLOAT32_NOISE else FLOAT64
        solver, losses, momentum = make_solver(dtype, *start), list[float](), _Momentum()
        del start
        while len(losses) < max_iter and not _has_converged(solver, losses, tol):
            if dtype == FLOAT32 and losses and _is_lost_in_rounding(solver, losses[-1], tol):
                dtype = FLOAT64
                solver = make_solver(dtype, solver.weights[0], solver.components[0])
            loss = solver.step(momentum.value)
            momentum.adapt(loss_rose=bool(losses) and loss > losses[-1])
            losses.append(loss)
            progress.report("iterations", len(losses))
    if tol and not _has_converged(solver, losses, tol):
        warn_unconverged(_shortfall(solver, losses, tol))
    components = solver.components[0][:, :k].T.astype(np.float64) * root
    if objective.loss is KULLBACK_LEIBLER:  # Its floor would leave a trace in columns of zeros.
        components *= column_sums(data.matrix) > 0
    data_norm = float(np.sqrt(beta * solver.data_size)) * root**beta
    return Factorization(components, solver.weights[0], len(losses), data_norm)


def solve_weights(
    data: NonNegativeData, components: np.ndarray, objective: Objective, dtype: np.dtype, scored: bool = False
) -> tuple[np.ndarray, float]:
    """The best W for this H, row by row, and if ``scored``, √(2 · loss) without the penalties."""
    matrix, loss, k = data.matrix, objective.loss, len(components)
    require_row_memory(
        matrix, 8 * k, f"A result of {matrix.shape[0]:,} × {k:,}", "Pass fewer rows at a time."
    )
    unit = unit_for(float(components.max()))
    transposed = np.divide(components.T, unit, dtype=np.float64, order="C")
    solve = loss.weight_solver(matrix, transposed, objective.rescaled(data.unit, unit).weights)

    def step(block: Block, _: None) -> tuple[np.ndarray, float]:
        weights = cast(solve(block), FLOAT64)
        block_loss = loss.of_block(block, weights, transposed) if scored else 0.0
        return cast(weights * (data.unit / unit), dtype), block_loss

    weights, total = matrix.sweep(step, cells=min(block_cells(matrix), BLOCK_CELLS))
    return weights, float(np.sqrt(2 * max(total, 0))) * data.unit ** (loss.beta / 2)


def _as_dtype(matrix: Matrix, dtype: np.dtype) -> Matrix:
    """The rows in this dtype: converted once if a copy fits in memory, or else in each pass."""
    return materialized(matrix if matrix.dtype == dtype else matrix.map(blocks.affine, None, None, dtype), 4)


def _relative_change(solver: Solver, losses: list[float]) -> float:
    """How far the loss has lately moved in an iteration."""
    recent = losses[-_WINDOW - 1 :]
    return (max(recent) - min(recent)) / _WINDOW / solver.progress_scale(losses[-1])


def _has_converged(solver: Solver, losses: list[float], tol: float) -> bool:
    return tol > 0 and len(losses) > _WINDOW and _relative_change(solver, losses) <= tol


def _is_lost_in_rounding(solver: Solver, loss: float, tol: float) -> bool:
    return tol * solver.progress_scale(loss) < _FLOAT32_NOISE * solver.data_size


def _shortfall(solver: Solver, losses: list[float], tol: float) -> str:
    if len(losses) <= _WINDOW:
        state = "too soon to tell whether the loss has converged"
    else:
        state = (
            f"with the loss still moving by {_relative_change(solver, losses):.1e} an iteration (tol={tol:g})"
        )
    return Message(
        "The factors stopped at $limit, $state. Raise $name.",
        limit=Parameter("max_iter", len(losses)),
        state=state,
        name=Parameter("max_iter"),
    )


class _Momentum:
    """How far to extrapolate: further while the loss falls. When it rises, restart and go less far."""

    def __init__(self) -> None:
        self.value, self.level, self.ceiling = 0.0, 0.5, _MAX_MOMENTUM

    def adapt(self, loss_rose: bool) -> None:
        if loss_rose:
            self.value, self.level, self.ceiling = 0.0, self.level / 1.5, self.level
        else:
            self.ceiling = min(_MAX_MOMENTUM, self.ceiling * 1.01)
            self.value = self.level = min(self.ceiling, self.level * 1.05)
