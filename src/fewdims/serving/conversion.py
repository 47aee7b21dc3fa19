"""A whole model as a graph: its inputs, its steps in order, its outputs and their metadata."""

import json
from collections.abc import Iterator
from itertools import takewhile

import numpy as np
import pandas as pd
from onnx import ModelProto
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from fewdims.decomposition.categorical.mixed import MixedAnalysis
from fewdims.preprocessing import Imputer, Scaler, TopColumns

from .graph import Graph, Tensor
from .steps import Prediction, is_finite, mixed_coordinates, predicted, transformed

_CELL_BY_CELL = (Imputer, Scaler, StandardScaler, TopColumns)


def converted(model: BaseEstimator, dtype: np.dtype) -> ModelProto:
    steps = _without_late_imputers(list(_checked_steps(model)))
    if not steps:
        raise ValueError("The pipeline has no step to export.")
    graph, recipe = Graph(), getattr(steps[-1], "recipe_", {})
    # A command's preprocessing passes over the categories, so there they may enter at a later step.
    entrances = steps if "command" in recipe else steps[:1]
    mixed = next((step for step in entrances if isinstance(step, MixedAnalysis)), None)
    # A model of text or of ids has no columns, and is refused by its step.
    is_numeric = np.ones(getattr(steps[0], "n_features_in_", 1), bool)
    if isinstance(steps[0], MixedAnalysis):
        is_numeric = ~steps[0]._encoding.is_categorical
    missing_marks = recipe.get("reading", {}).get("missing", ())
    rows = _numbers(graph, int(is_numeric.sum()), dtype, missing_marks) if is_numeric.any() else None
    if mixed is None:
        later = steps
    else:
        for step in steps[: steps.index(mixed)]:
            assert rows is not None
            rows = transformed(step, rows)
        rows, later = mixed_coordinates(mixed, graph, rows), steps[steps.index(mixed) + 1 :]
    assert rows is not None
    for step in later[:-1]:
        rows = transformed(step, rows)
    prediction = predicted(later[-1], rows) if later else Prediction({"scores": rows})

    metadata = _column_names("columns", steps[0], is_numeric, recipe.get("columns"))
    if mixed is not None:
        metadata |= _column_names("categorical_columns", mixed, mixed._encoding.is_categorical)
    outputs, first = {}, next(iter(prediction.values.values()))
    is_valid = is_finite(rows).op("And", is_finite(first))
    if prediction.winner is not None:
        labels = _with_missing_label(prediction.classes)
        outputs["label"] = is_valid.columns(0).choose(prediction.winner, len(labels) - 1).rows_of(labels)
        metadata |= {"classes": labels[:-1].tolist(), "missing_label": labels[-1:].tolist()[0]}
    for name, values in prediction.values.items():
        outputs[name] = is_valid.choose(values, np.nan).astype(dtype)
    if (targets := getattr(steps[-1], "target_names_", None)) is not None:
        metadata["targets"] = list(targets)
    return graph.model(outputs, {key: json.dumps(value) for key, value in metadata.items()})


def _checked_steps(model: BaseEstimator | str | None) -> Iterator[BaseEstimator]:
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            yield from _checked_steps(step)
    elif type(model) is StandardScaler or type(model).__module__.startswith("fewdims."):
        check_is_fitted(model)
        yield model
    elif not (model is None or (isinstance(model, str) and model == "passthrough")):
        raise TypeError(
            f"Cannot export {type(model).__name__} to ONNX: it is not one of fewdims's own estimators, "
            "nor scikit-learn's StandardScaler."
        )


def _without_late_imputers(steps: list[BaseEstimator]) -> list[BaseEstimator]:
    """Most steps mark a bad row by NaN in all its cells, which an imputer would turn into the mean row."""
    early = list(takewhile(lambda step: isinstance(step, _CELL_BY_CELL), steps))
    return early + [step for step in steps[len(early) :] if not isinstance(step, Imputer)]


def _numbers(graph: Graph, n_columns: int, dtype: np.dtype, missing_marks: list[str]) -> Tensor:
    """The input, with NaN for the codes that a command was told are missing values."""
    rows = graph.input("X", dtype, n_columns).astype(np.float64)
    for code in pd.to_numeric(pd.Series(missing_marks, dtype=object), errors="coerce").dropna():
        rows = rows.op("Equal", dtype.type(code)).choose(np.nan, rows)
    return rows


def _column_names(
    key: str, step: BaseEstimator, is_taken: np.ndarray, in_recipe: list[str] | None = None
) -> dict[str, object]:
    """The metadata's entry for an input that takes some of a step's columns, if they have names."""
    names = getattr(step, "feature_names_in_", getattr(step, "_other_labels", None) or in_recipe)
    return {key: np.asarray(names)[is_taken].tolist()} if names is not None and is_taken.any() else {}


def _with_missing_label(classes: np.ndarray) -> np.ndarray:
    """The classes as int64 or as text, and then a label that is none of them."""
    values = pd.Series(classes).infer_objects().to_numpy()
    if values.dtype.kind in "biuf" and all(
        value % 1 == 0 and abs(value) < 2**63 for value in values.tolist()
    ):
        whole = values.astype(np.int64)
        return np.append(whole, min(whole.min(), 0) - 1)
    names, missing = [str(name) for name in classes], ""
    while missing in names:
        missing += "?"
    return np.array([*names, missing], object)
