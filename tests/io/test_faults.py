"""Files that were once misread in silence. Each is read rightly, or stops with advice that works."""

import csv
import gzip
import re
import shlex
import struct
import warnings
import zlib

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from python_calamine import CalamineWorkbook

import fewdims as fd
from fewdims import io
from fewdims.cli import main
from fewdims.io import memory, source
from fewdims.io.images import read_image
from fewdims.io.tabular import chunks

RNG = np.random.default_rng(0)
X = RNG.normal(50, 5, (12, 3)).round(1)
ANSWERS = RNG.integers(1, 7, (40, 6))


def table(rows, header="name,a,b,c", names=None):
    names = names or [f"r{at}" for at in range(len(rows))]
    return "".join(
        f"{line}\n"
        for line in [
            header,
            *(",".join(map(str, [name, *row])) for name, row in zip(names, rows, strict=True)),
        ]
    )


def with_foot(**rows):
    return table([*X, *rows.values()], names=[*(f"r{at}" for at in range(len(X))), *rows])


def command(*words):
    return CliRunner().invoke(main, list(map(str, words)))


def stops(*words):
    result = command(*words)
    assert result.exit_code == 1, result.output
    return result.stderr


STATISTICS = {
    "Total": X.sum(axis=0).round(1),
    "Mean": X.mean(axis=0).round(2),
    "Median": np.median(X, axis=0).round(2),
    "Max": X.max(axis=0),
    "Min": X.min(axis=0),
    "SD": X.std(axis=0, ddof=1).round(3),
    "N": [12, 12, 12],
}


@pytest.mark.parametrize("title", STATISTICS)
def test_a_row_goes_only_if_every_figure_is_the_statistic_that_it_names(load, title):
    assert load(with_foot(**{title: STATISTICS[title]})).n_rows == 12
    assert load(with_foot(**{title: STATISTICS[title]}), keep_rows=True).n_rows == 13
    assert load(with_foot(**{title: np.add(STATISTICS[title], [0, 0, 7])})).n_rows == 13


@pytest.mark.parametrize("name", ["Max", "SD", "Min", "All"])
def test_a_sample_near_the_means_is_no_total(load, name):
    data = load(with_foot(**{name: (1.01 * X.mean(axis=0)).round(1)}))
    assert (data.row_names[-1], data.doubts) == (name, ())


def test_a_sample_above_real_totals_stays_and_counts_in_them(load):
    rows = np.vstack([X, [50, 50, 50]])
    data = load(with_foot(SD=rows[-1], Total=rows.sum(axis=0).round(1), Mean=rows.mean(axis=0).round(2)))
    np.testing.assert_array_equal(data.values, rows)


def test_a_total_that_is_a_little_off_stops_a_command(save):
    assert "--keep-rows" in stops("pca", save(with_foot(Total=(1.01 * X.sum(axis=0)).round(1))))


@pytest.mark.parametrize("n_rows", [20, 12_000])
def test_a_late_cell_counts_at_any_size(load, n_rows):
    with pytest.raises(ValueError, match=r"'5\.099', which is ambiguous"):
        load("a;b\n" + "500;7\n" * n_rows + "5.099;8\n")
    with pytest.raises(ValueError, match="'nd', which is not a number"):
        load("a,b,c\n" + "1,2,nd\n" * n_rows + "1,2,3\n1,2,4\n1,2,5\n")
    data = load("name,zip,x\n" + "a,90210,1\n" * n_rows + '"Big" Joe,02134,2\n')
    assert (data.columns, data.extras.iloc[-1].tolist()) == (("x",), ['"Big" Joe', "02134"])


@pytest.mark.parametrize(("code", "n_repeats"), [(-9999, 900), (99, 1), (-9, 1), (-999.9, 1)])
def test_a_code_for_missing_stops_a_command_and_warns_in_python(save, code, n_repeats):
    rows = np.tile(ANSWERS, (n_repeats, 1)).astype(type(code))
    rows[-1, 2] = code
    path = save(pd.DataFrame(rows, columns=list("abcdef")).to_csv(index=False))
    assert f"--missing {code}" in stops("kmeans", path)
    for read in (fd.read, fd.scan):
        with pytest.warns(UserWarning, match=re.escape(f"missing=['{code}']")):
            read(path)
    with warnings.catch_warnings(action="error"):
        assert fd.read(path, missing=code).isna().sum().sum() == 1
        assert fd.read(path, as_is=True).iloc[-1, 2] == code


