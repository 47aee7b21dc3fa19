"""What a non-negative factorisation found."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.decomposition import NMF, PCA
from fewdims.io import Dataset

from .dataset import by_column, by_row, picture_shape, rows_figure, shape_facts, what_was_read
from .findings import Figure, Findings, Part, Section, Table
from .words import counted, listed, numbered

if TYPE_CHECKING:
    from fewdims.plot.style import Chart

_MOST_PICTURES = 36
_MOST_COLUMNS = 30
_LEADING_COLUMNS = 5


def part_names(model: NMF) -> list[str]:
    return numbered("Part", model.n_components_)


def describe(model: NMF, data: Dataset, weights: np.ndarray, pca_of: Callable[[int], PCA]) -> Findings:
    """``pca_of`` gives so many principal components of the same rows, to compare images with."""
    names = part_names(model)
    sizes = model.components_.sum(axis=1, dtype=np.float64)
    masses = weights.sum(axis=0, dtype=np.float64) * (sizes / (sizes.max() or 1))
    shares = masses / (masses.sum() or 1)
    profiles = by_column(data, model.components_.T / np.where(sizes > 0, sizes, 1), names)
    return Findings(
        "Non-negative matrix factorisation",
        cautions=_empty_parts(shares),
        read=what_was_read(data),
        found=[_headline(model, profiles, shares, data), _shares_table(profiles, shares, data)],
        details=[
            Section("The parts", _image_figures(model, data, pca_of) or [_profiles_figure(profiles)]),
            Section("The rows", [_rows_figure(weights, sizes, shares, names, data)]),
        ],
        appendix=[
            Table("Parts", lambda: by_column(data, model.components_.T, names)),
            Table("Rows", lambda: by_row(data, weights, names)),
        ],
        accuracy=f"Ran {counted(model.n_iter_, 'iteration')}. Other parts may fit as well as these.",
        facts=shape_facts(data)
        | {
            "n_components": model.n_components_,
            "loss": model.beta_loss,
            "reconstruction_error": model.reconstruction_err_,
            "relative_error": model.relative_error_,
            "shares": shares,
            "n_iter": model.n_iter_,
        },
    )


def _headline(model: NMF, profiles: pd.DataFrame, shares: np.ndarray, data: Dataset) -> str:
    if model.beta_loss == "frobenius":
        error = f"a relative error of {model.relative_error_:.1%}"
    else:
        error = f"a Kullback-Leibler divergence of {model.relative_error_**2 / 2:.4g} for each unit counted"
    headline = (
        f"Reconstructed the data from {counted(model.n_components_, 'non-negative part')}, with {error}."
    )
    if not shares.any():
        return headline
    largest = profiles.columns[shares.argmax()]
    made_of = "" if data.image_shape else f", and is mostly {_leading(profiles[largest])}"
    return f"{headline} The largest, {largest}, supplies {shares.max():.1%} of the total{made_of}."


def _empty_parts(shares: np.ndarray) -> list[str]:
    if not (n_empty := int(np.count_nonzero(shares == 0))):
        return []
    return [f"{counted(n_empty, 'part')} came out empty. Ask for fewer, or lower --alpha."]


def _shares_table(profiles: pd.DataFrame, shares: np.ndarray, data: Dataset) -> Table:
    frame = pd.DataFrame({"share": shares}, pd.Index(profiles.columns, name="part"))
    if not data.image_shape:
        frame["mostly"] = [_leading(profile) for _, profile in profiles.items()]
    whole = "sample" if data.is_sample else "data"
    return Table("Shares", frame, f"How much of the {whole}'s total each part supplies.", {"share": ".1%"})


def _leading(profile: pd.Series) -> str:
    top = profile.nlargest(_LEADING_COLUMNS)
    return listed(top.index[top > top.max() / 4])


def _profiles_figure(profiles: pd.DataFrame) -> Figure:
    note = "Each column's share of each part."
    if len(profiles) > _MOST_COLUMNS:
        note += f" These are the {_MOST_COLUMNS} columns with the largest shares."

    def draw() -> "Chart":
        shown = np.sort(np.argsort(-profiles.to_numpy().max(axis=1), kind="stable")[:_MOST_COLUMNS])
        return plot.heatmap(profiles.iloc[shown, :_MOST_PICTURES])

    return Figure("parts", "What each part is made of", draw, note)


def _image_figures(model: NMF, data: Dataset, pca_of: Callable[[int], PCA]) -> list[Part]:
    """The parts as pictures, and as many principal components, if each row was a picture."""
    if (shape := picture_shape(data)) is None:
        return []
    count = min(model.n_components_, _MOST_PICTURES)

    def parts() -> "Chart":
        return plot.images(
            model.components_[:count].reshape(-1, *shape), part_names(model)[:count], signed=True
        )

    def components() -> "Chart":
        return plot.component_images(pca_of(count), shape, count)

    adding = "Each image is a sum of these, with no weight negative, so they tend to be separate pieces."
    cancelling = (
        "PCA adds and subtracts its patterns, so each covers the whole image and they cancel in places."
    )
    figures: list[Part] = [
        Figure("parts", "The parts as images", parts, adding),
        Figure("pca", "Principal components, for comparison", components, cancelling),
    ]
    return figures if data.values.shape[0] > 1 else figures[:1]


def _rows_figure(
    weights: np.ndarray, sizes: np.ndarray, shares: np.ndarray, names: list[str], data: Dataset
) -> Figure:
    first, second = [*(np.argsort(-shares, kind="stable") + 1).tolist(), 2][:2]
    return rows_figure(
        "rows",
        "The two largest parts",
        lambda: pd.DataFrame(weights * sizes, columns=names),
        data,
        "How much of each row's total they supply.",
        (first, second),
    )
