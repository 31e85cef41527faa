"""How a fit would divide among 64 cores, from a rehearsal in which its workers take turns."""

import time

import pytest

import topsvd
from topsvd._native import core
from workloads import FULL, made

pytestmark = [pytest.mark.benchmark(group="cores"), pytest.mark.full]

WORKERS = 64


@pytest.mark.parametrize("name", ["square32", "embeddings", "text", "cells"])
def test_rehearsal(benchmark, measure, name):
    X, k = made(FULL[name].make), FULL[name].k

    def rehearsal():
        start = time.perf_counter()
        shared, longest, workers = core.rehearse(lambda: topsvd.PCA(k, n_threads=WORKERS).fit(X))
        serial = time.perf_counter() - start - shared
        return {"serial": serial, "shared": shared, "longest": longest, "workers": workers}

    assert measure(lambda: topsvd.PCA(k, n_threads=1).fit(X), row=name).converged_
    runs = [rehearsal() for _ in range(3)]
    benchmark.extra_info.update(min(runs, key=lambda run: run["serial"] + run["longest"]))
