"""Rows that summarise the others. One goes only if every figure in it is the statistic that it names."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import takewhile
from typing import TypeAlias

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
_GROUPS = "|".join(f"(?P<{statistic}>{titles})" for statistic, titles in _STATISTICS.items())
SUMMARY = re.compile(rf"(?i)(?:grand |overall )?(?:{_GROUPS})[.:]?")

# Blocks of numbers, each with the numbers of its rows.
Blocks: TypeAlias = Callable[[], Iterable[tuple[IntArray, FloatArray]]]
# The sum in each column of a function of some rows. It takes a pass.
Total: TypeAlias = Callable[[Callable[[FloatArray], np.ndarray]], FloatArray]


@np.errstate(all="ignore")
def find_totals(last: dict[int, str], named: dict[int, str], blocks: Blocks) -> tuple[list[int], list[int]]:
    """The rows that are proven totals, and those that only nearly add up.

    ``last`` has the titles of the last rows, with "" for none, and ``named`` those of all that say "total".
    """
    foot = sorted(takewhile(lambda row: SUMMARY.fullmatch(last[row]), reversed(last)))
    foot = foot or [row for row in list(last)[-1:] if not last[row]]
    stated: dict[int, FloatArray] = {}
    for rows, values in blocks() if foot or named else ():
        is_titled = np.isin(rows, [*foot, *named])
        stated |= zip(rows[is_titled].tolist(), values[is_titled], strict=True)
    proven, suspect = _subtotals(sorted(named), stated, blocks) if named else [], list[int]()
    # The longest run of last rows that are all statistics of the rows above them.
    for at, top in enumerate(foot):
        total, figures = partial(_total, blocks, top, proven), stated[top]
        counts, sums = total(lambda values: ~np.isnan(values)), total(lambda values: values)
        # A sample may be called Max, and one figure equals the greatest of a few ratings all the time.
        is_no_name = _statistic(last[top]) in ("sum", "mean")
        is_telling = counts.max() > 1 and (is_no_name or len(figures) > 1 or top != foot[-1])
        unproven = [row for row in foot[at:] if row not in proven]
        if is_telling and all(_is_statistic(last[row], stated[row], counts, sums, total) for row in unproven):
            return sorted(proven + unproven), suspect
        is_near = np.isclose(figures, [sums, sums / counts], rtol=0.02).any(axis=0)
        if is_telling and is_no_name and top in unproven and 2 * is_near.sum() > np.isfinite(figures).sum():
            suspect.append(top)
    return proven, suspect


def _statistic(title: str) -> str | None:
    return found.lastgroup if (found := SUMMARY.fullmatch(title)) else None


def _total(
    blocks: Blocks, stop: int, gone: list[int], term: Callable[[FloatArray], np.ndarray]
) -> FloatArray:
    kept = (values[(rows < stop) & ~np.isin(rows, gone)] for rows, values in blocks())
    return np.sum([np.nansum(term(values), axis=0) for values in kept], axis=0)


def _is_statistic(
    title: str, figures: FloatArray, counts: FloatArray, sums: FloatArray, total: Total
) -> bool:
    given, slack = ~np.isnan(figures), _half_unit(figures)
    are_sums, are_means = _agree(figures, sums, counts), _agree(figures, sums / counts)
    match _statistic(title):
        case "sum":  # Rates are averaged.
            readings = [are_sums | (are_means & np.any(are_sums & (figures != 0)))]
        case "mean":
            readings = [are_means]
        case "all":
            readings = [are_sums, are_means]
        case "count":
            readings = [figures == counts]
        case "sd":
            squares = total(lambda values: (values - sums / counts) ** 2)
            readings = [_agree(figures, np.sqrt(squares / (counts - lost))) for lost in (0, 1)]
        case "median":
            sides = total(lambda values: np.stack([values < figures - slack, values > figures + slack], 1))
            readings = [2 * sides.max(axis=0) <= counts]
        case "min" | "max" as end:
            n_beyond = total(lambda values: values < figures if end == "min" else values > figures)
            readings = [(n_beyond == 0) & (total(lambda values: values == figures) > 0)]
        case _:  # With no name, the sums must be exact.
            readings = [np.isclose(figures, sums, rtol=1e-9) & (np.count_nonzero(figures[given]) > 1)]
    return bool(given.any()) and any(agrees[given].all() for agrees in readings)


def _subtotals(places: list[int], stated: dict[int, FloatArray], blocks: Blocks) -> list[int]:
    """Those of these rows that are the sum of the rows next above, next below, or of all."""
    figures, others = np.array([stated[row] for row in places]), [row for row in stated if row >= places[-1]]
    sums, heights = np.zeros((2, len(places) + 1, figures.shape[1]))
    for rows, values in blocks():
        is_given = ~np.isnan(values) & ~np.isin(rows, places + others)[:, None]
        np.add.at(sums, np.searchsorted(places, rows), np.where(is_given, values, 0))
        np.add.at(heights, np.searchsorted(places, rows), is_given)

    def add_up(sums: FloatArray, heights: FloatArray, fewest: int) -> BoolArray:
        agree = (_agree(figures, sums, heights) | np.isnan(figures)).all(axis=1)
        return agree & np.nan_to_num(figures).any(axis=1) & (heights.max(axis=-1) >= fewest)

    proven = add_up(sums.sum(axis=0), heights.sum(axis=0), 2)
    proven |= add_up(sums[:-1], heights[:-1], 2) | add_up(sums[1:], heights[1:], 2)
    if figures.shape[1] == 1 and proven.mean() < 0.5:  # Of many a "Total Recall", some add up by chance.
        return []
    proven |= proven.any() & add_up(sums[:-1], heights[:-1], 1)  # One row proves nothing alone.
    return np.array(places)[proven].tolist()


def _agree(figures: FloatArray, exact: FloatArray, n_terms: FloatArray | int = 0) -> BoolArray:
    """To the printed digits. A sum may have been taken before its terms were rounded."""
    rounding = np.minimum(_half_unit(figures) * 2 * np.sqrt(n_terms), 0.002 * np.abs(exact))
    return np.abs(figures - exact) <= _half_unit(figures) + rounding + 1e-9 * np.abs(exact)


def _half_unit(figures: FloatArray) -> FloatArray:
    """Half a unit in the last decimal place of each figure."""
    is_exact = [np.round(figures, decimals) == figures for decimals in range(13)]
    return np.select(is_exact, list(0.5 / 10.0 ** np.arange(13)))
