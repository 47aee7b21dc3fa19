"""Rows made ready to draw as points: sampled, coloured by label, and named."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewdims.base import aligned

from . import style
from .ellipses import ellipse_outlines
from .labels import Canvas, name_layer
from .style import BLUE, FAINT, MOST_MARKS, MUTED, PALETTE, SHAPES
from .text import abbreviated, visible

_ALWAYS_DRAWN = 5  # rows of each group, and at each end of each axis
_NO_LABEL, _OTHERS = "(no label)", "(all others)"
_MOST_NAMED = 120
# For so many points: the area of each in pixels, and its opacity.
_CROWDS, _AREAS, _OPACITIES = np.log10([30, 5_000, 100_000]), (70, 16, 2), (0.9, 0.6, 0.5)


@dataclass(frozen=True)
class Cloud:
    """Rows to draw.

    Attributes
    ----------
    marks : DataFrame
        The axes ``c0``, ``c1``...; ``name``; with labels, ``label`` and ``group``; details ``d0``, ``d1``...
    titles : list of str
        Those of the axes.
    groups : list of str
        The entries of the legend. It is empty if there are no labels, or they are a measurement.
    hover : list of (name, expression)
        The tooltip, but for the axes.
    outlines : DataFrame or None
        The confidence ellipses on the first two axes.
    """

    marks: pd.DataFrame
    titles: list[str]
    groups: list[str]
    colour: alt.Color | alt.ColorValue
    hover: list[tuple[str, str]]
    outlines: pd.DataFrame | None
    named: bool
    notes: list[str]

    def on(self, x: int, y: int) -> pd.DataFrame:
        """The marks with two of the axes as ``x`` and ``y``."""
        rest = self.marks.filter(regex="^[^c]")
        return rest.assign(x=self.marks[f"c{x}"], y=self.marks[f"c{y}"])

    def spread(self) -> np.ndarray:
        """Every point that is drawn on the first two axes, with those of the ellipses."""
        points = self.marks[["c0", "c1"]].to_numpy()
        return points if self.outlines is None else np.vstack([points, self.outlines[["x", "y"]]])

    def layer(self, x: int, y: int, *, scale: float = 1.0, data: alt.InlineData | None = None) -> alt.Chart:
        """The points on two of the axes, with hover and legend filtering. Fewer points are drawn larger."""
        crowd = np.log10(max(len(self.marks), 1))
        area, opacity = (float(np.interp(crowd, _CROWDS, values)) for values in (_AREAS, _OPACITIES))
        place = [(self.titles[x], style.number("x")), (self.titles[y], style.number("y"))]
        points = alt.Chart(self.on(x, y) if data is None else data).mark_point(
            filled=True,
            size=area * scale,
            opacity=opacity,
            aria=False,
            tooltip=style.tooltip(*self.hover, *place),
        )
        points = points.encode(color=self.colour)
        if not self.groups:
            return points
        shapes = alt.Scale(domain=list(range(len(self.groups))), range=SHAPES)
        shape = alt.Shape("group:N", scale=shapes, legend=self.colour["legend"])
        points = points.encode(shape=shape, opacity=style.filtered_opacity(opacity))
        # The panels of a grid share one legend, so only the first declares the filter.
        return points.add_params(style.legend_filter()) if (x, y) == (0, 1) else points

    def annotations(self, canvas: Canvas, tips: pd.DataFrame | None = None) -> list[alt.Chart]:
        """Any ellipses, the names of any arrows' ``tips``, and the names of a few rows."""
        layers, written = [], [] if tips is None else [tips]
        if self.outlines is not None:
            # As a stroke, the colour stays out of the points' legend.
            stroke = alt.Stroke("group:N", scale=self.colour["scale"], legend=None) if self.groups else None
            outlines = alt.Chart(self.outlines).mark_line(strokeWidth=1.3, clip=True, color=BLUE)
            outlines = outlines.encode(x="x:Q", y="y:Q", order="order:Q")
            layers.append(outlines if stroke is None else outlines.encode(stroke=stroke))
        if self.named and len(self.marks) <= (_MOST_NAMED if tips is None else _MOST_NAMED // 2):
            marks = _outermost_first(self.on(0, 1)).filter(["x", "y", "name", "group"])
            written.append(marks.assign(colour=MUTED))
        if written:
            layers.append(name_layer(pd.concat(written), canvas, 0 if tips is None else len(tips)))
        if self.groups:
            return [layer.encode(opacity=style.filtered_opacity(1)) for layer in layers]
        return layers


def cloud(
    points: ArrayLike,
    labels: ArrayLike | None,
    names: ArrayLike | None,
    n_axes: int,
    *,
    most: int = MOST_MARKS,
    ellipses: float | None = None,
    details: pd.DataFrame | None = None,
) -> Cloud:
    """Prepare the first ``n_axes`` columns of the points. A single column is drawn against the row number."""
    labels, names = aligned(labels, points, "labels"), aligned(names, points, "names")
    frame = titled(points).iloc[:, :n_axes]
    titles, values = [visible(column) for column in frame.columns], frame.to_numpy(dtype=np.float64)
    if len(titles) == 1:
        values, titles = np.column_stack([values, np.arange(1, len(frame) + 1)]), [*titles, "Row"]
    if names is None and not pd.api.types.is_integer_dtype(frame.index):
        names = frame.index
    label = None if labels is None else one_a_row(labels, len(frame), "labels")
    grouped = label is not None and not is_measurement(label)
    groups, order = _groups(label) if label is not None and grouped else (np.zeros(len(frame), int), [])
    rows = _sample(values, groups, most)

    marks = pd.DataFrame({f"c{i}": style.rounded(column) for i, column in enumerate(values[rows].T)})
    shown = rows + 1 if names is None else one_a_row(names, len(frame), "names").iloc[rows]
    marks["name"] = abbreviated(shown, 80)
    hover = [("row", "datum.name")]
    colour: alt.Color | alt.ColorValue = alt.ColorValue(BLUE)
    if label is not None:
        marks["label"] = np.array(order, dtype=object)[groups[rows]] if grouped else label.to_numpy()[rows]
        marks["group"] = groups[rows]
        title = None if label.name is None else visible(label.name)
        colour = _colour(order, title)
        value = style.text_at(order, "datum.group") if grouped else style.number("label")
        hover.append((title or "label", value))
    for at, (name, column) in enumerate(() if details is None else details.items()):
        marks[f"d{at}"] = one_a_row(column, len(frame), "details").to_numpy(np.float64)[rows]
        hover.append((visible(name), style.number(f"d{at}")))

    notes, outlines = [], None
    if len(rows) < len(frame):
        which = ": a random sample and the extremes" if len(rows) == most else "; the rest have no values"
        notes.append(f"Showing {len(rows):,} of {len(frame):,} rows{which}")
    if ellipses is not None:
        outlines = ellipse_outlines(values[:, :2], groups, ellipses)
        notes.append(f"An ellipse holds {100 * ellipses:g}% of a normal distribution fitted to its group")
    return Cloud(marks, titles, order, colour, hover, outlines, names is not None, notes)


def titled(points: ArrayLike) -> pd.DataFrame:
    """The points as a frame whose columns are the titles of their axes."""
    frame = pd.DataFrame(points)
    titles = [name if isinstance(name, str) else f"Axis {at + 1}" for at, name in enumerate(frame.columns)]
    return frame.set_axis(titles, axis=1)


def on_axes(points: ArrayLike, axes: Sequence[int]) -> pd.DataFrame:
    """The columns with these numbers, from 1. The first two stand for a lone column too."""
    frame = titled(points)
    if tuple(axes) == (1, 2):
        return frame.iloc[:, :2]
    if len(axes) != 2 or min(axes) < 1 or max(axes) > frame.shape[1]:
        raise ValueError(
            f"Give two axes from 1 to {frame.shape[1]}, the number that were kept; got {tuple(axes)}."
        )
    return frame.iloc[:, [axis - 1 for axis in axes]]


def _outermost_first(marks: pd.DataFrame) -> pd.DataFrame:
    """The rows far from the middle are the ones that a reader asks about, so they are named first."""
    offsets = (marks[["x", "y"]] - marks[["x", "y"]].mean()).abs()
    distance = (offsets / offsets.mean()).max(axis=1)
    return marks.iloc[np.argsort(-distance.to_numpy(), kind="stable")]


def one_a_row(values: ArrayLike, n_rows: int, what: str) -> pd.Series:
    series = pd.Series(values, name=getattr(values, "name", None) or None)
    if len(series) != n_rows:
        raise ValueError(f"There are {len(series):,} {what} for {n_rows:,} rows. Give one for each row.")
    return series


def is_measurement(label: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(label) and label.nunique() > len(PALETTE)


def _groups(label: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's place in the legend, and the legend. Labels too rare for a colour share the last place."""
    label = label.astype(object).mask(label.astype(object) == "")
    common = label.value_counts().index[: len(PALETTE)]
    own = sorted(common, key=_natural_order)
    places = pd.Index(own, dtype=object).get_indexer(label)
    order = [visible(f"{value:.12g}" if isinstance(value, float) else value) for value in own]
    if np.any(places < 0):
        order.append(_NO_LABEL if label[places < 0].isna().all() else _OTHERS)
    return np.where(places < 0, len(own), places), order


def _natural_order(value: object) -> tuple[float, str]:
    """Numbers by size, even when they are typed as text, and then words, with s2 before s10."""
    number = pd.to_numeric(str(value), errors="coerce")
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(value).casefold())
    return np.inf if np.isnan(number) else number, padded


def _sample(values: np.ndarray, groups: np.ndarray, most: int) -> np.ndarray:
    """Rows in random order, so that no group is painted over another. Outliers and small groups stay in."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(values).all(axis=1)))
    if len(rows) <= most:
        return rows
    late = pd.Series(rows).groupby(groups[rows]).cumcount().to_numpy() >= _ALWAYS_DRAWN
    ranked = np.argpartition(values[rows], (_ALWAYS_DRAWN, -_ALWAYS_DRAWN), axis=0)
    late[ranked[:_ALWAYS_DRAWN]] = late[ranked[-_ALWAYS_DRAWN:]] = False
    return rows[np.argsort(late, kind="stable")[:most]][::-1]


def _colour(order: list[str], title: str | None) -> alt.Color:
    if not order:
        return alt.Color("label:Q").scale(scheme="viridis").legend(title=title)
    colours = [FAINT if name in (_NO_LABEL, _OTHERS) else PALETTE[i] for i, name in enumerate(order)]
    return style.group_colour(order, colours, title)
