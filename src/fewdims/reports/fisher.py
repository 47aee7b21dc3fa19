"""What a linear discriminant found."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.decomposition import PCA
from fewdims.discriminant_analysis import LinearDiscriminantAnalysis
from fewdims.io import Dataset
from fewdims.matrix import as_matrix
from fewdims.preprocessing.datasets import all_rows, named
from fewdims.preprocessing.observed import observed_moments

from .dataset import (
    by_column,
    has_few_columns,
    has_telling_names,
    labels_of,
    scatter_of,
    shape_facts,
    what_was_read,
)
from .findings import Figure, Findings, Part, Plane, Section, Table
from .per_row import PerRow
from .predictions import Confusion, Evaluation, accuracy_sentences, axis_names, imputation_sentences
from .words import counted, listed

if TYPE_CHECKING:
    from fewdims.plot.style import Chart


def describe(
    model: LinearDiscriminantAnalysis, data: Dataset, rows: PerRow, evaluation: Evaluation
) -> Findings:
    deviations = np.sqrt(observed_moments(as_matrix(all_rows(data, on_host=True))).variance)
    ratios, names = model.explained_variance_ratio_, axis_names(model)
    confusion = Confusion.of(evaluation.held_out)
    axes = pd.DataFrame({"share": ratios, "cumulative": ratios.cumsum()}, pd.Index(names, name="axis"))
    weights = Table(
        "Weights",
        by_column(data, model.scalings_[:, : len(names)] * deviations[:, None], names),
        "Standardised coefficients: what one standard deviation of each column adds to each axis.",
        "z.3f",
        shaded=True,
    )
    found: list[Part] = [
        *accuracy_sentences(confusion, evaluation),
        f"{counted(len(ratios), 'discriminant axis explains', 'discriminant axes explain')} "
        f"{ratios.sum():.1%} of the variance between {len(model.classes_):,} classes.",
        *(_heaviest(weights.frame) if has_telling_names(data) else []),
        *imputation_sentences(data),
        *(confusion.brief() if confusion else []),
        Table("Axes", axes, "Shares of the between-class variance.", ".2%"),
    ]
    appendix = [Table("Predictions", rows)]
    (found if has_few_columns(data) else appendix).append(weights)
    facts = shape_facts(data) | {
        "classes": model.classes_,
        "priors": model.priors_,
        "shrinkage": model.shrinkage_,
        "explained_variance_ratio": ratios,
    }
    return Findings(
        "Linear discriminant analysis",
        cautions=evaluation.cautions,
        read=what_was_read(data),
        found=found,
        details=[
            Section("The rows", [_planes(model, data)]),
            Section("Misclassifications", confusion.details() if confusion else []),
        ],
        appendix=appendix,
        accuracy=_shrinkage(model),
        facts=facts | (confusion.facts("held_out_accuracy") if confusion else {}),
    )


def _heaviest(weights: pd.DataFrame) -> list[str]:
    sizes = weights["LD1"].abs().sort_values(ascending=False)
    heavy = sizes.index[sizes > sizes.max() / 2]
    return [f"LD1, which separates them most, rests mainly on {listed(heavy, 5)}."] if len(heavy) else []


def _planes(model: LinearDiscriminantAnalysis, data: Dataset) -> Figure:
    def draw(plane: Plane) -> Chart:
        from fewdims.plot.view import View, axis_titles

        X = named(data)
        components = PCA(min(2, *data.values.shape), scale=has_telling_names(data)).fit(X)
        theirs = View(components, X).points
        ours = pd.DataFrame(model.transform(X), columns=axis_titles(model, axis_names(model)))
        if plane.axes != (1, 2):
            return scatter_of(ours, data, plane)
        planes = {
            "Discriminant": pd.concat([ours, theirs], axis=1),
            "PCA, scaled" if components.scale else "PCA": theirs,
        }
        return plot.scatter_pair(planes, labels_of(data), names=data.row_names, ellipses=plane.ellipses)

    note = "The discriminant finds what separates the classes. PCA finds what varies most, blind to them."
    if len(model.explained_variance_ratio_) == 1:
        note += " There is only one discriminant axis, so PC1 spreads the rows out."
    return Figure.of_plane("planes", "The discriminant's plane beside PCA's", draw, note)


def _shrinkage(model: LinearDiscriminantAnalysis) -> str:
    if not model.shrinkage_:
        return "Solved directly; the within-class covariance was used as it is."
    why = "since it is singular or rests on few rows" if model.shrinkage in ("adaptive", 0) else "as asked"
    return f"Solved directly; the within-class covariance was shrunk by {model.shrinkage_:.3g}, {why}."
