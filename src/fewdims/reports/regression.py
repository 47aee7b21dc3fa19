"""What principal component regression, its classifier, or PLS found."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.cross_decomposition import PCClassifier, PCRegressor, PLSRegression
from fewdims.io import Dataset

from .dataset import (
    by_column,
    by_row,
    column_names,
    column_positions,
    flagged_rows,
    has_few_columns,
    has_telling_names,
    shape_facts,
    what_was_read,
)
from .findings import Figure, Findings, Part, Section, Table
from .per_row import PerRow
from .predictions import (
    Confusion,
    Evaluation,
    accuracy_sentences,
    fit_figure,
    has_classes,
    imputation_sentences,
    prediction_rows,
    root_mean_square,
)
from .words import counted, listed

if TYPE_CHECKING:
    from fewdims.plot.style import Chart

Model: TypeAlias = PCClassifier | PCRegressor | PLSRegression

_MOST_FIT_CHARTS = 6


@dataclass(frozen=True)
class _Quality:
    """How well the model predicts."""

    sentences: list[str]
    brief: list[Part]
    figures: list[Part]
    facts: dict[str, object]
    appendix: list[Table] = field(default_factory=list)


def describe(model: Model, data: Dataset, rows: PerRow, evaluation: Evaluation) -> Findings:
    # The rows with no target get predictions too, but have no place among the errors.
    fitted = rows() if rows.data.n_rows == data.n_rows else prediction_rows(model, data)
    quality = (
        _of_classes(model, evaluation) if has_classes(model) else _of_values(model, data, fitted, evaluation)
    )
    coefficients = _coefficients(model, data, evaluation.targets)
    found: list[Part] = [
        *quality.sentences,
        *_count(model, data),
        *_unusual(data, fitted),
        *imputation_sentences(data),
    ]
    columns = [_weights_figure(model, data, coefficients)]
    facts = shape_facts(data) | {
        "target": data.label_name,
        "n_components": model.n_components_,
        "coef": model.coef_,
        "intercept": model.intercept_,
        "cv_counts": model.cv_counts_,
        "cv_errors": model.cv_errors_,
    }
    if isinstance(model, PLSRegression):
        vip = by_column(data, {"VIP": model.vip_})["VIP"]
        found += _important(vip, data) if has_telling_names(data) else []
        columns.append(_vip_figure(vip, data))
        facts |= {"targets": list(evaluation.targets), "vip": model.vip_}
    found += quality.brief
    appendix = [*quality.appendix, Table("Predictions", rows)]
    (found if has_few_columns(data) else appendix).append(coefficients)
    search: list[Part] = []
    if evaluation.errors is not None:
        search.append(_search_figure(model, evaluation.errors))
        appendix.append(Table("Held-out errors", evaluation.errors.to_frame()))
    return Findings(
        _title(model),
        cautions=evaluation.cautions,
        read=what_was_read(data),
        found=found,
        details=[
            Section("How many components", search),
            Section("The predictions", quality.figures),
            Section("The columns", columns),
        ],
        appendix=appendix,
        accuracy="" if isinstance(model, PLSRegression) else str(model.diagnostics_),
        facts=facts | quality.facts,
    )


def errors_by_count(model: Model) -> pd.Series | None:
    """The errors of cross-validation, if the model has them."""
    if model.cv_counts_ is None:
        return None
    name = "held-out log-loss" if isinstance(model, PCClassifier) else "RMSECV"
    return pd.Series(model.cv_errors_, pd.Index(model.cv_counts_, name="components"), name=name)


def _title(model: Model) -> str:
    if isinstance(model, PLSRegression):
        return "PLS discriminant analysis" if has_classes(model) else "Partial least squares regression"
    return (
        "Classification on principal components" if has_classes(model) else "Principal component regression"
    )


def _count(model: Model, data: Dataset) -> list[str]:
    k, ratio = model.n_components_, model.explained_variance_ratio_.sum()
    columns = "standardised columns" if model.scale else "columns"
    lines = [f"It uses {counted(k, 'component')}, with {ratio:.1%} of the {columns}' variance."]
    if model.n_components == "cv" and model.cv_counts_ is not None and model.cv_errors_ is not None:
        best, most = model.cv_counts_[np.argmin(model.cv_errors_)], model.cv_counts_[-1]
        lines[0] += f" Of the counts up to {most:,}, that " + (
            "has the least held-out error."
            if k == best
            else f"is the fewest within a standard error of the best, {best:,}."
        )
        if k == most < min(data.values.shape[1], data.n_rows // 2):
            lines.append("More may do better still: raise --max-components.")
    return lines


def _unusual(data: Dataset, fitted: pd.DataFrame) -> list[str]:
    if "outlier" not in fitted or not len(places := np.flatnonzero(fitted["outlier"])):
        return []
    return [f"Unlike the rest, by T² or Q: {flagged_rows(places, data)}."]


def _of_values(model: Model, data: Dataset, fitted: pd.DataFrame, evaluation: Evaluation) -> _Quality:
    measured, k = evaluation.targets, model.n_components_
    predicted = fitted.iloc[:, : measured.shape[1]].to_numpy()
    errors = pd.DataFrame(
        {
            "fitted rows": list(map(root_mean_square, (measured.to_numpy() - predicted).T)),
            "held-out rows": np.nan,
            "the mean alone": list(map(root_mean_square, (measured - measured.mean()).to_numpy().T)),
        },
        measured.columns,
    )
    sentences = ["There are too few rows to hold any out for a test."]
    by_count, held_out_rmse = model.cv_target_errors_, None
    if by_count is not None and k <= len(by_count):
        errors["held-out rows"], held_out_rmse = by_count[k - 1], root_mean_square(by_count[k - 1])
        sentences = [
            f"{name} is predicted with a cross-validated error (RMSECV) of {held_out:.4g}, and a Q² of "
            f"{1 - (held_out / spread) ** 2:z.3f}."
            for name, (_, held_out, spread) in errors.iloc[:_MOST_FIT_CHARTS].iterrows()
        ]
        sentences += [evaluation.folds] if evaluation.folds else []
    table = (
        errors.rename_axis(index="target", columns="predicting")
        .stack()
        .dropna()
        .to_frame("root mean square error")
    )
    table["R²"] = 1 - table.iloc[:, 0].div(errors["the mean alone"], level="target") ** 2
    table = table.droplevel("target") if len(errors) == 1 else table
    note = "Expect about the held-out error on new rows."

    facts: dict[str, object] = {
        "rmse": root_mean_square(errors["fitted rows"].to_numpy()),
        "held_out_rmse": held_out_rmse,
    }
    appendix, has_held_out = [], model.cv_predictions_ is not None and not data.is_sample
    if has_held_out:
        predicted = np.asarray(model.cv_predictions_).reshape(predicted.shape)
        appendix.append(
            Table("Held-out predictions", by_row(data, predicted, fitted.columns[: measured.shape[1]]))
        )
        facts["held_out_predictions"] = model.cv_predictions_
    figures: list[Part] = [
        fit_figure(
            f"fit{place + 1}" if place else "fit", measured[name], predicted[:, place], data, has_held_out
        )
        for place, name in enumerate(measured.columns[:_MOST_FIT_CHARTS])
    ]
    return _Quality(sentences, [Table("Errors", table, note, {"R²": "z.3f"})], figures, facts, appendix)


def _of_classes(model: Model, evaluation: Evaluation) -> _Quality:
    confusion, facts = Confusion.of(evaluation.held_out), {"classes": model.classes_}
    sentences = accuracy_sentences(confusion, evaluation)
    if confusion is None:
        return _Quality(sentences, [], [], facts)
    return _Quality(
        sentences, confusion.brief(), confusion.details(), facts | confusion.facts("held_out_accuracy")
    )


def _coefficients(model: Model, data: Dataset, targets: pd.DataFrame) -> Table:
    cells = np.vstack([model.intercept_, np.atleast_2d(model.coef_).T])
    if has_classes(model):
        names = list(map(str, np.asarray(model.classes_)[-cells.shape[1] :]))
        what = "the log-odds of the class" if isinstance(model, PCClassifier) else "the class's indicator"
    elif cells.shape[1] > 1:
        names, what = list(targets), "each target"
    else:
        names, what = ["coefficient"], str(data.label_name)
    frame = pd.DataFrame(cells, pd.Index(["(intercept)", *column_names(data)], name="column"), names)
    if isinstance(model, PLSRegression):
        frame.insert(len(names), "VIP", [np.nan, *model.vip_], allow_duplicates=True)
    return Table("Coefficients", frame, f"What one unit of each column adds to {what}.", "z.5g")


def _search_figure(model: Model, errors: pd.Series) -> Figure:
    note = "Each fold was predicted by components of the other rows alone."
    return Figure(
        "errors", "Held-out error by count", lambda: plot.lines(errors, chosen=model.n_components_), note
    )


def _weights_figure(model: Model, data: Dataset, coefficients: Table) -> Figure:
    slopes = coefficients.frame.iloc[1:, : len(np.atleast_2d(model.coef_))]
    if (positions := column_positions(data)) is not None:
        curves = slopes.set_axis(positions).iloc[:, :10]
        return Figure("weights", "Regression coefficients", lambda: plot.lines(curves, y_title="coefficient"))

    def draw() -> Chart:
        effects = slopes.mul(np.sqrt(model.column_variance_), axis=0)
        sizes = effects.iloc[:, 0]
        if effects.shape[1] > 1:
            sizes = (
                effects.max(axis=1) - effects.min(axis=1) if has_classes(model) else effects.abs().max(axis=1)
            )
        return plot.bars(sizes.rename("Effect of one standard deviation"))

    return Figure("weights", "The columns that count most", draw)


def _important(vip: pd.Series, data: Dataset) -> list[str]:
    """Ordered columns are named as bands, the one with the highest VIP first."""
    above = vip > 1
    bands = np.arange(len(vip)) if column_positions(data) is None else np.cumsum(~above.to_numpy())
    groups = sorted((band for _, band in vip[above].groupby(bands[above])), key=lambda band: -band.max())
    names = [" to ".join(map(str, band.index[[0, -1]].unique())) for band in groups]
    return [f"VIP is above 1 for {counted(int(above.sum()), 'column')}: {listed(names)}."] if names else []


def _vip_figure(vip: pd.Series, data: Dataset) -> Figure:
    def draw() -> Chart:
        if (positions := column_positions(data)) is None:
            return plot.bars(vip, levels={"average": 1})
        return plot.lines(vip.set_axis(positions), levels={"average": 1})

    note = "Columns above 1 count for more than the average in explaining the targets."
    return Figure("vip", "Variable importance in projection (VIP)", draw, note)
