"""Writing and reading the ZIP file."""

import json
import os
import struct
import zipfile
from functools import partial
from typing import IO

import numpy as np

from fewdims.typing import FilePath

from ..arrays.npy import ZipMembers, from_npy
from ..source import damage_reported
from ..writers.arrays import write_member
from ..writers.drafts import writing
from .values import ContainerBuilder, decode, encode

FORMAT, VERSION = "fewdims", 3
_MANIFEST = "model.json"
_FAULTS = (ValueError, TypeError, LookupError, OverflowError, AttributeError, struct.error)


def write_archive(path: FilePath, document: object) -> None:
    """Write a tree of values and arrays, whole or not at all. The same tree gives the same bytes.

    The tree may hold None, bools, ints, floats (NaN and infinities too), strings, lists, tuples, dicts with
    any of those as keys, sets, NumPy scalars, dtypes and arrays, sparse matrices, and pandas indexes, series
    and frames. An array of objects holds such values in turn.
    """
    members: dict[str, np.ndarray] = {}
    text = json.dumps({"format": FORMAT, "version": VERSION, "document": encode(document, members)})
    with writing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text, zipfile.ZIP_DEFLATED, compresslevel=1)
        for name, array in members.items():
            write_member(archive, name, array)


def is_archive(path: FilePath) -> bool:
    """Whether a file starts as a model file does, even if the rest is damaged."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as stream:
        start = stream.read(30 + len(_MANIFEST))
    return start.startswith(b"PK\x03\x04") and start.endswith(_MANIFEST.encode())


def read_archive(path: FilePath) -> object:
    """The tree that `write_archive` was given. A damaged, foreign or newer file is a ValueError."""
    found = os.path.expanduser(path)
    with open(found, "rb") as stream, damage_reported(str(path), "model file", *_FAULTS):
        manifest = _manifest(stream) if is_archive(found) or zipfile.is_zipfile(stream) else {}
        if 0 < (version := _version(manifest)) <= VERSION:
            return manifest["document"]
    if version <= 0:
        raise ValueError(f"{path} is not a fewdims model file.")
    raise ValueError(
        f"{path} has format version {version}, and this fewdims reads up to {VERSION}. "
        "It was written by a newer fewdims: upgrade to read it."
    )


def _version(manifest: object) -> int:
    """0 for a manifest that is not ours."""
    match manifest:
        case {"format": name, "version": int(version)} if name == FORMAT:
            return version
    return 0


def _manifest(stream: IO[bytes]) -> dict[str, object]:
    """Decoded as it is parsed. What fails to decode is damage only in a file of a version that we read."""
    members = ZipMembers(stream)
    text = members.take(_MANIFEST).tobytes() if _MANIFEST in members.unread else b"{}"
    hook = partial(decode, lambda name: from_npy(members.take(name)), ContainerBuilder(members.file_size))
    try:
        return json.loads(text, object_hook=hook)
    except _FAULTS:
        if 0 < _version(manifest := json.loads(text)) <= VERSION:
            raise
        return manifest
