"""Small pieces of the sentences that readers write."""

from collections.abc import Iterable


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quote(text: object) -> str:
    """A user's text on one line, with control characters spelled out."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(items: Iterable[object], most: int = 12) -> str:
    names = list(items)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quote, names[:most])) + rest
