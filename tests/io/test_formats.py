"""Workbooks, Parquet, arrays, compression and standard input."""

import bz2
import gzip
import io
import lzma
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
import xlsxwriter
from scipy import sparse

import fewdims as fd
from fewdims.io import ReadOptions, read_dataset, read_table

X = np.array([[1.5, 0, 3], [0, 5, 6.25], [7, 8, 0], [1, 0, 2]])
TEXT = b"x,y\n1,2\n3,4\n"


def saved(write, *arguments, **options):
    stream = io.BytesIO()
    write(stream, *arguments, **options)
    return stream.getvalue()


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def idx(array):
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()


def workbook(stream, sheets):
    with xlsxwriter.Workbook(stream) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number + 1, 1, row)


PACKERS = [gzip.compress, bz2.compress, lzma.compress, lambda raw: pa.compress(raw, "zstd", asbytes=True)]
PACKERS.append(lambda raw: zipped({"folder/": b"", "folder/a.csv": raw, "__MACOSX/._a.csv": b"junk"}))
ARRAYS = {
    "a.npy": saved(np.save, X),
    "fortran.npy": saved(np.save, np.asfortranarray(X, ">f8")),
    "a.npz": saved(np.savez_compressed, X=X, y=np.arange(4)),
    "dense.mtx": saved(scipy.io.mmwrite, X),
    "sparse.mtx": saved(scipy.io.mmwrite, sparse.coo_array(X)),
    "a.mat": saved(scipy.io.savemat, {"X": X, "y": np.arange(4), "title": "a test"}),
    "struct.mat": saved(scipy.io.savemat, {"set": {"data": sparse.csc_array(X), "n": 4}}),
    **{
        f"{kind}.npz": saved(sparse.save_npz, sparse.coo_array(X).asformat(kind))
        for kind in ("csr", "csc", "coo", "dia")
    },
}


@pytest.mark.parametrize("pack", PACKERS)
def test_compression_is_known_by_content(load, pack):
    assert load(pack(TEXT), "data").values.tolist() == [[1, 2], [3, 4]]
    with pytest.raises(ValueError, match="cut short"):
        load(pack(TEXT * 50)[:-12], "data")


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT))))
    assert read_dataset("-").columns == ("x", "y")


@pytest.mark.parametrize("name", ARRAYS)
def test_arrays(save, load, name):
    for content in (ARRAYS[name], gzip.compress(ARRAYS[name])):
        values = fd.read(save(content, name))
        np.testing.assert_array_equal(values.toarray() if sparse.issparse(values) else values, X)
    with pytest.raises(ValueError, match=name):
        load(ARRAYS[name][:-20], name)


def test_idx_images_with_labels_and_classes(load, save):
    images = np.arange(24, dtype=np.uint8).reshape(4, 2, 3)
    labels = save(gzip.compress(idx(np.uint8([0, 1, 2, 1]))), "labels.gz")
    data = load(idx(images), "images", label=labels, classes=[1])
    assert (data.values.dtype, data.image_shape, data.labels.tolist()) == (np.uint8, (2, 3), [1, 1])
    np.testing.assert_array_equal(data.values, images[[1, 3]].reshape(2, 6))


def test_options_on_arrays(load):
    assert load(ARRAYS["a.mat"], "a.mat", label="y").labels.tolist() == [0, 1, 2, 3]
    data = load(ARRAYS["a.npy"], label=2, columns=[3, 1], missing=7)
    np.testing.assert_array_equal(data.values, [[3, 1.5], [6.25, 0], [0, np.nan], [2, 1]])
    assert data.labels.tolist() == [0, 5, 8, 0]
    two = saved(scipy.io.savemat, {"X": X, "Y": 2 * X, "names": np.array(list("abcd"), object)})
    with pytest.raises(ValueError, match=r"X \(4 × 3\).*--variable"):
        load(two, "two.mat")
    data = load(two, "two.mat", variable="Y", id="names")
    assert (data.values[0, 0], data.row_names.tolist()) == (3, list("abcd"))


