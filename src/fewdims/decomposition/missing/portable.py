"""The NumPy backend for missing values. `model.Backend` documents its methods."""

import numpy as np

from fewdims.kernels.buffers import spans
from fewdims.matrix import add

from .model import OBSERVED_ZERO, LatentModel, SufficientStatistics, packed_entries, packed_positions

# The rows' own matrices are worked on in parts of this many entries, which stay in cache.
_PART_ENTRIES = 2**16
_MIN_PART_ROWS = 64


class PortableBackend:
    def column_sums(
        self, rows: np.ndarray, weights: np.ndarray, origin: np.ndarray, unit: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        missing = np.isnan(rows)
        values = np.where(missing, 0, (rows - origin) / unit)
        return missing.sum(axis=1), np.array([weights @ ~missing, weights @ values, weights @ values**2])

    def standardize(self, rows: np.ndarray, origin: np.ndarray, unit: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(rows), 0, (rows - origin) / unit + OBSERVED_ZERO)

    def fill(self, rows: np.ndarray, means: np.ndarray, coefficients: np.ndarray) -> None:
        np.copyto(rows, means @ coefficients.T, where=np.isnan(rows))

    def posterior(self, model: LatentModel) -> "PortablePosterior":
        return PortablePosterior(model)

    def solve(self, systems: np.ndarray, targets: np.ndarray) -> np.ndarray:
        squares = systems.take(packed_positions(targets.shape[1]), axis=1)
        return np.linalg.solve(squares, targets[..., None])[..., 0]


class PortablePosterior:
    """Rows run along the last axis of every array here, so that each operation covers many rows."""

    def __init__(self, model: LatentModel) -> None:
        self.size = model.coefficients.shape[1]
        self.precision = 1 / model.noise_variance
        self.scaled = model.coefficients.T * self.precision
        first, second = packed_entries(self.size)
        self.outer_products = model.coefficients.T[first] * self.scaled[second]

    def means(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means, deviances = np.empty((len(rows), self.size)), np.empty(len(rows))
        for part in self._parts(rows):
            swept, deviances[part] = self._condition(rows[part], _observed(rows[part]))
            means[part] = swept[-1].T
        return means, deviances

    def statistics(self, rows: np.ndarray, weights: np.ndarray) -> SufficientStatistics:
        first, *others = self._parts(rows)
        total = self._statistics(rows[first], weights[first])
        for part in others:
            total = SufficientStatistics(*add(total, self._statistics(rows[part], weights[part])))
        return total

    def _parts(self, rows: np.ndarray) -> list[slice]:
        height = max(_MIN_PART_ROWS, _PART_ENTRIES // max(self.size**2, rows.shape[1] // 4))
        return list(spans(len(rows), 1, height))

    def _statistics(self, rows: np.ndarray, weights: np.ndarray) -> SufficientStatistics:
        observed = _observed(rows)
        swept, deviances = self._condition(rows, observed)
        means, (first, second) = swept[-1], packed_entries(self.size)
        moments = means[first] * means[second] - swept[first, second]
        moments[-self.size :] = means
        moments *= weights
        return SufficientStatistics(
            deviances @ weights, moments.sum(axis=1), observed.T @ moments.T, rows.T @ moments[-self.size :].T
        )

    def _condition(self, rows: np.ndarray, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's ``[[−covariance, mean], [meanᵀ, 1]]`` of z, and its deviance.

        They come from the sweep operator (Goodnight, 1979) on ``[[P, b], [bᵀ, r]]``, where I + P is the
        precision of z, b the loadings' products with the centred row, and r that row's squared length.
        """
        size = self.size
        packed, products = self.outer_products @ observed.T, self.scaled @ rows.T
        packed[-1] += np.vecdot(rows, rows) * self.precision - 2 * products[-1]
        packed[-size:-1] = products[:-1] - packed[-size:-1]
        swept = packed[packed_positions(size)]
        pivots = np.empty((size - 1, len(rows)))
        for at in range(size - 1):
            column = swept[at].copy()
            pivots[at] = column[at] + 1
            column[at] = -1
            ratio = column / pivots[at]
            swept -= ratio[:, None] * column
            swept[at] = swept[:, at] = ratio
        deviances = np.log(pivots).sum(axis=0) + swept[-1, -1]
        swept[-1, -1] = 1
        return swept, deviances


def _observed(rows: np.ndarray) -> np.ndarray:
    return (rows != 0).astype(np.float64)
