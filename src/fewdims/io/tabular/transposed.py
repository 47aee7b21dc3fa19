"""A table with a sample in each column, turned so that each is in a row."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..columns import as_text
from ..names import ID_HEADER
from ..options import ReadOptions
from ..wording import count, listing
from .block import Cells, Header, Numbers, Plan, Position, Reader
from .table import Table

_NAMES = "sample"


class TransposedReader:
    """A `Reader` with a row for each numeric column of another, and a column for each of its rows.

    The first column of text names the variables, and each row of words becomes a column of text.
    """

    def __init__(self, reader: Reader, options: ReadOptions) -> None:
        finder = reader.header.finder
        dropped, keys = finder.present(options.drop), finder.present([options.id])
        inner = replace(options, id=None, label=None, columns=(), drop=(), categorical=())
        table = Table([reader], inner, text=keys)
        header, first = table.header, table.names[0]
        may_name = [
            *keys,
            *header.index,
            *([first] if first in header.unnamed or ID_HEADER.fullmatch(first) else []),
        ]
        may_name = [name for name in may_name if table.levels(name) or header.typed]
        key = next(iter([*may_name, *(name for name in table.texts if not table.is_faulty(name))]), None)
        others = [name for name in table.names if name != key and name not in dropped]
        table.require_numbers([name for name in others if table.is_faulty(name)])
        samples = [name for name in others if table.is_numeric(name) and not np.isnan(table.range(name)[0])]
        if not samples:
            raise ValueError(f"{table.name} has no numeric column to take for a sample.")

        worded = [row for row in (*header.subheadings, *table.remarks) if len(row) == len(table.names)]
        titles = ["" if key is None else row[header.places[key]] for row in worded]
        variables = (
            [f"V{at + 1}" for at in range(table.n_rows)]
            if key is None
            else as_text(table.frame([key], [key])[key])
        )
        text = [*samples, *(row[header.places[name]] for row in worded for name in samples)]
        values = np.concatenate([rows.values for rows in table.rows(samples)]).T
        n_text = 1 + len(worded)
        numbers = Numbers(np.arange(n_text, n_text + table.n_rows), values)
        self._cells = Cells(len(samples), [numbers], np.arange(n_text), pa.array(text, pa.large_string()))

        names = Header.of(table.name, [*titles, *variables, _NAMES]).names
        names.insert(0, names.pop())
        unused = sorted(set(others).difference(samples), key=header.places.__getitem__)
        notes = (
            [f"Left out {count(len(unused), 'column')} with no numbers: {listing(unused, 5)}."]
            if unused
            else []
        )
        self.header = Header(
            table.name,
            names,
            index=(names[0],),
            text=frozenset(names[:n_text]),
            typed=True,
            layout=(*header.layout, "The table is transposed: each of its columns is a sample."),
            notes=(*header.notes, *notes),
            omissions=header.omissions,
            doubts=header.doubts,
        )
        self.options = replace(
            options,
            id=None if keys else options.id,
            drop=tuple(name for name in options.drop if not finder.present([name])),
            transpose=False,
            keep_rows=True,
        )

    def blocks(self, plan: Plan, start: Position | None = None) -> Iterator[Cells]:
        yield self._cells
