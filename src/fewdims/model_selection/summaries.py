"""Mergeable summaries of the rows and their targets, one for each fold, from one pass."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import numpy as np

from fewdims.linalg import choose_route
from fewdims.linalg.ranges import in_units, summarise_in_range
from fewdims.matrix import Matrix, Moments, blocks, rereads_freely
from fewdims.matrix.checks import fits_in_memory
from fewdims.matrix.moments import block_moments
from fewdims.matrix.protocol import BLOCK_CELLS, LARGE_BLOCK_CELLS, all_but_one
from fewdims.typing import Block, FloatArray, IntArray

from .folds import Folds, fold_parts

# Up to this many columns, the scatter matrix is cheap however few the rows are.
_NARROW = 256
# Up to this many, it costs less than an iteration for each fold would.
_WORTH_SHARING = 1500
_GATHERED_ROWS = 20_000


@dataclass(frozen=True)
class JointSummary:
    """The moments of some rows x, with sums over their targets y. ``a + b`` summarises the rows of both."""

    rows: Moments
    sums: FloatArray  # Σ y
    squares: FloatArray  # Σ y²
    products: FloatArray  # Σ y·(x − rows.origin)ᵀ, targets × columns

    @classmethod
    def of(cls, block: Block, targets: FloatArray, full: bool) -> "JointSummary":
        rows, products = block_moments(block, full=full), np.empty((0, block.shape[1]))
        if targets.size:
            products = blocks.transposed_times(block, rows.origin if rows.origin.any() else None, targets).T
        return cls(rows, targets.sum(axis=0), np.einsum("ij,ij->j", targets, targets), products)

    @property
    def target_mean(self) -> FloatArray:
        return self.sums / self.rows.count

    @property
    def target_scatter(self) -> FloatArray:
        """Each target's sum of squares about its mean."""
        return np.maximum(self.squares - self.sums * self.target_mean, 0)

    @property
    def cross(self) -> FloatArray:
        """The products of the targets with the centred columns."""
        return self.products - np.outer(self.sums, self.rows.offset)

    def __add__(self, other: "JointSummary") -> "JointSummary":
        moved = other.products + np.outer(other.sums, other.rows.origin - self.rows.origin)
        return JointSummary(
            self.rows + other.rows,
            self.sums + other.sums,
            self.squares + other.squares,
            self.products + moved,
        )


def summarize_folds(
    matrix: Matrix, targets: FloatArray | None, folds: Folds | None, full: bool = True
) -> dict[int, JointSummary]:
    """A summary of each fold that has rows. Without ``folds``, all the rows are fold 0."""

    def step(
        block: Block, state: tuple[FloatArray | None, IntArray | None]
    ) -> tuple[None, dict[int, JointSummary]]:
        y, assignment = state
        if y is None:
            y = np.empty((block.shape[0], 0))
        if assignment is None:
            return None, {0: JointSummary.of(block, y, full)}
        parts = fold_parts(block, assignment)
        return None, {fold: JointSummary.of(rows, y[places], full) for fold, places, rows in parts}

    # A block's rows may have to be gathered, and a small copy stays in cache.
    cells = LARGE_BLOCK_CELLS if folds is None else max(BLOCK_CELLS // 2, _GATHERED_ROWS * matrix.shape[1])
    with np.errstate(all="ignore"):
        state = targets, None if folds is None else folds.assignment
        return matrix.sweep(step, state=state, cells=cells)[1]


def is_wide(matrix: Matrix) -> bool:
    """Whether to work from the rows' side, and not form the scatter matrix."""
    return matrix.shape[1] > max(matrix.shape[0], _NARROW) and rereads_freely(matrix)


class FoldedRows:
    """Rows, read once into a summary of each fold, from which about ``n_components`` are to be found.

    The summaries are of the columns divided by ``unit``. They hold scatter matrices if ``has_scatter``, and
    otherwise only their diagonals, so that each fold's components cost further passes. NaN raises.
    """

    def __init__(
        self,
        matrix: Matrix,
        n_components: int,
        *,
        scale: bool,
        targets: FloatArray | None = None,
        folds: Folds | None = None,
        names: Sequence[object] | None = None,
    ) -> None:
        self.matrix, self.n_components, self.scale = matrix, n_components, scale
        self.targets, self.folds, self.names = targets, folds, names
        self.scale_targets = scale  # for PLS, which may be given columns that are scaled already
        self.has_scatter = _affords_scatter(matrix, n_components, 1 if folds is None else folds.count + 1)
        self.summaries, self.unit = summarise_in_range(
            matrix,
            lambda rows: summarize_folds(rows, targets, folds, self.has_scatter),
            lambda summaries: _merged(map(_diagonal, summaries.values())).rows,
            by_column=scale,
            names=names,
        )

    @property
    def in_units(self) -> Matrix:
        return in_units(self.matrix, self.unit)

    def training(self, fold: int | None) -> JointSummary:
        """The summary of the used rows outside a fold, or of them all."""
        return self._total if fold is None else self._outside[fold]

    def weights(self, fold: int | None) -> FloatArray | None:
        """Those same rows as weights, or None where they are all the rows."""
        if self.folds is None or self.training(fold).rows.count == self.matrix.shape[0]:
            return None
        return self.folds.training_weights(fold)

    @cached_property
    def _total(self) -> JointSummary:
        return _merged(self.summaries.values())

    @cached_property
    def _outside(self) -> dict[int, JointSummary]:
        folds = sorted(self.summaries)
        return dict(zip(folds, all_but_one([self.summaries[fold] for fold in folds]), strict=True))


def _affords_scatter(matrix: Matrix, n_components: int, n_summaries: int) -> bool:
    n_columns = matrix.shape[1]
    if is_wide(matrix) or not fits_in_memory(40 * (n_summaries + 1) * n_columns**2):
        return False
    if n_summaries > 1 and n_columns <= _WORTH_SHARING:
        return True
    return choose_route(matrix, n_components).route != "lanczos"


def _merged(parts: Iterable[JointSummary]) -> JointSummary:
    return reduce(add, parts)


def _diagonal(summary: JointSummary) -> JointSummary:
    return replace(summary, rows=replace(summary.rows, scatter=summary.rows.squares))
