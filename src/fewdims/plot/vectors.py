"""Columns as arrows from the origin: in the circle of correlations, or over the rows in a biplot."""

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .cloud import cloud
from .labels import Canvas, name_layer
from .points import origin
from .style import BLUE, EQUAL_SCALES, FAINT, INK, ORANGE, Chart, heading, number, tooltip, zoom
from .text import visible

_WIDTH, _HEIGHT = 680, 500  # wider than tall, as names are
_FEW_ARROWS, _MOST_ARROWS = 12, 20
# A summary names up to this many columns at each end of each axis, so those are always drawn and named.
_AT_EACH_END = 5
_ARROWHEAD = "M0,0L-0.7,2L0.7,2Z"  # its tip is on the point


def circle(
    correlations: pd.DataFrame, supplementary: pd.DataFrame | None = None, *, title: str | None = None
) -> Chart:
    """Columns as arrows in the unit circle. Of many, the 20 longest are drawn, and any that lead an axis.

    Parameters
    ----------
    correlations : DataFrame
        A row for each column of the data; the first two columns are its correlations with the two axes.
    supplementary : DataFrame, optional
        The same for columns that took no part in the fit. They are drawn in another colour.
    title : str, optional
        Written above the chart.

    Returns
    -------
    Chart

    See Also
    --------
    correlation_circle : The same from a fitted PCA.

    Examples
    --------
    >>> import pandas as pd
    >>> import fewdims as fd
    >>> loadings = pd.DataFrame({"PC1": [0.9, 0.2], "PC2": [-0.1, 0.8]}, ["height", "age"])
    >>> chart = fd.plot.circle(loadings)
    """
    canvas = _canvas(1.12)
    tips, note = _longest(correlations)
    tips = tips.assign(colour=BLUE)
    if supplementary is not None:
        tips = pd.concat([tips, _longest(supplementary)[0].assign(colour=ORANGE)])
    turn = np.linspace(0, 2 * np.pi, 181)
    rim = alt.Chart(pd.DataFrame({"x": np.cos(turn), "y": np.sin(turn), "turn": turn}).round(4))
    titles = [visible(name) for name in correlations.columns[:2]]
    position = canvas.position(titles)
    layers = [
        rim.mark_line(color=FAINT, strokeWidth=1.5).encode(order="turn:Q", **position).add_params(zoom())
    ]
    layers += [
        *origin(canvas),
        *_arrow_layers(tips, titles),
        name_layer(tips.assign(colour=INK), canvas, len(tips)),
    ]
    notes = note, "" if supplementary is None else "Orange columns took no part in the fit"
    return alt.layer(
        *layers, title=heading(title, *notes), width=_WIDTH, height=_HEIGHT, description=EQUAL_SCALES
    )


def arrows(
    points: ArrayLike,
    loadings: pd.DataFrame,
    labels: ArrayLike | None = None,
    *,
    names: ArrayLike | None = None,
    ellipses: float | None = None,
    title: str | None = None,
) -> Chart:
    """A biplot: rows as points, each axis in standard deviations, under the columns as arrows.

    All arrows are stretched alike to fill the chart, and both axes have one scale, so their angles are true.

    Parameters
    ----------
    points : array or DataFrame of shape (n_rows, 2 or more)
        A frame's column names title the axes.
    loadings : DataFrame
        A row for each column of the data, and a column for each axis.
    labels : array-like of shape (n_rows,), optional
        Groups, or a measurement, to colour by.
    names : array-like of shape (n_rows,), optional
        Shown on hover and, for up to 120 rows, beside the points.
    ellipses : float, optional
        A level such as 0.95: draw the ellipse that holds so much of each group, if it is normal.
    title : str, optional
        Written above the chart.

    Returns
    -------
    Chart

    See Also
    --------
    biplot : The same from a fitted PCA.

    Examples
    --------
    >>> import pandas as pd
    >>> import fewdims as fd
    >>> loadings = pd.DataFrame({"PC1": [0.9, 0.2], "PC2": [-0.1, 0.8]}, ["height", "age"])
    >>> chart = fd.plot.arrows([[0, 1], [2, 0], [-2, -1]], loadings)
    """
    frame = pd.DataFrame(points).iloc[:, :2].astype(np.float64)
    frame /= frame.abs().max().replace(0, 1)  # so that no square overflows
    rows = cloud(frame / frame.std().replace(0, 1), labels, names, 2, ellipses=ellipses)
    reach = 1.08 * np.abs(rows.spread()).max(initial=1.0)
    canvas = _canvas(reach)
    tips, note = _longest(loadings)
    tips[["x", "y"]] *= 0.8 * reach / (np.abs(tips[["x", "y"]].to_numpy()).max(initial=0) or 1)
    tips = tips.assign(colour=INK)
    dots = rows.layer(0, 1, scale=0.8).encode(**canvas.position(rows.titles)).add_params(zoom())
    loading_titles = [f"loading on {title}" for title in rows.titles]
    layers = [*origin(canvas), dots, *_arrow_layers(tips, loading_titles), *rows.annotations(canvas, tips)]
    return alt.layer(
        *layers,
        title=heading(title, *rows.notes, note),
        width=_WIDTH,
        height=_HEIGHT,
        description=EQUAL_SCALES,
    )


def _canvas(reach: float) -> Canvas:
    """One scale on both axes, with the origin in the middle."""
    across = reach * _WIDTH / _HEIGHT
    return Canvas((-across, across), (-reach, reach), _WIDTH, _HEIGHT)


def _longest(vectors: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    if vectors.shape[1] < 2:
        raise ValueError("Arrows need two axes, and these data have only one.")
    x, y = vectors.iloc[:, :2].to_numpy(dtype=np.float64).T
    longest = np.argsort(-np.hypot(x, y), kind="stable")
    always = np.full(len(x), len(x) <= _FEW_ARROWS)
    for along in x, -x, y, -y:
        leaders = np.argsort(-along, kind="stable")[:_AT_EACH_END]
        always[leaders[along[leaders] >= np.abs(np.nan_to_num(along)).max() / 2]] = True
    tips = pd.DataFrame({"x": x, "y": y, "first": x, "second": y, "name": map(visible, vectors.index)})
    drawn = always | np.isin(np.arange(len(x)), longest[:_MOST_ARROWS])
    tips = tips.assign(always=always).iloc[longest[drawn[longest]]].dropna()
    tips = tips.sort_values("always", ascending=False, kind="stable")
    note = f"{len(tips)} of {len(x):,} arrows: the longest, and those that lead an axis"
    return tips, "" if drawn.all() else note


def _arrow_layers(tips: pd.DataFrame, titles: list[str]) -> list[alt.Chart]:
    """``first`` and ``second`` are the values of ``x`` and ``y`` before any stretching."""
    base = alt.Chart(tips.assign(turn=np.degrees(np.arctan2(tips["x"], tips["y"])) % 360))
    base = base.encode(x="x:Q", y="y:Q")
    hover = tooltip(("column", "datum.name"), (titles[0], number("first")), (titles[1], number("second")))
    shafts = base.mark_rule(strokeWidth=1.3, clip=True, tooltip=hover).encode(
        x2=alt.datum(0), y2=alt.datum(0), stroke=alt.Stroke("colour:N", scale=None)
    )
    heads = base.mark_point(
        shape=_ARROWHEAD, size=90, filled=True, opacity=1, clip=True, tooltip=hover
    ).encode(angle=alt.Angle("turn:Q", scale=None), fill=alt.Fill("colour:N", scale=None))
    return [shafts, heads]
