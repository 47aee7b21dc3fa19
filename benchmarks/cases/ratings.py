"""Recommenders at their defaults, id mapping included. Accuracy is the RMSE on a random 20% held out."""

import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import fewdims as fd
from benchmarks.datasets import MissingData, path
from benchmarks.harness import Case, Race
from fewdims.matrix.pool import cpus

# A fit returns a function that predicts the held-out ratings, so that predicting is not timed.
Fit = Callable[[], Callable[[], np.ndarray]]


@dataclass(frozen=True)
class Split:
    train: pd.DataFrame
    test: pd.DataFrame

    def rmse(self, predict: Callable[[], np.ndarray]) -> float:
        with warnings.catch_warnings(action="ignore"):  # of new items
            guesses = np.nan_to_num(predict(), nan=self.train.Rating.mean())
        guesses = guesses.clip(self.train.Rating.min(), self.train.Rating.max())
        return float(np.sqrt(np.mean((guesses - self.test.Rating.to_numpy()) ** 2)))


def split(users: Any, items: Any, ratings: Any) -> Split:
    order = np.random.default_rng(2024).permutation(len(ratings))
    log = pd.DataFrame({"UserId": users[order], "ItemId": items[order], "Rating": ratings[order]})
    return Split(log[len(log) // 5 :].reset_index(drop=True), log[: len(log) // 5])


@cache
def movielens() -> Split:
    log = pd.read_csv(path("ratings/movielens-small.csv.gz"))
    return split(*(log[name].to_numpy() for name in ("userId", "movieId", "rating")))


@cache
def jester() -> Split:
    table = pd.read_csv(path("ratings/jester.csv.gz"), header=None).to_numpy()[:, 1:]
    return split(*np.nonzero(table != 99), table[table != 99])


def made_up(n_users: int = 150_000, n_items: int = 30_000, n_fitted: int = 20_000_000) -> Split:
    """Twenty factors of falling strength under noise, with a few busy users and popular items."""
    random, n_ratings = np.random.default_rng(1), n_fitted * 5 // 4

    def draw(count: int, skew: float) -> np.ndarray:
        weights = random.lognormal(0, skew, count)
        ids = np.repeat(np.arange(count), random.multinomial(n_ratings * 6 // 5, weights / weights.sum()))
        random.shuffle(ids)
        return ids

    cells = np.sort(draw(n_users, 1) * n_items + draw(n_items, 1.5))
    cells = cells[1:][np.diff(cells) > 0]
    users, items = np.divmod(cells[random.permutation(len(cells)) < n_ratings], n_items)
    left, right = (random.standard_normal((count, 21), np.float32) for count in (n_users, n_items))
    left[:, 1:] *= 0.3 / np.sqrt(np.arange(1, 21))
    ratings = random.normal(3.5, 0.7, len(users))
    for start in range(0, len(users), 2**14):
        part = slice(start, start + 2**14)
        own, other = left[users[part]], right[items[part]]
        ratings[part] += 0.4 * (own[:, 0] + other[:, 0]) + np.vecdot(own[:, 1:], other[:, 1:])
    return split(users, items, ratings)


def ours(data: Split) -> Fit:
    pair = ["UserId", "ItemId"]
    return lambda: partial(fd.Recommender().fit(data.train[pair], data.train.Rating).predict, data.test[pair])


def cmfrec(data: Split) -> Fit:
    from cmfrec import CMF

    users, items = data.test.UserId.to_numpy(), data.test.ItemId.to_numpy()
    return lambda: partial(CMF(verbose=False).fit(data.train).predict, users, items)


def surprise(data: Split) -> Fit:
    from surprise import SVD, Dataset, Reader

    reader = Reader(rating_scale=(data.train.Rating.min(), data.train.Rating.max()))

    def fit() -> Callable[[], np.ndarray]:
        model = SVD(random_state=0).fit(Dataset.load_from_df(data.train, reader).build_full_trainset())
        return lambda: np.array([model.predict(user, item).est for user, item, _ in data.test.to_numpy()])

    return fit


_LIBMF = """
library(recosystem)
column <- function(name, type) readBin(name, type, file.size(name))
train <- data_memory(column("users", "integer"), column("items", "integer"), column("ratings", "double"))
test <- data_memory(column("new_users", "integer"), column("new_items", "integer"))
model <- Reco()
orders <- file("stdin", "r")
repeat {
    cat("ready\\n")
    order <- readLines(orders, 1)
    if (!length(order)) break
    if (order == "fit") model$train(train, opts = list(nthread = THREADS, verbose = FALSE))
    else writeBin(model$predict(test, out_memory()), "guesses")
}
"""


def libmf(data: Split) -> Fit:
    """In an R process that holds the data already, so that only the fit is timed. Ids are its indices."""
    if shutil.which("Rscript") is None:
        raise MissingData("no Rscript on PATH, which LIBMF needs with the package recosystem")
    scratch = tempfile.TemporaryDirectory()
    folder = Path(scratch.name)
    for prefix, part in (("", data.train), ("new_", data.test)):
        part.UserId.to_numpy(np.int32).tofile(folder / f"{prefix}users")
        part.ItemId.to_numpy(np.int32).tofile(folder / f"{prefix}items")
    data.train.Rating.to_numpy().tofile(folder / "ratings")
    (folder / "serve.R").write_text(_LIBMF.replace("THREADS", str(cpus())))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    r = subprocess.Popen(["Rscript", "serve.R"], cwd=folder, text=True, **pipes)  # It ends with its input.
    if not r.stdout.readline():
        raise MissingData("the R on PATH lacks the package recosystem")

    def order(word: str) -> None:
        print(word, file=r.stdin, flush=True)
        if not r.stdout.readline():
            raise RuntimeError(f"R stopped when told to {word}.")

    def predict() -> np.ndarray:
        order("predict")
        return np.fromfile(Path(scratch.name, "guesses"))

    return lambda: order("fit") or predict


_PEERS = {"cmfrec": cmfrec, "Surprise": surprise, "LIBMF": libmf}


def race(load: Callable[[], Split], peer: str) -> Race:
    data = load()
    return Race(ours(data), {peer: _PEERS[peer](data)}, data.rmse)


CASES = [
    Case(f"Recommender, {name}, beside {peer}", partial(race, load, peer), f"RMSE{bounds}", *goal)
    for name, load, bounds, peers in [
        ("MovieLens small", movielens, " (floor 0.848, target 0.835)", ["cmfrec", "Surprise"]),
        ("Jester", jester, " (floor 4.05, target 3.98)", ["cmfrec", "Surprise", "LIBMF"]),
        ("20M made-up ratings, 150,000 × 30,000", made_up, "", ["cmfrec"]),
    ]
    for peer in peers
    for goal in [(1, 3) if peer == "LIBMF" else (3, 10)]
]
