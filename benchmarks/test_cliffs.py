"""Pairs of problems whose times should be in a known proportion, and `auto` beside its choices."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
import pytest

import topsvd
from contenders import Answer, ours
from workloads import counts, generated, made


def fortran(*arguments):
    return np.asfortranarray(generated(*arguments))


def csc(*arguments):
    return counts(*arguments).tocsc()


def one_thread(X, k):
    return ours(X, k, n_threads=1)


def on_each_core(X, k):
    cores = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(cores) as pool:
        return list(pool.map(one_thread, [X] * cores, [k] * cores)).pop()


@cache
def earlier_components(k):
    X = made(generated, *SQUARE)
    return ours(X[len(X) // 100 :], k).Vt


def warm(X, k):
    result = topsvd.svd(X, k, center=True, compute_u=False, start=earlier_components(k))
    return Answer(result.s, result.Vt, result.passes)


TALL, SQUARE, WIDE = (100_000, 500, "f4"), (12_000, 4_000), (2_000, 30_000, "f4")
CELLS = (50_000, 2_000)
# Each is a baseline and a variant: a maker, its arguments, and perhaps a way to fit.
PAIRS = {
    "Fortran order over C order, tall": ((generated, TALL), (fortran, TALL)),
    "Fortran order over C order, squarish": ((generated, SQUARE), (fortran, SQUARE)),
    "Fortran order over C order, wide": ((generated, WIDE), (fortran, WIDE)),
    "CSC over CSR": ((counts, CELLS), (csc, CELLS)),
    "4,096 columns over 4,000": ((generated, SQUARE), (generated, (12_000, 4_096))),
    "512 columns over 500": ((generated, TALL), (generated, (100_000, 512, "f4"))),
    "one thread over all, dense": ((generated, SQUARE), (generated, SQUARE, one_thread)),
    "one thread over all, Gram": ((generated, TALL), (generated, TALL, one_thread)),
    "one thread over all, sparse": ((counts, CELLS), (counts, CELLS, one_thread)),
    "a fit on each core over one on all, dense": (
        (generated, SQUARE),
        (generated, SQUARE, on_each_core),
    ),
    "a fit on each core over one on all, Gram": (
        (generated, TALL),
        (generated, TALL, on_each_core),
    ),
    "a fit on each core over one on all, sparse": ((counts, CELLS), (counts, CELLS, on_each_core)),
    "a start from 99% of the rows over none": ((generated, SQUARE), (generated, SQUARE, warm)),
}
TENFOLD = {
    "ten times the rows, tall": ((generated, TALL), (generated, (1_000_000, 500, "f4"))),
    "ten times the rows, squarish": ((generated, (6_000, 4_000)), (generated, (60_000, 4_000))),
    "ten times the columns, wide": (
        (generated, (2_000, 15_000, "f4")),
        (generated, (2_000, 150_000, "f4")),
    ),
    "ten times the rows, sparse": ((counts, (30_000, 2_000)), (counts, (300_000, 2_000))),
}


@pytest.mark.parametrize("variant", [0, 1])
@pytest.mark.parametrize(
    "pair", [*PAIRS, *(pytest.param(name, marks=pytest.mark.full) for name in TENFOLD)]
)
def test_pair(benchmark, race, pair, variant):
    def case(make, arguments, fit=ours):
        return fit, made(make, *arguments), 20

    baseline, other = (PAIRS | TENFOLD)[pair]
    benchmark.group = "pairs" if pair in PAIRS else "growth"
    beside = partial(*case(*baseline)) if variant else None
    assert race(*case(*(other if variant else baseline)), beside, row=pair, who=variant) < 2


GRID = {
    "100,000 x 300 float32": (generated, 100_000, 300, "f4"),
    "20,000 x 1,500": (generated, 20_000, 1_500),
    "20,000 x 1,500, fast decay": (generated, 20_000, 1_500, "f8", 1.5),
    "20,000 x 1,500, flat": (generated, 20_000, 1_500, "f8", 0.0),
    "50,000 x 700 float32, fast decay": (generated, 50_000, 700, "f4", 1.5),
    "4,000 x 3,000 float32": (generated, 4_000, 3_000, "f4"),
    "1,000 x 30,000 float32": (generated, 1_000, 30_000, "f4"),
    "30,000 x 2,000, 1% stored": (counts, 30_000, 2_000, 0.01),
    "30,000 x 1,000, 20% stored": (counts, 30_000, 1_000, 0.25),
}


@pytest.mark.full
@pytest.mark.benchmark(group="auto")
@pytest.mark.parametrize("method", ["auto", "krylov", "gram"])
@pytest.mark.parametrize("k", [1, 10, 100])
@pytest.mark.parametrize("name", GRID)
def test_auto(measure, name, k, method):
    X = made(*GRID[name])
    fit = partial(ours, X, min(k, *X.shape), svd_solver=method)
    assert measure(fit, seconds=0.3, row=name, k=k, who=method).s[0] > 0
