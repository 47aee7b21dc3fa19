"""Probabilistic PCA of the observed cells, by EM (Tipping and Bishop, 1999).

Plain EM crawls when the noise is small. Here each step also refits the mean and covariance of the scores
(parameter expansion: Liu, Rubin and Wu, 1998), and the last few steps are extrapolated (Anderson, 1965).
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from fewdims.linalg import decompose
from fewdims.matrix import n_stored, pool, progress, require_memory

from .backend import choose_backend
from .model import MIN_NOISE, Backend, LatentModel, Posterior, SufficientStatistics
from .observed import Observed
from .regularization import ExtrapolationPenalty, maximize

# A step that adds less than the tolerance to the log-likelihood of an observed cell is the last.
_TOL, _MAX_ITER = 1e-7, 500
_ROUGH_TOL, _ROUGH_MAX_ITER = 1e-4, 30
_ANDERSON_MEMORY = 6
# The E-step makes few temporaries, and its totals are costly to merge.
_BLOCK_CELLS = 2**25
# From this many cells times components, even a table of one block is worth sharing among threads.
_THREADED_WORK = 2**18


@dataclass(frozen=True)
class EMResult:
    model: LatentModel
    residual_variances: np.ndarray  # of each column's observed cells
    n_iter: int
    change: float  # of the loadings in the last step, relative to their size
    converged: bool


def fit_roughly(data: Observed, n_components: int, seed: int) -> EMResult:
    """A fit that is good enough to count components by, or to impute with."""
    return fit_em(data, n_components, seed, _ROUGH_TOL, _ROUGH_MAX_ITER)


def fit_em(
    data: Observed, n_components: int, seed: int, tol: float | None = None, max_iter: int = _MAX_ITER
) -> EMResult:
    """Fit so many components, or fewer if the cells cannot support them."""
    k, n_columns = min(n_components, data.max_components), len(data.counts)
    if not n_columns:
        return EMResult(LatentModel(np.empty((0, 1)), 1.0), np.empty(0), 0, 0.0, True)
    require_memory(48 * n_columns * k**2, f"Fitting {k} components to missing cells", "Ask for fewer.")
    backend = choose_backend(data.rows.shape[0], n_columns, k, n_passes=10)
    total_variance = float(data.variances.sum())
    min_noise, min_gain = MIN_NOISE * total_variance, tol or _TOL

    model, penalty = _initial_model(data, k, seed), ExtrapolationPenalty(data)
    result = EMResult(model, data.variances, 0, 1.0, False)
    history: list[tuple[np.ndarray, np.ndarray]] = []
    best = -math.inf
    for step in range(1, max_iter + 1):
        if step == _ROUGH_MAX_ITER and not tol:
            # The likelihood is flat. Chance alone adds 1/2 for each coefficient, which dwarfs this.
            min_gain += 1e-4 * model.coefficients.size / data.counts.sum()
        likelihood, updated, residual_variances = _em_step(data, model, penalty, backend, min_noise)
        rounding = 1e-15 * total_variance / model.noise_variance
        progress.report("fitting the observed cells", step, max_iter)
        if len(history) > 1 and not likelihood >= best - rounding:
            model, history = result.model, []  # The extrapolation went wrong.
            continue
        distance = np.linalg.norm(updated.loadings - model.loadings)
        change = float(distance / (np.linalg.norm(updated.loadings) or 1))
        # The gain that can be measured is that of the step before. This one's goes with its length, squared.
        decay = min(change / (result.change or 1), 1) ** 2 if step > 2 else 1
        converged = abs(likelihood - best) * max(decay, 1e-3) < min_gain + rounding
        result = EMResult(updated, residual_variances, step, change, bool(converged))
        if converged:
            break
        best = likelihood
        history = [*history[1 - _ANDERSON_MEMORY :], (_as_vector(model), _as_vector(updated))]
        model = _extrapolate(history, updated, min_noise)
    return result


def _initial_model(data: Observed, k: int, seed: int) -> LatentModel:
    """The components of the mean-imputed table, stretched by as much as that imputation shrank them."""
    count, n_columns = data.weights.sum(), len(data.counts)
    variances, axes = np.empty(0), np.empty((0, n_columns))
    if k:
        weights = None if (data.weights == 1).all() else data.weights
        found = decompose(data.rows, k, weights=weights, tol=1e-4, seed=seed)
        found = found.top(min(k, int(np.sum(found.explained_variance_ratio > 100 * MIN_NOISE))))
        variances, axes = found.values**2 / count, found.axes
    total = data.squares.sum() / count
    noise = max((total - variances.sum()) / (n_columns - len(variances)), MIN_NOISE * total)
    loadings = axes.T * np.sqrt(np.maximum(variances - noise, 0.01 * variances))
    loadings /= np.maximum(data.counts / count, 0.1)[:, None]
    return LatentModel(np.column_stack([loadings, np.zeros(n_columns)]), float(noise))


def _em_step(
    data: Observed, model: LatentModel, penalty: ExtrapolationPenalty, backend: Backend, min_noise: float
) -> tuple[float, LatentModel, np.ndarray]:
    """The model's penalised log-likelihood for each observed cell, the next model, and its residuals."""
    size, n_cells = model.coefficients.shape[1], data.counts.sum()
    threaded_height = data.rows.shape[0] if n_stored(data.rows) * size >= _THREADED_WORK else 0
    totals = data.rows.sweep(
        _e_step, backend.posterior(model), threaded_height, state=data.weights, cells=_BLOCK_CELLS
    )[1]
    sums = SufficientStatistics(*totals)
    deviance = sums.deviance + penalty.deviance(model.coefficients)
    likelihood = -0.5 * (deviance / n_cells + math.log(2 * math.pi * model.noise_variance))

    coefficients, residuals = maximize(data, sums, model.noise_variance, penalty, backend)
    noise = max(float(residuals.sum() / n_cells), min_noise)
    updated = LatentModel(coefficients, noise)
    return float(likelihood), updated, residuals / np.maximum(data.counts, 1e-300)


def _e_step(
    block: np.ndarray, weights: np.ndarray, posterior: Posterior, threaded_height: int
) -> tuple[None, SufficientStatistics]:
    n_parts = min(pool.cpus(), len(block)) if len(block) == threaded_height else 1

    def of_part(index: int) -> SufficientStatistics:
        part = slice(len(block) * index // n_parts, len(block) * (index + 1) // n_parts)
        return posterior.statistics(block[part], weights[part])

    return None, pool.fold(of_part, n_parts)


def _as_vector(model: LatentModel) -> np.ndarray:
    return np.append(model.coefficients, math.log(model.noise_variance))


def _extrapolate(
    history: list[tuple[np.ndarray, np.ndarray]], last: LatentModel, min_noise: float
) -> LatentModel:
    """Anderson acceleration: the mix of the last results whose steps would cancel best."""
    if len(history) < 2:
        return last
    before, after = np.array(history).swapaxes(0, 1)
    steps = after - before
    differences = np.diff(steps, axis=0)
    mix = lapack.dgelss(differences @ differences.T, differences @ steps[-1], cond=1e-12)[1]
    point = after[-1] - mix @ np.diff(after, axis=0)
    noise = last.noise_variance * math.exp(min(max(point[-1] - after[-1, -1], -3), 1))
    return LatentModel(point[:-1].reshape(last.coefficients.shape), max(float(noise), min_noise))
