"""`fd.scan` against `fd.read`, with so little memory that small files come in many blocks."""

import bz2
import gzip
import lzma
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import fewdims as fd
from fewdims.io import ReadOptions, read_dataset, write_table
from fewdims.io.opening import Opening, open_rows
from fewdims.io.scanning.survey import every_row, sample_of
from fewdims.io.source import Source
from fewdims.io.tabular.block import Position
from fewdims.io.tabular.chunks import TextFile
from fewdims.io.tabular.splitting import end_of_rows

pytestmark = pytest.mark.filterwarnings("ignore:Reading")

X = np.random.default_rng(0).normal(size=(300, 4)).round(4) + 5
X.flags.writeable = False
LINES = [f"r{at},{'ab'[at % 2]},{','.join(map(str, row))}\n" for at, row in enumerate(X)]
HEADER = "name,kind,w,x,y,z\n"


@pytest.fixture(autouse=True)
def small_pieces(small_blocks):
    small_blocks(1600)


def scanned(path, **options):
    return open_rows(str(path), ReadOptions(**options), Opening(in_memory=False))


def assert_read_alike(path, whole=None, **options):
    expected, scan = read_dataset(whole or path, ReadOptions(**options)), scanned(path, **options)
    found = every_row(scan)
    for name in ("values", "row_names", "labels", "columns", "id_name", "label_name", "image_shape"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), name)
    pieces = pickle.loads(pickle.dumps(scan.parts)) if "classes" not in options else scan.parts
    for piece in pieces:
        assert sum(map(len, piece.blocks(1000))) == piece.n_rows
    np.testing.assert_array_equal(fd.scan(path, **options).collect(), expected.values)
    return scan


def with_line(at, line):
    return HEADER + "".join([*LINES[:at], line, *LINES[at:]])


TABLES = {
    "plain": HEADER + "".join(LINES),
    "no last line end": (HEADER + "".join(LINES)).rstrip(),
    "mark and Windows ends": "\ufeff" + (HEADER + "".join(LINES)).replace("\n", "\r\n"),
    "old Mac ends": (HEADER + "".join(LINES)).replace("\n", "\r"),
    "no header": "".join(line.split(",", 2)[2] for line in LINES),
    "title and footnote": f"Birds of 2020\n\n{HEADER}{''.join(LINES)}\nSource: our own survey\n",
    "decimal commas": (HEADER + "".join(LINES)).replace(",", ";").replace(".", ","),
    "spaces": (HEADER + "".join(LINES)).replace(",", " "),
    "blank lines": HEADER + "\n".join(LINES) + ",,,,,\n" * 600,
    "comment": with_line(200, "# the second day\n"),
    "repeated header": with_line(200, HEADER),
    "empty row": with_line(200, "NA,NA,NA,NA,NA,NA\n"),
    "named but unmeasured": with_line(200, "q,a,,,,\n"),
    "marks": with_line(200, "q,a,NA,?,1,2\n"),
    "total": with_line(300, f"Total,,{','.join(map(str, X.sum(axis=0)))}\n"),
    "only named Total": with_line(300, "Total,a,1,2,3,400\n"),
    "quoted line ends": HEADER + "".join('"one\n""2"",\n' + line.replace(",", '",', 1) for line in LINES),
    "stray quote": with_line(150, '5" disk,a,1,2,3,4\n"two\nlines",b,1,2,3,4\n'),
}


@pytest.mark.parametrize("case", TABLES)
def test_text_is_read_as_it_is_in_memory(save, case):
    assert len(assert_read_alike(save(TABLES[case])).parts) > 2


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, lambda raw: pa.compress(raw, "zstd", True)]
)
def test_compressed_text(save, pack):
    assert_read_alike(save(pack(TABLES["quoted line ends"].encode())))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding(save, encoding):
    path = save(with_line(200, "é,a,1,2,3,4\n").encode(encoding))
    assert_read_alike(path, encoding=encoding)
    with pytest.raises(ValueError, match="encoding="):
        fd.scan(path)


@pytest.mark.parametrize(
    "options",
    [
        {"columns": ["z", "w"]},
        {"drop": "x:y"},
        {"label": "kind", "classes": "b"},
        {"missing": X[250, 0]},
        {"label": "z"},
    ],
)
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_reading_options(save, options, suffix):
    path = save(TABLES["plain"])
    if suffix == "parquet":
        pd.read_csv(path).to_parquet(path := path.with_suffix(".parquet"), row_group_size=70)
    assert_read_alike(path, **options)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("q,a,1,oops,3,4\n", r"Row 251.*, column 'x' of .*table\.csv holds 'oops'"),
        ("q,a,1,2,3,4,5\n", r"Line 252 of .*table\.csv has 7 cells"),
        ("q,a,1,2\n", r"Line 252 of .*table\.csv has 4 cells"),
    ],
)
def test_a_late_fault_is_placed(save, line, message):
    with pytest.raises(ValueError, match=message):
        fd.scan(save(with_line(250, line)))


