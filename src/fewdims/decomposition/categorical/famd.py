"""Factor analysis of mixed data."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from fewdims.messages import Column, Message, Parameter
from fewdims.typing import BoolArray

from .axes import ComponentCount
from .census import MISSING, Census, is_number
from .mixed import MixedAnalysis

_FRACTIONS_PER_WORD = 10


class FAMD(MixedAnalysis):
    """Factor analysis of mixed data: the principal dimensions of numeric and categorical columns together.

    Numeric columns are standardised, and a missing number takes its column's mean. Columns of text, bools and
    pandas categories are categorical. A category that `transform` has not seen counts as a missing value,
    and is counted in a warning.

    Parameters
    ----------
    n_components : int, float, "auto" or None, default=5
        How many dimensions to keep, or fewer if the table has no more. A float keeps the fewest that explain
        that ratio of the inertia, "auto" those with an eigenvalue above the average (2 to 50), and None all.
    categorical : sequence of str or int, optional
        The names or positions of further categorical columns, whose categories are written as numbers.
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
    components_ : ndarray of shape (n_components_, n_numeric + n_categories)
        The orthonormal axes, over the standardised columns and the weighted indicators.
    categories_ : list of ndarray or None
        The names of each column's categories, as text; None for a numeric column.
    total_inertia_ : float
    n_components_ : int
    diagnostics_ : Diagnostics

    References
    ----------
    Pagès (2004). Analyse factorielle de données mixtes. Revue de Statistique Appliquée 52(4).

    Examples
    --------
    >>> import pandas as pd
    >>> import fewdims as fd
    >>> pets = pd.DataFrame({"kind": ["cat", "cat", "dog", "dog"], "kg": [3.0, 5, 11, 13]})
    >>> fd.FAMD().fit(pets).eigenvalues_.round(2).tolist()
    [1.97, 0.03]
    """

    _is_mca = False

    def __init__(
        self,
        n_components: ComponentCount = 5,
        *,
        categorical: Sequence[str | int] | None = None,
        missing: Literal["mean", "category"] = "mean",
    ) -> None:
        self.n_components = n_components
        self.categorical = categorical
        self.missing = missing

    def _categorical_columns(self, like: pd.DataFrame) -> BoolArray:
        names, kinds = like.columns.tolist(), [dtype.kind for dtype in like.dtypes]
        is_categorical = np.array([kind not in "iuf" for kind in kinds])
        marked = self._marked(names)
        is_categorical[list(marked)] = True
        for place, kind in enumerate(kinds):
            if kind in "mMc" and place not in marked:
                text = "The values in $column are dates or complex. Make them real numbers, or leave it out."
                raise ValueError(Message(text, column=Column(place, names[place])))
        return is_categorical

    def _check_categories(self, census: Census, names: list[object]) -> None:
        """One stray word makes text of a column of measurements."""
        for place, counts in enumerate(census.categories):
            words = [name for name in counts if name != MISSING and not is_number(name)]
            n_fractions = sum("." in name and is_number(name) for name in counts)
            if 0 < _FRACTIONS_PER_WORD * len(words) <= n_fractions and place not in self._marked(names):
                raise ValueError(
                    Message(
                        "There is $word among the numbers of $column. Make it NaN, or pass $option.",
                        word=repr(words[0]),
                        column=Column(place, names[place]),
                        option=Parameter("categorical", [names[place]]),
                    )
                )

    def _marked(self, names: list[object]) -> set[int]:
        given = [self.categorical] if isinstance(self.categorical, str | int) else self.categorical
        return {_place_of(column, names) for column in (() if given is None else given)}


def _place_of(column: str | int, names: list[object]) -> int:
    if column in names:
        return names.index(column)
    if isinstance(column, int | np.integer) and 0 <= column < len(names):
        return int(column)
    raise ValueError(
        Message("X has no column $name for $option.", name=repr(column), option=Parameter("categorical"))
    )