def test_a_value_among_its_like_is_no_code(load):
    assert not load("x,y\n1,2\n999,3\n2000,4\n3,5\n").doubts
    assert not load("age,y\n21,2\n99,3\n64,4\n35,5\n").doubts
    faint = np.vstack([np.zeros((5, 30), int), np.arange(85, 115)])
    assert not load(table(faint, "name," + ",".join(f"p{at}" for at in range(30)))).doubts


def test_python_warns_once_of_all_that_is_left_out(save):
    path = save("name,userId,x,y\na,7,1,2\nb,7,3,4\nNA,,,\nc,9,5,6\nTotal,,9,12\n")
    with pytest.warns(
        UserWarning, match=r"no value at all.*'Total'.*keep_rows=True.*'userId'.*columns="
    ) as heard:
        fd.read(path)
    assert (len(heard), heard[0].filename) == (1, __file__)
    with warnings.catch_warnings(action="error"):
        assert fd.read(path, columns=["userId", "x", "y"], keep_rows=True).shape == (5, 3)
        fd.read(save("Title\n" + table(X)))


def test_python_names_keywords_and_a_command_names_flags(save):
    path = save("x;y\n1,234;1\n12,500;2\n")
    with pytest.raises(ValueError, match=re.escape("decimal=',' or decimal='.'")):
        fd.read(path)
    assert "--decimal , or --decimal ." in stops("pca", path)
    assert fd.read(path, as_is=True)["x"].tolist() == [1234, 12500]


GENES = table(ANSWERS + 0.5, "Gene,c1,c2,c3,t1,t2,t3")
CLASS_ROW = "Class,control,control,control,treated,treated,treated\n"
SHEET = "dose,sample,arm\n" + "".join(
    f"{at},{name},{name[0]}\n" for at, name in enumerate(["t3", "t2", "t1", "c3", "c2", "c1"])
)


@pytest.mark.parametrize("text", [GENES.replace("r0,", f"{CLASS_ROW}r0,"), GENES + CLASS_ROW])
def test_a_row_of_labels_means_samples_in_columns(save, load, text):
    assert "--transpose" in stops("pca", save(text))
    data = load(text, transpose=True)
    np.testing.assert_array_equal(data.values, ANSWERS.T + 0.5)
    assert (data.label_name, data.labels.tolist()) == ("Class", ["control"] * 3 + ["treated"] * 3)
    assert (data.row_names[0], data.columns[:2], data.omissions) == ("c1", ("r0", "r1"), ())
    assert load(text, transpose=True, drop=["c1", "r0"]).values.shape == (5, 39)


def test_labels_that_match_the_header_mean_samples_in_columns(save):
    path, pairs = save(GENES), "".join(line.split(",", 1)[1] for line in SHEET.splitlines(True))
    for option, text in (("--annotations", SHEET), ("--label", pairs), ("--label", "a\na\na\nb\nb\nb\n")):
        assert "--transpose" in stops("pca", path, option, save(text, "other.csv"))


def test_a_sample_sheet_is_joined_by_name(load, save):
    sheet = save(SHEET, "sheet.csv")
    data = load(GENES, transpose=True, annotations=sheet)
    assert (data.labels.tolist(), data.extras["dose"].tolist()) == (list("cccttt"), [5, 4, 3, 2, 1, 0])
    assert load(GENES, transpose=True, annotations=sheet, label="dose").labels.tolist() == [5, 4, 3, 2, 1, 0]
    assert load(GENES, transpose=True, annotations=sheet, label="arm", classes="t").row_names[0] == "t1"
    for text, message in ((SHEET.replace("t2", "T2"), "no row for 't2'"), (SHEET + "9,t2,c\n", "repeats")):
        with pytest.raises(ValueError, match=message):
            load(GENES, transpose=True, annotations=save(text, "sheet.csv"))


SQUARES = {
    "correlation": np.corrcoef(ANSWERS.T).round(3),
    "covariance": np.cov(ANSWERS.T).round(3),
    "distance": np.abs(np.subtract.outer(X[:6, 0], X[:6, 0])).round(1),
}


