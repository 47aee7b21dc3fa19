"""What one cell of text means: nothing, a mark for missing, a number as people write them, or a word."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

Kind: TypeAlias = Literal["blank", "mark", "number", "word"]

MARK_PATTERN = (
    r"[-+]?nan|n[/.]?a\.?|<na>|null|none|missing|\\n|[-–—:=]+|\.+|\*+|\?+|…"
    r"|#(n/a|na|nv|div/0!|value!|num!|null!|ref!|name\?)"
)
# The spellings that Arrow's parser is told of. The others are read too, more slowly.
COMMON_MARKS = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "?", "-", ".", "***")
UNITS = ("", "%", *"$€£¥₹₩")
# Stray separators, left by saving a file once in each of two locales, count as nothing.
NOTHING = " \t\r\n\xa0,;\x1a\0"

_MARK = re.compile(MARK_PATTERN, re.IGNORECASE)
_CURRENCY = f"[{''.join(UNITS[2:])}]"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{_CURRENCY}?) ?(?P<late_sign>-?)(?P<digits>[0-9.,][0-9.,' ]*?)"
    rf"(?:[eE](?P<exponent>[-+]?[0-9]+)|[dD](?P<fortran>[-+][0-9]+))? ?(?P<after>%|{_CURRENCY}|)"
)
# By decimal mark. Digits are grouped in threes, or in India in twos and a last three.
_DIGITS = {
    ".": re.compile(r"(\d+|[1-9]\d{0,2}(([,' ]\d{3})+|(,\d{2})+,\d{3}))(\.\d*)?|\.\d+"),
    ",": re.compile(r"(\d+|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?|,\d+"),
}
_PLAIN = re.compile(r"[-+]?(?:[0-9]++[.,]?+[0-9]*+|[.,][0-9]++)(?:[eE][-+]?[0-9]++)?")
_LONGEST_NUMBER = 400


class Number(NamedTuple):
    value: float
    unit: str = ""


def is_blank(text: str) -> bool:
    return not text.strip(NOTHING)


@lru_cache(4096)
def _kind_of_short(text: str) -> Kind:
    if is_blank(text):
        return "blank"
    if _MARK.fullmatch(text.strip()) and text.strip() != "Na":  # Sodium.
        return "mark"
    return "number" if parse(text, ".") or parse(text, ",") or detection_limit(text) else "word"


def kind_of(text: str) -> Kind:
    """The kind of a cell, under either decimal mark. A value below a detection limit is a number."""
    if _PLAIN.fullmatch(text):
        return "number"
    if len(text) > _LONGEST_NUMBER:
        return "blank" if is_blank(text) else "word"
    return _kind_of_short(text)


def detection_limit(text: str) -> str | None:
    """The number in a cell such as ``<0.5``."""
    sign, number = text.strip()[:1], text.strip()[1:].removeprefix("=")
    return number if sign in ("<", "≤") and (parse(number, ".") or parse(number, ",")) else None


def parse(text: str, decimal: str) -> Number | None:
    """Read ``1,234.5``, ``1 234,5``, ``$12``, ``(12)``, ``12%`` or ``1.2D+03``, given the decimal mark."""
    if len(text) > _LONGEST_NUMBER:
        return None
    text = _normalise(text)
    if text.lstrip("+-").lower() in ("inf", "infinity"):
        return Number(float("-inf" if text[0] == "-" else "inf"))
    parts = _NUMBER.fullmatch(text)
    if not parts or not _DIGITS[decimal].fullmatch(parts["digits"]):
        return None
    power = parts["exponent"] or parts["fortran"]
    digits = re.sub(f"[^0-9{decimal}]", "", parts["digits"])
    is_grouped = len(digits) < len(parts["digits"])
    if (
        (parts["sign"] and parts["late_sign"])
        or (parts["before"] and parts["after"])
        or (power and is_grouped)
    ):
        return None
    exponent = int(power or 0) - (2 if parts["after"] == "%" else 0)
    sign = parts["sign"] or parts["late_sign"]
    return Number(float(f"{sign}{digits.replace(',', '.')}e{exponent}"), parts["before"] + parts["after"])


def as_number(text: str) -> float | None:
    """The value of a cell whose decimal mark is not known, taking a point for one where both would do."""
    number = parse(text, ".") or parse(text, ",")
    return number.value if number else None


def _normalise(text: str) -> str:
    if not text.isascii():
        # Only digits of other widths are digits: 10² is not 102.
        text = "".join(
            sign if unicodedata.category(sign) == "No" else unicodedata.normalize("NFKC", sign)
            for sign in text
            if unicodedata.category(sign) != "Cf"
        ).translate(str.maketrans("−–’", "--'"))
    text = text.strip().removeprefix("'")
    if text.startswith("(") and text.endswith(")"):
        return f"-{text[1:-1]}"
    return f"-{text[:-1]}" if text.endswith("-") else text
