"""The low-priority process that serves the requests of `background`, and ends when none is left."""

import os
import sys
import time

# Even at low priority it shares caches and memory with the script that started it, which is often short.
_HEAD_START_SECONDS = 2


def main() -> None:
    _lower_priority()
    time.sleep(_HEAD_START_SECONDS)
    from . import background, cache, table

    while requests := sorted(cache.folder().glob(f"*{background.REQUEST_SUFFIX}")):
        content = cache.read(requests[0].name)
        requests[0].unlink(missing_ok=True)  # First, so that a request that fails is not tried for ever.
        if content is not None:
            name, variant = content.decode().split()
            table.job_named(name).compile(variant)


def _lower_priority() -> None:
    if sys.platform == "win32":
        import psutil

        psutil.Process().nice(psutil.IDLE_PRIORITY_CLASS)
    else:
        os.nice(19)


if __name__ == "__main__":
    main()
