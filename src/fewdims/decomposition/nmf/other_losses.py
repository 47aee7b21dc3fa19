"""Beta divergences other than Frobenius and Kullback-Leibler loss, which scikit-learn fits."""

from typing import NamedTuple

import numpy as np

from fewdims.matrix import Matrix, blocks, require_in_memory

from .factorize import Factorization
from .initialization import Factors


class Options(NamedTuple):
    """The parameters that fitting and transforming share, under scikit-learn's names."""

    beta_loss: float
    tol: float
    max_iter: int
    alpha_W: float
    alpha_H: float | str
    l1_ratio: float


def factorize(
    matrix: Matrix, k: int, init: str | None, start: Factors | None, seed: int, options: Options
) -> tuple[Factorization, float]:
    """The factors, and √(2 · loss) in the last iteration."""
    from sklearn.decomposition import NMF

    rows = require_in_memory(matrix, f"NMF with beta_loss={options.beta_loss:g}")
    model = NMF(k, init=init, solver="mu", random_state=seed, **options._asdict())
    W, H = (factor.astype(blocks.float_dtype(matrix.dtype)) for factor in start) if start else (None, None)
    weights = model.fit_transform(rows, W=W, H=H)
    powers = blocks.stored_values(rows).astype(np.float64) ** options.beta_loss
    found = Factorization(model.components_, weights, model.n_iter_, float(np.sqrt(powers.sum())))
    return found, float(model.reconstruction_err_)


def solve_weights(matrix: Matrix, components: np.ndarray, options: Options) -> np.ndarray:
    """The best W for this H."""
    from sklearn.decomposition import non_negative_factorization

    rows = require_in_memory(matrix, f"NMF with beta_loss={options.beta_loss:g}")
    dtype = blocks.float_dtype(matrix.dtype)
    return non_negative_factorization(
        rows.astype(dtype, copy=False),
        H=components.astype(dtype),
        n_components=len(components),
        update_H=False,
        solver="mu",
        **options._asdict(),
    )[0]
