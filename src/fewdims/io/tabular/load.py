"""From a file to a typed table: find the layout, gather the cells, type the columns."""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..options import ReadOptions
from ..source import Source
from ..table import ID_HEADER, Finder, Table, default_name, distinct_names
from ..wording import quote
from . import clean
from .body import NoRowsError, collect, left_out
from .cells import decimal_votes, has_mark, is_blank
from .clean import Plain, at_once, find_plain, from_line
from .columns import Grid, Typist, as_typed, is_text
from .delimited import (
    BLANKS,
    GAPS,
    SEPARATORS,
    Row,
    examined,
    find_separator,
    first_lines,
    split,
    split_by_line,
    split_head,
    text_lines,
)
from .foreign import refuse_foreign
from .layout import Layout, find_layout
from .records import Columns, read_records, record_format
from .rows import without_empty_rows, without_totals
from .workbooks import as_text, is_workbook, read_sheet

_VOTERS = 2000
# Footnotes lie within this many bytes of the end.
_FOOT = 1 << 15
# A file this small is read again row by row, so that the error for a stray word can give its line.
_QUICKLY_REREAD = 1 << 19


@dataclass(frozen=True)
class Plan:
    """The names of the columns, and those that must be numbers or must stay text."""

    names: list[str]
    numeric: set[str]
    text: set[str]
    label: list[str]
    index: str | None
    unnamed: frozenset[str]

    def places(self, *more: str) -> set[int]:
        """Of the columns that must stay text, and of these."""
        return {at for at, name in enumerate(self.names) if name in self.text or name in more}

    def may_name_rows(self, name: str) -> bool:
        return name not in self.numeric and (name in self.unnamed or bool(ID_HEADER.fullmatch(name)))


def load_table(
    source: Source, options: ReadOptions, *, numeric: Sequence[str] = (), text: Sequence[str] = ()
) -> Table:
    """Read any kind of table. Columns in ``numeric`` and ``text`` get those types, if they are there."""
    wishes = Wishes(source.name, options, numeric, text)
    if is_workbook(source):
        table = _from_sheet(source, wishes)
    elif kind := record_format(source):
        table = records_table(*read_records(source, kind, options.encoding), kind, wishes)
    else:
        table = _from_text(source, wishes)
    # With columns named, a model is being applied or the user has looked, and each row gets its answer.
    return without_totals(table if options.columns else without_empty_rows(table))


@dataclass(frozen=True)
class Wishes:
    name: str
    options: ReadOptions
    numeric: Sequence[str]
    text: Sequence[str]

    def plan(self, header: Sequence[str], named: bool, index: int | None) -> Plan:
        names = distinct_names(header) if named else list(map(default_name, range(len(header))))
        unnamed = frozenset(
            name for name, cell in zip(names, header, strict=True) if named and is_blank(cell)
        )
        find = Finder(self.name, names, named).present
        index_name = None if index is None else names[index]
        numeric = set(find(self.numeric))
        text = set(find([*self.text, self.options.id, index_name])) - numeric
        return Plan(names, numeric, text, find([self.options.label]), index_name, unnamed)

    def plan_for(self, layout: Layout) -> Plan:
        return self.plan(
            layout.names or [""] * layout.width, bool(layout.names), 0 if layout.short_header else None
        )


def records_table(columns: Columns, index: str | None, kind: str, wishes: Wishes) -> Table:
    if not columns or not len(columns[0][1]):
        raise ValueError(f"{wishes.name} holds no rows.")
    names = [name for name, _ in columns]
    header = ["" if name == "__index_level_0__" else name for name in names]
    plan = wishes.plan(header, True, names.index(index) if index in names else None)
    if kind != "JSON file":  # Here a column is text because its writer said so.
        texts = {name for name, (_, cells) in zip(plan.names, columns, strict=True) if is_text(cells)}
        plan = replace(plan, text=plan.text | texts - plan.numeric)
    typist = Typist(wishes.name, None, wishes.options.missing, wishes.options.decimal)
    frame = _frame(Grid([cells for _, cells in columns]), plan, typist)
    return Table(wishes.name, frame, strays=typist.strays, index=plan.index, layout=(f"A {kind}.",))


