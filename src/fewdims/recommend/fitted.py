"""The fitted attributes of `Recommender`, its model file, and the step from ids to positions and back."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from fewdims.base import Estimator, column_labels

from .factorize import Settings
from .factors import FIRST_FACTOR, Effects, Factors
from .feedback import Feedback
from .ids import FEW, Lookup
from .interactions import Table, two_columns
from .model import Model
from .picks import Blend
from .ranking import Lists
from .state import STATE


class FittedRecommender(Estimator):
    """The base of `Recommender`, whose docstring describes the attributes."""

    _state = STATE

    users_: pd.Index
    items_: pd.Index
    ratings_: csr_array
    feedback_: Feedback
    n_repeats_: int
    _times: np.ndarray | None
    _from_pairs: bool
    _is_labelled: bool
    _settings: Settings
    _factors: Factors | None

    @property
    def mean_(self) -> float:
        """The global mean rating."""
        return self._effects.mean

    @property
    def user_bias_(self) -> np.ndarray:
        """The bias of each user."""
        return self._effects.user_bias

    @property
    def item_bias_(self) -> np.ndarray:
        """The bias of each item."""
        return self._effects.item_bias

    @property
    def user_factors_(self) -> np.ndarray:
        """The factors of each user."""
        return self._effects.user_factors

    @property
    def item_factors_(self) -> np.ndarray:
        """The factors of each item."""
        return self._effects.item_factors

    @property
    def item_counts_(self) -> np.ndarray:
        """How many users each item has."""
        return self._model.item_counts

    @property
    def n_components_(self) -> int:
        """The factors that the data support."""
        return self._blend.als.items.shape[1] if self._factors is None else self._factors.n_factors

    @property
    def n_iter_(self) -> int:
        """The passes over the data."""
        return self._blend.als.passes if self._factors is None else self._factors.passes

    @property
    def noise_(self) -> float:
        """The estimated standard deviation of a rating round its true value."""
        return np.nan if self._factors is None else self._factors.scale * self._factors.noise**0.5

    @cached_property
    def _model(self) -> Model:
        return Model(self.ratings_, self._factors, self._settings, vars(self).get("_blend"))

    @cached_property
    def _blend(self) -> Blend:
        return self._model.picks.blend

    @cached_property
    def _effects(self) -> Effects:
        return self._model.effects()

    @cached_property
    def _user_ids(self) -> Lookup:
        return Lookup(self.users_, "user")

    @cached_property
    def _item_ids(self) -> Lookup:
        return Lookup(self.items_, "item")

    def _positions(self, X: Table) -> tuple[np.ndarray, np.ndarray]:
        """The row and the column of each pair."""
        users, items = two_columns(self._in_fitted_order(X), FEW)
        return self._user_ids.positions(users), self._item_ids.positions(items)

    def _in_fitted_order(self, X: Table) -> Table:
        known, labels = self._fitted_labels, column_labels(X)
        if not (self._from_pairs and known and labels and isinstance(X, pd.DataFrame)):
            return X
        given = list(map(str, labels))
        if known != given and set(known) <= set(given):
            return X.iloc[:, [given.index(name) for name in known]]
        # The labels 0 and 1 are only positions.
        if known == given or ["0", "1"] in (known, given):
            return X
        raise ValueError(f"X has the columns {given}, but the user and the item were {known} in fit.")

    def _as_frame(self, lists: Lists, users: pd.Index | None = None) -> pd.DataFrame:
        filled = lists.filled
        columns = {} if users is None else {"user": users.take(filled.nonzero()[0])}
        columns |= {"item": self._item_ids.take(lists.columns[filled]), "score": lists.scores[filled]}
        return pd.DataFrame(columns, copy=False)

    def _training_data_kept(self) -> str:
        what = "who rated what, and how" if self.feedback_ == "explicit" else "who picked what, and how often"
        return f"the whole log ({what}{'' if self._times is None else ', with the times'})"

    def _after_load(self) -> None:
        factors, matrix = self._factors, self.ratings_
        if not (self.users_.is_unique and self.items_.is_unique):
            raise ValueError("its ids repeat")
        if not matrix.nnz or not np.isfinite(matrix.data).all():
            raise ValueError("its ratings are empty or not finite")
        if self._times is not None and len(self._times) != matrix.nnz:
            raise ValueError("its times do not match its ratings")
        if (factors is None) != (self.feedback_ == "implicit"):
            raise ValueError("its factors do not match its kind of feedback")
        if factors is not None:
            shape = len(factors.users.rows) - 1, len(factors.items.rows) - 1
            if shape != matrix.shape or len(factors.users.average) < FIRST_FACTOR:
                raise ValueError("its factors do not match its ratings")
