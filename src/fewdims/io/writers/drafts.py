"""Every output is a draft under a temporary name until it is whole."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fewdims.typing import FilePath


def check_outputs(outputs: Iterable[FilePath | None], inputs: Iterable[FilePath | None] = ()) -> None:
    """Refuse, before any work, an output that is an input, is named twice, or cannot be written."""
    sources = {_identity(path): path for path in inputs if path and _target(path).exists()}
    seen = set()
    for output in filter(None, outputs):
        target, identity = _target(output), _identity(output)
        if identity in sources:
            raise ValueError(f"The output {output} would overwrite the input {sources[identity]}. Rename it.")
        if identity in seen:
            raise ValueError(f"{output} is named for two outputs. Give each its own name.")
        if target.is_dir():
            raise IsADirectoryError(f"The output {output} is a folder. Name a file.")
        if os.path.exists(output) and not os.path.isfile(output):
            raise ValueError(f"The output {output} is a device or a pipe. Name a file.")
        _require_access(output)
        seen.add(identity)


@contextmanager
def writing(path: FilePath, inputs: Iterable[FilePath | None] = ()) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which becomes ``path`` only if the block succeeds."""
    check_outputs([path], inputs)
    target, draft = _target(path), _draft_name(path)
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing_folder(path: FilePath) -> Iterator[Path]:
    """Yield a temporary folder, which becomes ``path`` only if the block succeeds. Nothing is overwritten."""
    target, draft = _target(path), _draft_name(path)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise FileExistsError(f"{path} exists and is not an empty folder. Name a new folder.")
    _require_access(path)
    try:
        draft.mkdir()
        yield draft
        if target.exists():  # It may be the working folder, or be shared, so it stays and is filled.
            for entry in [*draft.iterdir()]:
                entry.rename(target / entry.name)
        else:
            draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _target(path: FilePath) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _draft_name(path: FilePath) -> Path:
    return _target(path).with_name(f".fewdims-{os.urandom(6).hex()}{Path(path).suffix}")


def _identity(path: FilePath) -> object:
    """The same for all the links to one file."""
    target = _target(path)
    return (target.stat().st_dev, target.stat().st_ino) if target.exists() else target


def _require_access(output: FilePath) -> None:
    target = _target(output)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {Path(output).parent} to write {output} in.")
    if not all(os.access(place, os.W_OK) for place in (target.parent, target) if place.exists()):
        raise PermissionError(f"There is no permission to write {output}.")
