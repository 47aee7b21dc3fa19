"""The tables by which analysts read a PCA: loadings, correlations, contributions and squared cosines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewdims.base import aligned, column_labels, row_labels
from fewdims.matrix import Matrix, as_matrix, as_weights, blocks, select_backend
from fewdims.typing import Block, FloatArray, MatrixLike

from ..rotation import Rotation
from ..supplementary import Supplementary, ratio, require_same_rows, split_supplementary
from .model import ProbabilisticPCA

# A standardised copy of a block, its squares, and each row's squared distance from the origin.
Squares: TypeAlias = "tuple[Block, Block, np.ndarray]"

_Sums: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray, list[np.ndarray]]

_BLOCK_CELLS = 2**18


@dataclass(frozen=True)
class Interpretation:
    """Labelled frames. All but ``eigenvalues`` have a column for each component.

    Attributes
    ----------
    eigenvalues : DataFrame
        Each component's ``eigenvalue``, its ``percent`` of the variance, and the ``cumulative`` percent.
    loadings : DataFrame
        The components times the standard deviations of their scores.
    correlations, column_cos2 : DataFrame
        Of each column with the scores, over its observed cells, and their squares. 0 for a constant column.
    column_contributions, row_contributions : DataFrame
        What each column, or row, makes up of a component, in percent.
    row_cos2 : DataFrame
        The fraction of each row's squared distance from the mean that lies along a component.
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


class FittedPCA(Protocol):
    """What an interpretation needs of the estimator."""

    components_: FloatArray
    explained_variance_: FloatArray
    explained_variance_ratio_: FloatArray
    rotation_: Rotation | None
    whiten: bool

    @property
    def _model(self) -> ProbabilisticPCA: ...

    @property
    def _score_stds(self) -> np.ndarray: ...

    def _matching(self, X: MatrixLike) -> Matrix: ...

    def _scores(self, matrix: Matrix, names: Sequence[object] | None) -> FloatArray: ...


def interpret(
    pca: FittedPCA, X: MatrixLike, supplementary: Supplementary, sample_weight: ArrayLike | None
) -> Interpretation:
    """See `PCA.interpret`."""
    X, extra = split_supplementary(X, supplementary)
    matrix, labels, index = pca._matching(X), column_labels(X), row_labels(X)
    if not len(pca.components_):
        raise ValueError("The model has no components to interpret. Fit it with at least one.")
    labels = getattr(pca, "feature_names_in_", None) if labels is None else labels
    components, stds, model = pca.components_.astype(np.float64), pca._score_stds, pca._model
    names = pd.Index([f"{'RC' if pca.rotation_ else 'PC'}{at + 1}" for at in range(len(components))])
    columns = None if labels is None else pd.Index(labels, tupleize_cols=False)

    def frame(values: np.ndarray, index: pd.Index | None) -> pd.DataFrame:
        return pd.DataFrame(values, index, names, copy=False)

    # In units of the largest deviation, so that huge or tiny values can be squared. Column by column, since
    # NumPy is slow along short rows.
    unit = stds.max() or 1
    scores = np.array(blocks.to_dense(pca._scores(matrix, labels)), np.float64, order="F")
    scores *= (stds if pca.whiten else stds > 0) / unit
    given_weights = as_weights(aligned(sample_weight, X, "sample_weight"), len(scores))
    weights = np.isfinite(scores[:, 0]) * (1.0 if given_weights is None else given_weights)
    known = scores if weights.all() else np.nan_to_num(scores)

    factor = 1 / (unit * model.scale)
    correlations, distances = _correlations(matrix, model.mean, factor, known, weights)
    if np.isnan(distances).any():
        imputed = model.imputer.lazily(matrix, keep_empty=True)
        distances = imputed.sweep(lambda block, _: (_dense_squares(block, model.mean, factor)[2], None))[0]
    projections = scores if pca.rotation_ is None else scores @ (components @ components.T)
    row_cos2 = projections**2
    row_cos2 *= ratio(1, distances)[:, None]
    row_contributions = scores**2
    row_contributions *= weights[:, None]
    row_contributions *= ratio(100, np.einsum("i,ij,ij->j", weights, known, known))

    numeric, categories = None, None
    if extra is not None:
        require_same_rows(extra, len(scores))
        numbers = extra.select_dtypes(["number", "bool"])
        numeric = frame(_correlations_of_frame(numbers, known, weights), numbers.columns)
        categories = _category_means(extra.drop(columns=numbers.columns), frame(known * unit, None), weights)
    percent = 100 * pca.explained_variance_ratio_
    variances = {"eigenvalue": pca.explained_variance_, "percent": percent, "cumulative": percent.cumsum()}
    return Interpretation(
        pd.DataFrame(variances, names),
        frame(components.T * stds, columns),
        frame(correlations, columns),
        frame(100 * components.T**2, columns),
        frame(row_contributions, index),
        frame(correlations**2, columns),
        frame(np.minimum(row_cos2, 1, out=row_cos2), index),
        numeric,
        categories,
    )


