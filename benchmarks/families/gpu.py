"""On a CUDA device, with the rows already there. Without one, these cases are skipped."""

import os
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

import fewdims as fd
from benchmarks.case import Case, Race, Unavailable
from benchmarks.measures import RESIDUAL_32

if TYPE_CHECKING:
    from torch import Tensor

K = 50
Eigenpairs = tuple["Tensor", "Tensor"]


def race(n_rows: int, n_columns: int) -> Race:
    import torch

    # "cpu" tries the cases out, at a twentieth of each side.
    device = os.environ.get("FEWDIMS_DEVICE", "cuda")
    if device == "cpu":
        n_rows, n_columns = n_rows // 20, max(n_columns // 20, 4 * K)
    elif not torch.cuda.is_available():
        raise Unavailable("no CUDA device")
    torch.manual_seed(0)
    X = torch.randn(n_rows, n_columns, device=device) * torch.arange(1, n_columns + 1, device=device) ** -0.5

    def residual(found: Eigenpairs) -> float:
        squares, axes = (torch.as_tensor(part, device=device).double() for part in found)
        scores = torch.cat([part.double() @ axes for part in X.split(4096)])
        scores -= scores.mean(0)
        back = sum(part.double().T @ s for part, s in zip(X.split(4096), scores.split(4096), strict=True))
        return float((back - axes * squares).norm(dim=0).max() / squares.max())

    def estimator(model: fd.PCA) -> Eigenpairs:
        model.fit(X)
        return model.singular_values_**2, model.components_.T

    def covariance(xp: ModuleType) -> Eigenpairs:
        centred = xp.asarray(X - X.mean(0))
        values, vectors = xp.linalg.eigh(centred.T @ centred)
        return values[-K:], vectors[:, -K:]

    def low_rank(n_steps: int) -> Eigenpairs:
        _, values, axes = torch.pca_lowrank(X, q=2 * K, niter=n_steps)
        return values[:K] ** 2, axes[:, :K]

    def scikit_learn() -> Eigenpairs:
        from sklearn import config_context, decomposition

        with config_context(array_api_dispatch=True):
            return estimator(decomposition.PCA(K, svd_solver="covariance_eigh"))

    def finished(call: Callable[[], Eigenpairs]) -> Eigenpairs:
        result = call()
        getattr(torch, device).synchronize()
        return result

    n_steps = next((n for n in range(2, 30) if residual(low_rank(n)) < 1e-5), 30)
    peers = {"torch eigh": partial(covariance, torch), "torch.pca_lowrank": partial(low_rank, n_steps)}
    if os.environ.get("SCIPY_ARRAY_API") == "1":
        peers["scikit-learn"] = scikit_learn
    if device == "cuda" and find_spec("cupy"):
        import cupy

        peers["CuPy eigh"] = partial(covariance, cupy)
    calls = {name: partial(finished, call) for name, call in peers.items()}
    return Race(partial(finished, lambda: estimator(fd.PCA(K))), calls, residual)


CASES = [
    Case(f"GPU PCA, {n:,} × {p:,} float32, k = {K}", "estimator", partial(race, n, p), RESIDUAL_32, 1.2)
    for n, p in [(1_000_000, 1_024), (20_000, 20_000)]
]
