"""Rows made ready to draw as points: sampled, coloured by label, and named."""

import re
from dataclasses import dataclass

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewdims.base import aligned

from .style import BLUE, FAINT, MOST_MARKS, PALETTE, group_colour, legend_filter, rounded
from .text import shortened, visible

_ALWAYS_DRAWN = 5  # rows of each group, and at each end of each axis
_NO_LABEL, _OTHERS = "(no label)", "(all others)"


@dataclass(frozen=True)
class Cloud:
    """``marks`` has the axes (``c0``, ``c1``, ...), ``name`` and, with labels, ``label`` and ``group``."""

    marks: pd.DataFrame
    titles: list[str]
    colour: alt.Color | alt.ColorValue
    grouped: bool
    named: bool
    note: str

    def on(self, x: int, y: int) -> pd.DataFrame:
        """The marks with two of the axes as ``x`` and ``y``."""
        rest = self.marks.filter(["name", "label", "group"])
        return rest.assign(x=self.marks[f"c{x}"], y=self.marks[f"c{y}"])

    def layer(self, x: int, y: int, *, scale: float = 1.0) -> alt.Chart:
        """The points on two of the axes, with hover and legend filtering. Fewer points are drawn larger."""
        crowd = np.log10(max(len(self.marks), 1))
        size, opacity = np.interp(crowd, (1.5, 3.7), (64, 15)), np.interp(crowd, (1.5, 3.7), (0.9, 0.6))
        hover = [alt.Tooltip("name:N", title="row")] + [alt.Tooltip("label:N")] * ("label" in self.marks)
        hover += [alt.Tooltip(f"{axis}:Q", format=".4~g") for axis in "xy"]
        points = alt.Chart(self.on(x, y)).mark_circle(size=size * scale, opacity=opacity, aria=False)
        points = points.encode(color=self.colour, tooltip=hover)
        if not self.grouped:
            return points
        picked = legend_filter()
        points = points.encode(opacity=alt.when(picked).then(alt.value(opacity)).otherwise(alt.value(0.04)))
        # The panels of a grid share one legend, so only the first declares the filter.
        return points.add_params(picked) if (x, y) == (0, 1) else points


def cloud(
    points: ArrayLike, labels: ArrayLike | None, names: ArrayLike | None, n_axes: int, most: int = MOST_MARKS
) -> Cloud:
    """Prepare the first ``n_axes`` columns of the points. A single column is drawn against the row number."""
    labels, names = aligned(labels, points, "labels"), aligned(names, points, "names")
    frame = pd.DataFrame(points).iloc[:, :n_axes]
    titles = [visible(c) if isinstance(c, str) else f"Axis {i + 1}" for i, c in enumerate(frame.columns)]
    values = frame.to_numpy(dtype=np.float64)
    if len(titles) == 1:
        values, titles = np.column_stack([values, np.arange(1, len(frame) + 1)]), [*titles, "Row"]
    if names is None and not pd.api.types.is_integer_dtype(frame.index):
        names = frame.index
    label = None if labels is None else _one_a_row(labels, len(frame), "labels")
    grouped = label is not None and not _is_measurement(label)
    groups, order = _groups(label) if label is not None and grouped else (np.zeros(len(frame), int), [])
    rows = _sample(values, groups, most)

    marks = pd.DataFrame({f"c{i}": rounded(column) for i, column in enumerate(values[rows].T)})
    shown = rows + 1 if names is None else _one_a_row(names, len(frame), "names").iloc[rows]
    marks["name"] = [shortened(name, 80) for name in shown]
    colour: alt.Color | alt.ColorValue = alt.ColorValue(BLUE)
    if label is not None:
        marks["label"] = np.array(order, dtype=object)[groups[rows]] if grouped else label.to_numpy()[rows]
        marks["group"] = groups[rows]
        colour = _colour(order, None if label.name is None else visible(label.name))
    note = f"Showing {len(rows):,} of {len(frame):,} rows" if len(rows) < len(frame) else ""
    if note:
        note += ": a random sample and the extremes" if len(rows) == most else "; the rest have no values"
    return Cloud(marks, titles, colour, grouped, names is not None, note)


def _one_a_row(values: ArrayLike, n_rows: int, what: str) -> pd.Series:
    series = pd.Series(values, name=getattr(values, "name", None) or None)
    if len(series) != n_rows:
        raise ValueError(f"There are {len(series):,} {what} for {n_rows:,} rows. Give one for each row.")
    return series


def _is_measurement(label: pd.Series) -> bool:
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
    return group_colour(order, colours, title)
