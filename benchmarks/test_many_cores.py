"""How a fit would divide among 64 cores, from a rehearsal in which its workers take turns."""

import time
import timeit

import numpy as np
import pytest

import topsvd
from topsvd._native import core
from workloads import FULL, made

pytestmark = [
    pytest.mark.benchmark(group="cores"),
    pytest.mark.full,
    pytest.mark.skipif(
        not hasattr(core, "rehearse"), reason="needs a build with TOPSVD_INSTRUMENTS"
    ),
]

WORKERS = 64


@pytest.mark.parametrize("name", ["square32", "embeddings", "text", "cells"])
def test_rehearsal(benchmark, measure, name):
    X, k = made(FULL[name].make), FULL[name].k

    def alone():
        return topsvd.PCA(k, n_threads=1).fit(X)

    def rehearsal():
        seconds = timeit.timeit(alone, number=1)
        start = time.perf_counter()
        shared, longest, workers = core.rehearse(lambda: topsvd.PCA(k, n_threads=WORKERS).fit(X))
        serial = time.perf_counter() - start - shared
        return seconds, serial, shared, longest, workers

    assert measure(alone, once=True, row=name).converged_
    medians = np.median([rehearsal() for _ in range(7)], axis=0).tolist()
    fields = ("seconds", "serial", "shared", "longest", "workers")
    benchmark.extra_info.update(zip(fields, medians, strict=True))
