"""The estimator: its starts, its choice of a count, its contract, and the faults that it must not have."""

import multiprocessing
import warnings
from concurrent.futures import ThreadPoolExecutor

import array_api_strict
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, random_array
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

import fewdims as fd
from fewdims.base import TrainingDataWarning
from fewdims.cluster.kmeans.choice import silhouette_samples
from fewdims.cluster.kmeans.points import prepare
from fewdims.cluster.kmeans.sampling import draw, whole
from fewdims.cluster.kmeans.seeding import plus_plus
from fewdims.matrix import as_matrix
from fewdims.matrix.devices import to_host

IRIS = load_iris().data


def grid(n_rows, spread=0.12):
    truth = np.arange(n_rows) % 49
    return np.column_stack(np.divmod(truth, 7)) + np.random.default_rng(0).normal(
        0, spread, (n_rows, 2)
    ), truth


def scatter(X, labels):
    return sum(((X[labels == j] - X[labels == j].mean(axis=0)) ** 2).sum() for j in np.unique(labels))


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_contract():
    random_seeding = {f"check_sample_weight_equivalence_on_{kind}_data": "" for kind in ("dense", "sparse")}
    check_estimator(fd.KMeans(), expected_failed_checks=random_seeding)


@pytest.mark.parametrize(("n_rows", "seeds"), [(980, 20), (15_000, 3)])
def test_no_seed_gives_a_bad_start(n_rows, seeds):
    X, truth = grid(n_rows)
    assert max(
        fd.KMeans(49, n_init=1, random_state=seed).fit(X).inertia_ for seed in range(seeds)
    ) < 1.001 * scatter(X, truth)


def test_small_far_clusters_survive_the_sampling():
    truth = np.r_[np.arange(200_000) % 3, np.repeat([3, 4, 5], 4)]
    places = np.array([[0, 0], [10, 0], [0, 10], [400, 0], [0, 400], [-400, -400]])
    X = places[truth] + np.random.default_rng(0).standard_normal((len(truth), 2))
    assert adjusted_rand_score(fd.KMeans(6).fit_predict(X), truth) > 0.9999
    assert fd.KMeans(6).fit(X).inertia_ < 1.001 * scatter(X, truth)


def test_the_sample_stands_for_the_weighted_rows():
    rng = np.random.default_rng(0)
    X, weights = (
        rng.exponential(size=(40_000, 2)),
        rng.exponential(size=40_000) ** 3 * (rng.random(40_000) < 0.5),
    )
    sample = draw(prepare(as_matrix(X), weights, False), 3000, rng, np.zeros((1, 2)))
    assert 2000 < sample.rows.shape[0] < 3300
    assert_allclose(sample.weights @ sample.rows**2, weights @ X**2, rtol=0.05)


def test_seeding_is_as_good_as_greedy_k_means_plus_plus():
    X = grid(2450)[0]
    points = whole(prepare(as_matrix(X), None, False))
    ours = [plus_plus(points, 49, np.random.default_rng(seed)) for seed in range(20)]
    theirs = [cluster.kmeans_plusplus(X, 49, random_state=seed)[0] for seed in range(20)]
    costs = [
        np.mean([cdist(X, seeds, "sqeuclidean").min(axis=1).sum() for seeds in side])
        for side in (ours, theirs)
    ]
    assert costs[0] < 1.06 * costs[1]


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_seeds_in_batches_find_every_distinct_row_once(form):
    X = np.random.default_rng(0).normal(size=(70, 3))[np.arange(300) % 70]
    seeds = plus_plus(whole(prepare(as_matrix(form(X)), None, False)), 80, np.random.default_rng(0))
    assert len(np.unique(seeds[:70], axis=0)) == 70


@pytest.mark.parametrize("n_rows", [900, 9000])
def test_the_last_run_settles_whatever_the_swaps_did(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 4))
    model = fd.KMeans(20, tol=0).fit(X)
    distances = cdist(X, model.cluster_centers_)
    assert_allclose(model.transform(X), distances)
    assert_array_equal(model.labels_, distances.argmin(axis=1))
    assert model.inertia_ == pytest.approx(scatter(X, model.labels_), rel=1e-12)


@pytest.mark.parametrize("init", ["random", lambda X, k, random_state: X[random_state.permutation(150)[:k]]])
def test_other_starts_keep_the_best_of_ten(init):
    assert fd.KMeans(3, init=init).fit(IRIS).inertia_ == pytest.approx(78.8514, abs=1e-4)


@pytest.mark.parametrize("count", [2, 5, 17])
def test_auto_finds_the_count(count):
    X, truth = make_blobs(600, 8, centers=count, center_box=(-30, 30), random_state=2)
    model = fd.KMeans("auto").fit(X)
    assert model.n_clusters_ == model.choice_.best == count
    assert model.choice_.silhouette == pytest.approx(silhouette_score(X, truth))
    assert "well apart" in str(model)


