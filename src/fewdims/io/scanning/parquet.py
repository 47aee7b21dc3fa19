"""Parquet shards, with plain or vector columns. A part is some row groups."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from ..options import ReadOptions
from ..roles import assign_roles
from ..source import Source, damage_reported
from ..table import text_columns, with_integers
from ..tabular.columns import Typist, as_typed, is_text
from ..tabular.load import Wishes, records_table
from ..tabular.records import flatten, saved_index, vector_length
from ..tabular.rows import Subtotals, empty_rows, may_end_in_totals, titles_with_total, totals
from ..wording import count, listing, quote
from .parts import (
    PART_BYTES,
    Part,
    Report,
    Rows,
    blank_columns,
    changed,
    require_blank,
    require_columns,
    without_rows,
)

KIND = "Parquet file"
_HEAD_CELLS, _FEWEST_HEAD_ROWS = 1 << 20, 100
# Arrow keeps several bytes of its own for each value that it decodes.
_MOST_BLOCK_CELLS = 1 << 21
_FOOT_ROWS = 50


@contextmanager
def _opened(source: Source) -> Iterator[parquet.ParquetFile]:
    reported = damage_reported(source.name, KIND, pa.ArrowException)
    with reported, parquet.ParquetFile(source.path, buffer_size=1 << 16, pre_buffer=False) as file:
        yield file


def footprint(source: Source) -> int:
    with _opened(source) as file:
        return 8 * sum(_cells(file.metadata.row_group(group)) for group in range(file.num_row_groups))


def _has_nulls(group: parquet.RowGroupMetaData) -> bool:
    counts = (group.column(at).statistics for at in range(group.num_columns))
    return any(column is not None and column.null_count for column in counts)


def _cells(group: parquet.RowGroupMetaData) -> int:
    return sum(group.column(at).num_values for at in range(group.num_columns))


@dataclass(frozen=True)
class _Form:
    """``fields`` gives the columns that each field of the files spreads over, and ``used`` are the values."""

    fields: dict[str, list[str]]
    vectors: frozenset[str]
    used: tuple[str, ...]
    dtype: np.dtype
    options: ReadOptions

    def holding(self, names: Sequence[str]) -> list[str]:
        wanted = set(names)
        return [field for field, columns in self.fields.items() if not wanted.isdisjoint(columns)]

    def values(self, batch: pa.Table, typist: Typist) -> np.ndarray:
        columns: dict[str, np.ndarray] = {}
        for field in self.holding(self.used):
            if field not in self.vectors:
                columns |= self._numbers(batch, field, typist)
                continue
            vectors = self._vectors(batch, field, typist)
            if tuple(self.fields[field]) == self.used:
                return vectors
            columns |= zip(self.fields[field], vectors.T, strict=True)
        return np.array([columns[name] for name in self.used], self.dtype).T

    def extras(self, batch: pa.Table, names: Sequence[str], typist: Typist) -> dict[str, pd.Series]:
        columns = {name: cells for field in self.holding(names) for name, cells in self._spread(batch, field)}
        typed = {name: as_typed(columns[name]) if is_text(columns[name]) else columns[name] for name in names}
        return dict(with_integers(pa.table(typed).to_pandas()).items()) if names else {}

    def _spread(self, batch: pa.Table, field: str) -> Iterator[tuple[str, pa.ChunkedArray]]:
        return zip(self.fields[field], (cells for _, cells in flatten(field, batch[field])), strict=True)

    def _numbers(self, batch: pa.Table, field: str, typist: Typist) -> dict[str, np.ndarray]:
        used, numbers = set(self.used) if len(self.fields[field]) > 1 else self.fields[field], {}
        for name, cells in self._spread(batch, field):
            if name in used:
                numbers[name] = typist.type(name, cells, insist=True).to_numpy()
        for complaint in typist.strays.values():
            raise ValueError(complaint)
        return numbers

    def _vectors(self, batch: pa.Table, field: str, typist: Typist) -> np.ndarray:
        cells, length = batch[field], len(self.fields[field])
        lengths = pc.list_value_length(cells).fill_null(length).to_numpy()
        for row in np.flatnonzero(lengths != length)[:1]:
            raise ValueError(
                f"Row {typist.rows_above + row + 1}, column {quote(field)} of {typist.name} holds a vector "
                f"of length {lengths[row]:,}, but the first rows have length {length:,}."
            )
        present = typist.type(field, pc.list_flatten(cells)).to_numpy().reshape(-1, length)
        if not cells.null_count:
            return present.astype(self.dtype, copy=False)
        vectors = np.full((len(cells), length), np.nan, self.dtype)
        vectors[cells.is_valid().to_numpy()] = present
        return vectors


@dataclass(frozen=True)
class _Groups(Part):
    """``left_out`` are the rows of these groups, by their numbers in the file, that are not data."""

    source: Source
    groups: list[int]
    rows_above: int
    form: _Form
    left_out: tuple[int, ...] = ()

    def rows(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        return without_rows(self._every_row(n_bytes, extras), self.left_out, self.rows_above)

    def without(self, rows: Sequence[int]) -> "_Groups":
        return replace(self, n_rows=self.n_rows - len(rows), left_out=(*self.left_out, *rows))

    def frames(self, others: Sequence[str]) -> Iterator[pd.DataFrame]:
        """The values and other columns side by side, under the rows' numbers in the file."""
        top = self.rows_above
        for values, extras in self._every_row(PART_BYTES, others):
            frame = pd.concat([pd.DataFrame(extras), pd.DataFrame(values, columns=self.form.used)], axis=1)
            yield frame.set_axis(range(top, top := top + len(values))).drop(
                list(self.left_out), errors="ignore"
            )

    def may_have_empty_rows(self) -> bool:
        """Going by one column, or for a vector, which costs a whole pass, by the counts of nulls."""
        if self.form.holding(self.form.used[:1])[0] in self.form.vectors:
            with _opened(self.source) as file:
                return any(_has_nulls(file.metadata.row_group(group)) for group in self.groups)
        first = replace(self, form=replace(self.form, used=self.form.used[:1]))
        return any(np.isnan(values).any() for values in first.blocks(PART_BYTES))

    def _every_row(self, n_bytes: int, extras: Sequence[str]) -> Iterator[Rows]:
        form, options = self.form, self.form.options
        typist = Typist(self.source.name, None, options.missing, options.decimal, rows_above=self.rows_above)
        height = max(1, min(n_bytes // form.dtype.itemsize, _MOST_BLOCK_CELLS) // len(form.used))
        with _opened(self.source) as file:
            require_columns(self.source.name, file.schema_arrow.names, form.holding(extras))
            heights = _heights(file)
            if sum(heights[self.groups[0] : self.groups[-1] + 1]) != self.n_rows + len(self.left_out):
                raise changed(self.source.name)
            for batch in file.iter_batches(height, self.groups, form.holding([*form.used, *extras])):
                table = pa.table(batch)
                yield Rows(form.values(table, typist), form.extras(table, extras, typist))
                typist.rows_above += len(table)


class ParquetShards:
    def __init__(self, sources: Sequence[Source], options: ReadOptions) -> None:
        self._files = [(source, *_header(source)) for source in sources]
        filled = [(source, schema) for source, schema, heights in self._files if sum(heights)]
        if not filled:
            raise ValueError(f"{sources[0].name} holds no rows.")
        first, schema = filled[0]
        rows = _first_rows(first)
        spread = {field: flatten(field, rows[field]) for field in rows.column_names}
        columns = [column for parts in spread.values() for column in parts]
        wishes = Wishes(first.name, options, options.columns, ())
        table = records_table(columns, saved_index(schema), KIND, wishes)
        head, names = assign_roles(table, options), iter(table.frame.columns)
        self._form = _Form(
            {field: list(islice(names, len(parts))) for field, parts in spread.items()},
            frozenset(field for field in spread if vector_length(rows[field])),
            head.columns or (),
            np.dtype(np.float64),
            options,
        )
        fields = self._form.holding(self._form.used)
        roles = self._form.holding([name for name in (head.id_name, head.label_name) if name])
        for source, other in filled[1:]:
            expected = [*fields, *roles] if options.columns else schema.names
            require_columns(source.name, other.names, expected, first.name, only=not options.columns)
            for field in fields:
                _require_alike(field, source.name, other, first.name, schema)
        if {_leaf(other.field(field).type) for _, other in filled for field in fields} <= _SINGLE:
            self._form = replace(self._form, dtype=np.dtype(np.float32))
        self.head = replace(head, values=head.values.astype(self._form.dtype))

    def cut(self, report: Report) -> list[Part]:
        parts: list[_Groups] = []
        most = PART_BYTES // (len(self._form.used) * self._form.dtype.itemsize)
        for source, schema, heights in self._files:
            runs: list[_Groups] = []
            for group, height in enumerate(heights):
                if runs and runs[-1].n_rows + height <= most:
                    runs[-1] = replace(
                        runs[-1], n_rows=runs[-1].n_rows + height, groups=[*runs[-1].groups, group]
                    )
                elif height:
                    runs.append(_Groups(height, source, [group], sum(heights[:group]), self._form))
            runs = self._without_empty_rows(runs)
            if runs and (texts := self._texts_in(schema)):
                runs = self._without_subtotals(self._without_totals(runs, texts), texts[:2])
            parts += filter(lambda run: run.n_rows, runs)
        for part in parts if (blank := blank_columns(self.head)) else ():
            for rows in part.rows(PART_BYTES, blank):
                require_blank(rows.extras, part.source.name)
        return list(parts)

    def _without_empty_rows(self, runs: list[_Groups]) -> list[_Groups]:
        if self._form.options.columns:  # With columns named, each row gets its answer.
            return runs
        for at, run in enumerate(runs):
            if run.may_have_empty_rows():
                frames = run.frames(list(self.head.extras))
                runs[at] = run.without([row for frame in frames for row in frame.index[empty_rows(frame)]])
        if n_empty := sum(len(run.left_out) for run in runs):
            self._note(f"Left out {count(n_empty, 'row')} of {runs[0].source.name} with no value at all.")
        return runs

    def _texts_in(self, schema: pa.Schema) -> list[str]:
        present = set(schema.names)
        return [name for name in text_columns(self.head.extras) if self._form.holding([name])[0] in present]

    def _without_totals(self, runs: list[_Groups], texts: list[str]) -> list[_Groups]:
        """The sums take a pass, which is made only if the text in the last row may name a total."""
        with _opened(runs[-1].source) as file:
            batches = file.iter_batches(row_groups=runs[-1].groups[-1:], columns=self._form.holding(texts))
            last = pa.table(deque(batches, 1)[0][-1:])
        if not may_end_in_totals(pd.DataFrame(self._form.extras(last, texts, Typist("")))):
            return runs
        sums, counts, foot = 0, 0, None
        for frame in (frame for run in runs for frame in run.frames(texts)):
            foot = frame if foot is None else pd.concat([foot, frame])
            above, foot = foot.iloc[:-_FOOT_ROWS, len(texts) :].astype(float), foot.iloc[-_FOOT_ROWS:]
            sums, counts = sums + above.sum(), counts + above.count()
        if foot is None or not (titles := totals(foot, sums, counts)):
            return runs
        self._note(f"Left out {listing(titles)} at the foot of {runs[0].source.name}.")
        return _without(runs, foot.index[-len(titles) :])

    def _without_subtotals(self, runs: list[_Groups], texts: list[str]) -> list[_Groups]:
        """A pass over these columns alone tells whether the sums are needed."""
        with _opened(runs[0].source) as file:
            batches = map(pa.table, file.iter_batches(columns=self._form.holding(texts)))
            if not any(
                titles_with_total(pd.DataFrame(self._form.extras(b, texts, Typist("")))) for b in batches
            ):
                return runs
        subtotals = Subtotals()
        for frame in (frame for run in runs for frame in run.frames(texts)):
            titles = titles_with_total(frame[texts])
            subtotals.add(frame.iloc[:, len(texts) :].to_numpy(), titles)
        if found := subtotals.found():
            self._note(subtotals.note(f" of {runs[0].source.name}"))
        # These rows were counted without those that had been left out already.
        rows, gone = np.array(list(found), int), np.sort([row for run in runs for row in run.left_out])
        return _without(runs, rows + np.searchsorted(gone - np.arange(len(gone)), rows, "right"))

    def _note(self, sentence: str) -> None:
        self.head = replace(self.head, notes=(*self.head.notes, sentence))


def _without(runs: list[_Groups], rows: Iterable[int]) -> list[_Groups]:
    """Leave out rows by their numbers in the file."""
    numbers, stops = np.array(rows, int), [*(run.rows_above for run in runs[1:]), np.inf]
    return [
        run.without(numbers[(run.rows_above <= numbers) & (numbers < stop)].tolist())
        for run, stop in zip(runs, stops, strict=True)
    ]


_SINGLE = {pa.float32(), pa.float16()}


def _header(source: Source) -> tuple[pa.Schema, list[int]]:
    with _opened(source) as file:
        return file.schema_arrow, _heights(file)


def _heights(file: parquet.ParquetFile) -> list[int]:
    return [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]


def _first_rows(source: Source) -> pa.Table:
    with _opened(source) as file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        width = next(_cells(group) // group.num_rows for group in groups if group.num_rows)
        height, batches = max(_FEWEST_HEAD_ROWS, _HEAD_CELLS // width), []
        for batch in file.iter_batches(height):
            batches.append(batch)
            if sum(map(len, batches)) >= height:
                break
        return pa.Table.from_batches(batches)


def _leaf(kind: pa.DataType) -> pa.DataType:
    return _leaf(kind.value_type) if hasattr(kind, "value_type") else kind


def _require_alike(field: str, name: str, schema: pa.Schema, first: str, expected: pa.Schema) -> None:
    """Whole numbers in one shard may be floats in another, but not text, nor vectors of another length."""
    ours, theirs = (side.field(field).type for side in (schema, expected))
    sizes = {kind.list_size for kind in (ours, theirs) if hasattr(kind, "list_size")}
    shapes = {(kind.num_fields, is_text(pa.chunked_array([], _leaf(kind)))) for kind in (ours, theirs)}
    if len(sizes) > 1 or (len(shapes) > 1 and not pa.types.is_null(ours)):
        raise ValueError(f"{name} has other columns than {first}: {quote(field)} is {ours}, not {theirs}.")
