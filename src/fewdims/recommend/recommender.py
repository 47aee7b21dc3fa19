"""The estimator: ids and checks round the models of ratings and of picks."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from fewdims.base import aligned, as_seed, check_choice, check_count, check_number
from fewdims.linalg import warn_unconverged
from fewdims.matrix import require_memory
from fewdims.messages import Message, Parameter
from fewdims.typing import MatrixLike, RandomState

from .evaluation import Evaluation, evaluate
from .factorize import Settings, factorize, standardize
from .feedback import Feedback, as_profile, choose_feedback, positive_part
from .fitted import FittedRecommender
from .holdout import Judge
from .ids import UNKNOWN, Ids, NewIdWarning, as_index, warn_of_new
from .interactions import as_table, merge_repeats, read_log
from .model import PICK_FACTORS, Model, RankBy

__all__ = ["NewIdWarning", "Recommender"]

RATING_FACTORS, _MAX_FACTORS = 30, 254
_CAUTION, _MAX_NUMBER = 2.0, 1e12


class Recommender(RegressorMixin, FittedRecommender):
    """Top-k recommendation and rating prediction, from ratings, clicks or counts.

    Ratings are predicted by matrix factorisation with biases. What a user will pick is predicted by a blend
    of implicit ALS and EASE. The regularisation and the blend are chosen from the data.

    Parameters
    ----------
    n_components : int, optional
        The most factors to use, up to 254: by default 30 for ratings, and 128 for implicit feedback. With
        ratings, 0 fits biases alone.
    feedback : {"auto", "explicit", "implicit"}, default="auto"
        Whether the values are ratings, or are clicks or counts. "auto" takes them as implicit if they are
        absent or constant, trail off as counts do, or fill a table that is mostly 0.
    biases : bool, default=True
        False leaves out the mean and both biases, so that a rating is the dot product alone.
    penalty : "auto" or float, default="auto"
        A number fixes the L2 regularisation: the weight of the squared biases and factors against the squared
        errors, with ratings scaled to unit size. For implicit feedback it is the λ of ALS.
    max_iter : int, default=300
        The most passes over the ratings. Like ``biases`` and ``tol``, it has no effect on implicit feedback.
    tol : float, default=0.02
        Stop when a pass moves the predicted ratings by less than this share of ``noise_``.
    random_state : int, generator or None, default=0
        Seeds the start, and what is held out.

    Attributes
    ----------
    feedback_ : {"explicit", "implicit"}
        How the values were taken.
    users_, items_ : Index
        The ids, in the order of the rows below.
    mean_ : float
    user_bias_, item_bias_ : ndarray
        These and ``mean_`` are 0 for implicit feedback.
    user_factors_, item_factors_ : ndarray of shape (n_users or n_items, n_components_)
        The strongest factor comes first.
    n_components_ : int
        The factors that the data support.
    noise_ : float
        The estimated standard deviation of a rating round its true value, or NaN for implicit feedback.
    ratings_ : csr_array of shape (n_users, n_items)
        The ratings or counts that were fitted.
    item_counts_ : ndarray
        How many users each item has.
    n_repeats_ : int
        Rows that repeat a pair. The last rating of a pair is kept, and counts are summed.
    n_iter_ : int

    References
    ----------
    Lim and Teh (2007). Variational Bayesian approach to movie rating prediction. KDD Cup and Workshop.

    Hu, Koren and Volinsky (2008). Collaborative filtering for implicit feedback datasets. ICDM.

    Steck (2019). Embarrassingly shallow autoencoders for sparse data. The Web Conference.

    Examples
    --------
    >>> import fewdims as fd
    >>> pairs = [("ann", "tea"), ("ann", "jam"), ("bo", "tea"), ("bo", "rye")]
    >>> fd.Recommender().fit(pairs).recommend("ann")["item"].tolist()
    ['rye']
    >>> fd.Recommender().fit(pairs, [5, 3, 4, 1]).feedback_
    'explicit'
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        feedback: Feedback | Literal["auto"] = "auto",
        biases: bool = True,
        penalty: float | Literal["auto"] = "auto",
        max_iter: int = 300,
        tol: float = 0.02,
        random_state: RandomState = 0,
    ) -> None:
        self.n_components = n_components
        self.feedback = feedback
        self.biases = biases
        self.penalty = penalty
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: MatrixLike, y: ArrayLike | None = None, *, times: ArrayLike | None = None) -> Self:
        """Learn from a log of interactions, or from a matrix of them.

        Parameters
        ----------
        X : table of shape (n_interactions, 2), or matrix of shape (n_users, n_items)
            A user and an item in each row, with ids of any type. Or a sparse matrix whose stored cells are
            the values, a dense one with NaN in its empty cells, or a dense one of 0 and 1.
        y : array-like of shape (n_interactions,), optional
            The rating or the count of each pair.
        times : array-like of shape (n_interactions,), optional
            Numbers or dates. `evaluate` then holds out each user's latest interactions.

        Returns
        -------
        self
        """
        check_choice("feedback", self.feedback, ("auto", "explicit", "implicit"))
        table = as_table(X)
        log = read_log(table, aligned(y, table, "y"), aligned(times, table, "times"))
        feedback = choose_feedback(log) if self.feedback == "auto" else self.feedback
        settings = self._checked_settings(feedback)
        if feedback == "implicit":
            log = positive_part(log)
        merged = merge_repeats(log, summed=feedback == "implicit")
        n_repeats = len(log.values) - merged.matrix.nnz
        users, items, from_pairs, is_labelled = log.users, log.items, log.from_pairs, log.is_labelled
        del log

        factors = None
        if feedback == "explicit":
            factors = factorize(standardize(merged.matrix, settings.biases), settings)
            _warn_of_ratings(
                n_repeats, merged.times is not None, factors.passes, factors.change, settings.tol
            )
        model = Model(merged.matrix, factors, settings)
        if feedback == "implicit":
            model.blend = model.picks.blend

        self._learn_columns(table)
        self.users_, self.items_, self.ratings_, self._times = users, items, merged.matrix, merged.times
        self.feedback_, self.n_repeats_ = feedback, n_repeats
        self._from_pairs, self._is_labelled = from_pairs, is_labelled
        self._model, self._factors, self._settings = model, factors, settings
        return self

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Predict ratings, within the range of the fitted ones.

        Parameters
        ----------
        X : table of shape (n_pairs, 2)
            A user and an item in each row. A warning counts the ids that were not in the fit.

        Returns
        -------
        ndarray of shape (n_pairs,)
            The ratings. For implicit feedback, the scores that `recommend` ranks by.
        """
        self._require_fitted()
        rows, columns = self._positions(as_table(X))
        outcome = (
            "They get the biases alone" if self._factors else "A new user gets popularity, and a new item 0"
        )
        warn_of_new(outcome, pairs_with_a_new_user=rows, pairs_with_a_new_item=columns)
        return self._model.predict(rows, columns)

    def score(
        self, X: MatrixLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Score the model on pairs that were not fitted, as in cross-validation.

        Parameters
        ----------
        X : table of shape (n_pairs, 2)
        y, sample_weight : array-like of shape (n_pairs,), optional
            The ratings and their weights. Implicit feedback uses neither.

        Returns
        -------
        float
            R² of the ratings. For implicit feedback, NDCG@10 over the pairs whose ids were in the fit.
        """
        self._require_fitted()
        if self.feedback_ == "explicit":
            return super().score(X, aligned(y, X, "y"), aligned(sample_weight, X, "sample_weight"))
        rows, columns = self._positions(as_table(X))
        known = (rows != UNKNOWN) & (columns != UNKNOWN)
        if not known.any():
            raise ValueError("No pair of X has a user and an item that were in the fit.")
        relevant = csr_array((np.ones(known.sum()), (rows[known], columns[known])), self.ratings_.shape)
        users = np.unique(rows[known])
        return Judge(users, relevant[users]).ndcg(self._model.lists(users, 10))

    def complete(self) -> pd.DataFrame | np.ndarray:
        """Fill the empty cells of the users × items table with what `predict` gives.

        Returns
        -------
        DataFrame or ndarray
            A frame labelled by the ids, or an array if ``fit`` was given a matrix without labels.
        """
        self._require_fitted()
        n_users, n_items = self.ratings_.shape
        job = f"A table of {n_users:,} × {n_items:,}"
        require_memory(16 * n_users * n_items, job, "Use predict or recommend instead.")
        table = self._model.complete()
        return pd.DataFrame(table, self.users_, self.items_, copy=False) if self._is_labelled else table

    def recommend(
        self,
        user: Hashable | Ids,
        top: int = 10,
        *,
        rank_by: RankBy = "relevance",
        caution: float | None = None,
    ) -> pd.DataFrame:
        """The best items that a user has not yet rated or picked.

        Parameters
        ----------
        user : id, or a list or array of ids
            A user who was not in the fit gets the items that most users would like, with a warning.
        top : int, default=10
            The most items for each user.
        rank_by : {"relevance", "rating"}, default="relevance"
            By how likely the user is to pick the item and to like it, or by the predicted rating alone.
        caution : float, optional
            Rank by the predicted rating less this many standard errors of the item's mean rating, which keeps
            items with few ratings from the top. It implies ``rank_by="rating"``, where its default is 2.

        Returns
        -------
        DataFrame
            ``item`` and ``score``, best first. For several users, ``user`` comes before them.
        """
        margin = self._checked_caution(rank_by, caution)
        is_one_tuple = isinstance(user, tuple) and user in self.users_
        asked = None
        if isinstance(user, Iterable) and pd.api.types.is_list_like(user) and not is_one_tuple:
            asked = as_index(user if hasattr(user, "dtype") else list(user))
        rows = self._user_ids.positions([user] if asked is None else asked)
        warn_of_new("They get the items that most users would like", new_users=rows)
        return self._as_frame(self._model.lists(rows, check_count("top", top), margin), asked)

    def recommend_for(
        self,
        ratings: Mapping[Hashable, float] | pd.Series | Iterable[Hashable],
        top: int = 10,
        *,
        rank_by: RankBy = "relevance",
        caution: float | None = None,
    ) -> pd.DataFrame:
        """Recommend to a user who was not in the fit. The model does not change.

        Parameters
        ----------
        ratings : mapping of item to rating
            For implicit feedback, a list of items, or a mapping of items to counts.
        top : int, default=10
            The most items.
        rank_by : {"relevance", "rating"}, default="relevance"
            By how likely the user is to pick the item and to like it, or by the predicted rating alone.
        caution : float, optional
            As in `recommend`.

        Returns
        -------
        DataFrame
            ``item`` and ``score``, best first.
        """
        margin = self._checked_caution(rank_by, caution)
        given = as_profile(ratings, self.feedback_)
        columns = self._item_ids.positions(list(given))
        warn_of_new("They are left out", new_items=columns)
        known = columns != UNKNOWN
        values = np.array(list(given.values()), np.float64)[known]
        return self._as_frame(
            self._model.list_for_new(columns[known], values, check_count("top", top), margin)
        )

    def similar_items(self, item: Hashable, top: int = 10, *, rank_by: RankBy = "relevance") -> pd.DataFrame:
        """The items that the same users pick and like.

        Parameters
        ----------
        item : id
            An item that was in the fit.
        top : int, default=10
            The most items.
        rank_by : {"relevance", "rating"}, default="relevance"
            "rating" compares only how the items are rated, and not who picks them.

        Returns
        -------
        DataFrame
            ``item`` and ``score``: a cosine similarity, shrunk towards 0 for items with few users.
        """
        self._checked_caution(rank_by, None)
        column = int(self._item_ids.positions([item])[0])
        if column == UNKNOWN:
            raise ValueError(f"The item {item!r} was not in the fit, so nothing is known to be like it.")
        return self._as_frame(self._model.similar(column, check_count("top", top), rank_by))

    def evaluate(self, held_out: float = 0.2, top: int = 10) -> Evaluation:
        """Fit a second model without a share of the interactions, and score it on those.

        Parameters
        ----------
        held_out : float, default=0.2
            The share: each user's latest if ``fit`` was given times, and otherwise random ones.
        top : int, default=10
            The length of the lists.

        Returns
        -------
        Evaluation
            NDCG, recall and coverage beside those of popularity, and the errors of predicted ratings.
        """
        self._require_fitted()
        if check_number("held_out", held_out, 1) in (0, 1):
            raise ValueError(f"held_out must be a share between 0 and 1; got {held_out!r}.")
        return evaluate(self._model, self._times, held_out, check_count("top", top))

    def _checked_caution(self, rank_by: RankBy, caution: float | None) -> float | None:
        """The standard errors to take off a predicted rating, or None to rank by relevance."""
        self._require_fitted()
        check_choice("rank_by", rank_by, ("relevance", "rating"))
        if rank_by == "relevance" and caution is None:
            return None
        if self.feedback_ == "implicit":
            text = (
                "The model was fitted to implicit feedback, so it has no ratings to rank by. Leave out $name."
            )
            raise ValueError(Message(text, name=Parameter("rank_by" if caution is None else "caution")))
        return _CAUTION if caution is None else check_number("caution", caution, _MAX_NUMBER)

    def _checked_settings(self, feedback: Feedback) -> Settings:
        check_choice("biases", self.biases, (True, False))
        explicit = feedback == "explicit"
        n_factors = RATING_FACTORS if explicit else PICK_FACTORS
        if self.n_components is not None:
            n_factors = check_count("n_components", self.n_components, 0 if self.biases and explicit else 1)
        if n_factors > _MAX_FACTORS:
            text = f"$name may be {_MAX_FACTORS} at most; got {n_factors}."
            raise ValueError(Message(text, name=Parameter("n_components")))
        penalty = None if self.penalty == "auto" else check_number("penalty", self.penalty or 0, _MAX_NUMBER)
        max_iter, tol = check_count("max_iter", self.max_iter), check_number("tol", self.tol)
        return Settings(n_factors, bool(self.biases), penalty, max_iter, tol, as_seed(self.random_state))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.categorical = True
        tags.target_tags.required = False
        return tags


def _warn_of_ratings(n_repeats: int, has_times: bool, passes: int, change: float, tol: float) -> None:
    if n_repeats:
        text = (
            f"Repeated ratings left out: {n_repeats:,}. Where a user rated an item more than once, the "
            f"{'latest' if has_times else 'last row'} counts. To keep them all, average each pair's ratings "
            "first; or if they are counts to add up, pass $implicit."
        )
        warnings.warn(Message(text, implicit=Parameter("feedback", "implicit")), stacklevel=3)
    if change > tol:
        warn_unconverged(
            f"After {passes} passes the predictions still moved by {change:.2g} of the noise, and tol is "
            f"{tol:g}. Raise max_iter or tol."
        )
