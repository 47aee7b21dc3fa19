"""Documents from a folder of text files, from the lines of a file, or from the text columns of a table."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from fewdims.messages import Parameter
from fewdims.typing import FilePath

from .annotations import with_other_files
from .dataset import Dataset
from .formats import Format, format_of
from .options import ReadOptions
from .paths import files_in, folder_kind, natural_order, top_folder
from .scanning.classes import with_classes
from .scanning.scan import Scan, Site
from .scanning.survey import every_row
from .source import Source, open_source
from .tabular.chunks import TextFile
from .tabular.datasets import table_scan
from .tabular.opening import arrow_table, open_table
from .tabular.roles import Use
from .tabular.splitting import WHOLE_LINES
from .tabular.table import Table
from .wording import advice, count, listing, quote

# Saved mail and news have no ending, or a number.
_TEXT_FILE = re.compile(r"(?i)[^.]*|.*\.(txt|text|md|markdown|rst|tex|eml|\d+)(\.(gz|bz2|xz|zst))?")
_JIEBA_ENTRY = re.compile(r"^(\S*[\u3400-\u9fff]\S*)(\s+\d+)?(\s+[a-z]{1,3})?$")
_TAGGED_LINES = [
    re.compile(r"__label__(?P<tag>\S+)\s+(?P<text>.*)"),
    re.compile(r"(?P<tag>\S{1,60}) *\t(?P<text>.*)"),
    re.compile(r"(?P<tag>[^\t]{1,40})\t(?P<text>.*)"),
    re.compile(r"(?P<text>.*)\t(?P<tag>[^\t]{1,40})"),
    re.compile(r"(?P<tag>[\w\"-]{1,40})[,;|](?P<text>\S.*)"),
]
# As in Web of Science, RIS, MEDLINE and EndNote.
_FIELD_TAG = re.compile(r"([A-Z][A-Z0-9]|[A-Z]{2,4}(?= *- )|%[A-Z0-9]|\.[A-Z])(\s|$)")
_DEFAULTS = ReadOptions()

Names = Sequence[str]


@dataclass(frozen=True, eq=False)
class Corpus:
    """Documents, and what is known of each.

    Attributes
    ----------
    texts : list of str
    rows : Dataset
        Their names and labels, and sentences on how they were read. Its values are only row numbers.
    columns : tuple of str
        The columns that held the texts, if they came from a table.
    """

    texts: list[str]
    rows: Dataset
    columns: tuple[str, ...] = ()


def read_corpus(
    source: FilePath, options: ReadOptions = _DEFAULTS, *, text: str | Names = (), usual: Names = ()
) -> Corpus:
    """Read documents.

    Parameters
    ----------
    source : str or path
        A folder of text files, a table, any other text file (a document a line), or ``"-"``.
    options : ReadOptions
    text : str or sequence of str
        The columns of a table to join into each document. By default, the one with by far the most prose.
    usual : sequence of str
        Columns to take without ``text``, if the file has them.

    Returns
    -------
    Corpus
    """
    names, path = [text] if isinstance(text, str) else text, os.fspath(source)
    options, kind = replace(options, keep_rows=True), folder_kind(path)
    if kind not in (None, "Parquet"):
        if names:
            raise ValueError(f"{path} is a folder, with no column {quote(names[0])}. Name a table in it.")
        return _corpus(_files(Path(path).expanduser(), options), ["text"], options)
    files = [] if kind else [open_source(path)]
    if not (as_table := _table_options(files[0], options, names, usual) if files else options):
        return _corpus(_lines(files[0], options), ["text"], options)
    table = open_table(files or path, as_table, text=names or usual)
    if not names and len(table.finder.present(usual)) == len(usual):
        names = usual
    columns = table.finder.require(names) or [_text_column(table)]
    corpus = _corpus(table, columns, options)
    layout = (*corpus.rows.layout, f"The documents are in the column {listing(columns)}.")
    return Corpus(corpus.texts, replace(corpus.rows, layout=layout), tuple(columns))


def _corpus(table: Table, columns: list[str], options: ReadOptions) -> Corpus:
    """The names and labels are found as in any table, whose values here are none."""

    def scan_with(own: ReadOptions) -> Scan:
        return table_scan(
            table, replace(own, columns=(), drop=(), categorical=()), Site(), Use(documents=columns)
        )

    scan = with_other_files(scan_with, table.finder, options)
    rows = every_row(with_classes(scan, options.classes) if options.classes else scan)
    cells = zip(*(rows.extras[name].tolist() for name in columns), strict=True)
    texts = ["\n".join(filter(None, parts)) for parts in cells]
    if not any(map(str.strip, texts)):
        raise ValueError(f"{table.name} holds no text.")
    rows = replace(rows, extras=rows.extras.drop(columns=columns), set_aside={})
    return Corpus(texts, replace(rows, values=np.arange(len(texts))[:, None], columns=tuple(columns[:1])))


def _table_options(source: Source, options: ReadOptions, text: Names, usual: Names) -> ReadOptions | None:
    """How to read the file as a table, or None if it is a document a line."""
    if options.sep or format_of(source, skip=1) is not Format.TEXT:
        return options
    top = next(TextFile(source, options.encoding).lines(), "").strip().casefold()
    names = {name.casefold() for name in text or usual}
    is_headed = bool(names) and names <= set(re.split(r'[\t,;|"]', top))
    if not (text or is_headed or source.suffix in (".csv", ".tsv")):
        return None
    # Under a lone name, commas and spaces belong to the text.
    return replace(options, sep=WHOLE_LINES, header=True) if top in (names or {"text"}) else options


def _text_column(table: Table) -> str:
    """The column with by far the most prose. Codes and addresses, however long, have no spaces."""
    words = dict(table.frame(table.texts).items())
    sizes = {name: it.str.len().mean() for name, it in words.items() if it.str.contains("[^!-~]").any()}
    longest = [str(name) for name, size in sizes.items() if 2 * size > max(sizes.values())]
    if len(longest) != 1:
        doubt = f"may have its documents in {listing(longest)}" if longest else "has no column of sentences"
        raise ValueError(advice(f"{table.name} {doubt}. Name one of {listing(table.names)}", "with $text."))
    name = longest[0]
    is_prose = len(name.split()) > 3 or (len(name) > 7 and not name.isascii())
    if table.options.header is None and (is_prose or any((it == top).any() for top, it in words.items())):
        doubt = f"{quote(name)} may be the name of a column of {table.name}, or its first document."
        raise ValueError(advice(doubt, "Give $header or $no.", header=True, no=Parameter("header", False)))
    return name


def _lines(source: Source, options: ReadOptions) -> Table:
    """A blank line is an empty document, so that results line up with the file. Those at its end go."""
    skip = (options.skip or 0) + bool(options.header)
    lines = [line.rstrip("\r\n") for line in TextFile(source, options.encoding).lines()][skip:]
    while lines and not lines[-1].strip():
        lines.pop()
    if not (filled := [line for line in lines if line.strip()]):
        raise ValueError(f"{source.name} holds no text.")
    if not options.as_is:
        _refuse_tagged_records(source.name, filled)
    tags, texts = ([], lines) if options.as_is else _without_tags(lines, len(filled))
    numbered = {"line": range(skip + 1, skip + 1 + len(lines)), "text": texts}
    if not tags:
        return arrow_table(source.name, pa.table(numbered), "Each line is a document.")
    if len(set(tags)) == len(lines) > 2:
        named = pa.table({"name": tags, "text": texts})
        return arrow_table(source.name, named, "Each line is a name and a document.")
    labelled = pa.table(numbered | {"label": tags})
    return arrow_table(source.name, labelled, "Each line is a document with a label.", label="label")


def _without_tags(lines: list[str], n_filled: int) -> tuple[list[str], list[str]]:
    """The tag of each line, if most have one, and the rest of it."""
    for pattern in _TAGGED_LINES:
        parts = [pattern.fullmatch(line) for line in lines]
        tags = [found["tag"].strip(' "') if found else "" for found in parts]
        texts = [found["text"] if found else line for found, line in zip(parts, lines, strict=True)]
        n_tagged, n_different = sum(map(bool, tags)), len(set(tags) - {""})
        # A tab after the first word is no accident, so there the tags need not repeat.
        are_tags = 2 <= n_different <= n_tagged / 2 or pattern in _TAGGED_LINES[:2]
        if are_tags and n_tagged >= 0.8 * n_filled and sum(map(len, tags)) < sum(map(len, texts)):
            return tags, texts
    return [], lines


def _refuse_tagged_records(source: str, lines: list[str]) -> None:
    tags = Counter(found[1] for found in map(_FIELD_TAG.match, lines) if found)
    are_most = tags.total() + sum(line[0].isspace() for line in lines) > 0.9 * len(lines)
    if 3 <= len(tags) <= tags.total() / 2 and are_most and "\t" not in lines[0]:
        fault = (
            f"The lines of {source} start with tags such as {listing(tags, 4)}, so each seems to be one "
            "field of a record. Export the records as CSV or tab-delimited text."
        )
        raise ValueError(advice(fault, "If each line is a document, give $as_is.", as_is=True))


def _files(folder: Path, options: ReadOptions) -> Table:
    """The text files at any depth. The folders at the top label them."""
    names = sorted(files_in(folder), key=natural_order)
    taken = [name for name in names if _TEXT_FILE.fullmatch(Path(name).name) and (folder / name).is_file()]
    if not taken:
        hint = f" To read a table, name it: the folder holds {listing(names, 3)}." if names else ""
        raise ValueError(f"{folder} holds no text files (.txt, .md, .rst, or with no ending).{hint}")
    shown = [os.fsencode(name).decode(errors="replace") for name in taken]
    columns = {"file": shown, "text": [_content(folder / name, options.encoding) for name in taken]}
    if label := "folder" if len(set(map(top_folder, shown))) > 1 else None:
        columns[label] = list(map(top_folder, shown))
    others = sorted(set(names) - set(taken))
    notes = (f"Left out {count(len(others), 'other file')}: {listing(others, 3)}.",) if others else ()
    origin = "Each text file in the folder is a document."
    return arrow_table(str(folder), pa.table(columns), origin, label=label, notes=notes)


def _content(path: Path, encoding: str | None) -> str:
    return TextFile(open_source(path), encoding).whole() if path.stat().st_size else ""


def read_word_list(path: FilePath) -> list[str]:
    """Entries in UTF-8, by lines or commas, without the counts and tags of a jieba dictionary."""
    source = open_source(path)
    try:
        lines = [line.strip() for line in TextFile(source).lines()]
    except ValueError:
        raise ValueError(f"{source.name} is not UTF-8 text. Save a list of words as UTF-8.") from None
    kept = (_JIEBA_ENTRY.sub(r"\1", line) for line in lines if not line.startswith("# "))
    return [entry for line in kept for cell in re.split("[,;\t，、]", line) if (entry := cell.strip(' "'))]
