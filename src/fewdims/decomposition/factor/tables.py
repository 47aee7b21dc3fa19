"""The tables of a factor analysis, as a journal prints them."""

from collections.abc import Sequence

import numpy as np

from .fit_indices import ChiSquareTest, FitIndices
from .reliability import MIN_LOADING


def simple_structure_order(loadings: np.ndarray) -> np.ndarray:
    """The columns grouped by the factor that each loads on most, and by falling loading within a group."""
    sizes = np.abs(loadings)
    return np.lexsort((-sizes.max(axis=1), sizes.argmax(axis=1))) if sizes.size else np.arange(len(sizes))


def loading_cells(
    names: Sequence[object], loadings: np.ndarray, communalities: np.ndarray, uniquenesses: np.ndarray
) -> dict[str, list[str]]:
    """The sorted loadings as columns of text, with the small ones blank."""
    order = simple_structure_order(loadings)
    cells = {"": [str(names[at]) for at in order]}
    for number, column in enumerate(loadings[order].T, 1):
        cells[f"F{number}"] = [f"{value:.2f}" if abs(value) >= MIN_LOADING else "" for value in column]
    cells["communality"] = [f"{value:.2f}" for value in communalities[order]]
    cells["uniqueness"] = [f"{value:.2f}" for value in uniquenesses[order]]
    return cells


def factor_cells(
    ratios: np.ndarray, alphas: np.ndarray | None, omegas: np.ndarray | None, correlations: np.ndarray | None
) -> dict[str, list[str]]:
    """Each factor's explained variance, reliability and correlations, as columns of text."""
    names = [f"F{number + 1}" for number in range(len(ratios))]
    cells = {"": names, "variance": [f"{ratio:.1%}" for ratio in ratios]}
    numbers = {"alpha": alphas, "omega": omegas}
    if correlations is not None:
        numbers |= {f"r with {name}": row for name, row in zip(names, correlations, strict=True)}
    for heading, values in numbers.items():
        if values is not None:
            cells[heading] = ["" if np.isnan(value) else f"{value:z.2f}" for value in values]
    return cells


def describe_test(test: ChiSquareTest) -> str:
    """As in "χ²(12) = 22.38, p = 0.034"."""
    p_value = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.3f}"
    return f"χ²({test.dof:,}) = {test.statistic:,.2f}, {p_value}"


def describe_indices(indices: FitIndices) -> str:
    """As in "RMSEA 0.054 (90% CI 0.051 to 0.056), TLI 0.881, CFI 0.927, RMSR 0.029, BIC 47.9"."""
    if indices.rmsea_interval is None:
        return f"RMSR {indices.rmsr:.3f}"
    lower, upper = indices.rmsea_interval
    return (
        f"RMSEA {indices.rmsea:.3f} (90% CI {lower:.3f} to {upper:.3f}), TLI {indices.tli:.3f}, "
        f"CFI {indices.cfi:.3f}, RMSR {indices.rmsr:.3f}, BIC {indices.bic:,.1f}"
    )
