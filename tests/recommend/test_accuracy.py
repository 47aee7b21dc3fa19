"""The defaults, on real ratings and on kinds unlike them."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_array
from sklearn.linear_model import Ridge
from sklearn.preprocessing import OneHotEncoder

import fewdims as fd
from tests.recommend.made_up import held_out_rmse, log

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def test_movielens(data, compiled):
    table = pd.read_csv(data / "ratings/movielens-small.csv.gz").sample(frac=1, random_state=5)
    X, y = table[["userId", "movieId"]].to_numpy(), table["rating"].to_numpy()
    assert held_out_rmse(X, y) < 0.848
    model = fd.Recommender().fit(X, y)
    picks = model.recommend(model.users_, rank_by="rating")["item"]
    assert table["movieId"].value_counts()[picks].min() > 2
    # Star Wars is most like The Empire Strikes Back.
    assert model.similar_items(260)["item"][0] == 1196


def test_jester(data, compiled):
    table = pd.read_csv(data / "ratings/jester.csv.gz", header=None).to_numpy()[:, 1:]
    X = np.random.default_rng(5).permutation(np.argwhere(table != 99))
    assert held_out_rmse(X, table[tuple(X.T)]) < 4.05


@pytest.mark.parametrize(
    "shape", [(60, 40, 600), (500, 300, 30_000), (1500, 1000, 3000), (80, 60, 4000)], ids=str
)
@pytest.mark.parametrize("bias", [0, 0.4])
def test_pure_noise_is_fitted_no_worse_than_by_biases_alone(shape, bias):
    X, y = log(*shape, rank=0, noise=1, bias=bias)
    cut = len(y) // 5
    coded = OneHotEncoder().fit_transform(X)
    guesses = (Ridge(alpha).fit(coded[cut:], y[cut:]).predict(coded[:cut]) for alpha in (2, 6, 20, 1000))
    best = min(np.sqrt(np.mean((guess - y[:cut]) ** 2)) for guess in guesses)
    assert held_out_rmse(X, y) < 1.02 * best


@pytest.mark.parametrize(
    ("kind", "most"),
    [
        ({"n_users": 500, "n_items": 300, "n_ratings": 30_000, "rank": 5, "noise": 0.05}, 0.065),
        ({"n_users": 300, "n_items": 300, "n_ratings": 40_000, "rank": 20, "noise": 0.05}, 0.075),
        ({"n_users": 1200, "n_items": 1200, "n_ratings": 14_000, "noise": 0.2}, 0.5),
        ({"n_users": 200, "n_items": 150, "n_ratings": 6000, "rank": 3, "bias": 5}, 0.15),
        ({"n_users": 12, "n_items": 10, "n_ratings": 110, "rank": 1}, 0.3),
        ({"noise": 0}, 0.02),
    ],
    ids=["rank 5", "rank 20", "very sparse", "faint beside the biases", "tiny", "exact"],
)
def test_low_rank_ratings_are_predicted_almost_to_their_noise(kind, most):
    """Biases alone would leave an error of 1."""
    assert held_out_rmse(*log(**kind)) < most


def test_the_rank_and_the_noise_are_found():
    model = fd.Recommender().fit(*log(300, 200, 15_000, rank=4, noise=0.3))
    strengths = model.user_factors_.std(axis=0) * model.item_factors_.std(axis=0)
    assert np.count_nonzero(strengths > 0.03) == 4
    assert model.noise_ == pytest.approx(0.3, rel=0.05)


def test_with_no_biases_and_no_penalty_a_full_matrix_gets_its_truncated_svd():
    table = np.random.default_rng(0).normal(size=(30, 8)) * 0.6 ** np.arange(8)
    model = fd.Recommender(3, biases=False, penalty=0, tol=1e-4).fit(table)
    U, s, Vt = np.linalg.svd(table, full_matrices=False)
    np.testing.assert_allclose(
        model.user_factors_ @ model.item_factors_.T, U[:, :3] * s[:3] @ Vt[:3], atol=2e-3
    )
    assert (model.mean_, model.user_bias_.any(), model.item_bias_.any()) == (0, False, False)


def test_a_fixed_penalty_shrinks_the_singular_values_by_itself():
    table = np.random.default_rng(0).normal(size=(30, 8)) * 0.6 ** np.arange(8)
    table /= np.sqrt(np.mean(table**2))
    model = fd.Recommender(3, biases=False, penalty=2, tol=1e-5).fit(coo_array(table))
    values = np.linalg.svdvals(model.user_factors_ @ model.item_factors_.T)[:3]
    np.testing.assert_allclose(values, np.linalg.svdvals(table)[:3] - 2, rtol=1e-3)


def test_biases_alone_with_a_fixed_penalty_are_ridge_regression():
    X, y = log(skew=0.5)
    coded = OneHotEncoder().fit_transform(X)
    expected = y.mean() + Ridge(3, fit_intercept=False, tol=1e-10).fit(coded, y - y.mean()).predict(coded)
    np.testing.assert_allclose(
        fd.Recommender(0, penalty=3, tol=1e-6).fit(X, y).predict(X), expected, atol=1e-3
    )


def test_evaluation_agrees_with_a_split_of_our_own():
    X, y = log(300, 200, 15_000, noise=0.5, skew=0.7)
    trial = fd.Recommender().fit(X, y).evaluate()
    expected = [held_out_rmse(X, y), held_out_rmse(X, y, n_components=0), y.std()]
    np.testing.assert_allclose(trial.errors["RMSE"], expected, rtol=0.06)
    assert trial.errors["MAE"]["model"] == pytest.approx(expected[0] * np.sqrt(2 / np.pi), rel=0.06)
    assert trial.n_held_out == 3000
    assert trial.curve["held out"].iloc[-1] == pytest.approx(trial.errors["RMSE"]["model"])
    assert trial.curve["fitted"].iloc[-1] < trial.curve["held out"].iloc[-1]


def test_recall_is_whole_for_long_lists_and_beats_popularity_where_that_says_nothing():
    model = fd.Recommender().fit(*log(100, 100, 6000))
    np.testing.assert_allclose(model.evaluate(top=100).recall, 1)
    trial = model.evaluate()
    assert trial.recall["model"] > 2 * trial.recall["most rated"] > 0
    assert trial.listed_rating["model"] > trial.liked > trial.listed_rating["most rated"]
