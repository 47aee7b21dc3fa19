"""Probabilistic PCA of the observed cells, by EM (Tipping and Bishop, 1999).

Plain EM crawls when the noise is small. Here each step also refits the mean and covariance of the scores
(Liu, Rubin and Wu, 1998), and the last few steps are extrapolated (Anderson, 1965).
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack

from fewdims.linalg import decompose
from fewdims.matrix import Block, pool, progress, require_memory
from fewdims.matrix.protocol import LARGE_BLOCK_CELLS

from .observed import CELLS_A_COEFFICIENT, Observed
from .posterior import Latent, places, solve_packed

# A step that adds less than this to the log-likelihood of an observed cell is the last.
_LEAST_GAIN, _MOST_STEPS = 1e-7, 500
_ROUGH_GAIN, _ROUGH_STEPS = 1e-4, 30
# Noise under this share of the variance is lost to rounding in the likelihood.
_LEAST_NOISE = 1e-12
_MEMORY = 6


@dataclass(frozen=True)
class Fit:
    model: Latent
    column_noise: np.ndarray  # the variance that each column's observed cells leave
    steps: int
    change: float  # of the loadings in the last step, relative to their size
    converged: bool


def rough_fit(data: Observed, k: int, seed: int) -> Fit:
    """Good enough to count components by, or to fill gaps with."""
    return fit_latent(data, k, seed, _ROUGH_GAIN, _ROUGH_STEPS)


def fit_latent(
    data: Observed, k: int, seed: int, tol: float | None = None, most_steps: int = _MOST_STEPS
) -> Fit:
    """Fit ``k`` components, or fewer if the cells cannot support so many."""
    k, n_columns = min(k, data.most_latent), len(data.counts)
    if not n_columns:
        return Fit(Latent(np.empty((0, 1)), 1.0), np.empty(0), 0, 0.0, True)
    require_memory(48 * n_columns * k**2, f"Fitting {k} components to missing cells", "Ask for fewer.")
    variance = float(np.sum(data.squares / np.maximum(data.counts, 1e-300)))
    model, floor = _start(data, k, seed), _LEAST_NOISE * variance
    history: list[tuple[np.ndarray, np.ndarray]] = []
    best, fit = -np.inf, None
    least_gain = tol or _LEAST_GAIN
    for step in range(1, most_steps + 1):
        if step == _ROUGH_STEPS and not tol:
            # The likelihood is flat. Chance alone adds 1/2 for each coefficient, which dwarfs this.
            least_gain += 1e-4 * model.coefficients.size / data.counts.sum()
        likelihood, better, column_noise = _step(data, model, floor)
        rounding = 1e-15 * variance / model.noise
        progress.report("fitting the observed cells", step, most_steps)
        if fit is not None and len(history) > 1 and not likelihood >= best - rounding:
            model, history = fit.model, []  # The leap went wrong.
            continue
        moved = better.loadings - model.loadings
        change = math.sqrt(np.vdot(moved, moved) / (np.vdot(better.loadings, better.loadings) or 1))
        # The gain that can be measured is that of the step before. This one's goes with its length, squared.
        shrinkage = min(change / (fit.change or 1), 1) ** 2 if step > 2 and fit else 1
        done = abs(likelihood - best) * max(shrinkage, 1e-3) < least_gain + rounding
        fit = Fit(better, column_noise, step, float(change), bool(done))
        if fit.converged:
            break
        best, history = likelihood, [*history[1 - _MEMORY :], (_flat(model), _flat(better))]
        model = _leap(history, better, floor)
    assert fit is not None
    return fit


def first_of(axes: np.ndarray, variances: np.ndarray, total: float, offset: np.ndarray) -> Latent:
    """The model with these variances along the columns of ``axes``, and the rest of ``total`` as noise."""
    noise = max((total - variances.sum()) / max(len(axes) - len(variances), 1), _LEAST_NOISE * total)
    return Latent(np.column_stack([axes * np.sqrt(np.maximum(variances - noise, 0)), offset]), float(noise))


def _start(data: Observed, k: int, seed: int) -> Latent:
    """The components with every gap at the mean, stretched by as much as the gaps shrank them."""
    count, n_columns = data.weights.sum(), len(data.counts)
    values, axes = np.empty(0), np.empty((0, n_columns))
    if k:
        weights = None if (data.weights == 1).all() else data.weights
        found = decompose(data.rows, k, weights=weights, tol=1e-4, seed=seed)
        found = found.top(min(k, int(np.sum(found.shares > 100 * _LEAST_NOISE))))
        values, axes = found.values**2 / count, found.axes
    total = data.squares.sum() / count
    noise = max((total - values.sum()) / (n_columns - len(values)), _LEAST_NOISE * total)
    loadings = axes.T * np.sqrt(np.maximum(values - noise, 0.01 * values))
    loadings /= np.maximum(data.counts / count, 0.1)[:, None]
    return Latent(np.column_stack([loadings, np.zeros(n_columns)]), float(noise))


def _step(data: Observed, model: Latent, floor: float) -> tuple[float, Latent, np.ndarray]:
    """The model's log-likelihood for each observed cell, a better model, and each column's noise."""
    size, cells = model.coefficients.shape[1], data.counts.sum()
    n_rows, counts = data.rows.shape[0], np.maximum(data.counts, 1e-300)
    sums = data.rows.sweep(_expected_sums, model, n_rows, state=data.weights, cells=LARGE_BLOCK_CELLS)[1]
    misfit, overall, systems, targets = sums
    likelihood = -0.5 * (misfit / cells + math.log(2 * math.pi * model.noise))

    ridge: Any = 0
    if np.count_nonzero(few := counts < CELLS_A_COEFFICIENT * size):
        # A column with few cells would be fitted exactly, and its gaps filled wildly, but for a prior.
        prior = (size - 1) * model.noise / np.maximum(data.squares / counts, model.noise)
        ridge = (few * prior)[:, None] * (np.arange(size) < size - 1)
        systems[:, places(size).diagonal()] += ridge + (data.counts == 0)[:, None]
    solved = solve_packed(systems, targets, model.is_large_job(n_rows))
    left = np.maximum(data.squares - np.vecdot(solved, targets + ridge * solved), 0)

    # The scores' own mean and covariance move into the coefficients.
    moments = overall.take(places(size)) / overall[-1]
    mean = moments[-1, :-1]
    values, vectors, _ = lapack.dsyev(moments[:-1, :-1] - mean * mean[:, None])
    moments[:-1, :-1], moments[-1, :-1] = (vectors * np.sqrt(np.maximum(values, 0))).dot(vectors.T), 0
    return (
        float(likelihood),
        Latent(solved.dot(moments), max(float(left.sum() / cells), floor)),
        left / counts,
    )


def _expected_sums(block: Block, weights: np.ndarray, model: Latent, n_rows: int) -> tuple[None, tuple]:
    """The misfit, and the sums of ``Latent.expect``."""
    compiled = model.is_large_job(n_rows)
    # So much is done to each cell that even a table of one block is worth sharing out.
    count = min(pool.cpus(), n_rows) if compiled and len(block) == n_rows else 1

    def of_part(index: int) -> tuple:
        part = slice(len(block) * index // count, len(block) * (index + 1) // count)
        found = model.expect(block[part], compiled, weights[part])
        return found.misfits.dot(weights[part]), *found.sums

    return None, pool.fold(of_part, count)


def _flat(model: Latent) -> np.ndarray:
    return np.concatenate([model.coefficients.ravel(), [math.log(model.noise)]])


def _leap(history: list[tuple[np.ndarray, np.ndarray]], last: Latent, floor: float) -> Latent:
    """The mix of the last results whose steps would cancel best."""
    if len(history) < 2:
        return last
    before, after = np.array(history).swapaxes(0, 1)
    steps = after - before
    turns = steps[1:] - steps[:-1]
    mix = lapack.dgelss(turns.dot(turns.T), turns.dot(steps[-1]), cond=1e-12)[1]
    point = after[-1] - mix.dot(after[1:] - after[:-1])
    noise = last.noise * math.exp(min(max(point[-1] - after[-1, -1], -3), 1))
    return Latent(point[:-1].reshape(last.coefficients.shape), max(float(noise), floor))
