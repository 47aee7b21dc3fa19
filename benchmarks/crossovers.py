"""``python -m benchmarks.crossovers`` times both routes near the planner's crossovers, to check its costs."""

from collections.abc import Iterator
from statistics import geometric_mean

import numpy as np
from scipy.sparse import csr_array, random_array

import fewdims as fd

from .datasets import falling
from .harness import timed
from .table import duration

RANKS = (2, 10, 40)


def table(n_rows: int, n_columns: int, dtype: type, power: float) -> np.ndarray:
    """Correlated columns with means of their own. ``power`` 0 gives a flat spectrum."""
    means = np.random.default_rng(11).uniform(-1, 1, n_columns)
    return (falling(n_rows, n_columns, power, seed=7) + means).astype(dtype, copy=False)


def sparse(n_rows: int, n_columns: int, density: float) -> csr_array:
    """Positive values, in columns of falling size."""
    X = random_array((n_rows, n_columns), density=density, format="csr", rng=7)
    X.data *= (X.indices + 1.0) ** -0.3
    return X


def inputs() -> Iterator[tuple[str, np.ndarray | csr_array]]:
    for shape in (60_000, 300), (20_000, 700), (6_000, 1_300), (2_000, 2_000), (700, 12_000):
        for power, dtype in (0.7, np.float64), (0.3, np.float32), (0.0, np.float64):
            yield f"{shape} {dtype.__name__}, falling as {power}", table(*shape, dtype, power)
    for *shape, density in (
        (100_000, 400, 0.02),
        (40_000, 1_500, 0.01),
        (10_000, 1_000, 0.1),
        (1_200, 90_000, 0.004),
    ):
        yield f"{tuple(shape)} CSR, {density:.1%} full", sparse(*shape, density)


def cost(X: np.ndarray | csr_array, k: int, route: str) -> tuple[float, str]:
    rounds = [timed(lambda: fd.PCA(k, svd_solver=route).fit(X)) for _ in range(2)]
    return min(taken for taken, _ in rounds), rounds[0][1].diagnostics_.route


def main() -> None:
    fd.warm_up()
    print("| Input | k | Gram | Lanczos | The planner's | Over the better |\n|---|---|---|---|---|---|")
    regrets = []
    for name, X in inputs():
        for k in RANKS:
            (gram, _), (lanczos, _), (auto, route) = (cost(X, k, way) for way in ("gram", "lanczos", "auto"))
            regrets.append(auto / min(gram, lanczos))
            cells = (
                name,
                k,
                duration(gram),
                duration(lanczos),
                f"{route} {duration(auto)}",
                f"{regrets[-1]:.2f}x",
            )
            print(f"| {' | '.join(map(str, cells))} |", flush=True)
    print(
        f"\nOver the better route: {geometric_mean(regrets):.2f}x on average, {max(regrets):.2f}x at worst."
    )


if __name__ == "__main__":
    main()
