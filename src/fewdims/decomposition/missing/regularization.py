"""The M-step, with the two penalties that keep a sparsely observed column from running away.

Each column is regressed on the latent scores over the rows in which it is observed, and the result is applied
to all the others. Where those rows are few, or unlike the rest, maximum likelihood extrapolates wildly.

- A column with few cells for each coefficient gets a ridge prior.
- If a column's fitted values have r times the mean square that its observed cells support, and r > 1, each
  of its missing cells costs r − 1 − log r: twice the Kullback–Leibler divergence between normals with those
  variances. Beside a precise fit that cost is slight, so a well-founded extrapolation stands.
"""

import numpy as np

from .model import Backend, LatentModel, SufficientStatistics, packed_positions
from .observed import CELLS_PER_COEFFICIENT, Observed

# A column's variance may exceed that of its observed cells by this factor, as it often does by chance.
SUPPORTED_EXCESS = 1.1
_BISECTIONS = 45


def extrapolation_penalty(data: Observed, model: LatentModel) -> float:
    """What the second penalty adds to the deviance."""
    ratios = np.maximum(np.vecdot(model.coefficients, model.coefficients) / _supported(data), 1)
    return float(_missing_counts(data) @ (ratios - 1 - np.log(ratios)))


def regularized_coefficients(
    data: Observed, model: LatentModel, sums: SufficientStatistics, moments: np.ndarray, backend: Backend
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's coefficients, and its residual sum of squares. ``moments`` is E[uuᵀ] over all rows."""
    size, noise = len(moments), model.noise_variance
    systems, targets, positions = sums.column_moments, sums.column_products, packed_positions(size)
    ridge = np.zeros(targets.shape)
    few = data.counts < CELLS_PER_COEFFICIENT * size
    if few.any():
        ridge[few, :-1] = ((size - 1) * noise / np.maximum(data.variances[few], noise))[:, None]
        systems[:, positions.diagonal()] += ridge + (data.counts == 0)[:, None]
    coefficients = backend.solve(systems, targets)
    explained = np.vecdot(coefficients, targets)

    supported = _supported(data)
    runaway = np.flatnonzero(np.vecdot(coefficients @ moments, coefficients) > supported)
    if len(runaway):
        squares, products, bounds = systems[runaway][:, positions], targets[runaway], supported[runaway]
        strengths = _missing_counts(data)[runaway] * noise / bounds
        shrunk = _shrunk(squares, products, moments, bounds, strengths)
        coefficients[runaway] = shrunk
        explained[runaway] = np.vecdot(shrunk, 2 * products - np.vecdot(squares, shrunk[:, None]))
    return coefficients, np.maximum(data.squares - explained - np.vecdot(ridge, coefficients**2), 0)


def _shrunk(
    systems: np.ndarray, targets: np.ndarray, moments: np.ndarray, bounds: np.ndarray, strengths: np.ndarray
) -> np.ndarray:
    """The minimum under the second penalty: ``(system + λ·moments) c = target``, λ = strength·(1 − 1/r)."""
    whitening = np.linalg.inv(np.linalg.cholesky(moments))
    values, vectors = np.linalg.eigh(whitening @ systems @ whitening.T)
    values = np.maximum(values, 1e-15 * values[:, -1:])
    rotated = np.vecdot(vectors.mT, (targets @ whitening.T)[:, None])
    # r falls as λ rises, so the equation for λ has one root.
    fraction = np.full(len(targets), 0.5)
    for halving in range(2, _BISECTIONS):
        solved = rotated / (values + (fraction * strengths)[:, None])
        too_weak = np.vecdot(solved, solved) * (1 - fraction) > bounds
        fraction += np.where(too_weak, 0.5**halving, -(0.5**halving))
    return np.vecdot(vectors, solved[:, None]) @ whitening


def _supported(data: Observed) -> np.ndarray:
    return SUPPORTED_EXCESS * np.maximum(data.variances, 1e-100)


def _missing_counts(data: Observed) -> np.ndarray:
    return np.maximum(data.weights.sum() - data.counts, 0)