@pytest.mark.parametrize("kind", SQUARES)
def test_a_square_matrix_is_recognised(load, save, kind):
    square = pd.DataFrame(SQUARES[kind], list("abcdef"), list("abcdef"))
    for text in (square.to_csv(), square.to_csv(index=False), square.where(np.tri(6, dtype=bool)).to_csv()):
        data = load(text)
        assert data.square == kind
        np.testing.assert_array_equal(data.values, square)
    np.testing.assert_array_equal(load(square.to_csv(), columns="b:e").values, square.iloc[1:5, 1:5])
    assert f"is a {kind} matrix" in stops("kmeans", path := save(square.to_csv()))
    assert f"is a {kind} matrix" in stops("kmeans", path.with_suffix(".cs*"))
    assert command("kmeans", path, "-k", 2, "--as-is").exit_code == 0
    assert load(table(ANSWERS[:3, :3])).square is None


@pytest.mark.parametrize("padding", ["", ",,,"])
@pytest.mark.parametrize("second", ["name,a,b,c", "name,d,e,f"])
@pytest.mark.parametrize("n_repeats", [1, 100])
def test_stacked_tables_are_listed(load, padding, second, n_repeats):
    first = np.tile(X, (n_repeats, 1))
    text = f"Returns{padding}\n{table(first)}{padding}\nFirms{padding}\n{table(X[:5] + 100, second)}"
    with pytest.raises(ValueError, match=r"2 tables: 1 on line 1, 'Returns' .*'Firms' \(5 rows\).*--table 1"):
        load(text)
    np.testing.assert_array_equal(load(text, table=1).values, first)
    np.testing.assert_array_equal(load(text, as_is=True).values, first)
    np.testing.assert_array_equal(load(text, table=2).values, X[:5] + 100)
    with pytest.raises(ValueError, match="holds 2 tables"):
        load(text, table=3)


def test_stacked_tables_of_other_widths_and_in_a_sheet(load, tmp_path):
    text = table(X[:4, :2], "name,a,b") + "\n" + table(X)
    pd.DataFrame([line.split(",") for line in text.splitlines()]).to_excel(
        tmp_path / "a.xlsx", header=False, index=False
    )
    for content in (text, (tmp_path / "a.xlsx").read_bytes()):
        with pytest.raises(ValueError, match="2 tables"):
            load(content)
        assert [load(content, table=number).values.shape for number in (1, 2)] == [(4, 2), (12, 3)]


def test_several_header_rows(load):
    questions = "Response ID," + ",".join(f"How far do you feel {word}?" for word in ("calm", "sad", "well"))
    imports = ",".join(f'"{{""ImportId"":""Q{at}""}}"' for at in range(4))
    survey = table(X, f"ResponseId,MOOD_1,MOOD_2,MOOD_3\n{questions}\n{imports}")
    assert load(survey).columns == ("MOOD_1", "MOOD_2", "MOOD_3")
    # A model that was fitted under the names in the last of those rows still finds its columns.
    np.testing.assert_array_equal(load(survey, columns=['{"ImportId":"Q2"}']).values, X[:, 1:2])
    months = table(ANSWERS[:5, :4], ",2001,,2002,\nMaturity,Jan,Feb,Jan,Feb", [0.5, 1, 1.5, 2, 3])
    np.testing.assert_array_equal(load(months, columns=["Jan", "Jan (2)"]).values, ANSWERS[:5, [0, 2]])
    data = load(months)
    assert (data.columns, data.id_name) == (("2001 Jan", "2001 Feb", "2002 Jan", "2002 Feb"), "Maturity")
    assert load(table(X, ",size,,mass\nname,a,b,c"), header_rows=2).columns == ("size a", "size b", "mass c")


def test_numbered_samples_between_flags_are_a_header(load):
    rows = [[cell for value in row for cell in (value * 100, "PA"[value % 2])] for row in ANSWERS[:12, :3]]
    text = table(rows, "Probe,1,flag,6,flag,4,flag")
    assert load(text).values.shape == (12, 3)
    assert load(text, columns=["V2", "V4"]).values.shape == (13, 2)  # As older models ask for them.


