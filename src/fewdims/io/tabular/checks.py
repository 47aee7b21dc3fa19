"""Signs that some numbers are not what they seem: a code for missing, units, or a column unlike the rest."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..wording import advice, count, listing
from .table import Table

_NINES = [10**digits - 1 for digits in range(2, 7)] + [99.9, 99.99, 999.9, 999.99, 9999.9]
_CODES = np.array([*_NINES, *(-code for code in _NINES), -9, -88, -200, -888, -999.25, -32768])
# A positive code must lie this many ranges above the other values, as real counts have long tails.
_FAR = 4
_IN_A_SERIES = re.compile(r"\D*\d+(\.\d+)?\W?[a-zA-Z]{0,3}")
_BACKGROUND = re.compile(r"(?i)(.*[\W_])?(years?|grade|gender|sex|age|duration|progress|finished)([\W_].*)?")
_MEASURE = re.compile(r"[-+]?\d+([.,]\d+\s?|\s)(?P<unit>[^\s\d.,:/-][^\s]{0,7})")
# So few different amounts, such as "10 mg", are the levels of a factor.
_FEWEST_ALIKE, _MOST_DOSES = 4, 10


def codes_for_missing(table: Table, names: Sequence[str]) -> list[str]:
    """A doubt, if a number such as -999 lies far from all the other values of some of these columns."""
    places = table.places(names)
    ends = np.where(_CODES < 0, table.profile.low[places, None], table.profile.high[places, None])
    at_code = np.isclose(ends, _CODES, rtol=1e-7)
    # Among pixels or counts, many columns end near 99, and one that ends there is no sign.
    n_near = np.isclose(ends, _CODES, rtol=0.2).sum(axis=0)
    columns, which = np.nonzero(at_code & (n_near <= 6 * at_code.sum(axis=0)))
    codes, (distinct, order) = _CODES[which], np.unique(columns, return_inverse=True)
    kin = codes - np.sign(codes) * np.arange(3)[:, None]  # Surveys give 99, 98 and 97 a meaning each.
    (least, most), n_coded, n_others = np.full((2, len(codes)), np.nan), np.zeros(kin.shape, int), 0
    for rows in table.rows([names[at] for at in distinct]) if len(codes) else ():
        values = np.asarray(rows.values)[:, order]
        is_code = np.array([np.isclose(values, code, rtol=1e-7) for code in kin])
        others = np.where(is_code.any(axis=0) | np.isinf(values), np.nan, values)
        least, most = np.fmin(least, np.fmin.reduce(others)), np.fmax(most, np.fmax.reduce(others))
        n_coded, n_others = n_coded + is_code.sum(axis=1), n_others + np.isfinite(others).sum(axis=0)
    is_far = np.where(codes < 0, least - codes > most - least, codes - most > _FAR * (most - least))
    is_far = (is_far | ((codes <= -99) & (least >= 0))) & (n_others > 2)
    found = [f"{code:g}" for code in dict.fromkeys(kin[is_far & (n_coded > 0)].tolist())]
    cells = count(n_coded[:, np.isin(codes, codes[is_far])].sum(), "cell")
    where = listing(dict.fromkeys(names[at] for at in columns[is_far]), 5)
    sign = f"{table.name} has {' or '.join(found)} in {cells}, far from the other values of {where}."
    return [advice(sign, "If that marks a missing value, give $missing.", missing=found)] if found else []


def numbers_with_units(table: Table, names: Sequence[str]) -> list[str]:
    """A doubt, if some of these columns are text only because each number has its unit, as in 39.1 mm."""
    found = []
    for name in names:
        measures = [_MEASURE.fullmatch(word) for word in table.profile.words[table.header.places[name]]]
        units = {measure["unit"] if measure else None for measure in measures}
        if len(units) == 1 and None not in units and len(measures) > min(_MOST_DOSES, table.n_rows // 2):
            found.append(name)
    sign = f"The numbers in {listing(found, 5)} of {table.name} have a unit after them, and so are text."
    return [advice(sign, "Move the unit to the header, or give $drop.", drop=found)] if found else []


def odd_columns(table: Table, names: Sequence[str]) -> list[str]:
    """The few columns that are unlike the many: outside their numbered series, or off their common scale."""
    enough = max(_FEWEST_ALIKE, 2 * len(names) / 3)
    outside = [name for name in names if not _IN_A_SERIES.fullmatch(name)]
    if table.header.named and len(names) - len(outside) >= enough:
        return outside
    ranges = {name: table.range(name) for name in names}
    for (low, high), n_alike in Counter(ranges.values()).most_common(1):
        if n_alike >= enough and 0 < high - low <= 100:
            beyond = {name for name, (least, most) in ranges.items() if least < low or most > high}
            unlike = (name for name in names if ranges[name] != (low, high))
            return [name for name in unlike if name in beyond or _BACKGROUND.fullmatch(name)]
    background = list(filter(_BACKGROUND.fullmatch, names))
    return background if len(names) >= 10 and 5 * len(background) <= len(names) else []
