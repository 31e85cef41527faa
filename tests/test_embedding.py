"""A good neighbour in any process."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import topsvd
from contract import METHODS, SPECTRA, assert_contract, planted
from stress import LAYOUTS
from topsvd._native import core as _core

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, affinity or /proc")


@pytest.fixture(scope="module")
def large():
    return planted(6000, 400, SPECTRA["slow"](400))


def values(X, method="krylov"):
    return topsvd.svd(X, 6, method=method, n_threads=2).s


def blas_threads():
    return [library["num_threads"] for library in threadpool_info()]


def test_concurrent_calls_equal_serial_ones(large):
    methods = ["krylov", "gram", "randomized", "full"] * 3
    before, serial = blas_threads(), [values(large, method) for method in methods]
    with ThreadPoolExecutor(6) as pool:
        assert_array_equal(list(pool.map(values, [large] * 12, methods)), serial)
    assert blas_threads() == before


def test_blas_threads_are_restored_after_lapack_has_run_on_one(large):
    with threadpool_limits(2):
        before = blas_threads()
        assert topsvd.svd(large[:500], 6, method="full", n_threads=1).method == "full"
        assert blas_threads() == before


@on_linux
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_children_started_after_use(large, start):
    expected = values(large)
    with multiprocessing.get_context(start).Pool(2) as pool:
        found = pool.map_async(values, [large] * 2).get(120)
    assert_allclose(found, [expected] * 2)


def test_joblib(large):
    found = joblib.Parallel(2)(joblib.delayed(topsvd.svd)(large, 6) for _ in range(2))
    assert_allclose([result.s for result in found], [values(large)] * 2)


def test_default_threads_follow_threadpoolctl():
    before = _core.default_threads()
    with threadpool_limits(1):
        assert _core.default_threads() == 1
    assert _core.default_threads() == before


def test_default_threads_follow_the_environment(run_python):
    shown = run_python("import topsvd; topsvd.show_config()", OMP_NUM_THREADS="1")
    assert "threads: 1 " in " ".join(shown.split())


@on_linux
def test_default_threads_follow_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert _core.default_threads() == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_no_thread_outlives_a_call_and_small_problems_start_none(run_python):
    code = """
        import time, numpy, psutil, topsvd
        count, rng = psutil.Process().num_threads, numpy.random.default_rng(0)
        for shape in (100, 20), (5000, 300):
            before, seen = count(), []
            topsvd.svd(
                rng.normal(size=shape), 2, method="krylov", n_threads=4,
                progress=lambda _: seen.append(count()),
            )
            time.sleep(0.1)
            print(max(seen) - before, count() - before)
    """
    assert run_python(code).splitlines() == ["0 0", "3 0"]


@pytest.mark.parametrize("threads", [1, 3, 16])
@pytest.mark.parametrize("method", [method for method in METHODS if method != "power"])
@pytest.mark.parametrize("layout", ["C", "F", "csr", "csc"])
def test_any_number_of_threads(large, layout, method, threads):
    X = large[:3000, :150]
    result = topsvd.svd(LAYOUTS[layout](X), 6, method=method, center=True, n_threads=threads)
    assert_contract(X, result, center=True)


@pytest.mark.parametrize("method", ["krylov", "gram"])
def test_work_enough_for_many_threads(rng, method):
    """So many Gram matrices of this size would not fit their budget, so workers share each."""
    X = rng.normal(size=(9000, 8)) / np.arange(1, 9) @ rng.normal(size=(8, 900)) + 1
    count, seen = psutil.Process().num_threads, []
    before = count()
    result = topsvd.svd(X, 6, method=method, n_threads=24, progress=lambda _: seen.append(count()))
    assert max(seen) - before >= 20
    assert_contract(X, result)


@pytest.mark.parametrize("method", ["krylov", "full"])
def test_python_exits_while_a_daemon_thread_solves(run_python, method):
    code = f"""
        import threading, time, numpy, topsvd
        X = numpy.random.default_rng(0).normal(size=(900, 500))
        def work():
            while True:
                topsvd.svd(X, 20, method={method!r}, progress=lambda _: None)
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.3)
        print("done")
    """
    assert run_python(code) == "done"


def test_a_thread_that_outlives_the_main_one_reads_a_file(run_python):
    code = """
        import threading, numpy, stress, topsvd
        def work():
            threading.main_thread().join()
            print(topsvd.svd(stress.Stored(numpy.eye(9)), 1).s[0])
        threading.Thread(target=work).start()
    """
    assert float(run_python(code)) == pytest.approx(1)


def test_ctrl_c_stops_a_solve_that_would_take_minutes(rng, table, request):
    # A process that was started in the background ignores the signal.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    X = rng.normal(size=(4000, 3000))
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        topsvd.svd(X, 300, method="power", tol=0)
    assert time.monotonic() - start < 10  # Loose: it tells a stop from a finished solve.
    assert_contract(table, topsvd.svd(table, 3))


def test_ten_thousand_calls_leak_nothing(table):
    X, bad = table[:40, :12].copy(), np.full((40, 12), np.nan)

    def memory_after(rounds):
        for i in range(rounds):
            topsvd.svd(X, 2, method=METHODS[i % 6], center=True)
            with pytest.raises(ValueError, match="NaN"):
                topsvd.svd(bad, 2)
        return psutil.Process().memory_info().rss

    before, references = memory_after(500), sys.getrefcount(X)
    assert memory_after(10_000) - before < 1e6
    assert sys.getrefcount(X) == references


@pytest.mark.parametrize("name", _core.instruction_sets())
def test_every_instruction_set_of_this_cpu(run_python, name):
    code = """
        import stress, topsvd
        print(topsvd._native.core.instruction_set, stress.main(100, 1000))
    """
    assert run_python(code, TOPSVD_ISA=name, OPENBLAS_NUM_THREADS="1").endswith(f"{name} False")


def test_an_unknown_instruction_set_is_refused(run_python):
    with pytest.raises(AssertionError, match=r"TOPSVD_ISA=mmx is not available.*baseline"):
        run_python("import topsvd", TOPSVD_ISA="mmx")
