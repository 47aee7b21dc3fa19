"""What MCA and FAMD share."""

import warnings
from collections.abc import Sequence
from typing import ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from fewdims.base import check_choice
from fewdims.base.state import Booleans, Floats, Integers, Labels, Record
from fewdims.matrix import Matrix, materialized
from fewdims.matrix.frames import Frames, as_frames
from fewdims.messages import Column, Message
from fewdims.typing import BoolArray, FloatArray, MatrixLike

from ..supplementary import Supplementary, ratio, split_supplementary
from .axes import check_component_count, find_axes
from .base import FactorialAnalysis
from .census import MISSING, Census, take_census
from .encoding import Encoding
from .interpretation import (
    FactorTables,
    by_dimension,
    category_index,
    category_means,
    numeric_columns,
)

# With more features than this, the solver makes many passes, so the features are made only once.
_MANY_FEATURES = 1000


class MixedAnalysis(FactorialAnalysis):
    """MCA is the FAMD of categorical columns, with its inertias divided by their number."""

    missing: Literal["mean", "category"]
    _is_mca: ClassVar[bool]

    _state = FactorialAnalysis._state.plus(
        encoding=Record(
            Encoding,
            is_categorical=Booleans("d"),
            mean=Floats("d"),
            scale=Floats("d"),
            column_of=Integers("j", into="d"),
            categories=Labels("j"),
            proportions=Floats("j"),
        ),
        n_unique_values=int,
    )

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Find the dimensions.

        Parameters
        ----------
        X : frame, array, scanned file or Dask frame of shape (n_samples, n_features)
            NaN, None and the empty string are missing values.
        y : ignored

        Returns
        -------
        self
        """
        self._fit(X)
        return self

    def fit_transform(self, X: MatrixLike, y: object = None) -> FloatArray:
        """Fit, and return the principal coordinates of the same rows, with the table encoded once.

        Parameters
        ----------
        X : frame, array, scanned file or Dask frame of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        array of shape (n_samples, n_components_)
        """
        features = self._fit(X)
        return self._projector(features)

    def interpret(self, X: MatrixLike, supplementary: Supplementary = None) -> FactorTables:
        """Coordinates, contributions and squared cosines of the rows, the columns and the categories.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Usually the one that was fitted.
        supplementary : frame, array or names of columns of X, optional
            Columns that took no part in the fit, to relate to the dimensions.

        Returns
        -------
        FactorTables
        """
        X, extra = split_supplementary(X, supplementary)
        tables = self._row_tables(X, self._features(X), 1.0) | self._column_tables()
        if extra is None:
            return FactorTables(**tables)
        coordinates = tables["row_coordinates"].reset_index(drop=True)
        numbers = numeric_columns(extra, len(coordinates))
        with np.errstate(invalid="ignore", divide="ignore"):  # A constant column has no correlation.
            correlations = {name: numbers.corrwith(axis) for name, axis in coordinates.items()}
        means = category_means(extra, coordinates.to_numpy(), np.ones(len(coordinates)))
        return FactorTables(
            **tables,
            supplementary=pd.DataFrame(correlations, dtype=float).fillna(0),
            categories=None if means is None else means * self._category_scaling,
        )

    @property
    def categories_(self) -> list[np.ndarray | None]:
        """For each column, the names of its categories as text, or None if it is numeric."""
        return self._encoding.categories_by_column

    def lazily(self, X: MatrixLike) -> Matrix:
        """`transform` as a matrix that is worked out when it is read, for a table larger than memory.

        :meta private:
        """
        return self._projector.lazily(self._features(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags

    def _categorical_columns(self, like: pd.DataFrame) -> BoolArray:
        raise NotImplementedError

    def _check_categories(self, census: Census, names: list[object]) -> None:
        """Refuse a column that only seems to be categorical."""

    def _fit(self, X: MatrixLike) -> Matrix:
        check_component_count(self.n_components)
        check_choice("missing", self.missing, ("mean", "category"))
        table = as_frames(X)
        is_categorical, names = self._categorical_columns(table.like), table.like.columns.tolist()
        census = take_census(table, is_categorical.tolist())
        self._check_categories(census, names)
        encoding = Encoding.of(census, is_categorical, names, self.missing == "category")
        _warn_of_identifiers(encoding, census.n_rows, names)
        features = encoding.features(table)
        if features.shape[1] > _MANY_FEATURES:
            features = materialized(features)
        axes = find_axes(features, self.n_components, encoding.max_rank)
        self._encoding = encoding
        self._n_unique_values = sum(
            n == 1 for counts in census.categories for name, n in counts.items() if name != MISSING
        )
        self._keep(_blank_row(table), axes, 1 / len(names) if self._is_mca else 1.0)
        return features

    def _features(self, X: MatrixLike) -> Matrix:
        self._require_fitted()
        table = as_frames(X)
        self._matching(_blank_row(table))
        self._warn_of_unseen(table)
        return self._encoding.features(table)

    def _warn_of_unseen(self, table: Frames) -> None:
        unseen = self._encoding.unseen(take_census(table, self._encoding.is_categorical.tolist()))
        if not unseen:
            return
        place, counts = next(iter(unseen.items()))
        n_cells = sum(counts.total() for counts in unseen.values())
        message = Message(
            f"{n_cells:,} {'cell holds a category' if n_cells == 1 else 'cells hold categories'} that the "
            "model has not seen, such as $name in $column. Each counts as a missing value.",
            name=repr(next(iter(counts))),
            column=Column(place, getattr(self, "feature_names_in_", [None] * (place + 1))[place]),
        )
        warnings.warn(UserWarning(message), stacklevel=5)

    @property
    def _category_scaling(self) -> FloatArray | float:
        """From the mean coordinates of a category's rows to its own."""
        return self.eigenvalues_**-0.5 if self._is_mca else 1.0

    def _column_tables(self) -> dict[str, pd.DataFrame]:
        encoding, columns, weights = self._encoding, self._column_index, self.components_.T
        starts, is_category = encoding.starts[:-1], encoding.is_categorical[encoding.column_of]
        loadings = weights * np.sqrt(self.eigenvalues_ / self._factor)
        explained = np.add.reduceat(loadings**2, starts)
        inertias = np.add.reduceat(self._feature_variances, starts)
        tables = {
            "column_coordinates": by_dimension(explained, columns),
            "column_contributions": by_dimension(100 * np.add.reduceat(weights**2, starts), columns),
            "column_cos2": by_dimension(ratio(explained, inertias[:, None]), columns),
        }
        if not is_category.all():
            tables["correlations"] = by_dimension(loadings[~is_category], columns[~encoding.is_categorical])
        if is_category.any():
            index = category_index(columns[encoding.column_of].tolist(), encoding.categories.tolist())
            means = weights * self.eigenvalues_ / np.sqrt(self._factor * encoding.proportions)[:, None]
            by_feature = {
                "category_coordinates": means * self._category_scaling,
                "category_contributions": 100 * weights**2,
                "category_cos2": ratio(loadings**2, self._feature_variances[:, None]),
            }
            tables |= {name: by_dimension(values, index)[is_category] for name, values in by_feature.items()}
        return tables

    def _after_load(self) -> None:
        encoding = self._encoding
        widths = np.diff(encoding.starts)
        is_ordered = (np.diff(encoding.column_of) >= 0).all()
        if not (is_ordered and widths.all() and (widths[~encoding.is_categorical] == 1).all()):
            raise ValueError(f"its {type(self).__name__} has categories that do not fit its columns")

    def _training_data_kept(self) -> str | None:
        if self._n_unique_values:
            return f"the names of categories that only one training row has ({self._n_unique_values:,})"
        return None


def _blank_row(table: Frames) -> MatrixLike:
    """A row of zeros under the table's column names, if any, for the checks that estimators share."""
    columns = table.like.columns
    row = np.zeros((1, len(columns)))
    return row if columns.equals(pd.RangeIndex(len(columns))) else pd.DataFrame(row, columns=columns)


def _warn_of_identifiers(encoding: Encoding, n_rows: int, names: Sequence[object]) -> None:
    for place in np.flatnonzero(np.diff(encoding.starts) >= max(n_rows, 10))[:1].tolist():
        message = Message(
            "Every row has its own category in $column, so that column shows no association. Leave it out.",
            column=Column(place, names[place] if isinstance(names[place], str) else None),
        )
        warnings.warn(UserWarning(message), stacklevel=4)