def _correlations_of_frame(numbers: pd.DataFrame, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    if numbers.empty:
        return np.empty((0, scores.shape[1]))
    values = numbers.to_numpy(np.float64, na_value=np.nan)
    if (infinite := np.isinf(values).any(axis=0)).any():
        raise ValueError(f"The supplementary column {numbers.columns[infinite][0]!r} holds infinity.")
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return _correlations(as_matrix(values), low, ratio(1.0, high - low), scores, weights)[0]


def _correlations(
    matrix: Matrix, origin: np.ndarray, factor: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of each column with each score, over the rows where it is observed; and each row's squared distance."""
    squares_of: Callable[[Block, np.ndarray, np.ndarray], Squares]
    squares_of = select_backend(matrix, dense=_dense_squares, csr=_csr_squares)

    def step(block: Block, state: tuple[np.ndarray, np.ndarray]) -> tuple[None, _Sums]:
        scores, weights = state
        rows, squares, distances = squares_of(block, origin, factor)
        weighted = np.vstack([weights, weights * scores.T])
        powers = np.vstack([weighted, weighted[1:] * scores.T])
        totals = powers.sum(axis=1)
        if np.isnan(distances).any():
            missing = np.isnan(rows)
            rows[missing], squares[missing], totals = 0, 0, (powers @ ~missing).T
        return None, (totals, (weighted @ rows).T, weights @ squares, [distances])

    totals, products, squares, distances = matrix.sweep(step, state=(scores, weights), cells=_BLOCK_CELLS)[1]
    count, score_sums, score_squares = np.split(np.atleast_2d(totals), [1, 1 + scores.shape[1]], axis=1)
    means = ratio(products[:, :1], count)
    spread = squares[:, None] - count * means**2
    spread *= spread > 1e-13 * squares[:, None]
    score_spread = np.maximum(score_squares - ratio(score_sums**2, count), 0)
    found = ratio(products[:, 1:] - means * score_sums, np.sqrt(spread * score_spread))
    return np.clip(found, -1, 1), np.concatenate(distances)


def _dense_squares(block: Block, origin: np.ndarray, factor: np.ndarray) -> Squares:
    rows = blocks.to_dense(block) - origin
    rows *= factor
    squares = rows * rows
    return rows, squares, squares @ np.ones(len(origin))


def _csr_squares(block: Block, origin: np.ndarray, factor: np.ndarray) -> Squares:
    """The copy is only scaled, since centring would fill it."""
    rows, center = blocks.affine(block, factor, None, np.dtype(np.float64)), origin * factor
    squares = rows * rows
    return rows, squares, squares.sum(axis=1) - 2 * (rows @ center) + center @ center


def _category_means(columns: pd.DataFrame, scores: pd.DataFrame, weights: np.ndarray) -> pd.DataFrame | None:
    def means(groups: pd.Series) -> pd.DataFrame:
        sums = scores.mul(weights, axis=0).groupby(groups, observed=True).sum()
        return sums.div(pd.Series(weights).groupby(groups, observed=True).sum(), axis=0)

    found = {name: means(groups) for name, groups in columns.items()}
    return pd.concat(found, names=["column", "category"]) if found else None
