"""The M-step, with the two penalties that keep a sparsely observed column from running away.

Each column is regressed on the latent scores over the rows in which it is observed, and the result is applied
to all the others. Where those rows are few, or unlike the rest, maximum likelihood extrapolates wildly.

- A column with few cells for each coefficient gets a ridge prior.
- If a column's fitted values have r times the mean square that its observed cells support, and r > 1, each
  of its missing cells costs r − 1 − log r: twice the Kullback–Leibler divergence between normals with those
  variances. It is a cost and not a bound, so a precise fit can still extrapolate.
"""

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from .model import Backend, SufficientStatistics, packed_positions
from .observed import CELLS_PER_COEFFICIENT, Observed

# A column's variance may exceed that of its observed cells by this factor, as it often does by chance.
SUPPORTED_EXCESS = 1.1
_BISECTIONS = 40
# L-BFGS's first step has length 1, which unscaled could make the expansion singular.
_STEP = 0.3


class ExtrapolationPenalty:
    """The second penalty, on coefficients that go with standard normal scores."""

    def __init__(self, data: Observed) -> None:
        self.supported = SUPPORTED_EXCESS * np.maximum(data.variances, 1e-100)
        self.n_missing = np.maximum(data.weights.sum() - data.counts, 0)

    def excess(self, coefficients: np.ndarray) -> np.ndarray:
        """Each column's r, or 1 if that is more."""
        return np.maximum(np.vecdot(coefficients, coefficients) / self.supported, 1)

    def deviance(self, coefficients: np.ndarray) -> float:
        excess = self.excess(coefficients)
        return float(self.n_missing @ (excess - 1 - np.log(excess)))

    def gradient(self, coefficients: np.ndarray) -> np.ndarray:
        slopes = 2 * self.n_missing * (1 - 1 / self.excess(coefficients)) / self.supported
        return coefficients * slopes[:, None]


def maximize(
    data: Observed, sums: SufficientStatistics, noise: float, penalty: ExtrapolationPenalty, backend: Backend
) -> tuple[np.ndarray, np.ndarray]:
    """The next coefficients, and each column's residual sum of squares."""
    size = sums.column_products.shape[1]
    systems, targets, positions = sums.column_moments, sums.column_products, packed_positions(size)
    ridge = np.zeros(targets.shape)
    few = data.counts < CELLS_PER_COEFFICIENT * size
    if few.any():
        ridge[few, :-1] = ((size - 1) * noise / np.maximum(data.variances[few], noise))[:, None]
        systems[:, positions.diagonal()] += ridge + (data.counts == 0)[:, None]
    coefficients = backend.solve(systems, targets)
    explained = np.vecdot(coefficients, targets)

    moments = sums.moments[positions] / sums.moments[-1]
    expansion = _expansion(moments)
    if penalty.deviance(coefficients @ expansion) > 0:
        at = np.flatnonzero(penalty.excess(coefficients) > 1)
        squares, bounds = systems[at][:, positions], penalty.supported[at]
        strengths = penalty.n_missing[at] * noise / bounds
        coefficients[at] = shrunk = _shrunk(squares, targets[at], bounds, strengths)
        explained[at] = np.vecdot(shrunk, 2 * targets[at] - np.vecdot(squares, shrunk[:, None]))
        expansion = _penalized_expansion(moments, sums.moments[-1], coefficients, penalty)
    residuals = np.maximum(data.squares - explained - np.vecdot(ridge, coefficients**2), 0)
    return coefficients @ expansion, residuals


def _shrunk(
    systems: np.ndarray, targets: np.ndarray, bounds: np.ndarray, strengths: np.ndarray
) -> np.ndarray:
    """Ridge regressions ``(system + λI) c = target``, each with λ = strength · (1 − bound / ‖c‖²)."""
    values, vectors = np.linalg.eigh(systems)
    values = np.maximum(values, 1e-15 * values[:, -1:])
    rotated = np.vecdot(vectors.mT, targets[:, None])
    # ‖c‖ falls as λ rises, so the equation for λ has one root.
    fraction = np.full(len(targets), 0.5)
    for halving in range(2, _BISECTIONS):
        solved = rotated / (values + (fraction * strengths)[:, None])
        too_weak = np.vecdot(solved, solved) * (1 - fraction) > bounds
        fraction += np.where(too_weak, 0.5**halving, -(0.5**halving))
    return np.vecdot(vectors, solved[:, None])


def _expansion(moments: np.ndarray) -> np.ndarray:
    """The matrix that moves the scores' own mean and covariance into the coefficients."""
    mean = moments[-1, :-1]
    values, vectors, _ = lapack.dsyev(moments[:-1, :-1] - mean * mean[:, None])
    expansion = np.eye(len(moments))
    expansion[:-1, :-1] = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    expansion[:-1, -1] = mean
    return expansion


def _penalized_expansion(
    moments: np.ndarray, count: float, coefficients: np.ndarray, penalty: ExtrapolationPenalty
) -> np.ndarray:
    """`_expansion` under the penalty. Where the noise is small, this is the only step that a column feels."""
    size = len(moments)

    def as_matrix(change: np.ndarray) -> np.ndarray:
        return np.eye(size) + _STEP * np.vstack([change.reshape(size - 1, size), np.zeros(size)])

    def objective(change: np.ndarray) -> tuple[float, np.ndarray]:
        expansion = as_matrix(change)
        inverse, expanded = np.linalg.inv(expansion), coefficients @ expansion
        standardized = inverse @ moments @ inverse.T
        deviance = 2 * np.linalg.slogdet(expansion)[1] + standardized.trace()
        gradient = 2 * inverse.T @ (np.eye(size) - standardized)
        gradient += coefficients.T @ penalty.gradient(expanded) / count
        return deviance + penalty.deviance(expanded) / count, _STEP * gradient[:-1].ravel()

    if size == 1:
        return np.eye(1)
    start = np.zeros((size - 1) * size)
    return as_matrix(
        minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-12, "gtol": 1e-6}).x
    )
