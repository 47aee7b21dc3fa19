"""The word-topic counts of latent Dirichlet allocation, and the steps that improve and apply them.

Minibatches blend their counts in at a falling rate (stochastic CVB0; Foulds and others, 2013), and the full
batch is the case of rate 1.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from fewdims.decomposition.nmf.factors import (
    FLOAT32,
    Iterates,
    iterates,
    padded,
    update_in_parallel,
)
from fewdims.decomposition.nmf.kullback_leibler import WIDTH_STEP
from fewdims.decomposition.nmf.multiplicative import log_likelihood
from fewdims.kernels.buffers import aligned, ceil_div, round_up
from fewdims.kernels.switch import Job
from fewdims.matrix import blocks, pool

from .counts import document_lengths
from .cvb0 import Cvb0Backend, DocumentRule, PortableCvb0, WordRule

# The most steps on each document of a minibatch, and the change of each of its counts at which it stops.
MINIBATCH_STEPS, _MINIBATCH_TOL = 12, 0.01
_BATCH_MOMENTUM, _FOLD_IN_MOMENTUM = 0.92, 0.5
_CELLS_PER_TASK = 2**18
# Portable time for one entry and topic in a step, and for a step however few they are.
_CELL_SECONDS, _STEP_SECONDS = 4e-9, 5e-5


@dataclass(frozen=True)
class Priors:
    """The pseudo-counts of each topic in a document, and of each word in a topic."""

    alpha: float
    beta: float


@dataclass(frozen=True)
class Schedule:
    """Minibatch t has ``size`` documents and the learning rate ``(offset + t) ** -decay``."""

    size: int
    offset: float
    decay: float


def _compiled() -> Cvb0Backend:
    from .cvb0_kernels import CompiledCvb0

    return CompiledCvb0()


def _example(backend: Cvb0Backend, variant: str) -> list[np.ndarray]:
    random, k = np.random.default_rng(0), int(variant.partition("x")[2]) - 1
    block = csr_array(random.poisson(0.3, (70, 90)).astype(np.float32))
    topics = Topics(random.gamma(0.5, 4, (90, k)), Priors(0.1, 0.2), backend, n_seen=70)
    likelihoods = [topics.learn_batch([block]) for _ in range(2)]
    topics.learn_minibatches(block, Schedule(35, 1, 0.5), 70, seed=0)
    return [topics.document_counts, topics.counts, np.array(likelihoods, np.float32)]


CVB0: Job[Cvb0Backend] = Job("cvb0", PortableCvb0(), _compiled, _example, ("float32x16", "float32x24"))


def choose_backend(documents: csr_array, k: int, n_steps: int) -> Cvb0Backend:
    """The backend for about so many steps on each document."""
    seconds = n_steps * (_STEP_SECONDS + _CELL_SECONDS * documents.nnz * k)
    return CVB0.choose(f"float32x{round_up(k, WIDTH_STEP)}", seconds)


class Topics:
    """N_wk: the expected count of each word (a row) in each topic, for ``n_seen`` documents."""

    def __init__(
        self, counts: np.ndarray, priors: Priors, backend: Cvb0Backend, n_seen: float, n_batches: int = 0
    ) -> None:
        self.priors, self.backend, self.k = priors, backend, counts.shape[1]
        self.n_seen, self.n_batches = n_seen, n_batches
        self.width = round_up(self.k, backend.lanes)
        self.words = iterates(counts, self.width, FLOAT32)
        self.words[1][:] += priors.beta
        self.totals = np.ones(len(counts)) @ counts + len(counts) * priors.beta  # N_k + Vβ
        self.documents: list[Iterates] = []  # N_dk for each block, which only `learn_batch` keeps
        self._tallies: dict[int, np.ndarray] = {}  # for each block, kept since fresh memory is slow to touch

    @property
    def counts(self) -> np.ndarray:
        return self.words[0][:, : self.k]

    @property
    def document_counts(self) -> np.ndarray:
        """N_dk after `learn_batch`."""
        return np.concatenate([value[:, : self.k] for value, _ in self.documents])

    def learn_batch(self, batch: list[csr_array], leave_out: bool = True) -> float:
        """One step on the whole corpus, in the same blocks each time. Returns the log-likelihood of each word
        given the rest. Without ``leave_out``, a word's own share stays in N_wk.
        """
        self.documents = self.documents or self._new_documents(batch)
        alpha, beta = self.priors.alpha, self.priors.beta
        rule = DocumentRule(alpha, beta, float(leave_out), _BATCH_MOMENTUM, tol=0, max_steps=1)
        return self._step(batch, self.documents, rule, WordRule(0, 1, _BATCH_MOMENTUM, beta))

    def learn_minibatches(self, corpus: csr_array, schedule: Schedule, max_seen: float, seed: int) -> float:
        """One pass in a random order, and its log-likelihood. ``n_seen`` grows up to ``max_seen``."""
        alpha, beta = self.priors.alpha, self.priors.beta
        rule = DocumentRule(alpha, beta, 0, _FOLD_IN_MOMENTUM, _MINIBATCH_TOL * self.k, MINIBATCH_STEPS)
        order, likelihood = np.random.default_rng([seed, self.n_batches]).permutation(corpus.shape[0]), 0.0
        for rows in np.array_split(order, ceil_div(len(order), schedule.size)):
            n_seen = min(self.n_seen + len(rows), max_seen)
            rate = (schedule.offset + self.n_batches + 1) ** -schedule.decay
            blend = WordRule((1 - rate) * n_seen / self.n_seen, rate * n_seen / len(rows), 0, beta)
            batch = split_rows(corpus if len(rows) == len(order) else corpus[np.sort(rows)], self.k)
            likelihood += self._step(batch, self._new_documents(batch), rule, blend)
            self.n_seen = n_seen
        return likelihood

    def _new_documents(self, batch: list[csr_array]) -> list[Iterates]:
        return [_even_counts(block, self.k, self.width) for block in batch]

    def _step(
        self, batch: list[csr_array], counts: list[Iterates], rule: DocumentRule, blend: WordRule
    ) -> float:
        scales = _scales(self.totals, self.width)

        def update_block(index: int) -> tuple[list[np.ndarray], float]:
            if index not in self._tallies:
                self._tallies[index] = aligned(self.words[0].shape, FLOAT32)
            block, tallies = batch[index], self._tallies[index]
            tallies.fill(0)
            fitted = self.backend.update_documents(block, counts[index], self.words[1], scales, rule, tallies)
            lengths = counts[index][0] @ np.ones(self.width, np.float32)
            other_words = np.maximum(lengths - 1, 0) + np.float32(self.k * rule.alpha)
            return [tallies], log_likelihood(block.data, fitted) - log_likelihood(lengths, other_words)

        tallies, likelihood = pool.fold(update_block, len(batch))
        self.totals = update_in_parallel(
            lambda rows, words: self.backend.update_words(rows, words, blend), tallies, self.words
        )[: self.k]
        self.n_batches += 1
        return likelihood


def fold_in(corpus: csr_array, topics: np.ndarray, priors: Priors, max_steps: int, tol: float) -> np.ndarray:
    """N_dk of new documents. ``topics`` holds N_wk + β, a topic in each row; ``tol`` is a mean change."""
    k, totals = len(topics), topics @ np.ones(topics.shape[1], topics.dtype)
    if 0 < corpus.nnz < corpus.shape[1]:  # A few documents need only their own words laid out.
        topics = topics.take(corpus.indices, axis=1)
        corpus = csr_array(
            (corpus.data.astype(np.float32), np.arange(corpus.nnz), corpus.indptr),
            (corpus.shape[0], corpus.nnz),
        )
    backend = choose_backend(corpus, k, 2 * MINIBATCH_STEPS)
    width = round_up(k, backend.lanes)
    words, scales = padded(topics.T, width, FLOAT32), _scales(totals, width)
    rule = DocumentRule(priors.alpha, priors.beta, 0, _FOLD_IN_MOMENTUM, tol * k, max_steps)

    def solve(block: csr_array) -> np.ndarray:
        counts = _even_counts(block, k, width)
        backend.update_documents(block, counts, words, scales, rule, None)
        return counts[0][:, :k]

    return np.concatenate(pool.each(solve, split_rows(corpus, k * MINIBATCH_STEPS)), dtype=np.float64)


def split_rows(corpus: csr_array, cells_per_entry: int) -> list[csr_array]:
    """A float32 block for each CPU, if the work repays it. A few topics cost as much as a whole vector."""
    corpus = blocks.to_csr(corpus, FLOAT32)
    n_blocks = min(pool.cpus(), corpus.nnz * max(cells_per_entry, WIDTH_STEP) // _CELLS_PER_TASK)
    if n_blocks < 2:
        return [corpus]
    edges = corpus.indptr.searchsorted(np.arange(n_blocks) * corpus.nnz // n_blocks).tolist()
    return [blocks.slice_rows(corpus, *span) for span in pairwise(sorted({*edges, corpus.shape[0]}))]


def _even_counts(block: csr_array, k: int, width: int) -> Iterates:
    return iterates(np.repeat(document_lengths(block)[:, None] / k, k, axis=1), width, FLOAT32)


def _scales(totals: np.ndarray, width: int) -> np.ndarray:
    scales = np.zeros(width, np.float32)
    scales[: len(totals)] = 1 / totals
    return scales
