import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import array_api_strict
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import log_softmax
from sklearn.covariance import OAS, oas
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as Peer
from sklearn.metrics import accuracy_score
from sklearn.preprocessing import StandardScaler

import fewdims as fd
from fewdims import LinearDiscriminantAnalysis as Fisher
from fewdims.base import TrainingDataWarning
from tests.reference import against_current_scikit_learn, assert_follows_scikit_learn, noise


def classes(n_rows, n_columns, n_classes=3, seed=0):
    y = np.arange(n_rows) % n_classes
    mixed = noise(n_rows, n_columns, seed) + noise(n_rows, 1, seed + 1)
    return mixed + noise(n_classes, n_columns, 99)[y] / 2, y


def assert_same(model, other, X, other_X=None, atol=1e-8):
    other_X = X if other_X is None else other_X
    assert_allclose(model.predict_proba(X), other.predict_proba(other_X), atol=atol)
    assert_allclose(abs(model.transform(X)), abs(other.transform(other_X)), atol=100 * atol)


def test_follows_scikit_learn():
    assert_follows_scikit_learn(Fisher())


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, load_digits])
@against_current_scikit_learn
def test_matches_scikit_learn(load):
    X, y = load(return_X_y=True)
    ours, peer = Fisher(store_covariance=True).fit(X, y), Peer(store_covariance=True).fit(X, y)
    assert ours.shrinkage_ == 0
    assert_same(ours, peer, X)
    for name in ("coef_", "intercept_", "means_", "xbar_", "covariance_", "explained_variance_ratio_"):
        assert_allclose(getattr(ours, name), getattr(peer, name), rtol=1e-6, atol=1e-8)
    assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-6)


@against_current_scikit_learn
def test_priors_and_many_classes():
    X, y = classes(400, 5, 40)
    priors = np.arange(1, 41) / 820
    assert_same(Fisher(priors=priors).fit(X, y), Peer(priors=priors).fit(X, y), X)
    assert_same(Fisher().fit(csr_array(X), y), Peer().fit(X, y), X)
    assert 0 not in Fisher(priors=np.arange(40) / 780).fit(X, y).predict(X)


@pytest.mark.parametrize("shape", [(90, 6), (30, 300)])
@pytest.mark.parametrize("options", [{"shrinkage": 0.3}, {"covariance_estimator": OAS()}])
def test_given_shrinkage_is_scikit_learns(shape, options):
    X, y = classes(*shape)
    new = classes(20, shape[1], seed=5)[0]
    peer = Peer("lsqr", **options).fit(X, y)
    assert_allclose(Fisher(**options).fit(X, y).predict_proba(new), peer.predict_proba(new), atol=1e-8)


def test_covariance_estimator_needs_only_fit_and_a_covariance():
    class Plain:
        def fit(self, rows):
            self.covariance_ = np.cov(rows.T, bias=True)

    X, y = classes(90, 6)
    model = Fisher(covariance_estimator=Plain()).fit(X, y)
    assert_allclose(model.predict_proba(X), Peer("lsqr").fit(X, y).predict_proba(X), atol=1e-8)
    with pytest.raises(ValueError, match="StandardScaler has no covariance_"):
        Fisher(covariance_estimator=StandardScaler()).fit(X, y)


def test_estimated_shrinkage_is_oas_of_the_correlations_within_classes():
    X, y = classes(60, 40)
    residuals = X - np.array([X[y == code].mean(axis=0) for code in range(3)])[y]
    # The same scatter in as many rows as it has degrees of freedom.
    rows = np.linalg.qr(residuals / residuals.std(axis=0), mode="r")
    expected = oas(np.vstack([rows, np.zeros((17, 40))]), assume_centered=True)[1]
    assert Fisher().fit(X, y).shrinkage_ == pytest.approx(expected)


@pytest.mark.parametrize("convert", [np.asarray, csr_array])
@pytest.mark.parametrize("shrinkage", ["adaptive", 0.2])
def test_wide_route_equals_the_covariance_route(convert, shrinkage):
    X, y = classes(30, 300)
    X[:, 0] = 0.1
    options = {"shrinkage": shrinkage, "priors": [0.5, 0.3, 0.2]}
    wide, full = Fisher(**options).fit(convert(X), y), Fisher(**options, store_covariance=True).fit(X, y)
    assert_allclose(wide.coef_, full.coef_, atol=1e-9)
    assert_allclose(wide.intercept_, full.intercept_, atol=1e-8)
    assert_allclose(wide.scalings_, full.scalings_, atol=1e-9)


