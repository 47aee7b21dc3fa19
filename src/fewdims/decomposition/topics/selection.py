"""The number of topics, by cross-validation over the words of a sample of documents.

Dirichlet models predict which further words a document holds. A word counts once in a document, and is
held out whole: its repeats would reward topics that only memorise documents.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from fewdims.decomposition.nmf.multiplicative import fitted_values
from fewdims.matrix import blocks, progress

from .counts import document_lengths, normalised, word_totals
from .inference import fit_topics
from .steps import Priors

_CANDIDATES = (2, 3, 5, 7, 10, 14, 20, 28, 40, 56)
# Perplexities within this share tie: another local optimum of the same count may differ by as much.
_TIE = 0.01
# The search goes up until two candidates in a row gain nothing, or one from this count on.
_COSTLY = 20
# It then narrows the gaps beside the best to this share of it.
_RESOLUTION = 0.2
_DOCUMENTS_PER_TOPIC = 3
_SAMPLE_ENTRIES, _SAMPLE_WORDS = 300_000, 5000
# A small corpus is held out fold by fold, until so many entries have been predicted.
_N_FOLDS, _ENOUGH_HELD_OUT = 5, 2000
# α over all the topics, and β.
_DOCUMENT_PRIOR, _WORD_PRIOR = 2.0, 0.2
_MAX_PASSES = 100


@dataclass(frozen=True)
class TopicCountChoice:
    """The chosen number of topics, and the evidence for it."""

    n_topics: int
    candidates: np.ndarray  # in ascending order
    perplexities: np.ndarray  # held out, for each candidate
    standard_errors: np.ndarray  # of each one's difference from the lowest
    n_documents: int  # in the sample


@dataclass(frozen=True)
class _Fold:
    training: csr_array
    held_out: csr_array


def text_priors(k: int) -> Priors:
    """Firmer than 1 / k, which lets topics fit real text too closely."""
    return Priors(_DOCUMENT_PRIOR / k, _WORD_PRIOR)


def choose_n_topics(counts: csr_array, seed: int = 0) -> TopicCountChoice:
    """The fewest topics whose held-out perplexity is within one standard error, or 1%, of the lowest."""
    random = np.random.default_rng(seed)
    sample = _sample(counts, random)
    folds = _folds(sample, random)
    most = max(1, min(counts.shape[0] // _DOCUMENTS_PER_TOPIC, counts.shape[1]))
    if not folds or most < _CANDIDATES[0]:
        return TopicCountChoice(min(most, _CANDIDATES[0]), np.empty(0, int), np.empty(0), np.empty(0), 0)
    losses: dict[int, np.ndarray] = {}
    n_held_out, k = sum(fold.held_out.nnz for fold in folds), _CANDIDATES[0]
    while True:
        losses[k] = np.sum([_held_out_losses(fold, k, seed) for fold in folds], axis=0) / n_held_out
        progress.report("topic counts", len(losses))
        choice = _choice(losses)
        if (following := _next_candidate(choice, most)) is None:
            return choice
        k = following


def _choice(losses: dict[int, np.ndarray]) -> TopicCountChoice:
    """``losses`` has each document's part of each candidate's log perplexity."""
    candidates = np.array(sorted(losses))
    table = np.array([losses[k] for k in candidates])
    totals = table.sum(axis=1)
    errors = (table - table[totals.argmin()]).std(axis=1) * np.sqrt(table.shape[1])
    chosen = int(candidates[np.argmax(totals <= totals.min() + np.maximum(errors, _TIE))])
    return TopicCountChoice(chosen, candidates, np.exp(totals), np.exp(totals) * errors, table.shape[1])


def _next_candidate(choice: TopicCountChoice, most: int) -> int | None:
    """The next of the rising candidates while they gain, and then one half way to a neighbour of the best."""
    best, tried = choice.n_topics, choice.candidates.tolist()
    above, below = [k for k in tried if k > best], [k for k in tried if k < best]
    untried = [min(k, most) for k in _CANDIDATES if min(k, most) > tried[-1]]
    if untried and (len(above) == 0 or (len(above) == 1 and best < _COSTLY)):
        return untried[0]
    for neighbour in below[-1:] + above[:1]:
        if abs(neighbour - best) > max(1, _RESOLUTION * best):
            return (neighbour + best) // 2
    return None


def _sample(counts: csr_array, random: np.random.Generator) -> csr_array:
    """Ones where some documents hold the commonest words. Long documents are thinned, lest they decide."""
    n_drawn = min(counts.shape[0], counts.shape[0] * 4 * _SAMPLE_ENTRIES // counts.nnz + 1)
    rows = counts[random.permutation(counts.shape[0])[:n_drawn]]
    sizes = np.diff(rows.indptr)
    is_kept = random.random(rows.nnz) * sizes.repeat(sizes) < 2 * np.median(sizes)
    rows = _entries(rows, is_kept & (rows.data > 0))
    rows = rows[:, np.argsort(-word_totals(rows), kind="stable")[:_SAMPLE_WORDS]]
    return rows[: max(1, rows.indptr[1:].searchsorted(_SAMPLE_ENTRIES, "right"))]


def _folds(sample: csr_array, random: np.random.Generator) -> list[_Fold]:
    numbers, folds = random.permutation(sample.nnz) % _N_FOLDS, list[_Fold]()
    for number in range(_N_FOLDS):
        training = _entries(sample, numbers != number)
        held_out = _entries(sample, (numbers == number) & (word_totals(training) > 0)[sample.indices])
        if held_out.nnz and sum(fold.held_out.nnz for fold in folds) < _ENOUGH_HELD_OUT:
            folds.append(_Fold(training, held_out))
    return folds


def _entries(rows: csr_array, is_kept: np.ndarray) -> csr_array:
    """Ones at the chosen stored entries."""
    ones = csr_array((is_kept.astype(np.float32), rows.indices.copy(), rows.indptr.copy()), rows.shape)
    ones.eliminate_zeros()
    return ones


def _held_out_losses(fold: _Fold, k: int, seed: int) -> np.ndarray:
    priors = text_priors(k)
    found = fit_topics(fold.training, k, priors, None, seed=seed, tol=None, max_iter=_MAX_PASSES)
    words = found.topics.counts + priors.beta
    # An even prior would reward splitting a large topic, only to give it more of the prior.
    topic_sizes = found.topics.document_counts.sum(axis=0)
    mixtures = normalised(found.topics.document_counts + _DOCUMENT_PRIOR * topic_sizes / topic_sizes.sum())
    probabilities = fitted_values(fold.held_out, mixtures, words / words.sum(axis=0))
    return -document_lengths(blocks.with_values(fold.held_out, np.log(probabilities, dtype=np.float64)))
