"""Charts of a few numbers: a spectrum, bars, curves and a grid of cells."""

from collections.abc import Mapping

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .style import (
    BLUE,
    FAINT,
    INK,
    MOST_MARKS,
    MUTED,
    PALETTE,
    RED,
    WIDTH,
    Chart,
    filtered_opacity,
    group_colour,
    heading,
    legend_filter,
    name_lookup,
    number,
    text_at,
    tooltip,
    zoom,
)
from .text import visible

_HEIGHT = 300
_MOST_CELLS_A_SIDE = 60


def spectrum(
    shares: ArrayLike,
    kept: int,
    *,
    threshold: float | None = None,
    of: str = "variance",
    title: str | None = None,
) -> Chart:
    """A scree plot: explained variance ratios as bars, with the kept components in colour.

    Parameters
    ----------
    shares : array-like
        Fractions of the whole, from the first component on. A long tail is cut off.
    kept : int
        How many components were kept.
    threshold : float, optional
        The share that noise alone could reach, to draw as a dashed line.
    of : str
        What they are shares of.
    title : str, optional
        Written above the chart.

    Returns
    -------
    Chart

    See Also
    --------
    scree : The same from a fitted model.

    Examples
    --------
    >>> import fewdims as fd
    >>> chart = fd.plot.spectrum([0.7, 0.2, 0.1], kept=2)
    """
    every = np.asarray(shares, dtype=np.float64)
    share = every[: min(max(20, kept + kept // 4 + 1), MOST_MARKS)]
    places = np.arange(1, len(share) + 1)
    frame = pd.DataFrame(
        {"component": places, "share": share, "total": share.cumsum(), "kept": places <= kept}
    )
    ticks = [1, *places[places % _tick_step(len(share)) == 0].tolist()]
    base = alt.Chart(frame).encode(
        x=alt.X("component:O")
        .scale(paddingInner=0)
        .axis(title="Component", labelAngle=0, values=sorted(set(ticks))),
        tooltip=[
            "component:O",
            alt.Tooltip("share:Q", format=".2%", title="explained"),
            alt.Tooltip("total:Q", format=".2%", title="cumulative"),
        ],
    )
    layers = [
        base.mark_bar(width=alt.RelativeBandSize(0.9 if len(share) <= 60 else 1)).encode(
            y=alt.Y("share:Q").axis(title=f"Explained {of}", format="~%", tickCount=5),
            color=alt.when("datum.kept").then(alt.value(BLUE)).otherwise(alt.value(FAINT)),
        ),
    ]
    if len(share) <= 20:
        figures = base.mark_text(dy=-8, fontSize=10, color=MUTED)
        layers.append(figures.encode(y="share:Q", text=alt.Text("share:Q", format=".1%")))
    if threshold is not None:
        layers += _levels({"noise": threshold}, "y")
    note = f"{kept:,} kept (blue), with {every[:kept].sum():.1%} of the {of}"
    return alt.layer(*layers, title=heading(title, note), width=min(WIDTH, 90 * len(share)), height=_HEIGHT)


def bars(
    values: pd.Series,
    *,
    top: int = 20,
    levels: Mapping[str, float] | None = None,
    title: str | None = None,
    width: int = 420,
) -> Chart:
    """The values of greatest size, as named bars.

    Parameters
    ----------
    values : Series
        Its index names the bars, and its name titles the axis.
    top : int, default=20
        The most bars.
    levels : mapping, optional
        Named values to mark with a dashed line.
    title : str, optional
        Written above the chart.
    width : int, default=420
        In pixels.

    Returns
    -------
    Chart

    See Also
    --------
    word_lists : Several such panels.

    Examples
    --------
    >>> import pandas as pd
    >>> import fewdims as fd
    >>> chart = fd.plot.bars(pd.Series({"height": 0.8, "age": -0.3}, name="Loading"))
    """
    numbers = values.to_numpy(dtype=np.float64)
    order = np.argsort(-np.abs(numbers), kind="stable")[:top]
    names = [visible(name) for name in values.index[order]]
    frame = pd.DataFrame({"place": range(len(order)), "name": names, "value": numbers[order]})
    hover = tooltip(("name", "datum.name"), (visible(values.name or "value"), number("value")))
    chart = alt.Chart(frame).mark_bar(height=alt.RelativeBandSize(0.67), cornerRadiusEnd=2, tooltip=hover)
    chart = chart.encode(
        x=alt.X("value:Q").axis(title=visible(values.name or ""), tickCount=6),
        y=alt.Y("place:O", axis=_named_axis(names)),
        color=alt.when("datum.value < 0").then(alt.value(RED)).otherwise(alt.value(BLUE)),
    )
    note = f"The largest {top} of {len(values):,}" if len(values) > top else ""
    layers = [chart, *_levels(levels or {}, "x")]
    return alt.layer(*layers, title=heading(title, note), width=width, height=alt.Step(21))


def lines(
    curves: pd.DataFrame | pd.Series,
    *,
    y_title: str | None = None,
    levels: Mapping[str, float] | None = None,
    chosen: float | None = None,
    log: bool = False,
    title: str | None = None,
) -> Chart:
    """Curves against an index of numbers, dates or text. Long ones keep their extremes.

    Parameters
    ----------
    curves : DataFrame or Series
        A curve for each column. The index's name titles the x axis.
    y_title : str, optional
        By default the name of a lone curve.
    levels : mapping, optional
        Named heights to mark, such as a limit or a baseline.
    chosen : float, optional
        A place on the x axis to mark.
    log : bool
        Whether the y axis is logarithmic. Values that are not positive are then left out.
    title : str, optional
        Written above the chart.

    Returns
    -------
    Chart

    See Also
    --------
    control_chart : A panel for each curve, with its limit.

    Examples
    --------
    >>> import pandas as pd
    >>> import fewdims as fd
    >>> chart = fd.plot.lines(pd.Series([0.9, 0.4, 0.5], [1, 2, 3], name="Error"), chosen=2)
    """
    frame = pd.DataFrame(curves)
    names = [visible(name) for name in frame.columns]
    index, across, x_value = _x_axis(frame.index)
    each = [
        _outline(curve[curve > 0] if log else curve, MOST_MARKS // len(names))
        for _, curve in frame.set_axis(index).items()
    ]
    marks = pd.concat([curve.assign(group=place, label=names[place]) for place, curve in enumerate(each)])
    several, is_short = len(names) > 1, len(frame) <= 60
    heights = alt.Scale(type="log", nice=False, padding=14) if log else alt.Scale(zero=False)
    base = alt.Chart(marks).encode(
        x=across,
        y=alt.Y("y:Q", scale=heights).axis(
            title=visible(y_title or ("" if several else names[0])), tickCount=6
        ),
        color=group_colour(names, PALETTE) if several else alt.value(BLUE),
        opacity=filtered_opacity(1, 0.1) if several else alt.value(1),
    )
    hover = tooltip(
        (visible(frame.index.name or "at"), x_value),
        *([("curve", "datum.label")] if several else []),
        (visible(y_title or ("value" if several else names[0])), number("y")),
    )
    curve = base.mark_line(strokeWidth=2 if len(frame) <= 200 else 1, aria=False).add_params(zoom())
    # A line's own tooltip would give its first point, so long curves have unseen points to hover over.
    dots = base.mark_circle(size=36, tooltip=hover, aria=False)
    dots = dots if is_short else dots.encode(color=alt.value("transparent"))
    layers = [curve.add_params(legend_filter()) if several else curve, dots, *_levels(levels or {}, "y")]
    layers += _levels({} if chosen is None else {"chosen": chosen}, "x", inside=True)
    note = f"The peaks and troughs of {len(frame):,} points" if len(frame) > MOST_MARKS // len(names) else ""
    return alt.layer(*layers, title=heading(title, note), width=WIDTH, height=_HEIGHT)


def heatmap(cells: pd.DataFrame, *, format: str = ".2f", title: str | None = None) -> Chart:
    """A table as coloured cells, up to 60 by 60.

    Parameters
    ----------
    cells : DataFrame
        Its labels name the rows and the columns.
    format : str, default=".2f"
        The d3 format of the values, which wide cells show.
    title : str, optional
        Written above the chart.

    Returns
    -------
    Chart

    See Also
    --------
    bars : One column of values.

    Examples
    --------
    >>> import fewdims as fd
    >>> chart = fd.plot.heatmap(fd.read("sample:iris").corr())
    """
    shown = cells.iloc[:_MOST_CELLS_A_SIDE, :_MOST_CELLS_A_SIDE]
    values = shown.to_numpy(dtype=np.float64)
    row, column = np.indices(values.shape).reshape(2, -1)
    down, across = ([visible(name) for name in axis] for axis in shown.axes)
    marks = pd.DataFrame({"y": row, "x": column, "value": values.ravel()})
    marks = marks.assign(row=np.take(down, row), column=np.take(across, column)).dropna()
    reach = float(np.abs(marks["value"].to_numpy()).max(initial=0)) or 1.0
    signed = bool((marks["value"] < 0).any())
    colours = alt.Scale(
        domain=[-reach, 0, reach][not signed :], range=[RED, "#f7f8fa", BLUE][not signed :], interpolate="lab"
    )
    step = int(np.clip(WIDTH // len(across), 11, 56))
    slant = 0 if 6.5 * max(map(len, across)) < step else -45
    top_axis = _named_axis(across, shown.columns.name)
    top_axis.labelAngle, top_axis.orient = slant, "top"
    base = alt.Chart(marks).encode(
        x=alt.X("x:O", axis=top_axis),
        y=alt.Y("y:O", axis=_named_axis(down, shown.index.name)),
        tooltip=["row:N", "column:N", alt.Tooltip("value:Q", format=format)],
    )
    written = step >= 32  # Cells that show their values need no legend.
    fill = alt.Fill("value:Q", scale=colours, legend=None if written else alt.Legend(title=None))
    layers = [base.mark_rect(stroke="white").encode(fill=fill)]
    if written:
        dark = (
            alt.when(f"abs(datum.value) > {0.65 * reach}").then(alt.value("white")).otherwise(alt.value(INK))
        )
        layers.append(base.mark_text(fontSize=11).encode(text=alt.Text("value:Q", format=format), color=dark))
    note = (
        ""
        if shown.shape == cells.shape
        else "The first {} × {} of {:,} × {:,}".format(*shown.shape, *cells.shape)
    )
    return alt.layer(
        *layers, title=heading(title, note), width=step * len(across), height=alt.Step(min(step, 24))
    )


def _x_axis(index: pd.Index) -> tuple[pd.Index, alt.X, str]:
    """The index as numbers or times, the encoding of those as ``x``, and the expression that words one."""
    title = visible(index.name or "")
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if index.inferred_type in ("datetime64", "datetime", "date"):
        times = pd.DatetimeIndex(index).tz_localize(None)
        pattern = "%Y-%m-%d" if (times.dropna() == times.dropna().normalize()).all() else "%Y-%m-%d %H:%M:%S"
        across = alt.X("x:T").axis(title=title, tickCount=8).scale(nice=False, padding=8)
        return times, across, f"timeFormat(datum.x, '{pattern}')"
    scale = alt.Scale(nice=False, padding=8, zero=False)
    axis = alt.Axis(title=title, tickCount=8, tickMinStep=0 if index.dtype.kind == "f" else 1)
    if pd.api.types.is_numeric_dtype(index):
        return index, alt.X("x:Q", scale=scale, axis=axis), "format(datum.x, '.10~g')"
    names = [visible(name) for name in index]
    axis.values = list(range(0, len(names), 1 + len(names) // 25))
    axis.labelExpr, axis.labelAngle, axis.labelOverlap = name_lookup(names), -45, False
    axis.tickCount = len(names)
    return pd.RangeIndex(len(names)), alt.X("x:Q", scale=scale, axis=axis), text_at(names, "datum.x")


def _tick_step(count: int) -> int:
    return next(step for step in (1, 5, 10, 20, 50, 100, 500) if count <= 25 * step)


def _named_axis(names: list[str], title: object = None) -> alt.Axis:
    """An axis of places 0, 1, ... that shows their names, so that equal names keep places of their own."""
    heading = None if title is None else visible(title)
    return alt.Axis(labelExpr=name_lookup(names), labelColor=INK, title=heading)


def _levels(levels: Mapping[str, float], axis: str, *, inside: bool = False) -> list[alt.Chart]:
    if not levels:
        return []
    base = alt.Chart(
        pd.DataFrame({"level": list(levels.values()), "name": [visible(name) for name in levels]})
    )
    base = base.encode(**{axis: "level:Q"})
    if axis == "y":
        text = base.mark_text(x="width", align="right", dy=-8, color=RED, clip=True)
    else:
        # A chart that zooms clips its marks, so there the name goes inside.
        text = base.mark_text(
            y=0, dy=8 if inside else -8, dx=5 * inside, align="left" if inside else "center", color=RED
        )
    return [base.mark_rule(color=RED, strokeDash=[5, 4], clip=True), text.encode(text="name:N")]


def _outline(curve: pd.Series, most: int) -> pd.DataFrame:
    """At most so many points of a curve: the lowest and highest of each stretch."""
    marks = pd.DataFrame({"x": curve.index, "y": curve.to_numpy(dtype=np.float64)})
    marks = marks[np.isfinite(marks["y"])]
    if len(marks) <= most:
        return marks
    stretches = marks["y"].groupby(np.arange(len(marks)) * (most // 2) // len(marks))
    return marks.loc[np.union1d(stretches.idxmin(), stretches.idxmax())]
