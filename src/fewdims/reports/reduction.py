"""What the reports of methods that rest on distances share: the principal plane, and ``--reduce``."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from fewdims.decomposition import PCA, TruncatedSVD
from fewdims.io import Dataset
from fewdims.matrix import as_matrix
from fewdims.plot.view import axis_titles
from fewdims.preprocessing.imputation import Imputer
from fewdims.preprocessing.observed import observed_moments
from fewdims.typing import MatrixLike

from .components import scale_cautions
from .dataset import is_sparse
from .words import counted


def principal_plane(rows: MatrixLike, count: int = 2, reduction: object = None) -> pd.DataFrame:
    """The rows on their first principal components, under the titles of those axes.

    If the rows came from a ``reduction``, the titles still give shares of the whole table's variance.
    """
    shape = as_matrix(rows).shape
    if shape[0] < 2:
        return pd.DataFrame(np.zeros((1, 2)), columns=["PC1", "PC2"])
    pca = PCA(min(count, *shape))
    scores = pca.fit_transform(rows)
    pca.explained_variance_ratio_ *= np.sum(getattr(reduction, "explained_variance_ratio_", 1))
    return pd.DataFrame(scores, columns=axis_titles(pca))


def reduction_words(steps: Iterable[object]) -> list[str]:
    """What scaling, reduction and imputation did to the rows first."""
    lines = []
    for step in steps:
        if isinstance(step, Imputer):
            lines.append(step.describe())
        elif _scales(step):
            lines.append("Each column was standardised.")
        if isinstance(step, PCA | TruncatedSVD):
            kind = "principal component" if isinstance(step, PCA) else "uncentred component"
            kept, ratio = counted(len(step.components_), kind), step.explained_variance_ratio_.sum()
            lines.append(f"The rows were reduced to {kept}, with {ratio:.1%} of the variance.")
    return lines


def _scales(step: object) -> bool:
    return getattr(step, "scale_", None) is not None


def unit_cautions(model: object, data: Dataset) -> list[str]:
    """A caution if one unscaled column decides the distances."""
    has_units = data.columns is not None and not (data.categorical or data.square or is_sparse(data))
    if not has_units or _scales(getattr(model, "reduction_", None)):
        return []
    with np.errstate(over="ignore", invalid="ignore"):
        return scale_cautions(observed_moments(as_matrix(data.values)).variance, data)
