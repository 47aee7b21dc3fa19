"""Options of the methods that several commands share."""

from typing import Any

import click

from .command import Decorator


class Count(click.ParamType):
    """A positive whole number, one of some words, or if ``share`` is set a fraction such as 0.9 or 90%."""

    name = "count"

    def __init__(self, *words: str, share: bool = False) -> None:
        self.words, self.share = words, share

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return "|".join(["N", *["SHARE"] * self.share, *self.words])

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> int | float | str:
        text = str(value).strip().lower()
        if text in self.words:
            return text
        if text.isdecimal() and int(text) > 0:
            return int(text)
        if self.share and 0 < (share := as_fraction(text)) < 1:
            return share
        kinds = [
            "a whole number from 1",
            *["a share such as 0.9 or 90%"] * self.share,
            *map(repr, self.words),
        ]
        raise click.BadParameter(f"{value!r} is not {', or '.join(kinds)}.", ctx, param)


def as_fraction(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return 0.0


def count_option(help: str, *words: str, default: int | str | None = None, share: bool = False) -> Decorator:
    """``-k``: a number of components, clusters or topics, or one of the words."""
    default = None if default is None else str(default)
    return click.option(
        "-k", "k", type=Count(*words, share=share), default=default, show_default=True, help=help
    )


scale_option = click.option(
    "--scale", is_flag=True, help="Give each column unit variance, as mixed units need."
)
