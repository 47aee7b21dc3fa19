"""Signs that some numbers are not what they seem: a code for missing, units, or a column unlike the rest."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..wording import advice, count, listing
from .table import Table

_NEGATIVE_CODES = (
    -9,
    -88,
    -99,
    -200,
    -888,
    -999,
    -9999,
    -99999,
    -999999,
    -99.9,
    -99.99,
    -999.9,
    -999.25,
    -999.99,
    -9999.9,
    -32768,
)
_POSITIVE_CODES = (99, 999, 9999, 99999, 999999, 99.9, 99.99, 999.9, 999.99, 9999.9)
# A positive code must lie this many ranges above the other values, as real counts have long tails.
_FAR = 4
_IN_A_SERIES = re.compile(r"\D*\d+(\.\d+)?\W?[a-zA-Z]{0,3}")
_BACKGROUND = re.compile(r"(?i)(.*[\W_])?(years?|grade|gender|sex|age|duration|progress|finished)([\W_].*)?")
_MEASURE = re.compile(r"[-+]?\d+([.,]\d+\s?|\s)(?P<unit>[^\s\d.,:/-][^\s]{0,7})")
# So few different amounts, such as "10 mg", are the levels of a factor.
_FEWEST_ALIKE, _MOST_DOSES = 4, 10


def codes_for_missing(table: Table, names: Sequence[str]) -> list[str]:
    """A doubt, if a number such as -999 lies far from all the other values of some of these columns."""
    places = [table.header.places[name] for name in names]
    low, high = table.profile.low[places], table.profile.high[places]
    codes = {}
    for code in (*_NEGATIVE_CODES, *_POSITIVE_CODES):
        ends = low if code < 0 else high
        at_code = np.isclose(ends, code, rtol=1e-7)
        # Among pixels or counts, many columns end near 99, and one that ends there is no sign.
        n_near = np.count_nonzero(np.isclose(ends, code, rtol=0.2) & ~at_code)
        if at_code.any() and n_near <= 5 * at_code.sum():
            codes[code] = np.flatnonzero(at_code)
    if not codes:
        return []
    columns = np.concatenate(list(codes.values()))
    each = np.repeat(list(codes), [len(found) for found in codes.values()])
    distinct, order = np.unique(columns, return_inverse=True)
    least, most = np.full((2, len(columns)), np.nan)
    n_coded, n_others = np.zeros((2, len(columns)), int)
    for rows in table.rows([names[at] for at in distinct]):
        values = np.asarray(rows.values)[:, order]
        is_code = np.isclose(values, each, rtol=1e-7)
        others = np.where(is_code | np.isinf(values), np.nan, values)
        least, most = np.fmin(least, np.fmin.reduce(others)), np.fmax(most, np.fmax.reduce(others))
        n_coded, n_others = n_coded + is_code.sum(axis=0), n_others + np.isfinite(others).sum(axis=0)
    is_far = np.where(each < 0, least - each > most - least, each - most > _FAR * (most - least))
    is_far = (is_far | ((each <= -99) & (least >= 0))) & (n_others > 2)
    if not is_far.any():
        return []
    found = [f"{code:g}" for code in dict.fromkeys(each[is_far].tolist())]
    n_cells = int(n_coded[np.isin(each, each[is_far])].sum())
    where = listing([names[at] for at in dict.fromkeys(columns[is_far].tolist())], 5)
    sign = (
        f"{table.name} has {' or '.join(found)} in {count(n_cells, 'cell')}, far from the other values of "
        f"{where}."
    )
    return [advice(sign, "If that marks a missing value, give $missing.", missing=found)]


def numbers_with_units(table: Table, names: Sequence[str]) -> list[str]:
    """A doubt, if some of these columns are text only because each number has its unit, as in 39.1 mm."""
    found = []
    for name in names:
        measures = [_MEASURE.fullmatch(word) for word in table.profile.words[table.header.places[name]]]
        units = {measure["unit"] if measure else None for measure in measures}
        if len(units) == 1 and None not in units and len(measures) > min(_MOST_DOSES, table.n_rows // 2):
            found.append(name)
    if not found:
        return []
    sign = f"The numbers in {listing(found, 5)} of {table.name} have a unit after them, and so are text."
    return [advice(sign, "Move the unit to the header, or give $drop.", drop=found)]


def odd_columns(table: Table, names: Sequence[str]) -> list[str]:
    """The few columns that are unlike the many: outside their numbered series, or off their common scale."""
    ranges = [table.range(name) for name in names]
    for is_alike in (
        [bool(_IN_A_SERIES.fullmatch(name)) for name in names] if table.header.named else [],
        [
            span == common and 0 < span[1] - span[0] <= 100
            for common, _ in Counter(ranges).most_common(1)
            for span in ranges
        ],
    ):
        if sum(is_alike) >= max(_FEWEST_ALIKE, 2 * len(names) / 3):
            low, high = min(np.array(ranges)[is_alike, 0]), max(np.array(ranges)[is_alike, 1])
            is_series = all(
                _IN_A_SERIES.fullmatch(name) for name, alike in zip(names, is_alike, strict=True) if alike
            )
            return [
                name
                for name, alike, span in zip(names, is_alike, ranges, strict=True)
                if not alike and (is_series or _BACKGROUND.fullmatch(name) or span[0] < low or span[1] > high)
            ]
    background = list(filter(_BACKGROUND.fullmatch, names))
    return background if len(names) >= 10 and 5 * len(background) <= len(names) else []
