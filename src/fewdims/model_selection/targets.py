"""The classes or target values of the rows, checked, and the scores that compare predictions with them."""

from functools import partial

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from fewdims.matrix import as_vector, as_weights, distinct_values, map_vector
from fewdims.matrix.devices import to_host
from fewdims.messages import Message, Parameter, Row
from fewdims.typing import FloatArray, IntArray, MatrixLike

_Y = Parameter("y")


def per_row(values: MatrixLike | None, n_rows: int, name: str = "y") -> np.ndarray:
    """A value, or a row of values, for each row. Those on a cluster stay there."""
    if values is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    vector = as_vector(values)
    if vector.shape[:1] != (n_rows,):
        problem = f"$name has shape {vector.shape}, but X has {n_rows:,} rows. Give one value for each."
        raise ValueError(Message(problem, name=Parameter(name)))
    return vector


def holds_classes(y: MatrixLike | None) -> bool:
    """Whether y is categorical or text, and so can only be classes."""
    if getattr(getattr(y, "dtype", None), "name", None) == "category":
        return True
    values = as_vector(y)
    if values.dtype.kind == "O" and values.ndim and values.size:
        return isinstance(np.asarray(values[:1]).flat[0], str)
    return values.dtype.kind in "UT"


def as_labels(y: MatrixLike, n_rows: int) -> np.ndarray:
    """A class label for each row, on the host."""
    labels = np.asarray(per_row(y, n_rows))
    return _checked_labels(column_or_1d(labels, warn=True) if labels.ndim > 1 else labels)


def as_classes(y: MatrixLike, n_rows: int) -> tuple[np.ndarray, IntArray]:
    """The sorted classes, of which there must be two or more, and each row's index among them."""
    labels = per_row(y, n_rows)
    if labels.ndim > 1:
        labels = as_labels(labels, n_rows)
    classes = distinct_values(labels, lambda part: distinct_labels(_checked_labels(part)))
    if len(classes) < 2:
        problem = "$y has only one class, $label. It needs at least two."
        raise ValueError(Message(problem, y=_Y, label=repr(classes.tolist()[0])))
    return classes, map_vector(labels, partial(class_indices, classes), np.intp)


def distinct_labels(labels: np.ndarray) -> np.ndarray:
    """``np.unique``, without sorting all the labels where that can be avoided."""
    if labels.dtype.kind == "O":
        return np.array(sorted(set(labels.tolist())), object)
    if _are_small_codes(labels, len(labels)):
        return np.flatnonzero(np.bincount(labels.astype(np.intp, copy=False))).astype(labels.dtype)
    return np.unique(labels)


def class_indices(classes: np.ndarray, labels: np.ndarray) -> IntArray:
    """The index of each label among the sorted classes, which must hold them all."""
    if labels.dtype.kind == "O":
        index_of = {label: index for index, label in enumerate(classes.tolist())}
        return np.fromiter(map(index_of.__getitem__, labels.tolist()), np.intp, len(labels))
    if labels.dtype.kind in "bi" and _are_small_codes(classes, len(labels)):
        lookup = np.searchsorted(classes, np.arange(int(classes[-1]) + 1))
        return lookup.take(labels.astype(np.intp, copy=False))
    return np.searchsorted(classes, labels)


def as_targets(y: MatrixLike, n_rows: int) -> FloatArray:
    """A float64 vector, or a matrix with a column for each target. It is lazy on a cluster."""
    values = per_row(y, n_rows)
    if values.ndim > 2 or not values.size:
        raise ValueError(f"y has shape {values.shape}; it needs a value, or a row of values, for each row.")
    return map_vector(values, _checked_targets, np.float64)


def accuracy(
    predicted: np.ndarray, y: MatrixLike, sample_weight: MatrixLike | None, classes: np.ndarray
) -> float:
    """The weighted share of correct predictions."""
    predicted = np.asarray(as_vector(predicted))
    labels, weights = as_labels(y, len(predicted)), as_weights(sample_weight, len(predicted))
    if isinstance(labels[0], str) != isinstance(classes[0], str):
        raise ValueError(
            f"y holds labels such as {labels[:1].tolist()[0]!r}, but the classes are such as "
            f"{classes[:1].tolist()[0]!r}. Give both as text, or both as numbers."
        )
    return float(np.average(predicted == labels, weights=None if weights is None else to_host(weights)))


def r_squared(predicted: FloatArray, y: MatrixLike, sample_weight: MatrixLike | None) -> float:
    """scikit-learn's R², for predictions and targets that may be on a cluster or a device."""
    from sklearn.metrics import r2_score

    predicted = np.asarray(as_vector(predicted))
    weights = as_weights(sample_weight, len(predicted))
    targets = np.asarray(as_targets(y, len(predicted)))
    return float(r2_score(targets, predicted, sample_weight=None if weights is None else np.asarray(weights)))


def _are_small_codes(labels: np.ndarray, bound: int) -> bool:
    return labels.dtype.kind in "biu" and len(labels) > 0 and 0 <= labels.min() <= labels.max() <= bound


def _checked_labels(labels: np.ndarray) -> np.ndarray:
    if labels.dtype.kind in "fO":
        _require_known(labels)
    if labels.dtype.kind == "O":
        are_text = {issubclass(kind, str) for kind in set(map(type, labels.tolist()))}
        if are_text == {True}:
            return labels
        if True in are_text:
            raise ValueError("y mixes text with other values. Make every label text, or every one a number.")
        labels = np.array(labels.tolist())
    are_whole = labels.dtype.kind == "f" and (labels == np.rint(labels)).all()
    if not (are_whole or labels.dtype.kind in "biuU"):
        check_classification_targets(labels)
    return labels


def _checked_targets(values: np.ndarray) -> FloatArray:
    if values.dtype.kind == "O":
        _require_known(values)
    if values.dtype.kind not in "biufO" or (values.dtype.kind == "O" and str in map(type, values.flat)):
        raise ValueError("y must hold real numbers. For classes, use PCClassifier.")
    values = values.astype(np.float64, copy=False)
    _require_known(values)
    return values


def _require_known(values: np.ndarray) -> None:
    if values.dtype.kind == "f":
        known = np.isfinite(values)
    else:
        from pandas import notna

        known = notna(values)
    if not known.all():
        row = Row(int(np.argwhere(~known)[0, 0]))
        raise ValueError(Message("$y is missing, NaN or infinity at $row. Drop such rows.", y=_Y, row=row))
