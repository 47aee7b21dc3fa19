"""What an SVD found."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.io import Dataset
from fewdims.plot.view import View, component_names
from fewdims.preprocessing.datasets import named

from .components import component_facts, image_figures, row_figures, scores_table, weights_table
from .dataset import what_was_read
from .findings import Figure, Findings, Section, Table
from .per_row import scores_of
from .words import counted, numbered


def describe(model: Any, data: Dataset, scores: Callable[[], np.ndarray]) -> Findings:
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


def left_vectors_of(model: Any, rows: Dataset) -> pd.DataFrame:
    """These rows of U. A column is 0 where its singular value is only rounding."""
    values = model.singular_values_
    least = max(1e-13, 8 * np.finfo(values.dtype).eps) * values[0]
    return scores_of(model, numbered("U", len(values)), rows) / np.where(values > least, values, np.inf)


def _in_words(model: Any) -> str:
    scaled = "were scaled by their standard deviations but" if model.scale else "were"
    return (
        f"Found {counted(len(model.components_), 'singular value')}. "
        f"The columns {scaled} not centred; for the directions of most variance, use 'fewdims pca'."
    )


def _values_table(model: Any) -> Table:
    frame = pd.DataFrame(
        {"singular value": model.singular_values_, "share of variance": model.explained_variance_ratio_},
        pd.Index(component_names(model), name="component"),
    )
    return Table("Singular values", frame, formats={"singular value": "#.6g", "share of variance": ".2%"})
