"""``--factors``, which `pca` and `svd` share."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fewdims import io

from .command import Output

if TYPE_CHECKING:
    import numpy as np

    from fewdims.decomposition.pca.base import LinearComponents

factors_option = click.option("--factors", type=Output(".npz"), help="Write U, s and Vt as an .npz file.")


def check_factors(path: str | None, data: io.Dataset) -> None:
    if path and data.is_sample:
        raise click.UsageError(
            "--factors holds all of U in memory, and this file is read a block at a time. "
            "Use -o for the rows' side, and --model for the rest."
        )


def write_factors(model: LinearComponents, scores: Callable[[], np.ndarray], path: Path) -> None:
    """U is the scores made orthonormal. With them go the mean and the scale that were taken out first."""
    from fewdims.linalg.axes import orthonormalize

    if getattr(model, "n_missing_", 0):
        raise ValueError(
            "--factors writes an SVD, which a table with missing cells lacks. Use -o or --model."
        )
    unit = abs(scores()).max() or 1  # so that no square overflows
    factors = {"U": orthonormalize(scores() / unit), "s": model.singular_values_, "Vt": model.components_}
    taken_out = {name: getattr(model, f"{name}_", None) for name in ("mean", "scale")}
    io.write_arrays(factors | {name: part for name, part in taken_out.items() if part is not None}, path)
