"""``python -m benchmarks.block_cost``: what one worker's thread spends on a block, and on a merge."""

import pickle
from timeit import repeat

import numpy as np
from threadpoolctl import threadpool_limits

from fewdims.matrix import as_matrix, moments

if __name__ == "__main__":
    block = as_matrix(np.random.default_rng(0).standard_normal((40_000, 768), np.float32))
    with threadpool_limits(1):
        summary = moments(block, single=True)
        summing = min(repeat(lambda: moments(block, single=True), number=1))
        merging = min(repeat(lambda: summary + summary, number=1))
    print(f"40,000 × 768 float32: {summing:.3f} s to summarise")
    print(f"a summary: {len(pickle.dumps(summary)) / 1e6:.1f} MB, {merging * 1e3:.1f} ms to merge")
