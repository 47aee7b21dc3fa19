"""Collapsed variational inference for latent Dirichlet allocation (CVB0; Asuncion and others, 2009).

A word's share in topic k is proportional to (N_wk + β) · (N_dk + α) / (N_k + Vβ), with its own share left
out of the counts. That share is estimated from the counts afresh rather than stored, so memory does not
grow with the words. Minibatches blend their counts in at a falling rate (Foulds and others, 2013), and
the full batch is the case of rate 1.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fewdims.decomposition.nmf import column_sums
from fewdims.decomposition.nmf.kullback_kernels import log_sum
from fewdims.decomposition.nmf.layout import Layout, Pair, accumulate, with_values
from fewdims.decomposition.nmf.start import leanings
from fewdims.kernels.simd.rows import width_token
from fewdims.linalg import warn_unconverged
from fewdims.matrix import Block, InMemory, pool, progress, require_memory, sample_rows
from fewdims.matrix.sparse import row_range
from fewdims.matrix.sparse_compiled import rows_of

from .dirichlet_kernels import update_documents, update_words
from .mixtures import lengths

_PUSH = 0.92
_FOLD_IN_PUSH = 0.5
_WINDOW = 5
# The fall in log perplexity, for each step over the documents, at which a fit has settled.
_SETTLED = 5e-4
_MINIBATCH_STEPS = 12
# Past either size, documents keep no counts between passes, and come in this many minibatches.
_DOCUMENT_BYTES, _BATCH_ENTRIES = 2**29, 2**24
_MINIBATCHES = 64
_SAMPLE_ENTRIES, _SAMPLE_PASSES = 2**20, 15
# Where words occur fewer times than this on average, topics may fail to part, and keep such a cosine.
_SCANT, _TWINS = 5, 0.9
_SHARES_A_TASK = 2**18


@dataclass(frozen=True)
class Priors:
    alpha: float  # of a document's topics
    beta: float  # of a topic's words

    def settings(self, counted: float, push: float, tol: float) -> np.ndarray:
        return np.array([self.alpha, self.beta, counted, push, tol], np.float32)


@dataclass(frozen=True)
class Schedule:
    """Minibatch t has ``size`` documents and the rate ``(offset + t) ** -decay``."""

    size: int
    offset: float
    decay: float


class Topics:
    """The expected count of each word in each topic, and the steps that improve it."""

    def __init__(self, counts: np.ndarray, priors: Priors, n_batches: int = 0, n_seen: float = 0) -> None:
        """``counts`` has a row for each word, and stands for ``n_seen`` documents."""
        self.layout, self.priors = Layout.of(counts.shape[1], np.float32, compiled=True), priors
        self.words = self.layout.paired(counts)
        self.words[1][:] += priors.beta
        self.totals = np.ones(len(counts)) @ counts + len(counts) * priors.beta  # N_k + Vβ
        self.n_batches, self.n_seen = n_batches, n_seen
        self.leaves_out = True  # whether a word's own share is taken out of its count in each topic

    @classmethod
    def started(cls, documents: csr_array, k: int, priors: Priors, seed: int) -> "Topics":
        """Topics that are nearly alike, and lean towards the main patterns of the documents."""
        require_memory(
            8 * k * documents.shape[1] * (6 + pool.cpus()),
            f"Finding {k:,} topics of {documents.shape[1]:,} words",
            "Ask for fewer topics, or cut the vocabulary.",
        )
        matrix = InMemory(documents)
        sums = column_sums(matrix)
        return cls(leanings(matrix, sums, k, seed) * sums[:, None], priors, n_seen=documents.shape[0])

    @classmethod
    def from_sample(cls, documents: csr_array, k: int, priors: Priors, seed: int) -> "Topics":
        """Rough topics for minibatches to go on from, since their small steps part like topics slowly."""
        if documents.nnz > _SAMPLE_ENTRIES:
            count = max(1, documents.shape[0] * _SAMPLE_ENTRIES // documents.nnz)
            sample = sample_rows(InMemory(documents), count, seed)[0]
            documents = sample if sample.data.any() else documents
        topics, batch, own_counts = cls.started(documents, k, priors, seed), _cut(documents, k), None
        # Topics fitted closely to a few documents would be hard to move later.
        for _ in range(min(_SAMPLE_PASSES, documents.shape[0] // (4 * k))):
            own_counts = topics.learn(batch, own_counts)[0]
        return cls(topics.counts, priors, n_seen=topics.n_seen)

    @property
    def counts(self) -> np.ndarray:
        return self.words[0][:, : self.layout.k]

    def have_twins(self) -> bool:
        directions = self.counts / (np.linalg.norm(self.counts, axis=0) + 1e-30)
        return bool(np.triu(directions.T @ directions, 1).max() > _TWINS)

    def learn(
        self, batch: list[Block], own: list[Pair] | None, rate: float = 1, n_seen: float | None = None
    ) -> tuple[list[Pair], float]:
        """One step on the full batch, or on a minibatch that brings the documents seen to ``n_seen``.

        ``own`` are the counts of the batch's documents, which only the full batch keeps from step to step.
        Returns them, and the log-likelihood of the batch, each word given the rest of its document.
        """
        full, n_seen = n_seen is None, n_seen or self.n_seen
        push, steps = (_PUSH, 1) if full else (_FOLD_IN_PUSH, _MINIBATCH_STEPS)
        layout, settings = (
            self.layout,
            self.priors.settings(full and self.leaves_out, push, 0.01 * self.layout.k),
        )

        def work(index: int) -> tuple[np.ndarray, list[Pair], float]:
            block, tallies = batch[index], layout.zeros(len(self.counts))
            pair = own[index] if own else layout.paired(lengths(block)[:, None] / layout.k)
            fitted = _update(block, pair, self.words[1], self.totals, settings, steps, tallies)
            sizes = pair[0] @ np.ones(layout.width, np.float32)
            rest = np.maximum(sizes - 1, 0) + layout.k * settings[0]
            return tallies, [pair], log_sum(rows_of(block)[2], fitted) - log_sum(sizes, rest)

        tallies, pairs, likelihood = pool.fold(work, len(batch), accumulate)
        kept, added = (1 - rate) * n_seen / self.n_seen, rate * n_seen / sum(len(pair[0]) for pair in pairs)

        def blend(tallies: np.ndarray, words: Pair) -> tuple[Pair, np.ndarray]:
            sizes, token = np.zeros(layout.width), width_token(layout.width)
            update_words(tallies, *words, kept, added, push * full, self.priors.beta, sizes, token)
            return words, sizes[: layout.k]

        self.totals = self.layout.by_columns(blend, tallies, self.words)[1]
        self.n_batches, self.n_seen = self.n_batches + 1, n_seen
        return pairs, likelihood

    def learn_in_minibatches(
        self, documents: csr_array, schedule: Schedule, n_most: float, seed: int
    ) -> float:
        """One pass in a random order. The counts stand for the documents seen so far, up to ``n_most``."""
        order, likelihood = np.random.default_rng([seed, self.n_batches]).permutation(documents.shape[0]), 0.0
        for numbers in np.array_split(order, -(-len(order) // schedule.size)):
            n_seen = min(self.n_seen + len(numbers), n_most)
            rate = (schedule.offset + self.n_batches + 1) ** -schedule.decay
            batch = documents if len(numbers) == len(order) else documents[np.sort(numbers)]
            likelihood += self.learn(_cut(batch, self.layout.k), None, rate, n_seen)[1]
        return likelihood


def fold_in(documents: csr_array, topics: np.ndarray, priors: Priors, steps: int, tol: float) -> np.ndarray:
    """Each document's expected count in each topic. ``topics`` holds counts plus β, a topic in each row."""
    k, totals = len(topics), topics @ np.ones(topics.shape[1], topics.dtype)
    if 0 < documents.nnz < documents.shape[1]:  # A few documents need only their own words laid out.
        topics, documents = topics.take(documents.indices, axis=1), with_values(documents, documents.data)
        documents.indices = np.arange(len(documents.indices), dtype=documents.indptr.dtype)
    layout, settings = Layout.of(k, np.float32, compiled=True), priors.settings(0, _FOLD_IN_PUSH, tol * k)
    words = layout.padded(topics.T)

    def work(block: Block) -> np.ndarray:
        pair = layout.paired(lengths(block)[:, None] / k)
        _update(block, pair, words, totals, settings, steps, np.empty((0, 0), np.float32))
        return pair[0][:, :k]

    return np.concatenate(pool.each(work, _cut(documents, k * _MINIBATCH_STEPS)), dtype=np.float64)


