"""How much memory there is, and the refusal of a job that needs more."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Asking the system costs more than a small job does.
_SURELY_FITS = 2**27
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
    import psutil

    return min(psutil.virtual_memory().available, _limit.get())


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
