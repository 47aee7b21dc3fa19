"""Labels from a file of their own, and keeping the rows of some classes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import array_format, read_arrays
from .dataset import Dataset
from .matrices import as_vector
from .source import open_source
from .wording import count, listing


def with_label_file(dataset: Dataset, path: str, encoding: str | None) -> Dataset:
    source, n_rows = open_source(path), dataset.values.shape[0]
    if kind := array_format(source):
        arrays = read_arrays(source, kind)
        if len(arrays) != 1:
            raise ValueError(f"{path} holds {listing(arrays)}, but a file of labels holds one array.")
        labels = as_vector(next(iter(arrays.values())), n_rows, path)
    else:
        from .label_tables import table_labels

        labels = as_vector(table_labels(source, dataset, encoding), n_rows, path)
    return replace(dataset, labels=labels, label_name=Path(path).name)


def among(labels: Any, classes: Sequence[str]) -> np.ndarray:
    import pandas as pd

    return pd.Series(labels).isin(_as_labels(classes, labels)).to_numpy()


def require_classes(labels: np.ndarray, classes: Sequence[str], known: bool = True) -> None:
    """Refuse a class that no row has. If ``known``, these are all the labels that there are."""
    found = _as_labels(classes, labels).isin(labels)
    if absent := [name for name, is_there in zip(classes, found, strict=True) if not is_there]:
        others = f" The labels are {listing(sorted(set(labels)))}." if known else ""
        raise ValueError(f"No row has the label {listing(absent)}.{others}")


def _as_labels(classes: Sequence[str], labels: np.ndarray) -> Any:
    import pandas as pd

    return pd.to_numeric(pd.Series(classes), "coerce") if labels.dtype.kind in "iuf" else pd.Series(classes)


def keep_classes(dataset: Dataset, classes: tuple[str, ...]) -> Dataset:
    if (labels := dataset.labels) is None:
        raise ValueError("--classes picks rows by their label, so it needs --label.")
    require_classes(labels, classes)
    rows = np.flatnonzero(among(labels, classes))
    note = f"Kept the {count(len(rows), 'row')} labelled {listing(classes)}, of {len(labels):,}."
    return replace(dataset.take(rows), notes=(*dataset.notes, note))
