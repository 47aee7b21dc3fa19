"""Control charts: statistics in the order of their rows, against their limits."""

from collections.abc import Mapping

import altair as alt
import numpy as np
import pandas as pd

from .series import lines
from .style import MOST_MARKS, RED, Chart, heading

_HEIGHT = 190
# The axis is logarithmic, and would waste its height on values near zero.
_DEPTH = 1e-2
_CEILING = 1e300


def control_chart(
    statistics: pd.DataFrame, limits: Mapping[str, float], *, title: str | None = None
) -> Chart:
    """A panel for each statistic, with its limit as a dashed line and the rows past it in red.

    Parameters
    ----------
    statistics : DataFrame
        A column for each statistic. The index, of numbers or dates, is the x axis.
    limits : mapping of column to float
    title : str, optional
    """
    panels: list[alt.LayerChart] = []
    across = "x:T" if isinstance(statistics.index, pd.DatetimeIndex) else "x:Q"
    for name, limit in limits.items():
        typical = statistics[name].median()
        curve = statistics[name].clip(_DEPTH * (typical if 0 < typical < limit else limit), _CEILING)
        alarms = curve[curve > limit]
        shown = alarms.iloc[:: 1 + len(alarms) // MOST_MARKS]
        points = (
            alt.Chart(pd.DataFrame({"x": shown.index, "y": shown.to_numpy(np.float64)}))
            .mark_circle(color=RED, size=30 if len(shown) < 100 else 9, opacity=1, clip=True)
            .encode(x=across, y="y:Q", tooltip=[across, alt.Tooltip("y:Q", format=".4~g")])
        )
        panel = lines(curve, levels={"limit": limit}, log=True)
        panel = panel + points if len(shown) else panel
        assert isinstance(panel, alt.LayerChart)
        assert isinstance(panel.params, list)
        panel.params[0].name = f"zoom{len(panels)}"  # Each panel zooms by itself.
        panels.append(panel.properties(height=_HEIGHT))
    return alt.vconcat(*panels, title=heading(title))
