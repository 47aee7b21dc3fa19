"""Where the passes over scanned files run: here, through a device, or on a cluster's workers."""

from __future__ import annotations

import asyncio
import logging
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import psutil
from scipy.sparse import csr_array

from fewdims.io.scanning.parts import Part
from fewdims.io.scanning.scan import Job, Scan, Site
from fewdims.typing import Block, Shaped

from . import progress
from .streamed import Streamed

if TYPE_CHECKING:
    from distributed import Client, Future, LocalCluster, Nanny

T = TypeVar("T")
_SECONDS_TO_CONNECT, _SECONDS_TO_LEAVE, _SECONDS_TO_DIE = 10, 0.2, 60


class Scanned(Streamed):
    """The values of a scan as a matrix. ``scan`` can also give the rows' other columns."""

    def __init__(self, scan: Scan) -> None:
        values, columns = scan.like.values, scan.like.columns
        example = np.zeros((1, values.shape[1]), values.dtype)
        block = example if isinstance(values, np.ndarray) else csr_array(example)
        super().__init__(scan.parts, block, None if columns is None else list(columns), scan.n_stored)
        self.scan = scan


class Here(Site):
    """In this process. With ``upload``, a fit sees each block as that returns it."""

    def __init__(self, upload: Callable[[np.ndarray], Block] | None = None) -> None:
        self._upload = upload

    def report(self, task: str, done: int, total: int) -> None:
        progress.report(task, done, total)

    def matrix(self, scan: Scan, on_host: bool = False) -> Shaped:
        matrix = Scanned(scan)
        if on_host or self._upload is None:
            return matrix
        uploaded = matrix.map(self._upload)
        vars(uploaded)["columns"] = matrix.columns  # So that a model learns the names.
        return uploaded


class OnCluster(Here):
    """Each worker reads parts for itself."""

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client = client

    def run(self, jobs: Sequence[Job[T]]) -> Iterator[T]:
        # Only so many jobs run ahead of the caller, so that their results do not pile up.
        ahead = sum(self._client.nthreads().values()) + 1
        running: deque[Future] = deque()
        for job in jobs:
            running.append(self._client.submit(_finished, job, pure=False))
            if len(running) > ahead:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()

    def matrix(self, scan: Scan, on_host: bool = False) -> Shaped:
        from .clustered import from_files

        return from_files(Scanned(scan))

    def labels(self, scan: Scan, convert: Callable[[np.ndarray], np.ndarray]) -> Shaped:
        import dask.array

        def of_part(part: Part) -> dask.array.Array:
            task = dask.delayed(
                partial(Site().labels, Scan(scan.like, [part], Site()), convert), pure=False
            )()
            return dask.array.from_delayed(task, (part.n_rows,), convert(np.asarray(scan.like.labels)).dtype)

        return dask.array.concatenate([of_part(part) for part in scan.parts if part.n_rows]).persist()


def _finished(job: Job[T]) -> list[T]:
    return list(job())


@contextmanager
def on_cluster(scheduler: str | None = None, n_workers: int | None = None) -> Iterator[OnCluster]:
    """The cluster at an address, or else one of so many processes that only this machine can reach."""
    try:
        from distributed import Client
    except ImportError:
        raise OSError("A cluster needs Dask. Install it with: pip install 'fewdims[dask]'") from None
    with ExitStack() as stack:
        place = scheduler or stack.enter_context(_local_cluster(n_workers))
        try:
            client = stack.enter_context(Client(place, timeout=_SECONDS_TO_CONNECT))
        except OSError as error:
            raise OSError(f"No Dask scheduler answers at {scheduler}.") from error
        if not client.nthreads():
            raise OSError(f"The scheduler at {scheduler} has no workers. Start some with 'dask worker'.")
        if scheduler is None:
            client.run(_ignore_interrupts)
        yield OnCluster(client)


@contextmanager
def _local_cluster(n_workers: int | None) -> Iterator[LocalCluster]:
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        # Its status page is served even with no dashboard, by default to any machine.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        silence_logs=logging.CRITICAL,
    ) as cluster:
        try:
            yield cluster
        finally:
            cluster.sync(_dismiss, list(cluster.workers.values()))


def _ignore_interrupts() -> None:
    """Ctrl-C reaches every process of a terminal, and a worker that died of it would be restarted."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


async def _dismiss(workers: list[Nanny]) -> None:
    """Close workers without waiting for tasks whose results nobody wants any more.

    They are killed from here: if Dask's own timeout runs out, the cluster may wait for ever to close.
    """
    processes = [psutil.Process(worker.pid) for worker in workers if worker.pid]
    closings = asyncio.gather(*(worker.close(_SECONDS_TO_DIE) for worker in workers), return_exceptions=True)
    await asyncio.wait([closings], timeout=_SECONDS_TO_LEAVE)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    await closings


def on_device(name: str) -> Here:
    """Through a PyTorch device such as ``cuda`` or ``cuda:1``; or through CuPy, if only that reaches it."""
    reasons = []
    for library, uploader in (("PyTorch", _by_torch), ("CuPy", _by_cupy)):
        try:
            upload = uploader(name)
            upload(np.zeros((1, 1), np.float32))
            return Here(upload)
        except ImportError:
            reasons.append(f"{library} is not installed")
        except (AssertionError, RuntimeError, ValueError) as error:
            reasons.append(f"{library} says: {str(error).splitlines()[0].rstrip('.')}")
    raise OSError(f"The device {name!r} cannot be used. {'; '.join(reasons)}.")


def _by_torch(name: str) -> Callable[[np.ndarray], Block]:
    torch = import_module("torch")
    # PyTorch warns of memory that it may not write to, and has no arithmetic for wide unsigned integers.
    return lambda block: torch.as_tensor(np.require(block, _sent_as(block.dtype), "W"), device=name)


def _by_cupy(name: str) -> Callable[[np.ndarray], Block]:
    cupy, (kind, _, number) = import_module("cupy"), name.partition(":")
    if kind != "cuda":
        raise ValueError("it only knows cuda devices")

    def upload(block: np.ndarray) -> Block:
        cupy.cuda.Device(int(number or 0)).use()  # Each thread has a current device of its own.
        return cupy.asarray(block)

    return upload


def _sent_as(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.float64) if dtype.kind == "u" and dtype.itemsize > 1 else dtype
