"""Patterns of file names, the order that people expect of them, and folders that hold one data set."""

import glob
import os
import re
from pathlib import Path
from typing import Literal


def is_pattern(name: str) -> bool:
    """A file that really has such a name as ``run[1].csv`` is meant itself."""
    return glob.escape(name) != name and "://" not in name and not os.path.exists(os.path.expanduser(name))


def matching(name: str) -> list[str]:
    """The files that a pattern matches, in natural order; or the name alone if it is no pattern."""
    if not is_pattern(name):
        return [name]
    found = filter(os.path.isfile, glob.glob(os.path.expanduser(name), recursive=True))
    return sorted(found, key=lambda path: [natural_order(part) for part in path.split(os.sep)])


def natural_order(name: str) -> tuple[list[int | str], str]:
    """2.txt comes before 10.txt, whatever the letters' case."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], name


def tenx_files(folder: Path) -> list[Path]:
    """The matrix, the barcodes and the features in a folder from 10x Genomics; none for any other folder."""
    matrices = sorted(path for path in folder.glob("*matrix.mtx*") if not path.name.startswith("."))
    if not matrices:
        return []
    prefix = matrices[0].name.rpartition("matrix.mtx")[0]
    if others := [path.name for path in matrices if not path.name.startswith(f"{prefix}matrix.mtx")]:
        raise ValueError(
            f"{folder} holds {matrices[0].name} and {others[0]}. Give each sample its own folder."
        )
    found = [matrices[0]]
    for stems in (["barcodes"], ["features", "genes"]):
        paths = (folder / f"{prefix}{stem}.tsv{suffix}" for stem in stems for suffix in ("", ".gz"))
        if (path := next(filter(Path.is_file, paths), None)) is None:
            raise FileNotFoundError(
                f"{folder} has {matrices[0].name}, but no {prefix}{stems[0]}.tsv beside it."
            )
        found.append(path)
    return found


def folder_kind(name: str) -> Literal["10x", "Parquet", "other"] | None:
    """What a folder holds, going by its first visible files. None if this is no folder."""
    if not (folder := Path(name).expanduser()).is_dir():
        return None
    if tenx_files(folder):
        return "10x"
    for _, inner, files in os.walk(folder):
        inner[:] = [name for name in inner if not name.startswith((".", "_"))]
        if visible := [name for name in files if not name.startswith((".", "_"))]:
            return (
                "Parquet"
                if all(name.lower().endswith((".parquet", ".parq")) for name in visible)
                else "other"
            )
    return "other"
