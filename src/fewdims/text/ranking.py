"""The rows that best match a query, exactly: by cosine, by lexical scores, or by a blend of the two."""

from typing import NamedTuple

import numpy as np

# The share of a blended score that is lexical. The rest is the cosine.
LEXICAL_SHARE = 0.8
# How far two ways of summing a float32 cosine may differ.
_ROUNDING = 2e-5
_LONGEST_STRETCH = 512


class Ranking(NamedTuple):
    """Positions and their scores, best first. Ties go to the earlier position."""

    positions: np.ndarray
    scores: np.ndarray


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Rows of length 1. Zero rows stay zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return rows / np.where(lengths > 0, lengths, 1)[:, None]


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the largest values, in order, as far as they are positive."""
    candidates = np.flatnonzero(values >= max(_reached_by(values, count), np.finfo(values.dtype).tiny))
    return _best(candidates, values[candidates], count).positions


def by_cosine(vectors: np.ndarray, query: np.ndarray, top: int, without: int | None = None) -> Ranking:
    """The unit rows nearest to a unit query. A row or a query of zeros matches nothing."""
    if not query.any():
        return Ranking(np.empty(0, int), np.empty(0, np.float32))
    rough = _scan(vectors, query)
    if without is not None:
        rough[without] = -np.inf
    candidates = np.flatnonzero(rough > _reached_by(rough, top) - _ROUNDING)
    return _best(candidates, _cosines(vectors, candidates, query), top)


def by_words(lexical: np.ndarray, top: int) -> Ranking:
    """The rows of highest positive lexical score, which is given as a share of the best."""
    positions = largest(lexical, top)
    return Ranking(positions, lexical[positions] / lexical[positions].max(initial=0))


def by_blend(vectors: np.ndarray, query: np.ndarray, lexical: np.ndarray, top: int) -> Ranking:
    """The best rows by a weighted mean of the scores of `by_words` and `by_cosine`.

    A cosine is at most 1, so the best lexical matches most often rule out all but a few rows unseen.
    """
    leaders, cosine_share = by_words(lexical, top), np.float32(1 - LEXICAL_SHARE)
    if not query.any():
        return Ranking(leaders.positions, LEXICAL_SHARE * leaders.scores)
    scale = np.float32(LEXICAL_SHARE / (lexical[leaders.positions].max(initial=0) or 1))

    def blend(rows: np.ndarray) -> np.ndarray:
        return scale * lexical[rows] + cosine_share * _cosines(vectors, rows, query)

    reached = blend(leaders.positions).min() if len(leaders.positions) == top else -np.inf
    least_lexical = (reached - cosine_share - _ROUNDING) / scale
    if least_lexical > 0:
        candidates = np.flatnonzero(lexical >= least_lexical)
    else:
        rough = cosine_share * _scan(vectors, query)
        rough[(lexical > 0) & (rough == -np.inf)] = 0
        rough += scale * lexical
        candidates = np.flatnonzero(rough > _reached_by(rough, top) - _ROUNDING)
    return _best(candidates, blend(candidates), top)


def _scan(vectors: np.ndarray, query: np.ndarray) -> np.ndarray:
    """Every row's cosine to within rounding, or −∞ for a row of zeros."""
    cosines = vectors @ query
    zeros = np.flatnonzero(cosines == 0)
    cosines[zeros[~vectors[zeros].any(axis=1)]] = -np.inf
    return cosines


def _cosines(vectors: np.ndarray, rows: np.ndarray, query: np.ndarray) -> np.ndarray:
    """Unlike BLAS, einsum gives equal rows equal cosines wherever they lie."""
    return np.einsum("ij,j->i", vectors.take(rows, 0), query).clip(-1, 1)


def _best(candidates: np.ndarray, scores: np.ndarray, top: int) -> Ranking:
    order = np.argsort(-scores, kind="stable")[:top]
    return Ranking(candidates[order], scores[order])


def _reached_by(scores: np.ndarray, top: int) -> float:
    """A level that at least ``top`` scores reach. The best of each stretch is enough to find one."""
    stretch = min(_LONGEST_STRETCH, len(scores) // (4 * top))
    if stretch > 1:
        scores = np.maximum.reduceat(scores, np.arange(0, len(scores), stretch))
    return float(np.partition(scores, -top)[-top]) if top < len(scores) else -np.inf
