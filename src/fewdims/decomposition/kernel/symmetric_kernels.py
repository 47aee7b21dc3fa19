"""The product of a stripe of a symmetric matrix and of its mirror image, reading the stripe once."""

import numpy as np

from fewdims.kernels.buffers import read_only, round_up
from fewdims.kernels.compiler import jit
from fewdims.typing import FloatArray


def stripe_product(stripe: FloatArray, block: FloatArray) -> FloatArray:
    (stop, width), n_vectors = stripe.shape, block.shape[1]
    start, own = stop - width, block[stop - width : stop]
    if n_vectors % 4:
        return stripe_product(stripe, np.pad(block, ((0, 0), (0, round_up(n_vectors, 4) - n_vectors))))[
            :, :n_vectors
        ]
    out, mirrored = np.zeros(block.shape), np.zeros((n_vectors, width))
    _add_products(read_only(stripe[:start]), read_only(block), own.T.copy(), out, mirrored)
    out[start:stop] = mirrored.T + stripe[start:] @ own
    return out


@jit
def _add_products(
    stripe: np.ndarray, block: np.ndarray, own: np.ndarray, out: np.ndarray, mirrored: np.ndarray
) -> None:
    """``out = stripe · ownᵀ`` and ``mirrored += blockᵀ · stripe``, by two rows and four vectors at a time."""
    for i in range(0, len(stripe), 2):
        upper, lower = stripe[i], stripe[i + 1]
        for c in range(0, len(own), 4):
            u0, u1, u2, u3 = block[i, c], block[i, c + 1], block[i, c + 2], block[i, c + 3]
            l0, l1, l2, l3 = block[i + 1, c], block[i + 1, c + 1], block[i + 1, c + 2], block[i + 1, c + 3]
            m0, m1, m2, m3 = mirrored[c], mirrored[c + 1], mirrored[c + 2], mirrored[c + 3]
            for j in range(np.uint64(len(upper))):
                a, b = upper[j], lower[j]
                m0[j] += a * u0 + b * l0
                m1[j] += a * u1 + b * l1
                m2[j] += a * u2 + b * l2
                m3[j] += a * u3 + b * l3
            v0, v1, v2, v3 = own[c], own[c + 1], own[c + 2], own[c + 3]
            u0 = u1 = u2 = u3 = l0 = l1 = l2 = l3 = 0.0
            for j in range(np.uint64(len(upper))):
                a, b = upper[j], lower[j]
                u0, u1, u2, u3 = u0 + a * v0[j], u1 + a * v1[j], u2 + a * v2[j], u3 + a * v3[j]
                l0, l1, l2, l3 = l0 + b * v0[j], l1 + b * v1[j], l2 + b * v2[j], l3 + b * v3[j]
            out[i, c], out[i, c + 1], out[i, c + 2], out[i, c + 3] = u0, u1, u2, u3
            out[i + 1, c], out[i + 1, c + 1], out[i + 1, c + 2], out[i + 1, c + 3] = l0, l1, l2, l3