def test_ids_and_class_codes_are_no_data(load):
    frame = pd.DataFrame(X, columns=list("abc"))
    codes = frame.assign(origin=list("xyz") * 4, k=[3, 1, 2] * 4, **{"Sample Number:": np.arange(12) // 2})
    data = load(codes.to_csv(index=False))
    assert data.set_aside == {"k": "it restates origin", "Sample Number:": "it identifies rows"}
    data = load(frame.assign(Class=[0, 1] * 6).to_csv(index=False))
    assert (data.columns, data.labels.tolist()) == (tuple("abc"), [0, 1] * 6)
    assert load(frame.assign(target=X[:, 0]).to_csv(index=False)).columns[-1] == "target"
    assert load(codes.to_csv(index=False), columns=["a", "k"]).columns == ("a", "k")


@pytest.mark.parametrize("names", [[f"Q{at}" for at in range(18)], list("abcdefghijklmnopqr")])
def test_odd_columns_among_like_ones_are_named_first(save, names):
    frame = pd.DataFrame(np.tile(ANSWERS, 3), columns=names).assign(
        year=2000 + np.arange(40) % 3, gender=[1, 2] * 20
    )
    told = command("peek", save(frame.to_csv(index=False))).stdout
    assert "20 columns: year, gender, " in told
    assert "--drop year --drop gender" in " ".join(told.split())


LOG = pd.DataFrame(
    {"who": np.arange(120) // 6 + 1, "what": np.arange(120) * 7 % 30, "liking": ANSWERS.ravel()[:120]}
)


def test_a_log_is_never_taken_for_a_wide_table(save):
    with pytest.raises(ValueError, match=r"Row 78 .* has no 'what'"):
        io.read_ratings(save(LOG.assign(what=LOG["what"].mask(LOG.index == 77)).to_csv(index=False)))
    log = io.read_ratings(save("20\n120\n" + LOG.to_csv(index=False, header=False, sep="\t")))
    assert (len(log.values), log.pairs.nunique().tolist()) == (120, [20, 30])


def test_the_columns_of_a_log(save):
    timed = LOG.assign(when=1_400_000_000 + np.arange(120))
    log = io.read_ratings(save(timed[["who", "what", "when", "liking"]].to_csv(index=False, header=False)))
    assert (log.values.tolist(), log.times.tolist()) == (LOG["liking"].tolist(), timed["when"].tolist())
    assert "a guess" in log.notes[0]
    for columns in (["who", "what", "when"], ["who", "what"]):
        log = io.read_ratings(save(timed[columns].to_csv(index=False, header=False)))
        assert (log.kind, set(log.values), log.times is None) == ("events", {1}, len(columns) == 2)
    dated = LOG.assign(date=pd.date_range("1970-01-02", periods=120)).rename(columns={"liking": "plays"})
    log = io.read_ratings(save(dated.to_csv(index=False)))
    assert (log.kind, log.times[0]) == ("counts", 86_400)


def test_zeros_far_below_the_scale_stop_a_log(save):
    path = save(LOG.assign(liking=(LOG["liking"] + 4) * (LOG.index % 2)).to_csv(index=False))
    with pytest.raises(ValueError, match=re.escape("missing=['0']")):
        io.read_ratings(path)
    log = io.read_ratings(path, io.ReadOptions(missing=[0]))
    assert (len(log.values), log.values.min()) == (60, 5)
    assert len(io.read_ratings(save(LOG.assign(liking=LOG["liking"] - 1).to_csv(index=False))).values) == 120


def test_an_id_with_a_no_break_space_is_no_new_id(save):
    log = io.read_ratings(save("user,item,rating\nAnn Lee,a\xa0b,1\nAnn\xa0Lee,c,2\n"))
    assert log.pairs.to_numpy().tolist() == [["Ann Lee", "a\xa0b"], ["Ann Lee", "c"]]


@pytest.mark.parametrize("form", ["{}\t{}\n", "__label__{} {}\n", "{1}\t{0}\n", "{},{}\n"])
def test_a_tag_before_each_message_is_its_label(save, form):
    corpus = io.read_corpus(
        save((form.format("plain", "see you") + form.format("advert", "win cash")) * 3, "a.txt")
    )
    assert (corpus.texts[:2], corpus.rows.labels[:2].tolist()) == (
        ["see you", "win cash"],
        ["plain", "advert"],
    )


def test_tagged_records_are_not_a_document_a_line(save):
    path = save("PT J\nAU Lee, A\nTI On birds\n   and bees\nER\n\n" * 4, "a.txt")
    with pytest.raises(ValueError, match="tags such as 'PT'"):
        io.read_corpus(path)
    assert len(io.read_corpus(path, io.ReadOptions(as_is=True)).texts) == 23


def test_detection_limits_are_named_at_once(load):
    text = "well,Cu,As,Pb\nA,<0.8,2.5,<0.2\nB,1.5,<0.5,<0.2\nC,3.5,ND,<0.2\n"
    with pytest.raises(
        ValueError, match=r"'<0.2', '<0.5', '<0.8', 'ND'.*--detection-limit half.*--missing ND"
    ):
        load(text)
    values = load(text, detection_limit="half", missing="ND").values
    np.testing.assert_array_equal(values, [[0.4, 2.5, 0.1], [1.5, 0.25, 0.1], [3.5, np.nan, 0.1]])


@pytest.mark.parametrize(
    "word", ["not measured, as the " + "very " * 20 + "old probe broke", 'it\'s "lost"', "$drop"]
)
def test_advice_works_when_it_is_pasted(save, word):
    frame = pd.DataFrame(X, columns=["a", "b", "mass, wet"]).astype(object)
    frame.iloc[3, 2] = word
    told = stops("svd", path := save(frame.to_csv(index=False)))
    for advice in re.search(
        r"Give (--missing .*) to read it.* or give (--drop .*)\.$", told.strip()
    ).groups():
        told = command("peek", path, *shlex.split(advice))
        assert (told.exit_code, "will stop" in told.output) == (0, False)


def test_peek_shows_a_log_whose_ids_are_mostly_digits(save):
    path = save("User-ID,ISBN,Book-Rating\n1,123456789,5\n1,23456789X,7\n2,123456789,8\n2,345678912,6\n")
    assert "Set aside User-ID and ISBN" in command("peek", path).stdout
    assert io.read_ratings(path).pairs["ISBN"][1] == "23456789X"
    told = command("peek", save(path.read_text().replace("ISBN", "work")))
    assert (told.exit_code, "Commands will stop here. Row 2" in told.output) == (0, True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"a.csv".ljust(257, b"\0") + b"ustar\0" + bytes(300)), "tar archive"),
        (
            b"# Created by Octave 8.2.0\n# name: X\n# type: matrix\n# rows: 2\n 1 2\n 3 4\n",
            "Octave's own format",
        ),
        (b"\x89HDF\r\n\x1a\n" + bytes(50), "HDF5"),
        (gzip.compress(b"X\n\0\0\0\3\0\4"), "R data file"),
        (b"<html><table>", "web page"),
    ],
    ids=range(5),
)
def test_what_is_not_read_is_named_for_what_it_is(load, content, message):
    with pytest.raises(ValueError, match=message):
        load(content)


