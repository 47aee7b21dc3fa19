"""One table, saved in the many ways that people save it."""

import csv
import io

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import fewdims as fd

NAMES, COLUMNS = ["Ann", "Bo", "Cy", "Di"], ("x", "y", "z")
VALUES = [[1.5, -2, 30], [4.25, 5, 6.5], [7, 8.5, 9], [0.5, 1200.5, 3]]
HEADER, BODY = "name,x,y,z\n", "Ann,1.5,-2,30\nBo,4.25,5,6.5\nCy,7,8.5,9\nDi,0.5,1200.5,3\n"
CLEAN = HEADER + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def quoted(text, sep):
    return "".join(",".join(f'"{cell}"' for cell in line.split(sep)) + "\n" for line in text.splitlines())


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "double colons": CLEAN.replace(",", "::"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "".join("".join(cell.rjust(9) for cell in line.split(",")) + "\n" for line in CLEAN.split()),
    "runs of tabs": CLEAN.replace(",", "\t").replace("Bo\t", "Bo\t\t"),
    "space after comma": CLEAN.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "quoted decimal commas": quoted(EUROPEAN, ";"),
    "thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "European thousands": EUROPEAN.replace("1200,5", "1.200,5"),
    "narrow space in thousands": EUROPEAN.replace("1200,5", "1\u202f200,5"),
    "all quoted": quoted(CLEAN, ","),
    "byte-order mark": "\ufeff" + quoted(CLEAN, ","),
    "Windows": CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "doubled returns and units": f"Title\n\n{HEADER},cm,kg,s\n{BODY}".replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "end-of-file mark": CLEAN + "\x1a",
    "Excel's hint": "sep=;\n" + EUROPEAN,
    "title": "Results, spring 2020\n\n" + CLEAN,
    "title as wide as the table": "Birds, north coast, spring, by day\n" + CLEAN,
    "units in every column": HEADER + "text,cm,kg,s\n" + BODY,
    "padded title": "Results,,,\n,,,\n" + CLEAN,
    "details above": "Exported,2020-01-01\nRows,4\n" + CLEAN,
    "comments": "# made by a script, today\n" + CLEAN.replace("Cy", "# second batch\nCy"),
    "group names": ",size,size,mass\n" + CLEAN,
    "units": HEADER + ",cm,kg,s\n" + BODY,
    "blank rows": "\n" + CLEAN.replace("Cy", "\n  \n,,,\nCy") + ",,,\n\n",
    "row of marks": CLEAN.replace("Cy", "NA,NA,NA,NA\nCy"),
    "blank columns": "".join(f",{line},,\n" for line in CLEAN.split()),
    "comma after data only": HEADER + BODY.replace("\n", ",\n"),
    "comma after header only": HEADER.replace("\n", ",\n") + BODY,
    "footnote": CLEAN + "Source: the lab, 2020\n",
    "padded footnote": CLEAN + ",,,\nProvisional,,,\n",
    "totals": CLEAN + "Total,13.25,1212,48.5\nMean,3.31,303,12.1\n",
    "two files joined": CLEAN.replace("Cy", HEADER + "Cy"),
    "R's short header": CLEAN.removeprefix("name,"),
    "R's write.table": CLEAN.removeprefix("name,").replace(",", " ").replace("Ann", '"Ann"'),
    "blank corner": CLEAN.removeprefix("name"),
    "savetxt": "# " + CLEAN.replace(",", " "),
    "savetxt with commas": "# " + CLEAN,
    "Markdown": "".join(
        f"| {line.replace(',', ' | ')} |\n" for line in [HEADER[:-1], "--,--:,--,--", *BODY.split()]
    ),
    "typographic minus": CLEAN.replace("-2", "−2"),
    "accountant's minus": CLEAN.replace("-2", "(2)"),
    "Fortran": CLEAN.replace("30", "3.0D+01"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_saved_any_way_it_reads_the_same(load, text):
    data = load(text)
    assert data.columns == COLUMNS
    assert data.values.tolist() == VALUES
    assert data.row_names.tolist() == NAMES


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "Results\n" + BODY,
        "Results,,,\n" + BODY,
        EUROPEAN.split("\n", 1)[1],
        "Two words\n" + BODY.replace(",", " "),
    ],
)
def test_no_header(load, text):
    data = load(text)
    assert (data.columns, data.values.tolist()) == (("V2", "V3", "V4"), VALUES)


