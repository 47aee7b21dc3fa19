"""Options of the methods that several commands share."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from .command import Decorator

if TYPE_CHECKING:
    from fewdims.io import Dataset


class Count(click.ParamType):
    """A positive whole number, one of some words, or if ``share`` is set a fraction such as 0.9 or 90%."""

    name = "count"

    def __init__(self, *words: str, share: bool = False) -> None:
        self.words, self.share = words, share

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return "|".join(["N", "RATIO", *self.words] if self.share else ["N", *self.words])

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> int | float | str:
        text = str(value).strip().lower()
        if text in self.words:
            return text
        if text.isdecimal() and int(text) > 0:
            return int(text)
        if self.share and 0 < (share := _as_number(text)) < 1:
            return share
        kinds = ["a whole number from 1"]
        if self.share:
            kinds.append("a share such as 0.9 or 90%")
        kinds += map(repr, self.words)
        raise click.BadParameter(f"{value!r} is not {', or '.join(kinds)}.", ctx, param)


class Number(click.ParamType):
    """A finite number in a range, or one of some words. It may be typed as a percentage, such as 1%."""

    name = "number"

    def __init__(
        self,
        *words: str,
        min: float | None = None,
        max: float | None = None,
        min_open: bool = False,
        max_open: bool = False,
    ) -> None:
        self.range = click.FloatRange(min, max, min_open, max_open)
        self.words = words

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> float | str:
        text = str(value).strip().lower()
        if text in self.words:
            return text
        if not math.isfinite(number := _as_number(text)):
            self.fail(f"{value!r} is not {', or '.join(['a number', *map(repr, self.words)])}.", param, ctx)
        if self.range.max == 1 and number > 1:
            self.fail(f"{value!r} is not a share such as 0.01 or 1%.", param, ctx)
        return self.range.convert(number, param, ctx)


def _as_number(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return math.nan


def choice_option(name: str, choices: Iterable[str], help: str, *, optional: bool = False) -> Decorator:
    """One of some words, in any case. The first is the default, unless the option is ``optional``."""
    words = list(choices)
    kind = click.Choice(words, case_sensitive=False)
    return click.option(name, type=kind, default=None if optional else words[0], show_default=True, help=help)


def check_count(option: str, count: object, data: Dataset, *, by_columns: bool = True) -> None:
    """Refuse more components, or if not ``by_columns`` more clusters, than the rows in use can have."""
    n_rows, n_columns = data.n_rows, data.values.shape[1]
    most = min(n_rows, n_columns) if by_columns else n_rows
    if isinstance(count, int) and count > most:
        size = f"{n_rows:,} rows × {n_columns:,} columns" if by_columns else f"{n_rows:,} rows"
        raise ValueError(f"{option} {count} is more than {size} can have. Ask for at most {most:,}.")


def count_option(help: str, *words: str, default: int | str | None = None, share: bool = False) -> Decorator:
    """``-k``: a number of components, clusters or topics, or one of the words."""
    default = None if default is None else str(default)
    return click.option(
        "-k", "k", type=Count(*words, share=share), default=default, show_default=True, help=help
    )


metric_option = choice_option(
    "--metric",
    ["euclidean", "cosine"],
    "Cosine compares directions only, which suits documents and embeddings.",
)
seed_option = click.option("--seed", metavar="N", type=click.IntRange(0), default=0, help="The random seed.")
top_option = click.option(
    "-n", "--top", type=Count(), default="10", show_default=True, help="How many to list."
)
