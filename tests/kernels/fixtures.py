"""Fixtures that force the switch. Tests run on portable code unless they ask for one of these."""

import threading

import pytest

from fewdims.kernels.switch import Job


@pytest.fixture
def compiled(monkeypatch):
    """Run on kernels. One that is first reached outside a job's example would make a user wait, and fails."""
    from fewdims.kernels.compiler import KernelCache

    compile_job, load_kernel = Job.compile, KernelCache.load_overload
    examples_running, missed = [], []

    def watched_compile(job, variant):
        examples_running.append(threading.get_ident())
        try:
            compile_job(job, variant)
        finally:
            examples_running.pop()

    def watched_load(cache, signature, context):
        if not examples_running:
            missed.append(f"{cache.function.__module__}.{cache.function.__name__}{signature}")
        return load_kernel(cache, signature, context)

    monkeypatch.setenv("FEWDIMS_KERNELS", "compiled")
    monkeypatch.setattr(Job, "is_cached", lambda job, variant: False)
    monkeypatch.setattr(Job, "compile", watched_compile)
    monkeypatch.setattr(KernelCache, "load_overload", watched_load)
    yield
    assert not missed, "No job's example compiles these:\n" + "\n".join(missed)


@pytest.fixture(params=["portable", "compiled"])
def either_side(request, monkeypatch):
    """Run once on portable code and once on kernels."""
    if request.param == "compiled":
        request.getfixturevalue("compiled")
    else:
        monkeypatch.setenv("FEWDIMS_KERNELS", "portable")
    return request.param
