"""Keeping the rows of some classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fewdims.typing import BoolArray

from ..dataset import Dataset
from ..wording import advice, count, listing
from .parts import Loaded
from .scan import Label, Scan, Site
from .survey import every_row

_MOST_LISTED = 1000


def among(labels: np.ndarray | None, classes: Sequence[Label]) -> BoolArray:
    """Which labels are one of these classes, which may be numbers written as text."""
    return pd.Series(labels).isin(_like(np.asarray(labels), classes)).to_numpy()


def _like(labels: np.ndarray, classes: Sequence[Label]) -> pd.Series:
    return pd.to_numeric(pd.Series(classes), "coerce") if labels.dtype.kind in "iuf" else pd.Series(classes)


def with_classes(scan: Scan, classes: Sequence[str]) -> Scan:
    """The rows that have one of these labels, each of which some row must have."""
    if scan.like.labels is None:
        raise ValueError(advice("$classes picks rows by their label, so it needs $label."))
    is_there, seen = np.zeros(len(classes), bool), set[Label]()
    for labels in scan.each(lambda block, _: pd.unique(block.labels), "choosing rows"):
        is_there |= _like(labels, classes).isin(labels).to_numpy()
        seen.update(labels[: _MOST_LISTED - len(seen)].tolist())
    if not is_there.all():
        absent = np.array(classes)[~is_there]
        raise ValueError(
            f"No row has the label {listing(absent)}. The labels are {listing(sorted(seen, key=str))}."
        )
    kept = scan.where(lambda block: among(block.labels, classes))
    note = f"Kept the {count(kept.n_rows, 'row')} labelled {listing(classes)}, of {scan.n_rows:,}."
    return replace(kept, like=replace(kept.like, notes=(*kept.like.notes, note)))


def keep_classes(data: Dataset, classes: Sequence[str]) -> Dataset:
    """`with_classes` for a matrix in memory."""
    return every_row(with_classes(Scan(data.take([]), [Loaded(data.n_rows, data)], Site()), classes))
