"""Small helps for writing sentences."""

from collections.abc import Iterable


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
