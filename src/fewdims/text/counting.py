"""Texts to a matrix of term counts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, count, repeat
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fewdims.matrix import pool, progress

from .words import Analyzer

_FEW_CHARACTERS = 1 << 16


class Batch(NamedTuple):
    """Text i holds the terms ``numbers[starts[i]:starts[i + 1]]``, less any that are −1."""

    starts: np.ndarray
    numbers: np.ndarray

    def rows(self, dtype: type = np.int64) -> np.ndarray:
        return np.arange(len(self.starts) - 1, dtype=dtype).repeat(self.starts[1:] - self.starts[:-1])


def find_terms(texts: Sequence[str], analyze: Analyzer) -> tuple[np.ndarray, list[Batch]]:
    """The distinct terms, in no order, and the texts in their numbers."""
    if _is_large(texts, analyze):
        from .bulk import find_in_bulk

        return find_in_bulk(texts, analyze)
    known: dict[str, int] = defaultdict(count().__next__)
    batches = _one_by_one(texts, analyze, lambda terms: map(known.__getitem__, terms))
    terms = np.fromiter(known, object, len(known))
    if analyze.ngram_range != (1, 1):
        return terms, batches
    kept = np.array(analyze.keeps(known), bool)
    return terms[kept], renumbered(batches, kept.cumsum() * kept - 1)


def find_known(texts: Sequence[str], analyze: Analyzer, vocabulary: Mapping[str, int]) -> list[Batch]:
    """The texts in the numbers of a vocabulary."""
    if not _is_large(texts, analyze):
        return _one_by_one(texts, analyze, lambda terms: map(vocabulary.get, terms, repeat(-1)))
    terms, batches = find_terms(texts, analyze)
    return renumbered(batches, np.fromiter(map(vocabulary.get, terms.tolist(), repeat(-1)), np.int32))


def renumbered(batches: list[Batch], numbers: np.ndarray) -> list[Batch]:
    table = np.concatenate([numbers, [-1]], dtype=np.int32)
    return [Batch(batch.starts, table.take(batch.numbers)) for batch in batches]


def tallies(batches: list[Batch], width: int) -> tuple[np.ndarray, ...]:
    """Each text's counts in order, their terms, and how many each text has."""
    parts = pool.each(lambda batch: _tallied(batch, width), batches)
    return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))


def as_counts(batches: list[Batch], width: int) -> sparse.csr_matrix:
    counts, places, sizes = tallies(batches, width)
    starts = np.zeros(len(sizes) + 1, np.int32 if len(counts) < 2**31 else np.int64)
    sizes.cumsum(out=starts[1:])
    return sparse.csr_matrix((counts, places, starts), (len(sizes), width))


def _tallied(batch: Batch, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One sort does it all, of numbers that hold a row above a term. A term of −1 makes the whole −1."""
    bits = width.bit_length()
    kind: type = np.int32 if len(batch.starts) << bits < 2**31 else np.int64  # These sort twice as fast.
    cells = batch.rows(kind) << bits | batch.numbers
    cells.sort()
    cells = cells[cells.searchsorted(kind(0)) :]
    is_edge = np.ones(len(cells) + 1, bool)
    np.not_equal(cells[1:], cells[:-1], out=is_edge[1:-1])
    edges = is_edge.nonzero()[0]
    cells = cells.take(edges[:-1])
    starts = cells.searchsorted(np.arange(len(batch.starts), dtype=kind) << bits)
    places = (cells & (1 << bits) - 1).astype(np.int32, copy=False)
    return (edges[1:] - edges[:-1]).astype(np.int32), places, starts[1:] - starts[:-1]


def _is_large(texts: Sequence[str], analyze: Analyzer) -> bool:
    return analyze.is_local and sum(map(len, texts)) > _FEW_CHARACTERS


def _one_by_one(texts: Sequence[str], analyze: Analyzer, number: Callable[..., Iterable[int]]) -> list[Batch]:
    """Single words come among other runs, which are quicker to weed out once they are distinct."""
    lengths, numbers = [0], list[int]()
    step = len(texts) * _FEW_CHARACTERS // (sum(map(len, texts)) + 1) + 1
    for at in range(0, len(texts), step):
        found = analyze.runs(texts[at : at + step])
        found = found if analyze.ngram_range == (1, 1) else list(map(analyze.terms, found))
        lengths += map(len, found)
        numbers += number(chain.from_iterable(found))
        progress.report("words", len(lengths) - 1, len(texts))
    return [Batch(np.array(lengths).cumsum(), np.fromiter(numbers, np.int32, len(numbers)))]
