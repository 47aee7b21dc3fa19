"""Rows that summarise the others. One goes only if every figure in it is the statistic that it names."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from fewdims.typing import BoolArray, FloatArray, IntArray

_STATISTICS = {
    "sum": "totals?|sum|summe|gesamt|totale|合计|总计|合計|итого",
    "mean": "mean|average|avg|mittelwert|moyenne|平均值?",
    "all": "all",
    "median": "median",
    "min": "min|minimum",
    "max": "max|maximum",
    "sd": r"sd|std?\.? ?dev|std",
    "count": "n|count",
}
_NAMED = {key: re.compile(rf"(?i)(grand |overall )?({names})[.:]?") for key, names in _STATISTICS.items()}
SUMMARY = re.compile(rf"(?i)(grand |overall )?({'|'.join(_STATISTICS.values())})[.:]?")
SUBTOTAL_PATTERN = r"(?i)(sub|\b)totals?\b"
# Where more rows than this say "total", it is part of a name such as "total protein".
MOST_TITLES = 10_000
LONGEST_FOOT = 12

# Blocks of numbers, each with the numbers of its rows.
Blocks: TypeAlias = Callable[[], Iterable[tuple[IntArray, FloatArray]]]


class Totals(NamedTuple):
    """Titles by row: of the rows that are proven totals, and of those that only nearly add up."""

    proven: dict[int, str]
    suspect: dict[int, str]


@dataclass
class _Moments:
    """Of each column, over some rows."""

    count: FloatArray
    sum: FloatArray
    squares: FloatArray
    min: FloatArray
    max: FloatArray
    below: FloatArray
    above: FloatArray
    n_rows: int = 0


def find_totals(titles: dict[int, str], n_rows: int, blocks: Blocks) -> Totals:
    """``titles`` are those of the rows that may be totals, counted from 0. A nameless row has ``""``."""
    if not titles:
        return Totals({}, {})
    stated: dict[int, FloatArray] = {}
    for rows, values in blocks():
        is_titled = np.isin(rows, list(titles))
        stated |= zip(rows[is_titled].tolist(), values[is_titled], strict=True)
    with np.errstate(all="ignore"):
        subtotals = _subtotals(titles, stated, n_rows, blocks)
        foot = _foot(titles, stated, n_rows, blocks, set(subtotals))
    suspect = {row: title for row, title in foot.suspect.items() if row not in subtotals}
    return Totals(dict(sorted((subtotals | foot.proven).items())), suspect)


def _foot(
    titles: dict[int, str], stated: dict[int, FloatArray], n_rows: int, blocks: Blocks, gone: set[int]
) -> Totals:
    """The longest run of last rows that are all statistics of the rows above them."""
    first, suspect = n_rows, dict[int, str]()
    while first > max(2, n_rows - LONGEST_FOOT) and first - 1 in titles:
        if titles[first - 1] and not SUMMARY.fullmatch(titles[first - 1]):
            break
        first -= 1
    for top in range(first, n_rows):
        foot = range(top, n_rows)
        is_median = [row for row in foot if _NAMED["median"].fullmatch(titles[row])]
        moments = _moments(blocks, top, gone, stated[(is_median or foot)[0]])
        # One figure equals the greatest or the median of a few ratings all the time.
        is_telling = len(foot) > 1 or len(stated[top]) > 1 or _is_no_name(titles[top])
        if is_telling and all(
            row in gone or _is_statistic(titles[row], stated[row], moments) for row in foot
        ):
            return Totals({row: titles[row] for row in foot}, suspect)
        if _is_nearly(titles[top], stated[top], moments):
            suspect[top] = titles[top]
    return Totals({}, suspect)


def _moments(blocks: Blocks, stop: int, gone: set[int], pivot: FloatArray) -> _Moments:
    """Of the rows above ``stop``. ``below`` and ``above`` count the values on each side of ``pivot``."""
    found = _Moments(
        *np.zeros((3, len(pivot))), *np.full((2, len(pivot)), np.nan), *np.zeros((2, len(pivot)))
    )
    slack = _half_unit(pivot)
    for rows, values in blocks():
        values = values[(rows < stop) & ~np.isin(rows, list(gone))]
        if not len(values):
            continue
        count, total = np.sum(~np.isnan(values), axis=0), np.nansum(values, axis=0)
        shift = np.nan_to_num(total / count - found.sum / found.count)  # Chan's update of the squares.
        between = np.nan_to_num(shift**2 * count * found.count / (count + found.count))
        found.squares += np.nansum((values - total / count) ** 2, axis=0) + between
        found.count, found.sum, found.n_rows = (
            found.count + count,
            found.sum + total,
            found.n_rows + len(values),
        )
        found.min, found.max = (
            np.fmin(found.min, np.fmin.reduce(values)),
            np.fmax(found.max, np.fmax.reduce(values)),
        )
        found.below += np.sum(values < pivot - slack, axis=0)
        found.above += np.sum(values > pivot + slack, axis=0)
    return found


def _is_statistic(title: str, figures: FloatArray, moments: _Moments) -> bool:
    given = ~np.isnan(figures)
    if not title:
        are_sums = np.allclose(figures[given], moments.sum[given], rtol=1e-9)
        return bool(are_sums and np.count_nonzero(figures[given]) > 1)
    means = _agree(figures, moments.sum / moments.count)
    sums = _agree(figures, moments.sum, moments.n_rows)
    agreements = {
        "sum": [sums, sums | means]
        if np.any(sums & given & (figures != 0))
        else [sums],  # Rates are averaged.
        "mean": [means],
        "all": [sums, means],
        "median": [2 * np.maximum(moments.below, moments.above) <= moments.count],
        "min": [figures == moments.min],
        "max": [figures == moments.max],
        "sd": [_agree(figures, np.sqrt(moments.squares / (moments.count - lost))) for lost in (0, 1)],
        "count": [figures == moments.count],
    }
    key = next(key for key, pattern in _NAMED.items() if pattern.fullmatch(title))
    return bool(given.any()) and any(agreement[given].all() for agreement in agreements[key])


def _is_no_name(title: str) -> bool:
    return bool(_NAMED["sum"].fullmatch(title) or _NAMED["mean"].fullmatch(title))


def _is_nearly(title: str, figures: FloatArray, moments: _Moments) -> bool:
    """Whether a row that no sample would be named for has most of its figures near the sums or the means."""
    if not _is_no_name(title):
        return False
    near = np.isclose(figures, [moments.sum, moments.sum / moments.count], rtol=0.02).any(axis=0)
    return 2 * near.sum() > np.isfinite(figures).sum()


def _subtotals(
    titles: dict[int, str], stated: dict[int, FloatArray], n_rows: int, blocks: Blocks
) -> dict[int, str]:
    """Rows anywhere that say "total", and are the sum of the rows next above, next below, or of all."""
    places = np.array([row for row, title in titles.items() if re.search(SUBTOTAL_PATTERN, title)], int)
    if not len(places):
        return {}
    figures = np.array([stated[row] for row in places.tolist()])
    sums, heights = np.zeros((len(places) + 1, figures.shape[1])), np.zeros(len(places) + 1)
    foot = (
        [row for row in range(places[-1], n_rows) if row in titles]
        if n_rows - places[-1] < LONGEST_FOOT
        else []
    )
    for rows, values in blocks():
        is_data = ~np.isin(rows, [*places, *foot])
        groups, values = np.searchsorted(places, rows[is_data]), values[is_data]
        for start, stop in pairwise([*np.unique(groups, return_index=True)[1], len(groups)]):
            sums[groups[start]] += np.nansum(values[start:stop], axis=0)
            heights[groups[start]] += stop - start

    def add_up(totals: FloatArray, n_terms: FloatArray) -> BoolArray:
        agree = _agree(figures, totals, n_terms[..., None]) | np.isnan(figures)
        return agree.all(axis=1) & np.nan_to_num(figures).any(axis=1)

    proven = add_up(sums.sum(axis=0), heights.sum(keepdims=True)) & (heights.sum() > 1)
    for side in (slice(None, -1), slice(1, None)):
        proven |= add_up(sums[side], heights[side]) & (heights[side] > 1)
    if figures.shape[1] == 1 and proven.mean() < 0.5:  # Of many a "Total Recall", some add up by chance.
        return {}
    if proven.any():  # A group of one row proves nothing alone.
        proven |= add_up(sums[:-1], heights[:-1])
    return {row: titles[row] for row in places[proven].tolist()}


def _agree(figures: FloatArray, exact: FloatArray, n_terms: FloatArray | int = 0) -> BoolArray:
    """To the printed digits. A sum may have been taken before its terms were rounded."""
    rounding = np.minimum(_half_unit(figures) * 2 * np.sqrt(n_terms), 0.002 * np.abs(exact))
    return np.abs(figures - exact) <= _half_unit(figures) + rounding + 1e-9 * np.abs(exact)


def _half_unit(figures: FloatArray) -> FloatArray:
    """Half a unit in the last decimal place of each figure."""
    half = np.zeros(figures.shape)
    for decimals in reversed(range(13)):
        half[np.round(figures, decimals) == figures] = 0.5 * 10.0**-decimals
    return half