def test_no_value_is_changed_on_the_way_in(load, save):
    market = "%%MatrixMarket matrix coordinate {} general\n% Dated\n2 2 1\n1 2 {}\n".format
    assert load(market("real", "1.5D+02")).values[0, 1] == 150
    assert load(market("real", "2 ")[:-1].replace("\n", "\r\n")).values[0, 1] == 2
    for text in (market("real", "1,5"), market("integer", "1.5")):
        with pytest.raises(ValueError, match="among its"):
            load(text)

    def chunk(kind, content):
        return (
            struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0))
    png = b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"\0abcdef")) + chunk(b"IEND", b"")
    for content, name in ((png, "a.png"), (b"P6 1 1 65535\nabcdef", "a.ppm")):
        with pytest.raises(ValueError, match="16 bits in each"):
            read_image(save(content, name))


def test_no_value_is_changed_in_a_workbook(tmp_path):
    io.write_table(pd.DataFrame({"id": [1234567890123456789], "x": [0.5]}), path := tmp_path / "a.xlsx")
    assert CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()[1] == [
        "1234567890123456789",
        0.5,
    ]
    with pytest.raises(ValueError, match="holds at most 32,767"):
        io.write_table(pd.DataFrame({"text": ["x" * 40_000]}), path)


def test_limits_on_a_line_and_on_expansion(load, monkeypatch):
    with pytest.raises(ValueError, match="over 500,000 fields"):
        load("1," * 500_001)
    monkeypatch.setattr(chunks, "MAX_ROW_BYTES", 200_000)
    for top in ("", "a,b\n" + "1,2\n" * 30_000):
        with pytest.raises(ValueError, match="a line of over"):
            load(top + "x" * 600_000)
    monkeypatch.setattr(source, "FREE_EXPANSION", 10**6)
    with pytest.raises(ValueError, match="over 500 times its size"):
        load(gzip.compress(b"0,0\n" * 10**6))


