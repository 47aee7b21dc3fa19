"""Control charts: statistics in the order of their rows, against their limits."""

import warnings
from collections.abc import Mapping

import altair as alt
import pandas as pd

from .series import lines
from .style import MOST_MARKS, RED, Chart, heading

_HEIGHT = 190
# The axis is logarithmic, and would waste its height on values near zero.
_DEPTH = 1e-2
_CEILING = 1e300
# A limit this far above every row would flatten the trace, so it is stated and not drawn.
_FAR_ABOVE = 30


def control_chart(
    statistics: pd.DataFrame, limits: Mapping[str, float], *, title: str | None = None
) -> Chart:
    """A panel for each statistic, with its limit as a dashed line and the rows past it in red.

    The panels zoom together.

    Parameters
    ----------
    statistics : DataFrame
        A column for each statistic. The index, of numbers or dates, is the x axis.
    limits : mapping of column to float
        The control limit of each statistic. One 30 times above every row is stated, and not drawn.
    title : str, optional
        Written above the chart.

    Returns
    -------
    Chart

    See Also
    --------
    fewdims.AnomalyDetector : It gives SPE and Hotelling's T², with their limits.

    Examples
    --------
    >>> import pandas as pd
    >>> import fewdims as fd
    >>> chart = fd.plot.control_chart(pd.DataFrame({"SPE": [0.4, 0.7, 2.5]}), {"SPE": 1.0})
    """
    panels, notes = [], []
    across = "x:T" if isinstance(statistics.index, pd.DatetimeIndex) else "x:Q"
    for name, limit in limits.items():
        typical = statistics[name].median()
        curve = statistics[name].clip(_DEPTH * (typical if 0 < typical < limit else limit), _CEILING)
        is_far = limit > _FAR_ABOVE * curve.max()
        if is_far:
            notes.append(f"The limit of {name}, {limit:.4g}, lies far above every row")
        panel = lines(curve, levels={} if is_far else {"limit": limit}, log=True)
        alarms = curve[curve > limit]
        shown = alarms.iloc[:: 1 + len(alarms) // MOST_MARKS]
        times = shown.index.tz_localize(None) if across == "x:T" else shown.index
        points = alt.Chart(pd.DataFrame({"x": times, "y": shown.to_numpy(float)})).mark_circle(
            color=RED, size=30 if len(shown) < 100 else 9, opacity=1, clip=True
        )
        panel = panel + points.encode(x=across, y="y:Q") if len(shown) else panel
        assert isinstance(panel, alt.LayerChart)
        assert isinstance(panel.params, list)
        panel.params[0].select["encodings"] = ["x"]
        panels.append(panel.properties(height=_HEIGHT))
    with warnings.catch_warnings():
        # Altair merges the panels' equal zooms into one, as is meant here.
        warnings.filterwarnings("ignore", "Automatically deduplicated")
        return alt.vconcat(*panels, title=heading(title, *notes)).resolve_scale(x="shared")
