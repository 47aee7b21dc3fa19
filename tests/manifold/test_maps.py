"""The behaviour that UMAP and t-SNE share."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist, squareform
from sklearn import manifold
from sklearn.datasets import load_digits, make_swiss_roll
from sklearn.metrics import silhouette_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import check_estimator

import fewdims as fd
from fewdims.base import TrainingDataWarning
from fewdims.kernels.switch import Job
from fewdims.manifold import map_quality
from fewdims.matrix import progress
from tests.neighbors.situations import after_fork, on_threads

DIGITS, DIGIT = load_digits(return_X_y=True)
BLOB = np.arange(120) % 3
BLOBS = np.rint(10 * np.random.default_rng(0).normal(size=(120, 8))) + 100 * np.eye(8)[BLOB]


@pytest.fixture(params=["UMAP", "TSNE"])
def quick(request):
    return partial(fd.UMAP, n_epochs=60) if request.param == "UMAP" else partial(fd.TSNE, max_iter=300)


def accuracy(embedding, labels, new, new_labels):
    return KNeighborsClassifier().fit(embedding, labels).score(new, new_labels)


@pytest.mark.parametrize(("model", "kept"), [(fd.UMAP(), 0.47), (fd.TSNE(), 0.57)], ids=["UMAP", "TSNE"])
def test_digits_part_and_new_ones_join_their_kind(compiled, model, kept):
    embedding = model.fit_transform(DIGITS[:1400])
    assert map_quality(DIGITS[:1400], embedding).neighbors_kept > kept
    in_the_data = accuracy(DIGITS[:1400], DIGIT[:1400], DIGITS[1400:], DIGIT[1400:])
    new = model.transform(DIGITS[1400:])
    assert accuracy(embedding, DIGIT[:1400], new, DIGIT[1400:]) > in_the_data - 0.02
    assert_array_equal(model.transform(DIGITS[1400:1401]), new[:1])
    assert_array_equal(model.transform(DIGITS[:50]), embedding[:50])


def test_exact_tsne_reaches_scikit_learns_divergence():
    X = DIGITS[:150]
    ours, theirs = fd.TSNE(method="exact").fit(X), manifold.TSNE(method="exact", max_iter=750).fit(X)
    p = squareform(ours.graph_.toarray())
    q = 1 / (1 + squareform(cdist(ours.embedding_, ours.embedding_, "sqeuclidean")))
    assert ours.kl_divergence_ == pytest.approx(
        2 * np.sum(p * np.log(p / (q / (2 * q.sum())) + 1e-30)), rel=1e-3
    )
    assert ours.kl_divergence_ < 1.05 * theirs.kl_divergence_


def test_the_same_map_on_any_threads_in_any_order_and_after_a_fork(compiled, quick):
    order = np.random.default_rng(0).permutation(len(DIGITS))
    expected = on_threads(1, lambda: quick().fit_transform(DIGITS))
    assert_array_equal(on_threads(8, lambda: quick().fit_transform(DIGITS[order])), expected[order])
    assert_array_equal(after_fork(lambda: quick().fit_transform(DIGITS)), expected)
    assert not np.array_equal(quick(random_state=1).fit_transform(DIGITS), expected)


@pytest.mark.parametrize("init", ["spectral", "pca"])
def test_a_large_start_is_the_same_on_any_number_of_cpus(compiled, init):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(24_000, 5)) @ rng.normal(size=(5, 50))
    one, many = (on_threads(n, lambda: fd.UMAP(n_epochs=1, init=init).fit(X)) for n in (1, 5))
    assert one.recall_ < 1
    assert_array_equal(one.embedding_, many.embedding_)


@pytest.mark.parametrize("n_rows", [120, 1200])
def test_the_compile_cache_does_not_choose_the_backends(monkeypatch, quick, n_rows):
    monkeypatch.setenv("FEWDIMS_KERNELS", "auto")
    monkeypatch.setattr(Job, "_kernels_repay", lambda *_: pytest.fail("The choice depended on the cache."))
    assert np.isfinite(quick().fit_transform(DIGITS[:n_rows])).all()


def test_duplicates_share_a_position_and_change_nothing(quick):
    model = quick().fit(np.repeat(BLOBS, 20, axis=0))
    assert_array_equal(model.embedding_, np.repeat(quick().fit_transform(BLOBS), 20, axis=0))
    assert (model.graph_ != model.graph_.T).nnz == 0
    start, end = model.distances_.nonzero()
    assert_allclose(model.distances_.data, np.linalg.norm(BLOBS[start // 20] - BLOBS[end // 20], axis=1))


@pytest.mark.parametrize(
    "X",
    [
        BLOBS + 1.7e12,
        (BLOBS + 1e6).astype(np.float32),
        BLOBS * 1e160,
        BLOBS * 1e-170,
        BLOBS + 1e7 * BLOB[:, None],
        np.vstack([BLOBS[:-1], np.full((1, 8), 1e12)]),
        csr_array(BLOBS),
        np.where(BLOBS == 5, np.nan, BLOBS),
    ],
    ids=["offset", "offset32", "huge", "tiny", "far islands", "outlier", "sparse", "missing"],
)
def test_awkward_data_keeps_its_neighbours(quick, X):
    model = quick().fit(X)
    usual = map_quality(BLOBS, quick().fit_transform(BLOBS)).neighbors_kept
    assert map_quality(BLOBS[:-1], model.embedding_[:-1]).neighbors_kept > 0.85 * usual
    assert_array_equal(model.transform(X[:9]), model.embedding_[:9])


@pytest.mark.parametrize("n_rows", [2, 3, 5, 12])
@pytest.mark.parametrize("init", ["pca", "spectral"])
def test_tiny_inputs_get_a_map(quick, n_rows, init):
    model = quick(init=init).fit(BLOBS[:n_rows, :1] + np.arange(n_rows)[:, None] / 100)
    assert len(np.unique(model.embedding_, axis=0)) == n_rows
    assert np.isfinite(model.transform([[7.0]])).all()


@pytest.mark.parametrize(
    "options",
    [
        {"n_components": 1},
        {"n_components": 3},
        {"metric": "cosine"},
        {"metric": "manhattan"},
        {"init": "random"},
        {"init": "spectral"},
        {"init": "pca"},
        {"init": BLOBS[:, :2] / 1e3},
    ],
)
def test_each_option_parts_the_blobs(quick, options):
    model = quick(**options).fit(BLOBS[:, :])
    assert silhouette_score(model.embedding_, BLOB) > 0.5
    assert accuracy(model.embedding_, BLOB, model.transform(BLOBS + 3), BLOB) == 1


def test_a_precomputed_graph_or_matrix_gives_the_same_edges(quick):
    X = np.random.default_rng(0).normal(size=BLOBS.shape) / 100 + BLOBS
    direct = quick().fit(X)
    for given in (cdist(X, X), fd.kneighbors_graph(X, 100, mode="distance", include_self=True)):
        model = quick(metric="precomputed").fit(given)
        assert_allclose(model.graph_.toarray(), direct.graph_.toarray(), atol=1e-4 * direct.graph_.max())
        assert silhouette_score(model.embedding_, BLOB) > 0.5
        assert accuracy(model.embedding_, BLOB, model.transform(cdist(X + 3, X)), BLOB) == 1


def test_rows_of_a_graph_may_differ_in_length(quick):
    distances = cdist(BLOBS, BLOBS)
    graph = csr_array(
        np.where(distances <= np.sort(distances)[np.arange(120), 3 + np.arange(120) % 20, None], distances, 0)
    )
    assert silhouette_score(quick(metric="precomputed").fit_transform(graph), BLOB) > 0.5


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.ones((9, 2)), {}, "2 different rows"),
        (BLOBS, {"metric": "precomputed"}, "must be square"),
        (-np.ones((3, 3)), {"metric": "precomputed"}, "Negative"),
        (csr_array([[0, 1.0], [0, 0]]), {"metric": "precomputed"}, "no neighbour for row 1"),
        (BLOBS, {"init": np.zeros((3, 2))}, "shape"),
        (BLOBS, {"learning_rate": 0}, "positive"),
        (np.where(BLOBS == 5, np.inf, BLOBS), {}, "infinity"),
        ([[0, np.nan], [1, 0]], {"metric": "precomputed"}, "NaN"),
    ],
)
def test_bad_input_is_named(quick, X, options, message):
    with pytest.raises(ValueError, match=message):
        quick(**options).fit(X)


def test_progress_is_shown_and_an_interrupt_leaves_no_fit(quick, capsys):
    quick(verbose=True).fit(BLOBS)
    assert capsys.readouterr().err.splitlines()[-1] in (
        "UMAP: epochs 60 of 60",
        "TSNE: iterations 300 of 300",
    )

    def interrupt(task, done, total):
        if task in ("epochs", "iterations") and done == 5:
            raise KeyboardInterrupt

    model = quick()
    with progress.watching(interrupt), pytest.raises(KeyboardInterrupt):
        model.fit(BLOBS)
    assert not [name for name in vars(model) if name.endswith("_")]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_model_file_says_that_it_holds_the_rows(quick, metric, tmp_path):
    model = quick(metric=metric).fit(csr_array(BLOBS) if metric == "cosine" else BLOBS)
    with pytest.warns(TrainingDataWarning, match="training rows"):
        model.save(tmp_path / "map.fdm")
    loaded = fd.load(tmp_path / "map.fdm")
    assert_array_equal(loaded.embedding_, model.embedding_)
    assert_array_equal(loaded.transform(BLOBS + 1), model.transform(BLOBS + 1))


@pytest.mark.parametrize("model", [fd.UMAP(n_epochs=5), fd.TSNE(max_iter=5)], ids=["UMAP", "TSNE"])
def test_estimator_contract(model):
    check_estimator(model, on_skip=None)


def test_umap_unrolls_each_island_and_keeps_their_arrangement(compiled):
    roll, along = make_swiss_roll(1000, random_state=0)
    embedding = fd.UMAP().fit_transform(np.vstack([roll, roll + 100, roll + 200])).reshape(3, 1000, 2)
    for island in embedding:
        _, nearest = KDTree(island).query(island, 10)
        assert np.mean(np.abs(along[nearest] - along[:, None]) > 2) < 0.005
    first, middle, last = embedding.mean(axis=1)
    assert (first - middle) @ (last - middle) < 0


@pytest.mark.parametrize(
    ("metric", "form"),
    [
        ("correlation", np.asarray),
        ("cosine", csr_array),
        ("seuclidean", np.asarray),
        ("mahalanobis", np.asarray),
    ],
)
def test_a_training_row_keeps_its_place_under_other_metrics(quick, metric, form):
    X = np.random.default_rng(0).normal(size=(40, 8))
    model = quick(metric=metric).fit(X)
    assert_array_equal(model.transform(form(X)), model.embedding_)


def test_a_row_for_which_the_metric_is_undefined_is_refused(quick):
    constant = np.ones((1, 8))
    with pytest.raises(ValueError, match="undefined"):
        quick(metric="correlation").fit(np.vstack([BLOBS, constant]))
    with pytest.raises(ValueError, match="undefined"):
        quick(metric="correlation").fit(BLOBS).transform(constant)


@pytest.mark.parametrize(
    ("embedding", "options", "message"),
    [
        (BLOBS, {"n_neighbors": -1}, "n_neighbors"),
        (BLOBS * np.nan, {}, "NaN"),
        (BLOBS[:, 0], {}, "2D"),
        (BLOBS, {"metric": "precomputed"}, "square"),
    ],
)
def test_quality_refuses_bad_input(embedding, options, message):
    with pytest.raises(ValueError, match=message):
        map_quality(BLOBS, embedding, **options)
