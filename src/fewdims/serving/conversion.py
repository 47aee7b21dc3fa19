"""A whole model as a graph: its inputs, its steps in order, its outputs and their metadata."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd
from onnx import ModelProto
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from fewdims.decomposition.categorical.mixed import MixedAnalysis

from .graph import Graph, Tensor
from .steps import Prediction, is_finite, mixed_coordinates, predicted, transformed


def converted(model: BaseEstimator, dtype: np.dtype) -> ModelProto:
    steps = list(_checked_steps(model))
    if not steps:
        raise ValueError("The pipeline has no step to export.")
    graph, recipe = Graph(), getattr(steps[-1], "recipe_", {})
    # A model of text or of ids has no columns, and is refused by its step.
    is_categorical = np.zeros(getattr(steps[0], "n_features_in_", 1), bool)
    if is_mixed := isinstance(steps[0], MixedAnalysis):
        is_categorical = steps[0]._encoding.is_categorical
    n_numeric, n_categorical = int((~is_categorical).sum()), int(is_categorical.sum())
    rows = (
        _numbers(graph, n_numeric, dtype, recipe.get("reading", {}).get("missing", ())) if n_numeric else None
    )
    metadata = _column_names(steps[0], recipe.get("columns"), is_categorical)
    if is_mixed:
        categories = graph.input("categories", object, n_categorical) if n_categorical else None
        rows = mixed_coordinates(steps.pop(0), rows, categories)
    assert rows is not None
    for step in steps[:-1]:
        rows = transformed(step, rows)
    prediction = predicted(steps[-1], rows) if steps else Prediction({"scores": rows})

    outputs, first = {}, next(iter(prediction.values.values()))
    is_valid = is_finite(rows).op("And", is_finite(first))
    if prediction.winner is not None:
        labels = _with_missing_label(prediction.classes)
        outputs["label"] = is_valid.columns(0).choose(prediction.winner, len(labels) - 1).rows_of(labels)
        metadata |= {"classes": labels[:-1].tolist(), "missing_label": labels[-1:].tolist()[0]}
    for name, values in prediction.values.items():
        outputs[name] = is_valid.choose(values, np.nan).astype(dtype)
    if steps and (targets := getattr(steps[-1], "target_names_", None)) is not None:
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


def _numbers(graph: Graph, n_columns: int, dtype: np.dtype, missing_marks: list[str]) -> Tensor:
    """The input, with NaN for the codes that a command was told are missing values."""
    rows = graph.input("X", dtype, n_columns).astype(np.float64)
    for code in pd.to_numeric(pd.Series(missing_marks, dtype=object), errors="coerce").dropna():
        rows = rows.op("Equal", dtype.type(code)).choose(np.nan, rows)
    return rows


def _column_names(
    first: BaseEstimator, in_recipe: list[str] | None, is_categorical: np.ndarray
) -> dict[str, object]:
    names = getattr(first, "feature_names_in_", getattr(first, "_other_labels", None) or in_recipe)
    if names is None:
        return {}
    by_input = {"columns": ~is_categorical, "categorical_columns": is_categorical}
    return {key: np.asarray(names)[own].tolist() for key, own in by_input.items() if own.any()}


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
