import multiprocessing
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from threadpoolctl import threadpool_limits

import fewdims as fd
from fewdims.recommend.recommender import NewIdWarning
from tests.recommend.made_up import log

X, y = log()
pytestmark = pytest.mark.filterwarnings("ignore::fewdims.base.TrainingDataWarning")


@pytest.fixture(scope="module")
def model():
    return fd.Recommender().fit(X, y)


def test_a_prediction_is_the_mean_two_biases_and_a_dot_product(model):
    users, items = X.T
    products = np.vecdot(model.user_factors_[users], model.item_factors_[items])
    expected = model.mean_ + model.user_bias_[users] + model.item_bias_[items] + products
    np.testing.assert_allclose(model.predict(X), expected.clip(y.min(), y.max()), atol=1e-5)
    np.testing.assert_array_equal(model.item_counts_, np.bincount(items))


def test_searches_and_cross_validation():
    frame = pd.DataFrame(X, columns=["who", "what"]).astype(str)
    assert cross_val_score(fd.Recommender(), frame, y, cv=3).min() > 0.95
    assert (
        GridSearchCV(fd.Recommender(), {"n_components": [0, 4]}, cv=2).fit(X, y).best_params_["n_components"]
        == 4
    )


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X.tolist(),
        lambda X: X.astype(float),
        lambda X: X.astype(np.uint8),
        lambda X: X.astype(">i4"),
        lambda X: X - 20,
        lambda X: X.astype(np.uint64) + 2**63,
        lambda X: [(user, f"item {item:02}") for user, item in X.tolist()],
        lambda X: np.strings.zfill(X.astype(str), 3),
        lambda X: pd.DataFrame(X, index=np.arange(len(X))[::-1]).astype("category"),
        lambda X: pd.DataFrame(X).astype("Int64"),
        lambda X: pd.DataFrame({"user": pd.to_datetime(X[:, 0], unit="D", utc=True), "item": X[:, 1] / 4}),
        lambda X: pd.DataFrame({"user": [divmod(user, 7) for user in X[:, 0]], "item": X[:, 1]}),
        lambda X: pl.DataFrame({"user": X[:, 0], "item": X[:, 1]}),
    ],
)
def test_ids_of_any_type(form, model, tmp_path):
    fd.Recommender().fit(form(X), y).save(tmp_path / "model.fdm")
    other = fd.load(tmp_path / "model.fdm")
    np.testing.assert_array_equal(other.predict(form(X)), model.predict(X))
    np.testing.assert_array_equal(other.recommend(other.users_[3])["score"], model.recommend(3)["score"])


def test_known_ids_in_another_type_get_a_message(model):
    with pytest.raises(ValueError, match=r"user '\d+' is not known, but \d+ is. Give user ids as int"):
        model.predict(X.astype(str))
    with pytest.raises(ValueError, match="Give user ids as int"):
        model.recommend("7")
    with pytest.raises(ValueError, match="Give item ids as int"):
        model.recommend_for({1: 3, "2": 5})
    with pytest.raises(ValueError, match="Give user ids as str"):
        fd.Recommender().fit(X.astype(str), y).predict(X)


def test_new_ids_fall_back_to_biases_and_are_counted():
    X, y = log(rank=0, bias=1)
    model = fd.Recommender().fit(X, y)
    with pytest.warns(NewIdWarning, match="new user: 41 of 41; pairs with a new item: 1 of 41"):
        guesses = model.predict([("stranger", item) for item in [*range(40), 999]])
    np.testing.assert_allclose(
        guesses[:40] - guesses[:40].mean(), model.item_bias_ - model.item_bias_.mean(), atol=0.03
    )
    assert guesses[40] == pytest.approx(y.mean(), abs=0.02)
    with pytest.warns(NewIdWarning, match="New users: 1 of 1"):
        assert model.recommend(999, caution=0)["item"][0] == model.item_bias_.argmax()