HUGE_NPY = saved(
    np.lib.format.write_array_header_1_0, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**3)}
)
MATRIX_MARKET = "%%MatrixMarket matrix {} real general\n{}\n"
SPARSE_PARTS = {"format": b"csr", "data": [1.0], "indptr": [0, 1]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (struct.pack(">4B3I", 0, 0, 8, 3, 2**31, 2**31, 9), "claims shape"),
        (gzip.compress(struct.pack(">4B2I", 0, 0, 8, 2, 2**31, 784)), "claims shape"),
        (HUGE_NPY, "claims shape"),
        (zipped({"a.npy": HUGE_NPY}), "claims shape"),
        (saved(np.savez, shape=[1, 10**12], indices=[0], **SPARSE_PARTS), "claims shape"),
        (saved(np.savez, shape=[1, 3], indices=[7], **SPARSE_PARTS), "indices"),
        (MATRIX_MARKET.format("coordinate", "9 9 9000000000\n1 1 1"), "claims 9,000,000,000 entries"),
        (MATRIX_MARKET.format("coordinate", "2000000000 2000000000 1\n1 1 1"), "claims shape"),
        (MATRIX_MARKET.format("array", "900000 900000\n1"), "claims"),
        (saved(np.save, np.array([{}])), "pickled"),
        (saved(np.save, np.array(["a"])), "not numbers"),
        (saved(np.save, np.empty((0, 3))), "no rows"),
        (b"MATLAB 7.3 MAT-file", "-v7"),
        (zipped({"a.csv": TEXT, "b.csv": TEXT}), "several files: 'a.csv', 'b.csv'"),
        (zipped({"[Content_Types].xml": b"<"}), "not a readable workbook"),
        (b"PAR1\x15\x04broken", "not a readable Parquet"),
        (b"\x89PNG\r\n\x1a\n\0\0", "is an image"),
        (b"\xfe\x01\x02\0\0", "nor a known binary format"),
        ('{"x": 1}\n{"x": \n', "Line 2"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_false_and_foreign_files_are_refused(load, content, message):
    with pytest.raises(ValueError, match=message):
        load(content, "data")


def test_absent_files(tmp_path):
    with pytest.raises(FileNotFoundError, match="no file"):
        read_dataset(tmp_path / "absent.csv")
    with pytest.raises(IsADirectoryError, match="is a folder"):
        read_dataset(tmp_path)


def test_workbook(load):
    rows = [
        ["Survey"],
        [],
        ["tag", 2019, 2020],
        ["007", 1.234, "1,5"],
        ["008", 2.345, "2,5"],
        ["009", 3, "n/a"],
    ]
    content = saved(workbook, {"Notes": [["Made in", 2021]], "Data": rows, "Other": [["a"], [1], ["x"], [2]]})
    data = load(content, "book.xlsx")
    np.testing.assert_array_equal(data.values, [[1.234, 1.5], [2.345, 2.5], [3, np.nan]])
    assert (data.columns, data.row_names[0]) == (("2019", "2020"), "007")
    assert data.layout[0] == "Sheet 'Data' of a workbook. It also has 'Notes', 'Other'; sheet=... picks one."
    for sheet in ("other", 3):
        with pytest.raises(ValueError, match=r"Row 2 \(line 4\), column 'a'"):
            load(content, "book.xlsx", sheet=sheet)
    with pytest.raises(ValueError, match="no sheet 'Date'"):
        load(content, "book.xlsx", sheet="Date")


def test_old_excel_workbook():
    data = read_dataset(
        Path(__file__).with_name("birds.xls")
    )  # Written by xlwt, with a sheet of notes first.
    assert (data.columns, data.row_names.tolist()) == (("mass", "wing"), ["007", "010", "012"])
    np.testing.assert_array_equal(data.values, [[1.234, 20], [0.4, np.nan], [1.7, 22.5]])


def test_open_document_sheet(load):
    def row(*cells):
        return f"<table:table-row>{''.join(cells)}</table:table-row>"

    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    number = '<table:table-cell office:value-type="float" office:value="{}"/>'.format
    table = (
        f'<table:table table:name="A">{row(text("x"), text("y"))}{row(number(1.5), number(2))}</table:table>'
    )
    members = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "META-INF/manifest.xml": "<m/>"}
    data = load(zipped(members | {"content.xml": f"<office:body>{table}</office:body>"}), "a.ods")
    assert (data.columns, data.values.tolist()) == (("x", "y"), [[1.5, 2]])


def test_parquet(save):
    frame = pd.DataFrame(
        {
            "x": np.float32([1, 2, 3, 4]),
            "code": ["1", "2", "1", "2"],
            "kind": pd.Categorical(list("abab")),
            "day": pd.date_range("2020-01-01", periods=4),
            "v": list(X.astype(np.float32)),
        },
        index=pd.Index([9, 4, 7, 5], name="key"),
    )
    path = save(frame.to_parquet(), "a.parquet")
    data = read_dataset(path, ReadOptions(label="kind"))
    assert (data.columns, data.values.dtype) == (("x", "v[0]", "v[1]", "v[2]"), np.float32)
    assert (data.row_names.tolist(), list(data.set_aside)) == (["9", "4", "7", "5"], ["code", "day"])
    np.testing.assert_array_equal(data.values[:, 1:], X)
    assert read_table(path)["code"].tolist() == ["1", "2", "1", "2"]


def test_importing_the_readers_is_light():
    heavy = {"pandas", "pyarrow", "scipy", "numba"}
    names = "read, read_dataset, read_table, write_blocks"  # Corpora and ratings need pandas.
    code = f"from fewdims.io import {names}; import sys; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("name", "options", "shape", "first"),
    [
        ("untidy/Temp_Tunisie.csv", {"encoding": "latin-1"}, (16, 14), 12.3),
        ("untidy/AirQualityUCI.csv", {"missing": -200}, (9357, 13), 2.6),
        ("untidy/decathlon.txt", {}, (41, 12), 11.04),
        ("untidy/gistemp.csv", {}, (139, 19), 1880),
        ("untidy/ITdata.csv", {"encoding": "gbk"}, (17, 7), 1.026863),
        ("untidy/T1-9.dat", {}, (54, 7), 11.57),
        ("untidy/winequality-red.xlsx", {}, (1599, 12), 7.4),
        ("untidy/corn.mat", {"variable": "X"}, (80, 700), None),
        ("tables/Longley.dat", {}, (16, 7), 60323),
        ("tables/holzinger-swineford.csv", {}, (301, 13), 1),
        ("tables/penguins.csv", {"drop": "year"}, (344, 4), 39.1),
        ("plant/d00.dat.gz", {}, (52, 500), 0.24987),
        ("matrices/bcsstk13.mtx", {}, (2003, 2003), None),
        ("matrices/jagmesh7.mtx", {}, (1138, 1138), 1),
    ],
)
def test_published_files(data, name, options, shape, first):
    values = read_dataset(data / name, ReadOptions(**options)).values
    assert values.shape == shape
    assert first is None or values[0, 0] == first
