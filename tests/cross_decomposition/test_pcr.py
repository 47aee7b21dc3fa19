import json
import tracemalloc

import array_api_strict
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    RepeatedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fewdims as fd
from fewdims import PCClassifier, PCRegressor
from fewdims.model_selection import components
from fewdims.model_selection.folds import shuffled_folds
from fewdims.preprocessing import Imputer
from tests.reference import assert_follows_scikit_learn, centred, noise


def problem(n_rows, n_columns, seed=0):
    X = noise(n_rows, n_columns, seed) / np.arange(1, n_columns + 1) + 3
    return X, X[:, :3].sum(axis=1) + noise(n_rows, 1, seed + 1)[:, 0] / 10


def by_lapack(X, y, new, k, scale=False):
    """Predictions with 1…k components, a column each."""
    deviation = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0, ddof=1), np.inf) if scale else 1
    left, values, axes = np.linalg.svd(centred(X) / deviation, full_matrices=False)
    slopes = left.T[:k] @ (y - y.mean()) / np.where(values > 1e-13 * values[0], values, np.inf)[:k]
    return y.mean() + np.cumsum((new - X.mean(axis=0)) / deviation @ axes[:k].T * slopes, axis=1)


def held_out_by_lapack(X, y, k, scale=False, cv=5, seed=0):
    splits = KFold(cv, shuffle=True, random_state=seed).split(X)
    errors = [by_lapack(X[a], y[a], X[b], k, scale) - y[b, None] for a, b in splits]
    return np.sqrt(np.mean(np.vstack(errors) ** 2, axis=0))


def logistic_pipeline(k, scale=False, C=1.0):
    steps = [
        PCA(k, whiten=True, svd_solver="full"),
        LogisticRegression(C=C, solver="newton-cholesky", tol=1e-10),
    ]
    return make_pipeline(*[StandardScaler()] * scale, *steps)


@pytest.mark.parametrize("model", [PCRegressor(), PCClassifier(cv=2)], ids=str)
def test_follows_scikit_learn(model):
    assert_follows_scikit_learn(model)


@pytest.mark.parametrize("convert", [np.asarray, csr_array])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("shape", [(83, 12), (30, 40), (31, 300), (16, 300)])
def test_every_count_and_fold_equals_a_fit_on_the_other_rows(shape, scale, convert):
    X, y = problem(*shape)
    X[:, 4], X[:, 5] = 0.1, np.arange(len(X)) == 7  # The second is constant outside one fold.
    model = PCRegressor(scale=scale, random_state=3).fit(convert(X), y)
    expected = held_out_by_lapack(X, y, len(model.cv_counts_), scale, seed=3)
    assert_allclose(model.cv_errors_, expected, rtol=1e-7)
    splits = KFold(5, shuffle=True, random_state=3)
    held_out = cross_val_predict(PCRegressor(model.n_components_, scale=scale), X, y, cv=splits)
    assert_allclose(model.cv_predictions_, held_out)
    new = problem(5, shape[1], 8)[0]
    assert_allclose(model.predict(convert(new)), by_lapack(X, y, new, model.n_components_, scale)[:, -1])
    assert_allclose(new @ model.coef_ + model.intercept_, model.predict(new))
    assert model.coef_[4] == 0


@given(st.integers(4, 30), st.integers(1, 8), st.integers(2, 40), st.booleans())
def test_any_shape_and_number_of_folds(n_rows, n_columns, cv, scale):
    X, y = problem(n_rows, n_columns)
    model = PCRegressor(scale=scale, cv=cv).fit(X, y)
    expected = held_out_by_lapack(X, y, len(model.cv_counts_), scale, min(cv, n_rows))
    assert_allclose(model.cv_errors_, expected, rtol=1e-6)


def test_wide_rows_that_repeat_are_searched_as_exactly_as_those_that_do_not():
    X, y = noise(30, 300)[np.arange(32) % 30], noise(32, 1, 1)[:, 0]
    for rows in (slice(30), slice(None)):
        found = PCRegressor(max_components=12).fit(X[rows], y[rows]).cv_errors_
        assert_allclose(found, held_out_by_lapack(X[rows], y[rows], 12))


