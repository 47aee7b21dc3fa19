"""How well a model does on ratings that it has not seen, beside simpler guesses."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from .factorize import Settings, factorize, standardize
from .factors import Factors
from .ranking import Seen, best_unseen, cautious, item_table

LEAST_RATINGS = 10
_MOST_USERS_RANKED = 5_000
_MOST_ON_CURVE = 100_000


@dataclass(frozen=True)
class Evaluation:
    """The result of `Recommender.evaluate`.

    Attributes
    ----------
    errors : DataFrame
        RMSE and MAE on the held-out ratings, for the model, for biases alone and for the mean.
    recall : Series
        The share of a user's liked held-out items that are in their list, averaged over the users,
        for the model and for a list of the most rated items.
    listed_rating : Series
        The mean held-out rating that those users gave to items in their list, for the same two lists.
    curve : DataFrame
        RMSE after each pass, on up to 100,000 of the fitted ratings and as many held-out ones.
    n_held_out : int
    top : int
        The length of the lists.
    liked : float
        The least rating that counts as liked: the upper quartile.
    n_ranked : int
        The users whose lists were scored: those who liked a held-out item, or 5,000 of them.
    """

    errors: pd.DataFrame
    recall: pd.Series
    listed_rating: pd.Series
    curve: pd.DataFrame
    n_held_out: int
    top: int
    liked: float
    n_ranked: int


def evaluate(ratings: csr_array, settings: Settings, share: float, top: int, caution: float) -> Evaluation:
    if ratings.nnz < LEAST_RATINGS:
        raise ValueError(f"Holding ratings out takes at least {LEAST_RATINGS}, and there are {ratings.nnz}.")
    random = np.random.default_rng(settings.seed)
    held = np.zeros(ratings.nnz, bool)
    held[: np.clip(round(share * ratings.nnz), 1, ratings.nnz - 1)] = True
    random.shuffle(held)
    train, test = _part(ratings, ~held), _part(ratings, held)

    data, points = standardize(train, settings.biases), []
    samples = [_sample(part, random) for part in (train, test)]
    model = factorize(
        data, settings, lambda now: points.append([_errors_of(now, *cells)[0] for cells in samples])
    )
    curve = pd.DataFrame(points, pd.RangeIndex(1, len(points) + 1, name="pass"), ["fitted", "held out"])

    data = data if settings.biases else standardize(train, True)
    biases = factorize(data, replace(settings, n_factors=0, biases=True, penalty=None))
    cells = *test.tocoo().coords, test.data
    errors = pd.DataFrame(
        [_errors_of(model, *cells), _errors_of(biases, *cells), _sizes(test.data - data.offset, data.scale)],
        ["model", "biases alone", "mean"],
        ["RMSE", "MAE"],
    )
    liked = float(np.quantile(ratings.data, 0.75, method="lower"))
    users = random.permutation(np.flatnonzero(np.diff(_part(test, test.data >= liked).indptr)))
    users = users[:_MOST_USERS_RANKED]
    recall, listed = _judge_lists(model, train, test[users], users, liked, top, caution)
    return Evaluation(errors, recall, listed, curve, test.nnz, top, liked, len(users))


def _part(ratings: csr_array, kept: np.ndarray) -> csr_array:
    starts = np.searchsorted(np.flatnonzero(kept), ratings.indptr).astype(ratings.indptr.dtype)
    return csr_array((ratings.data[kept], ratings.indices[kept], starts), ratings.shape)


def _sample(ratings: csr_array, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    at = np.sort(random.choice(ratings.nnz, min(ratings.nnz, _MOST_ON_CURVE), replace=False))
    return np.searchsorted(ratings.indptr, at, "right") - 1, ratings.indices[at], ratings.data[at]


def _errors_of(
    model: Factors, rows: np.ndarray, columns: np.ndarray, values: np.ndarray
) -> tuple[float, float]:
    return _sizes(model.predict(rows, columns) - values, model.scale)


def _sizes(errors: np.ndarray, scale: float) -> tuple[float, float]:
    """RMSE and MAE. Dividing first keeps the squares from overflowing."""
    return scale * float(np.mean((errors / scale) ** 2)) ** 0.5, float(np.mean(np.abs(errors)))


def _judge_lists(
    model: Factors,
    train: csr_array,
    test: csr_array,
    users: np.ndarray,
    liked: float,
    top: int,
    caution: float,
) -> tuple[pd.Series, pd.Series]:
    """The recall and the listed rating. ``test`` has a row for each of the ``users``."""
    counts, seen = np.bincount(train.indices, minlength=train.shape[1]), Seen.in_rows(train, users)
    (owners, items), is_liked = test.tocoo().coords, test.data >= liked
    shares = is_liked / np.bincount(owners, is_liked)[owners]

    def judge(vectors: np.ndarray, table: np.ndarray) -> tuple[float, float]:
        rows, columns, _ = best_unseen(vectors, table, seen, top)
        hits = np.isin(
            owners * np.int64(len(counts)) + items, rows * len(counts) + columns, assume_unique=True
        )
        recall = shares[hits].sum() / len(users) if len(rows) else np.nan
        return recall, test.data[hits].mean() if hits.any() else np.nan

    found = pd.DataFrame(
        [
            judge(cautious(model.users.rows[users], caution), item_table(model.items.rows[:-1], counts)),
            # Two rows, since NumPy is slow at a product of one.
            judge(np.ones((len(users), 2), np.float32), np.array([counts, 0 * counts], np.float32)),
        ],
        ["model", "most rated"],
        [f"recall at {top}", "mean rating"],
    )
    return found.iloc[:, 0], found.iloc[:, 1]
