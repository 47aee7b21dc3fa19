"""Compiled collapsed variational updates. Counts are float32, a padded row for each document or word."""

from typing import Any

import numpy as np

from fewdims.decomposition.nmf.kullback import pushed
from fewdims.kernels.simd import fma, jit, maximum
from fewdims.kernels.simd.rows import get_row, prefetch_row, row_sum, set_row, upcoming, zero_row
from fewdims.matrix.sparse_kernels import Rows

_pushed = jit(pushed)
# Words taken through each stage together, so that their sums need not wait for each other.
_CHUNK = 16
# Rows summed in float32, before that sum is added in float64.
_RUN = 64
_TINY = np.float32(1e-15)
_ROUNDING = np.float32(2e-6)  # The share of a document's counts that may move from rounding alone.


@jit
def _pushed_counts(new: Any, old: Any, push: float) -> Any:
    """Counts moved on along their last change, with the same total."""
    ahead = _pushed(new + _TINY, old, push)
    return ahead * (row_sum(new) / row_sum(ahead))


@jit
def update_documents(
    rows: Rows,
    documents: tuple[np.ndarray, np.ndarray],
    words: np.ndarray,
    scales: np.ndarray,
    settings: np.ndarray,
    steps: int,
    tallies: np.ndarray,
    fitted: np.ndarray,
    token: np.ndarray,
) -> None:
    """Step each document until it settles. Its last step adds to ``tallies``, unless that is empty.

    ``words`` holds the counts plus β.
    """
    (starts, columns, values), (latest, ahead) = rows, documents
    alpha, beta, counted, push, tol = settings[0], settings[1], settings[2], settings[3], settings[4]
    scale, shares, norms = (
        get_row(scales, 0, token),
        np.empty((_CHUNK, len(scales)), np.float32),
        np.empty(_CHUNK, np.float32),
    )
    for row in range(len(latest)):
        start, stop, last = int(np.int64(starts[row])), int(np.int64(starts[row + 1])), steps == 1
        for step in range(steps):
            own, new = get_row(ahead, row, token) + alpha, zero_row(words, token)
            scaled = own * scale
            for first in range(start, stop, _CHUNK):
                top, count = np.uint64(first), np.uint64(min(_CHUNK, stop - first))
                for i in range(count):
                    if step == 0:
                        prefetch_row(words, upcoming(columns, top + i), token)
                    word = get_row(words, columns[top + i], token)
                    norms[i] = min(np.float32(values[top + i]), np.float32(1)) / row_sum(word * scaled)
                for i in range(count):
                    if last and len(tallies):
                        prefetch_row(tallies, columns[top + i], token)
                    word = get_row(words, columns[top + i], token)
                    itself = word * scaled * norms[i]
                    share = maximum(word - itself * counted, beta) * maximum(own - itself, alpha) * scale
                    fitted[top + i] = row_sum(share)
                    set_row(shares, i, share)
                for i in range(count):
                    share = get_row(shares, i, token) * (np.float32(values[top + i]) / fitted[top + i])
                    new = new + share
                    if last and len(tallies):
                        set_row(tallies, columns[top + i], get_row(tallies, columns[top + i], token) + share)
            old = get_row(latest, row, token)
            set_row(ahead, row, _pushed_counts(new, old, push))
            set_row(latest, row, new)
            if last:
                break
            last = step + 2 == steps or row_sum(maximum(new - old, old - new) - new * _ROUNDING) <= tol


@jit
def update_words(
    tallies: np.ndarray,
    latest: np.ndarray,
    ahead: np.ndarray,
    kept: float,
    added: float,
    push: float,
    beta: float,
    sizes: np.ndarray,
    token: np.ndarray,
) -> None:
    """``latest = kept · latest + added · tallies``. ``ahead`` gets β too, and its sums go to ``sizes``."""
    run_sizes = np.empty(len(sizes), np.float32)
    for top in range(0, len(latest), _RUN):
        running = zero_row(latest, token)
        for row in range(top, min(top + _RUN, len(latest))):
            old = get_row(latest, row, token)
            new = fma(added, get_row(tallies, row, token), old * kept)
            own = (_pushed_counts(new, old, push) if push else new) + beta
            set_row(latest, row, new)
            set_row(ahead, row, own)
            running = running + own
        set_row(run_sizes, 0, running)
        for j in range(len(sizes)):
            sizes[j] += run_sizes[j]
