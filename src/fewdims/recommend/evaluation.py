"""How well a model does on interactions that it has not seen, beside simple baselines."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from .factorize import Settings, factorize, standardize
from .factors import Factors
from .holdout import Judge, latest_holdout, listed_entries, random_holdout, subset
from .model import Model
from .ranking import Lists, top_unseen

MIN_ENTRIES = 10
POPULARITY = "most rated"
_MAX_USERS_RANKED = 5_000
_MAX_ON_CURVE = 100_000

Cells = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True, repr=False)
class Evaluation:
    """How well a recommender does on held-out interactions.

    Each series compares ``model`` with ``most rated``, which lists the most popular unseen items.

    Attributes
    ----------
    ndcg : Series
        The normalised discounted cumulative gain of the lists, averaged over the users. The relevant items
        are a user's held-out ones: all of them, or with ratings the liked ones.
    recall : Series
        The share of a user's relevant items that are in their list, averaged likewise.
    coverage : Series
        The share of the catalogue that is in any of the lists.
    split : {"time", "random"}
        Whether each user's latest interactions were held out, or random ones.
    n_held_out : int
    top : int
        The length of the lists.
    n_ranked : int
        The users whose lists were scored: those with a relevant item, or 5,000 of them.
    liked : float or None
        The least rating that counts as liked: the upper quartile. This and the rest need ratings.
    listed_rating : Series or None
        The mean held-out rating that those users gave to items in their list.
    errors : DataFrame or None
        RMSE and MAE on the held-out ratings, for the model, for biases alone and for the mean.
    curve : DataFrame or None
        RMSE after each pass, on up to 100,000 of the fitted ratings and as many held-out ones.
    """

    ndcg: pd.Series
    recall: pd.Series
    coverage: pd.Series
    split: Literal["time", "random"]
    n_held_out: int
    top: int
    n_ranked: int
    liked: float | None = None
    listed_rating: pd.Series | None = None
    errors: pd.DataFrame | None = None
    curve: pd.DataFrame | None = None

    @property
    def lists(self) -> pd.DataFrame:
        """``ndcg``, ``recall`` and ``coverage`` as one table."""
        return pd.concat([self.ndcg, self.recall, self.coverage], axis=1)

    @property
    def shortfalls(self) -> list[str]:
        """A sentence for each baseline that beats the model."""
        found = []
        if self.ndcg["model"] < self.ndcg[POPULARITY]:
            found.append(
                f"The model's lists are worse than the most popular items: their NDCG@{self.top} is "
                f"{self.ndcg['model']:.3f}, against {self.ndcg[POPULARITY]:.3f}."
            )
        if self.errors is not None:
            rmse = self.errors["RMSE"]
            # A model that keeps no factors ties with its biases, up to where their fits stopped.
            if rmse["model"] > 1.001 * rmse.min():
                baseline = "the mean" if rmse.idxmin() == "mean" else "biases alone"
                found.append(
                    f"The model predicts ratings worse than {baseline}: its RMSE is {rmse['model']:#.4g}, "
                    f"against {rmse.min():#.4g}."
                )
        return found

    def __repr__(self) -> str:
        how = "each user's latest" if self.split == "time" else "at random"
        tables = [table for table in (self.lists, self.errors) if table is not None]
        shown = [table.to_string(float_format="{:.4g}".format) for table in tables]
        return "\n\n".join([*self.shortfalls, *shown, f"Held out: {self.n_held_out:,}, {how}."])


def evaluate(model: Model, times: np.ndarray | None, share: float, top: int) -> Evaluation:
    """Fit a second model without a share of the interactions, and score it on those."""
    matrix, settings = model.matrix.sorted_indices(), model.settings
    if matrix.nnz < MIN_ENTRIES:
        raise ValueError(f"Holding ratings out takes at least {MIN_ENTRIES}, and there are {matrix.nnz}.")
    rng = np.random.default_rng([settings.seed, 1])
    held = None if times is None else latest_holdout(matrix, times, share, rng)
    by_time = held is not None and bool(held.any())
    if held is None or not by_time:
        held = random_holdout(matrix.nnz, share, rng)
    train, test = subset(matrix, ~held), subset(matrix, held)
    del matrix

    factors = errors = curve = None
    if model.factors is not None:
        factors, curve = _fit_with_curve(train, test, settings, rng)
        errors = _rating_errors(factors, train, test, settings)
    judge = Judge.of_sample(subset(test, test.data >= model.liked), _MAX_USERS_RANKED, rng)
    figures = _list_figures(Model(train, factors, settings), judge, test[judge.users], top)
    ndcg, recall, coverage, listed_rating = (figures[name] for name in figures)
    split: Literal["time", "random"] = "time" if by_time else "random"
    result = Evaluation(ndcg, recall, coverage, split, test.nnz, top, len(judge.users))
    if factors is None:
        return result
    return replace(result, liked=model.liked, listed_rating=listed_rating, errors=errors, curve=curve)


def _list_figures(model: Model, judge: Judge, test: csr_array, top: int) -> pd.DataFrame:
    """``test`` has a row for each of the judge's users. With no such user, the figures are NaN."""
    names = ["model", POPULARITY], [f"NDCG@{top}", f"recall@{top}", "coverage", "mean rating"]
    if not len(judge.users):
        return pd.DataFrame(np.nan, *names)

    def figures(lists: Lists) -> tuple[float, float, float, float]:
        coverage = len(np.unique(lists.columns[lists.filled])) / test.shape[1]
        entries = listed_entries(test, lists)
        ratings = test.data[entries[entries >= 0]]
        return judge.ndcg(lists), judge.recall(lists), coverage, ratings.mean() if len(ratings) else np.nan

    counts = model.item_counts.astype(np.float32)
    popular = top_unseen(
        lambda rows: np.tile(counts, (len(judge.users[rows]), 1)), model.matrix[judge.users], top
    )
    return pd.DataFrame([figures(model.lists(judge.users, top)), figures(popular)], *names)