def test_peek_reads_only_the_start_of_a_huge_file(save, monkeypatch):
    monkeypatch.setattr("fewdims.cli.large._AT_A_GLANCE", 10**6)
    rows = pd.DataFrame(np.random.default_rng(0).integers(1000, size=(20_000, 10))).to_csv(
        index=False, header=False
    )
    result = command("peek", save(gzip.compress(rows.encode(), 1) * 10 + b"\x1f\x8bdamage", "a.csv.gz"))
    assert (result.exit_code, "Only the first rows" in result.output) == (0, True)


@pytest.mark.parametrize("controller", ["", "memory"])
def test_free_memory_is_the_containers(tmp_path, save, monkeypatch, controller):
    limit, usage, cache = memory._CGROUP_FILES[controller]
    (folder := tmp_path / controller / "pod").mkdir(parents=True)
    for name, text in {limit: "9000000\n", usage: "8000000\n", "memory.stat": f"{cache} 500000\n"}.items():
        (folder / name).write_text(text)
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", save(f"3:cpu:/\n0:{controller}:/pod/job\n", "cgroup"))
    assert memory.free_bytes() == 1_500_000
    path = save(pd.DataFrame(np.tile(X, (2000, 1)), columns=list("abc")).to_csv(index=False))
    assert "a block at a time" in " ".join(command("pca", path).stdout.split())


def test_reading_leaves_the_csv_module_alone(load):
    assert load("name,x\n" + '"' + "word " * 40_000 + '",1\n').n_rows == 1
    assert csv.field_size_limit() == 131_072


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["2020-01-31", "2020-02-01"], "2020-01-31"),
        (["2020-01-31T10:00+01:00", "2020-02-01T10:00Z"], "2020-01-31T09:00"),
        (["01/02/2020", "13/02/2020"], "2020-02-01"),
        (["01/02/2020", "03/02/2020"], None),
        (["31-01-20", "01-02-20"], None),
        (["20200131", "20200201"], "2020-01-31"),
        (["43861", "43862"], "2020-01-31"),
    ],
)
def test_dates_are_read_where_they_can_be_in_only_one_way(load, cells, first):
    times = load(table(X[:2], "date,a,b,c", cells)).times
    assert times is None if first is None else times[0] == np.datetime64(first)


def test_categorical_columns(save):
    path = save("name,tea,size,x\na,black,1,1.5\nb,NA,2,2.5\nc,green,1,4\nd,black,,3\n")
    data = io.read_dataset(path, io.ReadOptions(categorical=["size"]), mixed=True)
    assert (data.columns, data.categorical) == (("x",), ("tea", "size"))
    assert data.extras[["tea", "size"]].to_numpy().T.tolist() == [
        ["black", "", "green", "black"],
        ["1", "2", "1", ""],
    ]
    data = io.read_dataset(path, io.ReadOptions(columns=["tea"]), mixed=True)
    assert (data.values.shape, data.categorical) == ((4, 0), ("tea",))


def test_numbers_with_units_are_not_lost_in_silence(load):
    assert "unit" in load(table([[f"{a} mm", b, c] for a, b, c in X])).doubts[0]
    assert not load(table([[f"{10 * (at % 2)} mg", b, c] for at, (_, b, c) in enumerate(X)])).doubts


def test_a_correlation_matrix_with_a_blank_diagonal_is_no_data(load):
    square = pd.DataFrame(SQUARES["correlation"], list("abcdef"), list("abcdef"))
    assert "symmetric matrix" in load(square.mask(np.eye(6, dtype=bool)).to_csv()).doubts[0]


def test_sentences_with_a_number_at_one_place_are_not_split_at_spaces(save):
    texts = [f"we sold {at} cakes" for at in range(8)]
    assert io.read_corpus(save(table([["a", text] for text in texts], "id,kind,text"))).texts == texts


