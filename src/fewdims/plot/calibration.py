"""The chart of a regression's predictions against the measured values."""

import altair as alt
import pandas as pd
from numpy.typing import ArrayLike

from .cloud import cloud
from .labels import Canvas
from .style import EQUAL_SCALES, HEIGHT, MUTED, Chart, extent, heading, zoom


def predicted_against_measured(
    points: pd.DataFrame,
    labels: ArrayLike | None = None,
    *,
    names: ArrayLike | None = None,
    title: str | None = None,
) -> Chart:
    """Predictions against measured values on equal axes, with the 1:1 line.

    Parameters
    ----------
    points : DataFrame
        The measured values and then the predictions. The columns' names title the axes.
    labels : array-like of shape (n_rows,), optional
        Groups to colour by.
    names : array-like of shape (n_rows,), optional
        Shown on hover.
    title : str, optional
        Written above the chart.

    Returns
    -------
    Chart

    See Also
    --------
    fewdims.PLSRegression : Its ``cv_predictions_`` are held-out predictions to draw.

    Examples
    --------
    >>> import pandas as pd
    >>> import fewdims as fd
    >>> points = pd.DataFrame({"Measured": [85, 87, 89], "Predicted": [85.2, 86.9, 88.7]})
    >>> chart = fd.plot.predicted_against_measured(points)
    """
    rows = cloud(points, labels, names, 2)
    span = extent(rows.spread())
    position = Canvas(span, span, HEIGHT, HEIGHT).position(rows.titles)
    diagonal = alt.Chart(pd.DataFrame({"x": span, "y": span})).mark_line(
        color=MUTED, strokeWidth=1, clip=True
    )
    layers = [diagonal.encode(**position), rows.layer(0, 1).encode(**position).add_params(zoom())]
    return alt.layer(
        *layers, title=heading(title, *rows.notes), width=HEIGHT, height=HEIGHT, description=EQUAL_SCALES
    )
