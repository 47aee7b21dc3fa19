import csv
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from fewdims import io

NAMES = ["=1+1", "+cmd", "-x", "@a", " =2", "-1.5", "007", 'a,"b"\nc', "<script>", "<r>x</r>", "{=A1}"]
FRAME = pd.DataFrame({"name": NAMES, "=x": np.linspace(-1, 1, len(NAMES)) / 3})


def test_a_failed_write_leaves_the_old_file_alone(save):
    path = save("old")

    def fail():
        with io.writing(path) as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])


def test_writing_keeps_links_and_permissions(save, tmp_path):
    path, link = save("old"), tmp_path / "link.csv"
    path.chmod(0o600)
    link.symlink_to(path)
    with io.writing(link) as temporary:
        temporary.write_text("new")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "new", 0o600)


def test_outputs_are_checked_first(save, tmp_path):
    source, soft, hard, new = save("x"), tmp_path / "soft", tmp_path / "hard", tmp_path / "new"
    soft.symlink_to(source)
    hard.hardlink_to(source)
    for output in (source, soft, hard):
        with pytest.raises(ValueError, match="would overwrite the input"):
            io.check_outputs([output], ["-", "sample:iris", None, source])
    with pytest.raises(ValueError, match="two outputs"):
        io.check_outputs([new, None, f"{tmp_path}/./new"])
    with pytest.raises(FileNotFoundError, match="no folder"):
        io.check_outputs([new / "a.csv"])
    with pytest.raises(IsADirectoryError):
        io.check_outputs([tmp_path])


def test_csv_disarms_formulas_and_keeps_numbers(tmp_path):
    io.write_table(FRAME, tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="") as stream:
        header, *rows = csv.reader(stream)
    assert header == ["name", "'=x"]
    assert [row[0] for row in rows] == [f"'{name}" for name in NAMES[:5]] + NAMES[5:]
    assert [float(row[1]) for row in rows] == FRAME["=x"].tolist()


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".xlsx", ".npy"])
def test_tables_read_back(tmp_path, suffix):
    frame = pd.DataFrame(
        {"x": [0.1, np.nan, 3], "y": [1, 2, 3]}, index=pd.Index(["007", "b", "NA"], name="tag")
    )
    io.write_table(frame, tmp_path / f"a{suffix}")
    data = io.read_dataset(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(data.values, frame)
    assert suffix == ".npy" or data.row_names.tolist() == ["007", "b", "NA"]


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
@pytest.mark.parametrize("seed", range(4))
def test_csv_keeps_every_bit_of_any_mix_of_columns(tmp_path, monkeypatch, suffix, seed):
    monkeypatch.setattr("fewdims.io.writers.delimited._BLOCK_CELLS", 100)
    rng = np.random.default_rng(seed)
    kinds = [
        rng.normal(size=40) * 10.0 ** rng.integers(-300, 300, 40),
        rng.choice([0.0, -0.0, 10.0, 1e22, 1.05, np.nan], 40),
        rng.choice([np.inf, -np.inf, np.nan, 0.1], 40),
        rng.normal(size=40).astype(np.float32),
        rng.integers(-(2**63), 2**63, 40),
        rng.choice(["null", "1.0,", "a\tb", "é"], 40),
    ]
    frame = pd.DataFrame({f"c{at}": kinds[kind] for at, kind in enumerate(rng.integers(6, size=14))})
    io.write_blocks([frame[:7], frame[7:7], frame[7:]], 40, path := tmp_path / f"a{suffix}")
    with path.open(newline="", encoding="utf-8") as stream:
        header, *rows = csv.reader(stream, delimiter="," if suffix == ".csv" else "\t")
    for name, cells in zip(header, zip(*rows, strict=True), strict=True):
        expected = frame[name].to_numpy()
        np.testing.assert_array_equal(np.array([cell or "nan" for cell in cells], expected.dtype), expected)


def test_a_long_csv_keeps_its_order_and_its_blank_rows(tmp_path):
    values = np.r_[np.nan, np.arange(300_000.0)]
    io.write_table(pd.DataFrame({"x": values}), tmp_path / "a.csv")
    np.testing.assert_array_equal(pd.read_csv(tmp_path / "a.csv")["x"], values)


def test_text_stays_text_in_a_workbook(tmp_path):
    io.write_workbook({"a/b": FRAME, "empty": FRAME[:0]}, tmp_path / "a.xlsx")
    rows = (
        CalamineWorkbook.from_path(tmp_path / "a.xlsx")
        .get_sheet_by_name("a b", load_merged_cells=False)
        .to_python()
    )
    assert [row[0] for row in rows[1:]] == NAMES
    assert [row[1] for row in rows[1:]] == pytest.approx(FRAME["=x"].tolist(), rel=1e-15)
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "a.xlsx").read("xl/worksheets/sheet1.xml")
    with pytest.raises(ValueError, match="a sheet holds at most"):
        io.write_workbook({"wide": pd.DataFrame(np.zeros((1, 20_000)))}, tmp_path / "b.xlsx")


def test_arrays_open_without_pickle(tmp_path):
    io.write_arrays({"file": np.eye(2), "names": np.array(["a", "b"], object)}, tmp_path / "a.npz")
    with np.load(tmp_path / "a.npz") as arrays:
        assert (arrays["file"].tolist(), arrays["names"].tolist()) == ([[1, 0], [0, 1]], ["a", "b"])


LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just("$array")
TREES = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(LEAVES, inner)
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(TREES)
def test_any_tree_comes_back_from_an_archive(tmp_path, tree):
    io.write_archive(tmp_path / "a.fdm", tree)
    assert repr(io.read_archive(tmp_path / "a.fdm")) == repr(tree)


@pytest.mark.parametrize(
    "value",
    [
        np.float32(0.1),
        np.float64("nan"),
        np.True_,
        np.str_(""),
        np.array(3),
        np.empty((0, 3), np.int8),
        np.asfortranarray(np.eye(3, 2) * 1j),
        np.array(["é", "007"]),
        np.array([[1, "1"], [2**70, None]], object),
        {np.int64(3): "a"},
    ],
    ids=repr,
)
def test_numpy_values_come_back_from_an_archive(tmp_path, value):
    io.write_archive(tmp_path / "a.fdm", [value])
    assert repr(io.read_archive(tmp_path / "a.fdm")) == repr([value])


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("n_rows", [3, 40_000])
def test_small_and_large_arrays_come_back_writable(tmp_path, n_rows, order):
    array = np.arange(2.0 * n_rows).reshape(-1, 2).astype(">f8", order)
    io.write_archive(tmp_path / "a.fdm", array)
    found = io.read_archive(tmp_path / "a.fdm")
    assert (found.tolist(), found.flags.writeable, np.isfortran(found)) == (
        array.tolist(),
        True,
        order == "F",
    )


def test_other_readers_open_an_archive(tmp_path):
    arrays = [np.arange(1100.0), np.ones((2, 30, 40), "f4").T, np.arange(3000)[::2], np.array(["é"])]
    io.write_archive(path := tmp_path / "a.fdm", ["long" * 40_000, *arrays])
    with np.load(path) as members:
        assert members.zip.testzip() is None
        assert json.loads(members["model.json"])["document"][0] == "long" * 40_000
        found = [members[f"arrays/{number}"] for number in range(len(arrays))]
    assert repr(found) == repr(arrays) == repr(io.read_archive(path)[1:])
    assert path.stat().st_size < 45_000


def test_an_archive_refuses_other_objects(tmp_path):
    with pytest.raises(TypeError, match="cannot hold a object"):
        io.write_archive(tmp_path / "a.fdm", np.array([object()]))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("inline_bytes", [0, 100])
def test_damage_to_any_byte_is_reported_or_harmless(tmp_path, save, monkeypatch, inline_bytes):
    monkeypatch.setattr("fewdims.io.archive.values._INLINE_BYTES", inline_bytes)
    io.write_archive(tmp_path / "a.fdm", {"x": np.arange(3.0)})
    good = (tmp_path / "a.fdm").read_bytes()
    for at in range(len(good)):
        for content in (good[:at], good[:at] + bytes([good[at] ^ 0x55]) + good[at + 1 :]):
            try:
                fine = io.read_archive(save(content, "b.fdm"))["x"].tolist() == [0, 1, 2]
            except ValueError as error:
                fine = "b.fdm" in str(error)
            assert fine


@pytest.mark.parametrize(
    ("changes", "shape", "message"),
    [
        ({"version": 4}, (1,), "newer fewdims"),
        ({"version": 4, "document": {"$novelty": 1}}, (1,), "newer fewdims"),
        ({"format": "other"}, (1,), "not a fewdims model"),
        ({}, (10**12,), "claims shape"),
        ({"document": [{"$array": "a.npy"}] * 2}, (1,), "used twice"),
        ({"document": {"$array": ["<f8", [10**12], "C", "AAAAAAAAAAA="]}}, (1,), "damaged"),
        ({"document": {"$array": ["|O", [1], "C", "AAAAAAAAAAA="]}}, (1,), "unknown dtype"),
        ({"document": {"$pickle": "a.npy"}}, (1,), "unknown kind"),
        ({"document": {"$objects": [[10**12], [1]]}}, (1,), "damaged"),
    ],
)
def test_foreign_and_false_archives(tmp_path, changes, shape, message):
    manifest = {"format": "fewdims", "version": 1, "document": {"$array": "a.npy"}} | changes
    with zipfile.ZipFile(tmp_path / "a.fdm", "w") as archive:
        archive.writestr("model.json", json.dumps(manifest))
        with archive.open("a.npy", "w") as member:
            np.lib.format.write_array_header_1_0(
                member, {"descr": "<f8", "fortran_order": False, "shape": shape}
            )
            member.write(bytes(8))
    with pytest.raises(ValueError, match=message):
        io.read_archive(tmp_path / "a.fdm")


def test_models_and_data_are_told_apart(tmp_path, save):
    io.write_archive(tmp_path / "a.fdm", {})
    assert (io.is_archive(tmp_path / "a.fdm"), io.is_archive(save("x\n1\n"))) == (True, False)
    with pytest.raises(ValueError, match="model file, not data"):
        io.read_dataset(tmp_path / "a.fdm")
    with pytest.raises(ValueError, match="not a fewdims model file"):
        io.read_archive(save("x\n1\n"))
