"""Small helps for writing sentences."""

from collections.abc import Iterable

import pandas as pd


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """As in "1 row" and "70,000 rows"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Iterable[object], most: int = 6) -> str:
    """As in "a, b and c", or "a, b and 40 more"."""
    words = [str(name) for name in names]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def sentence(text: object) -> str:
    """The text with a full stop at its end."""
    return str(text) if str(text).endswith((".", "?", "!")) else f"{text}."


def numbered(prefix: str, count: int) -> list[str]:
    """As in F1, F2 and F3."""
    return [f"{prefix}{number + 1}" for number in range(count)]


def by_sign(values: pd.Series, least: float, positive: str, negative: str) -> str:
    """As in "rises with a and b, and falls with c": the names of the values of at least this size."""
    large = values[values.abs() >= least].sort_values(key=abs, ascending=False)
    sides = {positive: large.index[large > 0], negative: large.index[large < 0]}
    return ", and ".join(f"{way} {listed(names, 5)}" for way, names in sides.items() if len(names))
