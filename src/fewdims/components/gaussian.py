"""The normal distribution that probabilistic PCA fits: a few strong directions, and even noise elsewhere."""

from dataclasses import dataclass

import numpy as np

from fewdims.matrix import Block, Matrix, blocks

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
        inverse = self._inverse_spectrum()
        repeats = np.append(np.ones(len(self.axes)), len(self.mean) - len(self.axes))
        live = inverse > 0
        constant = repeats[live] @ np.log(2 * np.pi / inverse[live]) + 2 * np.log(self.scale).sum()

        ample, factor = self.noise > _AMPLE_NOISE * self.variances.max(initial=0), 1 / self.scale
        along, plain = inverse[:-1] - ample * inverse[-1], bool((factor == 1).all())

        def distances(rows: np.ndarray) -> np.ndarray:
            rows = rows - self.mean
            if not plain:
                rows *= factor
            scores = rows @ self.axes.T
            if not ample:
                rows -= scores @ self.axes
            scores *= scores
            return scores @ along + np.einsum("ij,ij->i", rows, rows) * inverse[-1]

        def step(block: Block, _: None) -> tuple[np.ndarray, None]:
            n_rows, height = block.shape[0], max(16, _PART_CELLS // block.shape[1])
            parts = (block[start : min(start + height, n_rows), :] for start in range(0, n_rows, height))
            return np.concatenate([distances(blocks.to_dense(part)) for part in parts]), None

        with np.errstate(invalid="ignore"):
            return (-0.5 * (matrix.sweep(step)[0] + constant)).astype(blocks.float_dtype(matrix.dtype))

    def _inverse_spectrum(self) -> np.ndarray:
        spectrum = np.append(self.variances, self.noise)
        return 1 / np.where(spectrum > _NO_NOISE * spectrum[0], spectrum, np.inf)

    def _with_spectrum(self, along: np.ndarray, across: float, scale: np.ndarray) -> np.ndarray:
        axes = self.axes * scale
        square = (axes.T * (along - across)) @ axes
        square.flat[:: len(square) + 1] += across * scale**2
        return square
