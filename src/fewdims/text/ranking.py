"""The rows that best match a query, exactly: by cosine, by lexical scores, or by a blend of the two."""

from typing import NamedTuple

import numpy as np

# The share of a blended score that is lexical. The rest is the cosine.
LEXICAL_SHARE = 0.8
# How far two ways of summing a float32 cosine may differ.
_ROUNDING = 2e-5
_LONGEST_STRETCH, _ROWS_IN_CACHE = 512, 512


class Hits(NamedTuple):
    """Positions and their scores. A ranking has the best first, and ties go to the earlier one."""

    positions: np.ndarray
    scores: np.ndarray


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Rows of length 1. Zero rows stay zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return rows / np.where(lengths > 0, lengths, 1)[:, None]


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the largest values, in order, as far as they are positive."""
    candidates = _leading(values, count)
    return _best(candidates, values[candidates], count).positions


def by_cosine(vectors: np.ndarray, query: np.ndarray, top: int, without: int | None = None) -> Hits:
    """The unit rows nearest to a unit query. A row or a query of zeros matches nothing."""
    if not query.any():
        return Hits(np.empty(0, int), np.empty(0, np.float32))
    rough = _scan(vectors, query)
    if without is not None:
        rough[without] = -np.inf
    candidates = np.flatnonzero(rough > _reached_by(rough, top) - _ROUNDING)
    return _best(candidates, _cosines(vectors, candidates, query), top)


def by_words(lexical: Hits, top: int) -> Hits:
    """The hits of highest lexical score, which is given as a share of the best."""
    leading = _leading(lexical.scores, top)
    scores = lexical.scores[leading]
    return _best(lexical.positions[leading], scores / scores.max(initial=0), top)


def by_blend(vectors: np.ndarray, query: np.ndarray, lexical: Hits, top: int) -> Hits:
    """The best rows by a weighted mean of the scores of `by_words` and `by_cosine`.

    A cosine is at most 1, so the best lexical hits most often rule out all but a few rows unseen.
    """
    leaders = by_words(lexical, top)
    if not query.any():
        return Hits(leaders.positions, LEXICAL_SHARE * leaders.scores)
    scale, cosine_share = LEXICAL_SHARE / float(lexical.scores.max(initial=0) or 1), 1 - LEXICAL_SHARE
    blended = LEXICAL_SHARE * leaders.scores + cosine_share * _cosines(vectors, leaders.positions, query)
    least_lexical_part = blended.min() - cosine_share - _ROUNDING if len(blended) == top else 0
    if least_lexical_part > 0:
        in_reach = np.flatnonzero(lexical.scores >= least_lexical_part / scale)
        candidates, lexical_parts = lexical.positions[in_reach], scale * lexical.scores[in_reach]
    else:
        all_parts = np.zeros(len(vectors), np.float32)
        np.add.at(all_parts, lexical.positions, scale * lexical.scores)
        cosines = _scan(vectors, query)
        # A row of zeros can still match by its words.
        cosines[lexical.positions[np.isinf(cosines[lexical.positions])]] = 0
        rough = all_parts + cosine_share * cosines
        candidates = np.flatnonzero(rough > _reached_by(rough, top) - _ROUNDING)
        lexical_parts = all_parts[candidates]
    return _best(candidates, lexical_parts + cosine_share * _cosines(vectors, candidates, query), top)


def _scan(vectors: np.ndarray, query: np.ndarray) -> np.ndarray:
    """Every row's cosine to within rounding, or −∞ for a row of zeros."""
    cosines = vectors @ query
    zeros = np.flatnonzero(cosines == 0)
    cosines[zeros[~vectors[zeros].any(axis=1)]] = -np.inf
    return cosines


def _cosines(vectors: np.ndarray, rows: np.ndarray, query: np.ndarray) -> np.ndarray:
    """Unlike BLAS, einsum gives equal rows equal cosines wherever they lie."""
    cosines = np.empty(len(rows), vectors.dtype)
    for start in range(0, len(rows), _ROWS_IN_CACHE):
        part = slice(start, start + _ROWS_IN_CACHE)
        cosines[part] = np.einsum("ij,j->i", vectors.take(rows[part], 0), query)
    return cosines.clip(-1, 1)


def _best(candidates: np.ndarray, scores: np.ndarray, top: int) -> Hits:
    order = np.lexsort((candidates, -scores))[:top]
    return Hits(candidates[order], scores[order])


def _leading(scores: np.ndarray, top: int) -> np.ndarray:
    """A few positions, among them those of the ``top`` highest positive scores."""
    return np.flatnonzero(scores >= max(_reached_by(scores, top), np.finfo(scores.dtype).tiny))


def _reached_by(scores: np.ndarray, top: int) -> float:
    """A level that at least ``top`` scores reach. The best of each stretch is enough to find one."""
    stretch = min(_LONGEST_STRETCH, len(scores) // (4 * top))
    if stretch > 1:
        scores = np.maximum.reduceat(scores, np.arange(0, len(scores), stretch))
    return float(np.partition(scores, -top)[-top]) if top < len(scores) else -np.inf
