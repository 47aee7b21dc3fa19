"""The terms of a large corpus.

A corpus repeats its words, so Arrow first breaks it into pieces, at spaces and ASCII punctuation, and Python
looks only at each distinct piece.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from fewdims.matrix import pool

from .counting import Batch
from .words import SPACES, Analyzer, without_attachments

_BATCH_CHARACTERS = 1 << 19
_SPACES = SPACES.replace(b"\0", b" ")


def find_in_bulk(texts: Sequence[str], analyze: Analyzer) -> tuple[np.ndarray, list[Batch]]:
    ends = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)))
    edges = np.unique([0, *np.searchsorted(ends, np.arange(0, ends[-1], _BATCH_CHARACTERS)), len(texts)])
    split = pool.each(lambda span: _split(_pieces(texts[slice(*span)])), pairwise(edges))
    words, batches = _as_words(*_united(split), analyze)
    if analyze.ngram_range != (1, 1):
        words, batches = _united(pool.each(lambda batch: _joined(batch, words, analyze.sizes), batches))
    return words.to_numpy(zero_copy_only=False), batches


def _pieces(texts: Sequence[str]) -> Any:
    """The texts with spaces for their ASCII punctuation. No word reaches across those."""
    raw = pa.array([without_attachments(t).encode("utf-8", "replace") for t in texts], pa.large_binary())
    spaced = pa.py_buffer(raw.buffers()[2].to_pybytes().translate(_SPACES))
    return pa.Array.from_buffers(pa.large_string(), len(raw), [*raw.buffers()[:2], spaced])


def _split(texts: Any) -> tuple[np.ndarray, Any]:
    """Where each text starts among the parts between spaces, and those parts, encoded."""
    lists = pc.ascii_split_whitespace(texts)
    return lists.offsets.to_numpy(), lists.values.dictionary_encode()


def _united(split: list[tuple[np.ndarray, Any]]) -> tuple[Any, list[Batch]]:
    """The distinct strings of all batches, and each batch in those numbers."""
    united = pa.concat_arrays([coded.dictionary for _, coded in split]).dictionary_encode()
    numbers = np.split(united.indices.to_numpy(), np.cumsum([len(coded.dictionary) for _, coded in split]))
    pairs = zip(split, numbers, strict=False)
    return united.dictionary, [
        Batch(starts, own.take(coded.indices.to_numpy())) for (starts, coded), own in pairs
    ]


def _as_words(found: Any, batches: list[Batch], analyze: Analyzer) -> tuple[Any, list[Batch]]:
    """Put each piece's words in its place. An ASCII piece is one word or none."""
    is_plain = np.asarray(pc.string_is_ascii(found))
    spaced = pa.array(analyze.spaced(_listed(found.filter(~is_plain))), found.type)
    starts, runs = _split(pa.concat_arrays([found.filter(is_plain), spaced]))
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
    stopped = pc.is_in(runs, pa.array(analyze.stop_words, runs.type))
    kept = np.asarray(pc.and_not(pc.utf8_is_alpha(runs), stopped)) & (np.asarray(pc.utf8_length(runs)) > 1)
    kept[~kept] = analyze.keeps(_listed(runs.filter(~kept)))
    return kept


def _listed(strings: Any) -> list[str]:
    return strings.to_numpy(zero_copy_only=False).tolist()  # Several times faster than to_pylist.


def _joined(batch: Batch, words: Any, sizes: range) -> tuple[np.ndarray, Any]:
    """The terms of so many words in a row, as `_split` gives parts."""
    room = batch.starts[1:][batch.rows()] - np.arange(len(batch.numbers))
    firsts, lengths = np.nonzero(room[:, None] >= sizes)
    lengths += sizes.start
    ends = lengths.cumsum()
    places = (firsts + lengths - ends).repeat(lengths) + np.arange(lengths.sum())
    lists = pa.LargeListArray.from_arrays(np.append(0, ends), words.take(batch.numbers[places]))
    terms = pc.binary_join(lists, pa.scalar(" ", words.type))
    return firsts.searchsorted(batch.starts), terms.dictionary_encode()
