"""The principal axes of a weighted table, from the shared SVD engine."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal, TypeAlias

import numpy as np

from fewdims.base import check_count, refusal
from fewdims.linalg import Diagnostics, decompose
from fewdims.matrix import Matrix
from fewdims.typing import FloatArray

ComponentCount: TypeAlias = int | float | Literal["auto"] | None

# So many eigenvalues are found for the scree plot, where the table is narrow enough to make that cheap.
_SCREE, _NARROW = 20, 2000
_MOST_AUTOMATIC = 50
# Eigenvalues here are at most the number of columns, so this is only rounding.
_NULL = 1e-12


@dataclass(frozen=True)
class Axes:
    components: FloatArray  # a row for each kept axis
    spectrum: FloatArray  # the eigenvalues of those, and of some further ones
    mean: FloatArray  # of each feature
    variances: FloatArray  # of each feature
    diagnostics: Diagnostics


def check_component_count(n_components: object) -> None:
    if n_components is None or n_components == "auto":
        return
    if isinstance(n_components, int | np.integer):
        check_count("n_components", n_components)
    elif not (isinstance(n_components, Real) and 0 < float(n_components) < 1):
        raise refusal("n_components", "a whole number, a ratio between 0 and 1, 'auto' or None", n_components)


def find_axes(
    features: Matrix, n_components: ComponentCount, max_rank: int, weights: np.ndarray | None = None
) -> Axes:
    """The PCA of the features, with variances over the total weight. It keeps no axis without variance."""
    max_rank = max(min(max_rank, features.shape[0] - 1), 1)
    scree = _SCREE if min(features.shape) <= _NARROW else 1
    if isinstance(n_components, np.floating):
        n_components = float(n_components)
    wanted = max_rank if n_components is None else _MOST_AUTOMATIC if n_components == "auto" else n_components
    if not isinstance(wanted, float):
        wanted = min(max(int(wanted), scree), max_rank)
    found = decompose(features, wanted, centre=True, weights=weights)
    eigenvalues, variances = found.values**2 / found.count, found.column_norms**2 / found.count
    rank = min(int(np.count_nonzero(eigenvalues > _NULL)), max_rank)
    if not rank:
        raise ValueError("There is nothing to analyse: all the rows are alike, or there is only 1 sample.")
    if isinstance(n_components, float):
        n_kept = found.count_for(n_components)
    elif n_components == "auto":
        n_above = int(np.count_nonzero(eigenvalues > (1 + _NULL) * variances.sum() / max_rank))
        n_kept = min(max(n_above, 2), _MOST_AUTOMATIC)
    else:
        n_kept = rank if n_components is None else int(n_components)
    n_kept = min(n_kept, rank)
    spectrum = eigenvalues[: min(max(n_kept, _SCREE), rank)]
    return Axes(np.ascontiguousarray(found.axes[:n_kept]), spectrum, found.mean, variances, found.diagnostics)
