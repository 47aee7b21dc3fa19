"""Texts to a matrix of term counts.

A corpus repeats its words, so Arrow first breaks a large one into pieces, at spaces and ASCII punctuation,
and Python looks only at each distinct piece.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fewdims.matrix import pool, progress

from .words import Analyzer, pieces, without_attachments

_FEW_CHARACTERS = 10_000
_BATCH_CHARACTERS = 1 << 19
_PIECES_A_TASK = 1_000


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


_NO_COUNTS = (np.empty(0, np.int32),) * 3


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
    return (
        (edges[1:] - edges[:-1]).astype(np.int32),
        (cells % width).astype(np.int32),
        starts[1:] - starts[:-1],
    )


def find_terms(texts: Sequence[str], analyze: Analyzer) -> Occurrences:
    if sum(map(len, texts)) <= _FEW_CHARACTERS or not analyze.is_local:
        return _one_by_one(texts, analyze)
    ends = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)))
    edges = np.unique([0, *np.searchsorted(ends, np.arange(0, ends[-1], _BATCH_CHARACTERS)), len(texts)])
    split = pool.each(
        lambda span: _split([pieces(without_attachments(text)) for text in texts[slice(*span)]]),
        pairwise(edges),
    )
    words, batches = _as_words(*_united(split), analyze)
    if analyze.ngram_range != (1, 1):
        words, batches = _united(pool.each(lambda batch: _joined(batch, words, analyze.sizes), batches))
    return Occurrences(words.to_numpy(zero_copy_only=False), batches)


def _one_by_one(texts: Sequence[str], analyze: Analyzer) -> Occurrences:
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


def _split(texts: Any) -> tuple[np.ndarray, Any]:
    """Where each text starts among the parts between spaces, and those parts, encoded."""
    import pyarrow as pa
    import pyarrow.compute as pc

    lists = pc.ascii_split_whitespace(pa.array(texts, pa.large_binary()).view(pa.large_string()))
    return lists.offsets.to_numpy(), lists.values.dictionary_encode()


def _united(split: list[tuple[np.ndarray, Any]]) -> tuple[Any, list[Batch]]:
    """The distinct strings of all batches, and each batch in those numbers."""
    import pyarrow as pa

    united = pa.concat_arrays([coded.dictionary for _, coded in split]).dictionary_encode()
    numbers = np.split(united.indices.to_numpy(), np.cumsum([len(coded.dictionary) for _, coded in split]))
    pairs = zip(split, numbers, strict=False)
    return united.dictionary, [
        Batch(starts, own.take(coded.indices.to_numpy())) for (starts, coded), own in pairs
    ]


def _as_words(found: Any, batches: list[Batch], analyze: Analyzer) -> tuple[Any, list[Batch]]:
    """Put each piece's words in its place. An ASCII piece is one word or none."""
    import pyarrow as pa
    import pyarrow.compute as pc

    is_plain = np.asarray(pc.string_is_ascii(found))
    others = _listed(found.filter(~is_plain))
    spaced = pool.each(
        lambda at: analyze.spaced(others[at : at + _PIECES_A_TASK]), range(0, len(others), _PIECES_A_TASK)
    )
    starts, runs = _split(
        pa.concat_arrays([found.filter(is_plain), *(pa.array(s, found.type) for s in spaced)])
    )
    kept = _kept(runs.dictionary, analyze)
    is_word = kept[numbers := runs.indices.to_numpy()]
    columns, starts = (kept.cumsum() - 1)[numbers[is_word]], np.append(0, is_word.cumsum())[starts]
    held = sparse.csr_matrix((np.ones(len(columns), bool), columns, starts), (len(found), len(kept) + 1))
    held = held[np.where(is_plain, is_plain.cumsum(), is_plain.sum() + (~is_plain).cumsum()) - 1]

    def expanded(batch: Batch) -> Batch:
        words = held[batch.numbers]
        return Batch(words.indptr[batch.starts], words.indices)

    return runs.dictionary.filter(kept), pool.each(expanded, batches)


def _kept(runs: Any, analyze: Analyzer) -> np.ndarray:
    """`Analyzer.keeps`. Most runs are several letters and no stop word, and need no closer look."""
    import pyarrow as pa
    import pyarrow.compute as pc

    stopped = pc.is_in(runs, pa.array(analyze.stop_words, runs.type))
    kept = np.asarray(pc.and_not(pc.utf8_is_alpha(runs), stopped)) & (np.asarray(pc.utf8_length(runs)) > 1)
    kept[~kept] = analyze.keeps(_listed(runs.filter(~kept)))
    return kept


def _listed(strings: Any) -> list[str]:
    return strings.to_numpy(zero_copy_only=False).tolist()  # Several times faster than to_pylist.


def _joined(batch: Batch, words: Any, sizes: range) -> tuple[np.ndarray, Any]:
    """The terms of so many words in a row, as `_split` gives parts."""
    import pyarrow as pa
    import pyarrow.compute as pc

    room = batch.starts[1:][batch.rows()] - np.arange(len(batch.numbers))
    firsts, lengths = np.nonzero(room[:, None] >= sizes)
    lengths += sizes.start
    ends = lengths.cumsum()
    places = (firsts + lengths - ends).repeat(lengths) + np.arange(lengths.sum())
    lists = pa.LargeListArray.from_arrays(np.append(0, ends), words.take(batch.numbers[places]))
    return firsts.searchsorted(batch.starts), pc.binary_join(
        lists, pa.scalar(" ", words.type)
    ).dictionary_encode()
