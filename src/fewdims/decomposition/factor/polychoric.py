"""Polychoric correlations: those of the normal variables that ordinal answers are cut from.

Each column's thresholds come from its margins, and each pair's correlation then maximises the likelihood of
its contingency table (Olsson, 1979). All pairs are solved at once.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special
from scipy.optimize import elementwise

from fewdims.kernels.buffers import spans
from fewdims.matrix import Matrix, blocks, require_memory
from fewdims.messages import Column, Message, Parameter
from fewdims.typing import Block

MAX_CATEGORIES = 12
_MAX_CORRELATION = 0.9999
# A normal variable never gets this far, so it stands for infinity.
_FAR = 9.0
# A cell's probability is a difference, and under this it is rounding.
_MIN_PROBABILITY = 1e-13
_BLOCK_CELLS = 2**18


def polychoric_correlations(
    matrix: Matrix, varying: np.ndarray, pearson: np.ndarray, names: Sequence[object] | None
) -> tuple[np.ndarray, float]:
    """The correlations among the ``varying`` columns, and their efficiency beside those of continuous data.

    A pair that is never observed together keeps its entry of ``pearson``.
    """
    columns = np.flatnonzero(varying)
    categories = matrix.sweep(_categories, columns, merge=_union, cells=_BLOCK_CELLS)[1]
    for column, values in zip(columns.tolist(), categories, strict=True):
        if len(values) > MAX_CATEGORIES:
            raise ValueError(
                Message(
                    f"Polychoric correlations need ordinal answers, but $column has over {MAX_CATEGORIES} "
                    "different values. Leave it out, or use $pearson.",
                    column=Column(column, None if names is None else names[column]),
                    pearson=Parameter("correlation", "pearson"),
                )
            )
    size, width = len(columns), max(map(len, categories))
    require_memory(32 * (size * width) ** 2, f"Cross-tabulating {size:,} columns", "Use fewer columns.")
    counts = matrix.sweep(_cross_tabulate, columns, categories, width, cells=_BLOCK_CELLS)[1]
    margins = counts.diagonal().reshape(size, width)
    proportions = margins / margins.sum(axis=1, keepdims=True)
    thresholds = _thresholds(margins)

    first, second = np.triu_indices(size, 1)
    tables = counts.reshape(size, width, size, width)[first, :, second]
    is_binary = np.array([len(values) == 2 for values in categories])
    is_known = tables.any(axis=(1, 2))
    # An empty cell of a 2 × 2 table would put the estimate at ±1. In larger tables the correction does harm.
    corrected = is_binary[first] & is_binary[second]
    tables[corrected, :2, :2] = np.maximum(tables[corrected, :2, :2], 0.5)
    first, second, tables = first[is_known], second[is_known], tables[is_known]

    values = pearson.copy()
    for part in spans(len(tables), width**2, _BLOCK_CELLS):
        found = _maximum_likelihood(tables[part], thresholds[first[part]], thresholds[second[part]])
        values[first[part], second[part]] = values[second[part], first[part]] = found
    # The variance of a normal variable that its categories keep.
    kept = np.sum(np.diff(_density(thresholds)) ** 2 / np.maximum(proportions, _MIN_PROBABILITY), axis=1)
    return values, float(np.mean(1 / kept) ** -2)


def _categories(block: Block, _: None, columns: np.ndarray) -> tuple[None, list[np.ndarray]]:
    rows = blocks.to_dense(block)
    distinct = (np.unique(rows[:, column]) for column in columns)
    return None, [values[values == values][: MAX_CATEGORIES + 1] for values in distinct]


def _union(first: list[np.ndarray], second: list[np.ndarray]) -> list[np.ndarray]:
    return [np.union1d(*pair)[: MAX_CATEGORIES + 1] for pair in zip(first, second, strict=True)]


def _cross_tabulate(
    block: Block, _: None, columns: np.ndarray, categories: list[np.ndarray], width: int
) -> tuple[None, np.ndarray]:
    """The Burt table: the count of each pair of categories."""
    rows = blocks.to_dense(block)
    indicators = np.zeros((len(columns), width, len(rows)), np.float32)
    for at, (column, values) in enumerate(zip(columns, categories, strict=True)):
        indicators[at, : len(values)] = rows[:, column] == values[:, None]
    flat = indicators.reshape(-1, len(rows))
    parts = (flat[:, part] for part in spans(len(rows), 1, 2**24))  # Sums of float32 are exact so far.
    return None, np.array([part @ part.T for part in parts]).sum(axis=0, dtype=np.float64)


def _thresholds(margins: np.ndarray) -> np.ndarray:
    """For each column, the bounds of its categories, with both ends."""
    cumulative = np.pad(margins.cumsum(axis=1), [(0, 0), (1, 0)])
    thresholds = np.clip(special.ndtri(cumulative / cumulative[:, -1:]), -_FAR, _FAR)
    return np.where(thresholds == 0, 1e-12, thresholds)  # Owen's formula divides by them.


def _maximum_likelihood(tables: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The root of each table's score. ``first`` and ``second`` hold the thresholds of its two sides."""

    def score(correlation: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        h, k, counts = first[pairs, :, None], second[pairs, None, :], tables[pairs]
        cdf, density = _bivariate_normal(h, k, correlation[:, None, None])
        probabilities, slopes = (np.diff(np.diff(grid, axis=1), axis=2) for grid in (cdf, density))
        scores = np.sum(counts * slopes / np.maximum(probabilities, _MIN_PROBABILITY), axis=(1, 2))
        # Where an observed cell is all but impossible, the correlation is too strong.
        too_strong = ((probabilities < _MIN_PROBABILITY) & (counts > 0)).any(axis=(1, 2))
        return np.where(too_strong, -np.sign(correlation), np.tanh(scores / counts.sum(axis=(1, 2)) / 2))

    pairs, bracket = np.arange(len(tables)), (-_MAX_CORRELATION, _MAX_CORRELATION)
    result = elementwise.find_root(score, bracket, args=(pairs,), tolerances={"xatol": 1e-7, "fatol": 1e-9})
    # With no root, the likelihood rises all the way to one end.
    return np.where(result.success, result.x, np.sign(sum(result.f_bracket)) * _MAX_CORRELATION)


def _bivariate_normal(h: np.ndarray, k: np.ndarray, correlation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distribution function on a grid with infinite edges, by Owen's T function, and the density."""
    root = np.sqrt(1 - correlation**2)
    density = _density(h) * _density((k - correlation * h) / root) / root
    cdf = special.ndtr(h) * special.ndtr(k)
    h, k = h[:, 1:-1], k[:, :, 1:-1]
    owen = special.owens_t(h, (k / h - correlation) / root) + special.owens_t(k, (h / k - correlation) / root)
    cdf[:, 1:-1, 1:-1] = (special.ndtr(h) + special.ndtr(k) - (h * k < 0)) / 2 - owen
    return cdf, density


def _density(x: np.ndarray) -> np.ndarray:
    return np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi)
