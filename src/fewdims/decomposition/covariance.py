"""A covariance or correlation matrix given in place of the rows."""

import warnings

import numpy as np

from fewdims.base import check_count, column_labels, row_labels
from fewdims.matrix import Matrix, as_matrix, blocks, host_rows, n_stored, require_in_memory
from fewdims.typing import FloatArray, MatrixLike

# Rounding and pairwise deletion leave small negative eigenvalues. Past this fraction of the trace, the matrix
# is something else.
_MAX_NEGATIVE = 0.05


def is_labelled_covariance(X: MatrixLike, matrix: Matrix) -> bool:
    """Whether X is such a matrix with the same labels on both sides. One without labels only warns."""
    size, rows = matrix.shape[0], host_rows(matrix)
    if rows is None or matrix.shape[1] != size or n_stored(matrix) != size**2:
        return False
    from fewdims.io.square import square_kind

    values = blocks.to_dense(rows)
    kind = square_kind(values)
    if kind is None:
        return False
    index, columns = row_labels(X), column_labels(X)
    is_labelled = index is not None and index.tolist() == columns != list(range(size))
    if kind == "distance" and is_labelled:
        raise ValueError(
            "This is a distance matrix, and not samples. Use fd.linkage or precomputed distances, or pass "
            "X.to_numpy() to treat its rows as samples."
        )
    if kind != "distance" and not is_labelled and 2 * np.count_nonzero(values) > values.size:
        warnings.warn(
            f"X looks like a {kind} matrix, but its rows are taken as samples. If it is one, call "
            "fit_covariance.",
            stacklevel=4,
        )
    return is_labelled


def as_covariance(covariance: MatrixLike, n_samples: int | None) -> FloatArray:
    """A checked copy in float64. One triangle may be NaN."""
    if n_samples is not None:
        check_count("n_samples", n_samples, 3)
    rows = require_in_memory(as_matrix(covariance), "A covariance matrix")
    values = blocks.to_dense(rows).astype(np.float64)
    if values.shape[0] != values.shape[1]:
        raise ValueError(f"A covariance matrix must be square; got {values.shape[0]} × {values.shape[1]}.")
    values = np.where(np.isnan(values), values.T, values)
    if not np.isfinite(values).all() or values.diagonal().min() <= 0:
        raise ValueError("A covariance matrix needs a finite value for each pair, and positive variances.")
    stds = np.sqrt(values.diagonal())
    correlations = values / stds / stds[:, None]
    if np.abs(correlations - correlations.T).max() > 1e-5:
        raise ValueError("A covariance matrix must be symmetric. Fill one triangle with NaN to ignore it.")
    if np.minimum(np.linalg.eigvalsh(correlations), 0).sum() < -_MAX_NEGATIVE * len(values):
        raise ValueError("This is no covariance or correlation matrix: it has large negative eigenvalues.")
    return values / 2 + values.T / 2
