"""`fewdims lsi`, which indexes texts, and `fewdims search`, which looks in that index."""

from typing import Any

import click

import fewdims as fd
from fewdims import io

from .command import Input, command
from .corpus import Words, corpus_options, corpus_recipe, read_corpus_like
from .options import count_option, top_option
from .outputs import Outputs, output_options
from .reading import Source
from .recipe import NewRows, load_made_by, recipe_of


@command()
@count_option("Dimensions to keep.", default=100)
@output_options("the scores", charts=["scores", "words", "values"])
@corpus_options
def lsi(source: Source, words: Words, outputs: Outputs, k: int) -> None:
    """Index texts by their meaning, for 'fewdims search'.

    FILE is a folder of text files, a file with a document on each line, or a table with a column of text.
    The model file holds each document's name, label and first 120 characters, to show in results.
    """
    from fewdims.report.corpus import in_brief
    from fewdims.report.lsi import by_document, describe

    model = fd.LSI(k, vectorizer=words.vectorizer("tfidf"))
    corpus = io.read_corpus(source.file, source, text=words.text)
    scores = model.fit_transform(corpus.texts)
    documents = in_brief(corpus, range(len(scores))).to_dict("list") if outputs.model else None
    outputs.deliver(
        describe(model, corpus, scores),
        rows=lambda: by_document(corpus, scores),
        model=model,
        recipe=corpus_recipe(source, corpus) | {"documents": documents},
    )


def apply_model(model: Any, new: NewRows, outputs: Outputs) -> None:
    from fewdims.report.lsi import by_document, describe_new

    corpus = read_corpus_like(model, new.source)
    scores = model.transform(corpus.texts)
    outputs.deliver(describe_new(model, corpus, scores), rows=lambda: by_document(corpus, scores))


@command()
@click.argument("model_file", metavar="MODEL", type=Input())
@click.argument("query", nargs=-1, required=True)
@top_option
@output_options("the matches", model=False)
def search(model_file: str, query: tuple[str, ...], top: int, outputs: Outputs) -> None:
    """Find the documents nearest in meaning to a query.

    MODEL comes from 'fewdims lsi --model'.
    """
    from fewdims.report.lsi import describe_search

    model, asked = load_made_by("lsi", fd.LSI, model_file), " ".join(query)
    matches = model.search(asked, top)
    for name, values in (recipe_of(model).get("documents") or {}).items():
        # Documents that were added in Python have no entry.
        matches[name] = [values[at] if at < len(values) else None for at in matches["document"]]
    matches["document"] += 1
    findings = describe_search(asked, matches, model.vectorizer_.unknown_terms(asked), len(model.vectors_))
    outputs.deliver(findings, rows=lambda: matches)
