"""A data set as the methods, the charts and the reader need it: with its names on."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewdims import plot
from fewdims.io import Dataset
from fewdims.matrix import as_matrix, blocks, n_stored

from .findings import Aside, Figure, Plane
from .words import counted, listed, numbered

if TYPE_CHECKING:
    from fewdims.plot.style import Chart

Results: TypeAlias = ArrayLike | Mapping[str, ArrayLike]

_MOST_COLUMNS_IN_BRIEF = 25
_MOST_COLUMNS_ON_HOVER = 12
# Of the reader's sentences on a file's layout, these tell of no guess and no choice.
_USUAL_LAYOUT = re.compile(
    r"Text [\w ]+\.|Line 1 holds the column names\.|An? \w+ (file|array)(\.|: [\d,]+ × .*)"
)
_NUMBERED_NAME = re.compile(r"(\D*?)(\d+(?:\.\d+)?)\s*(.*)")
_YEARS_IN = {"D": 1 / 365, "W": 1 / 52, "M": 1 / 12, "Y": 1.0}
# Fewer numbered columns than this may as well be the items of a questionnaire.
_FEWEST_ORDERED = 30


def what_was_read(data: Dataset) -> list[str]:
    """Sentences on what is used, what is set aside, and why."""
    n_rows, n_columns = data.n_rows, data.values.shape[1]
    size = f"{counted(n_rows, 'row')} × {counted(n_columns, 'column')}"
    if fitted := [
        name for name in data.categorical if name not in data.set_aside and name != data.label_name
    ]:
        kinds = {"numeric": data.columns, "categorical": fitted}
        said = [f"{len(names):,} {kind} ({listed(names, 8)})" for kind, names in kinds.items() if names]
        lines = [f"{counted(n_rows, 'row')} × {counted(n_columns + len(fitted), 'column')}: {listed(said)}."]
    elif data.image_shape:
        lines = [f"{size}: each row is an image of {' × '.join(map(str, data.image_shape))}."]
    elif is_sparse(data):
        stored = n_stored(as_matrix(data.values))
        entries = "" if data.is_sample else f", with {counted(stored, 'entry', 'entries')}"
        lines = [f"{size}, sparse{entries}."]
    else:
        odd_first = dict.fromkeys(
            [*(name for name in data.odd_columns if name in (data.columns or ())), *(data.columns or ())]
        )
        lines = [f"{size}: {listed(list(odd_first), 12)}." if data.columns else f"{size}."]
    if data.id_name is not None:
        lines.append(f"Row names come from {data.id_name}.")
    if data.labels is not None:
        lines.append(f"Labels come from {data.label_name}: {_label_counts(data)}.")
    if data.is_sample:
        lines.append(
            "The rows are read a block at a time. Fits and -o use them all; charts, tables of rows and tests "
            f"of predictions use a random sample of {data.values.shape[0]:,}."
        )
    return [*lines, *_set_aside(data), *map(aside_if_usual, data.layout), *data.notes]


def shape_facts(data: Dataset) -> dict[str, object]:
    """The keys that every command's JSON starts with."""
    return {
        "n_rows": data.n_rows,
        "n_columns": data.values.shape[1],
        "columns": column_names(data),
        "set_aside": data.set_aside,
    } | ({"n_sampled": data.values.shape[0]} if data.is_sample else {})


def among_shown(number: int, data: Dataset) -> str:
    """As in "3 rows", or "3 sampled rows" if they were counted in a sample."""
    return counted(number, "sampled row" if data.is_sample else "row")


def column_names(data: Dataset) -> list[str]:
    """The columns' own names, or V1, V2, ... for a bare matrix."""
    return list(data.columns or numbered("V", data.values.shape[1]))


def row_names(data: Dataset) -> np.ndarray:
    """The own names of the rows at hand, or their numbers from 1."""
    return np.arange(1, data.values.shape[0] + 1) if data.row_names is None else data.row_names


def is_sparse(data: Dataset) -> bool:
    return n_stored(as_matrix(data.values)) < math.prod(data.values.shape)


def has_telling_names(data: Dataset) -> bool:
    """Whether a sentence gains by naming columns, as it does not for pixels or a bare matrix."""
    return data.columns is not None and not data.image_shape


def has_few_columns(data: Dataset) -> bool:
    """Whether a table with a line for each column belongs in the summary."""
    return data.columns is not None and len(data.columns) <= _MOST_COLUMNS_IN_BRIEF


def flagged_rows(places: np.ndarray, data: Dataset) -> str:
    """How many rows these are, and their names unless they are of a sample."""
    count = among_shown(len(places), data)
    if data.is_sample:
        return count
    return f"{count} ({listed(row_names(data)[places])})"


