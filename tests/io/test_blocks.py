"""The result depends neither on where blocks end, nor on the order of the rows, nor on streaming."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fewdims.io import ReadOptions
from fewdims.io.opening import Opening, open_rows
from fewdims.io.scanning.survey import every_row
from fewdims.io.tabular.body import Body

ROWS = "".join(f"{row % 7},{row},{row % 3}\n" for row in range(60))
NAMED = "".join(f"{row / 8},n{row},{row % 3}\n" for row in range(60))
FAST = {
    "bytes": "a,b,c\n" + ROWS,
    "no header, a mark, Windows": "\ufeff" + ROWS.replace("\n", "\r\n") + "\r\n",
    "title, no last line end": "Title\n\na,b,c\n" + ROWS + "1,2.5,3",
    "blank cells": "a,b,c\n" + ROWS + "1,,3\n",
    "late marks": "a,b,c\n" + ROWS + "1,NA,3\n",
    "names": "a,b,c\n" + NAMED + '1,"x, é",3\n2, y ,4\n',
    "names with a hash": "a,b,c\n" + "n,1,2\n" * 30 + "#7,3,\n#8,3,4\n",
    "escaped quotes": "a,b,c\n" + NAMED + '1,"x ""y""",3\n',
    "fields of several lines": "a,b,c\n" + NAMED + '1,"x\n\n# y\r\n4,z,5",3\n\n,"\nw",\n' + NAMED,
    "decimal commas": "a;b;c\n" + NAMED.replace(",", ";").replace(".", ","),
    "double colons": ROWS.replace(",", "::"),
    "spaces": ROWS.replace(",", " "),
    "aligned": "".join(f"{row:6}{row / 8:9.3f}\t{row % 3} \r\n" for row in range(60)),
    "rare marks": "a,b,c\n" + ROWS + "1,#DIV/0!,3\n" + ROWS,
    "a late code": "a,b,c\n" + ROWS + "1,0042,3\n",
    "old Mac": ROWS.replace("\n", "\r"),
}
SLOW = {
    "footnote": "a,b,c\n" + ROWS + "Source: us\n",
    "padded footnote": "a,b,c\n" + NAMED + "\n,Provisional,\n",
    "padded comment": "a,b,c\n" + "n,1,2\n" * 30 + "# day two,,\n" + "#7,3,4\n" * 30,
    "repeated header": "a,b,c\n" + ROWS + "a,b,c\n" + ROWS,
    "unclosed quote": "a,b,c\n" + "".join(f"{row},2,n\n" for row in range(30)) + '1,2,"x\n3,4,y\n',
    "quote after a blank": "a,b,c\n" + NAMED + '1, "x",3\n',
}


@pytest.mark.parametrize("case", FAST | SLOW)
def test_arrow_and_the_splitter_of_odd_lines_agree(load, small_blocks, monkeypatch, case):
    text = (FAST | SLOW)[case]
    whole = load(text, missing=6)
    small_blocks(120)
    by_line, cells = [], Body.cells
    monkeypatch.setattr(Body, "cells", lambda *given: by_line.append(given) or cells(*given))
    cut = load(text, missing=6)
    np.testing.assert_array_equal(cut.values, whole.values)
    assert (cut.columns, cut.notes, cut.set_aside) == (whole.columns, whole.notes, whole.set_aside)
    assert cut.extras.to_dict("list") == whole.extras.to_dict("list")
    assert (len({rows[0].line for _, rows in by_line if rows}) == 1) == (case in FAST)


def test_a_stray_quote_makes_no_footnote_of_a_short_row(load, small_blocks):
    small_blocks(8)
    with pytest.raises(ValueError, match=r"Line 2 .* 1 cell"):
        load('a,b\nthe 5" disk\n1,2\n3,4\n')


def test_an_odd_line_in_a_large_chunk_is_placed(load):
    rows = "".join(f"{row}.{'5' * 300},{row % 7}\n" for row in range(2500))
    data = load(f"a,b\n{rows}# day two\n{rows}Source: us\n")
    assert data.values[:, 1].tolist() == [row % 7 for row in range(2500)] * 2
    assert "2 lines among or below the data, starting with line 2502" in data.notes[0]
    with pytest.raises(ValueError, match=r"Line 5002 .* 3 cells"):
        load(f"a,b\n{rows}{rows}1,2,3\n4,5\n")


def test_an_unclosed_quote_slows_only_the_rows_near_it(load, monkeypatch):
    by_line, cells = [], Body.cells
    monkeypatch.setattr(Body, "cells", lambda body, rows: by_line.extend(rows) or cells(body, rows))
    assert load('a,b\n"x,1\n' + f"{'y' * 300},2\n" * 5000).n_rows == 5001
    assert len(by_line) < 2500


# What a column mostly holds, and what a few of its cells may.
USUAL = [
    ["1", "20", "300"],
    ["1.5", "2", "0.25"],
    ["1,5", "2", "0,25"],
    ["a", "b"],
    ["nd"],
    [""],
    ["1.234", "5.678"],
]
RARE = [
    "5.099",
    "5,099",
    "007",
    "07",
    "nd",
    "<0.5",
    "NA",
    "",
    "12%",
    '"Big" Joe',
    '"a;b"',
    "2.5",
    "2,5",
    "-999",
    "9" * 19,
]