@pytest.mark.parametrize(("factor", "shift"), [(200, 0), (1e-9, 0), (1, 1.7e9), (1e160, 0), (1e-200, 0)])
def test_the_scale_of_the_ratings_does_not_matter(factor, shift, model):
    scaled = fd.Recommender().fit(X, y * factor + shift)
    np.testing.assert_allclose((scaled.predict(X) - shift) / factor, model.predict(X), atol=1e-3)
    assert scaled.recommend(0)["item"].tolist() == model.recommend(0)["item"].tolist()


def test_every_form_of_matrix_gives_the_model_of_the_log(model):
    dense = np.full((60, 40), np.nan)
    dense[tuple(X.T)] = y
    stored = sp.csr_array((y, tuple(X.T)))
    backwards = np.lexsort((-stored.indices, stored.tocoo().row))
    awkward = sp.csr_array(
        (stored.data[backwards], stored.indices[backwards].astype(np.int64), stored.indptr)
    )
    for array in (dense, awkward.data, awkward.indices, awkward.indptr):
        array.flags.writeable = False
    masked = np.ma.masked_equal(np.nan_to_num(dense), 0)
    for matrix in (dense, masked, stored, awkward, sp.csc_matrix(stored), stored.tolil(), stored.todok()):
        filled = fd.Recommender().fit(matrix).complete()
        assert isinstance(filled, np.ndarray)
        np.testing.assert_array_equal(filled[tuple(X.T)], y)
        np.testing.assert_allclose(filled, model.complete(), atol=1e-3)
    np.testing.assert_allclose(
        model.complete().to_numpy()[np.isnan(dense)], model.predict(np.argwhere(np.isnan(dense))), atol=1e-5
    )


def test_a_labelled_table_keeps_its_labels_and_its_empty_rows():
    table = pd.DataFrame({"tea": [5, 4, None], "jam": [1, None, None], "rye": None}, ["cy", "ann", "bo"])
    model = fd.Recommender().fit(table)
    filled = model.complete()
    pd.testing.assert_frame_equal(filled.where(table.notna()), table.astype(float))
    assert filled.notna().all(axis=None)
    assert sorted(model.recommend("ann")["item"]) == ["jam", "rye"]


def test_a_stored_zero_is_a_rating():
    model = fd.Recommender().fit(sp.csr_array(([0, 0, 5], ([0, 1, 1], [0, 0, 1]))))
    assert (model.ratings_.nnz, model.complete()[0, 0]) == (3, 0)
    assert model.recommend(0)["item"].tolist() == [1]


def test_the_last_of_repeated_ratings_counts(model):
    pairs, values = np.vstack([X[:50], X[:20], X]), np.concatenate([np.full(70, 100), y])
    for data in ((pairs, values), (sp.coo_array((values, tuple(pairs.T))),)):
        with pytest.warns(UserWarning, match="Repeated ratings left out: 70.*the last row counts"):
            repeated = fd.Recommender().fit(*data)
        assert repeated.n_repeats_ == 70
        np.testing.assert_allclose(repeated.predict(X), model.predict(X), atol=1e-3)


@pytest.mark.filterwarnings("ignore:Repeated")
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=25))
def test_any_small_log_is_kept_completed_and_ranked(rows):
    last = {(user, item): rating for user, item, rating in rows}
    model = fd.Recommender(feedback="explicit").fit([row[:2] for row in rows], [row[2] for row in rows])
    filled = model.complete().stack()
    assert filled[list(last)].tolist() == list(last.values())
    assert filled.between(min(last.values()), max(last.values())).all()
    picks = model.recommend(model.users_)
    assert set(zip(picks["user"], picks["item"], strict=True)) == set(filled.index) - set(last)