@pytest.mark.parametrize(
    "header",
    [
        "name,2019,2020,2021",
        "name,2021,2015,2000",
        ",0,1,2",
        ",57,13,20",
        "Gene,0,4,24",
        "name,0,1,2",
        "name,40000,45000,47000",
    ],
)
def test_numbers_as_headers(load, header):
    data = load(f"Title\n{header}\n{BODY}")
    assert (data.columns, data.values.tolist()) == (tuple(header.split(",")[1:]), VALUES)


def test_wavelengths_beside_a_named_column(load):
    data = load("octane,900,902,904\n85.3,0.1,0.2,0.3\n88,0.4,0.2,0.1\n")
    assert data.columns == ("octane", "900", "902", "904")


@pytest.mark.parametrize(
    "rows",
    [
        [[1, 2, 3], [4, 5, 7], [7, 8, 10]],
        [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]],
        [[1990, 2010], [1985, 2001], [2003, 1999]],
        [[0, 0, 0], *[[0.5, 1.5, 0.25]] * 6],
        [[5, 3]],
        [[5], [3]],
    ],
)
def test_orderly_data_is_no_header(load, rows):
    assert load("".join(",".join(map(str, row)) + "\n" for row in rows)).values.tolist() == rows


def test_sample_numbers_as_headers_are_ambiguous(load):
    text = "probe,57,13,20\n" + "".join(f"g{row},0.5,1.5,{row}.25\n" for row in range(6))
    with pytest.raises(ValueError, match=r"Line 1 .* ambiguous.*--header or --no-header"):
        load(text)
    assert load(text, header=True).columns == ("57", "13", "20")
    assert len(load(text, header=False).values) == 7


def test_years_above_numbers_of_their_size_are_ambiguous(load):
    with pytest.raises(ValueError, match="--header or --no-header"):
        load("c,2019,2020\nA,1900,2100\nB,2400,1300\n")


def test_awkward_column_names(load):
    assert load("Na,K\n1,2\n3,4\n").columns == ("Na", "K")
    assert load('"","V1","V2"\n"1",0.5,2\n"2",1.5,3\n').columns == ("V1", "V2")


def test_a_header_that_was_missed_is_pointed_out(load):
    text = "Heights, 2020\nname,h\nA,1.5\nB,1.7\nC,1.2\n"
    with pytest.raises(ValueError, match="--header and --skip 1"):
        load(text)
    assert load(text, header=True, skip=1).columns == ("h",)


def test_sparse_first_rows_are_data(load):
    data = load("Al,NA,NA,NA\nEd,,2,\n" + BODY)
    assert data.row_names.tolist() == ["Al", "Ed", *NAMES]
    assert len(load("Al,lost,lost,2\n" + BODY, missing="lost").values) == 5


def test_names_with_spaces_in_aligned_text(load):
    rows = [
        "Alabama         13.2 236",
        "New York        11.1 254",
        "North Carolina 113.0 337",
        "Ohio  7.3 120",
    ]
    data = load("\n".join(["               Murder Assault", *rows, "Utah  3.2 120"]))
    assert data.columns == ("Murder", "Assault")
    assert data.row_names.tolist() == ["Alabama", "New York", "North Carolina", "Ohio", "Utah"]
    data = load("plant name  leaf length  mass\nplot 1      2.5  3\nplot 2      4.5  1\n")
    assert (data.columns, data.values.tolist()) == (("leaf length", "mass"), [[2.5, 3], [4.5, 1]])


