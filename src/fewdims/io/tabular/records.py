"""Tables that name and type their own columns: Parquet, Arrow and JSON Lines."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..memory import require_memory
from ..source import Source, damage_reported
from .columns import is_text
from .delimited import text_lines

Columns = list[tuple[str, pa.ChunkedArray]]
_FIRST_RECORDS, _FLAT = 50, {pa.float64(), pa.int64(), pa.string(), pa.bool_()}


def record_format(source: Source) -> str | None:
    if (magic := source.magic).startswith(b"PAR1\x15") or source.suffix == ".parquet":
        return "Parquet file"
    if magic.startswith(b"ARROW1"):
        return "Feather file"
    if source.suffix in (".jsonl", ".ndjson", ".json") or re.match(rb'\[?\s*\{\s*"', magic):
        return "JSON file"
    return None


def read_records(source: Source, kind: str, encoding: str | None) -> tuple[Columns, str | None]:
    """The columns, a vector spread over several, and the name of the one that pandas saved as its index."""
    if kind == "JSON file":
        lines = list(text_lines(source, encoding))
        columns = _flat_json(source, lines) or _json_columns(source, lines)
        return [part for column in columns for part in flatten(*column)], None
    with damage_reported(source.name, kind, pa.ArrowException, ValueError):
        table = _arrow_table(source, kind)
        index = saved_index(table.schema)
    columns = zip(table.column_names, table.columns, strict=True)
    return [part for column in columns for part in flatten(*column)], index


def saved_index(schema: pa.Schema) -> str | None:
    saved = (schema.pandas_metadata or {}).get("index_columns", [])
    return next((name for name in saved if isinstance(name, str)), None)


def _arrow_table(source: Source, kind: str) -> pa.Table:
    from pyarrow import parquet

    content = pa.BufferReader(pa.py_buffer(source.view()))
    if kind == "Feather file":
        return pa.ipc.open_file(content).read_all()
    file = parquet.ParquetFile(content)
    require_memory(file.metadata.num_rows * file.metadata.num_columns, f"Reading {source.name}")
    return file.read()


def flatten(name: str, cells: pa.ChunkedArray) -> Columns:
    kind = cells.type
    if not is_text(cells):
        return [(name, cells.cast(pa.float32()) if pa.types.is_float16(kind) else cells)]
    if pa.types.is_dictionary(kind):
        return flatten(name, cells.cast(kind.value_type))
    if pa.types.is_struct(kind):
        fields = zip(kind, cells.flatten(), strict=True)
        return [part for field, inner in fields for part in flatten(f"{name}.{field.name}", inner)]
    if pa.types.is_decimal(kind) or pa.types.is_null(kind):
        return [(name, cells.cast(pa.float64()))]
    if length := vector_length(cells):
        return [(f"{name}[{at}]", pc.list_element(cells, at)) for at in range(length)]
    try:
        return [(name, cells.cast(pa.large_string()))]
    except pa.ArrowException:
        return [(name, _texts(cells.to_pylist()))]


def vector_length(cells: pa.ChunkedArray) -> int:
    if not hasattr(cells.type, "value_type") or is_text(pc.list_flatten(cells.slice(0, 1))):
        return 0
    lengths = pc.unique(pc.list_value_length(cells)).drop_null()
    return lengths[0].as_py() if len(lengths) == 1 else 0


def _texts(values: list[Any]) -> pa.ChunkedArray:
    # JSON can spell half of a surrogate pair, which UTF-8 cannot.
    texts = ["" if value is None else str(value).encode(errors="replace").decode() for value in values]
    return pa.chunked_array([texts], pa.large_string())


def _flat_json(source: Source, lines: list[str]) -> Iterator[tuple[str, pa.ChunkedArray]] | None:
    """Arrow parses lines of numbers and strings several times faster, if all are like the first few."""
    from pyarrow.json import ParseOptions, read_json

    with suppress(ValueError, pa.ArrowException):
        schema = pa.schema((key, cells.type) for key, cells in _json_columns(source, lines[:_FIRST_RECORDS]))
        if set(schema.types) <= _FLAT and all(line[0] == "{" and line.rstrip()[-1] == "}" for line in lines):
            require_memory(8 * len(schema) * len(lines), f"Reading {source.name}")
            options = ParseOptions(schema, unexpected_field_behavior="error")
            table = read_json(pa.BufferReader("".join(lines).encode()), parse_options=options)
            table.validate(full=True)
            return zip(schema.names, table.columns, strict=True) if len(table) == len(lines) else None
    return None


def _json_columns(source: Source, lines: list[str]) -> Iterator[tuple[str, pa.ChunkedArray]]:
    records = _json_records(source, lines)
    if not all(isinstance(record, dict) for record in records):
        raise ValueError(f"{source.name} is JSON but not a table: write an object for each row.")
    keys = dict.fromkeys(chain.from_iterable(records))
    require_memory(8 * len(keys) * len(records), f"Reading {source.name}")
    for key in keys:
        values = [record.get(key) for record in records]
        try:
            yield key, pa.chunked_array([pa.array(values)])
        except (pa.ArrowException, OverflowError, UnicodeError):
            yield key, _texts(values)


def _json_records(source: Source, lines: list[str]) -> list[Any]:
    """An object on each line, or one list of objects."""
    whole = "".join(lines[:5]).lstrip().startswith("[")
    records = []
    for number, text in enumerate(["".join(lines)] if whole else lines):
        try:
            records.extend([json.loads(text)] if text.strip() else [])
        except RecursionError:
            raise ValueError(f"Line {number + 1} of {source.name} is nested too deeply.") from None
        except json.JSONDecodeError as error:
            line = error.lineno if whole else number + 1
            raise ValueError(
                f"Line {line} of {source.name} is not a whole JSON record: {error.msg}."
            ) from None
    return records[0] if whole else records
