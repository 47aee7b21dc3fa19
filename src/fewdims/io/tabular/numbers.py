"""The numbers in a block of cells, under a choice of decimal marks and codes for missing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from fewdims.typing import BoolArray, FloatArray, IntArray

from ..options import ReadOptions
from .block import Cells, Numbers
from .cells import as_number
from .classify import Classified, classify


@dataclass(frozen=True, eq=False)
class Converter:
    """``has_comma`` says of each column of the table whether its decimal mark is a comma."""

    options: ReadOptions
    has_comma: BoolArray

    @cached_property
    def _codes(self) -> list[float]:
        return [code for code in map(as_number, self.options.missing) if code is not None]

    def parsed(self, cells: Cells) -> list[Numbers]:
        """The columns that came as numbers, with NaN for the user's codes."""
        return [Numbers(places, self._without_codes(values)) for places, values in cells.numbers]

    def from_text(self, classified: Classified, places: IntArray) -> Numbers:
        """The columns whose text this is. A cell that is no number is NaN."""
        with_point, with_comma = (
            side.reshape(len(places), -1).T for side in (classified.with_point, classified.with_comma)
        )
        return Numbers(places, self._without_codes(np.where(self.has_comma[places], with_comma, with_point)))

    def matrix(self, cells: Cells, places: IntArray, dtype: DTypeLike = np.float64) -> FloatArray:
        """These columns side by side. It may share the block's memory."""
        positions = np.full(len(self.has_comma), -1)
        positions[places] = np.arange(len(places))
        groups = self.parsed(cells)
        if len(in_text := np.flatnonzero(positions[cells.text_places] >= 0)):
            text = cells.text
            if len(in_text) < len(cells.text_places):
                text = text.take((in_text[:, None] * cells.n_rows + np.arange(cells.n_rows)).ravel())
            groups.append(self.from_text(classify(text, self.options), cells.text_places[in_text]))
        for group in groups:
            if np.array_equal(group.places, places):
                return group.values.astype(dtype, copy=False)
        matrix = np.full((cells.n_rows, len(places)), np.nan, dtype)
        for group in groups:
            used = np.flatnonzero(positions[group.places] >= 0)
            matrix[:, _as_slice(positions[group.places[used]])] = group.values[:, _as_slice(used)]
        return matrix

    def _without_codes(self, values: np.ndarray) -> np.ndarray:
        if not self._codes:
            return values
        codes = np.array(self._codes, values.dtype if values.dtype.kind == "f" else np.float64)
        return np.where(np.isin(values, codes), np.nan, values)


def _as_slice(places: IntArray) -> slice | IntArray:
    """A slice copies several times faster than the same list of columns."""
    return slice(places[0], places[-1] + 1) if len(places) and np.all(np.diff(places) == 1) else places
