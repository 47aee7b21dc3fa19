"""The one imputation step, and the two calls by which an estimator uses it."""

import warnings
from collections.abc import Callable
from typing import Literal, TypeVar

import numpy as np

from fewdims.base import as_seed, check_choice
from fewdims.base.checks import empty_column_error, refuse_infinity
from fewdims.base.state import Floats, Model, OrNone, State
from fewdims.decomposition import PCA
from fewdims.matrix import Matrix, MissingValueError, blocks, materialized, select_backend
from fewdims.matrix.devices import to_device
from fewdims.typing import Block, FloatArray, RandomState

from .observed import filled_with, observed_moments
from .transformer import RowTransformer

T = TypeVar("T")

# With fewer rows or columns than this, a principal component says nothing about a missing value.
_FEWEST_ROWS, _FEWEST_COLUMNS = 4, 2


class Imputer(RowTransformer):
    """Replace each missing value by its expectation given the rest of its row.

    The model is a probabilistic PCA of the observed cells, with each column in units of its own noise, as in
    factor analysis. It has the components that stand above that noise. Observed cells never change, and a
    row's result does not depend on its batch. Sparse data gets its columns' means.

    Parameters
    ----------
    strategy : {"pca", "mean"}, default="pca"
        With "mean", each missing value gets its column's mean.
    random_state : int, default=0
        Seeds the choice of the number of components.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        Of the observed cells.
    scale_ : ndarray of shape (n_features,) or None
        The standard deviation of each column's noise.
    pca_ : PCA or None
        Of the columns divided by ``scale_``. Both are None where means are used.

    References
    ----------
    Josse and Husson (2012). Handling missing values in exploratory multivariate data analysis methods.
    Journal de la Société Française de Statistique 153(2).

    Examples
    --------
    >>> import numpy as np
    >>> from fewdims.preprocessing import Imputer
    >>> Imputer("mean").fit_transform([[1, 10], [np.nan, 30], [3, 50]]).tolist()
    [[1.0, 10.0], [2.0, 30.0], [3.0, 50.0]]
    """

    _state = State(mean_=Floats("d"), scale_=OrNone(Floats("d")), pca_=OrNone(Model(PCA, inputs="d")))

    def __init__(self, strategy: Literal["pca", "mean"] = "pca", *, random_state: RandomState = 0) -> None:
        self.strategy = strategy
        self.random_state = random_state

    def describe(self) -> str:
        return f"Imputed missing values by {'column means' if self.pca_ is None else 'probabilistic PCA'}."

    def _fit(self, matrix: Matrix, names: list[object] | None, weights: np.ndarray | None = None) -> None:
        check_choice("strategy", self.strategy, ("pca", "mean"))
        summary = observed_moments(matrix, weights)
        if not np.isfinite(summary.variance).all():
            refuse_infinity(matrix, names)
        if not summary.count.all():
            raise empty_column_error(int(np.argmin(summary.count)), names)
        has_axes = matrix.shape[0] >= _FEWEST_ROWS and np.count_nonzero(~summary.constant) >= _FEWEST_COLUMNS
        scale, pca = None, None
        if self.strategy == "pca" and has_axes and select_backend(matrix, dense=True, csr=False):
            seed = as_seed(self.random_state)
            rank = PCA("auto", scale=True, random_state=seed).fit(matrix, sample_weight=weights).rank_
            assert rank is not None
            assert rank.noise is not None
            scale = np.where(np.isfinite(rank.noise) & (rank.noise > 0), rank.noise, 1)
            in_noise_units = materialized(matrix.map(blocks.affine, 1 / scale, None, np.dtype(np.float64)))
            pca = PCA(rank.n_components, random_state=seed).fit(in_noise_units, sample_weight=weights)
        self.mean_, self.scale_, self.pca_ = summary.mean, scale, pca

    def transform_block(self, block: Block) -> Block:
        with_means = filled_with(block, self.mean_)
        if with_means is block or self.pca_ is None:
            return with_means
        return select_backend(block, dense=self._with_expectations, csr=lambda _: with_means)(block)

    def _with_expectations(self, block: Block) -> Block:
        assert self.pca_ is not None
        assert self.scale_ is not None
        rows = np.array(blocks.to_dense(block))
        missing = np.isnan(rows)
        incomplete = missing.any(axis=1)
        expected = self.pca_.impute(rows[incomplete] / self.scale_) * self.scale_
        # A row with no value at all has nothing to condition on.
        rows[missing] = filled_with(expected, self.mean_)[missing[incomplete]]
        return to_device(block, rows)


def fit_imputing(
    fit: Callable[[Matrix], T],
    matrix: Matrix,
    names: list[object] | None = None,
    weights: np.ndarray | None = None,
) -> tuple[T, Imputer | None]:
    """``fit(matrix)``; or if that raises `MissingValueError`, ``fit`` of the imputed rows.

    Complete data pays nothing. In cross-validation, call this for each fold, on its training rows.
    ``weights`` are those of the fit.

    Returns
    -------
    result
        What ``fit`` returned.
    imputer : Imputer or None
        To keep as ``imputer_``, and to declare as ``imputer_=IMPUTER``. None if no value was missing.
    """
    try:
        return fit(matrix), None
    except MissingValueError:
        imputer = Imputer()
        imputer._fit(matrix, names, weights)
        imputer._learn_columns(matrix)
    return fit(materialized(imputer.lazily(matrix))), imputer


def apply_imputing(
    method: Callable[[Matrix], T], matrix: Matrix, imputer: Imputer | None, mean: FloatArray
) -> T:
    """``method(matrix)`` for new rows, whose missing values are imputed first.

    A model that was fitted on complete data has no imputer. If ``method`` then raises `MissingValueError`,
    the missing values get ``mean``, that of the training rows, with a warning.
    """
    if imputer is not None:
        return method(materialized(imputer.lazily(matrix)))
    try:
        return method(matrix)
    except MissingValueError:
        warnings.warn(
            "The model was fitted on complete data, and these rows have missing values. "
            "Each was replaced by its column's mean.",
            stacklevel=3,
        )
    return method(materialized(matrix.map(filled_with, mean)))


IMPUTER = OrNone(Model(Imputer, inputs="d"))
