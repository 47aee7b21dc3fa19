"""The parts that the reports of PCA and of the SVD share."""

from functools import partial
from typing import Any

import numpy as np

from fewdims import plot
from fewdims.io import Dataset
from fewdims.plot.view import View, component_names

from .dataset import by_column, by_row, column_names, labels_of, picture_shape, shape_facts
from .findings import Figure, Part, Table


def component_facts(model: Any, data: Dataset) -> dict[str, Any]:
    return shape_facts(data) | {
        "n_components": len(model.components_),
        "explained_variance": model.explained_variance_,
        "explained_variance_ratio": model.explained_variance_ratio_,
        "singular_values": model.singular_values_,
        "diagnostics": model.diagnostics_,
    }


def weights_table(model: Any, data: Dataset) -> Table:
    frame = partial(by_column, data, model.components_.T, component_names(model))
    return Table("Weights", frame, "What each column counts for in each component.", "z.3f", shaded=True)


def scores_table(view: View, data: Dataset) -> Table:
    return Table("Scores", lambda: by_row(data, view.points.to_numpy(), component_names(view.model)))


def row_figures(view: View, data: Dataset) -> list[Part]:
    """The rows on the first two components, and on each pair of the first three."""
    labels, names = labels_of(data), data.row_names
    note = "Rows that lie close together are alike."
    if view.n_axes < view.most_axes and view.n_axes == 1:
        note += " Only the first component was kept; the second is drawn to spread the rows out."
    parts: list[Part] = [
        Figure(
            "scores",
            "The first two components",
            lambda: plot.scatter(view.plane.points, labels, names=names),
            note,
        )
    ]
    if view.n_axes >= 3:
        parts.append(
            Figure(
                "grid",
                "The first three, in pairs",
                lambda: plot.scatter_grid(view.points, labels, names=names),
            )
        )
    return parts


def image_figures(model: Any, data: Dataset) -> list[Part]:
    """The components as pictures, if each row was one."""
    if (shape := picture_shape(data)) is None:
        return []
    added = ", added to the mean image" * hasattr(model, "mean_")
    note = f"Each image is a weighted sum of these patterns{added}."
    return [Figure("images", "The components as images", lambda: plot.component_images(model, shape), note)]


def scale_cautions(variances: np.ndarray, data: Dataset) -> list[str]:
    """A caution if one of these unscaled columns outweighs all the rest, as its units alone can cause."""
    if not 0 < variances.max() < np.inf:
        return []
    share = 1 / np.sum(variances / variances.max())
    if share <= max(0.5, 1.5 / len(variances)):
        return []
    name, percent = (
        column_names(data)[np.argmax(variances)],
        "over 99.9%" if share > 0.999 else f"{share:.1%}",
    )
    return [
        f"One column, {name}, holds {percent} of the variance, so the result mostly describes that column. "
        "If the columns have different units, add --scale."
    ]
