"""The reader for each format of table, and the table in some files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ..formats import Format, format_of
from ..options import ReadOptions
from ..source import Source, damage_reported, open_source
from .block import Reader
from .delimited import TextReader
from .records import ArrowReader, ParquetReader


def reader_for(source: Source, options: ReadOptions) -> Reader:
    kind = format_of(source, options.skip)
    if kind.holds_arrays or kind is Format.H5AD:
        raise ValueError(f"{source.name} holds arrays ({kind}), but a table with columns is needed here.")
    if kind is Format.TEXT:
        return TextReader(source, options)
    if kind is Format.PARQUET:
        return ParquetReader(source)
    if kind is Format.WORKBOOK:
        from .workbooks import SheetReader

        return SheetReader(source, options)
    if kind is Format.FEATHER:
        with damage_reported(source.name, kind, pa.ArrowException):
            return ArrowReader(source.name, pa.ipc.open_file(source.read()).read_all(), kind.sentence)
    if kind is Format.JSON:
        from .json_records import json_table

        reader = ArrowReader(source.name, json_table(source, options.encoding), kind.sentence)
        reader.header = replace(reader.header, text=frozenset())  # Many programs put numbers in quotes.
        return reader
    from .statistical import arff_table, statistical_table

    if kind is Format.ARFF:
        table, label = arff_table(source, options)
        reader = ArrowReader(source.name, table, kind.sentence)
        reader.header = replace(reader.header, label=label or None)
        return reader
    return ArrowReader(source.name, *statistical_table(source, kind, options))


def shard_readers(sources: Sequence[Source], options: ReadOptions) -> list[Reader]:
    """Later shards of text are split as the first is."""
    first = reader_for(sources[0], options)
    if isinstance(first, TextReader):
        options = replace(options, sep=first.sep, header=first.header.named)
    return [first, *(reader_for(source, options) for source in sources[1:])]


def hive_readers(folder: Path) -> list[Reader]:
    """Of the Parquet files in a folder, with a column for each ``key=value`` in their paths."""
    from pyarrow import dataset

    with damage_reported(str(folder), "folder of Parquet files", pa.ArrowException):
        fragments = list(dataset.dataset(folder, format="parquet", partitioning="hive").get_fragments())
    keys = [dataset.get_partition_keys(fragment.partition_expression) for fragment in fragments]
    return [ParquetReader(open_source(file.path), own) for file, own in zip(fragments, keys, strict=True)]
