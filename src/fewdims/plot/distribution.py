"""The distribution of one score."""

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .cloud import cloud
from .style import WIDTH, Chart, filtered_opacity, heading, legend_filter

_HEIGHT, _MAX_BINS = 300, 40


def histogram(values: pd.Series, labels: ArrayLike | None = None, *, title: str | None = None) -> Chart:
    """Draw rows on a single axis, as a histogram. More than 5,000 are sampled, and the chart says so.

    Parameters
    ----------
    values : Series
        Its name titles the axis.
    labels : array-like of shape (n_rows,), optional
        Groups to stack the bars by.
    title : str, optional
        Written above the chart.

    Returns
    -------
    Chart

    See Also
    --------
    scatter : Rows on two axes.

    Examples
    --------
    >>> import pandas as pd
    >>> import fewdims as fd
    >>> chart = fd.plot.histogram(pd.Series([0.1, 0.3, 1.8], name="Score"), ["a", "a", "b"])
    """
    rows = cloud(values.to_frame(), labels, None, 1)
    n_bins = int(np.clip(2 * np.sqrt(len(rows.marks)), 5, _MAX_BINS))
    chart = alt.Chart(rows.marks.filter(["c0", "label", "group"])).mark_bar()
    chart = chart.encode(
        x=alt.X("c0:Q").bin(maxbins=n_bins).axis(title=rows.titles[0]),
        y=alt.Y("count()").axis(title="Rows", tickMinStep=1, tickCount=6),
        tooltip=[alt.Tooltip("count()", title="rows")],
    )
    if labels is None:
        chart = chart.encode(color=rows.colour)
    elif rows.groups:
        chart = chart.encode(color=rows.colour, opacity=filtered_opacity(1, 0.1)).add_params(legend_filter())
    return alt.layer(chart, title=heading(title, *rows.notes), width=WIDTH, height=_HEIGHT)
