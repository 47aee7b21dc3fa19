"""Pieces of a file whose rows come with their names and labels."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from fewdims.typing import Block, BoolArray

from ..columns import as_labels, as_text
from ..dataset import Dataset

# A cluster's worker holds a whole part.
PART_BYTES = 2**27

Test: TypeAlias = Callable[[Dataset], BoolArray]


class Rows(NamedTuple):
    values: Block
    extras: dict[str, pd.Series]
    times: np.ndarray | None = None

    @property
    def n_rows(self) -> int:
        return self.values.shape[0]

    def only(self, keep: BoolArray) -> Rows:
        extras = {name: cells[keep].reset_index(drop=True) for name, cells in self.extras.items()}
        return Rows(self.values[keep], extras, None if self.times is None else self.times[keep])


@dataclass(frozen=True, eq=False)
class Part:
    """A `pieces.Piece` that can also give columns which are not among the values."""

    n_rows: int

    def rows(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        raise NotImplementedError

    def blocks(self, n_bytes: int) -> Iterator[Block]:
        return (rows.values for rows in self.rows(n_bytes, ()))

    def datasets(self, n_bytes: int, like: Dataset) -> Iterator[Dataset]:
        """Blocks with the roles and the extra columns of ``like``."""
        return (as_dataset(rows, like) for rows in self.rows(n_bytes, extras_of(like)) if rows.n_rows)


def extras_of(like: Dataset) -> list[str]:
    roles = (name for name in (like.id_name, like.label_name, like.time_name) if name is not None)
    return list(dict.fromkeys([*roles, *like.extras]))


def as_dataset(rows: Rows, like: Dataset) -> Dataset:
    return replace(
        like,
        values=rows.values,
        row_names=None if like.id_name is None else as_text(rows.extras[like.id_name]),
        labels=None if like.label_name is None else as_labels(rows.extras[like.label_name]),
        times=rows.times,
        extras=pd.DataFrame({name: rows.extras[name] for name in like.extras}),
    )


def rows_of(data: Dataset, extras: Sequence[str]) -> Rows:
    roles = {data.id_name: data.row_names, data.label_name: data.labels}
    columns = {name: data.extras[name] if name in data.extras else pd.Series(roles[name]) for name in extras}
    return Rows(data.values, columns, data.times)


@dataclass(frozen=True, eq=False)
class Loaded(Part):
    """A matrix in memory."""

    data: Dataset

    def rows(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        yield rows_of(self.data, extras)


@dataclass(frozen=True, eq=False)
class Annotated(Part):
    """A part with further columns, which come from another file."""

    part: Part
    columns: pd.DataFrame

    def rows(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        top, added = 0, [name for name in extras if name in self.columns]
        for rows in self.part.rows(n_bytes, [name for name in extras if name not in self.columns]):
            columns = self.columns[added].iloc[top : top + rows.n_rows].reset_index(drop=True)
            yield rows._replace(extras=rows.extras | dict(columns.items()))
            top += rows.n_rows


def annotated(parts: Sequence[Part], columns: pd.DataFrame) -> list[Part]:
    """``columns`` has a row for each row of the parts."""
    stops = np.cumsum([part.n_rows for part in parts])
    return [
        Annotated(part.n_rows, part, columns.iloc[stop - part.n_rows : stop])
        for part, stop in zip(parts, stops, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class Picked(Part):
    """The rows of a part that pass a test, which sees them with the roles of ``like``."""

    part: Part
    like: Dataset
    test: Test

    def rows(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        for rows in self.part.rows(n_bytes, list(dict.fromkeys([*extras, *extras_of(self.like)]))):
            if rows.n_rows and (keep := self.test(as_dataset(rows, self.like))).any():
                yield rows._replace(extras={name: rows.extras[name] for name in extras}).only(keep)
