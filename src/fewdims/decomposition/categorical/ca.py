"""Correspondence analysis of a contingency table."""

from typing import Self

import numpy as np
from sklearn.utils import Tags

from fewdims.base import Projector, column_labels
from fewdims.base.checks import refuse_cells
from fewdims.base.state import Floats
from fewdims.matrix import Matrix, as_matrix, blocks, materialized, require_finite
from fewdims.matrix.devices import cast, namespace, to_host
from fewdims.typing import Block, FloatArray, MatrixLike

from ..supplementary import Supplementary, ratio, split_supplementary
from .axes import ComponentCount, check_component_count, find_axes
from .base import FactorialAnalysis
from .interpretation import (
    FactorTables,
    by_dimension,
    category_means,
    numeric_columns,
)

_FLOAT64 = np.dtype(np.float64)


class CA(FactorialAnalysis):
    """Correspondence analysis: the principal dimensions of the association in a table of counts.

    It is the PCA of the row profiles under the chi-square distance, with each row weighted by its total.
    A row of zeros has no profile, and lies at the origin. A column of zeros takes no part.

    Parameters
    ----------
    n_components : int, float, "auto" or None, default=5
        How many dimensions to keep, or fewer if the table has no more. A float keeps the fewest that explain
        that ratio of the inertia, "auto" those with an eigenvalue above the average (2 to 50), and None all.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components_,)
        The inertia of each dimension.
    explained_variance_ratio_ : ndarray of shape (n_components_,)
        Its ratio to ``total_inertia_``.
    spectrum_ : ndarray
        The first 20 eigenvalues or more, whether kept or not. A ratio or a very large table may give fewer.
    components_ : ndarray of shape (n_components_, n_features)
        The orthonormal axes, over the profiles in the chi-square metric.
    column_masses_ : ndarray of shape (n_features,)
        Each column's share of the grand total.
    column_coordinates_ : ndarray of shape (n_features, n_components_)
        Principal coordinates.
    chi_square_ : float
        Pearson's statistic for independence, which is the grand total times ``total_inertia_``.
    total_inertia_ : float
    n_components_ : int
    diagnostics_ : Diagnostics

    References
    ----------
    Greenacre (2017). Correspondence Analysis in Practice, 3rd edition. CRC Press.

    Examples
    --------
    >>> import fewdims as fd
    >>> model = fd.CA().fit([[30, 10], [10, 30]])
    >>> model.eigenvalues_.round(2).tolist(), round(model.chi_square_)
    ([0.25], 20)
    """

    _state = FactorialAnalysis._state.plus(
        components_=Floats("k d"), feature_mean=Floats("d"), column_masses_=Floats("d"), chi_square_=float
    )

    def __init__(self, n_components: ComponentCount = 5) -> None:
        self.n_components = n_components

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Find the dimensions.

        Parameters
        ----------
        X : array, frame, sparse matrix, scanned file or Dask array of shape (n_samples, n_features)
            Counts, or other amounts that are not negative.
        y : ignored

        Returns
        -------
        self
        """
        check_component_count(self.n_components)
        matrix = as_matrix(X)
        row_totals, column_totals = _margins(matrix, column_labels(X))
        n_filled, total = int(np.count_nonzero(column_totals)), float(column_totals.sum())
        if n_filled < 2:
            raise ValueError(
                f"Correspondence analysis needs counts in two columns; got {n_filled} feature(s)."
            )
        masses = column_totals / total
        profiles = materialized(matrix.map(_scaled_profiles, masses))
        axes = find_axes(profiles, self.n_components, n_filled - 1, row_totals * (matrix.shape[0] / total))
        self.column_masses_, self.chi_square_ = masses, total * float(axes.variances.sum())
        return self._keep(X, axes)

    @property
    def column_coordinates_(self) -> FloatArray:
        """The principal coordinates of the columns."""
        return ratio(self.components_.T * np.sqrt(self.eigenvalues_), np.sqrt(self.column_masses_)[:, None])

    def interpret(self, X: MatrixLike, supplementary: Supplementary = None) -> FactorTables:
        """Coordinates, contributions and squared cosines of the rows and the columns.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Usually the one that was fitted.
        supplementary : frame, array or names of columns of X, optional
            Further columns of counts, or of categories of the rows, to place on the map.

        Returns
        -------
        FactorTables
        """
        X, extra = split_supplementary(X, supplementary)
        features, totals = self._features(X), np.asarray(_margins(as_matrix(X), None)[0])
        weights, columns = self.components_.T, self._column_index
        tables = self._row_tables(X, features, totals) | {
            "column_coordinates": by_dimension(self.column_coordinates_, columns),
            "column_contributions": by_dimension(100 * weights**2, columns),
            "column_cos2": by_dimension(
                ratio(weights**2 * self.eigenvalues_, self._feature_variances[:, None]), columns
            ),
        }
        tables["row_cos2"] = tables["row_cos2"].mul(totals > 0, axis=0)
        if extra is None:
            return FactorTables(**tables)
        coordinates, counts = tables["row_coordinates"].to_numpy(), numeric_columns(extra, len(totals))
        if counts.shape[1]:
            _margins(as_matrix(counts), counts.columns.tolist())
        means = ratio(counts.to_numpy().T @ coordinates, counts.to_numpy().sum(axis=0)[:, None])
        return FactorTables(
            **tables,
            supplementary=by_dimension(means / np.sqrt(self.eigenvalues_), counts.columns),
            categories=category_means(extra, coordinates, totals),
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _features(self, X: MatrixLike) -> Matrix:
        matrix = self._matching(X)
        _margins(matrix, column_labels(X))
        return matrix.map(_scaled_profiles, self.column_masses_)

    @property
    def _projector(self) -> Projector:
        # The mean profile is orthogonal to every axis, so it need not come off, and a row of zeros gives 0.
        return Projector(self.components_.T)


def _margins(matrix: Matrix, names: list[object] | None) -> tuple[FloatArray, FloatArray]:
    """The row and column totals, if every cell is a count."""
    with np.errstate(invalid="ignore"):
        row_totals, by_column = matrix.sweep(_totals)
    column_totals, n_negative = by_column
    if not np.isfinite(column_totals).all():
        require_finite(matrix, names)
    if n_negative:
        problem = (
            "Negative values in data: correspondence analysis needs counts, and $row, $column holds $value."
        )
        refuse_cells(matrix, names, lambda cells: cells < 0, problem)
    return row_totals, column_totals


def _totals(block: Block, _: None) -> tuple[FloatArray, tuple[FloatArray, int]]:
    values = cast(blocks.stored_values(block), _FLOAT64)
    counts, one_group = blocks.with_values(block, values), np.zeros(block.shape[0], np.intp)
    n_negative = int(namespace(values).count_nonzero(values < 0))
    return to_host(blocks.row_sums(counts)), (blocks.group_sums(counts, one_group, 1)[0], n_negative)


def _scaled_profiles(block: Block, masses: FloatArray) -> Block:
    """Each row over its total, and each column over the root of its mass."""
    counts = blocks.affine(block, (masses > 0).astype(np.float64), None, _FLOAT64)
    profiles = blocks.scale_rows(counts, ratio(np.ones(1), to_host(blocks.row_sums(counts))))
    return blocks.affine(profiles, ratio(np.ones(1), np.sqrt(masses)), None, _FLOAT64)
