"""The products that a backend offers for its kind of block."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_array

from fewdims.typing import Block


class Sums(NamedTuple):
    """Σ w·a·aᵀ over the rows a, or only its diagonal, and Σ w·a. Both are on the host in double precision."""

    products: np.ndarray
    totals: np.ndarray


class RoundedSums(NamedTuple):
    """The sums of rows whose values were each moved by less than their column's ``step``."""

    rounded: Sums
    exact: Sums  # only the diagonal
    step: np.ndarray


class Products(Protocol):
    """Each works on A = block − origin without forming it, and W is the diagonal of the weights."""

    def gram(self, block: Block, origin: np.ndarray, weights: np.ndarray | None) -> Sums:
        """AᵀWA, multiplied in at least the dtype of ``origin``."""

    def squares(self, block: Block, origin: np.ndarray, weights: np.ndarray | None) -> Sums:
        """The diagonal of `gram`."""

    def times(
        self,
        block: Block,
        origin: np.ndarray | None,
        right: np.ndarray,
        shift: np.ndarray | None,
        out: np.ndarray | None,
    ) -> np.ndarray:
        """A · right + shift, on the block's device, and in ``out`` if that is given."""

    def transposed_times(self, block: Block, origin: np.ndarray | None, left: np.ndarray) -> np.ndarray:
        """Aᵀ · left, on the host."""

    def normal(
        self, block: Block, origin: np.ndarray | None, weights: np.ndarray | None, right: np.ndarray
    ) -> np.ndarray:
        """AᵀWA · right, on the host."""


class DenseProducts(Products, Protocol):
    def integer_gram(self, block: np.ndarray, origin: np.ndarray, factor: int) -> Sums | None:
        """The exact Gram matrix of ``block · factor − origin``, or None if the values don't allow that."""

    def rounded_gram(self, block: np.ndarray, origin: np.ndarray, random: np.random.Generator) -> RoundedSums:
        """`gram`, faster, of values that may be rounded up or down, at random and without bias."""


class CsrProducts(Products, Protocol):
    def transpose(self, block: csr_array) -> csr_array:
        """The transpose, as CSR."""

    def has_duplicates(self, block: csr_array) -> bool:
        """Whether some cell is stored more than once."""