def test_short_lists_hold_no_seen_item():
    pairs = [(0, item) for item in range(4)] + [(1, item) for item in range(10)]
    model = fd.Recommender().fit(pairs, np.arange(14) % 5)
    best = model.recommend(0, top=8)
    assert (list(best), sorted(best["item"])) == (["item", "score"], [4, 5, 6, 7, 8, 9])
    assert best["score"].is_monotonic_decreasing
    assert model.recommend(1).empty
    assert sorted(model.recommend_for({0: 1, 9: 4}, top=20)["item"]) == list(range(1, 9))


def test_items_with_one_top_rating_do_not_head_the_lists():
    X, y = log(rank=1, noise=0.5, bias=1)
    obscure = np.column_stack([np.arange(30), np.arange(100, 130)])
    model = fd.Recommender().fit(np.vstack([X, obscure]), np.append(y, np.full(30, np.quantile(y, 0.9))))
    assert (model.recommend(model.users_, top=1, rank_by="rating")["item"] < 100).mean() > 0.9
    assert (model.recommend(model.users_, top=1, caution=0)["item"] < 100).mean() < 0.9


def test_without_caution_the_score_is_the_prediction(model):
    best = model.recommend([5, 2, 5], top=3, caution=0)
    assert best["user"].tolist() == [5] * 3 + [2] * 3 + [5] * 3
    np.testing.assert_allclose(
        best["score"].clip(upper=y.max()), model.predict(best[["user", "item"]]), atol=1e-5
    )


@pytest.mark.filterwarnings("ignore:Repeated")
def test_many_users_are_served_in_bounded_memory():
    random = np.random.default_rng(0)
    model = fd.Recommender(2).fit(random.integers(0, 8000, (19_000, 2)), random.normal(size=19_000))
    model.recommend(model.users_[0])
    tracemalloc.start()
    with threadpool_limits(2):
        best = model.recommend(model.users_)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(model.users_) * len(model.items_) * 4 / 8
    assert best["item"][-10:].tolist() == model.recommend(model.users_[-1])["item"].tolist()


@pytest.mark.parametrize(
    "parameters",
    [{}, {"biases": False}, {"n_components": 2, "penalty": 1}, {"n_components": 2, "penalty": 0}],
)
def test_a_new_user_gets_the_list_that_the_fit_gave_their_twin(parameters):
    model = fd.Recommender(tol=3e-3, max_iter=2000, **parameters).fit(X, y)
    own = X[:, 0] == 7
    with pytest.warns(NewIdWarning, match="New items: 1 of"):
        best = model.recommend_for(dict(zip(X[own, 1], y[own], strict=True)) | {999: 1}, rank_by="rating")
    # Two of the items tie to six digits, so their order is not compared.
    lists = (frame.set_index("item").sort_index() for frame in (best, model.recommend(7, rank_by="rating")))
    pd.testing.assert_frame_equal(*lists, atol=0.01)


def test_similar_items_share_a_taste():
    random = np.random.default_rng(0)
    table = random.normal(size=(80, 3))[:, np.arange(15) % 3] + random.normal(0, 0.3, (80, 15))
    model = fd.Recommender().fit(table)
    assert sorted(model.similar_items(4, top=4)["item"]) == [1, 7, 10, 13]
    similar = model.similar_items(4, top=99, rank_by="rating")
    assert (sorted(similar["item"][:4]), len(similar)) == ([1, 7, 10, 13], 14)
    assert 1 >= similar["score"][0] >= similar["score"][3] > 0.9 > similar["score"][4]


def test_a_refit_forgets_the_lists_of_the_fit_before(model):
    other = fd.Recommender().fit(X[:600], -y[:600])
    other.recommend(0), other.similar_items(0)
    other.fit(X, y)
    pd.testing.assert_frame_equal(other.recommend(0), model.recommend(0))
    pd.testing.assert_frame_equal(other.similar_items(0), model.similar_items(0))


