"""A sheet of an .xlsx, .xls or .ods workbook, as rows of text like those of any other table."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from ..options import ReadOptions
from ..source import Source, damage_reported, is_workbook_zip
from ..wording import listing, quote
from .cells import is_blank
from .delimited import Row


def is_workbook(source: Source) -> bool:
    return source.magic.startswith(b"\xd0\xcf\x11\xe0") or is_workbook_zip(source.members())


def read_sheet(source: Source, options: ReadOptions) -> tuple[list[Row], str]:
    """Rows of values, and a sentence on their origin. Unless told, take the first sheet with a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with damage_reported(source.name, "workbook", CalamineError), source.open() as stream:
        book = CalamineWorkbook.from_filelike(stream)
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    chosen: tuple[str, list[Row]] = ("", [])
    for name in visible if options.sheet is None else [_find_sheet(source.name, names, options.sheet)]:
        with damage_reported(source.name, "workbook", CalamineError):
            rows = _rows(book.get_sheet_by_name(name, load_merged_cells=False), options)
        if _has_table(as_text(rows[:200], options)):
            chosen = name, rows
            break
        chosen = max(chosen, (name, rows), key=lambda sheet: len(sheet[1]))
    others = [name for name in names if name != chosen[0]]
    advice = f" It also has {listing(others)}; --sheet picks one." if others else ""
    return chosen[1], f"Sheet {quote(chosen[0])} of a workbook.{advice}"


def _find_sheet(source: str, names: list[str], wanted: str) -> str:
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    known = by_number | {name.strip().casefold(): name for name in names}
    if (name := known.get(wanted.strip().casefold())) is None:
        raise ValueError(f"{source} has no sheet {quote(wanted)}. Its sheets are {listing(names)}.")
    return name


def _has_table(rows: Iterator[Row]) -> bool:
    return len(list(islice((row for row in rows if row.kinds.count("number") > 1), 2))) == 2


def _rows(sheet: Any, options: ReadOptions) -> list[Row]:
    """The part of the sheet that is in use, with the sheet's own row numbers."""
    lines = enumerate(sheet.to_python(), sheet.start[0] + 1 if sheet.start else 1)
    filled = (Row(at, row) for at, row in lines if at > (options.skip or 0) and row.count("") < len(row))
    return [row for row in filled if not all(type(cell) is str and is_blank(cell) for cell in row.cells)]


def as_text(rows: Iterable[Row], options: ReadOptions) -> Iterator[Row]:
    return (Row(row.line, [text_of(cell, options.decimal) for cell in row.cells]) for row in rows)


def text_of(cell: Any, decimal: str | None) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A stored number is never in doubt, so 1.234 must not pass for a thousand and more.
    return (f"{text}0" if text[-4:-3] == "." and 1 <= abs(cell) < 1000 else text).replace(".", decimal or ".")
