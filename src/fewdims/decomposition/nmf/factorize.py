"""The one iteration for both losses: alternating updates with momentum (Ang and Gillis, 2019)."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fewdims.linalg import warn_unconverged
from fewdims.matrix import Block, InMemory, Matrix, blocks, pool, progress, require_memory
from fewdims.matrix.devices import cast
from fewdims.matrix.protocol import BLOCK_CELLS

from .frobenius import Frobenius
from .kullback import KullbackLeibler
from .layout import Layout, Penalty, block_cells, is_large
from .start import start
from .survey import Survey, unit_for

LOSSES: dict[str, type[Frobenius | KullbackLeibler]] = {
    "frobenius": Frobenius,
    "kullback-leibler": KullbackLeibler,
}

_DOUBLE = np.dtype(np.float64)
# Progress is averaged over this many rounds, since momentum makes it uneven.
_WINDOW = 5
_MOST_PUSH = 0.99
_HELD_CELLS = 2**24
# What float32 can resolve of the loss, as a share of the data's size.
_SINGLE_NOISE = 2e-7


class Objective(NamedTuple):
    """A loss, by its name in ``LOSSES``, and the penalties on W and on H."""

    loss: str = "frobenius"
    on_weights: Penalty = Penalty()
    on_parts: Penalty = Penalty()

    def in_units(self, data: float, parts: float) -> "Objective":
        """The same problem for X / ``data`` and H / ``parts``."""
        if data == parts == 1:
            return self
        degree = LOSSES[self.loss].degree

        def scaled(penalty: Penalty, unit: float) -> Penalty:
            rest = data ** (2 - degree)
            return Penalty(penalty.l1 * (unit / data) / data * rest, penalty.l2 * (unit / data) ** 2 * rest)

        return Objective(self.loss, scaled(self.on_weights, data / parts), scaled(self.on_parts, parts))


@dataclass(frozen=True)
class Factors:
    """H, the rounds that it took, and the data's size: ‖X‖, or √(Σ X) under Kullback-Leibler loss."""

    parts: np.ndarray
    n_rounds: int
    norm: float
    weight_sums: np.ndarray | None = None  # of each part in the last round, under Kullback-Leibler loss


def factorize(
    data: Survey,
    k: int,
    objective: Objective,
    init: str | tuple[Any, np.ndarray],
    *,
    seed: int,
    tol: float,
    max_rounds: int,
) -> Factors:
    """Find H. ``init`` names a start, or is a given W and H. ``solve_weights`` then gives the best W."""
    matrix, root = data.matrix, float(np.sqrt(data.unit))
    n_rows, n_columns = matrix.shape
    require_memory(
        8 * k * (4 * n_rows * (not matrix.traits.distributed) + (6 + pool.cpus()) * n_columns + 4 * k),
        f"Finding {k:,} components of {n_rows:,} × {n_columns:,} cells",
        "Set n_components lower.",
    )
    if not data.peak:
        return Factors(np.zeros((k, n_columns)), 0, 0.0)
    if not is_large(matrix, k):  # Array expressions would fill in its zeros each time.
        data = replace(data, matrix=(matrix := _held(matrix, _DOUBLE)))
    with pool.serial_blas():
        search = _Search(matrix, objective.in_units(data.unit, root), k, tol)
        search.begin(
            *start(data, k, init, seed) if isinstance(init, str) else (init[0] / root, init[1].T / root)
        )
        parts = search.run(max_rounds).T * root
    loss = search.loss
    norm = float(np.sqrt(loss.degree * loss.size)) * root**loss.degree
    return Factors(parts, len(search.losses), norm, getattr(loss, "weight_sums", None))


def solve_weights(
    data: Survey, parts: np.ndarray, objective: Objective, dtype: np.dtype, scored: bool = False
) -> tuple[Any, float]:
    """The best W for this H, row by row, and if ``scored``, √(2 · loss) without the penalties."""
    matrix, k, used = data.matrix, len(parts), slice(None)
    if isinstance(matrix, InMemory) and matrix.traits.sparse and matrix.shape[0] == 1 and matrix.source.nnz:
        matrix, used = InMemory(matrix.source.data[None]), matrix.source.indices  # It needs no other column.
    require_memory(
        8 * k * matrix.shape[0] * (not matrix.traits.distributed),
        f"A result of {matrix.shape[0]:,} × {k:,}",
        "Pass fewer rows at a time.",
    )
    unit = unit_for(float(parts.max()))
    kind = LOSSES[objective.loss]
    parts = cast(parts.T, _DOUBLE)
    solver = kind.solver(
        matrix, parts if unit == 1 else parts / unit, used, objective.in_units(data.unit, unit).on_weights
    )

    def step(block: Block, _: None) -> tuple[Any, float]:
        weights, loss = solver(block, scored)
        return cast(cast(weights, _DOUBLE) * (data.unit / unit), dtype), loss

    weights, loss = matrix.sweep(step, cells=min(block_cells(matrix), BLOCK_CELLS))
    return weights, float(np.sqrt(2 * max(loss, 0))) * data.unit ** (kind.degree / 2)


