"""Texts as sequences of numbered tokens, and those as a matrix of counts. Arrow numbers the strings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from fewdims.kernels.buffers import ceil_div
from fewdims.matrix import pool, progress

from .words import INNER_SPACE, Analyzer

# A batch is small enough to stay in cache. The smallest that repays a thread is of Chinese text.
_BATCH_CHARACTERS, _THREAD_CHARACTERS = 2**19, 2**14


class Batch(NamedTuple):
    """Text i is ``numbers[starts[i]:starts[i + 1]]``."""

    starts: np.ndarray
    numbers: np.ndarray


@dataclass(frozen=True)
class Sequences:
    """Texts as numbers, each of which is a position in ``terms``."""

    terms: np.ndarray  # distinct strings
    batches: list[Batch]

    def terms_by(self, analyzer: Analyzer) -> "Sequences":
        """These tokens as the analyzer's terms: its words, or n-grams of them."""
        words = self.only(np.flatnonzero(analyzer.are_words(self.terms.tolist())))
        if analyzer.ngram_sizes == range(1, 2):
            return words
        strings = pa.array(words.terms, pa.large_string())
        return _united(pool.each(lambda batch: _ngrams(batch, strings, analyzer.ngram_sizes), words.batches))

    def only(self, kept: np.ndarray) -> "Sequences":
        """The sequences without the other terms. Term ``kept[i]`` gets the number i."""
        numbers = np.full(len(self.terms), -1, np.int32)
        numbers[kept] = np.arange(len(kept))

        def filtered(batch: Batch) -> Batch:
            renumbered = numbers.take(batch.numbers)
            places = np.flatnonzero(renumbered >= 0)
            return Batch(places.searchsorted(batch.starts), renumbered.take(places))

        return Sequences(self.terms[kept], pool.each(filtered, self.batches))

    def alphabetical(self, chosen: np.ndarray) -> np.ndarray:
        """These positions in the order of their terms."""
        return chosen[np.asarray(pc.sort_indices(pa.array(self.terms[chosen], pa.large_string())))]

    def counts(self, columns: np.ndarray | None = None, width: int | None = None) -> csr_matrix:
        """How often each text holds each term. ``columns`` places each term among ``width``, or is −1."""
        n_columns = len(self.terms) if width is None else width
        parts = pool.each(lambda batch: _tally(batch, columns, n_columns), self.batches)
        counts, indices, sizes = (np.concatenate(part) for part in zip(*parts, strict=True))
        indptr = np.zeros(len(sizes) + 1, np.int32 if len(counts) < 2**31 else np.int64)
        sizes.cumsum(out=indptr[1:])
        return csr_matrix((counts, indices, indptr), (len(sizes), n_columns))


def tokenize(texts: Sequence[str], analyzer: Analyzer) -> Sequences:
    """All the tokens of the texts."""

    def split(span: tuple[int, int]) -> tuple[np.ndarray, pa.DictionaryArray]:
        tokens = pc.ascii_split_whitespace(pa.array(analyzer.spaced(texts[slice(*span)]), pa.large_string()))
        progress.report("words", span[1], len(texts))
        return tokens.offsets.to_numpy(), tokens.values.dictionary_encode()

    found = _united(pool.each(split, _spans(texts)))
    if analyzer.dictionary:
        found.terms[:] = [token.replace(INNER_SPACE, " ") for token in found.terms]
    return found


def _spans(texts: Sequence[str]) -> Iterable[tuple[int, int]]:
    """The first and the end of each batch."""
    total = sum(map(len, texts))
    n_batches = max(ceil_div(total, _BATCH_CHARACTERS), min(pool.cpus(), total // _THREAD_CHARACTERS))
    if n_batches < 2:
        return [(0, len(texts))]
    ends = np.fromiter(map(len, texts), np.int64, len(texts)).cumsum()
    return pairwise(
        sorted({*ends.searchsorted(np.arange(n_batches) * total // n_batches).tolist(), len(texts)})
    )


def _united(parts: list[tuple[np.ndarray, pa.DictionaryArray]]) -> Sequences:
    """Batches that each number their own strings, in one numbering."""
    unified = pa.chunked_array([coded for _, coded in parts]).unify_dictionaries().chunks
    batches = [
        Batch(starts, coded.indices.to_numpy()) for (starts, _), coded in zip(parts, unified, strict=True)
    ]
    return Sequences(unified[0].dictionary.to_numpy(zero_copy_only=False), batches)


def _ngrams(batch: Batch, words: pa.Array, sizes: range) -> tuple[np.ndarray, pa.DictionaryArray]:
    """Where each text starts among the n-grams of a batch of words, and those n-grams."""
    words_left = batch.starts[1:].repeat(np.diff(batch.starts)) - np.arange(len(batch.numbers))
    firsts, lengths = np.nonzero(words_left[:, None] >= sizes)
    lengths += sizes.start
    ends = lengths.cumsum()
    places = (firsts + lengths - ends).repeat(lengths) + np.arange(lengths.sum())
    lists = pa.LargeListArray.from_arrays(np.append(0, ends), words.take(batch.numbers[places]))
    return firsts.searchsorted(batch.starts), pc.binary_join(
        lists, pa.scalar(" ", words.type)
    ).dictionary_encode()


def _tally(batch: Batch, columns: np.ndarray | None, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A batch's counts, their columns, and how many each text has.

    One sort does it all, of keys that hold a row above a column. A column of −1 makes the whole key −1.
    32-bit keys sort twice as fast.
    """
    bits = width.bit_length()
    key_dtype: type[np.integer] = np.int32 if len(batch.starts) << bits < 2**31 else np.int64
    row_keys = np.arange(len(batch.starts), dtype=key_dtype) << bits
    keys = row_keys[:-1].repeat(batch.starts[1:] - batch.starts[:-1])
    keys |= batch.numbers if columns is None else columns.take(batch.numbers)
    keys.sort()
    keys = keys[keys.searchsorted(key_dtype(0)) :]
    is_edge = np.ones(len(keys) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=is_edge[1:-1])
    edges = is_edge.nonzero()[0]
    distinct = keys.take(edges[:-1])
    starts = distinct.searchsorted(row_keys)
    indices = (distinct & ((1 << bits) - 1)).astype(np.int32, copy=False)
    return (edges[1:] - edges[:-1]).astype(np.int32), indices, starts[1:] - starts[:-1]
