"""Selection of the most variable columns."""

import numpy as np
from numpy.typing import ArrayLike

from fewdims.base import check_count
from fewdims.base.checks import refuse_infinity
from fewdims.base.state import Integers, State
from fewdims.matrix import Matrix, blocks
from fewdims.typing import Block

from .observed import observed_moments
from .transformer import Names, RowTransformer


class TopColumns(RowTransformer):
    """Keep the columns with the largest variance, in their own order.

    Parameters
    ----------
    n_columns : int, default=2000
        How many to keep. A narrower table keeps all of its columns.

    Attributes
    ----------
    columns_ : ndarray of shape (n_columns,)
        Their positions.

    See Also
    --------
    CountNormalizer : The usual step before this one, for gene counts.

    Examples
    --------
    >>> from fewdims.preprocessing import TopColumns
    >>> TopColumns(2).fit([[1, 5, 0], [9, 5, 3]]).columns_.tolist()
    [0, 2]
    """

    _state = State(columns_=Integers("k", into="d"))

    def __init__(self, n_columns: int = 2000) -> None:
        self.n_columns = n_columns

    def describe(self) -> str:
        return f"Kept the {len(self.columns_):,} most variable of {self.n_features_in_:,} columns."

    def transform_block(self, block: Block) -> Block:
        return blocks.take(block, self.columns_, axis=1)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The names of the columns that are kept.

        Parameters
        ----------
        input_features : array of str, optional
            The names of all the columns, if the step was fitted without them.

        Returns
        -------
        ndarray of str
        """
        return super().get_feature_names_out(input_features)[self.columns_]

    def _fit(self, matrix: Matrix, names: Names) -> None:
        n_columns = check_count("n_columns", self.n_columns)
        variances = observed_moments(matrix).variance
        if not np.isfinite(variances).all():
            refuse_infinity(matrix, names)
        self.columns_ = np.sort(np.argsort(-variances, kind="stable")[:n_columns])
