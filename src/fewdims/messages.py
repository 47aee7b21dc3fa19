"""Messages that carry the rows, columns and parameters that they mention.

A `Message` is a string in Python's terms, so any exception, warning or note can hold one::

    raise ValueError(Message("$row is constant. Pass $fix.", row=Row(3), fix=Parameter("scale", False)))

The command words the same message in its own terms: rows count from 1, and parameters are options.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeAlias


@dataclass(frozen=True)
class Row:
    """A row of the data, counted from 0."""

    index: int

    def __str__(self) -> str:
        return f"row {self.index}"


@dataclass(frozen=True)
class Column:
    """A column of the data, counted from 0, with its name if it has one."""

    index: int
    name: object = None

    def __str__(self) -> str:
        return f"column {self.index if self.name is None else self.name!r}"


@dataclass(frozen=True)
class Parameter:
    """A keyword argument, alone or with the value that was given or is advised."""

    name: str
    value: object = ...

    def __str__(self) -> str:
        return self.name if self.value is ... else f"{self.name}={self.value!r}"


Mention: TypeAlias = Row | Column | Parameter

_PLACEHOLDER = re.compile(r"\$([a-z_]+)")


class Message(str):
    """Text in which each ``$name`` stands for the keyword argument of that name.

    An argument is a `Row`, a `Column`, a `Parameter`, another message, or plain text.
    """

    template: str
    fields: dict[str, Mention | str]

    def __new__(cls, template: str, /, **fields: Mention | str) -> Self:
        message = super().__new__(cls, _substitute(template, fields, str))
        message.template, message.fields = template, fields
        return message


def reword(text: str, wording: Callable[[Mention], str]) -> str:
    """The text with each mention put by ``wording``. Text that is no `Message` comes back as it is."""
    return _substitute(text.template, text.fields, wording) if isinstance(text, Message) else text


def _substitute(template: str, fields: dict[str, Mention | str], wording: Callable[[Mention], str]) -> str:
    def replacement(placeholder: re.Match[str]) -> str:
        field = fields.get(placeholder[1], placeholder[0])
        return reword(field, wording) if isinstance(field, str) else wording(field)

    return _PLACEHOLDER.sub(replacement, template)
