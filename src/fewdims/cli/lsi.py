"""`fewdims lsi`, which indexes texts, and `fewdims search`, which looks in that index."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

import fewdims as fd
from fewdims import io

from .command import Input, command
from .corpus import Words, corpus_options, corpus_recipe, read_new_corpus
from .options import choice_option, count_option, top_option
from .outputs import Outputs, output_options
from .reading import Source
from .recipe import NewRows, load_made_by, recipe_of

if TYPE_CHECKING:
    from fewdims.text.lsi import SearchMode


@command()
@count_option("Dimensions to keep.", default=100)
@click.option("--no-passages", is_flag=True, help="Leave the texts out of the model, so that hits show none.")
@output_options("the scores", charts=["scores", "words", "values"])
@corpus_options(usual_min_df="1, or 2 from 1,000 documents up")
def lsi(source: Source, words: Words, outputs: Outputs, k: int, no_passages: bool) -> None:
    """Latent semantic indexing of texts, for 'fewdims search'.

    FILE is a folder of text files, a file with a document on each line, or a table with a column of text.
    The model file holds each document's name, label and text, to show in results.
    """
    from fewdims.reports.corpus import names_and_labels
    from fewdims.reports.lsi import by_document, describe

    is_saved = outputs.model is not None
    model = fd.LSI(k, vectorizer=words.vectorizer(), term_index=is_saved, keep_texts=not no_passages)
    corpus = io.read_corpus(source.file, source, text=words.text)
    scores = model.fit_transform(corpus.texts)
    documents = names_and_labels(corpus, range(len(scores))).to_dict("list") if is_saved else None
    outputs.deliver(
        describe(model, corpus, scores, is_saved),
        rows=lambda: by_document(corpus, scores),
        model=model,
        recipe=corpus_recipe(source, corpus) | {"documents": documents},
    )


def apply_model(model: fd.LSI, new: NewRows, outputs: Outputs) -> None:
    from fewdims.reports.lsi import by_document, describe_new

    corpus = read_new_corpus(new)
    scores = model.transform(corpus.texts)
    outputs.deliver(describe_new(model, corpus, scores), rows=lambda: by_document(corpus, scores))


@command()
@click.argument("model_file", metavar="MODEL", type=Input())
@click.argument("query", nargs=-1, required=True)
@top_option
@choice_option(
    "--mode",
    ["hybrid", "lexical", "semantic"],
    "Match by words (BM25), by meaning (LSI), or by a blend of both.",
)
@output_options("the matches", model=False)
def search(model_file: str, query: tuple[str, ...], top: int, mode: SearchMode, outputs: Outputs) -> None:
    """Search indexed texts by their words and their meaning.

    MODEL comes from 'fewdims lsi --model'.
    """
    from fewdims.reports.lsi import describe_search

    model, asked = load_made_by("lsi", fd.LSI, model_file), " ".join(query)
    matches = model.search(asked, top, mode=mode)
    for name, values in (recipe_of(model).get("documents") or {}).items():
        # Documents that were added in Python have no entry.
        matches[name] = [values[at] if at < len(values) else None for at in matches["document"]]
    if "passage" in matches:
        matches["text"] = matches.pop("passage")
    matches["document"] += 1
    mode = mode if model.term_index else "semantic"
    findings = describe_search(asked, matches, mode, model.unknown_terms(asked), len(model.vectors_))
    outputs.deliver(findings, rows=lambda: matches)
