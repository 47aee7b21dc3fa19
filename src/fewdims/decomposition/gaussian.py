"""The normal distribution of probabilistic PCA and factor analysis: a few strong directions, and noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewdims.kernels.buffers import spans
from fewdims.matrix import Matrix, blocks, require_memory
from fewdims.typing import Block

# Noise under this fraction of the top variance is rounding, and the distribution is taken as flat there.
_NO_NOISE = 1e-26
# Above this fraction, a row's distance from the axes may be a difference of squares.
_AMPLE_NOISE = 1e-4
_PART_CELLS = 2**16


class _QuadraticForm(NamedTuple):
    """The log-density is ``scores² · along + cells² · across + constant``."""

    weights: np.ndarray  # from centred rows to scores
    along: np.ndarray
    across: np.ndarray
    constant: float
    of_residuals: bool  # whether the cells are the scaled residuals, and not the centred rows


@dataclass(frozen=True)
class LowRankGaussian:
    """``(x − mean) / scale`` has ``variances`` along the orthonormal ``axes``, and ``noise`` across them."""

    mean: np.ndarray
    scale: np.ndarray
    axes: np.ndarray
    variances: np.ndarray
    noise: float

    def covariance(self) -> np.ndarray:
        return self._with_spectrum(self.variances, self.noise, self.scale)

    def precision(self) -> np.ndarray:
        inverse = self._inverse_spectrum()
        return self._with_spectrum(inverse[:-1], inverse[-1], 1 / self.scale)

    def log_density(self, matrix: Matrix) -> np.ndarray:
        """For each row. Directions of no variance are left out, as in a pseudo-determinant."""

        def step(block: Block, _: None) -> tuple[np.ndarray, None]:
            n_rows, height = block.shape[0], max(16, _PART_CELLS // block.shape[1])
            densities = np.empty(n_rows, blocks.float_dtype(matrix.dtype))
            # NumPy is slow to broadcast a short row.
            means = self.mean[None].repeat(height if n_rows > 4 * height else 1, axis=0)
            for part in spans(n_rows, 1, height):
                rows = blocks.to_dense(blocks.slice_rows(block, part.start, part.stop))
                densities[part] = self._log_density(rows - means[: len(rows)])
            return densities, None

        with np.errstate(invalid="ignore"):
            return matrix.sweep(step)[0]

    def _log_density(self, centred: np.ndarray) -> np.ndarray:
        """The rows are overwritten."""
        form = self._form
        scores = centred @ form.weights
        if form.of_residuals:
            centred *= 1 / self.scale
            centred -= scores @ self.axes
        return scores**2 @ form.along + np.square(centred, out=centred) @ form.across + form.constant

    @cached_property
    def _form(self) -> _QuadraticForm:
        inverse, weights = self._inverse_spectrum(), (self.axes / self.scale).T
        multiplicities = np.append(np.ones(len(self.axes)), len(self.mean) - len(self.axes))
        log_determinant = multiplicities[inverse > 0] @ np.log(2 * np.pi / inverse[inverse > 0])
        constant = -log_determinant / 2 - np.log(self.scale).sum()
        along, across = inverse[:-1] / -2, inverse[-1] / -2
        squares_fit = self.scale.min() > 1e-100 and self.scale.max() < 1e100
        if squares_fit and self.noise > _AMPLE_NOISE * self.variances.max(initial=0):
            return _QuadraticForm(weights, along - across, across / self.scale**2, constant, False)
        return _QuadraticForm(weights, along, np.full(len(self.mean), across), constant, True)

    def _inverse_spectrum(self) -> np.ndarray:
        spectrum = np.append(self.variances, self.noise)
        return 1 / np.where(spectrum > _NO_NOISE * spectrum[0], spectrum, np.inf)

    def _with_spectrum(self, along: np.ndarray, across: float, scale: np.ndarray) -> np.ndarray:
        size = len(scale)
        require_memory(32 * size**2, f"A {size:,} × {size:,} matrix", "Work with components_ instead.")
        square = (self.axes.T * (along - across)) @ self.axes
        square.flat[:: size + 1] += across
        with np.errstate(over="ignore"):
            square *= scale
            square *= scale[:, None]
        return square
