"""A map of many rows, such as UMAP's."""

import altair as alt
import numpy as np
import pandas as pd
from jinja2.utils import htmlsafe_json_dumps
from numpy.typing import ArrayLike

from .cloud import Cloud, cloud
from .labels import Canvas, name_layer
from .points import outermost_first
from .style import MUTED, Chart, extent, heading, legend_filter, zoom
from .text import shortened

MOST_POINTS = 100_000
_WIDTH, _HEIGHT = 640, 520
_MOST_NAMED = 120
# What the names of all the points may add to a page.
_NAME_BYTES = 4_000_000
# For so many points: the area of each in pixels, and its opacity.
_CROWDS, _AREAS, _OPACITIES = np.log10([30, 5_000, MOST_POINTS]), (64, 10, 2), (0.9, 0.7, 0.5)


def embedding(
    points: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    names: ArrayLike | None = None,
    title: str | None = None,
) -> Chart:
    """A map of up to 100,000 rows, with the same scale on both axes. More are sampled, and the chart says so.

    Parameters
    ----------
    points : array or DataFrame of shape (n_rows, 2 or more)
        The first two columns are drawn. A frame's column names title the axes.
    labels : array-like of shape (n_rows,), optional
        Groups, or a measurement, to colour by. A Series' name titles the legend.
    names : array-like of shape (n_rows,), optional
        Shown on hover and, for up to 120 rows, beside the points.
    title : str, optional

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> import fewdims as fd
    >>> from sklearn.datasets import load_iris
    >>> X, kind = load_iris(return_X_y=True)
    >>> chart = fd.plot.embedding(fd.UMAP().fit_transform(X), kind)
    """
    rows = cloud(points, labels, names, 2, most=MOST_POINTS)
    marks = rows.on(0, 1)
    canvas = _canvas(marks, equal_scales=np.shape(points)[1:] > (1,))
    position = canvas.position(rows.titles)
    layers = [_points(rows, marks).encode(**position).add_params(zoom())]
    if rows.named and len(marks) <= _MOST_NAMED:
        layers.append(name_layer(outermost_first(marks), canvas, MUTED))
    return alt.layer(*layers, title=heading(title, rows.note), width=_WIDTH, height=_HEIGHT)


def _canvas(marks: pd.DataFrame, equal_scales: bool) -> Canvas:
    x, y = np.array(extent(marks["x"], 0.03)), np.array(extent(marks["y"], 0.03))
    if equal_scales:
        half_pixel = np.array([-0.5, 0.5]) * max(np.ptp(x) / _WIDTH, np.ptp(y) / _HEIGHT)
        x, y = x.mean() + _WIDTH * half_pixel, y.mean() + _HEIGHT * half_pixel
    return Canvas((float(x[0]), float(x[1])), (float(y[0]), float(y[1])), _WIDTH, _HEIGHT)


def _points(rows: Cloud, marks: pd.DataFrame) -> alt.Chart:
    crowd = np.log10(max(len(marks), 1))
    area, opacity = float(np.interp(crowd, _CROWDS, _AREAS)), float(np.interp(crowd, _CROWDS, _OPACITIES))
    hover = [alt.Tooltip("name:N", title="row")]
    if "label" in marks:
        hover.append(alt.Tooltip("label:N"))
    # A group's name is looked up, and not repeated for each of its points.
    data = _as_csv(marks.drop(columns="label") if rows.grouped else marks)
    points = alt.Chart(data).mark_circle(size=area, opacity=opacity, aria=False)
    points = points.encode(color=rows.colour, tooltip=hover)
    if not rows.grouped:
        return points
    groups, picked = marks[["group", "label"]].drop_duplicates(), legend_filter()
    points = points.transform_lookup("group", from_=alt.LookupData(groups, "group", ["label"]))
    shown = alt.when(picked).then(alt.value(opacity)).otherwise(alt.value(0.02))
    return points.encode(opacity=shown).add_params(picked)


def _as_csv(marks: pd.DataFrame) -> alt.InlineData:
    """CSV takes a third of the room of JSON's records."""
    names, length = marks["name"], int(marks["name"].str.len().max()) if len(marks) else 0
    # A page spells out markup characters in six bytes each.
    while (size := len(htmlsafe_json_dumps("".join(names), ensure_ascii=False).encode())) > _NAME_BYTES:
        length = min(length - 1, length * _NAME_BYTES // size + 1)
        names = names.map(lambda name, length=length: shortened(name, length))
    numbers = {column: "number" for column in marks.columns if column != "name"}
    text = marks.assign(name=names).to_csv(index=False, lineterminator="\n")
    return alt.InlineData(values=text, format=alt.CsvDataFormat(type="csv", parse=numbers))
