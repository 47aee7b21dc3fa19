"""The compiled backend for missing values. `model.Backend` documents its methods."""

import numpy as np

from fewdims.kernels.buffers import read_only
from fewdims.kernels.compiler import jit

from .model import OBSERVED_ZERO, LatentModel
from .posterior_kernels import CompiledPosterior
from .sweep_kernels import solve_packed


class CompiledBackend:
    def column_sums(
        self, rows: np.ndarray, weights: np.ndarray, origin: np.ndarray, unit: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        n_missing, sums = np.empty(len(rows), np.intp), np.zeros((3, rows.shape[1]))
        _column_sums(_input(rows), _input(weights), _input(origin), _input(unit), n_missing, sums)
        return n_missing, sums

    def standardize(self, rows: np.ndarray, origin: np.ndarray, unit: np.ndarray) -> np.ndarray:
        out = np.empty(rows.shape)
        _standardize(_input(rows), _input(origin), _input(unit), out)
        return out

    def fill(self, rows: np.ndarray, means: np.ndarray, coefficients: np.ndarray) -> None:
        _fill(rows, _input(means), _input(coefficients))

    def posterior(self, model: LatentModel) -> CompiledPosterior:
        return CompiledPosterior(model)

    def solve(self, systems: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return solve_packed(systems, targets)


def _input(array: np.ndarray) -> np.ndarray:
    return read_only(np.ascontiguousarray(array, np.float64))


@jit
def _column_sums(
    rows: np.ndarray,
    weights: np.ndarray,
    origin: np.ndarray,
    unit: np.ndarray,
    n_missing: np.ndarray,
    sums: np.ndarray,
) -> None:
    width = rows.shape[1]
    for i in range(len(rows)):
        weight, n_observed = weights[i], 0
        for j in range(width):
            value = (rows[i, j] - origin[j]) / unit[j]
            observed = value == value
            value = value if observed else 0.0
            sums[0, j] += weight if observed else 0.0
            sums[1, j] += weight * value
            sums[2, j] += weight * value * value
            n_observed += observed
        n_missing[i] = width - n_observed


@jit
def _standardize(rows: np.ndarray, origin: np.ndarray, unit: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            value = (rows[i, j] - origin[j]) / unit[j]
            value = OBSERVED_ZERO if value == 0 else value
            out[i, j] = value if value == value else 0.0


@jit
def _fill(rows: np.ndarray, means: np.ndarray, coefficients: np.ndarray) -> None:
    columns = np.empty(rows.shape[1] + 1, np.uint32)
    for i in range(len(rows)):
        count = np.uint64(0)
        for j in range(rows.shape[1]):  # Listed first, since scattered NaN would defeat a branch.
            columns[count] = j
            count += np.uint64(rows[i, j] != rows[i, j])
        for at in range(count):
            column, value = columns[at], 0.0
            for component in range(coefficients.shape[1]):
                value += means[i, component] * coefficients[column, component]
            rows[i, column] = value
