"""What the reports of methods that rest on distances share: the principal plane, and ``--reduce``."""

from typing import Any

import numpy as np
import pandas as pd

import fewdims as fd
from fewdims.io import Dataset
from fewdims.plot.view import axis_titles

from .components import scale_cautions
from .words import counted


def principal_plane(rows: Any, count: int = 2) -> pd.DataFrame:
    """The rows on their first principal components, under the titles of those axes."""
    if rows.shape[0] < 2:
        return pd.DataFrame(np.zeros((1, 2)), columns=["PC1", "PC2"])
    pca = fd.PCA(min(count, *rows.shape))
    return pd.DataFrame(pca.fit_transform(rows), columns=axis_titles(pca))


def reduction_words(model: Any) -> list[str]:
    """What ``--reduce`` and ``--scale`` did to the rows first."""
    lines = ["Each column was scaled to count alike."] * _is_scaled(model)
    if isinstance(pca := getattr(model, "reduction_", None), fd.PCA):
        kept, share = counted(pca.n_components_, "principal component"), pca.explained_variance_ratio_.sum()
        lines.append(f"The rows were reduced to {kept}, with {share:.1%} of the variance.")
    return lines


def _is_scaled(model: Any) -> bool:
    return getattr(getattr(model, "reduction_", None), "scale_", None) is not None


def unit_cautions(model: Any, data: Dataset) -> list[str]:
    """A caution if one unscaled column decides the distances."""
    if _is_scaled(model) or data.columns is None or not isinstance(data.values, np.ndarray):
        return []
    with np.errstate(over="ignore", invalid="ignore"):
        return scale_cautions(data.values.var(axis=0), data)
