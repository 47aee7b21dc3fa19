"""Half of a symmetric matrix, which halves the memory, the kernel evaluations and the time of a product."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from fewdims.kernels.switch import Job
from fewdims.matrix import pool
from fewdims.neighbors import spans
from fewdims.typing import FloatArray

STRIPE_COLUMNS = 128
_SECONDS_PER_CELL = 1e-9

# From a stripe and a block of vectors, the stripe's part of the product: as it lies, and mirrored.
StripeProduct: TypeAlias = Callable[[FloatArray, FloatArray], FloatArray]


class SymmetricMatrix:
    """``stripe(columns)`` gives those columns, from the top down to the end of their diagonal block."""

    def __init__(self, size: int, stripe: Callable[[slice], FloatArray]) -> None:
        self.size, self.columns = size, list(spans(size, 1, STRIPE_COLUMNS))[::-1]
        # One allocation gets huge pages, which are several times quicker to touch first.
        ends = np.cumsum([part.stop * (part.stop - part.start) for part in self.columns])
        cells = np.split(np.empty(ends[-1]), ends[:-1])
        self.stripes = [run.reshape(part.stop, -1) for run, part in zip(cells, self.columns, strict=True)]
        pool.each(lambda at: np.copyto(self.stripes[at], stripe(self.columns[at])), range(len(cells)))

    def multiplier(self, n_products: int) -> Callable[[FloatArray], FloatArray]:
        """The function that multiplies a block of vectors, to be called about so often."""
        product = STRIPE_PRODUCT.choose("float64", n_products * self.size**2 / 2 * _SECONDS_PER_CELL)

        def times(block: FloatArray) -> FloatArray:
            block = np.ascontiguousarray(block)
            return pool.fold(lambda at: product(self.stripes[at], block), len(self.stripes))

        return times

    def diagonal(self) -> FloatArray:
        parts = [
            stripe[columns].diagonal() for columns, stripe in zip(self.columns, self.stripes, strict=True)
        ]
        return np.concatenate(parts[::-1])

    def dense(self) -> FloatArray:
        out = np.empty((self.size, self.size))
        for columns, stripe in zip(self.columns, self.stripes, strict=True):
            out[: columns.stop, columns], out[columns, : columns.stop] = stripe, stripe.T
        return out


def _portable_product(stripe: FloatArray, block: FloatArray) -> FloatArray:
    (stop, width), out = stripe.shape, np.zeros(block.shape)
    start = stop - width
    # BLAS multiplies a small tile as it lies, where it would first copy a whole stripe.
    tiles = stripe[:start].reshape(-1, STRIPE_COLUMNS, width)
    above, own = block[:start].reshape(-1, STRIPE_COLUMNS, block.shape[1]), block[start:stop]
    out[:start] = (tiles @ own).reshape(-1, block.shape[1])
    out[start:stop] = (tiles.mT @ above).sum(axis=0) + stripe[start:] @ own
    return out


def _compiled() -> StripeProduct:
    from .symmetric_kernels import stripe_product

    return stripe_product


def _example(product: StripeProduct, variant: str) -> Sequence[np.ndarray]:
    rng = np.random.default_rng(0)
    stripe = rng.normal(size=(STRIPE_COLUMNS + 21, 21))
    stripe[-21:] += stripe[-21:].T
    return [product(stripe, rng.normal(size=(200, width))) for width in (1, 8)]


STRIPE_PRODUCT: Job[StripeProduct] = Job("symmetric_product", _portable_product, _compiled, _example)
