"""What an SVD found."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.io import Dataset
from fewdims.plot.view import View, component_names
from fewdims.preprocessing.datasets import named

from .components import component_facts, image_figures, n_visible, row_figures, scores_table, weights_table
from .dataset import what_was_read
from .findings import Figure, Findings, Section, Table
from .per_row import scores_of
from .words import counted, numbered

if TYPE_CHECKING:
    from fewdims.decomposition import TruncatedSVD


def describe(model: TruncatedSVD, data: Dataset, scores: Callable[[], np.ndarray]) -> Findings:
    view = View(model, named(data), scores)
    values = pd.Series(model.singular_values_, range(1, view.n_axes + 1), name="Singular value")
    falling = Figure("values", "The singular values", lambda: plot.lines(values.rename_axis("Component")))
    return Findings(
        "Singular value decomposition",
        read=what_was_read(data),
        found=[_in_words(model), _values_table(model)],
        details=[
            Section("The rows", row_figures(view, data)),
            Section("The components", [falling, *image_figures(model, data)]),
        ],
        appendix=[weights_table(model, data), scores_table(view, data)],
        accuracy=str(model.diagnostics_),
        facts=component_facts(model, data),
    )


def left_vectors_of(model: TruncatedSVD, rows: Dataset) -> pd.DataFrame:
    """These rows of U. A column is 0 where its singular value is only rounding."""
    values = model.singular_values_
    least = max(1e-13, 8 * np.finfo(values.dtype).eps) * values[0]
    return scores_of(model, numbered("U", len(values)), rows) / np.where(values > least, values, np.inf)


def _in_words(model: TruncatedSVD) -> str:
    count, total = len(model.components_), model.explained_variance_ratio_.sum()
    scaled = "were scaled by their standard deviations but" if model.scale else "were"
    return (
        f"{counted(count, 'singular value')}, from {model.singular_values_[0]:.6g} down, "
        f"{'explains' if count == 1 else 'explain'} {total:.1%} of the variance. "
        f"The columns {scaled} not centred; for the directions of most variance, use 'fewdims pca'."
    )


def _values_table(model: TruncatedSVD) -> Table:
    """Small singular values matter in themselves, so all are listed, with a blank for a ratio of 0.00%."""
    ratios = model.explained_variance_ratio_
    frame = pd.DataFrame(
        {"singular value": model.singular_values_, "explained variance": ratios},
        pd.Index(component_names(model), name="component"),
    )
    frame.iloc[n_visible(ratios) :, 1] = np.nan
    return Table("Singular values", frame, formats={"singular value": "#.6g", "explained variance": ".2%"})
