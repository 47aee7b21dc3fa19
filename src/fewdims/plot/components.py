"""Charts of a fitted PCA. Those that need no interpretation take a TruncatedSVD too.

Components are numbered from 1, as on the axes. A chart that needs more of them than the model kept gets
them from a second fit to X, and the model is left as it was.
"""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
from numpy.typing import ArrayLike

from fewdims.typing import MatrixLike

from .pictures import images
from .points import scatter, scatter_grid
from .series import bars, lines, spectrum
from .style import Chart
from .vectors import arrows, circle
from .view import Components, View, axis_titles


def scree(model: Components, X: MatrixLike | None = None) -> Chart:
    """A scree plot: each component's explained variance ratio, with the kept ones in colour.

    Parameters
    ----------
    model : fitted PCA
    X : array, frame or sparse matrix, optional
        The rows that it was fitted on, to show components past those that were kept.
    """
    shares = model.explained_variance_ratio_ if X is None else View.of(model, X).shares()
    return spectrum(shares, len(model.components_))


def rank_evidence(model: Components) -> Chart:
    """Why ``n_components="auto"`` or ``"cv"`` chose its number: against the noise, or by held-out error."""
    if (rank := getattr(model, "rank_", None)) is None:
        raise ValueError("Only a fit with n_components='auto' or 'cv' has evidence for its number.")
    if rank.errors is not None:
        errors = pd.Series(rank.errors, name="Cross-validation error").rename_axis("Components")
        return lines(errors, chosen=rank.n_components)
    heights = rank.spectrum[: max(20, 2 * rank.n_components)] / rank.threshold
    curve = pd.Series(heights, pd.RangeIndex(1, len(heights) + 1, name="Component"))
    # Null components would stretch the axis down to rounding error.
    curve = curve[curve > min(1e-3, curve.max() / 2)].rename("Eigenvalue over the noise threshold")
    return lines(curve, levels={"noise": 1.0}, chosen=rank.n_components, log=True)


def scores(
    model: Components,
    X: MatrixLike,
    labels: ArrayLike | None = None,
    *,
    names: ArrayLike | None = None,
    axes: tuple[int, int] = (1, 2),
    ellipses: float | None = None,
) -> Chart:
    """The rows on two components, with each one's explained variance on its axis.

    Parameters
    ----------
    model : fitted PCA or TruncatedSVD
    X : array, frame or sparse matrix
    labels, names, ellipses
        As in `scatter`.
    axes : pair of int
        Which components.
    """
    view, places = View.of(model, X).on_axes(axes)
    return scatter(
        view.points.iloc[:, places],
        view.by_row(labels, "labels"),
        names=view.by_row(names, "names"),
        ellipses=ellipses,
    )


def score_grid(
    model: Components, X: MatrixLike, labels: ArrayLike | None = None, *, names: ArrayLike | None = None
) -> Chart:
    """The rows on each pair of the first three components. The parameters are those of `scores`."""
    view = View.of(model, X).with_axes(3)
    return scatter_grid(view.points, view.by_row(labels, "labels"), names=view.by_row(names, "names"))


def biplot(
    model: Components,
    X: MatrixLike,
    labels: ArrayLike | None = None,
    *,
    names: ArrayLike | None = None,
    axes: tuple[int, int] = (1, 2),
    ellipses: float | None = None,
) -> Chart:
    """The rows as points under the columns' loadings as arrows. The parameters are those of `scores`."""
    view, places = View.of(model, X).on_axes(axes)
    return biplot_of(view, view.by_row(labels, "labels"), view.by_row(names, "names"), places, ellipses)


def biplot_of(
    view: View,
    labels: ArrayLike | None,
    names: ArrayLike | None,
    places: Sequence[int],
    ellipses: float | None,
) -> Chart:
    loadings = view.titled(view.interpretation.loadings).iloc[:, list(places)]
    return arrows(view.points.iloc[:, list(places)], loadings, labels, names=names, ellipses=ellipses)


def correlation_circle(
    model: Components,
    X: MatrixLike,
    supplementary: pd.DataFrame | None = None,
    *,
    axes: tuple[int, int] = (1, 2),
) -> Chart:
    """Each column's correlations with two components, as an arrow in the unit circle.

    ``supplementary`` is a frame of further numeric columns, which took no part in the fit.
    """
    view, places = View.of(model, X).on_axes(axes)
    return circle_of(replace(view, supplementary=supplementary), places)


def circle_of(view: View, places: Sequence[int]) -> Chart:
    found, places = view.interpretation, list(places)
    others = (
        None
        if found.supplementary is None or found.supplementary.empty
        else found.supplementary.iloc[:, places]
    )
    return circle(view.titled(found.correlations).iloc[:, places], others)


def contributions(model: Components, X: MatrixLike, component: int = 1, *, top: int = 20) -> Chart:
    """The ``top`` columns that make up a component, in percent, against an equal share for all."""
    view, places = View.of(model, X).on_axes([component])
    return contributions_of(view, places[0], top)


def contributions_of(view: View, place: int, top: int = 20, width: int = 420) -> Chart:
    percents = view.interpretation.column_contributions.iloc[:, place]
    percents = percents.rename(f"Contribution to {percents.name} (%)")
    return bars(percents, top=top, levels={"equal share": 100 / len(percents)}, width=width)


def component_images(model: Components, shape: tuple[int, ...], count: int = 12) -> Chart:
    """The first ``count`` components as pictures, where each row of the data was an image of this shape."""
    pictures = model.components_[:count].reshape(-1, *shape)
    return images(pictures, axis_titles(model)[:count], signed=True)
