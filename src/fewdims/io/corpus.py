"""Documents from a folder of text files, from the lines of a file, or from the text columns of a table."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from fewdims.messages import Parameter
from fewdims.typing import FilePath

from .annotations import with_other_files
from .dataset import Dataset
from .formats import Format, format_of
from .names import ColumnFinder
from .options import ReadOptions
from .paths import files_in, folder_kind, natural_order, top_folder
from .scanning.classes import with_classes
from .scanning.parts import Loaded
from .scanning.scan import Scan, Site
from .scanning.survey import every_row
from .source import Source, open_source
from .tabular.chunks import TextFile
from .tabular.datasets import table_scan
from .tabular.opening import open_table
from .tabular.roles import Use
from .tabular.splitting import WHOLE_LINES
from .tabular.table import Table
from .wording import advice, count, listing, quote

# Saved mail and news have no ending, or a number.
_TEXT_FILE = re.compile(r"(?i)[^.]*|.*\.(txt|text|md|markdown|rst|tex|eml|\d+)(\.(gz|bz2|xz|zst))?")
_JIEBA_ENTRY = re.compile(r"^(\S*[\u3400-\u9fff]\S*)(\s+\d+)?(\s+[a-z]{1,3})?$")
_TAGGED_LINES = [
    re.compile(r"__label__(?P<tag>\S+)\s+(?P<text>.*)"),
    re.compile(r" *(?P<tag>\S{1,60}) *\t(?P<text>.*)"),
    re.compile(r"(?P<tag>[^\t]{1,40})\t(?P<text>.*)"),
    re.compile(r"(?P<text>.*)\t(?P<tag>[^\t]{1,40})"),
    re.compile(r"(?P<tag>[\w\"-]{1,40})[,;|](?P<text>\S.*)"),
]
# As in Web of Science, RIS, MEDLINE and EndNote.
_FIELD_TAG = re.compile(r"([A-Z][A-Z0-9]|[A-Z]{2,4}(?= *- )|%[A-Z0-9]|\.[A-Z])(\s|$)")
_LINES_JUDGED = 1000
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
        return _from_files(Path(path).expanduser(), options)
    files = [] if kind else [open_source(path)]
    if not (as_table := _table_options(files[0], options, names, usual) if files else options):
        return _from_lines(files[0], options)
    table = open_table(files or path, as_table, text=names or usual)
    if not names and len(table.finder.present(usual)) == len(usual):
        names = usual
    return _from_table(table, table.finder.require(names) or [_text_column(table)], options)


def _from_table(table: Table, columns: list[str], options: ReadOptions) -> Corpus:
    """The names and labels are found as in any table, whose values here are none."""
    rows = _rows(partial(table_scan, table, site=Site(), use=Use(documents=columns)), table.finder, options)
    texts, *others = (rows.extras[name].tolist() for name in columns)
    if others:
        texts = ["\n".join(filter(None, parts)) for parts in zip(texts, *others, strict=True)]
    layout = (*rows.layout, f"The documents are in the column {listing(columns)}.")
    rows = replace(rows, extras=rows.extras.drop(columns=columns), layout=layout, columns=tuple(columns[:1]))
    return _corpus(table.name, texts, rows, tuple(columns))


def _from_list(source: str, texts: list[str], known: Dataset, options: ReadOptions) -> Corpus:
    """``known`` has the number of each text as its values, with their names and any labels."""

    def scan_with(own: ReadOptions) -> Scan:
        for given, name in ((own.id, known.id_name), (own.label, known.label_name)):
            if given not in (None, name):
                raise ValueError(f"{source} is not read as a table, so it has no column {quote(given)}.")
        return Scan(known.take([]), [Loaded(known.n_rows, known)], Site())

    rows = _rows(scan_with, ColumnFinder(source, filter(None, [known.label_name])), options)
    return _corpus(source, [texts[at] for at in rows.values[:, 0].tolist()], rows)


def _named(id_name: str, names: Names, layout: str) -> Dataset:
    numbers = np.arange(len(names))[:, None]
    return Dataset(numbers, ("text",), np.array(names, object), id_name, layout=(layout,))


def _rows(scan_with: Callable[[ReadOptions], Scan], own: ColumnFinder, options: ReadOptions) -> Dataset:
    scan = with_other_files(scan_with, own, replace(options, columns=(), drop=(), categorical=()))
    return every_row(with_classes(scan, options.classes) if options.classes else scan)


def _corpus(source: str, texts: list[str], rows: Dataset, columns: tuple[str, ...] = ()) -> Corpus:
    if not any(map(str.strip, texts)):
        raise ValueError(f"{source} holds no text.")
    return Corpus(texts, replace(rows, values=np.arange(len(texts))[:, None], set_aside={}), columns)


def _table_options(source: Source, options: ReadOptions, text: Names, usual: Names) -> ReadOptions | None:
    """How to read the file as a table, or None if it is a document a line."""
    if options.sep or format_of(source, skip=1) is not Format.TEXT:
        return options
    top = next(TextFile(source, options.encoding).lines(), "").strip().casefold()
    names = {name.casefold() for name in text or usual}
    is_headed = bool(names) and names <= set(re.split(r'[\t,;|"]', top))
    if not (text or is_headed or source.suffix in (".csv", ".tsv", ".json", ".jsonl", ".ndjson")):
        return None
    # Under a lone name, commas and spaces belong to the text.
    return replace(options, sep=WHOLE_LINES, header=True) if top in (names or {"text"}) else options


def _text_column(table: Table) -> str:
    """The column with by far the most prose. Codes and addresses, however long, have no spaces."""
    words = dict(table.frame(table.texts, in_arrow=True).items())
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


def _from_lines(source: Source, options: ReadOptions) -> Corpus:
    """A blank line is an empty document, so that results line up with the file. Those at its end go."""
    skip, content = (options.skip or 0) + bool(options.header), TextFile(source, options.encoding).whole()
    lines = (re.sub("\r\n?", "\n", content) if "\r" in content else content).split("\n")[skip:]
    while lines and not lines[-1].strip():
        lines.pop()
    if not lines:
        raise ValueError(f"{source.name} holds no text.")
    tags, texts = ([], lines) if options.as_is else _without_tags(source.name, lines)
    numbers = list(map(str, range(skip + 1, skip + 1 + len(lines))))
    if not tags:
        known = _named("line", numbers, "Each line is a document.")
    elif len(set(tags)) == len(lines) > 2:
        known = _named("name", tags, "Each line is a name and a document.")
    else:
        known = _named("line", numbers, "Each line is a document with a label.")
        known = replace(known, labels=np.array(tags, object), label_name="label")
    return _from_list(source.name, texts, known, options)


def _without_tags(source: str, lines: list[str]) -> tuple[list[str], list[str]]:
    """The tag of each line, if most have one, and the rest of it."""
    filled = list(filter(str.strip, lines))
    _refuse_tagged_records(source, filled[:_LINES_JUDGED])
    sample = filled[:: 1 + len(filled) // _LINES_JUDGED]
    for pattern in _TAGGED_LINES:
        if sum(bool(pattern.fullmatch(line)) for line in sample) < 0.8 * len(sample):
            continue
        parts = list(map(pattern.fullmatch, lines))
        tags = [found["tag"].strip(' "') if found else "" for found in parts]
        texts = [found["text"] if found else line for found, line in zip(parts, lines, strict=True)]
        # A tab after the first word is no accident, so there the tags need not repeat.
        are_tags = 2 <= len(set(tags) - {""}) <= len(filled) / 2 or pattern in _TAGGED_LINES[:2]
        if are_tags and sum(map(len, tags)) < sum(map(len, texts)):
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


def _from_files(folder: Path, options: ReadOptions) -> Corpus:
    """The text files at any depth. The folders at the top label them."""
    names = sorted(files_in(folder), key=natural_order)
    taken = [
        it for it in names if _TEXT_FILE.fullmatch(it.rpartition("/")[2]) and os.path.isfile(f"{folder}/{it}")
    ]
    if not taken:
        hint = f" To read a table, name it: the folder holds {listing(names, 3)}." if names else ""
        raise ValueError(f"{folder} holds no text files (.txt, .md, .rst, or with no ending).{hint}")
    shown = [os.fsencode(name).decode(errors="replace") for name in taken]
    known = _named("file", shown, "Each text file in the folder is a document.")
    if len(set(groups := list(map(top_folder, shown)))) > 1:
        known = replace(known, labels=np.array(groups, object), label_name="folder")
    if others := sorted(set(names) - set(taken)):
        known = replace(known, notes=(f"Left out {count(len(others), 'other file')}: {listing(others, 3)}.",))
    texts = [_content(f"{folder}/{name}", options.encoding) for name in taken]
    return _from_list(str(folder), texts, known, options)


def _content(path: str, encoding: str | None) -> str:
    with open(path, "rb") as file:
        is_packed = path.lower().endswith((".gz", ".bz2", ".xz", ".zst"))
        return TextFile(open_source(path) if is_packed else Source(path, "", file.read()), encoding).whole()


def read_word_list(path: FilePath) -> list[str]:
    """Entries in UTF-8, by lines or commas, without the counts and tags of a jieba dictionary."""
    source = open_source(path)
    try:
        lines = [line.strip() for line in TextFile(source).lines()]
    except ValueError:
        raise ValueError(f"{source.name} is not UTF-8 text. Save a list of words as UTF-8.") from None
    kept = (_JIEBA_ENTRY.sub(r"\1", line) for line in lines if not line.startswith("# "))
    return [entry for line in kept for cell in re.split("[,;\t，、]", line) if (entry := cell.strip(' "'))]
