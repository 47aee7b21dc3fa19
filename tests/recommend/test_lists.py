"""Implicit feedback, lists by relevance, and their evaluation."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score
from sklearn.model_selection import cross_val_score

import fewdims as fd
from fewdims.base import TrainingDataWarning
from fewdims.recommend.feedback import like_threshold, look_like_counts
from fewdims.recommend.holdout import latest_holdout
from fewdims.recommend.recommender import NewIdWarning
from tests.models import FOLDER
from tests.recommend.made_up import clicks, log

X = clicks()
MATRIX = sp.csr_array((np.ones(len(X)), tuple(X.T)))


@pytest.fixture(scope="module")
def model():
    return fd.Recommender().fit(X)


def as_dense(pairs, shape):
    return sp.csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape).toarray()


def ndcg(scores, seen, relevant):
    users = relevant.any(axis=1)
    return ndcg_score(relevant[users], np.where(seen, -1e9, scores)[users], k=10, ignore_ties=True)


def listed_scores(model, shape):
    best, scores = model.recommend(model.users_), np.zeros(shape)
    scores[best["user"], best["item"]] = best["score"]
    return scores


def best_ease(seen, relevant, penalties):
    """The textbook EASE, from the users' Gram matrix, at the penalty that does best on the test itself."""

    def scores(penalty):
        solved = np.linalg.solve(seen @ seen.T + penalty * np.eye(len(seen)), seen)
        return -penalty * solved / (1 - np.vecdot(seen.T, solved.T))

    return max(ndcg(scores(penalty), seen, relevant) for penalty in penalties)


@pytest.mark.parametrize(
    "data",
    [
        (X.tolist(),),
        (pd.DataFrame(X, columns=["user", "item"]),),
        (X, np.ones(len(X))),
        (X, np.full(len(X), 5)),
        (X[::-1],),
        (MATRIX,),
        (MATRIX.toarray(),),
        (MATRIX.toarray() > 0,),
        (np.where(MATRIX.toarray(), 1, np.nan),),
    ],
    ids=["list", "frame", "ones", "constant", "reversed", "sparse", "dense", "bool", "NaN"],
)
def test_every_form_of_clicks_gives_one_model(data, model):
    with warnings.catch_warnings(action="error"):
        other = fd.Recommender().fit(*data)
    assert other.feedback_ == "implicit"
    pd.testing.assert_frame_equal(other.recommend([0, 1, 2]), model.recommend([0, 1, 2]))


def test_lists_and_similar_items_find_the_groups(model):
    best = model.recommend(model.users_, top=3)
    assert np.mean(best["user"] % 6 == best["item"] % 6) > 0.95
    assert not MATRIX[best["user"].to_numpy(), best["item"].to_numpy()].any()
    assert (model.similar_items(8)["item"] % 6 == 2).all()
    assert (model.recommend_for([2, 8, 14], top=5)["item"] % 6 == 2).all()
    np.testing.assert_allclose(model.predict(best[["user", "item"]]), best["score"], rtol=1e-5)
    np.testing.assert_allclose(
        model.complete().to_numpy()[best["user"], best["item"]], best["score"], rtol=1e-5
    )


def test_a_new_user_gets_their_twins_list_or_the_popular_items(model):
    twin = model.recommend_for(X[X[:, 0] == 7, 1], top=200).set_index("item")["score"]
    own = model.recommend(7, top=200).set_index("item")["score"]
    np.testing.assert_allclose(twin[own.index], own, atol=0.01)
    with pytest.warns(NewIdWarning, match="New users: 1 of 2"):
        best = model.recommend([999, 7], top=3)
    np.testing.assert_allclose(best["score"][:3], np.sort(np.bincount(X[:, 1]))[:-4:-1] / 400, rtol=1e-6)
    assert best["item"][3:].tolist() == own.index[:3].tolist()


@pytest.mark.parametrize(
    "kind", [{}, {"n_users": 700, "n_items": 700, "n_groups": 100, "n_each": 6}], ids=str
)
def test_clicks_are_ranked_as_well_as_by_tuned_ease(kind):
    pairs = clicks(seed=3, **kind)
    cut, shape = len(pairs) // 5, tuple(pairs.max(axis=0) + 1)
    seen, relevant = as_dense(pairs[cut:], shape), as_dense(pairs[:cut], shape)
    model = fd.Recommender().fit(sp.csr_array(seen))
    ours = ndcg(listed_scores(model, shape), seen, relevant)
    assert ours > 0.98 * best_ease(seen, relevant, (10, 30, 100, 300))
    assert model.score(pairs[:cut]) == pytest.approx(ours)


