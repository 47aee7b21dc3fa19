"""Texts to a matrix of term counts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fewdims.matrix import pool, progress

from .words import Analyzer

_FEW_CHARACTERS = 20_000
_NO_COUNTS = (np.empty(0, np.int32),) * 3


class Batch(NamedTuple):
    """Text i holds ``numbers[starts[i]:starts[i + 1]]``."""

    starts: np.ndarray
    numbers: np.ndarray

    def rows(self) -> np.ndarray:
        return np.arange(len(self.starts) - 1).repeat(self.starts[1:] - self.starts[:-1])


@dataclass(frozen=True)
class Occurrences:
    """The distinct terms, in no order, and the number of each one that each text holds."""

    terms: np.ndarray
    batches: list[Batch]

    def counts(self, columns: np.ndarray, width: int) -> sparse.csr_matrix:
        """Counts with each term in its column, or left out where that is −1."""
        parts = pool.each(lambda batch: _tallied(batch, columns, width), self.batches)
        counts, places, sizes = map(np.concatenate, zip(*parts, _NO_COUNTS, strict=True))
        starts = np.zeros(len(sizes) + 1, np.int32 if len(counts) < 2**31 else np.int64)
        sizes.cumsum(out=starts[1:])
        return sparse.csr_matrix((counts, places, starts), (len(sizes), width))


def _tallied(batch: Batch, columns: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The counts in order, their columns, and how many each text has. One sort does it all."""
    places, origins = columns.take(batch.numbers), np.arange(len(batch.starts)) * width
    kind = np.int32 if origins[-1] < 2**31 else np.int64  # Narrow numbers sort twice as fast.
    cells = (batch.rows() * width + places)[places >= 0].astype(kind)
    cells.sort()
    is_edge = np.ones(len(cells) + 1, bool)
    np.not_equal(cells[1:], cells[:-1], out=is_edge[1:-1])
    edges = is_edge.nonzero()[0]
    cells = cells[edges[:-1]]
    starts = cells.searchsorted(origins.astype(kind))
    counts, places = (edges[1:] - edges[:-1]).astype(np.int32), (cells % width).astype(np.int32)
    return counts, places, starts[1:] - starts[:-1]


def find_terms(texts: Sequence[str], analyze: Analyzer) -> Occurrences:
    if sum(map(len, texts)) > _FEW_CHARACTERS and analyze.is_local:
        from .bulk import find_in_bulk

        return find_in_bulk(texts, analyze)
    known: dict[str, int] = defaultdict(count().__next__)
    numbers: list[int] = []
    starts = [0]
    for text in texts:
        numbers += map(known.__getitem__, analyze(text))
        starts.append(len(numbers))
        if not len(starts) % 4096:
            progress.report("words", len(starts), len(texts))
    batches = [Batch(np.array(starts), np.array(numbers, np.int32))] if texts else []
    return Occurrences(np.fromiter(known, object, len(known)), batches)
