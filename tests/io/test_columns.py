"""What cells mean, and which columns are used."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewdims as fd
from fewdims.io import ReadOptions, read_dataset, read_table
from fewdims.io.tabular.cells import as_numbers

BIRDS = """tag,species,mass,wing,year,note
007,gull,1.5,20,2007,a
010,tern,2.5,NA,2008,NA
123,gull,3.5,22,2007,a
124,tern,4.5,23,2009,b
"""


@pytest.mark.parametrize(
    "mark", ["", "NA", "n/a", "NaN", "null", "None", "#DIV/0!", "***", "?", "..", "—", " NA "]
)
def test_marks_for_missing(load, mark):
    np.testing.assert_array_equal(load(f"x,y\n1,2\n{mark},3\n").values, [[1, 2], [np.nan, 3]])


def test_own_marks_match_by_value_and_spare_text(load):
    data = load("code;x;y\nNA;-200;1,5\n-200;2;-200,0\nFR;n.d.;3\nDE;4;5\n", missing=[-200, "n.d."])
    np.testing.assert_array_equal(data.values, [[np.nan, 1.5], [2, np.nan], [np.nan, 3], [4, 5]])
    assert data.row_names.tolist() == ["NA", "-200", "FR", "DE"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12%", "0", "7.1 %"], [0.12, 0, 0.071]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["1,234,567", "1,234", "12"], [1234567, 1234, 12]),
        (["0,125", "1,234", "12"], [0.125, 1.234, 12]),
        (["1'200.5", "１２", "3-"], [1200.5, 12, -3]),
    ],
)
def test_numbers_as_people_write_them(load, cells, values):
    assert load("x\ty\n" + "".join(f"{cell}\t1\n" for cell in cells)).values[:, 0].tolist() == values


@pytest.mark.parametrize("text", ['x,y\n"1,234",1\n"12,500",2\n', "x;y\n1,234;1\n12,500;2\n"])
def test_three_digits_after_every_comma_is_ambiguous(load, text):
    with pytest.raises(ValueError, match=r"'1,234', which is ambiguous.*--decimal"):
        load(text)
    assert load(text, decimal=",").values[:, 0].tolist() == [1.234, 12.5]
    assert load(text, decimal=".").values[:, 0].tolist() == [1234, 12500]


def test_other_columns_settle_the_mark(load):
    assert load("x;y\n1.234;1,5\n12.500;2\n").values[:, 0].tolist() == [1234, 12500]
    assert load("x;y\n1,234;1.5\n12,500;2\n").values[:, 0].tolist() == [1234, 12500]
    with pytest.raises(ValueError, match="every point"):
        load("x;y\n1.234;1\n500;2\n")


@pytest.mark.parametrize("stray", ["abc", "<0.01", "2.5 kg", "1.2.3", '"2,5"', "50%", "10²"])
@pytest.mark.parametrize("row", [1, 2, 4])
def test_a_stray_is_an_error_with_its_place(load, stray, row):
    text = "Title\nname,x,y\n" + "".join(f"n{at},{stray if at == row else 1.5},{at}\n" for at in range(1, 5))
    with pytest.raises(ValueError, match=rf"Row {row} \(line {row + 2}\), column 'x'"):
        load(text)
    assert load(text, drop="x").columns == ("y",)


def test_roles_are_found_and_explained(load):
    data = load(BIRDS, drop="year")
    assert (data.columns, data.id_name, data.label_name) == (("mass", "wing"), "tag", "species")
    assert data.row_names.tolist() == ["007", "010", "123", "124"]
    assert data.set_aside == {"year": "it was dropped", "note": "it holds text, such as 'a'"}
    assert data.extras.to_dict("list")["note"] == ["a", "NA", "a", "b"]
    assert data.extras["year"].tolist() == [2007, 2008, 2007, 2009]


def test_roles_are_given(load):
    data = load(BIRDS, id="mass", label="YEAR", classes=[2007, 2009])
    assert data.row_names.tolist() == ["1.5", "3.5", "4.5"]
    assert (data.labels.tolist(), data.values.tolist()) == ([2007, 2007, 2009], [[20], [22], [23]])
    assert data.extras["tag"].tolist() == ["007", "123", "124"]
    assert load(BIRDS, columns="mass:year").columns == ("mass", "wing", "year")
    assert load("1.5,2,0\n3.5,4,1\n", label=3, drop="V1").labels.tolist() == [0, 1]
    assert load("x,dose\n1,None\n2,5\n3,10\n", label="dose").labels.tolist() == ["None", "5", "10"]


@pytest.mark.parametrize("header", ["", "id", "Sample_ID", "No.", "#", "Unnamed: 0", "index", "patientId"])
def test_a_running_number_is_a_row_name(load, header):
    data = load(f"{header},x,y\n1,5,2\n2,3,9\n3,8,1\n5,1,1\n")
    assert (data.columns, data.row_names.tolist()) == (("x", "y"), ["1", "2", "3", "5"])


@pytest.mark.parametrize(
    ("header", "cells"), [("NO", "9 4 17"), ("acid", "1 2 3"), ("year", "1 2 3"), ("", "2.5 1 3")]
)
def test_a_measurement_is_no_row_name(load, header, cells):
    assert load(f"{header},x\n" + "".join(f"{cell},1\n" for cell in cells.split())).values.shape == (3, 2)


def test_dates_saved_as_numbers_are_set_aside(load):
    assert load("Date,x\n43835,1\n43836,2\n").set_aside == {"Date": "it holds dates"}
    assert load("flowering date,x\n121,1\n135,2\n").set_aside == {}


def test_long_ids_keep_every_digit(load):
    ids = ["9007199254740993", "9007199254740995"]
    assert load("id,x\n" + "".join(f"{name},1\n" for name in ids)).row_names.tolist() == ids


def test_empty_columns_go_and_named_rows_stay(load):
    data = load("name,x,gone,y\nAl,1,,2\nBo,,,\nCy,3,NA,4\nDi,,,\n")
    assert (data.set_aside, len(data.values)) == ({"gone": "it has no values"}, 4)


def test_repeated_names_are_numbered(load):
    assert load("x,x,y\n1,2,3\n").columns == ("x", "x (2)", "y")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("y,extra,x\n2,a,1\n", [[1, 2]]),
        ("x,y\n1,\n3,\n", [[1, np.nan], [3, np.nan]]),
        ("name,x,y\nAl,,\n", [[np.nan, np.nan]]),
        ("x,y\n007,2\nNA,NA\n", [[7, 2], [np.nan, np.nan]]),
    ],
)
def test_named_columns_come_in_order_whatever_they_hold(load, text, values):
    np.testing.assert_array_equal(load(text, columns=["x", "y"]).values, values)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["mass", "wings"]}, "no column 'wings'. Did you mean 'wing'"),
        ({"columns": ["mass", "Mass"]}, "no column 'Mass'"),
        ({"columns": ["3"]}, "no column '3'"),
        ({"columns": ["species"]}, r"Row 1 \(line 2\), column 'species'"),
        ({"drop": "yr"}, "no column 'yr'"),
        ({"label": "kind"}, "no column 'kind'"),
        ({"classes": "puffin"}, "No row has the label 'puffin'. The labels are 'gull', 'tern'"),
        ({"drop": "mass:year"}, "no numeric column"),
        ({"decimal": ";"}, "--decimal"),
        ({"skip": 9}, "no rows below line 9"),
    ],
)
def test_mistaken_options(load, options, message):
    with pytest.raises(ValueError, match=message):
        load(BIRDS, **options)


@pytest.mark.parametrize(
    "text",
    ["a\nb\nNA\nb\n", "kind\na\nb\nNA\nb\n", "tag,kind\n124,b\n007,a\n010,b\n123,NA\n"],
)
def test_labels_from_a_file(load, save, text):
    assert load(BIRDS, label=save(text, "kinds.txt")).labels.tolist() == ["a", "b", "NA", "b"]


def test_label_files_of_numbers_words_and_the_wrong_length(load, save):
    assert load(BIRDS, label=save("0\n1\n1\n0\n", "y.txt"), classes=1).values[:, 0].tolist() == [2.5, 3.5]
    assert load(BIRDS, label=save("case 1\ncase 2\nsham 1\nsham 1\n", "y.txt")).labels[2] == "sham 1"
    with pytest.raises(ValueError, match="holds 2 values, but one is needed for each of 4 rows"):
        load(BIRDS, label=save("0\n1\n", "y.txt"))


@pytest.mark.parametrize(
    "text",
    [
        "kind,\na,\nb,\nb,\na,\n",
        "a\n\nb\nb\na\n",
        "kind\ttag\na\t124\na\t007\nb\t010\nb\t123\n",
        "tag kind\n124 a\n007 a\n010 b\n123 b\n999 c\n",
        "```\nkind\na\nb\nb\na\n```\n",
    ],
)
def test_label_files_as_people_save_them(load, save, text):
    assert load(BIRDS, label=save(text, "kinds.txt")).labels.tolist() == list("abba")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kind\na\n\nb\na\n", "Line 3 .* is blank"),
        ("1\n2\n1\n2\n1\n", "holds 5 values"),
        ("label\na\nb\na\n", "holds 3 values"),
        ("a,x\nb,x\nb,x\na,x\n", "no row for '007'"),
    ],
)
def test_labels_never_slip_to_other_rows(load, save, text, message):
    with pytest.raises(ValueError, match=message):
        load(BIRDS, label=save(text, "kinds.txt"))


def test_a_mark_for_missing_spares_ids_and_headers(load):
    data = load("id,x,y\n0,1,2\n1,x,0\n2,5,5\n", missing=[0, "x"])
    assert (data.columns, data.row_names.tolist()) == (("x", "y"), ["0", "1", "2"])
    np.testing.assert_array_equal(data.values, [[1, 2], [np.nan, np.nan], [5, 5]])


def test_read_gives_a_numeric_frame_that_loses_nothing(save):
    frame = fd.read(save(BIRDS))
    assert list(frame) == ["mass", "wing", "year"]
    assert (frame.index.names, frame.index[1]) == (["tag", "species", "note"], ("010", "tern", "NA"))
    frame.iloc[0, 0] = 0
    assert isinstance(fd.read(save("x,y\n1,2\n")).index, pd.RangeIndex)


def test_read_table_types_every_column(save):
    path = save("1::0031::4.5\n2::0007::3\n", "ratings.dat")
    assert read_table(path).to_dict("list") == {"V1": [1, 2], "V2": ["0031", "0007"], "V3": [4.5, 3]}
    assert read_table(path)["V1"].dtype == np.int64
    assert read_table(path, text=["1"])["V1"].tolist() == ["1", "2"]
    path = save("user,rating\n1,4\n2,good\n3,5\n")
    assert read_table(path)["rating"].tolist() == ["4", "good", "5"]
    with pytest.raises(ValueError, match=r"Row 2 .*'good'"):
        read_table(path, numeric=["rating"])


def test_read_table_keeps_documents_whole(save):
    texts = ['He said "no",\n\nand left; 3, 4, 5', "NA", "word " * 40_000 + "end"] * 5
    frame = pd.DataFrame({"text": texts, "group": list("abc") * 5})
    for name, content in [
        ("a.csv", frame.to_csv(index=False)),
        ("a.jsonl", frame.to_json(lines=True, orient="records")),
    ]:
        assert read_table(save(content, name)).to_dict("list") == frame.to_dict("list")
    unquoted = 'text\tgroup\n"Hello" she said\ta\n"Never closed\tb\nplain\tc\n'
    assert read_table(save(unquoted))["text"].tolist() == ['"Hello" she said', '"Never closed', "plain"]


def test_options_survive_json():
    options = ReadOptions(sep="tab", missing=-200, columns=["a", "b"], sheet=2, header=False)
    assert ReadOptions(**json.loads(json.dumps(dataclasses.asdict(options)))) == options


def test_samples():
    digits, iris = read_dataset("sample:digits"), read_dataset("sample:iris", ReadOptions(classes="setosa"))
    assert (digits.values.shape, digits.image_shape, digits.labels[:3].tolist()) == (
        (1797, 64),
        (8, 8),
        [0, 1, 2],
    )
    assert iris.values.shape == (50, 4)
    with pytest.raises(ValueError, match=r"no sample 'mnist'.*'wine'"):
        read_dataset("sample:mnist")


@given(st.lists(st.text("00123456789.eE-+", max_size=7) | st.floats().map(repr), max_size=8))
def test_plain_numbers_mean_what_they_do_to_python(cells):
    def number(cell):
        try:
            return float(cell)
        except ValueError:
            return np.nan

    # A sign after the digits is an accountant's, and several points group thousands.
    cells = [cell for cell in cells if not cell.endswith("-") and cell.count(".") < 2]
    np.testing.assert_array_equal(as_numbers(cells), list(map(number, cells)))


def test_dressed_numbers():
    numbers = {
        "+1": 1,
        "1,": 1,
        ",5": 0.5,
        "(2)": -2,
        "1 200": 1200,
        "1.0D+02": 100,
        "-5 €": -5,
        "1,00,000": 1e5,
    }
    assert as_numbers(numbers).tolist() == list(numbers.values())
    assert np.isnan(
        as_numbers(["Na", "#N/A", "< 0,5", "--2", "(-2)", "1e3%", "2½", "10⁴", "1₂", "1,23,4", "2020-01-02"])
    ).all()


def test_a_long_column_is_text_only_if_its_words_are_many(load):
    rows = [f"{at / 4},word {at},{'lost' if at % 3 else at / 2}\n" for at in range(3000)]
    with pytest.raises(ValueError, match=r"Row 2 \(line 3\), column 'c'.*'lost'"):
        load("a,b,c\n" + "".join(rows))
    assert load("a,b,c\n" + "".join(rows), missing="lost").columns == ("a", "c")
