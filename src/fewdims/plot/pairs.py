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
    """Two views of the same rows, side by side with one legend.

    Parameters
    ----------
    views : mapping
        Two titles, each with its points, of shape (n_rows, 2).
    labels : array-like of shape (n_rows,), optional
        Groups, or a measurement, to colour by.
    names : array-like of shape (n_rows,), optional
        Shown on hover and, for up to 120 rows, beside the points.
    ellipses : float, optional
        A level such as 0.95: draw the ellipse that holds so much of each group, if it is normal.

    Returns
    -------
    Chart

    See Also
    --------
    scatter : One set of points.

    Examples
    --------
    >>> import fewdims as fd
    >>> X = fd.read("sample:iris")
    >>> views = {"Raw": fd.PCA(2).fit_transform(X), "Scaled": fd.PCA(2, scale=True).fit_transform(X)}
    >>> chart = fd.plot.scatter_pair(views)
    """
    left, right = (
        scatter(points, labels, names=names, ellipses=ellipses, title=title, size=_PANEL)
        for title, points in views.items()
    )
    assert isinstance(right.params, list)
    # The legend's filter serves both, but each zooms by itself.
    right.params = [parameter for parameter in right.params if parameter.name == "zoom"]
    right.params[0].name = "zoom_right"
    return alt.hconcat(left, right, spacing=30)
