"""Compiled parsers for lines of plain numbers. Each gives up, with False, at anything else.

The text ends with a line feed, which stops every inner loop, so positions need no other check.
"""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from fewdims.simd import jit

_LINE_FEED, _RETURN, _ZERO, _MINUS, _PLUS, _E, _LOWER_CASE = b"\n\r0-+e "
_ONE, _TEN, _HALF, _LOW = np.uint64(1), np.uint64(10), np.uint64(32), np.uint64(2**32 - 1)
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])
_EXACT_WHOLES, _MOST_TENTHS = np.uint64(2**53), np.uint64(10**18)
_WIDEST_POWER = 280


def _wide_power(power: int) -> tuple[int, int, float]:
    """``10**power`` as 128 bits, in two words, and the power of two that scales the 53 bits of a product."""
    top, bottom = (10**power, 1) if power >= 0 else (1, 10**-power)
    scaled = (top << 2048) // bottom
    excess = scaled.bit_length() - 128
    return scaled >> excess + 64, scaled >> excess & 2**64 - 1, 2.0 ** (excess - 2048 + 128)


_HIGH_WORDS, _LOW_WORDS, _SCALES = (
    np.array([_wide_power(power)[part] for power in range(-_WIDEST_POWER, _WIDEST_POWER + 1)], dtype)
    for part, dtype in enumerate((np.uint64, np.uint64, np.float64))
)


@jit
def next_line(text: np.ndarray, at: int) -> int:
    while at < len(text) and text[at - 1] != _LINE_FEED:
        at += 1
    return at


@jit
def count_lines(text: np.ndarray) -> int:
    total = np.int32(0)
    for at in range(len(text)):
        total = np.int32(total + np.int32(text[at] == _LINE_FEED))
    return total


@jit
def _digit(text: np.ndarray, at: np.uint64) -> np.uint64:
    """Ten or more, if the character is no digit."""
    return np.uint64(np.uint8(text[at] - _ZERO))


@jit
def _after_cell(text: np.ndarray, at: np.uint64, last: bool, sep: int) -> np.uint64:
    """Where the next cell starts, or 0 if this one does not end here."""
    if last and text[at] == _RETURN:
        at += _ONE
    return at + _ONE if text[at] == (_LINE_FEED if last else sep) else np.uint64(0)


@jit
def parse_bytes(text: np.ndarray, sep: int, out: np.ndarray) -> bool:
    """Whole numbers under 256. No branch hangs on the length of a cell, as those cannot be predicted."""
    n_rows, width = out.shape
    cells, at = np.empty(4 * width + 8, np.uint16), np.uint64(0)
    for row in range(n_rows):
        value, filled, faults, after_digit = np.uint64(0), np.uint64(0), False, False
        limit = at + np.uint64(len(cells) - 1)
        while text[at] > _RETURN or text[at] == sep:
            digit = _digit(text, at)
            is_digit = digit < _TEN
            faults |= not (is_digit | (after_digit & (text[at] == sep))) | (value > 255)
            cells[filled] = value
            filled += np.uint64(not is_digit)
            value = (value * _TEN + digit) * np.uint64(is_digit)
            after_digit = is_digit
            at += _ONE
            if at == limit:
                return False
        cells[filled] = value
        at = _after_cell(text, at, True, sep)
        if faults or value > 255 or not after_digit or filled != width - 1 or not at:
            return False
        for column in range(width):
            out[row, column] = cells[column]
    return True


@jit
def _high_product(a: np.uint64, b: np.uint64) -> np.uint64:
    middle = (a >> _HALF) * (b & _LOW) + ((a & _LOW) * (b & _LOW) >> _HALF)
    other = (a & _LOW) * (b >> _HALF) + (middle & _LOW)
    return (a >> _HALF) * (b >> _HALF) + (middle >> _HALF) + (other >> _HALF)


@jit
def _nearest_float(digits: np.uint64, power: int) -> float:
    """``digits · 10**power`` rounded correctly, or NaN if that is in doubt (Clinger; Eisel and Lemire)."""
    if digits <= _EXACT_WHOLES and abs(power) < len(_EXACT_POWERS):
        return digits * _EXACT_POWERS[power] if power >= 0 else digits / _EXACT_POWERS[-power]
    if not digits or not power:
        return float(digits)
    if abs(power) > _WIDEST_POWER:
        return np.nan
    shift, at = np.uint64(leading_zeros(digits)), power + _WIDEST_POWER
    digits <<= shift
    carried = _high_product(digits, _LOW_WORDS[at])
    low = digits * _HIGH_WORDS[at] + carried
    high = _high_product(digits, _HIGH_WORDS[at]) + np.uint64(low < carried)
    half = np.uint64(512) << (high >> np.uint64(63))
    rest = high & (half + half - _ONE)
    if (rest == half and not low) or (rest == half - _ONE and low + np.uint64(2) < low):
        return np.nan
    # An odd last bit stands for the rest of the product, so the conversion rounds as the whole would.
    return float(high | _ONE) / float(_ONE << shift) * _SCALES[at]


@jit
def parse_floats(text: np.ndarray, sep: int, decimal: int, out: np.ndarray) -> bool:
    """Numbers of up to 19 digits, such as ``-1.5e-3``. An empty cell is NaN."""
    n_rows, width = out.shape
    at = np.uint64(0)
    for row in range(n_rows):
        for column in range(width):
            start, negative = at, text[at] == _MINUS
            at += np.uint64(negative)
            first, digits, power, too_long = at, np.uint64(0), 0, False
            while (digit := _digit(text, at)) < _TEN:
                too_long |= digits >= _MOST_TENTHS
                digits, at = digits * _TEN + digit, at + _ONE
            has_digits = at > first
            if text[at] == decimal:
                first = at = at + _ONE
                while (digit := _digit(text, at)) < _TEN:
                    too_long |= digits >= _MOST_TENTHS
                    digits, at = digits * _TEN + digit, at + _ONE
                power = -np.int64(at - first)
            if text[at] | _LOWER_CASE == _E and (has_digits or power):
                at, exponent = _exponent(text, at + _ONE)
                has_digits, power = True, power + exponent
            value = _nearest_float(digits, power) if has_digits or power else np.nan
            if too_long or (value != value and at > start):
                return False
            out[row, column] = -value if negative else value
            if not (at := _after_cell(text, at, column == width - 1, sep)):
                return False
    return True


@jit
def _exponent(text: np.ndarray, at: np.uint64) -> tuple[np.uint64, int]:
    """Stops at the ``e`` if no digit follows, so that the cell does not end well."""
    letter, sign = at - _ONE, -1 if text[at] == _MINUS else 1
    first = at = at + np.uint64(text[at] == _MINUS or text[at] == _PLUS)
    exponent = 0
    while (digit := _digit(text, at)) < _TEN and exponent < 10_000:
        exponent, at = exponent * 10 + np.int64(digit), at + _ONE
    return (at if at > first else letter), sign * exponent
