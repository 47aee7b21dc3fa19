"""What a linear discriminant found."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import fewdims as fd
from fewdims import plot
from fewdims.io import Dataset
from fewdims.matrix import as_matrix, moments
from fewdims.plot.view import View, axis_titles
from fewdims.preprocessing.datasets import all_rows, named

from .dataset import by_column, has_few_columns, has_telling_names, labels_of, shape_facts, what_was_read
from .findings import Figure, Findings, Section, Table
from .predictions import Confusion, axis_names
from .words import counted, listed


def describe(model: Any, data: Dataset, rows: Callable[[], pd.DataFrame], cautions: list[str]) -> Findings:
    shares, confusion = model.explained_variance_ratio_, Confusion.held_out(model, data)
    axes = pd.DataFrame(
        {"share": shares, "cumulative": shares.cumsum()}, pd.Index(axis_names(model), name="axis")
    )
    weights = Table(
        "Weights",
        _weights(model, data),
        "What one standard deviation of each column adds to each axis.",
        "z.3f",
        shaded=True,
    )
    brief = has_few_columns(data)
    return Findings(
        "Linear discriminant",
        cautions=cautions,
        read=what_was_read(data),
        found=[
            f"{counted(len(shares), 'axis', 'axes')} {'holds' if len(shares) == 1 else 'hold'} "
            f"{shares.sum():.1%} of the variance between {len(model.classes_):,} classes.",
            *_heaviest(weights.frame) * has_telling_names(data),
            *(confusion.brief() if confusion else ["There are too few rows to hold any out for a test."]),
            Table("Axes", axes, "Shares of the variance between classes.", ".2%"),
            *[weights] * brief,
        ],
        details=[
            Section("The rows", [_planes(model, data)]),
            Section("The mistakes", confusion.details() if confusion else []),
        ],
        appendix=[*[weights] * (not brief), Table("Predictions", rows)],
        accuracy=_shrinkage(model),
        facts=shape_facts(data)
        | {name: getattr(model, f"{name}_") for name in ("classes", "priors", "shrinkage")}
        | {"explained_variance_ratio": shares}
        | (confusion.facts("held_out_accuracy") if confusion else {}),
    )


def _weights(model: Any, data: Dataset) -> pd.DataFrame:
    summary, names = moments(as_matrix(all_rows(data, on_host=True)), full=False), axis_names(model)
    weights = model.scalings_[:, : len(names)] * np.sqrt(summary.squares / (summary.count - 1))[:, None]
    return by_column(data, weights, names)


def _heaviest(weights: pd.DataFrame) -> list[str]:
    sizes = weights["LD1"].abs().sort_values(ascending=False)
    heavy = sizes.index[sizes > sizes.max() / 2]
    return [f"LD1, which parts them most, rests mainly on {listed(heavy, 5)}."] * bool(len(heavy))


def _planes(model: Any, data: Dataset) -> Figure:
    X, labels = named(data), labels_of(data)
    scale = has_telling_names(data)

    def draw() -> Any:
        theirs = View(fd.PCA(min(2, *X.shape), scale=scale).fit(X), X).points
        ours = pd.DataFrame(model.transform(X), columns=axis_titles(model, axis_names(model)))
        planes = {
            "Discriminant": pd.concat([ours, theirs], axis=1),
            "PCA, scaled" if scale else "PCA": theirs,
        }
        return plot.scatter_pair(planes, labels, names=data.row_names)

    note = "The discriminant looks for what parts the classes. PCA looks for what varies most, blind to them."
    if len(model.explained_variance_ratio_) == 1:
        note += " There is only one discriminant axis, so PC1 spreads the rows out."
    return Figure("planes", "The discriminant's plane beside PCA's", draw, note)


def _shrinkage(model: Any) -> str:
    if not model.shrinkage_:
        return "Solved directly; the covariance within classes was used as it is."
    why = "as asked" if model.shrinkage else "since it is singular or rests on few rows"
    return f"Solved directly; the covariance within classes was shrunk by {model.shrinkage_:.3g}, {why}."
