"""Asks a helper process to fill the cache, so that no call waits for the compiler.

A request is an entry in the cache. One helper at a time serves the requests, and exits.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress

from . import cache

REQUEST_SUFFIX = ".wanted"
_HELPER_MODULE = "fewdims.kernels.helper"

_requested: set[tuple[str, str]] = set()


def request(job: str, variant: str) -> None:
    """Have a variant of a job compiled soon, unless ``FEWDIMS_BACKGROUND_COMPILE`` is 0."""
    if (job, variant) in _requested or not _is_allowed():
        return
    _requested.add((job, variant))
    if cache.write(f"{job}-{variant}{REQUEST_SUFFIX}", f"{job} {variant}".encode()):
        with suppress(OSError):  # Another process is starting one, or none may start.
            _start_helper_unless_running()


def _is_allowed() -> bool:
    # In a frozen or embedded program, the executable is not Python.
    has_python = os.path.basename(sys.executable or "").lower().startswith("python")
    return has_python and os.environ.get("FEWDIMS_BACKGROUND_COMPILE") != "0"


def _start_helper_unless_running() -> None:
    import psutil
    from filelock import FileLock

    root = cache.folder().parent
    record = root / "helper.pid"
    with FileLock(root / "helper.lock", timeout=0):
        with suppress(OSError, ValueError, psutil.Error):
            if _HELPER_MODULE in psutil.Process(int(record.read_text())).cmdline():
                return
        helper = subprocess.Popen(
            [sys.executable, "-P", "-m", _HELPER_MODULE],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
            process_group=None if os.name == "nt" else 0,  # Ctrl-C is not meant for it.
        )
        threading.Thread(target=helper.wait, name="fewdims-reaper", daemon=True).start()
        record.write_text(str(helper.pid))
