"""The readers of tables that name and type their own columns, and so come as Arrow's tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from ..formats import Format
from ..source import Source, damage_reported
from .block import Cells, Header, Held, Numbers, Plan, Position
from .cells import trimmed

_INDEX_WITH_NO_NAME, _FIRST_ROWS = "__index_level_", 1024


class _Fields:
    """How the fields of a schema spread over columns. ``lengths`` are those of its fields of vectors."""

    def __init__(self, source: str, schema: pa.Schema, lengths: Mapping[str, int], origin: str) -> None:
        self._lengths, self._places, self.owners = lengths, dict[str, int](), list[str]()
        names, text = list[str](), list[int]()
        for field, name, cells in _leaves(pa.Table.from_batches([], schema)):
            self._places[name], length = len(names), lengths.get(name)
            text += [] if length or _is_number(cells.type) else [len(names)]
            names += [f"{name}[{at}]" for at in range(length)] if length else [name]
            self.owners += [field] * (length or 1)
        header = Header.of(source, ["" if name.startswith(_INDEX_WITH_NO_NAME) else name for name in names])
        saved = [_index_name(level) for level in (schema.pandas_metadata or {}).get("index_columns", [])]
        index = tuple(header.names[names.index(name)] for name in saved if name in names)
        declared = frozenset(header.names[at] for at in text)
        self.header = replace(header, index=index, text=declared, typed=True, layout=(origin,))

    def cells(self, table: pa.Table) -> Cells:
        """Some rows of some of the fields."""
        groups, texts, by_type = list[Numbers](), dict[int, pa.Array](), defaultdict[str, dict](dict)
        for _, name, cells in _leaves(table) if len(table) else ():
            place = self._places[name]
            if length := self._lengths.get(name):
                groups.append(Numbers(np.arange(place, place + length), self._vectors(name, cells)))
            elif _is_number(cells.type):
                by_type[cells.type][place] = cells
            else:
                texts[place] = _as_text(cells)
        groups += [Numbers.of(list(alike), list(alike.values())) for alike in by_type.values()]
        return Cells(len(table), groups, texts)

    def _vectors(self, name: str, cells: pa.ChunkedArray) -> np.ndarray:
        lengths, numbers = _flattened(cells)
        if lengths - {length := self._lengths[name]}:
            raise ValueError(f"Not all vectors in {name!r} of {self.header.source} have {length:,} values.")
        values = _plain(numbers).to_numpy().reshape(-1, length) if lengths else np.empty((0, length), "f4")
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


def _leaves(table: pa.Table) -> Iterator[tuple[str, str, pa.ChunkedArray]]:
    """Each column, or each field of a struct: the name of its column, its own, and its cells."""
    for field, column in zip(table.column_names, map(_plain, table.columns), strict=True):
        if pa.types.is_struct(column.type):
            yield from ((field, *leaf[1:]) for leaf in _leaves(pa.table({field: column}).flatten()))
        else:
            yield field, field, column


def _flattened(cells: pa.ChunkedArray) -> tuple[set[int], pa.ChunkedArray]:
    """The count of numbers in a cell, which is 0 unless all are lists or tensors of one shape; and these."""
    cells, length = cells.drop_null(), 1
    if not (pa.types.is_nested(cells.type) and len(cells)):
        return set(), cells
    while hasattr(cells.type, "value_type") and length:
        sides = pc.unique(pc.list_value_length(cells)).to_pylist()
        cells, length = pc.list_flatten(cells), length * (sides[0] or 0) * (len(sides) == 1)
    return {length if _is_number(cells.type) else 0}, cells


def _lengths_in(tables: Iterable[pa.Table]) -> dict[str, int]:
    """The length of each column of vectors. A ragged column has none, and counts as text."""
    found = defaultdict[str, set[int]](set)
    for _, name, cells in (leaf for table in tables for leaf in _leaves(table)):
        found[name] |= _flattened(cells)[0]
    return {name: max(lengths) for name, lengths in found.items() if len(lengths) == 1}


def _as_text(cells: pa.ChunkedArray) -> pa.Array:
    try:
        return trimmed(cells.cast(pa.large_string()).combine_chunks().fill_null(""))
    except pa.ArrowException:
        return texts_of(cells.to_pylist())


def texts_of(values: Iterable[object]) -> pa.Array:
    # JSON can spell half of a surrogate pair, which UTF-8 cannot.
    texts = ["" if value is None else str(value).encode(errors="replace").decode() for value in values]
    return pa.array(texts, pa.large_string())


def _index_name(level: str | dict[str, str]) -> str:
    """pandas saves a level of an index as the name of its column, or describes it if it is a range."""
    return level if isinstance(level, str) else str(level["name"] or _INDEX_WITH_NO_NAME)


def arrow_reader(source: str, table: pa.Table, origin: str) -> Held:
    if len(set(names := table.column_names)) < len(names):
        table = table.rename_columns(Header.of(source, names).names)
    fields = _Fields(source, table.schema, _lengths_in([table]), origin)
    return Held(fields.header, [fields.cells(table)])


class ParquetReader:
    """A `Reader` of a Parquet file. ``keys`` are columns that its place in a Hive folder gives it."""

    def __init__(self, source: Source, keys: Mapping[str, str] | None = None) -> None:
        self._source = source.unpacked()
        with self._opened() as file:
            schema, lengths = file.schema_arrow, self._lengths(file)
            self._heights = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
        # Columns that are not stored: the keys, and an index that is a range but not the rows' positions.
        implied = dict[str, str | range](keys or {})
        for level in [] if keys else (schema.pandas_metadata or {}).get("index_columns", []):
            if isinstance(level, dict) and (level["name"] or level["step"] != 1):
                implied[_index_name(level)] = range(level["start"], level["stop"], level["step"])
        self._implied = {name: value for name, value in implied.items() if name not in schema.names}
        for name, value in self._implied.items():
            schema = schema.append(pa.field(name, pa.string() if isinstance(value, str) else pa.int64()))
        self._fields = _Fields(source.name, schema, lengths, Format.PARQUET.sentence)
        self.header = self._fields.header

    def blocks(self, plan: Plan, start: Position | None = None) -> Iterator[Cells]:
        owners = zip(self._fields.owners, self.header.names, strict=True)
        fields = dict.fromkeys(owner for owner, name in owners if plan.wanted is None or name in plan.wanted)
        stored = [field for field in fields if field not in self._implied]
        height, first = max(1, plan.n_bytes // (8 * len(self.header.names))), start.offset if start else 0
        top, n_rows = sum(self._heights[:first]), sum(self._heights)
        with self._opened() as file:
            for group in range(first, len(self._heights)):
                for number, batch in enumerate(file.iter_batches(height, [group], stored)):
                    table, rows = pa.table(batch), slice(top, top := top + len(batch))
                    for name, value in self._implied.items():
                        cells = pa.repeat(value, len(batch)) if isinstance(value, str) else value[rows]
                        table = table.append_column(name, [cells])
                    position = None if number else Position(group)
                    yield self._fields.cells(table)._replace(start=position, progress=top / n_rows)

    def _lengths(self, file: parquet.ParquetFile) -> dict[str, int]:
        """From the first rows, if the file's counts of values bear them out; or else from all the rows."""
        metadata, types = file.metadata, {field.name: field.type for field in file.schema_arrow}
        nested = [name for name, kind in types.items() if getattr(kind, "storage_type", kind).num_fields]
        if not (nested and metadata.num_rows):
            return {}
        tables = (pa.table(batch) for batch in file.iter_batches(_FIRST_ROWS, columns=nested) if len(batch))
        lengths = _lengths_in([first := next(tables)])
        width = metadata.num_columns + sum(length - 1 for length in lengths.values())
        are_borne_out = _n_values(metadata) == width * metadata.num_rows
        return lengths if are_borne_out else _lengths_in(chain([first], tables))

    @contextmanager
    def _opened(self) -> Iterator[parquet.ParquetFile]:
        content = self._source.content
        stream = pa.BufferReader(content) if isinstance(content, bytes) else self._source.path
        with (
            damage_reported(self._source.name, Format.PARQUET, pa.ArrowException),
            parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False) as file,
        ):
            yield file


def _n_values(metadata: parquet.FileMetaData) -> int:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return sum(group.column(at).num_values for group in groups for at in range(group.num_columns))


def parquet_bytes(source: Source) -> int:
    """About how much memory the values in a Parquet file take."""
    with damage_reported(source.name, Format.PARQUET, pa.ArrowException):
        return 8 * _n_values(parquet.read_metadata(source.path))
