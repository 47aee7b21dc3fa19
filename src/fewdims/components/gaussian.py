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
_PART_CELLS = 2**15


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
            (n_rows, width), dtype = block.shape, blocks.float_dtype(matrix.dtype)
            found = np.empty(n_rows, dtype)
            for part in spans(n_rows, min(width, _PART_CELLS // 16), _PART_CELLS):
                found[part] = self._log_density(blocks.to_dense(block[part, :]))
            return found, None

        with np.errstate(invalid="ignore"):
            return matrix.sweep(step)[0]

    def _log_density(self, rows: np.ndarray) -> np.ndarray:
        axes, along, across, factor, constant = self._terms
        rows = rows - self.mean
        scores = rows.dot(axes)
        if factor is not None:
            rows *= factor
            rows -= scores.dot(self.axes)
        return np.square(scores, out=scores).dot(along) + np.square(rows, out=rows).dot(across) + constant

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None, float]:
        """The axes in the columns' units, the weights of the squared scores and cells, and the constant.

        With ample noise the cells are squared as they are. Otherwise they take ``factor`` and lose the axes.
        """
        inverse, factor = self._inverse_spectrum(), 1 / self.scale
        repeats = np.append(np.ones(len(self.axes)), len(self.mean) - len(self.axes))
        live = inverse > 0
        constant = repeats[live] @ np.log(2 * np.pi / inverse[live]) + 2 * np.log(self.scale).sum()
        ample = (
            self.noise > _AMPLE_NOISE * self.variances.max(initial=0) and np.abs(np.log(factor)).max() < 200
        )
        along, across = (
            inverse[:-1] - ample * inverse[-1],
            inverse[-1] * (factor**2 if ample else np.ones(len(factor))),
        )
        axes = np.ascontiguousarray((self.axes * factor).T)
        return axes, -along / 2, -across / 2, None if ample else factor, -constant / 2

    def _inverse_spectrum(self) -> np.ndarray:
        spectrum = np.append(self.variances, self.noise)
        return 1 / np.where(spectrum > _NO_NOISE * spectrum[0], spectrum, np.inf)

    def _with_spectrum(self, along: np.ndarray, across: float, scale: np.ndarray) -> np.ndarray:
        axes = self.axes * scale
        square = (axes.T * (along - across)) @ axes
        square.flat[:: len(square) + 1] += across * scale**2
        return square
