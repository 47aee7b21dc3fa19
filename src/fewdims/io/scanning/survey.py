"""One pass that draws a sample of the rows, and counts the labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..arrays.matrix import take
from ..columns import labels_as
from ..dataset import Dataset
from ..memory import free_bytes
from .scan import Label, Scan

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
    width = scan.like.values.shape[1] if scan.n_stored is None else 2 * scan.n_stored // scan.n_rows
    room = min(_MOST_BYTES, free_bytes() / _SAMPLES_IN_MEMORY) // (8 * max(width, 1))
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
        if seen.sample.n_rows or labels.widened:
            drawn.append(seen.sample)
    sample = joined([*drawn, *labels.absent_from(drawn)])
    like = sample.take([])
    return replace(
        sample, whole=replace(scan, like=like, label_counts=labels.counts(like), complete=complete)
    )


def every_row(scan: Scan) -> Dataset:
    """All the rows in memory. Dense blocks are copied to their place as they come, and then let go."""
    blocks, values = [], None
    for block, top in scan.each(lambda block, top: (block, top), "reading rows"):
        if isinstance(block.values, np.ndarray) and block.n_rows < scan.n_rows:
            if values is None:
                values = np.empty((scan.n_rows, block.values.shape[1]), block.values.dtype)
            values[top : top + block.n_rows] = block.values
            block = replace(block, values=scan.like.values)
        blocks.append(block)
    data = joined(blocks)
    return data if values is None else replace(data, values=values)


def joined(blocks: list[Dataset]) -> Dataset:
    """The rows of all the blocks, with labels of one type."""
    first = blocks[0]
    if len(blocks) == 1:
        return first
    if isinstance(first.values, np.ndarray):
        values = np.concatenate([block.values for block in blocks])
    else:
        from scipy.sparse import vstack

        values = vstack([block.values for block in blocks], "csr")
    labels = [block.labels for block in blocks if block.labels is not None]
    dtype = np.result_type(*{part.dtype for part in labels}) if labels else None
    return replace(
        first,
        values=values,
        row_names=_end_to_end([block.row_names for block in blocks]),
        labels=_end_to_end([labels_as(part, dtype) for part in labels] if dtype is not None else []),
        times=_end_to_end([block.times for block in blocks]),
        extras=pd.concat([block.extras for block in blocks], ignore_index=True),
    )


def _end_to_end(arrays: Sequence[np.ndarray | None]) -> np.ndarray | None:
    present = [array for array in arrays if array is not None]
    return np.concatenate(present) if present else None


def _see(numbers: np.ndarray, by_number: bool, block: Dataset, top: int) -> _Seen:
    if by_number:
        block = replace(block, row_names=top + 1 + np.arange(block.n_rows))
    start, stop = np.searchsorted(numbers, [top, top + block.n_rows])
    is_complete = not (block.values.size and np.isnan(block.values.min()))
    seen = _Seen(block.take(numbers[start:stop] - top), None, None, is_complete)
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

    def counts(self, like: Dataset) -> dict[Label, int] | None:
        if self._counts is None or like.labels is None:
            return None
        labels = labels_as(np.asarray(joined(self._firsts).labels), like.labels.dtype)
        return dict(zip(labels.tolist(), self._counts.values(), strict=True))


def _texts(block: Dataset) -> np.ndarray:
    return labels_as(np.asarray(block.labels), np.dtype(object))
