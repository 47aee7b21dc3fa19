"""A result for each row. Where a file is streamed, a report sees a sample of it and ``-o`` gets it all."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np
import pandas as pd

from fewdims.io import Dataset
from fewdims.matrix import as_matrix, blocks
from fewdims.preprocessing.datasets import named
from fewdims.typing import MatrixLike

from .dataset import by_row
from .findings import Figure, Findings, Part, Section, Table
from .words import numbered

# The charts and tables that rest on single rows, by name and by title.
_OF_ROWS = {
    *("scores", "grid", "time", "biplot", "circle", "planes", "fit", "confusion", "clusters", "rows"),
    *("Scores", "Predictions", "Rows", "Confusion", "Errors", "Shares", "Clusters and labels"),
    *("Correlations", "Column cos2", "Row contributions", "Row cos2", "Unusual rows"),
    *("Supplementary columns", "Supplementary categories"),
}
_FACTS_OF_ROWS = ("row_names", "scores", "predicted", "clusters", "distances")


class Transformer(Protocol):
    def transform(self, X: MatrixLike, /) -> MatrixLike: ...


class PerRow:
    """``table(rows)`` gives a frame with a line for each of some rows, whichever they are.

    Calling this gives that of ``data``, computed once.
    """

    def __init__(self, data: Dataset, table: Callable[[Dataset], pd.DataFrame]) -> None:
        self.data, self._table = data, table

    def __call__(self) -> pd.DataFrame:
        return self._frame

    @cached_property
    def _frame(self) -> pd.DataFrame:
        return self._table(self.data)

    def numbers(self) -> np.ndarray:
        return self().to_numpy()

    def blocks(self) -> Iterator[pd.DataFrame]:
        """The table of the whole file."""
        if self.data.whole is None or not self.data.is_sample:
            return iter([self()])
        return self.data.whole.each(partial(_of_block, self._table), "writing rows")


def scores_of(model: Transformer, names: Sequence[str] | None, rows: Dataset) -> pd.DataFrame:
    """The usual ``table``: what the model's ``transform`` gives."""
    scores = blocks.to_dense(as_matrix(model.transform(named(rows, like=model))).collect())
    return by_row(rows, scores, names or numbered("score", scores.shape[1]))


def _of_block(table: Callable[[Dataset], pd.DataFrame], block: Dataset, _: int) -> pd.DataFrame:
    return table(block)


def marked_as_sample(findings: Findings, data: Dataset) -> Findings:
    """The findings, with each chart and table of rows saying that it rests on a sample."""
    if not data.is_sample:
        return findings
    note = f"From a random sample of {data.values.shape[0]:,} of the {data.n_rows:,} rows."

    def marked(part: Part) -> Part:
        if isinstance(part, Figure) and part.name in _OF_ROWS and not part.of_all_rows:
            return replace(part, note=f"{part.note} {note}".strip())
        if isinstance(part, Table) and (part.title in _OF_ROWS or isinstance(part.source, PerRow)):
            return replace(part, title=f"{part.title} (sample)", note=f"{part.note} {note}".strip())
        return part

    return replace(
        findings,
        found=list(map(marked, findings.found)),
        details=[Section(section.title, list(map(marked, section.parts))) for section in findings.details],
        appendix=[part for part in map(marked, findings.appendix) if isinstance(part, Table)],
        facts={name: fact for name, fact in findings.facts.items() if name not in _FACTS_OF_ROWS},
    )
