"""Raw texts to a document-term matrix, as an estimator."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise, repeat
from numbers import Integral, Real
from typing import Literal, Self, TypeAlias, get_args

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array, csr_matrix

from fewdims.base import check_choice, check_count, refusal
from fewdims.base.state import Floats, Labels, ListOf, OrNone, Record, State
from fewdims.messages import Message, Parameter
from fewdims.typing import MatrixLike

from .counting import Sequences, tokenize
from .inputs import TextEstimator, as_texts, warn_of_empty
from .stop_words import CHINESE, ENGLISH, STOP_WORDS
from .weighting import column_damping, inverse_document_frequency, term_frequencies, tf_idf
from .words import Analyzer, WordRules

Weighting: TypeAlias = Literal["tfidf", "counts", "damped"]

_STOP_LISTS = {"auto": STOP_WORDS, "english": ENGLISH, "chinese": CHINESE}
# In a smaller corpus, a word that only one document uses is too large a part of it to lose.
_LARGE_CORPUS = 1000


class TextVectorizer(TextEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn texts in English, Chinese or both into word counts or TF-IDF, with no set-up.

    Parameters
    ----------
    weighting : {"tfidf", "counts", "damped"}, default="tfidf"
        TF-IDF as scikit-learn defines it, in rows of unit length; plain counts, which topic models need; or
        TF-IDF with each column divided by about the root of its total, which suits NMF.
    stop_words : {"auto", "english", "chinese"}, collection of str or None, default="auto"
        Words to leave out. "auto" is both short lists, which ``fewdims.text.STOP_WORDS`` holds.
    dictionary : collection of str, optional
        Terms to keep whole, such as "降维方法", "C++" or "New York".
    ngram_range : (int, int), default=(1, 1)
        The fewest and the most words in a term.
    min_df, max_df : int or float, default="auto" and 1.0
        Keep the terms that so many documents hold, or such a share of them. "auto" is 1, or 2 from 1,000
        documents up.
    max_features : int, optional
        Keep only so many terms, the most frequent.
    sublinear_tf : bool, default=True
        In TF-IDF, let a term that occurs n times count as 1 + log(n).

    Attributes
    ----------
    terms_ : ndarray of str
        The term of each column, in alphabetical order.
    vocabulary_ : dict
        The column of each term.
    idf_ : ndarray of shape (n_terms,)
    damping_ : ndarray of shape (n_terms,) or None
        The factor of each column under "damped".

    References
    ----------
    Manning, Raghavan and Schütze (2008). Introduction to Information Retrieval, chapter 6. Cambridge
    University Press.

    Examples
    --------
    >>> import fewdims as fd
    >>> vectorizer = fd.TextVectorizer("counts")
    >>> vectorizer.fit_transform(["The cat saw a cat", "股票市场 cat"]).toarray()
    array([[2, 1, 0],
           [1, 0, 1]], dtype=int32)
    >>> vectorizer.terms_.tolist()
    ['cat', 'saw', '股票市场']
    """

    _state = State(
        terms_=Labels("t"),
        idf_=Floats("t"),
        damping_=OrNone(Floats("t")),
        rules=Record(
            WordRules, stop_words=ListOf(str), dictionary=ListOf(str), ngram_range=ListOf(int, "2", tuple)
        ),
        n_unshared_terms=OrNone(int),
    )

    def __init__(
        self,
        weighting: Weighting = "tfidf",
        *,
        stop_words: Literal["auto", "english", "chinese"] | Iterable[str] | None = "auto",
        dictionary: Iterable[str] | None = None,
        ngram_range: tuple[int, int] = (1, 1),
        min_df: int | float | Literal["auto"] = "auto",
        max_df: int | float = 1.0,
        max_features: int | None = None,
        sublinear_tf: bool = True,
    ) -> None:
        self.weighting = weighting
        self.stop_words = stop_words
        self.dictionary = dictionary
        self.ngram_range = ngram_range
        self.min_df = min_df
        self.max_df = max_df
        self.max_features = max_features
        self.sublinear_tf = sublinear_tf

    def fit(self, X: Iterable[str], y: object = None) -> Self:
        """Learn the terms, and how rare each is.

        Parameters
        ----------
        X : iterable of str
            The texts.
        y : ignored

        Returns
        -------
        self
        """
        self._fit_counts(X)
        return self

    def fit_transform(self, X: Iterable[str], y: object = None) -> csr_matrix:
        """Learn the terms, and weigh those of the same texts, in one reading of them.

        Parameters
        ----------
        X : iterable of str
            The texts.
        y : ignored

        Returns
        -------
        csr_matrix of shape (n_texts, n_terms)
        """
        counts = self._fit_counts(X)
        warn_of_empty(np.diff(counts.indptr))
        return self.weigh(counts)

    def transform(self, X: Iterable[str]) -> csr_matrix:
        """Weigh the known terms of texts.

        Parameters
        ----------
        X : iterable of str
            The texts.

        Returns
        -------
        csr_matrix of shape (n_texts, n_terms)
            A text with no known term gets a row of zeros, and is counted in a warning.
        """
        counts = self.counts(X)
        warn_of_empty(np.diff(counts.indptr))
        return self.weigh(counts)

    def counts(self, X: Iterable[str]) -> csr_matrix:
        """How often each text holds each known term, whatever the weighting.

        Parameters
        ----------
        X : iterable of str
            The texts.

        Returns
        -------
        csr_matrix of shape (n_texts, n_terms)
        """
        self._require_fitted()
        return self._count_tokens(tokenize(as_texts(X), self._analyzer))

    def weigh(self, counts: csr_matrix, dtype: DTypeLike | None = None) -> csr_matrix:
        """Apply the weighting to plain counts, whose indices the result shares.

        :meta private:
        """
        if self.weighting == "counts":
            return counts.astype(dtype or counts.dtype, copy=False)
        if counts.format != "csr" or counts.shape[1:] != self.idf_.shape:
            raise ValueError(f"Expected CSR counts of {self.idf_.size:,} terms.")
        rows = tf_idf(counts, self.idf_, self.sublinear_tf)
        if self.damping_ is not None:
            rows.data *= self.damping_.take(rows.indices)
        rows.data = rows.data.astype(dtype or np.float64, copy=False)
        return rows

    def unknown_terms(self, text: str) -> list[str]:
        """The terms of a text that have no column.

        Parameters
        ----------
        text : str
            A document or a query.

        Returns
        -------
        list of str
        """
        self._require_fitted()
        return [term for term in dict.fromkeys(self._analyzer(text)) if term not in self.vocabulary_]

    def build_analyzer(self) -> Analyzer:
        """A function from a text to its terms, which scikit-learn's vectorizers take as ``analyzer``.

        Returns
        -------
        callable
        """
        return Analyzer(*self._word_rules())

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """The term of each column.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of shape (n_terms,)
        """
        self._require_fitted()
        return self.terms_.copy()

    def inverse_transform(self, X: MatrixLike) -> list[np.ndarray]:
        """The terms that each row of a document-term matrix holds.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_texts, n_terms)

        Returns
        -------
        list of ndarray of str
        """
        self._require_fitted()
        rows = csr_array(X)
        if rows.shape[-1] != len(self.terms_):
            raise ValueError(f"X has {rows.shape[-1]:,} columns, but there are {len(self.terms_):,} terms.")
        if not (rows.has_canonical_format and rows.data.all()):
            rows = (rows.copy() != 0).sorted_indices()
        terms = self.terms_.take(rows.indices)
        return [terms[start:stop] for start, stop in pairwise(rows.indptr.tolist())]

    @cached_property
    def vocabulary_(self) -> dict[str, int]:
        """The column of each term."""
        return {term: column for column, term in enumerate(self.terms_.tolist())}

    @cached_property
    def _analyzer(self) -> Analyzer:
        return Analyzer(*self._rules)

    def _fit_counts(self, X: Iterable[str]) -> csr_matrix:
        return self._fit_tokens(tokenize(as_texts(X), self.build_analyzer()))

    def _fit_tokens(self, tokens: Sequences) -> csr_matrix:
        check_choice("weighting", self.weighting, get_args(Weighting))
        found = tokens.terms_by(self.build_analyzer())
        counts = found.counts()
        if not counts.shape[0]:
            raise ValueError("There are no texts.")
        if not counts.nnz:
            raise ValueError("The texts hold no words, apart from stop words, numbers and single letters.")
        n_documents = int(np.count_nonzero(np.diff(counts.indptr)))  # Blank ones must change nothing.
        frequencies = np.bincount(counts.indices, minlength=counts.shape[1])
        kept = found.alphabetical(self._within_limits(frequencies, n_documents))
        if self.max_features is not None:
            by_use = np.argsort(-np.bincount(counts.indices, counts.data)[kept], kind="stable")
            kept = kept[np.sort(by_use[: check_count("max_features", self.max_features)])]
        counts = found.only(kept).counts()

        self._forget_last_fit()
        self._rules, self.terms_ = self._word_rules(), found.terms[kept]
        self.idf_ = inverse_document_frequency(frequencies[kept], n_documents)
        is_damped = self.weighting == "damped"
        self.damping_ = column_damping(tf_idf(counts, self.idf_, self.sublinear_tf)) if is_damped else None
        self._n_unshared_terms = int(np.count_nonzero(frequencies[kept] == 1))
        return counts

    def _count_tokens(self, tokens: Sequences) -> csr_matrix:
        # Single tokens that are no words have no column anyway.
        found = tokens if self._rules.ngram_range == (1, 1) else tokens.terms_by(self._analyzer)
        columns = np.fromiter(map(self.vocabulary_.get, found.terms.tolist(), repeat(-1)), np.int32)
        return found.counts(columns, len(self.terms_))

    def _weigh_query(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """The columns and the values of one text's row. Making a matrix would double the time of a search."""
        counter = Counter(term for term in self._analyzer(text) if term in self.vocabulary_)
        columns = np.array([self.vocabulary_[term] for term in counter], np.intp)
        values = np.array(list(counter.values()), np.float64)
        if self.weighting != "counts":
            values = term_frequencies(values, self.sublinear_tf) * self.idf_[columns]
            values /= np.sqrt(values @ values)
        return columns, values if self.damping_ is None else values * self.damping_[columns]

    def _training_data_kept(self) -> str | None:
        if not self._n_unshared_terms:
            return None
        return f"terms that occur in only one text ({self._n_unshared_terms:,} of them)"

    def _word_rules(self) -> WordRules:
        if isinstance(self.stop_words, str):
            check_choice("stop_words", self.stop_words, (*_STOP_LISTS, None))
            stop_words = sorted(_STOP_LISTS[self.stop_words])
        else:
            stop_words = _word_list("stop_words", self.stop_words)
        if np.shape(self.ngram_range) != (2,):
            raise ValueError(f"ngram_range is a pair such as (1, 2); got {self.ngram_range!r}.")
        fewest = check_count("ngram_range[0]", self.ngram_range[0])
        most = check_count("ngram_range[1]", self.ngram_range[1], fewest)
        return WordRules(stop_words, _word_list("dictionary", self.dictionary), (fewest, most))

    def _within_limits(self, frequencies: np.ndarray, n_documents: int) -> np.ndarray:
        """The terms whose document frequency is from ``min_df`` to ``max_df``."""
        if self.min_df == "auto":
            fewest: float = min(frequencies.max(), 2 if n_documents >= _LARGE_CORPUS else 1)
        else:
            fewest = _document_count("min_df", self.min_df, n_documents)
        most = _document_count("max_df", self.max_df, n_documents)
        kept = np.flatnonzero((frequencies >= fewest) & (frequencies <= most))
        if not len(kept):
            raise ValueError(
                Message(
                    f"No term is in {fewest:g} to {most:g} documents. Lower $least, or raise $most.",
                    least=Parameter("min_df"),
                    most=Parameter("max_df"),
                )
            )
        return kept


def _word_list(name: str, words: object) -> list[str]:
    if words is None:
        return []
    if isinstance(words, str) or not isinstance(words, Iterable) or iter(words) is words:
        raise TypeError(f"{name} must be a list or a set of words; got {words!r}.")
    if strays := [word for word in words if not isinstance(word, str)]:
        raise TypeError(f"{name} must hold only strings, but holds {strays[0]!r}.")
    return sorted(map(str, words))


def _document_count(name: str, limit: object, n_documents: int) -> float:
    if isinstance(limit, Integral):
        return check_count(name, limit, 0)
    if not (isinstance(limit, Real) and 0 <= float(limit) <= 1):
        raise refusal(name, "a whole number of documents, or a share up to 1.0", limit)
    return float(limit) * n_documents
