"""The products of each kind of block, portable and compiled, and the choice among them."""

import numpy as np
from scipy.sparse import issparse

from fewdims.kernels.switch import Job
from fewdims.typing import Block

from .csr import PortableCsr
from .dense import PortableDense
from .examples import csr_example, dense_example
from .protocol import CsrProducts, DenseProducts, Products

# What the portable products take, for each stored value and for each column of the thin operand.
_DENSE_SECONDS, _DENSE_SECONDS_A_COLUMN = 5e-10, 5e-12
_CSR_SECONDS, _CSR_SECONDS_A_COLUMN = 1e-9, 3e-10


def _compiled_dense() -> DenseProducts:
    from .dense_compiled import CompiledDense

    return CompiledDense()


def _compiled_csr() -> CsrProducts:
    from .csr_compiled import CompiledCsr

    return CompiledCsr()


_PORTABLE_DENSE: DenseProducts = PortableDense()
_PORTABLE_CSR: CsrProducts = PortableCsr()

DENSE_PRODUCTS = Job(
    "dense_products",
    _PORTABLE_DENSE,
    _compiled_dense,
    dense_example,
    variants=("float64-float64", "float32-float32", "float32-float64", "uint8-float64", "int64-float64"),
)
CSR_PRODUCTS = Job("csr_products", _PORTABLE_CSR, _compiled_csr, csr_example, variants=("float64", "float32"))


def products_for(block: Block, dtype: np.dtype, width: int = 1, passes: int = 1) -> Products:
    """The backend for so many products of this block, in ``dtype``, with an operand of ``width`` columns."""
    if issparse(block):
        return _PORTABLE_CSR if dtype.kind == "c" else csr_products(block, width, passes)
    return dense_products(block, dtype, width, passes)


def dense_products(block: np.ndarray, dtype: np.dtype, width: int = 1, passes: int = 1) -> DenseProducts:
    if not (isinstance(block, np.ndarray) and dtype.char in "fd" and _suits_kernels(block)):
        return _PORTABLE_DENSE
    cells = max(block.size, len(block) * width)
    seconds = cells * _DENSE_SECONDS + block.size * width * _DENSE_SECONDS_A_COLUMN
    return DENSE_PRODUCTS.choose(f"{_name(block.dtype)}-{_name(dtype)}", passes * seconds)


def csr_products(block: Block, width: int = 1, passes: int = 1) -> CsrProducts:
    if block.dtype.char not in "fd":
        return _PORTABLE_CSR
    seconds = len(block.data) * (_CSR_SECONDS + width * _CSR_SECONDS_A_COLUMN)
    return CSR_PRODUCTS.choose(_name(block.dtype), passes * seconds)


def is_portable(products: Products) -> bool:
    return products in (_PORTABLE_DENSE, _PORTABLE_CSR)


def _name(dtype: np.dtype) -> str:
    return dtype.type.__name__  # Far quicker than ``dtype.name``.


def _suits_kernels(block: np.ndarray) -> bool:
    forward = all(stride > 0 and stride % block.itemsize == 0 for stride in block.strides)
    return forward and block.flags.aligned and block.dtype.isnative and block.dtype.char in "fdbBhHiIlLqQ"