def _fit_with_curve(
    train: csr_array, test: csr_array, settings: Settings, rng: np.random.Generator
) -> tuple[Factors, pd.DataFrame]:
    samples, points = [_sample(part, rng) for part in (train, test)], []

    def record(factors: Factors) -> None:
        points.append([_errors(factors, cells)[0] for cells in samples])

    factors = factorize(standardize(train, settings.biases), settings, record)
    passes = pd.RangeIndex(1, len(points) + 1, name="pass")
    return factors, pd.DataFrame(points, passes, ["fitted", "held out"])


def _rating_errors(factors: Factors, train: csr_array, test: csr_array, settings: Settings) -> pd.DataFrame:
    centred = standardize(train, centre=True)
    biases = factorize(centred, replace(settings, n_factors=0, biases=True, penalty=None))
    cells = test.tocoo().row, test.indices, test.data
    rows = [
        _errors(factors, cells),
        _errors(biases, cells),
        _sizes(test.data - centred.offset, centred.scale),
    ]
    return pd.DataFrame(rows, ["model", "biases alone", "mean"], ["RMSE", "MAE"])


def _sample(ratings: csr_array, rng: np.random.Generator) -> Cells:
    at = np.sort(rng.choice(ratings.nnz, min(ratings.nnz, _MAX_ON_CURVE), replace=False))
    return np.searchsorted(ratings.indptr, at, "right") - 1, ratings.indices[at], ratings.data[at]


def _errors(factors: Factors, cells: Cells) -> tuple[float, float]:
    rows, columns, ratings = cells
    return _sizes(factors.predict(rows, columns) - ratings, factors.scale)


def _sizes(errors: np.ndarray, scale: float) -> tuple[float, float]:
    """RMSE and MAE. Dividing first keeps the squares from overflowing."""
    return scale * float(np.mean((errors / scale) ** 2)) ** 0.5, float(np.mean(np.abs(errors)))
