"""A sheet of an .xlsx, .xls or .ods workbook. It is written as CSV, and so read by the rules for text."""

import csv
import io
from collections.abc import Sequence
from dataclasses import replace

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ..options import ReadOptions
from ..source import Source, damage_reported
from ..wording import advice, listing, quote
from .delimited import TextReader

_HEAD_ROWS = 200


def sheet_reader(source: Source, options: ReadOptions) -> TextReader:
    """Of the sheet that is asked for, or else of the first visible one that holds a table."""
    with damage_reported(source.name, "workbook", CalamineError), source.unpacked().open() as stream:
        book = CalamineWorkbook.from_filelike(stream)
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    wanted = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if options.sheet is not None:
        known = {str(at): name for at, name in enumerate(names, 1)} | {n.strip().casefold(): n for n in names}
        if not (name := known.get(options.sheet.strip().casefold())):
            raise ValueError(f"{source.name} has no sheet {quote(options.sheet)}, only {listing(names)}.")
        wanted = [name]
    chosen, top, rows = "", 0, list[Sequence[object]]()
    for name in wanted:
        with damage_reported(source.name, "workbook", CalamineError):
            cells = (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).to_python()
        has_table = sum(sum(type(cell) in (int, float) for cell in row) > 1 for row in cells[:_HEAD_ROWS]) > 1
        if has_table or len(cells) > len(rows):
            chosen, top, rows = name, sheet.start[0] if sheet.start else 0, list(cells)
        if has_table:
            break
    writer = csv.writer(text := io.StringIO(), delimiter="\t")
    for line, row in enumerate([*[[]] * top, *rows], 1):  # Lines keep the numbers of their rows.
        writer.writerow(_text_of(cell, options.decimal or ".") for cell in row if line > (options.skip or 0))
    others = listing(name for name in names if name != chosen)
    origin = f"Sheet {quote(chosen)} of a workbook."
    origin = advice(origin, f"It also has {others};", "$sheet picks one.") if others else origin
    as_text = replace(options, sep="\t", encoding=None)
    return TextReader(Source(source.name, "", text.getvalue().encode()), as_text, origin)


def _text_of(cell: object, decimal: str) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A stored number is never in doubt, so 1.234 must not pass for a thousand and more.
    return (f"{text}0" if text[-4:-3] == "." and 1 <= abs(cell) < 1000 else text).replace(".", decimal)
