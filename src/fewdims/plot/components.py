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
    model : PCA or TruncatedSVD
        A fitted model.
    X : array, frame or sparse matrix of shape (n_rows, n_features), optional
        The rows that it was fitted on, to show components past those that were kept.

    Returns
    -------
    Chart

    See Also
    --------
    spectrum : The same from plain numbers.

    References
    ----------
    Cattell (1966). The scree test for the number of factors. Multivariate Behavioral Research 1(2).

    Examples
    --------
    >>> import fewdims as fd
    >>> X = fd.read("sample:wine")
    >>> chart = fd.plot.scree(fd.PCA(2, scale=True).fit(X), X)
    """
    shares = model.explained_variance_ratio_ if X is None else View.of(model, X).shares()
    return spectrum(shares, len(model.components_))


def rank_evidence(model: Components) -> Chart:
    """Why ``n_components="auto"`` or ``"cv"`` chose its number: against the noise, or by held-out error.

    Parameters
    ----------
    model : PCA
        A fitted model.

    Returns
    -------
    Chart

    See Also
    --------
    scree : The explained variance of each component.

    Examples
    --------
    >>> import fewdims as fd
    >>> X = fd.read("sample:wine")
    >>> chart = fd.plot.rank_evidence(fd.PCA("auto", scale=True).fit(X))
    """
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
    model : PCA or TruncatedSVD
        A fitted model.
    X : array, frame or sparse matrix of shape (n_rows, n_features)
    labels : array-like of shape (n_rows,), optional
        Groups, or a measurement, to colour by.
    names : array-like of shape (n_rows,), optional
        Shown on hover and, for up to 120 rows, beside the points.
    axes : pair of int, default=(1, 2)
        Which components, from 1.
    ellipses : float, optional
        A level such as 0.95: draw the ellipse that holds so much of each group, if it is normal.

    Returns
    -------
    Chart

    See Also
    --------
    scatter : The same for any points.
    biplot : With the loadings too.

    Examples
    --------
    >>> import fewdims as fd
    >>> X = fd.read("sample:wine")
    >>> chart = fd.plot.scores(fd.PCA(2, scale=True).fit(X), X)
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
    """The rows on each pair of the first three components.

    Parameters
    ----------
    model : PCA or TruncatedSVD
        A fitted model.
    X : array, frame or sparse matrix of shape (n_rows, n_features)
    labels : array-like of shape (n_rows,), optional
        Groups, or a measurement, to colour by.
    names : array-like of shape (n_rows,), optional
        Shown on hover.

    Returns
    -------
    Chart

    See Also
    --------
    scores : One pair of components.

    Examples
    --------
    >>> import fewdims as fd
    >>> X = fd.read("sample:wine")
    >>> chart = fd.plot.score_grid(fd.PCA(3, scale=True).fit(X), X)
    """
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
    """A biplot: the rows as points, under the columns' loadings as arrows.

    Scores are in standard deviations. Both axes have one scale, so angles are true.

    Parameters
    ----------
    model : PCA
        A fitted model.
    X : array, frame or sparse matrix of shape (n_rows, n_features)
    labels : array-like of shape (n_rows,), optional
        Groups, or a measurement, to colour by.
    names : array-like of shape (n_rows,), optional
        Shown on hover and, for up to 120 rows, beside the points.
    axes : pair of int, default=(1, 2)
        Which components, from 1.
    ellipses : float, optional
        A level such as 0.95: draw the ellipse that holds so much of each group, if it is normal.

    Returns
    -------
    Chart

    See Also
    --------
    arrows : The same from frames.

    References
    ----------
    Gabriel (1971). The biplot graphic display of matrices with application to principal component analysis.
    Biometrika 58(3).

    Examples
    --------
    >>> import fewdims as fd
    >>> X = fd.read("sample:wine")
    >>> chart = fd.plot.biplot(fd.PCA(2, scale=True).fit(X), X)
    """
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

    Parameters
    ----------
    model : PCA
        A fitted model.
    X : array, frame or sparse matrix of shape (n_rows, n_features)
    supplementary : DataFrame, optional
        Further numeric columns, which took no part in the fit.
    axes : pair of int, default=(1, 2)
        Which components, from 1.

    Returns
    -------
    Chart

    See Also
    --------
    circle : The same from a frame of correlations.

    Examples
    --------
    >>> import fewdims as fd
    >>> X = fd.read("sample:wine")
    >>> chart = fd.plot.correlation_circle(fd.PCA(2, scale=True).fit(X), X)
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
    """The columns that make up a component, in percent, against an equal share for all.

    Parameters
    ----------
    model : PCA
        A fitted model.
    X : array, frame or sparse matrix of shape (n_rows, n_features)
    component : int, default=1
        Which component, from 1.
    top : int, default=20
        The most columns to show.

    Returns
    -------
    Chart

    See Also
    --------
    fewdims.PCA.interpret : The contributions as a table.

    Examples
    --------
    >>> import fewdims as fd
    >>> X = fd.read("sample:wine")
    >>> chart = fd.plot.contributions(fd.PCA(2, scale=True).fit(X), X)
    """
    view, places = View.of(model, X).on_axes([component])
    return contributions_of(view, places[0], top)


def contributions_of(view: View, place: int, top: int = 20, width: int = 420) -> Chart:
    percents = view.interpretation.column_contributions.iloc[:, place]
    percents = percents.rename(f"Contribution to {percents.name} (%)")
    return bars(percents, top=top, levels={"equal share": 100 / len(percents)}, width=width)


def component_images(model: Components, shape: tuple[int, ...], count: int = 12) -> Chart:
    """The first components as pictures, where each row of the data was an image.

    Parameters
    ----------
    model : PCA or TruncatedSVD
        A fitted model.
    shape : tuple of int
        That of one image: (height, width) or (height, width, 3).
    count : int, default=12
        The most components to show.

    Returns
    -------
    Chart

    See Also
    --------
    images : A gallery of any pictures.

    Examples
    --------
    >>> import fewdims as fd
    >>> pca = fd.PCA(4).fit(fd.read("sample:digits"))
    >>> chart = fd.plot.component_images(pca, (8, 8))
    """
    pictures = model.components_[:count].reshape(-1, *shape)
    return images(pictures, axis_titles(model)[:count], signed=True)
