"""The part of a PCA's report that says what the components mean, from ``PCA.interpret``."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.io import Dataset
from fewdims.plot.view import View, axis_titles, component_names

from .components import loadings_figure, n_visible, with_communalities
from .dataset import by_column, by_row, column_positions, has_telling_names, labels_of
from .findings import Figure, Part, Plane, Table
from .words import by_sign

if TYPE_CHECKING:
    from fewdims.decomposition import PCA
    from fewdims.plot.style import Chart

_MAX_BAR_CHARTS, _MAX_DESCRIBED, _N_CURVES = 2, 6, 4
# Numbered columns are a curve if neighbours' loadings differ by less than this, relatively.
_MAX_ROUGHNESS, _MIN_CURVE_POINTS = 0.3, 8
_LOADINGS_NOTE = "How much each column changes with one standard deviation of each component."


def column_figures(view: View, data: Dataset) -> list[Part]:
    """The loadings, the circle, the biplot and the contributions. They need two columns or more."""
    if view.most_axes < 2:
        return []
    figures = curve_figures(lambda: view.plane.model, view.model, data)
    if view.model.rotation and not figures:
        loadings = by_column(data, view.model.loadings_, component_names(view.model))
        figures.append(loadings_figure(loadings, "component"))
    return [
        *figures,
        Figure.of_plane(
            "circle",
            "The correlation circle",
            partial(_circle, view),
            "Columns that point the same way rise together. This plane shows those near the rim best.",
        ),
        Figure.of_plane(
            "biplot",
            "Rows and columns together",
            partial(_biplot, view, data),
            "A row that lies along an arrow is high in that column. The axes are in standard deviations.",
        ),
        Figure("contributions", "What makes up the first components", partial(_contributions, view)),
    ]


def curve_figures(drawn: Callable[[], PCA], model: PCA, data: Dataset) -> list[Part]:
    """The loadings as curves, where the columns are ordered. ``drawn`` gives the axes to show."""
    positions = _curve_positions(model, data)
    if positions is None:
        return []

    def draw() -> Chart:
        curves = pd.DataFrame(drawn().loadings_, positions, axis_titles(drawn()))
        return plot.lines(curves.iloc[:, :_N_CURVES], y_title="Loading")

    return [Figure("curves", "The loadings as curves", draw, _LOADINGS_NOTE)]


def meanings(drawn: PCA, n_kept: int, data: Dataset) -> list[str]:
    """A sentence for each axis that is drawn, naming the columns with at least half its largest loading."""
    if not has_telling_names(data):
        return []
    is_curve, lines = _curve_positions(drawn, data) is not None, []
    count = min(_N_CURVES if is_curve else _MAX_DESCRIBED, n_visible(drawn.explained_variance_ratio_))
    for number, name in enumerate(component_names(drawn)[:count]):
        weights = pd.Series(drawn.components_[number], data.columns)
        least = weights.abs().max() / 2
        kept = "" if number < n_kept else ", which is drawn but not kept,"
        large = _as_ranges(weights, least) if is_curve else weights
        lines.append(f"{name}{kept} {by_sign(large, least, 'rises with', 'falls with')}.")
    return lines


def loadings_table(drawn: Callable[[], PCA], model: PCA, data: Dataset) -> Table:
    """Of the axes that are drawn, with the communalities of those that ``model`` kept."""
    standardized = model.scale or data.square == "correlation"

    def frame() -> pd.DataFrame:
        shown = drawn()
        count = n_visible(shown.explained_variance_ratio_)
        loadings = by_column(data, shown.loadings_[:, :count], component_names(shown)[:count])
        if not standardized:
            return loadings
        structure = model.loadings_ if model.rotation_ is None else model.rotation_.structure
        return with_communalities(loadings, communality=np.vecdot(model.loadings_, structure))

    if not standardized:
        return Table("Loadings", frame, _LOADINGS_NOTE, shaded=True, units_by_row=True)
    note = f"{_LOADINGS_NOTE} Communality is the part of its variance that the kept components explain."
    return Table("Loadings", frame, note, "z.3f", shaded=True)


def interpretation_tables(view: View, data: Dataset) -> list[Table]:
    """The rest of the interpretation, for the workbook."""
    return [
        Table("Correlations", partial(_by_column, view, data, "correlations")),
        Table("Column contributions", partial(_by_column, view, data, "column_contributions")),
        Table("Column cos2", partial(_by_column, view, data, "column_cos2")),
        Table("Row contributions", partial(_by_row, view, data, "row_contributions")),
        Table("Row cos2", partial(_by_row, view, data, "row_cos2")),
    ]


def _curve_positions(model: PCA, data: Dataset) -> pd.Index | None:
    """Items are numbered too, so ordered columns must also have smooth loadings."""
    positions = column_positions(data, _MIN_CURVE_POINTS)
    if positions is None:
        return None
    axes = model.components_[:_N_CURVES].astype(np.float64)
    axes = (axes - axes.mean(axis=1, keepdims=True)) * np.sqrt(
        model.explained_variance_ratio_[:_N_CURVES, None]
    )
    return positions if np.sum(np.diff(axes) ** 2) < _MAX_ROUGHNESS * np.sum(axes**2) else None


def _as_ranges(weights: pd.Series, least: float) -> pd.Series:
    """Each run of neighbouring large weights of one sign as its peak, named as in "900 nm to 950 nm"."""
    signs = np.sign(weights.to_numpy()) * (weights.abs().to_numpy() >= least)
    ranges = {}
    for run in np.split(np.arange(len(signs)), np.flatnonzero(np.diff(signs)) + 1):
        first, last = weights.index[run[0]], weights.index[run[-1]]
        name = first if len(run) == 1 else f"{first} to {last}"
        ranges[name] = signs[run[0]] * weights.iloc[run].abs().max()
    return pd.Series(ranges)


def _by_column(view: View, data: Dataset, name: str) -> pd.DataFrame:
    frame = getattr(view.interpretation, name)
    return by_column(data, frame.to_numpy(), frame.columns)


def _by_row(view: View, data: Dataset, name: str) -> pd.DataFrame:
    frame = getattr(view.interpretation, name)
    return by_row(data, frame.to_numpy(), frame.columns)


def _circle(view: View, plane: Plane) -> Chart:
    from fewdims.plot.components import circle_of

    if plane.ellipses:
        raise ValueError("The correlation circle has no rows to draw ellipses round.")
    return circle_of(*view.on_axes(plane.axes))


def _biplot(view: View, data: Dataset, plane: Plane) -> Chart:
    from fewdims.plot.components import biplot_of

    shown, places = view.on_axes(plane.axes)
    return biplot_of(shown, labels_of(data), data.row_names, places, plane.ellipses)


def _contributions(view: View) -> Chart:
    import altair as alt

    from fewdims.plot.components import contributions_of

    places = range(min(view.n_axes, _MAX_BAR_CHARTS))
    return alt.hconcat(*(contributions_of(view, place, width=270) for place in places), spacing=40)
