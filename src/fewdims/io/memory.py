"""How much memory there is, and the refusal of a job that needs more."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

# Asking the system costs more than a small job does.
_SURELY_FITS = 2**27
_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, for cgroups v2 and v1: the files of the limit and the usage, and the key of the file cache.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
_limit: ContextVar[float] = ContextVar("memory_limit", default=math.inf)


@contextmanager
def memory_limit(n_bytes: float | None) -> Iterator[None]:
    """Meanwhile, read files in blocks that suit this much memory, and refuse jobs that need more."""
    token = _limit.set(n_bytes or math.inf)
    try:
        yield
    finally:
        _limit.reset(token)


def free_bytes() -> float:
    """The least of what the machine has free, what its container allows, and `memory_limit`."""
    import psutil

    return min(psutil.virtual_memory().available, *_free_in_cgroups(), _limit.get())


def _free_in_cgroups() -> Iterator[int]:
    """What is left under each limit, from this process's control group up to the root."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit, usage, cache = _CGROUP_FILES[controller]
        group = Path(name.lstrip("/"))
        for folder in (_CGROUP_ROOT / controller / level for level in (group, *group.parents)):
            # A container sees only some of these folders, and no limit is written "max".
            with suppress(OSError, ValueError):
                free = int((folder / limit).read_text()) - int((folder / usage).read_text())
                statistics = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                reclaimable = (cache, cache.replace("inactive", "active"))
                yield max(free + sum(int(statistics.get(key, 0)) for key in reclaimable), 1)


def fits_in_memory(n_bytes: float) -> bool:
    return n_bytes < min(_SURELY_FITS, _limit.get()) or n_bytes < free_bytes()


def require_memory(n_bytes: float, job: str, advice: str = "") -> None:
    """Refuse at once a job that cannot fit."""
    if not fits_in_memory(n_bytes):
        raise MemoryError(
            f"{job} needs {in_units(n_bytes)}, and {in_units(free_bytes())} is free. {advice}".strip()
        )


def in_units(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.2f} GB" if n_bytes >= 1e8 else f"{n_bytes / 1e6:,.2f} MB"