def test_auto_looks_past_a_first_peak():
    assert fd.KMeans("auto").fit(grid(980)[0]).n_clusters_ == 49


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_silhouette_weights_judge_the_count(form):
    model = fd.KMeans("auto").fit(form(IRIS), silhouette_weights=[0, 1, 4, 9])
    assert model.choice_.silhouette == pytest.approx(silhouette_score(IRIS * [0, 1, 2, 3], model.labels_))
    for weights in [1, 1], [0, 0, 0, 0], [1, 1, 1, -1], [1, 1, 1, np.nan]:
        with pytest.raises(ValueError, match="silhouette_weights must be 4 finite"):
            model.fit(IRIS, silhouette_weights=weights)


def test_auto_says_when_there_is_nothing_to_find():
    model = fd.KMeans("auto").fit(np.random.default_rng(0).standard_normal((400, 8)))
    assert model.n_clusters_ <= 10
    assert "no separate groups" in str(model.choice_)


@pytest.mark.parametrize(
    ("rows", "count"), [([[1.0, 2]] * 9, 1), ([[1.0], [2]], 1), ([[0.0], [1], [5]] * 40, 3)]
)
def test_auto_with_few_distinct_rows(rows, count):
    assert fd.KMeans("auto").fit(rows).n_clusters_ == count


def test_silhouette_with_a_lone_row():
    labels = np.r_[3, load_iris().target[1:]]
    assert silhouette_samples(cdist(IRIS, IRIS), labels, np.ones(150)).mean() == pytest.approx(
        silhouette_score(IRIS, labels)
    )


@pytest.mark.parametrize("form", [np.asarray, csr_array, array_api_strict.asarray])
def test_cosine_ignores_lengths(form):
    rng = np.random.default_rng(0)
    truth = np.arange(300) % 3
    X = rng.poisson(np.kron(np.eye(3), np.ones(10))[truth] + 0.1) * 10.0 ** rng.integers(-150, 170, (300, 1))
    model = fd.KMeans(3, metric="cosine").fit(form(X))
    labels, units = to_host(model.labels_), X / X.max(axis=1, keepdims=True)
    assert adjusted_rand_score(labels, truth) == 1
    distances = cdist(units, model.cluster_centers_, "cosine")
    assert_allclose(to_host(model.transform(form(X))), distances, atol=1e-12)
    assert model.inertia_ == pytest.approx(distances.min(axis=1).sum())
    sums = (labels == np.arange(3)[:, None]) @ (units / np.linalg.norm(units, axis=1, keepdims=True))
    assert_allclose(model.cluster_centers_, sums / np.linalg.norm(sums, axis=1, keepdims=True), atol=1e-12)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_empty_documents_are_counted_and_move_nothing(form):
    with pytest.warns(UserWarning, match="40 of 190 rows are all zeros"):
        model = fd.KMeans(3, metric="cosine").fit(form(np.vstack([np.zeros((39, 4)), IRIS, np.zeros(4)])))
    assert model.inertia_ == pytest.approx(fd.KMeans(3, metric="cosine").fit(IRIS).inertia_, rel=0.01)
    assert len(model.labels_) == 190
    assert_allclose(model.transform(form(np.zeros((1, 4)))), 1)
    assert_allclose(model.nearest(form(np.zeros((1, 4))))[1], 1)


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e5), (np.float64, 1.7e9)])
@pytest.mark.parametrize(
    ("shape", "form"),
    [((600, 3), np.asarray), ((30_000, 3), np.asarray), ((2000, 130), np.asarray), ((600, 3), csr_array)],
)
def test_offset_clusters(either_side, shape, form, dtype, offset):
    X, truth = make_blobs(*shape, centers=3, random_state=1)
    X = (X + offset).astype(dtype)
    model = fd.KMeans(3).fit(form(X))
    assert_array_equal(model.predict(form(X)), model.labels_)
    assert_array_equal(model.transform(form(X)).argmin(axis=1), model.labels_)
    assert model.inertia_ == pytest.approx(scatter(X.astype(float), truth), rel=2e-3)
    assert model.cluster_centers_.dtype == dtype


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize(("dtype", "factor"), [("f8", 1e160), ("f8", 1e-170), ("f4", 1e25), ("f4", 1e-25)])
def test_huge_and_tiny_values(form, dtype, factor):
    X, plain = form((IRIS * factor).astype(dtype)), fd.KMeans(3).fit(IRIS)
    model = fd.KMeans(3).fit(X)
    assert_array_equal(model.predict(X), plain.labels_)
    assert_allclose(model.cluster_centers_ / factor, plain.cluster_centers_, rtol=1e-6)
    assert_allclose(model.transform(X) / factor, plain.transform(IRIS), rtol=1e-4)


