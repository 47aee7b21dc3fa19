"""Multiple correspondence analysis."""

from typing import Literal

import numpy as np
import pandas as pd

from fewdims.typing import BoolArray

from .axes import ComponentCount
from .mixed import MixedAnalysis


class MCA(MixedAnalysis):
    """Multiple correspondence analysis: the principal dimensions of a table of categories.

    Every column is categorical, whatever its dtype. A category that `transform` has not seen counts as a
    missing value, and is counted in a warning.

    Parameters
    ----------
    n_components : int, float, "auto" or None, default=5
        How many dimensions to keep, or fewer if the table has no more. A float keeps the fewest that explain
        that ratio of the inertia, "auto" those with an eigenvalue above the average (2 to 50), and None all.
    missing : {"mean", "category"}, default="mean"
        What a missing category counts as. With "mean" it takes the observed proportions, so it pulls its row
        nowhere. With "category" it is a category of its own, as in FactoMineR.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components_,)
        The inertia of each dimension.
    explained_variance_ratio_ : ndarray of shape (n_components_,)
        Its ratio to ``total_inertia_``.
    spectrum_ : ndarray
        The first 20 eigenvalues or more, whether kept or not. A ratio or a very large table may give fewer.
    components_ : ndarray of shape (n_components_, n_categories)
        The orthonormal axes, over the weighted indicators.
    categories_ : list of ndarray
        The names of each column's categories, as text.
    total_inertia_ : float
    n_components_ : int
    diagnostics_ : Diagnostics

    References
    ----------
    Greenacre (2017). Correspondence Analysis in Practice, 3rd edition. CRC Press.

    Examples
    --------
    >>> import fewdims as fd
    >>> answers = [["tea", "milk"], ["tea", "milk"], ["coffee", "black"], ["coffee", "milk"]]
    >>> fd.MCA().fit(answers).eigenvalues_.round(3).tolist()
    [0.789, 0.211]
    """

    _is_mca = True

    def __init__(
        self, n_components: ComponentCount = 5, *, missing: Literal["mean", "category"] = "mean"
    ) -> None:
        self.n_components = n_components
        self.missing = missing

    def _categorical_columns(self, like: pd.DataFrame) -> BoolArray:
        return np.ones(like.shape[1], bool)
