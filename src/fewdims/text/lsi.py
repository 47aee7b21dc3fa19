"""Latent semantic indexing (Deerwester and others, 1990), as an estimator."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from functools import cache, cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from sklearn.base import clone

from fewdims.base import Projector, as_seed, check_count
from fewdims.linalg import decompose
from fewdims.matrix import as_matrix, require_memory

from .index import Index, unit_rows
from .vectorizer import TextEstimator, TextVectorizer, warn_of_empty
from .words import folded

if TYPE_CHECKING:
    import pandas as pd

# A part this small of a float32 vector is the solver's error, and its direction means nothing.
_NOISE = 3e-5


class LSI(TextEstimator):
    """Place texts in a space of few dimensions, where words that keep the same company lie together.

    Parameters
    ----------
    n_components : int, default=100
        The number of dimensions. A corpus with no more documents or terms than that has nothing to cut. It
        keeps every dimension, weighted by the root of its singular value, so that related words still meet.
    vectorizer : TextVectorizer, optional
        How to count the words. A copy of it is fitted.
    tol : float, optional
        The residual that the SVD must reach, by default 1e-5.
    random_state : int, default=0
        Seeds the SVD's start. It moves the answer only within ``tol``.

    Attributes
    ----------
    vectors_ : ndarray of shape (n_documents, n_components_)
        The indexed documents, at unit length. One with no known word is all zeros.
    components_ : ndarray of shape (n_components_, n_terms)
    singular_values_ : ndarray of shape (n_components_,)
    shares_ : ndarray of shape (n_components_,)
        Each component's share of the term matrix's sum of squares.
    n_components_ : int
    vectorizer_ : TextVectorizer
    diagnostics_ : Diagnostics
    """

    vectors_: np.ndarray
    # A command replaces this. It lets `fewdims apply` read texts for a model that was saved from Python.
    recipe_: ClassVar[dict[str, Any]] = {"command": "lsi"}

    def __init__(
        self,
        n_components: int = 100,
        *,
        vectorizer: TextVectorizer | None = None,
        tol: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.vectorizer = vectorizer
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Iterable[str], y: Any = None) -> LSI:
        """Learn the space from an iterable of texts, and index them."""
        self._fit(X)
        return self

    def fit_transform(self, X: Iterable[str], y: Any = None) -> np.ndarray:
        """``fit`` and ``transform`` in one reading of the texts."""
        return self._fit(X)

    def transform(self, X: Iterable[str]) -> np.ndarray:
        """The coordinates of texts, as float32. One with no known word is all zeros, with a warning."""
        return warn_of_empty(self._place(X))

    def add(self, texts: Iterable[str]) -> LSI:
        """Index more texts, at the next positions. The space and the vocabulary stay as they were fitted."""
        added = unit_rows(warn_of_empty(self._place(texts)))
        index = self._documents if self._documents.vectors is self.vectors_ else Index(self.vectors_)
        self._documents = index.extended(added)
        self.vectors_ = self._documents.vectors
        return self

    def search(self, query: str, top: int = 10) -> pd.DataFrame:
        """The documents nearest in meaning to a query, best first.

        Returns
        -------
        DataFrame
            ``document`` is the position in the corpus, and ``score`` the cosine. It is empty, with a
            warning, if the model knows no word of the query.
        """
        if not isinstance(query, str):
            raise TypeError(f"The query must be one string, not {type(query).__name__}.")
        vector = unit_rows(self._place([query]))[0]
        if not vector.any():
            warnings.warn("The query has no word that the model knows, so nothing matches.", stacklevel=2)
        return _ranking("document", *self._documents.nearest(vector, check_count("top", top)))

    def similar_documents(self, document: int, top: int = 10) -> pd.DataFrame:
        """The other documents nearest to the one at this position, as ``search`` gives them."""
        self._require_fitted()
        last = len(self.vectors_) - 1
        if not (isinstance(document, Integral) and 0 <= document <= last):
            raise ValueError(
                f"document is a position from 0 to {last}; got {document!r}. For a text, use search."
            )
        if not (vector := self.vectors_[int(document)]).any():
            warnings.warn("That document has no word that the model knows, so nothing matches.", stacklevel=2)
        return _ranking("document", *self._documents.nearest(vector, check_count("top", top), int(document)))

    def similar_terms(self, term: str, top: int = 10) -> pd.DataFrame:
        """The other terms that are used most like this one: a frame of ``term`` and ``score``, the cosine."""
        self._require_fitted()
        if (column := self.vectorizer_.vocabulary_.get(folded(str(term)).strip())) is None:
            raise ValueError(
                f"The model does not know the term {term!r}: it is a stop word, too rare, or several words."
            )
        columns, scores = self._terms.nearest(self._terms.vectors[column], check_count("top", top), column)
        return _ranking("term", self.vectorizer_.terms_[columns], scores)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """lsi0, lsi1, ..."""
        self._require_fitted()
        return np.array([f"lsi{number}" for number in range(self.n_components_)], object)

    def _fit(self, texts: Iterable[str]) -> np.ndarray:
        wanted, seed = check_count("n_components", self.n_components), as_seed(self.random_state)
        if not isinstance(self.vectorizer, TextVectorizer | None):
            raise TypeError(f"vectorizer must be a TextVectorizer, not {type(self.vectorizer).__name__}.")
        vectorizer = clone(self.vectorizer or TextVectorizer())
        rows = vectorizer.weigh(vectorizer.fit_counts(texts), np.float32)
        most = min(int(np.count_nonzero(np.diff(rows.indptr))), rows.shape[1])
        k = min(wanted, most)
        require_memory(8 * k * sum(rows.shape), f"An index in {k:,} dimensions", "Ask for fewer components.")
        found = decompose(as_matrix(rows), k, tol=self.tol, seed=seed).top(k)
        # Repeated documents leave null axes, which are arbitrary.
        found = found.top(int(np.count_nonzero(found.values > _NOISE * found.values[0])))
        uncut = k == most or len(found.values) < k
        weights = np.sqrt(found.values / found.values[0]) if uncut else np.ones(k)
        components = found.axes.T.astype(np.float32, order="C").T  # Each term's numbers lie together.
        scores = warn_of_empty(_project(rows, components, weights))

        self._forget()
        self.__dict__.pop("recipe_", None)  # It named the earlier documents.
        self.vectorizer_, self.components_, self._weights = vectorizer, components, weights
        self.singular_values_, self.shares_ = found.values.astype(np.float32), found.shares
        self.n_components_, self.diagnostics_ = len(weights), found.diagnostics
        self.vectors_ = unit_rows(scores)
        return scores

    def _place(self, texts: Iterable[str]) -> np.ndarray:
        self._require_fitted()
        rows = self.vectorizer_.weigh(self.vectorizer_.counts(texts), np.float32)
        return _project(rows, self.components_, self._weights)

    @cached_property
    def _documents(self) -> Index:
        return Index(self.vectors_)

    @cached_property
    def _terms(self) -> Index:
        return Index(unit_rows(_without_noise(self.components_.T.copy()) * self.singular_values_))


def _project(rows: Any, components: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # A query touches a few terms, and must not wait while the projector lays out all of them.
    few = rows.nnz < 16 * rows.shape[1]
    scores = rows @ components.T if few else Projector(components.T)(as_matrix(rows))
    return _without_noise(scores) * weights.astype(np.float32)


def _without_noise(rows: np.ndarray) -> np.ndarray:
    """Clear the rows that lie outside the space, such as a document that shares no word with any other."""
    rows[np.einsum("ij,ij->i", rows, rows) < _NOISE**2] = 0
    return rows


def _ranking(name: str, found: np.ndarray, scores: np.ndarray) -> pd.DataFrame:
    import pandas as pd

    # Making labels from strings would take longer than a search of a small index.
    ranking = pd.DataFrame({0: found, 1: scores.astype(np.float64)}, copy=False)
    ranking.columns = _labels(name).view()
    return ranking


@cache
def _labels(name: str) -> pd.Index:
    import pandas as pd

    return pd.Index([name, "score"])
