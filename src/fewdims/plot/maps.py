"""A map of many rows, such as UMAP's."""

import altair as alt
import numpy as np
import pandas as pd
from jinja2.utils import htmlsafe_json_dumps
from numpy.typing import ArrayLike

from .cloud import cloud, on_axes
from .labels import Canvas
from .style import EQUAL_SCALES, Chart, extent, heading, zoom
from .text import shortened

MOST_POINTS = 100_000
_WIDTH, _HEIGHT = 640, 520
# What the names of all the points may add to a page.
_NAME_BYTES = 4_000_000


def embedding(
    points: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    names: ArrayLike | None = None,
    axes: tuple[int, int] = (1, 2),
    ellipses: float | None = None,
    title: str | None = None,
) -> Chart:
    """A map of up to 100,000 rows, with the same scale on both axes. More are sampled, and the chart says so.

    Parameters
    ----------
    points : array or DataFrame of shape (n_rows, 2 or more)
        A frame's column names title the axes.
    labels : array-like of shape (n_rows,), optional
        Groups, or a measurement, to colour by. A Series' name titles the legend.
    names : array-like of shape (n_rows,), optional
        Shown on hover and, for up to 120 rows, beside the points.
    axes : pair of int, default=(1, 2)
        Which columns to draw, from 1.
    ellipses : float, optional
        A level such as 0.95: draw the ellipse that holds so much of each group, if it is normal.
    title : str, optional
        Written above the chart.

    Returns
    -------
    Chart

    See Also
    --------
    scatter : With a scale for each axis.

    Examples
    --------
    >>> import fewdims as fd
    >>> from sklearn.datasets import load_iris
    >>> X, kind = load_iris(return_X_y=True)
    >>> chart = fd.plot.embedding(fd.UMAP().fit_transform(X), kind)
    """
    rows = cloud(on_axes(points, axes), labels, names, 2, most=MOST_POINTS, ellipses=ellipses)
    canvas = _canvas(rows.spread(), equal_scales=np.shape(points)[1:] > (1,))
    # A group's name is looked up, and not repeated for each of its points.
    data = _as_csv(rows.on(0, 1).drop(columns="label" if rows.groups else []))
    dots = rows.layer(0, 1, scale=0.8, data=data).encode(**canvas.position(rows.titles)).add_params(zoom())
    return alt.layer(
        dots,
        *rows.annotations(canvas),
        title=heading(title, *rows.notes),
        width=_WIDTH,
        height=_HEIGHT,
        description=EQUAL_SCALES,
    )


def _canvas(points: np.ndarray, equal_scales: bool) -> Canvas:
    x, y = (np.array(extent(values, 0.03)) for values in points.T)
    if equal_scales:
        half_pixel = np.array([-0.5, 0.5]) * max(np.ptp(x) / _WIDTH, np.ptp(y) / _HEIGHT)
        x, y = x.mean() + _WIDTH * half_pixel, y.mean() + _HEIGHT * half_pixel
    return Canvas((float(x[0]), float(x[1])), (float(y[0]), float(y[1])), _WIDTH, _HEIGHT)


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
