"""Compiled SPE, T² and contributions. A strip of rows is transposed, so that each vector lane is a row."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fewdims.kernels.buffers import aligned, round_up
from fewdims.kernels.simd import (
    REGISTER_BYTES,
    fma,
    inline,
    jit,
    load,
    maximum,
    prefetch,
    splat,
    store,
    tile,
    where_less,
)
from fewdims.matrix import blocks
from fewdims.typing import FloatArray

from .limits import Limits
from .subspace import Subspace

_TILE_HEIGHT = 4
_LANES = REGISTER_BYTES // 8
_STRIP = 3 * _LANES
_tile = tile(_TILE_HEIGHT, 3)

# The rows of a workspace's sums, and the choice of statistic for the contributions.
_SPE, _T2, _SCRATCH = 0, 1, 2
_LARGER = -1


class _Rows(NamedTuple):
    """A block of any layout as flat cells, so that one compiled kernel serves every layout."""

    cells: np.ndarray
    n_rows: int
    row_step: int
    column_step: int


class _Model(NamedTuple):
    """A subspace, with its matrices padded to whole tiles."""

    mean: np.ndarray
    factor: np.ndarray
    tolerances: np.ndarray
    weights: np.ndarray
    loadings: np.ndarray
    precisions: np.ndarray
    jump: float  # the standardised value of a constant column that moves
    cancellation: float  # under this share of a row's squared length, its SPE needs the residuals


class _Workspace(NamedTuple):
    """Each has a column for each row of the strip."""

    rows: np.ndarray
    scores: np.ndarray
    sums: np.ndarray


class Compiled:
    def __init__(self, cancellation: float) -> None:
        self.cancellation = cancellation

    def distances(self, block: np.ndarray, subspace: Subspace) -> FloatArray:
        out = np.empty((len(block), 2))
        _distances(*self._operands(block, subspace), out)
        return out

    def contributions(
        self, block: np.ndarray, subspace: Subspace, limits: Limits, statistic: str | None
    ) -> FloatArray:
        out = np.empty(block.shape)
        which = {None: _LARGER, "spe": _SPE, "t2": _T2}[statistic]
        _contributions(*self._operands(block, subspace), np.array(limits, np.float64), which, out)
        return out

    def _operands(self, block: np.ndarray, subspace: Subspace) -> tuple[_Rows, _Model, _Workspace]:
        """The kernels check no bounds. Copying the model into place does, in case its file was damaged."""
        k, n_columns = len(subspace.loadings), block.shape[1]
        height, width = round_up(max(k, 1), _TILE_HEIGHT), round_up(n_columns, _TILE_HEIGHT)
        mean, factor, tolerances = columns = np.empty((3, n_columns))
        columns[:] = subspace.mean, subspace.factor, subspace.tolerances(block.dtype)
        weights, loadings = matrices = np.zeros((2, height, width))
        matrices[:, :k, :n_columns] = subspace.weights, subspace.loadings
        precisions = np.zeros(height)
        precisions[:k] = subspace.precisions
        # Pythagoras does not hold for an oblique projection.
        cancellation = self.cancellation if subspace.rotations is None else math.inf
        jump = math.sqrt(subspace.constant_penalty)
        model = _Model(mean, factor, tolerances, weights, loadings, precisions, jump, cancellation)
        workspace = _Workspace(*(aligned((size, _STRIP), np.float64) for size in (width, height, 3)))
        return _flattened(block), model, workspace


def _flattened(block: np.ndarray) -> _Rows:
    block = block.astype(blocks.float_dtype(block.dtype), copy=False)
    if not block.flags.aligned or any(stride < 0 or stride % block.itemsize for stride in block.strides):
        block = block.copy()
    row_step, column_step = (stride // block.itemsize for stride in block.strides)
    span = (block.shape[0] - 1) * row_step + (block.shape[1] - 1) * column_step + 1
    return _Rows(
        as_strided(block, (span,), (block.itemsize,), writeable=False), len(block), row_step, column_step
    )


@inline
def _read_strip(block: _Rows, top: int, n_columns: int, rows: np.ndarray) -> int:
    """Copy the rows from ``top`` on into the workspace, and return how many there are."""
    count = min(_STRIP, block.n_rows - top)
    row_step, column_step = np.uint64(block.row_step), np.uint64(block.column_step)
    first = np.uint64(top) * row_step
    if column_step <= row_step:
        for i in range(np.uint64(count)):
            for j in range(np.uint64(n_columns)):
                rows[j, i] = block.cells[first + i * row_step + j * column_step]
    else:
        for j in range(np.uint64(n_columns)):
            start = first + j * column_step
            # The processor cannot follow so many columns by itself.
            for line in range(2 * _STRIP, 3 * _STRIP, 8):
                prefetch(block.cells, np.int64(start) + line * block.row_step)
            for i in range(np.uint64(count)):
                rows[j, i] = block.cells[start + i * row_step]
    return count


@inline
def _zero_from(cells: np.ndarray, start: int) -> None:
    for at in range(start * _STRIP, cells.size, _LANES):
        store(cells, at, splat(cells, 0))


@inline
def _standardize(rows: np.ndarray, model: _Model) -> None:
    for j in range(len(model.mean)):
        mean, factor = model.mean[np.uint64(j)], model.factor[np.uint64(j)]
        for lane in range(0, _STRIP, _LANES):
            centered = load(rows, j * _STRIP + lane) - mean
            cells = centered * factor
            if factor == 0:
                tolerance, sizes = splat(rows, model.tolerances[j]), maximum(centered, 0 - centered)
                cells = cells + where_less(tolerance, sizes, model.jump, splat(rows, 0))
            store(rows, j * _STRIP + lane, cells)
    _zero_from(rows, len(model.mean))


@inline
def _sum_squares(cells: np.ndarray, weights: np.ndarray | None, sums: np.ndarray, which: int) -> None:
    first = second = third = splat(cells, 0)
    for j in range(len(cells)):
        at = j * _STRIP
        weight = 1.0 if weights is None else weights[np.uint64(j)]
        a, b, c = load(cells, at), load(cells, at + _LANES), load(cells, at + 2 * _LANES)
        first = fma(a * weight, a, first)
        second = fma(b * weight, b, second)
        third = fma(c * weight, c, third)
    store(sums, which * _STRIP, first)
    store(sums, which * _STRIP + _LANES, second)
    store(sums, which * _STRIP + 2 * _LANES, third)


@inline
def _add_product(
    out: np.ndarray, left: np.ndarray, row_step: int, column_step: int, right: np.ndarray
) -> None:
    """``out += left · right``, with ``left`` transposed or not as its two steps say."""
    for i in range(0, len(out), _TILE_HEIGHT):
        _tile(
            out,
            (i * _STRIP, _STRIP),
            left,
            (i * row_step, row_step, column_step),
            right,
            (0, _STRIP),
            len(right),
        )


@jit
def _measure_strip(model: _Model, workspace: _Workspace, count: int) -> bool:
    """Put SPE and T² in the sums. True if that took the residuals, which then replace the rows."""
    rows, scores, sums = workspace
    width = model.weights.shape[1]
    _standardize(rows, model)
    _zero_from(scores, 0)
    _add_product(scores, model.weights, width, 1, rows)
    _sum_squares(rows, None, sums, _SPE)
    _sum_squares(scores, model.precisions, sums, _T2)
    _sum_squares(scores, None, sums, _SCRATCH)
    cancelled = False
    for i in range(np.uint64(count)):
        norm = sums[_SPE, i]
        sums[_SPE, i] = norm - sums[_SCRATCH, i]
        cancelled |= not sums[_SPE, i] > model.cancellation * norm
    if cancelled:
        for at in range(0, scores.size, _LANES):
            store(scores, at, 0 - load(scores, at))
        _add_product(rows, model.loadings, 1, width, scores)
        _sum_squares(rows, None, sums, _SPE)
    return cancelled


@jit
def _distances(block: _Rows, model: _Model, workspace: _Workspace, out: np.ndarray) -> None:
    for top in range(0, block.n_rows, _STRIP):
        count = _read_strip(block, top, len(model.mean), workspace.rows)
        _measure_strip(model, workspace, count)
        for i in range(np.uint64(count)):
            for which in range(2):
                value = workspace.sums[which, i]
                out[np.uint64(top) + i, which] = np.inf if np.isnan(value) else value


@jit
def _contributions(
    block: _Rows, model: _Model, workspace: _Workspace, limits: np.ndarray, which: int, out: np.ndarray
) -> None:
    """Turn each row into its residual or its whitened projection, and square that."""
    rows, scores, sums = workspace
    whitening = np.sqrt(model.precisions)
    for top in range(0, block.n_rows, _STRIP):
        count = _read_strip(block, top, len(model.mean), rows)
        to_residual = 0.0 if _measure_strip(model, workspace, count) else -1.0
        for i in range(np.uint64(count)):
            spe_is_larger = sums[_SPE, i] / limits[_SPE] >= sums[_T2, i] / limits[_T2]
            by_spe = spe_is_larger if which == _LARGER else which == _SPE
            sums[_SCRATCH, i] = 1 / limits[_SPE if by_spe else _T2]
            for component in range(np.uint64(len(scores))):
                scores[component, i] *= to_residual if by_spe else whitening[component]
            if not by_spe:
                for j in range(np.uint64(len(rows))):
                    rows[j, i] = 0
        _add_product(rows, model.loadings, 1, model.loadings.shape[1], scores)
        for i in range(np.uint64(count)):
            share = sums[_SCRATCH, i]
            for j in range(np.uint64(out.shape[1])):
                out[np.uint64(top) + i, j] = rows[j, i] * rows[j, i] * share
