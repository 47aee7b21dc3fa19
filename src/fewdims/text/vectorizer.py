"""Raw texts to a term matrix, as an estimator."""

import warnings
from collections.abc import Iterable, Mapping
from copy import copy
from functools import cached_property
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin

from fewdims.base import Estimator, check_choice, check_count

from .counting import as_counts, find_known, find_terms, renumbered, tallies
from .stop_words import CHINESE, ENGLISH, STOP_WORDS
from .words import Analyzer

_LISTS = {"auto": sorted(STOP_WORDS), "english": sorted(ENGLISH), "chinese": sorted(CHINESE)}
# In a smaller corpus, a word that only one document uses is too large a part of it to lose.
_LARGE_CORPUS = 1000


class TextEstimator(TransformerMixin, Estimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """An estimator whose samples are strings."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") for name in vars(self))

    def _forget(self) -> None:
        """Drop what was cached from an earlier fit."""
        for name in list(vars(self)):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(self, name)


class TextVectorizer(TextEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn texts in English, Chinese or both into word counts or TF-IDF, with no set-up.

    Parameters
    ----------
    weighting : {"tfidf", "counts"}, default="tfidf"
        TF-IDF as scikit-learn defines it, in rows of unit length, or plain counts, which topic models need.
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
    """

    def __init__(
        self,
        weighting: str = "tfidf",
        *,
        stop_words: str | Iterable[str] | None = "auto",
        dictionary: Iterable[str] | None = None,
        ngram_range: tuple[int, int] = (1, 1),
        min_df: int | float | str = "auto",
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

    def fit(self, X: Iterable[str], y: Any = None) -> "TextVectorizer":
        """Learn the terms, and how rare each is, from an iterable of texts."""
        self.fit_counts(X)
        return self

    def fit_transform(self, X: Iterable[str], y: Any = None) -> sparse.csr_matrix:
        """``fit`` and ``transform`` in one reading of the texts."""
        return warn_of_empty(self.weigh(self.fit_counts(X)))

    def transform(self, X: Iterable[str]) -> sparse.csr_matrix:
        """A row for each text. One with no known term is all zeros, and is counted in a warning."""
        return warn_of_empty(self.weigh(self.counts(X)))

    def fit_counts(self, X: Iterable[str]) -> sparse.csr_matrix:
        """Fit, and return the plain counts of the same texts."""
        check_choice("weighting", self.weighting, ("tfidf", "counts"))
        rules = self._word_rules()
        terms, batches = find_terms(texts := as_texts(X), Analyzer(*rules))
        counts, places, sizes = tallies(batches, len(terms))
        if not len(counts):
            raise ValueError(
                "The texts hold no words, apart from stop words, numbers and single letters."
                if texts
                else "There are no texts."
            )
        n_documents = int(np.count_nonzero(sizes))  # Blank ones must change nothing.
        frequency = np.bincount(places, minlength=len(terms))
        kept = self._chosen(terms, frequency, n_documents)
        if self.max_features is not None:
            by_use = np.argsort(-np.bincount(places, counts)[kept], kind="stable")
            kept = kept[np.sort(by_use[: check_count("max_features", self.max_features)])]

        self._forget()
        self._rules, self.terms_ = rules, terms[kept]
        self.idf_ = np.log((1 + n_documents) / (1 + frequency[kept])) + 1
        columns = np.full(len(terms), -1)
        columns[kept] = np.arange(len(kept))
        return as_counts(renumbered(batches, columns), len(kept))

    def counts(self, X: Iterable[str]) -> sparse.csr_matrix:
        """How often each text holds each known term, whatever the weighting."""
        self._require_fitted()
        return as_counts(find_known(as_texts(X), self._analyzer, self.vocabulary_), len(self.terms_))

    def weigh(self, counts: sparse.csr_matrix, dtype: Any = None) -> sparse.csr_matrix:
        """Apply the weighting to plain counts, whose indices the result shares."""
        if self.weighting == "counts":
            return counts.astype(dtype or counts.dtype, copy=False)
        if counts.format != "csr" or counts.shape[1:] != self.idf_.shape:
            raise ValueError(f"Expected CSR counts of {self.idf_.size:,} terms. Is the model's file damaged?")
        uses = np.log(counts.data, dtype=np.float64) + 1 if self.sublinear_tf else counts.data
        values = uses * self.idf_.take(counts.indices)
        sizes = counts.indptr[1:] - counts.indptr[:-1]
        lengths = np.sqrt(np.add.reduceat(values * values, counts.indptr[:-1][sizes > 0]))
        rows = copy(counts)
        rows.data = (values / lengths.repeat(sizes[sizes > 0])).astype(dtype or np.float64, copy=False)
        return rows

    def unknown_terms(self, text: str) -> list[str]:
        """The terms of a text that have no column."""
        self._require_fitted()
        return [term for term in dict.fromkeys(self._analyzer(text)) if term not in self.vocabulary_]

    def build_analyzer(self) -> Analyzer:
        """A function from a text to its terms, which scikit-learn's vectorizers take as ``analyzer``."""
        return Analyzer(*self._word_rules())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The term of each column."""
        self._require_fitted()
        return self.terms_.copy()

    def inverse_transform(self, X: Any) -> list[np.ndarray]:
        """The terms that each row holds."""
        self._require_fitted()
        rows = X.tocsr() if sparse.issparse(X) else sparse.csr_array(X)
        rows = rows if rows.has_canonical_format and rows.data.all() else (rows != 0).sorted_indices()
        terms = self.terms_.take(rows.indices)
        return [terms[start:stop] for start, stop in pairwise(rows.indptr.tolist())]

    @cached_property
    def vocabulary_(self) -> dict[str, int]:
        return {term: column for column, term in enumerate(self.terms_.tolist())}

    @cached_property
    def _analyzer(self) -> Analyzer:
        return Analyzer(*self._rules)

    def _word_rules(self) -> tuple[list[str], list[str], tuple[int, int]]:
        """What `Analyzer` takes, spelled out, so that a saved model does not depend on our lists."""
        stops = self.stop_words
        if isinstance(stops, str):
            check_choice("stop_words, unless it is a list or None,", stops, _LISTS)
        stops = _LISTS[stops].copy() if isinstance(stops, str) else _word_list("stop_words", stops)
        if np.shape(self.ngram_range) != (2,):
            raise ValueError(f"ngram_range is a pair such as (1, 2); got {self.ngram_range!r}.")
        fewest = check_count("ngram_range[0]", self.ngram_range[0])
        most = check_count("ngram_range[1]", self.ngram_range[1], fewest)
        return stops, _word_list("dictionary", self.dictionary), (fewest, most)

    def _chosen(self, terms: np.ndarray, frequency: np.ndarray, n_documents: int) -> np.ndarray:
        """The terms to keep, in alphabetical order."""
        if self.min_df == "auto":
            fewest: float = min(frequency.max(), 2 if n_documents >= _LARGE_CORPUS else 1)
        else:
            fewest = _documents("min_df", self.min_df, n_documents)
        within = (frequency >= fewest) & (frequency <= _documents("max_df", self.max_df, n_documents))
        kept = np.array(sorted(np.flatnonzero(within).tolist(), key=terms.tolist().__getitem__))
        if not len(kept):
            raise ValueError("No term is left. Lower min_df (--min-df), or raise max_df (--max-df).")
        return kept


def as_texts(given: Any) -> list[str]:
    """A list of strings. A missing value, as pandas gives for a blank cell, is an empty text."""
    if len(shape := getattr(given, "shape", ())) > 1:
        if shape[1:] != (1,) or sparse.issparse(given):
            raise ValueError(f"Pass one column of texts, not a table of shape {shape}.")
        given = np.asarray(given)[:, 0]
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise ValueError(f"Pass a list of texts, such as [text], not one {type(given).__name__}.")
    texts = next(
        (getattr(given, way) for way in ("to_pylist", "tolist") if hasattr(given, way)), lambda: given
    )
    if set(map(type, listed := list(texts()))) <= {str}:
        return listed
    return [text if isinstance(text, str) else _blank(text, at) for at, text in enumerate(listed)]


def _blank(value: Any, position: int) -> str:
    import pandas as pd

    if pd.isna(value) is True:
        return ""
    raise TypeError(f"Each document must be a string, but number {position} is {type(value).__name__}.")


def warn_of_empty(rows: Any) -> Any:
    """The same rows, after a warning that counts those that are all zeros."""
    filled = rows.indptr[1:] - rows.indptr[:-1] if sparse.issparse(rows) else rows.any(axis=1)
    if n_empty := len(filled) - np.count_nonzero(filled):
        has, gets = ("has", "gets a row") if n_empty == 1 else ("have", "get rows")
        message = f"{n_empty:,} of {len(filled):,} documents {has} no word that the model knows"
        warnings.warn(f"{message}, and {gets} of zeros.", stacklevel=3)
    return rows


def _word_list(name: str, words: Any) -> list[str]:
    if words is None:
        return []
    if isinstance(words, str) or not isinstance(words, Iterable) or iter(words) is words:
        raise TypeError(f"{name} must be a list or a set of words; got {words!r}.")
    if strays := [word for word in words if not isinstance(word, str)]:
        raise TypeError(f"{name} must hold only strings, but holds {strays[0]!r}.")
    return sorted(map(str, words))


def _documents(name: str, limit: Any, n_documents: int) -> float:
    if isinstance(limit, Integral):
        return check_count(name, limit, 0)
    if not (isinstance(limit, Real) and 0 <= float(limit) <= 1):
        raise ValueError(f"{name} must be a whole number of documents, or a share up to 1.0; got {limit!r}.")
    return float(limit) * n_documents
