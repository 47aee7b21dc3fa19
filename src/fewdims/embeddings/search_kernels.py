"""The compiled nested search. A tile's inner products stay in cache as they grow from size to size."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fewdims.kernels.buffers import aligned, ceil_div, round_up
from fewdims.kernels.simd import (
    REGISTER_BYTES,
    bits_at_most,
    fma,
    jit,
    lanes,
    load,
    lowest_bit,
    splat,
    store,
    subroutine,
    tile,
)
from fewdims.typing import FloatArray

if TYPE_CHECKING:
    from .search import Results

_TILE_ROWS, _TILE_VECTORS = 8 if REGISTER_BYTES == 64 else 4, 3
_add_tile = tile(_TILE_ROWS, _TILE_VECTORS)


class CompiledSearch:
    def __init__(self, queries: FloatArray, sizes: Sequence[int], cosine: bool) -> None:
        self._edges, self._cosine = np.array([0, *sizes], np.intp), cosine
        width = _TILE_VECTORS * REGISTER_BYTES // queries.itemsize
        self._panels = aligned((ceil_div(len(queries), width), queries.shape[1], width), queries.dtype)
        panel, lane = np.divmod(np.arange(len(queries)), width)
        self._panels[panel, :, lane] = queries

    def improve(self, results: "Results", rows: FloatArray, true: FloatArray) -> None:
        (n_panels, _, width), (n_sizes, n_queries, _) = self._panels.shape, results.scores.shape
        padded = np.zeros((round_up(len(rows), _TILE_ROWS), rows.shape[1]), rows.dtype)
        padded[: len(rows)] = rows
        # A score is product · factor + shift.
        terms = np.zeros((len(rows), n_sizes, 2), rows.dtype)
        _fill_terms(padded, self._edges, self._cosine, float(np.finfo(rows.dtype).tiny), terms)
        # The score to beat, which no padding does.
        bars = np.full((n_sizes, n_panels * width), np.inf, rows.dtype)
        bars[:, :n_queries] = results.scores[:, :, -1]
        products, lists = aligned((_TILE_ROWS, width), rows.dtype), (results.scores, results.similarities)
        _search(padded, self._panels, self._edges, terms, np.ascontiguousarray(true), products, bars, lists)


@jit
def _fill_terms(rows: np.ndarray, edges: np.ndarray, cosine: bool, tiny: float, terms: np.ndarray) -> None:
    for i in range(len(terms)):
        square = 0.0
        for size in range(len(edges) - 1):
            for t in range(np.uint64(edges[size]), np.uint64(edges[size + 1])):
                square += rows[i, t] * rows[i, t]
            terms[i, size, 0] = 1 / np.sqrt(max(square, tiny)) if cosine else 1
            terms[i, size, 1] = 0 if cosine else -square / 2


@subroutine
def _insert(scores: np.ndarray, similarities: np.ndarray, score: float, similarity: float) -> None:
    """Into a sorted list, if it belongs there."""
    place = len(scores) - 1
    if similarity > -np.inf and score > scores[place]:
        while place and score > scores[place - 1]:
            scores[place], similarities[place] = scores[place - 1], similarities[place - 1]
            place -= 1
        scores[place], similarities[place] = score, similarity


@jit
def _search(
    rows: np.ndarray,
    panels: np.ndarray,
    edges: np.ndarray,
    terms: np.ndarray,
    true: np.ndarray,
    products: np.ndarray,
    bars: np.ndarray,
    lists: tuple[np.ndarray, np.ndarray],
) -> None:
    (n_panels, depth, width), (scores, similarities) = panels.shape, lists
    for panel in range(n_panels):
        for top in range(0, len(rows), _TILE_ROWS):
            for at in range(0, products.size, lanes(products)):
                store(products, at, splat(products, 0))
            for size in range(len(edges) - 1):
                start, first_bar = edges[size], size * bars.shape[1] + panel * width
                left, right = (top * depth + start, depth, 1), ((panel * depth + start) * width, width)
                _add_tile(products, (0, width), rows, left, panels, right, edges[size + 1] - start)
                for r in range(min(_TILE_ROWS, len(terms) - top)):
                    factor, shift, bits = terms[top + r, size, 0], terms[top + r, size, 1], 0
                    for vector in range(_TILE_VECTORS):
                        j = vector * lanes(products)
                        found = fma(load(products, r * width + j), factor, splat(products, shift))
                        bits |= bits_at_most(load(bars, first_bar + j) - found, 0) << j
                    while bits:
                        j = lowest_bit(bits)
                        bits &= bits - 1
                        query, score = panel * width + j, products[r, j] * factor + shift
                        _insert(scores[size, query], similarities[size, query], score, true[top + r, query])
                        bars[size, query] = scores[size, query, -1]
