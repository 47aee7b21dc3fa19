"""Small inputs that take a backend through every product. They compile its kernels, and test them."""

import numpy as np
from scipy.sparse import csr_array

from fewdims.typing import Block

from .protocol import CsrProducts, DenseProducts, Products

_SHAPE = (75, 37)


def dense_example(products: DenseProducts, variant: str) -> list[np.ndarray]:
    """``variant`` is the block's dtype and the dtype to multiply in, as in ``"uint8-float64"``."""
    stored, work = map(np.dtype, variant.split("-"))
    block = np.random.default_rng(0).integers(0, 100, _SHAPE).astype(stored)
    origin = np.arange(_SHAPE[1], dtype=work)
    results = _every_product(products, block, origin)
    results += _every_product(products, np.asfortranarray(block), origin)
    if work == np.float64:
        results += products.integer_gram(block, origin, 1) or products.gram(block, origin, None)
    if stored == work:
        rounded, exact, step = products.rounded_gram(block, origin, np.random.default_rng(0))
        results += [*exact, np.abs(rounded.totals - exact.totals) <= len(block) * step]
    return results


def csr_example(products: CsrProducts, variant: str) -> list[np.ndarray]:
    """``variant`` is the block's dtype."""
    random = np.random.default_rng(0)
    block = csr_array((random.random(_SHAPE) * (random.random(_SHAPE) < 0.1)).astype(variant))
    origin = np.zeros(_SHAPE[1])
    results = _every_product(products, block, origin)
    # A shift makes the values float64.
    origin[0] = 1
    results += _every_product(products, block, origin)
    doubled = csr_array((block.data, block.indices // 8, block.indptr), shape=_SHAPE)
    duplicates = np.array([products.has_duplicates(block), products.has_duplicates(doubled)])
    return [*results, products.transpose(block).toarray(), duplicates]


def _every_product(products: Products, block: Block, origin: np.ndarray) -> list[np.ndarray]:
    random = np.random.default_rng(1)
    weights = random.random(_SHAPE[0])
    results = [*products.gram(block, origin, weights), *products.squares(block, origin, weights)]
    for k in (3, 30):
        left, right = (random.standard_normal((size, k)).astype(origin.dtype) for size in _SHAPE)
        results += [
            products.times(block, origin, right, right[0], None),
            products.transposed_times(block, origin, left),
            products.normal(block, None, weights, right),
        ]
    return results
