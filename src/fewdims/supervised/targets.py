"""What is known of each row beside its columns: its class or target values, and its fold."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from fewdims.matrix import Matrix, as_vector, as_weights, row_numbers
from fewdims.matrix.devices import is_dask

# Shuffling needs every row's number in one place. Among more rows than this, chance makes folds even enough.
_MOST_DEALT = 1_000_000


def as_labels(y: Any, n_rows: int) -> np.ndarray:
    labels = _on_host(y, n_rows)
    if labels.ndim > 1:
        labels = column_or_1d(labels, warn=True)
    if labels.dtype.kind in "fO":
        _require_known(labels)
    if labels.dtype.kind == "O":
        kinds = set(map(type, labels.tolist()))
        if not any(issubclass(kind, str) for kind in kinds):
            labels = np.array(labels.tolist())
        elif not all(issubclass(kind, str) for kind in kinds):
            raise ValueError("y mixes text with other values. Make every label text, or every one a number.")
        else:
            return labels
    if (labels != np.rint(labels)).any() if labels.dtype.kind == "f" else labels.dtype.kind not in "biuU":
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
        classes, codes = encoded(as_labels(y, n_rows))
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}. It needs at least two.")
    return classes, codes


def encoded(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """``np.unique`` with its inverse, but sorting only the distinct labels."""
    if labels.dtype.kind == "O":
        from pandas import factorize

        codes, classes = factorize(labels, sort=True)
        return classes, codes
    if labels.dtype.kind in "bi" and labels.min() >= 0 and labels.max() < len(labels):
        numbers = labels.astype(np.intp, copy=False)
        present = np.bincount(numbers) > 0
        codes = numbers.copy() if present.all() else (present.cumsum() - 1).take(numbers)
        return np.flatnonzero(present).astype(labels.dtype), codes
    classes = np.unique(labels)
    return classes, np.searchsorted(classes, labels)


def share_right(predicted: Any, y: Any, sample_weight: Any, classes: np.ndarray) -> float:
    predicted = np.asarray(as_vector(predicted))
    labels, weights = as_labels(y, len(predicted)), as_weights(sample_weight, len(predicted))
    if isinstance(labels[0], str) != isinstance(classes[0], str):
        raise ValueError(
            f"y holds labels such as {labels[:1].tolist()[0]!r}, but the classes are such as "
            f"{classes[:1].tolist()[0]!r}. Give both as text, or both as numbers."
        )
    right = predicted == labels
    return float(np.count_nonzero(right) / len(right) if weights is None else weights @ right / weights.sum())


def share_explained(predicted: Any, y: Any, sample_weight: Any) -> float:
    """R², averaged over the targets. Undefined cases, such as a constant target, are left to scikit-learn."""
    predicted = np.asarray(as_vector(predicted))
    n_rows = len(predicted)
    given, weights = np.asarray(as_targets(y, n_rows)), as_weights(sample_weight, n_rows)
    shares = np.full(n_rows, 1 / n_rows) if weights is None else np.asarray(weights / weights.sum())
    targets = given.reshape(n_rows, -1)
    gaps = targets - targets[shares.argmax()]
    spreads = shares @ (gaps - shares @ gaps) ** 2
    if given.size != predicted.size or not spreads.all():
        from sklearn.metrics import r2_score

        return float(r2_score(given, predicted, sample_weight=weights))
    return 1 - float(np.mean(shares @ (targets - predicted.reshape(n_rows, -1)) ** 2 / spreads))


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
    values = values.astype(np.float64, copy=False)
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
        known = np.isfinite(values)
    else:
        from pandas import notna

        known = notna(values)
    if not known.all():
        raise ValueError(f"y is missing, NaN or infinity at row {np.argwhere(~known)[0, 0]}. Drop such rows.")
