"""The tables by which analysts read a CA, an MCA or a FAMD."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fewdims.matrix import Matrix, blocks
from fewdims.typing import Block, FloatArray

from ..supplementary import require_same_rows
from .census import MISSING, factorize, numbers_in


@dataclass(frozen=True)
class FactorTables:
    """Labelled frames. All but ``eigenvalues`` have a column for each dimension.

    Attributes
    ----------
    eigenvalues : DataFrame
        Each dimension's ``eigenvalue``, its ``percent`` of the inertia, and the ``cumulative`` percent.
    row_coordinates : DataFrame
        What ``transform`` gives.
    row_contributions, column_contributions, category_contributions : DataFrame
        What each makes up of a dimension's inertia, in percent.
    row_cos2, column_cos2, category_cos2 : DataFrame
        The fraction of each one's own inertia that lies along a dimension.
    column_coordinates : DataFrame
        In CA, principal coordinates. In MCA and FAMD, the squared correlation with the dimension, or the
        squared correlation ratio η² of a categorical column.
    category_coordinates : DataFrame or None
        Indexed by column and category. In FAMD, the mean coordinates of the category's rows. In MCA,
        principal coordinates: that mean over the root of the eigenvalue. The category tables are None in CA.
    correlations : DataFrame or None
        Of FAMD's numeric columns with the dimensions.
    supplementary : DataFrame or None
        For numeric supplementary columns, their correlations; in CA, their principal coordinates as counts.
    categories : DataFrame or None
        The coordinates of the categories of the other supplementary columns.
    """

    eigenvalues: pd.DataFrame
    row_coordinates: pd.DataFrame
    row_contributions: pd.DataFrame
    row_cos2: pd.DataFrame
    column_coordinates: pd.DataFrame
    column_contributions: pd.DataFrame
    column_cos2: pd.DataFrame
    category_coordinates: pd.DataFrame | None = None
    category_contributions: pd.DataFrame | None = None
    category_cos2: pd.DataFrame | None = None
    correlations: pd.DataFrame | None = None
    supplementary: pd.DataFrame | None = None
    categories: pd.DataFrame | None = None


def dimension_names(count: int) -> pd.Index:
    return pd.Index([f"Dim{number + 1}" for number in range(count)])


def by_dimension(values: np.ndarray, index: Sequence[object] | pd.Index | None) -> pd.DataFrame:
    return pd.DataFrame(values, index, dimension_names(values.shape[1]), copy=False)


def eigenvalue_table(eigenvalues: FloatArray, total_inertia: float) -> pd.DataFrame:
    percent = 100 * eigenvalues / total_inertia
    columns = {"eigenvalue": eigenvalues, "percent": percent, "cumulative": percent.cumsum()}
    return pd.DataFrame(columns, dimension_names(len(eigenvalues)))


def squared_distances(features: Matrix, mean: FloatArray) -> FloatArray:
    """From each row to the mean, without filling sparse rows."""

    def step(block: Block, _: None) -> tuple[None, list[np.ndarray]]:
        products = blocks.to_dense(blocks.times(block, None, mean[:, None]))[:, 0]
        return None, [blocks.to_dense(blocks.row_squares(block)) - 2 * products + mean @ mean]

    return np.concatenate(features.sweep(step)[1])


def numeric_columns(table: pd.DataFrame, n_rows: int) -> pd.DataFrame:
    """The supplementary columns that hold numbers, as floats."""
    require_same_rows(table, n_rows)
    numeric = table.select_dtypes("number")
    columns = {name: numbers_in(column, place) for place, (name, column) in enumerate(numeric.items())}
    return pd.DataFrame(columns, range(n_rows))


def category_index(columns: Sequence[object], categories: Sequence[str]) -> pd.MultiIndex:
    shown = ["(missing)" if name == MISSING else name for name in categories]
    return pd.MultiIndex.from_arrays([columns, shown], names=["column", "category"])


def category_means(table: pd.DataFrame, coordinates: FloatArray, weights: FloatArray) -> pd.DataFrame | None:
    """The weighted mean coordinates of each category of the columns that do not hold numbers."""
    parts = []
    for name, column in table.select_dtypes(exclude="number").items():
        codes, categories = factorize(column)
        groups = np.array(categories, dtype=object)[codes]
        sums = pd.DataFrame(np.column_stack([coordinates * weights[:, None], weights])).groupby(groups).sum()
        sums = sums[(sums.index != MISSING) & (sums.iloc[:, -1] > 0)]
        means = sums.to_numpy()[:, :-1] / sums.to_numpy()[:, -1:]
        parts.append(by_dimension(means, category_index([name] * len(sums), sums.index.tolist())))
    return pd.concat(parts) if parts else None
