"""The choice between the portable and the compiled `Descent`."""

import numpy as np
from scipy.sparse import csr_array

from fewdims.kernels.switch import Job

from .descent import Descent, RowBlock, descend

# The widths of the vectors that each variant compiles.
_WIDTHS = {"narrow": (8, 16, 32, 64), "wide": (128,), "widest": (256,)}
_SECONDS_PER_ENTRY, _SECONDS_PER_ENTRY_AND_COLUMN = 6e-8, 2e-9


def choose_descent(n_entries: int, width: int, n_passes: int) -> Descent:
    """The backend for about ``n_passes`` steps of both sides, with vectors of at most this width."""
    seconds = 2 * n_passes * n_entries * (_SECONDS_PER_ENTRY + _SECONDS_PER_ENTRY_AND_COLUMN * width)
    variant = next(name for name, widths in _WIDTHS.items() if width in widths)
    return DESCENT.choose(variant, seconds)


def _compiled() -> Descent:
    from .kernels import descend

    return descend


def _example(step: Descent, variant: str) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    lengths = [*range(10), 127, 128, 129, 133, 300, 700]
    columns = np.concatenate([rng.permutation(800)[:length] for length in lengths])
    values = rng.standard_normal(len(columns), np.float32)
    entries = csr_array((values, columns, np.cumsum([0, *lengths])), (len(lengths), 800))
    activity = rng.standard_normal(len(lengths), np.float32)
    results = []
    for width in _WIDTHS[variant]:
        own, other = (0.3 * rng.standard_normal((n, width), np.float32) for n in entries.shape)
        terms = np.vstack([rng.uniform(0, 0.02, (4, width)), np.full(width, 0.09), np.arange(width) != 1])
        squares, sums = step(RowBlock(slice(None), entries, activity), own, other, terms.astype(np.float32))
        results += [own, np.array([squares], np.float32), sums]
    return results


DESCENT: Job[Descent] = Job("recommender_descent", descend, _compiled, _example, ("narrow", "wide"))
