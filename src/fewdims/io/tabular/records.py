"""The readers of tables that name and type their own columns, and so come as Arrow's tables."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from ..formats import Format
from ..source import Source, changed, damage_reported
from .block import Cells, Header, Numbers, Plan, Position, joined_text
from .parsing import as_matrix

_INDEX_WITH_NO_NAME = "__index_level_"
_FIRST_ROWS = 1024


class _Fields:
    """How the fields of a schema spread over columns. ``lengths`` are those of its fields of vectors."""

    def __init__(self, source: str, schema: pa.Schema, lengths: Mapping[str, int], origin: str) -> None:
        self.lengths, self.first_place = lengths, dict[str, int]()
        self.owners: list[str] = []
        names, is_text = list[str](), list[bool]()
        for field in schema:
            self.first_place[field.name] = len(names)
            for name, cells in _leaves(field.name, pa.chunked_array([], field.type)):
                length = lengths.get(name)
                names += [f"{name}[{at}]" for at in range(length)] if length else [name]
                is_text += [not (length or _is_number(cells.type))] * (length or 1)
            self.owners += [field.name] * (len(names) - len(self.owners))
        header = Header.of(source, ["" if name.startswith(_INDEX_WITH_NO_NAME) else name for name in names])
        saved = (schema.pandas_metadata or {}).get("index_columns", [])
        index = tuple(header.names[names.index(name)] for name in saved if name in names)
        text = frozenset(name for name, flag in zip(header.names, is_text, strict=True) if flag)
        self.header = replace(header, index=index, text=text, typed=True, layout=(origin,))

    def cells(self, table: pa.Table) -> Cells:
        """Some rows of some of the fields."""
        groups, plain, texts = list[Numbers](), dict[int, pa.ChunkedArray](), dict[int, pa.ChunkedArray]()
        for field, column in zip(table.column_names, table.columns, strict=True):
            place = self.first_place[field]
            for name, cells in _leaves(field, column):
                if length := self.lengths.get(name):
                    groups.append(Numbers(np.arange(place, place + length), self._vectors(name, cells)))
                elif _is_number(cells.type):
                    plain[place] = cells
                else:
                    texts[place] = _as_text(cells)
                place += length or 1
        for _, alike in groupby(plain, lambda place: plain[place].type):
            places = list(alike)
            columns = [plain[place] for place in places]
            groups.append(Numbers(np.array(places), as_matrix(pa.table(columns, list(map(str, places))))))
        return Cells(len(table), groups, np.array(list(texts), int), joined_text(list(texts.values())))

    def _vectors(self, name: str, cells: pa.ChunkedArray) -> np.ndarray:
        length = self.lengths[name]
        if _vector_lengths(cells) - {length}:
            raise ValueError(
                f"Not all the vectors in column {name!r} of {self.header.source} have {length:,} values."
            )
        present = cells.drop_null()
        while hasattr(present.type, "value_type"):
            present = pc.list_flatten(present)
        values = _plain(present).to_numpy().reshape(-1, length)
        if not cells.null_count:
            return values
        vectors = np.full((len(cells), length), np.nan, np.result_type(values, np.float32))
        vectors[cells.is_valid().to_numpy()] = values
        return vectors


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """In the nearest type that NumPy has too."""
    kind = cells.type
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(pa.chunked_array([chunk.storage for chunk in cells.chunks], kind.storage_type))
    if pa.types.is_dictionary(kind):
        return cells.cast(kind.value_type)
    if pa.types.is_decimal(kind) or pa.types.is_null(kind):
        return cells.cast(pa.float64())
    return cells.cast(pa.float32()) if pa.types.is_float16(kind) else cells


def _leaves(name: str, cells: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """A column, or each field of a struct."""
    cells = _plain(cells)
    if not pa.types.is_struct(cells.type):
        yield name, cells
        return
    for field, inner in zip(cells.type, cells.flatten(), strict=True):
        yield from _leaves(f"{name}.{field.name}", inner)


def _vector_lengths(cells: pa.ChunkedArray) -> set[int]:
    """The count of numbers in a cell, which is 0 unless all are lists or tensors of one shape."""
    cells, length = cells.drop_null(), 1
    if not (pa.types.is_nested(cells.type) and len(cells)):
        return set()
    while hasattr(cells.type, "value_type"):
        sides = pc.unique(pc.list_value_length(cells)).to_pylist()
        if len(sides) != 1 or not sides[0]:
            return {0}
        cells, length = pc.list_flatten(cells), length * sides[0]
    return {length if _is_number(cells.type) else 0}


def _lengths_in(tables: Iterator[pa.Table]) -> dict[str, int]:
    """The length of each column of vectors. A ragged column has none, and counts as text."""
    found: dict[str, set[int]] = {}
    for table in tables:
        for field, column in zip(table.column_names, table.columns, strict=True):
            for name, cells in _leaves(field, column):
                found.setdefault(name, set()).update(_vector_lengths(cells))
    return {name: max(lengths) for name, lengths in found.items() if len(lengths) == 1}


def _as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return cells.cast(pa.large_string())
    except pa.ArrowException:
        return texts_of(cells.to_pylist())


def texts_of(values: Sequence[object]) -> pa.ChunkedArray:
    # JSON can spell half of a surrogate pair, which UTF-8 cannot.
    texts = ["" if value is None else str(value).encode(errors="replace").decode() for value in values]
    return pa.chunked_array([texts], pa.large_string())


class ArrowReader:
    """A `Reader` of a table in memory."""

    def __init__(self, source: str, table: pa.Table, origin: str) -> None:
        metadata, names = table.schema.metadata, table.column_names
        if len(set(names)) < len(names):
            table = table.rename_columns(Header.of(source, names).names).replace_schema_metadata(metadata)
        fields = _Fields(source, table.schema, _lengths_in(iter([table])), origin)
        self.header, self._cells = fields.header, fields.cells(table)

    def blocks(self, plan: Plan, start: Position | None = None) -> Iterator[Cells]:
        yield self._cells


class ParquetReader:
    """A `Reader` of a Parquet file. ``keys`` are columns that its place in a Hive folder gives it."""

    def __init__(self, source: Source, keys: Mapping[str, object] | None = None) -> None:
        self._source = source.unpacked()
        self._stamp = self._source.stamp
        with self._opened() as file:
            schema, groups = file.schema_arrow, range(file.num_row_groups)
            self._heights = [file.metadata.row_group(group).num_rows for group in groups]
            self._keys = {key: value for key, value in (keys or {}).items() if key not in schema.names}
            self._ranges = {} if keys else _saved_ranges(schema)
            for name in [*self._keys, *self._ranges]:
                schema = schema.append(
                    pa.field(name, pa.large_string() if name in self._keys else pa.int64())
                )
            self._fields = _Fields(source.name, schema, self._lengths(file), Format.PARQUET.sentence)
        if self._ranges:
            self._fields.header = replace(self._fields.header, index=(self._fields.header.names[-1],))
        self.header = self._fields.header

    def blocks(self, plan: Plan, start: Position | None = None) -> Iterator[Cells]:
        if self._source.stamp != self._stamp:
            raise changed(self.header.source)
        owners = zip(self._fields.owners, self.header.names, strict=True)
        fields = dict.fromkeys(owner for owner, name in owners if plan.wanted is None or name in plan.wanted)
        stored = [field for field in fields if field not in self._keys and field not in self._ranges]
        height = max(1, plan.n_bytes // (4 * len(self.header.names)))
        first = start.offset if start else 0
        top, n_rows = sum(self._heights[:first]), sum(self._heights)
        with self._opened() as file:
            for group in range(first, len(self._heights)):
                for number, batch in enumerate(file.iter_batches(height, [group], stored)):
                    cells = self._fields.cells(self._with_implied(batch, top))
                    top += len(batch)
                    position = None if number else Position(group)
                    yield replace(cells, n_rows=len(batch), start=position, progress=top / n_rows)

    def _with_implied(self, batch: pa.RecordBatch, top: int) -> pa.Table:
        """With the columns that are not stored: the folder's keys, and an index saved as a range."""
        columns = dict(zip(batch.column_names, batch.columns, strict=True))
        for name, value in self._keys.items():
            columns[name] = pa.repeat("" if value is None else str(value), len(batch))
        for name, numbers in self._ranges.items():
            columns[name] = pa.array(numbers.start + numbers.step * np.arange(top, top + len(batch)))
        return pa.table(columns)

    def _lengths(self, file: parquet.ParquetFile) -> dict[str, int]:
        """From the first rows, if the file's counts of values bear them out; or else from all the rows."""
        kinds = zip(file.schema_arrow.names, file.schema_arrow.types, strict=True)
        nested = [name for name, kind in kinds if getattr(kind, "storage_type", kind).num_fields]
        if not nested or not sum(self._heights):
            return {}
        first = next(batch for batch in file.iter_batches(_FIRST_ROWS, columns=nested) if len(batch))
        lengths = _lengths_in(iter([pa.table(first)]))
        groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
        n_values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
        width = file.metadata.num_columns + sum(length - 1 for length in lengths.values())
        if n_values == width * sum(self._heights):
            return lengths
        return _lengths_in(map(pa.table, file.iter_batches(_FIRST_ROWS, columns=nested)))

    @contextmanager
    def _opened(self) -> Iterator[parquet.ParquetFile]:
        content = self._source.content
        stream = pa.BufferReader(content) if isinstance(content, bytes) else content
        with (
            damage_reported(self._source.name, Format.PARQUET, pa.ArrowException),
            parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False) as file,
        ):
            yield file


def _saved_ranges(schema: pa.Schema) -> dict[str, range]:
    """The index, if pandas saved it as a range and it says more than the rows' positions."""
    for saved in (schema.pandas_metadata or {}).get("index_columns", []):
        if (
            isinstance(saved, dict)
            and (saved["name"] or saved["step"] != 1)
            and saved["name"] not in schema.names
        ):
            return {saved["name"] or _INDEX_WITH_NO_NAME: range(saved["start"], saved["stop"], saved["step"])}
    return {}


def parquet_bytes(source: Source) -> int:
    """About how much memory the values in a Parquet file take."""
    with damage_reported(source.name, Format.PARQUET, pa.ArrowException):
        metadata = parquet.read_metadata(source.path)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return 8 * sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
