"""One pass that draws a sample of the rows, and counts the labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ..arrays.matrix import take
from ..columns import labels_as
from ..dataset import Dataset
from ..memory import free_bytes
from .scan import Scan

# As many as a chart draws.
_MOST_ROWS, _FEWEST_ROWS = 20_000, 100
_MOST_BYTES, _SAMPLES_IN_MEMORY = 1 << 25, 8
_MOST_LABELS = 1000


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
    drawn, firsts, counts, are_few = list[Dataset](), list[Dataset](), Counter[str](), True
    for picked, first_rows, own in scan.each(partial(_see, numbers, by_number), "sampling rows"):
        drawn.append(picked)
        if are_few := are_few and 0 < len(own) <= len(counts.keys() | own) <= _MOST_LABELS:
            firsts.append(first_rows.take([text not in counts for text in own]))
            counts.update(own)
    sample, label_counts = joined(drawn), None
    if are_few:
        classes = joined([*firsts, sample.take([])])
        sample = joined([sample, classes.take(~_texts(classes).isin(_texts(sample)))])
        label_counts = dict(zip(np.asarray(classes.labels).tolist(), counts.values(), strict=True))
    return replace(sample, whole=replace(scan, like=sample.take([]), label_counts=label_counts))


def _see(
    numbers: np.ndarray, by_number: bool, block: Dataset, top: int
) -> tuple[Dataset, Dataset, dict[str, int]]:
    """A block's rows of the sample and, if it has few labels, the first row and the count of each."""
    if by_number:
        block = replace(block, row_names=top + 1 + np.arange(block.n_rows))
    start, stop = np.searchsorted(numbers, [top, top + block.n_rows])
    codes = np.arange(0) if block.labels is None else pd.factorize(block.labels)[0]
    codes = codes if codes.max(initial=0) < _MOST_LABELS else codes[:0]
    _, rows, sizes = np.unique(codes, return_index=True, return_counts=True)
    firsts = block.take(rows)
    counts = dict(zip(_texts(firsts), sizes.tolist(), strict=True)) if len(rows) else {}
    return block.take(numbers[start:stop] - top), firsts, counts


def _texts(block: Dataset) -> pd.Series:
    return pd.Series(labels_as(np.asarray(block.labels), np.dtype(object)))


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
