import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

import fewdims as fd
from fewdims.embeddings import recall

METRICS = ["cosine", "euclidean"]


def embeddings(n_rows, seed=0, n_columns=24):
    noise = np.random.default_rng(seed).standard_normal((n_rows, n_columns))
    return noise / np.arange(1, n_columns + 1) + 0.2


def searched(rows, queries, reduce, metric, k=10):
    """The recall of a plain search."""
    true = cdist(queries, rows, metric)
    found = cdist(reduce(queries), reduce(rows), metric).argsort(axis=1)[:, :k]
    return np.mean(np.take_along_axis(true, found, 1) <= np.sort(true, axis=1)[:, [k - 1]] + 1e-12)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("order", ["random", "sorted", "repeated"])
def test_each_recall_is_that_of_a_plain_search_on_scikit_learns_components(
    metric, order, monkeypatch, either_side
):
    monkeypatch.setattr(recall, "_TILE_CELLS", 40 * 64)
    distinct, queries = embeddings(500), embeddings(40, seed=1)
    rows = {
        "random": distinct,
        "sorted": distinct[distinct[:, 0].argsort()],
        "repeated": distinct.repeat(np.arange(500) % 4 + 1, axis=0),
    }[order]
    curves = fd.EmbeddingReducer(metric=metric, sizes=[3, 8, 24]).fit(rows, queries=queries).recall_curve_
    prepare = normalize if metric == "cosine" else np.asarray
    for name, peer in {"centred": PCA(24), "uncentred": TruncatedSVD(24, n_oversamples=50)}.items():
        peer.fit(prepare(distinct))
        expected = [
            searched(rows, queries, lambda X: peer.transform(prepare(X))[:, :size], metric)  # noqa: B023
            for size in curves.index
        ]
        assert_allclose(curves[name], expected)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_smallest_size_is_kept_and_new_queries_get_its_recall(metric, dtype):
    rows = embeddings(2000).astype(dtype)
    model = fd.EmbeddingReducer(recall=0.9, metric=metric).fit(rows)
    best = model.recall_curve_.max(axis=1)
    assert best[model.n_components_] == model.recall_ >= 0.9 > best[: model.n_components_ - 2].max()
    assert model.transform(rows).dtype == dtype
    assert searched(rows, embeddings(500, seed=1), model.transform, metric) == pytest.approx(
        model.recall_, abs=3 * model.recall_error_
    )


@pytest.mark.parametrize("metric", METRICS)
def test_a_query_finds_neither_itself_nor_its_copies(either_side, metric):
    """In noise, two of 60 dimensions say nothing of neighbours, but a copy would always be found."""
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((400, 60), np.float32).repeat(3, axis=0)
    rows *= 1 + 1e-6 * rng.standard_normal(rows.shape, np.float32)
    for queries in None, rows[:150]:
        model = fd.EmbeddingReducer(2, metric=metric, n_neighbors=2, sizes=[]).fit(rows, queries=queries)
        assert model.recall_ < 0.1


def test_queries_take_no_part_in_the_fit():
    rows = embeddings(100)
    rows[:, -1] = 0
    rows[:5, -1] = 50
    model = fd.EmbeddingReducer(4, metric="euclidean").fit(rows, queries=rows[:5])
    assert_allclose(model.components_[:, -1], 0, atol=1e-12)


@pytest.mark.parametrize("metric", METRICS)
def test_tied_neighbours_cost_nothing(metric):
    bits = np.random.default_rng(0).integers(0, 2, (600, 9)).astype(np.float32) * 2 - 1
    model = fd.EmbeddingReducer(recall=1, metric=metric).fit(np.hstack([bits, bits]))
    assert (model.n_components_, model.recall_) == (9, 1)


@pytest.mark.parametrize("metric", METRICS)
def test_rows_of_zeros_change_nothing(metric, either_side, monkeypatch):
    monkeypatch.setattr(recall, "_TILE_CELLS", 60 * 100)
    rows = embeddings(300)
    with pytest.warns(UserWarning, match="300 of the rows are all zeros"):
        model = fd.EmbeddingReducer(metric=metric).fit(np.vstack([0 * rows, rows]))
    assert_allclose(model.recall_curve_, fd.EmbeddingReducer(metric=metric).fit(rows).recall_curve_)


def test_cosine_output_has_unit_length_and_zeros_stay_zeros():
    rows = embeddings(300) + 5 * np.eye(24)[0]
    model = fd.EmbeddingReducer(2).fit(rows)
    model.mean_ = normalize(rows).mean(axis=0)
    reduced = model.transform(rows[:3] * [[1], [0], [1e9]])
    assert_allclose(np.linalg.norm(reduced, axis=1), [1, 0, 1])
    assert_allclose(reduced[2], model.transform(rows[2:3])[0])


def test_a_large_mean_or_a_far_row_does_not_blur_euclidean_neighbours():
    rows = (embeddings(1000) + 1000).astype(np.float32)
    rows[7] = 3000
    model = fd.EmbeddingReducer(recall=0.9, metric="euclidean").fit(rows)
    assert model.centered_
    found = searched(rows, embeddings(300, seed=1) + 1000, model.transform, "euclidean")
    assert found == pytest.approx(model.recall_, abs=0.02)


def test_a_file_on_several_threads_gives_the_answer_of_an_array(tmp_path):
    rows = embeddings(12_000, n_columns=48).astype(np.float16)
    np.save(tmp_path / "rows.npy", rows)
    model = fd.EmbeddingReducer(sizes=[8, 48], n_queries=50)
    curves, reduced = model.fit(rows).recall_curve_, model.transform(rows)
    scanned = fd.scan(tmp_path / "rows.npy")
    with threadpool_limits(2):
        assert_array_equal(model.fit(scanned).recall_curve_, curves)
    assert_allclose(model.transform(scanned), reduced, atol=1e-6)


@pytest.mark.parametrize("sizes", [[2, 3], 3])
def test_a_recall_out_of_reach_warns(sizes):
    with pytest.warns(UserWarning, match="No size that was tried reaches recall=0.95"):
        assert fd.EmbeddingReducer(sizes=sizes).fit(embeddings(200)).n_components_ == 3


def with_cell(value):
    rows = embeddings(50)
    rows[4, 2] = value
    return rows


@pytest.mark.parametrize(
    ("rows", "queries", "parameters", "fault"),
    [
        (with_cell(np.nan), None, {}, "NaN, first at row 4, column 2"),
        (with_cell(1e200), None, {}, "too large"),
        (embeddings(50), with_cell(np.inf), {}, "In the queries: .* infinity, first at row 4"),
        (embeddings(50), np.ones((3, 5)), {}, "5 columns"),
        (embeddings(50), np.zeros((3, 24)), {}, "all zeros"),
        (pd.DataFrame(embeddings(50)), pd.DataFrame(embeddings(5)).iloc[:, ::-1], {}, "same order"),
        (np.zeros((50, 4)), None, {}, "Fewer than 2"),
        (np.ones((50, 4)), None, {}, "Fewer than 2"),
        (embeddings(10), None, {}, "too few rows for n_neighbors=10"),
        (embeddings(50), None, {"sizes": [25]}, "sizes from 1 to 24"),
        (embeddings(50), None, {"recall": 95}, "recall must be"),
        (sp.csr_array(embeddings(50)), None, {}, "sparse"),
    ],
)
def test_bad_input_is_refused(rows, queries, parameters, fault):
    with pytest.raises(ValueError, match=fault):
        fd.EmbeddingReducer(**parameters).fit(rows, queries=queries)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    check_estimator(fd.EmbeddingReducer(metric="euclidean", n_neighbors=2))
