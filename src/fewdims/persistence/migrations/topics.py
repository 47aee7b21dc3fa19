"""Migrations of NMF, the topic models, TextVectorizer and LSI."""

from collections.abc import Callable

from .saved import Saved


def _name_the_word_rules(saved: Saved) -> None:
    saved.state["rules"] = dict(
        zip(("stop_words", "dictionary", "ngram_range"), saved.state["rules"], strict=True)
    )


def _no_term_index(saved: Saved) -> None:
    saved.parameters["term_index"] = False


MIGRATIONS: dict[str, dict[int, Callable[[Saved], None]]] = {
    "TextVectorizer": {0: _name_the_word_rules},
    "LSI": {0: _no_term_index},
}
