"""One description of findings, shown in the terminal, as JSON, on a page and in a workbook."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewdims.reports import terminal, workbook
from fewdims.reports.findings import Figure, Findings, Section, Table
from fewdims.reports.grid import grid
from fewdims.reports.page import page
from fewdims.reports.words import counted, listed


def never():
    raise AssertionError("computed, but never shown")


def test_the_terminal_shows_the_brief_and_computes_nothing_else(capsys):
    details = [Section("More", ["detail", Table("Slow", never), Figure("slow", "Slow", never)])]
    found = ["answer", Table("Sizes", pd.DataFrame({"size": range(1000, 1100)}))]
    terminal.show(Findings("Title", ["input"], found, details, [Table("Rows", never)], ["careful"], "exact"))
    lines = [line.strip() for line in capsys.readouterr().out.splitlines() if line]
    assert lines[:4] == ["careful", "answer", "Sizes", "size"]
    assert lines[-3:] == ["1,024", "The first 25 of 100 rows. --report and --tables have the rest.", "input"]


def test_json_is_strict():
    @dataclass
    class Record:
        values: np.ndarray

    facts = {"record": Record(np.array([1, np.nan, np.inf])), "counts": {np.int64(3): np.float32(0.5)}}
    printed = json.loads(terminal.as_json(Findings("", ["read"], [], facts=facts)))
    assert printed == {"record": {"values": [1, None, None]}, "counts": {"3": 0.5}, "notes": ["read"]}


def test_the_workbook_has_every_table_that_fits():
    small, large = pd.DataFrame({"n": [5, 6]}, [2020, 2021]), pd.DataFrame(np.zeros((2000, 600)))
    findings = Findings(
        "Title", ["read"], [Table("Same", small)], appendix=[Table("same", small), Table("Large", large)]
    )
    with pytest.warns(UserWarning, match="'Large' is too large"):
        sheets = workbook.sheets(findings)
    assert list(sheets) == ["Summary", "Same", "same 2"]
    assert sheets["Same"].index.name is not None
    assert "too large" in sheets["Summary"].iloc[-1, 0]


def test_the_page_shades_the_numbers_of_a_mixed_table():
    table = Table("Mixed", pd.DataFrame({"weight": [-2.0, 1.0], "word": ["<i>", "b"]}), shaded=True)
    html = page(Findings("Title", [], [table]))
    assert '<td class="shaded negative" style="--size:1.0">-2.000<td class="text">&lt;i&gt;' in html.replace(
        "\n", ""
    ).replace("  ", "")


@given(st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=5))
def test_a_column_shows_about_four_digits_of_its_largest_number(values):
    cells = grid(Table("", pd.DataFrame({"x": values})), 10, 10).rows
    shown = [float(cell.replace(",", "")) for (cell,) in cells]
    assert np.allclose(shown, values, rtol=0, atol=1e-3 * np.abs(values).max())


def test_words():
    assert [counted(1, "row"), counted(1200, "entry", "entries")] == ["1 row", "1,200 entries"]
    assert [listed("a"), listed("abc"), listed("abcde", 3)] == ["a", "a, b and c", "a, b and 3 more"]


def test_terminal_tables_end_with_their_text_and_lie_under_their_rule(capsys):
    table = Table("Words", pd.DataFrame({"n": [1, 22], "word": ["a", "[bold]long[/]"]}))
    terminal.show(Findings("Title", [], [table]))
    _, header, rule, *rows = capsys.readouterr().out.splitlines()
    assert [header, *rows] == [" n   word", " 1   a", "22   [bold]long[/]"]
    assert len(rule) == len(rows[1])


def test_rows_in_their_own_units_keep_their_digits():
    table = Table("", pd.DataFrame({"mean": [0.04215, 3711.2, 5076.0, np.nan]}), units_by_row=True)
    assert grid(table, 10, 10).rows == [["0.04215"], ["3,711"], ["5,076"], [""]]
