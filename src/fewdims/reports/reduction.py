"""What the reports of methods that rest on distances share: the principal plane, and ``--reduce``."""

import numpy as np
import pandas as pd

from fewdims.decomposition import PCA
from fewdims.io import Dataset
from fewdims.matrix import as_matrix, n_stored
from fewdims.plot.view import axis_titles
from fewdims.preprocessing.observed import observed_moments
from fewdims.typing import MatrixLike

from .components import scale_cautions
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


def reduction_words(model: object) -> list[str]:
    """What ``--reduce`` and ``--scale`` did to the rows first."""
    lines = ["Each column was standardised."] if _is_scaled(model) else []
    if isinstance(pca := getattr(model, "reduction_", None), PCA):
        kept, share = counted(pca.n_components_, "principal component"), pca.explained_variance_ratio_.sum()
        lines.append(f"The rows were reduced to {kept}, with {share:.1%} of the variance.")
    return lines


def _is_scaled(model: object) -> bool:
    return getattr(getattr(model, "reduction_", None), "scale_", None) is not None


def unit_cautions(model: object, data: Dataset) -> list[str]:
    """A caution if one unscaled column decides the distances."""
    is_sparse = n_stored(as_matrix(data.values)) < np.prod(data.values.shape)
    if _is_scaled(model) or data.columns is None or is_sparse:
        return []
    with np.errstate(over="ignore", invalid="ignore"):
        return scale_cautions(observed_moments(as_matrix(data.values)).variance, data)
