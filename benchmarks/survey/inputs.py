"""Made-up inputs of many shapes and storages."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from benchmarks.datasets import falling


def table(n_rows: int, n_columns: int, dtype: Any = np.float64, power: float = 0.7) -> np.ndarray:
    """Correlated columns with means of their own. ``power`` 0 gives a flat spectrum."""
    means = np.random.default_rng(11).uniform(-1, 1, n_columns)
    return (falling(n_rows, n_columns, power, seed=7) + means).astype(dtype, copy=False)


def frame(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X, columns=[f"x{column}" for column in range(X.shape[1])])


def sparse(n_rows: int, n_columns: int, density: float, layout: str = "csr") -> Any:
    """Positive values, in columns of falling size."""
    X = scipy.sparse.random_array((n_rows, n_columns), density=density, format="csr", rng=7)
    X.data *= (X.indices + 1.0) ** -0.3
    return X.asformat(layout)


def blobs(n_rows: int, n_columns: int, n_groups: int, dtype: Any = np.float64) -> tuple[Any, Any]:
    """Groups that overlap a little, and each row's group."""
    rng = np.random.default_rng(7)
    groups = rng.permutation(n_rows) % n_groups
    centres = rng.standard_normal((n_groups, n_columns)) * 4 / n_columns**0.5
    return (centres[groups] + rng.standard_normal((n_rows, n_columns))).astype(dtype, copy=False), groups
