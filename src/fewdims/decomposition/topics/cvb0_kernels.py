"""Compiled CVB0 updates. The counts of a document or of a word are one vector."""

import numpy as np
from scipy.sparse import csr_array

from fewdims.decomposition.nmf.factors import Iterates
from fewdims.decomposition.nmf.multiplicative_kernels import extrapolated
from fewdims.kernels.compiler import REGISTER_BYTES
from fewdims.kernels.csr import CsrArrays, csr_arrays
from fewdims.kernels.simd import Lanes, fma, jit, maximum
from fewdims.kernels.simd.rows import get_row, prefetch_row, row_sum, set_row, upcoming, width_token, zero_row

from .cvb0 import ROUNDING, TINY, DocumentRule, WordRule

# Entries taken through each stage together, so that their sums need not wait for each other.
_CHUNK = 16
# Rows summed in float32, before that sum is added in float64.
_RUN = 64


class CompiledCvb0:
    """`Cvb0Backend` on the kernels, which are compiled for each padded width."""

    lanes = REGISTER_BYTES // 4

    def update_documents(
        self,
        block: csr_array,
        documents: Iterates,
        words: np.ndarray,
        scales: np.ndarray,
        rule: DocumentRule,
        tallies: np.ndarray | None,
    ) -> np.ndarray:
        rows, fitted = csr_arrays(block), np.empty(block.nnz, np.float32)
        settings = np.array([rule.alpha, rule.beta, rule.left_out, rule.momentum, rule.tol], np.float32)
        tallies = np.empty((0, 0), np.float32) if tallies is None else tallies
        token = width_token(len(scales))
        _update_documents(rows, documents, words, scales, settings, rule.max_steps, tallies, fitted, token)
        return fitted

    def update_words(self, tallies: np.ndarray, words: Iterates, rule: WordRule) -> np.ndarray:
        sums = np.zeros(tallies.shape[1])
        _update_words(tallies, *words, WordRule(*map(float, rule)), sums, width_token(len(sums)))
        return sums


@jit
def _extrapolated_counts(new: Lanes, old: Lanes, momentum: float) -> Lanes:
    ahead = extrapolated(new + TINY, old, momentum)
    return ahead * (row_sum(new) / row_sum(ahead))


@jit
def _update_documents(
    rows: CsrArrays,
    documents: Iterates,
    words: np.ndarray,
    scales: np.ndarray,
    settings: np.ndarray,
    max_steps: int,
    tallies: np.ndarray,
    fitted: np.ndarray,
    token: np.ndarray,
) -> None:
    (starts, columns, values), (value, ahead) = rows, documents
    alpha, beta, left_out, momentum, tol = settings[0], settings[1], settings[2], settings[3], settings[4]
    scale = get_row(scales, 0, token)
    shares, norms = np.empty((_CHUNK, len(scales)), np.float32), np.empty(_CHUNK, np.float32)
    for row in range(len(value)):
        start, stop = int(np.int64(starts[row])), int(np.int64(starts[row + 1]))
        is_last = max_steps == 1
        for step in range(max_steps):
            document, new = get_row(ahead, row, token) + alpha, zero_row(words, token)
            scaled, tallying = document * scale, is_last and len(tallies) > 0
            for first in range(start, stop, _CHUNK):
                top, count = np.uint64(first), np.uint64(min(_CHUNK, stop - first))
                for i in range(count):
                    if step == 0:
                        prefetch_row(words, upcoming(columns, top + i), token)
                    word = get_row(words, columns[top + i], token)
                    norms[i] = min(values[top + i], np.float32(1)) / row_sum(word * scaled)
                for i in range(count):
                    if tallying:
                        prefetch_row(tallies, columns[top + i], token)
                    word = get_row(words, columns[top + i], token)
                    own = word * scaled * norms[i]
                    share = maximum(word - own * left_out, beta) * maximum(document - own, alpha) * scale
                    fitted[top + i] = row_sum(share)
                    set_row(shares, i, share)
                for i in range(count):
                    share = get_row(shares, i, token) * (values[top + i] / fitted[top + i])
                    new = new + share
                    if tallying:
                        set_row(tallies, columns[top + i], get_row(tallies, columns[top + i], token) + share)
            old = get_row(value, row, token)
            set_row(ahead, row, _extrapolated_counts(new, old, momentum))
            set_row(value, row, new)
            if is_last:
                break
            is_last = step + 2 == max_steps or row_sum(maximum(new - old, old - new) - new * ROUNDING) <= tol


@jit
def _update_words(
    tallies: np.ndarray,
    value: np.ndarray,
    ahead: np.ndarray,
    rule: WordRule,
    sums: np.ndarray,
    token: np.ndarray,
) -> None:
    run_sums = np.empty(len(sums), np.float32)
    for top in range(0, len(value), _RUN):
        running = zero_row(value, token)
        for row in range(top, min(top + _RUN, len(value))):
            old = get_row(value, row, token)
            new = fma(rule.added, get_row(tallies, row, token), old * rule.kept)
            smoothed = (_extrapolated_counts(new, old, rule.momentum) if rule.momentum else new) + rule.beta
            set_row(value, row, new)
            set_row(ahead, row, smoothed)
            running = running + smoothed
        set_row(run_sums, 0, running)
        for j in range(len(sums)):
            sums[j] += run_sums[j]
