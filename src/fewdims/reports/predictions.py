"""What the reports of predictors share: a table for each row, and how far it agrees with the truth."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.io import Dataset
from fewdims.persistence.pipeline import estimator_name
from fewdims.preprocessing.datasets import is_complete, is_unlabelled, named
from fewdims.typing import FloatArray

from .dataset import among_shown, by_row, flagged_rows, shape_facts, what_was_read
from .findings import Figure, Findings, Part, Section, Table
from .words import counted, numbered

if TYPE_CHECKING:
    from fewdims import LinearDiscriminantAnalysis, PCClassifier, PCRegressor, PLSRegression
    from fewdims.model_selection.validation import HeldOut

Predictor: TypeAlias = "LinearDiscriminantAnalysis | PCClassifier | PCRegressor | PLSRegression"

_MOST_CLASSES_IN_BRIEF = 12


@dataclass(frozen=True)
class Evaluation:
    """What a command found out about its predictor, beside fitting it."""

    targets: pd.DataFrame  # of the used rows at hand
    cautions: list[str] = field(default_factory=list)
    folds: str = ""  # a sentence on the rows that shared a fold
    held_out: HeldOut | None = None  # for classes
    errors: pd.Series | None = None  # of cross-validation, by count of components


def has_classes(model: Predictor) -> bool:
    return getattr(model, "classes_", None) is not None


def prediction_rows(model: Predictor, data: Dataset) -> pd.DataFrame:
    """The predicted values or class, with whichever the model has of probabilities, scores, T² and Q."""
    X = named(data, like=model)
    predicted = pd.DataFrame(model.predict(X))
    parts = [predicted.set_axis(_predicted_names(model, predicted.shape[1]), axis=1)]
    if hasattr(model, "predict_proba"):
        names = [f"p({name})" for name in np.asarray(model.classes_)]
        parts.append(pd.DataFrame(model.predict_proba(X), columns=names))
    if hasattr(model, "scalings_"):
        parts.append(pd.DataFrame(model.transform(X), columns=axis_names(model)))
    if getattr(model, "q_limit_", None) is not None:
        q, t2 = model.statistics(X)
        parts.append(pd.DataFrame({"t2": t2, "q": q, "outlier": model.is_outlier(X).astype(int)}))
    return by_row(data, pd.concat(parts, axis=1))


def _predicted_names(model: Predictor, count: int) -> list[str]:
    if count > 1 and (targets := getattr(model, "target_names_", None)):
        return [f"predicted {name}" for name in targets]
    return ["predicted", *numbered("predicted", count - 1)]


def axis_names(model: LinearDiscriminantAnalysis) -> list[str]:
    return numbered("LD", len(model.explained_variance_ratio_))


class Confusion:
    """True classes against predicted ones. ``rows`` says which rows these are, as in "held-out rows"."""

    def __init__(self, truth: np.ndarray, predicted: np.ndarray, rows: str) -> None:
        codes, classes = pd.factorize(np.concatenate([truth, predicted]), sort=True)
        size, names = len(classes), [str(name) for name in classes]
        cells = np.bincount(codes[: len(truth)] * size + codes[len(truth) :], minlength=size**2)
        self.counts = pd.DataFrame(
            cells.reshape(size, size), pd.Index(names, name="true"), pd.Index(names, name="predicted")
        )
        self.total, self.rows = len(truth), rows
        self.accuracy = float(np.trace(self.counts)) / self.total

    @classmethod
    def of(cls, held_out: HeldOut | None) -> Confusion | None:
        return None if held_out is None else cls(held_out.truth, held_out.predicted, "held-out rows")

    def sentence(self) -> str:
        baseline = self.counts.sum(axis=1).max() / self.total
        return (
            f"Classification accuracy is {self.accuracy:.1%} of {self.total:,} {self.rows}; "
            f"always guessing the largest class would give {baseline:.1%}."
        )

    def brief(self) -> list[Part]:
        return [self._table()] if len(self.counts) <= _MOST_CLASSES_IN_BRIEF else []

    def details(self) -> list[Part]:
        figure = Figure("confusion", "Confusion matrix", lambda: plot.heatmap(self.counts, format="d"))
        return [figure] if self.brief() else [figure, self._table()]

    def facts(self, accuracy: str) -> dict[str, object]:
        return {accuracy: self.accuracy, "confusion": self.counts.to_dict("index")}

    def _table(self) -> Table:
        note = f"The {self.rows}: true classes down, predicted ones across."
        return Table("Confusion", self.counts, note, ",d")


def accuracy_sentences(confusion: Confusion | None, evaluation: Evaluation) -> list[str]:
    if confusion is None:
        return ["There are too few rows to hold any out for a test."]
    return [confusion.sentence(), evaluation.folds] if evaluation.folds else [confusion.sentence()]


def imputation_sentences(data: Dataset) -> list[str]:
    count = int(np.count_nonzero(~is_complete(data)))
    return [f"Missing values in {among_shown(count, data)} were imputed."] if count else []


def as_numbers(labels: np.ndarray) -> FloatArray:
    """Labels as floats, with NaN for those that are none."""
    return pd.to_numeric(pd.Series(labels), errors="coerce").to_numpy(np.float64)


def root_mean_square(values: FloatArray) -> float:
    unit = np.abs(values).max() or 1  # so that no square overflows
    return float(unit * np.sqrt(np.mean((values / unit) ** 2)))


def fit_figure(
    name: str, measured: pd.Series, predicted: FloatArray, data: Dataset, held_out: bool = False
) -> Figure:
    across, up = f"measured {measured.name}", "predicted while held out" if held_out else "predicted"
    points = pd.DataFrame({across: measured.to_numpy(), up: predicted})
    return Figure(
        name,
        f"Predicted against measured {measured.name}",
        lambda: plot.predicted_against_measured(points, names=data.row_names),
        "A perfect prediction lies on the 1:1 line.",
    )


def describe_applied(model: Predictor, data: Dataset, rows: pd.DataFrame, target: str | None) -> Findings:
    """New rows' predictions. They are checked against the labels if those are of the model's ``target``."""
    predicted = rows.iloc[:, 0]
    is_labelled = data.labels is not None and data.label_name == target
    labels = np.asarray(data.labels) if is_labelled else np.full(len(rows), "")
    check = partial(_check_classes, model) if has_classes(model) else _check_values
    found, figures, facts = check(predicted, labels, data)
    found.append(
        f"Applied the saved {estimator_name(model)} to {counted(data.n_rows, 'row')}; "
        "-o writes the predictions."
    )
    found += imputation_sentences(data)
    found.sort(key=lambda part: not isinstance(part, str))
    cautions = []
    if "outlier" in rows and (flagged := np.flatnonzero(rows["outlier"])).size:
        cautions.append(
            f"Unlike the training set, by T² or Q: {flagged_rows(flagged, data)}, where about 1% is "
            "usual. Their predictions are extrapolations, and are marked in the column outlier."
        )
        facts["outliers"] = None if data.is_sample else flagged + 1
    found.append(Table("Predictions", rows, formats={name: ".3f" for name in rows if name.startswith("p(")}))
    facts = shape_facts(data) | {"row_names": data.row_names, "predicted": predicted} | facts
    return Findings(
        "New rows", what_was_read(data), found, [Section("The rows", figures)], (), cautions, facts=facts
    )


def _check_classes(
    model: Predictor, predicted: pd.Series, labels: np.ndarray, data: Dataset
) -> tuple[list[Part], list[Part], dict[str, object]]:
    counts = predicted.value_counts().rename("rows")
    figures: list[Part] = [Figure("rows", "The predicted classes", lambda: plot.bars(counts))]
    known = ~is_unlabelled(labels)
    if not known.any():
        return [], figures, {}
    truth, given = (np.asarray(side[known], object).astype(str) for side in (labels, predicted))
    confusion = Confusion(
        _spelt_as(np.asarray(model.classes_, object).astype(str), truth), given, "labelled rows"
    )
    return (
        [confusion.sentence(), *confusion.brief()],
        [*figures, *confusion.details()],
        confusion.facts("accuracy"),
    )


def _spelt_as(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A file with only whole numbers gives the label "1" for the class that another called "1.0"."""
    by_number = dict(zip(as_numbers(classes), classes, strict=True))
    names, codes = np.unique(labels, return_inverse=True)
    pairs = zip(names, as_numbers(names), strict=True)
    return np.array([name if name in classes else by_number.get(number, name) for name, number in pairs])[
        codes
    ]


def _check_values(
    predicted: pd.Series, labels: np.ndarray, data: Dataset
) -> tuple[list[Part], list[Part], dict[str, object]]:
    measured, values = as_numbers(labels), predicted.to_numpy()
    known = np.isfinite(measured)
    if not known.any():
        curve = pd.Series(values, pd.RangeIndex(1, len(values) + 1, name="row"), name=predicted.name)
        return [], [Figure("rows", "The predictions", lambda: plot.lines(curve))], {}
    error = root_mean_square((measured - values)[known])
    sentence = (
        f"The root mean square error of prediction (RMSEP) of {data.label_name} on "
        f"{among_shown(int(known.sum()), data)} is {error:.4g}."
    )
    return (
        [sentence],
        [fit_figure("rows", pd.Series(measured, name=data.label_name), values, data)],
        {"rmse": error},
    )
