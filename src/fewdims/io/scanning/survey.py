"""One pass that draws a sample of the rows, and counts the labels."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..dataset import Dataset
from ..memory import free_bytes
from .npy import take
from .scan import Scan, labels_as

# As many as a chart draws.
_MOST_ROWS, _FEWEST_ROWS = 20_000, 100
_MOST_BYTES, _SAMPLES_IN_MEMORY = 1 << 25, 8
_MOST_LABELS = 1000


class _Seen(NamedTuple):
    """Of one block: its rows of the sample, and if it has few labels, the first row and the count of each."""

    sample: Dataset
    firsts: Dataset | None
    counts: np.ndarray | None
    complete: bool


def sample_of(scan: Scan) -> Dataset:
    """Random rows, the same for any format, with ``whole`` set. A rare class has at least one row.

    Rows without names are named by their numbers, from 1, unless the sample is the whole.
    """
    room = min(_MOST_BYTES, free_bytes() / _SAMPLES_IN_MEMORY) // (8 * scan.like.values.shape[1])
    size = int(np.clip(room, _FEWEST_ROWS, _MOST_ROWS))
    # Rows of rare classes are added at the end, and must not make a sample pass for the whole file.
    size = scan.n_rows if scan.n_rows <= size + _MOST_LABELS else size
    numbers = np.sort(np.random.default_rng(0).choice(scan.n_rows, size, replace=False))
    by_number = scan.like.id_name is None and size < scan.n_rows
    if (taken := take(scan.parts, numbers)) is not None:
        return replace(scan.like, values=taken, row_names=numbers + 1 if by_number else None, whole=scan)
    drawn, complete, labels = [], True, _Labels()
    for seen in scan.each(partial(_see, numbers, by_number), "sampling rows"):
        complete &= seen.complete
        labels.add(seen)
        if len(seen.sample.values) or labels.widened:
            drawn.append(seen.sample)
    sample = joined([*drawn, *labels.absent_from(drawn)])
    like = sample.take([])
    return replace(
        sample, whole=replace(scan, like=like, label_counts=labels.counts(like), complete=complete)
    )


def every_row(scan: Scan) -> Dataset:
    return joined(list(scan.each(lambda block, _: block, "reading rows")))


def joined(blocks: list[Dataset]) -> Dataset:
    """The rows of all the blocks, with labels of one type."""
    first = blocks[0]
    parts: dict[str, Any] = {"values": np.concatenate([block.values for block in blocks])}
    if first.row_names is not None:
        parts["row_names"] = np.concatenate([block.row_names for block in blocks])
    if first.labels is not None:
        labels: list[Any] = [block.labels for block in blocks]
        dtype = np.result_type(*{part.dtype for part in labels})
        parts["labels"] = np.concatenate([labels_as(part, dtype) for part in labels])
    return replace(first, **parts, extras=pd.concat([block.extras for block in blocks], ignore_index=True))


def _see(numbers: np.ndarray, by_number: bool, block: Dataset, top: int) -> _Seen:
    if by_number:
        block = replace(block, row_names=top + 1 + np.arange(len(block.values)))
    start, stop = np.searchsorted(numbers, [top, top + len(block.values)])
    seen = _Seen(block.take(numbers[start:stop] - top), None, None, not np.isnan(block.values.min()))
    if block.labels is None or (codes := pd.factorize(block.labels)[0]).max() >= _MOST_LABELS:
        return seen
    _, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
    return seen._replace(firsts=block.take(firsts), counts=counts)


class _Labels:
    """The count and the first row of each label, for as long as they are few."""

    def __init__(self) -> None:
        self._counts: Counter[str] | None = Counter()
        self._firsts: list[Dataset] = []
        self._dtypes: set[np.dtype] = set()
        self.widened = False

    def add(self, seen: _Seen) -> None:
        if (labels := seen.sample.labels) is not None:
            self.widened = labels.dtype not in self._dtypes
            self._dtypes.add(labels.dtype)
        texts = [] if seen.firsts is None or self._counts is None else _texts(seen.firsts).tolist()
        if seen.firsts is None or self._counts is None or len({*self._counts, *texts}) > _MOST_LABELS:
            self._counts, self._firsts = None, []
            return
        if new := [at for at, text in enumerate(texts) if text not in self._counts]:
            self._firsts.append(seen.firsts.take(new))
        self._counts.update(dict(zip(texts, np.asarray(seen.counts).tolist(), strict=True)))

    def absent_from(self, drawn: list[Dataset]) -> list[Dataset]:
        present = {text for block in drawn for text in _texts(block)} if self._firsts else set()
        return [rows.take(~pd.Series(_texts(rows)).isin(present).to_numpy()) for rows in self._firsts]

    def counts(self, like: Dataset) -> dict[Any, int] | None:
        if self._counts is None or like.labels is None:
            return None
        labels = labels_as(np.asarray(joined(self._firsts).labels), like.labels.dtype)
        return dict(zip(labels.tolist(), self._counts.values(), strict=True))


def _texts(block: Dataset) -> np.ndarray:
    return labels_as(np.asarray(block.labels), np.dtype(object))
