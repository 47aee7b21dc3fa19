"""Asks a helper process to fill the cache, so that no call waits for the compiler.

A request is an entry in the cache. One helper at a time holds the lock, serves the requests, and exits.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

from . import cache

if TYPE_CHECKING:
    from filelock import BaseFileLock

REQUEST_SUFFIX = ".wanted"

_requested: set[tuple[str, str]] = set()
_helpers: list["subprocess.Popen[bytes]"] = []


def request(job: str, variant: str) -> None:
    """Have a variant of a job compiled soon, unless ``FEWDIMS_BACKGROUND_COMPILE`` is 0."""
    if (job, variant) in _requested or not _is_allowed():
        return
    _requested.add((job, variant))
    if cache.write(f"{job}-{variant}{REQUEST_SUFFIX}", f"{job} {variant}".encode()):
        with suppress(OSError):  # The lock is taken, or no process may start.
            _start_helper()


def helper_lock() -> "BaseFileLock":
    """The lock that the helper holds. Taking it raises `TimeoutError` at once if another process has it."""
    from filelock import FileLock

    return FileLock(cache.folder().parent / "helper.lock", timeout=0)


def _is_allowed() -> bool:
    # In a frozen or embedded program, the executable is not Python.
    has_python = os.path.basename(sys.executable or "").lower().startswith("python")
    return has_python and os.environ.get("FEWDIMS_BACKGROUND_COMPILE") != "0"


def _start_helper() -> None:
    if any(helper.returncode is None for helper in _helpers):
        return
    with helper_lock():
        pass
    helper = subprocess.Popen(
        [sys.executable, "-P", "-m", "fewdims.kernels.helper"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
        process_group=None if os.name == "nt" else 0,  # Ctrl-C is not meant for it.
    )
    _helpers.append(helper)
    threading.Thread(target=helper.wait, name="fewdims-reaper", daemon=True).start()