def _cut(documents: csr_array, shares: int) -> list[Block]:
    """A block for each CPU, if so many ``shares`` for each entry repay it. A sweep counts only entries."""
    if (count := min(pool.cpus(), documents.nnz * max(shares, 8) // _SHARES_A_TASK)) < 2:
        return [documents]
    edges = documents.indptr.searchsorted(np.arange(count) * documents.nnz // count).tolist()
    return [row_range(documents, *span) for span in pairwise(sorted({*edges, documents.shape[0]}))]


def _update(block: Block, pair: Pair, words: np.ndarray, totals: np.ndarray, *rest: Any) -> np.ndarray:
    scales, fitted = np.zeros(words.shape[1], np.float32), np.empty(block.nnz, np.float32)
    scales[: len(totals)] = 1 / totals
    update_documents(rows_of(block), pair, words, scales, *rest, fitted, width_token(len(scales)))
    return fitted


def fit_topics(
    documents: csr_array,
    k: int,
    priors: Priors,
    schedule: Schedule | None,
    *,
    seed: int,
    tol: float | None,
    max_passes: int,
) -> tuple[Topics, list[float]]:
    """Pass over the documents until their perplexity settles, and return it for each pass too.

    Without a ``schedule`` they are one batch, if their counts fit. ``tol`` is a fall in perplexity.
    """
    n_documents, n_tokens = documents.shape[0], float(documents.data.sum(dtype=np.float64))
    if schedule is None and (8 * n_documents * k > _DOCUMENT_BYTES or documents.nnz > _BATCH_ENTRIES):
        schedule = Schedule(-(-n_documents // _MINIBATCHES), 1, 0.6)
    window, steps = (_WINDOW, 1) if schedule is None else (1, _MINIBATCH_STEPS)
    batch = _cut(documents, k) if schedule is None else []

    def settle(topics: Topics) -> tuple[Topics, list[float], bool]:
        own_counts, history = None, []
        for done in range(1, max_passes + 1):
            if schedule is None:
                own_counts, likelihood = topics.learn(batch, own_counts)
            else:
                likelihood = topics.learn_in_minibatches(documents, schedule, n_documents, seed)
            history.append(float(np.exp(-likelihood / n_tokens)))
            progress.report("passes", done)
            limit = _SETTLED * steps * history[-1] if tol is None else tol
            if done > 2 * window and _fall(history, window) < limit and not _is_speeding_up(history):
                return topics, history, True
        return topics, history, False

    with pool.serial_blas():
        start = Topics.started if schedule is None else Topics.from_sample
        topics, history, settled = settle(start(documents, k, priors, seed))
        scant = schedule is None and n_tokens < _SCANT * np.count_nonzero(column_sums(InMemory(documents)))
        if scant and topics.have_twins():
            # A word that occurs once says nothing about itself when its own share is left out.
            topics = start(documents, k, priors, seed)
            topics.leaves_out = False
            topics, history, settled = settle(topics)
    if not settled:
        warn_unconverged(
            f"The topics stopped at max_iter={max_passes}, with the perplexity at {history[-1]:.6g} and "
            f"falling by {_fall(history, window):.3g} a pass. Raise max_iter."
        )
    return topics, history


def _is_speeding_up(history: list[float]) -> bool:
    """Progress is also slow at first, while the topics are still alike."""
    return history[-2] - history[-1] > max(history[-3] - history[-2], 1e-6 * history[-1])


def _fall(history: list[float], window: int) -> float:
    recent = history[-window - 1 :]
    return (recent[0] - recent[-1]) / max(len(recent) - 1, 1)