def test_a_comma_and_a_space_between_numbers_alone(load):
    assert load("y, x\n60323, 83.0\n61122, 88.5\n").values.tolist() == [[60323, 83], [61122, 88.5]]


def test_a_slip_in_aligned_text_does_not_join_its_columns(load):
    with pytest.raises(ValueError, match="not a number"):
        load("  x   y\n1 11.5 2.0\n2  3.0 4.x\n3  1.0 2.5\n")


def test_one_column_with_decimal_commas(load):
    assert load("x\n1,5\n2,25\n3,5\n").values.tolist() == [[1.5], [2.25], [3.5]]


def test_blank_cells_left_off_the_ends_of_rows(load):
    values = load("x,y,z\n1,2,3\n4,5\n6,7,8\n9\n1,1,1\n").values
    np.testing.assert_array_equal(values[[1, 3]], [[4, 5, np.nan], [9, np.nan, np.nan]])


@pytest.mark.parametrize(
    "text",
    [
        "n,a,b\nx,1,2\ny,3,4\nx-y Total,4,6\nz,5,6\nSubtotal,5,6\nTotal,9,12\n",
        "n,a,b\nTotal (all),9,12\nx,1,2\ny,3,4\nz,5,6\n",
        "n,a,b\nx,1,2\ny,3,4\nz,5,6\n,9,12\n",
        "n,a,b\nx,1,2\ny,3,4\nz,5,6\nMean,3,4\nN,3,3\n",
        "     a   b\n1  1.0 2.0\n2  3.0 4.0\n3  5.0 6.0\n",
        "+---+---+\n| a | b |\n+---+---+\n| 1 | 2 |\n| 3 | 4 |\n| 5 | 6 |\n+---+---+\n",
    ],
)
def test_sums_and_rules_are_not_rows(load, text):
    data = load(text)
    assert (data.columns, data.values.tolist()) == (("a", "b"), [[1, 2], [3, 4], [5, 6]])


def test_rows_that_only_look_like_sums_stay(load):
    assert len(load("n,a,b\nx,1,2\ny,3,4\nTotal Oil,7,7\nz,5,6\n,2,2\n").values) == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[1. 2. 3.]\n [4. 5. 7.]]\n", "savetxt"),
        ("@relation x\n@attribute a real\n@attribute b string\n@data\n1,p\n", "--skip 4 and --no-header"),
        ("name,mass\nx,1,5\ny,2,25\nz,3,5\n", "2 names"),
    ],
)
def test_what_would_pass_for_another_table_is_refused(load, text, message):
    with pytest.raises(ValueError, match=message):
        load(text)


def test_a_row_named_total_stays_unless_it_adds_up(load):
    assert load(CLEAN + "Total,2,3,4\n").row_names[-1] == "Total"
    assert load("year,x\n2001,1.5\n2002,2\nTotal,3.5\n").values.tolist() == [[2001, 1.5], [2002, 2]]


def test_what_is_left_out_is_said(load):
    data = load("Results\n" + EUROPEAN + "Source: the lab\n")
    assert data.layout == (
        "Text separated by semicolons.",
        "Numbers have decimal commas.",
        "Line 2 holds the column names.",
    )
    assert ["line 1: 'Results'" in data.notes[0], "line 7: 'Source: the lab'" in data.notes[1]] == [
        True,
        True,
    ]


