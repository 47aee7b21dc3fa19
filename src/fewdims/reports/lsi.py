"""The space that LSI found, new documents placed in it, and the answer to a search."""

import numpy as np
import pandas as pd

from fewdims import plot
from fewdims.io import Corpus
from fewdims.text.lsi import LSI, SearchMode
from fewdims.text.ranking import LEXICAL_SHARE, largest

from .corpus import corpus_facts, what_was_read
from .dataset import by_row, rows_figure
from .findings import Figure, Findings, Section, Table
from .words import counted, numbered

_SHOWN, _N_WORDS = 10, 10
_SCORES = {
    "lexical": "BM25, as a share of the best document's",
    "semantic": "the cosine in the latent space: 1 is the same meaning, and 0 nothing in common",
    "hybrid": f"{LEXICAL_SHARE:.0%} BM25 (as a share of the best), and the rest the latent cosine",
}


def describe(model: LSI, corpus: Corpus, scores: np.ndarray, is_saved: bool) -> Findings:
    found = (
        f"Indexed {counted(len(scores), 'document')} in {counted(model.n_components_, 'dimension')}, which "
        f"hold {model.shares_.sum():.1%} of the sum of squares. "
        + (
            "Search them with 'fewdims search'."
            if is_saved
            else "Save them with --model for 'fewdims search'."
        )
    )
    axes = zip(_names(model.n_components_), model.components_, strict=True)
    lists = {name: _heaviest_words(axis, model.vectorizer_.terms_) for name, axis in axes}
    values = pd.DataFrame(
        {
            "singular value": model.singular_values_,
            "share": model.shares_,
            "words": [
                ", ".join("−" * (size < 0) + word for word, size in top.items()) for top in lists.values()
            ],
        },
        pd.Index(list(lists), name="component"),
    )
    note = "The words with the largest loadings in each; those with a minus pull the other way."
    words = Figure(
        "words",
        "The words with the largest loadings",
        lambda: plot.word_lists(_first(lists)),
        "Red is negative.",
    )
    falling = Figure(
        "values",
        "The share of each component",
        lambda: plot.spectrum(model.shares_, model.n_components_, of="sum of squares"),
    )
    return Findings(
        "Latent semantic indexing",
        read=what_was_read(corpus, model.vectorizer_),
        found=[found, Table("Leading components", values.head(_SHOWN), note, {"share": ".2%"})],
        details=[
            Section("The documents", [_map("scores", corpus, scores)]),
            Section("The components", [words, falling]),
        ],
        appendix=[Table("Components", values), Table("Scores", lambda: by_document(corpus, scores))],
        accuracy=str(model.diagnostics_),
        facts=corpus_facts(corpus, model.vectorizer_)
        | {
            "n_components": model.n_components_,
            "singular_values": model.singular_values_,
            "shares": model.shares_,
            "words": [top.to_dict() for top in lists.values()],
            "diagnostics": model.diagnostics_,
        },
    )


def describe_new(model: LSI, corpus: Corpus, scores: np.ndarray) -> Findings:
    rows = by_document(corpus, scores)
    return Findings(
        "New documents",
        read=what_was_read(corpus, model.vectorizer_),
        found=[
            f"Placed {counted(len(scores), 'document')} in the saved space; -o writes the scores.",
            Table("Scores", rows),
        ],
        details=[Section("The documents", [_map("rows", corpus, scores)])],
        facts=corpus_facts(corpus, model.vectorizer_)
        | {"components": rows.columns, "row_names": corpus.rows.row_names, "scores": scores},
    )


def describe_search(
    query: str, matches: pd.DataFrame, mode: SearchMode, unknown: list[str], n_documents: int
) -> Findings:
    note = f"The score is {_SCORES[mode]}. Documents count from 1."
    return Findings(
        "Search",
        read=[
            f"Searched {counted(n_documents, 'document')} for: {query}",
            *([f"The model does not know: {', '.join(unknown)}"] if unknown else []),
        ],
        found=[Table("Best matches", matches.set_index("document"), note, {"score": "z.3f"})],
        facts={"query": query, "mode": mode, "unknown_words": unknown, "results": matches},
    )


def by_document(corpus: Corpus, scores: np.ndarray) -> pd.DataFrame:
    return by_row(corpus.rows, scores, _names(scores.shape[1]))


def _names(count: int) -> list[str]:
    return numbered("LSI", count)


def _heaviest_words(axis: np.ndarray, terms: np.ndarray) -> pd.Series:
    sizes = np.abs(axis)
    top = largest(sizes * (sizes > 1e-4), _N_WORDS)
    return pd.Series(axis[top], terms[top], float)


def _first(lists: dict[str, pd.Series]) -> dict[str, pd.Series]:
    return dict(list(lists.items())[:_SHOWN])


def _map(name: str, corpus: Corpus, scores: np.ndarray) -> Figure:
    """The first component mostly tells how common a document's words are, so the next two show more."""
    points = pd.DataFrame(scores, columns=_names(scores.shape[1]), copy=False)
    axes = (2, 3) if scores.shape[1] > 2 else (1, 2)
    return rows_figure(name, "A map of the documents", lambda: points, corpus.rows, axes=axes)