def test_a_wide_search_forms_only_the_axes_that_it_keeps(monkeypatch):
    asked, decompose = [], components.decompose
    monkeypatch.setattr(
        components, "decompose", lambda rows, k, **how: asked.append(k) or decompose(rows, k, **how)
    )
    model = PCRegressor(max_components=5).fit(noise(30, 300), noise(30, 1, 1))
    assert asked == [model.n_components_]


def test_the_count_is_the_smallest_within_a_standard_error_of_the_best():
    X, y = problem(100, 30)
    errors = held_out_by_lapack(X, y, 30)
    expected = 1 + np.argmax(errors <= errors.min() + errors.min() / 100**0.5)
    assert PCRegressor().fit(X, y).n_components_ == expected


@pytest.mark.parametrize("shape", [(60, 6), (30, 300)])
@pytest.mark.parametrize(
    "cv", [GroupKFold(3), TimeSeriesSplit(3), RepeatedKFold(n_splits=3, n_repeats=2, random_state=0)]
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_any_splitter(cv, shape, tmp_path):
    (X, y), groups = problem(*shape), np.arange(shape[0]) // 5
    model = PCRegressor(cv=cv, max_components=4).fit(X, y, groups)
    errors = [by_lapack(X[a], y[a], X[b], 4) - y[b, None] for a, b in cv.split(X, y, groups)]
    assert_allclose(model.cv_errors_, np.sqrt(np.mean(np.vstack(errors) ** 2, axis=0)))
    assert PCClassifier(cv=cv, max_components=2).fit(X, np.arange(len(y)) % 2, groups).cv_errors_.min() > 0.5
    model.save(tmp_path / "model.fdm")
    assert_allclose(fd.load(tmp_path / "model.fdm").predict(X), model.predict(X))


@pytest.mark.parametrize("groups", [None, np.arange(90) // 3])
def test_replicates_do_not_pass_for_predictions(groups):
    X, y = np.repeat(noise(30, 40), 3, axis=0) + 0.05 * noise(90, 40, 1), np.repeat(noise(30, 1, 2), 3)
    assert PCRegressor().fit(X, y, groups).cv_errors_.min() > 0.85 * y.std()
    assert PCRegressor().fit(X, y, np.arange(90)).cv_errors_.min() < 0.5 * y.std()
    assert PCClassifier(max_components=23).fit(X, y > 0, groups).cv_errors_.min() > 0.55


def test_each_fold_imputes_from_its_own_training_rows():
    X, y = problem(80, 6)
    X[noise(80, 6, 5) > 1.3] = np.nan
    model = PCRegressor().fit(X, y)
    pipeline = make_pipeline(Imputer(), PCRegressor(model.n_components_))
    assert_allclose(
        model.cv_predictions_, cross_val_predict(pipeline, X, y, cv=KFold(5, shuffle=True, random_state=0))
    )
    assert_allclose(model.predict(X), pipeline.fit(X, y).predict(X))
    assert PCClassifier().fit(X, y > y.mean()).score(X, y > y.mean()) > 0.8


@pytest.mark.parametrize("kind", [PCRegressor, fd.PLSRegression])
@pytest.mark.parametrize("shape", [(400, 10), (50, 200)])
def test_about_one_new_sample_in_a_hundred_is_flagged(kind, shape):
    X = noise(shape[0] + 2000, 3) @ noise(3, shape[1], 1) + 0.3 * noise(shape[0] + 2000, shape[1], 2)
    model, new = kind(5).fit(X[: shape[0]], X[: shape[0], 0]), X[shape[0] :]
    assert model.is_outlier(new).mean() < 0.03
    assert model.is_outlier(new + noise(*new.shape, 3)).mean() > 0.9
    assert model.is_outlier(X.mean(axis=0) + 50 * X[:5]).all()


@pytest.mark.parametrize("shape", [(90, 60), (90, 270)])
@pytest.mark.parametrize("seed", range(4))
def test_the_rounding_of_single_precision_rows_gets_no_weight(shape, seed):
    X, y = (noise(shape[0], 1, seed) @ noise(1, shape[1], 9)).astype(np.float32), noise(shape[0], 1, 7)[:, 0]
    assert_allclose(PCRegressor(2).fit(X, y).predict(X), PCRegressor(1).fit(X, y).predict(X), atol=1e-5)


def test_many_blocks():
    X, y = problem(30_000, 20)
    assert_allclose(PCRegressor().fit(X, y).cv_errors_, held_out_by_lapack(X, y, 20), rtol=1e-9)


def test_gasoline_matches_r(data):
    table = pd.read_csv(data / "tables/gasoline.csv")
    X, y = table.drop(columns="octane"), table["octane"]
    predictions = [PCRegressor(k).fit(X[:50], y[:50]).predict(X[50:]) for k in range(1, 11)]
    expected = json.loads((data / "tables/expected.json").read_text())["gasoline"]["rmse"]
    assert PCRegressor().fit(X[:50], y[:50]).n_components_ == 4
    assert_allclose(np.sqrt(np.mean((predictions - y[50:].to_numpy()) ** 2, axis=1)), expected, atol=1e-8)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("copies", [1, 500])
def test_longley_to_nine_digits(data, scale, copies):
    lines = (data / "tables/Longley.dat").read_text().splitlines()
    certified = [float(line.split()[1]) for line in lines[30:37]]
    table = np.tile(np.loadtxt(lines[60:76]), (copies, 1))
    model = PCRegressor(6, scale=scale).fit(table[:, 1:], table[:, 0])
    assert_allclose([model.intercept_, *model.coef_], certified, rtol=1e-10)


def test_a_column_in_tiny_units_is_found():
    X = noise(200, 3) * [1e5, 1, 1e-5]
    model = PCRegressor().fit(X, 1e5 * X[:, 2])
    assert model.n_components_ == 3
    assert_allclose(model.coef_[2], 1e5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("k", [5, "cv"])
def test_null_components_get_no_weight(dtype, k):
    X, y = problem(200, 3)
    X = np.column_stack([X, X[:, 0] + X[:, 1], np.full(200, 0.1)]).astype(dtype)
    model = PCRegressor(k).fit(X, y)
    assert model.predict(X).dtype == dtype
    assert_allclose(model.coef_, [1 / 3, 1 / 3, 1, 2 / 3, 0], atol=0.05)
    assert_allclose(PCRegressor(k).fit(np.ones((9, 5)), np.arange(9)).predict(X[:1]), 4)


@pytest.mark.parametrize("shape", [(2000, 5), (30, 300), (16, 300)])
@pytest.mark.parametrize("convert", [np.asarray, csr_array])
@pytest.mark.parametrize(("shift", "dtype"), [(1e4, np.float32), (1.7e9, np.float64)])
def test_large_means(shape, convert, shift, dtype):
    X, y = problem(*shape)
    far = (X + shift).astype(dtype)
    model, near = PCRegressor().fit(convert(far), y + 1e9), PCRegressor().fit(far.astype(float) - shift, y)
    assert_allclose(model.cv_errors_, near.cv_errors_, rtol=1e-4)
    assert_allclose(model.coef_, near.coef_, atol=1e-4)


@pytest.mark.parametrize("shape", [(60, 5), (20, 300)])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("unit", [1e-170, 1e160])
def test_any_magnitude(shape, scale, unit):
    X, y = problem(*shape)
    model, plain = PCRegressor(scale=scale).fit(X * unit, y * unit), PCRegressor(scale=scale).fit(X, y)
    assert_allclose(model.cv_errors_ / unit, plain.cv_errors_)
    assert_allclose(model.coef_, plain.coef_, atol=1e-10)
    model, plain = (PCClassifier(2, scale=scale).fit(rows, y > y.mean()) for rows in (X * unit, X))
    assert_allclose(model.predict_proba(X * unit), plain.predict_proba(X), atol=1e-5)


def test_several_targets():
    X, y = problem(50, 6)
    targets = np.column_stack([y, X[:, 4] - y])
    both, each = PCRegressor().fit(X, targets), [PCRegressor().fit(X, column) for column in targets.T]
    assert_allclose(both.cv_errors_**2, np.mean([model.cv_errors_**2 for model in each], axis=0))
    assert_allclose(both.coef_[1], PCRegressor(both.n_components_).fit(X, targets[:, 1]).coef_)


@pytest.mark.parametrize("weights", [None, np.arange(50)])
def test_the_score_is_scikit_learns(weights):
    X, y = problem(50, 6)
    for targets in (y + 1e9, np.column_stack([y, X[:, 4]]), np.full(50, 0.5)):
        model = PCRegressor(2).fit(X, targets)
        expected = r2_score(targets, model.predict(X), sample_weight=weights)
        assert model.score(X, targets, weights) == pytest.approx(expected)


def test_wide_data_never_forms_the_covariance():
    X, y = problem(20, 4000)
    tracemalloc.start()
    for scale in (False, True):
        PCRegressor(scale=scale).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000**2


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
@pytest.mark.parametrize("scale", [False, True])
def test_classifier_is_logistic_regression_on_whitened_scores(load, scale):
    X, y = load(return_X_y=True)
    model = PCClassifier(4, scale=scale, C=0.5, tol=1e-9).fit(X, y)
    assert_allclose(
        model.predict_proba(X), logistic_pipeline(4, scale, 0.5).fit(X, y).predict_proba(X), atol=1e-5
    )
    assert_allclose((X @ model.coef_.T + model.intercept_).squeeze(), model.decision_function(X), atol=1e-9)


@pytest.mark.parametrize(("shape", "scale"), [((90, 6), True), ((30, 300), False), ((30, 300), True)])
def test_classifier_scores_counts_on_held_out_rows(shape, scale):
    X, values = problem(*shape)
    y = np.argsort(np.argsort(values)) * 3 // len(X)
    model = PCClassifier(scale=scale, max_components=5).fit(X, y)
    folds = PredefinedSplit(shuffled_folds(len(y), 5, 0, y).assignment)
    assert model.cv_counts_.tolist() == [1, 2, 3, 4, 5]
    expected = [
        log_loss(y, cross_val_predict(logistic_pipeline(k, scale), X, y, cv=folds, method="predict_proba"))
        for k in (1, 5)
    ]
    assert_allclose(model.cv_errors_[[0, -1]], expected, rtol=2e-3)
    assert model.n_components_ <= 1 + np.argmin(model.cv_errors_)


def test_classifier_with_many_weights():
    X, values = problem(600, 25)
    y = np.argsort(np.argsort(values)) // 100
    expected = logistic_pipeline(24).fit(X, y).predict_proba(X)
    assert_allclose(PCClassifier(24, tol=1e-8).fit(X, y).predict_proba(X), expected, atol=1e-4)


@pytest.mark.parametrize("C", [1e-8, 1e8, np.inf])
def test_classifier_copes_with_any_penalty_on_parted_classes(C):
    X, y = load_wine(return_X_y=True)
    X = np.column_stack([X, X[:, 0] + X[:, 1]])
    model = PCClassifier(14, scale=True, C=C).fit(X, y)
    assert model.score(X, y) == (1 if C > 1 else np.mean(y == 1))


def test_a_class_of_one_row_is_never_held_out():
    X, y = load_wine(return_X_y=True)
    model = PCClassifier(scale=True).fit(X, np.append(y[:-1], 3))
    assert model.cv_errors_.min() < 0.15


def test_classifier_warns_if_it_stops_short():
    with pytest.warns(ConvergenceWarning, match="after 2 steps"):
        PCClassifier(3, max_iter=2).fit(*load_wine(return_X_y=True))


@pytest.mark.parametrize("kind", [PCRegressor, PCClassifier])
def test_other_array_libraries(kind):
    X, y = problem(60, 4)
    y = (y > y.mean()).astype(int)
    model = kind().fit(array_api_strict.asarray(X), array_api_strict.asarray(y))
    assert_allclose(model.coef_, kind().fit(X, y).coef_, rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, [1, 2, np.nan, 4], "row 2"),
        ({}, list("abab"), "use PCClassifier"),
        ({"n_components": 3}, range(4), "at most 2"),
        ({"n_components": "best"}, range(4), "or 'cv'"),
        ({"cv": 1}, range(4), "at least 2"),
    ],
)
def test_a_refused_fit_changes_nothing(options, y, message):
    X, targets = problem(30, 3)
    model = PCRegressor().fit(X, targets)
    before = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(noise(4, 2), list(y))
    assert_array_equal(model.predict(X), before)
