"""From raw texts to topics: the choice of a method and of a count, and the fit."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.sparse import csr_array, csr_matrix

from fewdims.decomposition import NMF, PLSA, LatentDirichletAllocation
from fewdims.decomposition.topics.counts import normalised
from fewdims.decomposition.topics.selection import TopicCountChoice, choose_n_topics, text_priors

from .counting import tokenize
from .inputs import warn_of_empty
from .topic_summary import TopicSummary
from .vectorizer import TextVectorizer

Method: TypeAlias = Literal["dirichlet", "plsa", "nmf"]
TopicEstimator: TypeAlias = LatentDirichletAllocation | PLSA | NMF

_ESTIMATORS: dict[Method, type[TopicEstimator]] = {
    "dirichlet": LatentDirichletAllocation,
    "plsa": PLSA,
    "nmf": NMF,
}
# With fewer words than this, stop words aside, a text is too short to show a mixture of topics.
_SHORT_TEXT = 20


@dataclass(frozen=True)
class TopicFit:
    """A fitted model, and what was chosen for it."""

    vectorizer: TextVectorizer
    model: TopicEstimator
    summary: TopicSummary
    method: Method
    median_length: float | None  # of the documents, if that chose the method
    choice: TopicCountChoice | None  # if the count was chosen


def fit_to_texts(
    texts: list[str], vectorizer: TextVectorizer, method: Method | None, n_topics: int | None, seed: int
) -> TopicFit:
    """Fit a model, with its largest topic first, and the vectorizer with the weighting that it needs."""
    tokens = tokenize(texts, vectorizer.build_analyzer())
    counts = vectorizer.set_params(weighting="counts")._fit_tokens(tokens)
    filled = counts[np.diff(counts.indptr) > 0]
    median_length = None
    if method is None:
        median_length = float(np.median(np.asarray(filled.sum(axis=1))))
        method = "nmf" if median_length < _SHORT_TEXT else "dirichlet"
    if method == "nmf":
        vectorizer.set_params(weighting="damped")._fit_tokens(tokens)
    choice = None
    if n_topics is None:
        choice = choose_n_topics(csr_array(filled), seed)
        n_topics = choice.n_topics
    if n_topics > min(filled.shape):
        raise ValueError(
            f"{filled.shape[0]:,} documents with {filled.shape[1]:,} distinct words cannot give {n_topics:,} "
            f"topics. Ask for at most {min(filled.shape):,}."
        )
    model = _ESTIMATORS[method](n_topics, random_state=seed)
    if method == "dirichlet":
        priors = text_priors(n_topics)
        model.set_params(doc_topic_prior=priors.alpha, topic_word_prior=priors.beta)
    found = _summary(vectorizer, model, model.fit_transform(vectorizer.weigh(filled)), counts)
    order = np.argsort(-found.shares, kind="stable")
    model.components_ = model.components_[order]
    if isinstance(model, PLSA):
        model.topic_shares_ = model.topic_shares_[order]
    summary = TopicSummary(found.words[order], found.mixtures[:, order], found.counts)
    return TopicFit(vectorizer, model, summary, method, median_length, choice)


def apply_to_texts(texts: list[str], vectorizer: TextVectorizer, model: TopicEstimator) -> TopicSummary:
    """The topics of a model from `fit_to_texts`, in new texts."""
    counts = vectorizer.counts(texts)
    rows = vectorizer.weigh(counts[np.diff(counts.indptr) > 0])
    weights = model.transform(rows) if rows.nnz else np.empty((0, len(model.components_)))
    return _summary(vectorizer, model, weights, counts)


def _summary(
    vectorizer: TextVectorizer, model: TopicEstimator, weights: np.ndarray, counts: csr_matrix
) -> TopicSummary:
    """``weights`` has a row for each document with a known word."""
    topics = model.components_ if vectorizer.damping_ is None else model.components_ / vectorizer.damping_
    if isinstance(model, NMF):  # Its weights count in units of its components.
        weights = weights * topics.sum(axis=1)
    mixtures = np.zeros((counts.shape[0], len(topics)))
    mixtures[np.diff(counts.indptr) > 0] = normalised(weights)
    warn_of_empty(mixtures.any(axis=1))
    return TopicSummary(normalised(topics), mixtures, csr_array(counts))