def column_positions(data: Dataset, fewest: int = _FEWEST_ORDERED) -> pd.Index | None:
    """Where ordered columns lie on an axis, such as wavelengths or maturities. None for other columns."""
    matches = [_NUMBERED_NAME.fullmatch(name) for name in data.columns or ()]
    if not matches or not all(matches) or data.image_shape:
        return None
    prefixes, numbers, units = zip(*(match.groups() for match in matches if match), strict=True)
    positions = pd.Index(np.array(numbers, np.float64), name=units[0] or "column")
    if len(set(units)) > 1 and {unit.upper() for unit in units} <= _YEARS_IN.keys():
        positions = pd.Index(positions * [_YEARS_IN[unit.upper()] for unit in units], name="years")
    elif len(set(units)) > 1 or len(positions) < fewest:
        return None
    is_ordered = positions.is_monotonic_increasing or positions.is_monotonic_decreasing
    return positions if is_ordered and positions.is_unique and len(set(prefixes)) == 1 else None


def picture_shape(data: Dataset) -> tuple[int, ...] | None:
    """The shape of each row as an image, if it can be drawn: grey, or with one or three channels last."""
    shape = data.image_shape
    return shape if shape is not None and shape[2:] in ((), (1,), (3,)) else None


def by_column(data: Dataset, values: Results, columns: Iterable[str] | None = None) -> pd.DataFrame:
    """A result for each column (an array, or a dict of them), under the columns' names."""
    index = pd.Index(column_names(data), name="column")
    return pd.DataFrame(values, index, None if columns is None else list(columns))


def labels_of(data: Dataset) -> pd.Series | None:
    """The labels, with the name that titles a legend. A file's name would be too long for that."""
    name = data.label_name if data.label_name in data.extras else "label"
    return None if data.labels is None else pd.Series(data.labels, name=name)


def by_row(data: Dataset, values: Results, columns: Iterable[str] | None = None) -> pd.DataFrame:
    """A result for each row (an array, or a dict of columns), with the row names and labels as its index."""
    frame = pd.DataFrame(values, columns=None if columns is None else list(columns), copy=False)
    levels = [] if data.row_names is None else [pd.Series(data.row_names, name=data.id_name)]
    levels += [] if (labels := labels_of(data)) is None else [labels]
    # As where the output of one clustering, with its column "cluster", is clustered again.
    levels = [level.rename(f"given {level.name}") if level.name in frame else level for level in levels]
    if not levels:
        return frame
    return frame.set_axis(pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else pd.Index(levels[0]))


def rows_figure(
    name: str,
    title: str,
    points: Callable[[], pd.DataFrame],
    data: Dataset,
    note: str = "",
    axes: tuple[int, int] = (1, 2),
) -> Figure:
    """A scatter chart of the rows, with their names and labels."""
    return Figure.of_plane(name, title, lambda plane: scatter_of(points(), data, plane), note, axes)


def scatter_of(points: pd.DataFrame, data: Dataset, plane: Plane, labels: pd.Series | None = None) -> "Chart":
    """Hover also shows each row's values, if the table has only a few columns."""
    details = None
    if has_telling_names(data) and data.values.shape[1] <= _MOST_COLUMNS_ON_HOVER and not data.square:
        details = pd.DataFrame(blocks.to_dense(data.values), columns=column_names(data))
    return plot.scatter(
        points.reset_index(drop=True),
        labels_of(data) if labels is None else labels,
        names=data.row_names,
        axes=plane.axes,
        ellipses=plane.ellipses,
        details=details,
    )


def aside_if_usual(sentence: str) -> str:
    """A sentence of the reader's, as an `Aside` if it tells of nothing but a usual format."""
    return Aside(sentence) if _USUAL_LAYOUT.fullmatch(sentence) else sentence


def _label_counts(data: Dataset) -> str:
    if data.whole is None or not data.is_sample:
        counts = pd.Series(data.labels).value_counts().sort_index()
    elif data.whole.label_counts is None:
        return "many different values"
    else:
        counts = pd.Series(data.whole.label_counts).sort_index()
    if len(counts) > 12:
        if (numbers := pd.to_numeric(counts.index, errors="coerce").dropna()).size >= len(counts) - 1:
            return f"numbers from {numbers.min():.4g} to {numbers.max():.4g}"
        return f"{len(counts):,} different values"
    return listed((f"{'none' if label == '' else label} ({count:,})" for label, count in counts.items()), 12)


def _set_aside(data: Dataset) -> list[str]:
    by_reason = defaultdict(list)
    for name, reason in data.set_aside.items():
        by_reason[reason].append(name)
    lines = [
        f"Set aside {listed(names)}: {reason.replace('it ', 'each ', len(names) > 1)}."
        for reason, names in by_reason.items()
    ]
    return lines if len(lines) <= 10 else [*lines[:9], "Set aside more columns; 'fewdims peek' lists them."]
