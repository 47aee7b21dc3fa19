"""The tables by which analysts read a PCA: loadings, correlations, contributions and squared cosines."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from fewdims.base import column_labels
from fewdims.matrix import Block, Matrix, as_matrix, as_weights, blocks

if TYPE_CHECKING:
    from .pca import PCA

_BLOCK_CELLS = 2**18


@dataclass(frozen=True)
class Interpretation:
    """Labelled frames. All but ``eigenvalues`` have a column for each component.

    Attributes
    ----------
    eigenvalues : DataFrame
        Each component's ``eigenvalue``, its ``percent`` of the variance, and the ``cumulative`` percent.
    loadings : DataFrame
        The components times the deviations of their scores.
    correlations, column_cos2 : DataFrame
        Of each column with the scores, over its observed cells, and their squares. 0 for a constant column.
    column_contributions, row_contributions : DataFrame
        What each column, or row, makes up of a component, in percent.
    row_cos2 : DataFrame
        The share of each row's squared distance from the mean that lies along a component.
    supplementary : DataFrame or None
        The correlations of the numeric supplementary columns with the scores.
    categories : DataFrame or None
        The mean scores, before any whitening, of each category of the other supplementary columns.
    """

    eigenvalues: pd.DataFrame
    loadings: pd.DataFrame
    correlations: pd.DataFrame
    column_contributions: pd.DataFrame
    row_contributions: pd.DataFrame
    column_cos2: pd.DataFrame
    row_cos2: pd.DataFrame
    supplementary: pd.DataFrame | None
    categories: pd.DataFrame | None


def interpret(model: "PCA", X: Any, supplementary: Any, sample_weight: Any) -> Interpretation:
    X, extra = _split(X, supplementary)
    matrix, labels = model._matching(X), column_labels(X)
    if not model.n_components_:
        raise ValueError("The model has no components to interpret. Fit it with at least one.")
    labels = getattr(model, "feature_names_in_", None) if labels is None else labels
    components, deviations = model.components_.astype(np.float64), model._score_deviations
    names = pd.Index([f"{'RC' if model.rotation_ else 'PC'}{at + 1}" for at in range(len(components))])

    # In units of the largest deviation, so that huge or tiny values can be squared.
    unit = deviations.max() or 1
    # A column at a time, since NumPy is slow along short rows.
    scores = np.array(blocks.to_dense(model._scores(matrix, labels)), np.float64, order="F")
    scores *= (deviations if model.whiten else deviations > 0) / unit
    weights = as_weights(sample_weight, len(scores))
    weights = np.isfinite(scores[:, 0]) * (1.0 if weights is None else weights)
    factor = np.ones(len(model.mean_)) / (unit if model.scale_ is None else unit * model.scale_)
    mean = model.mean_.astype(np.float64)

    known = scores if weights.all() else np.nan_to_num(scores)
    correlations, distances = _correlations(matrix, mean, factor, known, weights)
    if np.isnan(distances).any():
        rows = model._completed(matrix)
        distances = rows.sweep(lambda block, _: (_squares(block, mean, factor)[2], None))[0]
    along = scores if model.rotation_ is None else scores @ (components @ components.T)
    index = X.index if isinstance(X, pd.DataFrame) else None
    labels = None if labels is None else pd.Index(labels, tupleize_cols=False)

    def frame(values: np.ndarray, index: Any) -> pd.DataFrame:
        return pd.DataFrame(values, index, names, copy=False)

    numeric, categories = None, None
    if extra is not None:
        extra = _aligned(extra, index, len(scores))
        numbers = extra.select_dtypes(["number", "bool"])
        numeric = frame(_correlations_of_frame(numbers, known, weights), numbers.columns)
        categories = _category_means(extra.drop(columns=numbers.columns), frame(known * unit, None), weights)
    percent = 100 * model.explained_variance_ratio_
    variances = np.column_stack([model.explained_variance_, percent, percent.cumsum()])
    shares, cos2 = scores**2, along**2
    shares *= weights[:, None]
    shares *= _ratio(100, np.einsum("i,ij,ij->j", weights, known, known))
    cos2 *= _ratio(1, distances)[:, None]
    return Interpretation(
        pd.DataFrame(variances, names, ["eigenvalue", "percent", "cumulative"]),
        frame(components.T * deviations, labels),
        frame(correlations, labels),
        frame(100 * components.T**2, labels),
        frame(shares, index),
        frame(correlations**2, labels),
        frame(np.minimum(cos2, 1, out=cos2), index),
        numeric,
        categories,
    )


def _split(X: Any, supplementary: Any) -> tuple[Any, Any]:
    """The fitted columns, and the supplementary ones, which may have been given by name."""
    wanted = [supplementary] if isinstance(supplementary, str) else supplementary
    if not (isinstance(wanted, list | tuple) and isinstance(X, pd.DataFrame)):
        return X, supplementary
    if len(wanted) == len(X) or not all(isinstance(name, str) for name in wanted):
        return X, supplementary
    if absent := [name for name in wanted if name not in X.columns]:
        raise ValueError(f"X has no column {absent[0]!r} to use as supplementary.")
    return X.drop(columns=list(wanted)), X[list(wanted)]


def _aligned(extra: Any, index: pd.Index | None, n_rows: int) -> pd.DataFrame:
    """Supplementary columns with the same row labels in another order are matched by label."""
    labelled = isinstance(extra, pd.DataFrame | pd.Series)
    extra = pd.DataFrame(
        extra.to_dict(as_series=False) if hasattr(extra, "to_dicts") else extra
    ).infer_objects()
    if len(extra) != n_rows:
        raise ValueError(f"supplementary has {len(extra):,} rows, and X has {n_rows:,}. Pass the same rows.")
    if labelled and index is not None and index.is_unique and index.isin(extra.index).all():
        extra = extra.loc[index]
    return extra.reset_index(drop=True)


def _correlations_of_frame(numbers: pd.DataFrame, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    if numbers.empty:
        return np.empty((0, scores.shape[1]))
    values = numbers.to_numpy(np.float64, na_value=np.nan)
    if (infinite := np.isinf(values).any(axis=0)).any():
        raise ValueError(f"The supplementary column {numbers.columns[infinite][0]!r} holds infinity.")
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return _correlations(as_matrix(values), low, _ratio(1.0, high - low), scores, weights)[0]


def _correlations(
    matrix: Matrix, origin: np.ndarray, factor: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of each column with each score, over the rows where it is observed; and the distances of `_squares`."""

    def step(block: Block, state: tuple[np.ndarray, np.ndarray]) -> tuple[None, tuple[Any, ...]]:
        (rows, squares, distances), (scores, weights) = _squares(block, origin, factor), state
        weighted = np.vstack([weights, weights * scores.T])
        powers = np.vstack([weighted, weighted[1:] * scores.T])
        totals = powers.sum(axis=1)
        if np.isnan(distances).any():
            holes = np.isnan(rows)
            rows[holes], squares[holes], totals = 0, 0, (powers @ ~holes).T
        return None, (totals, (weighted @ rows).T, weights @ squares, [distances])

    totals, products, squares, distances = matrix.sweep(step, state=(scores, weights), cells=_BLOCK_CELLS)[1]
    count, score_sums, score_squares = np.split(np.atleast_2d(totals), [1, 1 + scores.shape[1]], axis=1)
    means = _ratio(products[:, :1], count)
    spread = squares[:, None] - count * means**2
    spread *= spread > 1e-13 * squares[:, None]
    score_spread = np.maximum(score_squares - _ratio(score_sums**2, count), 0)
    found = _ratio(products[:, 1:] - means * score_sums, np.sqrt(spread * score_spread))
    return np.clip(found, -1, 1), np.concatenate(distances)


def _squares(block: Block, origin: np.ndarray, factor: np.ndarray) -> tuple[Block, Block, np.ndarray]:
    """A standardised copy, its squares, and each row's squared distance. A sparse block is only scaled."""
    if issparse(block):
        rows, centre = blocks.affine(block, factor, None, np.dtype(np.float64)), origin * factor
        squares = rows * rows
        return rows, squares, squares.sum(axis=1) - 2 * (rows @ centre) + centre @ centre
    rows = blocks.to_dense(block) - origin
    rows *= factor
    squares = rows * rows
    return rows, squares, squares @ np.ones(len(origin))


def _category_means(columns: pd.DataFrame, scores: pd.DataFrame, weights: np.ndarray) -> pd.DataFrame | None:
    def means(groups: pd.Series) -> pd.DataFrame:
        sums = scores.mul(weights, axis=0).groupby(groups, observed=True).sum()
        return sums.div(pd.Series(weights).groupby(groups, observed=True).sum(), axis=0)

    found = {name: means(groups) for name, groups in columns.items()}
    return pd.concat(found, names=["column", "category"]) if found else None


def _ratio(top: Any, bottom: np.ndarray) -> np.ndarray:
    """0 where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.inf)
