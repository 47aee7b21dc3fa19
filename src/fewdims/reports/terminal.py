"""Findings in the terminal, in words or as JSON."""

import dataclasses
import json
import math
from collections.abc import Iterator, Mapping
from enum import Enum

import numpy as np
from rich import box
from rich import table as rich_table
from rich.console import Console
from rich.text import Text

from fewdims.plot.text import visible

from .findings import Findings, Table

_MOST_ROWS, _MOST_COLUMNS = 25, 8
_PIPED_WIDTH = 200
_THE_REST = "--report and --tables have the rest."


def show(findings: Findings, verbose: bool = False) -> None:
    """Print the brief of the findings. Only `Text` reaches Rich, so nothing in it is read as markup."""
    console = Console()
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    blocks: list[list[Text | rich_table.Table]] = [
        [_line(caution, "bold yellow") for caution in findings.cautions]
    ]
    for section in findings.sections(brief=True, verbose=verbose):
        blocks.append([])
        for part in section.parts:
            if isinstance(part, Table):
                blocks += [_table(part), []]
            elif isinstance(part, str):
                blocks[-1].append(_line(part))
    for number, block in enumerate(filter(None, blocks)):
        console.line(number > 0)
        for item in block:
            for line in _laid_out(item, console):
                console.print(line, soft_wrap=True)


def as_json(findings: Findings) -> str:
    """The facts as one JSON object, with the cautions and the notes on reading. NaN becomes null."""
    notes = [*findings.cautions, *(part for part in findings.read if isinstance(part, str))]
    return json.dumps(_plain({**findings.facts, "notes": notes}), allow_nan=False)


def _laid_out(item: Text | rich_table.Table, console: Console) -> Iterator[Text]:
    """The lines of an item, with no spaces at their ends. Only a terminal has its sentences wrapped."""
    if isinstance(item, Text) and not console.is_terminal:
        yield item
        return
    for segments in console.render_lines(item, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        yield line


def _line(text: str, style: str = "") -> Text:
    return Text(visible(text), style)


def _table(table: Table) -> list[Text | rich_table.Table]:
    from .grid import grid

    cells = grid(table, _MOST_ROWS, _MOST_COLUMNS)
    drawn = rich_table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, numeric in zip(cells.header, cells.numeric, strict=True):
        drawn.add_column(Text(name), justify="right" if numeric else "left", overflow="fold")
    for row in cells.rows:
        drawn.add_row(*map(Text, row))
    notes = [note for note in (table.note, cells.cut and f"{cells.cut} {_THE_REST}") if note]
    return [_line(table.title, "bold"), drawn, *(_line(note, "dim") for note in notes)]


def _plain(value: object) -> object:
    import pandas as pd

    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    match value:
        case Enum():
            return _plain(value.value)
        case Mapping():
            return {str(key): _plain(item) for key, item in value.items()}
        case pd.DataFrame():
            return _plain(value.to_dict("records"))
        case np.ndarray() | np.generic() | pd.Series() | pd.Index():
            return _plain(value.tolist())
        case list() | tuple():
            return [_plain(item) for item in value]
        case float():
            return value if math.isfinite(value) else None
        case None | int() | str():
            return value
        case _:
            return None if value is pd.NA else str(value)
