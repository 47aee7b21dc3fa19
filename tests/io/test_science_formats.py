"""SPSS, Stata, SAS, ARFF, LIBSVM, Parquet's conventions, AnnData and 10x."""

import csv
import gzip
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
import scipy.io
from pyarrow import parquet
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import fewdims as fd
from fewdims import io
from fewdims.io import ReadOptions, read_dataset
from fewdims.io.memory import memory_limit

COUNTS = np.random.default_rng(0).poisson(0.7, (400, 9)).astype(np.float32)
COUNTS[[0, 200, 399]] = 0
SURVEY = pd.DataFrame(
    {"q1": [1.0, 2, 3, 1], "q2": [3.0, 9, 1, 2], "q3": [2.0, 2, 1, 3], "sex": [1.0, 2, 2, 1]}
)
LABELS = {f"q{at}": {1: "no", 2: "maybe", 3: "yes"} for at in (1, 2, 3)} | {"sex": {1: "male", 2: "female"}}


def dense(values):
    return values.toarray() if sparse.issparse(values) else values


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_and_declared_missing_values(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    if suffix == "sav":
        pyreadstat.write_sav(SURVEY, path, variable_value_labels=LABELS, missing_ranges={"q2": [9]})
    else:
        frame = SURVEY.assign(q2=pd.Series([3, "a", 1, 2], dtype=object))
        pyreadstat.write_dta(frame, path, variable_value_labels=LABELS, missing_user_values={"q2": ["a"]})
    data = read_dataset(path)
    np.testing.assert_array_equal(data.values, SURVEY.iloc[:, :3].replace(9, np.nan))
    assert data.labels.tolist() == ["male", "female", "female", "male"]
    assert read_dataset(path, ReadOptions(label="q1")).labels.tolist() == ["no", "maybe", "yes", "no"]
    assert fd.read(path, columns="sex")["sex"].tolist() == [1, 2, 2, 1]
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(ValueError, match="not a readable"):
        read_dataset(path)


def test_sas_transport(tmp_path):
    pyreadstat.write_xport(SURVEY, tmp_path / "a.xpt")
    np.testing.assert_array_equal(fd.read(tmp_path / "a.xpt"), SURVEY)


def test_sas_data_set():
    """pyreadstat cannot write one, so the file is SURVEY as the `readstat` program converts it."""
    values = fd.read(Path(__file__).with_name("survey.sas7bdat.gz"))
    np.testing.assert_array_equal(values, SURVEY.replace(9, np.nan))


def test_arff(load):
    attributes = "@RELATION x\n@attribute 'leaf width' real\n@attribute b numeric\n@attribute class {1,2}\n"
    data = load("% a note\n" * 50 + attributes + "@data\n1.5,?,1\n% more\n2,3,2\n", "a.txt")
    np.testing.assert_array_equal(data.values, [[1.5, np.nan], [2, 3]])
    assert (data.columns, data.labels.tolist()) == (("leaf width", "b"), ["1", "2"])
    assert csv.field_size_limit() == 131_072
    data = load(attributes.replace("{1,2}", "{a,'b c'}") + "@data\n1,2,a\n2,3,'b c'\n", "a.arff")
    assert data.labels.tolist() == ["a", "b c"]


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm(tmp_path, zero_based):
    dump_svmlight_file(COUNTS, np.arange(400) % 3, str(tmp_path / "a"), zero_based=zero_based)
    data = read_dataset(tmp_path / "a")
    np.testing.assert_array_equal(data.values.toarray(), COUNTS)
    assert data.labels[:4].tolist() == [0, 1, 2, 0]


def assert_parquet_gives(path, expected):
    for values in (read_dataset(path).values, fd.scan(path).collect()):
        np.testing.assert_array_equal(values, expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("index", [[np.arange(400)[::-1] * 3], [np.arange(400) // 2, np.arange(400) % 2]])
def test_a_saved_index_is_never_data(tmp_path, index):
    frame = pd.DataFrame(COUNTS, columns=list("abcdefghi")).set_index(index)
    frame.to_parquet(path := tmp_path / "a.parquet", row_group_size=150)
    assert_parquet_gives(path, COUNTS)
    assert [str(key) for key in fd.read(path).index] == [str(key) for key in frame.index]


def test_tensors_are_spread_and_ragged_lists_are_set_aside(tmp_path):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(COUNTS[:, :8].copy().reshape(-1, 2, 4))
    nested = COUNTS[:, :8].reshape(-1, 2, 4).tolist()
    for cells in (tensors, nested):
        table = pa.table({"t": cells, "tags": [[1, 2]] * 399 + [[3]], "x": COUNTS[:, 8]})
        parquet.write_table(table, path := tmp_path / "a.parquet", row_group_size=150)
        assert_parquet_gives(path, COUNTS)


def test_a_hive_folder_is_read_as_pandas_reads_it(tmp_path):
    frame = pd.DataFrame(COUNTS, columns=list("abcdefghi")).assign(year=2020 + np.arange(400) % 2)
    frame.to_parquet(tmp_path / "sales", partition_cols=["year"], index=False)
    (tmp_path / "sales/_SUCCESS").touch()
    expected = pd.read_parquet(tmp_path / "sales")
    assert_parquet_gives(tmp_path / "sales", expected.drop(columns="year"))
    assert read_dataset(tmp_path / "sales").labels.tolist() == expected["year"].astype(str).tolist()


@pytest.fixture(params=[sparse.csr_matrix, np.asarray])
def cells(request, tmp_path):
    # anndata cannot write the string type of pandas 3.
    kinds = pd.Categorical.from_codes([0, 1] * 200, pd.Index(["a", "b"], object))
    obs = pd.DataFrame(
        {"type": kinds, "depth": np.arange(400.0)}, pd.Index([f"c{at}" for at in range(400)], object)
    )
    var = pd.DataFrame(index=pd.Index([f"g{at}" for at in range(9)], object))
    anndata.AnnData(request.param(COUNTS), obs, var, layers={"twice": 2 * COUNTS}).write_h5ad(
        tmp_path / "a.h5ad"
    )
    return tmp_path / "a.h5ad"


def test_h5ad(cells, small_blocks):
    data = read_dataset(cells, ReadOptions(drop=["g0"], classes=["b"]))
    np.testing.assert_array_equal(dense(data.values), COUNTS[1::2, 1:])
    assert (data.row_names[0], data.columns[0], data.label_name, data.extras["depth"][1]) == (
        "c1",
        "g1",
        "type",
        3,
    )
    np.testing.assert_array_equal(fd.read(cells, variable="twice"), 2 * COUNTS)
    small_blocks(2000)
    with memory_limit(50_000):
        np.testing.assert_array_equal(dense(fd.scan(cells).collect()), COUNTS)
    with pytest.raises(ValueError, match="no column 'kind'"):
        read_dataset(cells, ReadOptions(label="kind"))


def test_a_missing_extra_is_named(cells, monkeypatch):
    monkeypatch.setitem(sys.modules, "anndata", None)
    with pytest.raises(OSError, match=r"fewdims\[anndata\]"):
        fd.read(cells)


@pytest.fixture
def tenx(tmp_path):
    (folder := tmp_path / "10x").mkdir()
    scipy.io.mmwrite(folder / "matrix.mtx", sparse.csc_array(COUNTS.T.astype(int)))
    (folder / "barcodes.tsv.gz").write_bytes(
        gzip.compress("".join(f"B{at}-1\n" for at in range(400)).encode())
    )
    kinds = ["Gene Expression"] * 8 + ["Antibody Capture"]
    (folder / "features.tsv").write_text(
        "".join(f"E{at}\tg{at % 7}\t{kind}\n" for at, kind in enumerate(kinds))
    )
    return folder


def test_a_10x_folder_is_transposed_unasked(tenx):
    data = read_dataset(tenx)
    np.testing.assert_array_equal(data.values.toarray(), COUNTS[:, :8])
    assert (data.row_names[1], data.columns[-2:]) == ("B1-1", ("g6", "g0 (2)"))
    with memory_limit(50_000):
        np.testing.assert_array_equal(fd.scan(tenx).collect().toarray(), COUNTS[:, :8])
    scipy.io.mmwrite(tenx / "matrix.mtx", sparse.csr_array(COUNTS.T.astype(int)))
    with pytest.raises(ValueError, match="not in the order of their cells"):
        fd.scan(tenx).collect()


@pytest.mark.parametrize("classes", [[], ["b"]])
def test_results_go_where_scanpy_looks_and_the_input_is_unchanged(cells, classes):
    before, data = cells.read_bytes(), read_dataset(cells, ReadOptions(drop=["g0"], classes=classes))
    n_rows, graph = data.n_rows, sparse.eye_array(data.n_rows, k=1, format="csr")
    results = {"scores": np.ones((n_rows, 3)), "loadings": np.ones((8, 3)), "embedding": np.ones((n_rows, 2))}
    results |= {"clusters": np.arange(n_rows) % 11, "distances": graph, "connectivities": graph}
    io.write_h5ad(
        path := cells.with_name("b.h5ad"), data, source=cells, variance=[3, 2, 1], n_neighbors=5, **results
    )
    found = anndata.read_h5ad(path)
    assert (found.obs_names.tolist(), found.obs["type"].tolist()) == (list(data.row_names), list(data.labels))
    assert (set(found.obsm), set(found.layers)) == ({"X_pca", "X_umap"}, set() if classes else {"twice"})
    assert found.obs["cluster"].cat.categories.tolist() == list(map(str, range(11)))
    assert found.varm["PCs"][:, 0].tolist() == ([1] * 8 if classes else [0] + [1] * 8)
    assert found.obsp[found.uns["neighbors"]["connectivities_key"]].nnz == n_rows - 1
    with pytest.raises(ValueError, match="would overwrite the input"):
        io.write_h5ad(cells, data, source=cells)
    assert cells.read_bytes() == before


def test_any_data_can_be_written_as_h5ad(tenx, tmp_path):
    for source in (tenx, "sample:iris"):
        data = read_dataset(source)
        io.write_h5ad(
            tmp_path / "a.h5ad", data, source=source, embedding=np.ones((data.n_rows, 2)), method="tsne"
        )
        found = read_dataset(tmp_path / "a.h5ad")
        np.testing.assert_array_equal(dense(found.values), dense(data.values))
        assert (found.columns, found.label_name) == (data.columns, data.label_name)