@st.composite
def tables(draw):
    """Lines with two columns that are surely numbers, a few of any kind, and perhaps row names."""
    n_rows, names = draw(st.integers(8, 24)), draw(st.booleans())
    columns = [[f"n{row}" for row in range(n_rows)]] if names else []
    columns += [
        [str(row * 7 % 11 + 1) for row in range(n_rows)],
        [str(row * row + 2) for row in range(n_rows)],
    ]
    for usual in draw(st.lists(st.sampled_from(USUAL), min_size=1, max_size=2)):
        column = [usual[row % len(usual)] for row in range(n_rows)]
        for row, cell in draw(
            st.lists(st.tuples(st.integers(0, n_rows - 1), st.sampled_from(RARE)), max_size=2)
        ):
            column[row] = cell
        columns.append(column)
    sep = draw(st.sampled_from(";\t"))
    return [sep.join(cells) + "\n" for cells in ["uvwxy"[: len(columns)], *zip(*columns, strict=True)]]


def answer(path, in_memory):
    """All that was read, with the rows sorted; or None for a refusal."""
    try:
        data = every_row(open_rows(str(path), ReadOptions(), Opening(in_memory=in_memory)))
    except ValueError:
        return None
    rows = map(
        repr, zip(data.values.tolist(), data.extras.to_numpy().tolist() or data.values.tolist(), strict=True)
    )
    return sorted(rows), data.columns, data.id_name, data.label_name, data.set_aside, data.doubts


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40, deadline=None)
@given(tables(), st.integers(10, 80), st.booleans(), st.randoms())
def test_any_blocks_and_any_order_give_one_answer(save, small_blocks, lines, size, in_memory, chance):
    small_blocks(1 << 20)
    expected = answer(save("".join(lines)), in_memory=True)
    small_blocks(size)
    shuffled = chance.sample(lines[1:], len(lines) - 1)
    assert answer(save("".join([lines[0], *shuffled])), in_memory) == expected


@pytest.mark.parametrize("sep", [",", ";"])
def test_a_control_character_beside_a_number(load, sep):
    assert load("a,b\n1,2\x1c\n3,4\n".replace(",", sep)).values.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_wide_table_keeps_its_blanks_and_refuses_uneven_rows(load, small_blocks, end):
    values = (np.arange(30 * 300).reshape(30, 300) * 0.37 % 5).round(2)
    values[[25, 25, 26, 27], [0, 1, 299, 0]] = np.nan
    lines = [",".join(f"g{at}" for at in range(300))]
    lines += [",".join(map(repr, row)).replace("nan", "") for row in values.tolist()]
    small_blocks(200)
    np.testing.assert_array_equal(load(end.join(lines)).values, values)
    with pytest.raises(ValueError, match=r"Line 30 .* 301 cells"):
        load(end.join([*lines[:-2], lines[-2] + ",1", lines[-1].rpartition(",")[0]]))


def test_points_that_may_mark_thousands_are_refused_in_a_large_file_too(load, small_blocks):
    small_blocks(200)
    with pytest.raises(ValueError, match=r"'1.234', which is ambiguous"):
        load("a;b\n" + "1.234;7\n500;8\n" * 20)
    assert load("a;b\n" + "1.234;7\n5.125;8\n" * 20).values[0, 0] == 1.234


@pytest.mark.parametrize(
    ("line", "last"),
    [
        ('{"b": 1, "a": 2, "t": "é"}', [2, 1]),
        ('{"b": null}', None),
        ('{"a": 0.25, "b": "7"}', [0.25, 7]),
        ('{"a": 1, "b": 2, "t": "\\udc00"}', [1, 2]),
        ('{"a": 1, "b": 2, "c": 3}', [1, 2, 3]),
    ],
)
def test_a_late_json_record_may_differ_from_the_first(load, line, last):
    lines = [f'{{"a": {row}, "b": {row / 8}, "t": "2020-01-0{1 + row % 2}"}}' for row in range(60)]
    data = load("\n".join([*lines, line]), "a.jsonl")
    assert (data.values[-1].tolist(), data.labels[0]) == (last or [59, 59 / 8], "2020-01-01")
    with pytest.raises(ValueError, match=r"Line 61 .* not a whole JSON record"):
        load("\n".join([*lines, line + line]), "a.jsonl")


def test_late_faults_keep_their_messages(load, small_blocks):
    small_blocks(200)
    with pytest.raises(ValueError, match=r"Row 61 \(line 62\), column 'b'"):
        load("a,b,c\n" + ROWS + "1,oops,3\n")
    with pytest.raises(ValueError, match=r"Row 62 \(line 65\), column 'c'"):
        load("a,b,c\n" + NAMED + '1,"x\n\ny",3\n1,n,oops\n' + NAMED)
    with pytest.raises(ValueError, match=r"Line 62 .* 2 cells"):
        load("a,b,c\n" + ROWS + "1,3\n")
    with pytest.raises(ValueError, match="not UTF-8"):
        load(("a,b,c\n" + NAMED * 30 + "1,é,3\n").encode("latin-1"))
