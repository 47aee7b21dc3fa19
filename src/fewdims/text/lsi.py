"""Latent semantic indexing with hybrid search, as an estimator."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from functools import cached_property, partial
from numbers import Integral
from typing import TYPE_CHECKING, Literal, Self, TypeAlias, get_args

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import clone

from fewdims.base import as_seed, check_choice, check_count
from fewdims.base.records import DIAGNOSTICS
from fewdims.base.state import Data, Floats, Labels, Length, ListOf, Model, OrNone, Record, State
from fewdims.messages import Message, Parameter
from fewdims.typing import FloatArray, RandomState

from .counting import Sequences, tokenize
from .frames import as_frame
from .inputs import TextEstimator, as_texts, warn_of_empty
from .latent_space import GrowingRows, coordinates, latent_space, without_noise
from .passages import best_passages
from .ranking import LEXICAL_SHARE, Hits, by_blend, by_cosine, by_words, unit_rows
from .term_index import Segment, TermIndex
from .vectorizer import TextVectorizer
from .words import folded

if TYPE_CHECKING:
    import pandas as pd

SearchMode: TypeAlias = Literal["hybrid", "lexical", "semantic"]

_SEGMENT = Record(Segment, terms=Labels("*"), postings=Data(csr_array))


class LSI(TextEstimator):
    """Latent semantic indexing: texts in a space where words that keep the same company lie together.

    Parameters
    ----------
    n_components : int, default=100
        The number of dimensions. A corpus with no more documents or terms than that has nothing to cut. It
        keeps every dimension, weighted by the root of its singular value, so that related words still meet.
    vectorizer : TextVectorizer, optional
        How to count the words. A copy of it is fitted.
    term_index : bool, default=True
        Keep an inverted index of every word and number, so that `search` matches words too.
    keep_texts : bool, default=False
        Keep the texts, so that `search` gives the passage that matched.
    tol : float, optional
        The residual that the SVD must reach, by default 1e-5.
    random_state : int, Generator or None, default=0
        Seeds the SVD's start. It moves the answer only within ``tol``.

    Attributes
    ----------
    vectors_ : ndarray of shape (n_documents, n_components_)
        The indexed documents, at unit length. One with no known word is all zeros.
    texts_ : list of str or None
    components_ : ndarray of shape (n_components_, n_terms)
    singular_values_ : ndarray of shape (n_components_,)
    shares_ : ndarray of shape (n_components_,)
        Each component's share of the document-term matrix's sum of squares.
    n_components_ : int
    vectorizer_ : TextVectorizer
    diagnostics_ : Diagnostics

    References
    ----------
    Deerwester, Dumais, Furnas, Landauer and Harshman (1990). Indexing by latent semantic analysis. Journal of
    the American Society for Information Science 41.

    Examples
    --------
    >>> import fewdims as fd
    >>> texts = ["bake bread", "learn python", "study python", "bread in a 486"]
    >>> fd.LSI(2).fit(texts).search("learn", top=2)["document"].tolist()
    [1, 2]
    """

    vectors_: FloatArray
    texts_: list[str] | None
    _index: TermIndex | None

    _state = State(
        vectorizer_=Model(TextVectorizer),
        vectors_=Floats("n k"),
        components_=Floats("k t"),
        singular_values_=Floats("k"),
        shares_=Floats("k"),
        n_components_=Length("k"),
        diagnostics_=DIAGNOSTICS,
        texts_=OrNone(Data(list, "n")),
        weights=Floats("k"),
        index=OrNone(Record(TermIndex, segments=ListOf(_SEGMENT), mean_length=float)),
    )

    def __init__(
        self,
        n_components: int = 100,
        *,
        vectorizer: TextVectorizer | None = None,
        term_index: bool = True,
        keep_texts: bool = False,
        tol: float | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self.n_components = n_components
        self.vectorizer = vectorizer
        self.term_index = term_index
        self.keep_texts = keep_texts
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Iterable[str], y: object = None) -> Self:
        """Learn the space, and index the texts.

        Parameters
        ----------
        X : iterable of str
            The texts.
        y : ignored

        Returns
        -------
        self
        """
        self._fit(X)
        return self

    def fit_transform(self, X: Iterable[str], y: object = None) -> FloatArray:
        """Fit, and place the same texts in the space, in one reading of them.

        Parameters
        ----------
        X : iterable of str
            The texts.
        y : ignored

        Returns
        -------
        float32 ndarray of shape (n_texts, n_components_)
        """
        return self._fit(X)

    def transform(self, X: Iterable[str]) -> FloatArray:
        """Place texts in the space.

        Parameters
        ----------
        X : iterable of str
            The texts.

        Returns
        -------
        float32 ndarray of shape (n_texts, n_components_)
            A text with no known word is all zeros, and is counted in a warning.
        """
        scores = self._coordinates(self._tokenize(X))
        warn_of_empty(scores.any(axis=1))
        return scores

    def add(self, texts: Iterable[str]) -> Self:
        """Index more texts, at the next positions. The space stays as it is, but new words can be found.

        Parameters
        ----------
        texts : iterable of str
            The new documents.

        Returns
        -------
        self
        """
        texts = as_texts(texts)
        tokens = self._tokenize(texts)
        added = unit_rows(self._coordinates(tokens))
        warn_of_empty(added.any(axis=1))
        if self._index is not None and texts:
            self._index = self._index.extended(tokens, self.vectorizer_._analyzer)
        if self._growing.rows is not self.vectors_:  # A copy of this model has taken the spare room.
            self._growing = GrowingRows(self.vectors_)
        self.vectors_ = self._growing.append(added)
        self.texts_ = None if self.texts_ is None else self.texts_ + texts
        return self

    def search(self, query: str, top: int = 10, *, mode: SearchMode = "hybrid") -> pd.DataFrame:
        """Find the documents that best match a query.

        Parameters
        ----------
        query : str
            Any text.
        top : int, default=10
            The most results.
        mode : {"hybrid", "lexical", "semantic"}, default="hybrid"
            "lexical" scores by BM25, as a share of the best document's, and "semantic" by the cosine in the
            latent space. "hybrid" is 0.8 of the first plus 0.2 of the second, or the cosine alone in a model
            with no term index.

        Returns
        -------
        DataFrame
            ``document``, the position in the corpus, and ``score``, best first; and ``passage`` if the model
            keeps its texts. It is empty, with a warning, if the model knows no word of the query.
        """
        if not isinstance(query, str):
            raise TypeError(f"The query must be one string, not {type(query).__name__}.")
        check_choice("mode", mode, get_args(SearchMode))
        top, vector = check_count("top", top), self._query_vector(query)
        weights: dict[str, float] = {}
        if self._index is not None and mode != "semantic":
            weights = self._index.query_weights(query, self.vectorizer_._analyzer)
            lexical = self._index.hits(weights)
            found = (
                by_words(lexical, top) if mode == "lexical" else by_blend(self.vectors_, vector, lexical, top)
            )
        elif mode == "lexical":
            given = Parameter("mode", mode)
            raise ValueError(
                Message("$given needs a term index, and this model has none. Fit it again.", given=given)
            )
        else:
            found = by_cosine(self.vectors_, vector, top)
        if not len(found.positions):
            warnings.warn("The query has no word that the model knows, so nothing matches.", stacklevel=2)
        if self.texts_ is None:
            return as_frame("document", found)
        texts = [self.texts_[position] for position in found.positions]
        return as_frame(
            "document", found, passage=best_passages(texts, partial(self._match, weights, vector))
        )

    def unknown_terms(self, query: str) -> list[str]:
        """The words of a query that play no part in `search`, stop words aside.

        Parameters
        ----------
        query : str
            Any text.

        Returns
        -------
        list of str
        """
        self._require_fitted()
        if self._index is None:
            return self.vectorizer_.unknown_terms(query)
        weights = self._index.query_weights(query, self.vectorizer_._analyzer)
        return [term for term, weight in weights.items() if not weight]

    def similar_documents(self, document: int, top: int = 10) -> pd.DataFrame:
        """Find the other documents nearest to an indexed one, in the latent space.

        Parameters
        ----------
        document : int
            A position in the corpus.
        top : int, default=10
            The most results.

        Returns
        -------
        DataFrame
            ``document`` and ``score``, the cosine.
        """
        self._require_fitted()
        last = len(self.vectors_) - 1
        if not (isinstance(document, Integral) and 0 <= document <= last):
            raise ValueError(
                f"document is a position from 0 to {last}; got {document!r}. For a text, use search."
            )
        if not (vector := self.vectors_[int(document)]).any():
            warnings.warn("That document has no word that the model knows, so nothing matches.", stacklevel=2)
        return as_frame("document", by_cosine(self.vectors_, vector, check_count("top", top), int(document)))

    def similar_terms(self, term: str, top: int = 10) -> pd.DataFrame:
        """Find the other terms that are used most like this one.

        Parameters
        ----------
        term : str
            A word of the vocabulary.
        top : int, default=10
            The most results.

        Returns
        -------
        DataFrame
            ``term`` and ``score``, the cosine.
        """
        self._require_fitted()
        if (column := self.vectorizer_.vocabulary_.get(folded(str(term)).strip())) is None:
            raise ValueError(
                f"The model does not know the term {term!r}: it is a stop word, too rare, or several words."
            )
        found = by_cosine(self._term_vectors, self._term_vectors[column], check_count("top", top), column)
        return as_frame("term", Hits(self.vectorizer_.terms_[found.positions], found.scores))

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """The names of the dimensions: lsi0, lsi1 and so on.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str
        """
        self._require_fitted()
        return np.array([f"lsi{number}" for number in range(self.n_components_)], object)

    def _fit(self, X: Iterable[str]) -> FloatArray:
        k, seed = check_count("n_components", self.n_components), as_seed(self.random_state)
        if not isinstance(self.vectorizer, TextVectorizer | None):
            raise TypeError(f"vectorizer must be a TextVectorizer, not {type(self.vectorizer).__name__}.")
        vectorizer: TextVectorizer = clone(self.vectorizer or TextVectorizer())
        texts, analyzer = as_texts(X), vectorizer.build_analyzer()
        tokens = tokenize(texts, analyzer)
        rows = vectorizer.weigh(vectorizer._fit_tokens(tokens), np.float32)
        index = TermIndex.of(tokens, analyzer) if self.term_index else None
        del tokens
        space = latent_space(rows, k, self.tol, seed)
        scores = coordinates(rows, space.components, space.weights)
        warn_of_empty(scores.any(axis=1))

        self._forget_last_fit()
        self.vectorizer_, self.components_, self._weights = vectorizer, space.components, space.weights
        self.singular_values_, self.shares_ = space.singular_values, space.shares
        self.n_components_, self.diagnostics_ = len(space.weights), space.diagnostics
        self.vectors_ = unit_rows(scores)
        self.texts_ = texts if self.keep_texts else None
        self._index = index
        return scores

    def _tokenize(self, texts: Iterable[str]) -> Sequences:
        self._require_fitted()
        return tokenize(as_texts(texts), self.vectorizer_._analyzer)

    def _coordinates(self, tokens: Sequences) -> np.ndarray:
        rows = self.vectorizer_.weigh(self.vectorizer_._count_tokens(tokens), np.float32)
        return coordinates(rows, self.components_, self._weights)

    def _query_vector(self, query: str) -> np.ndarray:
        self._require_fitted()
        columns, values = self.vectorizer_._weigh_query(query)
        scores = without_noise(values[None] @ self.components_.T[columns]) * self._weights
        return unit_rows(scores)[0].astype(np.float32)

    def _match(self, weights: dict[str, float], vector: np.ndarray, passages: list[str]) -> np.ndarray:
        """The score of each passage: the weight of the query's words in it, blended with its cosine."""
        tokens = self._tokenize(passages)
        lexical = tokens.counts().sign() @ np.array(
            [weights.get(term, 0.0) for term in tokens.terms.tolist()]
        )
        return LEXICAL_SHARE * lexical + (1 - LEXICAL_SHARE) * (unit_rows(self._coordinates(tokens)) @ vector)

    @cached_property
    def _growing(self) -> GrowingRows:
        return GrowingRows(self.vectors_)

    @cached_property
    def _term_vectors(self) -> np.ndarray:
        return unit_rows(without_noise(self.components_.T.copy()) * self.singular_values_)

    def _after_load(self) -> None:
        if self.components_.shape[1] != len(self.vectorizer_.terms_):
            raise ValueError("its components do not fit its vocabulary")
        if self._index is not None and not self._index.fits(len(self.vectors_)):
            raise ValueError("its term index does not fit its documents")

    def _training_data_kept(self) -> str:
        if self.texts_ is not None:
            return "the full text of every document"
        return "the vocabulary and every document's " + ("coordinates" if self._index is None else "words")
