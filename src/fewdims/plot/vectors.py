"""Columns as arrows from the origin: in the circle of correlations, or over the rows in a biplot."""

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .cloud import cloud
from .labels import Canvas, name_layer
from .points import origin, outermost_first
from .style import BLUE, FAINT, INK, MUTED, ORANGE, Chart, heading, zoom
from .text import visible

_WIDTH, _HEIGHT = 720, 500  # wider than tall, as names are
_MOST_ARROWS, _MOST_NAMED_ROWS = 20, 60
_ARROWHEAD = "M0,0L-0.7,2L0.7,2Z"  # its tip is on the point


def circle(
    correlations: pd.DataFrame, supplementary: pd.DataFrame | None = None, *, title: str | None = None
) -> Chart:
    """Columns as arrows in the unit circle. Of more than 20, the longest are drawn.

    Parameters
    ----------
    correlations : DataFrame
        A row for each column of the data; the first two columns are its correlations with the two axes.
    supplementary : DataFrame, optional
        The same for columns that took no part in the fit. They are drawn in another colour.
    title : str, optional
    """
    canvas = _canvas(1.12)
    tips, note = _longest(correlations)
    tips = tips.assign(colour=BLUE)
    if supplementary is not None:
        tips = pd.concat([tips, _longest(supplementary)[0].assign(colour=ORANGE)])
    turn = np.linspace(0, 2 * np.pi, 181)
    rim = alt.Chart(pd.DataFrame({"x": np.cos(turn), "y": np.sin(turn), "turn": turn}).round(4))
    position = canvas.position([visible(name) for name in correlations.columns[:2]])
    layers = [
        rim.mark_line(color=FAINT, strokeWidth=1.5).encode(order="turn:Q", **position).add_params(zoom())
    ]
    layers += [*origin(canvas), *_arrow_layers(tips), name_layer(tips, canvas, INK, len(tips))]
    notes = note, "" if supplementary is None else "Orange columns took no part in the fit"
    return alt.layer(*layers, title=heading(title, *notes), width=_WIDTH, height=_HEIGHT)


def arrows(
    points: ArrayLike,
    loadings: pd.DataFrame,
    labels: ArrayLike | None = None,
    *,
    names: ArrayLike | None = None,
    title: str | None = None,
) -> Chart:
    """A biplot: rows as points, each axis in standard deviations, under the columns as arrows.

    ``loadings`` has a row for each column of the data and a column for each axis. All arrows are stretched
    alike to fill the chart, and both axes have one scale, so their angles are true. The other parameters
    are those of `scatter`.
    """
    frame = pd.DataFrame(points).iloc[:, :2].astype(np.float64)
    frame /= frame.abs().max().replace(0, 1)  # so that no square overflows
    rows = cloud(frame / frame.std().replace(0, 1), labels, names, 2)
    reach = 1.08 * np.abs(rows.marks[["c0", "c1"]].to_numpy()).max(initial=1.0)
    canvas = _canvas(reach)
    tips, note = _longest(loadings)
    tips[["x", "y"]] *= 0.8 * reach / (np.abs(tips[["x", "y"]].to_numpy()).max(initial=0) or 1)
    tips = tips.assign(colour=INK)
    written = tips
    if rows.named and len(rows.marks) <= _MOST_NAMED_ROWS:
        written = pd.concat([tips, outermost_first(rows.on(0, 1))[["x", "y", "name"]].assign(colour=MUTED)])
    text = name_layer(written, canvas, INK, len(tips)).encode(fill=alt.Fill("colour:N", scale=None))
    dots = rows.layer(0, 1, scale=0.8).encode(**canvas.position(rows.titles)).add_params(zoom())
    layers = [*origin(canvas), dots, *_arrow_layers(tips), text]
    return alt.layer(*layers, title=heading(title, rows.note, note), width=_WIDTH, height=_HEIGHT)


def _canvas(reach: float) -> Canvas:
    """One scale on both axes, with the origin in the middle."""
    across = reach * _WIDTH / _HEIGHT
    return Canvas((-across, across), (-reach, reach), _WIDTH, _HEIGHT)


def _longest(vectors: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    if vectors.shape[1] < 2:
        raise ValueError("Arrows need two axes, and these data have only one.")
    x, y = vectors.iloc[:, :2].to_numpy(dtype=np.float64).T
    order = np.argsort(-np.hypot(x, y), kind="stable")[:_MOST_ARROWS]
    tips = pd.DataFrame({"x": x[order], "y": y[order], "name": map(visible, vectors.index[order])}).dropna()
    return tips, f"The {len(tips)} longest of {len(x):,} arrows" if len(x) > _MOST_ARROWS else ""


def _arrow_layers(tips: pd.DataFrame) -> list[alt.Chart]:
    base = alt.Chart(tips.assign(turn=np.degrees(np.arctan2(tips["x"], tips["y"])) % 360))
    base = base.encode(x="x:Q", y="y:Q", tooltip=alt.Tooltip("name:N", title="column"))
    shafts = base.mark_rule(strokeWidth=1.3, clip=True).encode(
        x2=alt.datum(0), y2=alt.datum(0), stroke=alt.Stroke("colour:N", scale=None)
    )
    heads = base.mark_point(shape=_ARROWHEAD, size=90, filled=True, opacity=1, clip=True).encode(
        angle=alt.Angle("turn:Q", scale=None), fill=alt.Fill("colour:N", scale=None)
    )
    return [shafts, heads]