def _from_sheet(source: Source, wishes: Wishes) -> Table:
    rows, origin = read_sheet(source, wishes.options)
    worded = partial(as_text, options=wishes.options)
    layout = find_layout(source.name, head := examined(list(worded(rows[:200]))), wishes.options)
    data, plan = [row for row in rows if row.line >= layout.start], wishes.plan_for(layout)
    voters = (row for row in chain(head, worded(rows[200:])) if row.line >= layout.start)
    typist = _typist(wishes, layout, voters, points_may_group=False)
    grid = typist.mark == "." and at_once(data, layout, plan.places(*plan.label), ".")
    return _table(grid or collect(source.name, worded(data), layout), layout, plan, typist, origin)


@dataclass(frozen=True)
class TextForm:
    """All that the first lines of a text file say about it. ``head`` holds its first rows of data."""

    sep: str
    layout: Layout
    head: list[Row]
    plan: Plan
    typist: Typist

    def plain(self) -> Plain | None:
        return find_plain(self.sep, self.typist.mark, self.layout.width, self.head, self.plan.places())

    def every_row(self, source: Source, skip: int, line: int, last: bool = True, small: bool = False) -> Grid:
        """The slow way, which takes any rows after ``skip`` lines. ``small`` ones may be typed at once."""
        singly = self.plan.places(*self.plan.label)

        def grid(splitter: Callable[..., Iterable[Row]]) -> Grid:
            rows = splitter(islice(text_lines(source), skip, None), self.sep, line)
            quick = small and at_once(rows := list(rows), self.layout, singly, self.typist.mark)
            return quick or collect(source.name, rows, self.layout, self.sep in (BLANKS, GAPS), last)

        try:
            return grid(partial(split, strict=True))
        except csv.Error:
            return grid(split_by_line)

    def table(self, grid: Grid) -> Table:
        parted = f"Text parted by {SEPARATORS.get(self.sep, quote(self.sep))}."
        origin = parted if self.layout.width > 1 else "Text in one column."
        return _table(grid, self.layout, self.plan, replace(self.typist, strays={}), origin)


def find_form(source: Source, wishes: Wishes) -> TextForm:
    """``source`` is UTF-8."""
    options = wishes.options
    skip = options.skip or 0
    head = first_lines(islice(text_lines(source), skip, None))
    refuse_foreign(source.name, head, skip)
    declared = re.fullmatch(r'"?sep=([^"])"?\W*', head[0].rstrip("\r\n")) if head else None  # Excel's hint.
    head, skip = (head[1:], skip + 1) if declared else (head, skip)
    sep = options.sep or (declared[1] if declared else "")
    sep, rows = (sep, split_head(head, sep, skip + 1)) if sep else find_separator(head, skip + 1)
    layout = find_layout(source.name, rows, options, sep in (BLANKS, GAPS))
    data = [row for row in rows if row.line >= layout.start]
    typist = _typist(wishes, layout, data, points_may_group=sep == ";")
    return TextForm(sep, layout, data, wishes.plan_for(layout), typist)


def _from_text(source: Source, wishes: Wishes) -> Table:
    if wishes.options.encoding:
        source = replace(source, content="".join(text_lines(source, wishes.options.encoding)).encode())
    form = find_form(source, wishes)
    start, small = form.layout.start, source.size < clean.SMALLEST
    if not small and (plain := form.plain()):
        grid = plain.read(from_line(source, start), source.size)
        table = form.table(grid) if grid else _with_oddities(source, form, plain)
        if table and not (table.strays and source.size < _QUICKLY_REREAD):
            return table
    return form.table(form.every_row(source, start - 1, start, small=small))


