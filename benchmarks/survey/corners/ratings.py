"""Recommenders. A fit's figure is the RMSE on held-out ratings, and a list's figure is its length.

implicit fits no ratings, but is the fastest at lists, so it ranks by our own factors.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, coo_matrix, csr_matrix

import fewdims as fd
from benchmarks.cases.ratings import Split, made_up, split, surprise
from benchmarks.survey.measure import Call, Corner, Growth
from benchmarks.survey.methods import file_calls, size

PAIR = ["UserId", "ItemId"]
# With fewer ratings, cmfrec's threads only slow it down.
FEW = 20_000
TINY = 1_000


def cmfrec(kind: str = "CMF", **options: Any) -> Any:
    import cmfrec

    return getattr(cmfrec, kind)(verbose=False, **options)


def even(n_users: int, n_items: int, n_ratings: int, rank: int = 3) -> Split:
    random = np.random.default_rng(5)
    users, items = np.divmod(random.choice(n_users * n_items, n_ratings, replace=False), n_items)
    left, right = (random.standard_normal((count, rank)) for count in (n_users, n_items))
    return split(users, items, 0.5 * np.vecdot(left[users], right[items]) + random.normal(3, 0.5, n_ratings))


def with_text_ids(data: Split) -> Split:
    return Split(*(part.astype(dict.fromkeys(PAIR, str)) for part in (data.train, data.test)))


def predicting(model: Any, rows: pd.DataFrame) -> Callable[[], np.ndarray]:
    if isinstance(model, fd.Recommender):
        return partial(model.predict, rows[PAIR])
    return partial(model.predict, rows.UserId.to_numpy(), rows.ItemId.to_numpy())


def fits(make: Callable[[], Split], *more: Callable[..., Iterator[Call]]) -> Iterator[Call]:
    data, ours = make(), fd.Recommender()
    peer = cmfrec(nthreads=1 if len(data.train) < FEW else -1)
    mine, theirs = partial(ours.fit, data.train[PAIR], data.train.Rating), partial(peer.fit, data.train)
    # Surprise predicts as well only where there is too little to learn from.
    peers = {"cmfrec": theirs} | ({"Surprise": surprise(data)} if len(data.train) < TINY else {})
    yield Call(
        "fit",
        mine,
        peers,
        lambda found: data.rmse(found if callable(found) else predicting(found, data.test)),
    )
    if more and not peer.is_fitted_:
        mine(), theirs()
    for calls in more:
        yield from calls(data, ours, peer)


def predictions(data: Split, ours: Any, peer: Any) -> Iterator[Call]:
    for name, rows in ("predict", data.train), ("predict one pair", data.train[:1]):
        yield Call(name, predicting(ours, rows), {"cmfrec": predicting(peer, rows)}, size)


def lists(data: Split, ours: Any, peer: Any) -> Iterator[Call]:
    from implicit.cpu.als import AlternatingLeastSquares

    ranker, seen = AlternatingLeastSquares(), csr_matrix(ours.ratings_)
    ranker.user_factors = np.column_stack([ours.user_factors_, np.ones(seen.shape[0])]).astype(np.float32)
    ranker.item_factors = np.column_stack([ours.item_factors_, ours.item_bias_]).astype(np.float32)
    user, item, own = ours.users_[0], ours.items_[0], seen[0]
    items, ratings = ours.items_[own.indices].to_numpy(), own.data

    def listed(found: tuple[np.ndarray, np.ndarray]) -> pd.DataFrame:
        """The same frame of ids and scores that ours gives."""
        return pd.DataFrame({"item": ours.items_.take(found[0].ravel()), "score": found[1].ravel()})

    def by_cmfrec(found: tuple[np.ndarray, np.ndarray]) -> pd.DataFrame:
        return pd.DataFrame({"item": found[0], "score": found[1]})

    for_one = {
        "implicit": lambda: listed(ranker.recommend(ours.users_.get_loc(user), seen[0])),
        "cmfrec": lambda: by_cmfrec(peer.topN(user, exclude=items, output_score=True)),
    }
    yield Call("recommend to one", partial(ours.recommend, user), for_one, len)
    for_all = {"implicit": lambda: listed(ranker.recommend(np.arange(seen.shape[0]), seen))}
    yield Call("recommend to all", partial(ours.recommend, ours.users_), for_all, len)
    warm = partial(peer.topN_warm, X_col=items, X_val=ratings, exclude=items, output_score=True)
    given = dict(zip(items.tolist(), ratings.tolist(), strict=True))
    yield Call(
        "recommend_for", partial(ours.recommend_for, given), {"cmfrec": lambda: by_cmfrec(warm())}, len
    )
    alike = {"implicit": lambda: listed(ranker.similar_items(ours.items_.get_loc(item)))}
    yield Call("similar_items", partial(ours.similar_items, item), alike, len)


def files(data: Split, ours: Any, peer: Any) -> Iterator[Call]:
    return file_calls(ours, peer, lambda model: data.rmse(predicting(model, data.test)))


def trial(data: Split, ours: Any, peer: Any) -> Iterator[Call]:
    """The peer gives only the error of the model."""

    def by_cmfrec() -> float:
        parts = split(*(column.to_numpy() for _, column in data.train.items()))
        return parts.rmse(predicting(cmfrec().fit(parts.train), parts.test))

    yield Call("evaluate", lambda: ours.evaluate().errors["RMSE"]["model"], {"cmfrec": by_cmfrec}, float)


def matrices(n_users: int, n_items: int, n_ratings: int, dense: bool) -> Iterator[Call]:
    data = even(n_users, n_items, n_ratings)
    users, items, ratings = (column.to_numpy() for _, column in data.train.items())
    stored, cells = (
        coo_array((ratings, (users, items)), (n_users, n_items)),
        np.full((n_users, n_items), np.nan),
    )
    cells[users, items] = ratings
    ours, peer = fd.Recommender(), cmfrec("CMF_imputer" if dense else "CMF")
    mine = partial(ours.fit, cells if dense else stored.tocsc())
    theirs = partial(peer.fit, cells if dense else coo_matrix(stored))
    yield Call("fit", mine, {"cmfrec": theirs}, lambda model: data.rmse(predicting(model, data.test)))
    if dense:
        mine(), theirs()
        # cmfrec writes to its input.
        yield Call("complete", ours.complete, {"cmfrec": lambda: peer.transform(cells.copy())}, size)


def corner(name: str, calls: Callable[..., Iterator[Call]], *args: Any) -> Corner:
    return Corner(name, partial(calls, *args))


CORNERS = [
    corner("20 × 15, 150 ratings", fits, partial(even, 20, 15, 150), predictions),
    corner("300 × 200, 8,000 ratings", fits, partial(even, 300, 200, 8_000), lists),
    corner(
        "8,000 × 5,000, 300,000 ratings",
        fits,
        partial(made_up, 8_000, 5_000, 300_000),
        *(predictions, lists, files, trial),
    ),
    corner(
        "text ids, 100,000 ratings", fits, lambda: with_text_ids(even(3_000, 1_000, 100_000)), predictions
    ),
    corner("tall, 50,000 × 20", fits, partial(even, 50_000, 20, 400_000)),
    corner("wide, 300 × 100,000", fits, partial(even, 300, 100_000, 400_000), lists),
    corner("very sparse, 30,000 × 30,000", fits, partial(even, 30_000, 30_000, 100_000)),
    corner("pure noise", fits, partial(even, 2_000, 1_000, 100_000, 0)),
    corner("CSC 2,000 × 2,000", matrices, 2_000, 2_000, 150_000, False),
    corner("nearly dense 1,000 × 400", matrices, 1_000, 400, 390_000, True),
]


def fitting(n_ratings: int) -> Callable[[], Any]:
    log = even(n_ratings // 50, n_ratings // 100, n_ratings).train
    return partial(fd.Recommender().fit, log[PAIR], log.Rating)


GROWTHS = [Growth("ratings, users and items", fitting, 200_000)]