def test_wide_data_never_forms_the_covariance():
    X, y = classes(20, 4000)
    tracemalloc.start()
    Fisher().fit(X, y)
    Fisher().partial_fit(X[:10], y[:10]).partial_fit(X[10:], y[10:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000**2


@pytest.mark.parametrize("n_columns", [5, 100, 400])
def test_column_equal_to_the_label(n_columns):
    y = np.arange(200) % 2
    X = np.column_stack([noise(200, n_columns), y])
    assert Fisher().fit(X[:100], y[:100]).score(X[100:], y[100:]) == 1


def test_difference_of_columns_equal_to_the_label():
    X, y = noise(200, 4), np.arange(200) % 3
    X[:, 0] = X[:, 1] + y / 100
    assert Fisher().fit(X[:100], y[:100]).score(X[100:], y[100:]) == 1


@pytest.mark.parametrize("n_rows", [100, 110])
def test_singular_and_nearly_singular_scatter(n_rows):
    X, y = noise(2100, 100), np.arange(2100) % 2
    X[:, :10] += y[:, None]
    assert Fisher().fit(X[:n_rows], y[:n_rows]).score(X[n_rows:], y[n_rows:]) > 0.88


def test_constant_and_repeated_columns_change_nothing():
    X, y = classes(90, 4)
    more = np.column_stack([X, np.full(90, 0.1), X[:, 0] + X[:, 1]])
    model = Fisher().fit(more, y)
    assert not model.coef_[:, 4].any()
    assert_same(model, Fisher().fit(X, y), more, X, atol=1e-6)
    assert_allclose(Fisher().fit(np.ones((6, 2)), y[:6]).predict_proba([[1, 5]]), 1 / 3)


@pytest.mark.parametrize("shape", [(2000, 5), (30, 300)])
@pytest.mark.parametrize("convert", [np.asarray, csr_array])
@pytest.mark.parametrize(("shift", "dtype"), [(1e4, np.float32), (1.7e9, np.float64)])
def test_large_means(shape, convert, shift, dtype):
    X, y = classes(*shape)
    far = (X + shift).astype(dtype)
    near = far.astype(np.float64) - shift
    model = Fisher().fit(convert(far), y)
    assert model.transform(convert(far)).dtype == dtype
    assert_same(model, Fisher().fit(near, y), convert(far), near, atol=1e-5)


@given(st.lists(st.integers(-200, 200), min_size=4, max_size=4), st.sampled_from(["adaptive", "auto"]))
def test_free_of_units(powers, shrinkage):
    X, y = classes(40, 4)
    scaled = X * 10.0 ** np.array(powers)
    assert_same(Fisher(shrinkage=shrinkage).fit(scaled, y), Fisher(shrinkage=shrinkage).fit(X, y), scaled, X)


@given(st.lists(st.integers(1, 59), max_size=4, unique=True), st.sampled_from([4, 50]))
def test_batches_equal_one_fit(cuts, n_columns):
    X, y = classes(60, n_columns)
    model = Fisher()
    for rows in np.split(np.argsort(y), sorted(cuts)):
        model.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
        assert set(model.predict(X)) <= set(y[y <= y[rows].max()])
    assert_same(model, Fisher().fit(X, y), X)


def test_batches_pass_from_wide_to_tall():
    X, y = classes(300, 260)
    model = Fisher()
    for stop in (100, 200, 300):
        rows = X[stop - 100 : stop]
        model.partial_fit(csr_array(rows) if stop == 200 else rows, y[stop - 100 : stop])
        assert_allclose(model.coef_, Fisher().fit(X[:stop], y[:stop]).coef_, atol=1e-9)


@pytest.mark.parametrize("n_columns", [5, 300])
def test_batches_go_on_from_a_fit_at_any_size_and_from_any_thread(n_columns):
    X, y = classes(120, n_columns)
    model = Fisher().fit(X[:30], y[:30])
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(model.partial_fit, np.split(X[30:], 6), np.split(y[30:], 6)))
    assert_allclose(model.coef_, Fisher().fit(X, y).coef_, atol=1e-9)


def test_a_file_keeps_the_scatter_only_of_ample_rows(tmp_path):
    X, y = classes(60, 20)
    Fisher().fit(X[:45], y[:45]).save(path := tmp_path / "model.fdm")
    assert_allclose(fd.load(path).partial_fit(X[45:], y[45:]).coef_, Fisher().fit(X, y).coef_)
    Fisher().fit(X[:15], y[:15]).save(path)
    with pytest.raises(ValueError, match="kept too little"):
        fd.load(path).partial_fit(X, y)
    with pytest.warns(TrainingDataWarning, match="only training row"):
        Fisher().fit(X[:5], y[:5]).save(path)


@against_current_scikit_learn
def test_none_means_no_shrinkage():
    X, y = classes(60, 40)
    assert Fisher().fit(X, y).shrinkage_ > 0
    assert_same(Fisher(shrinkage=None).fit(X, y), Peer().fit(X, y), X)


@pytest.mark.parametrize("convert", [np.asarray, csr_array])
@pytest.mark.parametrize("shape", [(600, 5), (45, 300)])
@pytest.mark.parametrize("distance", [1e7, 1e11])
def test_a_far_class_does_not_blur_the_others(shape, distance, convert):
    X, y = classes(*shape)
    near, far = (X + np.outer(y == 2, np.arange(shape[1]) % 2) * size for size in (100, distance))
    expected = Fisher().fit(near, y).predict_log_proba(near)[y < 2, :2]
    for model in (
        Fisher().fit(convert(far), y),
        Fisher().fit(far[:30], y[:30]).partial_fit(far[30:], y[30:]),
    ):
        assert_allclose(model.predict_log_proba(convert(far))[y < 2, :2], expected, atol=1e-2, rtol=1e-3)
        assert_array_equal(model.predict(far[y == 2]), 2)


def test_neighbours_too_far_out_to_tell_apart_are_refused():
    X, y = classes(200, 3, 4)
    with pytest.raises(ValueError, match="too far to tell"):
        Fisher().fit(X + 1e10 * (y >= 2)[:, None], y)


@pytest.mark.parametrize("n_classes", [2, 3, 40])
def test_log_probabilities_are_exact_where_probabilities_underflow(n_classes):
    X, y = classes(400, 4, n_classes)
    model, far = Fisher().fit(X, y), np.vstack([X[:5], 1e4 * X[:5]])
    scores = far @ model.coef_.T + model.intercept_
    expected = log_softmax(scores if n_classes > 2 else scores * [0, 1], axis=1)
    assert expected.min() < -1000
    assert_allclose(model.predict_log_proba(far), expected, rtol=1e-9, atol=1e-12)
    assert_allclose(model.predict_proba(far), np.exp(expected), atol=1e-12)


@pytest.mark.parametrize("names", [[0, 1], [0, 1, 2]])
def test_a_class_that_cannot_occur_is_never_predicted(names):
    X, y = classes(60, 3, len(names))
    for impossible in names:
        priors = (np.array(names) != impossible) / (len(names) - 1)
        model = Fisher(priors=priors).fit(X, y)
        assert impossible not in model.predict(X)
        assert_array_equal(model.predict_log_proba(X)[:, impossible], -np.inf)
        assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize(
    "names",
    [
        [0, 1, 2],
        [7, 0, 3],
        [-1, 5, 900],
        [2.0, 1.0, 8.0],
        [True, False, True],
        list("cab"),
        np.array(list("cab"), "O"),
    ],
)
def test_any_kind_of_label_and_the_share_right(names):
    X, codes = classes(60, 2)
    y, weights = np.asarray(names)[codes], np.arange(60)
    model = Fisher().fit(X, y)
    assert_array_equal(model.classes_, np.unique(y), strict=True)
    assert_allclose(model.means_, [X[y == name].mean(axis=0) for name in model.classes_])
    assert model.score(X, y[::-1], weights) == accuracy_score(
        y[::-1], model.predict(X), sample_weight=weights
    )
    with pytest.raises(ValueError, match="both as text"):
        model.score(X, codes if y.dtype.kind in "UO" else y.astype(str))


def test_many_rows_get_the_likeliest_class_and_the_first_in_a_tie():
    X, y = classes(1200, 3, 4)
    model = Fisher().fit(X, y)
    assert_array_equal(model.predict(X), Peer().fit(X, y).predict(X))
    assert not Fisher().fit(X[:12] * 0, np.arange(12) % 3).predict(X).any()


@pytest.mark.parametrize("shift", [0, 1e9])
@pytest.mark.parametrize("n_classes", [2, 3])
@against_current_scikit_learn
def test_a_few_rows_get_the_scores_that_many_do(n_classes, shift):
    y = np.arange(60) % n_classes
    X = noise(60, 4) + y[:, None] / 4 + shift
    model = Fisher().fit(X, y)
    assert_allclose(model.predict_proba(X), model.predict_proba(np.tile(X, (400, 1)))[-60:], rtol=1e-12)
    assert_allclose(model.predict_proba(X), Peer().fit(X - shift, y).predict_proba(X - shift), atol=0.01)


def test_missing_values_are_imputed(tmp_path):
    X, y = load_wine(return_X_y=True)
    holed = np.where(noise(*X.shape) > 1.2, np.nan, X)
    Fisher().fit(holed[::2], y[::2]).save(tmp_path / "model.fdm")
    model = fd.load(tmp_path / "model.fdm")
    assert model.score(holed[1::2], y[1::2]) > 0.92
    assert np.isfinite(model.transform(holed)).all()
    with pytest.warns(UserWarning, match="complete data"):
        assert Fisher().fit(X, y).score(holed, y) > 0.92


def test_labels_are_matched_by_index():
    X, y = classes(60, 3)
    names = [f"s{number}" for number in range(60)]
    frame, labels = pd.DataFrame(X, names), pd.Series(y, names).sort_values()
    model = Fisher().fit(frame, labels)
    assert_allclose(model.coef_, Fisher().fit(X, y).coef_)
    assert model.score(frame, labels) == model.score(X, y)


def test_a_dask_series_of_text_as_labels(tmp_path):
    X, y = classes(240, 3)
    frame = pd.DataFrame(X, columns=list("abc")).assign(kind=np.array(["x", "y", "z"])[y])
    for number in range(6):
        frame[number * 40 : number * 40 + 40].to_parquet(tmp_path / f"{number}.parquet")
    lazy, kept = dd.read_parquet(tmp_path).query("a > -1"), frame.query("a > -1")
    expected = Fisher().fit(kept[["a", "b"]], kept["kind"])
    assert_allclose(Fisher().fit(lazy[["a", "b"]], lazy["kind"]).coef_, expected.coef_)
    regressors = (fd.PCRegressor().fit(rows[["a", "b"]], rows["c"]) for rows in (lazy, kept))
    assert_allclose(*(model.cv_errors_ for model in regressors))


@against_current_scikit_learn
def test_many_blocks():
    X, y = classes(30_000, 20)
    X, y = X[np.argsort(y)] + 50, np.sort(y)
    assert_allclose(Fisher().fit(X, y).coef_, Peer().fit(X, y).coef_, atol=1e-9)


def test_a_device_holds_the_rows_the_priors_the_classes_and_the_results():
    X, y = classes(60, 4)
    device = array_api_strict.Device("device1")
    rows, labels, priors, kinds = (
        array_api_strict.asarray(values, device=device) for values in (X, y, [0.5, 0.3, 0.2], [0, 1, 2])
    )
    plain = Fisher(priors=[0.5, 0.3, 0.2]).fit(X, y)
    for model in (
        Fisher(priors=priors).fit(rows, labels),
        Fisher(priors=priors).partial_fit(rows, labels, kinds),
    ):
        for method in ("predict_proba", "predict"):
            found = getattr(model, method)(rows)
            assert found.device == device
            assert_allclose(np.from_dlpack(found), getattr(plain, method)(X))


def test_columns_are_matched_by_name():
    X, y = classes(30, 3)
    frame = pd.DataFrame(X, columns=[2001, 2002, 2003])
    with pytest.raises(ValueError, match="same order"):
        Fisher().fit(frame, y).predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({}, [1] * 6, "only one class"),
        ({}, range(6), "class of its own"),
        ({}, ["a", "b", None, "a", "b", "a"], "row 2"),
        ({}, [0, 1], "6 rows"),
        ({"n_components": 2}, [0, 1] * 3, "which is 1 here"),
        ({"priors": [1]}, [0, 1] * 3, "each of the 2 classes"),
        ({"shrinkage": 2}, [0, 1] * 3, "from 0 to 1"),
    ],
)
def test_a_refused_fit_changes_nothing(options, labels, message):
    X, y = classes(30, 3)
    model = Fisher().fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(noise(6, 2), list(labels))
    assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize("n_rows", [1, 2])
def test_a_small_later_batch_does_not_become_the_imputer(n_rows):
    X, y = classes(60, 3)
    model, batch = Fisher().partial_fit(X, y), X[:n_rows].copy()
    batch[0, 1] = np.nan
    filled = np.where(np.isnan(batch), X.mean(axis=0), batch)
    with pytest.warns(UserWarning, match="its column's mean"):
        model.partial_fit(batch, y[:n_rows])
    assert model.imputer_ is None
    assert_same(model, Fisher().partial_fit(X, y).partial_fit(filled, y[:n_rows]), X)
