"""Documents from a folder of text files, from the lines of a file, or from the text columns of a table."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from fewdims.messages import Parameter
from fewdims.typing import FilePath

from .dataset import Dataset
from .formats import Format, format_of
from .names import ColumnFinder
from .opening import Opening, with_other_files
from .options import ReadOptions
from .paths import folder_kind, natural_order
from .scanning.scan import Scan, Site
from .scanning.survey import every_row
from .source import Source, open_source
from .tabular.chunks import TextFile
from .tabular.datasets import table_scan
from .tabular.opening import arrow_table, open_table
from .tabular.roles import Use
from .tabular.splitting import WHOLE_LINES
from .tabular.table import Table
from .wording import advice, count, listing, quote, sentences

# Saved mail and news have no ending, or a number.
_TEXT_FILE = re.compile(r"(?i)[^.]*|.*\.(txt|text|md|markdown|rst|tex|eml|\d+)(\.(gz|bz2|xz|zst))?")
_JIEBA_ENTRY = re.compile(r"^(\S*[\u3400-\u9fff]\S*)(\s+\d+)?(\s+[a-z]{1,3})?$")
_TAGGED_LINES = [
    re.compile(pattern)
    for pattern in (
        r"__label__(?P<tag>\S+)\s+(?P<text>.*)",
        r"(?P<tag>\S{1,60}) *\t(?P<text>.*)",
        r"(?P<tag>[^\t]{1,40})\t(?P<text>.*)",
        r"(?P<text>.*)\t(?P<tag>[^\t]{1,40})",
        r"(?P<tag>[\w\"-]{1,40})[,;|](?P<text>\S.*)",
    )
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
    names = [text] if isinstance(text, str) else text
    kind = folder_kind(os.fspath(source))
    if kind not in (None, "Parquet"):
        if names:
            raise ValueError(
                f"{source} is a folder, which has no column {quote(names[0])}. Name a table in it."
            )
        return _corpus(_files(Path(source).expanduser(), options), ["text"], options)
    as_table: ReadOptions | None = replace(options, keep_rows=True)
    if kind:
        files: str | list[Source] = os.fspath(source)
    elif as_table := _table_options(opened := open_source(source), options, names, usual):
        files = [opened]
    else:
        return _corpus(_lines(opened, options), ["text"], options)
    table = open_table(files, as_table or options, text=names or usual)
    if not names and len(table.finder.present(usual)) == len(usual):
        names = usual
    columns = table.finder.require(names) or [_text_column(table)]
    sentence = f"The documents are in the column {listing(columns)}."
    table.header = replace(table.header, layout=(*table.header.layout, sentence))
    return replace(_corpus(table, columns, options), columns=tuple(columns))


def _corpus(table: Table, columns: list[str], options: ReadOptions) -> Corpus:
    """The names and labels are found as in any table, whose values here are none."""

    def open_table(own: Callable[[ColumnFinder], ReadOptions]) -> Scan:
        chosen = replace(own(table.finder), columns=(), drop=(), categorical=())
        return table_scan(table, chosen, Site(), Use(documents=columns))

    rows = every_row(with_other_files(lambda own: (open_table(own), None), options, Opening()))
    cells = zip(*(rows.extras[name].tolist() for name in columns), strict=True)
    texts = ["\n".join(filter(None, parts)) for parts in cells]
    if not any(map(str.strip, texts)):
        raise ValueError(f"{table.name} holds no text.")
    numbers, extras = np.arange(len(texts))[:, None], rows.extras.drop(columns=columns)
    return Corpus(
        texts, replace(rows, values=numbers, columns=tuple(columns[:1]), extras=extras, set_aside={})
    )


def _table_options(source: Source, options: ReadOptions, text: Names, usual: Names) -> ReadOptions | None:
    """How to read the file as a table, or None if it is a document a line."""
    options = replace(options, keep_rows=True)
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
    words = table.frame(table.texts)
    sizes = {
        name: cells.str.len().mean() for name, cells in words.items() if cells.str.contains("[^!-~]").any()
    }
    longest = [str(name) for name, size in sizes.items() if 2 * size > max(sizes.values())]
    if len(longest) != 1:
        doubt = f"may have its documents in {listing(longest)}" if longest else "has no column of sentences"
        choice = [f"{table.name} {doubt}. Name one of {listing(table.names)}", advice("with $text.")]
        raise ValueError(sentences(choice))
    name = longest[0]
    is_prose = len(name.split()) > 3 or (len(name) > 7 and not name.isascii())
    if table.options.header is None and (
        is_prose or any((cells == top).any() for top, cells in words.items())
    ):
        doubt = f"{quote(name)} may be the name of a column of {table.name}, or its first document."
        raise ValueError(
            advice(doubt, "Give $header or $data.", header=True, data=Parameter("header", False))
        )
    return name


def _documents(
    source: str, columns: dict[str, Sequence[object]], origin: str, notes: tuple[str, ...] = ()
) -> Table:
    """A table whose first column names the documents. A column "folder" or "label" labels them."""
    label = next((name for name in ("folder", "label") if name in columns), None)
    if not columns["text"]:
        raise ValueError(f"{source} holds no text.")
    return arrow_table(source, pa.table(columns), origin, label=label, notes=notes)


def _lines(source: Source, options: ReadOptions) -> Table:
    """A blank line is an empty document, so that results line up with the file. Those at its end go."""
    skip = (options.skip or 0) + bool(options.header)
    lines = [line.rstrip("\r\n") for line in TextFile(source, options.encoding).lines()][skip:]
    while lines and not lines[-1].strip():
        lines.pop()
    columns: dict[str, Sequence[object]] = {"line": range(skip + 1, skip + 1 + len(lines)), "text": lines}
    filled = [line for line in lines if line.strip()]
    if options.as_is or not filled:
        return _documents(source.name, columns, "Each line is a document.")
    _refuse_tagged_records(source.name, filled)
    tags, texts = _without_tags(lines, len(filled))
    if len(set(tags)) == len(lines) > 2:
        return _documents(source.name, {"name": tags, "text": texts}, "Each line is a name and a document.")
    if tags:
        columns |= {"text": texts, "label": tags}
    return _documents(source.name, columns, f"Each line is a document{' with a label' if tags else ''}.")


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
    n_continued = sum(line[0].isspace() for line in lines)
    if (
        3 <= len(tags) <= tags.total() / 2
        and tags.total() + n_continued > 0.9 * len(lines)
        and "\t" not in lines[0]
    ):
        fault = (
            f"The lines of {source} start with tags such as {listing(tags, 4)}, so each seems to be one "
            "field "
            "of a record. Export the records as CSV or tab-delimited text."
        )
        raise ValueError(advice(fault, "If each line is a document, give $as_is.", as_is=True))


def _files(folder: Path, options: ReadOptions) -> Table:
    """The text files at any depth. The folders at the top label them."""
    names = sorted(_visible_files(folder), key=natural_order)
    taken = [name for name in names if _TEXT_FILE.fullmatch(name.rpartition("/")[2])]
    if not taken:
        hint = f" To read a table, name it: the folder holds {listing(names, 3)}." if names else ""
        raise ValueError(f"{folder} holds no text files (.txt, .md, .rst, or with no ending).{hint}")
    shown = [os.fsencode(name).decode(errors="replace") for name in taken]
    columns: dict[str, Sequence[object]] = {
        "file": shown,
        "text": [_content(folder / name, options.encoding) for name in taken],
    }
    groups = [name.partition("/")[0] if "/" in name else "" for name in shown]
    if len(set(groups)) > 1:
        columns["folder"] = groups
    others = sorted(set(names) - set(taken))
    notes = (f"Left out {count(len(others), 'other file')}: {listing(others, 3)}.",) if others else ()
    return _documents(str(folder), columns, "Each text file in the folder is a document.", notes)


def _visible_files(folder: Path) -> list[str]:
    def fail(error: OSError) -> None:
        raise error

    found = []
    for place, folders, files in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        paths = (Path(place, name) for name in files if not name.startswith((".", "~$")))
        found += [path.relative_to(folder).as_posix() for path in paths if path.is_file()]
    return found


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