def test_options_settle_the_layout(load):
    assert load("9,9,9,9\n" + CLEAN, skip=1).values.tolist() == VALUES
    assert load("5,1\n2,3\n", header=True).columns == ("5", "1")
    assert load("2019,2020\n2,3\n", header=False).values.shape == (2, 2)
    assert load("1,5\n2,5\n", sep=";").values.tolist() == [[1.5], [2.5]]
    assert load(CLEAN.replace(",", "\t"), sep="tab").values.tolist() == VALUES
    assert load(CLEAN.replace(",", "~"), sep="~").values.tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n \n", "holds no rows"),
        (HEADER, "no rows of data"),
        ("a,b\nx,y\nz,w\n", "no numeric column"),
        ("a,b\nNA,NA\n", "holds no values"),
        (CLEAN.replace("Bo", "Bo, Jr"), "Line 3 .* 5 cells, but the table has 4"),
        (CLEAN.replace("4.25,", ""), "Line 3 .* 3 cells"),
        (CLEAN[:-6], "Line 5 .* cut short"),
        (CLEAN.replace(",", " ").replace("4.25", ""), "Line 3 .* 3 cells"),
        ("x,y,z\n1,5,2,5,3,5\n4,5,5,5,6,5\n", "3 names, but the rows below have 6"),
        ("x,y\n1.5,2,3\n4.5,5,6\n", "2 names, but the rows below have 3"),
        (CLEAN.replace("4.25", '"4.25'), r"Row 2 \(line 3\), column 'x'"),
    ],
)
def test_unreadable_tables_name_the_cause(load, text, message):
    with pytest.raises(ValueError, match=message):
        load(text)


def test_an_unclosed_quote_swallows_no_rows(load):
    assert load(CLEAN.replace("Bo", '"Bo')).values.tolist() == VALUES


@pytest.mark.parametrize("encoding", ["latin-1", "gbk", "utf-16", "utf-16-le"])
def test_other_encodings_are_asked_for_not_guessed(load, encoding):
    content = CLEAN.replace("Bo", "Béa").encode(encoding)
    with pytest.raises(ValueError, match=r"not UTF-8.*--encoding cp1252"):
        load(content)
    assert load(content, encoding=encoding).row_names[1] == "Béa"
    with pytest.raises(ValueError, match="no text encoding 'klingon'"):
        load(content, encoding="klingon")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.floats(allow_nan=False), min_size=3, max_size=3), min_size=1, max_size=6),
    st.text("ab ,;\t\"\n'é", max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
)
def test_any_numbers_and_names_come_back(load, rows, filler, sep, decimal):
    names, text = [f"n{filler}{number}" for number in range(len(rows))], io.StringIO()
    cells = [[f"{value:.17e}".replace(".", decimal) for value in row] for row in rows]
    table = [["name", *COLUMNS], *([name, *row] for name, row in zip(names, cells, strict=True))]
    csv.writer(text, delimiter=sep).writerows(table)
    data = load(text.getvalue())
    assert (data.values.tolist(), data.row_names.tolist()) == (rows, names)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(
    st.lists(
        st.sampled_from(["1", "2.5", "07", "a", "NA", "id", "#", '"', " ", ",", ",", ";", "\t", "\n", "\n"])
    )
)
def test_any_text_gives_numbers_or_a_message_with_the_file_name(load, pieces):
    try:
        outcome = load("".join(pieces)).values.size > 0
    except ValueError as error:
        outcome = "table.csv" in str(error)
    assert outcome


def test_commas_of_two_kinds_are_ambiguous(tmp_path):
    (path := tmp_path / "typed.txt").write_text("1,5, 2,5\n2,5, 3\n4,1, 2,25\n")
    with pytest.raises(ValueError, match="decimal marks"):
        fd.read(path)
    assert fd.read(path, sep=", ", decimal=",").to_numpy().tolist() == [[1.5, 2.5], [2.5, 3], [4.1, 2.25]]


@pytest.mark.parametrize(
    "remark", ["# reading {} of the gauge was checked by eye and passed", "#" + "-" * 60]
)
def test_a_long_preamble_is_not_taken_for_the_data(load, remark):
    preamble = "".join(f"{remark.format(line)}\n" for line in range(500))
    data = load(preamble + "a;b\n" + "".join(f"{row},5;{row % 7}\n" for row in range(3000)))
    assert (data.columns, data.values.shape, data.values[-1, 0]) == (("a", "b"), (3000, 2), 2999.5)
    assert sum(int(note.split()[2]) for note in data.notes) == 500
