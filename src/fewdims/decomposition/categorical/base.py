"""What CA, MCA and FAMD share: each is a PCA of features that it makes from the table."""

from typing import Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from fewdims.base import Projector, Reducer, format_table, row_labels
from fewdims.base.records import DIAGNOSTICS
from fewdims.base.state import Floats, Length, State
from fewdims.matrix import Matrix, blocks
from fewdims.typing import Block, FloatArray, MatrixLike

from ..supplementary import ratio
from .axes import Axes, ComponentCount
from .interpretation import by_dimension, eigenvalue_table, squared_distances


class FactorialAnalysis(Reducer):
    """A subclass finds `Axes` in ``fit``, and gives the features of new rows in ``_features``."""

    n_components: ComponentCount

    _state = State(
        components_=Floats("k j"),
        eigenvalues_=Floats("k"),
        explained_variance_ratio_=Floats("k"),
        spectrum_=Floats("s"),
        total_inertia_=float,
        n_components_=Length("k"),
        diagnostics_=DIAGNOSTICS,
        feature_mean=Floats("j"),
        feature_variances=Floats("j"),
        factor=float,
    )

    def transform(self, X: MatrixLike) -> FloatArray:
        """The principal coordinates of rows, which may be supplementary ones.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            With the columns that the model was fitted on.

        Returns
        -------
        array of shape (n_samples, n_components_)
            A row's coordinates do not depend on the other rows.
        """
        return self._projector(self._features(X))

    def summary(self) -> str:
        """The eigenvalues, as a table. ``print(model)`` shows the same.

        Returns
        -------
        str
        """
        self._require_fitted()
        table = eigenvalue_table(self.eigenvalues_, self.total_inertia_)
        columns = {
            "dimension": table.index.tolist(),
            "eigenvalue": [f"{value:.4g}" for value in table["eigenvalue"]],
            "percent": [f"{value:.2f}" for value in table["percent"]],
            "cumulative": [f"{value:.2f}" for value in table["cumulative"]],
        }
        heading = f"{self!r} on {self.n_features_in_:,} columns: total inertia {self.total_inertia_:.4g}"
        return f"{heading}\n{format_table(columns)}"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags

    def _features(self, X: MatrixLike) -> Matrix:
        raise NotImplementedError

    def _keep(self, X: MatrixLike, axes: Axes, factor: float = 1.0) -> Self:
        """``factor`` multiplies every squared distance, and so every inertia."""
        self.components_, self.n_components_ = axes.components, len(axes.components)
        self.spectrum_, self.total_inertia_ = axes.spectrum * factor, float(axes.variances.sum()) * factor
        self.eigenvalues_ = self.spectrum_[: self.n_components_].copy()
        self.explained_variance_ratio_ = self.eigenvalues_ / self.total_inertia_
        self._feature_mean, self._feature_variances, self._factor = axes.mean, axes.variances, factor
        self.diagnostics_ = axes.diagnostics
        self._learn_columns(X)
        return self

    @property
    def _projector(self) -> Projector:
        return Projector(self.components_.T * np.sqrt(self._factor), self._feature_mean)

    @property
    def _column_index(self) -> pd.Index:
        return pd.Index(self._fitted_labels or range(self.n_features_in_), name="column")

    def _row_tables(
        self, X: MatrixLike, features: Matrix, masses: FloatArray | float
    ) -> dict[str, pd.DataFrame]:
        """The fields of `FactorTables` on eigenvalues and rows."""
        coordinates = np.concatenate(self._projector.lazily(features).sweep(_on_host)[1])
        squares, index = coordinates**2, row_labels(X)
        distances = squared_distances(features, self._feature_mean) * self._factor
        inertias = squares * np.reshape(masses, (-1, 1))
        return {
            "eigenvalues": eigenvalue_table(self.eigenvalues_, self.total_inertia_),
            "row_coordinates": by_dimension(coordinates, index),
            "row_contributions": by_dimension(100 * ratio(inertias, inertias.sum(axis=0)), index),
            "row_cos2": by_dimension(np.minimum(ratio(squares, distances[:, None]), 1), index),
        }


def _on_host(block: Block, _: None) -> tuple[None, list[np.ndarray]]:
    return None, [blocks.to_dense(block)]
