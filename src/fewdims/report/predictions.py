"""What the reports of predictors share: a table for each row, and how far it agrees with the truth."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from fewdims import plot
from fewdims.io import Dataset
from fewdims.persistence.pipeline import estimator_name
from fewdims.preprocessing.datasets import is_unlabelled
from fewdims.supervised.targets import stratified_folds

from .dataset import among_shown, shape_facts, what_was_read
from .findings import Figure, Findings, Part, Section, Table
from .words import counted, numbered

_FOLDS = 5
# One fold this large measures accuracy to half a point, so the others are not fitted.
_ENOUGH_HELD_OUT = 10_000
_MOST_CLASSES_IN_BRIEF = 12


def predictions(model: Any, X: Any) -> pd.DataFrame:
    """The predicted value or class, each class's probability, and any scores on the model's axes."""
    if not is_classifier(model):
        return (
            pd.DataFrame(model.predict(X)).add_prefix("predicted").rename(columns={"predicted0": "predicted"})
        )
    parts = [
        pd.DataFrame({"predicted": model.predict(X)}),
        pd.DataFrame(model.predict_proba(X), columns=[f"p({name})" for name in model.classes_]),
    ]
    if hasattr(model, "transform"):
        parts.append(pd.DataFrame(model.transform(X), columns=axis_names(model)))
    return pd.concat(parts, axis=1)


def axis_names(model: Any) -> list[str]:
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
    def held_out(cls, model: Any, data: Dataset) -> "Confusion | None":
        """Each row as a model of the other folds predicts it. None if there are too few rows for that."""
        labels = np.asarray(data.labels)
        folds = stratified_folds(np.unique(labels, return_inverse=True)[1], _FOLDS, 0)
        truth, predicted = [], []
        for fold in np.unique(folds[folds < _FOLDS]):
            held = folds == fold
            try:
                fitted = clone(model).fit(data.values[~held], labels[~held])
            except ValueError:
                return None
            truth.append(labels[held])
            predicted.append(fitted.predict(data.values[held]))
            if sum(map(len, truth)) >= _ENOUGH_HELD_OUT:
                break
        return cls(np.concatenate(truth), np.concatenate(predicted), "held-out rows") if truth else None

    def sentence(self) -> str:
        guess = self.counts.sum(axis=1).max() / self.total
        return (
            f"It classes {self.accuracy:.1%} of {self.total:,} {self.rows} rightly; "
            f"always guessing the largest class would give {guess:.1%}."
        )

    def brief(self) -> list[Part]:
        return [self.sentence(), *[self._table()] * (len(self.counts) <= _MOST_CLASSES_IN_BRIEF)]

    def details(self) -> list[Part]:
        figure = Figure(
            "confusion", "Which classes are confused", lambda: plot.heatmap(self.counts, format="d")
        )
        return [figure, *[self._table()] * (len(self.counts) > _MOST_CLASSES_IN_BRIEF)]

    def facts(self, accuracy: str) -> dict[str, Any]:
        return {accuracy: self.accuracy, "confusion": self.counts.to_dict("index")}

    def _table(self) -> Table:
        return Table(
            "Confusion", self.counts, f"The {self.rows}: true classes down, predicted ones across.", ",d"
        )


def as_numbers(labels: np.ndarray) -> np.ndarray:
    """Labels as floats, with NaN for those that are none."""
    return pd.to_numeric(pd.Series(labels), errors="coerce").to_numpy(np.float64)


def root_mean_square(values: np.ndarray) -> float:
    unit = np.abs(values).max() or 1  # so that no square overflows
    return float(unit * np.sqrt(np.mean((values / unit) ** 2)))


def fit_figure(name: str, truth: np.ndarray, predicted: np.ndarray, data: Dataset) -> Figure:
    points = pd.DataFrame({f"true {data.label_name}": truth, "predicted": predicted})
    note = "The nearer the points lie to a rising straight line, the better."
    return Figure(
        name, "Predictions against the truth", lambda: plot.scatter(points, names=data.row_names), note
    )


def describe_applied(model: Any, data: Dataset, rows: pd.DataFrame, target: str | None) -> Findings:
    """New rows' predictions. They are checked against the labels if those are of the model's ``target``."""
    predicted = rows["predicted"]
    known = predicted.notna().to_numpy()
    applied = f"Applied the saved {estimator_name(model)} to {counted(data.n_rows, 'row')}"
    found: list[Part] = [f"{applied}; -o writes the predictions."]
    if blank := int(np.sum(~known)):
        found.append(f"They are blank for {among_shown(blank, data)} with missing cells.")
    truth = data.labels if data.labels is not None and data.label_name == target else np.full(len(rows), "")
    facts = shape_facts(data) | {"row_names": data.row_names, "predicted": predicted}
    figures: list[Part]
    if is_classifier(model):
        counts = predicted.value_counts().rename("rows")
        figures = [Figure("rows", "The predicted classes", lambda: plot.bars(counts))]
        if (known := known & ~is_unlabelled(truth)).any():
            pair = (np.asarray(side[known], object).astype(str) for side in (truth, predicted))
            confusion = Confusion(next(pair), next(pair), "labelled rows")
            found, figures = [*found, *confusion.brief()], [*figures, *confusion.details()]
            facts |= confusion.facts("accuracy")
    else:
        values, guesses = as_numbers(truth), predicted.to_numpy()
        curve = pd.Series(guesses, pd.RangeIndex(1, len(rows) + 1, name="row"), name="predicted")
        figures = [Figure("rows", "The predictions", lambda: plot.lines(curve))]
        if (known := known & np.isfinite(values)).any():
            facts["rmse"] = error = root_mean_square((values - guesses)[known])
            found.append(
                f"The root mean square error on {among_shown(int(known.sum()), data)} is {error:.4g}."
            )
            figures = [fit_figure("rows", values, guesses, data)]
    found.append(Table("Predictions", rows, formats={name: ".3f" for name in rows if name.startswith("p(")}))
    return Findings("New rows", what_was_read(data), found, [Section("The rows", figures)], facts=facts)
