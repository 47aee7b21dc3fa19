import pytest

from fewdims.kernels import background
from fewdims.kernels.switch import Batch, Job


@pytest.fixture
def job(monkeypatch):
    monkeypatch.setenv("FEWDIMS_KERNELS", "auto")
    monkeypatch.setattr(Job, "compile", lambda job, variant: None)
    monkeypatch.setattr(Job, "is_cached", lambda job, variant: variant == "cached")
    return Job("toy", "portable", lambda: "compiled", lambda backend, variant: [])


def test_many_short_calls_repay_loading_and_trivial_ones_never_use_kernels(job):
    choices = [job.choose("cached", 0.001) for _ in range(1000)]
    assert (choices[0], choices[-1]) == ("portable", "compiled")
    assert job.choose("cached", 1e-6) == "portable"


def test_many_calls_ask_for_kernels_but_never_wait_for_them(job, monkeypatch):
    requests = []
    monkeypatch.setattr(background, "request", lambda *wanted: requests.append(wanted))
    assert {job.choose("absent", 1.0) for _ in range(100)} == {"portable"}
    assert set(requests) == {("toy", "absent")}


@pytest.mark.parametrize(("n_calls", "side"), [(2, "portable"), (10_000, "compiled")])
def test_a_batch_chooses_once_from_its_whole_work(job, n_calls, side):
    with Batch(n_calls).joined():
        assert {job.choose("cached", 0.001) for _ in range(1000)} == {side}


def test_an_unknown_setting_is_refused(job, monkeypatch):
    monkeypatch.setenv("FEWDIMS_KERNELS", "fast")
    with pytest.raises(ValueError, match="auto, portable or compiled"):
        job.choose("cached", 1.0)