def test_a_short_row_is_no_footnote_wherever_the_text_is_cut(save):
    for at in range(60, 105, 3):
        with pytest.raises(ValueError, match=f"Line {at + 2} of"):
            fd.scan(save(with_line(at, "lost,a\n")))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_column_that_starts_blank_is_not_lost(tmp_path, suffix):
    frame, path = pd.DataFrame(X.copy(), columns=list("wxyz")), tmp_path / f"late.{suffix}"
    frame.loc[:200, "y"] = np.nan
    getattr(frame, f"to_{suffix}")(path, index=False)
    assert assert_read_alike(path).like.columns == tuple("wxyz")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("first", [False, True])
def test_subtotals_are_left_out_wherever_they_stand(tmp_path, suffix, first):
    rows = [[None] * 5]
    for number, group in enumerate(np.split(X, 6)):
        members = [[f"r{number}-{at}", *row] for at, row in enumerate(group)]
        subtotal = [[f"Subtotal {number}", *group.sum(axis=0)]]
        rows += [*subtotal, *members] if first else [*members, *subtotal]
    frame = pd.DataFrame([*rows, ["Grand total", *X.sum(axis=0)]], columns=["name", *"wxyz"])
    options = {"row_group_size": 70} if suffix == "parquet" else {}
    getattr(frame, f"to_{suffix}")(path := tmp_path / f"sums.{suffix}", index=False, **options)
    assert "7 rows with" in assert_read_alike(path).like.notes[-1]
    np.testing.assert_array_equal(fd.scan(path).collect(), X)


def test_many_rows_that_only_say_total_are_data(save):
    assert assert_read_alike(save(TABLES["plain"].replace(",a,", ",total protein,"))).n_rows == len(X)


@pytest.mark.parametrize("suffix", ["csv", "npy"])
def test_a_sample_knows_its_rows_numbers(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("fewdims.io.scanning.survey._MOST_ROWS", 100)
    monkeypatch.setattr("fewdims.io.scanning.survey._MOST_LABELS", 10)
    write_table(pd.DataFrame(X, columns=list("wxyz")), path := tmp_path / f"nameless.{suffix}")
    sample = sample_of(scanned(path))
    assert len(sample.values) == 100
    np.testing.assert_array_equal(sample.values, X[sample.row_names - 1])


@settings(max_examples=60)
@given(st.lists(st.text('ab",\n\r ', max_size=6), min_size=1, max_size=200), st.integers(1, 50))
def test_chunks_hold_whole_rows(cells, size):
    rows = [('"' + cell.replace('"', '""') + '",5" disk\r\n').encode() for cell in cells]
    file = TextFile(Source("rows", "", b"".join(rows)))
    cuts = np.cumsum(
        [len(chunk.text) for chunk in file.chunks(Position(0), size, partial(end_of_rows, sep=","))]
    )
    assert set(cuts) <= set(np.cumsum(list(map(len, rows))))
    assert cuts[-1] == sum(map(len, rows))


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "i2", "?"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(300, 4), (200, 2, 3), (1200,)])
def test_npy(tmp_path, dtype, order, shape):
    np.save(path := tmp_path / "x.npy", (X - 5).reshape(shape).astype(dtype, order))
    scan = assert_read_alike(path)
    np.testing.assert_array_equal(sample_of(scan).values, fd.read(path))


def test_npy_with_labels_from_a_column_or_a_file(tmp_path):
    np.save(path := tmp_path / "x.npy", np.column_stack([X, np.arange(300) % 3]))
    np.save(tmp_path / "y.npy", np.arange(300) % 7)
    assert_read_alike(path, label="5", drop="1", classes=["0", "2"])
    assert_read_alike(path, label=tmp_path / "y.npy", classes="4")
    with pytest.raises(ValueError, match="No row has the label '9'"):
        fd.scan(path, label="5", classes=["0", "9"])


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float32()), pa.list_(pa.float32(), 4), pa.large_list(pa.float64())]
)
@pytest.mark.parametrize("more", [{}, {"size": X[:, 0]}])
def test_parquet_vectors(tmp_path, kind, more):
    vectors = [
        None if at == 250 and not hasattr(kind, "list_size") else row for at, row in enumerate(X.tolist())
    ]
    table = pa.table({"id": np.arange(300) + 2**60, "v": pa.array(vectors, kind), **more})
    parquet.write_table(table, path := tmp_path / "v.parquet", row_group_size=70)
    assert_read_alike(path)
    assert_read_alike(path, drop="v[1]")
    assert fd.scan(path).dtype == fd.read(path).to_numpy().dtype


@pytest.mark.parametrize("vectors", [False, True])
@pytest.mark.parametrize("group", [101, 1000])
def test_parquet_leaves_out_empty_rows_and_totals(tmp_path, vectors, group):
    names = [*(f"r{at}" for at in range(300)), None, "unmeasured", "Total", "Mean"]
    cells = [*X.tolist(), None, None, X.sum(axis=0).tolist(), X.mean(axis=0).tolist()]
    columns = {"v": cells} if vectors else {f"v{at}": [row and row[at] for row in cells] for at in range(4)}
    parquet.write_table(pa.table({"name": names} | columns), tmp_path / "a.parquet", row_group_size=group)
    assert assert_read_alike(tmp_path / "a.parquet").n_rows == 301


