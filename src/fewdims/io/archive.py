"""The container of a model file: a ZIP of one JSON document and its arrays. It holds no pickle."""

import io
import json
import math
import os
import zipfile
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable, Mapping
from functools import partial
from typing import IO, Literal, TypeAlias

import numpy as np

from .archive_containers import ContainerBuilder, take_apart
from .npy import from_npy, open_zip, read_member
from .source import damage_reported
from .writers import PathLike, draft_of, write_member

Order: TypeAlias = Literal["C", "F"]
# The name of an array's member, or a small array itself: its dtype, shape, order and bytes.
Member: TypeAlias = str | list

FORMAT, VERSION = "fewdims", 3
_MANIFEST = "model.json"
# Up to this size, an array is quicker to write and read within the document than as a member.
_INLINE_BYTES, _INLINE_KINDS = 2**13, "biufc"
_WORTH_DEFLATING, _READ_WHOLE = 2**17, 2**17
_AS_THEY_ARE = {str, int, bool, type(None)}
_IDS = (np.str_, np.integer)
_FAULTS = (ValueError, TypeError, LookupError, OverflowError, AttributeError)


def write_archive(path: PathLike, document: object) -> None:
    """Write a tree of values and arrays, whole or not at all. The same tree gives the same bytes.

    The tree may hold None, bools, ints, floats (NaN and infinities too), strings, lists, tuples, dicts with
    any of those as keys, sets, NumPy scalars, dtypes and arrays, sparse matrices, and pandas indexes, series
    and frames. An array of objects holds such values in turn.
    """
    arrays: list[np.ndarray] = []
    text = json.dumps({"format": FORMAT, "version": VERSION, "document": _encode(document, arrays)})
    method = zipfile.ZIP_DEFLATED if len(text) > _WORTH_DEFLATING else zipfile.ZIP_STORED
    with draft_of(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text, method, compresslevel=1)
        for number, array in enumerate(arrays):
            write_member(archive, f"arrays/{number}.npy", array)


def is_storable(value: object) -> bool:
    """Whether `write_archive` can hold this value."""
    try:
        _encode(value, [])
    except TypeError:
        return False
    return True


