"""The choice between the portable and the compiled steps for missing values."""

import numpy as np

from fewdims.kernels.switch import Job

from .model import Backend, LatentModel
from .portable import PortableBackend


def choose_backend(n_rows: int, n_columns: int, n_components: int = 0, n_passes: int = 1) -> Backend:
    """The backend for so many passes over a table, with a model of this rank."""
    size = n_components + 1
    row_seconds = n_columns * (6e-9 + 1e-10 * size**2) + 1.5e-9 * size**3
    return JOB.choose("float64", n_passes * n_rows * row_seconds)


def _compiled() -> Backend:
    from .cell_kernels import CompiledBackend

    return CompiledBackend()


def _example(backend: Backend, variant: str) -> list[np.ndarray]:
    random = np.random.default_rng(0)
    rows, weights = random.normal(size=(150, 21)), random.random(150)
    # From complete rows to empty ones.
    rows[random.random(rows.shape) < random.uniform(-0.3, 1.1, (150, 1))] = np.nan
    origin, unit = random.normal(size=21), 1 + random.random(21)
    model = LatentModel(random.normal(size=(21, 10)), 0.3)

    n_missing, sums = backend.column_sums(rows, weights, origin, unit)
    standardized = backend.standardize(rows, origin, unit)
    posterior = backend.posterior(model)
    means, deviances = posterior.means(standardized)
    _, moments, systems, targets = posterior.statistics(standardized, weights)
    solved = backend.solve(systems, targets)
    backend.fill(rows, means, model.coefficients)
    return [n_missing, sums, standardized, means, deviances, moments, systems, targets, solved, rows]


JOB: Job[Backend] = Job("missing_values", PortableBackend(), _compiled, _example)