def _held(matrix: Matrix, dtype: np.dtype) -> Matrix:
    """The rows as one array of this dtype, if they are in memory and few: rounds need not convert them."""
    traits = matrix.traits
    if traits.resident and traits.host and matrix.shape[0] * matrix.shape[1] <= _HELD_CELLS:
        out = np.empty(matrix.shape, dtype)  # Blocks are cast as they are written into it.
        matrix.sweep(lambda block, rows: (np.positive(blocks.to_dense(block), out=rows), None), state=out)
        return InMemory(out)
    return matrix


class _Search:
    """Runs rounds until the loss settles. Large data is worked in float32 while that can see progress."""

    def __init__(self, matrix: Matrix, objective: Objective, k: int, tol: float) -> None:
        self.matrix, self.tol = matrix, tol
        self.loss = LOSSES[objective.loss](matrix, objective.on_weights, objective.on_parts)
        traits, compiled = matrix.traits, is_large(matrix, k)
        if traits.host:
            single = compiled or matrix.shape[0] * matrix.shape[1] >= self.loss.single_cells
        else:
            single = blocks.float_dtype(matrix.dtype) == np.float32
        self.layout = Layout.of(k, np.float32, compiled, traits.distributed)
        if not (single and tol > _SINGLE_NOISE):
            self.layout = replace(self.layout, dtype=_DOUBLE)
        self.losses: list[float] = []

    def begin(self, weights: Any, parts: np.ndarray) -> None:
        layout, matrix, floor = self.layout, self.matrix, self.loss.floor
        self.rows = (
            matrix if matrix.traits.sparse or matrix.dtype == layout.dtype else _held(matrix, layout.dtype)
        )
        self.weights = matrix.sweep(lambda _, rows: (layout.paired(rows + floor), None), state=weights)[0]
        self.parts = self.loss.begin(layout, parts)

    def run(self, max_rounds: int) -> np.ndarray:
        momentum = _Momentum()
        while len(self.losses) < max_rounds and not self._has_settled():
            if self.layout.dtype == np.float32 and self._needs_more_digits():
                self.layout = replace(self.layout, dtype=_DOUBLE)
                self.begin(self.weights[0], self.parts[0])
            self.weights, self.parts, loss = self.loss.improve(
                self.rows, self.layout, self.weights, self.parts, momentum.push
            )
            momentum.learn(rose=bool(self.losses) and loss > self.losses[-1])
            self.losses.append(loss)
            progress.report("rounds", len(self.losses))
        if self.tol and not self._has_settled():
            warn_unconverged(self._shortfall())
        return self.loss.finished(self.parts[0][:, : self.layout.k].astype(np.float64))

    def _needs_more_digits(self) -> bool:
        return bool(self.losses) and self.tol * self._scale() < _SINGLE_NOISE * self.loss.size

    def _scale(self) -> float:
        return self.loss.at_stake(self.losses[-1])

    def _pace(self) -> float:
        recent = self.losses[-_WINDOW - 1 :]
        return (max(recent) - min(recent)) / max(len(recent) - 1, 1)

    def _has_settled(self) -> bool:
        if len(self.losses) <= _WINDOW or not self.tol:
            return False
        return self._pace() <= self.tol * self._scale()

    def _shortfall(self) -> str:
        stopped = f"The factors stopped at max_iter={len(self.losses)}"
        if len(self.losses) <= _WINDOW:
            return f"{stopped}, too soon to tell whether the loss has settled. Raise max_iter."
        pace = self._pace() / self._scale()
        return (
            f"{stopped}, with the loss still moving by {pace:.1e} a round (tol={self.tol:g}). Raise max_iter."
        )


class _Momentum:
    """How far to push each factor past its update: more while the loss falls, and less once it rises."""

    def __init__(self) -> None:
        self.push, self.level, self.ceiling = 0.0, 0.5, _MOST_PUSH

    def learn(self, rose: bool) -> None:
        if rose:
            self.push, self.level, self.ceiling = 0.0, self.level / 1.5, self.level
        else:
            self.ceiling = min(_MOST_PUSH, self.ceiling * 1.01)
            self.push = self.level = min(self.ceiling, self.level * 1.05)
