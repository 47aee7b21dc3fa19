import threading
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fewdims.kernels.threads import prefetched
from fewdims.matrix import pool
from fewdims.matrix.overrides import Override


def test_pool_honours_a_thread_limit():
    with threadpool_limits(1):
        assert set(pool.each(lambda _: threading.get_ident(), range(50))) == {threading.get_ident()}


def test_pool_nests_and_passes_errors_on():
    assert pool.fold(lambda i: pool.fold(lambda j: i * j, 10), 10) == 45 * 45
    with pytest.raises(ZeroDivisionError):
        pool.fold(lambda i: 1 / (i - 7), 20)


@pytest.mark.parametrize("count", [1, 2, 3, 7, 16, 45])
def test_merges_keep_their_order_and_grouping_whichever_task_ends_first(count):
    def work(index):
        time.sleep(0.001 * (index % 3 == 0))
        return f"{index} "

    def bracketed(first, second):
        return f"({first}{second})"

    with threadpool_limits(1):
        serial = pool.fold(work, count, bracketed)
    with threadpool_limits(2):
        assert pool.fold(work, count, bracketed) == serial
    assert serial.replace("(", "").replace(")", "").split() == [str(index) for index in range(count)]


def threads_allowed():
    with pool.serial_blas() as threads:
        return threads


def test_blas_is_serial_meanwhile_and_restored_after():
    def counts():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    with threadpool_limits(2):
        with pool.serial_blas():
            assert threads_allowed() == min(2, pool.cpus())
            assert counts() == {1}
        assert counts() == {2}


@pytest.mark.parametrize("interrupted_write", [1, 2])
def test_an_interrupt_while_the_setting_changes_leaves_it_restored(interrupted_write):
    setting, writes = [8, 8], []

    def write(values):
        writes.append(values)
        setting[0] = values[0]
        if len(writes) == interrupted_write:
            raise KeyboardInterrupt
        setting[1] = values[1]

    override = Override(setting.copy, write, [1, 1])
    with pytest.raises(KeyboardInterrupt), override.held():
        pass
    assert setting == [8, 8]
    with override.held() as original:
        assert (original, setting) == ([8, 8], [1, 1])


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", None])
def test_limits_hold_where_blas_cannot_be_asked(variable, monkeypatch):
    libraries = pool._libraries
    monkeypatch.setattr(pool, "_libraries", lambda api: [] if api == "blas" else libraries(api))
    monkeypatch.setattr(pool, "cpus", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    threads_allowed()
    with threadpool_limits(8):
        assert threads_allowed() == 8
        if variable:
            monkeypatch.setenv(variable, "3")
        with threadpool_limits(None if variable else 3):
            assert threads_allowed() == 3


def test_prefetching_inside_the_pool_does_not_starve():
    assert pool.each(lambda n: sum(prefetched(iter(range(1, n)))), [50] * 20) == [1225] * 20
