"""``--reduce K``: a method runs on principal components, and its saved model still takes the raw columns.

A command calls `reduced`, fits its model on the rows, and then calls `keep`. The PCA, or the scaler for
``--scale`` alone, travels in the model's ``reduction_``. The model's own methods apply it first.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

import fewdims as fd

from .options import Count, check_count

if TYPE_CHECKING:
    from fewdims.io import Dataset

reduce_option = click.option(
    "--reduce",
    type=Count("auto", share=True),
    help="Work on principal components: a number, a share of the variance, or those above the noise.",
)


@dataclass(frozen=True)
class Reduced:
    """The ``rows`` to fit, and the ``step`` that made them, or None if they are the file's own.

    Of a streamed file ``rows`` is a sample, and the model is fitted to `all_rows`.
    """

    rows: Any
    step: Any = None

    def all_rows(self, data: Dataset) -> Any:
        from fewdims.report.dataset import all_rows

        if data.whole is None:
            return self.rows
        return all_rows(data) if self.step is None else all_rows(data).map(self.step.transform)

    def keep(self, model: Any) -> Any:
        """The step, and after it a model that has been fitted on ``rows``."""
        from fewdims.persistence.pipeline import with_steps

        return with_steps([] if self.step is None else [("reduction", self.step)], model)


def reduced(data: Dataset, reduce: int | float | str | None, scale: bool = False) -> Reduced:
    """The rows as ``--reduce`` and ``--scale`` ask."""
    from fewdims.preprocessing import Scaler
    from fewdims.report.dataset import all_rows, named

    if reduce is None and not scale:
        return Reduced(named(data))
    check_count("--reduce", reduce, data)
    step = (Scaler() if reduce is None else fd.PCA(reduce, scale=scale)).fit(all_rows(data))
    return Reduced(step.transform(named(data)), step)
