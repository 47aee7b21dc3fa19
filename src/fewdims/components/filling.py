"""A fitted model applied to rows with missing cells: their filling, scores and likelihood."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewdims.base import Projector
from fewdims.matrix import Block, Matrix, blocks

from . import gaps
from .em import first_of
from .observed import MOST_LATENT, Units
from .posterior import Latent

_PART_CELLS = 2**17


@dataclass(frozen=True)
class Filler:
    """A fitted model, applied to blocks in their own units."""

    units: Units
    latent: Latent

    def fill(self, block: Block, keep_empty: bool = False) -> np.ndarray:
        """A copy with its expected value for each NaN. ``keep_empty`` spares rows that are all NaN."""
        filled = np.empty(block.shape, blocks.float_dtype(block.dtype))
        for part in _parts(block):
            filled[part] = self._filled(block[part], keep_empty, len(block))
        return filled

    def scores(self, matrix: Matrix, projector: Projector) -> np.ndarray:
        """Of the filled rows, with no copy of them all. An empty row's are NaN."""

        def step(block: Block, _: None) -> tuple[np.ndarray, None]:
            scores = np.empty((len(block), projector.weights.shape[1]), blocks.float_dtype(block.dtype))
            for part in _parts(block):
                rows = self._filled(block[part], True, len(block))
                rows -= projector.mean
                scores[part] = rows @ projector.weights
            return scores, None

        return matrix.sweep(step)[0]

    def log_density(self, block: Block) -> np.ndarray:
        """Of each row's observed cells, or NaN if it has none."""
        rows, latent = self.units.standardised(block), self.latent
        levels = np.log(self.units.unit[self.units.live]) + np.log(2 * np.pi * latent.noise) / 2
        density = -latent.expect(rows, latent.is_large_job(len(rows))).misfits / 2 - (rows != 0) @ levels
        return np.where(np.isnan(block).all(axis=1), np.nan, density)

    def _filled(self, part: Block, keep_empty: bool, n_rows: int) -> np.ndarray:
        """A copy in float64. ``n_rows`` is the size of the whole job."""
        rows = np.array(part, np.float64, order="C")
        with np.errstate(over="ignore", invalid="ignore"):
            gappy = np.isnan(rows @ np.ones(rows.shape[1]))
        if count := np.count_nonzero(gappy):
            chosen = rows if 2 * count > len(rows) else rows[gappy]
            found = self.latent.expect(self.units.standardised(chosen), self.latent.is_large_job(n_rows))
            gaps.fill(chosen, found.means, self._coefficients, keep_empty)
            if chosen is not rows:
                rows[gappy] = chosen
        return rows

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
    doubt = (
        np.ones(len(units.live)) if misfit is None else np.maximum(misfit / unit / np.sqrt(model.noise), 1)
    )
    model = Latent(model.coefficients / doubt[units.live, None], model.noise)
    return Filler(replace(units, unit=units.unit * unit * doubt), model)


def _parts(block: Block) -> Iterator[slice]:
    """Runs of rows whose temporaries stay in cache."""
    height = max(64, _PART_CELLS // block.shape[1] // 16 * 16)
    return (slice(start, start + height) for start in range(0, len(block), height))