def test_movielens(data, compiled):
    table = pd.read_csv(data / "ratings/movielens-small.csv.gz")
    pairs = np.column_stack([pd.factorize(table[name])[0] for name in ("userId", "movieId")])
    stars, shape = table["rating"].to_numpy(), (610, 9724)
    held = np.random.default_rng(0).random(len(pairs)) < 0.2
    seen = as_dense(pairs[~held], shape)
    for y, relevant, floor in ((None, held, 0.98), (stars[~held], held & (stars >= 4), 1)):
        ours = listed_scores(fd.Recommender().fit(pairs[~held], y), shape)
        relevant = as_dense(pairs[relevant], shape)
        assert ndcg(ours, seen, relevant) > floor * best_ease(seen, relevant, [250])


def test_with_ratings_a_list_needs_both_the_pick_and_the_liking():
    disliked = X[:, 1] % 12 < 6
    stars = np.where(disliked, 2, 4.5) + np.random.default_rng(0).choice([-0.5, 0, 0.5], len(X))
    model = fd.Recommender().fit(X, stars)
    best, by_rating = (model.recommend(model.users_, 2, rank_by=way) for way in ("relevance", "rating"))
    assert np.mean((best["user"] % 6 == best["item"] % 6) & (best["item"] % 12 >= 6)) > 0.8
    assert np.mean(by_rating["user"] % 6 == by_rating["item"] % 6) < 0.3
    assert model.recommend_for({8: 5, 20: 4.5, 32: 5, 2: 2}, 2)["item"].mod(12).tolist() == [8, 8]


RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (RNG.geometric(0.5, 5000), True),
        (RNG.geometric(0.05, 5000), True),
        (RNG.zipf(2, 5000), True),
        (1 + RNG.poisson(0.3, 300), True),
        (1 + RNG.poisson(1, 5000), True),
        (1 + RNG.poisson(3, 5000), True),
        (RNG.lognormal(3, 1.2, 5000), True),
        (RNG.choice(5, 5000, p=[0.05, 0.1, 0.25, 0.35, 0.25]) + 1, False),
        (RNG.choice(5, 5000, p=[0.45, 0.2, 0.15, 0.1, 0.1]) + 1, False),
        (RNG.choice(5, 5000, p=[0.1, 0.5, 0.3, 0.097, 0.003]) + 1, False),
        (RNG.choice(11, 5000), False),
        (RNG.choice(101, 5000), False),
        (RNG.random(5000) < 0.1, False),
        (RNG.normal(3, 1, 5000), False),
        (np.append(RNG.integers(1, 6, 5000), 99), False),
        (np.array([1, 1, 1, 2]), False),
    ],
    ids=range(16),
)
def test_counts_are_told_from_ratings(values, expected):
    assert look_like_counts(values.astype(float)) == expected


def test_counts_are_announced_and_feedback_overrules():
    plays = np.random.default_rng(0).geometric(0.3, len(X))
    with pytest.warns(UserWarning, match="taken as implicit feedback.*feedback='explicit'"):
        assert fd.Recommender().fit(X, plays).feedback_ == "implicit"
    with pytest.warns(UserWarning, match="0 is taken as no interaction"):
        assert fd.Recommender().fit(sp.csr_array((plays, tuple(X.T))).toarray()).ratings_.nnz == len(X)
    assert fd.Recommender(feedback="explicit").fit(X, plays).mean_ == pytest.approx(plays.mean(), rel=0.05)
    assert fd.Recommender(feedback="implicit").fit(X, X[:, 1] % 5).ratings_.nnz == np.count_nonzero(
        X[:, 1] % 5
    )


def test_thumbs_are_liked_only_when_up():
    assert like_threshold(np.array([0.0] * 9 + [1])) == 1


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(2, 7)), min_size=1, max_size=25))
def test_any_small_click_log_is_summed_and_ranked(pairs):
    model = fd.Recommender().fit(pairs)
    filled = model.complete().stack()
    assert filled[pairs].tolist() == [pairs.count(pair) for pair in pairs]
    assert model.n_repeats_ == len(pairs) - len(set(pairs))
    picks = model.recommend(model.users_)
    assert set(zip(picks["user"], picks["item"], strict=True)) == set(filled.index) - set(pairs)