def _with_oddities(source: Source, form: TextForm, plain: Plain) -> Table | None:
    """Arrow parts all but the foot, which goes row by row. A fault gives None, as it needs its line."""
    body = bytes(from_line(source, form.layout.start))
    cut = body.rfind(b"\n", 0, max(len(body) - _FOOT, 0)) + 1
    if not cut or not (top := plain.read_as_text(memoryview(body)[:cut])):
        return None
    try:
        line = form.layout.start + body.count(b"\n", 0, cut)
        foot = form.every_row(Source(source.name, "", body[cut:]), 0, line)
    except NoRowsError:
        return None
    pairs: Any = zip(top.columns, foot.columns, strict=True)
    columns = [pa.chunked_array([*above.chunks, *below.chunks]) for above, below in pairs]
    table = form.table(Grid(columns, notes=foot.notes))
    return None if table.strays else table


def _typist(wishes: Wishes, layout: Layout, data: Iterable[Row], points_may_group: bool) -> Typist:
    is_numeric = list(map(set(layout.numeric).__contains__, range(layout.width)))
    marked = filter(has_mark, chain.from_iterable(compress(row.forms, is_numeric) for row in data))
    marks = [mark for mark, votes in decimal_votes(set(islice(marked, _VOTERS))).items() if votes]
    usual = marks[0] if len(marks) == 1 else None
    return Typist(wishes.name, None, wishes.options.missing, wishes.options.decimal, usual, points_may_group)


def _table(grid: Grid, layout: Layout, plan: Plan, typist: Typist, origin: str) -> Table:
    typist.lines, typist.named = grid.lines, layout.header is not None
    frame = _frame(grid, plan, typist)
    sentences = [origin]
    if (typist.decimal or typist.usual_decimal) == ",":
        sentences.append("Numbers have decimal commas.")
    if layout.header is None:
        sentences.append("There is no header, so the columns are V1, V2, ...; --header says otherwise.")
    else:
        short = ", with none for the row names" if layout.short_header else ""
        sentences.append(f"Line {layout.header.line} holds the column names{short}.")
    notes = (*left_out(layout.passed_over, "above the data"), *grid.notes)
    return Table(
        typist.name, frame, typist.named, plan.unnamed, typist.strays, plan.index, tuple(sentences), notes
    )


def _frame(grid: Grid, plan: Plan, typist: Typist) -> pd.DataFrame:
    columns = {
        name: _column(name, cells, plan, typist)
        for name, cells in zip(plan.names, grid.columns, strict=True)
        if cells is not None
    }
    if grid.matrix is None:
        return pa.table(columns).to_pandas()
    matrix, names = grid.matrix, [name for name in plan.names if name not in columns]
    if marks := typist.marked_numbers:
        ids = [plan.may_name_rows(name) and _are_ids(matrix[:, at]) for at, name in enumerate(names)]
        matrix = np.where(np.isin(matrix, marks) & ~np.array(ids), np.nan, matrix)
    frame = pd.DataFrame(matrix, columns=names, copy=False)
    for name, cells in columns.items():
        frame.insert(plan.names.index(name), name, cells.to_pandas())
    return frame


def _are_ids(numbers: np.ndarray) -> bool:
    """Among ids, a mark for missing such as 0 is one more id."""
    return bool(np.all(numbers == np.rint(numbers))) and len(np.unique(numbers)) == len(numbers)


def _column(name: str, cells: pa.ChunkedArray, plan: Plan, typist: Typist) -> pa.ChunkedArray:
    if name in plan.text:
        return as_typed(cells)
    if typist.missing and plan.may_name_rows(name):
        unmarked = replace(typist, missing=(), strays={}).type(name, cells)
        if not is_text(unmarked) and _are_ids(unmarked.to_numpy()):
            return unmarked
    typed = typist.type(name, cells, insist=name in plan.numeric)
    return as_typed(cells) if name in plan.label and typed.null_count else typed  # "None" may be a class.
