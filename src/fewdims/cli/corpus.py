"""What the commands on texts share: the options on where the documents are and on what counts as a word."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Literal

import click

import fewdims as fd
from fewdims import io

from .command import Decorator, Input, option_group
from .options import Count
from .reading import Source, list_option, reading_options
from .recipe import NewRows


@dataclasses.dataclass(frozen=True)
class Words:
    """Which columns hold the documents, and how to count their words."""

    text: tuple[str, ...]
    stop_words: str | None
    keep_stop_words: bool
    dictionary: str | None
    min_df: int | float | Literal["auto"]
    max_df: int | float | None
    max_words: int | None

    def vectorizer(self, usual_min_df: int | Literal["auto"] = "auto") -> fd.TextVectorizer:
        """The vectorizer that the options describe. ``--min-df auto`` stands for ``usual_min_df``."""
        from fewdims.text import STOP_WORDS

        usual = frozenset() if self.keep_stop_words else STOP_WORDS
        return fd.TextVectorizer(
            stop_words=sorted(usual.union(io.read_word_list(self.stop_words) if self.stop_words else ())),
            dictionary=io.read_word_list(self.dictionary) if self.dictionary else None,
            min_df=usual_min_df if self.min_df == "auto" else self.min_df,
            max_df=self.max_df or 1.0,
            max_features=self.max_words,
        )


_ROLES = [
    click.option("--label", metavar="COLUMN|FILE", type=Input(), help="A group for each document."),
    list_option("--classes", "A,B", "Keep only the documents with these labels."),
    click.option("--id", metavar="COLUMN", help="The column of document names."),
]


def corpus_options(usual_min_df: str) -> Decorator:
    """Give a command FILE and the options on texts, as its arguments ``source`` and ``words``."""
    options = [
        list_option(
            "--text", "COLUMN", "The column of a table that holds the documents; several are joined."
        ),
        click.option(
            "--stop-words", metavar="FILE", type=Input(), help="More words to leave out, one a line."
        ),
        click.option(
            "--keep-stop-words", is_flag=True, help="Do not use the English and Chinese stop lists."
        ),
        click.option("--dictionary", metavar="FILE", type=Input(), help="Terms to keep whole, one a line."),
        click.option(
            "--min-df",
            type=Count("auto", share=True),
            default="auto",
            help=f"Leave out words in fewer documents.  [default: {usual_min_df}]",
        ),
        click.option("--max-df", type=Count(share=True), help="Leave out words in more documents."),
        click.option("--max-words", type=Count(), help="Keep only the most frequent words."),
    ]

    def decorate(function: Callable[..., object]) -> Callable[..., object]:
        function = reading_options(roles=False)(function)
        for option in reversed(_ROLES):
            option(function)
        return option_group("words", Words, "Documents and words", options)(function)

    return decorate


def corpus_recipe(source: Source, corpus: io.Corpus) -> dict[str, object]:
    """What ``fewdims apply`` needs to read new documents in the same way."""
    reading = {
        name: value for name, value in source.given().items() if name not in ("id", "label", "classes")
    }
    return {"columns": list(corpus.columns), "reading": reading}


def read_new_corpus(new: NewRows) -> io.Corpus:
    """New documents, from the model's own columns where the file has them, or from those in --columns."""
    source, recipe = new.source, new.recipe
    options = io.ReadOptions.of(recipe.get("reading", {}) | source.given())
    return io.read_corpus(source.file, options, text=source.columns, usual=recipe.get("columns") or ())
