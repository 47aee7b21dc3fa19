"""From a file to a typed table."""

from collections.abc import Sequence

from .options import ReadOptions
from .source import Source
from .table import Table


def load_table(
    source: Source, options: ReadOptions, *, numeric: Sequence[str] = (), text: Sequence[str] = ()
) -> Table:
    import pandas as pd

    with source.open() as stream:
        frame = pd.read_csv(stream, sep=options.sep or ",", encoding=options.encoding)
    return Table(source.name, frame, layout=("Text parted by commas.",))