def test_a_shard_with_vectors_of_another_length_is_named(tmp_path):
    parquet.write_table(pa.table({"v": X.tolist()}), tmp_path / "1.parquet")
    parquet.write_table(pa.table({"v": [[1.0] * 4, [1.0]]}), tmp_path / "2.parquet")
    with pytest.raises(ValueError, match=r"2\.parquet has other columns"):
        fd.scan(tmp_path / "*.parquet")


def test_a_column_cannot_be_numbers_in_one_shard_and_text_in_another(tmp_path):
    parquet.write_table(pa.table({"x": [1.5], "y": [2.5]}), tmp_path / "1.parquet")
    parquet.write_table(pa.table({"x": [1.5], "y": ["2.5"]}), tmp_path / "2.parquet")
    with pytest.raises(ValueError, match="'y' holds numbers in some"):
        fd.scan(tmp_path / "*.parquet")


def write(frame, path):
    if path.suffix == ".npy":
        np.save(path, frame.to_numpy())
    elif path.suffix == ".parquet":
        frame.to_parquet(path, index=False)
    else:
        frame.to_csv(path, index=False)


@pytest.fixture(params=["npy", "parquet", "csv", "csv.gz"])
def shards(request, tmp_path):
    """Twelve shards, the first and the last with no rows. Gives their pattern."""
    frame = pd.DataFrame(X, columns=list("wxyz"))
    for number in range(-1, 11):
        write(frame[max(30 * number, 0) : 30 * number + 30], tmp_path / f"part{number + 1}.{request.param}")
    return tmp_path / f"part*.{request.param}"


def test_shards_come_in_natural_order_from_any_folder(shards, monkeypatch):
    monkeypatch.chdir(shards.parent)
    matrix = fd.scan(shards.name)
    monkeypatch.chdir("/")
    np.testing.assert_array_equal(matrix.collect(), X)
    model = fd.PCA(2).fit(matrix)
    np.testing.assert_allclose(model.singular_values_, np.linalg.svd(X - X.mean(axis=0))[1][:2], 1e-10)
    assert shards.suffix == ".npy" or list(model.feature_names_in_) == list("wxyz")


def test_a_truncated_shard_is_named_at_once(shards):
    path = shards.with_name(shards.name.replace("*", "7"))
    path.write_bytes(path.read_bytes()[:-18])
    with pytest.raises(ValueError, match=r"part7\..*cut short"):
        fd.scan(shards)


def test_a_shard_with_other_columns_is_named_at_once(shards):
    write(pd.DataFrame(X[:, :3], columns=list("wxq")), shards.with_name(shards.name.replace("*", "7")))
    with pytest.raises(ValueError, match=r"part7\.\S+ has other columns than .*part[01]\."):
        fd.scan(shards)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_shards_are_matched_by_name(tmp_path, suffix):
    frame = pd.DataFrame(X, columns=list("wxyz"))
    write(frame[:100], tmp_path / f"1.{suffix}")
    write(frame[100:][list("zyxw")], tmp_path / f"2.{suffix}")
    np.testing.assert_array_equal(fd.scan(tmp_path / "*").collect(), X)


def test_a_file_that_changes_is_named(shards):
    matrix = fd.scan(shards)
    write(pd.DataFrame(X[:10], columns=list("wxyz")), shards.with_name(shards.name.replace("*", "7")))
    with pytest.raises(ValueError, match=r"part7\.\S+ has changed"):
        matrix.collect()


def test_what_cannot_be_scanned(tmp_path):
    np.savez(tmp_path / "x.npz", X)
    for path, message in {tmp_path / "x.npz": "being a NumPy archive", "-": "Only a file"}.items():
        with pytest.raises(ValueError, match=message):
            fd.scan(path)
    with pytest.raises(FileNotFoundError, match="No file matches"):
        fd.scan(tmp_path / "*.csv")


def test_the_sample_is_bounded_and_has_every_class(save, monkeypatch):
    monkeypatch.setattr("fewdims.io.scanning.survey._MOST_ROWS", 20)
    monkeypatch.setattr("fewdims.io.scanning.survey._FEWEST_ROWS", 20)
    monkeypatch.setattr("fewdims.io.scanning.survey._MOST_LABELS", 5)
    content = with_line(250, "q,rare,1,2,3,4\n").replace(",a,", ",1,").replace(",b,", ",2,")
    sample = sample_of(scanned(save(content), label="kind"))
    assert (len(sample.values), sample.n_rows) == (21, 301)
    assert set(sample.labels) == {"1", "2", "rare"}
    assert sample.whole.label_counts == {"1": 150, "2": 150, "rare": 1}
    np.testing.assert_array_equal(sample.values[:20], X[[int(name[1:]) for name in sample.row_names[:20]]])
