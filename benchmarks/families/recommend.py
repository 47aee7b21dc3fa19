"""Recommenders at their defaults, id mapping included, scored on a random 20% held out."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import root_mean_squared_error

import fewdims as fd
from benchmarks.case import Case, Measure, Race
from benchmarks.datasets import path

PAIR = ["UserId", "ItemId"]
RMSE = Measure("RMSE", "lower")


def movielens() -> pd.DataFrame:
    return pd.read_csv(path("ratings/movielens-small.csv.gz")).iloc[:, :3].set_axis([*PAIR, "Rating"], axis=1)


def jester() -> pd.DataFrame:
    table = pd.read_csv(path("ratings/jester.csv.gz"), header=None).to_numpy()[:, 1:]
    users, items = np.nonzero(table != 99)
    return pd.DataFrame({"UserId": users, "ItemId": items, "Rating": table[users, items]})


def split(log: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    held_out = np.random.default_rng(0).random(len(log)) < 0.2
    return log[~held_out], log[held_out]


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


CASES = [
    Case("Ratings, MovieLens small", "estimator", partial(ratings, movielens), RMSE, 3),
    Case("Ratings, Jester", "estimator", partial(ratings, jester), RMSE, 3),
]
