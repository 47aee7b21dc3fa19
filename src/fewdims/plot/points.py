"""Scatter charts of rows."""

from itertools import combinations

import altair as alt
import pandas as pd
from numpy.typing import ArrayLike

from .cloud import cloud, on_axes
from .labels import Canvas
from .style import FAINT, HEIGHT, WIDTH, Chart, extent, heading, zoom

_PANEL = 215


def scatter(
    points: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    names: ArrayLike | None = None,
    axes: tuple[int, int] = (1, 2),
    ellipses: float | None = None,
    details: pd.DataFrame | None = None,
    title: str | None = None,
    size: tuple[int, int] = (WIDTH, HEIGHT),
) -> Chart:
    """Rows as points in a plane. More than 5,000 are sampled, and the chart says so.

    Parameters
    ----------
    points : array or DataFrame of shape (n_rows, 2 or more)
        A frame's column names title the axes.
    labels : array-like of shape (n_rows,), optional
        Groups, or a measurement, to colour by. Groups get shapes too. A Series' name titles the legend.
    names : array-like of shape (n_rows,), optional
        Shown on hover and, for up to 120 rows, beside the points. By default a frame's index, if it is text.
    axes : pair of int
        Which columns to draw, from 1.
    ellipses : float, optional
        A level such as 0.95: draw the ellipse that holds so much of each group, if it is normal.
    details : DataFrame, optional
        Numeric columns to show on hover, such as the original measurements.
    title : str, optional
        Written above the chart.
    size : pair of int, optional
        The width and the height, in pixels.

    Returns
    -------
    Chart

    See Also
    --------
    scores : The rows on a model's components.
    embedding : For up to 100,000 rows.

    Examples
    --------
    >>> import fewdims as fd
    >>> chart = fd.plot.scatter([[0, 1], [2, 0], [3, 2]], ["a", "a", "b"])
    """
    rows = cloud(on_axes(points, axes), labels, names, 2, ellipses=ellipses, details=details)
    x, y = rows.spread().T
    canvas = Canvas(extent(x), extent(y), *size)
    dots = rows.layer(0, 1).encode(**canvas.position(rows.titles)).add_params(zoom())
    layers = [*origin(canvas), dots, *rows.annotations(canvas)]
    return alt.layer(*layers, title=heading(title, *rows.notes), width=size[0], height=size[1])


def scatter_grid(
    points: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    names: ArrayLike | None = None,
    title: str | None = None,
) -> Chart:
    """Each pair of the first three columns, side by side.

    Parameters
    ----------
    points : array or DataFrame of shape (n_rows, 2 or more)
        A frame's column names title the axes.
    labels : array-like of shape (n_rows,), optional
        Groups, or a measurement, to colour by.
    names : array-like of shape (n_rows,), optional
        Shown on hover.
    title : str, optional
        Written above the chart.

    Returns
    -------
    Chart

    See Also
    --------
    scatter : One pair of columns.

    Examples
    --------
    >>> import fewdims as fd
    >>> chart = fd.plot.scatter_grid(fd.read("sample:iris"))
    """
    rows = cloud(points, labels, names, 3)
    panels = []
    for x, y in combinations(range(len(rows.titles)), 2):
        canvas = Canvas(extent(rows.marks[f"c{x}"]), extent(rows.marks[f"c{y}"]), _PANEL, _PANEL)
        position = canvas.position([rows.titles[x], rows.titles[y]])
        panels.append(rows.layer(x, y, scale=0.45).encode(**position).properties(width=_PANEL, height=_PANEL))
    return alt.hconcat(*panels, title=heading(title, *rows.notes))


def origin(canvas: Canvas) -> list[alt.Chart]:
    """Faint lines through zero, on each axis that holds it."""
    return [
        alt.Chart(pd.DataFrame({axis: [0]})).mark_rule(color=FAINT, clip=True).encode(**{axis: f"{axis}:Q"})
        for axis, (low, high) in (("x", canvas.x), ("y", canvas.y))
        if low < 0 < high
    ]
