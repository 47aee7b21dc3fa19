"""Recommenders at their defaults, id mapping included, scored on a random 20% held out."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.metrics import root_mean_squared_error
from threadpoolctl import threadpool_limits

import fewdims as fd
from benchmarks.case import Case, Measure, Race
from benchmarks.datasets import csv_file, path, scratch
from benchmarks.programs import run_command, run_script

PAIR = ["UserId", "ItemId"]
RMSE, NDCG = Measure("RMSE", "lower"), Measure("NDCG@10", "higher")
TOP, USERS_JUDGED = 10, 3_000
# Gives a row of the ten best unseen items for each of some users.
Lister = Callable[[np.ndarray], np.ndarray]

LISTS_SCRIPT = """
import joblib, numpy, pandas, threadpoolctl
threadpoolctl.threadpool_limits(1, "blas")
model, matrix = joblib.load("als.joblib")
users = numpy.arange(matrix.shape[0])
items, scores = model.recommend(users, matrix)
lists = {"user": users.repeat(10), "item": items.ravel(), "score": scores.ravel()}
pandas.DataFrame(lists).to_csv("lists.csv")
"""


def movielens() -> pd.DataFrame:
    log = pd.read_csv(path("ratings/movielens-small.csv.gz"))
    users, items = (pd.factorize(log[name])[0] for name in ("userId", "movieId"))
    return pd.DataFrame({"UserId": users, "ItemId": items, "Rating": log["rating"]})


def jester() -> pd.DataFrame:
    table = pd.read_csv(path("ratings/jester.csv.gz"), header=None).to_numpy()[:, 1:]
    users, items = np.nonzero(table != 99)
    return pd.DataFrame({"UserId": users, "ItemId": items, "Rating": table[users, items]})


def made_up_clicks(n_users: int, n_items: int, n_clicks: int, n_genres: int = 150) -> pd.DataFrame:
    """Each user draws from a few genres, and within one by popularity. Repeats are removed."""
    rng = np.random.default_rng(1)
    activity = rng.lognormal(0, 0.9, n_users)
    users = np.arange(n_users, dtype=np.int32).repeat(rng.poisson(activity * n_clicks / activity.sum()) + 3)
    favourites = rng.integers(n_genres, size=(n_users, 12), dtype=np.int16)
    genres = favourites[users, np.minimum(rng.geometric(0.3, len(users)), 12) - 1]
    items = np.empty(len(users), np.int32)
    for genre in range(n_genres):
        members, drawn = np.arange(genre, n_items, n_genres), np.flatnonzero(genres == genre)
        popularity = rng.lognormal(0, 1.2, len(members))
        items[drawn] = rng.choice(members, len(drawn), p=popularity / popularity.sum())
    cells = csr_matrix((np.ones(len(users), bool), (users, items))).tocoo()
    return pd.DataFrame({"UserId": cells.row, "ItemId": cells.col})


def split(log: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    held_out = np.random.default_rng(0).random(len(log)) < 0.2
    return log[~held_out].reset_index(drop=True), log[held_out].reset_index(drop=True)


def ratings(load: Callable[[], pd.DataFrame]) -> Race:
    """A fit returns a function that predicts, so that predicting is not timed."""
    from cmfrec import CMF

    train, test = split(load())

    def rmse(predict: Callable[[], np.ndarray]) -> float:
        predictions = np.nan_to_num(predict(), nan=train.Rating.mean())
        return root_mean_squared_error(test.Rating, predictions.clip(train.Rating.min(), train.Rating.max()))

    return Race(
        lambda: partial(fd.Recommender().fit(train[PAIR], train.Rating).predict, test[PAIR]),
        {"cmfrec": lambda: partial(CMF(verbose=False).fit(train).predict, test.UserId, test.ItemId)},
        rmse,
    )


class Clicks:
    """A split log, and both libraries' models of it."""

    def __init__(self, log: pd.DataFrame) -> None:
        self.train, test = split(log[PAIR])
        self.users = np.unique(self.train.UserId)
        self.judged = np.intersect1d(test.UserId, self.users)[:USERS_JUDGED]
        self.shape = tuple(log[PAIR].max() + 1)
        self.relevant = self.matrix(test)[self.judged]

    def matrix(self, log: pd.DataFrame) -> csr_matrix:
        return csr_matrix((np.ones(len(log), np.float32), (log.UserId, log.ItemId)), self.shape)

    def ours(self) -> Lister:
        model = fd.Recommender().fit(self.train)
        return lambda users: model.recommend(users)["item"].to_numpy().reshape(-1, TOP)

    def fit_als(self) -> tuple[object, csr_matrix]:
        from implicit.als import AlternatingLeastSquares

        matrix = self.matrix(self.train)
        with threadpool_limits(1, "blas"):  # as its documentation asks
            model = AlternatingLeastSquares(random_state=0)
            model.fit(matrix, show_progress=False)
        return model, matrix

    def als(self) -> Lister:
        model, matrix = self.fit_als()
        return lambda users: model.recommend(users, matrix[users], TOP)[0]

    def ndcg(self, lists: np.ndarray) -> float:
        """``lists`` has a row for each judged user."""
        hits = self.relevant[np.arange(len(lists))[:, None], lists].toarray()
        discounts = 1 / np.log2(np.arange(TOP) + 2)
        return np.mean(hits @ discounts / discounts.cumsum()[np.minimum(self.relevant.getnnz(1), TOP) - 1])

    def ndcg_of_all(self, lists: np.ndarray) -> float:
        return self.ndcg(lists[np.searchsorted(self.users, self.judged)])


