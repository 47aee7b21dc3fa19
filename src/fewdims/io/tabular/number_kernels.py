"""Compiled parsers for lines of plain numbers. Each gives up, with False, at anything else.

The text ends with a line feed, which stops every inner loop, so positions need no other check.
"""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from fewdims.kernels.simd import jit

_LINE_FEED, _RETURN, _ZERO, _MINUS, _PLUS, _E, _LOWER_CASE, _QUOTE = b'\n\r0-+e "'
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
def count_lines(text: np.ndarray) -> np.int32:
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
        value = filled = np.uint64(0)
        faults: bool | np.bool_ = False
        after_digit: bool | np.bool_ = False
        limit = at + np.uint64(len(cells) - 1)
        while text[at] > _RETURN or text[at] == sep:
            digit = _digit(text, at)
            is_digit = digit < _TEN
            faults |= (value > 255) | (not (is_digit | (after_digit & (text[at] == sep))))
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
    shift, at = np.uint64(leading_zeros(digits)), power + _WIDEST_POWER  # type: ignore[call-arg]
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
def _more_digits(text: np.ndarray, at: np.uint64, digits: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Stops before a digit that would overflow, so that the cell does not end well."""
    while _digit(text, at) < _TEN and digits < _MOST_TENTHS:
        digits = digits * _TEN + _digit(text, at)
        at += _ONE
    return at, digits


@jit
def _exponent(text: np.ndarray, at: np.uint64) -> tuple[np.uint64, int]:
    """Stops at the ``e`` if no digit follows, so that the cell does not end well."""
    sign = -1 if text[at] == _MINUS else 1
    first = at + np.uint64((text[at] == _MINUS) | (text[at] == _PLUS))
    stop, exponent = first, 0
    while _digit(text, stop) < _TEN and exponent < 10_000:
        exponent = exponent * 10 + int(np.int64(_digit(text, stop)))
        stop += _ONE
    if stop == first:
        return at - _ONE, 0
    return stop, sign * exponent


@jit
def _text_cell(text: np.ndarray, at: np.uint64, sep: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    """Where the text starts and stops, and where the cell stops. One with inner quotes does not end well."""
    quoted = np.uint64(text[at] == _QUOTE)
    stop, closer = at + quoted, _QUOTE if quoted else sep
    while (
        text[stop] != closer and text[stop] != _QUOTE and text[stop] != _LINE_FEED and text[stop] != _RETURN
    ):
        stop += _ONE
    if quoted and text[stop] != _QUOTE:
        return at, at, at
    return at + quoted, stop, stop + quoted


@jit
def parse_floats(
    text: np.ndarray, sep: int, decimal: int, is_number: np.ndarray, out: np.ndarray, spans: np.ndarray
) -> bool:
    """Numbers of up to 19 digits go to ``out``, a blank as NaN. ``spans`` gets the place of each text."""
    at, width = np.uint64(0), len(is_number)
    for row in range(len(out)):
        n_texts = 0
        for column in range(width):
            if is_number[column]:
                start, negative = at, np.uint64(text[at] == _MINUS)
                at, digits = _more_digits(text, start + negative, np.uint64(0))
                has_digits, power = at > start + negative, 0
                if text[at] == decimal:
                    point = at + _ONE
                    at, digits = _more_digits(text, point, digits)
                    has_digits, power = has_digits | (at > point), -int(np.int64(at - point))
                if text[at] | _LOWER_CASE == _E:
                    at, exponent = _exponent(text, at + _ONE)
                    power += exponent
                value = _nearest_float(digits, power) if has_digits else np.nan
                if np.isnan(value) and at > start:
                    return False
                out[row, column - n_texts] = value * (1 - 2 * np.int64(negative))
            else:
                spans[row, n_texts, 0], spans[row, n_texts, 1], at = _text_cell(text, at, sep)
                n_texts += 1
            at = _after_cell(text, at, column == width - 1, sep)
            if not at:
                return False
    return True
