"""The fast parsers must give what the careful one gives, or step aside."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewdims.io.tabular import clean, compiled, delimited


def by_kernel(cells, in_bytes=False):
    body = np.frombuffer((",".join(cells) + ",1\n").encode(), np.uint8)
    grid = compiled.parse_body(body, ",", ".", [True] * (len(cells) + 1), in_bytes)
    return None if grid is None else grid.matrix[0, :-1]


@pytest.mark.parametrize("form", ["{!r}", "{:.18e}", "{:.16E}", "{:.6g}"])
def test_the_kernel_rounds_as_python_does(form):
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(size=20_000), rng.normal(size=20_000) * 10.0 ** rng.integers(-250, 250, 20_000)]
    values = values[(abs(values) < 1e15) | (abs(values) > 1e25)]  # Between, text can fall on an exact tie.
    cells = [form.format(value) for value in values.tolist()]
    assert by_kernel(cells).tolist() == list(map(float, cells))


@given(st.integers(2**52, 2**53), st.integers(1, 3), st.integers(-1, 1))
def test_ties_are_rounded_right_or_handed_over(whole, places, nudge):
    cell = f"{whole}.{5 * 10 ** (places - 1) + nudge:0{places}}"
    parsed = by_kernel([cell])
    assert parsed[0] == float(cell) if nudge else parsed is None or parsed[0] == float(cell)


@pytest.mark.parametrize("in_bytes", [False, True])
@pytest.mark.parametrize(
    "cell", ["-", ".", "e5", "1e", "1e+", "1.2.3", "1 2", "NA", "1" * 21, "1e999", "1\r2", "1\0", "1,2"]
)
def test_the_kernel_gives_up_on_the_unusual(cell, in_bytes):
    assert by_kernel([cell], in_bytes) is None


@pytest.mark.parametrize(
    ("cell", "dtype"), [("255", np.uint8), ("256", float), ("65537", float), ("-1", float)]
)
def test_only_bytes_are_read_as_bytes(cell, dtype):
    parsed = by_kernel(["0", cell], in_bytes=True)
    assert (parsed.tolist(), parsed.dtype) == ([0, int(cell)], dtype)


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
    "decimal commas": "a;b;c\n" + NAMED.replace(",", ";").replace(".", ","),
    "double colons": ROWS.replace(",", "::"),
    "spaces": ROWS.replace(",", " "),
    "aligned": "".join(f"{row:6}{row / 8:9.3f}\t{row % 3} \r\n" for row in range(60)),
    "old Mac": ROWS.replace("\n", "\r"),
}
SLOW = {
    "footnote": "a,b,c\n" + ROWS + "Source: us\n",
    "padded footnote": "a,b,c\n" + NAMED + "\n,Provisional,\n",
    "padded comment": "a,b,c\n" + "n,1,2\n" * 30 + "# day two,,\n" + "#7,3,4\n" * 30,
    "rare marks": "a,b,c\n" + ROWS + "1,#DIV/0!,3\n",
    "rare marks in the middle": "a,b,c\n" + ROWS + "1,#DIV/0!,3\n" + ROWS,
    "repeated header": "a,b,c\n" + ROWS + "a,b,c\n" + ROWS,
    "unclosed quote": "a,b,c\n" + "".join(f"{row},2,n\n" for row in range(30)) + '1,2,"x\n3,4,y\n',
    "quote after a blank": "a,b,c\n" + NAMED + '1, "x",3\n',
}


@pytest.fixture(params=["arrow", "compiled"])
def hurry(request, monkeypatch):
    """Call this to treat every file as large. It gives a list of what the fast way returned."""

    def lower_limits():
        grids = []
        monkeypatch.setattr(delimited, "_HEAD_LINES", 20)
        monkeypatch.setattr(clean, "SMALLEST", 0)
        monkeypatch.setattr(clean, "SMALLEST_COMPILED", 0 if request.param == "compiled" else 1 << 40)
        monkeypatch.setattr(compiled, "_PIECE", 100)
        monkeypatch.setattr("fewdims.io.tabular.load._FOOT", 40)
        read = clean.Plain.read
        monkeypatch.setattr(clean.Plain, "read", lambda *given: grids.append(read(*given)) or grids[-1])
        return grids

    return lower_limits


@pytest.mark.parametrize("case", FAST | SLOW)
def test_every_way_gives_the_same(load, hurry, case):
    text = (FAST | SLOW)[case]
    careful = load(text, missing=6)
    grids = hurry()
    fast = load(text, missing=6)
    assert any(grids) == (case in FAST)
    np.testing.assert_array_equal(fast.values, careful.values)
    assert (fast.columns, fast.notes, fast.set_aside) == (careful.columns, careful.notes, careful.set_aside)
    assert fast.extras.to_dict("list") == careful.extras.to_dict("list")


@pytest.mark.parametrize("case", FAST | SLOW)
@pytest.mark.parametrize("options", [{}, {"missing": 6}], ids=["plain", "options"])
def test_a_small_file_typed_at_once_is_as_typed_by_column(load, monkeypatch, case, options):
    text = (FAST | SLOW)[case]
    quick = load(text, **options)
    monkeypatch.setattr("fewdims.io.tabular.load.at_once", lambda *_: None)
    careful = load(text, **options)
    np.testing.assert_array_equal(quick.values, careful.values)
    assert (quick.columns, quick.notes, quick.layout) == (careful.columns, careful.notes, careful.layout)
    assert quick.extras.equals(careful.extras)


@pytest.mark.parametrize("sep", [",", ";"])
def test_a_control_character_beside_a_number(load, sep):
    assert load("a,b\n1,2\x1c\n3,4\n".replace(",", sep)).values.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_wide_table_keeps_its_blanks_and_refuses_uneven_rows(load, hurry, end):
    values = (np.arange(30 * 300).reshape(30, 300) * 0.37 % 5).round(2)
    values[[25, 25, 26, 27], [0, 1, 299, 0]] = np.nan
    lines = [",".join(f"g{at}" for at in range(300))]
    lines += [",".join(map(repr, row)).replace("nan", "") for row in values.tolist()]
    hurry()
    np.testing.assert_array_equal(load(end.join(lines)).values, values)
    with pytest.raises(ValueError, match=r"Line 30 .* 301 cells"):
        load(end.join([*lines[:-2], lines[-2] + ",1", lines[-1].rpartition(",")[0]]))


def test_points_that_may_mark_thousands_are_refused_in_a_large_file_too(load, hurry):
    hurry()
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


def test_late_faults_keep_their_messages(load, hurry):
    hurry()
    with pytest.raises(ValueError, match=r"Row 61 \(line 62\), column 'b'"):
        load("a,b,c\n" + ROWS + "1,oops,3\n")
    with pytest.raises(ValueError, match=r"Line 62 .* 2 cells"):
        load("a,b,c\n" + ROWS + "1,3\n")
    with pytest.raises(ValueError, match="not UTF-8"):
        load(("a,b,c\n" + NAMED * 30 + "1,é,3\n").encode("latin-1"))
