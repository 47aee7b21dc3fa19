"""Patterns of file names, the files in a folder, and the folders that hold one data set."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NoReturn

# Hidden files, and what file managers, archivers and Office leave about.
_LITTER = re.compile(r"(?i)\.|~\$|(__macosx|thumbs\.db|desktop\.ini|@eadir)$")


def is_pattern(name: str) -> bool:
    """A file that really has such a name as ``run[1].csv`` is meant itself."""
    return glob.escape(name) != name and "://" not in name and not os.path.exists(os.path.expanduser(name))


def matching(name: str) -> list[str]:
    """The files that a pattern matches, in natural order; or the name alone if it is no pattern."""
    if not is_pattern(name):
        return [name]
    found = glob.glob(os.path.expanduser(name), recursive=True)
    return sorted(filter(os.path.isfile, found), key=natural_order)


def natural_order(path: str) -> list[tuple[list[int | str], str]]:
    """2.txt comes before 10.txt, whatever the letters' case."""
    return [
        ([int(run) if run.isdecimal() else run for run in re.split(r"(\d+)", name.casefold())], name)
        for name in re.split(r"[/\\]", path)
    ]


def files_in(folder: Path) -> Iterator[str]:
    """The paths within a folder of its files at any depth, in no order and without litter."""

    def fail(error: OSError) -> NoReturn:
        raise error

    seen = set()
    for place, inner, names in os.walk(folder, onerror=fail, followlinks=True):
        seen.add(os.path.realpath(place))
        inner[:] = [
            it for it in inner if not (_LITTER.match(it) or os.path.realpath(Path(place, it)) in seen)
        ]
        above = "".join(f"{part}/" for part in Path(place).relative_to(folder).parts)
        yield from (above + name for name in names if not _LITTER.match(name))


def top_folder(path: str) -> str:
    """The first folder of a path from `files_in`, or ""."""
    return path.partition("/")[0] if "/" in path else ""


def tenx_files(folder: Path) -> list[Path]:
    """The matrix, the barcodes and the features in a folder from 10x Genomics. They may have a prefix."""
    is_old = any(folder.glob("*genes.tsv*")) and not any(folder.glob("*features.tsv*"))
    found = []
    for name in ("matrix.mtx", "barcodes.tsv", "genes.tsv" if is_old else "features.tsv"):
        paths = [it for end in ("", ".gz") for it in folder.glob(f"*{name}{end}") if it.name[0] != "."]
        if len({path.name.removesuffix(".gz") for path in paths}) != 1:
            raise ValueError(f"{folder} needs just one {name}. Give each sample a folder of its own.")
        found.append(paths[0])
    return found


def folder_kind(name: str) -> Literal["10x", "Parquet", "other"] | None:
    """What a folder holds. None if this is no folder."""
    if not (folder := Path(os.path.expanduser(name))).is_dir():
        return None
    if any(folder.glob("*matrix.mtx*")):
        return "10x"
    # Spark and Hive start the names of their own notes with an underscore.
    files = (path for path in files_in(folder) if "/_" not in f"/{path}")
    are_parquet = (path.lower().endswith((".parquet", ".parq")) for path in files)
    return "Parquet" if next(are_parquet, False) and all(are_parquet) else "other"
