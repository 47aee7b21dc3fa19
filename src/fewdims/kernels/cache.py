"""The folder of compiled code. Nothing here imports Numba, so asking what is compiled is cheap.

A cache that is damaged, full or read-only behaves as one that lacks the entry.
"""

import hashlib
import os
import platform
import sys
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from uuid import uuid4

import numpy as np
from platformdirs import user_cache_path

_PACKAGE = Path(__file__).parents[1]
# Settings that change the machine code.
_SETTINGS = (
    "FEWDIMS_VECTOR_BYTES",
    "NUMBA_BOUNDSCHECK",
    "NUMBA_CPU_FEATURES",
    "NUMBA_CPU_NAME",
    "NUMBA_ENABLE_AVX",
    "NUMBA_OPT",
)
_CHECKSUM_BYTES = hashlib.sha256().digest_size

_failed_writes: list[str] = []


@cache
def folder() -> Path:
    """The cache of this build: any change to our sources, to Numba or to the kind of CPU gives another."""
    numba_cache = os.environ.get("NUMBA_CACHE_DIR")
    root = Path(numba_cache, "fewdims") if numba_cache else user_cache_path("fewdims", appauthor=False)
    build = [
        source_digest(),
        _numba_version_file(),
        sys.version,
        np.__version__,
        platform.machine(),
        np.show_config(mode="dicts").get("SIMD Extensions"),
        [os.environ.get(name) for name in _SETTINGS],
    ]
    return root.absolute() / digest(repr(build).encode())


def source_digest() -> str:
    """A hash of every source file, since a kernel freezes the helpers and constants that it imports."""
    return digest(b"".join(path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py"))))


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


def read(name: str) -> bytes | None:
    """The content of an entry, or None if it is absent or fails its checksum."""
    try:
        stored = (folder() / name).read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return content if hashlib.sha256(content).digest() == checksum else None


def write(name: str, content: bytes) -> bool:
    """Store an entry whole or not at all, and say which."""
    draft = folder() / f"{uuid4().hex}.tmp"
    try:
        folder().mkdir(parents=True, exist_ok=True)
        draft.write_bytes(hashlib.sha256(content).digest() + content)
        draft.replace(folder() / name)
    except OSError:
        with suppress(OSError):
            draft.unlink()
        _failed_writes.append(name)
        return False
    return True


def has_kept_everything() -> bool:
    """Whether every write of this process succeeded."""
    return not _failed_writes


def _numba_version_file() -> bytes:
    # Much quicker than importing Numba or searching the packages' metadata.
    spec = find_spec("numba")
    return Path(spec.origin).with_name("_version.py").read_bytes() if spec and spec.origin else b""
