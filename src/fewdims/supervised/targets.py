"""What is known of each row beside its columns: its class or target values, and its fold."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from fewdims.matrix import Matrix, as_vector, row_numbers
from fewdims.matrix.devices import is_dask

# Shuffling needs every row's number in one place. Among more rows than this, chance makes folds even enough.
_MOST_DEALT = 1_000_000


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


def as_classes(y: Any, n_rows: int) -> tuple[np.ndarray, Any]:
    """The sorted classes, and each row's place among them."""
    if is_dask(y):
        labels = _per_row(y, n_rows).ravel()
        found = labels.map_blocks(
            lambda part: np.unique(as_labels(part, len(part))),
            chunks=((np.nan,) * labels.numblocks[0],),
            meta=labels._meta,
        )
        classes = np.unique(found.compute())
        codes = labels.map_blocks(partial(np.searchsorted, classes), meta=np.empty(0, np.intp))
    else:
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


def as_targets(y: Any, n_rows: int) -> Any:
    """A float64 vector, or a matrix with a column for each target. A Dask array stays lazy."""
    if is_dask(y):
        lazy = _per_row(y, n_rows)
        return lazy.map_blocks(lambda part: as_targets(part, len(part)), meta=lazy._meta.astype(np.float64))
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


def shuffled_folds(matrix: Matrix, count: int, seed: int) -> Any:
    """Each row's fold, as scikit-learn's ``KFold(count, shuffle=True, random_state=seed)`` deals them."""
    if (n_rows := matrix.shape[0]) > _MOST_DEALT:
        return _hashed_folds(matrix, count, seed)
    folds = np.empty(n_rows, np.intp)
    for fold, rows in enumerate(np.array_split(np.random.RandomState(seed).permutation(n_rows), count)):
        folds[rows] = fold
    return folds


def stratified_folds(codes: Any, count: int, seed: int, matrix: Matrix | None = None) -> Any:
    """Each row's fold, with every class shuffled and dealt out evenly.

    The only row of a class gets ``count``, which is no fold: nothing could predict it if it were held out.
    """
    if matrix is not None and len(codes) > _MOST_DEALT:
        return _hashed_folds(matrix, count, seed)
    codes = np.asarray(codes)
    order = np.random.RandomState(seed).permutation(len(codes))
    order = order[np.bincount(codes)[codes[order]] > 1]
    folds = np.full(len(codes), count)
    folds[order[np.argsort(codes[order], kind="stable")]] = np.arange(len(order)) % count
    return folds


def _hashed_folds(matrix: Matrix, count: int, seed: int) -> Any:
    """Folds from the row numbers alone (by SplitMix64's mixing), which each worker can find for itself."""
    mixed = row_numbers(matrix).astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return (mixed >> np.uint64(32)).astype(np.intp) % count


def _on_host(y: Any, n_rows: int) -> np.ndarray:
    return np.asarray(_per_row(y, n_rows))


def _per_row(y: Any, n_rows: int) -> Any:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    values = as_vector(y)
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
