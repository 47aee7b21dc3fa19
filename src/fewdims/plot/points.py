"""Scatter charts of rows."""

from itertools import combinations

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .cloud import Cloud, cloud
from .labels import Canvas, name_layer
from .style import FAINT, HEIGHT, MUTED, WIDTH, Chart, extent, heading, zoom

_MOST_NAMED = 120
_PANEL = 215


def scatter(
    points: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    names: ArrayLike | None = None,
    title: str | None = None,
    size: tuple[int, int] = (WIDTH, HEIGHT),
) -> Chart:
    """Rows as points in a plane. More than 5,000 are sampled, and the chart says so.

    Parameters
    ----------
    points : array or DataFrame of shape (n_rows, 2 or more)
        The first two columns are drawn. A frame's column names title the axes.
    labels : array-like of shape (n_rows,), optional
        Groups, or a measurement, to colour by. A Series' name titles the legend.
    names : array-like of shape (n_rows,), optional
        Shown on hover and, for up to 120 rows, beside the points. By default a frame's index, if it is text.
    title : str, optional
    size : (width, height) in pixels
    """
    rows = cloud(points, labels, names, 2)
    canvas = _canvas(rows, 0, 1, size)
    layers = [*origin(canvas), rows.layer(0, 1).encode(**canvas.position(rows.titles)).add_params(zoom())]
    if rows.named and len(rows.marks) <= _MOST_NAMED:
        layers.append(name_layer(outermost_first(rows.on(0, 1)), canvas, MUTED))
    return alt.layer(*layers, title=heading(title, rows.note), width=size[0], height=size[1])


def scatter_grid(
    points: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    names: ArrayLike | None = None,
    title: str | None = None,
) -> Chart:
    """Each pair of the first three columns, side by side. The parameters are those of `scatter`."""
    rows = cloud(points, labels, names, 3)
    panels = []
    for x, y in combinations(range(len(rows.titles)), 2):
        position = _canvas(rows, x, y, (_PANEL, _PANEL)).position([rows.titles[x], rows.titles[y]])
        panels.append(rows.layer(x, y, scale=0.45).encode(**position).properties(width=_PANEL, height=_PANEL))
    return alt.hconcat(*panels, title=heading(title, rows.note))


def origin(canvas: Canvas) -> list[alt.Chart]:
    """Faint lines through zero, on each axis that holds it."""
    return [
        alt.Chart(pd.DataFrame({axis: [0]})).mark_rule(color=FAINT, clip=True).encode(**{axis: f"{axis}:Q"})
        for axis, (low, high) in (("x", canvas.x), ("y", canvas.y))
        if low < 0 < high
    ]


def outermost_first(marks: pd.DataFrame) -> pd.DataFrame:
    """The rows far from the middle are the ones that a reader asks about, so they are named first."""
    offsets = (marks[["x", "y"]] - marks[["x", "y"]].mean()).abs()
    distance = (offsets / offsets.mean()).max(axis=1)
    return marks.iloc[np.argsort(-distance.to_numpy(), kind="stable")]


def _canvas(rows: Cloud, x: int, y: int, size: tuple[int, int]) -> Canvas:
    return Canvas(extent(rows.marks[f"c{x}"]), extent(rows.marks[f"c{y}"]), *size)
