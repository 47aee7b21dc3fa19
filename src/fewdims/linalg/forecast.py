"""What a few rows foretell about the cost of each route, where the shape alone leaves the choice open."""

import math
from functools import cached_property

import numpy as np

from fewdims.matrix import Matrix, blocks, has_random_access, pool, sample_rows

from .lanczos import BLOCK_WIDTH
from .promise import Promise

SAMPLE_ROWS = 160
# Each vector past the wanted ones widens the gap that sets the pace, and costs this share of a step.
_STEPS_A_VECTOR = 1.3 / BLOCK_WIDTH
_STEPS_ON_NOISE = 55


class Forecast:
    """Estimates from a sample of dense rows, which is drawn only when one is asked for."""

    def __init__(self, matrix: Matrix, promise: Promise, scale: bool = False) -> None:
        self.matrix, self.promise, self.scale = matrix, promise, scale
        # The share of the usual steps that this residual takes. Some go on finding the space, whatever it is.
        self.effort = 0.4 + 0.6 * math.log(promise.residual) / math.log(1e-9)

    @cached_property
    def can_sample(self) -> bool:
        matrix = self.matrix
        has_room = min(matrix.shape[0] // 4, matrix.shape[1]) >= SAMPLE_ROWS
        return has_room and has_random_access(matrix) and matrix.dtype.kind != "c"

    def can_tell(self, k: int) -> bool:
        return self.can_sample and 4 * k <= SAMPLE_ROWS

    @property
    def is_flat(self) -> bool:
        """Whether not even the largest value stands out from noise."""
        return bool(self._squares[0] <= self._noise_edge)

    @cached_property
    def integer_work(self) -> float | None:
        """If the Gram matrix will be summed in integers, the share of that work which zeros don't spare."""
        rows = self._rows(8)
        return 0.4 + 0.6 * np.count_nonzero(rows) / rows.size if blocks.integer_factor(rows) else None

    def steps(self, k: int) -> float:
        """Of Lanczos, by Chebyshev's bound. It errs high, as a sample's spectrum is the flatter."""
        squares, beyond = self._squares, np.arange(k + BLOCK_WIDTH, SAMPLE_ROWS // 2)
        with np.errstate(all="ignore"):
            gain = np.arccosh(2 * squares[k - 1] / squares[beyond] - 1)
            steps = _STEPS_A_VECTOR * beyond + (2 - np.log(self.promise.residual)) / gain
        # Values that rounding drowns would take further rounds.
        visible = squares[k - 1] > squares[0] * 1e-6
        if visible and squares[k - 1] < self._noise_edge:
            return (_STEPS_ON_NOISE + k) * self.effort
        return float(np.nan_to_num(steps, nan=np.inf).min()) if visible else np.inf

    @property
    def _noise_edge(self) -> float:
        """Noise alone spreads a sample's values nearly this far (Marchenko and Pastur)."""
        return 1.2 * (1 + (SAMPLE_ROWS / self.matrix.shape[1]) ** 0.5) ** 2 * self._squares[SAMPLE_ROWS // 2]

    def _rows(self, count: int) -> np.ndarray:
        return sample_rows(self.matrix, count, seed=0)[0].astype(np.float64, copy=False)

    @cached_property
    def _squares(self) -> np.ndarray:
        with np.errstate(all="ignore"), pool.serial_blas():
            rows = self._rows(SAMPLE_ROWS)
            rows -= rows.mean(axis=0)
            if self.scale:
                rows /= np.maximum(rows.std(axis=0), np.finfo(float).tiny)
            gram = rows @ rows.T
            return np.abs(np.linalg.eigvalsh(gram))[::-1] if np.isfinite(gram).all() else np.zeros(len(gram))
