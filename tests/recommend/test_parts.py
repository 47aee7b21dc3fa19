"""The descent step, the ranking and the ids, each beside a plainer way."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import fewdims as fd
from fewdims.recommend import descent, ids
from fewdims.recommend.backends import choose_descent
from fewdims.recommend.ease import EASEFit
from fewdims.recommend.inverse import regularized_inverse
from fewdims.recommend.ranking import top_unseen


def step(width, counts):
    """The reported sum of squared errors after a step, and the true sums before and after."""
    random = np.random.default_rng(0)
    own, other = (random.normal(0, 0.3, (n, width)).astype(np.float32) for n in (len(counts), 1000))
    columns = np.concatenate([random.permutation(1000)[:count] for count in counts]).astype(np.int32)
    values = random.normal(size=len(columns)).astype(np.float32)
    ratings = csr_array((values, columns, np.cumsum([0, *counts])), (len(counts), 1000))
    terms = descent.Terms(*random.uniform(0, 0.02, (4, width)), np.full(width, 0.09), np.arange(width) != 1)

    def squares():
        return np.sum((values - (own @ other.T)[np.repeat(np.arange(len(counts)), counts), columns]) ** 2)

    before, activity = squares(), random.normal(size=len(counts)).astype(np.float32)
    (block,) = descent.row_blocks(ratings, activity)
    reported, sums = choose_descent(1, width, 1)(block, own, other, np.array(terms, np.float32))
    rated = np.sign(counts)
    expected = [rated @ own, rated * activity @ own, rated @ own**2, counts @ own**2]
    np.testing.assert_allclose(sums, expected, rtol=1e-4, atol=1e-5)
    return reported, before, squares()


@pytest.mark.parametrize("counts", [[*range(10)], [127, 128, 129, 133, 700]], ids=["sparse", "dense"])
def test_a_step_lowers_the_error_and_reports_it(counts, either_side):
    reported, before, after = step(32, counts)
    assert reported == pytest.approx(after, rel=1e-4)
    assert after < before


@pytest.mark.parametrize("size", [1, 256, 600])
def test_the_tiled_inverse_is_the_inverse(size):
    table = (np.random.default_rng(0).random((200, size)) < 0.2).astype(np.float32)
    gram, ridge = table.T @ table, np.linspace(5, 9, size, dtype=np.float32)
    expected = np.linalg.inv(gram + np.diag(ridge.astype(float)))
    np.testing.assert_allclose(regularized_inverse(gram, ridge), expected, atol=1e-4 * expected.max())


@pytest.mark.parametrize("size", [8, 5])
def test_ease_regresses_each_popular_item_on_the_others(size):
    table = (np.random.default_rng(0).random((50, 8)) < 0.4).astype(np.float32)
    fit = EASEFit(csr_array(table))
    fit.keep_most_popular(size)
    ease, counts = fit.run(0.5), table.sum(axis=0, dtype=float)
    assert sorted(counts[ease.head]) == sorted(counts)[-size:]
    table, penalties = table[:, ease.head], 0.5 * (0.7 * counts.mean() + 0.3 * counts[ease.head])
    for item in range(size):
        rest = np.arange(size) != item
        inputs = table[:, rest]
        expected = np.linalg.solve(inputs.T @ inputs + np.diag(penalties[rest]), inputs.T @ table[:, item])
        np.testing.assert_allclose(ease.weights[:, item], np.insert(expected, item, 0), atol=1e-5)


@given(st.integers(1, 5000), st.integers(1, 12), st.floats(0, 1), st.integers(0, 99))
def test_lists_are_the_head_of_a_full_sort(n_items, top, share, seed):
    random = np.random.default_rng(seed)
    every = random.integers(-99, 99, (4, n_items)).astype(np.float32)
    seen = random.random((4, n_items)) < share
    lists = top_unseen(lambda rows: every[rows].copy(), csr_array(seen), top)
    for user, filled in enumerate(lists.filled):
        columns, scores = lists.columns[user, filled], lists.scores[user, filled]
        assert not seen[user, columns].any()
        assert len(set(columns)) == len(columns)
        np.testing.assert_array_equal(scores, every[user, columns])
        np.testing.assert_array_equal(scores, np.sort(every[user, ~seen[user]])[::-1][:top])


@given(st.sampled_from([-(2**63), -5, 0, 10**12, 2**63 - 10]), st.sets(st.integers(0, 9), min_size=1))
def test_whole_ids_are_found_as_pandas_finds_them(least, steps):
    known = pd.Index([least + step for step in steps])
    wide = np.array([*range(least, least + 10), -(2**63), 2**63 - 1, -6, -1, 0, 11])
    for asked in wide, pd.Series(wide), np.arange(-128, 128).astype(np.int8):
        assert ids.Lookup(known, "user").positions(asked).tolist() == known.get_indexer(asked).tolist()


def test_a_refit_forgets_the_ids_and_a_short_frame_may_not_lack_one():
    pairs, model = pd.DataFrame({"user": [1, 1, 2], "item": [5, 6, 5]}), fd.Recommender(0)
    before = model.fit(pairs, [1, 5, 2]).predict(pairs)
    assert model.recommend(2)["item"].tolist() == [6]
    np.testing.assert_array_equal(model.fit(pairs + 1, [1, 5, 2]).predict(pairs + 1), before)
    assert model.recommend(3)["item"].tolist() == [7]
    with pytest.raises(ValueError, match="user id is missing in row 1"):
        model.predict(pd.DataFrame({"user": pd.Categorical([2, None]), "item": [6, 7]}))


@given(
    st.one_of(
        st.lists(kind, min_size=1, max_size=30)
        for kind in (
            st.integers(0, 9),
            st.integers(-3, 9),
            st.integers(-(2**63), 2**63 - 1),
            st.text("01a ", max_size=2),
            st.integers(0, 3) | st.text("ab", max_size=1) | st.tuples(st.integers(0, 2)),
        )
    )
)
def test_ids_come_back_as_they_went_in(given):
    known, places = ids.encode(pd.Series(given), "user")
    assert known.is_unique
    assert known[places].tolist() == given
    assert ids.Lookup(known, "user").positions(given).tolist() == places.tolist()
    assert ids.Lookup(known, "user").positions(given[:2]).tolist() == places[:2].tolist()
    assert ids.Lookup(known, "user").positions([2**70, "stranger"]).tolist() == [ids.UNKNOWN] * 2
    assert ids.encode(pd.Series(given[::-1]), "user")[0].tolist() == known.tolist()
