"""Pearson correlations by pairwise deletion: each pair of columns uses the rows that have both."""

import numpy as np

from fewdims.linalg.rank import choose_rank

from ..missing.em import fit_roughly
from ..missing.observed import Observed

_MIN_PAIR_COUNT = 4


def pairwise_correlations(data: Observed) -> tuple[np.ndarray, float]:
    """The correlations, and the harmonic mean of the pairs' counts.

    A pair that is hardly ever observed together, as where people answer different forms, gets the
    correlation that a low-rank model of the whole table implies.
    """
    if len(data.counts) < 2:
        return np.eye(len(data.counts)), float(data.counts.sum())
    counts, sums, squares, products = data.rows.sweep(_pair_sums)[1]
    means = sums / np.maximum(counts, 1)
    scatter = squares - sums * means  # of the row's column, where the column's column is observed too
    varies = scatter > 1e-12 * squares
    known = (counts >= _MIN_PAIR_COUNT) & varies & varies.T
    values = (products - sums * means.T) / np.sqrt(np.where(known, scatter * scatter.T, 1))
    np.fill_diagonal(known, True)
    if not known.all():
        values = np.where(known, values, _implied_correlations(data))
    np.fill_diagonal(values, 1)
    np.fill_diagonal(known, False)
    pair_counts = counts[known] if known.any() else data.counts
    return np.clip(values, -1, 1), float(1 / np.mean(1 / pair_counts))


def _pair_sums(block: np.ndarray, _: None) -> tuple[None, tuple[np.ndarray, ...]]:
    observed = (block != 0).astype(np.float64)
    return None, (observed.T @ observed, block.T @ observed, (block**2).T @ observed, block.T @ block)


def _implied_correlations(data: Observed) -> np.ndarray:
    result = fit_roughly(data, choose_rank(data.rows, data.weights).n_components, seed=0)
    common = result.model.loadings @ result.model.loadings.T
    factor = (common.diagonal() + result.model.noise_variance) ** -0.5
    return common * factor * factor[:, None]
