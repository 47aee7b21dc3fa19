"""The reader of a sheet in an .xlsx, .xls or .ods workbook, whose rows are treated as those of text are."""

from collections.abc import Iterator
from dataclasses import replace

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ..options import ReadOptions
from ..source import Source, damage_reported
from ..wording import advice, listing, quote, sentences
from .block import Cells, Plan, Position
from .body import Body
from .cells import is_blank
from .layout import find_layout
from .splitting import Row
from .stacked import SecondTable, choose, sections

_HEAD_ROWS = 200


class SheetReader:
    """A `Reader` of the sheet that is asked for, or else of the first visible one that holds a table."""

    _cells: Cells

    def __init__(self, source: Source, options: ReadOptions) -> None:
        rows, origin = _read_sheet(source, options)
        try:
            if options.table or len(list(sections(rows[:_HEAD_ROWS]))) > 1:
                raise SecondTable
            self._read(source.name, rows, options)
        except SecondTable:
            top, stop, notes = choose(source.name, list(sections(rows)), options)
            rows = [row for row in rows if top <= row.line < (stop or rows[-1].line + 1)]
            self._read(source.name, rows, replace(options, table=options.table or 1))
            self._cells = replace(self._cells, notes=notes)
        self.header = replace(self.layout.header, layout=(origin, *self.layout.header.layout))

    def _read(self, name: str, rows: list[Row], options: ReadOptions) -> None:
        self.layout = layout = find_layout(name, rows[:_HEAD_ROWS], options)
        body = Body(layout, [layout.header_row] if layout.header_row else [], options)
        self._cells = body.cells(
            (row for row in rows if row.line >= layout.start), layout.start, is_last=True
        )

    def blocks(self, plan: Plan, start: Position | None = None) -> Iterator[Cells]:
        yield self._cells


def _read_sheet(source: Source, options: ReadOptions) -> tuple[list[Row], str]:
    """The rows, and a sentence on their origin."""
    with damage_reported(source.name, "workbook", CalamineError), source.unpacked().open() as stream:
        book = CalamineWorkbook.from_filelike(stream)
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    chosen, chosen_rows = "", list[Row]()
    for name in visible if options.sheet is None else [_find_sheet(source.name, names, options.sheet)]:
        with damage_reported(source.name, "workbook", CalamineError):
            rows = _rows(book.get_sheet_by_name(name, load_merged_cells=False), options)
        has_table = sum(row.kinds.count("number") > 1 for row in rows[:_HEAD_ROWS]) > 1
        if has_table or len(rows) > len(chosen_rows):
            chosen, chosen_rows = name, rows
        if has_table:
            break
    origin = [f"Sheet {quote(chosen)} of a workbook."]
    if others := [name for name in names if name != chosen]:
        origin += [f"It also has {listing(others)};", advice("$sheet picks one.")]
    return chosen_rows, sentences(origin)


def _find_sheet(source: str, names: list[str], wanted: str) -> str:
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    known = by_number | {name.strip().casefold(): name for name in names}
    if (name := known.get(wanted.strip().casefold())) is None:
        raise ValueError(f"{source} has no sheet {quote(wanted)}. Its sheets are {listing(names)}.")
    return name


def _rows(sheet: CalamineSheet, options: ReadOptions) -> list[Row]:
    """The rows that are in use, with the sheet's own row numbers."""
    lines = enumerate(sheet.to_python(), sheet.start[0] + 1 if sheet.start else 1)
    rows = (Row(line, [_text_of(cell, options.decimal or ".") for cell in cells]) for line, cells in lines)
    return [row for row in rows if row.line > (options.skip or 0) and not all(map(is_blank, row.cells))]


def _text_of(cell: object, decimal: str) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A stored number is never in doubt, so 1.234 must not pass for a thousand and more.
    return (f"{text}0" if text[-4:-3] == "." and 1 <= abs(cell) < 1000 else text).replace(".", decimal)
