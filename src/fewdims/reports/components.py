"""The parts that the reports of PCA, the SVD, factor analysis, CA, MCA and FAMD share."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.decomposition.factor.tables import simple_structure_order
from fewdims.io import Dataset
from fewdims.plot.view import View, component_names

from .dataset import by_column, by_row, column_names, labels_of, picture_shape, scatter_of, shape_facts
from .findings import Figure, Part, Plane, Table
from .words import counted

if TYPE_CHECKING:
    from fewdims.decomposition.categorical.interpretation import FactorTables
    from fewdims.decomposition.pca.base import LinearComponents
    from fewdims.decomposition.pca.interpretation import Interpretation
    from fewdims.plot.style import Chart

# Score plots and curves show this many components.
N_DRAWN = 3
_MAX_HEATMAP_ROWS = 40
# A wide table is cut on the right, so past this many components its totals come first.
_MAX_BEFORE_TOTALS = 6
# A ratio under this prints as 0.00%.
_NEGLIGIBLE = 5e-5
_PLACED = "Their coordinates. They took no part in the fit."


def explained(noun: str, ratios: np.ndarray, rotation: str | None, variance: str) -> str:
    """As in "3 factors, rotated by varimax, explain 61.2% of the variance"."""
    how = "" if len(ratios) == 1 or not rotation else f", rotated by {rotation},"
    verb = "explains" if len(ratios) == 1 else "explain"
    return f"{counted(len(ratios), noun)}{how} {verb} {ratios.sum():.1%} of {variance}."


def component_facts(model: LinearComponents, data: Dataset) -> dict[str, object]:
    return shape_facts(data) | {
        "n_components": len(model.components_),
        "explained_variance": model.explained_variance_,
        "explained_variance_ratio": model.explained_variance_ratio_,
        "singular_values": model.singular_values_,
        "diagnostics": model.diagnostics_,
    }


def weights_table(model: LinearComponents, data: Dataset) -> Table:
    frame = partial(by_column, data, model.components_.T, component_names(model))
    return Table("Weights", frame, "The components at unit length.", "z.3f", shaded=True)


def scores_table(view: View, data: Dataset) -> Table:
    return Table("Scores", lambda: by_row(data, view.points.to_numpy(), component_names(view.model)))


def flat_names(table: pd.DataFrame) -> pd.DataFrame:
    """A table of categories under names such as "soil: clay"."""
    names = [f"{column}: {category}" for column, category in table.index]
    return table.set_axis(pd.Index(names, name="category"))


def supplementary_tables(
    tables: Interpretation | FactorTables, of_columns: str = _PLACED, of_categories: str = _PLACED
) -> list[Table]:
    """The two notes say what the figures of the numeric columns are, and those of the categories."""
    parts = []
    if tables.supplementary is not None and len(tables.supplementary):
        frame = tables.supplementary.rename_axis("column")
        parts.append(Table("Supplementary columns", frame, of_columns, "z.3f", shaded=True))
    if tables.categories is not None:
        parts.append(
            Table("Supplementary categories", flat_names(tables.categories), of_categories, shaded=True)
        )
    return parts


def n_visible(ratios: np.ndarray) -> int:
    """How many components come before the tail whose explained variance would print as 0.00%."""
    return int(np.flatnonzero(ratios >= _NEGLIGIBLE).max(initial=0)) + 1


def with_communalities(loadings: pd.DataFrame, **totals: np.ndarray) -> pd.DataFrame:
    """The loadings with further columns, placed where a table that is cut short still shows them."""
    frame = loadings.assign(**totals)
    return frame if loadings.shape[1] <= _MAX_BEFORE_TOTALS else frame[[*totals, *loadings.columns]]


def loadings_figure(loadings: pd.DataFrame, noun: str) -> Figure:
    """A heatmap. ``noun`` is what the columns of ``loadings`` are."""

    def draw() -> Chart:
        strongest = loadings.iloc[np.argsort(-np.abs(loadings.to_numpy()).max(axis=1))[:_MAX_HEATMAP_ROWS]]
        return plot.heatmap(strongest.iloc[simple_structure_order(strongest.to_numpy())])

    which = (
        f"The {_MAX_HEATMAP_ROWS} strongest columns" if len(loadings) > _MAX_HEATMAP_ROWS else "The columns"
    )
    return Figure(
        "loadings", "The loadings", draw, f"{which}, grouped by the {noun} that each loads on most."
    )


def row_figures(view: View, data: Dataset) -> list[Part]:
    """The rows on the first two components, on each pair of the first three, and over time."""
    labels, names = labels_of(data), data.row_names
    note = "Rows that lie close together are alike."
    if view.n_axes == 1 < view.most_axes:
        note += " Only the first component was kept; the other axis is drawn to spread the rows out."

    def draw(plane: Plane) -> Chart:
        shown, places = view.on_axes(plane.axes)
        if view.most_axes == 1:
            return plot.histogram(view.points.iloc[:, 0].reset_index(drop=True), labels)
        return scatter_of(shown.points.iloc[:, places], data, Plane(ellipses=plane.ellipses))

    title = "The first two components" if view.most_axes > 1 else "The scores"
    parts: list[Part] = [Figure.of_plane("scores", title, draw, note)]
    if view.n_axes >= N_DRAWN:
        parts.append(
            Figure(
                "grid",
                "The first three, in pairs",
                lambda: plot.scatter_grid(view.points, labels, names=names),
            )
        )
    if data.times is not None and _is_time_series(data.times):
        parts.append(Figure("time", "The scores over time", partial(_over_time, view, data)))
    return parts


def image_figures(model: LinearComponents, data: Dataset) -> list[Part]:
    """The components as pictures, if each row was one."""
    shape = picture_shape(data)
    if shape is None:
        return []
    added = ", added to the mean image" if hasattr(model, "mean_") else ""
    note = f"Each image is a weighted sum of these patterns{added}."
    return [Figure("images", "The components as images", lambda: plot.component_images(model, shape), note)]


def scale_cautions(variances: np.ndarray, data: Dataset) -> list[str]:
    """A caution if one of these unscaled columns outweighs all the rest, as its units alone can cause."""
    if not 0 < variances.max() < np.inf:
        return []
    ratio = 1 / np.sum(variances / variances.max())
    if ratio <= max(0.5, 1.5 / len(variances)):
        return []
    name = column_names(data)[np.argmax(variances)]
    percent = "over 99.9%" if ratio > 0.999 else f"{ratio:.1%}"
    return [
        f"One column, {name}, holds {percent} of the variance, so the result mostly describes that column. "
        "If the columns have different units, add --scale."
    ]


def _is_time_series(times: np.ndarray) -> bool:
    """Where most dates are shared by several rows, a line through them would mean nothing."""
    return 2 * len(np.unique(times)) > len(times)


def _over_time(view: View, data: Dataset) -> Chart:
    scores = view.points.iloc[:, :N_DRAWN].set_axis(pd.DatetimeIndex(data.times, name=data.time_name))
    return plot.lines(scores[scores.index.notna()].sort_index(), y_title="Score")
