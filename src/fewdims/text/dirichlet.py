"""Collapsed variational inference for latent Dirichlet allocation (CVB0; Asuncion and others, 2009).

A word's share in topic k is proportional to (N_wk + β) · (N_dk + α) / (N_k + Vβ), with its own share left
out of the counts. That share is estimated from the counts afresh rather than stored, so memory does not
grow with the words. Minibatches blend their counts in at a falling rate (Foulds and others, 2013), and
the full batch is the case of rate 1.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from fewdims.linalg import warn_unconverged
from fewdims.matrix import Block, InMemory, pool, progress, require_memory, sample_rows
from fewdims.matrix.sparse_compiled import rows_of
from fewdims.nmf import column_sums
from fewdims.nmf.kullback_kernels import log_sum
from fewdims.nmf.layout import Layout, Pair, accumulate, block_cells
from fewdims.nmf.start import leanings
from fewdims.simd.rows import width_token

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


@dataclass(frozen=True)
class Priors:
    alpha: float  # of a document's topics
    beta: float  # of a topic's words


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
        self.words, self.token = self.layout.paired(counts), width_token(self.layout.width)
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
        topics, batch, own_counts = cls.started(documents, k, priors, seed), InMemory(documents), None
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

    def fold_in(self, documents: csr_array, steps: int, tol: float) -> np.ndarray:
        """Each document's expected count in each topic."""
        settings, nothing = self._settings(0, _FOLD_IN_PUSH, tol), np.empty((0, 0), np.float32)

        def step(block: Block, _: None) -> tuple[np.ndarray, None]:
            pair = self._even(block)
            self._update(block, pair, settings, steps, nothing)
            return pair[0][:, : self.layout.k], None

        return InMemory(documents).sweep(step, cells=2**16)[0]

    def learn(
        self, batch: InMemory, documents: Pair | None, rate: float = 1, n_seen: float | None = None
    ) -> tuple[Pair, float]:
        """One step on the full batch, or on a minibatch that brings the documents seen to ``n_seen``.

        ``documents`` are the batch's own counts, which only the full batch keeps from step to step.
        Returns them, and the log-likelihood of the batch, each word given the rest of its document.
        """
        full, n_seen = n_seen is None, n_seen or self.n_seen
        push, steps = (_PUSH, 1) if full else (_FOLD_IN_PUSH, _MINIBATCH_STEPS)
        settings = self._settings(full and self.leaves_out, push, 0.01)

        def step(block: Block, pair: Pair | None) -> tuple[Pair | None, tuple[np.ndarray, float]]:
            pair, tallies = pair or self._even(block), self.layout.zeros(block.shape[1])
            fitted = self._update(block, pair, settings, steps, tallies)
            sizes = pair[0] @ np.ones(self.layout.width, np.float32)
            rest = np.maximum(sizes - 1, 0) + self.layout.k * settings[0]
            return pair if full else None, (
                tallies,
                log_sum(rows_of(block)[2], fitted) - log_sum(sizes, rest),
            )

        cells = block_cells(batch)
        documents, (tallies, likelihood) = batch.sweep(step, state=documents, merge=accumulate, cells=cells)
        kept, added = (1 - rate) * n_seen / self.n_seen, rate * n_seen / batch.shape[0]

        def blend(tallies: np.ndarray, words: Pair) -> tuple[Pair, np.ndarray]:
            sizes = np.zeros(self.layout.width)
            update_words(tallies, *words, kept, added, push * full, self.priors.beta, sizes, self.token)
            return words, sizes[: self.layout.k]

        self.totals = self.layout.by_columns(blend, tallies, self.words)[1]
        self.n_batches, self.n_seen = self.n_batches + 1, n_seen
        return documents, likelihood

    def learn_in_minibatches(
        self, documents: csr_array, schedule: Schedule, n_most: float, seed: int
    ) -> float:
        """One pass in a random order. The counts stand for the documents seen so far, up to ``n_most``."""
        order, likelihood = np.random.default_rng([seed, self.n_batches]).permutation(documents.shape[0]), 0.0
        for numbers in np.array_split(order, -(-len(order) // schedule.size)):
            n_seen = min(self.n_seen + len(numbers), n_most)
            rate = (schedule.offset + self.n_batches + 1) ** -schedule.decay
            likelihood += self.learn(InMemory(documents[np.sort(numbers)]), None, rate, n_seen)[1]
        return likelihood

    def _settings(self, counted: float, push: float, tol: float) -> np.ndarray:
        return np.array([self.priors.alpha, self.priors.beta, counted, push, tol * self.layout.k], np.float32)

    def _even(self, block: Block) -> Pair:
        return self.layout.paired(lengths(block)[:, None] / self.layout.k)

    def _update(
        self, block: Block, pair: Pair, settings: np.ndarray, steps: int, tallies: np.ndarray
    ) -> np.ndarray:
        scales, fitted = np.zeros(self.layout.width, np.float32), np.empty(block.nnz, np.float32)
        scales[: self.layout.k] = 1 / self.totals
        update_documents(
            rows_of(block), pair, self.words[1], scales, settings, steps, tallies, fitted, self.token
        )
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
    batch = InMemory(documents)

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
        scant = schedule is None and n_tokens < _SCANT * np.count_nonzero(column_sums(batch))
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
