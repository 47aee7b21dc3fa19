"""The two sparse products of EASE, in float32: the portable code, and the job."""

from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from fewdims.kernels.switch import Job
from fewdims.matrix import blocks

_SECONDS_PER_STEP = 2e-9
# Above this density, BLAS multiplies sooner than a sparse product does.
_DENSE_SHARE = 0.04


class Products(Protocol):
    """Dense operands are contiguous."""

    def gram(self, rows: csr_array) -> np.ndarray:
        """``rows.T @ rows``, dense."""

    def add_product(self, block: np.ndarray, columns: np.ndarray, rows: csr_array, right: np.ndarray) -> None:
        """``block[:, columns] += rows @ right``."""


def choose_products(n_steps: float) -> Products:
    """A step is one scattered addition, or one of a vector."""
    return PRODUCTS.choose("float32", n_steps * _SECONDS_PER_STEP)


class PortableProducts:
    def gram(self, rows: csr_array) -> np.ndarray:
        if _is_dense(rows):
            return blocks.gram(rows, np.zeros(rows.shape[1], np.float32))[0].astype(np.float32)
        return (rows.T.tocsr() @ rows).toarray()

    def add_product(self, block: np.ndarray, columns: np.ndarray, rows: csr_array, right: np.ndarray) -> None:
        # `blocks.times` works in float64, and would convert all of ``right`` for each block of users.
        product = (rows.toarray() if _is_dense(rows) else rows) @ right
        cells = np.arange(len(block))[:, None] * block.shape[1] + columns
        np.add.at(block.ravel(), cells.ravel(), product.ravel())


def _is_dense(rows: csr_array) -> bool:
    return rows.nnz > _DENSE_SHARE * rows.shape[0] * rows.shape[1]


def _compiled() -> Products:
    from .product_kernels import CompiledProducts

    return CompiledProducts()


def _example(products: Products, variant: str) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    cells = rng.random((12, 45), np.float32)
    rows = csr_array(cells * (cells < np.linspace(0, 0.4, 12)[:, None]))
    block, gram = rng.standard_normal((12, 101), np.float32), products.gram(rows)
    products.add_product(block, rng.permutation(101)[:45], rows, gram)
    return [gram, block]


PRODUCTS: Job[Products] = Job("ease_products", PortableProducts(), _compiled, _example, ("float32",))
