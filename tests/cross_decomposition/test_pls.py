import json

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.cross_decomposition import PLSRegression as Peer
from sklearn.datasets import load_wine
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict

from fewdims.cross_decomposition import PLSRegression
from tests.reference import assert_follows_scikit_learn, noise


def problem(n_rows, n_columns, n_targets=1, seed=0):
    X = noise(n_rows, n_columns, seed) * np.geomspace(3, 0.3, n_columns) + 5
    Y = (X @ noise(n_columns, n_targets, 9) + noise(n_rows, n_targets, seed + 1)) * np.geomspace(
        1, 7, n_targets
    )
    return X, Y[:, 0] if n_targets == 1 else Y


def peer(k, scale):
    return Peer(k, scale=scale, tol=1e-24, max_iter=10_000)


def test_follows_scikit_learn():
    assert_follows_scikit_learn(PLSRegression())


@pytest.mark.parametrize("convert", [np.asarray, csr_array])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("shape", [(60, 8, 1), (60, 8, 4), (25, 300, 3)])
def test_every_attribute_is_scikit_learns(shape, scale, convert):
    (X, Y), (new, new_Y) = problem(*shape), problem(7, *shape[1:], seed=5)
    ours, theirs = PLSRegression(3, scale=scale).fit(convert(X), Y), peer(3, scale).fit(X, Y)
    for name in ("weights", "loadings", "rotations", "scores"):
        for side in "xy":
            assert_allclose(getattr(ours, f"{side}_{name}_"), getattr(theirs, f"{side}_{name}_"), atol=1e-7)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert_allclose(ours.predict(convert(new)), theirs.predict(new))
    assert_allclose((new @ ours.coef_.T + ours.intercept_).squeeze(), ours.predict(new))
    scores = theirs.transform(new, new_Y)
    assert_allclose(ours.transform(convert(new), new_Y), scores, atol=1e-7)
    assert_allclose(np.hstack(ours.inverse_transform(*scores)), np.hstack(theirs.inverse_transform(*scores)))

    explained = np.sum(theirs.x_scores_**2, axis=0) * np.sum(theirs.y_loadings_**2, axis=0)
    assert_allclose(ours.vip_**2, shape[1] * theirs.x_weights_**2 @ explained / explained.sum(), atol=1e-8)
    residuals = (new - theirs.inverse_transform(scores[0])) / (X.std(axis=0, ddof=1) if scale else 1)
    found = ours.statistics(convert(new))
    assert_allclose(found.q, np.sum(residuals**2, axis=1))
    assert_allclose(found.t2, np.sum(scores[0] ** 2 / theirs.x_scores_.var(axis=0, ddof=1), axis=1))


def test_the_kernel_measures_an_oblique_projection(request):
    X, y = problem(60, 8)
    model = PLSRegression(3).fit(X, y)
    expected = model.statistics(X)
    request.getfixturevalue("compiled")
    assert_allclose(model.statistics(X), expected)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("shape", [(53, 8, 1), (53, 8, 2), (26, 300, 1), (26, 800, 2)])
def test_each_count_is_scored_by_fits_to_the_other_folds(shape, scale):
    (X, Y), folds = problem(*shape), KFold(5, shuffle=True, random_state=0)
    model = PLSRegression(scale=scale, max_components=4).fit(X, Y)
    held_out = [cross_val_predict(peer(k, scale), X, Y, cv=folds) for k in (1, 2, 3, 4)]
    assert_allclose(model.cv_errors_, [np.sqrt(np.mean((each - Y) ** 2)) for each in held_out])
    assert_allclose(model.cv_predictions_, held_out[model.n_components_ - 1])
    given = PLSRegression(3, scale=scale).fit(X, Y).cross_validate(X, Y)
    assert_allclose(given.cv_predictions_, held_out[2])


@settings(max_examples=20)
@given(st.integers(12, 40), st.integers(1, 8), st.booleans())
def test_all_the_components_give_least_squares(n_rows, n_columns, scale):
    X, y = problem(n_rows, n_columns)
    X = np.column_stack([X, X[:, 0], np.full(n_rows, 0.1)])
    model = PLSRegression(None, scale=scale).fit(X, y)
    assert_allclose(model.predict(X), LinearRegression().fit(X, y).predict(X))
    assert model.coef_[0, -1] == 0
    assert model.coef_[0, 0] == pytest.approx(model.coef_[0, -2])


@pytest.mark.parametrize("shape", [(60, 5), (20, 300)])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(("unit", "shift"), [(1e-170, 0), (1e160, 0), (1, 1.7e9)])
def test_any_magnitude(shape, scale, unit, shift):
    X, y = problem(*shape)
    model, plain = (
        PLSRegression(scale=scale).fit(*pair) for pair in ((X * unit + shift, y * unit + shift), (X, y))
    )
    assert_allclose(model.cv_errors_ / unit, plain.cv_errors_, rtol=1e-4)
    assert_allclose(model.coef_, plain.coef_, atol=1e-4)
    assert_array_equal(model.is_outlier(3 * X * unit + shift), plain.is_outlier(3 * X))


def test_a_constant_target_needs_no_component():
    X, _ = problem(30, 4)
    assert_allclose(PLSRegression().fit(X, np.full(30, 0.1)).predict(X), 0.1)


def test_classes_are_indicators():
    X, codes = load_wine(return_X_y=True)
    names = np.array(["a", "b", "c"])[codes]
    expected = peer(3, True).fit(X, np.eye(3)[codes]).predict(X).argmax(axis=1)
    assert_array_equal(PLSRegression(3).fit(X, pd.Categorical(codes)).predict(X), expected)
    lazy = da.from_array(X, (70, -1))
    model = PLSRegression().fit(lazy, da.from_array(names, 70))
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.score(lazy, names) > 0.97


def test_gasoline_matches_r(data):
    table = pd.read_csv(data / "tables/gasoline.csv")
    X, y = table.drop(columns="octane"), table["octane"].to_numpy()
    predictions = [PLSRegression(k, scale=False).fit(X[:50], y[:50]).predict(X[50:]) for k in range(1, 9)]
    expected = json.loads((data / "tables/expected.json").read_text())["gasoline_pls"]["rmse"]
    assert_allclose(np.sqrt(np.mean((predictions - y[50:]) ** 2, axis=1)), expected, atol=1e-8)
    assert PLSRegression(scale=False).fit(X[:50], y[:50]).n_components_ in (2, 3, 4)


def test_a_splitter_sees_the_targets_as_they_were_given():
    X, y = load_wine(return_X_y=True)
    splitter = StratifiedKFold(3)
    found, expected = (PLSRegression(cv=cv).fit(X, y) for cv in (splitter, list(splitter.split(X, y))))
    assert_allclose(found.cv_errors_, expected.cv_errors_)
