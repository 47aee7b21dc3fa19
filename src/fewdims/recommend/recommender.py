"""The estimator: ids and checks round the factorisation."""

import warnings
from collections.abc import Mapping
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin

from fewdims.base import Estimator, as_seed, check_choice, check_count, column_labels
from fewdims.linalg import warn_unconverged
from fewdims.matrix import require_memory

from . import ids, observed
from .evaluation import Evaluation, evaluate
from .factorize import Settings, factorize, standardize
from .factors import FIRST_FACTOR, Vectors
from .ranking import Seen, best_for_one, best_unseen, cautious, item_table

_MOST_COMPONENTS = 254
_CAUTION = 2.0
_AS_MOST_USERS = "they get the items that most users would like"
_LIST_COLUMNS = {2: pd.Index(["item", "score"]), 3: pd.Index(["user", "item", "score"])}


class NewIdWarning(UserWarning):
    """Some users or items were not in the fit, so nothing is known of them."""


class Recommender(RegressorMixin, Estimator):
    """Predicts a rating as mean + user bias + item bias + a dot product of factors.

    Only the observed cells are fitted. The penalty is learnt from them, and factors that would fit nothing
    but noise are dropped, so there is nothing to tune.

    Parameters
    ----------
    n_components : int, default=30
        The most factors to use, up to 254. 0 fits biases alone.
    biases : bool, default=True
        False leaves out the mean and both biases, so that a rating is the dot product alone.
    penalty : "auto" or float, default="auto"
        A number fixes the weight of the squared biases and factors against the squared errors, with the
        ratings scaled to unit size. 0 switches the penalty off.
    max_iter : int, default=300
        The most passes over the ratings.
    tol : float, default=0.02
        Stop when a pass moves the predictions by less than this share of ``noise_``.
    random_state : int, generator or None, default=0

    Attributes
    ----------
    users_, items_ : Index
        The ids, in the order of the rows below.
    mean_ : float
    user_bias_, item_bias_ : ndarray
    user_factors_, item_factors_ : ndarray of shape (n_users or n_items, n_components_)
        The strongest factor comes first.
    n_components_ : int
        The factors that the ratings support.
    noise_ : float
        The estimated standard deviation of a rating round its true value.
    ratings_ : csr_array of shape (n_users, n_items)
        The ratings that were fitted.
    item_counts_ : ndarray
        How many of them each item has.
    n_repeats_ : int
        Ratings left out because their user rated the item again in a later row.
    n_iter_ : int

    Examples
    --------
    >>> pairs = [("ann", "tea"), ("ann", "jam"), ("bo", "tea"), ("bo", "rye")]
    >>> Recommender().fit(pairs, [5, 3, 4, 1]).recommend("ann")["item"].tolist()
    ['rye']
    """

    def __init__(
        self,
        n_components: int = 30,
        *,
        biases: bool = True,
        penalty: float | str = "auto",
        max_iter: int = 300,
        tol: float = 0.02,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.biases = biases
        self.penalty = penalty
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from a log of ratings, or from a matrix of them.

        Parameters
        ----------
        X : table of shape (n_ratings, 2), or matrix of shape (n_users, n_items)
            With ``y``, a user and an item in each row, with ids of any type. Without it, a sparse matrix
            whose stored cells are the ratings, zeros included, or a dense one with NaN in its empty cells.
        y : array-like of shape (n_ratings,), optional
        """
        settings, X = self._settings(), observed.as_table(X)
        cells = observed.from_matrix(X) if y is None else observed.from_pairs(X, y)
        users, items, n_given, ratings = cells.users, cells.items, len(cells.values), cells.by_user()
        del cells
        if (data := standardize(ratings, settings.biases)).has_repeats():
            ratings = observed.without_repeats(ratings)
            data = standardize(ratings, settings.biases)
        found = factorize(data, settings)
        if found.change > settings.tol:
            warn_unconverged(
                f"After {found.passes} passes the predictions still moved by {found.change:.2g} of the "
                f"noise, and tol is {settings.tol:g}. Raise max_iter or tol."
            )
        self._factors, self.users_, self.items_, self.ratings_ = found, users, items, ratings
        self._fitted_with, self._from_pairs = settings, y is not None
        self._from_frame = isinstance(X, pd.DataFrame)
        self.item_counts_, self.n_repeats_ = np.diff(data.by_item.indptr), n_given - ratings.nnz
        self.n_components_, self.n_iter_ = len(found.users.average) - FIRST_FACTOR, found.passes
        self.noise_ = found.scale * found.noise**0.5
        for of_earlier_fit in "_item_table", "_directions", "_user_ids", "_item_ids":
            self.__dict__.pop(of_earlier_fit, None)
        self._learn_columns(X)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The rating for each (user, item) row of X, within the range of the fitted ones.

        A new user or item is taken to be like those with the fewest ratings, and a warning counts them.
        """
        self._require_fitted()
        user_ids, item_ids = observed.two_columns(self._in_fitted_order(observed.as_table(X)), ids.FEW)
        rows, columns = self._user_ids.places(user_ids), self._item_ids.places(item_ids)
        _warn_of_new("they get the biases alone", pairs_with_a_new_user=rows, pairs_with_a_new_item=columns)
        return self._factors.predict(rows, columns)

    def complete(self) -> Any:
        """The users × items table of the fitted ratings, with predictions in its empty cells.

        It is a frame labelled by the ids, or an array if ``fit`` was given a matrix without labels.
        """
        self._require_fitted()
        found, (n_users, n_items) = self._factors, self.ratings_.shape
        what = f"A table of {n_users:,} × {n_items:,}"
        require_memory(12 * n_users * n_items, what, "Use predict or recommend instead.")
        table = found.as_ratings(found.users.rows[:-1] @ found.items.rows[:-1].T)
        table[self.ratings_.tocoo().coords] = self.ratings_.data
        labelled = self._from_pairs or self._from_frame
        return pd.DataFrame(table, self.users_, self.items_, copy=False) if labelled else table

    def recommend(self, user: Any, top: int = 10, *, caution: float = _CAUTION) -> pd.DataFrame:
        """The best items that a user has not rated.

        Parameters
        ----------
        user : id, or a list or array of ids
        top : int
            The most items for each user.
        caution : float
            An item's score is its predicted rating less this many standard errors of its mean rating,
            which keeps items with few ratings from the top. 0 ranks by the prediction alone.

        Returns
        -------
        DataFrame
            ``item`` and ``score``, best first. For several users, ``user`` comes before them.
        """
        self._require_fitted()
        if not pd.api.types.is_list_like(user) or (isinstance(user, tuple) and user in self.users_):
            _warn_of_new(_AS_MOST_USERS, new_users=(rows := self._user_ids.places([user])))
            row, starts = int(rows[0]), self.ratings_.indptr
            seen = self.ratings_.indices[starts[row] : starts[row + 1]]  # This is empty for a new user.
            return self._list_for(self._factors.users.rows[row], seen, top, caution)
        asked = ids.as_index(user if hasattr(user, "dtype") else list(user))
        _warn_of_new(_AS_MOST_USERS, new_users=(rows := self._user_ids.places(asked)))
        vectors = cautious(self._factors.users.rows[rows], _check_size("caution", caution))
        seen_by_each, top = Seen.in_rows(self.ratings_, rows), check_count("top", top)
        owners, columns, scores = best_unseen(vectors, self._item_table, seen_by_each, top)
        return self._listed(columns, self._factors.unscaled(scores), asked.take(owners))

    def recommend_for(
        self, ratings: Mapping[Any, float], top: int = 10, *, caution: float = _CAUTION
    ) -> pd.DataFrame:
        """As `recommend`, for a new user who gave these ``{item: rating}``. The model does not change."""
        self._require_fitted()
        if not isinstance(ratings, Mapping | pd.Series):
            raise TypeError(
                f"ratings must map items to ratings, as in {{item: 4}}; got {type(ratings).__name__}."
            )
        given = dict(ratings.items())
        items, values = list(given), observed.as_ratings(list(given.values()))
        columns = self._item_ids.places(items)
        if not (finite := np.isfinite(values)).all():
            raise ValueError(f"The rating of {items[np.argmin(finite)]!r} is not a finite number.")
        _warn_of_new("their ratings are left out", new_items=columns)
        known = columns != ids.UNKNOWN
        columns = columns[known]
        return self._list_for(self._factors.fold_in(columns, values[known]), columns, top, caution)

    def similar_items(self, item: Any, top: int = 10) -> pd.DataFrame:
        """The items that the same users like and dislike, as ``item`` and ``score``.

        The score is the cosine between the factors, drawn towards 0 for items with few ratings.
        """
        self._require_fitted()
        if (column := self._item_ids.places([item])[0]) == ids.UNKNOWN:
            raise ValueError(f"The item {item!r} was not in the fit, so nothing is known to be like it.")
        if not self.n_components_:
            raise ValueError("The model has biases and no factors, so no item is more alike than another.")
        table, top = self._directions, check_count("top", top)
        return self._listed(*best_for_one(table[:, column].dot(table), column, top))

    def evaluate(self, held_out: float = 0.2, top: int = 10) -> Evaluation:
        """Fit a second model without a random share of the ratings, and score it on those.

        Returns
        -------
        Evaluation
            ``errors``, ``recall``, ``listed_rating`` and the learning ``curve``, each beside simpler guesses.
        """
        self._require_fitted()
        if not (isinstance(held_out, Real) and 0 < float(held_out) < 1):
            raise ValueError(f"held_out must be a share between 0 and 1; got {held_out!r}.")
        return evaluate(self.ratings_, self._fitted_with, held_out, check_count("top", top), _CAUTION)

    # Biases and factors are given relative to the average user and item, which changes no prediction.

    @property
    def mean_(self) -> float:
        found = self._factors
        return found.offset + found.scale * float(self._origin(found.users) @ self._origin(found.items))

    @property
    def user_bias_(self) -> np.ndarray:
        return self._factors.scale * self._relative(self._factors.users) @ self._origin(self._factors.items)

    @property
    def item_bias_(self) -> np.ndarray:
        return self._factors.scale * self._relative(self._factors.items) @ self._origin(self._factors.users)

    @property
    def user_factors_(self) -> np.ndarray:
        return self._factors.scale**0.5 * self._relative(self._factors.users)[:, FIRST_FACTOR:]

    @property
    def item_factors_(self) -> np.ndarray:
        return self._factors.scale**0.5 * self._relative(self._factors.items)[:, FIRST_FACTOR:]

    def _origin(self, side: Vectors) -> np.ndarray:
        return side.average * self._fitted_with.biases

    def _relative(self, side: Vectors) -> np.ndarray:
        return side.rows[:-1] - self._origin(side)

    @cached_property
    def _item_table(self) -> np.ndarray:
        return item_table(self._factors.items.rows[:-1], self.item_counts_)

    @cached_property
    def _directions(self) -> np.ndarray:
        return self._factors.directions(self.item_counts_)

    @cached_property
    def _user_ids(self) -> ids.Lookup:
        return ids.Lookup(self.users_, "user")

    @cached_property
    def _item_ids(self) -> ids.Lookup:
        return ids.Lookup(self.items_, "item")

    def _list_for(self, vector: np.ndarray, seen: np.ndarray, top: int, caution: float) -> pd.DataFrame:
        scores = cautious(vector, _check_size("caution", caution)).dot(self._item_table)
        columns, scores = best_for_one(scores, seen, check_count("top", top))
        return self._listed(columns, self._factors.unscaled(scores))

    def _listed(self, columns: np.ndarray, scores: np.ndarray, *users: pd.Index) -> pd.DataFrame:
        parts = *users, self._item_ids.take(columns), scores.astype(np.float64, copy=False)
        # Naming the columns afterwards takes half as long, and for one user that is most of the time.
        frame = pd.DataFrame(dict(enumerate(parts)), copy=False)
        frame.columns = _LIST_COLUMNS[len(parts)].view()
        return frame

    def _in_fitted_order(self, X: Any) -> Any:
        known, labels = list(getattr(self, "feature_names_in_", self._other_labels or [])), column_labels(X)
        if not (self._from_pairs and known and labels) or known == (given := list(map(str, labels))):
            return X
        if set(known) <= set(given):
            return X.iloc[:, [given.index(name) for name in known]]
        if ["0", "1"] in (known, given):  # These are only positions.
            return X
        raise ValueError(f"X has the columns {given}, but the user and the item were {known} in fit.")

    def _settings(self) -> Settings:
        check_choice("biases", self.biases, (True, False))
        count = check_count("n_components", self.n_components, 0 if self.biases else 1)
        if count > _MOST_COMPONENTS:
            raise ValueError(f"n_components may be {_MOST_COMPONENTS} at most; got {count}.")
        learnt = isinstance(self.penalty, str) and self.penalty == "auto"
        penalty = None if learnt else _check_size('penalty, unless it is "auto",', self.penalty or 0)
        passes, tol = check_count("max_iter", self.max_iter), _check_size("tol", self.tol)
        return Settings(count, bool(self.biases), penalty, passes, tol, as_seed(self.random_state))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.categorical = True
        tags.target_tags.required = False
        return tags


def _check_size(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) <= 1e12):
        raise ValueError(f"{name} must be a number from 0 to 1e12; got {value!r}.")
    return float(value)


def _warn_of_new(outcome: str, **places: np.ndarray) -> None:
    counts = [(name, np.count_nonzero(found == ids.UNKNOWN), len(found)) for name, found in places.items()]
    if told := [f"{name.replace('_', ' ')}: {n:,} of {total:,}" for name, n, total in counts if n]:
        warnings.warn(f"{'; '.join(told).capitalize()}. {outcome.capitalize()}.", NewIdWarning, stacklevel=3)
