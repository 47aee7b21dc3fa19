"""A fitted model applied to rows with missing cells: their filling, scores and likelihood."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from fewdims.base import Projector
from fewdims.matrix import Block, Matrix, blocks, pool
from fewdims.neighbors import spans

from . import gaps
from .em import first_of
from .observed import MOST_LATENT, Units, has_gaps
from .posterior import Latent

_PART_CELLS = 2**17

# (some rows, the place for their results, whether the job is compiled) -> False if they hold infinity.
Writer = Callable[[Block, np.ndarray, bool], bool]


@dataclass(frozen=True)
class Filler:
    """A fitted model, applied to blocks in their own units."""

    units: Units
    latent: Latent

    def fill(self, block: Block, keep_empty: bool = False) -> np.ndarray:
        """A copy with its expected value for each NaN. ``keep_empty`` spares rows that are all NaN."""
        filled = np.empty(block.shape, blocks.float_dtype(block.dtype))
        return self._in_parts(block, filled, partial(self._write_filled, keep_empty=keep_empty), 0)[0]

    def filled(self, matrix: Matrix, names: Any) -> np.ndarray:
        """The same for a whole matrix. Here and below, infinity raises."""
        return self._written(matrix, names, self._write_filled, matrix.shape[1])

    def scores(self, matrix: Matrix, names: Any, projector: Projector) -> np.ndarray:
        """Of the filled rows, with no copy of them all. An empty row's are NaN."""

        def write(part: Block, scores: np.ndarray, compiled: bool) -> bool:
            if finite := self._write_filled(part, rows := np.empty(part.shape), compiled, keep_empty=True):
                rows -= projector.mean
                scores[:] = rows.dot(projector.weights)
            return finite

        return self._written(matrix, names, write, projector.weights.shape[1])

    def log_density(self, matrix: Matrix, names: Any) -> np.ndarray:
        """Of each row's observed cells, or NaN if it has none."""
        levels = np.log(self.units.unit[self.units.live]) + np.log(2 * np.pi * self.latent.noise) / 2

        def write(part: Block, densities: np.ndarray, compiled: bool) -> bool:
            if finite := not np.isinf(part).any():
                rows = self.units.standardised(part)
                densities[:, 0] = -self.latent.expect(rows, compiled).misfits / 2 - (rows != 0) @ levels
                densities[np.isnan(part).all(axis=1)] = np.nan
            return finite

        return self._written(matrix, names, write, 1)[:, 0]

    def _written(self, matrix: Matrix, names: Any, write: Writer, width: int) -> np.ndarray:
        out = np.empty((matrix.shape[0], width), blocks.float_dtype(matrix.dtype))
        out, n_faulty = matrix.sweep(self._in_parts, write, len(out), state=out)
        if n_faulty:
            has_gaps(matrix, names)
        return out

    def _in_parts(self, block: Block, out: np.ndarray, write: Writer, n_rows: int) -> tuple[np.ndarray, int]:
        """Write runs of rows whose temporaries stay in cache, and count those that hold infinity."""
        count, compiled = 1 + block.size // _PART_CELLS, self.latent.is_large_job(len(block))
        # So much is done to each cell that even a table of one block is worth sharing out.
        if shared := compiled and len(block) == n_rows:
            count = -(-count // pool.cpus()) * pool.cpus()
        parts = spans(len(block), 1, max(16, -(-len(block) // count)))
        each: Any = pool.each if shared else map
        return out, sum(each(lambda part: not write(block[part], out[part], compiled), parts))

    def _write_filled(self, part: Block, out: np.ndarray, compiled: bool, keep_empty: bool = False) -> bool:
        rows = out if out.dtype == np.float64 else np.empty(out.shape)
        rows[:] = part
        with np.errstate(over="ignore", invalid="ignore"):
            gappy = np.flatnonzero(~np.isfinite(rows.dot(np.ones(rows.shape[1]))))
        chosen = rows if 2 * len(gappy) > len(rows) else rows.take(gappy, 0)
        if np.count_nonzero(np.isinf(chosen)):
            return False
        if len(gappy):
            found = self.latent.expect(self.units.standardised(chosen), compiled)
            gaps.fill(chosen, found.means, self._coefficients, keep_empty)
        if chosen is not rows:
            rows[gappy] = chosen
        if rows is not out:
            out[:] = rows
        return True

    @cached_property
    def _coefficients(self) -> np.ndarray:
        return self.units.restored(self.latent.coefficients)


def filler_of(
    units: Units, axes: np.ndarray, deviations: np.ndarray, noise: float, misfit: np.ndarray | None = None
) -> Filler:
    """From any fitted PCA: the deviations along its axes, and that of the ``noise`` across them.

    ``misfit`` is the deviation that the model leaves in each column. A column that is noisier than the
    rest then counts for less; with mixed units, trusting it would fill worse than the column means.
    """
    unit, n_live = deviations.max(initial=noise) or 1, int(units.live.sum())
    variances = (deviations / unit) ** 2
    total = variances.sum() + (axes.shape[1] - len(axes)) * (noise / unit) ** 2
    k = max(0, min(np.count_nonzero(variances), MOST_LATENT, n_live - 1))
    model = first_of(axes[:k, units.live].T, variances[:k], total or 1, np.zeros(n_live))
    doubt = np.maximum((0 * units.unit if misfit is None else misfit) / unit / np.sqrt(model.noise), 1)
    model = Latent(model.coefficients / doubt[units.live, None], model.noise)
    return Filler(replace(units, unit=units.unit * unit * doubt), model)
