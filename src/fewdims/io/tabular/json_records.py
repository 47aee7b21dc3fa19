"""JSON Lines, or one JSON list of objects, as a table."""

import json
from contextlib import suppress
from itertools import chain

import pyarrow as pa
from pyarrow.json import ParseOptions, read_json

from ..memory import require_memory
from ..source import Source
from .chunks import TextFile
from .records import texts_of

_FIRST_RECORDS, _FLAT = 50, {pa.float64(), pa.int64(), pa.string(), pa.bool_()}


def json_table(source: Source, encoding: str | None) -> pa.Table:
    text = TextFile(source, encoding).whole()
    if text.lstrip().startswith("["):
        records = _parsed(source.name, text, 1)
        return _table(source.name, records if isinstance(records, list) else [records])
    lines = text.replace("\r\n", "\n").replace("\r", "\n").rstrip().split("\n")
    # Arrow is several times faster on flat records. Given no schema, it would turn some text into times.
    with suppress(ValueError, pa.ArrowException):
        schema = _from_lines(source.name, lines[:_FIRST_RECORDS]).schema
        if set(schema.types) <= _FLAT and all(line[:1] == "{" and line.rstrip()[-1] == "}" for line in lines):
            require_memory(8 * len(schema) * len(lines), f"Reading {source.name}")
            options = ParseOptions(schema, unexpected_field_behavior="error")
            table = read_json(pa.BufferReader(text.encode()), parse_options=options)
            table.validate(full=True)
            if len(table) == len(lines):
                return table
    return _from_lines(source.name, lines)


def _from_lines(name: str, lines: list[str]) -> pa.Table:
    return _table(name, [_parsed(name, line, number) for number, line in enumerate(lines, 1) if line.strip()])


def _parsed(name: str, text: str, line: int) -> object:
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError(f"Line {line} of {name} is nested too deeply.") from None
    except json.JSONDecodeError as error:
        place = f"Line {line + error.lineno - 1} of {name}"
        raise ValueError(f"{place} is not a whole JSON record: {error.msg}.") from None


def _table(name: str, values: list[object]) -> pa.Table:
    records = [record for record in values if isinstance(record, dict)]
    if len(records) < len(values):
        raise ValueError(f"{name} is JSON but not a table: write an object for each row.")
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    require_memory(8 * len(keys) * len(records), f"Reading {name}")
    return pa.table(
        [_column([record.get(key) for record in records]) for key in keys], texts_of(keys).to_pylist()
    )


def _column(values: list[object]) -> pa.ChunkedArray:
    try:
        return pa.chunked_array([pa.array(values)])
    except (pa.ArrowException, OverflowError, UnicodeError):
        return texts_of(values)
