"""Fitting latent Dirichlet allocation: the initial topics, and passes until the perplexity converges."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from fewdims.decomposition.nmf.initialization import column_shares
from fewdims.kernels.buffers import ceil_div
from fewdims.linalg import warn_unconverged
from fewdims.matrix import InMemory, pool, progress, require_memory, sample_rows
from fewdims.messages import Message, Parameter

from .counts import word_totals
from .cvb0 import Cvb0Backend
from .steps import MINIBATCH_STEPS, Priors, Schedule, Topics, choose_backend, split_rows

# Progress is averaged over this many full-batch passes, since momentum makes it uneven.
_WINDOW = 5
# The fall in log perplexity, for each step over the documents, at which a fit has converged.
_CONVERGED = 5e-4
_TYPICAL_STEPS = 50
# Past either size, documents keep no counts between passes, and come in this many minibatches.
_DOCUMENT_BYTES, _BATCH_ENTRIES, _MINIBATCHES = 2**29, 2**24, 64
_SAMPLE_ENTRIES, _SAMPLE_PASSES = 2**20, 15
# Where words occur fewer times than this on average, topics may fail to separate, and keep such a cosine.
_RARE_WORDS, _DUPLICATE_COSINE = 5, 0.9


@dataclass(frozen=True)
class Inference:
    """Fitted topics, and the training perplexity in each pass."""

    topics: Topics
    perplexities: list[float]
    converged: bool


def fit_topics(
    corpus: csr_array,
    k: int,
    priors: Priors,
    schedule: Schedule | None,
    *,
    seed: int,
    tol: float | None,
    max_iter: int,
) -> Inference:
    """Without a ``schedule`` the documents are one batch, if they fit. ``tol`` is a fall in perplexity."""
    n_documents, n_tokens = corpus.shape[0], float(corpus.data.sum(dtype=np.float64))
    if schedule is None and (8 * n_documents * k > _DOCUMENT_BYTES or corpus.nnz > _BATCH_ENTRIES):
        schedule = Schedule(ceil_div(n_documents, _MINIBATCHES), 1, 0.6)
    window, steps_per_pass = (_WINDOW, 1) if schedule is None else (1, MINIBATCH_STEPS)
    backend = choose_backend(corpus, k, _TYPICAL_STEPS)

    def run(leave_out: bool) -> Inference:
        if schedule is None:
            topics, batch = initial_topics(corpus, k, priors, backend, seed), split_rows(corpus, k)
            passes = (topics.learn_batch(batch, leave_out) for _ in range(max_iter))
        else:
            topics = topics_of_sample(corpus, k, priors, backend, seed)
            passes = (topics.learn_minibatches(corpus, schedule, n_documents, seed) for _ in range(max_iter))
        perplexities = []
        for likelihood in passes:
            perplexities.append(float(np.exp(-likelihood / n_tokens)))
            progress.report("passes", len(perplexities))
            limit = _CONVERGED * steps_per_pass * perplexities[-1] if tol is None else tol
            if _has_converged(perplexities, window, limit):
                return Inference(topics, perplexities, converged=True)
        return Inference(topics, perplexities, converged=False)

    with pool.serial_blas():
        found = run(leave_out=True)
        has_rare_words = n_tokens < _RARE_WORDS * np.count_nonzero(word_totals(corpus))
        if schedule is None and has_rare_words and _has_duplicates(found.topics):
            # A word that occurs once says nothing about itself when its own share is left out.
            found = run(leave_out=False)
    return found


def warn_if_unconverged(found: Inference) -> None:
    """Say how far the fit had come."""
    if not found.converged:
        warn_unconverged(
            Message(
                f"The topics stopped at $limit, with the perplexity at {found.perplexities[-1]:.6g} and "
                f"falling by {_fall(found.perplexities, 1):.3g} a pass. Raise $name.",
                limit=Parameter("max_iter", len(found.perplexities)),
                name=Parameter("max_iter"),
            )
        )


def initial_topics(corpus: csr_array, k: int, priors: Priors, backend: Cvb0Backend, seed: int) -> Topics:
    """Topics that are nearly alike, tilted by the singular vectors of the corpus."""
    require_memory(
        8 * k * corpus.shape[1] * (6 + pool.cpus()),
        f"Finding {k:,} topics of {corpus.shape[1]:,} words",
        "Ask for fewer topics, or cut the vocabulary.",
    )
    totals = word_totals(corpus)
    counts = column_shares(InMemory(corpus), totals, k, seed) * totals[:, None]
    return Topics(counts, priors, backend, n_seen=corpus.shape[0])


def topics_of_sample(corpus: csr_array, k: int, priors: Priors, backend: Cvb0Backend, seed: int) -> Topics:
    """Rough topics for minibatches to go on from, since their small steps separate like topics slowly."""
    if corpus.nnz > _SAMPLE_ENTRIES:
        size = max(1, corpus.shape[0] * _SAMPLE_ENTRIES // corpus.nnz)
        sample: csr_array = sample_rows(InMemory(corpus), size, seed)[0]
        corpus = sample if sample.data.any() else corpus
    topics, batch = initial_topics(corpus, k, priors, backend, seed), split_rows(corpus, k)
    # Topics fitted closely to a few documents would be hard to move later.
    for _ in range(min(_SAMPLE_PASSES, corpus.shape[0] // (4 * k))):
        topics.learn_batch(batch)
    return Topics(topics.counts, priors, backend, topics.n_seen)


def _has_converged(perplexities: list[float], window: int, limit: float) -> bool:
    if len(perplexities) <= 2 * window or _fall(perplexities, window) >= limit:
        return False
    # Progress is also slow at first, while the topics are still alike, but then it is speeding up.
    third_last, second_last, last = perplexities[-3:]
    return second_last - last <= max(third_last - second_last, 1e-6 * last)


def _fall(perplexities: list[float], window: int) -> float:
    recent = perplexities[-window - 1 :]
    return (recent[0] - recent[-1]) / max(len(recent) - 1, 1)


def _has_duplicates(topics: Topics) -> bool:
    directions = topics.counts / (np.linalg.norm(topics.counts, axis=0) + 1e-30)
    return bool(np.triu(directions.T @ directions, 1).max() > _DUPLICATE_COSINE)
