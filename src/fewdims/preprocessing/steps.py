"""Preprocessing steps applied to a data set, in memory or streamed, with its names and labels in step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from fewdims.io import Dataset
from fewdims.io.scanning.parts import Part, Rows
from fewdims.io.scanning.scan import Scan
from fewdims.io.scanning.survey import sample_of
from fewdims.matrix import as_matrix
from fewdims.matrix.lagged import between_blocks

from .datasets import all_rows
from .logarithms import CenteredLogRatio, CountNormalizer, LogTransform
from .selection import TopColumns
from .series import Difference, LagTransformer, Returns
from .spectra import Derivative, StandardNormalVariate
from .transformer import RowTransformer, Transformer

# What --preprocess calls each step.
STEPS: dict[str, type[Transformer]] = {
    "log": LogTransform,
    "counts": CountNormalizer,
    "clr": CenteredLogRatio,
    "snv": StandardNormalVariate,
    "derivative": Derivative,
    "diff": Difference,
    "returns": Returns,
}


def fit_steps(
    data: Dataset, words: Sequence[str], top_columns: int | None
) -> tuple[Dataset, list[tuple[str, Transformer]]]:
    """Fit and apply the steps in turn. Returns the prepared data, and the named steps of its pipeline."""
    if data.square:
        raise ValueError(f"This is a {data.square} matrix, and preprocessing needs the samples themselves.")
    steps = []
    for place, word in enumerate(words):
        repeats = words[:place].count(word)
        steps.append((f"{word}_{repeats + 1}" if repeats else word, STEPS[word]()))
    if top_columns is not None:
        steps.append(("top_columns", TopColumns(top_columns)))
    for _, step in steps:
        data = _transformed(data, step.fit(all_rows(data, on_host=True)))
    return data, steps


def apply_steps(data: Dataset, steps: Sequence[Transformer]) -> Dataset:
    """New rows, after fitted steps. Their columns have been matched to the model's already."""
    for step in steps:
        rows = all_rows(data, on_host=True)
        step.checked(
            rows if data.columns == tuple(getattr(step, "feature_names_in_", ())) else as_matrix(rows)
        )
        data = _transformed(data, step)
    return data


def _transformed(data: Dataset, step: Transformer) -> Dataset:
    prepared = _by_rows(data, step) if isinstance(step, RowTransformer) else _by_lags(data, step)
    return replace(prepared, notes=(*data.notes, step.describe()))


def _by_rows(data: Dataset, step: RowTransformer) -> Dataset:
    values = step.lazily(as_matrix(data.values)).collect()
    prepared = replace(data, values=values)
    if isinstance(step, TopColumns):
        # Columns without names keep their numbers in the file.
        names = tuple(data.columns[at] if data.columns else f"V{at + 1}" for at in step.columns_)
        prepared = replace(prepared, columns=names, image_shape=None)
    if data.whole is None:
        return prepared
    parts = [_Mapped(part.n_rows, part, step) for part in data.whole.parts]
    like = replace(
        data.whole.like, values=values[:0], columns=prepared.columns, image_shape=prepared.image_shape
    )
    return replace(prepared, whole=replace(data.whole, like=like, parts=parts))


def _by_lags(data: Dataset, step: LagTransformer) -> Dataset:
    values = step.change(data.values[:-1], data.values[1:])
    if data.whole is not None:
        like = replace(data.whole.like, values=values[:0])
        sample = sample_of(replace(data.whole, like=like, parts=_lagged_parts(data.whole, step)))
        return replace(sample, set_aside=data.set_aside, layout=data.layout)
    return replace(data.take(np.arange(1, data.n_rows)), values=values)


def _lagged_parts(scan: Scan, step: LagTransformer) -> list[Part]:
    """Each part needs the last row of the one before, so that it can still be read on its own."""
    last_rows = dict(scan.each(_last_row, "reading rows"))
    tops = accumulate((part.n_rows for part in scan.parts), initial=0)
    lagged = [
        _Lagged(part.n_rows if top else part.n_rows - 1, part, step, last_rows.get(top))
        for part, top in zip(scan.parts, tops, strict=False)
    ]
    return [part for part in lagged if part.n_rows > 0]


def _last_row(block: Dataset, top: int) -> tuple[int, np.ndarray]:
    return top + block.values.shape[0], block.values[-1:].copy()


@dataclass(frozen=True)
class _Mapped(Part):
    part: Part
    step: RowTransformer

    def rows(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        for rows in self.part.rows(n_bytes, extras):
            if rows.values.shape[0]:
                yield rows._replace(values=self.step.transform_block(rows.values))


@dataclass(frozen=True)
class _Lagged(Part):
    part: Part
    step: LagTransformer
    before: np.ndarray | None

    def rows(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        filled = (rows for rows in self.part.rows(n_bytes, extras) if rows.values.shape[0])
        before = self.before
        for rows in filled:
            (changes,) = between_blocks([rows.values], self.step.change, before)
            before, n_rows = rows.values[-1:].copy(), rows.values.shape[0]
            later = rows if changes.shape[0] == n_rows else rows.only(np.arange(n_rows) > 0)
            yield later._replace(values=changes)
