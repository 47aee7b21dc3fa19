"""Texts to a matrix of term counts.

A corpus repeats its words, so a large one is first broken at spaces and punctuation by Arrow, and Python
looks only at each distinct piece: (documents × pieces) · (pieces × terms).
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from fewdims.matrix import pool, progress

from .words import Analyzer, without_attachments

_FEW_CHARACTERS = 20_000
_BATCH_CHARACTERS = 1 << 21
# For bytes.translate: ASCII letters go to lower case, and all other ASCII but digits to spaces.
_PIECES = bytes(code if code > 127 or chr(code).isalnum() else 32 for code in range(256)).lower()


def count_terms(texts: Sequence[str], analyze: Analyzer) -> tuple[sparse.csr_array, list[str]]:
    """How often each text holds each term, and the terms. Neither they nor a row's entries are sorted."""
    ends = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)))
    if not (analyze.is_local and len(texts) and ends[-1] > _FEW_CHARACTERS):
        counts, terms = _tally(texts, analyze)
        counts.sum_duplicates()
        return counts, terms

    import pyarrow as pa

    edges = np.unique([0, *np.searchsorted(ends, np.arange(0, ends[-1], _BATCH_CHARACTERS)), len(texts)])
    batches = pool.each(lambda span: _pieces(texts[slice(*span)]), pairwise(edges))
    numbered = pa.chunked_array([pieces for _, pieces in batches]).dictionary_encode()
    by_piece, terms = _terms_of(numbered.chunks[-1].dictionary, analyze)
    parts = zip((held for held, _ in batches), numbered.chunks, strict=True)
    rows = pool.each(lambda part: part[0] @ by_piece[part[1].indices.to_numpy()], parts)
    return sparse.vstack(rows, "csr"), terms


def _pieces(texts: Sequence[str]) -> tuple[sparse.csr_array, Any]:
    """Which pieces each text holds, with an entry for each occurrence, and the distinct pieces."""
    import pyarrow as pa
    import pyarrow.compute as pc

    spaced = [without_attachments(text).encode(errors="replace").translate(_PIECES) for text in texts]
    lists = pc.ascii_split_whitespace(pa.array(spaced, pa.large_binary()).view(pa.large_string()))
    pieces = lists.values.dictionary_encode()
    return _ones(
        pieces.indices.to_numpy(), lists.offsets.to_numpy(), len(pieces.dictionary)
    ), pieces.dictionary


def _terms_of(pieces: Any, analyze: Analyzer) -> tuple[sparse.csr_array, list[str]]:
    """Which terms each piece holds. Most pieces of English are one plain word, and need no closer look."""
    import pyarrow as pa
    import pyarrow.compute as pc

    stopped = pc.is_in(pieces, pa.array(analyze.stop_words, pieces.type))
    plain = np.asarray(pc.and_not(pc.match_substring_regex(pieces, "^[a-z][a-z0-9]+$"), stopped))
    words = pieces.filter(plain).to_pylist()
    others, terms = _tally(pieces.filter(~plain).to_pylist(), analyze, words)
    both = sparse.vstack([sparse.eye_array(len(words), len(terms), dtype=np.int32, format="csr"), others])
    return both[np.argsort(np.argsort(~plain, kind="stable"), kind="stable")], terms


def _tally(
    texts: Sequence[str], analyze: Analyzer, first: Sequence[str] = ()
) -> tuple[sparse.csr_array, list[str]]:
    numbers: dict[str, int] = defaultdict(count(len(first)).__next__, zip(first, count()))
    columns: list[int] = []
    starts = [0]
    for text in texts:
        columns += map(numbers.__getitem__, analyze(text))
        starts.append(len(columns))
        if not len(starts) % 4096:
            progress.report("words", len(starts), len(texts))
    return _ones(np.array(columns, np.int32), np.array(starts), len(numbers)), list(numbers)


def _ones(columns: np.ndarray, starts: np.ndarray, width: int) -> sparse.csr_array:
    starts = starts.astype(sparse.get_index_dtype(maxval=len(columns)), copy=False)
    return sparse.csr_array((np.ones(len(columns), np.int32), columns, starts), (len(starts) - 1, width))
