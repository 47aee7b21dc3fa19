"""How W and H are held during a fit: k numbers for each row of X, and k for each column."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from fewdims.kernels.buffers import aligned, round_up
from fewdims.matrix import Matrix, add, host_rows, n_stored, pool, rereads_freely, select_backend
from fewdims.matrix.devices import cast, namespace, numpy_dtype, to_device
from fewdims.matrix.protocol import BLOCK_CELLS, LARGE_BLOCK_CELLS
from fewdims.typing import Block

Totals = TypeVar("Totals")

# A factor's value, and that value extrapolated along its last step. Updates write to both in place.
Iterates: TypeAlias = tuple[np.ndarray, np.ndarray]
# Parts of a sum that is as large as H, and smaller totals.
WithParts: TypeAlias = tuple[list[np.ndarray], Totals]

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)

_WIDEST_REGISTER = 16  # float32 lanes
_FLOAT32_WORK = 2**19  # stored values × components
_CELLS_PER_TASK = 2**16
_DENSE_BLOCK_ROWS = 256


@dataclass(frozen=True)
class Penalty:
    """The elastic-net term ``l1 · Σ x + l2 · Σ x² / 2`` over the entries of a factor."""

    l1: float = 0.0
    l2: float = 0.0

    def __call__(self, total: float, squares: float) -> float:
        return self.l1 * total + self.l2 * squares / 2


@dataclass(frozen=True)
class Regularization:
    """The penalties on W and on H."""

    weights: Penalty = Penalty()
    components: Penalty = Penalty()


class Solver(Protocol):
    """The alternating updates of one loss, in one precision. H is held transposed."""

    weights: Iterates
    components: Iterates
    data_size: float  # ½‖X‖² or Σ X

    def step(self, momentum: float) -> float:
        """Update W and then H, in one pass over X, and return the penalised loss."""

    def progress_scale(self, loss: float) -> float:
        """What a change of the loss is measured against."""


# From a block of rows to their best weights.
WeightSolver: TypeAlias = Callable[[Block], np.ndarray]


def working_dtype(matrix: Matrix, k: int) -> np.dtype:
    """float32 where there is enough work for it to save time."""
    return FLOAT32 if n_stored(matrix) * k >= _FLOAT32_WORK else FLOAT64


def least_width(matrix: Matrix, k: int) -> int:
    """The columns that a factor needs. Rows from elsewhere may be updated on a CPU with wider registers."""
    return k if rereads_freely(matrix) else round_up(k, _WIDEST_REGISTER)


def padded(factor: np.ndarray, width: int, dtype: DTypeLike) -> np.ndarray:
    """A C-ordered copy, on the same device, with columns of zeros added up to ``width``."""
    out = to_device(factor, aligned((factor.shape[0], width), dtype))
    out[:, : factor.shape[1]] = cast(factor, numpy_dtype(out))
    return out


def iterates(factor: np.ndarray, width: int, dtype: DTypeLike) -> Iterates:
    """A factor at rest: its extrapolation equals its value."""
    return padded(factor, width, dtype), padded(factor, width, dtype)


def row_iterates(
    matrix: Matrix, weights: np.ndarray, k: int, width: int, dtype: np.dtype, floor: float = 0.0
) -> Iterates:
    """The `iterates` of the first ``k`` columns of W, beside the rows of ``matrix``."""

    def step(block: Block, rows: np.ndarray) -> tuple[Iterates, None]:
        return iterates(to_device(block, rows[:, :k] + floor), width, dtype), None

    return matrix.sweep(step, state=weights)[0]


def update_in_parallel(
    update: Callable[[np.ndarray, Iterates], Totals], parts: list[np.ndarray], factor: Iterates
) -> Totals:
    """Run ``update(sum(parts), factor)`` on slices of their rows, and add up its totals."""
    operand, *others = parts
    n_tasks = max(1, min(pool.cpus(), operand.size // _CELLS_PER_TASK))

    def task(index: int) -> Totals:
        rows = slice(len(operand) * index // n_tasks, len(operand) * (index + 1) // n_tasks)
        for other in others:
            operand[rows] += other[rows]
        return update(operand[rows], (factor[0][rows], factor[1][rows]))

    return pool.fold(task, n_tasks)


def merge_for(matrix: Matrix) -> Callable[[WithParts[Totals], WithParts[Totals]], WithParts[Totals]]:
    """Sparse rows in memory have about a block for each CPU, whose parts `update_in_parallel` can sum."""
    return select_backend(matrix, dense=_accumulate, csr=_accumulate if host_rows(matrix) is None else add)


def _accumulate(first: WithParts[Totals], second: WithParts[Totals]) -> WithParts[Totals]:
    first[0][0] += second[0][0]
    return first[0], add(first[1], second[1])


def block_cells(matrix: Matrix) -> int:
    """The size of a block. Each yields a total as large as H, and a dense one is read twice."""
    in_cache = min(max(_DENSE_BLOCK_ROWS * matrix.shape[1], BLOCK_CELLS), 8 * BLOCK_CELLS)
    return select_backend(matrix, dense=in_cache, csr=LARGE_BLOCK_CELLS)


def inner(first: np.ndarray, second: np.ndarray) -> float:
    """The sum of the products of the entries of two arrays."""
    xp = namespace(first)
    return float(xp.vecdot(xp.reshape(first, (-1,)), xp.reshape(second, (-1,))))


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1 / x, or 0 for 0."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)
