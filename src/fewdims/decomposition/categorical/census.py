"""One pass over a mixed table: the count of each category, and the moments of each numeric column."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np
import pandas as pd
from scipy.linalg.blas import dnrm2

from fewdims.matrix.frames import Frames
from fewdims.messages import Column, Message, Parameter
from fewdims.typing import FloatArray, IntArray

# The name of the category of missing values.
MISSING = ""


@dataclass(frozen=True)
class Census:
    """For each column, its categories' counts, or else the moments of its observed cells."""

    n_rows: int
    categories: list[Counter[str]]
    n_observed: FloatArray
    mean: FloatArray
    norm: FloatArray  # of the deviations from the mean

    def __add__(self, other: "Census") -> "Census":
        n_observed, step = self.n_observed + other.n_observed, other.mean - self.mean
        share = other.n_observed / np.maximum(n_observed, 1)
        return Census(
            self.n_rows + other.n_rows,
            list(map(add, self.categories, other.categories)),
            n_observed,
            self.mean + step * share,
            np.hypot(np.hypot(self.norm, other.norm), step * np.sqrt(self.n_observed * share)),
        )


def take_census(table: Frames, is_categorical: Sequence[bool]) -> Census:
    return reduce(add, table.each(partial(_census_of, is_categorical)))


def _census_of(is_categorical: Sequence[bool], frame: pd.DataFrame) -> Census:
    categories = [Counter[str]() for _ in is_categorical]
    n_observed, mean, norm = np.zeros((3, len(is_categorical)))
    for place, (_, column) in enumerate(frame.items()):
        if is_categorical[place]:
            codes, names = factorize(column)
            counts = np.bincount(codes + np.intp(1), minlength=len(names)).tolist()
            for name, count in zip([MISSING, *names[:-1]], counts, strict=True):
                categories[place][name] += count
            continue
        values = numbers_in(column, place)
        values = values[~np.isnan(values)]
        if len(values):
            # Deviations from one value are exact for a constant column, and BLAS's norm does not overflow.
            deviations = values - values[0]
            offset = deviations.mean()
            n_observed[place], mean[place] = len(values), values[0] + offset
            norm[place] = dnrm2(deviations - offset)
    return Census(len(frame), [+counts for counts in categories], n_observed, mean, norm)


def factorize(column: pd.Series) -> tuple[IntArray, list[str]]:
    """Each cell as an index into the names. The last name, at index −1, is `MISSING`.

    Categories are named by text, so that 1, 1.0 and "1" are the same one in any file or frame.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.cat.codes.to_numpy(), column.cat.categories
    else:
        codes, values = column.factorize()
    return codes, [*map(_name, values.tolist()), MISSING]


def _name(value: object) -> str:
    text = str(value)
    whole = text.removesuffix(".0")
    return whole if whole.removeprefix("-").isdecimal() else text


def is_number(name: str) -> bool:
    return name.removeprefix("-").replace(".", "", 1).isdecimal()


def numbers_in(column: pd.Series, place: int) -> FloatArray:
    """A numeric column as float64, with NaN for its missing values."""
    mention = Column(place, column.name if isinstance(column.name, str) else None)
    try:
        values = column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        text = "There is text in $column, which is numeric in this model. Mend it, or fit with $option."
        raise ValueError(
            Message(text, column=mention, option=Parameter("categorical", [column.name]))
        ) from error
    if np.isinf(values).any():
        raise ValueError(
            Message("The data holds infinity in $column. Drop or replace those cells.", column=mention)
        )
    return values