def test_a_float32_model_keeps_the_digits_of_float64_rows(either_side):
    X = np.random.default_rng(0).standard_normal((8000, 9)) + 1e6
    model = fd.KMeans(5, tol=0.1).fit(X.astype(np.float32))
    assert_array_equal(model.predict(X), cdist(X, model.cluster_centers_).argmin(axis=1))


def test_awkward_sparse_input_is_accepted_and_untouched():
    clean = random_array((300, 20), density=0.3, format="csr", rng=0)
    order = np.concatenate(
        [np.arange(b - 1, a - 1, -1) for a, b in zip(clean.indptr, clean.indptr[1:], strict=False)]
    )
    parts = (
        (clean.data[order] / 2).repeat(2),
        clean.indices[order].repeat(2).astype(np.int64),
        2 * clean.indptr,
    )
    awkward = csr_array(parts, clean.shape)
    for array in (awkward.data, awkward.indices, awkward.indptr):
        array.flags.writeable = False
    for metric in ("euclidean", "cosine"):
        model, dense = (fd.KMeans(4, metric=metric).fit(X) for X in (awkward, clean.toarray()))
        assert_allclose(model.cluster_centers_, dense.cluster_centers_, atol=1e-12)
    assert_array_equal(awkward.indices, clean.indices[order].repeat(2))


def test_columns_in_another_order_are_refused():
    frame = pd.DataFrame(IRIS, columns=[2001, 2002, 2003, 2004])
    with pytest.raises(ValueError, match="same order"):
        fd.KMeans(3).fit(frame).predict(frame.iloc[:, ::-1])


def centres_of_many_rows(_=None):
    return fd.KMeans(7).fit(make_blobs(120_000, 5, centers=9, random_state=0)[0]).cluster_centers_


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forks_give_the_same_answer():
    expected = centres_of_many_rows()
    with threadpool_limits(1):
        assert_array_equal(centres_of_many_rows(), expected)
    with ThreadPoolExecutor(3) as threads:
        assert_array_equal(list(threads.map(centres_of_many_rows, range(3))), [expected] * 3)
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert_array_equal(child.apply_async(centres_of_many_rows).get(60), expected)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("n_rows", [30, 60_000])
def test_too_few_distinct_rows(form, n_rows):
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(3\)"):
        model = fd.KMeans(5).fit(form(np.resize([[0.1, 0], [0.7, 0.3], [0, 0]], (n_rows, 2))))
    assert model.inertia_ < 1e-20


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n_distinct", [1, 9])
def test_too_few_distinct_directions(form, dtype, n_distinct):
    for seed in range(4):
        X = np.random.default_rng(seed).normal(size=(n_distinct, 70)).repeat(5, axis=0).astype(dtype)
        with pytest.warns(ConvergenceWarning, match=rf"distinct clusters \({n_distinct}\)"):
            model = fd.KMeans(n_distinct + 2, metric="cosine", n_init=1).fit(form(X))
        assert model.n_iter_ < 10


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_saving_counts_the_centres_of_copies_as_rows(form, metric, tmp_path):
    X = np.random.default_rng(0).normal(size=(6, 70)).repeat(7, axis=0)
    with pytest.warns(TrainingDataWarning, match="6 of the training rows"):
        fd.KMeans(6, metric=metric).fit(form(X)).save(tmp_path / "model.fdm")


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning, match=r"max_iter=2 with \d+ rows"):
        assert fd.KMeans(3, init=IRIS[:3], max_iter=2).fit(IRIS).n_iter_ == 2


@pytest.mark.parametrize("shape", [(50, 4), (30_000, 4), (2000, 130)])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_infinity_is_named_and_the_model_is_kept(either_side, shape, metric):
    X = make_blobs(*shape, random_state=0)[0]
    model = fd.KMeans(3, metric=metric).fit(X)
    centres, X[41, 2] = model.cluster_centers_, np.inf
    for method in (model.fit, model.predict, model.transform, model.score):
        with pytest.raises(ValueError, match="infinity, first at row 41, column 2"):
            method(X)
    assert model.cluster_centers_ is centres
    X[41, 2] = np.nan
    for method in (model.predict, model.transform, model.nearest, model.score):
        with pytest.warns(UserWarning, match="fitted on complete data"):
            assert np.isfinite(method(X)).all()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_rows_with_missing_values_are_clustered(metric, tmp_path):
    X, truth = make_blobs(300, 8, centers=3, random_state=0)
    X[np.random.default_rng(0).random(X.shape) < 0.15] = np.nan
    model = fd.KMeans(3, metric=metric).fit(X)
    assert adjusted_rand_score(model.labels_, truth) > 0.98
    model.save(tmp_path / "model.fdm")
    assert_array_equal(fd.load(tmp_path / "model.fdm").predict(X), model.labels_)


