"""What one cell of text means: nothing, a mark for missing, a number as people write them, or a word."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

Kind = Literal["blank", "mark", "number", "word"]

_MARK = re.compile(
    r"(?i)[-+]?nan|n[/.]?a\.?|<na>|null|none|missing|\\n|[-–—:=]+|\.+|\*+|\?+|…"
    r"|#(n/a|na|nv|div/0!|value!|num!|null!|ref!|name\?)"
)
# The spellings that the fast parsers are told of. The others are read too, more slowly.
COMMON_MARKS = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "?", "-", ".", "***")
SUMMARY = re.compile(
    r"(?i)(grand |overall )?(totals?|sum|mean|average|avg|median|min(imum)?|max(imum)?|sd|std\.? ?(dev)?|all"
    r"|summe|gesamt|mittelwert|moyenne|totale|合计|总计|平均值?|合計|итого)[.:]?"
)

_CURRENCY = "[$€£¥₹₩]"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{_CURRENCY}?) ?(?P<late_sign>-?)(?P<digits>[0-9.,][0-9.,' ]*?)"
    rf"(?:[eE](?P<exponent>[-+]?[0-9]+)|[dD](?P<fortran>[-+][0-9]+))? ?(?P<after>%|{_CURRENCY}|)"
)
# By decimal mark. Digits are grouped in threes, or in India in twos and a last three.
_DIGITS = {
    ".": re.compile(r"(\d+|[1-9]\d{0,2}(([,' ]\d{3})+|(,\d{2})+,\d{3}))(\.\d*)?|\.\d+"),
    ",": re.compile(r"(\d+|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?|,\d+"),
}
_PLAIN = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_LONGEST_NUMBER = 400
_AS_ONES = str.maketrans("23456789", "11111111")
# Stray separators, left by saving a file once in each of two locales, count as nothing.
NOTHING = " \t\r\n\xa0,;\x1a\0"


class Number(NamedTuple):
    value: float
    unit: str = ""


def is_blank(text: str) -> bool:
    return not text.strip(NOTHING)


def forms(cells: Sequence[str]) -> Sequence[str]:
    """The cells with each digit but a leading zero as 1, which changes neither their kinds nor their marks.

    Thousands of numbers have a few forms, so a question about them is answered a few times.
    """
    text = "\x1e".join(cells).translate(_AS_ONES)
    while "10" in text:
        text = text.replace("10", "11").replace("100", "111")
    return parts if len(parts := text.split("\x1e")) == len(cells) else cells


@lru_cache(4096)
def kind_of(text: str) -> Kind:
    if is_blank(text):
        return "blank"
    if _PLAIN.fullmatch(text):
        return "number"
    if _MARK.fullmatch(text.strip()) and text.strip() != "Na":  # Sodium.
        return "mark"
    return "number" if parse(text, ".") or parse(text, ",") else "word"


@lru_cache(4096)
def has_mark(text: str) -> bool:
    return kind_of(text) == "number" and ("." in text or "," in text)


def kinds_of(cells: Sequence[str]) -> list[Kind]:
    return list(map(kind_of, forms(cells)))


@lru_cache(4096)
def is_plain(text: str, decimal: str) -> bool:
    """Whether any parser reads this number right, and a float keeps all that was typed."""
    if decimal == ",":
        return "." not in text and bool(_PLAIN.fullmatch(text.strip().replace(",", ".")))
    return bool(_PLAIN.fullmatch(text.strip()))


def parse(text: str, decimal: str) -> Number | None:
    """Read ``1,234.5``, ``1 234,5``, ``$12``, ``(12)``, ``12%`` or ``1.2D+03``, given the decimal mark."""
    if len(text) > _LONGEST_NUMBER:
        return None
    if decimal == "." and _PLAIN.fullmatch(text):
        return Number(float(text))
    text = _normalise(text)
    if text.lstrip("+-").lower() in ("inf", "infinity"):
        return Number(float("-inf" if text[0] == "-" else "inf"))
    parts = _NUMBER.fullmatch(text)
    if not parts or not _DIGITS[decimal].fullmatch(parts["digits"]) or (parts["sign"] and parts["late_sign"]):
        return None
    digits = re.sub(f"[^0-9{decimal}]", "", parts["digits"]).replace(",", ".")
    exponent = int(parts["exponent"] or parts["fortran"] or 0) - 2 * (parts["after"] == "%")
    sign = parts["sign"] or parts["late_sign"]
    return Number(float(f"{sign}{digits}e{exponent}"), parts["before"] + parts["after"])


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


def decimal_votes(texts: Iterable[str]) -> dict[str, int]:
    """How many cells, or `forms`, can be read only with a decimal point, and only with a decimal comma."""
    votes = Counter(map(_only_mark, texts))
    return {mark: votes[mark] for mark in ".,"}


@lru_cache(4096)
def _only_mark(text: str) -> str | None:
    marks = [mark for mark in ".," if parse(text, mark)] if "," in text or "." in text else []
    return marks[0] if len(marks) == 1 else None
