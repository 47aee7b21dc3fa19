"""Documents from a folder of text files, from the lines of a file, or from the text columns of a table."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from .arrays import array_format
from .dataset import Dataset
from .labels import keep_classes, with_label_file
from .options import ReadOptions
from .paths import natural_order
from .reading import PathLike
from .roles import assign_roles
from .source import Source, open_source
from .table import Table
from .tabular.delimited import WHOLE_LINES, text_lines
from .tabular.load import load_table
from .tabular.records import record_format
from .tabular.workbooks import is_workbook
from .wording import count, listing, quote

# Saved mail and news have no ending, or a number.
_TEXT_FILE = re.compile(r"(?i)[^.]*|.*\.(txt|text|md|markdown|rst|tex|eml|\d+)(\.(gz|bz2|xz|zst))?")
_JIEBA_ENTRY = re.compile(r"^(\S*[\u3400-\u9fff]\S*)(\s+\d+)?(\s+[a-z]{1,3})?$")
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
    source: PathLike,
    options: ReadOptions = _DEFAULTS,
    *,
    text: Names = (),
    usual: Names = (),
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
    """
    text = [text] if isinstance(text, str) else text
    if (folder := Path(source).expanduser()).is_dir():
        if text:
            raise ValueError(
                f"{folder} is a folder, which has no column {quote(text[0])}. Name a table in it."
            )
        return _corpus(_files(folder, options.encoding), ["text"], options)
    opened = open_source(source)
    if kind := array_format(opened):
        raise ValueError(f"{opened.name} holds arrays ({kind}), but texts are needed here.")
    if (as_table := _table_options(opened, options, text, usual)) is None:
        return _corpus(_lines(opened, options), ["text"], options)
    table = load_table(opened, as_table, text=text or usual)
    if not text and len(table.finder.present(usual)) == len(usual):
        text = usual
    columns = table.finder.require(text) or [_text_column(table, as_table)]
    table = replace(table, layout=(*table.layout, f"The documents are in the column {listing(columns)}."))
    return replace(_corpus(table, columns, options), columns=tuple(columns))


def _corpus(table: Table, columns: list[str], options: ReadOptions) -> Corpus:
    """Row numbers stand in for the texts, so that names and labels are found as in any table."""
    cells = zip(*(table.frame[name].fillna("").astype(str).tolist() for name in columns), strict=True)
    texts = ["\n".join(filter(None, parts)) for parts in cells]
    if not any(map(str.strip, texts)):
        raise ValueError(f"{table.name} holds no text.")
    numbered = replace(table, frame=table.frame.assign(**dict.fromkeys(columns, np.arange(len(texts)))))
    label = None if (label_file := options.label_file(table.names)) else options.label
    rows = assign_roles(numbered, replace(options, columns=tuple(columns), drop=(), label=label))
    rows = with_label_file(rows, label_file, options.encoding) if label_file else rows
    rows = keep_classes(rows, options.classes) if options.classes else rows
    return Corpus([texts[row] for row in rows.values[:, 0]], replace(rows, set_aside={}))


def _table_options(source: Source, options: ReadOptions, text: Names, usual: Names) -> ReadOptions | None:
    """How to read the file as a table, or None if it is a document a line."""
    options = replace(options, columns=("text",))  # Naming columns keeps the rows that are blank.
    if options.sep or is_workbook(source) or record_format(source):
        return options
    top = next(text_lines(source, options.encoding)).strip().casefold()
    names = {name.casefold() for name in text or usual}
    is_headed = bool(names) and names <= set(re.split(r'[\t,;|"]', top))
    if not (text or is_headed or source.suffix in (".csv", ".tsv")):
        return None
    # Under a lone name, commas and spaces belong to the text.
    return replace(options, sep=WHOLE_LINES, header=True) if top in (names or {"text"}) else options


def _text_column(table: Table, options: ReadOptions) -> str:
    """The column with by far the most prose. Codes and addresses, however long, have no spaces."""
    words = table.frame.select_dtypes(exclude="number").astype(str)
    sizes = {
        name: cells.str.len().mean() for name, cells in words.items() if cells.str.contains("[^!-~]").any()
    }
    longest = [str(name) for name, size in sizes.items() if 2 * size > max(sizes.values())]
    if len(longest) != 1:
        doubt = f"may have its documents in {listing(longest)}" if longest else "has no column of sentences"
        raise ValueError(f"{table.name} {doubt}. Name one of {listing(table.frame.columns)} with --text.")
    name = longest[0]
    is_prose = len(name.split()) > 3 or (len(name) > 7 and not name.isascii())
    if options.header is None and (is_prose or any((cells == top).any() for top, cells in words.items())):
        raise ValueError(
            f"{quote(name)} may be the name of a column of {table.name}, or its first document. "
            "Give --header or --no-header."
        )
    return name


def _lines(source: Source, options: ReadOptions) -> Table:
    """A blank line is an empty document, so that results line up with the file. Those at its end go."""
    skip = (options.skip or 0) + bool(options.header)
    lines = [line.rstrip("\r\n") for line in text_lines(source, options.encoding)][skip:]
    while lines and not lines[-1].strip():
        lines.pop()
    frame = pd.DataFrame({"line": np.arange(len(lines)) + skip + 1, "text": lines})
    return Table(source.name, frame, index="line", layout=("Each line is a document.",))


def _files(folder: Path, encoding: str | None) -> Table:
    """The text files at any depth. The folders at the top label them."""
    names = sorted(_visible_files(folder), key=natural_order)
    taken = [name for name in names if _TEXT_FILE.fullmatch(name.rpartition("/")[2])]
    if not taken:
        hint = f" To read a table, name it: the folder holds {listing(names, 3)}." if names else ""
        raise ValueError(f"{folder} holds no text files (.txt, .md, .rst, or with no ending).{hint}")
    shown = [os.fsencode(name).decode(errors="replace") for name in taken]
    frame = pd.DataFrame({"file": shown, "text": [_content(folder / name, encoding) for name in taken]})
    groups = [name.partition("/")[0] if "/" in name else "" for name in shown]
    label = "folder" if len(set(groups)) > 1 else None
    others = sorted(set(names) - set(taken))
    return Table(
        str(folder),
        frame.assign(folder=groups) if label else frame,
        index="file",
        label=label,
        layout=("Each text file in the folder is a document.",),
        notes=(f"Left out {count(len(others), 'other file')}: {listing(others, 3)}.",) if others else (),
    )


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
    return "".join(text_lines(open_source(path), encoding)) if path.stat().st_size else ""


def read_word_list(path: PathLike) -> list[str]:
    """Entries in UTF-8, a line each or parted by commas, less the counts and tags of a jieba dictionary."""
    source = open_source(path)
    try:
        lines = [line.strip() for line in text_lines(source)]
    except ValueError:
        raise ValueError(f"{source.name} is not UTF-8 text. Save a list of words as UTF-8.") from None
    kept = (_JIEBA_ENTRY.sub(r"\1", line) for line in lines if not line.startswith("# "))
    return [entry for line in kept for cell in re.split("[,;\t，、]", line) if (entry := cell.strip(' "'))]
