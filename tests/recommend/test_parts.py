"""The compiled step, the ranking and the ids, each beside a plainer way."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import fewdims as fd
from fewdims.matrix import blocks
from fewdims.recommend import descent, ids
from fewdims.recommend.ranking import Seen, best_for_one, best_unseen


def step(width, counts, monkeypatch, *, compiled, sampled=False):
    """The vectors after a step, the reported sum of squares, and the true sums before and after."""
    random = np.random.default_rng(0)
    own, other = (random.normal(0, 0.3, (n, width)).astype(np.float32) for n in (len(counts), 1000))
    columns = np.concatenate([random.permutation(1000)[:count] for count in counts]).astype(np.int32)
    values = random.normal(size=len(columns)).astype(np.float32)
    ratings = csr_array((values, columns, np.cumsum([0, *counts])), (len(counts), 1000))
    terms = descent.Terms(*random.uniform(0, 0.02, (4, width)), np.full(width, 0.09), np.arange(width) != 1)

    def squares():
        return np.sum((values - (own @ other.T)[np.repeat(np.arange(len(counts)), counts), columns]) ** 2)

    before, activity = squares(), random.normal(size=len(counts)).astype(np.float32)
    monkeypatch.setattr(descent, "COMPILED_RATINGS", 0 if compiled else np.inf)
    descend = descent.descent_of(ratings, slice(0, len(counts)), activity, sampled=sampled)
    reported, sums = descend(own, other, np.array(terms, np.float32))
    rated = np.sign(counts)
    expected = [rated @ own, rated * activity @ own, rated @ own**2, counts @ own**2]
    np.testing.assert_allclose(sums, expected, rtol=1e-4, atol=1e-5)
    return own, reported, before, squares()


@pytest.mark.parametrize("width", [8, 32])
@pytest.mark.parametrize("cells_a_rating", [0, np.inf])
def test_the_compiled_step_is_the_plain_one(width, cells_a_rating, monkeypatch):
    monkeypatch.setattr(descent, "_CELLS_A_RATING", cells_a_rating)
    counts = [*range(10), 127, 128, 129, 133, 700]
    plain, compiled = (step(width, counts, monkeypatch, compiled=way) for way in (False, True))
    np.testing.assert_allclose(compiled[0], plain[0], atol=2e-5)
    for _, reported, before, after in (plain, compiled):
        assert reported == pytest.approx(after, rel=1e-4)
        assert after < before


def test_a_sampled_curvature_gives_nearly_the_same_descent(monkeypatch):
    exact, sampled = (
        step(16, [300, 700, 1000], monkeypatch, compiled=True, sampled=way) for way in (False, True)
    )
    assert sampled[3] == pytest.approx(exact[3], rel=0.06)
    assert sampled[1] == pytest.approx(sampled[3], rel=0.15)


@pytest.mark.parametrize("least_compiled", [0, np.inf])
@given(st.integers(1, 5000), st.integers(1, 12), st.floats(0, 1), st.integers(0, 99))
def test_lists_are_the_head_of_a_full_sort(least_compiled, n_items, top, share, seed):
    random = np.random.default_rng(seed)
    users, items = (random.integers(-9, 9, (n, 3)).astype(np.float32) for n in (4, n_items))
    seen = random.random((4, n_items)) < share
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "COMPILED_CELLS", least_compiled)
        rows, columns, scores = best_unseen(users, items.T, Seen.in_rows(csr_array(seen), np.arange(4)), top)
    every = users @ items.T
    assert not seen[rows, columns].any()
    np.testing.assert_array_equal(scores, every[rows, columns])
    for user in range(4):
        np.testing.assert_array_equal(scores[rows == user], np.sort(every[user, ~seen[user]])[::-1][:top])
        assert len(set(columns[rows == user])) == np.sum(rows == user)
        alone, its_scores = best_for_one(every[user].copy(), np.flatnonzero(seen[user]), top)
        np.testing.assert_array_equal([its_scores, every[user, alone]], [scores[rows == user]] * 2)
        assert not seen[user, alone].any()


@given(st.sampled_from([-(2**63), -5, 0, 10**12, 2**63 - 10]), st.sets(st.integers(0, 9), min_size=1))
def test_whole_ids_are_found_as_pandas_finds_them(least, steps):
    known = pd.Index([least + step for step in steps])
    wide = np.array([*range(least, least + 10), -(2**63), 2**63 - 1, -6, -1, 0, 11])
    for asked in wide, pd.Series(wide), np.arange(-128, 128).astype(np.int8):
        assert ids.Lookup(known, "user").places(asked).tolist() == known.get_indexer(asked).tolist()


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
    known, places = ids.number(pd.Series(given), "user")
    assert known.is_unique
    assert known[places].tolist() == given
    assert ids.Lookup(known, "user").places(given).tolist() == places.tolist()
    assert ids.Lookup(known, "user").places(given[:2]).tolist() == places[:2].tolist()
    assert ids.Lookup(known, "user").places([2**70, "stranger"]).tolist() == [ids.UNKNOWN] * 2
    assert ids.number(pd.Series(given[::-1]), "user")[0].tolist() == known.tolist()
