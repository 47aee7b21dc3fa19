"""The normal distribution that probabilistic PCA fits: a few strong directions, and even noise elsewhere."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewdims.matrix import Block, Matrix, blocks
from fewdims.neighbors import spans

# Noise under this share of the top variance is rounding, and the distribution is taken as flat there.
_NO_NOISE = 1e-26
# Above this share, a row's distance from the axes may be a difference of squares.
_AMPLE_NOISE = 1e-4
_PART_CELLS = 2**16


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
            found = np.empty(n_rows := block.shape[0], blocks.float_dtype(matrix.dtype))
            height = max(16, _PART_CELLS // block.shape[1])
            # NumPy is slow to repeat a short row.
            mean = self.mean[None].repeat(height if n_rows > 4 * height else 1, 0)
            for part in spans(n_rows, 1, height):
                rows = blocks.to_dense(block[part, :])
                found[part] = self._log_density(rows - mean[: len(rows)])
            return found, None

        with np.errstate(invalid="ignore"):
            return matrix.sweep(step)[0]

    def _log_density(self, rows: np.ndarray) -> np.ndarray:
        """Of centred rows, which are overwritten."""
        axes, along, across, factor, constant = self._terms
        scores = rows.dot(axes)
        if factor is not None:  # The noise is too small for a difference of squares.
            rows *= factor
            rows -= scores.dot(self.axes)
        return np.square(scores, out=scores).dot(along) + np.square(rows, out=rows).dot(across) + constant

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None, float]:
        """The axes, the weights of the squared scores and cells, any factor for the cells, and a constant."""
        inverse, factor = self._inverse_spectrum(), 1 / self.scale
        repeats = np.append(np.ones(len(self.axes)), len(self.mean) - len(self.axes))
        live = inverse > 0
        constant = repeats[live] @ np.log(2 * np.pi / inverse[live]) + 2 * np.log(self.scale).sum()
        ample = self.noise > _AMPLE_NOISE * self.variances.max(initial=0)
        ample &= max(factor.max(), self.scale.max()) < 1e100  # Or the squares might overflow.
        along, across = inverse[:-1] - ample * inverse[-1], inverse[-1] * factor ** (2 * ample)
        return (self.axes * factor).T, along / -2, across / -2, None if ample else factor, constant / -2

    def _inverse_spectrum(self) -> np.ndarray:
        spectrum = np.append(self.variances, self.noise)
        return 1 / np.where(spectrum > _NO_NOISE * spectrum[0], spectrum, np.inf)

    def _with_spectrum(self, along: np.ndarray, across: float, scale: np.ndarray) -> np.ndarray:
        axes = self.axes * scale
        square = (axes.T * (along - across)) @ axes
        square.flat[:: len(square) + 1] += across * scale**2
        return square
