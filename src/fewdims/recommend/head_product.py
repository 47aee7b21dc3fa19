"""The product of users' strengths with EASE's weights, added to their scores: portable code and its job."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from fewdims.kernels.switch import Job

# ``add(block, columns, rows, weights)`` does ``block[:, columns] += rows @ weights`` on contiguous float32.
AddProduct: TypeAlias = Callable[[np.ndarray, np.ndarray, csr_array, np.ndarray], None]

_SECONDS_PER_TERM = 2.5e-10
# Above this density, BLAS multiplies sooner than a sparse product does.
_DENSE_SHARE = 0.04


def choose_product(rows: csr_array) -> AddProduct:
    return HEAD_PRODUCT.choose("float32", rows.nnz * rows.shape[1] * _SECONDS_PER_TERM)


def is_nearly_dense(rows: csr_array) -> bool:
    return rows.nnz > _DENSE_SHARE * rows.shape[0] * rows.shape[1]


def _add_product(block: np.ndarray, columns: np.ndarray, rows: csr_array, weights: np.ndarray) -> None:
    # `blocks.times` works in float64, and would convert all the weights for each block of users.
    product = (rows.toarray() if is_nearly_dense(rows) else rows) @ weights
    cells = np.arange(len(block))[:, None] * block.shape[1] + columns
    np.add.at(block.ravel(), cells.ravel(), product.ravel())


def _compiled() -> AddProduct:
    from .product_kernels import add_product

    return add_product


def _example(add: AddProduct, variant: str) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    cells, block = rng.random((12, 45), np.float32), rng.standard_normal((12, 101), np.float32)
    rows = csr_array(cells * (cells < np.linspace(0, 0.4, 12)[:, None]))
    add(block, rng.permutation(101)[:45], rows, rng.standard_normal((45, 45), np.float32))
    return [block]


HEAD_PRODUCT: Job[AddProduct] = Job("ease_product", _add_product, _compiled, _example, ("float32",))
