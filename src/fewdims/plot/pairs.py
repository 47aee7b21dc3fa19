"""Two views of the same rows, side by side."""

from collections.abc import Mapping

import altair as alt
from numpy.typing import ArrayLike

from .points import scatter
from .style import Chart

_PANEL = (330, 330)


def scatter_pair(
    views: Mapping[str, ArrayLike],
    labels: ArrayLike | None = None,
    *,
    names: ArrayLike | None = None,
    ellipses: float | None = None,
) -> Chart:
    """Two titled sets of points, with one legend. The other parameters are those of `scatter`."""
    left, right = (
        scatter(points, labels, names=names, ellipses=ellipses, title=title, size=_PANEL)
        for title, points in views.items()
    )
    assert isinstance(right.params, list)
    # The legend's filter serves both, but each zooms by itself.
    right.params = [parameter for parameter in right.params if parameter.name == "zoom"]
    right.params[0].name = "zoom_right"
    return alt.hconcat(left, right, spacing=30)
