"""The number of components, by cross-validation on held-out cells."""

import numpy as np

from fewdims.kernels.buffers import ceil_div, spans
from fewdims.linalg.rank import Rank, choose_rank
from fewdims.matrix import InMemory, pool

from .backend import choose_backend
from .em import fit_roughly
from .model import LatentModel
from .observed import MAX_LATENT, Observed

_N_FOLDS = 10
# Folds are added until so many cells have been held out.
_ENOUGH_HELD_OUT = 20_000
# A large table is cut to a sample of rows with this many cells.
_SAMPLED_CELLS, _MIN_SAMPLED_ROWS = 2_000_000, 2_000
# The first search reaches past the components that stand above the noise, within these limits.
_MIN_FIRST_SEARCH, _MAX_FIRST_SEARCH = 8, 20
# On real tables the error creeps down until the model is a full regression of each column on the rest. So a
# component counts as better only if it saves each row this fraction of one cell's squared error.
_MIN_GAIN = 0.25
_PART_CELLS = 2**17


def cross_validated_rank(data: Observed, unit: float, seed: int) -> Rank:
    """Choose by the one-standard-error rule. ``unit`` converts the errors to the data's units."""
    if not data.max_components:
        return Rank(1, "cv", np.ones(1), False, errors=np.zeros(1))
    random = np.random.default_rng(seed)
    limit, data = data.max_components, _sample_rows(data, random)
    rows = data.rows.collect()
    folds = np.where(rows == 0, _N_FOLDS, random.integers(_N_FOLDS, size=rows.shape, dtype=np.int8))
    n_folds = min(_N_FOLDS, ceil_div(_ENOUGH_HELD_OUT * _N_FOLDS, max(int(np.count_nonzero(rows)), 1)))
    held_out_counts = np.sum(folds < n_folds, axis=1)

    guess = choose_rank(data.rows, data.weights).n_components if limit > 2 * _MIN_FIRST_SEARCH else 0
    searched = min(max(4 * guess // 3 + 2, _MIN_FIRST_SEARCH), _MAX_FIRST_SEARCH, limit)
    while True:
        trials = [_fold_errors(data, folds == fold, searched, seed) for fold in range(n_folds)]
        row_errors = np.sum([errors for errors, _ in trials], axis=0)
        k = _one_standard_error_rule(row_errors, held_out_counts, data)
        if 4 * k <= 3 * searched or searched == limit:
            break
        searched = min(5 * searched // 2, limit)
    errors = unit * np.sqrt(row_errors @ data.weights / (data.weights @ held_out_counts))
    spectrum = np.mean([ratios for _, ratios in trials], axis=0)
    return Rank(max(k, 1), "cv", spectrum, k > 0, errors=errors, capped=k == MAX_LATENT)


def _sample_rows(data: Observed, random: np.random.Generator) -> Observed:
    chosen, wanted = data.weights > 0, max(_MIN_SAMPLED_ROWS, _SAMPLED_CELLS // len(data.counts))
    chosen &= random.random(len(chosen)) * chosen.sum() < wanted
    parts = data.rows.sweep(lambda block, keep: (None, [block[keep]]), state=chosen)[1]
    return Observed(InMemory(np.vstack(parts)), data.weights[chosen], data.counts, data.squares)


def _fold_errors(data: Observed, hidden: np.ndarray, limit: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's squared error with the first 0…``limit`` components of one fit, and their spectrum."""
    training, truth = data.without(hidden), data.rows.collect()
    if not training.squares.any():
        return np.tile(np.sum(truth**2 * hidden, axis=1), (limit + 1, 1)), np.zeros(limit)
    model = fit_roughly(training, limit, seed).model
    axes, lengths, _ = np.linalg.svd(model.loadings, full_matrices=False)
    variances = lengths**2 + model.noise_variance
    total = lengths @ lengths + len(axes) * model.noise_variance

    offset, rows = model.coefficients[:, -1], training.rows.collect()
    nested = [
        LatentModel.from_axes(axes[:, :k], variances[:k], total, offset) for k in range(len(lengths) + 1)
    ]
    backend = choose_backend(len(rows), len(axes), limit // 2, n_passes=len(nested))
    posteriors = [backend.posterior(truncated) for truncated in nested]

    def errors_of(part: slice) -> np.ndarray:
        tested = part.start + np.flatnonzero(hidden[part].any(axis=1))
        cells, given = np.flatnonzero(hidden[tested]), rows[tested]
        row_of_cell, targets = tested[cells // len(axes)] - part.start, truth[tested].take(cells)
        errors = np.empty((limit + 1, part.stop - part.start))
        for k, (truncated, posterior) in enumerate(zip(nested, posteriors, strict=True)):
            predicted = posterior.means(given)[0] @ truncated.coefficients.T
            errors[k:] = np.bincount(row_of_cell, (predicted.take(cells) - targets) ** 2, errors.shape[1])
        return errors

    row_errors = np.hstack(pool.each(errors_of, spans(len(rows), len(axes), _PART_CELLS)))
    return row_errors, np.pad(variances / total, (0, limit - len(lengths)))


def _one_standard_error_rule(row_errors: np.ndarray, counts: np.ndarray, data: Observed) -> int:
    """The fewest components whose error is within a standard error of the best. Rows are the samples."""
    weights = data.weights
    totals = row_errors @ weights
    best = int(np.argmin(totals * (1 + _MIN_GAIN / len(data.counts)) ** np.arange(len(totals))))
    expected = counts * totals[best] / max(counts @ weights, 1e-300)
    standard_error = np.sqrt((row_errors[best] - expected) ** 2 @ weights)
    return int(np.argmax(totals <= totals[best] + standard_error + 1e-9 * totals[0]))