def test_evaluation_leads_with_the_lists(model):
    trial = model.evaluate()
    assert list(trial.lists) == ["NDCG@10", "recall@10", "coverage"]
    assert (trial.lists.loc["model"] > 2 * trial.lists.loc["most rated"]).all()
    assert trial.ndcg["model"] == pytest.approx(cross_val_score(fd.Recommender(), X, cv=5).mean(), rel=0.1)
    assert (trial.split, trial.errors, trial.shortfalls) == ("random", None, [])
    worse = replace(trial, ndcg=trial.ndcg[::-1].set_axis(trial.ndcg.index))
    assert str(worse).startswith("The model's lists are worse than the most popular items")


def test_a_model_that_predicts_worse_than_the_mean_says_so_first():
    trial = fd.Recommender(8, penalty=0, tol=1).fit(*log(rank=0, noise=1)).evaluate()
    assert "predicts ratings worse than" in trial.shortfalls[-1]
    assert str(trial).startswith("The model")


def test_with_times_the_latest_are_held_out():
    # Everyone ends on items that nobody picked earlier, which only a random split can learn.
    late = np.column_stack([np.arange(400).repeat(2), np.tile([500, 501], 400)])
    pairs = np.vstack([late, clicks(n_each=8)])
    days = pd.to_datetime(np.where(pairs[:, 1] >= 500, 9, 1), unit="D")
    by_time, at_random = (fd.Recommender().fit(pairs, times=times).evaluate() for times in (days, None))
    assert (by_time.split, by_time.n_held_out) == ("time", 800)
    assert by_time.recall["most rated"] == 0 < at_random.recall["most rated"]

    times = np.random.default_rng(0).random(MATRIX.nnz)
    held = latest_holdout(MATRIX, times, 0.3, np.random.default_rng(0)).reshape(400, 10)
    np.testing.assert_array_equal(held, times.reshape(400, 10).argsort().argsort() >= 7)


def test_with_times_the_latest_of_repeated_ratings_counts():
    with pytest.warns(UserWarning, match="the latest counts"):
        model = fd.Recommender().fit([(0, 0), (0, 0), (1, 1), (0, 0)], [1, 5, 3, 2], times=[1, 9, 1, 4])
    assert model.ratings_.data.tolist() == [5, 3]


def test_saving_says_that_the_file_holds_the_log(tmp_path):
    model = fd.Recommender().fit(X, times=np.arange(len(X)))
    with pytest.warns(TrainingDataWarning, match="who picked what, and how often, with the times"):
        model.save(tmp_path / "model.fdm")
    loaded = fd.load(tmp_path / "model.fdm")
    assert (loaded.ratings_ != MATRIX).nnz == 0
    pd.testing.assert_frame_equal(loaded.recommend(model.users_), model.recommend(model.users_))
    pd.testing.assert_frame_equal(loaded.evaluate().lists, model.evaluate().lists)


def test_a_released_model_gets_the_new_lists():
    old = fd.load(FOLDER / "Recommender.fdm")
    refitted = fd.Recommender(4).fit(old.ratings_)
    np.testing.assert_allclose(old.recommend(0)["score"], refitted.recommend(0)["score"], rtol=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.recommend(0, rank_by="rating"), "no ratings to rank by"),
        (lambda model: model.recommend(0, rank_by="stars"), "rank_by must be one of"),
        (lambda model: model.recommend_for({1: -2}), "count of 1 is negative"),
        (lambda _: fd.Recommender(feedback="clicks").fit(X), "feedback must be one of"),
        (lambda _: fd.Recommender(feedback="implicit").fit(X, X[:, 0] - 1), "cannot be negative"),
        (lambda _: fd.Recommender(feedback="implicit").fit(X, np.zeros(len(X))), "Every count is 0"),
        (lambda _: fd.Recommender().fit(X, times=[1, 2]), "one for each of 4000 rows"),
        (lambda _: fd.Recommender().fit(X[:2], times=[1, None]), "time in row 1 is missing"),
        (lambda _: fd.Recommender().fit([("a", "x"), ("b", None)]), "item id is missing in row 1"),
        (lambda _: fd.Recommender(0).fit(X), "at least 1"),
    ],
)
def test_refusals(call, message, model):
    with pytest.raises(ValueError, match=message):
        call(model)
