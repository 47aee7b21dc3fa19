"""The number of components that best predicts cells which the fit did not see."""

import numpy as np

from fewdims.linalg.rank import Rank, choose_rank
from fewdims.matrix import InMemory, pool
from fewdims.neighbors import spans

from .em import first_of, rough_fit
from .observed import MOST_LATENT, Observed

_FOLDS = 10
# Folds are added until so many cells have been held out, and rows past this many cells are left out.
_ENOUGH_HELD_OUT, _ENOUGH_CELLS, _LEAST_ROWS = 20_000, 2_000_000, 2_000
# The first search reaches past the components that stand above the noise, within these limits.
_FIRST_SEARCH = 8, 20


def cross_validated_rank(data: Observed, unit: float, seed: int) -> Rank:
    """The fewest components within a standard error of the best. ``unit`` multiplies the errors."""
    random = np.random.default_rng(seed)
    if not (most := data.most_latent):
        return Rank(1, "cv", np.ones(1), False, errors=np.zeros(1))
    data = _sampled(data, random)
    rows = data.rows.collect()
    folds = np.where(rows == 0, _FOLDS, random.integers(_FOLDS, size=rows.shape, dtype=np.int8))
    n_folds = min(_FOLDS, -(-_ENOUGH_HELD_OUT * _FOLDS // int(np.count_nonzero(rows))))
    guess = choose_rank(data.rows, data.weights).n_components if most > 2 * _FIRST_SEARCH[0] else 0
    searched = min(int(np.clip(4 * guess // 3 + 2, *_FIRST_SEARCH)), most)
    while True:
        trials = [_trial(data, folds == fold, searched, seed) for fold in range(n_folds)]
        by_row = sum(errors for errors, _ in trials)
        k = _fewest_near_best(np.asarray(by_row), data.weights)
        if 4 * k <= 3 * searched or searched == most:
            break
        searched = min(5 * searched // 2, most)
    errors = unit * np.sqrt(by_row @ data.weights / (data.weights @ np.sum(folds < n_folds, axis=1)))
    spectrum = np.mean([shares for _, shares in trials], axis=0)
    return Rank(max(k, 1), "cv", spectrum, k > 0, errors=errors, capped=k == MOST_LATENT)


def _sampled(data: Observed, random: np.random.Generator) -> Observed:
    chosen, wanted = data.weights > 0, max(_LEAST_ROWS, _ENOUGH_CELLS // len(data.counts))
    chosen &= random.random(len(chosen)) * chosen.sum() < wanted
    parts = data.rows.sweep(lambda block, keep: (None, [block[keep]]), state=chosen)[1]
    return Observed(InMemory(np.vstack(parts)), data.weights[chosen], data.counts, data.squares)


def _trial(data: Observed, hidden: np.ndarray, most: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's squared error with the first 0…``most`` components of one fit, and their shares."""
    seen, truth = data.without(hidden), data.rows.collect()
    if not seen.squares.any():
        return np.tile(np.sum(truth**2 * hidden, axis=1), (most + 1, 1)), np.zeros(most)
    model = rough_fit(seen, most, seed).model
    axes, lengths, _ = np.linalg.svd(model.loadings, full_matrices=False)
    variances, total = lengths**2 + model.noise, lengths @ lengths + len(axes) * model.noise

    offset, rows = model.coefficients[:, -1], seen.rows.collect()
    firsts = [first_of(axes[:, :k], variances[:k], total, offset) for k in range(len(lengths) + 1)]

    def errors(part: slice) -> np.ndarray:
        asked = part.start + np.flatnonzero(hidden[part].any(axis=1))
        at, given, found = np.flatnonzero(hidden[asked]), rows[asked], np.empty((most + 1, len(rows[part])))
        owners, cells = asked[at // len(axes)] - part.start, truth[asked].take(at)
        for k, first in enumerate(firsts):
            misses = first.predict(given, len(rows)).take(at) - cells
            found[k:] = np.bincount(owners, misses**2, found.shape[1])
        return found

    parts = spans(len(rows), len(axes), 2**17)
    return np.hstack(pool.each(errors, parts)), np.pad(variances / total, (0, most - len(lengths)))


def _fewest_near_best(errors: np.ndarray, weights: np.ndarray) -> int:
    excess = errors - errors[np.argmin(errors @ weights)]
    sums = excess @ weights
    chance = np.sqrt((excess - (sums / weights.sum())[:, None]) ** 2 @ weights)
    return int(np.argmax(sums <= chance + 1e-9 * (errors[0] @ weights)))
