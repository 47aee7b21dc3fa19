"""A corpus as the reader needs it: what was read, and each document in brief."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fewdims.io import Corpus

from . import dataset
from .words import counted

_OPENING = 120
# A long address or a row of dashes cannot wrap, and would stretch its table.
_UNBROKEN = re.compile("([!-~]{40})[!-~]{2,}")


def what_was_read(corpus: Corpus, vectorizer: Any) -> list[str]:
    documents, terms = counted(len(corpus.texts), "document"), counted(len(vectorizer.terms_), "term")
    rows = corpus.rows if corpus.columns else replace(corpus.rows, id_name=None)
    return [f"{documents}; the model knows {terms}.", *dataset.what_was_read(rows)[1:]]


def corpus_facts(corpus: Corpus, vectorizer: Any) -> dict[str, Any]:
    return {"n_documents": len(corpus.texts), "n_terms": len(vectorizer.terms_)}


def opening(text: str) -> str:
    """The first words of a text, on one line."""
    line = _UNBROKEN.sub(r"\1…", " ".join(text.lstrip()[: 8 * _OPENING].split()))
    return line if len(line) <= _OPENING else line[: _OPENING - 1] + "…"


def in_brief(corpus: Corpus, positions: Iterable[int]) -> pd.DataFrame:
    """The name and the label of these documents, where they have them, and how each starts."""
    rows, at = corpus.rows, np.fromiter(positions, int)
    # Tables give each document's number already, which is most often that of its line.
    by_number = rows.id_name == "line" and np.array_equal(
        np.asarray(rows.row_names)[at], (at + 1).astype(str)
    )
    known = {"name": None if by_number else rows.row_names, "label": rows.labels}
    columns = {name: values[at] for name, values in known.items() if values is not None}
    return pd.DataFrame(columns | {"text": [opening(corpus.texts[position]) for position in at]})
