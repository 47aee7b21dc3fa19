"""Telling a header made of numbers, such as years or wavelengths, from a first row of data."""

from itertools import pairwise

from .cells import as_number
from .splitting import Row

_COLUMNS_SEEN = 300


def is_numeric_header(row: Row, data: list[Row], *, corner: bool, worded: bool) -> bool | None:
    """Such a header runs in order, and is long or unlike the rows below. None if it cannot be told.

    ``corner``: the row starts as a header does. ``worded``: it has words over some numbers.
    """
    run, below = _numbers(row), [_numbers(other) for other in data[:20]]
    cells = [number for numbers in below for number in numbers]
    if len(run) < 2 or not cells:
        return corner
    numerals = (cell for cell, kind in zip(row.cells, row.kinds, strict=True) if kind == "number")
    whole = not any("." in cell or "," in cell for cell in numerals) and len(set(run)) == len(run)
    fractions = sum(number % 1 > 0 for number in cells) / len(cells)
    years = _are_years(run) and not _are_years(cells)
    if corner and (whole or _is_ordered(run)):
        return True
    if years and 4 * sum(1500 < number < 2500 for number in cells) < len(cells):
        return True
    if _is_ordered(run):
        pattern, long = (_is_even, 5) if _is_even(run) else (_is_ordered, 12)
        positions = run == list(range(len(run))) and whole and fractions > 0
        unlike = len(run) > 2 and (worded or min(run) > 10 * max(map(abs, cells)))
        if positions or unlike or (len(run) >= long and not any(map(pattern, below[:3]))):
            return True
    next_years = years and all(b - a == 1 for a, b in pairwise(run))
    n_foreign = _foreign_words(row, data) if whole else 0
    if n_foreign > 2:
        return True
    unlike_data = whole and len(run) > 2 and len(below) > 4 and (fractions > 0.8 or n_foreign > 0)
    return None if next_years or unlike_data else False


def _numbers(row: Row) -> list[float]:
    return [number for number in map(as_number, row.cells[:_COLUMNS_SEEN]) if number is not None]


def _foreign_words(row: Row, data: list[Row]) -> int:
    """In how many columns of a few repeated words the row has another word; 0 unless it has in all."""
    alike = [below for below in data if len(below.cells) == len(row.cells)]
    is_foreign = []
    for at in (at for at, kind in enumerate(row.kinds[:_COLUMNS_SEEN]) if kind == "word"):
        levels = {below.cells[at] for below in alike}
        if 0 < 3 * len(levels) <= len(alike):
            is_foreign.append(row.cells[at] not in levels)
    return len(is_foreign) if all(is_foreign) else 0


def _is_ordered(run: list[float]) -> bool:
    return all(a < b for a, b in pairwise(run)) or all(a > b for a, b in pairwise(run))


def _is_even(run: list[float]) -> bool:
    steps = [b - a for a, b in pairwise(run)]
    return len(steps) > 1 and max(steps) - min(steps) < 0.01 * abs(steps[0])


def _are_years(run: list[float]) -> bool:
    return all(1700 <= number <= 2200 and number % 1 == 0 for number in run)