def is_archive(path: PathLike) -> bool:
    """Whether a file starts as a model file does, even if the rest is damaged."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as stream:
        return _starts_as_archive(stream)


def _starts_as_archive(stream: IO[bytes]) -> bool:
    start = stream.read(30 + len(_MANIFEST))
    return start.startswith(b"PK\x03\x04") and start.endswith(_MANIFEST.encode())


def read_archive(path: PathLike) -> object:
    """The tree that ``write_archive`` was given. A damaged, foreign or newer file is a ValueError."""
    with open(os.path.expanduser(name := os.fspath(path)), "rb") as file:
        size = os.fstat(file.fileno()).st_size
        stream = io.BytesIO(file.read()) if size <= _READ_WHOLE else file
        if not (_starts_as_archive(stream) or zipfile.is_zipfile(stream)):
            raise ValueError(f"{name} is not a fewdims model file.")
        with damage_reported(name, "model file", *_FAULTS), open_zip(stream) as archive:
            manifest = _manifest(partial(read_member, stream, archive), set(archive.namelist()), size)
            version = _version(manifest)
            if version is not None and version <= VERSION:
                return manifest["document"]
    if version is None:
        raise ValueError(f"{name} is not a fewdims model file.")
    raise ValueError(
        f"{name} has format version {version}, and this fewdims reads up to {VERSION}. "
        "It was written by a newer fewdims: upgrade to read it."
    )


def _version(manifest: Mapping[str, object]) -> int | None:
    """None for a manifest that is not ours."""
    is_ours = isinstance(manifest, dict) and manifest.get("format") == FORMAT
    version = manifest.get("version") if is_ours else None
    return version if isinstance(version, int) else None


def _manifest(read: Callable[[str], np.ndarray], unread: set[str], size: int) -> Mapping[str, object]:
    """Decoded as it is parsed. What fails to decode is damage only in a file of a version that we read."""

    def load(member: Member) -> np.ndarray:
        if isinstance(member, list):
            return _inline(*member)
        # Reading one many times would take more memory than was checked.
        if member not in unread:
            raise ValueError(f"its array {member!r} is absent or used twice")
        unread.remove(member)
        return from_npy(read(member))

    text = read(_MANIFEST).tobytes() if _MANIFEST in unread else b"{}"
    try:
        return json.loads(text, object_hook=partial(_decode, load, ContainerBuilder(size)))
    except _FAULTS:
        manifest = json.loads(text)
        if (version := _version(manifest)) is not None and version <= VERSION:
            raise
        return manifest


def _encode(value: object, arrays: list[np.ndarray]) -> object:
    """Whatever JSON lacks becomes an object with one key, which starts with ``$``."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind != "O":
            return {"$array": _place(value, arrays)}
        if not _AS_THEY_ARE.issuperset(map(type, items := value.ravel().tolist())):
            items = [_encode(it.item() if isinstance(it, _IDS) else it, arrays) for it in items]
        return {"$objects": [value.shape, items]}
    if isinstance(value, dict):
        if set(map(type, value)) <= {str} and "$" not in "".join(value):
            return {key: it if type(it) in _AS_THEY_ARE else _encode(it, arrays) for key, it in value.items()}
        return {"$dict": [_encode(list(value), arrays), _encode(list(value.values()), arrays)]}
    if isinstance(value, np.generic):
        return {"$scalar": _place(np.asarray(value), arrays)}
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": repr(value)}
    if isinstance(value, list | tuple):
        plain = _AS_THEY_ARE.issuperset(map(type, value))
        items = list(value) if plain else [_encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"$tuple": items}
    if isinstance(value, int | str | None):
        return value
    if (container := take_apart(value)) is not None:
        kind, parts = container
        return {f"${kind}": _encode(parts, arrays)}
    raise TypeError(f"A model file cannot hold a {type(value).__name__}.")


def _place(array: np.ndarray, arrays: list[np.ndarray]) -> Member:
    """A small array itself, or the name of the member that will hold a larger one."""
    if array.nbytes <= _INLINE_BYTES and array.dtype.kind in _INLINE_KINDS:
        order: Order = "F" if array.flags.fnc else "C"
        return [array.dtype.str, array.shape, order, b2a_base64(array.tobytes(order), newline=False).decode()]
    arrays.append(array)
    return f"arrays/{len(arrays) - 1}.npy"


def _inline(code: str, shape: list[int], order: Order, content: str) -> np.ndarray:
    if not isinstance(code, str) or (dtype := np.dtype(code)).kind not in _INLINE_KINDS:
        raise ValueError(f"it holds an array of the unknown dtype {code!r}")
    cells = np.frombuffer(bytearray(a2b_base64(content)), dtype).reshape(shape, order=order)
    return cells if dtype.isnative else cells.astype(dtype.newbyteorder("="))


def _decode(
    load: Callable[[Member], np.ndarray], build: ContainerBuilder, entry: dict[str, object]
) -> object:
    """One JSON object, whose contents are decoded already."""
    if len(entry) != 1 or not (key := next(iter(entry))).startswith("$"):
        return entry
    match key, entry[key]:
        case "$array", str() | list() as member:
            return load(member)
        case "$scalar", str() | list() as member:
            return load(member).reshape(())[()]
        case "$float", str(text):
            return float(text)
        case "$tuple", list(items):
            return tuple(items)
        case "$dict", [list(keys), list(items)]:
            return dict(zip(keys, items, strict=True))
        case "$objects", [list(shape), list(items)]:
            return np.fromiter(items, object, len(items)).reshape(shape)
        case _, list(parts):
            return build(key[1:], parts)
    raise ValueError(f"it holds an entry of the unknown kind {key!r}")
