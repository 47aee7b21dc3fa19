"""The container of a model file: a ZIP of one JSON document and its arrays. It holds no pickle."""

import base64
import json
import math
import os
import zipfile
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from .npy import check_members, read_member
from .source import damage_reported
from .writers import PathLike, write_member, writing

FORMAT, VERSION = "fewdims", 2
_MANIFEST = "model.json"
# Up to this size, an array is quicker to write and read within the document than as a member.
_INLINE_BYTES, _INLINE_KINDS = 2**14, "biufc"
_WORTH_DEFLATING = 2**17
_NESTED = {list, dict}
_AS_THEY_ARE = {str, int, bool, type(None)}


def write_archive(path: PathLike, document: Any) -> None:
    """Write a tree of values and arrays, whole or not at all. The same tree gives the same bytes.

    The tree may hold None, bools, ints, floats (NaN and infinities too), strings, lists, tuples, dicts with
    any of those as keys, and NumPy scalars and arrays. An array of objects holds such values in turn.
    """
    arrays: list[np.ndarray] = []
    text = json.dumps({"format": FORMAT, "version": VERSION, "document": _encode(document, arrays)})
    method = zipfile.ZIP_DEFLATED if len(text) > _WORTH_DEFLATING else zipfile.ZIP_STORED
    with writing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text, method, compresslevel=1)
        for number, array in enumerate(arrays):
            write_member(archive, f"arrays/{number}.npy", array)


def is_archive(path: PathLike) -> bool:
    """Whether a file starts as a model file does, even if the rest is damaged."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as stream:
        return _starts_as_archive(stream)


def _starts_as_archive(stream: IO[bytes]) -> bool:
    start = stream.read(30 + len(_MANIFEST))
    return start.startswith(b"PK\x03\x04") and start.endswith(_MANIFEST.encode())


def read_archive(path: PathLike) -> Any:
    """The tree that ``write_archive`` was given. A damaged, foreign or newer file is a ValueError."""
    name = os.fspath(path)
    with open(os.path.expanduser(path), "rb") as stream:
        if not (_starts_as_archive(stream) or zipfile.is_zipfile(stream)):
            raise ValueError(f"{name} is not a fewdims model file.")
        faults = (ValueError, TypeError, LookupError, OverflowError)
        with damage_reported(name, "model file", *faults), zipfile.ZipFile(stream) as archive:
            check_members(archive, os.fstat(stream.fileno()).st_size)
            manifest = json.loads(archive.read(_MANIFEST)) if _MANIFEST in archive.namelist() else {}
            ours = isinstance(manifest, dict) and manifest.get("format") == FORMAT
            if ours and manifest["version"] <= VERSION:
                return _decode(manifest["document"], _each_once(archive))
    if not ours:
        raise ValueError(f"{name} is not a fewdims model file.")
    raise ValueError(
        f"{name} has format version {manifest['version']}, and this fewdims reads up to {VERSION}. "
        "It was written by a newer fewdims: upgrade to read it."
    )


def _each_once(archive: zipfile.ZipFile) -> Callable[[Any], np.ndarray]:
    """A member that is read many times would take more memory than the sizes that were checked."""
    unread = set(archive.namelist())

    def load(member: Any) -> np.ndarray:
        if isinstance(member, list):
            return _inline(*member)
        if member not in unread:
            raise ValueError(f"its array {member!r} is absent or used twice")
        unread.remove(member)
        return read_member(archive, member)

    return load


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """Whatever JSON lacks becomes an object with one key, which starts with ``$``."""
    if type(value) in _AS_THEY_ARE:
        return value
    if isinstance(value, np.ndarray) and value.dtype == object:
        items = value.ravel().tolist()
        if not _AS_THEY_ARE.issuperset(map(type, items)):
            items = [item.item() if isinstance(item, np.str_ | np.integer) else item for item in items]
        return {"$objects": [list(value.shape), _encode(items, arrays)]}
    if isinstance(value, np.ndarray | np.generic):
        return {"$array" if isinstance(value, np.ndarray) else "$scalar": _place(np.asarray(value), arrays)}
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    if isinstance(value, int | float | str):
        return value
    if isinstance(value, list | tuple):
        plain = _AS_THEY_ARE.issuperset(map(type, value))
        items = list(value) if plain else [_encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"$tuple": items}
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _encode(item, arrays) for key, item in value.items()}
        return {"$dict": [_encode(list(value), arrays), _encode(list(value.values()), arrays)]}
    raise TypeError(f"A model file cannot hold a {type(value).__name__}.")


def _place(array: np.ndarray, arrays: list[np.ndarray]) -> Any:
    """A small array itself, or the name of the member that will hold a larger one."""
    if array.dtype.kind in _INLINE_KINDS and array.nbytes <= _INLINE_BYTES:
        order: Any = "F" if np.isfortran(array) else "C"
        return [array.dtype.str, array.shape, order, base64.b64encode(array.tobytes(order)).decode()]
    arrays.append(array)
    return f"arrays/{len(arrays) - 1}.npy"


def _inline(code: str, shape: list[int], order: Any, content: str) -> np.ndarray:
    if not isinstance(code, str) or (dtype := np.dtype(code)).kind not in _INLINE_KINDS:
        raise ValueError(f"it holds an array of the unknown dtype {code!r}")
    cells = np.frombuffer(base64.b64decode(content), dtype)
    return cells.astype(dtype.newbyteorder("=")).reshape(shape, order=order)


def _decode(value: Any, load: Callable[[Any], np.ndarray]) -> Any:
    if isinstance(value, list):
        if _NESTED.isdisjoint(map(type, value)):
            return value
        return [_decode(item, load) for item in value]
    if not isinstance(value, dict):
        return value
    if len(value) != 1 or not next(iter(value)).startswith("$"):
        return {key: _decode(item, load) if type(item) in _NESTED else item for key, item in value.items()}
    match list(value.items()):
        case [("$array", member)]:
            return load(member)
        case [("$scalar", member)]:
            return load(member).reshape(())[()]
        case [("$float", text)]:
            return float(text)
        case [("$tuple", list(items))]:
            return tuple(_decode(items, load))
        case [("$dict", [list(keys), list(items)])]:
            return dict(zip(_decode(keys, load), _decode(items, load), strict=True))
        case [("$objects", [list(shape), list(items)])]:
            return np.fromiter(_decode(items, load), object, len(items)).reshape(shape)
    raise ValueError(f"it holds an entry of the unknown kind {next(iter(value))!r}")
