"""A corpus as the reader needs it: what was read, and each document in brief."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from fewdims.io import Corpus
from fewdims.plot.text import shortened
from fewdims.text.vectorizer import TextVectorizer

from . import dataset
from .words import counted

_OPENING, _READABLE = 120, 2000  # characters
# A long address or a row of dashes cannot wrap, and would stretch its table.
_UNBROKEN = re.compile("([!-~]{40})[!-~]{2,}")


def what_was_read(corpus: Corpus, vectorizer: TextVectorizer) -> list[str]:
    documents, terms = counted(len(corpus.texts), "document"), counted(len(vectorizer.terms_), "term")
    rows = corpus.rows if corpus.columns else replace(corpus.rows, id_name=None)
    return [f"{documents}; the vocabulary has {terms}.", *dataset.what_was_read(rows)[1:]]


def corpus_facts(corpus: Corpus, vectorizer: TextVectorizer) -> dict[str, object]:
    return {"n_documents": len(corpus.texts), "n_terms": len(vectorizer.terms_)}


def opening(text: str) -> str:
    """The first words of a text, on one line."""
    return shortened(_UNBROKEN.sub(r"\1…", " ".join(text.lstrip()[: 8 * _OPENING].split())), _OPENING)


def paragraphs(text: str) -> list[str]:
    """As much of a text as one would read on a page, and a last line that counts the rest."""
    text = text.strip()
    found = [" ".join(paragraph.split()) for paragraph in re.split(r"\n\s*\n", text[:_READABLE])]
    if len(text) > _READABLE:
        found.append(f"… and {counted(len(text) - _READABLE, 'more character')}.")
    return found


def names_and_labels(corpus: Corpus, positions: Iterable[int]) -> pd.DataFrame:
    """The name and the label of these documents, where they have them."""
    rows, at = corpus.rows, np.fromiter(positions, int)
    # Tables give each document's number already, which is most often that of its line.
    by_number = rows.id_name == "line" and np.array_equal(
        np.asarray(rows.row_names)[at], (at + 1).astype(str)
    )
    known = {"name": None if by_number else rows.row_names, "label": rows.labels}
    columns = {name: np.asarray(values)[at] for name, values in known.items() if values is not None}
    return pd.DataFrame(columns, pd.RangeIndex(len(at)))


def in_brief(corpus: Corpus, positions: Iterable[int]) -> pd.DataFrame:
    """`names_and_labels`, and how each document starts."""
    at = list(positions)
    return names_and_labels(corpus, at).assign(text=[opening(corpus.texts[position]) for position in at])
