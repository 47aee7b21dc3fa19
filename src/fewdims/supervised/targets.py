"""What is known of each row beside its columns: its class or target values, and its fold."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from fewdims.matrix import as_vector


def as_labels(y: Any, n_rows: int) -> np.ndarray:
    labels = column_or_1d(_on_host(y, n_rows), warn=True)
    if labels.dtype.kind in "fO":
        _require_known(labels)
    if labels.dtype.kind == "O":
        kinds = {type(label) for label in labels}
        if not any(issubclass(kind, str) for kind in kinds):
            labels = np.array(labels.tolist())
        elif not all(issubclass(kind, str) for kind in kinds):
            raise ValueError("y mixes text with other values. Make every label text, or every one a number.")
    if labels.dtype.kind not in "biuU":
        check_classification_targets(labels)
    return labels


def as_classes(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's place among them."""
    classes, codes = np.unique(as_labels(y, n_rows), return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}. It needs at least two.")
    return classes, codes


def codes_among(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    if len(strangers := labels[~np.isin(labels, classes)]):
        raise ValueError(
            f"y holds {strangers.tolist()[0]!r}, which is not among the classes. "
            "Pass every class as classes= in the first call of partial_fit."
        )
    return np.searchsorted(classes, labels)


def as_targets(y: Any, n_rows: int) -> np.ndarray:
    """A float64 vector, or a matrix with a column for each target."""
    values = _on_host(y, n_rows)
    if values.dtype.kind == "O":
        _require_known(values)
    if values.dtype.kind not in "biufO" or (values.dtype.kind == "O" and str in map(type, values.flat)):
        raise ValueError("y must hold real numbers. For classes, use PCClassifier.")
    if values.ndim > 2 or not values.size:
        raise ValueError(f"y has shape {values.shape}; it needs a value, or a row of values, for each row.")
    values = values.astype(np.float64)
    _require_known(values)
    return values


def shuffled_folds(n_rows: int, count: int, seed: int) -> np.ndarray:
    """Each row's fold, as scikit-learn's ``KFold(count, shuffle=True, random_state=seed)`` deals them."""
    folds = np.empty(n_rows, np.intp)
    for fold, rows in enumerate(np.array_split(np.random.RandomState(seed).permutation(n_rows), count)):
        folds[rows] = fold
    return folds


def stratified_folds(codes: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's fold, with every class shuffled and dealt out evenly.

    The only row of a class gets ``count``, which is no fold: nothing could predict it if it were held out.
    """
    order = np.random.RandomState(seed).permutation(len(codes))
    order = order[np.bincount(codes)[codes[order]] > 1]
    folds = np.full(len(codes), count)
    folds[order[np.argsort(codes[order], kind="stable")]] = np.arange(len(order)) % count
    return folds


def _on_host(y: Any, n_rows: int) -> np.ndarray:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    values = np.asarray(as_vector(y))
    if values.shape[:1] != (n_rows,):
        raise ValueError(f"y has shape {values.shape}, but X has {n_rows:,} rows. Give one value for each.")
    return values


def _require_known(values: np.ndarray) -> None:
    if values.dtype.kind == "f":
        bad = ~np.isfinite(values)
    else:
        from pandas import isna

        bad = isna(values)
    if bad.any():
        raise ValueError(f"y is missing, NaN or infinity at row {np.argwhere(bad)[0, 0]}. Drop such rows.")
