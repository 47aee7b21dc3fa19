"""Pieces of a file whose rows come with their names and labels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from ..dataset import Dataset
from ..roles import NO_VALUES, as_labels, as_text
from ..wording import listing, quote

if TYPE_CHECKING:
    import pandas as pd

# A cluster's worker holds a whole part.
PART_BYTES = 2**27

Report = Callable[[int, int], None]
Test = Callable[[Dataset], np.ndarray]


class Rows(NamedTuple):
    values: np.ndarray
    extras: dict[str, pd.Series]

    def only(self, keep: np.ndarray) -> Rows:
        extras = {name: cells[keep].reset_index(drop=True) for name, cells in self.extras.items()}
        return Rows(self.values[keep], extras)


class Shards(Protocol):
    """Files of one format, whose headers agree. ``head`` holds the first rows of the first."""

    head: Dataset

    def cut(self, report: Report) -> list[Part]:
        """Where that takes reading, ``report(done, total)`` hears how far it is."""


@dataclass(frozen=True)
class Part:
    """A `pieces.Piece` that can also give columns which are not among the values."""

    n_rows: int

    def rows(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        raise NotImplementedError

    def blocks(self, n_bytes: int) -> Iterator[np.ndarray]:
        return (rows.values for rows in self.rows(n_bytes, ()))

    def datasets(self, n_bytes: int, like: Dataset) -> Iterator[Dataset]:
        """Blocks with the roles and the extra columns of ``like``."""
        return (as_dataset(rows, like) for rows in self.rows(n_bytes, extras_of(like)) if len(rows.values))


def extras_of(like: Dataset) -> list[str]:
    roles = (name for name in (like.id_name, like.label_name) if name is not None)
    return list(dict.fromkeys([*roles, *like.extras]))


def as_dataset(rows: Rows, like: Dataset) -> Dataset:
    import pandas as pd

    return replace(
        like,
        values=rows.values,
        row_names=None if like.id_name is None else as_text(rows.extras[like.id_name]),
        labels=None if like.label_name is None else as_labels(rows.extras[like.label_name]),
        extras=pd.DataFrame({name: rows.extras[name] for name in like.extras}),
    )


@dataclass(frozen=True)
class Labelled(Part):
    """A part with labels that come from another file."""

    part: Part
    name: str
    labels: np.ndarray

    def rows(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        import pandas as pd

        top = 0
        for values, own in self.part.rows(n_bytes, [name for name in extras if name != self.name]):
            yield Rows(values, own | {self.name: pd.Series(self.labels[top : (top := top + len(values))])})


@dataclass(frozen=True)
class Picked(Part):
    """The rows of a part that pass a test, which sees them with the roles of ``like``."""

    part: Part
    like: Dataset
    test: Test

    def rows(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        for rows in self.part.rows(n_bytes, list(dict.fromkeys([*extras, *extras_of(self.like)]))):
            if len(rows.values) and (keep := self.test(as_dataset(rows, self.like))).any():
                yield Rows(rows.values, {name: rows.extras[name] for name in extras}).only(keep)


def without_rows(blocks: Iterable[Rows], left_out: Sequence[int], top: int = 0) -> Iterator[Rows]:
    """``top`` is the number of the first row."""
    for rows in blocks:
        keep = ~np.isin(np.arange(top, top := top + len(rows.values)), left_out)
        if keep.all():
            yield rows
        elif keep.any():
            yield rows.only(keep)


def require_columns(
    name: str,
    found: Sequence[str],
    expected: Sequence[str],
    first: str = "the first file",
    only: bool = False,
) -> None:
    """Refuse a shard that lacks a column of the first shard or, if ``only`` those may be there, has more."""
    present, known = set(found), set(expected)
    faults = {
        "lacks": [column for column in expected if column not in present],
        "also has": [column for column in found if only and column not in known],
    }
    if said := [f"{fault} {listing(columns, 5)}" for fault, columns in faults.items() if columns]:
        raise ValueError(
            f"{name} has other columns than {first}: it {', and '.join(said)}. "
            "Leave that file out, or give --columns that all the files have."
        )


def blank_columns(head: Dataset) -> list[str]:
    return [name for name, reason in head.set_aside.items() if reason == NO_VALUES]


def require_blank(columns: dict[str, pd.Series], name: str) -> None:
    """A column that was set aside for being blank in the first rows must not hide numbers further down."""
    import pandas as pd

    for column, cells in columns.items():
        if pd.to_numeric(cells.astype(str).str.replace(",", "."), errors="coerce").notna().any():
            raise ValueError(
                f"Column {quote(column)} is blank in the first rows, but holds numbers further on in {name}. "
                f"Name the columns to use with --columns, or give --drop {quote(column)}."
            )


def changed(name: str) -> ValueError:
    return ValueError(f"{name} has changed since it was first read.")