def fit_clicks(load: Callable[[], pd.DataFrame]) -> Race:
    data = Clicks(load())
    return Race(data.ours, {"implicit's ALS": data.als}, lambda lister: data.ndcg(lister(data.judged)))


def all_lists(load: Callable[[], pd.DataFrame]) -> Race:
    data = Clicks(load())
    return Race(
        partial(data.ours(), data.users), {"implicit": partial(data.als(), data.users)}, data.ndcg_of_all
    )


def lists_command() -> Race:
    import joblib

    data = Clicks(movielens())
    run_command("ratings", csv_file("clicks.csv", data.train), "--model", "clicks.fdm")
    joblib.dump(data.fit_als(), scratch() / "als.joblib")
    return Race(
        partial(run_command, "recommend", "clicks.fdm", "--all", "-o", "lists.csv"),
        {"implicit": partial(run_script, LISTS_SCRIPT)},
        lambda _: data.ndcg_of_all(pd.read_csv(scratch() / "lists.csv")["item"].to_numpy().reshape(-1, TOP)),
    )


SPARSE = partial(made_up_clicks, 20_000, 5_000, 250_000)
LARGE = partial(made_up_clicks, 150_000, 30_000, 36_000_000)
CASES = [
    Case("Fit ratings, MovieLens small", "estimator", partial(ratings, movielens), RMSE, 3),
    Case("Fit ratings, Jester", "estimator", partial(ratings, jester), RMSE, 3),
    Case("Fit clicks, MovieLens small", "estimator", partial(fit_clicks, movielens), NDCG, 1),
    Case("Fit clicks, 20,000 × 5,000", "estimator", partial(fit_clicks, SPARSE), NDCG),
    Case("Fit 20M clicks, 150,000 × 30,000", "estimator", partial(fit_clicks, LARGE), NDCG, 2, large=True),
    Case("Lists for all users, MovieLens small", "estimator", partial(all_lists, movielens), NDCG, 1.5),
    Case("Lists for all users, 20,000 × 5,000", "estimator", partial(all_lists, SPARSE), NDCG, 1.5),
    Case("recommend --all, MovieLens small", "command", lists_command, NDCG),
]
