"""``--reduce K``: a method runs on principal components, and its saved model still takes the raw columns.

A command calls `reduced`, fits its model on the rows, and then calls `keep`. The PCA travels in the model's
``reduction_``, and the model's own ``transform`` and ``predict`` take the scores.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

import fewdims as fd

from .options import Count
from .reading import Source
from .recipe import read_like

if TYPE_CHECKING:
    from fewdims.io import Dataset

reduce_option = click.option(
    "--reduce",
    type=Count("auto", share=True),
    help="Work on principal components: a number, a share of the variance, or those above the noise.",
)


@dataclass(frozen=True)
class Reduced:
    """The ``rows`` to fit, and the ``pca`` that made them, or None if they are the file's own."""

    rows: Any
    pca: Any = None

    def keep(self, model: Any) -> None:
        """Store the PCA in a model that has been fitted on ``rows``."""
        if self.pca is not None:
            model.reduction_ = self.pca


def reduced(data: Dataset, reduce: int | float | str | None, scale: bool = False) -> Reduced:
    """The rows as ``--reduce`` and ``--scale`` ask. Scaling alone keeps every component."""
    from fewdims.report.dataset import named

    if reduce is None and not scale:
        return Reduced(named(data))
    if isinstance(reduce, int) and reduce > min(data.values.shape):
        raise click.UsageError(
            f"--reduce is {reduce}, but these data have {min(data.values.shape)} components."
        )
    pca = fd.PCA(reduce, scale=scale)
    return Reduced(pca.fit_transform(named(data)), pca)


def read_reduced(model: Any, source: Source) -> tuple[Dataset, Any]:
    """For ``apply_model``: the new data, and their rows as the model takes them."""
    from fewdims.report.dataset import named

    data, pca = read_like(model, source), getattr(model, "reduction_", None)
    return data, named(data, like=model) if pca is None else pca.transform(named(data, like=pca))