@pytest.mark.parametrize("n_rows", [150, 12_000])
@pytest.mark.parametrize(("dtype", "junk"), [("f8", 1e30), ("f8", 1e300), ("f4", 1e12), ("f4", 1e30)])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_rows_of_weight_zero_are_as_if_absent(either_side, form, dtype, junk, n_rows):
    X = make_blobs(n_rows, 4, centers=4, random_state=3)[0].astype(dtype)
    padded, weights = np.vstack([X, np.full((9, 4), junk, dtype)]), np.r_[np.ones(n_rows), np.zeros(9)]
    model, plain = fd.KMeans(4).fit(form(padded), sample_weight=weights), fd.KMeans(4).fit(X)
    assert model.inertia_ == pytest.approx(plain.inertia_, rel=1e-5)
    assert adjusted_rand_score(model.labels_[:n_rows], plain.labels_) == 1
    assert model.score(form(padded), sample_weight=weights) == pytest.approx(-plain.inertia_, rel=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_two_clusters_find_a_far_row_from_one_start(seed):
    X = np.vstack([make_blobs(400, centers=[[-8, 0], [8, 0]], random_state=0)[0], [0, 300]])
    assert sorted(fd.KMeans(2, n_init=1, random_state=seed).fit(X).cluster_sizes_) == [1, 400]


@pytest.mark.parametrize("k", [2, 3, 5, 8])
def test_small_tables_come_near_the_best_of_fifty_starts(k):
    for seed in range(3):
        X = np.random.default_rng(seed).standard_t(4, size=(30 + 20 * seed, 6))
        best = cluster.KMeans(k, n_init=50, random_state=0).fit(X).inertia_
        assert fd.KMeans(k, random_state=seed).fit(X).inertia_ < 1.01 * best


def test_real_tables(data):
    def scaled(name):
        table = pd.read_csv(data / f"tables/{name}.csv", index_col=0)
        return (table - table.mean()) / table.std()

    assert fd.KMeans(3).fit(scaled("mtcars")).inertia_ == pytest.approx(127.6, abs=0.1)
    assert {fd.KMeans("auto", random_state=seed).fit(scaled("swiss")).n_clusters_ for seed in (0, 1, 2)} == {
        3
    }


def test_the_evidence_describes_the_clustering_that_is_returned():
    X = np.random.default_rng(1).normal(size=(90, 3))
    model = fd.KMeans("auto", init="random", n_init=1, random_state=4).fit(X)
    assert model.choice_.silhouette == pytest.approx(silhouette_score(X, model.labels_))
    explained = model.choice_.explained[model.choice_.counts == model.n_clusters_]
    assert explained == pytest.approx(1 - model.inertia_ / X.var(axis=0).sum() / len(X))


def test_a_model_file_holds_no_row_unless_it_says_so(tmp_path):
    path = tmp_path / "model.fdm"
    with warnings.catch_warnings(action="error"):
        fd.KMeans(3, init=IRIS[[0, 60, 120]]).fit(IRIS).save(path)
    arrays = [value for value in vars(fd.load(path)).values() if np.ndim(value) == 2]
    assert cdist(np.vstack(arrays), IRIS).min() > 0.01
    with pytest.warns(UserWarning, match="holds 1 of the training rows"):
        fd.KMeans(3).fit(np.vstack([IRIS, [99, 0, 0, 0]])).save(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 151}, "n_samples=150 should be >= n_clusters=151"),
        ({"n_clusters": "best"}, "auto"),
        ({"n_clusters": 0}, "at least 1"),
        ({"metric": "manhattan"}, "cosine"),
        ({"init": "first"}, "random"),
        ({"init": IRIS[:3]}, "8 centres of 4"),
        ({"init": IRIS[:3], "n_clusters": "auto"}, "their number"),
        ({"tol": -1}, "tol"),
        ({"n_init": 0}, "n_init"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        fd.KMeans(**options).fit(IRIS)


def test_centres_that_cannot_fit_are_refused():
    with pytest.raises(MemoryError, match="GB"):
        fd.KMeans(100_000).fit(csr_array((100_000, 10**8)))


def test_verbose_prints_the_outcome(capsys):
    X = [[0.0], [1.0], [10.0], [11.0]]
    fd.KMeans(2).fit(X)
    assert not capsys.readouterr().out
    fd.KMeans(2, verbose=1).fit(X)
    assert capsys.readouterr().out.endswith("inertia 1\n")
