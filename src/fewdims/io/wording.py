"""Small pieces of the sentences that readers write."""

import re
from collections.abc import Iterable

from fewdims.messages import Message, Parameter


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


class _Keyword(Parameter):
    """An option with no value, written so that it can be told from the words round it."""

    def __str__(self) -> str:
        return f"{self.name}=..."


def advice(*texts: str, **values: object) -> Message:
    """Some sentences, in the last of which ``$name`` is the reading option of that name.

    An option reads as a keyword in Python and as a flag in the command, with its value if one is given.
    """
    *facts, template = texts
    mentions: dict[str, Parameter] = {name: _Keyword(name) for name in re.findall(r"\$([a-z_]+)", template)}
    for name, value in values.items():
        if value is not None:
            mentions[name] = value if isinstance(value, Parameter) else Parameter(name, value)
    return sentences([*facts, Message(template, **mentions)])


def sentences(parts: Iterable[str]) -> Message:
    """Several messages as one, with their mentions of options kept."""
    fields = {"part_" + "x" * at: part for at, part in enumerate(filter(None, parts))}
    return Message(" ".join(f"${name}" for name in fields), **fields)