@pytest.mark.parametrize("kind", [int, float, str, "category"])
def test_a_long_log_is_predicted_as_its_parts_are(kind):
    frame = pd.DataFrame(np.vstack([X, [999, 0]])).astype(kind)
    model = fd.Recommender().fit(frame[:-1], y)
    with pytest.warns(NewIdWarning):
        np.testing.assert_array_equal(model.predict(pd.concat([frame] * 4)), np.tile(model.predict(frame), 4))
    with pytest.raises(ValueError, match="user id is missing in row 5"):
        model.predict(pd.concat([frame] * 4, ignore_index=True).drop(5).reindex(range(4804)))


def test_columns_are_matched_by_name():
    frame = pd.DataFrame(X, columns=["who", "what"])
    model = fd.Recommender().fit(frame, y)
    np.testing.assert_array_equal(model.predict(frame[["what", "who"]]), model.predict(X))
    with pytest.raises(ValueError, match="were \\['who', 'what'\\] in fit"):
        model.predict(frame.set_axis(["a", "b"], axis=1))
    numbered = pd.DataFrame(X)
    model.fit(numbered, y)
    np.testing.assert_array_equal(model.predict(numbered[[1, 0]]), model.predict(X))


def large_fit():
    X, y = log(700, 500, 70_000, noise=0.5)
    model = fd.Recommender(4).fit(X, y)
    return np.append(model.predict(X[:100]), model.recommend(model.users_)["score"])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forks_change_nothing():
    with threadpool_limits(1):
        expected = large_fit()
    with threadpool_limits(8):
        np.testing.assert_array_equal(large_fit(), expected)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(large_fit(), expected), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


@pytest.mark.parametrize(
    ("arguments", "parameters", "message"),
    [
        ((X, np.where(np.arange(1200) == 7, np.nan, y)), {}, "row 7 is NaN"),
        ((X, np.append(y[1:], np.inf)), {}, "row 1199 is infinity"),
        ((X, y[1:]), {}, "one rating for each of 1200"),
        ((X, ["good"] * 1200), {}, "must be numbers"),
        ((X[:0], y[:0]), {}, "no ratings"),
        ((np.column_stack([X, y]), y), {}, "two columns"),
        ((np.column_stack([X, y]),), {}, "looks like a log"),
        (([("a", 1), (None, 2)], [1, 2]), {}, "user id is missing in row 1"),
        ((np.full((3, 3), np.nan),), {}, "no ratings"),
        ((sp.csr_array([[1, np.nan]]),), {}, "row 0, column 1 is NaN"),
        ((pd.DataFrame([[1, None], [2, 3]], ["a", "a"]),), {}, "'a' comes twice"),
        ((X, y), {"n_components": 999}, "254 at most"),
        ((X, y), {"n_components": 0, "biases": False}, "at least 1"),
        ((X, y), {"penalty": -1}, "penalty"),
        ((X, y), {"penalty": "high"}, "penalty"),
        ((X, y), {"tol": np.nan}, "tol"),
    ],
)
def test_bad_input_is_named_and_leaves_the_model_as_it_was(arguments, parameters, message):
    model = fd.Recommender().fit([(0, 0), (1, 1)], [1, 2])
    before = model.complete()
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(*arguments)
    pd.testing.assert_frame_equal(model.complete(), before)


def test_other_refusals(model):
    with pytest.raises(NotFittedError):
        fd.Recommender().recommend(0)
    with pytest.raises(ValueError, match="top must"):
        model.recommend(0, top=0)
    with pytest.raises(ValueError, match="999 was not in the fit"):
        model.similar_items(999)
    with pytest.raises(ValueError, match="rating of 2 is not"):
        model.recommend_for({1: 3, 2: np.nan})
    with pytest.raises(MemoryError, match="GB"):
        fd.Recommender().fit(sp.coo_array(([1], ([0], [0])), shape=(10**11, 5)))
    with pytest.warns(ConvergenceWarning, match="After 4 passes"):
        fd.Recommender(max_iter=4).fit(X, y)
