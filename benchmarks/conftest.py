import ctypes
import gc
import importlib.metadata
import re
import statistics
import time
from pathlib import Path

import pytest

from contenders import default_tol, true_residual
from results import is_accurate
from topsvd._config import configuration

RIVALS = (
    "scikit-learn",
    "scikit-learn-intelex",
    "primme",
    "mkl",
    "torch",
    "dask",
    "scanpy",
    "statsmodels",
)


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="every workload, at its full size")


def pytest_configure(config):
    config.addinivalue_line("markers", "full: runs only with --full")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        items[:] = [item for item in items if not item.get_closest_marker("full")]


def pytest_benchmark_update_machine_info(machine_info):
    versions = {
        found.name.replace("_", "-"): found.version for found in importlib.metadata.distributions()
    }
    peers = ", ".join(f"{name} {versions[name]}" for name in RIVALS if name in versions)
    machine_info["topsvd"] = configuration() | {"peers": peers}


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024e-6


def seconds_of(call):
    time.sleep(0.1)
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < 0.05 or calls == 0:
        call()
        calls += 1
    return elapsed / calls


def ratio_in_turn(call, baseline):
    """The median of the call's times, each over the baseline's just before and after it."""
    ratios, before, start = [], seconds_of(baseline), time.perf_counter()
    while len(ratios) < 5 and time.perf_counter() - start < 6:
        seconds, after = seconds_of(call), seconds_of(baseline)
        ratios.append(2 * seconds / (before + after))
        before = after
    return statistics.median(ratios)


@pytest.fixture
def seconds():
    return seconds_of


@pytest.fixture
def measure(benchmark):
    """Times a call, and records labels and its peak memory above what was in use before it."""

    def run(call, *, once=False, seconds=1.5, **labels):
        rounds = 1
        if not once:
            start = time.perf_counter()
            call()
            trial = time.perf_counter() - start
            rounds = max(1 if trial > seconds else 3, min(int(seconds / trial), 10_000))
        time.sleep(0.2)  # BLAS's threads spin for a while after a call.
        gc.collect()  # Garbage that is freed during the call would hide its memory.
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        before = megabytes("VmRSS")
        result = benchmark.pedantic(call, rounds=rounds)
        benchmark.extra_info.update(labels, megabytes=max(0, megabytes("VmHWM") - before))
        return result

    return run


@pytest.fixture
def race(benchmark, measure):
    """Measures a contender on X, with its true residual and its passes.

    If it is accurate, it is also timed in turn with any call that it is to stand `beside`.
    """

    def run(fit, X, k, beside=None, **options):
        answer = measure(lambda: fit(X, k), **options)
        residual = true_residual(X, answer)
        benchmark.extra_info.update(residual=residual, tol=default_tol(X), passes=answer.passes)
        if beside and is_accurate(benchmark.extra_info):
            benchmark.extra_info["ratio"] = ratio_in_turn(lambda: fit(X, k), beside)
        return residual / default_tol(X)

    return run


@pytest.fixture
def duel(benchmark, measure):
    """Times our call and its rivals in turn, so that a change in the machine's load hits all."""

    def run(row, ours, rivals):
        result = measure(ours, once=True, row=row)
        best = dict.fromkeys(["topsvd", *rivals], float("inf"))
        for again in range(3):
            for who, call in ({"topsvd": ours} | rivals).items():
                if not again or who == "topsvd" or best[who] < 2.5:
                    best[who] = min(best[who], seconds_of(call))
        rival = min(rivals, key=best.get)
        benchmark.extra_info.update(seconds=best["topsvd"], rival=rival, rival_seconds=best[rival])
        return result

    return run