def test_one_figure_that_agrees_by_chance_makes_no_total(save):
    films = ["Total Recall", "Up", "Jaws"] * 5 + ["Max"]
    log = pd.DataFrame({"item": films, "user": range(16), "rating": [1, 2, 3, 5, *[4] * 11, 5]})
    assert (
        len(io.read_ratings(save(log.rename(columns={"user": "user_id"}).to_csv(index=False))).values) == 16
    )


@pytest.mark.parametrize("first", ["id", "year"])
def test_a_total_under_a_numeric_column_must_add_up_too(load, first):
    text, years = table(X, f"{first},a,b,c", range(2000, 2012)), ["year"] * (first == "year")
    data = load(text + "Total,{},{},{}\n".format(*STATISTICS["Total"]))
    assert (data.n_rows, data.columns) == (12, (*years, "a", "b", "c"))
    if years:
        with pytest.raises(ValueError, match="holds 'Max', but its figures are not"):
            load(text + "Max,50,50,50\n")
    else:
        assert load(text + "Max,50,50,50\n").row_names[-1] == "Max"


def test_a_total_hides_no_code_and_adds_no_class(load):
    rows = np.vstack([ANSWERS[:, :3], [99, 1, 1]])
    data = load(table([*rows, rows.sum(axis=0)], names=["gull"] * 41 + ["Total"]))
    assert (data.n_rows, data.label_name) == (41, None)
    assert "has 99 in 1 cell" in data.doubts[0]


def test_codes_next_to_each_other_hide_neither(load):
    text = table([*ANSWERS[:, :3], [99, 1, 1], [98, 1, 1]])
    assert "has 99 or 98 in 2 cells" in load(text).doubts[0]
    assert not load(text, missing=[99, 98]).doubts


@pytest.mark.parametrize("cell", ["", "lost"])
def test_a_first_row_with_no_number_is_not_taken_for_a_header(load, cell):
    text = f"u0,i0,{cell}\n" + "".join(f"u{at // 5},i{at % 7},{at % 5}\n" for at in range(1, 30))
    with pytest.raises(ValueError, match=r"Line 1 .*--header or --no-header"):
        load(text)
    assert load(text, header=False, missing="lost").n_rows == 30
    assert load(",kind,x\n0,a,1\n1,b,5\n2,a,3\n").columns == ("x",)


def test_python_warns_of_a_first_row_of_words(save):
    with pytest.warns(UserWarning, match="line 2: 'r0 nd bdl nd'"):
        fd.read(save(table([["nd", "bdl", "nd"], *X])))


@pytest.mark.parametrize("name", ["USERID", "patientid"])
def test_ids_in_one_letter_case_are_no_data(load, name):
    assert load(table(X, f"{name},a,b,c", [7, 9, 12] * 4)).set_aside == {name: "it identifies rows"}


def test_a_log_whose_lines_end_in_a_separator(save):
    text = LOG.assign(when=1_400_000_000, end="").to_csv(index=False, header=False)
    assert io.read_ratings(save(text)).values.tolist() == LOG["liking"].tolist()


def test_json_under_a_remark_is_not_a_document_a_line(save):
    with pytest.raises(ValueError, match=r"Line 1 .* JSON"):
        io.read_corpus(save('// exported\n{"text": "one two"}\n', "a.jsonl"))


def test_nothing_restates_a_label_that_is_written_once_for_each_group(load):
    rows, names = np.tile(X, (3, 1)), ["p", *[""] * 16, "q", *[""] * 18]
    assert load(table([[at % 2, *row] for at, row in enumerate(rows)], "kind,i,a,b,c", names)).set_aside == {}


@pytest.mark.parametrize("orient", ["columns", "split", "index"])
def test_a_frame_in_one_json_object_is_not_one_row(load, orient):
    with pytest.raises(ValueError, match="an object for each row"):
        load(pd.DataFrame(X).to_json(orient=orient), "a.json")


@pytest.mark.parametrize("keys", [400.5 + np.arange(40), np.arange(40) * 37 % 101])
def test_numbers_that_name_the_variables_are_no_sample(load, keys):
    text = table(ANSWERS[:, :3], "band,s1,s2,s3", keys.tolist())
    assert "id='band'" in load(text, transpose=True).doubts[0]
    data = load(text, transpose=True, id="band")
    assert (data.row_names.tolist(), data.doubts) == (["s1", "s2", "s3"], ())
